//! Lists of incidents. The open ones come first, and then the newest.

use rusqlite::{Connection, Result, ToSql};

use super::reading::record;
use crate::model::record::{Family, IncidentKind, IncidentRecord, Query};

/// Each is asked for apart, or no index would give the order. The plus keeps SQLite off the index of closing times.
const OPEN_THEN_CLOSED: [&str; 2] = ["closed IS NULL", "+closed IS NOT NULL"];

/// What a search looks in.
const TEXT: &str = "lower(concat_ws(' ', id, cluster, group_name, topic, cause, replace(cause, '_', ' '),
    CASE cause WHEN 'stuck_member' THEN 'STALL' WHEN 'rewound' THEN 'REWIND' END,
    record ->> 'status', coalesce(record ->> 'ending', 'open'), record ->> 'summary', record ->> 'owners',
    (SELECT group_concat(key || '=' || value, ' ') FROM json_each(record, '$.labels'))))";

/// Conditions that must all hold, with the values for their question marks.
#[derive(Default)]
struct Filter {
    conditions: Vec<String>,
    values: Vec<Box<dyn ToSql>>,
}

impl Filter {
    fn of(query: &Query) -> Self {
        let mut filter = Self::default();
        filter.add("cluster = ?", query.cluster.clone());
        filter.add("group_name = ?", query.group.clone());
        filter.add("topic = ?", query.topic.clone());
        filter.add("kind = ?", query.kind.map(IncidentKind::label));
        filter.add(
            "? IN (cause, (SELECT cause FROM incidents AS above WHERE above.id = incidents.parent))",
            query.cause.clone(),
        );
        filter.add("(closed IS NULL OR closed >= ?)", query.since);
        filter.add("since <= ?", query.until);
        filter.add("id IN (SELECT incident FROM children WHERE children.parent = ?)", query.parent.clone());
        for (name, value) in &query.labels {
            // The first is quick, and the second exact.
            filter
                .add("instr(record, ?) > 0", Some(format!("{}:{}", serde_json::json!(name), serde_json::json!(value))));
            filter.add(
                "? IN (SELECT key || '=' || value FROM json_each(record, '$.labels'))",
                Some(format!("{name}={value}")),
            );
        }
        for word in &query.words {
            filter.add(&format!("instr({TEXT}, ?) > 0"), Some(word.to_ascii_lowercase()));
        }
        filter
    }

    fn add(&mut self, condition: &str, value: Option<impl ToSql + 'static>) {
        if let Some(value) = value {
            self.conditions.push(condition.into());
            self.values.push(Box::new(value));
        }
    }

    fn sql(&self) -> String {
        if self.conditions.is_empty() { "true".into() } else { self.conditions.join(" AND ") }
    }

    /// `condition` may have the filter in it several times.
    fn records(
        &self,
        connection: &Connection,
        condition: &str,
        skip: usize,
        limit: usize,
    ) -> Result<Vec<IncidentRecord>> {
        let mut records = Vec::new();
        let (end, mut position) = (skip.saturating_add(limit).min(u32::MAX as usize), 0);
        for state in OPEN_THEN_CLOSED {
            let mut statement = connection.prepare(&format!(
                "SELECT record FROM incidents WHERE {state} AND ({condition}) ORDER BY opened DESC, id LIMIT {}",
                end - position
            ))?;
            let values = self.values.iter().cycle().take(statement.parameter_count());
            let mut rows = statement.query(rusqlite::params_from_iter(values))?;
            while let Some(row) = rows.next()? {
                if position >= skip {
                    records.extend(record::<IncidentRecord>(row, 0));
                }
                position += 1;
            }
        }
        Ok(records)
    }

    fn count(&self, connection: &Connection) -> Result<usize> {
        let sql = format!("SELECT count(*) FROM incidents WHERE {}", self.sql());
        connection.query_row(&sql, rusqlite::params_from_iter(&self.values), |row| Ok(row.get::<_, i64>(0)? as usize))
    }
}

pub fn incidents(connection: &Connection, query: &Query) -> Result<Vec<IncidentRecord>> {
    if query.kind == Some(IncidentKind::Parent) {
        // A parent fits if one of its children does.
        let filter = Filter::of(&Query { kind: None, ..query.clone() });
        let itself_and_parents = "SELECT coalesce(children.parent, id) FROM incidents AS child
            LEFT JOIN children ON children.incident = child.id AND child.kind != 'parent'";
        let fitting = format!("{itself_and_parents} WHERE id IN (SELECT id FROM incidents WHERE {})", filter.sql());
        return filter.records(connection, &format!("kind = 'parent' AND id IN ({fitting})"), query.skip, query.limit);
    }
    let filter = Filter::of(query);
    filter.records(connection, &filter.sql(), query.skip, query.limit)
}

/// Each incident that fits, under its parent. A parent has at most `most_children` of them.
pub fn families(connection: &Connection, query: &Query, most_children: usize) -> Result<Vec<Family>> {
    let filter = Filter::of(query);
    let fits = filter.sql();
    let has_no_parent = "NOT EXISTS (SELECT 1 FROM incidents AS above WHERE above.id = incidents.parent)";
    let has_fitting_child = format!("id IN (SELECT parent FROM incidents WHERE parent IS NOT NULL AND {fits})");
    let condition = match query.parent {
        Some(_) => fits,
        None => format!("{fits} AND {has_no_parent} OR {has_fitting_child}"),
    };
    let family = |record: IncidentRecord| {
        let mut filter = Filter::of(&Query { parent: Some(record.id.to_string()), ..query.clone() });
        filter.add("kind != ?", Some(IncidentKind::Parent.label()));
        let count = if record.kind == IncidentKind::Parent { filter.count(connection)? } else { 0 };
        let children =
            if count > 0 { filter.records(connection, &filter.sql(), 0, most_children)? } else { Vec::new() };
        Ok(Family { record, children, count })
    };
    filter.records(connection, &condition, query.skip, query.limit)?.into_iter().map(family).collect()
}
