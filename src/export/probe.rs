//! The metrics of `lagscope probe`.

use std::collections::BTreeMap;
use std::sync::Mutex;

use prometheus::core::Collector;
use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry};

use crate::model::probe::{Outcome, Problem, Standing};
use crate::model::{BrokerId, Millis};
use crate::plumbing::sync::lock;

pub struct ProbeMetrics {
    registry: Registry,
    up: IntGauge,
    problems: IntGaugeVec,
    covered: IntGaugeVec,
    sent: IntCounterVec,
    acknowledged: IntCounterVec,
    failed: IntCounterVec,
    received: IntCounterVec,
    late: IntCounterVec,
    lost: IntCounterVec,
    commits: IntCounterVec,
    failed_commits: IntCounterVec,
    produce_time: HistogramVec,
    round_trip_time: HistogramVec,
    commit_time: HistogramVec,
    /// Those that have series. A scrape waits while they are replaced.
    brokers: Mutex<Vec<String>>,
}

fn registered<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> prometheus::Result<C> {
    registry.register(Box::new(collector.clone())).map(|()| collector)
}

impl ProbeMetrics {
    pub fn new(mut labels: BTreeMap<String, String>) -> prometheus::Result<Self> {
        // Prometheus rejects the whole page if a series repeats a label.
        labels.retain(|name, _| !["broker", "problem", "role", "le"].contains(&name.as_str()));
        let registry = Registry::new();
        let options = |name: &str, help: &str| {
            Opts::new(name, help).namespace("kafka_probe").const_labels(labels.clone().into_iter().collect())
        };
        let counter = |name, help| registered(&registry, IntCounterVec::new(options(name, help), &["broker"])?);
        let gauge =
            |name, help, label| registered(&registry, IntGaugeVec::new(options(name, help), &["broker", label])?);
        let histogram = |name, help| {
            // kminion's, so that its dashboards work.
            let buckets = prometheus::exponential_buckets(0.005, 2.0, 13)?;
            registered(
                &registry,
                HistogramVec::new(HistogramOpts::from(options(name, help)).buckets(buckets), &["broker"])?,
            )
        };
        let up = options("up", "1 if a broker answers and a partition of the topic has a leader, else 0.");
        Ok(Self {
            up: registered(&registry, IntGauge::with_opts(up)?)?,
            problems: gauge(
                "broker_failing",
                "1 while the broker is at fault, else 0; problem is unreachable, produce, fetch or commit.",
                "problem",
            )?,
            covered: gauge(
                "broker_covered",
                "1 if the probe tests the broker as a leader, or as a coordinator, else 0.",
                "role",
            )?,
            sent: counter("records_sent_total", "Records that were handed to the producer.")?,
            acknowledged: counter("records_acknowledged_total", "Records that all replicas in sync have taken.")?,
            failed: counter("records_failed_total", "Records that were refused, or not acknowledged in time.")?,
            received: counter("records_received_total", "Records that came back, however late.")?,
            late: counter("records_late_total", "Records that took longer than --late-after to come back.")?,
            lost: counter("records_lost_total", "Records that were acknowledged, and will never come back.")?,
            commits: counter("commits_total", "Commits that have ended, well or badly.")?,
            failed_commits: counter("commits_failed_total", "Commits that were refused, or not answered in time.")?,
            produce_time: histogram("produce_seconds", "From sending a record until it is acknowledged.")?,
            round_trip_time: histogram("round_trip_seconds", "From sending a record until it is back.")?,
            commit_time: histogram("commit_seconds", "How long the commits that were taken took.")?,
            brokers: Mutex::default(),
            registry,
        })
    }

    pub fn count(&self, broker: BrokerId, outcome: Outcome) {
        let broker = &[broker.to_string()];
        let count = |counter: &IntCounterVec| counter.with_label_values(broker).inc();
        let time = |counter: &IntCounterVec, histogram: &HistogramVec, took: Millis| {
            count(counter);
            histogram.with_label_values(broker).observe(took as f64 / 1000.0);
        };
        match outcome {
            Outcome::Sent => count(&self.sent),
            Outcome::Acknowledged(took) => time(&self.acknowledged, &self.produce_time, took),
            Outcome::Failed => count(&self.failed),
            Outcome::Received(took) => time(&self.received, &self.round_trip_time, took),
            Outcome::Late => count(&self.late),
            Outcome::Lost => count(&self.lost),
            Outcome::Committed(took) => time(&self.commits, &self.commit_time, took),
            Outcome::CommitFailed => [&self.commits, &self.failed_commits].into_iter().for_each(count),
        }
    }

    pub fn show(&self, is_up: bool, standings: &[Standing]) {
        let Self { sent, acknowledged, failed, received, late, lost, commits, failed_commits, .. } = self;
        let counters = [sent, acknowledged, failed, received, late, lost, commits, failed_commits];
        let histograms = [&self.produce_time, &self.round_trip_time, &self.commit_time];
        let mut brokers = lock(&self.brokers);
        let earlier = std::mem::replace(&mut *brokers, standings.iter().map(|it| it.broker.to_string()).collect());
        for gone in earlier.iter().filter(|broker| !brokers.contains(broker)) {
            counters.iter().for_each(|counter| drop(counter.remove_label_values(&[gone])));
            histograms.iter().for_each(|histogram| drop(histogram.remove_label_values(&[gone])));
        }
        self.up.set(is_up.into());
        self.problems.reset();
        self.covered.reset();
        for (broker, standing) in brokers.iter().zip(standings) {
            // A series that starts at 0 lets increase() see the first loss.
            counters.iter().for_each(|counter| drop(counter.with_label_values(&[broker])));
            for problem in Problem::ALL.into_iter().filter(|_| is_up) {
                let is_failing = standing.problems.contains(&problem);
                self.problems.with_label_values(&[broker, problem.label()]).set(is_failing.into());
            }
            for (role, covered) in [("leader", standing.leads), ("coordinator", standing.coordinates)] {
                covered.into_iter().for_each(|it| self.covered.with_label_values(&[broker, role]).set(it.into()));
            }
        }
    }

    /// With the metrics of the process.
    pub fn page(&self) -> prometheus::Result<String> {
        let _whole = lock(&self.brokers);
        prometheus::TextEncoder::new().encode_to_string(&[self.registry.gather(), prometheus::gather()].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_every_family() {
        const HEADING: &str = "| Name, after `kafka_probe_` | Labels | Meaning |\n|---|---|---|\n";
        let metrics = ProbeMetrics::new(BTreeMap::new()).unwrap();
        metrics.show(true, &[Standing { leads: Some(true), ..Standing::default() }]);
        for outcome in [Outcome::Acknowledged(1), Outcome::Received(1), Outcome::Committed(1)] {
            metrics.count(0, outcome);
        }
        let row = |family: prometheus::proto::MetricFamily| {
            let labels: Vec<_> =
                family.get_metric()[0].get_label().iter().map(|it| format!("`{}`", it.name())).collect();
            format!("| `{}` | {} | {} |\n", &family.name()["kafka_probe_".len()..], labels.join(", "), family.help())
        };
        let rows: String = metrics.registry.gather().into_iter().map(row).collect();
        crate::manual::assert_table("docs/probe.md", HEADING, &format!("{HEADING}{rows}"));
    }
}
