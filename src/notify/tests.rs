use std::collections::BTreeMap;
use std::net::TcpListener;
use std::time::Duration;

use super::Outbox;
use crate::assess::attention::{self, Call};
use crate::config::{self, Format, Notifier};
use crate::model::record::IncidentRecord;
use crate::model::{Cause, Finding, Status, Verdict};
use crate::state::{QueuedNotification, Store, reading};

/// The socket takes connections and never answers, so all that is queued stays.
fn notifier(name: &str, receiver: &TcpListener) -> Notifier {
    Notifier {
        name: name.into(),
        key: name.into(),
        url: format!("http://{}/", receiver.local_addr().unwrap()).as_str().into(),
        matches: BTreeMap::new(),
        min_status: Status::Warn,
        abandoned: false,
        all_replicas: false,
        timeout: Duration::from_secs(3600),
        interval: Duration::ZERO,
        format: Format::Json,
        template: None,
        headers: Default::default(),
        routing_key: None,
    }
}

#[test]
fn a_notifier_wants_what_is_serious_enough_and_matches_in_full() {
    let plain = notifier("plain", &TcpListener::bind("127.0.0.1:0").unwrap());
    let matching = |pairs: &[(&str, &str)]| Notifier {
        matches: pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        ..plain.clone()
    };
    let record = IncidentRecord {
        group: Some("billing".into()),
        labels: [("team".into(), "payments".into())].into(),
        ..IncidentRecord::default()
    };
    for (case, notifier, status, cause, expected) in [
        ("a warning", plain.clone(), Status::Warn, Cause::Backlog, true),
        ("below its least", Notifier { min_status: Status::Err, ..plain.clone() }, Status::Warn, Cause::Backlog, false),
        ("a leftover", plain.clone(), Status::Err, Cause::Abandoned, false),
        ("and it asked for those", Notifier { abandoned: true, ..plain.clone() }, Status::Err, Cause::Abandoned, true),
        ("all match", matching(&[("team", "payments"), ("group", "billing")]), Status::Err, Cause::NoMembers, true),
        ("one differs", matching(&[("team", "payments"), ("group", "bill")]), Status::Err, Cause::NoMembers, false),
        ("it has no such label", matching(&[("tier", "1")]), Status::Err, Cause::NoMembers, false),
    ] {
        let alert = Some(attention::alert(Some(Finding::Stopped), cause));
        let call = Call::of(Verdict { status: Some(status), cause: Some(cause), alert, watching: false });
        assert_eq!(call.is_for(&notifier) && notifier.matches(&record, cause.label()), expected, "{case}");
    }
}

#[tokio::test]
async fn a_notifier_that_leaves_the_settings_and_comes_back_has_its_queue() {
    let receiver = TcpListener::bind("127.0.0.1:0").unwrap();
    let store = Store::open(config::State { dir: None, retention: 1 << 50, max_bytes: 1 << 30 }).await.unwrap();
    let outbox = Outbox::new(store.clone()).unwrap();
    let saved = async || {
        let saved = store.read(|connection| reading::notifications(connection, "returning")).await.unwrap();
        saved.iter().map(|notification| notification.sequence).collect::<Vec<_>>()
    };
    let push = |notifier: &str, sequence: u32| {
        let at = sequence.into();
        outbox.push(QueuedNotification {
            notifier: notifier.into(),
            incident: "a".into(),
            sequence,
            at,
            body: "{}".into(),
        });
    };
    outbox.configure(vec![notifier("returning", &receiver), notifier("other", &receiver)]).await;
    push("returning", 1);
    push("other", 2);
    outbox.configure(Vec::new()).await;
    assert_eq!(saved().await, [1]);
    push("returning", 2);

    outbox.configure(vec![notifier("returning", &receiver)]).await;
    store.read(|connection| connection.execute("DELETE FROM notifications", [])).await.unwrap();
    push("returning", 3);
    outbox.save_queues();
    assert_eq!(saved().await, [1, 2, 3]);
}
