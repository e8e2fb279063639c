//! A report as rows.

use jiff::Timestamp;

use crate::model::{Name, Report};

pub struct Sample {
    /// In UTC, as text, which suits a column of any type.
    pub(super) time: String,
    pub(super) rows: Vec<Row>,
}

/// Offsets are sums over the partitions on which the group has a commit.
pub(super) struct Row {
    pub topic: Name,
    pub group: Name,
    pub end: i64,
    pub commit: i64,
    pub lag: i64,
    pub state: &'static str,
}

impl Sample {
    /// A group and topic of which any figure is unknown has no row.
    pub fn of(report: &Report) -> Self {
        let each = report.groups.iter().flat_map(|group| group.topics.iter().map(move |lag| (group, lag)));
        let rows = each.filter_map(|(group, lag)| {
            Some(Row {
                topic: lag.topic.clone(),
                group: group.name.clone(),
                end: lag.end_sum()?,
                commit: lag.commit_sum()?,
                lag: lag.lag_sum()?,
                // Spelled so because existing reports match on it.
                state: if lag.backlog_exceeded? { "OVERSTACK" } else { "NOMAL" },
            })
        });
        let time = Timestamp::from_millisecond(report.observed.wall).unwrap_or_default();
        Self { time: time.strftime("%Y-%m-%d %H:%M:%S").to_string(), rows: rows.collect() }
    }
}
