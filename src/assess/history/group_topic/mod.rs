//! What is remembered of one group on one topic.

mod resting;

use std::num::NonZero;
use std::sync::Arc;

pub use self::resting::RestingTopic;
use super::commit::{self, CommitHistory, Commits, Movement, Observation};
use super::delay::{Delay, LearnedDelay};
use super::look::Look;
use super::members::Membership;
use super::news::{Disappearance, Moves, News, Reason};
use super::series::{Change, Rhythm, Series};
use super::trend::{Course, Trend};
use super::unassigned::{self, UnassignedHistory};
use crate::assess::age::TopicHistory;
use crate::assess::align;
use crate::assess::applications::has_dropped;
use crate::assess::evidence::movement::Presence;
use crate::assess::thresholds::{
    GAP, LATE_AFTER, LEAST_STEP, MAX_STALL_TIMEOUT, MIN_STALL_TIMEOUT, PURGES_TO_LEARN, STEP, scaled,
};
use crate::config::Policy;
use crate::model::saved::{Resume, SavedTopic};
use crate::model::{
    ApplicationKind, EventKind, EventLog, Gap, GroupReport, Millis, Moment, Mover, Name, Now, OptionalMoment, Owners,
    PartitionLag, Topic, TopicLag,
};

/// What holds for all of a group's topics in one collection.
#[derive(Clone, Copy)]
pub struct Collection<'a> {
    pub group: &'a GroupReport,
    pub membership: &'a Membership,
    pub presence: Presence,
    pub had_members: bool,
    /// No commit is expected on a partition whose last was at this moment or before.
    pub excuse: Option<Moment>,
    pub coordinator_changed_at: Option<Moment>,
    /// The shortest on any of its topics.
    pub stall_timeout: Millis,
    pub now: Moment,
    pub previous: Moment,
}

/// A topic as it is now, and as it is remembered.
#[derive(Clone, Copy)]
pub struct Logs<'a> {
    pub topic: &'a Topic,
    pub history: &'a TopicHistory,
}

/// What a collection shows of a topic.
#[derive(Clone, Copy)]
pub enum Sight<'a> {
    Seen(Logs<'a>),
    /// It exists, and is not read, since no group of this process has a commit on it.
    Unread,
    /// The login may not see it any more.
    Hidden,
    Gone,
}

#[derive(Debug, Default)]
pub struct GroupTopicHistory {
    pub topic: Name,
    pub policy: Arc<Policy>,
    pub commits: Commits,
    pub unassigned: Vec<UnassignedHistory>,
    /// Of the sum over the partitions.
    pub trend: Option<Trend>,
    pub rhythm: Rhythm,
    /// Kept when the history of commits is erased.
    pub events: EventLog,
    pub news: News,
    pub watched_since: Moment,
    /// The latest.
    pub gap: Option<Box<Gap>>,
    /// The offsets that were unread when that was last known.
    pub unread: i64,
    /// The longest wait of any unread record, if each is known.
    pub wait: Option<Millis>,
    /// The longest wait of those that the last commit passed.
    pub last_read_wait: Millis,
    /// When a commit last moved without a consumer being seen, if none has moved one since.
    pub doubted_move_at: OptionalMoment,
    /// Since when Kafka may have been counting towards the expiry of a commit that records wait for.
    pub expiring_since: Option<Moment>,
    pub hidden_since: OptionalMoment,
    learned_delay: LearnedDelay,
    last_read_at: Moment,
    generation: u64,
    topic_id: Option<NonZero<u64>>,
    partition_count: usize,
    /// The sum of the ends, when all were last read.
    written: Option<(Moment, i64)>,
    /// How often the log's start has followed a commit closely, since the last skip.
    purges_seen: u8,
    topic_was_gone: bool,
}

/// What the first half of a collection hands to the second, which needs the turns of all the group's topics.
#[derive(Default)]
pub struct Observations {
    each: Vec<Option<Observation>>,
    moves: Moves,
}

impl GroupTopicHistory {
    pub fn new(topic: Name, policy: Arc<Policy>) -> Self {
        Self { topic, rhythm: rhythm(&[], &policy), policy, ..Self::default() }
    }

    /// Compares each commit with its past. [`Self::add_up`] must follow.
    pub fn observe(&mut self, lag: &TopicLag, sight: Sight<'_>, collection: Collection<'_>) -> Observations {
        self.news = News::default();
        let was_gone = std::mem::replace(&mut self.topic_was_gone, matches!(sight, Sight::Gone));
        let is_hidden = matches!(sight, Sight::Hidden);
        self.hidden_since = is_hidden.then(|| self.hidden_since.get().unwrap_or(collection.now)).into();
        let is_replaced =
            |logs: Logs<'_>| logs.history.short_id().zip(self.topic_id).is_some_and(|(new, old)| new != old);
        match sight {
            Sight::Hidden => {}
            Sight::Seen(logs) if !lag.partitions.is_empty() => {
                if is_replaced(logs) {
                    self.forget(Reason::TopicGone);
                }
                return self.observe_commits(lag, logs, collection);
            }
            _ if self.is_left_on_purpose(lag, sight, collection.group) => self.forget(Reason::Ignored),
            // One broker's metadata can be out of date, and a topic that is being deleted has no ends.
            Sight::Gone | Sight::Unread if !lag.partitions.is_empty() && !was_gone => {}
            Sight::Seen(logs) if logs.topic.partitions.iter().all(|log| log.end.is_none()) => {}
            Sight::Seen(logs) if is_replaced(logs) => self.forget(Reason::TopicGone),
            Sight::Seen(_) | Sight::Unread => self.forget(Reason::CommitsGone),
            Sight::Gone => self.forget(Reason::TopicGone),
        }
        Observations::default()
    }

    /// For a topic that is not measured. Positions outside Kafka go only when the application's topics are changed.
    fn is_left_on_purpose(&self, lag: &TopicLag, sight: Sight<'_>, group: &GroupReport) -> bool {
        lag.unsubscribed && self.policy.ignore_unsubscribed
            || has_dropped(group.application.as_deref(), group.description.as_ref(), &self.topic)
            || matches!(sight, Sight::Seen(_))
                && group.application.is_some()
                && ApplicationKind::of_group_name(&group.name).is_some()
    }

    fn forget(&mut self, reason: Reason) {
        if self.commits.is_empty() && (reason == Reason::CommitsGone || self.unassigned.is_empty()) {
            return;
        }
        let unread = if reason == Reason::Ignored { 0 } else { self.unread };
        let gone = Disappearance { reason, unread, expiring_since: self.expiring_since };
        *self = Self {
            events: std::mem::take(&mut self.events),
            news: News { disappearance: Some(Box::new(gone)), ..News::default() },
            topic_was_gone: self.topic_was_gone,
            ..Self::new(self.topic.clone(), Arc::clone(&self.policy))
        };
    }

    /// Kafka expires commits one partition at a time.
    fn note_missing_commits(&mut self, lag: &TopicLag) {
        if lag.uncommitted_partitions == 0 {
            return;
        }
        let missing = self.commits.iter().filter(|history| lag.partition(history.partition).is_none());
        let unread = missing.map(CommitHistory::unread).fold(0, i64::saturating_add);
        if unread > 0 {
            let gone = Disappearance { reason: Reason::SomeCommitsGone, unread, expiring_since: self.expiring_since };
            self.news.disappearance = Some(Box::new(gone));
        }
    }

    fn align_commits(&mut self, lag: &TopicLag, topic: &TopicHistory) {
        // A history that was restored has no generation yet, and knows only the ends that it saved.
        let generation = std::mem::replace(&mut self.generation, topic.generation);
        if generation != self.generation {
            let continues = |kept: &CommitHistory| {
                lag.partition(kept.partition).is_some_and(|it| kept.continues_as(it, generation != 0))
            };
            self.commits.retain(continues);
            self.written = None;
        }
        self.topic_id = topic.short_id().or(self.topic_id);
        align(
            &mut self.commits,
            &lag.partitions,
            |history, lag| history.partition.cmp(&lag.partition),
            |lag| CommitHistory::new(lag.partition),
        );
    }

    fn observe_commits(&mut self, lag: &TopicLag, logs: Logs<'_>, collection: Collection<'_>) -> Observations {
        let Collection { now, previous, coordinator_changed_at, presence, had_members, .. } = collection;
        if self.commits.is_empty() && self.unassigned.is_empty() {
            self.watched_since = now;
        }
        let was_watched = self.written.is_some_and(|(at, _)| at >= previous);
        self.note_missing_commits(lag);
        self.align_commits(lag, logs.history);
        let context = commit::Context {
            policy: &self.policy,
            delay: self.delay(),
            now,
            previous_collection: previous,
            coordinator_changed_at,
            was_watched,
            presence,
            had_members,
            excuse: collection.excuse,
            has_members: collection.membership.has_members(),
            is_unattended: collection.membership.is_unattended(now),
            purges: self.purges(),
        };
        // A reset on one partition shows that the group was empty for a moment.
        let shows_reset = |(history, partition): (&CommitHistory, &PartitionLag)| {
            Look::at(partition, logs.history).is_some_and(|look| history.shows_reset(&look, context))
        };
        let was_empty =
            presence == Presence::Changed && self.commits.iter().zip(lag.partitions.iter()).any(shows_reset);
        let context = commit::Context { presence: if was_empty { Presence::Absent } else { presence }, ..context };
        let learns_delay = self.learned_delay.is_possible() && self.policy.expected_delay.is_none();
        let mut seen = Observations { each: Vec::with_capacity(self.commits.len()), moves: Moves::default() };
        let (mut oldest_read, mut youngest_read) = (None, None);
        self.wait = Some(0);
        for (history, partition) in self.commits.iter_mut().zip(lag.partitions.iter()) {
            let look = Look::at(partition, logs.history);
            let observation = look.map(|look| history.observe(&look, context));
            self.wait = self.wait.zip(look.and_then(|look| look.wait.likely)).map(|(longest, wait)| longest.max(wait));
            if let Some((look, movement)) = look.zip(observation.as_ref().and_then(|it| it.movement)) {
                seen.moves.add(partition.partition, look.offsets.commit, movement);
                if movement.by == Mover::Consumer && movement.skipped == 0 && movement.from < look.offsets.commit {
                    oldest_read = oldest_read.max(Some(movement.oldest_wait));
                    let youngest = learns_delay.then(|| youngest_wait(partition, &look, movement, logs.history));
                    youngest_read = youngest_read.into_iter().chain(youngest.flatten()).min();
                }
            }
            seen.each.push(observation);
        }
        self.last_read_wait = oldest_read.unwrap_or(self.last_read_wait);
        if let Some(wait) = youngest_read {
            // The commit may have been made right after the collection before.
            let elapsed = now - std::mem::replace(&mut self.last_read_at, now).max(self.watched_since);
            self.learned_delay = self.learned_delay.after_reading(wait - (now - previous).min(STEP), elapsed);
        }
        self.rhythm = rhythm(&self.commits, &self.policy);
        seen
    }

    /// Follows the trends and notes the events, now that each commit has its pace.
    pub fn add_up(
        &mut self,
        Observations { each, moves }: Observations,
        (lag, owners): (&TopicLag, &Owners<'_>),
        topic: &Topic,
        collection: Collection<'_>,
    ) {
        let Collection { now, previous, .. } = collection;
        for (commit, observation) in self.commits.iter_mut().zip(&each) {
            observation.iter().for_each(|observation| commit.follow_trend(observation, self.rhythm));
        }
        moves.events().for_each(|kind| self.events.add(now, kind));
        self.purges_seen = if moves.skipped > 0 { 0 } else { self.purges_seen.saturating_add(moves.has_purged.into()) };
        if moves.are_in_doubt() || moves.has_read {
            self.doubted_move_at = moves.are_in_doubt().then_some(now).into();
        }
        self.news.has_read = moves.has_read;
        self.news.has_jumped = moves.are_in_doubt() || moves.rewind.is_some();
        self.news.skipped = moves.skipped;
        self.news.reset = moves.reset.unwrap_or(0);

        let earlier = self.written.filter(|&(at, _)| at >= previous).map(|(_, written)| written);
        let written =
            if lag.uncommitted_partitions == 0 && lag.is_measured() { lag.end_sum() } else { topic.written() };
        let written = written.filter(|_| !topic.partitions.is_empty() && each.iter().all(Option::is_some));
        if let Some(written) = written.filter(|_| each.len() == self.commits.len()) {
            self.written = Some((now, written));
            self.news.is_whole = true;
            self.unread = self.commits.iter().map(CommitHistory::unread).fold(0, i64::saturating_add);
            if let Some(lag) = lag.lag_sum() {
                // Partitions without a commit are written to as well.
                self.follow_trend(&each, &moves, earlier.map(|earlier| (written - earlier).max(0)), lag, now);
            }
        }
        let watched =
            if earlier.is_some() && self.news.is_whole && collection.excuse != Some(now) { now - previous } else { 0 };
        self.follow_partitions(lag, owners, topic, watched, collection);
    }

    fn follow_trend(
        &mut self,
        each: &[Option<Observation>],
        moves: &Moves,
        written: Option<i64>,
        lag: i64,
        now: Moment,
    ) {
        let Some(trend) = &mut self.trend else {
            return self.trend = Some(Trend::new(Series::new(lag, false, now), None));
        };
        let sum = each.iter().try_fold(Change::default(), |sum, it| Some(sum.and(it.as_ref()?.change?)));
        let change = sum.zip(written).map(|(change, written)| Change { written, ..change });
        let last_look = trend.series.latest.at();
        let is_long_ago = now - last_look > GAP * self.rhythm.step;
        self.news.was_unwatched = is_long_ago && (change.is_some() || last_look < Moment::default());
        if change.is_none() || is_long_ago {
            self.gap = Some(Box::new(Gap { from: last_look, to: now }));
        }
        let courses =
            self.commits.iter().zip(each).map(|(commit, it)| commit.course(it.as_ref().and_then(|it| it.movement)));
        let was_stopped = !trend.series.latest.at_commit && self.rhythm.period > 0;
        self.news.change = trend.observe(change, lag, courses.max().unwrap_or(Course::Level), self.rhythm, now);
        let has_resumed = was_stopped && moves.has_read && !moves.has_timely_commit;
        if has_resumed || self.news.has_jumped {
            trend.series.start_rates_anew(self.rhythm);
        }
    }

    /// Those that are new, and those without a commit. `watched` is 0 after blind time.
    fn follow_partitions(
        &mut self,
        lag: &TopicLag,
        owners: &Owners<'_>,
        topic: &Topic,
        watched: Millis,
        collection: Collection<'_>,
    ) {
        let Collection { group, membership, now, .. } = collection;
        let count = topic.partitions.len();
        let first_added = if self.partition_count == 0 { count } else { self.partition_count };
        if count > first_added {
            self.events.add(now, EventKind::PartitionsAdded { count: count - first_added });
        }
        self.partition_count = self.partition_count.max(count);
        if count > 0 && (lag.uncommitted_partitions > 0 || !self.unassigned.is_empty()) {
            if self.commits.is_empty() && self.unassigned.is_empty() {
                self.watched_since = now;
            }
            let own_timeout = if self.commits.is_empty() { None } else { Some(self.stall_timeout()) };
            let stall_timeout = own_timeout.or(self.policy.stall_after).unwrap_or(collection.stall_timeout);
            let context = unassigned::Context {
                group,
                lag,
                owners,
                topic,
                members_left: membership.have_left(),
                first_added,
                watched,
                stall_timeout: stall_timeout.saturating_add(self.policy.expected_delay.unwrap_or(0)),
                now,
            };
            unassigned::observe(&mut self.unassigned, &context, &mut self.events);
        }
    }

    /// `index` is where it is likely to be.
    pub fn commit(&self, index: usize, partition: i32) -> Option<&CommitHistory> {
        commit::find(&self.commits, index, partition)
    }

    /// Each of a report's partitions with its history.
    pub fn along<'a>(
        &'a self,
        lag: &'a TopicLag,
    ) -> impl Iterator<Item = (&'a PartitionLag, &'a CommitHistory)> + Clone {
        lag.partitions.iter().enumerate().filter_map(|(index, it)| Some((it, self.commit(index, it.partition)?)))
    }

    /// Whether the application deletes what it has read, as Kafka Streams does.
    pub fn purges(&self) -> bool {
        usize::from(self.purges_seen) >= PURGES_TO_LEARN || self.topic.ends_with("-repartition")
    }

    /// The shortest on any partition.
    pub fn stall_timeout(&self) -> Millis {
        self.commits.iter().map(|history| history.habit.stall_timeout(&self.policy)).min().unwrap_or(MAX_STALL_TIMEOUT)
    }

    /// The longest wait that is not late. A job that may stay away for longer makes its records wait as long.
    pub fn late_limit(&self) -> Millis {
        let Policy { max_age, stall_after, expected_delay, .. } = *self.policy;
        max_age.unwrap_or(LATE_AFTER.max(stall_after.unwrap_or(0))).saturating_add(expected_delay.unwrap_or(0))
    }

    pub fn delay(&self) -> Delay {
        self.learned_delay.in_force(&self.policy, self.late_limit())
    }

    /// Without the verdict.
    pub fn save(&self, now: Now) -> SavedTopic {
        SavedTopic {
            name: self.topic.to_string(),
            id: self.topic_id.map(NonZero::get),
            watched_since: now.wall_at(self.watched_since),
            partition_count: self.partition_count,
            unread: self.unread,
            purges_seen: self.purges_seen,
            commits: self
                .commits
                .view()
                .iter()
                .filter(|it| it.samples.latest().is_some())
                .map(|it| it.save(now))
                .collect(),
            unassigned: self.unassigned.iter().map(|unassigned| unassigned.save(now)).collect(),
            samples: self.trend.as_ref().map(|trend| trend.series.save(now)).unwrap_or_default(),
            events: self.events.save(now),
            delay: self.learned_delay.save(),
            last_read_wait: self.last_read_wait,
            doubted_move_at: self.doubted_move_at.get().map(|at| now.wall_at(at)),
            verdict: Default::default(),
        }
    }

    pub fn restore(saved: SavedTopic, policy: Arc<Policy>, resume: Resume) -> Self {
        let mut commits: Commits =
            saved.commits.into_iter().map(|it| CommitHistory::restore(it, &policy, resume)).collect();
        let rhythm = rhythm(&commits, &policy);
        commits.pack();
        Self {
            rhythm,
            commits,
            unassigned: saved.unassigned.into_iter().map(|it| UnassignedHistory::restore(it, resume)).collect(),
            trend: Series::restore(saved.samples, resume).map(|series| Trend::new(series, None)),
            events: EventLog::restore(saved.events, resume),
            watched_since: resume.moment(saved.watched_since),
            unread: saved.unread,
            last_read_wait: saved.last_read_wait,
            doubted_move_at: saved.doubted_move_at.map(|at| resume.moment(at)).into(),
            learned_delay: LearnedDelay::restore(saved.delay),
            topic_id: saved.id.and_then(NonZero::new),
            partition_count: saved.partition_count,
            purges_seen: saved.purges_seen,
            ..Self::new(saved.name.into(), policy)
        }
    }
}

/// That of the partition with the most frequent commits.
fn rhythm(commits: &[CommitHistory], policy: &Policy) -> Rhythm {
    let period = commits.iter().filter_map(|history| history.habit.period()).min().unwrap_or(0);
    let stall_after = policy.stall_after.filter(|_| !policy.never_stalls());
    let step = stall_after.map_or(STEP, |time| time / (MIN_STALL_TIMEOUT / STEP));
    Rhythm::of_commits(period, step.max(scaled(period, LEAST_STEP)))
}

/// How long the last record that a commit has passed has been in the log.
fn youngest_wait(partition: &PartitionLag, look: &Look, movement: Movement, topic: &TopicHistory) -> Option<Millis> {
    let commit = look.offsets.commit;
    let read = commit - movement.from;
    // For a record from before our readings: the records that were read are taken to have come evenly.
    let between = || match look.wait.likely? {
        _ if read == 1 || movement.oldest_wait == 0 => Some(movement.oldest_wait),
        next => look.has_deliverable.then(|| next + (movement.oldest_wait - next) / read),
    };
    topic.wait(partition.partition as usize, commit - 1, None).likely.or_else(between)
}
