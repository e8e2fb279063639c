//! The states of `lagscope check` in words, and a running exporter's verdicts for `check --url`.

use serde::{Deserialize, Serialize};

use super::page::ClusterView;
use crate::assess::check::{self, State};
use crate::model::{Cause, GroupReport, MissingShard, Report, TopicLag};

pub struct Words {
    /// For a table.
    pub label: &'static str,
    /// Follows a count.
    pub phrase: &'static str,
}

pub fn words(state: State) -> Words {
    let (label, phrase) = match state {
        State::Ok => ("OK", "fine"),
        State::Abandoned => ("ABANDONED", "abandoned"),
        State::NeverCommits => ("NO-COMMITS", "without commits, which cannot be judged"),
        State::RequiredNeverCommits => ("CANNOT-JUDGE", "required but without commits, which cannot be judged"),
        State::Silent => ("SILENT", "silent"),
        State::Warn => ("WARN", "not keeping up"),
        State::Watching => ("WATCHING", "late and not yet judged"),
        State::Unknown => ("UNKNOWN", "unknown"),
        State::Late => ("LATE", "late"),
        State::Backlog => ("BACKLOG", "over the backlog threshold"),
        State::Err => ("ERR", "stopped"),
        State::Missing => ("MISSING", "missing"),
        State::Lost => ("LOST", "with lost records"),
    };
    Words { label, phrase }
}

/// A newer exporter may know states that this command does not.
pub fn state_named(label: &str) -> State {
    State::ALL.into_iter().find(|&state| words(state).label == label).unwrap_or(State::Unknown)
}

pub fn whole_seconds(lag: &TopicLag) -> Option<i64> {
    lag.max_age().map(|age| (age + 500) / 1000)
}

#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Verdicts {
    pub rows: Vec<Row>,
    /// Why some groups may be missing from the rows.
    pub errors: Vec<String>,
    #[serde(default)]
    pub clusters: Vec<WatchedCluster>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct WatchedCluster {
    pub name: String,
    /// Kafka's own id for it.
    pub id: Option<String>,
    pub abandoned: Vec<AbandonedGroup>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct AbandonedGroup {
    pub group: String,
    /// Those on which it was watched.
    pub topics: Vec<String>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Row {
    pub cluster: String,
    pub group: String,
    pub topic: Option<String>,
    pub state: String,
    pub cause: Option<String>,
    pub lag: Option<i64>,
    pub lag_seconds: Option<i64>,
}

impl Verdicts {
    pub fn of(clusters: &[ClusterView<'_>]) -> Self {
        let mut verdicts = Self::default();
        for ClusterView { name, report } in clusters {
            let Some(report) = report else {
                verdicts.errors.push(format!("cluster {name} is still being read"));
                continue;
            };
            verdicts.rows.extend(report.present_and_absent_groups().flat_map(|group| rows(name, report, group)));
            verdicts.errors.extend(check::blind_spots(report).map(|failure| format!("cluster {name}: {failure}")));
            let abandoned =
                report.groups.iter().filter(|group| group.verdict.cause == Some(Cause::Abandoned) && !group.required);
            let abandoned = abandoned.map(|group| AbandonedGroup {
                group: group.name.to_string(),
                topics: group.topics.iter().map(|lag| lag.topic.to_string()).collect(),
            });
            verdicts.clusters.push(WatchedCluster {
                name: (*name).into(),
                id: report.cluster_id.clone(),
                abandoned: abandoned.collect(),
            });
        }
        verdicts
    }

    /// Of all shards.
    pub fn merged(parts: Vec<Self>, missing: &[MissingShard]) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.rows.extend(part.rows);
            all.errors.extend(part.errors);
            for cluster in part.clusters {
                match all.clusters.iter_mut().find(|known| (&known.name, &known.id) == (&cluster.name, &cluster.id)) {
                    Some(known) => known.abandoned.extend(cluster.abandoned),
                    None => all.clusters.push(cluster),
                }
            }
        }
        all.rows.sort_by(|a, b| (&a.cluster, &a.group).cmp(&(&b.cluster, &b.group)));
        all.errors.sort_unstable();
        all.errors.dedup();
        all.errors.extend(missing.iter().map(|shard| format!("the list is partial: {shard}")));
        all
    }
}

fn rows(cluster: &str, report: &Report, group: &GroupReport) -> Vec<Row> {
    let row = |state: State, lag: Option<&TopicLag>| Row {
        cluster: cluster.into(),
        group: group.name.to_string(),
        topic: lag.map(|lag| lag.topic.to_string()),
        state: words(state).label.into(),
        cause: lag.map_or(group.verdict, |lag| lag.verdict).cause.map(|cause| cause.label().into()),
        lag: lag.and_then(TopicLag::lag_sum),
        lag_seconds: lag.and_then(whole_seconds),
    };
    let of_topics =
        group.topics.iter().filter_map(|lag| Some(row(check::by_verdict(lag, report.observed)?, Some(lag))));
    check::of_group(group).map(|state| row(state, None)).into_iter().chain(of_topics).collect()
}
