//! What is remembered of a topic.

use std::num::NonZero;

use super::arrivals::{Arrival, Arrivals, Arrived, Outcome, StampCheck};
use super::log::Log;
use super::wait::Wait;
use crate::assess::storage::Storage;
use crate::assess::write_rate::WriteRate;
use crate::model::{
    Age, Lack, Millis, Moment, NEWEST_RECORD, Now, Partition, Stamped, Tier, Timestamp, Topic, TopicAccess,
    TopicSettings,
};

/// How long a topic's settings and tier, our rights on it, and timestamps in a compacted log, are believed.
const SHELF_LIFE: Millis = 10 * 60_000;

/// The same for the settings and sizes on which the forecast of a loss rests.
const URGENT_SHELF_LIFE: Millis = 60_000;

/// A reading of sizes costs a broker about a third of what a collection does.
pub const SIZES_SHELF_LIFE: Millis = 2 * 60_000;

/// A burst may have filled a log.
const OUTGROWN_SIZES_SHELF_LIFE: Millis = 3000;

/// How the ages at commits that are moving are found in one collection.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Method {
    /// There are few, so each is searched for.
    #[default]
    Search,
    /// From the times of arrival, where a few lookups show that the stamps agree.
    Estimate,
    /// Lookups are off, so the times of arrival are all there is.
    EndsOnly,
}

#[derive(Debug, Default)]
pub struct TopicHistory {
    /// Differs between topics that have had the same name.
    pub generation: u64,
    pub silence_window: Millis,
    id: Option<u128>,
    /// With the time at which it was learned.
    access: Option<(Moment, TopicAccess)>,
    pub settings: Option<TopicSettings>,
    settings_asked_at: Option<Moment>,
    /// The last request for them failed.
    settings_are_late: bool,
    /// The next reading of its settings should come soon.
    pub settings_are_urgent: bool,
    /// Its settings are wanted even if no group is behind on it.
    pub always_wants_settings: bool,
    pub storage: Storage,
    pub write_rate: WriteRate,
    local_starts_asked_at: Option<Moment>,
    /// When its records were last seen to be offloaded, or its lookups to be slow.
    seemed_remote_at: Option<Moment>,
    method: Method,
    arrivals: Arrivals,
    /// How long before their arrival its records are stamped, by our clock.
    pub skew: Millis,
    skew_is_measured: bool,
    skew_asked_at: Option<Moment>,
    /// The last collection, and how far our clock was set forward since the one before.
    observed: Option<Now>,
    clock_step: Millis,
    /// There has been a second collection, which would have shown a skew. Until then, a wait rests on timestamps alone.
    pub are_waits_checked: bool,
    /// Some group was behind in the collection before.
    was_behind: bool,
    /// The index is the partition's number.
    pub logs: Vec<Log>,
}

impl TopicHistory {
    pub fn new(generation: u64, silence_window: Millis) -> Self {
        Self { generation, silence_window, ..Self::default() }
    }

    /// False if this is no longer the same topic: its id has changed, or a log has become shorter.
    pub fn continues_as(&self, topic: &Topic, access: Option<TopicAccess>) -> bool {
        let ids = self.id.zip(topic.id.or(access.and_then(|new| new.id)));
        let shrank = |(log, partition): (&Log, &Partition)| {
            log.end.zip(partition.end).is_some_and(|(old, new)| new < old.offset)
        };
        ids.is_none_or(|(old, new)| old == new) && !self.logs.iter().zip(&topic.partitions).any(shrank)
    }

    /// Whether to ask for the topic's id and our rights on it. One without lag is judged without its past, so its
    /// being recreated need not be noticed until it has some.
    pub fn wants_access(&self, topic: &Topic, has_lag: bool, now: Moment) -> bool {
        match topic.id {
            None => has_lag || self.access.is_none(),
            Some(_) => has_lag && (self.has_new_id(topic) || self.access.is_none_or(|(at, _)| now - at >= SHELF_LIFE)),
        }
    }

    /// Whether its settings cannot be read until our rights on it have been asked for.
    pub fn wants_access_for_settings(&self, topic: &Topic, now: Moment) -> bool {
        self.has_new_id(topic)
            || self.access.is_none_or(|(at, _)| !self.may_describe_settings() && now - at >= SHELF_LIFE)
    }

    fn has_new_id(&self, topic: &Topic) -> bool {
        topic.id.is_some() && topic.id != self.id
    }

    pub fn settings_lack(&self) -> Lack {
        let was_refused = self.settings_asked_at.is_some() && !self.settings_are_late;
        match () {
            () if was_refused || self.access.is_some() && !self.may_describe_settings() => Lack::Denied,
            () if self.always_wants_settings || self.is_behind() => Lack::Pending,
            () => Lack::SwitchedOff,
        }
    }

    fn may_describe_settings(&self) -> bool {
        self.access.is_some_and(|(_, access)| access.rights.is_none_or(|rights| rights.describe_settings))
    }

    /// Part of the topic's id: enough to tell it from another topic that had the same name.
    pub fn short_id(&self) -> Option<NonZero<u64>> {
        NonZero::new(self.id? as u64)
    }

    pub fn may_read(&self) -> bool {
        self.access.is_some_and(|(_, access)| access.rights.is_none_or(|rights| rights.read))
    }

    pub fn observe(&mut self, topic: &Topic, access: Option<TopicAccess>, now: Now) {
        if let Some(before) = self.observed.replace(now) {
            self.clock_step = (now.wall - before.wall) - (now.moment - before.moment);
            self.skew = self.skew.saturating_add(self.clock_step);
            self.are_waits_checked = true;
        }
        // What has been read since then is kept for one more collection, which learns how long it had waited.
        self.was_behind = self.logs.iter().any(|log| log.oldest_wanted().is_some());
        if self.was_behind {
            let oldest = |partition: usize| self.logs.get(partition).and_then(Log::oldest_wanted).unwrap_or(i64::MAX);
            self.arrivals.forget_before(oldest);
        } else {
            self.arrivals = Arrivals::default();
        }
        self.id = topic.id.or(access.and_then(|access| access.id)).or(self.id);
        self.access = access.map(|access| (now.moment, access)).or(self.access);
        self.write_rate.observe(topic.written().filter(|_| !topic.partitions.is_empty()), now.moment);
        self.logs.reserve_exact(topic.partitions.len().saturating_sub(self.logs.len()));
        self.logs.resize_with(self.logs.len().max(topic.partitions.len()), Log::default);
        let may_have_gaps = self.may_have_gaps();
        let mut partitions = topic.partitions.iter();
        for log in &mut self.logs {
            log.observe(
                partitions.next().and_then(|partition| Some((partition.start, partition.end?))),
                may_have_gaps,
                now,
            );
        }
    }

    pub fn wants_settings(&self, now: Moment) -> bool {
        let shelf_life = if self.settings_are_urgent { URGENT_SHELF_LIFE } else { SHELF_LIFE };
        self.may_describe_settings()
            && self.settings_asked_at.is_none_or(|at| now - at >= shelf_life)
            && (self.always_wants_settings || self.is_behind())
    }

    /// After a failure. The old settings stay.
    pub fn postpone_settings(&mut self, now: Moment) {
        (self.settings_asked_at, self.settings_are_urgent) = (Some(now), true);
        self.settings_are_late = true;
    }

    /// Whether only the movement of its log starts can show when records will be deleted.
    pub fn has_unknown_limit(&self) -> bool {
        self.settings.is_none_or(|settings| {
            settings.retention_bytes.is_some() && (!self.storage.knows_record_sizes() || !settings.keeps_all_on_disk())
        })
    }

    /// How long the sizes of its logs are good enough.
    pub fn sizes_shelf_life(&self) -> Millis {
        let has_limit = self.settings.is_some_and(|settings| settings.retention_bytes.is_some());
        if !has_limit || !self.is_behind() {
            SIZES_SHELF_LIFE
        } else if self.storage.is_outgrown {
            OUTGROWN_SIZES_SHELF_LIFE
        } else {
            URGENT_SHELF_LIFE
        }
    }

    pub fn is_behind(&self) -> bool {
        self.logs.iter().any(Log::is_behind)
    }

    /// Without its settings, only the start of its local logs shows that a topic is tiered.
    pub fn wants_local_starts(&self, now: Moment) -> bool {
        self.settings.is_none()
            && self.local_starts_asked_at.is_none_or(|at| now - at >= SHELF_LIFE)
            && self.is_behind()
    }

    pub fn learn_local_starts(&mut self, is_offloaded: bool, now: Moment) {
        self.local_starts_asked_at = Some(now);
        if is_offloaded {
            self.note_slow_lookups(now);
        }
    }

    pub fn note_slow_lookups(&mut self, now: Moment) {
        self.seemed_remote_at = Some(now);
    }

    pub fn tier(&self, now: Moment) -> Tier {
        let seems_remote = || self.seemed_remote_at.is_some_and(|at| now - at < SHELF_LIFE);
        if self.settings.map_or_else(seems_remote, |settings| settings.tiered) { Tier::Remote } else { Tier::Local }
    }

    /// Call once every log has been swept.
    pub fn choose(&mut self, method: Method, now: Now) {
        self.method = method;
        if !self.was_behind && !self.is_behind() {
            return;
        }
        if let Some(wall) = self.logs.iter().filter_map(Log::moved_since).min() {
            let since = Now { wall, moment: now.moment + -(now.wall - self.clock_step - wall).max(0) };
            if self.arrivals.is_empty() {
                let previous = self.logs.iter().map(|log| log.previous_end.map_or(-1, |end| end.offset));
                self.arrivals.add(since, since, previous.collect());
            }
            self.arrivals.add(since, now, self.logs.iter().map(|log| log.end().unwrap_or(-1)).collect());
        }
        if method != Method::Estimate {
            self.logs.iter_mut().filter_map(|log| log.behind.as_mut()).for_each(|behind| behind.ages.require_exact());
        }
        self.apply_arrivals();
    }

    /// The lookups that must come before the others.
    pub fn stamp_checks(&self, now: Timestamp) -> Vec<StampCheck> {
        let behind = self.logs.iter().enumerate().filter(|(_, log)| log.moving_commits() > 0);
        let candidates: Vec<_> =
            behind.filter_map(|(index, log)| Some((index, log.behind.as_ref()?.agreed_at))).collect();
        let mut checks =
            if self.method == Method::Estimate { self.arrivals.checks(&candidates, now) } else { Vec::new() };
        if checks.is_empty() && self.wants_skew() {
            checks.extend(self.arrivals.just_written(now).map(|partition| StampCheck { partition, at: NEWEST_RECORD }));
        }
        checks
    }

    /// Only a record from before our readings needs it.
    fn wants_skew(&self) -> bool {
        let now = self.observed.unwrap_or_default().moment;
        let is_older = |(number, log): (usize, &Log)| {
            log.oldest_wanted().is_some_and(|it| matches!(self.arrivals.wait(number, it, now), Arrived::Before(_)))
        };
        !self.skew_is_measured
            && self.method != Method::EndsOnly
            && !self.arrivals.is_empty()
            && self.skew_asked_at.is_none_or(|at| now - at >= SHELF_LIFE)
            && self.logs.iter().enumerate().any(is_older)
    }

    /// Of the record at `offset`, whose timestamp is of that `age`.
    pub fn wait(&self, partition: usize, offset: i64, age: Option<Age>) -> Wait {
        let hidden = self.logs.get(partition).map_or(0, Log::hidden_by_markers);
        let skew = if hidden > 0 { hidden } else { self.skew };
        Wait::of(self.arrivals.wait(partition, offset, self.observed.unwrap_or_default().moment), age, skew)
    }

    /// Returns another, if this one did not settle it. Call [`Self::apply_arrivals`] after the last.
    pub fn learn_check(&mut self, check: StampCheck, found: Option<Stamped>, now: Timestamp) -> Option<StampCheck> {
        if check.at == NEWEST_RECORD && !self.skew_is_measured {
            let skew = found.and_then(|newest| self.arrivals.skew(check.partition, newest, now));
            self.skew = skew.unwrap_or(self.skew);
            self.skew_is_measured = skew.is_some();
            // A log that is purged may have held no record just now.
            self.skew_asked_at = found.and(self.observed).map(|observed| observed.moment);
        }
        let behind = self.logs.get_mut(check.partition)?.behind.as_mut().filter(|_| self.method == Method::Estimate)?;
        behind.agreed_at = match self.arrivals.learn(check, found, now) {
            Outcome::AskAgain(check) => return Some(check),
            Outcome::Agrees => Some(now),
            Outcome::Disagrees => None,
        };
        None
    }

    pub fn apply_arrivals(&mut self) {
        for (log, partition) in self.logs.iter_mut().zip(0..).filter(|_| !self.arrivals.is_empty()) {
            let Some(behind) = &mut log.behind else { continue };
            let has_agreed = behind.agreed_at.is_some();
            behind.ages.learn_arrivals(|offset| {
                let arrival = self.arrivals.of(partition, offset)?;
                let is_checked = arrival.is_checked && has_agreed || self.method == Method::EndsOnly;
                Some(Arrival { is_checked, ..arrival })
            });
        }
    }

    /// `None` if they were refused.
    pub fn learn_settings(&mut self, settings: Option<TopicSettings>, now: Moment) {
        let was_compacted = self.settings.is_some_and(|old| old.compacted);
        (self.settings, self.settings_asked_at) = (settings, Some(now));
        self.settings_are_urgent = false;
        self.settings_are_late = false;
        let may_have_gaps = self.may_have_gaps();
        for log in &mut self.logs {
            log.may_have_gaps = may_have_gaps;
            if was_compacted && let Some(behind) = &mut log.behind {
                behind.ages.expire();
            }
        }
    }

    fn may_have_gaps(&self) -> bool {
        self.settings.is_none_or(|settings| settings.compacted)
    }

    pub fn silent(&self, now: Moment) -> Option<bool> {
        let mut logs = self.logs.iter().map(|log| log.silent(now + -self.silence_window));
        if logs.clone().any(|silent| silent == Some(false)) {
            return Some(false);
        }
        (!self.logs.is_empty() && logs.all(|silent| silent.is_some())).then_some(true)
    }

    /// The time whose lookup would tell whether the topic is silent, if nothing else does.
    pub fn silence_lookup(&self, now: Now) -> Option<Now> {
        let window_start =
            Now { moment: now.moment + -self.silence_window, wall: (now.wall - self.silence_window).max(0) };
        self.silent(now.moment).is_none().then_some(window_start)
    }
}
