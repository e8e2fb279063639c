//! One incident, or one parent.

use maud::html;
use serde::{Deserialize, Serialize};

use super::chart::{self, Marks};
use super::incidents::{Address, began, cause, name, outcome, status, table};
use super::parts::{label_links, link, topic_link};
use super::{Content, group};
use crate::export::merge;
use crate::export::words::{count, counted, date_and_clock};
use crate::model::explanation::Explanation;
use crate::model::record::{Family, IncidentKind, IncidentRecord, WholeIncident};
use crate::model::timestamp;

#[derive(Deserialize, Serialize)]
pub struct IncidentPage {
    pub incident: WholeIncident,
    pub parent: Option<IncidentRecord>,
    /// One more than is shown, if there are more.
    pub children: Vec<Family>,
    /// The one with the highest peak.
    pub worst_child: Option<WholeIncident>,
}

impl IncidentPage {
    pub const CHILDREN_SHOWN: usize = 200;

    /// With another shard's part of the same shared cause.
    pub fn merged(self, other: Self) -> Self {
        Self {
            incident: merge::incident(self.incident, other.incident),
            parent: self.parent.or(other.parent),
            children: merge::families(vec![self.children, other.children], super::CHILDREN_SHOWN),
            worst_child: self.worst_child.into_iter().chain(other.worst_child).max_by_key(|it| it.record.peak_lag),
        }
    }
}

pub fn incident(page: &IncidentPage) -> Content {
    let WholeIncident { record, details } = &page.incident;
    let title = match record.shared_cause() {
        Some(_) => format!("Shared cause: {}", cause(record)),
        None => format!("Incident of {}", name(record)),
    };
    let children = &page.children[..page.children.len().min(IncidentPage::CHILDREN_SHOWN)];
    let main = html! {
        h1 { bdi { (title) } " " (status(record)) }
        p.quiet {
            "Cluster " (record.cluster) @if let Some(topic) = &record.topic { " · topic " (topic_link(&record.cluster, topic)) }
            " · " (cause(record)) " · began " (began(record))
            " · " (outcome(record)) @if let Some(closed) = &record.closed { ", at " (date_and_clock(timestamp(closed))) }
            @if record.is_about_lag() { " · " (if record.kind == IncidentKind::Parent { "sum of the peak lags " } else { "peak lag " }) (count(record.peak_lag)) }
        }
        p {
            @if let Some(group) = &record.group {
                @let names = [("group", group.as_str()), ("cluster", &record.cluster)];
                a href=(link(&names)) { "The group now" } " · "
                a href=(link(&[("incidents", ""), names[0], names[1]])) { "Its other incidents" }
            } @else {
                a href=(link(&[("cluster", &record.cluster)])) { "The cluster now" }
            }
            (label_links(record.labels.iter().map(|(name, value)| (name.as_str(), value.as_str())), |pair| link(&[("incidents", ""), ("label", pair)])))
        }
        @if let Some(parent) = &page.parent {
            p.card { "This is part of a larger incident: " a href=(link(&[("incident", &parent.id)])) { bdi { (name(parent)) ", " (cause(parent)) } } }
        }
        @if let Some(explanation) = &details.explanation { (as_it_was(explanation)) } @else { p.card { (record.summary) } }
        (group::events(&details.events, date_and_clock))
        @if record.kind == IncidentKind::Group { (chart::saved(&details.chart, marks(record))) }
        @if let Some(WholeIncident { record, details }) = &page.worst_child {
            h2 { "The worst of them: " bdi { (name(record)) } @if let Some(topic) = &record.topic { " on " (topic) } }
            (chart::saved(&details.chart, marks(record)))
        }
        @if record.kind == IncidentKind::Parent {
            h2 { "Affected" @if !record.groups.is_empty() { ": " (counted(record.groups.len(), "group")) } }
            (table(children, &Address::default(), false))
            @if page.children.len() > children.len() { nav { a href=(Address::default().with("parent", &record.id)) { "All of them" } } }
        }
    };
    Content::new(&title, main)
}

/// A group at some time in one of its incidents.
pub fn past_group(explanation: &Explanation) -> Content {
    let names = [("group", explanation.group.as_str()), ("cluster", &explanation.cluster)];
    let main = html! {
        h1 { bdi { (explanation.group) } ", in the past" }
        p { a href=(link(&names)) { "The group now" } " · " a href=(link(&[("incidents", ""), names[0], names[1]])) { "Its incidents" } }
        (as_it_was(explanation))
        (group::events(&explanation.events, date_and_clock))
    };
    Content::new(&explanation.group, main)
}

fn as_it_was(explanation: &Explanation) -> maud::Markup {
    html! { h2 { "As it was at " (date_and_clock(timestamp(&explanation.as_of))) } (group::card(explanation)) }
}

fn marks(record: &IncidentRecord) -> Marks {
    Marks { onset: record.onset.as_deref().map(timestamp), end: record.closed.as_deref().map(timestamp) }
}
