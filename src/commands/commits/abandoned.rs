//! The groups that a running exporter calls abandoned.

use std::collections::BTreeMap;

use crate::assess::check::State;
use crate::commands::remote;
use crate::commands::session::Session;
use crate::config::{Cluster, Filter, Secret};
use crate::export::check::{Row, Verdicts, state_named};
use crate::export::words::some_of;
use crate::model::{ApplicationKind, GroupReport, TopicLag};

/// For each group, the exporter's verdict on each topic that it sees.
#[derive(Default)]
pub struct Abandoned(BTreeMap<String, Vec<Row>>);

impl Abandoned {
    pub async fn ask(url: Option<&Secret>, cluster: &Cluster) -> Result<Self, String> {
        let url = url.ok_or("only a running exporter knows which groups are abandoned; give its address in --url")?;
        let verdicts: Verdicts = remote::get(url.reveal(), "check", std::iter::empty()).await?;
        let mut session = Session::for_logs(cluster.clone(), Filter::nothing())?;
        let report = session.collect().await?;
        if !session.may_describe_any_topic(&report).await? {
            return Err("this login may not describe every topic, so a group may be in use where it cannot be seen. \
                        Use a login with Describe on all topics, or name the groups with --group"
                .into());
        }
        // The same name can be abandoned in one cluster and needed in another.
        let same = verdicts.clusters.into_iter().find(|it| it.id.is_some() && it.id == report.cluster_id).ok_or(
            "the exporter at --url does not watch this Kafka cluster, cannot reach it, or is older than this command",
        )?;
        let mut groups: BTreeMap<String, Vec<Row>> =
            same.abandoned.into_iter().map(|abandoned| (abandoned.group, Vec::new())).collect();
        for row in verdicts.rows.into_iter().filter(|row| row.cluster == same.name) {
            if let Some(rows) = groups.get_mut(&row.group) {
                rows.push(row);
            }
        }
        Ok(Self(groups))
    }

    pub fn groups(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str).filter(|name| ApplicationKind::of_group_name(name).is_none())
    }

    /// The exporter gives a group the verdict of its worst topic. `group` has every topic, whatever the filters say.
    pub fn confirm(&self, group: &GroupReport) -> Result<(), String> {
        let rows = self.0.get(&*group.name).map_or(&[][..], Vec::as_slice);
        let mut abandoned = Vec::new();
        let mut doubt = None;
        for lag in group.topics.iter().filter(|lag| lag.position.is_some()) {
            match reason_to_keep(lag, rows.iter().find(|row| row.topic.as_deref() == Some(&lag.topic))) {
                Some(reason) => doubt = doubt.or(Some(format!("it has commits on {}, {reason}", lag.topic))),
                None => abandoned.push(&lag.topic),
            }
        }
        match doubt {
            None => Ok(()),
            Some(doubt) if abandoned.is_empty() => Err(doubt),
            Some(doubt) => Err(format!(
                "{doubt}. To remove only its commits on {}, use lagscope groups delete-offsets",
                some_of(abandoned)
            )),
        }
    }
}

fn reason_to_keep(lag: &TopicLag, verdict: Option<&Row>) -> Option<&'static str> {
    let Some(verdict) = verdict else { return Some("which the exporter does not watch") };
    if lag.lag_sum().is_none() {
        Some("which cannot be read")
    } else if state_named(&verdict.state) != State::Abandoned {
        Some("where it does not look abandoned")
    } else if lag.lag_sum() < verdict.lag {
        Some("where it has read on since the exporter looked")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Partition, PartitionLag};

    #[test]
    fn only_a_topic_that_is_in_sight_and_still_abandoned_is_no_reason_to_keep_a_group() {
        for (state, end, reason) in [
            (Some("ABANDONED"), Some(10), None),
            (Some("ABANDONED"), Some(12), None),
            (Some("ABANDONED"), Some(9), Some("where it has read on since the exporter looked")),
            (Some("ABANDONED"), None, Some("which cannot be read")),
            (Some("OK"), Some(10), Some("where it does not look abandoned")),
            (Some("UNKNOWN"), Some(10), Some("where it does not look abandoned")),
            (None, Some(10), Some("which the exporter does not watch")),
        ] {
            let log = Partition { end, ..Partition::default() };
            let lag = TopicLag {
                partitions: [PartitionLag::new(&crate::model::Commit::at(0, Some(0)), Some(&log))].into(),
                ..TopicLag::default()
            };
            let row = state.map(|state| serde_json::json!({"cluster": "c", "group": "g", "state": state, "lag": 10}));
            let row: Option<Row> = row.map(|row| serde_json::from_value(row).unwrap());
            assert_eq!(reason_to_keep(&lag, row.as_ref()), reason, "{state:?}, {end:?}");
        }
    }
}
