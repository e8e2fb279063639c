//! Lists of incidents. The open ones come first, and then the newest.

use rusqlite::{Connection, Result, ToSql};

use super::reading::{all, record};
use crate::model::record::{Family, IncidentKind, IncidentRecord, Query};

const ORDER: &str = "closed IS NOT NULL, opened DESC, id";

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

    /// `condition` has the filter in it once.
    fn records(
        &self,
        connection: &Connection,
        condition: &str,
        skip: usize,
        limit: usize,
    ) -> Result<Vec<IncidentRecord>> {
        let sql =
            format!("SELECT record FROM incidents WHERE {condition} ORDER BY {ORDER} LIMIT {limit} OFFSET {skip}");
        all(connection.prepare(&sql)?.query_map(rusqlite::params_from_iter(&self.values), |row| Ok(record(row, 0)))?)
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
    let top = "coalesce((SELECT id FROM incidents AS above WHERE above.id = incidents.parent), id)";
    let condition = match query.parent {
        Some(_) => filter.sql(),
        None => format!("id IN (SELECT {top} FROM incidents WHERE {})", filter.sql()),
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
