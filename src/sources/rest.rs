//! Asks a REST API for JSON, over connections that stay open.

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::StatusCode;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use tokio::time::Instant;
use ureq::Agent;

use super::time_until;
use crate::config::{Endpoint, EndpointLogin};
use crate::model::{Error, ErrorKind};
use crate::plumbing::fetch;

const MAX_REPLY_MIB: u64 = 32;

pub struct Rest {
    endpoint: Endpoint,
    /// For the login that its files held when they were last read.
    agent: Option<(EndpointLogin, Agent)>,
}

/// For the requests of one reading.
pub struct Session<'a> {
    url: &'a str,
    pub agent: &'a Agent,
    pub authorization: Option<String>,
    deadline: Instant,
}

impl Rest {
    pub fn new(endpoint: &Endpoint) -> Self {
        Self { endpoint: endpoint.clone(), agent: None }
    }

    /// Reads the login's files, so that a rotation takes effect.
    pub fn session(&mut self, deadline: Instant) -> Result<Session<'_>, Error> {
        let unusable = |cause: String| Error::new(ErrorKind::Other, cause);
        let login = self.endpoint.login().map_err(|(key, cause)| unusable(format!("{key}: {cause}")))?;
        let agent = match self.agent.take().filter(|(known, _)| *known == login) {
            Some((_, agent)) => agent,
            None => fetch::agent(&self.endpoint.url, login.tls().map_err(|(_, cause)| unusable(cause))?)
                .map_err(unusable)?,
        };
        let (login, agent) = self.agent.insert((login, agent));
        let basic = login.user_and_password.as_ref().map(|it| format!("Basic {}", BASE64_STANDARD.encode(it.reveal())));
        let authorization = login.token.as_ref().map(|token| format!("Bearer {}", token.reveal())).or(basic);
        Ok(Session { url: &self.endpoint.url, agent, authorization, deadline })
    }
}

impl Session<'_> {
    /// A status of 404 gives [`ErrorKind::Missing`], and one that asks to try again [`ErrorKind::Loading`].
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        let route = path.split('?').next().unwrap_or_default();
        let fault = |kind: ErrorKind, cause: &str| Error::new(kind, format!("GET {route}: {cause}"));
        let mut request = self.agent.get(format!("{}{path}", self.url)).header("Accept", "application/json");
        if let Some(authorization) = &self.authorization {
            request = request.header("Authorization", authorization);
        }
        let request = request.config().timeout_global(Some(time_until(self.deadline))).build();
        let unreachable = |error: ureq::Error| fault(ErrorKind::Unreachable, &why_unreachable(&error));
        let mut response = request.call().map_err(unreachable)?;
        if let Some((kind, advice)) = refusal(response.status()) {
            return Err(fault(kind, &format!("the answer is {}; {advice}", response.status())));
        }
        let body = response.body_mut().with_config().limit(MAX_REPLY_MIB << 20).read_to_vec().map_err(unreachable)?;
        // The parser's own message can repeat a value, which may be a password.
        serde_json::from_slice(&body).map_err(|error| {
            let place = format!("line {}, column {}", error.line(), error.column());
            fault(
                ErrorKind::Other,
                &format!("the answer is not the expected JSON ({place}); check the version, and that the URL is the root of the API"),
            )
        })
    }
}

fn refusal(status: StatusCode) -> Option<(ErrorKind, &'static str)> {
    Some(match status.as_u16() {
        200 => return None,
        300..=399 => (ErrorKind::Other, "redirects are not followed, so give the final URL"),
        401 | 403 => (ErrorKind::Denied, "check the user and the password, or the token"),
        404 => (ErrorKind::Missing, "check the version, and that the URL is the root of the API"),
        409 | 503 => (ErrorKind::Loading, "it may be starting or rebalancing"),
        _ => (ErrorKind::Other, "see its log"),
    })
}

fn why_unreachable(error: &ureq::Error) -> String {
    match error {
        ureq::Error::Timeout(_) => "no answer in time; check it, or raise --collect.timeout".into(),
        ureq::Error::BodyExceedsLimit(_) => {
            format!("the answer is over the limit of {MAX_REPLY_MIB} MiB; check the URL")
        }
        ureq::Error::NativeTls(error) => {
            format!("TLS failed: {error}; check ca_file, and whether the port speaks HTTPS")
        }
        error => format!("{error}; check the URL, and that it is running"),
    }
}

/// For a name in a path or a query.
pub fn encoded(name: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(name, RESERVED).to_string()
}
