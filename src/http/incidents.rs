//! The routes for past and open incidents.

use hyper::StatusCode;
use hyper::http::request::Parts;
use rusqlite::Connection;
use tokio::sync::Mutex;

use super::query::{Refusal, all_parameters, parameter};
use super::shards::{Errand, Gathered, unavailable};
use crate::export::explain::no_incident_at;
use crate::export::page::{CHILDREN_SHOWN, ClusterView, IncidentPage, reports};
use crate::export::query::{parse_query, parse_time};
use crate::model::explanation::Explanation;
use crate::model::record::{Family, IncidentKind, IncidentRecord, Query, WholeIncident};
use crate::model::{MissingShard, Name, Timestamp};
use crate::state::{Store, listing, reading};

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

pub fn query(request: &Parts, usual_kind: Option<IncidentKind>) -> Result<Query, Refusal> {
    parse_query(&all_parameters(request), usual_kind, now()).map_err(|cause| (StatusCode::BAD_REQUEST, cause))
}

/// The stretch of a list that is asked for. Only the merged list shows where that begins, so each shard gives all up to
/// its end.
pub struct Window<'a> {
    query: Query,
    errand: Errand<'a>,
}

impl<'a> Window<'a> {
    const MOST_MERGED: usize = 2 * Query::MOST;

    pub fn new(query: Query, errand: Errand<'a>) -> Result<Self, Refusal> {
        if errand.has_parts() && query.skip + query.limit > Self::MOST_MERGED {
            let message = format!("shards list only the first {}; use until to see older ones", Self::MOST_MERGED);
            return Err((StatusCode::BAD_REQUEST, message));
        }
        Ok(Self { query, errand })
    }

    fn skipped_here(&self) -> usize {
        if self.errand.has_parts() { self.query.skip } else { 0 }
    }

    pub fn of_part(&self) -> Query {
        let Query { skip, limit, .. } = self.query;
        Query { skip: skip - self.skipped_here(), limit: limit + self.skipped_here(), ..self.query.clone() }
    }

    /// A list of one group is worth nothing without that group's shard.
    pub fn cut<T>(&self, merged: Vec<T>, missing: &[MissingShard]) -> Result<Vec<T>, Refusal> {
        if let Some(group) = &self.query.group
            && let Some(owner) = self.errand.missing_owner(group, missing)
        {
            return Err(unavailable(group, owner));
        }
        Ok(merged.into_iter().skip(self.skipped_here()).take(self.query.limit).collect())
    }
}

fn update_peaks<'a>(records: impl IntoIterator<Item = &'a mut IncidentRecord>, views: &[ClusterView<'_>]) {
    for record in records.into_iter().filter(|record| record.closed.is_none()) {
        if let Some((_, report)) = reports(views).find(|(cluster, _)| *cluster == record.cluster) {
            record.update_peak(report);
        }
    }
}

fn members(families: &mut [Family]) -> impl Iterator<Item = &mut IncidentRecord> {
    families.iter_mut().flat_map(|family| family.children.iter_mut().chain([&mut family.record]))
}

/// The routes' way to the database.
pub struct Incidents {
    store: Store,
    /// One question at a time. Then writes wait for at most one, and answers cannot pile up before they are counted.
    turn: Mutex<()>,
}

impl Incidents {
    pub fn new(store: Store) -> Self {
        Self { store, turn: Mutex::new(()) }
    }

    pub fn are_saved(&self) -> bool {
        self.store.is_on_disk()
    }

    async fn read<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Refusal> {
        let _turn = self.turn.lock().await;
        self.store.read(question).await.map_err(|cause| (StatusCode::SERVICE_UNAVAILABLE, cause))
    }

    pub async fn list(&self, query: Query, views: &[ClusterView<'_>]) -> Result<Vec<IncidentRecord>, Refusal> {
        let mut records = self.read(move |connection| listing::incidents(connection, &query)).await?;
        update_peaks(&mut records, views);
        Ok(records)
    }

    pub async fn families(&self, query: Query, views: &[ClusterView<'_>]) -> Result<Vec<Family>, Refusal> {
        let mut families = self.read(move |connection| listing::families(connection, &query, CHILDREN_SHOWN)).await?;
        update_peaks(members(&mut families), views);
        Ok(families)
    }

    pub async fn one(&self, id: String, views: &[ClusterView<'_>]) -> Result<Option<WholeIncident>, Refusal> {
        let mut incident = self.read(move |connection| reading::incident(connection, &id)).await?;
        update_peaks(incident.iter_mut().map(|it| &mut it.record), views);
        Ok(incident)
    }

    /// For an incident that none of the shards that answered has.
    pub fn not_found(&self, id: &str, missing: &[MissingShard]) -> Refusal {
        let reason = match missing.first() {
            Some(missing) => return unavailable(id, missing),
            None if self.are_saved() => "it may be older than --state.retention",
            None => "without --state.dir, a restart forgets them",
        };
        (StatusCode::NOT_FOUND, format!("there is no incident {id:?}; {reason}"))
    }

    pub async fn page(&self, id: String, views: &[ClusterView<'_>]) -> Result<Option<IncidentPage>, Refusal> {
        let Some(incident) = self.one(id.clone(), views).await? else { return Ok(None) };
        let query = Query { parent: Some(id), limit: IncidentPage::CHILDREN_SHOWN + 1, ..Query::default() };
        let children = self.families(query, views).await?;
        let of_groups = children.iter().map(|family| &family.record).filter(|it| it.kind == IncidentKind::Group);
        let worst = of_groups.max_by_key(|record| record.peak_lag).map(|record| record.id.clone());
        let related = async |id: Option<Name>| self.one(id?.into(), views).await.ok()?;
        let parent = related(incident.record.parent.clone()).await.map(|parent| parent.record);
        Ok(Some(IncidentPage { incident, parent, children, worst_child: related(worst).await }))
    }

    pub async fn explanation_at(
        &self,
        request: &Parts,
        group: &str,
        time: &str,
    ) -> Result<Option<Explanation>, Refusal> {
        let (cluster, group, at) = (parameter(request, "cluster"), group.to_owned(), parsed(time)?);
        self.read(move |connection| reading::explanation(connection, cluster.as_deref(), &group, at)).await
    }
}

fn parsed(time: &str) -> Result<Timestamp, Refusal> {
    parse_time(time, now()).map_err(|cause| (StatusCode::BAD_REQUEST, cause))
}

/// Any shard may have had the group then.
pub fn first_said(all: Gathered<Option<Explanation>>, group: &str, time: &str) -> Result<Explanation, Refusal> {
    match (all.parts.into_iter().flatten().next(), all.missing.first()) {
        (Some(explanation), _) => Ok(explanation),
        (None, Some(missing)) => Err(unavailable(group, missing)),
        (None, None) => Err((StatusCode::NOT_FOUND, no_incident_at(group, parsed(time)?))),
    }
}
