//! Accounts for the probe's records and commits, and names the broker that is at fault.

mod broker;
mod ledger;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use self::broker::Broker;
use self::ledger::Ledger;
use super::thresholds::PROBE_FORGETS_AFTER;
use crate::model::probe::{Layout, Outcome, Problem, Standing};
use crate::model::{BrokerId, Millis, Moment};

pub struct Probe {
    late_after: Millis,
    brokers: BTreeMap<BrokerId, Broker>,
    /// What most of the brokers that answer say.
    layout: Option<Layout>,
    ledger: Ledger,
    outcomes: Vec<(BrokerId, Outcome)>,
}

impl Probe {
    pub fn new(late_after: Millis) -> Self {
        Self { late_after, brokers: BTreeMap::new(), layout: None, ledger: Ledger::default(), outcomes: Vec::new() }
    }

    pub fn layout(&self) -> Option<&Layout> {
        self.layout.as_ref()
    }

    pub fn learn_brokers(&mut self, ids: &[BrokerId], now: Moment) {
        ids.iter().for_each(|&id| self.brokers.entry(id).or_default().listed_at = now);
    }

    /// `None` if the broker gave no answer to the question that was put at that moment.
    pub fn learn_layout(&mut self, broker: BrokerId, layout: Option<Layout>, asked_at: Moment) {
        if let Some(broker) = self.brokers.get_mut(&broker) {
            broker.silent_since = layout.is_none().then(|| broker.silent_since.unwrap_or(asked_at));
            broker.layout = layout;
        }
    }

    pub fn answers(&self, broker: BrokerId) -> bool {
        self.brokers.get(&broker).is_some_and(|broker| broker.layout.is_some())
    }

    /// Returns the record's number.
    pub fn send(&mut self, partition: i32, leader: BrokerId, now: Moment) -> u64 {
        self.outcomes.push((leader, Outcome::Sent));
        self.ledger.send(partition, leader, now)
    }

    pub fn acknowledge(&mut self, number: u64, now: Moment) {
        if let Some(record) = self.ledger.acknowledge(number, now) {
            self.outcomes.push((record.broker, Outcome::Acknowledged(now - record.sent_at)));
            self.note(record.broker, Problem::Produce, now - record.sent_at > self.late_after, now);
        }
    }

    pub fn fail(&mut self, number: u64, now: Moment) {
        if let Some(record) = self.ledger.fail(number) {
            self.outcomes.push((record.broker, Outcome::Failed));
            self.note(record.broker, Problem::Produce, true, now);
        }
    }

    pub fn receive(&mut self, number: u64, now: Moment) {
        let Some(record) = self.ledger.receive(number) else { return };
        self.outcomes.push((record.broker, Outcome::Received(now - record.sent_at)));
        self.outcomes.extend((now - record.sent_at > self.late_after).then_some((record.broker, Outcome::Late)));
        self.outcomes.extend(self.ledger.take_lost_before(record).iter().map(|lost| (lost.broker, Outcome::Lost)));
        let is_slow = record.acknowledged_at.is_some_and(|at| now - at > self.late_after);
        self.note(record.broker, Problem::Fetch, is_slow, now);
    }

    pub fn awaits_acknowledgement(&self) -> bool {
        self.ledger.open().any(|record| record.acknowledged_at.is_none())
    }

    /// For new clients, which would never hear of the records under way.
    pub fn start_anew(&mut self, now: Moment) {
        self.ledger.forget();
        self.brokers.values_mut().for_each(|broker| broker.forget_attempts_before(now + 1));
    }

    /// `took` is `None` if it failed.
    pub fn commit(&mut self, coordinator: BrokerId, took: Option<Millis>, now: Moment) {
        self.outcomes.push((coordinator, took.map_or(Outcome::CommitFailed, Outcome::Committed)));
        self.note(coordinator, Problem::Commit, took.is_none_or(|took| took > self.late_after), now);
        self.set_coordinates(coordinator, true);
    }

    pub fn set_coordinates(&mut self, broker: BrokerId, coordinates: bool) {
        self.brokers.get_mut(&broker).into_iter().for_each(|broker| broker.coordinates = Some(coordinates));
    }

    fn note(&mut self, broker: BrokerId, problem: Problem, is_bad: bool, now: Moment) {
        self.brokers.get_mut(&broker).into_iter().for_each(|broker| broker.note(problem, is_bad, now));
    }

    pub fn take_outcomes(&mut self) -> Vec<(BrokerId, Outcome)> {
        std::mem::take(&mut self.outcomes)
    }

    /// Call it about every second.
    pub fn judge(&mut self, now: Moment) -> Vec<Standing> {
        self.agree_on_layout(now);
        let layout = self.layout.clone().unwrap_or_default();
        self.note_waiting_records(&layout, now);
        let excusing: Vec<BrokerId> =
            self.brokers.iter().filter(|(_, broker)| broker.excuses_others(now)).map(|(&id, _)| id).collect();
        let standings = self.brokers.iter_mut().map(|(&id, broker)| {
            if excusing.iter().any(|&other| other != id) {
                broker.forget_attempts_before(now + 1);
            }
            let is_listed = layout.brokers.contains(&id);
            Standing {
                broker: id,
                leads: is_listed.then(|| layout.leaders.contains(&Some(id))),
                coordinates: broker.coordinates.filter(|_| is_listed),
                // If nobody answers, the fault may be on our side.
                problems: if self.layout.is_some() { broker.problems(now) } else { Vec::new() },
            }
        });
        standings.collect()
    }

    /// A broker that is cut off from the others answers with what it knew before.
    fn agree_on_layout(&mut self, now: Moment) {
        let mut votes: BTreeMap<&Layout, usize> = BTreeMap::new();
        self.brokers.values().flat_map(|it| &it.layout).for_each(|layout| *votes.entry(layout).or_default() += 1);
        self.layout = votes.into_iter().max_by_key(|&(_, count)| count).map(|(layout, _)| layout.clone());
        let Some(layout) = self.layout.clone() else {
            for broker in self.brokers.values_mut() {
                broker.last_led_at = None;
                broker.silent_since = broker.silent_since.and(Some(now));
                broker.forget_attempts_before(now + 1);
            }
            return;
        };
        self.learn_brokers(&layout.brokers, now);
        self.brokers.retain(|_, broker| now - broker.listed_at < PROBE_FORGETS_AFTER);
        for (_, broker) in self.brokers.iter_mut().filter(|(id, _)| layout.leaders.contains(&Some(**id))) {
            broker.last_led_at = Some(now);
        }
    }

    /// A fetch that is never answered must count too.
    fn note_waiting_records(&mut self, layout: &Layout, now: Moment) {
        let waiting = self.ledger.open().filter(|record| {
            record.acknowledged_at.is_some_and(|at| now - at > self.late_after)
                && layout.leaders.get(record.partition as usize) == Some(&Some(record.broker))
        });
        for broker in waiting.map(|record| record.broker).collect::<BTreeSet<_>>() {
            self.note(broker, Problem::Fetch, true, now);
        }
    }
}
