//! Copying, deleting and reading the database, and changing the settings while lagscope is stopped.

use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::process::Command;

use super::{flag, saved_incidents};
use crate::support::{Behaviour, Exporter, Kafka, Ran, Receiver, eventually, repository};

/// A group with an incident that stays open, and an exporter for it.
struct Trouble {
    name: &'static str,
    receiver: Receiver,
}

impl Trouble {
    fn new(name: &'static str) -> Self {
        Kafka::shared().run(&format!("topic {name} 1\nproduce {name} 0 10\ncommit {name} {name} 0 4"));
        Self { name, receiver: Receiver::start() }
    }

    fn watch(&self, dir: &Path, cluster: &str) -> Exporter {
        let kafka = Kafka::shared();
        let only = format!("{{include: ^{}}}", self.name);
        let config = kafka.config_flag(&format!(
            "clusters: [{{name: {cluster}, servers: ['{}'], groups: {only}, topics: {only}}}]
notify: [{{url: 'http://{}/', min_status: ERR}}]",
            kafka.address(),
            self.receiver.address
        ));
        Exporter::start(&[&config, &flag(dir), "--status.stall-after=1s"])
    }
}

#[test]
fn a_deleted_or_emptied_database_is_written_anew_and_a_clean_stop_leaves_one_whole_file() {
    let (trouble, parent, copy) = (Trouble::new("anew"), tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let dir = parent.path().join("state");
    trouble.receiver.behave(Behaviour::Answers(503));
    let mut exporter = trouble.watch(&dir, "one");
    exporter.await_page("group_status 3\nlagscope_notifications_queued 1");
    let id = saved_incidents(&dir, "")[0]["id"].clone();

    std::fs::rename(&dir, parent.path().join("trash")).unwrap();
    std::fs::remove_dir_all(parent.path().join("trash")).unwrap();
    exporter.process.await_log("lagscope.db is gone");
    exporter.await_page("lagscope_state_healthy 1\nlagscope_state_errors_total 1");
    assert_eq!(exporter.json("GET /api/v1/incidents", "").1[0]["id"], id);

    // Now only memory has the incident, the group and the notification, and there is no collection before the stop.
    for name in ["lagscope.db", "lagscope.db-wal"] {
        std::fs::File::create(dir.join(name)).unwrap();
    }
    exporter.process.stop();
    // It says "was cut short", or "is corrupt" if a write was under way.
    exporter.process.await_log("lagscope writes a new database. The old one is now");
    assert!(!dir.join("lagscope.db-wal").exists());

    std::fs::copy(dir.join("lagscope.db"), copy.path().join("lagscope.db")).unwrap();
    trouble.receiver.behave(Behaviour::Answers(200));
    let exporter = trouble.watch(copy.path(), "one");
    exporter.scrape().assert("group_status 3");
    assert_eq!(trouble.receiver.await_taken("/", 1)[0]["id"], id);
    let incidents = saved_incidents(copy.path(), "");
    assert!(incidents.len() == 1 && incidents[0]["id"] == id && incidents[0]["closed"].is_null(), "{incidents:?}");
}

#[test]
fn the_incidents_of_a_cluster_that_is_renamed_between_two_runs_are_closed() {
    let (trouble, dir) = (Trouble::new("renamed"), tempfile::tempdir().unwrap());
    let mut exporter = trouble.watch(dir.path(), "old");
    exporter.await_page("lagscope_notifications_sent_total 1");
    exporter.process.stop();

    let _exporter = trouble.watch(dir.path(), "new");
    let closed = eventually(|| {
        trouble.receiver.taken("/").into_iter().find(|body| body["event"] == "closed").ok_or("none is closed".into())
    });
    assert_eq!((&closed["id"], &closed["ending"]), (&trouble.receiver.taken("/")[0]["id"], &"unwatched".into()));
    assert_eq!(saved_incidents(dir.path(), "--cluster old")[0]["ending"], "unwatched");
}

#[test]
fn incidents_are_listed_for_a_user_who_may_only_read_the_folder() {
    let dir = tempfile::Builder::new().prefix("state 100%?#").tempdir().unwrap();
    std::fs::copy(repository("tests/fixtures/state-1.db"), dir.path().join("lagscope.db")).unwrap();
    let list_without_writing = || {
        let set_modes = |writable: u32| {
            for file in std::fs::read_dir(&dir).unwrap() {
                std::fs::set_permissions(file.unwrap().path(), Permissions::from_mode(0o444 | writable)).unwrap();
            }
            std::fs::set_permissions(&dir, Permissions::from_mode(0o555 | writable)).unwrap();
        };
        let mut command = Command::new("setpriv");
        if dir.path().metadata().unwrap().uid() == 0 {
            command.args(["--bounding-set=-dac_override", "--inh-caps=-dac_override"]);
        }
        set_modes(0);
        let ran = Ran::of(command.args([env!("CARGO_BIN_EXE_lagscope"), "incidents", &flag(dir.path())]));
        set_modes(0o200);
        ran.expect(0, &["shipping", "crash_loop"]);
    };
    let start = || Exporter::start(&["--kafka.server=127.0.0.1:1", &flag(dir.path())]);

    list_without_writing();
    let mut exporter = start();
    list_without_writing();
    exporter.process.stop();
    list_without_writing();
    // It is killed.
    drop(start());
    list_without_writing();
}
