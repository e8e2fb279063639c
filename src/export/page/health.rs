//! The card that says how well a cluster can be read.

use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::ClusterView;
use crate::export::words::{clock, counted, some_of};
use crate::model::{Report, Timestamp};

const FAILURES_SHOWN: usize = 3;

/// From the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Reachable,
    Warned,
    SourceAway,
    PartlyUnreadable,
    Unread,
    Unreachable,
}

#[derive(Deserialize, Serialize)]
pub struct Health {
    pub cluster: String,
    state: State,
    brokers: usize,
    topics: usize,
    as_of: Option<Timestamp>,
    sources: Option<String>,
    remarks: Vec<String>,
}

impl Health {
    pub fn of(view: &ClusterView<'_>) -> Self {
        let report = view.report.as_deref();
        let topics = report.iter().flat_map(|report| &report.topics);
        let sources = || report.into_iter().flat_map(Report::reported_sources).map(|it| it.source.id.subject());
        let notices = report.iter().flat_map(|report| &report.notices).map(|notice| format!("Warning: {notice}."));
        let failures = report.iter().flat_map(|report| report.failures.iter()).take(FAILURES_SHOWN);
        Self {
            cluster: view.name.into(),
            state: report.map_or(State::Unread, state),
            brokers: report.map_or(0, |report| report.brokers.len()),
            topics: topics.filter(|topic| !topic.is_internal() && !topic.is_borrowed).count(),
            as_of: report.map(|report| report.observed.wall),
            sources: sources().next().map(|_| some_of(sources())),
            remarks: notices.chain(failures.map(|failure| format!("lagscope {failure}."))).collect(),
        }
    }

    /// Adds what another shard sees of the same cluster.
    pub fn add(&mut self, mut other: Self) {
        self.state = self.state.max(other.state);
        self.brokers = self.brokers.max(other.brokers);
        self.topics += other.topics;
        self.as_of = self.as_of.into_iter().chain(other.as_of).min();
        self.sources = self.sources.take().or(other.sources);
        other.remarks.retain(|remark| !self.remarks.contains(remark));
        self.remarks.extend(other.remarks);
    }

    pub fn is_unreachable(&self) -> bool {
        self.state == State::Unreachable
    }

    pub fn card(&self) -> Markup {
        let (class, words) = match self.state {
            State::Unread => ("none", "? still being read"),
            State::Unreachable => ("err", "✕ unreachable"),
            State::PartlyUnreadable => ("warn", "▲ partly unreadable"),
            State::SourceAway => ("warn", "▲ a source is away"),
            State::Warned => ("warn", "▲ reachable, with a warning"),
            State::Reachable => ("ok", "✓ reachable"),
        };
        html! {
            section.card {
                h2 { "Cluster " (self.cluster) " " span.badge.(class) { (words) } }
                @if let Some(as_of) = self.as_of {
                    p.quiet {
                        @if self.brokers > 0 { (counted(self.brokers, "broker")) " · " (counted(self.topics, "topic")) " · " }
                        "as of " (clock(as_of))
                    }
                }
                @if let Some(sources) = &self.sources { p.quiet { "Sources: " (sources) } }
                @for remark in &self.remarks { p { (remark) } }
            }
        }
    }
}

fn state(report: &Report) -> State {
    match () {
        () if !report.kafka_up() => State::Unreachable,
        () if !report.complete => State::PartlyUnreadable,
        () if report.reported_sources().any(|it| it.source.is_up() == Some(false)) => State::SourceAway,
        () if !report.notices.is_empty() => State::Warned,
        () => State::Reachable,
    }
}
