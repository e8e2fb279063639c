//! What is remembered of one group's commits on one partition.
//!
//! Three times are kept apart. The *wait* is a record's: how long it has been in the log. A commit is *expected* from
//! the moment that lag is seen until a consumer moves it, in watched time only. It is *due* for the part of that time
//! which neither a delay, a turn nor its application's condition excuses. Its [`Pace`] comes from the last two.
//!
//! In each collection a move sets the [`Position`], then the times give the pace, and then `turns` may excuse it.

mod list;
mod moves;
mod resting;

pub use self::list::{Commits, find};
pub use self::resting::RestingCommit;
use super::delay::Delay;
use super::habit::Habit;
use super::look::{Look, Obstacle};
use super::series::{Change, Rhythm, Series};
use super::trend::{Course, Trend};
use crate::assess::age::Need;
use crate::assess::evidence::movement::Presence;
use crate::assess::evidence::pace::{Pace, Timing};
use crate::assess::thresholds::{ASSUMED_PERIOD, IN_FLIGHT, MAX_STALL_TIMEOUT, STEP, TRY_AFTER_OUTAGE, scaled};
use crate::config::Policy;
use crate::model::saved::{Resume, SavedCommit};
use crate::model::{CommitSample, CommitSamples, Millis, Moment, Mover, Now, OptionalMoment, PartitionLag, Position};

/// Enough to show that a commit moves, and at what pace.
const SAMPLES_SAVED: usize = 3;

/// What a commit's history needs to know of the collection and the group.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub policy: &'a Policy,
    pub delay: Delay,
    pub now: Moment,
    pub previous_collection: Moment,
    pub coordinator_changed_at: Option<Moment>,
    /// The topic is not new to us, so a commit that is has just been made.
    pub was_watched: bool,
    pub presence: Presence,
    pub had_members: bool,
    pub excuse: Option<Moment>,
    pub has_members: bool,
    /// No member is there, or none that can have fetched yet.
    pub is_unattended: bool,
    pub purges: bool,
}

/// What one collection showed of a commit.
#[derive(Default)]
pub struct Observation {
    /// `None` if the collection before could not read it.
    pub change: Option<Change>,
    pub movement: Option<Movement>,
}

#[derive(Clone, Copy)]
pub struct Movement {
    pub by: Mover,
    pub from: i64,
    /// Offsets that it passed after some of them had been deleted.
    pub skipped: i64,
    /// The other offsets that it passed, unless a consumer read them.
    pub passed: i64,
    pub is_rewind: bool,
    /// The log's start has followed the commit closely.
    pub was_purged: bool,
    /// How long the oldest record that it passed had been in the log.
    pub oldest_wait: Millis,
    /// The commit had been later than usual.
    pub was_late: bool,
}

/// Between collections it is packed: see [`Commits`].
#[derive(Clone, Debug, Default)]
pub struct CommitHistory {
    pub partition: i32,
    pub samples: CommitSamples,
    pub habit: Habit,
    pub position: Position,
    pub pace: Pace,
    pub obstacle: Obstacle,
    /// Only while it trails.
    pub trend: Option<Box<Trend>>,
    /// The log when it was last read.
    read_at: Moment,
    start: i64,
    end: i64,
    /// See [`Timing`] for the next two.
    expected_since: OptionalMoment,
    expected_for: u32,
    excused: u32,
    /// How long the oldest unread record has at least been in the log.
    wait_seconds: u32,
    rewound_at: OptionalMoment,
    /// This wait has been shortened for an outage.
    had_another_try: bool,
    last_was_skip: bool,
    /// The log's start has passed this commit while no consumer could buffer its records.
    was_deleted_unattended: bool,
    /// The last commit that was not a reset.
    is_signed: bool,
    last_mover: Mover,
    moves_since_reset: u8,
}

impl CommitHistory {
    pub fn new(partition: i32) -> Self {
        Self { partition, ..Self::default() }
    }

    pub fn observe(&mut self, look: &Look, context: Context<'_>) -> Observation {
        let Look { offsets, .. } = *look;
        let sample = CommitSample { at: context.now, offset: offsets.commit, lag: offsets.lag() };
        let observation = match self.samples.latest() {
            Some(last) => self.compare(last, sample, look, context),
            None => {
                self.samples.push(sample);
                // A member has begun on a backlog.
                if context.was_watched && context.has_members && look.wait.least > STEP {
                    self.position = Position::Trailing;
                }
                Observation { change: Some(Change::default()), movement: None }
            }
        };
        if offsets.commit > offsets.end && self.position != Position::Overwritten {
            let is_written = self.position == Position::PastEnd && offsets.end > self.end;
            self.position = if is_written { Position::Overwritten } else { Position::PastEnd };
        }
        let is_deleted = offsets.start > offsets.commit;
        self.was_deleted_unattended |= is_deleted && context.is_unattended && context.presence != Presence::Stayed;
        self.read_at = context.now;
        self.start = offsets.start;
        self.end = offsets.end;
        if self.last_mover != Mover::Reset {
            self.is_signed = look.is_signed;
        }
        self.obstacle = look.obstacle;
        self.follow_wait(look, context);
        observation
    }

    fn compare(&mut self, last: CommitSample, sample: CommitSample, look: &Look, context: Context<'_>) -> Observation {
        // What kept us from seeing the commit most likely kept the consumer from moving it.
        let watched = (!self.was_blind(context)).then_some(context.now - self.read_at);
        let was_past_end = matches!(self.position, Position::PastEnd | Position::Overwritten);
        let movement = (sample.offset != last.offset).then(|| self.follow_move(sample, look, context));
        if movement.is_none_or(|movement| movement.by != Mover::Consumer) && self.expected_since.get().is_some() {
            self.go_on_expecting(watched, context);
        }
        let reading = movement.filter(|movement| movement.by == Mover::Consumer);
        let written = (look.offsets.end - self.end).max(0);
        let read = reading.filter(|_| !was_past_end).map_or(0, |it| (sample.offset - it.from - it.skipped).max(0));
        let unread = if was_past_end { 0 } else { written - read };
        let change = watched.map(|_| Change { written, read, unread, committed: reading.is_some() });
        Observation { change, movement }
    }

    /// The collection before could not read this commit.
    fn was_blind(&self, context: Context<'_>) -> bool {
        self.read_at < context.previous_collection
    }

    fn go_on_expecting(&mut self, watched: Option<Millis>, context: Context<'_>) {
        self.expected_for = in_few_bytes(self.expected_for() + watched.unwrap_or(0));
        // A commit may have failed in an outage, so there must be time for the next. Once, or a stall could hide for
        // good. Our own restart kept no consumer from committing.
        let was_outage = watched.is_none() && context.previous_collection != Moment::default();
        if was_outage && self.pace != Pace::Overdue && !std::mem::replace(&mut self.had_another_try, true) {
            let stall_timeout = self.habit.stall_timeout(context.policy);
            let period = self.habit.period().unwrap_or(scaled(stall_timeout, ASSUMED_PERIOD));
            let one_try = scaled(period, TRY_AFTER_OUTAGE);
            self.expected_for =
                in_few_bytes(self.expected_for().min(Millis::from(self.excused) + (stall_timeout - one_try).max(0)));
        }
    }

    fn stop_expecting(&mut self) {
        self.expected_since = None.into();
        self.expected_for = 0;
        self.excused = 0;
        self.had_another_try = false;
    }

    fn follow_wait(&mut self, look: &Look, context: Context<'_>) {
        let stall_timeout = self.habit.stall_timeout(context.policy);
        let is_overdue = self.due_for() > stall_timeout;
        // A stall does not end because its records were deleted.
        let is_deleted_in_stall = is_overdue && look.offsets.start > look.offsets.commit;
        if look.offsets.lag() <= context.policy.allowed_lag || !look.has_deliverable && !is_deleted_in_stall {
            // After a reset that left nothing to read, the next record shows whether a consumer is back.
            let is_fresh = self.samples.latest().is_some_and(|last| context.now - last.at < stall_timeout);
            if !(self.last_mover == Mover::Reset && is_fresh && !context.has_members) {
                self.stop_expecting();
            }
            self.rewound_at = None.into();
            self.wait_seconds = 0;
            self.pace = Pace::Level;
            if matches!(self.position, Position::Unproven | Position::Trailing) {
                self.position = Position::KeepingPace;
            }
            return;
        }
        self.expected_since = self.expected_since.get().or(Some(context.now)).into();
        let wait = if look.wait.likely.is_some() { look.wait.least } else { self.least_wait(look, context.now) };
        self.wait_seconds = in_few_bytes(wait / 1000);
        if context.delay.due_after > 0 {
            self.leave_due_for(wait - context.delay.due_after);
        }
        if self.samples.latest().is_some_and(|last| Some(last.at) <= context.excuse) {
            self.leave_due_for(0);
        }
        self.pace = Pace::of(Timing { is_due: wait >= context.delay.due_after, ..self.timing(context.policy) });
    }

    /// For a record that came before our readings of the log, and whose timestamp tells nothing.
    fn least_wait(&self, look: &Look, now: Moment) -> Millis {
        let samples = self.samples.oldest_first();
        let first_seen = samples.iter().find(|sample| sample.offset + sample.lag > look.offsets.next());
        look.wait.least.max(self.expected_for()).max(first_seen.map_or(0, |sample| now - sample.at))
    }

    /// Its owner committed on another partition this long ago, and it only waits for its turn.
    pub fn wait_for_turn(&mut self, since_owners_commit: Millis, policy: &Policy) {
        self.leave_due_for(since_owners_commit);
        self.pace = Pace::of(self.timing(policy));
    }

    /// None of that time was for a turn after all.
    pub fn deny_turn(&mut self, delay: Delay, policy: &Policy) {
        self.excused = 0;
        if delay.due_after > 0 {
            self.leave_due_for(self.wait() - delay.due_after);
        }
        self.pace = Pace::of(self.timing(policy));
    }

    /// Excuses all of the time in which it has been expected, but this much.
    fn leave_due_for(&mut self, time: Millis) {
        self.excused = self.excused.max(in_few_bytes(self.expected_for() - time.max(0)));
    }

    fn timing(&self, policy: &Policy) -> Timing {
        Timing {
            expected_for: self.expected_for(),
            excused: self.excused.into(),
            is_due: true,
            period: self.habit.period().unwrap_or(0),
            stall_timeout: self.habit.stall_timeout(policy),
        }
    }

    /// Call it once the pace is final.
    pub fn follow_trend(&mut self, observation: &Observation, rhythm: Rhythm) {
        let lag = self.unread();
        let course = self.course(observation.movement);
        match &mut self.trend {
            trend if matches!(course, Course::Level | Course::Broken) || self.position != Position::Trailing => {
                *trend = None;
            }
            Some(trend) => _ = trend.observe(observation.change, lag, course, rhythm, self.read_at),
            trend => {
                let is_at_commit = observation.movement.is_some();
                *trend = Some(Box::new(Trend::new(Series::new(lag, is_at_commit, self.read_at), None)));
            }
        }
    }

    pub fn course(&self, movement: Option<Movement>) -> Course {
        match movement {
            Some(movement) if movement.by != Mover::Consumer || movement.is_rewind => Course::Broken,
            Some(movement) if movement.skipped > 0 => Course::Overtaken,
            _ if self.pace == Pace::Overdue => Course::Broken,
            _ if self.pace == Pace::Halted => Course::Halted,
            _ if self.position == Position::Trailing => Course::Trailing,
            _ => Course::Level,
        }
    }

    /// In a log that has become shorter, another commit cannot be compared with this one. If it stays, so does its wait.
    pub fn continues_as(&self, partition: &PartitionLag, topic_was_truncated: bool) -> bool {
        let is_truncated = topic_was_truncated || partition.end().is_some_and(|end| end < self.end);
        !is_truncated || !self.differs_from(partition)
    }

    pub fn differs_from(&self, partition: &PartitionLag) -> bool {
        self.samples.latest().map(|last| last.offset) != partition.commit()
    }

    /// How well the age must be known in a collection that shows this commit, and has yet to be observed.
    pub fn need(&self, partition: &PartitionLag, policy: &Policy, limit: Millis, now: Moment) -> Need {
        let is_still = !self.differs_from(partition);
        let timing = self.timing(policy);
        let pace = match is_still && self.pace != Pace::Level {
            true => Pace::of(Timing { expected_for: timing.expected_for + (now - self.read_at), ..timing }),
            false => Pace::OnTime,
        };
        let nears_limit = policy.max_age.is_some() && 2 * self.wait() + STEP >= limit;
        let is_unproven = !self.has_moved() && (is_still || self.samples.latest().is_none());
        match pace {
            Pace::Overdue => Need::Proof,
            Pace::Halted => Need::Exact,
            Pace::Late if self.pace >= Pace::Late => Need::Exact,
            _ if nears_limit || is_unproven => Need::Exact,
            _ => Need::Estimate,
        }
    }

    /// Of the log, when it was last read.
    pub fn end(&self) -> i64 {
        self.end
    }

    pub fn was_read_at(&self, now: Moment) -> bool {
        self.read_at == now
    }

    /// How long the oldest unread record has at least been in the log.
    pub fn wait(&self) -> Millis {
        1000 * Millis::from(self.wait_seconds)
    }

    /// See [`Timing`].
    pub fn expected_for(&self) -> Millis {
        self.expected_for.into()
    }

    /// For how long a commit has been expected in vain.
    pub fn due_for(&self) -> Millis {
        self.expected_for.saturating_sub(self.excused).into()
    }

    pub fn is_waiting(&self) -> bool {
        self.pace != Pace::Level
    }

    pub fn expected_since(&self) -> Option<Moment> {
        self.expected_since.get().filter(|_| self.is_waiting())
    }

    /// When it began to be somebody's fault.
    pub fn due_since(&self) -> Option<Moment> {
        Some(self.expected_since()? + self.excused.into())
    }

    /// When the commit moved back, if it has not advanced since or that was less than a stall timeout ago.
    pub fn rewound_at(&self, stall_timeout: Millis, now: Moment) -> Option<Moment> {
        // Without a limit, `stall_after: never` would make one rewind last for good.
        self.rewound_at.get().filter(|&at| {
            self.samples.latest().is_some_and(|last| last.at == at) || now - at < stall_timeout.min(MAX_STALL_TIMEOUT)
        })
    }

    /// Whether its last commit left records that had been waiting for a while, as a consumer that keeps up never does.
    pub fn has_backlog(&self) -> bool {
        self.position == Position::Trailing && self.wait() > self.habit.period().unwrap_or(0) + IN_FLIGHT
    }

    /// Whether its last commit kept up, and the next is not late.
    pub fn keeps_pace(&self) -> bool {
        match self.pace {
            Pace::Level => true,
            Pace::NotDue => self.position != Position::Trailing,
            Pace::OnTime => self.position == Position::KeepingPace,
            Pace::InQueue | Pace::Late | Pace::Halted | Pace::Overdue => false,
        }
    }

    /// The offsets that waited when it was last read.
    pub fn unread(&self) -> i64 {
        self.samples.latest().filter(|_| self.is_waiting()).map_or(0, |last| (self.end - last.offset).max(0))
    }

    pub fn has_moved(&self) -> bool {
        self.samples.show_movement()
    }

    pub fn save(&self, now: Now) -> SavedCommit {
        let samples = self.samples.oldest_first();
        let latest = &samples[samples.len().saturating_sub(SAMPLES_SAVED)..];
        SavedCommit {
            partition: self.partition,
            latest: latest.iter().map(|it| (now.wall_at(it.at), it.offset, it.lag)).collect(),
            read_at: now.wall_at(self.read_at),
            start: self.start,
            end: self.end,
            position: self.position,
            habit: self.habit.save(),
            wait: self.expected_since.get().map(|since| (now.wall_at(since), self.expected_for)),
            excused: self.excused,
            age: self.is_waiting().then(|| self.wait()),
            rewound_at: self.rewound_at.get().map(|at| now.wall_at(at)),
            rising_since: self.trend.as_ref().and_then(|trend| trend.rising_since).map(|since| now.wall_at(since)),
            is_signed: self.is_signed,
            last_mover: self.last_mover,
        }
    }

    pub fn restore(saved: SavedCommit, policy: &Policy, resume: Resume) -> Self {
        let sample = |(at, offset, lag)| CommitSample { at: resume.moment(at), offset, lag };
        let samples = CommitSamples::of(&saved.latest.into_iter().map(sample).collect::<Vec<_>>());
        let read_at = resume.moment(saved.read_at);
        let lag = samples.latest().map_or(0, |last| last.lag);
        let trend = |since| Box::new(Trend::new(Series::new(lag, false, read_at), Some(resume.moment(since))));
        let history = Self {
            partition: saved.partition,
            samples,
            habit: saved.habit.map(Habit::restore).unwrap_or_default(),
            position: saved.position,
            trend: saved.rising_since.map(trend),
            read_at,
            start: saved.start,
            end: saved.end,
            expected_since: saved.wait.map(|(since, _)| resume.moment(since)).into(),
            expected_for: saved.wait.map_or(0, |(_, expected_for)| expected_for),
            excused: saved.excused,
            wait_seconds: in_few_bytes(saved.age.unwrap_or(0) / 1000),
            rewound_at: saved.rewound_at.map(|at| resume.moment(at)).into(),
            is_signed: saved.is_signed,
            last_mover: saved.last_mover,
            ..Self::default()
        };
        Self { pace: saved.age.map_or(Pace::Level, |_| Pace::of(history.timing(policy))), ..history }
    }
}

fn in_few_bytes(number: i64) -> u32 {
    number.clamp(0, u32::MAX.into()) as u32
}
