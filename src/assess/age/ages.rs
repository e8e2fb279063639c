//! The ages at the commits in one log, shared by every group that reads it.

use super::arrivals::Arrival;
use super::markers::Markers;
use super::peers::Siblings;
use super::search::{Bracket, Goal, LogState, Points, Search, Step};
use crate::model::{Age, FirstRecord, Millis, Moment, Stamped, Timestamp};

/// The pause before a record that could not be read is tried again.
const READ_RETRY: Millis = 60_000;

/// Readings that are further apart than this, and than half the age, are too rough to do without a search.
const WIDEST_ARRIVAL: Millis = 150_000;

#[derive(Debug, Default)]
pub struct Ages {
    points: Points,
    /// Sorted by offset.
    targets: Vec<Target>,
    /// Only in a log that may hold transactions.
    pub markers: Option<Box<Markers>>,
}

/// How well the age at a commit must be known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// The commit is moving, so a search would be out of date at the next collection.
    #[default]
    Estimate,
    /// The same, on its group's worst partition. It is searched for if the broker has time to spare.
    Sample,
    /// A verdict may rest on it.
    Exact,
    /// The group is about to be called stopped.
    Proof,
}

/// An offset at which some group stands.
#[derive(Debug, Default)]
struct Target {
    offset: i64,
    /// Later than `offset` where reading showed nothing to deliver before it.
    first_unread: i64,
    search: Search,
    ending: Option<Ending>,
    /// The time of arrival stands in until the search finds a bracket, which then takes its place.
    arrival: Option<Arrival>,
    /// How many of the guesses have been tried or ruled out.
    guesses_used: u8,
    read: bool,
    read_not_before: Moment,
    /// A group stands here in this collection.
    wanted: bool,
    need: Need,
}

/// How a search has ended. See [`Step`].
#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    Found,
    Gap,
    Hidden,
}

/// What is known of the records from an offset on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unread {
    pub age: Option<Age>,
    /// How far the likely age may be out; 0 if a search has found it.
    pub noise: Millis,
}

/// A time to look up, for the search at one offset.
#[derive(Clone, Copy, Debug)]
pub struct Lookup {
    pub at: Timestamp,
    /// The age as far as it is known.
    pub so_far: Option<Age>,
    /// The search has an estimate or another partition's answer to go by.
    pub is_guided: bool,
    offset: i64,
    guesses_used: u8,
}

impl Ages {
    /// Says that a group stands at `offset`, before the end.
    pub fn want(&mut self, offset: i64, need: Need) {
        let index = self.index(offset).unwrap_or_else(|index| {
            self.targets.reserve_exact(1);
            self.targets.insert(index, Target { offset, first_unread: offset, ..Target::default() });
            index
        });
        let target = &mut self.targets[index];
        target.need = if std::mem::replace(&mut target.wanted, true) { target.need.max(need) } else { need };
    }

    /// Drops what no group has wanted since the last sweep.
    pub fn sweep(&mut self, start: Option<i64>) {
        self.targets.retain_mut(|target| std::mem::take(&mut target.wanted));
        self.points.forget_before(start.unwrap_or(0));
        if self.targets.iter().all(|target| target.ending.is_some() || target.need < Need::Exact) {
            self.points.keep_around(self.targets.iter().map(|target| target.first_unread));
        }
    }

    /// Forgets timestamps, as compaction may have removed their records.
    pub fn expire(&mut self) {
        self.points = Points::default();
        for target in &mut self.targets {
            // The old answer stands in, so that the age does not vanish while it is sought again.
            *target = Target { arrival: target.arrival, ..target.restarted(target.first_unread) };
        }
    }

    pub fn oldest(&self) -> Option<i64> {
        self.targets.first().map(|target| target.offset)
    }

    pub fn needs(&self) -> impl Iterator<Item = Need> {
        self.targets.iter().map(|target| target.need)
    }

    pub fn require_exact(&mut self) {
        self.targets.iter_mut().for_each(|target| target.need = target.need.max(Need::Exact));
    }

    pub fn learn_arrivals(&mut self, arrival_of: impl Fn(i64) -> Option<Arrival>) {
        let is_open = |target: &&mut Target| target.ending.is_none() && !target.arrival.is_some_and(|it| it.is_checked);
        for target in self.targets.iter_mut().filter(is_open) {
            target.arrival = arrival_of(target.first_unread);
        }
    }

    /// For the oldest commit whose age is not known as well as it must be.
    pub fn next_lookup(&mut self, siblings: &Siblings, state: LogState) -> Option<Lookup> {
        self.targets.iter_mut().find_map(|target| {
            let goal = if target.need >= Need::Exact { Goal::Exact } else { Goal::Rough };
            let is_estimated = goal == Goal::Rough
                && target.usable_arrival(&self.points).is_some_and(|Arrival { bracket, is_checked, .. }| {
                    is_checked && bracket.width() <= WIDEST_ARRIVAL.max((state.now - bracket.latest) / 2)
                });
            if is_estimated { None } else { target.next_lookup(goal, &self.points, siblings, state) }
        })
    }

    /// One that would only improve an estimate.
    pub fn next_refinement(&mut self, state: LogState) -> Option<Lookup> {
        let mut samples = self.targets.iter_mut().filter(|target| target.need == Need::Sample);
        samples.find_map(|target| target.next_lookup(Goal::Exact, &self.points, &Siblings::default(), state))
    }

    pub fn learn_lookup(&mut self, lookup: Lookup, found: Option<Stamped>, written_by: Millis, state: LogState) {
        self.points.learn(lookup.at, found, state.end, written_by);
        if let Ok(index) = self.index(lookup.offset) {
            let target = &mut self.targets[index];
            target.guesses_used = lookup.guesses_used;
            target.search.count_step(target.first_unread, &self.points, state);
        }
    }

    pub fn tell(&self, siblings: &mut Siblings, state: LogState) {
        for target in self.targets.iter().filter(|target| target.ending == Some(Ending::Found)) {
            if let Some(bracket) = target.bracket() {
                siblings.add(state.end - target.first_unread, bracket.likely);
            }
        }
    }

    /// The offset at which a record is most worth reading. Nothing from `stable` on could be delivered.
    pub fn next_read(&self, stable: i64, state: LogState, now: Moment) -> Option<i64> {
        let worth_it = |target: &&Target| {
            let perhaps_a_marker = target.need >= Need::Exact && state.end - target.first_unread == 1;
            let may_be_hidden =
                target.need >= Need::Sample && self.markers.as_ref().is_some_and(|it| it.want_a_read(now));
            (target.is_in_doubt() || perhaps_a_marker || may_be_hidden || target.need == Need::Proof)
                && !target.read
                && target.read_not_before <= now
                && target.first_unread < stable.min(state.end)
        };
        self.targets.iter().rfind(worth_it).map(|target| target.first_unread)
    }

    /// Whether the stable offset could change a verdict, or allow a read.
    pub fn needs_stable(&self) -> bool {
        self.targets.iter().any(|target| target.need >= Need::Exact || target.is_in_doubt())
    }

    /// `None` if it could not be read.
    pub fn learn_read(&mut self, offset: i64, first: Option<FirstRecord>, now: Moment) {
        for target in self.targets.iter_mut().filter(|target| target.first_unread == offset) {
            match first {
                Some(FirstRecord::Record { stamp }) => {
                    let expected = target.arrival.map(|it| it.bracket);
                    if let Some((markers, (expected, stamp))) = self.markers.as_mut().zip(expected.zip(stamp)) {
                        markers.learn(expected, stamp, now);
                    }
                    target.read = true;
                    target.end_with(stamp.map_or(Step::Hidden, |stamp| Step::Found(Bracket::exact(stamp))));
                }
                Some(FirstRecord::NoneBefore(next)) if next > offset => {
                    self.markers.get_or_insert_default();
                    *target = target.restarted(next);
                }
                _ => target.read_not_before = now + READ_RETRY,
            }
        }
    }

    pub fn first_unread(&self, offset: i64) -> i64 {
        self.index(offset).map_or(offset, |index| self.targets[index].first_unread)
    }

    pub fn has_record_at(&self, offset: i64) -> bool {
        self.index(offset).is_ok_and(|index| self.targets[index].read)
    }

    pub fn unread(&self, offset: i64, state: LogState) -> Option<Unread> {
        let target = &self.targets[self.index(offset).ok()?];
        let step = target.ending.is_none().then(|| target.search.next(target.first_unread, &self.points, state));
        let (bracket, noise) = match step {
            Some(Step::Ask { so_far, .. }) => combine(so_far, target.usable_arrival(&self.points)).unzip(),
            Some(Step::Found(bracket) | Step::Gap(bracket)) => (Some(bracket), None),
            Some(Step::Hidden) => (None, None),
            None => (target.bracket(), None),
        };
        let markers = self.markers.as_ref().filter(|_| !target.read);
        let bracket = bracket.map(|bracket| markers.map_or(bracket, |markers| markers.see_through(bracket)));
        Some(Unread { age: bracket.and_then(|bracket| bracket.age(state.now)), noise: noise.unwrap_or(0) })
    }

    fn index(&self, offset: i64) -> Result<usize, usize> {
        self.targets.binary_search_by_key(&offset, |target| target.offset)
    }
}

impl Target {
    fn restarted(&self, first_unread: i64) -> Self {
        Self { offset: self.offset, first_unread, need: self.need, ..Self::default() }
    }

    fn end_with(&mut self, step: Step) {
        let (ending, bracket) = match step {
            Step::Ask { .. } => return,
            Step::Found(bracket) => (Ending::Found, Some(bracket)),
            Step::Gap(bracket) => (Ending::Gap, Some(bracket)),
            Step::Hidden => (Ending::Hidden, None),
        };
        self.ending = Some(ending);
        self.arrival = bracket.map(|bracket| Arrival { bracket, noise: 0, is_checked: true }).or(self.arrival);
    }

    /// What its search has ended with.
    fn bracket(&self) -> Option<Bracket> {
        self.arrival.filter(|_| matches!(self.ending, Some(Ending::Found | Ending::Gap))).map(|it| it.bracket)
    }

    fn is_in_doubt(&self) -> bool {
        matches!(self.ending, Some(Ending::Gap | Ending::Hidden))
    }

    /// Unless lookups have shown that the record was stamped at another time.
    fn usable_arrival(&self, points: &Points) -> Option<Arrival> {
        self.arrival.filter(|it| points.allow(self.first_unread, it.bracket.earliest..=it.bracket.latest))
    }

    fn next_lookup(&mut self, goal: Goal, points: &Points, siblings: &Siblings, state: LogState) -> Option<Lookup> {
        if self.ending.is_some() || self.first_unread >= state.end {
            return None;
        }
        let (at, so_far) = match self.search.towards(goal, self.first_unread, points, state) {
            Step::Ask { at, so_far } => (at, so_far),
            Step::Found(_) if goal == Goal::Rough => return None,
            result => {
                self.end_with(result);
                return None;
            }
        };
        let arrival = self.usable_arrival(points);
        let guide = arrival.map(|it| it.bracket).or_else(|| {
            let stamp = siblings.stamp_near(state.end - self.first_unread)?;
            Some(Bracket { earliest: stamp - (state.now - stamp).max(0) / 4, ..Bracket::exact(stamp) })
        });
        // Points that already lie close around the record are the better guide.
        let guesses = guide.filter(|guide| so_far.is_none_or(|it| it.width() > guide.width())).map(|guide| {
            let reach = goal.width(state.now - guide.likely) * 3 / 4;
            [guide.likely, guide.likely - reach, guide.likely + reach, guide.earliest]
        });
        let mut untried = guesses.into_iter().flatten().zip(1..).skip(self.guesses_used.into());
        let guess =
            untried.find(|&(at, _)| (1..=state.now).contains(&at) && points.would_narrow(self.first_unread, at));
        let (at, guesses_used) = guess.unwrap_or((at, self.guesses_used));
        let so_far = combine(so_far, arrival).and_then(|(bracket, _)| bracket.age(state.now));
        Some(Lookup { at, so_far, is_guided: guide.is_some(), offset: self.offset, guesses_used })
    }
}

/// With its noise. An arrival that is not checked gives no bounds: records may be stamped long before.
fn combine(searched: Option<Bracket>, arrival: Option<Arrival>) -> Option<(Bracket, Millis)> {
    let Some(searched) = searched else {
        return arrival.filter(|it| it.is_checked).map(|it| (it.bracket, it.noise));
    };
    let Some(Arrival { bracket, noise, is_checked }) = arrival.filter(|it| it.bracket.width() < searched.width())
    else {
        return Some((searched, searched.width()));
    };
    let within = |time: Millis| time.clamp(searched.earliest, searched.latest);
    let Bracket { earliest, latest, .. } = if is_checked { bracket } else { searched };
    Some((Bracket { earliest: within(earliest), likely: within(bracket.likely), latest: within(latest) }, noise))
}
