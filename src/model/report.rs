//! What a collection means. `None` always means unknown, and is never shown as a number.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::boxed_list::BoxedList;
use super::sparse::{Blank, Sparse};
use super::{
    Age, Alert, Application, ApplicationKind, ApplicationReport, Broker, BrokerId, CommitSample, CommitSamples,
    Condition, Deadline, Description, Discarding, Drift, Ending, ErrorKind, EventLog, Failure, Failures, Fault, Gap,
    Group, GroupState, HiddenTopic, Hint, Incident, InternalTopics, Labels, Lack, LastMember, Level, LogDir,
    LossForecast, Member, Millis, Moment, Name, Notice, Now, OptionalMoment, Output, Packed, PartitionLag, Point,
    Problem, Rates, SharedCause, SharedKind, Sizing, SourceKind, SourceReport, Stage, Status, Symptom, Timestamp,
    Topic, TopicSamples, Verdict,
};

#[derive(Debug, Default)]
pub struct Report {
    pub cluster_id: Option<String>,
    /// When the offsets had been read: the "now" of ages, waits and rates.
    pub observed: Now,
    pub finished_at: Timestamp,
    /// When a broker last answered, if one ever has.
    pub last_reached_at: Option<Timestamp>,
    pub duration: Duration,
    /// False if any offset or group could not be read.
    pub complete: bool,
    pub failures: Failures,
    pub notices: Vec<Notice>,
    pub brokers: Vec<Broker>,
    /// Those that could be read. They are up to a minute old.
    pub log_dirs: Vec<LogDir>,
    pub sizes_lack: Lack,
    pub shard: ShardRole,
    /// A filter may leave groups out.
    pub filters_groups: bool,
    pub topics: Vec<Topic>,
    /// Topics that exist, but that this process does not report. Sorted, and emptied once the history has seen it.
    pub other_topics: Vec<Name>,
    pub internal_topics: InternalTopics,
    /// See [`Snapshot`](super::Snapshot).
    pub topics_may_be_denied: bool,
    pub groups: Vec<GroupReport>,
    /// Groups that do not exist: those that are required, and those that lately vanished with records unread.
    pub absent_groups: BoxedList<GroupReport>,
    /// As the brokers report them: the formula for lag does not apply.
    pub share_groups: Vec<Group>,
    /// Also those of other clusters, which may know of a mirror that reads this one.
    pub sources: Vec<SourceReport>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ShardRole {
    #[default]
    Only,
    First,
    Other,
}

impl Report {
    /// Only one shard reports what belongs to no group or topic.
    pub fn reported_brokers(&self) -> &[Broker] {
        if self.shard == ShardRole::Other { &[] } else { &self.brokers }
    }

    /// Those of this cluster, on the shard that reports them.
    pub fn reported_sources(&self) -> impl Iterator<Item = &SourceReport> {
        self.sources.iter().filter(|it| it.source.is_own && self.shard != ShardRole::Other)
    }

    /// Those of the reported sources.
    pub fn applications(&self) -> impl Iterator<Item = &Application> {
        self.known_applications().filter(|_| self.shard != ShardRole::Other)
    }

    /// On any shard.
    pub fn known_applications(&self) -> impl Iterator<Item = &Application> {
        let own = self.sources.iter().filter(|it| it.source.is_own);
        own.flat_map(|it| it.source.applications()).map(|application| &**application)
    }

    /// By the positions of the first source of this kind, whatever Kafka has.
    pub fn groups_of(&self, kind: SourceKind) -> &[GroupReport] {
        self.sources.iter().find(|it| it.source.id.kind == kind).map_or(&[], |it| &it.groups)
    }

    pub fn kafka_up(&self) -> bool {
        !self.brokers.is_empty()
    }

    pub fn group(&self, name: &str) -> Option<&GroupReport> {
        self.groups.get(self.groups.binary_search_by(|group| (*group.name).cmp(name)).ok()?)
    }

    pub fn present_or_absent_group(&self, name: &str) -> Option<&GroupReport> {
        self.group(name).or_else(|| self.absent_groups.iter().find(|group| *group.name == *name))
    }

    pub fn present_and_absent_groups(&self) -> impl Iterator<Item = &GroupReport> {
        self.groups.iter().chain(self.absent_groups.iter())
    }

    /// A group whose coordinator is away is not listed.
    pub fn lists_all_groups(&self) -> bool {
        let may_hide_groups = |failure: &Failure| match failure.stage {
            Stage::Metadata => failure.example.is_none(),
            Stage::Groups | Stage::ZooKeeper => true,
            _ => false,
        };
        self.kafka_up() && !self.failures.iter().any(may_hide_groups)
    }

    pub fn denied_groups(&self) -> usize {
        let denials = self
            .failures
            .iter()
            .filter(|failure| (failure.stage, failure.error.kind) == (Stage::Commits, ErrorKind::Denied));
        denials.map(|failure| failure.count).sum()
    }

    pub fn unknown_groups(&self) -> usize {
        self.groups.iter().filter(|group| !group.commits_known).count()
            + self.share_groups.iter().filter(|group| group.commits.is_none()).count()
    }
}

#[derive(Clone, Debug, Default)]
pub struct GroupReport {
    pub name: Name,
    pub labels: Labels,
    pub coordinator: Option<BrokerId>,
    pub description: Option<Description>,
    pub members_hidden: bool,
    pub is_denied: bool,
    pub hidden_topic: Option<HiddenTopic>,
    pub commits_known: bool,
    /// Where a source knows it.
    pub application: Option<Arc<ApplicationReport>>,
    pub kind: Option<ApplicationKind>,
    pub condition: Condition,
    pub discarding: Vec<Discarding>,
    pub output: Option<Arc<Output>>,
    /// Also while it has only the early signs, and while it recovers.
    pub shared: Option<Arc<SharedCause>>,
    /// On any of its topics.
    pub muted_until: Option<Timestamp>,
    /// It is one of the cluster's `required_groups`.
    pub required: bool,
    /// Topics with a commit or a subscriber, and those whose commits lately vanished. Sorted.
    pub topics: Vec<TopicLag>,
    pub verdict: Verdict,
    /// All its topics [are](TopicLag::is_calm), so whoever looks for trouble need not read them.
    pub is_calm: bool,
    /// Over the topics that exist. `None` if any of it is unknown, or there is no commit.
    pub lag: Option<i64>,
    /// The age on the worst of those topics.
    pub max_age: Option<Millis>,
    /// The longest wait on any of them.
    pub wait: Option<Millis>,
    /// Earlier points, oldest first.
    pub chart: Packed<Point>,
    pub latest_point: Point,
    pub watched_since: Option<Moment>,
    /// When it last had a member. `None` if it has had none since the watching began.
    pub last_member_at: Option<Moment>,
    /// When it last had a member, or moved a commit.
    pub last_alive_at: Option<Moment>,
    pub last_member: Option<Arc<LastMember>>,
    pub member_events: EventLog,
    /// For a group that cannot be read, and so has no topics to say it on.
    pub concern: Option<Alert>,
    /// Members outside `allowed_hosts`, where that is set.
    pub unexpected_members: Option<usize>,
    /// Until Kafka may forget the first of its commits. `None` if it keeps them, or nothing shows their age.
    pub offsets_expire_in: Option<Millis>,
    pub sizing: Sizing,
}

impl GroupReport {
    pub fn members(&self) -> &[Member] {
        self.description.as_ref().map_or(&[], |description| &description.members)
    }

    /// It has members, and they have their partitions.
    pub fn is_settled(&self) -> bool {
        self.description.as_ref().is_some_and(|it| it.state == GroupState::Stable && !it.members.is_empty())
    }

    /// Its application keeps positions outside Kafka, and never joins as a member.
    pub fn has_own_positions(&self) -> bool {
        self.kind.is_some_and(|kind| ApplicationKind::WITH_OWN_POSITIONS.contains(&kind))
    }

    /// The group as if it read only this topic.
    pub fn only(&self, lag: &TopicLag) -> Self {
        Self {
            name: self.name.clone(),
            labels: lag.labels.clone(),
            description: self.description.clone(),
            hidden_topic: self.hidden_topic.clone(),
            application: self.application.clone(),
            discarding: self.discarding.clone(),
            output: self.output.clone(),
            shared: self.shared.clone(),
            muted_until: self.muted_until.filter(|_| lag.is_muted),
            topics: vec![lag.clone()],
            verdict: lag.verdict,
            lag: lag.lag_sum(),
            max_age: lag.max_age(),
            wait: lag.wait,
            chart: self.chart.clone(),
            last_member: self.last_member.clone(),
            member_events: self.member_events.clone(),
            ..*self
        }
    }

    /// None, if it is calm on all.
    pub fn topics_of_note(&self) -> &[TopicLag] {
        if self.is_calm { &[] } else { &self.topics }
    }

    /// The longest of its topics.
    pub fn period(&self) -> Millis {
        self.topics.iter().map(|lag| lag.period).max().unwrap_or(0)
    }

    /// The one to show: that of its incident, or the writer that starves it.
    pub fn shared_cause(&self) -> Option<&SharedCause> {
        self.shared.as_deref().filter(|shared| self.verdict.cause.is_some() || shared.kind == SharedKind::Upstream)
    }

    /// Its verdict, if that is on none of its topics: it is missing, or has failed before it read any.
    pub fn verdict_without_topic(&self) -> Option<Verdict> {
        let cause = self.verdict.cause?;
        self.topics.iter().all(|lag| lag.verdict.cause != Some(cause)).then_some(self.verdict)
    }

    /// Those of its application, while that is failing.
    pub fn faults(&self) -> &[Fault] {
        self.application.as_ref().filter(|_| self.condition.is_failure()).map_or(&[], |it| &it.said.faults)
    }

    pub fn points(&self) -> Vec<Point> {
        self.chart.iter().chain([self.latest_point]).collect()
    }

    pub fn topic(&self, name: &str) -> Option<&TopicLag> {
        self.topics.get(self.topics.binary_search_by(|lag| (*lag.topic).cmp(name)).ok()?)
    }

    /// The member that is assigned each partition of a topic.
    pub fn owners(&self, topic: &str) -> Owners<'_> {
        let owned = self.members().iter().flat_map(|member| {
            let assigned = member.assignment.iter().filter(|(assigned, _)| **assigned == *topic);
            assigned.flat_map(|(_, partitions)| partitions).map(move |&partition| (partition, member))
        });
        owned.collect()
    }
}

/// By partition.
pub type Owners<'a> = BTreeMap<i32, &'a Member>;

/// The metrics page reads each of these a dozen times, so the fields that it needs stay together at the start.
#[derive(Clone, Debug, Default, PartialEq)]
#[repr(C)]
pub struct TopicLag {
    pub topic: Name,
    /// The group's, and those that rules give it on this topic.
    pub labels: Labels,
    /// Partitions with a commit, sorted. Groups that are level on a topic share them.
    pub partitions: Arc<[PartitionLag]>,
    pub events: EventLog,
    pub backlog_exceeded: Option<bool>,
    /// The group is live, and none of its members reads this topic.
    pub unsubscribed: bool,
    /// The login may not see the topic any more, so nothing is known of it.
    pub is_hidden: bool,
    pub is_muted: bool,
    pub verdict: Verdict,
    /// What else somebody should hear of, beside the verdict's alert.
    pub concerns: [Option<Alert>; 4],
    /// How long the oldest unread record has been in the log.
    pub wait: Option<Millis>,
    /// An estimate.
    pub lag_bytes: Option<i64>,
    /// Where it is among the report's topics; `None` if it no longer exists.
    pub position: Option<usize>,
    pub uncommitted_partitions: usize,
    pub notes: Sparse<Notes>,
    /// The records held by partitions without a commit.
    pub uncommitted_backlog: Option<i64>,
    /// The latest.
    pub gap: Option<Box<Gap>>,
    /// Over about the last minute, or the last commits.
    pub rates: Option<Rates>,
    /// The usual time between two commits. 0 until it is known.
    pub period: Millis,
    /// See [`Self::samples`].
    pub commit_samples: TopicSamples,
    /// Since when it has been seen without lag, if none of its commits has ever moved. It then holds no samples.
    pub resting_since: OptionalMoment,
}

/// What there is to say only of a group that is behind on a topic, or has been.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Notes {
    /// The partitions without a commit that nobody reads, though the group reads this topic.
    pub unassigned: Vec<Unassigned>,
    pub hint: Option<Hint>,
    pub symptom: Option<Box<Symptom>>,
    pub incident: Option<Arc<Incident>>,
    /// Of an incident that has ended in this collection.
    pub ending: Option<Ending>,
    /// Only while it is falling behind.
    pub drift: Option<Box<Drift>>,
    /// Only while behind and gaining.
    pub catch_up: Option<Millis>,
    /// If nothing more is read; below 0 once it is overdue.
    pub retention_headroom: Option<Deadline>,
    /// `None` if the group stays ahead of retention.
    pub loss_forecast: Option<Box<LossForecast>>,
}

impl Blank for Notes {
    const BLANK: &Self = &Self {
        unassigned: Vec::new(),
        hint: None,
        symptom: None,
        incident: None,
        ending: None,
        drift: None,
        catch_up: None,
        retention_headroom: None,
        loss_forecast: None,
    };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unassigned {
    pub partition: i32,
    pub backlog: i64,
    pub age: Option<Age>,
    /// Some have arrived since it was first seen.
    pub has_new_records: bool,
    /// Its records have waited past the stall timeout.
    pub overdue: bool,
}

impl TopicLag {
    /// The topic exists, and the group has commits on it.
    pub fn is_measured(&self) -> bool {
        self.position.is_some() && !self.partitions.is_empty()
    }

    /// Every partition has a commit, which is at the end of its log.
    pub fn is_level(&self) -> bool {
        self.is_measured() && self.uncommitted_partitions == 0 && self.partitions.iter().all(PartitionLag::is_at_end)
    }

    /// It is level and OK, and nothing else is to be said of it, or has happened to it.
    pub fn is_calm(&self) -> bool {
        self.is_level()
            && !self.unsubscribed
            && self.verdict == Verdict { status: Some(Status::Ok), ..Verdict::default() }
            && self.concerns.iter().all(Option::is_none)
            && self.events.events().is_empty()
            && *self.notes == *Notes::BLANK
            && self.partitions.iter().all(|it| !it.in_trouble() && it.deleted() <= Some(0))
    }

    /// The latest commits on one of its partitions.
    pub fn samples(&self, partition: &PartitionLag) -> CommitSamples {
        match self.resting_since.get().zip(partition.commit()) {
            Some((at, offset)) => CommitSamples::of(&[CommitSample { at, offset, lag: 0 }]),
            None => self.commit_samples.of(partition.partition),
        }
    }

    pub fn alerts(&self) -> impl Iterator<Item = Alert> {
        let muted = self.is_muted.then_some(Alert { level: Level::Inform, problem: Problem::Muted });
        self.verdict.alert.into_iter().chain(self.concerns.into_iter().flatten()).chain(muted)
    }

    pub fn partitions_mut(&mut self) -> &mut [PartitionLag] {
        Arc::make_mut(&mut self.partitions)
    }

    pub fn lag_sum(&self) -> Option<i64> {
        self.whole_sum(PartitionLag::lag)
    }

    pub fn commit_sum(&self) -> Option<i64> {
        self.whole_sum(PartitionLag::commit)
    }

    pub fn end_sum(&self) -> Option<i64> {
        self.whole_sum(PartitionLag::end)
    }

    pub fn max_age(&self) -> Option<Millis> {
        PartitionLag::max_age(self.partitions.iter())
    }

    pub fn age_uncertainty(&self) -> Option<Millis> {
        self.partitions.iter().filter_map(|partition| partition.age()?.uncertainty()).max()
    }

    pub fn partition(&self, number: i32) -> Option<&PartitionLag> {
        self.partitions.get(self.partitions.binary_search_by_key(&number, |lag| lag.partition).ok()?)
    }

    pub fn unknown_partitions(&self) -> usize {
        self.partitions.iter().filter(|partition| partition.lag().is_none()).count()
    }

    /// A sum with a term missing would look like an improvement, so there is none.
    fn whole_sum(&self, term: impl Fn(&PartitionLag) -> Option<i64>) -> Option<i64> {
        if self.partitions.is_empty() {
            return None;
        }
        self.partitions.iter().try_fold(0_i64, |sum, partition| sum.checked_add(term(partition)?))
    }
}
