//! One group: its explanation, charts, partitions and members.

use maud::{Markup, html};

use super::{Content, badge, chart, group_badge, label_links, link, or_unknown};
use crate::assess::GroupFacts;
use crate::export::explain::{EventView, Explanation, explain};
use crate::export::words::{clock, count, counted, span};
use crate::model::{GroupReport, Report};

const SHOWN: usize = 200;

pub fn group(cluster: &str, report: &Report, group: &GroupReport) -> Content {
    let (explanation, points) = (explain(cluster, report, group), group.points());
    let (partitions, members) = (GroupFacts::new(report, group).partitions, group.members());
    let main = html! {
        h1 { bdi { (group.name) } " " (group_badge(group)) }
        p.quiet { "Cluster " (cluster) " · as of " (clock(report.observed.wall)) }
        p {
            a href=(link(&[("incidents", ""), ("group", &group.name), ("cluster", cluster)])) { "Its incidents" }
            (label_links(group.labels.iter(), |pair| link(&[("q", pair)])))
        }
        (card(&explanation))
        (events(&explanation.events))
        (chart::live(&points, report.observed))
        @if !partitions.is_empty() {
            h2 { (counted(partitions.len(), "partition")) @if partitions.len() > SHOWN { "; the worst " (SHOWN) } }
            table {
                thead { tr { th { "Status" } th { "Partition" } th.number.wide { "Commit" } th.number.wide { "End" } th.number { "Lag" } th.number { "Late by" } th.wide { "Owner" } } }
                tbody { @for view in partitions.iter().take(SHOWN) {
                    @let owner = view.owner.map(|owner| format!("{} {}", owner.client_id, owner.address()));
                    tr {
                        td { (badge(view.lag.status, view.lag.watching)) }
                        th scope="row" { (view.name()) @if let Some(owner) = &owner { span.narrow.quiet { (owner) } } }
                        td.number.wide { (or_unknown(view.lag.commit().map(count))) }
                        td.number.wide { (or_unknown(view.lag.end().map(count))) }
                        td.number { (or_unknown(view.lag.lag().map(count))) }
                        td.number { (or_unknown(view.lag.age().map(|age| if age.uncertainty().is_some() { "about " } else { "" }.to_owned() + &span(age.likely)))) }
                        td.wide { (or_unknown(owner.or(group.description.as_ref().map(|_| "none".into())))) }
                    }
                } }
            }
        }
        h2 { @if group.description.is_some() { (counted(members.len(), "member")) } @else { "Members: " (or_unknown(None)) } }
        @if !members.is_empty() {
            table {
                thead { tr { th { "Client" } th { "Host" } th.number { "Partitions" } th.wide { "Member id" } } }
                tbody { @for member in members.iter().take(SHOWN) {
                    tr {
                        th scope="row" { bdi { (member.client_id) } }
                        td { (member.address()) }
                        td.number { (member.assignment.iter().map(|(_, partitions)| partitions.len()).sum::<usize>()) }
                        td.wide.quiet { bdi { (member.id) } }
                    }
                } }
            }
        }
    };
    Content { title: group.name.to_string(), main }
}

pub fn card(explanation: &Explanation) -> Markup {
    html! {
        section.card {
            p.summary { (explanation.summary) }
            dl {
                @for answer in &explanation.answers { dt { (answer.question) } dd { (answer.answer) } }
                dt.next { "Next step" } dd.next { (explanation.next_step) }
            }
        }
    }
}

pub fn events(events: &[EventView]) -> Markup {
    html! {
        @if !events.is_empty() {
            h2 { "Events" }
            ol.events { @for event in events { li { span.quiet { (clock(event.timestamp())) } " " (event.text) } } }
        }
    }
}
