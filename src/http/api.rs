//! The explanation, the verdicts and the incidents as JSON.

use std::time::Duration;

use hyper::http::request::Parts;
use hyper::{Response, StatusCode};
use serde::Serialize;

use super::body::{self, Body, reply};
use super::incidents::{self, Incidents, Window};
use super::query::{self, Refusal, SHORT_WAIT, are_all_read, no_such_group, parameter, views};
use super::shards::{Errand, Gathered, unavailable};
use crate::collect::Cluster;
use crate::export::check::Verdicts;
use crate::export::explain::explain;
use crate::export::merge;
use crate::export::page::{ClusterView, reports};
use crate::model::explanation::Explanation;
use crate::model::record::IncidentKind;

pub async fn explanation(
    clusters: &[Cluster],
    incidents: &Incidents,
    request: &Parts,
    errand: Errand<'_>,
) -> Response<Body> {
    let Some(name) = parameter(request, "group") else {
        return json_reply(Err::<(), _>((StatusCode::BAD_REQUEST, "name a group, as in ?group=checkout".to_owned())));
    };
    if let Some(time) = parameter(request, "at") {
        let own = incidents.explanation_at(request, &name, &time);
        return errand
            .gather(own, |all| json_reply(all.and_then(|all| incidents::first_said(all, &name, &time))))
            .await;
    }
    if let Some(answer) = errand.pass_on(&name).await {
        return answer.unwrap_or_else(|missing| json_reply(Err::<(), _>(unavailable(&name, &missing))));
    }
    let views = views(clusters, request, Duration::MAX).await.map_err(|message| (StatusCode::NOT_FOUND, message));
    json_reply(views.and_then(|views| explain_the_one(&views, &name, errand)))
}

fn explain_the_one(views: &[ClusterView<'_>], name: &str, errand: Errand<'_>) -> Result<Explanation, Refusal> {
    let found: Vec<_> = reports(views)
        .filter_map(|(cluster, report)| Some((cluster, report, report.present_or_absent_group(name)?)))
        .collect();
    match found[..] {
        [(cluster, report, group)] => Ok(explain(cluster, report, group)),
        [] if !are_all_read(views) => Err((StatusCode::SERVICE_UNAVAILABLE, no_such_group(name, views, errand))),
        [] => Err((StatusCode::NOT_FOUND, no_such_group(name, views, errand))),
        _ => {
            let clusters = found.iter().map(|found| found.0).collect::<Vec<_>>().join(", ");
            Err((StatusCode::NOT_FOUND, format!("{name:?} is in several clusters; choose one of: {clusters}")))
        }
    }
}

pub async fn verdicts(clusters: &[Cluster], request: &Parts, errand: Errand<'_>) -> Response<Body> {
    let own = async {
        let views =
            views(clusters, request, Duration::MAX).await.map_err(|message| (StatusCode::NOT_FOUND, message))?;
        Ok(Verdicts::of(&views))
    };
    errand.gather(own, |all| json_reply(all.map(|all| Verdicts::merged(all.parts, &all.missing)))).await
}

pub async fn incidents(
    clusters: &[Cluster],
    incidents: &Incidents,
    request: &Parts,
    errand: Errand<'_>,
) -> Response<Body> {
    let window = match incidents::query(request, Some(IncidentKind::Group)).and_then(|it| Window::new(it, errand)) {
        Ok(window) => window,
        Err(refusal) => return json_reply(Err::<(), _>(refusal)),
    };
    let own = async {
        let views = views(clusters, request, SHORT_WAIT).await.unwrap_or_default();
        incidents.list(window.of_part(), &views).await
    };
    let list = |all: Gathered<_>| window.cut(merge::records(all.parts), &all.missing);
    errand.gather(own, |all| json_reply(all.and_then(list))).await
}

pub async fn incident(
    clusters: &[Cluster],
    incidents: &Incidents,
    id: &str,
    request: &Parts,
    errand: Errand<'_>,
) -> Response<Body> {
    let own = async {
        let views = views(clusters, request, SHORT_WAIT).await.unwrap_or_default();
        incidents.one(id.into(), &views).await
    };
    let whole = |Gathered { parts, missing }: Gathered<Option<_>>| {
        parts.into_iter().flatten().reduce(merge::incident).ok_or_else(|| incidents.not_found(id, &missing))
    };
    errand.gather(own, |all| json_reply(all.and_then(whole))).await
}

/// For the other shards.
pub fn outline(clusters: &[Cluster], request: &Parts) -> Response<Body> {
    let name = query::cluster(request).unwrap_or_default();
    let cluster = clusters.iter().find(|cluster| cluster.name == name);
    let message = cluster.map(|cluster| cluster.outline.message());
    json_reply(message.ok_or_else(|| (StatusCode::NOT_FOUND, query::no_such_cluster(&name, clusters))))
}

pub fn json_reply(outcome: Result<impl Serialize, Refusal>) -> Response<Body> {
    let json = outcome.and_then(|answer| {
        serde_json::to_string(&answer).map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
    });
    let (status, json) = match json {
        Ok(json) => (StatusCode::OK, json),
        Err((status, message)) => (status, serde_json::json!({"error": message}).to_string()),
    };
    reply(status, "application/json", body::whole(json))
}
