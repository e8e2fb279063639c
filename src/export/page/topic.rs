//! One topic: how it is written and kept, who reads it, and its partitions.

use maud::{Markup, PreEscaped, html};
use serde::{Deserialize, Serialize};

use super::Content;
use super::parts::{MOST_ROWS, group_cells, group_link, head, link, or_unknown, subtitle};
use super::ranking::Ranking;
use crate::assess::rank;
use crate::export::words::{count, counted, rate, size, span};
use crate::model::{Group, GroupReport, Lack, Report, ShardRole, Topic, TopicSettings};

/// What one shard adds to the page in one cluster, or all together.
#[derive(Deserialize, Serialize)]
pub struct TopicPage {
    pub cluster: String,
    /// `None` if the topic is not seen.
    logs: Option<Logs>,
    groups: Ranking,
    share_groups: Ranking,
    former_groups: Ranking,
    unknown_groups: usize,
    filters_groups: bool,
    /// There are other shards, and they are not asked.
    is_lone_shard: bool,
}

/// The HTML above and below the readers.
#[derive(Deserialize, Serialize)]
struct Logs {
    /// The shard that reports the topic knows most of it.
    is_borrowed: bool,
    summary: String,
    partitions: String,
}

impl TopicPage {
    pub fn of(cluster: &str, report: &Report, name: &str, has_parts: bool) -> Self {
        let logs = |topic: &Topic| Logs {
            is_borrowed: topic.is_borrowed,
            summary: summary(cluster, report, topic).into_string(),
            partitions: partitions(topic).into_string(),
        };
        let on_topic = |group: &GroupReport| Some(group.only(group.topic(name)?));
        let (former, groups): (Vec<_>, Vec<_>) =
            report.present_and_absent_groups().filter_map(on_topic).partition(has_left);
        let groups = groups.iter().map(|group| ((-i64::from(rank(group, report.observed)), group.name.clone()), group));
        let former = former.iter().map(|group| ((0, group.name.clone()), group));
        let share_groups = report.share_groups.iter().filter(|group| group.topics().any(|topic| topic == name));
        let share_groups = share_groups.map(|group| ((0, group.name.clone()), group));
        Self {
            cluster: cluster.into(),
            logs: Topic::find(&report.topics, name).map(logs),
            groups: Ranking::new(groups.collect(), 0..MOST_ROWS, |group| group_row(cluster, report, group)),
            share_groups: Ranking::new(share_groups.collect(), 0..MOST_ROWS, |group| {
                share_group_row(cluster, group, name)
            }),
            former_groups: Ranking::new(former.collect(), 0..MOST_ROWS, |group| group_link(cluster, &group.name)),
            unknown_groups: report.unknown_groups(),
            filters_groups: report.filters_groups,
            is_lone_shard: report.shard != ShardRole::Only && !has_parts,
        }
    }

    /// One for each cluster.
    pub fn merged(parts: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut pages: Vec<Self> = Vec::new();
        for part in parts {
            match pages.iter().position(|page| page.cluster == part.cluster) {
                Some(index) => {
                    let page = pages.remove(index).and(part);
                    pages.insert(index, page);
                }
                None => pages.push(part),
            }
        }
        pages
    }

    fn and(self, other: Self) -> Self {
        Self {
            logs: self.logs.into_iter().chain(other.logs).min_by_key(|logs| logs.is_borrowed),
            groups: self.groups.merged(other.groups),
            share_groups: self.share_groups.merged(other.share_groups),
            former_groups: self.former_groups.merged(other.former_groups),
            unknown_groups: self.unknown_groups + other.unknown_groups,
            ..self
        }
    }

    pub fn content(&self, name: &str) -> Option<Content> {
        let Logs { summary, partitions, .. } = self.logs.as_ref()?;
        Some(Content::new(name, html! { (PreEscaped(summary)) (self.readers()) (PreEscaped(partitions)) }))
    }

    fn readers(&self) -> Markup {
        let readers = self.groups.count + self.share_groups.count;
        html! {
            h2 { "Read by " (counted(readers, "group")) @if self.groups.count > MOST_ROWS { "; the worst " (MOST_ROWS) } }
            @if self.is_lone_shard { p.quiet { "This lagscope is one of several shards, and lists only its own groups. With --shard.peers it lists all." } }
            @if self.filters_groups { p.quiet { "There may be more: a filter leaves some groups out." } }
            @if self.unknown_groups > 0 { p.quiet { "There may be more: " (counted(self.unknown_groups, "group")) " cannot be read." } }
            @if readers > 0 {
                table {
                    (head(&["Status", "Group", "Cause", "Lag", "Late by", "Reads"], 3..6))
                    tbody { @for row in self.groups.items(0, MOST_ROWS).chain(self.share_groups.items(0, MOST_ROWS)) { (row) } }
                }
            }
            @if !self.former_groups.is_empty() {
                h2 { "No longer read by" }
                ul.names { @for group in self.former_groups.items(0, MOST_ROWS) { li { (group) } } }
            }
        }
    }
}

fn summary(cluster: &str, report: &Report, topic: &Topic) -> Markup {
    html! {
        h1 { (topic.name) @if topic.silent == Some(true) { " " span.badge.warn { "silent" } } }
        p.quiet { (subtitle("Topic", cluster, report, &topic.labels)) }
        p { a href=(link(&[("incidents", ""), ("topic", &topic.name), ("cluster", cluster)])) { "Its incidents" } }
        section.card { dl {
            dt { "Writes" } dd { (writes(topic)) }
            @if let Some(dead_letters) = topic.dead_letters {
                dt { "Dead letters" }
                dd.loss[dead_letters.is_rising] { "This topic holds dead letters." @if dead_letters.is_rising { " They arrive much faster than before." } }
            }
            dt { "Size" } dd { (topic.size().map_or_else(|| no_size(report.sizes_lack).into(), |bytes| size(bytes) + " on the leaders' disks.")) }
            dt { "Retention" } dd { (topic.settings.map_or_else(|| no_settings(topic).into(), retention)) }
            @if let Some(short @ 1..) = topic.under_min_in_sync() {
                dt { "Replicas" } dd.loss { "Too few are in sync on " (counted(short, "partition")) ", so writes with acks=all fail there." }
            }
        } }
    }
}

fn no_size(lack: Lack) -> &'static str {
    match lack {
        Lack::Pending => "Not known: a broker has not told it yet. Sizes are read every two minutes.",
        Lack::SwitchedOff => "Not read, because of --no-metrics.sizes.",
        Lack::Denied => "Not known: the brokers do not tell it. It needs the right Describe on the cluster.",
    }
}

fn no_settings(topic: &Topic) -> &'static str {
    match topic.settings_lack {
        Lack::Pending => "Not known: the broker has not told it yet. lagscope will ask again.",
        Lack::SwitchedOff if topic.is_borrowed => "Not read, since this lagscope does not report the topic.",
        Lack::SwitchedOff => "Not read while no group is behind on it, because of --no-metrics.sizes.",
        Lack::Denied => "Not known. It needs the right DescribeConfigs on the topic.",
    }
}

fn writes(topic: &Topic) -> String {
    match (topic.silent, topic.write_rate) {
        (Some(true), _) if topic.is_starved => "None. Its writer has stopped, or has nothing to write.".into(),
        (Some(true), _) => "None. The topic is silent: nothing was written in its whole silence window.".into(),
        (_, Some(per_second)) => format!("{}, over about the last minute.", rate(per_second.into())),
        (_, None) => "Not known until its logs have been read twice.".into(),
    }
}

fn retention(settings: TopicSettings) -> String {
    let limits = [
        settings.retention.map(|time| format!("after {}", span(time))),
        settings.retention_bytes.map(|bytes| format!("when a partition is larger than {}", size(bytes))),
    ];
    let limits = match limits.into_iter().flatten().collect::<Vec<_>>().join(", or ") {
        none if none.is_empty() => "There is no limit on age or size.".into(),
        limits => format!("Records are deleted {limits}."),
    };
    let compacted =
        if settings.compacted { " It is compacted: only the latest record of each key is kept." } else { "" };
    let tiered = if settings.tiered { " Older records are in remote storage, and not part of the size." } else { "" };
    limits + compacted + tiered
}

/// For a group that has only this topic.
fn has_left(group: &GroupReport) -> bool {
    let lag = &group.topics[0];
    lag.unsubscribed || lag.partitions.is_empty() && group.members().is_empty() && group.application.is_none()
}

fn group_row(cluster: &str, report: &Report, group: &GroupReport) -> Markup {
    let rates = group.topics.first().and_then(|lag| lag.rates);
    html! {
        tr {
            (group_cells(cluster, false, group, report.observed))
            td.number data-name="reads" { (or_unknown(rates.map(|rates| rate(rates.consumed)))) }
        }
    }
}

fn share_group_row(cluster: &str, group: &Group, topic: &str) -> Markup {
    html! {
        tr {
            td.status { span.badge.none { "share group" } }
            th scope="row" { (group_link(cluster, &group.name)) }
            td {}
            td.number data-name="lag" { (or_unknown(group.share_lag(Some(topic)).map(count))) }
            td {} td {}
        }
    }
}

fn partitions(topic: &Topic) -> Markup {
    html! {
        h2 { (counted(topic.partitions.len(), "partition")) @if topic.partitions.len() > MOST_ROWS { "; the first " (MOST_ROWS) } }
        table {
            (head(&["Partition", "Leader", "In sync", "Start", "End", "Size"], 1..6))
            tbody { @for (number, log) in topic.partitions.iter().enumerate().take(MOST_ROWS) {
                tr {
                    th scope="row" { (topic.name) "-" (number) }
                    td.number data-name="leader" { @if let Some(leader) = log.leader { (leader) } @else { span.loss { "none" } } }
                    td.number.loss[log.in_sync < log.replicas] data-name="in sync" { (log.in_sync) " of " (log.replicas) }
                    td.number data-name="start" { (or_unknown(log.start.map(count))) }
                    td.number data-name="end" { (or_unknown(log.end.map(count))) }
                    td.number data-name="size" { (or_unknown(topic.sizes.of(number).map(|it| size(it.bytes)))) }
                }
            } }
        }
    }
}
