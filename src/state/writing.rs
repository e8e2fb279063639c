//! Changes the database, and keeps it within its limits.

use rusqlite::{Connection, OptionalExtension, Result, Transaction, params};
use serde::Serialize;

use super::records::{IncidentUpdate, Write};
use crate::model::Timestamp;
use crate::model::record::Details;
use crate::model::timestamp;

/// Rows that are deleted at a time.
const PRUNED_AT_ONCE: i64 = 50;

fn json(record: &impl Serialize) -> Result<String> {
    serde_json::to_string(record).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

pub fn apply<'a>(connection: &mut Connection, writes: impl Iterator<Item = &'a Write>) -> Result<()> {
    let transaction = connection.transaction()?;
    execute(&transaction, writes)?;
    transaction.commit()
}

/// Asks the database as it will be once these are written, or else as it is. Nothing reaches the disk, which may be full.
pub fn preview<'a, T>(
    connection: &Connection,
    writes: impl Iterator<Item = &'a Write>,
    question: impl FnOnce(&Connection) -> T,
) -> T {
    drop(connection.pragma_update(None, "cache_spill", false));
    let uncommitted =
        connection.unchecked_transaction().ok().filter(|transaction| execute(transaction, writes).is_ok());
    let answer = question(connection);
    drop(uncommitted);
    drop(connection.pragma_update(None, "cache_spill", true));
    answer
}

fn execute<'a>(transaction: &Transaction<'_>, writes: impl Iterator<Item = &'a Write>) -> Result<()> {
    for write in writes {
        let run =
            |sql: &str, values: &[&dyn rusqlite::ToSql]| transaction.prepare_cached(sql)?.execute(values).map(drop);
        match write {
            Write::Group { cluster, name, at, record } => run(
                "INSERT INTO groups VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET saved_at = ?3, record = ?4",
                params![cluster.as_str(), name.as_str(), at, record],
            ),
            Write::GroupForgotten { cluster, name } => {
                run("DELETE FROM groups WHERE cluster = ? AND name = ?", params![cluster.as_str(), name.as_str()])
            }
            Write::Incident(update) => update_incident(transaction, update),
            Write::Queued(it) => run(
                "INSERT OR IGNORE INTO notifications VALUES (?, ?, ?, ?, ?)",
                params![it.notifier, it.incident, it.sequence, it.at, it.body],
            ),
            Write::Dequeued(it) => run(
                "DELETE FROM notifications WHERE notifier = ? AND incident = ? AND sequence = ?",
                params![it.notifier, it.incident, it.sequence],
            ),
        }?;
    }
    Ok(())
}

fn update_incident(connection: &Connection, update: &IncidentUpdate) -> Result<()> {
    let IncidentUpdate { at, record, progress, details, explanation } = update;
    let (since, opened, closed) =
        (timestamp(record.since()), timestamp(&record.opened), record.closed.as_deref().map(timestamp));
    connection
        .prepare_cached(
            "INSERT INTO incidents VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12) ON CONFLICT DO UPDATE
            SET group_name = ?3, topic = ?4, cause = ?5, closed = ?8, record = ?9, progress = ?10, parent = ?12",
        )?
        .execute(params![
            record.id.as_str(),
            record.cluster.as_str(),
            record.group.as_deref().unwrap_or_default(),
            record.topic,
            record.cause.as_str(),
            since,
            opened,
            closed,
            json(record)?,
            progress.as_ref().map(json).transpose()?,
            record.kind.label(),
            record.parent.as_deref(),
        ])?;
    if let Some(parent) = &record.parent {
        connection
            .prepare_cached("INSERT OR IGNORE INTO children VALUES (?, ?)")?
            .execute([parent.as_str(), &record.id])?;
    }

    if !details.is_empty() {
        add_details(connection, &record.id, details)?;
    }
    if let Some(explanation) = explanation {
        connection.prepare_cached("INSERT OR REPLACE INTO explanations VALUES (?, ?, ?)")?.execute(params![
            record.id.as_str(),
            at,
            explanation
        ])?;
    }
    Ok(())
}

fn add_details(connection: &Connection, id: &str, details: &Details) -> Result<()> {
    let earlier: Option<String> = connection
        .prepare_cached("SELECT record FROM details WHERE incident = ?")?
        .query_row([id], |row| row.get(0))
        .optional()?;
    let mut merged: Details = earlier.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
    merged.add(details.clone());
    connection.prepare_cached("INSERT OR REPLACE INTO details VALUES (?, ?)")?.execute(params![id, json(&merged)?])?;
    Ok(())
}

/// Drops what is older than `oldest`.
pub fn expire(connection: &Connection, oldest: Timestamp) -> Result<()> {
    connection.execute("DELETE FROM incidents WHERE closed < ?", [oldest])?;
    connection.execute("DELETE FROM notifications WHERE at < ?", [oldest])?;
    Ok(())
}

/// Forgets the clusters that are not watched, once nothing has been saved of them since `oldest`.
pub fn expire_clusters(connection: &Connection, oldest: Timestamp) -> Result<()> {
    let stale = "SELECT cluster FROM groups GROUP BY cluster HAVING max(saved_at) < ?1";
    connection.execute(&format!("DELETE FROM incidents WHERE closed IS NULL AND cluster IN ({stale})"), [oldest])?;
    connection.execute(&format!("DELETE FROM groups WHERE cluster IN ({stale})"), [oldest]).map(drop)
}

/// Drops the oldest closed incidents, and then the explanations and details of open ones, until it fits. Returns its size.
///
/// Notifications have their own limit, so they do not count towards `max_bytes`.
pub fn shrink(connection: &Connection, max_bytes: u64) -> Result<u64> {
    let number = |pragma: &str| connection.pragma_query_value(None, pragma, |row| row.get::<_, i64>(0));
    let used = || {
        Ok::<_, rusqlite::Error>(((number("page_count")? - number("freelist_count")?) * number("page_size")?) as u64)
    };
    if used()? > max_bytes {
        let max_bytes = max_bytes.saturating_add(notification_bytes(connection)?);
        for prune in [
            "DELETE FROM incidents WHERE rowid IN (SELECT rowid FROM incidents WHERE closed IS NOT NULL ORDER BY closed LIMIT ?)",
            "DELETE FROM explanations WHERE rowid IN (SELECT rowid FROM explanations ORDER BY rowid LIMIT ?)",
            "DELETE FROM details WHERE rowid IN (SELECT rowid FROM details ORDER BY rowid LIMIT ?)",
        ] {
            while used()? > max_bytes && connection.execute(prune, [PRUNED_AT_ONCE])? > 0 {}
        }
    }
    if number("freelist_count")? > 0 {
        // It frees a page with each step.
        connection.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
    }
    used()
}

/// The pages of their table and its index.
fn notification_bytes(connection: &Connection) -> Result<u64> {
    let sql = "SELECT sum((SELECT sum(pgsize) FROM dbstat WHERE dbstat.name = part.name))
        FROM sqlite_schema AS part WHERE tbl_name = 'notifications'";
    connection.query_row(sql, [], |row| row.get::<_, i64>(0)).map(|bytes| bytes as u64)
}
