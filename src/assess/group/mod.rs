//! One group between collections: its members, its chart, and each of its topics.

mod saving;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use self::saving::Essentials;
pub use self::saving::Urgency;
use super::age::TopicHistory;
use super::applications::Habits;
use super::evidence::movement::Presence;
use super::evidence::pace::Pace;
use super::forecast::{self, Expiry, Life, Sizer};
use super::group_topic::GroupTopic;
use super::group_topics::{GroupTopics, LevelPartitions};
use super::history::{
    Change, Collection, CommitHistory, GroupTopicHistory, LagChart, Logs, Membership, Sight, Turns, add_ages,
    find_commit, want_ages,
};
use super::output::OutputHistory;
use super::thresholds::{DELETED_SHOWN, MAX_STALL_TIMEOUT};
use super::verdict::{self, Situation, attention};
use super::watched::Watched;
use crate::model::{
    ApplicationKind, ApplicationReport, BrokerId, Cause, Condition, GroupReport, HiddenTopic, LossForecast, Millis,
    Moment, Name, NeedReason, NeedUnknown, Owners, PartitionLag, Point, Topic, TopicAccess, TopicCommits, TopicLag,
};

/// Stands in for the topics of a group that rests.
static NO_HISTORY: LazyLock<GroupTopicHistory> = LazyLock::new(GroupTopicHistory::default);

/// The topics of the cluster in one collection.
pub struct Topics<'a> {
    pub reported: &'a [Topic],
    /// In step with them.
    pub histories: &'a mut [(Name, TopicHistory)],
    /// Those that exist, but that this process does not report.
    pub others: &'a [Name],
    /// There may be more, which the login cannot see.
    pub may_be_denied: bool,
    pub level: LevelPartitions,
}

impl Topics<'_> {
    fn sight(&self, lag: &TopicLag) -> Sight<'_> {
        match lag.position {
            Some(index) => Sight::Seen(Logs { topic: &self.reported[index], history: &self.histories[index].1 }),
            None if lag.is_hidden => Sight::Hidden,
            None if self.others.binary_search(&lag.topic).is_ok() => Sight::Unread,
            None => Sight::Gone,
        }
    }
}

/// When a collection was made, and what holds for the whole cluster then.
#[derive(Clone, Copy)]
pub struct Occasion {
    pub now: Moment,
    pub previous: Moment,
    /// The brokers' `offsets.retention.minutes`, if it is known.
    pub offsets_retention: Option<Millis>,
}

/// What is known of a group in a collection, before its commits are looked at.
#[derive(Clone, Copy)]
struct Outset {
    had_members: bool,
    /// See [`Habits::excuse`].
    excuse: Option<Moment>,
}

#[derive(Default)]
pub struct GroupHistory {
    pub unsaved: Urgency,
    essentials: Essentials,
    pub membership: Membership,
    /// When its commits were last read, also by an earlier process.
    read_at: Moment,
    pub coordinator: Option<BrokerId>,
    coordinator_changed_at: Option<Moment>,
    watched_since: Option<Moment>,
    /// When a consumer last moved a commit.
    last_move_at: Option<Moment>,
    /// The time between the two collections that showed the last move of any kind.
    move_unseen_for: Millis,
    kind: Option<ApplicationKind>,
    pub application: Option<Arc<ApplicationReport>>,
    pub output: Option<Box<OutputHistory>>,
    /// It was created while we watched.
    is_new: bool,
    expiry: Expiry,
    sight: forecast::Sight,
    chart: LagChart,
    sizer: Sizer,
    topics: GroupTopics,
}

impl GroupHistory {
    pub fn new(name: &str, is_new: bool, watched: &Watched) -> Self {
        let mut history = Self { is_new, ..Self::default() };
        OutputHistory::declare(&mut history.output, name, &watched.rules);
        history
    }

    /// The topics that are still reported when the group has no commit on them.
    pub fn topics_at_stake(&self, now: Moment) -> impl Iterator<Item = &Name> {
        self.topics.awake.iter().filter(move |topic| topic.is_at_stake(now)).map(|topic| &topic.kept.topic)
    }

    pub fn has_lost_signature(&self, commits: &[TopicCommits]) -> bool {
        commits.iter().any(|TopicCommits { topic, commits }| {
            let has_lost = |GroupTopic { kept, .. }: &GroupTopic| {
                let kept = kept.commits.view();
                commits.iter().enumerate().any(|(index, new)| {
                    let old = find_commit(&kept, index, new.partition);
                    old.is_some_and(|old| old.has_lost_signature(new.offset(), new.is_signed))
                })
            };
            self.topics.with(topic, has_lost) == Some(true)
        })
    }

    /// Whether it is still reported while the login may not see it.
    pub fn outlasts_denial(&self, now: Moment) -> bool {
        let is_long_hidden = now - self.read_at >= DELETED_SHOWN;
        self.topics.awake.iter().any(|topic| topic.outlasts_hiding(is_long_hidden))
    }

    /// For a group that is gone. `None` until that has been reported.
    pub fn shown_until(&self) -> Option<Moment> {
        let is_reported = self.topics.awake.iter().all(|topic| topic.kept.unread == 0);
        self.topics.awake.iter().filter_map(|topic| topic.judge.shown_until()).max().filter(|_| is_reported)
    }

    /// In a collection that shows it so.
    pub fn may_expire(&self, group: &GroupReport) -> bool {
        self.life().may_expire(group) || self.topics.awake.iter().any(|topic| topic.judge.may_expire())
    }

    /// A consumer that uses assign() is never a member.
    fn is_running(&self) -> bool {
        self.membership.has_members() || self.membership.last_member_at.is_none() && self.last_move_at.is_some()
    }

    fn life(&self) -> Life {
        let Self { last_move_at, move_unseen_for, is_new, .. } = *self;
        Life { last_member_at: self.membership.last_member_at, last_move_at, move_unseen_for, is_new }
    }

    /// For how long a commit has been later than usual, in a group that has lately had members.
    pub fn suspicious_wait(&self, now: Moment) -> Option<Millis> {
        self.membership.last_member_at.filter(|&at| now - at < MAX_STALL_TIMEOUT)?;
        let least = if self.membership.has_members() { Pace::InQueue } else { Pace::OnTime };
        // A member that has been stuck for this long, with no change, is not about to crash.
        let may_crash =
            |&wait: &Millis| wait < MAX_STALL_TIMEOUT || self.membership.changed_within(MAX_STALL_TIMEOUT, now);
        let longest = |commits: &[CommitHistory]| {
            commits
                .iter()
                .filter(|commit| commit.pace >= least)
                .map(CommitHistory::expected_for)
                .filter(may_crash)
                .max()
        };
        let each = self.topics.awake.iter().map(|topic| &topic.kept.commits);
        each.filter(|commits| commits.worst_pace() >= least).filter_map(|commits| longest(&commits.view())).max()
    }

    /// Before the lookups: adds the topics that are missed in the report, and says which ages are wanted.
    pub fn prepare(
        &mut self,
        group: &mut GroupReport,
        topics: &mut Topics<'_>,
        access: &HashMap<Name, TopicAccess>,
        watched: &mut Watched,
        now: Moment,
    ) {
        for name in self.topics_at_stake(now) {
            if let Err(index) = group.topics.binary_search_by(|lag| lag.topic.cmp(name)) {
                let position = Topic::position(topics.reported, name);
                let is_hidden = position.is_none() && access.get(name).is_some_and(|access| access.is_hidden);
                let unsubscribed =
                    !is_hidden && (group.is_settled() || group.description.is_none() && !group.members_hidden);
                let missed = TopicLag { topic: name.clone(), position, is_hidden, unsubscribed, ..TopicLag::default() };
                group.topics.insert(index, missed);
            }
        }
        let lags = self.topics.wake_those_behind(group, watched);
        for (topic, lag) in self.topics.awake.iter().zip(lags) {
            if let Some(index) = lag.position {
                let logs = (&topics.reported[index], &mut topics.histories[index].1);
                want_ages(&topic.kept, (group, lag), logs, self.is_running(), now);
            }
        }
        self.topics.pack();
    }

    /// After the lookups: compares the group with its past, and completes its report.
    pub fn judge(
        &mut self,
        group: &mut GroupReport,
        topics: &mut Topics<'_>,
        watched: &mut Watched,
        occasion: Occasion,
    ) {
        let had_members = self.membership.has_members();
        if let Some(description) = group.description.as_ref().filter(|_| group.commits_known) {
            self.membership.observe(description, occasion.now);
        }
        let excuse = self.follow_application(group, topics, occasion.now);
        if let Some(history) = &mut self.output {
            history.observe(topics.reported, self.last_move_at, occasion.previous);
            group.output = Some(Arc::clone(&history.output));
        }
        if group.commits_known {
            if !(self.is_undisturbed(group) && self.topics.rest_on(&mut group.topics, topics, occasion)) {
                self.topics.wake_all(group, watched);
            }
            self.judge_topics(group, topics, Outset { had_members, excuse }, occasion);
        }
        self.sum_up(group, occasion.now);
        self.look_ahead(group, topics, occasion);
        if group.commits_known {
            self.note_changes(group);
            if watched.lets_topics_rest() {
                self.topics.let_rest(&mut group.topics);
            }
            self.topics.pack();
        } else if self.has_any_incident() {
            group.concern = Some(attention::UNSEEN);
        }
    }

    /// Nothing but its commits can bring it trouble, and no forecast needs their history.
    fn is_undisturbed(&self, group: &GroupReport) -> bool {
        let has_other_signs = group.application.is_some() || group.output.is_some() || !group.discarding.is_empty();
        let may_expire = self.expiry.is_possible() || self.life().may_expire(group);
        !has_other_signs && !may_expire && !group.condition.is_failure() && !self.sizer.is_measuring()
    }

    /// Gives the group its kind and its condition. Returns the excuse that its commits have, if any.
    fn follow_application(&mut self, group: &mut GroupReport, topics: &Topics<'_>, now: Moment) -> Option<Moment> {
        let habits = Habits {
            membership: &self.membership,
            last_move_at: self.last_move_at,
            is_stuck: self.kind.is_some() && self.topics.awake.iter().any(|topic| topic.judge.is_stuck()),
            topics: topics.reported,
            other_topics: topics.others,
            now,
        };
        self.kind = habits.kind(group, self.kind);
        self.application.clone_from(&group.application);
        group.kind = self.kind;
        group.condition = habits.condition(group);
        habits.excuse(group)
    }

    fn judge_topics(&mut self, group: &mut GroupReport, topics: &mut Topics<'_>, outset: Outset, occasion: Occasion) {
        let mut lags = std::mem::take(&mut group.topics);
        let awake = lags.iter().take(self.topics.awake.len());
        let owners: Vec<Owners<'_>> = awake.map(|lag| group.owners(&lag.topic)).collect();
        for (lag, owners) in lags.iter_mut().zip(&owners) {
            if let Sight::Seen(logs) = topics.sight(lag) {
                add_ages(lag, logs.history, owners);
            }
        }
        self.observe(group, (&lags, &owners), topics, outset, occasion);

        let has_commits = lags.iter().any(|lag| !lag.partitions.is_empty());
        let last_alive_at = self.life().last_alive_at();
        for ((topic, lag), owners) in self.topics.awake.iter_mut().zip(&mut lags).zip(&owners) {
            let logs = if let Sight::Seen(logs) = topics.sight(lag) { Some(logs.history) } else { None };
            topic.add_history_to(lag, logs);
            let seen = Situation {
                group,
                has_commits,
                membership: &self.membership,
                last_alive_at,
                lag,
                owners,
                kept: &topic.kept,
                series: topic.kept.trend.as_ref().map(|trend| trend.series.view()).unwrap_or_default(),
                skew: logs.map_or(0, |logs| logs.skew),
                are_waits_checked: logs.is_some_and(|logs| logs.are_waits_checked),
                offsets_retention: occasion.offsets_retention,
                now: occasion.now,
            };
            let (judge, judgement) = std::mem::take(&mut topic.judge).judge(&seen);
            topic.judge = judge;
            judgement.events.into_iter().flatten().for_each(|kind| topic.kept.events.add(occasion.now, kind));
            judgement.write_to(lag);
            lag.events = topic.kept.events.clone();
            topics.level.share(lag);
        }
        if lags.iter().any(|lag| lag.notes.ending.is_some()) {
            self.membership.incident_ended_at = Some(occasion.now).into();
        }
        group.topics = lags;
        self.expiry.observe(group, self.life(), occasion.now);
        self.sight.observe(group);
        let hidden =
            group.topics.iter().find(|lag| lag.is_hidden).map(|lag| HiddenTopic::Denied(Some(lag.topic.clone())));
        group.hidden_topic = self.sight.hidden_topic(group).or(hidden);
    }

    /// Brings the history up to date. `lags` are the group's topics, and `owners` those of each.
    fn observe(
        &mut self,
        group: &GroupReport,
        (lags, owners): (&[TopicLag], &[Owners<'_>]),
        topics: &Topics<'_>,
        Outset { had_members, excuse }: Outset,
        Occasion { now, previous, .. }: Occasion,
    ) {
        let last_look = if self.watched_since.is_some() { self.read_at } else { previous };
        if self.watched_since.is_none() && self.is_new {
            self.move_unseen_for = now - last_look;
        }
        self.read_at = now;
        self.watched_since.get_or_insert(now);
        if std::mem::replace(&mut self.coordinator, group.coordinator) != group.coordinator {
            self.coordinator_changed_at = Some(now);
        }
        // Only the application itself moves a position that is kept outside Kafka, or that of a job that runs.
        let is_its_own_mover =
            group.condition == Condition::Standby || group.has_own_positions() && !group.condition.is_at_rest();
        let presence = match &group.application {
            Some(application) if application.has_leapt => Presence::Replaced,
            _ if is_its_own_mover => Presence::Stayed,
            _ => self.membership.presence(group, last_look, last_look >= previous, now),
        };
        let collection = Collection {
            group,
            membership: &self.membership,
            presence,
            excuse,
            had_members,
            coordinator_changed_at: self.coordinator_changed_at,
            stall_timeout: self
                .topics
                .awake
                .iter()
                .map(|it| it.kept.stall_timeout())
                .fold(MAX_STALL_TIMEOUT, Millis::min),
            now,
            previous,
        };
        let mut turns = Turns::default();
        let mut observations = Vec::with_capacity(lags.len());
        for ((topic, lag), owners) in self.topics.awake.iter_mut().zip(lags).zip(owners) {
            observations.push(topic.kept.observe(lag, topics.sight(lag), collection));
            turns.note_work(&topic.kept, owners, &self.membership);
        }
        for (((topic, lag), owners), observations) in
            self.topics.awake.iter_mut().zip(lags).zip(owners).zip(observations)
        {
            if excuse.is_none() {
                turns.excuse(&mut topic.kept, owners, &self.membership, now);
            }
            if let Sight::Seen(logs) = topics.sight(lag) {
                topic.kept.add_up(observations, (lag, owners), logs.topic, collection);
            }
        }
        let has_read = self.topics.awake.iter().any(|topic| topic.kept.news.has_read);
        if has_read || self.topics.awake.iter().any(|topic| topic.kept.news.has_jumped) {
            self.move_unseen_for = now - last_look;
        }
        if has_read {
            self.last_move_at = Some(now);
        }
        if has_read && group.description.is_some() && !is_its_own_mover {
            self.membership.observe_advance(previous, now);
        }
    }

    fn sum_up(&mut self, group: &mut GroupReport, now: Moment) {
        let measured = || group.topics.iter().filter(|lag| lag.is_measured());
        let is_whole = measured().next().is_some() && !group.topics.iter().any(|lag| lag.is_hidden);
        let lag = measured().try_fold(0_i64, |sum, lag| sum.checked_add(lag.lag_sum()?)).filter(|_| is_whole);
        let wait = measured().try_fold(0, |longest, lag| Some(lag.wait?.max(longest))).filter(|_| is_whole);
        let max_age = PartitionLag::max_age(measured().flat_map(|lag| lag.partitions.iter())).filter(|_| is_whole);
        (group.lag, group.wait, group.max_age) = (lag, wait, max_age);
        group.verdict = verdict::of_group(&group.topics);

        let each = group.topics.iter().zip(&self.topics.awake).filter(|(lag, _)| lag.is_measured());
        let change = each.map(|(_, it)| it.kept.news.change).try_fold(Change::default(), |sum, it| Some(sum.and(it?)));
        self.chart.observe(lag, change.filter(|_| lag.is_some()), now);
        group.chart = self.chart.points.clone();
        group.latest_point = self.chart.latest.unwrap_or_default();
        group.watched_since = self.watched_since;
        group.last_alive_at = self.life().last_alive_at();
        group.last_member_at = self.membership.last_member_at;
        group.last_member = self.membership.last_member.clone();
        group.member_events = self.membership.events.clone();
    }

    /// Adds the forecasts, the members that are needed, and who must hear of them.
    fn look_ahead(&mut self, group: &mut GroupReport, topics: &mut Topics<'_>, occasion: Occasion) {
        let Occasion { now, offsets_retention, .. } = occasion;
        let (life, is_running) = (self.life(), self.is_running());
        let kept = self.topics.awake.iter_mut().map(|topic| &mut topic.kept);
        group.offsets_expire_in = self.expiry.count_down(group, kept, life, offsets_retention, now);
        for (lag, topic) in group.topics.iter_mut().zip(&mut self.topics.awake) {
            if let Some(index) = lag.position.filter(|_| lag.is_measured()) {
                let logs = &mut topics.histories[index].1;
                forecast::add_loss_forecast(lag, &topic.kept, &mut topic.ages, logs, is_running, now);
                logs.settings_are_urgent |= lag.verdict.cause != Some(Cause::Abandoned)
                    && lag.notes.loss_forecast.as_ref().is_some_and(|it| it.deadline.left < LossForecast::TIME_GAINED);
            }
            lag.concerns = attention::concerns(lag, &topic.kept, topic.judge.standing(), group.offsets_expire_in);
        }
        let kept = self.topics.awake.iter().map(|topic| &topic.kept).chain(std::iter::repeat(&*NO_HISTORY));
        group.sizing = self.sizer.size(group, kept, &self.membership, topics.reported, now);
        let needs_nobody = group.sizing.need.is_ok_and(|need| need.reason == NeedReason::NothingToRead);
        if needs_nobody && topics.may_be_denied && !self.sight.has_seen_all(group) {
            group.sizing.need = Err(NeedUnknown::MayHaveHiddenTopics);
        }
    }

    fn has_any_incident(&self) -> bool {
        self.topics.awake.iter().any(|topic| topic.judge.has_incident())
    }

    pub fn has_incident(&self, name: &str) -> bool {
        self.topics.awake.iter().any(|topic| *topic.kept.topic == *name && topic.judge.has_incident())
    }

    /// Oldest first.
    pub fn points(&self, topic: &str) -> Vec<Point> {
        let points = |topic: &GroupTopic| Some(topic.kept.trend.as_ref()?.series.view().points());
        self.topics.with(topic, points).flatten().unwrap_or_default()
    }

    pub fn reconfigure(&mut self, name: &str, watched: &mut Watched) {
        self.topics.reconfigure(name, watched);
        OutputHistory::declare(&mut self.output, name, &watched.rules);
    }
}
