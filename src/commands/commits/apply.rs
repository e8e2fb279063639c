//! Writes changed offsets to Kafka, or to ZooKeeper.

use tokio::time::timeout_at;

use super::Change;
use crate::commands::Outcome;
use crate::commands::session::Session;
use crate::commands::terminal::print_stderr;
use crate::kafka::At;
use crate::kafka::librdkafka::Admin;
use crate::model::{Error, ErrorKind};
use crate::zookeeper::ZooKeeper;

pub async fn in_kafka(changes: &[Change], session: &Session) -> Outcome {
    let (admin, mut status) = (Admin::new(&*session.client().access().await)?, 0);
    for changes in changes.chunk_by(|a, b| a.group == b.group) {
        let group = &changes[0].group;
        let set: Vec<At> = changes.iter().filter(|change| change.new.is_some()).map(Change::at).collect();
        let removed: Vec<At> =
            changes.iter().filter(|change| change.new.is_none() && change.old.is_some()).map(Change::at).collect();
        let steps = [
            (&set, admin.commit(group, &set, session.deadline()).await, "Read"),
            (&removed, admin.delete_commits(group, &removed, session.deadline()).await, "Delete"),
        ];
        for (partitions, outcomes, right) in steps {
            for (At { topic, partition, .. }, outcome) in partitions.iter().zip(outcomes) {
                let Err(error) = outcome else { continue };
                print_stderr(&format!(
                    "error: the commit of {group:?} on {topic}-{partition} was not changed: {error}. \
                     This needs {right} on the group, Read on the topic, and no member that reads the topic"
                ));
                status = 1;
            }
        }
    }
    Ok(status)
}

pub async fn in_zookeeper(address: &str, group: &str, changes: &[Change], session: &Session) -> Result<(), String> {
    let write = async {
        let zookeeper = ZooKeeper::connect(address).await?;
        if zookeeper.is_active(group).await? {
            return Err(Error::new(ErrorKind::Other, "the group has consumers; stop them first"));
        }
        zookeeper.commit(group, &changes.iter().map(Change::at).collect::<Vec<_>>()).await
    };
    let outcome = timeout_at(session.deadline(), write)
        .await
        .map_err(|_| "ZooKeeper did not answer in time; check whether the offsets were set")?;
    outcome.map_err(|error| format!("no offset was changed: {error}"))
}
