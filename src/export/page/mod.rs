//! The pages for people. Everything is in the one response, and links are bare queries, so any path prefix works.

mod chart;
mod group;
mod health;
mod incident;
mod incidents;
mod overview;
mod parts;
mod ranking;
mod search;
mod share_group;
mod topic;

use std::sync::{Arc, LazyLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};

pub use self::group::group;
pub use self::incident::{IncidentPage, incident, past_group};
pub use self::incidents::{Address, CHILDREN_SHOWN, IncidentList, incident_list};
pub use self::overview::{Listing, Overview};
use self::parts::link;
pub use self::share_group::share_group;
pub use self::topic::TopicPage;
use crate::export::words::{clock, span};
use crate::model::{MissingShard, Report};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

/// Lets the browser run our style and script, and nothing else.
pub static POLICY: LazyLock<String> = LazyLock::new(|| {
    let [style, script] = [STYLE, SCRIPT].map(|text| BASE64_STANDARD.encode(openssl::sha::sha256(text.as_bytes())));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; connect-src 'self'; img-src data:; form-action 'self'"
    )
});

#[derive(Clone)]
pub struct ClusterView<'a> {
    pub name: &'a str,
    /// `None` if none came in time.
    pub report: Option<Arc<Report>>,
}

/// Of the clusters that have one, with their names.
pub fn reports<'a>(views: &'a [ClusterView<'a>]) -> impl Iterator<Item = (&'a str, &'a Report)> {
    views.iter().filter_map(|view| Some((view.name, view.report.as_deref()?)))
}

pub struct Content {
    title: String,
    /// A form with the id `filters`, to which the search then belongs. A refresh leaves it as it is.
    controls: Option<Markup>,
    main: Markup,
}

impl Content {
    fn new(title: &str, main: Markup) -> Self {
        Self { title: title.into(), controls: None, main }
    }
}

/// `near` are groups that may have been meant.
pub fn missing(heading: &str, message: &str, near: &[&str]) -> Content {
    let main = html! {
        h1 { (heading) }
        p { (message) }
        @if !near.is_empty() { ul.names { @for name in near { li { a href=(link(&[("group", name)])) { bdi { (name) } } } } } }
        p { a href="?" { "All groups" } }
    };
    Content::new(heading, main)
}

/// For a name that is in several clusters. `kind` is `group` or `topic`.
pub fn choice(kind: &str, name: &str, clusters: &[String]) -> Content {
    let main = html! {
        h1 { "Choose a cluster" }
        p { "There is a " (kind) " " bdi { (name) } " in each of these:" }
        ul.names { @for cluster in clusters { li { a href=(link(&[(kind, name), ("cluster", cluster)])) { (cluster) } } } }
    };
    Content::new("Choose a cluster", main)
}

/// What is around the content of every page.
pub struct Frame<'a> {
    pub search: &'a str,
    /// The one that the address asks for.
    pub cluster: Option<&'a str>,
    pub clusters: &'a [ClusterView<'a>],
    pub missing: &'a [MissingShard],
    pub telemetry_path: &'a str,
}

pub fn document(content: Content, frame: &Frame<'_>) -> String {
    let outages: Vec<Markup> = frame.clusters.iter().filter_map(outage).collect();
    let searched = if content.controls.is_some() { "Search incidents" } else { "Search groups, topics and hosts" };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { @if !outages.is_empty() { "Kafka is unreachable · " } @if !frame.missing.is_empty() { "Partial · " } (content.title) " · lagscope" }
                link rel="icon" href="data:,";
                style { (PreEscaped(STYLE)) }
                noscript { meta http-equiv="refresh" content="15"; }
            }
            body {
                header {
                    a.home href="?" { "lagscope" }
                    form role="search" {
                        input type="search" name="q" value=(frame.search) form=[content.controls.as_ref().map(|_| "filters")] placeholder=(searched) aria-label=(searched) autocomplete="off";
                        @if let Some(cluster) = frame.cluster { input type="hidden" name="cluster" value=(cluster); }
                    }
                    a.view href="?incidents" { "Incidents" }
                    label { input #live type="checkbox" checked; " Refresh" }
                }
                @if let Some(controls) = &content.controls { (controls) }
                p #stale role="status" hidden {}
                main {
                    @for outage in &outages { (outage) }
                    @for shard in frame.missing { p.outage { "This page is partial: " (shard) ". What only that shard knows is not shown." } }
                    (content.main)
                }
                footer { "lagscope " (env!("CARGO_PKG_VERSION")) " · " a href={ "." (frame.telemetry_path) } { "Metrics" } }
                script { (PreEscaped(SCRIPT)) }
            }
        }
    };
    page.into_string()
}

fn outage(cluster: &ClusterView<'_>) -> Option<Markup> {
    let report = cluster.report.as_ref().filter(|report| !report.kafka_up())?;
    Some(html! {
        p.outage {
            "No broker of the cluster " (cluster.name) " answers, so its lag is unknown. "
            @match report.last_reached_at {
                Some(at) => { "The last numbers are " (span(report.finished_at - at)) " old, from " (clock(at)) "." }
                None => "None has answered since lagscope started.",
            }
        }
    })
}
