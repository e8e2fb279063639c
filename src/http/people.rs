//! The routes for people: the pages, and the explanation and the verdicts as JSON.

use std::time::Duration;

use futures_util::future::join_all;
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Response, StatusCode};
use serde::Serialize;
use tokio::time::timeout;

use super::body::{self, Body, reply};
use super::incidents;
use crate::collect::Cluster;
use crate::export::check::Verdicts;
use crate::export::explain::{explain, not_found};
use crate::export::page::{self, ClusterView, Content};
use crate::model::{GroupReport, Report};
use crate::state::Store;

/// Some charts probe `/` for liveness, so only a browser is kept waiting for Kafka.
const PROBE_PATIENCE: Duration = Duration::from_millis(500);

pub type Refusal = (StatusCode, String);

pub fn parameter(request: &Parts, name: &str) -> Option<String> {
    parameters(request, name).next()
}

pub fn parameters(request: &Parts, name: &str) -> impl Iterator<Item = String> {
    let pairs = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
    pairs.filter(move |(key, _)| key == name).map(|(_, value)| value.into_owned())
}

pub async fn views<'a>(
    clusters: &'a [Cluster],
    request: &Parts,
    patience: Duration,
) -> Result<Vec<ClusterView<'a>>, String> {
    let wanted = parameter(request, "cluster").filter(|name| !name.is_empty());
    let chosen = clusters.iter().filter(|cluster| wanted.as_ref().is_none_or(|name| *name == cluster.name));
    let views = chosen.map(|cluster| async move {
        ClusterView { name: &cluster.name, report: timeout(patience, cluster.cache.report(None)).await.ok().flatten() }
    });
    let views = join_all(views).await;
    if views.is_empty() { Err(no_such_cluster(&wanted.unwrap_or_default(), clusters)) } else { Ok(views) }
}

fn find<'a>(views: &'a [ClusterView<'a>], name: &str) -> Result<(&'a str, &'a Report, &'a GroupReport), String> {
    let reports: Vec<(&str, &Report)> =
        views.iter().filter_map(|view| Some((view.name, view.report.as_deref()?))).collect();
    let found: Vec<_> = reports
        .iter()
        .filter_map(|&(cluster, report)| Some((cluster, report, report.present_or_absent_group(name)?)))
        .collect();
    match found[..] {
        [only] => Ok(only),
        [] if reports.len() < views.len() => Err("Kafka is still being read; try again in a moment".into()),
        [] => Err(not_found(name, &reports.iter().map(|&(_, report)| report).collect::<Vec<_>>())),
        _ => Err(format!(
            "{name:?} is in several clusters; choose one of: {}",
            found.iter().map(|found| found.0).collect::<Vec<_>>().join(", ")
        )),
    }
}

pub async fn page(clusters: &[Cluster], store: &Store, request: &Parts, telemetry_path: &str) -> Response<Body> {
    let search = parameter(request, "q").unwrap_or_default();
    let refused = |heading: &'static str| move |(status, message): Refusal| (status, page::missing(heading, &message));
    let content = if let Some(id) = parameter(request, "incident") {
        incidents::one(store, id).await.map(|incident| page::incident(&incident)).map_err(refused("No such incident"))
    } else if parameter(request, "incidents").is_some() {
        incident_list(store, request).await.map_err(refused("The incidents cannot be listed"))
    } else {
        groups_page(clusters, request, &search).await.map_err(|content| (StatusCode::NOT_FOUND, content))
    };
    let (status, content) = content.map_or_else(|refusal| refusal, |content| (StatusCode::OK, content));
    let document = page::document(content, &search, telemetry_path);
    let mut response = reply(status, "text/html; charset=utf-8", body::whole(document));
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
        .headers_mut()
        .extend(HeaderValue::from_str(&page::POLICY).map(|policy| (header::CONTENT_SECURITY_POLICY, policy)));
    response
}

async fn incident_list(store: &Store, request: &Parts) -> Result<Content, Refusal> {
    let query = incidents::query(request)?;
    Ok(page::incident_list(&incidents::list(store, query.clone()).await?, &query, store.is_on_disk()))
}

/// The overview, or one group; or else the page that says why not.
async fn groups_page(clusters: &[Cluster], request: &Parts, search: &str) -> Result<Content, Content> {
    let is_browser = request
        .headers
        .get(header::ACCEPT)
        .and_then(|accept| accept.to_str().ok())
        .is_some_and(|accept| accept.contains("text/html"));
    let group = parameter(request, "group");
    let patience = if is_browser || group.is_some() { Duration::MAX } else { PROBE_PATIENCE };
    let views =
        views(clusters, request, patience).await.map_err(|message| page::missing("No such cluster", &message))?;
    let Some(name) = group else {
        return Ok(page::overview(
            &views,
            search,
            parameter(request, "skip").and_then(|skip| skip.parse().ok()).unwrap_or(0),
        ));
    };
    let all_read = views.iter().all(|view| view.report.as_ref().is_some_and(|report| report.kafka_up()));
    let heading = if all_read { "No such group" } else { "Kafka cannot be read" };
    let (cluster, report, group) = find(&views, &name).map_err(|message| page::missing(heading, &message))?;
    Ok(page::group(cluster, report, group))
}

pub async fn explanation(clusters: &[Cluster], store: &Store, request: &Parts) -> Response<Body> {
    let outcome = match (parameter(request, "group"), parameter(request, "at")) {
        (None, _) => Err((StatusCode::BAD_REQUEST, "name a group, as in ?group=checkout".to_owned())),
        (Some(name), Some(time)) => incidents::explanation_at(store, request, name, &time).await,
        (Some(name), None) => views(clusters, request, Duration::MAX)
            .await
            .and_then(|views| find(&views, &name).map(|(cluster, report, group)| explain(cluster, report, group)))
            .map_err(|message| (StatusCode::NOT_FOUND, message)),
    };
    json_reply(outcome)
}

pub async fn verdicts(clusters: &[Cluster], request: &Parts) -> Response<Body> {
    let views = views(clusters, request, Duration::MAX).await.map_err(|message| (StatusCode::NOT_FOUND, message));
    json_reply(views.map(|views| Verdicts::of(&views)))
}

pub fn json_reply(outcome: Result<impl Serialize, Refusal>) -> Response<Body> {
    let (status, json) = match outcome {
        Ok(answer) => (StatusCode::OK, serde_json::json!(answer)),
        Err((status, message)) => (status, serde_json::json!({"error": message})),
    };
    reply(status, "application/json", body::whole(json.to_string()))
}

pub fn no_such_cluster(name: &str, clusters: &[Cluster]) -> String {
    let names: Vec<&str> = clusters.iter().map(|cluster| cluster.name.as_str()).collect();
    format!("there is no cluster {name:?}; the clusters are: {}", names.join(", "))
}
