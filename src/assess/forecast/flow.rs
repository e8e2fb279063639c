//! How fast one partition is written and read, from its latest commits.

use crate::assess::history::{CommitHistory, GroupTopicHistory};
use crate::assess::rates;
use crate::model::{CommitSample, Millis, Moment, PartitionLag, Position, Progress, Rates, Status, TopicLag};

/// A commit that has waited this long, and for several of its periods, is taken to have stopped.
const STILL_AFTER: Millis = 60_000;
const PERIODS_MISSED: Millis = 3;

/// A partition falls behind only if at least this part of its writes goes unread, and more than a few records.
const LEAST_UNREAD_SHARE: f64 = 0.05;
const LEAST_GROWTH: f64 = 10.0;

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

/// In step with the topic's commits.
pub fn of_partitions(lag: &TopicLag, kept: &GroupTopicHistory, now: Moment) -> Vec<Flow> {
    let span = 2 * kept.rhythm().step;
    let each = lag.partitions.iter().zip(&kept.commits).zip(write_rates(lag, lag.rates.map(|it| it.produced), now));
    each.map(|((partition, history), written)| {
        if has_stopped(partition, history, lag) {
            return Flow { written, read: 0.0, trend: Trend::Stopped };
        }
        let reading = (history.position == Position::Trailing).then(|| of_trailing(partition, history, span, now));
        reading.flatten().unwrap_or(Flow { written, read: written, trend: Trend::KeepsUp })
    })
    .collect()
}

/// The topic's `total` rate, shared among the partitions as their own longer past suggests. On the first sight of a
/// partition, its unread records and their age are all there is to go by.
pub fn write_rates(lag: &TopicLag, total: Option<f64>, now: Moment) -> Vec<f64> {
    let own = |partition: &PartitionLag| {
        let present = Progress { at: now, written: partition.end()?, ..Progress::default() };
        match rates::between(&partition.samples.oldest_first().first()?.progress(), &present) {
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

pub fn has_stopped(partition: &PartitionLag, history: &CommitHistory, lag: &TopicLag) -> bool {
    let longest_pause = STILL_AFTER.max(PERIODS_MISSED * history.habit.period().unwrap_or(0));
    // Consumers take partitions in turn, so one may wait while others are read.
    let others_are_read = lag.rates.is_some_and(|rates| rates.consumed > 0.0);
    match partition.status {
        _ if history.waiting_since().is_none() => false,
        Some(Status::Stop | Status::Stall) => true,
        Some(Status::Warn) if !history.has_moved() => true,
        _ => history.waited() > longest_pause && !others_are_read,
    }
}

/// Over about `span` where that is enough to show growth, and else over all that is known.
fn of_trailing(partition: &PartitionLag, history: &CommitHistory, span: Millis, now: Moment) -> Option<Flow> {
    let (samples, period) = (partition.samples.oldest_first(), history.habit.period()?);
    // The first sample may be our first sight and not a commit, and a rewind is not reading.
    let first = samples.windows(2).rposition(|pair| pair[1].offset < pair[0].offset).map_or(1, |before| before + 1);
    let (last, earlier) = samples.get(first..)?.split_last()?;
    let last = match now - last.at > 2 * period {
        true => CommitSample { at: now, offset: last.offset, lag: partition.lag()? },
        false => *last,
    };
    let since = |sample: &CommitSample| rates::between(&sample.progress(), &last.progress());
    let all = since(earlier.first()?)?;
    let recent = earlier.iter().rfind(|sample| last.at - sample.at >= span).and_then(since).unwrap_or(all);
    // A commit is seen up to a period late, which makes the lag look greater by what is written in that time.
    let grows = |rates: Rates, noise: Millis| {
        let unread = rates.produced - rates.consumed;
        let growth = unread * rates.over as f64 / 1000.0;
        let is_clear = growth > (rates.produced * noise as f64 / 1000.0).max(LEAST_GROWTH);
        (is_clear && unread > LEAST_UNREAD_SHARE * rates.produced).then_some(rates)
    };
    let slowly = || grows(all, period / 2).filter(|_| partition.in_trouble() && recent.produced > recent.consumed);
    let growth = grows(recent, period).or_else(slowly);
    let Rates { produced, consumed, .. } = growth.unwrap_or(recent);
    Some(Flow {
        written: produced,
        read: consumed,
        trend: if growth.is_some() { Trend::FallsBehind } else { Trend::Trails },
    })
}
