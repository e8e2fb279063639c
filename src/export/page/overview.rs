//! Every cluster, and its groups with the worst first.

use std::cmp::Reverse;

use maud::{Markup, html};

use super::{ClusterView, Content, chart, group_badge, link, or_unknown};
use crate::assess::{Loss, is_idle, rank};
use crate::export::words::{clock, count, counted, span};
use crate::model::{Group, GroupReport, Labels, Report};

/// Of each list. More would slow the page and tell nobody more; the search finds the rest.
const SHOWN: usize = 100;

/// The groups from `skip` on whose name or topics hold `search`, or whose status, cause or `LABEL=VALUE` it is.
pub fn overview(clusters: &[ClusterView<'_>], search: &str, skip: usize) -> Content {
    let wanted = search.trim().to_lowercase();
    let fits = |text: &str| wanted.is_empty() || text.to_lowercase().contains(&wanted);
    let labelled =
        |labels: &Labels| labels.iter().any(|(name, value)| format!("{name}={value}").to_lowercase() == wanted);
    let reports = || clusters.iter().filter_map(|cluster| Some((cluster.name, cluster.report.as_deref()?)));
    let mut groups: Vec<(&str, &Report, &GroupReport)> = reports()
        .flat_map(|(name, report)| report.present_and_absent_groups().map(move |group| (name, report, group)))
        .collect();
    let troubled = groups.iter().filter(|(.., group)| group.verdict.cause.is_some()).count();
    groups.retain(|(.., group)| {
        let named = |word: &str| word.eq_ignore_ascii_case(&wanted);
        fits(&group.name)
            || labelled(&group.labels)
            || group.topics.iter().any(|topic| labelled(&topic.labels))
            || group
                .topics
                .iter()
                .any(|topic| fits(&topic.topic) || topic.verdict.cause.is_some_and(|cause| named(cause.label())))
            || group.verdict.cause.is_some_and(|cause| named(cause.label()))
            || group.verdict.status.is_some_and(|status| named(status.label()))
            || group.verdict.watching && named("watching")
    });
    groups.sort_by_cached_key(|(_, report, group)| {
        Reverse((
            rank(group, Loss::of_group(group, report.observed).total() > 0),
            group.max_age.map(|age| age / 10_000),
            group.lag.map(i64::checked_ilog2),
        ))
    });

    let several = clusters.len() > 1;
    let shared: Vec<(&str, &Group)> = reports()
        .flat_map(|(name, report)| report.share_groups.iter().map(move |group| (name, group)))
        .filter(|(_, group)| fits(&group.name) || labelled(&group.labels))
        .collect();
    let topics = reports().flat_map(|(name, report)| report.topics.iter().map(move |topic| (name, topic)));
    let silent: Vec<_> = topics
        .filter(|(_, topic)| {
            topic.silent == Some(true) && !topic.is_internal() && (fits(&topic.name) || labelled(&topic.labels))
        })
        .collect();
    let page = |skip: usize| link(&[("q", search), ("skip", &skip.to_string())]);
    let main = html! {
        h1.unseen { "Consumer groups" }
        .clusters { @for cluster in clusters { (health(cluster)) } }
        h2 { (counted(groups.len(), "group")) @if !wanted.is_empty() { " with “" (search) "”" } @else if groups.len() > 1 { ", worst first" } }
        @if !groups.is_empty() {
            table.groups {
                thead { tr { th { "Status" } th { "Group" } th.wide { "Cause" } th.number { "Lag" } th.number { "Late by" } th.wide { "Lag over time" } } }
                tbody { @for &(cluster, report, group) in groups.iter().skip(skip).take(SHOWN) { (row(cluster, several, report, group)) } }
            }
        }
        nav {
            @if skip > 0 { a href=(page(skip.saturating_sub(SHOWN))) { "← Worse" } }
            @if groups.len().saturating_sub(skip) > SHOWN { a href=(page(skip + SHOWN)) { "The next " (SHOWN) " →" } }
        }
        @if !shared.is_empty() {
            h2 { (counted(shared.len(), "share group")) }
            ul.names { @for (cluster, group) in shared.iter().take(SHOWN) {
                li { bdi { (group.name) } @if several { " in " (cluster) } ": lag " (or_unknown(share_lag(group).map(count))) }
            } }
        }
        @if !silent.is_empty() {
            h2 { (counted(silent.len(), "silent topic")) }
            ul.names {
                @for (cluster, topic) in silent.iter().take(SHOWN) { li { (topic.name) @if several { " in " (cluster) } } }
                @if silent.len() > SHOWN { li { "and " (silent.len() - SHOWN) " more" } }
            }
        }
    };
    Content { title: if troubled > 0 { format!("{troubled} in trouble") } else { "Groups".into() }, main }
}

fn share_lag(group: &Group) -> Option<i64> {
    group
        .commits
        .as_ref()?
        .iter()
        .flat_map(|topic| &topic.commits)
        .try_fold(0_i64, |sum, commit| sum.checked_add(commit.share_lag()?))
}

fn health(cluster: &ClusterView<'_>) -> Markup {
    let (class, words) = match &cluster.report {
        None => ("none", "? still being read"),
        Some(report) if !report.kafka_up() => ("err", "✕ unreachable"),
        Some(report) if !report.complete => ("warn", "▲ partly unreadable"),
        Some(_) => ("ok", "✓ reachable"),
    };
    html! {
        section.card {
            h2 { "Cluster " (cluster.name) " " span.badge.(class) { (words) } }
            @if let Some(report) = &cluster.report {
                p.quiet {
                    @if report.kafka_up() { (counted(report.brokers.len(), "broker")) " · " (counted(report.topics.len(), "topic")) " · " }
                    "as of " (clock(report.observed.wall))
                }
                @for failure in report.failures.iter().take(3) { p { "lagscope " (failure) "." } }
            }
        }
    }
}

fn row(cluster: &str, several: bool, report: &Report, group: &GroupReport) -> Markup {
    let loss = Loss::of_group(group, report.observed).total();
    let cause = html! {
        @if let Some(cause) = group.verdict.cause { (cause.label().replace('_', " ")) " " }
        @if loss > 0 { span.loss { (counted(loss, "record")) " lost" } }
    };
    html! {
        tr {
            td { (group_badge(group)) }
            th scope="row" {
                a href=(link(&[("group", &group.name), ("cluster", cluster)])) { bdi { (group.name) } }
                @if several { " " span.quiet { (cluster) } }
                span.narrow.quiet { (cause) }
            }
            td.wide { (cause) }
            @if is_idle(group) { td {} td {} } @else {
                td.number { (or_unknown(group.lag.map(count))) }
                td.number { (or_unknown(group.max_age.map(span))) }
            }
            td.wide { (chart::sparkline(&group.points(), report.observed)) }
        }
    }
}
