//! The likeliest reason why a group is not OK on a topic.

use std::collections::BTreeMap;

use super::rates::RateWindow;
use super::status::Finding;
use crate::model::{Cause, Description, Member, Millis, PartitionLag};

/// A partition is hot if it is written this many times faster than those that are fine.
const HOT: f64 = 2.0;

pub struct CauseInput<'a> {
    pub partitions: &'a [PartitionLag],
    pub findings: &'a [Finding],
    pub description: Option<&'a Description>,
    pub owners: &'a BTreeMap<i32, &'a Member>,
    pub window: &'a RateWindow,
    pub span: Millis,
    pub now: Millis,
}

/// A cause that can be read off the state of the group and the log.
pub fn evident(input: &CauseInput<'_>) -> Option<Cause> {
    let found = |finding: Finding| input.findings.contains(&finding);
    let no_members = input.description.is_some_and(|description| description.members.is_empty());
    Some(if input.description.is_some_and(|description| description.state.is_rebalancing()) {
        Cause::Rebalancing
    } else if found(Finding::Stalled) {
        Cause::StuckMember
    } else if found(Finding::Stopped) {
        // Where members cannot be seen, neither can their absence.
        if input.description.is_some() { Cause::NoMembers } else { Cause::Unknown }
    } else if found(Finding::Rewound) {
        Cause::Rewound
    } else if found(Finding::OpenTransaction) {
        Cause::OpenTransaction
    } else if found(Finding::LateAndStill) && no_members {
        Cause::NoMembers
    } else {
        return None;
    })
}

/// A cause that the rates suggest, for a group that is moving but too slowly.
pub fn from_rates(input: &CauseInput<'_>) -> Option<Cause> {
    if !input.findings.iter().any(|finding| matches!(finding, Finding::FallingBehind | Finding::TooLate)) {
        return None;
    }
    let (troubled, fine): (Vec<_>, Vec<_>) = input.partitions.iter().partition(|partition| partition.in_trouble());
    // Partitions cross into WARN one by one, so only those with far less lag count as spared.
    let least_lag = troubled.iter().filter_map(|partition| partition.lag()).min()?;
    let spared =
        !fine.is_empty() && fine.iter().all(|partition| partition.lag().is_some_and(|lag| lag < least_lag / 4));
    if spared {
        let write_rate = |partition: &&PartitionLag| {
            let first = partition.samples.oldest_first().first().copied().filter(|first| first.at < input.now)?;
            Some((partition.end()? - first.offset - first.lag) as f64 / (input.now - first.at) as f64)
        };
        let usual = fine.iter().filter_map(write_rate).sum::<f64>() / fine.len() as f64;
        if troubled.iter().all(|partition| write_rate(partition).is_some_and(|rate| rate > HOT * usual)) {
            return Some(Cause::HotPartition);
        }
        let owner = |partition: &&PartitionLag| input.owners.get(&partition.partition).map(|member| &member.id);
        let suspect = owner(&troubled[0]);
        if suspect.is_some()
            && troubled.iter().all(|partition| owner(partition) == suspect)
            && fine.iter().any(|partition| owner(partition) != suspect)
        {
            return Some(Cause::SlowMember);
        }
    }

    let (now, before) = (input.window.rates(input.span)?, input.window.rates_before_trouble()?);
    let deficit = now.produced - now.consumed;
    let (surge, slowdown) = (now.produced - before.produced, before.consumed - now.consumed);
    let explains = deficit > 0.0 && surge.max(slowdown) > deficit / 3.0;
    explains.then_some(if surge > slowdown { Cause::ProducerSurge } else { Cause::ConsumerSlowdown })
}
