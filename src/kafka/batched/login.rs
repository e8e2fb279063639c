//! SASL on a new connection.

use std::time::Duration;

use rsasl::prelude::{Mechname, SASLClient, SASLConfig};
use tokio::time::Instant;

use super::connection::{Connection, refused};
use super::{gssapi, replies, requests};
use crate::kafka::Result;
use crate::kafka::credentials::Tokens;

/// Kafka allows 16,384. A broker that asks for far more would only keep the processor busy.
const MAX_SCRAM_ITERATIONS: u64 = 100_000;

/// The part of a login's lifetime for which its connection is used.
const LOGIN_USE: f64 = 0.7;

pub async fn choose(connection: &mut Connection, mechanism: &str) -> Result<()> {
    let request = |version| requests::sasl_handshake(mechanism, version);
    connection.ask(&requests::SASL_HANDSHAKE, request, |reader, _| replies::sasl_handshake(reader)).await
}

pub async fn with_password(connection: &mut Connection, mechanism: &str, username: &str, password: &str) -> Result<()> {
    let config = SASLConfig::with_credentials(None, username.into(), password.into()).map_err(refused)?;
    let mut session = SASLClient::new(config)
        .start_suggested(&[Mechname::parse(mechanism.as_bytes()).map_err(refused)?])
        .map_err(refused)?;
    let mut challenge: Option<Vec<u8>> = None;
    loop {
        let mut message = Vec::new();
        let state = session
            .step(challenge.as_deref(), &mut message)
            .map_err(|error| refused(format!("the {mechanism} login failed: {error}")))?;
        if state.has_sent_message() {
            let reply = step(connection, &message).await?;
            if iterations(&reply) > Some(MAX_SCRAM_ITERATIONS) {
                return Err(refused("the broker asks for too many SCRAM iterations"));
            }
            challenge = Some(reply);
        }
        if state.is_finished() {
            return Ok(());
        }
    }
}

/// RFC 7628. A refusal is JSON with a status; on success Kafka says nothing, and MSK names the request.
pub async fn with_token(connection: &mut Connection, tokens: &Tokens) -> Result<()> {
    let token = tokens.current().await.map_err(refused)?;
    let extensions: String = tokens.extensions.0.iter().map(|(key, value)| format!("{key}={value}\x01")).collect();
    let message = format!("n,,\x01auth=Bearer {}\x01{extensions}\x01", token.value.reveal());
    match step(connection, message.as_bytes()).await? {
        reply if !reply.windows(8).any(|word| word == b"\"status\"") => Ok(()),
        reply => Err(refused(format!("the token was refused: {:?}", String::from_utf8_lossy(&reply)))),
    }
}

pub async fn with_ticket(connection: &mut Connection, service: &str, host: &str) -> Result<()> {
    let (mut session, first) = gssapi::Session::start(service, host).await?;
    let mut challenge = step(connection, &first).await?;
    while !session.is_established() {
        let message = session.step(Some(&challenge))?;
        challenge = step(connection, &message).await?;
    }
    let last = session.accept_offer(&challenge)?;
    step(connection, &last).await.map(drop)
}

async fn step(connection: &mut Connection, message: &[u8]) -> Result<Vec<u8>> {
    let began = Instant::now();
    let request = |version| requests::sasl_step(message, version);
    let (reply, lifetime) = connection.ask(&requests::SASL_AUTHENTICATE, request, replies::sasl_step).await?;
    let lifetime = u32::try_from(lifetime).ok().filter(|&millis| millis > 0);
    connection.expires = lifetime.map(|millis| began + Duration::from_millis(millis.into()).mul_f64(LOGIN_USE));
    Ok(reply)
}

fn iterations(challenge: &[u8]) -> Option<u64> {
    str::from_utf8(challenge.split(|&byte| byte == b',').find_map(|field| field.strip_prefix(b"i="))?)
        .ok()?
        .parse()
        .ok()
}
