use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::{PATIENCE, Recorder, Services};
use crate::assess::{History, Watched};
use crate::collect::Observer;
use crate::config;
use crate::model::record::{IncidentRecord, Query};
use crate::model::timestamp;
use crate::model::{Broker, Cause, GroupReport, Moment, Now, Report, Status, Timestamp, TopicLag, Verdict};
use crate::notify::Outbox;
use crate::state::{Store, listing};

/// In 2100, so that nothing is old enough to be dropped.
const START: Timestamp = 4_102_444_800_000;
const MINUTE: i64 = 60_000;

async fn services() -> Services {
    let store = Store::open(config::State { dir: None, retention: 1 << 30, max_bytes: 1 << 30 }).await.unwrap();
    Services { outbox: Arc::new(Outbox::new(store.clone()).unwrap()), store, external_url: "".into() }
}

fn after(minutes: i64) -> Now {
    Now { moment: Moment(minutes * MINUTE), wall: START + minutes * MINUTE }
}

/// Shows it a report in which so many required groups are missing.
async fn show(recorder: &mut Recorder, observed: Now, missing: usize) {
    let verdict = Verdict { status: Some(Status::Err), cause: Some(Cause::Missing), ..Verdict::default() };
    let group = |number| GroupReport { name: format!("group-{number}").into(), verdict, ..GroupReport::default() };
    let absent_groups = (0..missing).map(group).collect();
    let report = Report { observed, brokers: vec![Broker::new(1, "a", 1)], absent_groups, ..Report::default() };
    let mut history = History::new(Watched::default());
    recorder.before_publishing(&report, &mut history).await;
    recorder.after_publishing(&report, &mut history).await;
}

async fn incidents(services: &Services) -> Vec<IncidentRecord> {
    let all = Query { limit: Query::MOST, ..Query::default() };
    services.store.read(move |connection| listing::incidents(connection, &all)).await.unwrap()
}

#[tokio::test]
async fn an_incident_keeps_its_length_when_the_clock_is_set_back() {
    for (is_restarted, minutes) in [(false, 5), (true, 0)] {
        let services = services().await;
        let mut recorder = Recorder::new("local", services.clone());
        show(&mut recorder, after(0), 1).await;
        if is_restarted {
            recorder = Recorder::new("local", services.clone());
            recorder.resume(&mut History::new(Watched::default())).await;
        }
        show(&mut recorder, Now { wall: START - 60 * MINUTE, ..after(5) }, 0).await;
        let record = incidents(&services).await.remove(0);
        assert_eq!(timestamp(&record.closed.unwrap()) - timestamp(&record.opened), minutes * MINUTE);
    }
}

#[tokio::test]
async fn incidents_that_could_not_be_read_at_the_start_are_closed_all_the_same() {
    let services = services().await;
    let mut history = History::new(Watched::default());
    show(&mut Recorder::new("local", services.clone()), after(0), 2).await;

    let rename = |sql: &'static str| services.store.read(move |connection| connection.execute_batch(sql));
    let mut recorder = Recorder::new("local", services.clone());
    rename("ALTER TABLE groups RENAME TO away").await.unwrap();
    recorder.resume(&mut history).await;
    rename("ALTER TABLE away RENAME TO groups").await.unwrap();

    // One group is still missing, and so has a new incident. The other is not.
    show(&mut recorder, after(1), 1).await;
    recorder.while_idle(&mut history).await;
    show(&mut recorder, after(2), 1).await;
    let is_open: Vec<bool> = incidents(&services).await.iter().map(|record| record.closed.is_none()).collect();
    assert_eq!(is_open, [true, false, false]);
}

#[tokio::test]
async fn a_disk_that_hangs_delays_a_storm_of_incidents_only_briefly_and_loses_none() {
    let services = services().await;
    let mut recorder = Recorder::new("local", services.clone());
    // From here, time passes only in waits, and the disk never wins one.
    let (resume, hang) = std::sync::mpsc::channel::<()>();
    let (began, has_begun) = tokio::sync::oneshot::channel();
    let store = services.store.clone();
    tokio::spawn(async move { store.read(move |_| Ok((began.send(()), hang.recv()))).await });
    has_begun.await.unwrap();
    tokio::time::pause();
    let began = Instant::now();
    show(&mut recorder, after(0), 500).await;
    assert!(began.elapsed() < PATIENCE + Duration::from_millis(10), "{:?}", began.elapsed());
    tokio::time::resume();
    drop(resume);
    assert_eq!(incidents(&services).await.len(), 500);
}

#[tokio::test]
async fn in_memory_a_crowd_of_leftover_groups_is_listed_once_each_and_a_live_group_in_full() {
    let services = services().await;
    let mut recorder = Recorder::new("local", services.clone());
    let verdict = Verdict { status: Some(Status::Warn), cause: Some(Cause::NoMembers), ..Verdict::default() };
    let lag = |number| TopicLag { topic: format!("topic-{number}").into(), verdict, ..TopicLag::default() };
    let group = |number| GroupReport {
        name: format!("group-{number:03}").into(),
        topics: (0..10).map(lag).collect(),
        verdict,
        last_alive_at: (number == 99).then_some(Moment(0)),
        ..GroupReport::default()
    };
    let (observed, brokers) = (after(0), vec![Broker::new(1, "a", 1)]);
    let report = Report { observed, brokers, groups: (0..100).map(group).collect(), ..Report::default() };
    recorder.after_publishing(&report, &mut History::new(Watched::default())).await;
    let all = incidents(&services).await;
    let count = |name: &str| all.iter().filter(|record| record.group.as_deref() == Some(name)).count();
    // With their parents.
    assert_eq!(["group-049", "group-050", "group-098", "group-099"].map(count), [11, 1, 1, 11]);
}
