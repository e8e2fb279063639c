//! When retention reaches a group's unread records.
//!
//! Kafka deletes whole segments, and looks for them only now and then. So every time here is the earliest possible.

use super::ageing::AgeHistory;
use super::flow::{self, Flow, Trend};
use crate::assess::age::TopicHistory;
use crate::assess::history::GroupTopicHistory;
use crate::assess::record_sizes::UnreadSize;
use crate::assess::storage::StartTrend;
use crate::assess::thresholds::{LONGEST_FORECAST, MOST_UNEVEN, NEARLY_LEVEL};
use crate::model::{Deadline, LossForecast, Millis, Moment, PartitionLag, Position, RetentionLimit, TopicLag};

/// One limit on one partition. Times are in seconds.
#[derive(Clone, Copy)]
struct Outlook {
    limit: RetentionLimit,
    /// If nothing more is read.
    headroom: Option<f64>,
    time_to_loss: Option<f64>,
}

/// How the age of a partition's oldest unread record will change. Times are in seconds.
#[derive(Clone, Copy)]
struct Ageing {
    age: f64,
    /// The seconds of the log that are read in a second, while the records that are there now are read.
    pace: f64,
    /// How long that takes.
    backlog_time: f64,
    /// The age that is gained in each second after that.
    later_gain: Option<f64>,
}

/// Adds the lag in bytes, the headroom and the time to loss. Call it once the partitions have their status.
/// `is_running` tells whether anything shows that the group has a consumer.
pub fn add_to(
    lag: &mut TopicLag,
    kept: &GroupTopicHistory,
    ages: &mut Option<Box<AgeHistory>>,
    topic: &TopicHistory,
    is_running: bool,
    now: Moment,
) {
    let settings = topic.settings;
    let record_size = |partition: &PartitionLag| {
        topic.storage.unread_size(partition).filter(|_| settings.is_none_or(|it| it.keeps_all_on_disk()))
    };
    if !topic.storage.sizes.is_empty() {
        let bytes = |it: &PartitionLag| if it.readable_lag()? == 0 { Some(0.0) } else { Some(record_size(it)?.unread) };
        lag.lag_bytes = lag.partitions.iter().map(bytes).sum::<Option<f64>>().map(|bytes| bytes.round() as i64);
    }
    let highest_pace = follow_ages(lag, kept, ages);
    let (retention, retention_bytes) = settings.map_or((None, None), |it| (it.retention, it.retention_bytes));
    let by_age = lag.max_age().filter(|&age| age > 0).zip(retention);
    if let Some((age, retention)) = by_age {
        let headroom = Deadline { left: retention - age, limit: RetentionLimit::Time };
        lag.notes.edit(|notes| notes.retention_headroom = Some(headroom));
    }

    let start_trend = |partition: &PartitionLag| {
        topic
            .storage
            .start_trend(partition.partition as usize, now)
            .filter(|_| topic.has_unknown_limit() && !kept.purges())
    };
    let needs_rates = kept.along(lag).any(|(partition, history)| {
        history.is_waiting()
            && (history.position == Position::Trailing
                || flow::has_stopped(partition, history)
                || retention_bytes.is_some()
                || start_trend(partition).is_some())
    });
    if !needs_rates || lag.unknown_partitions() > 0 {
        return;
    }
    let mut outlooks = Vec::new();
    let mut ageings = Vec::new();
    let mut bytes_in_time = Vec::new();
    let flows = flow::of_partitions(lag, kept, now);
    for ((partition, history), flow) in kept.along(lag).zip(flows) {
        if !partition.has_unread() {
            continue;
        }
        if let Some((retention, ageing)) = retention.zip(Ageing::of(partition, flow, highest_pace)) {
            outlooks.push(by_time(ageing, flow.trend, retention as f64 / 1000.0));
            ageings.push(ageing);
        }
        outlooks.extend(start_trend(partition).and_then(|trend| by_movement(partition, flow, trend)));
        if let Some((limit, size)) = retention_bytes.zip(record_size(partition)) {
            let log = topic.storage.sizes.of(partition.partition as usize);
            let is_overfull = settings.zip(log).is_some_and(|(settings, log)| settings.is_overfull(log.bytes));
            let size = if size.is_rough && is_overfull { at_worst(size, limit) } else { size };
            outlooks.push(by_size(flow, size, limit, is_running && history.keeps_pace()));
            bytes_in_time.push((size.unread, bytes_gained(flow, size).max(0.0)));
        }
    }
    let headrooms =
        outlooks.iter().filter(|it| it.limit != RetentionLimit::Time).filter_map(|it| it.deadline(it.headroom));
    let headroom = headrooms.chain(lag.notes.retention_headroom).min_by_key(|deadline| deadline.left);

    let losses = || outlooks.iter().filter_map(|it| it.deadline(it.time_to_loss.map(|time| time.max(0.0))));
    let forecast = losses().min_by_key(|deadline| deadline.left).map(|deadline| {
        let until = deadline.left + LossForecast::TIME_GAINED;
        let is_hit = |limit: RetentionLimit| losses().any(|it| it.limit == limit && it.left < until);
        let bytes_by_then =
            bytes_in_time.iter().map(|(unread, gained)| (unread + gained * until as f64 / 1000.0) as i64);
        let age_by_then = ageings.iter().map(|ageing| (1000.0 * ageing.highest_age(until as f64 / 1000.0)) as Millis);
        Box::new(LossForecast {
            deadline,
            enough_time: age_by_then.max().max(retention).filter(|_| is_hit(RetentionLimit::Time)),
            enough_bytes: bytes_by_then.max().max(retention_bytes).filter(|_| is_hit(RetentionLimit::Size)),
        })
    });
    lag.notes.edit(|notes| {
        notes.retention_headroom = headroom;
        notes.loss_forecast = forecast;
    });
}

impl Outlook {
    fn deadline(&self, seconds: Option<f64>) -> Option<Deadline> {
        let seconds = seconds.filter(|seconds| is_foreseeable(*seconds))?;
        Some(Deadline { left: (1000.0 * seconds) as Millis, limit: self.limit })
    }
}

fn is_foreseeable(seconds: f64) -> bool {
    1000.0 * seconds.abs() < LONGEST_FORECAST as f64
}

/// The most seconds of the log that the group can have covered in a second.
fn follow_ages(lag: &TopicLag, kept: &GroupTopicHistory, ages: &mut Option<Box<AgeHistory>>) -> Option<f64> {
    let has_stopped = || kept.along(lag).any(|(partition, history)| flow::has_stopped(partition, history));
    if kept.news.has_jumped || kept.commits.iter().all(|it| it.position != Position::Trailing) || has_stopped() {
        *ages = None;
        return None;
    }
    let age = lag.partitions.iter().filter_map(PartitionLag::age).max_by_key(|age| age.likely)?;
    let sample = kept.trend.as_ref().filter(|_| kept.news.is_whole && kept.rhythm.period > 0)?.series.latest;
    ages.get_or_insert_with(|| Box::new(AgeHistory::new(sample, age))).observe(sample, age, kept.rhythm.period)
}

impl Ageing {
    /// The group first reads the records that are there, and then those that are yet to be written.
    fn of(partition: &PartitionLag, flow: Flow, highest_pace: Option<f64>) -> Option<Self> {
        let highest_pace = highest_pace.unwrap_or(f64::INFINITY);
        // The unread records may have come in one burst, which only the pace that is seen can show.
        let pace = flow::density(partition).map_or(0.0, |density| flow.read / density).min(highest_pace);
        Some(Self {
            age: partition.age()?.likely as f64 / 1000.0,
            pace,
            backlog_time: partition.readable_lag()? as f64 / flow.read,
            later_gain: (flow.trend == Trend::FallsBehind).then(|| 1.0 - flow.read / flow.written),
        })
    }

    /// When the age will reach `limit`, which it is below now.
    fn time_to(self, limit: f64) -> Option<f64> {
        let loses_ground = self.pace < if self.later_gain.is_some() { 1.0 } else { NEARLY_LEVEL };
        let in_backlog = loses_ground.then(|| (limit - self.age) / (1.0 - self.pace));
        let later = self.later_gain.map(|gain| self.backlog_time + (limit - self.backlog_time).max(0.0) / gain);
        in_backlog.filter(|&time| time <= self.backlog_time).or(later)
    }

    /// The highest that the age gets within this time.
    fn highest_age(self, time: f64) -> f64 {
        let in_backlog = self.age + time.min(self.backlog_time) * (1.0 - self.pace).max(0.0);
        let later = self.later_gain.filter(|_| time > self.backlog_time);
        later.map_or(0.0, |gain| self.backlog_time + (time - self.backlog_time) * gain).max(in_backlog)
    }
}

fn by_time(ageing: Ageing, trend: Trend, retention: f64) -> Outlook {
    let headroom = retention - ageing.age;
    let time_to_loss = match trend {
        Trend::KeepsUp => None,
        Trend::Stopped => Some(headroom),
        _ if headroom <= 0.0 => Some(0.0),
        Trend::Trails | Trend::FallsBehind => ageing.time_to(retention),
    };
    Outlook { limit: RetentionLimit::Time, headroom: Some(headroom), time_to_loss }
}

/// For a log of which Kafka is about to delete a part, when it is not known how its bytes are spread.
fn at_worst(size: UnreadSize, limit: i64) -> UnreadSize {
    let may_fill_the_limit = MOST_UNEVEN * size.unread >= limit as f64;
    UnreadSize { unread: if may_fill_the_limit { size.unread.max(limit as f64) } else { size.unread }, ..size }
}

/// A record may go once `limit` bytes have been written after it, whether or not more are written then.
fn by_size(flow: Flow, size: UnreadSize, limit: i64, keeps_pace: bool) -> Outlook {
    let room = limit as f64 - size.unread;
    let time_at = |per_second: f64| (per_second > 0.0).then(|| room / per_second);
    let overdue = (room <= 0.0).then_some(0.0);
    let loses_ground = matches!(flow.trend, Trend::FallsBehind | Trend::Stopped);
    Outlook {
        limit: RetentionLimit::Size,
        headroom: time_at(flow.written * size.at_end).filter(|&time| is_foreseeable(time)).or(overdue),
        time_to_loss: overdue.filter(|_| !keeps_pace).or(time_at(bytes_gained(flow, size)).filter(|_| loses_ground)),
    }
}

/// How much the unread bytes grow in a second.
fn bytes_gained(flow: Flow, size: UnreadSize) -> f64 {
    // If the new records are smaller, that helps only once the old ones have been read.
    flow.written * size.at_end - flow.read * size.at_commit.min(size.at_end)
}

fn by_movement(partition: &PartitionLag, flow: Flow, start: StartTrend) -> Option<Outlook> {
    let distance = partition.commit()? as f64 - start.position;
    let loses_ground = matches!(flow.trend, Trend::FallsBehind | Trend::Stopped) && start.per_second > flow.read;
    Some(Outlook {
        limit: RetentionLimit::Observed,
        headroom: Some(distance / start.per_second),
        time_to_loss: loses_ground.then(|| distance / (start.per_second - flow.read)),
    })
}
