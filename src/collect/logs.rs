//! Reading where each log starts and ends.

use std::collections::BTreeMap;

use futures_util::future::{join, join_all};
use tokio::time::Instant;

use crate::kafka::{Bound, Client, Result};
use crate::model::{BrokerId, Error, ErrorKind, Failures, Name, Stage, Topic};

/// The partitions that one broker leads, and what it said of each.
struct Batch {
    leader: Option<BrokerId>,
    partitions: Vec<(Name, i32)>,
    starts: Vec<Result<i64>>,
    ends: Vec<Result<i64>>,
}

pub async fn read(client: &impl Client, topics: &mut [Topic], failures: &mut Failures, deadline: Instant) {
    let earlier = &*failures;
    let mut by_leader: BTreeMap<Option<BrokerId>, Vec<(Name, i32)>> = BTreeMap::new();
    for topic in &*topics {
        for (partition, number) in topic.partitions.iter().zip(0..) {
            by_leader.entry(partition.leader).or_default().push((topic.name.clone(), number));
        }
    }
    let batches = by_leader.into_iter().map(|(leader, partitions)| async move {
        let unasked =
            |kind: ErrorKind, detail: &str| (Vec::new(), vec![Err(Error::new(kind, detail)); partitions.len()]);
        let (starts, ends) = match leader {
            None => unasked(ErrorKind::NoLeader, "the partition has no leader"),
            Some(leader) if earlier.timed_out(leader) => unasked(ErrorKind::Timeout, "the leader does not answer"),
            Some(leader) => {
                let bound = |bound: Bound| client.offsets(leader, &partitions, bound, deadline);
                join(bound(Bound::Start), bound(Bound::End)).await
            }
        };
        Batch { leader, partitions, starts, ends }
    });
    for Batch { leader, partitions, starts, ends } in join_all(batches).await {
        let mut starts = starts.into_iter();
        for ((name, number), end) in partitions.into_iter().zip(ends) {
            let Some(position) = Topic::position(topics, &name) else { continue };
            let (start, partition) = (starts.next().transpose(), &mut topics[position].partitions[number as usize]);
            (partition.start, partition.end) = (start.clone().ok().flatten(), end.clone().ok());
            if let Some(error) = end.err().or(start.err()) {
                failures.add(Stage::Offsets, leader, Some(&name), error);
            }
        }
    }
}
