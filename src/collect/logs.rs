//! Reading where each log starts and ends.

use std::collections::BTreeMap;

use futures_util::future::{join, join_all};
use tokio::time::Instant;

use crate::kafka::{Bound, Client, PartitionRef};
use crate::model::{BrokerId, Error, ErrorKind, Failures, Stage, Topic};

/// A topic's position, and a partition's number.
pub type PartitionIndex = (usize, usize);

/// Asks each leader; and where one has moved or gone, asks once more whoever leads now.
pub async fn read(client: &impl Client, topics: &mut [Topic], failures: &mut Failures, deadline: Instant) {
    let all = topics
        .iter()
        .enumerate()
        .flat_map(|(index, topic)| (0..topic.partitions.len()).map(move |number| (index, number)));
    let mut failed = ask_leaders(client, all.collect(), topics, failures, deadline).await;
    let may_have_moved = |error: &Error| matches!(error.kind, ErrorKind::Moved | ErrorKind::Unreachable);
    if failed.iter().any(|(_, error)| may_have_moved(error))
        && let Some(fresh) = fresh_topics(client, None, deadline).await
    {
        let again = failed.extract_if(.., |(index, error)| may_have_moved(error) && renew(topics, *index, &fresh));
        let again = again.map(|(index, _)| index).collect();
        failed.extend(ask_leaders(client, again, topics, failures, deadline).await);
    }
    note(failed, topics, failures);
}

/// Reads these again, from whoever leads them by the word of `source`.
pub async fn read_again(
    client: &impl Client,
    source: Option<BrokerId>,
    mut indexes: Vec<PartitionIndex>,
    topics: &mut [Topic],
    failures: &mut Failures,
    deadline: Instant,
) {
    let fresh = fresh_topics(client, source, deadline).await.unwrap_or_default();
    indexes.retain(|&index| renew(topics, index, &fresh));
    note(ask_leaders(client, indexes, topics, failures, deadline).await, topics, failures);
}

async fn fresh_topics(client: &impl Client, source: Option<BrokerId>, deadline: Instant) -> Option<Vec<Topic>> {
    let mut topics = client.metadata(source, deadline).await.ok()?.topics;
    topics.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Some(topics)
}

/// Takes a partition's leader from `fresh`, unless that is older. Returns whether it did.
fn renew(topics: &mut [Topic], (index, number): PartitionIndex, fresh: &[Topic]) -> bool {
    let topic = &mut topics[index];
    // The commits that were read say nothing of a topic that has since been made anew.
    let same = Topic::find(fresh, &topic.name).filter(|now| now.id == topic.id);
    let known = &mut topic.partitions[number];
    let now = same.and_then(|now| now.partitions.get(number)).filter(|now| now.leader_epoch >= known.leader_epoch);
    now.map(|now| *known = *now).is_some()
}

fn note(failed: Vec<(PartitionIndex, Error)>, topics: &[Topic], failures: &mut Failures) {
    for ((index, number), error) in failed {
        failures.add(Stage::Offsets, topics[index].partitions[number].leader, Some(&topics[index].name), error);
    }
}

/// Fills in the offsets, and returns the places that lack one.
async fn ask_leaders(
    client: &impl Client,
    indexes: Vec<PartitionIndex>,
    topics: &mut [Topic],
    earlier: &Failures,
    deadline: Instant,
) -> Vec<(PartitionIndex, Error)> {
    let mut by_leader: BTreeMap<Option<BrokerId>, Vec<PartitionIndex>> = BTreeMap::new();
    for (index, number) in indexes {
        by_leader.entry(topics[index].partitions[number].leader).or_default().push((index, number));
    }
    let each = by_leader.iter().map(|(&leader, indexes)| {
        let partitions: Vec<PartitionRef> =
            indexes.iter().map(|&(index, number)| PartitionRef::new(&topics[index], number)).collect();
        async move {
            let unasked = match leader {
                None => Error::new(ErrorKind::NoLeader, "the partition has no leader"),
                Some(leader) if earlier.timed_out(leader) => {
                    Error::new(ErrorKind::Timeout, "the leader does not answer")
                }
                Some(leader) => {
                    let bound = |bound: Bound| client.offsets(leader, &partitions, bound, deadline);
                    return join(bound(Bound::Start), bound(Bound::End)).await;
                }
            };
            let none = vec![Err(unasked); partitions.len()];
            (none.clone(), none)
        }
    });
    let answers = join_all(each).await;
    let mut failed = Vec::new();
    for (indexes, (starts, ends)) in by_leader.into_values().zip(answers) {
        for (((index, number), start), end) in indexes.into_iter().zip(starts).zip(ends) {
            let partition = &mut topics[index].partitions[number];
            (partition.start, partition.end) = (start.as_ref().ok().copied(), end.as_ref().ok().copied());
            failed.extend(end.and(start).err().map(|error| ((index, number), error)));
        }
    }
    failed
}
