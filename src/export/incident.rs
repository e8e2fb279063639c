//! An incident as it is listed, stored and sent. These records are a stored format, and JSON that users read.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::explain::{EventView, Explanation};
use crate::assess::rates;
use crate::config::GoDuration;
use crate::model::{Cause, Now, Point, Timestamp};

/// Times are in RFC 3339.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct IncidentRecord {
    pub id: String,
    pub cluster: String,
    pub group: String,
    /// `None` for a group that is missing.
    pub topic: Option<String>,
    /// The worst that it had.
    pub status: String,
    /// The last that it had.
    pub cause: String,
    pub labels: BTreeMap<String, String>,
    /// `None` if the trouble began before the watching did.
    pub onset: Option<String>,
    pub opened: String,
    pub closed: Option<String>,
    /// `recovered`, `deleted`, `expired` or `unwatched`.
    pub ending: Option<String>,
    pub peak_lag: i64,
    pub skipped_offsets: i64,
    pub summary: String,
}

impl IncidentRecord {
    pub fn since(&self) -> &str {
        self.onset.as_deref().unwrap_or(&self.opened)
    }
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
    pub fn along(points: &[Point], now: Now) -> Vec<Self> {
        let each = points.iter().zip(rates::along(points)).map(|(point, rates)| {
            let (produced, consumed) = rates.map(|rates| (rates.produced as f32, rates.consumed as f32)).unzip();
            Self(now.wall_at(point.progress.at), point.lag, produced, consumed)
        });
        each.collect()
    }
}

const MOST_POINTS: usize = 120;
const MOST_EVENTS: usize = 100;

impl Details {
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

        self.chart.retain(|old| newer.chart.first().is_none_or(|new| old.0 < new.0));
        self.chart.extend(newer.chart);
        if let [first, .., last] = self.chart[..]
            && self.chart.len() > MOST_POINTS
        {
            let step = (last.0 - first.0) / MOST_POINTS as i64;
            self.chart.dedup_by(|next, kept| next.0 - kept.0 <= step && next.0 != last.0);
        }
    }
}

/// Which incidents to list.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub cluster: Option<String>,
    pub group: Option<String>,
    pub topic: Option<String>,
    pub cause: Option<String>,
    /// Those that were open at this time or later.
    pub since: Option<Timestamp>,
    /// Each as its name and value.
    pub label: Option<(String, String)>,
    pub limit: usize,
}

impl Query {
    pub const DEFAULT_LIMIT: usize = 100;
    pub const MOST: usize = 10_000;

    /// `parameter` gives the text for a name, as in a URL's query.
    pub fn parse(parameter: impl Fn(&str) -> Option<String>, now: Timestamp) -> Result<Self, String> {
        let given = |name: &str| parameter(name).filter(|text| !text.is_empty());
        let cause = given("cause").map(|cause| cause.trim().to_lowercase().replace([' ', '-'], "_"));
        let causes = Cause::ALL.map(|cause| cause.label());
        if let Some(unknown) = cause.as_ref().filter(|cause| !causes.contains(&cause.as_str())) {
            return Err(format!("there is no cause {unknown:?}; the causes are: {}", causes.join(", ")));
        }
        let label = given("label").map(|pair| {
            pair.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("give a label as NAME=VALUE")
        });
        let limit = given("limit").map(|text| text.parse().ok().filter(|limit| (1..=Self::MOST).contains(limit)));
        Ok(Self {
            cluster: given("cluster"),
            group: given("group"),
            topic: given("topic"),
            cause,
            since: given("since").map(|text| parse_time(&text, now)).transpose()?,
            label: label.transpose()?,
            limit: limit
                .unwrap_or(Some(Self::DEFAULT_LIMIT))
                .ok_or(format!("the limit must be a number from 1 to {}", Self::MOST))?,
        })
    }
}

/// A date or a time, in UTC unless it says otherwise; a time of day, for the last time that it was so; or how long ago.
pub fn parse_time(text: &str, now: Timestamp) -> Result<Timestamp, String> {
    const DAY: i64 = 24 * 3_600_000;
    let plain = text.trim().trim_end_matches(" UTC").trim_end_matches(" ago");
    let in_utc = |time: jiff::civil::DateTime| jiff::tz::TimeZone::UTC.to_timestamp(time).ok();
    let exact = plain.parse().ok().or_else(|| in_utc(plain.parse().ok()?)).map(jiff::Timestamp::as_millisecond);
    let time_of_day = || {
        let time: jiff::civil::Time = plain.parse().ok().filter(|_| plain.contains(':'))?;
        Some(now - (now - time.duration_since(jiff::civil::Time::midnight()).as_millis() as i64).rem_euclid(DAY))
    };
    let ago = || plain.parse::<GoDuration>().ok().map(|ago| now - ago.millis());
    exact.or_else(time_of_day).or_else(ago).ok_or_else(|| {
        format!("{text:?} is not a time; write 2026-01-31T03:15:00Z, 03:15 (in UTC), or 2h for two hours ago")
    })
}

/// Of a time in one of these records.
pub fn timestamp(rfc3339: &str) -> Timestamp {
    rfc3339.parse().map_or(0, jiff::Timestamp::as_millisecond)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_write_them() {
        let now = timestamp("2026-01-31T09:00:00Z");
        for (text, expected) in [
            ("2026-01-31T04:15:00+01:00", "2026-01-31T03:15:00Z"),
            ("2026-01-31 03:15:00 UTC", "2026-01-31T03:15:00Z"),
            ("2026-01-30", "2026-01-30T00:00:00Z"),
            ("03:15", "2026-01-31T03:15:00Z"),
            ("23:15:07", "2026-01-30T23:15:07Z"),
            ("2H", "2026-01-31T07:00:00Z"),
            ("1d ago", "2026-01-30T09:00:00Z"),
        ] {
            assert_eq!(parse_time(text, now), Ok(timestamp(expected)), "{text}");
        }
        assert!(["yesterday", "12", ""].iter().all(|text| parse_time(text, now).is_err()));
    }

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
