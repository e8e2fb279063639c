mod trouble;

use std::time::Instant;

use rusqlite::Connection;

use super::file::{self, Folder};
use super::{IncidentUpdate, Progress, Write, listing, reading, writing};
use crate::export::words::rfc3339;
use crate::model::explanation::Explanation;
use crate::model::record::{ChartPoint, Details, IncidentKind, IncidentRecord, Query};
use crate::model::{Cause, Timestamp};

const START: Timestamp = 1_800_000_000_000;

/// One every ten seconds, each of which lasts a minute unless it is `open`.
fn incident(number: i64, open: bool) -> Write {
    let at = START + 10_000 * number;
    let record = IncidentRecord {
        id: number.to_string().into(),
        cluster: "local".into(),
        group: Some(format!("group-{}", number % 2000)),
        topic: Some(format!("topic-{}", number % 3000)),
        cause: Cause::ALL[number as usize % Cause::ALL.len()].label().into(),
        labels: [("team".into(), format!("team-{}", number % 20))].into(),
        opened: rfc3339(at).into(),
        closed: (!open).then(|| rfc3339(at + 60_000)),
        summary: "x".repeat(120),
        ..IncidentRecord::default()
    };
    let details = Details { chart: vec![ChartPoint(at, Some(1000), Some(20.0), Some(6.0)); 30], ..Details::default() };
    Write::Incident(Box::new(IncidentUpdate {
        at,
        record,
        progress: open.then(Progress::default),
        details,
        explanation: Some("x".repeat(1500)),
    }))
}

fn ids(connection: &Connection, query: Query) -> Vec<i64> {
    listing::incidents(connection, &query).unwrap().iter().map(|record| record.id.parse().unwrap()).collect()
}

fn all() -> Query {
    Query { limit: Query::MOST, ..Query::default() }
}

#[test]
fn retention_and_the_size_limit_drop_the_oldest_closed_incidents_and_shrink_the_file() {
    let dir = tempfile::tempdir().unwrap();
    let mut connection = Folder::lock(dir.path()).unwrap().open().unwrap();
    let writes: Vec<Write> = (0..2000).map(|number| incident(number, number == 0)).collect();
    writing::apply(&mut connection, writes.iter()).unwrap();

    writing::expire(&connection, START + 10_000 * 500 + 60_000).unwrap();
    assert_eq!(ids(&connection, all()), [0].into_iter().chain((500..2000).rev()).collect::<Vec<_>>());

    assert!(writing::shrink(&connection, 1 << 20).unwrap() <= 1 << 20);
    let kept = ids(&connection, all());
    assert!(kept.len() > 100 && kept[..2] == [0, 1999], "{kept:?}");
    drop(connection);
    assert!(std::fs::metadata(dir.path().join("lagscope.db")).unwrap().len() <= 1 << 20);
}

#[test]
fn pages_go_on_from_the_open_incidents_to_the_closed_ones() {
    let writes: Vec<Write> = (0..6).map(|number| incident(number, number % 2 == 0)).collect();
    let mut connection = file::in_memory().unwrap();
    writing::apply(&mut connection, writes.iter()).unwrap();
    for (skip, limit) in (0..8).flat_map(|skip| (0..8).map(move |limit| (skip, limit))) {
        let expected: Vec<i64> = [4, 2, 0, 5, 3, 1].into_iter().skip(skip).take(limit).collect();
        let query = Query { skip, limit, ..Query::default() };
        let families = listing::families(&connection, &query, 1).unwrap();
        assert_eq!(Vec::from_iter(families.iter().map(|it| it.record.id.parse::<i64>().unwrap())), expected);
        assert_eq!(ids(&connection, query), expected);
    }
}

#[test]
fn a_parent_is_found_by_its_childrens_names_and_labels() {
    let mut writes = [0, 1, 2].map(|number| incident(number, true));
    let [Write::Incident(parent), Write::Incident(child), _] = &mut writes else { panic!() };
    parent.record.kind = IncidentKind::Parent;
    child.record.parent = Some("0".into());
    let mut connection = file::in_memory().unwrap();
    writing::apply(&mut connection, writes.iter()).unwrap();
    for (group, expected) in
        [(None, &[0][..]), (Some("group-0"), &[0]), (Some("group-1"), &[0]), (Some("group-2"), &[])]
    {
        let query = Query { kind: Some(IncidentKind::Parent), group: group.map(Into::into), ..all() };
        assert_eq!(ids(&connection, query), expected, "{group:?}");
    }
}

#[test]
fn names_in_a_query_are_only_text() {
    let mut connection = file::in_memory().unwrap();
    writing::apply(&mut connection, [incident(1, false), incident(2, true)].iter()).unwrap();
    for name in ["' OR 1=1 --", "%", "group-_"] {
        assert!(ids(&connection, Query { group: Some(name.into()), ..all() }).is_empty());
        assert!(ids(&connection, Query { labels: vec![("team".into(), name.into())], ..all() }).is_empty());
    }
    assert_eq!(ids(&connection, Query { labels: vec![("team".into(), "team-1".into())], ..all() }), [1]);
}

#[test]
fn a_time_gets_what_was_said_first_in_its_second_or_else_last_before() {
    let mut connection = file::in_memory().unwrap();
    let said = [(1100, "opened"), (1900, "recovering"), (5200, "stopped"), (5800, "recovered")];
    let writes = said.map(|(after, summary)| {
        let Write::Incident(mut update) = incident(0, false) else { unreachable!() };
        let explanation = Explanation { summary: summary.into(), ..Explanation::default() };
        (update.at, update.explanation) = (START + after, Some(serde_json::json!(explanation).to_string()));
        Write::Incident(update)
    });
    writing::apply(&mut connection, writes.iter()).unwrap();
    for (second, summary) in [(0, "opened"), (1, "opened"), (4, "recovering"), (5, "stopped"), (6, "recovered")] {
        let found = reading::explanation(&connection, None, "group-0", START + 1000 * second).unwrap();
        assert_eq!(found.unwrap().summary, summary, "{second}");
    }
}

/// The fixture was made by the first release that saved state, from the demo. It must never be made anew.
#[test]
fn a_database_of_format_1_opens_whole() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/state-1.db"), dir.path().join("lagscope.db"))
        .unwrap();
    let connection = Folder::lock(dir.path()).unwrap().open().unwrap();
    let rows = |table: &str| {
        connection.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get::<_, i64>(0)).unwrap() as usize
    };

    let checkpoint = reading::checkpoint(&connection, "local").unwrap();
    let mut causes: Vec<(&str, Option<Cause>)> = checkpoint
        .groups
        .iter()
        .map(|(name, saved)| (&**name, saved.topics[0].verdict.incident.as_ref().map(|it| it.cause)))
        .collect();
    causes.sort_by_key(|&(name, _)| name);
    let slow = Some(Cause::ConsumerSlowdown);
    assert_eq!(
        causes,
        [
            ("analytics", slow),
            ("billing", None),
            ("checkout", None),
            ("search", slow),
            ("shipping", Some(Cause::CrashLoop))
        ]
    );
    // Fields have defaults, so one that was renamed would be lost without an error.
    for (name, saved) in &checkpoint.groups {
        let stored: String = connection
            .query_row("SELECT record FROM groups WHERE name = ?", [name.as_str()], |row| row.get(0))
            .unwrap();
        assert_holds(&serde_json::json!(saved), &serde_json::from_str(&stored).unwrap());
    }

    let incidents = listing::incidents(&connection, &all()).unwrap();
    assert_eq!((incidents.len(), checkpoint.open_incidents.len()), (4, 3));
    for record in &incidents {
        let details = reading::incident(&connection, &record.id).unwrap().unwrap().details;
        assert!(
            details.explanation.is_some()
                && !details.chart.is_empty()
                && !record.summary.is_empty()
                && record.labels["team"] == "shop"
        );
        let at = crate::model::timestamp(&record.opened);
        let group = record.group.as_deref().unwrap();
        assert_eq!(reading::explanation(&connection, None, group, at).unwrap().unwrap().group, group);
    }
    let notifier: String = connection.query_row("SELECT notifier FROM notifications", [], |row| row.get(0)).unwrap();
    assert!(
        notifier == crate::plumbing::hash::short_hash("chat")
            && reading::notifications(&connection, &notifier).unwrap().len() == rows("notifications")
    );
}

#[test]
fn a_reader_lists_a_database_of_format_1_and_leaves_it_as_it_is() {
    let (dir, released) = (tempfile::tempdir().unwrap(), include_bytes!("../../../tests/fixtures/state-1.db"));
    std::fs::write(dir.path().join("lagscope.db"), released).unwrap();
    let families = listing::families(&file::read_only(dir.path()).unwrap(), &all(), 1).unwrap();
    assert_eq!(Vec::from_iter(families.iter().map(|it| it.record.closed.is_none())), [true, true, true, false]);
    assert!(std::fs::read(dir.path().join("lagscope.db")).unwrap() == released);
}

/// Working values that the rules find anew in the saved samples.
const DERIVED: [&str; 3] = ["trend_from", "rising", "extremes"];

/// All that is in `old` is in `new`.
fn assert_holds(new: &serde_json::Value, old: &serde_json::Value) {
    match old {
        serde_json::Value::Object(fields) => {
            let kept = fields.iter().filter(|(key, _)| !DERIVED.contains(&key.as_str()));
            kept.for_each(|(key, value)| assert_holds(&new[key], value));
        }
        serde_json::Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| assert_holds(&new[index], item))
        }
        _ if old.is_f64() => assert!((new.as_f64().unwrap() - old.as_f64().unwrap()).abs() < 1e-6),
        _ => assert_eq!(new, old),
    }
}

#[test]
#[ignore = "a benchmark"]
fn a_hundred_thousand_incidents() {
    let dir = tempfile::tempdir().unwrap();
    let mut connection = Folder::lock(dir.path()).unwrap().open().unwrap();
    for thousand in 0..100 {
        let writes: Vec<Write> =
            (1000 * thousand..1000 * (thousand + 1)).map(|number| incident(number, false)).collect();
        writing::apply(&mut connection, writes.iter()).unwrap();
    }
    let first = Query { limit: 1000, ..Query::default() };
    for (name, query) in [
        ("all", first.clone()),
        ("one group", Query { group: Some("group-7".into()), ..first.clone() }),
        ("one topic", Query { topic: Some("topic-7".into()), ..first.clone() }),
        ("one cause", Query { cause: Some("crash_loop".into()), ..first.clone() }),
        ("one label", Query { labels: vec![("team".into(), "team-7".into())], ..first.clone() }),
        ("the last hour", Query { since: Some(START + 10_000 * 100_000 - 3_600_000), ..first.clone() }),
    ] {
        let time = |_| {
            let began = Instant::now();
            assert!(!listing::incidents(&connection, &query).unwrap().is_empty());
            began.elapsed().as_secs_f64() * 1000.0
        };
        let mut times: Vec<f64> = (0..9).map(time).collect();
        times.sort_by(f64::total_cmp);
        println!("Of 100,000 incidents, {name}: {:.0} ms ({:.0} to {:.0})", times[4], times[0], times[8]);
    }
}
