//! Reports as the objects of Burrow's API.

pub mod configuration;
mod hidden;

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

pub use self::hidden::Hidden;
use super::explain;
use crate::assess::{self, GroupFacts};
use crate::model::explanation::IncidentView;
use crate::model::{
    CommitSample, GroupReport, Member, Now, PartitionLag, Report, Status, Timestamp, Topic, TopicLag, Unassigned,
    Verdict,
};

const NO_STATUS: &str = "NOTFOUND";

/// A group with those of its topics that Burrow's routes show.
pub struct Consumer<'a> {
    report: &'a Report,
    group: &'a GroupReport,
    topics: Vec<&'a TopicLag>,
}

#[derive(Serialize)]
pub struct GroupStatus<'a> {
    cluster: &'a str,
    group: &'a str,
    status: &'static str,
    complete: Share,
    partitions: Vec<PartitionStatus<'a>>,
    partition_count: usize,
    maxlag: Option<PartitionStatus<'a>>,
    totallag: Option<i64>,
    /// Our addition.
    #[serde(skip_serializing_if = "Option::is_none")]
    incident: Option<IncidentView>,
}

#[derive(Clone, Serialize)]
struct PartitionStatus<'a> {
    topic: &'a str,
    partition: i32,
    owner: &'a str,
    client_id: &'a str,
    status: &'static str,
    start: Option<Commit>,
    end: Option<Commit>,
    current_lag: Option<i64>,
    complete: Share,
}

#[derive(Serialize)]
pub struct Detail<'a> {
    offsets: Vec<Option<Commit>>,
    owner: &'a str,
    client_id: &'a str,
    #[serde(rename = "current-lag")]
    current_lag: Option<i64>,
}

#[derive(Clone, Copy, Serialize)]
struct Commit {
    offset: i64,
    timestamp: Timestamp,
    #[serde(rename = "observedAt")]
    observed_at: Timestamp,
    lag: i64,
}

impl Commit {
    fn new(&CommitSample { at, offset, lag }: &CommitSample, now: Now) -> Self {
        let at = now.wall_at(at);
        Self { offset, timestamp: at, observed_at: at - at % 1000, lag }
    }
}

/// From 0 to 1, written as Go writes it: without a point when whole.
#[derive(Clone, Copy)]
struct Share(f64);

impl Share {
    fn of(part: usize, whole: usize) -> Self {
        Self((part as f64 / whole.max(1) as f64 * 1e7).round() / 1e7)
    }
}

impl Serialize for Share {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.fract() == 0.0 { serializer.serialize_u8(self.0 as u8) } else { serializer.serialize_f64(self.0) }
    }
}

/// One partition of a topic that the group reads; Burrow has an entry even where there is no commit.
struct Slot<'a> {
    topic: &'a TopicLag,
    number: i32,
    lag: Option<&'a PartitionLag>,
    unassigned: Option<&'a Unassigned>,
    owner: Option<&'a Member>,
    now: Now,
}

impl<'a> Slot<'a> {
    fn samples(&self) -> Vec<CommitSample> {
        self.lag.map(|lag| self.topic.samples(lag).oldest_first().to_vec()).unwrap_or_default()
    }

    fn verdict(&self) -> Option<Status> {
        match self.lag {
            Some(lag) => assess::check::as_burrow(lag.status, lag.watching),
            None => self.unassigned.is_some_and(|unassigned| unassigned.overdue).then_some(Status::Stop),
        }
    }

    fn window_fill(&self) -> usize {
        self.samples().len().min(CommitSample::KEPT - usize::from(self.lag.is_some_and(|lag| lag.watching)))
    }

    fn current_lag(&self) -> Option<i64> {
        self.lag.map_or(Some(0), PartitionLag::lag)
    }

    fn host_and_client(&self) -> (&'a str, &'a str) {
        self.owner.map_or(("", ""), |member| (&member.host, &member.client_id))
    }

    fn status(&self) -> PartitionStatus<'a> {
        let (owner, client_id) = self.host_and_client();
        PartitionStatus {
            topic: &self.topic.topic,
            partition: self.number,
            owner,
            client_id,
            status: self.verdict().map_or(NO_STATUS, Status::label),
            start: self.samples().first().map(|sample| Commit::new(sample, self.now)),
            end: self.samples().last().map(|sample| Commit::new(sample, self.now)),
            current_lag: self.current_lag(),
            complete: Share::of(self.window_fill(), CommitSample::KEPT),
        }
    }

    fn detail(&self) -> Detail<'a> {
        let (owner, client_id) = self.host_and_client();
        let samples = self.samples();
        let unused = if samples.is_empty() { 0 } else { CommitSample::KEPT - samples.len() };
        let offsets =
            std::iter::repeat_n(None, unused).chain(samples.iter().map(|seen| Some(Commit::new(seen, self.now))));
        Detail { offsets: offsets.collect(), owner, client_id, current_lag: self.current_lag() }
    }
}

impl<'a> Consumer<'a> {
    /// `None` for a group that is known to have no commits to show.
    pub fn of(report: &'a Report, group: &'a GroupReport, hidden: &Hidden) -> Option<Self> {
        let shown = |lag: &&TopicLag| {
            !lag.partitions.is_empty() && Topic::find(&report.topics, &lag.topic).is_some() && !hidden.hides(group, lag)
        };
        let topics: Vec<&TopicLag> = group.topics.iter().filter(shown).collect();
        (!topics.is_empty() || !group.commits_known).then_some(Self { report, group, topics })
    }

    pub fn reads(&self, topic: &str) -> bool {
        self.topics.iter().any(|lag| *lag.topic == *topic)
    }

    pub fn detail(&self) -> Option<BTreeMap<&'a str, Vec<Detail<'a>>>> {
        let topics = self.topics.iter().map(|&lag| (&*lag.topic, self.slots(lag).map(|slot| slot.detail()).collect()));
        self.group.commits_known.then(|| topics.collect())
    }

    /// Lists every partition, or only those that are not OK.
    pub fn status(&self, cluster: &'a str, every_partition: bool) -> GroupStatus<'a> {
        let slots: Vec<Slot<'a>> = self.topics.iter().flat_map(|lag| self.slots(lag)).collect();
        let committed = slots.iter().filter(|slot| slot.lag.is_some());
        let Verdict { status, watching, cause, .. } = assess::worst(self.topics.iter().map(|lag| lag.verdict));
        let status = assess::check::as_burrow(status, watching);
        let totallag = committed.clone().try_fold(0_i64, |sum, slot| sum.checked_add(slot.current_lag()?));
        let totallag = totallag.filter(|_| self.group.commits_known);
        let listed = |slot: &&Slot<'_>| {
            every_partition || slot.verdict().map_or(slot.lag.is_some(), |status| status != Status::Ok)
        };
        GroupStatus {
            cluster,
            group: &self.group.name,
            status: status.map_or(NO_STATUS, Status::label),
            complete: Share::of(
                slots.iter().filter(|slot| slot.window_fill() == CommitSample::KEPT).count(),
                slots.len(),
            ),
            partitions: slots.iter().filter(listed).map(Slot::status).collect(),
            partition_count: slots.len(),
            maxlag: totallag.and_then(|_| committed.rev().max_by_key(|slot| slot.current_lag())).map(Slot::status),
            totallag,
            incident: cause.and_then(|_| explain::incident(&GroupFacts::new(self.report, self.group))),
        }
    }

    fn slots(&self, lag: &'a TopicLag) -> impl Iterator<Item = Slot<'a>> + use<'a> {
        let (owners, now) = (self.group.owners(&lag.topic), self.report.observed);
        let count = Topic::find(&self.report.topics, &lag.topic).map_or(0, |topic| topic.partitions.len());
        // Where the topic's metadata is missing, only the commits tell what there is.
        let numbers = (0..count as i32)
            .chain(lag.partitions.iter().map(|lag| lag.partition).filter(move |&number| number >= count as i32));
        numbers.map(move |number| Slot {
            topic: lag,
            number,
            lag: lag.partition(number),
            unassigned: lag.notes.unassigned.iter().find(|unassigned| unassigned.partition == number),
            now,
            owner: owners.get(&number).copied(),
        })
    }
}

impl<'a> GroupStatus<'a> {
    pub fn not_found(cluster: &'a str, group: &'a str) -> Self {
        Self {
            cluster,
            group,
            status: NO_STATUS,
            complete: Share(1.0),
            partitions: Vec::new(),
            partition_count: 0,
            maxlag: None,
            totallag: Some(0),
            incident: None,
        }
    }

    pub fn is_found(&self) -> bool {
        self.status != NO_STATUS
    }
}
