//! One attempt to deliver a notification.

use std::time::{Duration, SystemTime};

use hyper::header::{self, HeaderValue};
use hyper::{Request, StatusCode};

use crate::config::Notifier;
use crate::export::notification::render;
use crate::plumbing::fetch;
use crate::sources::exception::shown_reply;

pub struct Refusal {
    /// It holds no secret.
    pub cause: String,
    /// The receiver objects to this very notification, so it may take the next.
    pub is_about_body: bool,
    pub retry_after: Option<Duration>,
}

/// `body` is our own JSON.
pub async fn send(notifier: &Notifier, body: &str) -> Result<(), Refusal> {
    let url = notifier.url.reveal();
    let failure =
        |cause: String| Refusal { cause: cause.replace(url, "its URL"), is_about_body: false, retry_after: None };
    let rendering = (notifier.clone(), body.to_owned());
    let body = tokio::task::spawn_blocking(move || render(&rendering.0, &rendering.1)).await;
    let request = Request::post(url).body(body.map_err(|error| failure(error.to_string()))?.into_bytes());
    let mut request = request.map_err(|_| failure("its URL is not valid".into()))?;
    request.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    request.headers_mut().extend(notifier.headers.clone());
    let response = fetch::send_for_status(request, notifier.timeout).await.map_err(failure)?;
    let status = response.status();
    if status.is_success() {
        return Ok(());
    }
    let headers = notifier.headers.values().filter_map(|value| value.to_str().ok());
    let reason = shown_reply(response.body(), url, headers.chain(notifier.routing_key.iter().map(|key| key.reveal())));
    Err(Refusal {
        cause: format!("it answered {status}{}{reason}", if reason.is_empty() { "" } else { ": " }),
        is_about_body: matches!(
            status,
            StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE | StatusCode::UNPROCESSABLE_ENTITY
        ),
        retry_after: fetch::retry_after(response.headers(), SystemTime::now()),
    })
}
