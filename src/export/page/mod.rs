//! The pages for people. Everything is in the one response, and links are bare queries, so any path prefix works.

mod chart;
mod group;
mod incidents;
mod overview;

use std::sync::{Arc, LazyLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};

pub use self::group::group;
pub use self::incidents::{incident, incident_list};
pub use self::overview::overview;
use crate::assess;
use crate::model::{GroupReport, Report, Status};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

/// Lets the browser run our style and script, and nothing else.
pub static POLICY: LazyLock<String> = LazyLock::new(|| {
    let [style, script] = [STYLE, SCRIPT].map(|text| BASE64_STANDARD.encode(openssl::sha::sha256(text.as_bytes())));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; connect-src 'self'; img-src data:; form-action 'self'"
    )
});

pub struct ClusterView<'a> {
    pub name: &'a str,
    /// `None` if none came in time.
    pub report: Option<Arc<Report>>,
}

pub struct Content {
    title: String,
    main: Markup,
}

pub fn missing(heading: &str, message: &str) -> Content {
    Content {
        title: heading.into(),
        main: html! { h1 { (heading) } p { (message) } p { a href="?" { "All groups" } } },
    }
}

pub fn document(content: Content, search: &str, telemetry_path: &str) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (content.title) " · lagscope" }
                link rel="icon" href="data:,";
                style { (PreEscaped(STYLE)) }
                noscript { meta http-equiv="refresh" content="15"; }
            }
            body {
                header {
                    a.home href="?" { "lagscope" }
                    form role="search" {
                        input type="search" name="q" value=(search) placeholder="Search groups and topics" aria-label="Search groups and topics" autocomplete="off";
                    }
                    a.view href="?incidents" { "Incidents" }
                    label { input #live type="checkbox" checked; " Refresh" }
                }
                p #stale role="alert" hidden { "lagscope does not answer. The figures below are old." }
                main { (content.main) }
                footer { "lagscope " (env!("CARGO_PKG_VERSION")) " · " a href={ "." (telemetry_path) } { "Metrics" } }
                script { (PreEscaped(SCRIPT)) }
            }
        }
    };
    page.into_string()
}

fn link(pairs: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::for_suffix("?".to_owned(), 1).extend_pairs(pairs).finish()
}

/// Each label as a link to what has it. `target` is given `NAME=VALUE`.
fn label_links<'a>(labels: impl Iterator<Item = (&'a str, &'a str)>, target: impl Fn(&str) -> String) -> Markup {
    html! { @for pair in labels.map(|(name, value)| format!("{name}={value}")) { " · " a href=(target(&pair)) { bdi { (pair) } } } }
}

/// A word and a shape, so that colour is never all there is.
fn badge(status: Option<Status>, watching: bool) -> Markup {
    let (class, shape) = match status {
        Some(Status::Ok) => ("ok", "✓"),
        Some(Status::Warn) => ("warn", "▲"),
        Some(_) => ("err", "✕"),
        None if watching => ("none", "…"),
        None => ("none", "?"),
    };
    html! { span.badge.(class) { span aria-hidden="true" { (shape) " " } (status.map_or(if watching { "watching" } else { "unknown" }, Status::label)) } }
}

fn group_badge(group: &GroupReport) -> Markup {
    html! { @if assess::is_idle(group) { span.badge.none { "no commits" } } @else { (badge(group.verdict.status, group.verdict.watching)) } }
}

fn or_unknown(text: Option<String>) -> Markup {
    html! { @if let Some(text) = text { (text) } @else { span.unknown { "unknown" } } }
}
