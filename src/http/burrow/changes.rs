//! Who may hide a group or set the log level, and the record of who has tried.

use std::net::SocketAddr;

use hyper::http::request::Parts;
use hyper::{Method, Request, StatusCode};

use super::{Answer, Burrow};
use crate::config::BurrowChanges;
use crate::logging::AUDIT;

const MAX_LOGGED_PATH_CHARS: usize = 500;

/// In the extensions of a request that came with the password of one of the port's users.
#[derive(Clone, Copy)]
pub struct LoggedIn;

/// Why this request may change nothing, if that is so.
pub fn obstacle(allowed: BurrowChanges, request: &Parts) -> Option<&'static str> {
    match allowed {
        BurrowChanges::Anybody => None,
        BurrowChanges::Users if request.extensions.get::<LoggedIn>().is_some() => None,
        BurrowChanges::Users => Some(
            "changes are refused, because this port has no users; \
             add basic_auth_users to --web.config.file, or allow anybody with --no-burrow.read-only",
        ),
        BurrowChanges::Nobody => Some("changes are switched off by --burrow.read-only"),
    }
}

pub(super) fn log(request: &Parts, answer: &Answer, log_level: &str) {
    let attempt = describe(&request.method, request.uri.path(), request.extensions.get());
    if answer.error {
        tracing::warn!(target: AUDIT, "refused {attempt}: {}", answer.message);
    } else if request.method == Method::POST {
        tracing::warn!(target: AUDIT, "allowed {attempt}: the log level is now {log_level}");
    } else {
        tracing::warn!(target: AUDIT, "allowed {attempt}");
    }
}

/// The shard that made the change knows only our address.
pub(super) fn log_passed_on(request: &Parts, status: StatusCode) {
    if request.method != Method::GET {
        let attempt = describe(&request.method, request.uri.path(), request.extensions.get());
        tracing::warn!(target: AUDIT, "passed {attempt} to the group's shard: {status}");
    }
}

/// For any request that the port's login or rate limit has refused. It is logged if it asked for a change.
pub fn log_turned_away<B>(request: &Request<B>, client: &SocketAddr, status: StatusCode) {
    let path = request.uri().path();
    if matches!(*request.method(), Method::POST | Method::DELETE) && Burrow::serves(path) {
        tracing::warn!(target: AUDIT, "refused {}: {status}", describe(request.method(), path, Some(client)));
    }
}

fn describe(method: &Method, path: &str, client: Option<&SocketAddr>) -> String {
    let path: String = path.chars().take(MAX_LOGGED_PATH_CHARS).collect();
    let client = client.map_or("an unknown address".into(), |client| client.ip().to_string());
    format!("{method} {path:?} from {client}")
}
