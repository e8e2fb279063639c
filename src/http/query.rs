//! What a request asks for: its parameters, and the clusters and the group that they name.

use std::time::Duration;

use futures_util::future::join_all;
use hyper::StatusCode;
use hyper::http::request::Parts;
use tokio::time::timeout;

use super::shards::Errand;
use crate::collect::Cluster;
use crate::export::explain::not_found;
use crate::export::page::{ClusterView, reports};
use crate::model::Report;

/// Some charts probe `/` for liveness, so only a browser is kept waiting for Kafka. Past incidents do not need it.
pub const SHORT_WAIT: Duration = Duration::from_millis(500);

pub type Refusal = (StatusCode, String);

pub fn parameter(request: &Parts, name: &str) -> Option<String> {
    parameters(request, name).next()
}

pub fn parameters(request: &Parts, name: &str) -> impl Iterator<Item = String> {
    all_parameters(request).into_iter().filter(move |(key, _)| key == name).map(|(_, value)| value)
}

pub fn all_parameters(request: &Parts) -> Vec<(String, String)> {
    form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes()).into_owned().collect()
}

pub fn cluster(request: &Parts) -> Option<String> {
    parameter(request, "cluster").filter(|name| !name.is_empty())
}

/// A cluster that has not been read within `wait` has no report.
pub async fn views<'a>(
    clusters: &'a [Cluster],
    request: &Parts,
    wait: Duration,
) -> Result<Vec<ClusterView<'a>>, String> {
    let wanted = cluster(request);
    let chosen = clusters.iter().filter(|cluster| wanted.as_ref().is_none_or(|name| *name == cluster.name));
    let views = chosen.map(|cluster| async move {
        ClusterView { name: &cluster.name, report: timeout(wait, cluster.cache.report(None)).await.ok().flatten() }
    });
    let views = join_all(views).await;
    if views.is_empty() { Err(no_such_cluster(&wanted.unwrap_or_default(), clusters)) } else { Ok(views) }
}

pub fn are_all_read(views: &[ClusterView<'_>]) -> bool {
    views.iter().all(|view| view.report.as_ref().is_some_and(|report| report.kafka_up()))
}

pub fn no_such_group(name: &str, views: &[ClusterView<'_>], errand: Errand<'_>) -> String {
    let reports: Vec<&Report> = reports(views).map(|(_, report)| report).collect();
    if reports.len() < views.len() {
        "Kafka is still being read; try again in a moment".into()
    } else {
        errand.elsewhere(name).unwrap_or_else(|| not_found(name, &reports))
    }
}

pub fn no_such_cluster(name: &str, clusters: &[Cluster]) -> String {
    let names: Vec<&str> = clusters.iter().map(|cluster| cluster.name.as_str()).collect();
    format!("there is no cluster {name:?}; the clusters are: {}", names.join(", "))
}
