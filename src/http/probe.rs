//! What `lagscope probe` serves.

use std::sync::Arc;

use hyper::body::Incoming;
use hyper::{Request, Response, StatusCode};

use super::Site;
use super::body::{self, Body, PLAIN, reply};
use crate::export::metrics;
use crate::export::probe::ProbeMetrics;

pub struct ProbeRoutes {
    pub telemetry_path: String,
    pub metrics: Arc<ProbeMetrics>,
}

impl Site for ProbeRoutes {
    fn is_urgent(&self, _: &str) -> bool {
        true
    }

    async fn answer(&self, request: Request<Incoming>) -> Response<Body> {
        let plain = |status: StatusCode, text: String| reply(status, PLAIN, body::whole(text));
        match request.uri().path() {
            path if path == self.telemetry_path => match self.metrics.page() {
                Ok(page) => reply(StatusCode::OK, metrics::CONTENT_TYPE, body::whole(page)),
                Err(error) => plain(StatusCode::INTERNAL_SERVER_ERROR, format!("cannot write the metrics: {error}\n")),
            },
            "/healthz" | "/readyz" => plain(StatusCode::OK, "ok".into()),
            _ => {
                plain(StatusCode::NOT_FOUND, format!("this is the probe; its metrics are at {}\n", self.telemetry_path))
            }
        }
    }
}
