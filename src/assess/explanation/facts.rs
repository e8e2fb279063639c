//! The facts about a group that its explanation draws on.

use std::cmp::Reverse;

use super::diagnosis::Diagnosis;
use crate::assess::thresholds::{AGES_DIFFER, LEAST_HALT, NOT_GAINING, NOTABLE_WAIT, SKIP_IS_NEWS, scaled};
use crate::assess::verdict::{culprits, severity};
use crate::model::{
    Cause, Condition, Deadline, Drift, Event, EventKind, Gap, GroupReport, Incident, LossForecast, Member, Millis,
    Moment, Name, NeedReason, Now, Partition, PartitionLag, Problem, Rates, Report, RetentionLimit, SharedCause,
    Status, TopicLag, TopicSettings, Unassigned, Vanishing,
};

pub struct GroupFacts<'a> {
    pub report: &'a Report,
    pub group: &'a GroupReport,
    pub now: Now,
    pub watched: Millis,
    /// Every commit on a topic that exists, the worst first.
    pub partitions: Vec<PartitionView<'a>>,
}

pub struct PartitionView<'a> {
    pub topic: &'a TopicLag,
    pub lag: &'a PartitionLag,
    pub log: Option<&'a Partition>,
    pub settings: Option<TopicSettings>,
    pub owner: Option<&'a Member>,
}

/// An event, and the topic that it is about, if any.
#[derive(Clone, Copy)]
pub struct GroupEvent<'a> {
    pub topic: Option<&'a str>,
    pub event: Event,
}

/// Commits that disappeared with records unread.
#[derive(Clone, Copy)]
pub struct Vanished<'a> {
    pub topic: &'a str,
    pub how: Vanishing,
    pub unread: i64,
}

impl PartitionView<'_> {
    pub fn has_moved(&self) -> bool {
        self.topic.samples(self.lag).show_movement()
    }

    /// The records that an open transaction holds back.
    pub fn unstable(&self) -> i64 {
        self.log.and_then(|log| Some(log.end? - log.stable?.max(self.lag.commit()?))).unwrap_or(0).max(0)
    }

    pub fn name(&self) -> String {
        format!("{}-{}", self.topic.topic, self.lag.partition)
    }
}

impl<'a> GroupFacts<'a> {
    pub fn new(report: &'a Report, group: &'a GroupReport) -> Self {
        let mut partitions = Vec::new();
        for topic in &group.topics {
            let Some(logs) = topic.position.map(|index| &report.topics[index]) else { continue };
            let owners = group.owners(&topic.topic);
            partitions.extend(topic.partitions.iter().map(|lag| PartitionView {
                topic,
                lag,
                log: logs.partition(lag.partition),
                settings: logs.settings,
                owner: owners.get(&lag.partition).copied(),
            }));
        }
        partitions.sort_by_key(|view| {
            Reverse((severity(view.lag.status), view.lag.age().map(|age| age.likely / 1000), view.lag.lag()))
        });
        let now = report.observed;
        Self { report, group, now, watched: now.moment - group.watched_since.unwrap_or(now.moment), partitions }
    }

    /// The partitions that are in the worst trouble; or if none is in any, those that are behind. Where the cause
    /// or a late commit lies in some partitions, it leaves out the others.
    pub fn suspects(&self) -> Vec<&PartitionView<'a>> {
        let worst = self.partitions.first().filter(|view| view.lag.in_trouble()).map(|view| severity(view.lag.status));
        let is_suspect =
            |view: &&PartitionView<'_>| worst.map_or(view.lag.has_unread(), |worst| severity(view.lag.status) == worst);
        let all: Vec<&PartitionView<'a>> = self.partitions.iter().filter(is_suspect).collect();
        let cause = self.group.verdict.cause.unwrap_or(Cause::Unknown);
        let of_cause = self.group.topics.iter().filter(|topic| topic.verdict.cause == Some(cause));
        let culprits: Vec<&PartitionLag> = of_cause.flat_map(|topic| culprits(topic, cause)).collect();
        let is_culprit = |view: &&PartitionView<'_>| match worst {
            Some(_) => culprits.iter().any(|&it| std::ptr::eq(it, view.lag)),
            None => view.lag.is_commit_late(),
        };
        if all.iter().any(is_culprit) { all.into_iter().filter(is_culprit).collect() } else { all }
    }

    /// Whether another commit has moved since those of the suspects last did.
    pub fn commits_elsewhere(&self) -> bool {
        let moved_at = |view: &PartitionView<'_>| Some(view.topic.samples(view.lag).latest()?.at);
        let Some(since) = self.suspects().into_iter().filter_map(moved_at).max() else { return false };
        self.partitions.iter().any(|view| view.has_moved() && moved_at(view) > Some(since))
    }

    /// Over the partitions. `None` unless it is above 0.
    pub fn sum(&self, term: impl Fn(&PartitionView<'_>) -> Option<i64>) -> Option<i64> {
        Some(self.partitions.iter().filter_map(term).fold(0, i64::saturating_add)).filter(|&sum| sum > 0)
    }

    /// The topic that the group's verdict comes from.
    pub fn worst_topic(&self) -> Option<&'a TopicLag> {
        self.group.topics.iter().rfind(|topic| topic.verdict == self.group.verdict)
    }

    pub fn incident(&self) -> Option<&'a Incident> {
        self.worst_topic()?.notes.incident.as_deref()
    }

    /// The topic that rates are given for, in a group that reads several: the one with the incident.
    pub fn scope(&self) -> Option<&'a TopicLag> {
        self.worst_topic().filter(|topic| topic.notes.incident.is_some() && topic.is_measured())
    }

    /// Of the [scope](Self::scope), or else summed over the topics.
    pub fn rates(&self) -> Option<Rates> {
        let all = || Rates::sum(self.group.topics.iter().filter(|topic| topic.is_measured()).map(|topic| topic.rates));
        self.scope().map_or_else(all, |topic| topic.rates)
    }

    pub fn drift(&self) -> Option<(&'a TopicLag, Drift)> {
        self.worst_topic().and_then(|topic| Some((topic, *topic.notes.drift.as_deref()?)))
    }

    /// The partitions without a commit or an owner on which records have begun to wait.
    pub fn unowned(&self) -> impl Iterator<Item = (&'a TopicLag, &'a Unassigned)> {
        let each = self.group.topics.iter().flat_map(|lag| lag.notes.unassigned.iter().map(move |it| (lag, it)));
        each.filter(|(_, unassigned)| unassigned.has_new_records)
    }

    /// A member that was given partitions of a topic to which it does not subscribe.
    pub fn unwanted(&self) -> Option<(&'a Member, &'a Name)> {
        self.group.members().iter().find_map(|member| Some((member, member.unwanted_topics.first()?)))
    }

    /// Its members do not all subscribe to the same topics: one gets what it does not want, or a topic goes to nobody.
    pub fn has_split_subscriptions(&self) -> bool {
        let is_left_out = |lag: &TopicLag| !lag.unsubscribed && self.group.owners(&lag.topic).is_empty();
        self.unwanted().is_some() || self.group.members().len() > 1 && self.group.topics.iter().any(is_left_out)
    }

    /// The reset, or the move that cannot be told, after which no consumer has been seen at work.
    pub fn doubted_move(&self) -> Option<EventKind> {
        let is_move = |it: &&Event| matches!(it.kind, EventKind::Reset { .. } | EventKind::ReadOrSkipped { .. });
        let last = self.worst_topic()?.events.events().iter().rfind(is_move)?;
        (Some(last.at) > self.group.last_alive_at).then_some(last.kind)
    }

    /// If something was first seen at that moment after a gap, it happened at some time in the gap.
    pub fn gap_before(&self, topic: &TopicLag, seen_at: Moment) -> Option<Gap> {
        let of_onset =
            topic.notes.incident.as_ref().and_then(|it| Some(Gap { from: it.earliest_onset?, to: it.onset? }));
        of_onset.into_iter().chain(topic.gap.as_deref().copied()).find(|gap| gap.to == seen_at)
    }

    /// The topic on which the age of the data and the wait differ most, if they differ much.
    pub fn differing_ages(&self) -> Option<&'a TopicLag> {
        let difference = |lag: &TopicLag| Some((lag.max_age()? - lag.wait?).abs() - lag.age_uncertainty().unwrap_or(0));
        let topic = self.group.topics.iter().max_by_key(|lag| difference(lag))?;
        (difference(topic) > Some(AGES_DIFFER)).then_some(topic)
    }

    /// In a group that reads, the partition whose commit has stood still for longest, if that is long.
    pub fn longest_still(&self) -> Option<(&PartitionView<'a>, Moment)> {
        let waiting =
            self.partitions.iter().filter(|view| view.lag.status == Some(Status::Warn) && view.lag.has_unread());
        let (view, since) =
            waiting.filter_map(|view| Some((view, view.topic.samples(view.lag).latest()?.at))).min_by_key(|it| it.1)?;
        (self.now.moment - since > NOTABLE_WAIT && self.group.last_alive_at > Some(since)).then_some((view, since))
    }

    /// The topic has a limit on its size that could not be judged, so a loss may come sooner than is forecast.
    pub fn has_unjudged_limit(&self, lag: &TopicLag) -> bool {
        let settings = lag.position.and_then(|index| self.report.topics[index].settings);
        settings.is_some_and(|settings| settings.retention_bytes.is_some())
            && lag.lag_bytes.is_none()
            && lag.notes.retention_headroom.is_none_or(|headroom| headroom.limit != RetentionLimit::Observed)
    }

    /// Whether it is known to commit, and to read no faster than is written.
    pub fn is_not_gaining(&self) -> bool {
        let is_clear =
            |rates: Rates| self.suspects().iter().all(|view| rates.over >= scaled(view.topic.period, NOT_GAINING));
        self.suspects().iter().any(|view| view.has_moved())
            && self.rates().is_some_and(|rates| rates.consumed <= rates.produced && is_clear(rates))
    }

    /// When the last of the topics that matter will have caught up.
    pub fn catch_up(&self) -> Option<Millis> {
        let troubled = self.group.topics.iter().filter(|topic| topic.verdict.cause.is_some());
        troubled.map(|topic| topic.notes.catch_up).collect::<Option<Vec<_>>>()?;
        self.group.topics.iter().filter_map(|topic| topic.notes.catch_up).max()
    }

    pub fn headroom(&self) -> Option<(&'a TopicLag, Deadline)> {
        let each = self.group.topics.iter().filter_map(|topic| Some((topic, topic.notes.retention_headroom?)));
        each.min_by_key(|(_, headroom)| headroom.left)
    }

    /// The soonest.
    pub fn loss_forecast(&self) -> Option<(&'a TopicLag, LossForecast)> {
        let each = self.group.topics.iter().filter_map(|topic| Some((topic, *topic.notes.loss_forecast.as_deref()?)));
        each.min_by_key(|(_, forecast)| forecast.deadline.left)
    }

    /// Oldest first.
    pub fn events(&self) -> Vec<GroupEvent<'a>> {
        let of_topics = self
            .group
            .topics
            .iter()
            .flat_map(|lag| lag.events.events().iter().map(|&event| GroupEvent { topic: Some(&lag.topic), event }));
        let of_members = self.group.member_events.events().iter().map(|&event| GroupEvent { topic: None, event });
        let mut events: Vec<GroupEvent<'a>> = of_members.chain(of_topics).collect();
        events.sort_by_key(|event| event.event.at);
        events
    }

    /// The latest case.
    pub fn vanished(&self) -> Option<Vanished<'a>> {
        self.all_vanished().next()
    }

    pub fn vanished_on(&self, topic: &str) -> Option<Vanished<'a>> {
        self.all_vanished().find(|vanished| vanished.topic == topic)
    }

    /// The latest first.
    fn all_vanished(&self) -> impl Iterator<Item = Vanished<'a>> {
        self.events().into_iter().rev().filter_map(|it| match it.event.kind {
            EventKind::Vanished { how, unread } => Some(Vanished { topic: it.topic?, how, unread }),
            _ => None,
        })
    }

    /// As a consumer does that uses `assign()`.
    pub fn commits_without_members(&self) -> bool {
        self.group.last_alive_at.is_some() && self.group.last_member_at.is_none()
    }

    /// A Streams application seems so only once its records have waited, since most need no time to restore.
    pub fn is_starting(&self) -> bool {
        match self.group.condition {
            Condition::Restoring => self.group.wait > Some(LEAST_HALT),
            condition => condition == Condition::Starting,
        }
    }

    /// The one that the headline and the advice lead with. It is past for a group that recovers.
    pub fn shared_cause(&self, diagnosis: Diagnosis) -> Option<&'a SharedCause> {
        self.group.shared_cause().filter(|_| !matches!(diagnosis, Diagnosis::Recovering(_)))
    }

    pub fn is_stopped(&self) -> bool {
        self.group.verdict.alert.is_some_and(|alert| alert.problem == Problem::Stopped)
    }

    /// It follows from the group's need, so that no advice can contradict that number.
    pub fn more_members(&self) -> MoreMembers {
        let members = self.group.members();
        let idle = self.group.sizing.idle_members.unwrap_or(0);
        let has_several = |member: &Member| member.assignment.iter().any(|(_, partitions)| partitions.len() > 1);
        let need = self.group.sizing.need.ok();
        match need.map(|need| (need.reason, need.members)) {
            Some((NeedReason::Stuck, _)) => MoreMembers::Stuck,
            Some((NeedReason::NoGain, _)) => MoreMembers::DidNotHelp,
            Some((NeedReason::TooFew | NeedReason::HotPartition | NeedReason::PartitionCount, needed))
                if needed > members.len() =>
            {
                MoreMembers::Needed(needed)
            }
            _ if idle > 0 => MoreMembers::NoPartition { idle },
            Some((NeedReason::HotPartition, _)) => MoreMembers::HotPartition,
            Some((NeedReason::PartitionCount, _)) => MoreMembers::NoPartition { idle },
            Some((NeedReason::Enough | NeedReason::TooMany | NeedReason::CatchingUp, _)) => MoreMembers::NotNeeded,
            _ if members.is_empty() || members.iter().any(has_several) || self.has_spare_tasks() => {
                MoreMembers::MayHelp
            }
            _ => MoreMembers::NoPartition { idle },
        }
    }

    /// Whether a member of a Streams application works for several subtopologies.
    fn has_spare_tasks(&self) -> bool {
        let subtopologies = self.group.description.as_ref().map_or(&[][..], |it| &it.subtopologies);
        let reads =
            |member: &Member, topics: &[Name]| member.assignment.iter().any(|(topic, _)| topics.contains(topic));
        self.group.members().iter().any(|member| subtopologies.iter().filter(|it| reads(member, it)).count() > 1)
    }
}

/// What more members would do for a group.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MoreMembers {
    /// This many in all.
    Needed(usize),
    /// There is work that they could take, and no number yet.
    MayHelp,
    NotNeeded,
    DidNotHelp,
    Stuck,
    HotPartition,
    NoPartition {
        idle: usize,
    },
}

/// Records that a group will never read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Loss {
    /// Deleted, with the commit still before them.
    pub deleted: i64,
    /// Jumped over lately, or in the open incident.
    pub skipped: i64,
}

impl Loss {
    pub fn on_topic(lag: &TopicLag, now: Now) -> Self {
        let is_news = |event: &&Event| {
            now.moment - event.at < SKIP_IS_NEWS
                || lag.notes.incident.as_ref().is_some_and(|incident| event.at >= incident.opened)
        };
        let skip = |event: &Event| if let EventKind::Skipped { offsets } = event.kind { offsets } else { 0 };
        let lately = lag.events.events().iter().filter(is_news).map(skip).fold(0, i64::saturating_add);
        Self {
            deleted: lag.partitions.iter().filter_map(PartitionLag::lost).fold(0, i64::saturating_add),
            // The log keeps only the latest events, and the incident counts them all.
            skipped: lately.max(lag.notes.incident.as_ref().map_or(0, |incident| incident.skipped)),
        }
    }

    pub fn of_group(group: &GroupReport, now: Now) -> Self {
        group.topics.iter().map(|lag| Self::on_topic(lag, now)).fold(Self::default(), |sum, loss| Self {
            deleted: sum.deleted.saturating_add(loss.deleted),
            skipped: sum.skipped.saturating_add(loss.skipped),
        })
    }

    pub fn total(self) -> i64 {
        self.deleted.saturating_add(self.skipped)
    }
}
