//! Connection settings as librdkafka's properties.

use rdkafka::config::{ClientConfig, RDKafkaLogLevel};

use crate::config::{Connection, Sasl, Tls};

pub fn to_connect(connection: &Connection) -> ClientConfig {
    let mut config = ClientConfig::new();
    // Dropping a silent connection soon keeps a frozen broker from being picked for metadata again.
    let patience_ms = connection.timeout.as_millis().clamp(1_000, 300_000).to_string();
    config
        .set("bootstrap.servers", connection.servers.join(","))
        .set("client.id", connection.client_id())
        .set("group.id", "lagscope")
        .set("enable.auto.commit", "false")
        .set("enable.metrics.push", "false")
        .set("socket.keepalive.enable", "true")
        .set("socket.timeout.ms", patience_ms)
        .set("reconnect.backoff.max.ms", "2000")
        .set("security.protocol", security_protocol(connection))
        .set_log_level(RDKafkaLogLevel::Debug);
    if let Some(tls) = &connection.tls {
        set_tls(&mut config, tls);
    }
    if let Some(sasl) = &connection.sasl {
        set_sasl(&mut config, sasl);
    }
    for (key, value) in &connection.options {
        config.set(key, value.reveal());
    }
    config.set("allow.auto.create.topics", "false");
    config
}

/// The same, for the client that looks up timestamps and reads single records. It has no group.
pub fn to_probe(connection: &Connection) -> ClientConfig {
    let mut config = to_connect(connection);
    config
        .remove("group.id")
        .set("isolation.level", "read_committed")
        .set("auto.offset.reset", "error")
        .set("enable.auto.commit", "false")
        .set("enable.partition.eof", "true")
        .set("fetch.wait.max.ms", "10")
        // A broker sends the first batch whole however small the limit, and one batch is nearly always enough.
        .set("max.partition.fetch.bytes", "16384")
        .set("queued.min.messages", "1")
        .set("fetch.queue.backoff.ms", "20");
    config
}

/// The same, less everything that makes a new client reach out.
pub fn to_check(connection: &Connection) -> ClientConfig {
    let mut config = to_connect(connection);
    config.remove("bootstrap.servers").remove("group.id").set("sasl.kerberos.min.time.before.relogin", "0");
    config
}

fn security_protocol(connection: &Connection) -> &'static str {
    match (&connection.sasl, &connection.tls) {
        (None, None) => "plaintext",
        (None, Some(_)) => "ssl",
        (Some(_), None) => "sasl_plaintext",
        (Some(_), Some(_)) => "sasl_ssl",
    }
}

fn set_tls(config: &mut ClientConfig, tls: &Tls) {
    if let Some(ca_file) = &tls.ca_file {
        config.set("ssl.ca.location", ca_file.to_string_lossy());
    }
    if let Some((cert_file, key_file)) = &tls.identity {
        config.set("ssl.certificate.location", cert_file.to_string_lossy());
        config.set("ssl.key.location", key_file.to_string_lossy());
    }
    if tls.skip_verify {
        config.set("enable.ssl.certificate.verification", "false");
    }
    // A configured name is verified by a hook, in place of the broker's own.
    if tls.skip_verify || tls.name_to_verify().is_some() {
        config.set("ssl.endpoint.identification.algorithm", "none");
    }
}

fn set_sasl(config: &mut ClientConfig, sasl: &Sasl) {
    match sasl {
        Sasl::Password { mechanism, username, password } => {
            config
                .set("sasl.mechanism", *mechanism)
                .set("sasl.username", username)
                .set("sasl.password", password.reveal());
        }
        Sasl::Kerberos { service_name, principal, keytab, .. } => {
            config.set("sasl.mechanism", "GSSAPI").set("sasl.kerberos.service.name", service_name);
            if let Some(principal) = principal {
                config.set("sasl.kerberos.principal", principal);
            }
            match keytab {
                Some(keytab) => config.set("sasl.kerberos.keytab", keytab.to_string_lossy()),
                // Whoever filled the ticket cache renews it.
                None => config.set("sasl.kerberos.min.time.before.relogin", "0"),
            };
        }
    }
}
