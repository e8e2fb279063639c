//! One attempt to deliver an OTLP request.

use std::io::Write;
use std::time::{Duration, SystemTime};

use flate2::Compression;
use flate2::write::GzEncoder;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Response, StatusCode};
use opentelemetry_proto::tonic::collector::metrics::v1::{ExportMetricsPartialSuccess, ExportMetricsServiceResponse};
use prost::Message;
use tokio::time::Instant;

use crate::config::Otlp;
use crate::export::metrics::otlp::{Fate, REQUEST_BYTES};
use crate::plumbing::fetch;
use crate::sources::exception::shown_reply;
use crate::sources::rest::Rest;

const PROTOBUF: &str = "application/x-protobuf";
const MAX_REPLY_BYTES: u64 = 4 << 20;

pub struct Sender {
    pub settings: Otlp,
    rest: Rest,
}

pub struct Refusal {
    /// It holds no secret.
    pub cause: String,
    pub fate: Fate,
    pub may_retry: bool,
    pub retry_after: Option<Duration>,
}

/// The part of `google.rpc.Status` that is for people.
#[derive(Message)]
struct Status {
    #[prost(string, tag = "2")]
    message: String,
}

impl Refusal {
    pub fn for_good(cause: String) -> Self {
        Self { cause, fate: Fate::Undeliverable, may_retry: false, retry_after: None }
    }
}

impl Sender {
    pub fn new(settings: Otlp) -> Self {
        Self { rest: Rest::new(&settings.endpoint), settings }
    }

    /// It blocks. Returns what the receiver says of the points that it did not take.
    pub fn send(&mut self, request: &[u8], timeout: Duration) -> Result<ExportMetricsPartialSuccess, Refusal> {
        let session = self.rest.session(Instant::now() + timeout);
        let session = session.map_err(|error| Refusal::for_good(Otlp::with_variables(&error.to_string())))?;
        let mut headers = self.settings.headers().map_err(Refusal::for_good)?;
        if let Some(login) = session.authorization.as_deref().and_then(|it| HeaderValue::try_from(it).ok()) {
            headers.entry(header::AUTHORIZATION).or_insert(login);
        }
        let url = format!("{}{}", self.settings.endpoint.url, self.settings.path.reveal());
        let shown = |text: &str| shown_reply(text, &url, headers.values().filter_map(|value| value.to_str().ok()));

        let mut post = session.agent.post(&url).config().timeout_global(Some(timeout)).build();
        if let Some(all) = post.headers_mut() {
            all.extend(with_own_headers(headers.clone(), self.settings.gzip));
        }
        let sent = if self.settings.gzip { gzip(request).and_then(|body| post.send(body)) } else { post.send(request) };
        let (head, mut body) = sent.map_err(|error| unreachable(&error, shown))?.into_parts();
        // The status is the answer, whatever becomes of the body.
        let body = body.with_config().limit(MAX_REPLY_BYTES).read_to_vec().unwrap_or_default();
        interpret(&Response::from_parts(head, body), shown)
    }
}

fn with_own_headers(mut headers: HeaderMap, is_compressed: bool) -> HeaderMap {
    let agent = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));
    headers.entry(header::USER_AGENT).or_insert(HeaderValue::from_static(agent));
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(PROTOBUF));
    headers.remove(header::CONTENT_ENCODING);
    if is_compressed {
        headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    }
    headers
}

fn gzip(request: &[u8]) -> Result<Vec<u8>, ureq::Error> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(request)?;
    Ok(encoder.finish()?)
}

fn unreachable(error: &ureq::Error, shown: impl Fn(&str) -> String) -> Refusal {
    let (advice, may_retry) = match error {
        ureq::Error::Timeout(_) => ("check the receiver, or raise OTEL_EXPORTER_OTLP_TIMEOUT", false),
        ureq::Error::NativeTls(_) => ("check OTEL_EXPORTER_OTLP_CERTIFICATE, and that the port speaks HTTPS", false),
        ureq::Error::Protocol(_) => {
            ("the port does not speak plain HTTP; if it is for gRPC, use the other, usually 4318", false)
        }
        _ => ("check that the receiver runs, and that this is its port for HTTP and not for gRPC", true),
    };
    Refusal { may_retry, ..Refusal::for_good(format!("{}; {advice}", shown(&error.to_string()))) }
}

fn interpret(
    response: &Response<Vec<u8>>,
    shown: impl Fn(&str) -> String,
) -> Result<ExportMetricsPartialSuccess, Refusal> {
    let (status, body) = (response.status(), &response.body()[..]);
    let content_type = response.headers().get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let is_page = content_type.starts_with("text/html");
    if status.is_success() && is_page {
        return Err(Refusal::for_good("it answered with a web page, so it is no OTLP receiver; check the URL".into()));
    }
    if status.is_success() {
        let partial = ExportMetricsServiceResponse::decode(body).ok().and_then(|it| it.partial_success);
        let partial = partial.unwrap_or_default();
        return Ok(ExportMetricsPartialSuccess { error_message: shown(&partial.error_message), ..partial });
    }
    let reason = match () {
        () if is_page => String::new(),
        () if content_type.starts_with(PROTOBUF) => Status::decode(body).unwrap_or_default().message,
        () => String::from_utf8_lossy(body).into_owned(),
    };
    let reason = if reason.trim().is_empty() { String::new() } else { format!(" ({})", shown(&reason)) };
    let advice = match status.as_u16() {
        300..=399 => "redirects are not followed, so give the final URL".into(),
        401 | 403 => "check OTEL_EXPORTER_OTLP_HEADERS or --otlp.headers-file".into(),
        404 | 405 => "check the URL's path".into(),
        413 => format!("let it take {} MiB, or set OTEL_EXPORTER_OTLP_COMPRESSION=gzip", REQUEST_BYTES >> 20),
        415 => "it must take OTLP over HTTP; lagscope does not speak gRPC".into(),
        _ => String::from("see its log"),
    };
    let may_retry = matches!(status.as_u16(), 429 | 502 | 503 | 504);
    let is_about_body = matches!(status, StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE);
    Err(Refusal {
        cause: format!("it answered {status}{reason}; {advice}"),
        fate: if is_about_body { Fate::Refused } else { Fate::Undeliverable },
        may_retry,
        retry_after: fetch::retry_after(response.headers(), SystemTime::now()).filter(|_| may_retry),
    })
}
