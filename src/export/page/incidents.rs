//! The list of incidents, and its filters.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::Content;
use super::parts::{badge, head, link, topic_link};
use crate::export::words::{cause_words, count, counted, date_and_clock, span};
use crate::model::record::{Family, IncidentKind, IncidentRecord, causes};
use crate::model::{SharedKind, Status, timestamp};

/// Of each parent in the list. Its link leads to the rest.
pub const CHILDREN_SHOWN: usize = 20;

/// The parameters that narrow the list, as the form has them, and those that only links set.
const IN_FORM: [&str; 6] = ["since", "until", "label", "cluster", "cause", "q"];
const IN_LINKS: [&str; 4] = ["group", "topic", "parent", "kind"];

/// The address of a list. A link from it keeps its filters.
#[derive(Default)]
pub struct Address(Vec<(String, String)>);

impl Address {
    pub fn new(mut parameters: Vec<(String, String)>) -> Self {
        let is_kept = |name: &str| IN_FORM.iter().chain(&IN_LINKS).chain(&["limit"]).any(|known| *known == name);
        parameters.retain(|(name, value)| is_kept(name) && !value.is_empty());
        Self(parameters)
    }

    fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.pairs().filter(move |pair| pair.0 == name).map(|pair| pair.1)
    }

    fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Labels add up. Any other filter has one value.
    pub fn with(&self, name: &str, value: &str) -> String {
        let others = self.pairs().filter(|pair| pair.0 != name || name == "label" && pair.1 != value);
        link(&[("incidents", "")].into_iter().chain(others).chain([(name, value)]).collect::<Vec<_>>())
    }

    fn without(&self, unwanted: (&str, &str)) -> String {
        link(&[("incidents", "")].into_iter().chain(self.pairs().filter(|&pair| pair != unwanted)).collect::<Vec<_>>())
    }
}

pub struct IncidentList<'a> {
    /// One more than the limit, if there are more. Or why there are none.
    pub families: Result<Vec<Family>, String>,
    pub address: Address,
    pub skip: usize,
    pub limit: usize,
    pub clusters: Vec<&'a str>,
    pub is_saved: bool,
}

pub fn incident_list(list: &IncidentList<'_>) -> Content {
    let IncidentList { address, skip, limit, .. } = list;
    let all = list.families.as_deref().unwrap_or_default();
    let shown = &all[..all.len().min(*limit)];
    let open = shown.iter().filter(|family| family.record.closed.is_none()).count();
    let filters: Vec<(&str, &str)> = address.pairs().filter(|pair| pair.0 != "limit").collect();
    let main = html! {
        @if !filters.is_empty() {
            ul.names aria-label="Filters" {
                @for &(name, value) in &filters {
                    li { a href=(address.without((name, value))) title="Remove this filter" { (if name == "q" { "search" } else { name }) ": " bdi { (value) } " ✕" } }
                }
                li { a href="?incidents" { "Show all" } }
            }
        }
        @if let Err(cause) = &list.families { p.outage { "The incidents cannot be listed: " (cause) "." } } @else {
            p.quiet {
                @if *skip > 0 || all.len() > *limit { "Incidents " (skip + 1) " to " (skip + shown.len()) } @else { (counted(shown.len(), "incident")) }
                @if open > 0 { ", of which " (open) " open" } ". The open ones come first, and then the newest. "
                @if !list.is_saved { "They are kept in memory, so a restart forgets them." }
            }
        }
        (table(shown, address, list.clusters.len() > 1))
        nav {
            @if *skip > 0 { a href=(address.with("skip", &skip.saturating_sub(*limit).to_string())) { "← Newer" } }
            @if all.len() > *limit { a href=(address.with("skip", &(skip + limit).to_string())) { "Older →" } }
        }
    };
    Content { controls: Some(form(list, shown)), ..Content::new("Incidents", main) }
}

fn form(IncidentList { address, clusters, .. }: &IncidentList<'_>, shown: &[Family]) -> Markup {
    let records = shown.iter().flat_map(|family| family.children.iter().chain([&family.record]));
    let labels: BTreeSet<String> =
        records.flat_map(|it| &it.labels).map(|(name, value)| format!("{name}={value}")).collect();
    let select = |name: &str, options: &[&str], words: fn(&str) -> String| {
        let chosen = address.values(name).next();
        let options = options.iter().copied().chain(chosen.filter(|chosen| !options.contains(chosen)));
        html! { select name=(name) {
            option value="" { "any" }
            @for option in options { option value=(option) selected[chosen == Some(option)] { (words(option)) } }
        } }
    };
    html! {
        h1 { "Incidents" }
        form #filters {
            input type="hidden" name="incidents";
            @for (name, value) in address.pairs().filter(|pair| pair.0 == "label" || !IN_FORM.contains(&pair.0)) {
                input type="hidden" name=(name) value=(value);
            }
            label { "From " input name="since" value=[address.values("since").next()] placeholder="12h, or 03:15" size="12"; }
            label { "To " input name="until" value=[address.values("until").next()] placeholder="now" size="12"; }
            label { "Label " input name="label" list="labels" placeholder="team=NAME" size="14"; }
            datalist #labels { @for label in labels { option value=(label) {} } }
            label { "Cluster " (select("cluster", clusters, str::to_owned)) }
            label { "Cause " (select("cause", &causes().collect::<Vec<_>>(), cause_words)) }
            button { "Filter" }
        }
    }
}

pub fn table(families: &[Family], address: &Address, names_cluster: bool) -> Markup {
    html! {
        @if !families.is_empty() {
            table {
                (head(&["Worst", "What", "Cause", "Began", "Outcome", "Peak lag"], 5..6))
                tbody { @for Family { record, children, count } in families {
                    (row(record, address, names_cluster))
                    @if *count > 0 {
                        tr.fold { td colspan="6" { details id=(record.id) {
                            summary { (counted(*count, "incident")) }
                            table { tbody { @for child in children { (row(child, address, false)) } } }
                            @if *count > children.len() { nav { a href=(address.with("parent", &record.id)) { "All " (count) } } }
                        } } }
                    }
                } }
            }
        }
    }
}

fn row(record: &IncidentRecord, address: &Address, names_cluster: bool) -> Markup {
    html! {
        tr {
            td.status { (status(record)) }
            th scope="row" {
                a href=(link(&[("incident", &record.id)])) { bdi { (name(record)) } }
                span.quiet {
                    @if let Some(topic) = record.topic.as_ref().filter(|_| record.group.is_some()) { " on " (topic_link(&record.cluster, topic)) }
                    @if names_cluster { " in " a href=(address.with("cluster", &record.cluster)) { (record.cluster) } }
                    @for pair in record.labels.iter().map(|(name, value)| format!("{name}={value}")) {
                        " · " a href=(address.with("label", &pair)) { bdi { (pair) } }
                    }
                }
            }
            td.cause { a href=(address.with("cause", &record.cause)) { (cause(record)) } }
            td.cause data-name="began" { (began(record)) }
            td.cause { (outcome(record)) }
            td.number.wide { @if record.is_about_lag() { (count(record.peak_lag)) } }
        }
    }
}

pub fn status(record: &IncidentRecord) -> Markup {
    badge(Some(if record.status == Status::Err.label() { Status::Err } else { Status::Warn }), false)
}

/// What it is about.
pub fn name(record: &IncidentRecord) -> String {
    let own = [&record.group, &record.topic, &record.subject].into_iter().flatten().next().cloned();
    match record.groups.len() {
        groups @ 2.. => counted(groups, "group"),
        _ if record.kind == IncidentKind::Parent => own.unwrap_or_else(|| "Several".into()),
        _ => own.unwrap_or_else(|| format!("Cluster {}", record.cluster)),
    }
}

pub fn cause(record: &IncidentRecord) -> String {
    match record.shared_cause().filter(|shared| shared.kind != SharedKind::Simultaneous.label()) {
        Some(shared) => format!("{} {}", shared.kind, shared.subject),
        None => cause_words(&record.cause),
    }
}

pub fn began(record: &IncidentRecord) -> String {
    let time = date_and_clock(timestamp(record.since()));
    match (&record.onset, &record.earliest_onset) {
        (None, _) => format!("before {time}"),
        (Some(latest), Some(_)) => format!("between {time} and {}", date_and_clock(timestamp(latest))),
        (Some(_), None) => time,
    }
}

pub fn outcome(record: &IncidentRecord) -> String {
    let Some(closed) = &record.closed else { return "still open".into() };
    let ending = match record.ending.as_deref().unwrap_or_default() {
        "expired" => "commits expired",
        "unwatched" => "no longer watched",
        "merged" => "joined a shared cause",
        ending => ending,
    };
    let at_least = if record.onset.is_none() || record.earliest_onset.is_some() { "at least " } else { "" };
    let began = record.onset.as_deref().unwrap_or(&record.opened);
    format!("{ending} after {at_least}{}", span(timestamp(closed) - timestamp(began)))
}
