//! OAUTHBEARER tokens, shared by all connections to a cluster and renewed early.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::token::Token;
use super::{aws, oauth};
use crate::config::{Extensions, Secret, TokenSource};

/// For tokens that we do not obtain: the broker knows when they really end.
const NOMINAL_LIFETIME: Duration = Duration::from_secs(3600);

/// A source that fails is left alone for this long.
const RETRY: Duration = Duration::from_secs(1);

enum Source {
    Issuer(Box<oauth::Client>),
    Aws { region: String, profile: Option<String> },
    Given(Secret),
    Unsigned { subject: String },
}

pub struct Tokens {
    source: Source,
    pub extensions: Extensions,
    /// The last outcome, and when to try for another.
    latest: Mutex<Option<(Result<Token, String>, Instant)>>,
}

impl Tokens {
    pub fn new(source: TokenSource, extensions: Extensions) -> Result<Self, String> {
        let source = match source {
            TokenSource::Issuer(issuer) => Source::Issuer(Box::new(oauth::Client::new(*issuer)?)),
            TokenSource::Aws { region, profile } => Source::Aws { region, profile },
            TokenSource::Given(token) => Source::Given(token),
            TokenSource::Unsigned { subject } => Source::Unsigned { subject },
        };
        Ok(Self { source, extensions, latest: Mutex::default() })
    }

    /// One with half its life left; or, while the source is failing, the last for as long as it is valid.
    pub async fn current(&self) -> Result<Token, String> {
        let mut latest = self.latest.lock().await;
        let last = match latest.clone() {
            Some((outcome, renew_at)) if Instant::now() < renew_at => return outcome,
            other => other.and_then(|(outcome, _)| outcome.ok()),
        };
        let (outcome, pause) = match self.obtain().await {
            Ok(token) => (Ok(token.clone()), token.remaining() / 2),
            Err(cause) => (last.filter(|token| token.remaining() > RETRY).ok_or(cause), RETRY),
        };
        latest.insert((outcome, Instant::now() + pause)).0.clone()
    }

    async fn obtain(&self) -> Result<Token, String> {
        match &self.source {
            Source::Issuer(client) => client.token().await,
            Source::Aws { region, profile } => aws::token(region, profile.as_deref()).await,
            Source::Given(token) => Ok(Token::lasting(token.reveal(), NOMINAL_LIFETIME)),
            Source::Unsigned { subject } => {
                let now = jiff::Timestamp::now().as_second();
                let claims =
                    serde_json::json!({"sub": subject, "iat": now, "exp": now + NOMINAL_LIFETIME.as_secs() as i64});
                let [header, claims] =
                    [r#"{"alg":"none"}"#, &claims.to_string()].map(|json| BASE64_URL_SAFE_NO_PAD.encode(json));
                Ok(Token::lasting(&format!("{header}.{claims}."), NOMINAL_LIFETIME))
            }
        }
    }
}
