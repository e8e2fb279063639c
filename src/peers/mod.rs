//! Requests to the other shards. They go only to the configured addresses: never through a proxy, nor after a redirect.

mod credentials;

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty, Limited};
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_openssl::SslStream;

pub use self::credentials::{Credentials, shows_certificate};
use crate::config::{PeerAddresses, Shard};
use crate::model::MissingShard;
use crate::plumbing::sync::lock;

/// In a request, the shard that it is meant for, as `I/N`; that shard asks no other. In the reply, the one that answers.
pub const SHARD_HEADER: HeaderName = HeaderName::from_static("lagscope-shard");
/// In the reply to a person, the numbers of the shards whose parts are not in it.
pub const MISSING_HEADER: HeaderName = HeaderName::from_static("lagscope-missing-shards");
/// In the reply to a shard, the clusters that the one that answers can read.
pub const CLUSTERS_HEADER: HeaderName = HeaderName::from_static("lagscope-clusters");
/// Stands for a login, where no person asks.
pub const PROOF_HEADER: HeaderName = HeaderName::from_static("lagscope-proof");
pub const OUTLINE_PATH: &str = "/shard/v1/outline";
pub const PING_PATH: &str = "/shard/v1/ping";

const MAX_REPLY_BYTES: usize = 64 << 20;
/// A shard may need seconds for an answer. Meanwhile it is asked this often whether it still runs.
const PING_EVERY: Duration = Duration::from_secs(1);
const PING_TIMEOUT: Duration = Duration::from_millis(1500);

#[derive(Clone)]
pub struct Peers {
    own: Shard,
    addresses: Arc<PeerAddresses>,
    credentials: Arc<Mutex<Arc<Credentials>>>,
}

impl Peers {
    pub fn new(own: Shard, addresses: PeerAddresses) -> Self {
        Self { own, addresses: Arc::new(addresses), credentials: Arc::default() }
    }

    pub fn all(&self) -> impl Iterator<Item = Shard> + Clone + use<> {
        self.own.others()
    }

    /// The port's, at the start and whenever they are rotated.
    pub fn use_credentials(&self, credentials: Arc<Credentials>) -> Result<(), String> {
        match (self.addresses.has_tls, credentials.connector.is_some()) {
            (Some(true), false) => Err("--shard.peers has https://, but this port has no TLS; leave it out".into()),
            (Some(false), true) => Err("--shard.peers has http://, but this port has TLS; leave it out".into()),
            _ => {
                *lock(&self.credentials) = credentials;
                Ok(())
            }
        }
    }

    /// Any status is an answer, unless the shard turns us away.
    pub async fn ask(
        &self,
        shard: Shard,
        request: Request<()>,
        wait: Duration,
    ) -> Result<Response<Bytes>, MissingShard> {
        let silence = || Err("no answer in time".to_owned());
        let outcome = tokio::select! {
            answer = timeout(wait, self.send(shard, request)) => answer.unwrap_or_else(|_| silence()),
            () = self.until_frozen(shard) => silence(),
        };
        outcome.and_then(|response| accepted(shard, response)).map_err(|cause| self.missing(shard, &cause))
    }

    /// For a part of an answer, which is JSON.
    pub async fn read<T: DeserializeOwned>(
        &self,
        shard: Shard,
        request: Request<()>,
        wait: Duration,
    ) -> Result<Response<T>, MissingShard> {
        let response = self.ask(shard, request, wait).await?;
        let part = match response.status() {
            StatusCode::OK => serde_json::from_slice(response.body())
                .map_err(|_| "its answer cannot be read; is it of another release?".to_owned()),
            status => {
                let refusal: serde_json::Value = serde_json::from_slice(response.body()).unwrap_or_default();
                Err(refusal["error"].as_str().map_or_else(|| format!("it answers {status}"), String::from))
            }
        };
        part.map(|part| response.map(|_| part)).map_err(|cause| self.missing(shard, &cause))
    }

    pub fn missing(&self, shard: Shard, cause: &str) -> MissingShard {
        MissingShard { index: shard.index(), cause: format!("{}: {cause}", self.addresses.of(shard)) }
    }

    async fn until_frozen(&self, shard: Shard) {
        loop {
            sleep(PING_EVERY).await;
            let mut ping = Request::new(());
            *ping.uri_mut() = hyper::Uri::from_static(PING_PATH);
            if timeout(PING_TIMEOUT, self.send(shard, ping)).await.is_err() {
                return;
            }
        }
    }

    async fn send(&self, shard: Shard, mut request: Request<()>) -> Result<Response<Bytes>, String> {
        let address = self.addresses.of(shard);
        let credentials = Arc::clone(&lock(&self.credentials));
        let headers = request.headers_mut();
        headers.extend(HeaderValue::from_str(&address).map(|host| (header::HOST, host)));
        headers.extend(HeaderValue::from_str(&shard.to_string()).map(|shard| (SHARD_HEADER, shard)));
        headers.extend(credentials.proof.clone().map(|proof| (PROOF_HEADER, proof)));
        let tcp = TcpStream::connect(&address).await.map_err(text)?;
        tcp.set_nodelay(true).map_err(text)?;
        let Some(connector) = &credentials.connector else { return exchange(tcp, request).await };
        let host = address.rsplit_once(':').map_or(&*address, |(host, _)| host).trim_matches(['[', ']']);
        let session = connector.configure().and_then(|session| session.into_ssl(host)).map_err(text)?;
        let mut stream = SslStream::new(session, tcp).map_err(text)?;
        match Pin::new(&mut stream).connect().await {
            Ok(()) => exchange(stream, request).await,
            Err(error) => Err(format!("TLS failed, so give all shards the same --web.config.file: {error}")),
        }
    }
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    request: Request<()>,
) -> Result<Response<Bytes>, String> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.map_err(text)?;
    let reply = async move {
        let (head, body) =
            sender.send_request(request.map(|()| Empty::<Bytes>::new())).await.map_err(text)?.into_parts();
        let body = Limited::new(body, MAX_REPLY_BYTES).collect().await.map_err(text)?;
        Ok(Response::from_parts(head, body.to_bytes()))
    };
    // The connection ends when the reply has dropped the sender.
    futures_util::future::join(reply, connection).await.0
}

/// What something else at that address says is no answer about a group.
fn accepted(shard: Shard, response: Response<Bytes>) -> Result<Response<Bytes>, String> {
    let answering = response.headers().get(SHARD_HEADER).and_then(|value| value.to_str().ok()?.parse::<Shard>().ok());
    match (response.status(), answering) {
        (StatusCode::UNAUTHORIZED, _) => Err("it refuses the login; give all shards the same users".into()),
        (StatusCode::TOO_MANY_REQUESTS, _) => Err("it is over its rate_limit".into()),
        (_, Some(answering)) if answering == shard => Ok(response),
        (_, Some(other)) => Err(format!("that is shard {other}, not {shard}; check --shard and --shard.peers")),
        (status, None) => Err(format!("it answers {status}, and not as a shard of this release")),
    }
}

fn text(error: impl ToString) -> String {
    error.to_string()
}
