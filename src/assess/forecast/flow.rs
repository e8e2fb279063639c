//! How fast one partition is written and read, from its latest commits.

use crate::assess::evidence::pace::Pace;
use crate::assess::history::{CommitHistory, GroupTopicHistory, Rhythm};
use crate::model::{Moment, PartitionLag, Progress, Rates, Status, TopicLag};

/// In records a second.
#[derive(Clone, Copy, Debug, Default)]
pub struct Flow {
    pub written: f64,
    pub read: f64,
    pub trend: Trend,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Trend {
    #[default]
    KeepsUp,
    /// It is behind, and its lag does not clearly grow.
    Trails,
    FallsBehind,
    Stopped,
}

/// One for each of the topic's partitions, in their order.
pub fn of_partitions(lag: &TopicLag, kept: &GroupTopicHistory, now: Moment) -> Vec<Flow> {
    let each = kept.along(lag).zip(write_rates(lag, lag.rates.map(|it| it.produced), now));
    let flow = |((partition, history), written)| match has_stopped(partition, history) {
        true => Flow { written, read: 0.0, trend: Trend::Stopped },
        false => of_trailing(history, kept.rhythm).unwrap_or(Flow { written, read: written, trend: Trend::KeepsUp }),
    };
    each.map(flow).collect()
}

/// The topic's `total` rate, shared among the partitions as their own longer past suggests. On the first sight of a
/// partition, its unread records and their age are all there is to go by.
pub fn write_rates(lag: &TopicLag, total: Option<f64>, now: Moment) -> Vec<f64> {
    let own = |partition: &PartitionLag| {
        let present = Progress { at: now, written: partition.end()?, ..Progress::default() };
        match present.rates_since(&lag.samples(partition).oldest_first().first()?.progress()) {
            Some(rates) => Some(rates.produced.max(0.0)),
            None => density(partition),
        }
    };
    let each: Vec<f64> = lag.partitions.iter().map(|partition| own(partition).unwrap_or(0.0)).collect();
    let Some(total) = total else { return each };
    let (sum, count) = (each.iter().sum::<f64>(), each.len() as f64);
    let committed = total * count / (count + lag.uncommitted_partitions as f64);
    each.iter().map(|rate| committed * if sum > 0.0 { rate / sum } else { 1.0 / count }).collect()
}

/// The records a second at which the unread ones were written.
pub fn density(partition: &PartitionLag) -> Option<f64> {
    let age = partition.age().filter(|age| age.likely > 0)?;
    Some(1000.0 * partition.readable_lag()? as f64 / age.likely as f64)
}

pub fn has_stopped(partition: &PartitionLag, history: &CommitHistory) -> bool {
    let is_late_and_still = history.is_waiting() && partition.status == Some(Status::Warn) && !history.has_moved();
    history.pace >= Pace::Halted || is_late_and_still
}

fn of_trailing(history: &CommitHistory, rhythm: Rhythm) -> Option<Flow> {
    let trend = history.trend.as_ref()?;
    let flow = |rates: Rates, trend: Trend| Flow { written: rates.produced, read: rates.consumed, trend };
    match &trend.rise {
        Some(rise) => Some(flow(rise.rates, Trend::FallsBehind)),
        None => Some(flow(trend.series.rates(rhythm)?, Trend::Trails)),
    }
}
