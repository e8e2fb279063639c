//! The route for autoscalers. A need that is unknown is an error, because a 0 would stop the consumers.

use std::num::NonZero;
use std::time::Duration;

use hyper::http::request::Parts;
use hyper::{Response, StatusCode};
use serde_json::json;

use super::body::{self, Body, reply};
use super::query::{self, parameter, parameters};
use crate::assess::for_group_without_commits;
use crate::collect::Cluster;
use crate::export::scale::{Scale, Subject, why_unknown};
use crate::model::{NeedUnknown, Report, Sizing, Topic};

enum Refusal {
    BadRequest(String),
    Unknown(NeedUnknown),
}

pub async fn answer(clusters: &[Cluster], request: &Parts) -> Response<Body> {
    let (status, json) = match scale(clusters, request).await {
        Ok(scale) => (StatusCode::OK, json!(scale)),
        Err(Refusal::BadRequest(message)) => (StatusCode::BAD_REQUEST, json!({"error": message})),
        Err(Refusal::Unknown(unknown)) => {
            (StatusCode::SERVICE_UNAVAILABLE, json!({"error": why_unknown(unknown), "reason": unknown.label()}))
        }
    };
    reply(status, "application/json", body::whole(json.to_string()))
}

async fn scale(clusters: &[Cluster], request: &Parts) -> Result<Scale, Refusal> {
    let bad = |message: &str| Refusal::BadRequest(message.into());
    let name = parameter(request, "group").ok_or_else(|| bad("name a group, as in ?group=checkout"))?;
    let per_pod = parameter(request, "members_per_pod").map_or(Ok(NonZero::<usize>::MIN), |text| text.parse());
    let per_pod = per_pod.map_err(|_| bad("members_per_pod must be a whole number from 1 up"))?;
    let views = query::views(clusters, request, Duration::MAX).await.map_err(Refusal::BadRequest)?;
    let has_group = |report: &Report| report.group(&name).is_some();
    let with_group: Vec<_> = views.iter().filter(|view| view.report.as_deref().is_some_and(has_group)).collect();
    let view = match (&with_group[..], &views[..]) {
        ([only], _) => *only,
        (_, [only]) => only,
        _ => return Err(bad("name the group's cluster, as in &cluster=prod")),
    };
    let report = view.report.as_deref().ok_or(Refusal::Unknown(NeedUnknown::Unreadable))?;
    let group = report.group(&name);
    let members = group.map_or(0, |group| group.members().len());
    let sizing = match group.map(|group| group.sizing) {
        Some(sizing) if members > 0 || sizing.need != Err(NeedUnknown::NoCommits) => sizing,
        // A group whose coordinator is away is not listed either.
        None if !report.complete => Sizing::default(),
        _ => {
            let names = parameters(request, "topic");
            let topics: Option<Vec<&Topic>> = names.map(|name| Topic::find(&report.topics, &name)).collect();
            let need = topics.map_or(Err(NeedUnknown::Unreadable), |topics| for_group_without_commits(&topics));
            Sizing { need, ..Sizing::default() }
        }
    };
    Scale::of(Subject { cluster: view.name, group: &name, members, sizing }, per_pod.get()).map_err(Refusal::Unknown)
}
