//! What a properties file says about TLS. Where it has a key in both dialects, Java's counts.

use std::path::PathBuf;

use super::file::Properties;
use crate::config::tls::Inline;
use crate::config::values::Switch;
use crate::config::{Store, read, sections};

pub fn read(file: &Properties, warnings: &mut Vec<String>) -> Result<(sections::Tls, Inline), String> {
    // A store's bytes show its type.
    for key in ["ssl.truststore.type", "ssl.keystore.type"] {
        file.text(key);
    }
    let mut tls = sections::Tls {
        enabled: Some(Switch(true)),
        ca_file: file.get("ssl.truststore.location")?,
        ca_password: file.get("ssl.truststore.password")?,
        keystore_file: file.get("ssl.keystore.location")?,
        keystore_password: file.get("ssl.keystore.password")?,
        key_password: file.get("ssl.key.password")?,
        skip_hostname_check: file
            .text("ssl.endpoint.identification.algorithm")
            .map(|name| Switch(name.is_empty() || name.eq_ignore_ascii_case("none"))),
        insecure_skip_tls_verify: file.get("enable.ssl.certificate.verification")?.map(|Switch(on)| Switch(!on)),
        ..sections::Tls::default()
    };
    let mut inline = Inline {
        trust: file.pem("ssl.truststore.certificates"),
        chain: file.pem("ssl.keystore.certificate.chain"),
        key: file.pem("ssl.keystore.key"),
    };
    if tls.ca_file.is_none() && inline.trust.is_none() {
        tls.ca_file = readable(file, "ssl.ca.location", "the system's certificates are trusted", warnings);
        inline.trust = file.pem("ssl.ca.pem");
    }
    if tls.keystore_file.is_none() && inline.chain.is_none() {
        let mut pem = |name: &str| {
            let path = readable(file, &format!("ssl.{name}.location"), "no client certificate is sent", warnings);
            path.and_then(|path| Store::read(&path).ok()).or_else(|| file.pem(&format!("ssl.{name}.pem")))
        };
        match (pem("certificate"), pem("key")) {
            (Some(chain), Some(key)) => (inline.chain, inline.key) = (Some(chain), Some(key)),
            (None, None) => {}
            _ => warnings.push(file.at("ssl.key.location", "a client certificate and its key must both be given")),
        }
    }
    Ok((tls, inline))
}

/// Only a warning if it cannot be read, since earlier releases ignored these keys and such a file must go on working.
pub(super) fn readable(file: &Properties, key: &str, instead: &str, warnings: &mut Vec<String>) -> Option<PathBuf> {
    // That word has librdkafka look for the system's certificates.
    let path = PathBuf::from(file.text(key).filter(|&path| !path.is_empty() && path != "probe")?);
    read::bytes(&path).map_err(|cause| warnings.push(file.at(key, format!("{cause}; {instead}")))).ok().map(|_| path)
}
