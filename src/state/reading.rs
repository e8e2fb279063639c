//! Questions to the database. A row that cannot be understood is left out.

use rusqlite::{Connection, OptionalExtension, Result, Row, params};
use serde::de::DeserializeOwned;

use super::records::{Progress, QueuedNotification};
use crate::model::explanation::Explanation;
use crate::model::record::{IncidentRecord, WholeIncident};
use crate::model::saved::SavedGroup;
use crate::model::{Name, Timestamp};

/// What an earlier process left of one cluster.
#[derive(Default)]
pub struct Checkpoint {
    pub groups: Vec<(Name, SavedGroup)>,
    pub open_incidents: Vec<(IncidentRecord, Progress)>,
}

pub(super) fn record<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> Option<T> {
    let parsed = serde_json::from_slice(row.get_ref(column).ok()?.as_bytes().ok()?);
    parsed.inspect_err(|error| tracing::warn!("leaving out a saved record that cannot be read: {error}")).ok()
}

pub(super) fn all<T>(rows: impl Iterator<Item = Result<Option<T>>>) -> Result<Vec<T>> {
    rows.filter_map(Result::transpose).collect()
}

pub fn checkpoint(connection: &Connection, cluster: &str) -> Result<Checkpoint> {
    let mut groups = connection.prepare("SELECT name, record FROM groups WHERE cluster = ?")?;
    Ok(Checkpoint {
        groups: all(
            groups.query_map([cluster], |row| Ok(row.get::<_, String>(0).ok().map(Name::from).zip(record(row, 1))))?
        )?,
        open_incidents: open_incidents(connection, cluster)?,
    })
}

/// Newest first.
pub fn open_incidents(connection: &Connection, cluster: &str) -> Result<Vec<(IncidentRecord, Progress)>> {
    let mut open = connection
        .prepare("SELECT record, progress FROM incidents WHERE closed IS NULL AND cluster = ? ORDER BY rowid DESC")?;
    all(open.query_map([cluster], |row| Ok(record(row, 0).map(|it| (it, record(row, 1).unwrap_or_default()))))?)
}

pub fn clusters_with_open_incidents(connection: &Connection) -> Result<Vec<String>> {
    let mut clusters = connection.prepare("SELECT DISTINCT cluster FROM incidents WHERE closed IS NULL")?;
    all(clusters.query_map([], |row| Ok(row.get(0).ok()))?)
}

/// Oldest first.
pub fn notifications(connection: &Connection, notifier: &str) -> Result<Vec<QueuedNotification>> {
    let mut queued = connection
        .prepare("SELECT incident, sequence, at, body FROM notifications WHERE notifier = ? ORDER BY at, sequence")?;
    let notification = |row: &Row<'_>| {
        Ok(QueuedNotification {
            notifier: notifier.into(),
            incident: row.get(0)?,
            sequence: row.get(1)?,
            at: row.get(2)?,
            body: row.get(3)?,
        })
    };
    all(queued.query_map([notifier], |row| Ok(notification(row).map_err(|_: rusqlite::Error| ()).ok()))?)
}

pub fn incident(connection: &Connection, id: &str) -> Result<Option<WholeIncident>> {
    let sql = "SELECT incidents.record, details.record FROM incidents LEFT JOIN details ON incident = id WHERE id = ?";
    let whole = |row: &Row<'_>| {
        Ok(record(row, 0).map(|first| WholeIncident { record: first, details: record(row, 1).unwrap_or_default() }))
    };
    Ok(connection.query_row(sql, [id], whole).optional()?.flatten())
}

/// What was said of a group at `at`, in an incident that had begun by then and had not closed. Of several incidents, an
/// ERR comes first.
///
/// People see whole seconds, and an incident can open and close within one. So the first thing said in that second comes
/// first, then the last thing said before it, and then the first thing said later.
pub fn explanation(
    connection: &Connection,
    cluster: Option<&str>,
    group: &str,
    at: Timestamp,
) -> Result<Option<Explanation>> {
    let sql = "SELECT explanations.record FROM incidents JOIN explanations ON incident = id
        WHERE group_name = ?1 AND kind = 'group' AND (?2 IS NULL OR cluster = ?2) AND since <= ?3 AND (closed IS NULL OR closed >= ?3)
        ORDER BY incidents.record ->> 'status', opened DESC, at > ?3 + 999, at < ?3, abs(at - ?3) LIMIT 1";
    Ok(connection.query_row(sql, params![group, cluster, at], |row| Ok(record(row, 0))).optional()?.flatten())
}
