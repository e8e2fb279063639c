//! What is asked once lag in offsets is known: topic ids, settings and sizes, stable offsets, timestamps and records.
//!
//! None of it can make a report incomplete, and what does not finish in time goes on in the next collection.

mod budget;
mod lane;
mod records;
mod search;
mod sizes;
mod steps;
mod topics;
mod transactions;

use std::sync::Mutex;

use futures_util::future::join;
use tokio::time::Instant;

use self::budget::Budgets;
use self::lane::Lane;
use self::sizes::Sizes;
use self::steps::TopicWork;
use self::transactions::Transactions;
use super::Counters;
use super::clock::Clock;
use crate::assess::History;
use crate::config::Effort;
use crate::kafka::{Client, Result};
use crate::model::{BrokerId, Error, ErrorKind, Failures, Lack, Name, Report, ShardRole, Stage, Tier};
use crate::plumbing::sync::lock;

/// When each step must end, as a part of the time for all of them.
const ACCESS_BY: f64 = 0.5;
const SETTINGS_BY: f64 = 0.6;

pub struct Lookups {
    pub clock: Clock,
    pub sizes: Sizes,
    transactions: Transactions,
    effort: Effort,
    budgets: Mutex<Budgets>,
    counters: Counters,
    /// Spreads the questions that any broker can answer.
    turn: usize,
}

impl Lookups {
    pub fn new(effort: Effort, counters: Counters) -> Self {
        Self {
            clock: Clock::new(),
            sizes: Sizes::default(),
            transactions: Transactions::default(),
            effort,
            budgets: Mutex::new(Budgets::new(effort.lookups_per_second as f64)),
            counters,
            turn: 0,
        }
    }

    /// Completes a measured report. It stops early once `hurry` ends. Returns whether there was time for everything.
    pub async fn add_to(
        &mut self,
        report: &mut Report,
        history: &mut History,
        client: &impl Client,
        deadline: Instant,
        hurry: impl Future<Output = ()>,
    ) -> bool {
        let (now, began) = (self.clock.now(), Instant::now());
        let by = |share: f64| began + deadline.saturating_duration_since(began).mul_f64(share);
        let mut failures = Failures::default();
        let brokers: Vec<BrokerId> =
            report.brokers.iter().map(|broker| broker.id).filter(|&id| !report.failures.timed_out(id)).collect();
        self.turn += 1;
        let any_broker = brokers.get(self.turn % brokers.len().max(1)).copied();

        let names = history.topics_to_identify(report, now.moment);
        let access =
            topics::read_access(client, any_broker, &names, &report.topics, by(ACCESS_BY), &mut failures).await;
        history.observe(report, &access, now);
        let mut had_time = true;
        if let Some(broker) = any_broker {
            lock(&self.budgets).renew(&brokers, began);
            let Self { sizes, transactions, effort, budgets, counters, .. } = &mut *self;
            let wants_sizes = effort.read_sizes && sizes.are_due(history.sizes_shelf_life());
            let (mut log_dirs, mut size_failures) = (None, Failures::default());
            let mut open_transactions = Vec::new();
            let read_extras = async {
                if wants_sizes {
                    log_dirs =
                        Some(sizes.read(client, report, &brokers, by(steps::LOOKUPS_BY), &mut size_failures).await);
                }
                open_transactions = transactions.read(client, report, &brokers, by(steps::LOOKUPS_BY)).await;
            };
            let probes = async {
                let mut work: Vec<TopicWork<'_>> = report
                    .topics
                    .iter()
                    .zip(history.topics())
                    .map(|(topic, history)| TopicWork { topic, history })
                    .collect();
                topics::read_settings(client, broker, &mut work, now.moment, by(SETTINGS_BY), &mut failures).await;
                topics::read_local_starts(client, &brokers, &mut work, now.moment, by(SETTINGS_BY)).await;
                let doubted = work.iter().filter(|work| work.history.settings.is_none_or(|settings| settings.tiered));
                let perhaps_tiered = &doubted.map(|work| &work.topic.name).collect();
                let (local, remote) = work.into_iter().partition(|work| work.history.tier(now.moment) == Tier::Local);
                let (reads_records, is_sharded) = (effort.read_records, report.shard != ShardRole::Only);
                let (brokers, budgets, counters) = (&brokers[..], &*budgets, &*counters);
                let lane = |tier| Lane {
                    client,
                    tier,
                    perhaps_tiered,
                    brokers,
                    budgets,
                    counters,
                    now,
                    deadline,
                    reads_records,
                    is_sharded,
                };
                let (local, remote) = join(lane(Tier::Local).run(local), lane(Tier::Remote).run(remote)).await;
                failures.append(local);
                failures.append(remote);
                topics::read_offsets_retention(client, broker, history, deadline).await;
                Instant::now() < by(steps::LOOKUPS_BY)
            };
            had_time = tokio::select! {
                biased;
                (had_time, ()) = join(probes, read_extras) => had_time,
                () = hurry => false,
            };
            failures.append(size_failures);
            history.learn_transactions(&open_transactions, report);
            log_dirs.into_iter().for_each(|log_dirs| history.learn_sizes(&report.topics, log_dirs));
        }
        report.sizes_lack = match () {
            () if !self.effort.read_sizes => Lack::SwitchedOff,
            () if self.sizes.were_refused => Lack::Denied,
            () => Lack::Pending,
        };
        history.judge(report);
        report.failures.append(failures);
        had_time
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
