//! The routes for past and open incidents.

use hyper::StatusCode;
use hyper::http::request::Parts;

use super::query::{Refusal, parameter};
use crate::export::explain::{Explanation, no_incident_at};
use crate::export::incident::{IncidentRecord, Query, WholeIncident, parse_time};
use crate::state::{Store, reading};

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

fn unavailable(cause: String) -> Refusal {
    (StatusCode::SERVICE_UNAVAILABLE, cause)
}

pub fn query(request: &Parts) -> Result<Query, Refusal> {
    Query::parse(|name| parameter(request, name), now()).map_err(|cause| (StatusCode::BAD_REQUEST, cause))
}

pub async fn list(store: &Store, query: Query) -> Result<Vec<IncidentRecord>, Refusal> {
    store.read(move |connection| reading::incidents(connection, &query)).await.map_err(unavailable)
}

pub async fn one(store: &Store, id: String) -> Result<WholeIncident, Refusal> {
    let reason = if store.is_on_disk() {
        "it may be older than --state.retention"
    } else {
        "without --state.dir, a restart forgets them"
    };
    let missing = (StatusCode::NOT_FOUND, format!("there is no incident {id:?}; {reason}"));
    store.read(move |connection| reading::incident(connection, &id)).await.map_err(unavailable)?.ok_or(missing)
}

pub async fn explanation_at(store: &Store, request: &Parts, group: String, time: &str) -> Result<Explanation, Refusal> {
    let at = parse_time(time, now()).map_err(|cause| (StatusCode::BAD_REQUEST, cause))?;
    let (cluster, missing) = (parameter(request, "cluster"), (StatusCode::NOT_FOUND, no_incident_at(&group, at)));
    let found = store.read(move |connection| reading::explanation(connection, cluster.as_deref(), &group, at));
    found.await.map_err(unavailable)?.ok_or(missing)
}
