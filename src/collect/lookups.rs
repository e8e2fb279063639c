//! What is asked once lag in offsets is known: topic ids and settings, stable offsets, timestamps and records.
//!
//! None of it can make a report incomplete, and what does not finish in time goes on in the next collection.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use futures_util::future::{join, join_all};
use tokio::time::Instant;

use super::Counters;
use super::budget::Budget;
use super::clock::{Clock, wall_clock};
use crate::assess::{History, Log, RecordRead, TopicHistory, Watched};
use crate::config::Effort;
use crate::kafka::{At, Bound, Client, Result};
use crate::model::{
    BrokerId, Error, ErrorKind, Failures, Millis, Moment, Name, Now, Report, ShardRole, Stage, Timestamp, Topic,
};

/// When lookups must end, as a part of the time for all of this, so that doubts can still be settled by reading.
const LOOKUPS_BY: f64 = 0.85;

/// Lookups in flight to one broker. Those that a deadline cuts off are wasted.
const ROUND: usize = 1000;

const RECORD_BYTES_PER_SECOND: f64 = 512.0 * 1024.0;
const READS_AT_ONCE: usize = 64;

pub struct Lookups {
    pub history: History,
    pub clock: Clock,
    effort: Effort,
    budgets: BTreeMap<BrokerId, Budget>,
    record_bytes: Budget,
    counters: Counters,
    /// Spreads the questions that any broker can answer.
    turn: usize,
}

/// A partition whose leader answers.
struct PartitionQuery<'a> {
    topic: &'a Name,
    partition: i32,
    log: &'a mut Log,
    may_read: bool,
    needs_stable: bool,
    silence_lookup: Option<Now>,
    /// A lookup has failed here in this collection.
    failed: bool,
}

impl PartitionQuery<'_> {
    fn at(&self, at: i64) -> At {
        At { topic: self.topic.clone(), partition: self.partition, at }
    }
}

/// What a lookup by time is for.
#[derive(Clone, Copy)]
enum Question {
    Age { at: Timestamp, uncertainty: Millis },
    Silence { window_start: Now },
}

impl Question {
    fn time(self) -> Timestamp {
        match self {
            Self::Age { at, .. } => at,
            Self::Silence { window_start } => window_start.wall,
        }
    }

    fn uncertainty(self) -> Option<Millis> {
        if let Self::Age { uncertainty, .. } = self { Some(uncertainty) } else { None }
    }
}

impl Lookups {
    pub fn new(watched: Watched, effort: Effort, counters: Counters) -> Self {
        let record_bytes = Budget::new(RECORD_BYTES_PER_SECOND, Instant::now());
        Self {
            history: History::new(watched),
            clock: Clock::new(),
            effort,
            budgets: BTreeMap::new(),
            record_bytes,
            counters,
            turn: 0,
        }
    }

    /// Completes a measured report.
    pub async fn add_to(&mut self, report: &mut Report, client: &impl Client, deadline: Instant) {
        let (now, began) = (self.clock.now(), Instant::now());
        let by = |share: f64| began + deadline.saturating_duration_since(began).mul_f64(share);
        let mut failures = Failures::default();
        let brokers: Vec<BrokerId> =
            report.brokers.iter().map(|broker| broker.id).filter(|&id| !report.failures.timed_out(id)).collect();
        self.turn += 1;
        let any_broker = brokers.get(self.turn % brokers.len().max(1)).copied();

        let mut access = HashMap::new();
        let names = self.history.topics_to_identify(report, now.moment);
        if let Some(broker) = any_broker.filter(|_| !names.is_empty()) {
            for (name, answer) in names.iter().zip(client.topic_access(broker, &names, by(0.5)).await) {
                access.extend(
                    noted(answer, Stage::Settings, Some(broker), name, &mut failures)
                        .map(|found| (name.clone(), found)),
                );
            }
        }
        self.history.observe(report, &access, now);
        if let Some(broker) = any_broker {
            self.read_settings(client, broker, &report.topics, now.moment, by(0.6), &mut failures).await;
            if self.history.wants_offsets_retention() {
                match client.offsets_retention(broker, by(0.6)).await {
                    Err(error) if is_timeout(&error) || error.kind == ErrorKind::Unreachable => {}
                    // Doing without this right is no fault.
                    answer => self.history.learn_offsets_retention(answer.ok()),
                }
            }
            self.probe_logs(client, &brokers, report, now, (by(LOOKUPS_BY), deadline), &mut failures).await;
        }
        self.history.judge(report);
        report.failures.append(failures);
    }

    async fn read_settings(
        &mut self,
        client: &impl Client,
        broker: BrokerId,
        topics: &[Topic],
        now: Moment,
        deadline: Instant,
        failures: &mut Failures,
    ) {
        let wanted = topics.iter().zip(self.history.topics()).filter(|(_, history)| history.wants_settings(now));
        let (names, histories): (Vec<Name>, Vec<&mut TopicHistory>) =
            wanted.map(|(topic, history)| (topic.name.clone(), history)).unzip();
        if names.is_empty() {
            return;
        }
        for ((name, history), answer) in
            names.iter().zip(histories).zip(client.topic_settings(broker, &names, deadline).await)
        {
            match answer {
                // Doing without this right is no fault.
                Err(error) if error.kind == ErrorKind::Denied => history.learn_settings(None, now),
                Err(error) => failures.add(Stage::Settings, Some(broker), Some(name), error),
                Ok(settings) => history.learn_settings(Some(settings), now),
            }
        }
    }

    async fn probe_logs(
        &mut self,
        client: &impl Client,
        brokers: &[BrokerId],
        report: &Report,
        now: Now,
        (lookups_by, deadline): (Instant, Instant),
        failures: &mut Failures,
    ) {
        self.budgets.retain(|broker, _| brokers.contains(broker));
        let mut by_leader: BTreeMap<BrokerId, Vec<PartitionQuery<'_>>> = BTreeMap::new();
        for &broker in brokers {
            self.budgets
                .entry(broker)
                .or_insert_with(|| Budget::new(self.effort.lookups_per_second as f64, Instant::now()));
            by_leader.insert(broker, Vec::new());
        }
        for (topic, history) in report.topics.iter().zip(self.history.topics()) {
            let may_read = self.effort.read_records && history.may_read();
            let window_start = history.silence_lookup(now).filter(|_| !topic.owned_by_other_shard);
            // A shard cannot know whether another's group is behind on its topic.
            let for_others = report.shard != ShardRole::Only && !topic.owned_by_other_shard;
            for ((partition, log), number) in topic.partitions.iter().zip(&mut history.logs).zip(0..) {
                let silence_lookup = window_start.filter(|&at| log.needs_silence_lookup(at));
                let needs_stable = (log.is_behind() || for_others) && partition.end.is_some() && log.stable().is_none();
                if (log.is_behind() || needs_stable || silence_lookup.is_some())
                    && let Some(queries) = partition.leader.and_then(|leader| by_leader.get_mut(&leader))
                {
                    queries.push(PartitionQuery {
                        topic: &topic.name,
                        partition: number,
                        log,
                        may_read,
                        needs_stable,
                        silence_lookup,
                        failed: false,
                    });
                }
            }
        }

        // Each broker goes at its own pace, so a slow one holds up no other.
        let counters = &self.counters;
        let each = by_leader.iter_mut().zip(self.budgets.values_mut()).map(|((&broker, queries), budget)| async move {
            let mut failures = Failures::default();
            let behind: Vec<usize> = (0..queries.len()).filter(|&index| queries[index].needs_stable).collect();
            let partitions: Vec<(Name, i32)> =
                behind.iter().map(|&index| (queries[index].topic.clone(), queries[index].partition)).collect();
            let stable = async {
                if partitions.is_empty() {
                    Vec::new()
                } else {
                    client.offsets(broker, &partitions, Bound::Stable, lookups_by).await
                }
            };
            let (stable, ()) =
                join(stable, look_up(client, broker, queries, budget, counters, lookups_by, &mut failures)).await;
            for (index, answer) in behind.into_iter().zip(stable) {
                if let Some(stable) = noted(answer, Stage::Offsets, Some(broker), queries[index].topic, &mut failures) {
                    queries[index].log.learn_stable(stable);
                }
            }
            failures
        });
        join_all(each).await.into_iter().for_each(|own| failures.append(own));

        let mut readable: Vec<PartitionQuery<'_>> =
            by_leader.into_values().flatten().filter(|query| query.may_read).collect();
        read_records(client, &mut readable, &mut self.record_bytes, counters, now.moment, deadline, failures).await;
    }
}

/// Advances all of one broker's searches together, a lookup per partition and round, the least certain first. What
/// is left of the budget goes to telling whether topics are silent.
async fn look_up(
    client: &impl Client,
    broker: BrokerId,
    queries: &mut [PartitionQuery<'_>],
    budget: &mut Budget,
    counters: &Counters,
    deadline: Instant,
    failures: &mut Failures,
) {
    let mut answered = false;
    while Instant::now() < deadline {
        let open = queries.iter_mut().filter(|query| !query.failed);
        let mut round: Vec<(Question, &mut PartitionQuery<'_>)> = open
            .filter_map(|query| match query.log.next_lookup() {
                Some((at, uncertainty)) => Some((Question::Age { at, uncertainty }, query)),
                None => Some((Question::Silence { window_start: query.silence_lookup? }, query)),
            })
            .collect();
        round.sort_by_key(|(question, _)| Reverse(question.uncertainty()));
        let searches = round.iter().take_while(|(question, _)| question.uncertainty().is_some()).count();
        round.truncate(budget.available(Instant::now()).min(ROUND).min(if searches > 0 {
            searches
        } else {
            usize::MAX
        }));
        if round.is_empty() {
            return;
        }
        budget.spend(round.len());
        counters.lookups.inc_by(round.len() as u64);
        let times: Vec<At> = round.iter().map(|(question, query)| query.at(question.time())).collect();
        let answers = client.lookups(broker, &times, deadline).await;
        let now = wall_clock();
        answered |= answers.iter().any(Result::is_ok);
        for ((question, query), answer) in round.into_iter().zip(answers) {
            match (answer, question) {
                (Ok(found), Question::Age { at, .. }) => query.log.learn_lookup(at, found, now),
                (Ok(found), Question::Silence { window_start }) => {
                    query.log.learn_silence(window_start, found);
                    query.silence_lookup = None;
                }
                (Err(error), _) => {
                    query.failed = true;
                    // Running out of time while making progress is how a large search is spread out.
                    if !(answered && is_timeout(&error)) {
                        failures.add(Stage::Timestamps, Some(broker), Some(query.topic), error);
                    }
                }
            }
        }
    }
}

/// The smallest lag first, since that is where nothing may be left to deliver.
async fn read_records(
    client: &impl Client,
    queries: &mut [PartitionQuery<'_>],
    budget: &mut Budget,
    counters: &Counters,
    now: Moment,
    deadline: Instant,
    failures: &mut Failures,
) {
    let mut answered = false;
    while Instant::now() < deadline {
        let open = queries.iter_mut().filter(|query| !query.failed);
        let mut round: Vec<(RecordRead, &mut PartitionQuery<'_>)> =
            open.filter_map(|query| Some((query.log.next_read(now)?, query))).collect();
        round.sort_by_key(|(read, _)| read.lag);
        round.truncate(READS_AT_ONCE);
        let allowance = budget.available(Instant::now());
        if round.is_empty() || allowance == 0 {
            return;
        }
        let offsets: Vec<At> = round.iter().map(|(read, query)| query.at(read.offset)).collect();
        let (answers, bytes) = client.first_records(&offsets, allowance as u64, deadline).await;
        budget.spend(bytes as usize);
        counters.record_reads.inc_by(offsets.len() as u64);
        counters.record_bytes.inc_by(bytes);
        answered |= answers.iter().any(Result::is_ok);
        for ((RecordRead { offset, .. }, query), answer) in round.into_iter().zip(answers) {
            query.failed = answer.is_err();
            if !(answered && answer.as_ref().is_err_and(is_timeout)) {
                query.log.learn_read(offset, noted(answer, Stage::Records, None, query.topic, failures), now);
            }
        }
    }
}

fn is_timeout(error: &Error) -> bool {
    error.kind == ErrorKind::Timeout
}

fn noted<T>(
    answer: Result<T>,
    stage: Stage,
    broker: Option<BrokerId>,
    topic: &Name,
    failures: &mut Failures,
) -> Option<T> {
    answer.map_err(|error| failures.add(stage, broker, Some(topic), error)).ok()
}
