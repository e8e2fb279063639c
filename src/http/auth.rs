//! Who gets in: TLS, users and the rate limit, all following their files as those change.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Request, Response, StatusCode};
use openssl::ssl::SslAcceptor;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use super::body::{self, Body, PLAIN, reply};
use super::tls;
use crate::config::{WebAccess, WebSource, WebTls};
use crate::peers::{Credentials, OUTLINE_PATH, PING_PATH, PROOF_HEADER, Peers};
use crate::plumbing::sync::lock;

/// How often the files are read again.
const RECHECK: Duration = Duration::from_secs(1);

pub struct Auth {
    source: Option<WebSource>,
    peers: Option<Peers>,
    state: Mutex<State>,
    /// Guessing passwords may keep one core busy, and no more.
    hashing: Arc<Semaphore>,
}

struct State {
    auth_settings: Arc<AuthSettings>,
    /// When the rate limit will have forgotten every request so far.
    paid_until: Instant,
}

#[derive(Default)]
pub struct AuthSettings {
    access: WebAccess,
    pub acceptor: Option<SslAcceptor>,
    /// Only where shards ask each other.
    of_shards: Option<Arc<Credentials>>,
    /// Digests of the credentials that were found right. bcrypt is too slow to run for each scrape.
    proven: Mutex<HashSet<[u8; 32]>>,
}

impl AuthSettings {
    pub fn has_users(&self) -> bool {
        !self.access.users.is_empty()
    }

    /// It also gives them to `peers`.
    fn new(access: WebAccess, peers: Option<&Peers>) -> Result<Self, String> {
        access.warnings.iter().for_each(|warning| tracing::warn!("--web.config.file: {warning}"));
        let acceptor = access.tls.as_ref().map(|tls| tls::acceptor(tls, peers.is_some())).transpose()?;
        let of_shards = peers.map(|_| Credentials::of(&access).map(Arc::new)).transpose()?;
        if let Some((peers, credentials)) = peers.zip(of_shards.clone()) {
            peers.use_credentials(credentials)?;
        }
        Ok(Self { acceptor, of_shards, access, proven: Mutex::default() })
    }

    /// What shards ask by themselves has no person's login, and must not use up the rate limit of scrapes.
    fn is_from_shard<B>(&self, request: &Request<B>) -> bool {
        let has_proof = |own: &Credentials| request.headers().get(PROOF_HEADER).is_some_and(|proof| own.accepts(proof));
        [OUTLINE_PATH, PING_PATH].contains(&request.uri().path())
            && self.of_shards.as_deref().is_some_and(|own| !self.has_users() || has_proof(own))
    }

    /// `None` if nothing has changed.
    fn changed_to(&self, access: WebAccess, peers: Option<&Peers>) -> Result<Option<Self>, String> {
        // A file that is being rewritten is empty for a moment, and must not leave the port open.
        let old = &self.access;
        if access.tls.is_some() != old.tls.is_some() || access.users.is_empty() && !old.users.is_empty() {
            return Err("switching TLS on or off, or removing every user, needs a restart".into());
        }
        let is_weaker = |(old, new): (&WebTls, &WebTls)| {
            let (was, is) = (old.client_auth, new.client_auth);
            was.verify
                && (!is.verify || was.require && !is.require || old.client_ca.is_some() && new.client_ca.is_none())
        };
        if old.tls.as_ref().zip(access.tls.as_ref()).is_some_and(is_weaker) {
            return Err("a weaker check of client certificates needs a restart".into());
        }
        (access != *old).then(|| Self::new(access, peers)).transpose()
    }

    pub fn headers(&self) -> &HeaderMap {
        &self.access.headers
    }
}

impl Auth {
    pub fn new(source: Option<WebSource>, peers: Option<Peers>) -> Result<Self, String> {
        let access = source.as_ref().map(WebSource::read).transpose()?.unwrap_or_default();
        let auth_settings = AuthSettings::new(access, peers.as_ref())?;
        let state = State { auth_settings: Arc::new(auth_settings), paid_until: Instant::now() };
        Ok(Self { source, peers, state: Mutex::new(state), hashing: Arc::new(Semaphore::new(1)) })
    }

    pub fn scheme(&self) -> &'static str {
        if self.auth_settings().acceptor.is_some() { "https" } else { "http" }
    }

    pub fn auth_settings(&self) -> Arc<AuthSettings> {
        Arc::clone(&lock(&self.state).auth_settings)
    }

    /// Never ends. A file that has become unusable leaves the last good settings in force.
    pub async fn follow_files(&self) {
        let Some(source) = &self.source else { return std::future::pending().await };
        let mut last_problem = None;
        loop {
            sleep(RECHECK).await;
            let (source, old, peers) = (source.clone(), self.auth_settings(), self.peers.clone());
            let outcome = spawn_blocking(move || old.changed_to(source.read()?, peers.as_ref())).await;
            let outcome = outcome.unwrap_or_else(|error| Err(error.to_string()));
            let problem = outcome.as_ref().err().cloned();
            match outcome {
                Ok(Some(new)) => {
                    lock(&self.state).auth_settings = Arc::new(new);
                    tracing::info!("the settings for this port have changed");
                }
                Err(cause) if problem != last_problem => {
                    tracing::warn!("keeping the old settings for this port: {cause}")
                }
                _ => {}
            }
            last_problem = problem;
        }
    }

    /// The refusal, if there is one.
    pub async fn refuse<B>(&self, auth_settings: &AuthSettings, request: &Request<B>) -> Option<Response<Body>> {
        if auth_settings.is_from_shard(request) {
            return None;
        }
        if auth_settings.access.rate_limit.is_some_and(|(interval, burst)| !lock(&self.state).pay(interval, burst)) {
            return Some(reply(
                StatusCode::TOO_MANY_REQUESTS,
                PLAIN,
                body::whole("over the rate_limit of --web.config.file\n"),
            ));
        }
        if auth_settings.access.users.is_empty() || self.knows(auth_settings, request.headers()).await.is_some() {
            return None;
        }
        let mut response = reply(StatusCode::UNAUTHORIZED, PLAIN, body::whole("this needs a user and password\n"));
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"lagscope\""));
        Some(response)
    }

    async fn knows(&self, auth_settings: &AuthSettings, headers: &HeaderMap) -> Option<()> {
        let (scheme, encoded) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        let given = BASE64_STANDARD.decode(encoded.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
        let (user, password) = str::from_utf8(&given).ok()?.split_once(':')?;
        // bcrypt reads 72 bytes, so longer passwords that start alike are one entry.
        let digest = openssl::sha::sha256(&given[..given.len().min(user.len() + 1 + 72)]);
        if lock(&auth_settings.proven).contains(&digest) {
            return Some(());
        }
        // An unknown user costs the same time as a known one.
        let own = auth_settings.access.users.get(user);
        let (hash, password) = (own.or(auth_settings.access.users.values().next())?.clone(), password.to_owned());
        let turn = Arc::clone(&self.hashing).acquire_owned().await.ok()?;
        let check = spawn_blocking(move || (bcrypt::verify(password, hash.reveal()), turn).0);
        (check.await.ok()?.ok()? && own.is_some()).then(|| lock(&auth_settings.proven).extend([digest]))
    }
}

impl State {
    fn pay(&mut self, interval: Duration, burst: u32) -> bool {
        let now = Instant::now();
        let paid_until = self.paid_until.max(now) + interval;
        let allowed = paid_until - now <= interval.saturating_mul(burst);
        if allowed {
            self.paid_until = paid_until;
        }
        allowed
    }
}
