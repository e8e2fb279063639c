//! Reading where each log starts and ends.

use std::collections::BTreeMap;

use futures_util::future::{join, join_all};
use tokio::time::Instant;

use crate::kafka::{Bound, Client};
use crate::model::{BrokerId, Error, ErrorKind, Failures, Name, Stage, Topic};

/// A topic's position, and a partition's number.
type PartitionIndex = (usize, usize);

/// Asks each leader; and where one has moved or gone, asks once more whoever leads now.
pub async fn read(client: &impl Client, topics: &mut [Topic], failures: &mut Failures, deadline: Instant) {
    let all = topics
        .iter()
        .enumerate()
        .flat_map(|(index, topic)| (0..topic.partitions.len()).map(move |number| (index, number)));
    let mut failed = ask_leaders(client, all.collect(), topics, failures, deadline).await;
    let may_have_moved = |error: &Error| matches!(error.kind, ErrorKind::Moved | ErrorKind::Unreachable);
    if failed.iter().any(|(_, error)| may_have_moved(error))
        && let Ok(mut fresh) = client.metadata(deadline).await
    {
        fresh.topics.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let mut again = Vec::new();
        failed.retain(|&((index, number), ref error)| {
            let topic = &mut topics[index];
            // The commits that were read say nothing of a topic that has since been made anew.
            let same =
                Topic::find(&fresh.topics, &topic.name).filter(|now| now.id == topic.id && may_have_moved(error));
            let Some(&now) = same.and_then(|now| now.partitions.get(number)) else { return true };
            topic.partitions[number] = now;
            again.push((index, number));
            false
        });
        failed.extend(ask_leaders(client, again, topics, failures, deadline).await);
    }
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
        let partitions: Vec<(Name, i32)> =
            indexes.iter().map(|&(index, number)| (topics[index].name.clone(), number as i32)).collect();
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
