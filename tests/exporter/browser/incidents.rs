//! The morning after a bad night.

use std::collections::BTreeSet;
use std::path::Path;

use lagscope::config::State;
use lagscope::export::words::rfc3339;
use lagscope::model::record::{Details, IncidentRecord};
use lagscope::state::{IncidentUpdate, Progress, Store, Write};
use serde_json::json;

use super::{ENTER, TAB};
use crate::support::{Browser, Kafka, now_ms};

const OPEN: i64 = 12;
const ALL: i64 = 268;

const ROWS: &str = "[...document.querySelectorAll('main > table > tbody > tr')]";

/// One each minute until now. The oldest are still open.
fn save_incidents(dir: &Path) {
    let incident = |number: i64| {
        let (at, is_open) = (now_ms() - 60_000 * (ALL - number), number < OPEN);
        let record = IncidentRecord {
            id: number.to_string().into(),
            cluster: "local".into(),
            group: Some(format!("morning-{number}")),
            status: "ERR".into(),
            cause: if is_open { "missing" } else { ["no_members", "stuck_member"][number as usize % 2] }.into(),
            labels: [("team".into(), format!("team-{}", number % 3))].into(),
            opened: rfc3339(at).into(),
            closed: (!is_open).then(|| rfc3339(at + 1000)),
            ending: (!is_open).then(|| "recovered".into()),
            ..IncidentRecord::default()
        };
        let progress = is_open.then(Progress::default);
        Write::Incident(Box::new(IncidentUpdate {
            at,
            record,
            progress,
            details: Details::default(),
            explanation: None,
        }))
    };
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let store = Store::open(State { dir: Some(dir.into()), retention: 1 << 30, max_bytes: 1 << 30 }).await.unwrap();
        store.write((0..ALL).map(incident).collect()).await;
        store.close().await;
    });
}

#[test]
fn open_incidents_come_first_filters_add_up_and_all_can_be_reached_on_a_phone() {
    let (kafka, dir) = (Kafka::shared(), tempfile::tempdir().unwrap());
    save_incidents(dir.path());
    let required: Vec<String> = (0..OPEN).map(|number| format!("morning-{number}")).collect();
    let cluster = json!({"clusters": [{"name": "local", "servers": [kafka.address()], "required_groups": required}]});
    let state = format!("--state.dir={}", dir.path().display());
    let filters = ["--group.filter=^morning", "--topic.filter=^morning"];
    let exporter =
        crate::support::Exporter::start(&[&kafka.config_flag(&cluster.to_string()), &state, filters[0], filters[1]]);
    exporter.await_page("group_lag_cause x12");
    let browser = Browser::start();
    browser.resize(320);
    browser.open(&format!("http://{}/?incidents", exporter.address));
    browser.await_true(&format!("{ROWS}.findIndex(row => !row.innerText.includes('still open')) == {OPEN}"));
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= 320"), true);

    let follow = |text: &str| {
        browser.evaluate(&format!("[...document.links].find(link => link.textContent.startsWith('{text}')).focus()"));
        browser.press(ENTER);
    };
    let mut seen = BTreeSet::new();
    for first in [1, 101, 201] {
        browser.await_text(&[&format!("Incidents {first} to")]);
        let links = browser.evaluate(&format!("{ROWS}.map(row => row.querySelector('th a').href)"));
        seen.extend(links.as_array().unwrap().iter().map(ToString::to_string));
        follow(if first < 201 { "Older" } else { "team=team-1" });
    }
    assert_eq!(seen.len() as i64, ALL);

    let shows = |count: usize, search: &[&str]| {
        browser.await_true(&format!(
            "{ROWS}.length == {count} && {}.every(it => location.search.includes(it))",
            json!(search)
        ));
    };
    shows(85, &["label=team"]);
    follow("stuck member");
    shows(43, &["label=team", "cause=stuck_member"]);
    browser.evaluate("document.querySelector('[name=since]').focus()");
    browser.press(&format!("2h{TAB}1h{ENTER}"));
    shows(10, &["label=team", "cause=stuck_member", "since=2h", "until=1h"]);
    browser.await_text(&["label: team=team-1", "cause: stuck_member", "since: 2h"]);
    browser.evaluate("document.querySelector('[name=q]').focus()");
    browser.press(&format!("morning-16{ENTER}"));
    shows(2, &["incidents", "since=2h", "q=morning-16"]);
    follow("morning-163");
    browser.await_text(&["Incident of morning-163", "began before", "recovered after at least"]);
}
