//! Asks a running exporter, for `--url`.

use std::time::Duration;

use hyper::Request;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::terminal::{print_stderr, progress};
use crate::peers::MISSING_HEADER;
use crate::plumbing::fetch;

/// An exporter may have to collect before it answers.
const TIMEOUT: Duration = Duration::from_secs(60);

pub async fn get<'a, T: DeserializeOwned>(
    url: &str,
    route: &str,
    query: impl Iterator<Item = (&'a str, &'a str)>,
) -> Result<T, String> {
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
    let base = url.trim_end_matches('/').trim_end_matches("/metrics");
    let scheme = if base.contains("://") { "" } else { "http://" };
    let request = Request::get(format!("{scheme}{base}/api/v1/{route}?{query}")).body(Vec::new());
    let request = request.map_err(|_| "--url should look like http://HOST:9308")?;
    let _progress = progress("Asking the exporter");
    let response =
        fetch::send(request, TIMEOUT).await.map_err(|cause| format!("cannot reach the exporter at --url: {cause}"))?;
    if let Some(shards) = response.headers().get(MISSING_HEADER).filter(|_| response.status().is_success()) {
        let shards = shards.to_str().unwrap_or_default();
        print_stderr(&format!("warning: the answer is partial, because these shards are missing: {shards}"));
    }
    let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
    match answer["error"].as_str() {
        Some(error) => Err(error.into()),
        None => serde_json::from_value(answer).map_err(|_| {
            format!(
                "--url answered {} to {route}; is it lagscope, is it as new as this command, and does it need a user?",
                response.status()
            )
        }),
    }
}
