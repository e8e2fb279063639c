//! lagscope's settings in the shape of Burrow's configuration routes. No credentials or file names are given.

use std::net::SocketAddr;

use serde_json::{Value, json};

use crate::collect::Cluster;
use crate::config::Timing;
use crate::model::CommitSample;

pub fn main(address: SocketAddr, allow_origin: &str, level: &str) -> Value {
    json!({
        "general": {"pidfile": "", "stdout-logfile": "", "access-control-allow-origin": allow_origin},
        "logging": {
            "filename": "", "max-size": 0, "max-backups": 0, "max-age": 0,
            "use-local-time": false, "use-compression": false, "level": level,
        },
        "zookeeper": {"servers": null, "timeout": 0, "root-path": ""},
        "httpserver": {"default": {"address": address.to_string(), "tls": "", "timeout": 0}},
    })
}

/// `None` for a kind that Burrow does not have.
pub fn module_names<'a>(kind: &str, clusters: &'a [Cluster]) -> Option<Vec<&'a str>> {
    match kind {
        "cluster" | "consumer" => Some(clusters.iter().map(|cluster| cluster.name.as_str()).collect()),
        "storage" | "evaluator" => Some(vec!["default"]),
        "notifier" => Some(Vec::new()),
        _ => None,
    }
}

pub fn module(kind: &str, name: &str, cluster: Option<&Cluster>, timing: Timing) -> Option<Value> {
    let profile = json!({"name": "default", "client-id": "lagscope", "kafka-version": "", "tls": null, "sasl": null});
    let refresh = timing.cache_ttl.as_secs();
    Some(match (kind, name, cluster) {
        ("cluster", _, Some(cluster)) => json!({
            "class-name": "kafka", "servers": cluster.connection.servers, "client-profile": profile,
            "topic-refresh": refresh, "offset-refresh": refresh,
        }),
        ("consumer", _, Some(cluster)) => json!({
            "class-name": "kafka", "cluster": cluster.name, "servers": cluster.connection.servers, "group-allowlist": "",
            "zookeeper-path": "", "zookeeper-timeout": 0, "client-profile": profile,
            "offsets-topic": "__consumer_offsets", "start-latest": false,
        }),
        ("storage", "default", _) => json!({
            "class-name": "inmemory", "intervals": CommitSample::KEPT, "min-distance": 0, "group-allowlist": "",
            "expire-group": 0,
        }),
        ("evaluator", "default", _) => json!({"class-name": "caching", "expire-cache": refresh}),
        _ => return None,
    })
}
