//! Opening a connection: TCP, TLS and the login.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use openssl::ssl::{Ssl, SslConnector, SslFiletype, SslMethod, SslVerifyMode};
use openssl::x509::X509VerifyResult;
use openssl::x509::store::X509StoreBuilder;
use rsasl::prelude::{Mechname, SASLClient, SASLConfig};
use tokio::net::TcpStream;
use tokio::time::Instant;
use tokio_openssl::SslStream;

use super::connection::{Connection, Stream, broken};
use super::{replies, requests};
use crate::config::{self, Sasl, Tls};
use crate::kafka::{RequestObserver, Result};
use crate::model::{Error, ErrorKind};

/// Kafka allows 16,384. A broker that asks for far more would only keep the processor busy.
const MAX_SCRAM_ITERATIONS: u64 = 100_000;

/// The part of a login's lifetime for which its connection is used.
const LOGIN_USE: f64 = 0.7;

pub struct Dialer {
    pub settings: config::Connection,
    pub observer: RequestObserver,
}

impl Dialer {
    pub async fn dial(&self, address: &str) -> Result<Connection> {
        let tcp = TcpStream::connect(address).await.map_err(broken)?;
        tcp.set_nodelay(true).map_err(broken)?;
        // Probes keep firewalls from dropping an idle connection unannounced.
        let keepalive = socket2::TcpKeepalive::new().with_time(Duration::from_secs(60));
        socket2::SockRef::from(&tcp).set_tcp_keepalive(&keepalive).map_err(broken)?;
        let stream: Box<dyn Stream> = match &self.settings.tls {
            Some(tls) => Box::new(secure(tcp, address, tls).await?),
            None => Box::new(tcp),
        };
        let mut connection =
            Connection::greet(stream, self.settings.client_id().into(), Arc::clone(&self.observer)).await?;
        match &self.settings.sasl {
            Some(Sasl::Password { mechanism, username, password }) => {
                log_in(&mut connection, mechanism, username, password.reveal()).await?
            }
            Some(Sasl::Kerberos { .. }) => return Err(Error::new(ErrorKind::Unsupported, "Kerberos needs librdkafka")),
            None => {}
        }
        Ok(connection)
    }
}

fn refused(error: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unreachable, error.to_string())
}

async fn secure(tcp: TcpStream, address: &str, tls: &Tls) -> Result<SslStream<TcpStream>> {
    let host = address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']']);
    let mut stream = session(tls, host).and_then(|session| SslStream::new(session, tcp)).map_err(refused)?;
    match (Pin::new(&mut stream).connect().await, stream.ssl().verify_result()) {
        (Ok(()), _) => Ok(stream),
        (Err(_), verdict) if verdict != X509VerifyResult::OK && !tls.skip_verify => {
            Err(refused(format!("certificate verify failed: {verdict}")))
        }
        (Err(error), _) => Err(refused(format!("the TLS handshake failed, perhaps as the port has no TLS: {error}"))),
    }
}

fn session(tls: &Tls, host: &str) -> std::result::Result<Ssl, openssl::error::ErrorStack> {
    let mut builder = SslConnector::builder(SslMethod::tls_client())?;
    if let Some(path) = &tls.ca_file {
        builder.set_cert_store(X509StoreBuilder::new()?.build());
        builder.set_ca_file(path)?;
    }
    if let Some((certificate, key)) = &tls.identity {
        builder.set_certificate_chain_file(certificate)?;
        builder.set_private_key_file(key, SslFiletype::PEM)?;
    }
    if tls.skip_verify {
        builder.set_verify(SslVerifyMode::NONE);
    }
    builder.build().configure()?.into_ssl(tls.server_name.as_deref().unwrap_or(host))
}

async fn log_in(connection: &mut Connection, mechanism: &str, username: &str, password: &str) -> Result<()> {
    let began = Instant::now();
    connection
        .ask(
            &requests::SASL_HANDSHAKE,
            |version| requests::sasl_handshake(mechanism, version),
            |reader, _| replies::sasl_handshake(reader),
        )
        .await?;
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
            let (reply, lifetime) = connection
                .ask(&requests::SASL_AUTHENTICATE, |version| requests::sasl_step(&message, version), replies::sasl_step)
                .await?;
            if iterations(&reply) > Some(MAX_SCRAM_ITERATIONS) {
                return Err(refused("the broker asks for too many SCRAM iterations"));
            }
            let lifetime = u32::try_from(lifetime).ok().filter(|&millis| millis > 0);
            connection.expires = lifetime.map(|millis| began + Duration::from_millis(millis.into()).mul_f64(LOGIN_USE));
            challenge = Some(reply);
        }
        if state.is_finished() {
            return Ok(());
        }
    }
}

fn iterations(challenge: &[u8]) -> Option<u64> {
    str::from_utf8(challenge.split(|&byte| byte == b',').find_map(|field| field.strip_prefix(b"i="))?)
        .ok()?
        .parse()
        .ok()
}
