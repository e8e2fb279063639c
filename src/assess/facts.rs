//! The facts about a group that its explanation draws on.

use std::cmp::Reverse;

use crate::model::{
    GroupReport, Member, Millis, Partition, PartitionLag, Point, Rates, Report, Status, TopicLag, TopicSettings,
};

/// What "now" means for rates.
const RECENT: Millis = 60_000;

pub struct GroupFacts<'a> {
    pub report: &'a Report,
    pub group: &'a GroupReport,
    pub now: Millis,
    pub watched: Millis,
    /// Every commit on a topic that exists, the worst first.
    pub partitions: Vec<PartitionView<'a>>,
    /// The last minute or so of the course.
    pub recent: Vec<Point>,
}

pub struct PartitionView<'a> {
    pub topic: &'a TopicLag,
    pub lag: &'a PartitionLag,
    pub log: Option<&'a Partition>,
    pub settings: Option<TopicSettings>,
    pub owner: Option<&'a Member>,
}

impl PartitionView<'_> {
    /// Has lag that is not known to be only markers or deleted records.
    pub fn is_behind(&self) -> bool {
        self.lag.lag() > Some(0) && self.lag.age.is_none_or(|age| age.most > 0)
    }

    pub fn has_moved(&self) -> bool {
        self.lag.samples.show_movement()
    }

    /// The records that an open transaction holds back.
    pub fn unstable(&self) -> i64 {
        self.log.and_then(|log| Some(log.end? - log.stable?.max(self.lag.commit()?))).unwrap_or(0).max(0)
    }

    pub fn name(&self) -> String {
        format!("{}-{}", self.topic.topic, self.lag.partition)
    }
}

impl<'a> GroupFacts<'a> {
    pub fn new(report: &'a Report, group: &'a GroupReport) -> Self {
        let mut partitions = Vec::new();
        for topic in &group.topics {
            let Some(logs) = topic.position.map(|index| &report.topics[index]) else { continue };
            let owners = group.owners(&topic.topic);
            partitions.extend(topic.partitions.iter().map(|lag| PartitionView {
                topic,
                lag,
                log: logs.partition(lag.partition),
                settings: logs.settings,
                owner: owners.get(&lag.partition).copied(),
            }));
        }
        partitions.sort_by_key(|view| {
            Reverse((Status::severity(view.lag.status), view.lag.age.map(|age| age.likely / 1000), view.lag.lag()))
        });
        let now = report.observed_at;
        let recent = recent(&group.points(now), now);
        Self { report, group, now, watched: now - group.watched_since.unwrap_or(now), partitions, recent }
    }

    /// The partitions that are not OK; or if all are, those that are behind.
    pub fn suspects(&self) -> Vec<&PartitionView<'a>> {
        let any_trouble = self.partitions.iter().any(|view| view.lag.in_trouble());
        self.partitions
            .iter()
            .filter(|view| if any_trouble { view.lag.in_trouble() } else { view.is_behind() })
            .collect()
    }

    /// With the time that they cover.
    pub fn rates(&self) -> Option<(Rates, Millis)> {
        Some((Rates::over(&self.recent)?, self.recent.last()?.at - self.recent.first()?.at))
    }

    /// Lag at the start of the recent course, if it has risen since by more than the timing of commits explains.
    pub fn grew_from(&self) -> Option<i64> {
        let (Rates { produced, consumed }, span) = self.rates()?;
        let seconds_gained = (1.0 - consumed / produced) * span as f64 / 1000.0;
        (produced > 1.2 * consumed && seconds_gained > 2.0).then_some(self.recent.first()?.totals?.lag)
    }

    /// When the last of the topics that matter will have caught up.
    pub fn catch_up(&self) -> Option<Millis> {
        let troubled = self.group.topics.iter().filter(|topic| topic.cause.is_some());
        troubled.map(|topic| topic.catch_up).collect::<Option<Vec<_>>>()?;
        self.group.topics.iter().filter_map(|topic| topic.catch_up).max()
    }

    pub fn headroom(&self) -> Option<(&'a TopicLag, Millis)> {
        self.group
            .topics
            .iter()
            .filter_map(|topic| Some((topic, topic.retention_headroom?)))
            .min_by_key(|&(_, headroom)| headroom)
    }
}

/// Lag rises between any two commits, so while commits keep coming this runs from one to another.
fn recent(points: &[Point], now: Millis) -> Vec<Point> {
    let points = Point::comparable(points);
    let points = &points[points.partition_point(|point| point.at < now - RECENT).saturating_sub(1)..];
    let committed = |point: &Point| point.totals.map(|totals| totals.committed);
    let commits: Vec<Point> =
        points.windows(2).filter(|pair| committed(&pair[0]) != committed(&pair[1])).map(|pair| pair[1]).collect();
    let rhythm = commits.windows(2).map(|pair| pair[1].at - pair[0].at).max();
    match rhythm.zip(commits.last()) {
        Some((rhythm, last)) if now - last.at < 2 * rhythm => commits,
        _ => points.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Totals;

    /// Seen every second for twelve, while 100 records a second are written and commits come every five.
    fn grew(phase: i64, read_per_second: i64) -> bool {
        let point = |second: i64| {
            let committed = (second + phase) / 5 * 5 * read_per_second;
            Point {
                at: second * 1000,
                totals: Some(Totals { lag: (second + phase) * 100 - committed, committed, partitions: 1 }),
            }
        };
        let chart = (0..12).map(point).collect();
        let group = GroupReport { chart, totals: point(12).totals, ..GroupReport::default() };
        GroupFacts::new(&Report { observed_at: 12_000, ..Report::default() }, &group).grew_from().is_some()
    }

    #[test]
    fn a_short_look_tells_falling_behind_from_the_sawtooth_of_commits() {
        for phase in 0..5 {
            assert_eq!([100, 50, 0].map(|read| grew(phase, read)), [false, true, true], "{phase}");
        }
    }
}
