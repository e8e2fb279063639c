//! Responses, whose bodies are whole, or made piece by piece as the client reads.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::{StreamExt, stream};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use hyper::header::{self, HeaderValue};
use hyper::{Response, StatusCode};

pub type Body = UnsyncBoxBody<Bytes, io::Error>;

pub const PLAIN: &str = "text/plain; charset=utf-8";

/// About what an encoder takes.
pub const GZIP_BYTES: usize = 320 << 10;

/// A long page yields this often, so that health checks do not wait. More often would be slow: it wakes the other worker.
const TURN: Duration = Duration::from_millis(2);

pub fn reply(status: StatusCode, content_type: &'static str, body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

pub fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

pub fn streamed(pieces: impl Iterator<Item = io::Result<Vec<u8>>> + Send + 'static) -> Body {
    let mut turn_began = Instant::now();
    let frames = stream::iter(pieces).then(move |piece| {
        let must_yield = turn_began.elapsed() >= TURN;
        if must_yield {
            turn_began = Instant::now();
        }
        async move {
            if must_yield {
                tokio::task::yield_now().await;
            }
            piece.map(|piece| Frame::data(piece.into()))
        }
    });
    StreamBody::new(frames).boxed_unsync()
}

pub fn gzip(mut pieces: impl Iterator<Item = Vec<u8>>) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    let mut encoder = Some(GzEncoder::new(Vec::new(), Compression::fast()));
    std::iter::from_fn(move || {
        let open = encoder.as_mut()?;
        Some(match pieces.next() {
            Some(piece) => open.write_all(&piece).map(|()| std::mem::take(open.get_mut())),
            None => encoder.take()?.finish(),
        })
    })
}
