//! Connection settings as librdkafka's properties.

use openssl::x509::X509;
use rdkafka::config::{ClientConfig, RDKafkaLogLevel};

use crate::config::{Connection, Sasl, Tls};
use crate::kafka::credentials::Access;
use crate::kafka::{FETCH_BYTES, fetch_wait_ms};
use crate::model::Tier;

/// It starts from the configured servers, and from the `known` brokers.
pub fn to_connect(access: &Access, known: &[String]) -> ClientConfig {
    // Before librdkafka does, or OpenSSL would free its state at exit, while librdkafka's threads still use it.
    openssl_sys::init();
    let connection = &access.settings;
    let mut config = ClientConfig::new();
    // Dropping a silent connection soon keeps a frozen broker from being picked for metadata again.
    let timeout_ms = connection.timeout.as_millis().clamp(1_000, 300_000);
    config
        .set("bootstrap.servers", [&connection.servers, known].concat().join(","))
        .set("client.id", connection.client_id())
        .set("group.id", "lagscope")
        .set("enable.auto.commit", "false")
        .set("enable.metrics.push", "false")
        .set("socket.keepalive.enable", "true")
        .set("socket.timeout.ms", timeout_ms.to_string())
        // A name's other addresses are tried only after this.
        .set("socket.connection.setup.timeout.ms", timeout_ms.clamp(5_000, 30_000).to_string())
        .set("reconnect.backoff.max.ms", "500")
        .set("security.protocol", security_protocol(connection))
        .set_log_level(RDKafkaLogLevel::Debug);
    if let Some(tls) = &connection.login.tls {
        set_tls(&mut config, tls, access);
    }
    if let Some(sasl) = &connection.login.sasl {
        set_sasl(&mut config, sasl);
    }
    for (key, value) in &connection.options {
        config.set(key, value.reveal());
    }
    config.set("allow.auto.create.topics", "false");
    config
}

/// The same, for the client that looks up timestamps and reads single records. It has no group.
pub fn to_look_up(access: &Access, known: &[String], tier: Tier) -> ClientConfig {
    let mut config = to_connect(access, known);
    config
        .remove("group.id")
        .set("isolation.level", "read_committed")
        .set("auto.offset.reset", "error")
        .set("enable.auto.commit", "false")
        .set("enable.partition.eof", "true")
        .set("fetch.wait.max.ms", fetch_wait_ms(tier).to_string())
        .set("max.partition.fetch.bytes", FETCH_BYTES.to_string())
        .set("queued.min.messages", "1")
        .set("fetch.queue.backoff.ms", "20");
    config
}

/// The same, less everything that makes a new client reach out.
pub fn to_check(access: &Access) -> ClientConfig {
    let mut config = to_connect(access, &[]);
    config.remove("bootstrap.servers").remove("group.id");
    config
}

fn security_protocol(connection: &Connection) -> &'static str {
    match (&connection.login.sasl, &connection.login.tls) {
        (None, None) => "plaintext",
        (None, Some(_)) => "ssl",
        (Some(_), None) => "sasl_plaintext",
        (Some(_), Some(_)) => "sasl_ssl",
    }
}

fn set_tls(config: &mut ClientConfig, tls: &Tls, access: &Access) {
    let text = |pem: Vec<u8>| String::from_utf8_lossy(&pem).into_owned();
    let pem = |certificates: &[X509]| {
        text(certificates.iter().flat_map(|certificate| certificate.to_pem()).flatten().collect())
    };
    if let Some(trusted) = &access.trusted {
        config.set("ssl.ca.pem", pem(trusted));
    }
    if let Some(identity) = &access.identity {
        config.set("ssl.certificate.pem", pem(&identity.chain));
        config.set("ssl.key.pem", text(identity.key.private_key_to_pem_pkcs8().unwrap_or_default()));
    }
    if tls.skip_verify {
        config.set("enable.ssl.certificate.verification", "false");
    }
    // A configured name is verified by a hook, in place of the broker's own.
    if !tls.checks_names() || tls.server_name.is_some() {
        config.set("ssl.endpoint.identification.algorithm", "none");
    }
}

fn set_sasl(config: &mut ClientConfig, sasl: &Sasl) {
    config.set("sasl.mechanism", sasl.mechanism());
    match sasl {
        Sasl::Password { username, password, .. } => {
            config.set("sasl.username", username).set("sasl.password", password.reveal());
        }
        // It asks for each token with an event.
        Sasl::Bearer { .. } => {}
        Sasl::Kerberos(kerberos) => {
            config.set("sasl.kerberos.service.name", &kerberos.service_name);
            config.set("sasl.kerberos.min.time.before.relogin", "0");
            if let Some(principal) = &kerberos.principal {
                config.set("sasl.kerberos.principal", principal);
            }
        }
    }
}
