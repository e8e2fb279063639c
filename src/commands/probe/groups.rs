//! Commits to one broker, in a group that it coordinates.
//!
//! All probes use the same few names, and never join a group. So one that was killed leaves nothing that the next does
//! not take over.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::watch;
use tokio::time::Instant;

use super::brokers::pause;
use super::{ROUND, Shared};
use crate::kafka::librdkafka::Admin;
use crate::kafka::{At, Result};
use crate::model::probe::GROUP_PREFIX;
use crate::model::{BrokerId, ErrorKind, LeaderEpoch};
use crate::plumbing::sync::lock;

/// Two digits reach each of the 50 partitions that the offsets topic usually has.
const GROUPS: usize = 100;
/// For a broker that coordinates none of them.
const SEARCH_EVERY: Duration = Duration::from_secs(20);
const DELETION_TIMEOUT: Duration = Duration::from_secs(8);

fn group(number: usize) -> String {
    format!("{GROUP_PREFIX}{number:02}")
}

pub async fn keep_committing(broker: BrokerId, admin: Arc<Admin>, shared: Arc<Shared>, mut stop: watch::Receiver<()>) {
    let (mut number, mut refusals, mut was_denied) = (0, 0, false);
    let mut wait = ROUND;
    let mut is_in_touch = false;
    while pause(&mut stop, wait).await {
        wait = ROUND;
        if !lock(&shared.probe).answers(broker) {
            is_in_touch = false;
            continue;
        }
        if !is_in_touch {
            // librdkafka forgets a broker that has left, and a commit does not make it look again.
            drop(admin.brokers(None, Instant::now() + ROUND).await);
        }
        let began = shared.now();
        let Some(outcome) = commit(broker, &group(number), &admin, &shared).await else { continue };
        is_in_touch = !outcome.as_ref().is_err_and(|it| matches!(it.kind, ErrorKind::Timeout | ErrorKind::Unreachable));
        match outcome {
            // Such a commit leaves no trace, so that is how a group of this broker is found.
            Err(error) if error.kind == ErrorKind::Moved => {
                number = (number + 1) % GROUPS;
                refusals = (refusals + 1) % GROUPS;
                wait = if refusals == 0 { SEARCH_EVERY } else { Duration::ZERO };
                if refusals == 0 {
                    shared.update(|probe, _| probe.set_coordinates(broker, false));
                }
            }
            // The broker has yet to hear of the topic, or it has just been deleted.
            Err(error) if error.kind == ErrorKind::Missing => {}
            Err(error) if error.kind == ErrorKind::Denied => {
                if !std::mem::replace(&mut was_denied, true) {
                    tracing::warn!(
                        "cannot commit to broker {broker}: {error}; give this login Read on the groups {GROUP_PREFIX}*"
                    );
                }
                shared.update(|probe, _| probe.set_coordinates(broker, false));
                wait = SEARCH_EVERY;
            }
            outcome => {
                refusals = 0;
                let is_taken =
                    outcome.inspect_err(|error| tracing::debug!("broker {broker} takes no commit: {error}")).is_ok();
                shared.update(|probe, now| probe.commit(broker, is_taken.then_some(now - began), now));
            }
        }
    }
}

/// `None` if there is nothing to commit yet.
async fn commit(broker: BrokerId, group: &str, admin: &Admin, shared: &Shared) -> Option<Result<()>> {
    let whole = |(&partition, &at): (&i32, &i64)| {
        (At { topic: shared.topic.clone(), partition, at }, LeaderEpoch::default(), Box::default())
    };
    let commits: Vec<_> = lock(&shared.positions).iter().map(whole).collect();
    if commits.is_empty() {
        return None;
    }
    let deadline = shared.deadline();
    Some(admin.commit_at(Some(broker), group, &commits, deadline).await.into_iter().try_for_each(|it| it.map(drop)))
}

/// Another probe that still runs makes its groups anew with its next commits.
pub async fn delete_all(admin: &Admin) {
    let deadline = Instant::now() + DELETION_TIMEOUT;
    let outcomes = join_all((0..GROUPS).map(async |number| admin.delete_group(&group(number), deadline).await)).await;
    if let Some(error) = outcomes.into_iter().filter_map(Result::err).find(|error| error.kind != ErrorKind::Missing) {
        tracing::warn!("some groups {GROUP_PREFIX}* may be left until Kafka expires them: {error}");
    }
}
