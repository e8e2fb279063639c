//! Every cluster, its groups with the worst first, and its topics.

use std::collections::BTreeMap;

use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::health::Health;
use super::parts::{group_cells, group_link, head, link, or_unknown, topic_link};
use super::ranking::{Order, Ranking};
use super::search::Search;
use super::{ClusterView, Content, chart, reports};
use crate::assess::{attention, rank};
use crate::export::explain::shared_headline;
use crate::export::words::{count, counted};
use crate::model::{Cause, GroupReport, Report, SharedCause, Status, Topic};

/// Of each list. More would slow the page and tell nobody more; the search finds the rest.
const SHOWN: usize = 100;
const SHARED_SHOWN: usize = 10;

/// What the address asks for.
pub struct Listing<'a> {
    pub search: &'a str,
    pub cluster: Option<&'a str>,
    pub skip: usize,
    /// Other shards have groups too, so only the merged list shows where a page begins.
    pub has_parts: bool,
}

/// What one shard adds to the page, or all together.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Overview {
    clusters: Vec<Health>,
    /// Those with a group that is in trouble now, by their cluster and id.
    causes: BTreeMap<String, Affected>,
    troubled: usize,
    groups: Ranking,
    abandoned: Ranking,
    share_groups: Ranking,
    rising_topics: Ranking,
    silent_topics: Ranking,
    other_topics: Ranking,
}

#[derive(Deserialize, Serialize)]
struct Affected {
    cluster: String,
    cause: SharedCause,
    groups: usize,
}

struct Row<'a> {
    cluster: &'a str,
    report: &'a Report,
    group: &'a GroupReport,
}

impl Listing<'_> {
    /// Past the end is the last page.
    fn skip_among(&self, groups: usize) -> usize {
        self.skip.min(groups.saturating_sub(1) / SHOWN * SHOWN)
    }

    fn link(&self, search: &str, skip: usize) -> String {
        let skip = skip.to_string();
        let cluster = self.cluster.map(|name| ("cluster", name));
        link(&[("q", search), ("skip", &skip)].into_iter().chain(cluster).collect::<Vec<_>>())
    }
}

impl Overview {
    pub fn of(clusters: &[ClusterView<'_>], listing: &Listing<'_>) -> Self {
        let search = Search::new(listing.search);
        let several = clusters.len() > 1;
        let place = |cluster: &str| html! { @if several { " in " (cluster) } };
        let numbered = || reports(clusters).zip(0..);

        let rows = || {
            reports(clusters).flat_map(|(cluster, report)| {
                report.present_and_absent_groups().map(move |group| Row { cluster, report, group })
            })
        };
        let found = rows().filter(|row| search.finds_group(row.group, row.report.observed));
        let (abandoned, groups): (Vec<_>, Vec<_>) =
            found.map(|row| (row.order(), row)).partition(|(_, row)| search.is_empty() && row.is_abandoned());
        let skip = listing.skip_among(groups.len());
        let shown = if listing.has_parts { 0..listing.skip.saturating_add(SHOWN) } else { skip..skip + SHOWN };

        let share_groups = numbered().flat_map(|((cluster, report), number)| {
            let found = report.share_groups.iter().filter(|group| search.finds_share_group(group));
            found.map(move |group| ((number, group.name.clone()), (cluster, group)))
        });
        let topics = |is_wanted: fn(&Topic) -> bool| {
            let is_found = |topic: &&Topic| {
                is_wanted(topic)
                    && !topic.is_borrowed
                    && !(search.is_empty() && topic.is_internal())
                    && search.finds_topic(topic)
            };
            let found = numbered().flat_map(|((cluster, report), number)| {
                report.topics.iter().filter(is_found).map(move |topic| ((number, topic.name.clone()), (cluster, topic)))
            });
            Ranking::new(
                found.collect(),
                0..SHOWN,
                |(cluster, topic)| html! { (topic_link(cluster, &topic.name)) (place(cluster)) },
            )
        };
        Self {
            clusters: clusters.iter().map(Health::of).collect(),
            causes: causes(rows()),
            troubled: rows()
                .filter(|row| row.group.verdict.cause.is_some_and(|it| !attention::is_left_alone(it)))
                .count(),
            groups: Ranking::new(groups, shown, |row| row.render(several)),
            abandoned: Ranking::new(abandoned, 0..SHOWN, |row| row.render(several)),
            share_groups: Ranking::new(share_groups.collect(), 0..SHOWN, |(cluster, group)| {
                html! { (group_link(cluster, &group.name)) (place(cluster)) ": lag " (or_unknown(group.share_lag(None).map(count))) }
            }),
            rising_topics: topics(is_rising),
            silent_topics: topics(|topic| !is_rising(topic) && topic.silent == Some(true)),
            other_topics: topics(|topic| !is_rising(topic) && topic.silent != Some(true)),
        }
    }

    pub fn merged(mut self, other: Self) -> Self {
        for health in other.clusters {
            match self.clusters.iter_mut().find(|known| known.cluster == health.cluster) {
                Some(known) => known.add(health),
                None => self.clusters.push(health),
            }
        }
        for (key, affected) in other.causes {
            self.causes.entry(key).and_modify(|known| known.groups += affected.groups).or_insert(affected);
        }
        Self {
            troubled: self.troubled + other.troubled,
            groups: self.groups.merged(other.groups),
            abandoned: self.abandoned.merged(other.abandoned),
            share_groups: self.share_groups.merged(other.share_groups),
            rising_topics: self.rising_topics.merged(other.rising_topics),
            silent_topics: self.silent_topics.merged(other.silent_topics),
            other_topics: self.other_topics.merged(other.other_topics),
            ..self
        }
    }

    pub fn content(&self, listing: &Listing<'_>) -> Content {
        let Self { groups, abandoned, share_groups, rising_topics, silent_topics, other_topics, .. } = self;
        let has_search = !Search::new(listing.search).is_empty();
        let skip = listing.skip_among(groups.count);
        let main = html! {
            h1.unseen { "Consumer groups" }
            .clusters { @for health in &self.clusters { (health.card()) } }
            @for Affected { cluster, cause, groups } in self.causes.values().take(SHARED_SHOWN) {
                p.card.shared {
                    span.summary { (shared_headline(cause)) } " "
                    a href=(link(&[("incidents", ""), ("cause", cause.kind.label()), ("cluster", cluster)])) { "It affects " (counted(*groups, "group")) }
                }
            }
            h2 { (counted(groups.count, "group")) @if has_search { " with “" (listing.search) "”" } @else if groups.count > 1 { ", worst first" } }
            @if has_search && self.clusters.iter().any(Health::is_unreachable) { p { "The search may miss some, because Kafka cannot be read." } }
            (table(groups, skip))
            nav {
                @if skip > 0 { a href=(listing.link(listing.search, skip.saturating_sub(SHOWN))) { "← Worse" } }
                @if groups.count - skip > SHOWN { a href=(listing.link(listing.search, skip + SHOWN)) { "The next " (SHOWN) " →" } }
            }
            @if !abandoned.is_empty() {
                details #abandoned {
                    summary { (counted(abandoned.count, "abandoned group")) }
                    p.quiet { "Nobody seems to run them. To remove them, run " code { "lagscope groups delete --abandoned" } "." }
                    (table(abandoned, 0))
                    @if abandoned.count > SHOWN { nav { a href=(listing.link("abandoned", SHOWN)) { "The next " (SHOWN) " →" } } }
                }
            }
            @if !share_groups.is_empty() { h2 { (counted(share_groups.count, "share group")) } (names(share_groups)) }
            @if !rising_topics.is_empty() { h2 { (counted(rising_topics.count, "topic")) " with a rise of dead letters" } (names(rising_topics)) }
            @if !silent_topics.is_empty() { h2 { (counted(silent_topics.count, "silent topic")) } (names(silent_topics)) }
            @if !other_topics.is_empty() {
                h2 { (counted(other_topics.count, if silent_topics.is_empty() { "topic" } else { "other topic" })) }
                (names(other_topics))
            }
        };
        Content::new(&if self.troubled > 0 { format!("{} in trouble", self.troubled) } else { "Groups".into() }, main)
    }
}

impl Row<'_> {
    fn is_abandoned(&self) -> bool {
        self.group.verdict.cause == Some(Cause::Abandoned)
    }

    /// Healthy groups stay in the order of their names, and others move only when they get twice as late. Trouble
    /// in a group that has been seen alive comes before that in one that has not.
    fn order(&self) -> Order {
        let age = self.group.wait.filter(|_| self.group.verdict.status != Some(Status::Ok));
        let is_fresh = self.group.verdict.cause.is_some() && self.group.last_alive_at.is_some();
        let lateness = age.and_then(i64::checked_ilog2).map_or(0, |doublings| doublings as u8 + 1);
        let weight = u32::from_be_bytes([0, rank(self.group, self.report.observed), is_fresh.into(), lateness]);
        (-i64::from(weight), self.group.name.clone())
    }

    fn render(&self, names_cluster: bool) -> Markup {
        html! {
            tr {
                (group_cells(self.cluster, names_cluster, self.group, self.report.observed))
                td.wide { (chart::sparkline(&self.group.points(), self.report.observed)) }
            }
        }
    }
}

fn is_rising(topic: &Topic) -> bool {
    topic.dead_letters.is_some_and(|it| it.is_rising)
}

fn causes<'a>(rows: impl Iterator<Item = Row<'a>>) -> BTreeMap<String, Affected> {
    let mut causes = BTreeMap::new();
    for Row { cluster, group, .. } in rows.filter(|row| attention::is_trouble(row.group.verdict)) {
        if let Some(cause) = group.shared_cause() {
            let first = || Affected { cluster: cluster.into(), cause: cause.clone(), groups: 0 };
            causes.entry(format!("{cluster}/{}", cause.id)).or_insert_with(first).groups += 1;
        }
    }
    causes
}

fn table(rows: &Ranking, skip: usize) -> Markup {
    html! {
        @if !rows.is_empty() {
            table {
                (head(&["Status", "Group", "Cause", "Lag", "Late by", "Lag over time"], 3..5))
                tbody { @for row in rows.items(skip, SHOWN) { (row) } }
            }
        }
    }
}

fn names(list: &Ranking) -> Markup {
    let more = list.count.saturating_sub(SHOWN);
    html! { ul.names { @for item in list.items(0, SHOWN) { li { (item) } } @if more > 0 { li { "and " (more) " more; search for them" } } } }
}
