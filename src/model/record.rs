//! An incident as it is listed, stored and sent. These records are a stored format, and JSON that users read.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::explanation::{EventView, Explanation, SharedCauseView};
use super::{AlarmKind, Cause, Name, Now, Point, Report, SharedKind, Timestamp};

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum IncidentKind {
    /// Of one group on one topic.
    #[default]
    Group,
    /// It stands for others.
    Parent,
    Alarm,
}

impl IncidentKind {
    pub const ALL: [Self; 3] = [Self::Group, Self::Parent, Self::Alarm];

    pub fn label(self) -> &'static str {
        match self {
            Self::Group => "group",
            Self::Parent => "parent",
            Self::Alarm => "alarm",
        }
    }
}

/// All that an incident can have.
pub fn causes() -> impl Iterator<Item = &'static str> {
    let shared = SharedKind::ALL.map(SharedKind::label).into_iter();
    shared.chain(Cause::ALL.map(Cause::label)).chain(AlarmKind::ALL.map(AlarmKind::label))
}

/// Times are in RFC 3339.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct IncidentRecord {
    pub id: Name,
    /// The same for each incident about the same thing.
    pub key: Name,
    pub kind: IncidentKind,
    /// The id of the one that it is listed under.
    pub parent: Option<Name>,
    pub cluster: Name,
    /// `None` unless it is about exactly one.
    pub group: Option<String>,
    /// Of a parent. Sorted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    pub topic: Option<String>,
    /// Of a shared cause or an alarm.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// The members that had its worst partitions.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owners: Vec<String>,
    /// The worst that it had.
    pub status: Name,
    /// The last that it had.
    pub cause: Name,
    pub labels: BTreeMap<String, String>,
    /// `None` if the trouble began before the watching did.
    pub onset: Option<String>,
    /// If nobody was looking then, it began between this and the onset.
    pub earliest_onset: Option<String>,
    pub opened: Name,
    pub closed: Option<String>,
    /// The label of an [`Ending`](super::Ending).
    pub ending: Option<String>,
    pub peak_lag: i64,
    pub skipped_offsets: i64,
    pub reset_offsets: i64,
    pub summary: String,
}

impl IncidentRecord {
    pub fn since(&self) -> &str {
        self.earliest_onset.as_deref().or(self.onset.as_deref()).unwrap_or(&self.opened)
    }

    pub fn all_groups(&self) -> impl Iterator<Item = &str> {
        self.groups.iter().chain(self.group.iter().filter(|_| self.groups.is_empty())).map(String::as_str)
    }

    pub fn shared_cause(&self) -> Option<SharedCauseView> {
        let subject = self.subject.clone().filter(|_| self.kind == IncidentKind::Parent)?;
        Some(SharedCauseView { kind: self.cause.to_string(), subject })
    }

    /// It is neither an alarm nor the parent of some.
    pub fn is_about_lag(&self) -> bool {
        AlarmKind::parse(&self.cause).is_none()
    }

    /// An open one is saved only now and then. `report` is the latest of its cluster.
    pub fn update_peak(&mut self, report: &Report) {
        let lags = self.all_groups().filter_map(|name| report.present_or_absent_group(name)).flat_map(|it| &it.topics);
        let own = lags.filter(|lag| self.topic.as_ref().is_none_or(|topic| lag.topic == topic));
        let peak = own.filter_map(|lag| Some(lag.notes.incident.as_ref()?.peak_lag)).fold(0, i64::saturating_add);
        if self.closed.is_none() && self.is_about_lag() {
            self.peak_lag = self.peak_lag.max(peak);
        }
    }
}

/// An incident, and some of the children that it has.
#[derive(Debug, Deserialize, Serialize)]
pub struct Family {
    pub record: IncidentRecord,
    pub children: Vec<IncidentRecord>,
    pub count: usize,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Details {
    /// The last one from before the recovery began.
    pub explanation: Option<Explanation>,
    pub events: Vec<EventView>,
    pub chart: Vec<ChartPoint>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct WholeIncident {
    #[serde(flatten)]
    pub record: IncidentRecord,
    #[serde(flatten)]
    pub details: Details,
}

/// The time in milliseconds, the lag, and the records written and read per second.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct ChartPoint(pub Timestamp, pub Option<i64>, pub Option<f32>, pub Option<f32>);

impl ChartPoint {
    /// A point without values stands for the time between two others, if most of that was blind.
    pub fn along(points: &[Point], now: Now) -> Vec<Self> {
        let mut chart = Vec::new();
        for (index, (point, rates)) in points.iter().zip(Point::rates_along(points)).enumerate() {
            let (at, earlier) = (now.wall_at(point.progress.at), points[index.saturating_sub(1)].progress);
            if 2 * point.progress.watched_since(&earlier) < point.progress.at - earlier.at {
                chart.push(Self(at - 1, None, None, None));
            }
            let (produced, consumed) = rates.map(|rates| (rates.produced as f32, rates.consumed as f32)).unzip();
            chart.push(Self(at, point.lag, produced, consumed));
        }
        chart
    }
}

const MOST_POINTS: usize = 120;
/// The time of day of a point comes out a little different in each report.
const SAME_POINT: Timestamp = 50;
const MOST_EVENTS: usize = 100;

impl Details {
    pub fn is_empty(&self) -> bool {
        self.explanation.is_none() && self.events.is_empty() && self.chart.is_empty()
    }

    /// A report has only the latest events and the last hour of its chart, so earlier ones are kept from before.
    pub fn add(&mut self, newer: Self) {
        self.explanation = newer.explanation.or(self.explanation.take());
        self.events.retain(|old| !newer.events.iter().any(|new| (&new.time, &new.kind) == (&old.time, &old.kind)));
        self.events.extend(newer.events);
        self.events.sort_by(|a, b| a.time.cmp(&b.time));
        // The first events tell how it began, and the last how it ended.
        if self.events.len() > MOST_EVENTS {
            self.events.drain(MOST_EVENTS / 2..self.events.len() - MOST_EVENTS / 2);
        }

        let known_until = self.chart.last().map_or(Timestamp::MIN, |last| last.0 + SAME_POINT);
        self.chart.extend(newer.chart.into_iter().filter(|point| point.0 > known_until));
        if let [first, .., last] = self.chart[..]
            && self.chart.len() > MOST_POINTS
        {
            let step = (last.0 - first.0) / MOST_POINTS as i64;
            let peak = self.chart.iter().max_by_key(|point| point.1).map_or(0, |point| point.0);
            self.chart.dedup_by(|next, kept| {
                next.0 - kept.0 <= step && next.1.is_some() == kept.1.is_some() && ![peak, last.0].contains(&next.0)
            });
            // Only a great many gaps can leave more.
            self.chart.drain(1..self.chart.len().saturating_sub(2 * MOST_POINTS).max(1));
        }
    }
}

/// Which incidents to list.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub cluster: Option<String>,
    pub group: Option<String>,
    pub topic: Option<String>,
    /// Its own, or its parent's.
    pub cause: Option<String>,
    /// Those that were open at this time or later.
    pub since: Option<Timestamp>,
    /// Those that had begun by this time.
    pub until: Option<Timestamp>,
    /// Each as its name and value.
    pub labels: Vec<(String, String)>,
    /// Each must be somewhere in what a list shows.
    pub words: Vec<String>,
    /// `None` is all.
    pub kind: Option<IncidentKind>,
    /// Those that have ever had this parent.
    pub parent: Option<String>,
    pub skip: usize,
    pub limit: usize,
}

impl Query {
    pub const DEFAULT_LIMIT: usize = 100;
    pub const MOST: usize = 10_000;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_incident_keeps_its_beginning_in_a_bounded_chart() {
        let mut details = Details::default();
        for hour in 0..50 {
            let chart = (0..60).map(|minute| ChartPoint((hour * 60 + minute) * 60_000, Some(1), None, None)).collect();
            details.add(Details { chart, ..Details::default() });
        }
        let (first, last) = (details.chart[0].0, details.chart[details.chart.len() - 1].0);
        assert!(
            (first, last) == (0, 2999 * 60_000) && (40..=122).contains(&details.chart.len()),
            "{}",
            details.chart.len()
        );
    }
}
