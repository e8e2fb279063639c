//! What each path answers.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use hyper::body::Incoming;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Request, Response, StatusCode};

use tokio::sync::Semaphore;

use super::body::{self, Body, PLAIN, reply};
use super::memory_limit::Holdings;
use super::shards::Errand;
use super::{Burrow, Incidents, Shards, Site, api, pages, query, scale};
use crate::collect::{Cluster, Clusters};
use crate::export::metrics;
use crate::peers::{OUTLINE_PATH, PING_PATH};
use crate::reload::Reloader;

/// Kept back from Prometheus's timeout, for writing the page.
const SCRAPE_MARGIN: Duration = Duration::from_millis(500);

/// Less would leave no time to read anything.
const LEAST_WAIT: Duration = Duration::from_millis(500);

pub struct Routes {
    pub clusters: Clusters,
    pub incidents: Incidents,
    /// Only where a request may reload the settings.
    pub reloader: Option<Arc<Reloader>>,
    pub telemetry_path: String,
    pub families: Arc<metrics::Selection>,
    pub burrow: Burrow,
    pub shards: Shards,
    /// A permit for each scrape under way.
    pub readers: Arc<Semaphore>,
}

impl Site for Routes {
    fn is_urgent(&self, path: &str) -> bool {
        path == self.telemetry_path
            || path.starts_with("/burrow/admin")
            || matches!(path, "/healthz" | "/readyz" | "/api/v1/scale" | PING_PATH)
    }

    async fn answer(&self, request: Request<Incoming>) -> Response<Body> {
        let (request, content) = request.into_parts();
        let clusters = self.clusters.get();
        let errand = self.shards.errand(&clusters, &request);
        errand.as_addressed(self.route(&clusters, &request, errand, content)).await
    }
}

impl Routes {
    async fn route(
        &self,
        clusters: &[Cluster],
        request: &Parts,
        errand: Errand<'_>,
        content: Incoming,
    ) -> Response<Body> {
        if request.uri.path() == "/-/reload" {
            return self.reload(request).await;
        }
        if request.uri.path() != self.telemetry_path && Burrow::serves(request.uri.path()) {
            return self.burrow.answer(clusters, request, errand, content).await;
        }
        if !matches!(request.method, Method::GET | Method::HEAD) {
            let mut response = reply(StatusCode::METHOD_NOT_ALLOWED, PLAIN, body::whole("use GET\n"));
            response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
            return response;
        }
        match request.uri.path() {
            path if path == self.telemetry_path => self.metrics(clusters, request).await,
            // None of these waits for Kafka: an outage is when the exporter must stay up and be scraped.
            "/healthz" | "/readyz" | PING_PATH => health(clusters),
            OUTLINE_PATH => api::outline(clusters, request),
            "/" => {
                let (incidents, telemetry_path) = (&self.incidents, &*self.telemetry_path);
                pages::Pages { clusters, incidents, request, errand, telemetry_path }.answer().await
            }
            "/api/v1/explain" => api::explanation(clusters, &self.incidents, request, errand).await,
            "/api/v1/scale" => scale::answer(clusters, request, errand).await,
            "/api/v1/check" => api::verdicts(clusters, request, errand).await,
            "/api/v1/incidents" => api::incidents(clusters, &self.incidents, request, errand).await,
            path => match path.strip_prefix("/api/v1/incidents/") {
                Some(id) => api::incident(clusters, &self.incidents, id, request, errand).await,
                None => not_found(format!("not found; the metrics are at {}\n", self.telemetry_path)),
            },
        }
    }

    async fn reload(&self, request: &Parts) -> Response<Body> {
        let (status, message) = match self.reloader.clone() {
            None => (StatusCode::FORBIDDEN, "start lagscope with --web.enable-reload to allow this".into()),
            Some(_) if !matches!(request.method, Method::POST | Method::PUT) => {
                (StatusCode::METHOD_NOT_ALLOWED, "use POST".into())
            }
            // In a task of its own, so that a client that hangs up leaves nothing half done.
            Some(reloader) => match tokio::spawn(async move { reloader.reload().await })
                .await
                .unwrap_or_else(|error| Err(error.to_string()))
            {
                Ok(message) => (StatusCode::OK, message),
                Err(message) => (StatusCode::INTERNAL_SERVER_ERROR, message),
            },
        };
        reply(status, PLAIN, body::whole(message + "\n"))
    }

    async fn metrics(&self, clusters: &[Cluster], request: &Parts) -> Response<Body> {
        let wanted: Vec<String> = query::parameters(request, "cluster").collect();
        if let Some(unknown) = wanted.iter().find(|&name| !clusters.iter().any(|cluster| cluster.name == *name)) {
            return not_found(query::no_such_cluster(unknown, clusters) + "\n");
        }
        let Ok(permit) = Arc::clone(&self.readers).try_acquire_owned() else {
            return reply(
                StatusCode::SERVICE_UNAVAILABLE,
                PLAIN,
                body::whole("too many scrapes at once; see --web.max-requests\n"),
            );
        };
        let wait = scrape_wait(&request.headers);
        let clusters = clusters.iter().filter(|cluster| wanted.is_empty() || wanted.contains(&cluster.name));
        let views = join_all(clusters.map(|cluster| metrics::ClusterView::of(cluster, wait))).await;
        let gzip = accepts_gzip(&request.headers);
        let reports = views.iter().filter_map(|view| view.report.as_ref());
        let holdings = Holdings::new(if gzip { body::GZIP_BYTES } else { 0 }, reports);
        // The permit lasts as long as the page that is being read.
        let page = metrics::Page::new(views, Arc::clone(&self.families)).inspect(move |_| _ = &permit);

        let body = if gzip { body::streamed(body::gzip(page)) } else { body::streamed(page.map(Ok)) };
        let mut response = reply(StatusCode::OK, metrics::CONTENT_TYPE, body);
        response.extensions_mut().insert(holdings);
        response.headers_mut().insert(header::VARY, HeaderValue::from_static("Accept-Encoding"));
        if gzip {
            response.headers_mut().insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        response
    }
}

fn health(clusters: &[Cluster]) -> Response<Body> {
    match clusters.iter().find(|cluster| !cluster.is_collecting()) {
        None => reply(StatusCode::OK, PLAIN, body::whole("ok")),
        Some(Cluster { name, .. }) => {
            let text = format!("collecting from cluster {name} has stopped; restart lagscope, and report its log\n");
            reply(StatusCode::INTERNAL_SERVER_ERROR, PLAIN, body::whole(text))
        }
    }
}

fn not_found(text: String) -> Response<Body> {
    reply(StatusCode::NOT_FOUND, PLAIN, body::whole(text))
}

/// How long Prometheus can wait for a report, if it says.
fn scrape_wait(headers: &HeaderMap) -> Option<Duration> {
    let seconds = headers.get("x-prometheus-scrape-timeout-seconds")?.to_str().ok()?.parse().ok()?;
    let timeout = Duration::try_from_secs_f64(seconds).ok().filter(|timeout| !timeout.is_zero())?;
    Some(timeout.saturating_sub(SCRAPE_MARGIN).max(LEAST_WAIT))
}

fn accepts_gzip(headers: &HeaderMap) -> bool {
    let values = headers.get_all(header::ACCEPT_ENCODING).iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).any(|offer| {
        let (coding, quality) = offer.split_once(';').unwrap_or((offer, ""));
        let refused = quality.trim().strip_prefix("q=").is_some_and(|quality| quality.parse() == Ok(0.0));
        coding.trim().eq_ignore_ascii_case("gzip") && !refused
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::collect::{Nobody, Prepared};
    use crate::commands::Command;
    use crate::config::{Effort, Settings};

    #[test]
    fn health_fails_once_a_collecting_task_has_gone() {
        let (settings, _) = Settings::load::<Command>(["--kafka.server=127.0.0.1:1".into()]).ok().unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let prepared = runtime
            .block_on(async { Prepared::new(settings.clusters[0].clone(), None, &Default::default(), Effort::NONE) });
        let clusters = [prepared.unwrap().apply(settings.timing, None, runtime.handle(), |_| Nobody)];
        assert_eq!(health(&clusters).status(), StatusCode::OK);
        drop(runtime);
        assert_eq!(health(&clusters).status(), StatusCode::INTERNAL_SERVER_ERROR);
    }

    fn headers(name: &'static str, value: &'static str) -> HeaderMap {
        HeaderMap::from_iter([(header::HeaderName::from_static(name), HeaderValue::from_static(value))])
    }

    #[test]
    fn the_scrape_timeout_is_taken_less_a_margin() {
        for (text, millis) in [
            ("10", Some(9500)),
            ("2.5", Some(2000)),
            ("0.001", Some(500)),
            ("0", None),
            ("-1", None),
            ("NaN", None),
            ("1e300", None),
            ("soon", None),
        ] {
            assert_eq!(
                scrape_wait(&headers("x-prometheus-scrape-timeout-seconds", text)),
                millis.map(Duration::from_millis),
                "{text}"
            );
        }
    }

    #[test]
    fn gzip_is_used_only_when_offered() {
        for (text, expected) in [("gzip", true), ("br, GZIP;q=0.5", true), ("gzip; q=0", false), ("identity", false)] {
            assert_eq!(accepts_gzip(&headers("accept-encoding", text)), expected, "{text}");
        }
    }
}
