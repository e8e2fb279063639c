//! TLS on our own port.

use openssl::error::ErrorStack;
use openssl::ssl::{SslAcceptor, SslMethod, SslVerifyMode, SslVersion};
use openssl::x509::{X509, X509Ref};

use crate::config::WebTls;
use crate::kafka::credentials::{KeyPair, certificates};
use crate::peers::shows_certificate;

/// With `has_peers`, a client may also show our own certificate.
pub fn acceptor(settings: &WebTls, has_peers: bool) -> Result<SslAcceptor, String> {
    let identity = KeyPair::open(&settings.identity)?;
    let client_ca = settings.client_ca.as_ref().map(certificates).transpose()?.unwrap_or_default();
    let suites = settings.cipher_suites.iter().map(|name| {
        match openssl::ssl::cipher_name(&name.replace('\0', "").to_ascii_uppercase()) {
            "(NONE)" => Err(format!("cipher_suites: OpenSSL has no {name:?}")),
            known => Ok(known),
        }
    });
    let curves = settings.curves.iter().map(|name| match name.to_ascii_lowercase().as_str() {
        "curvep256" => Ok("P-256"),
        "curvep384" => Ok("P-384"),
        "curvep521" => Ok("P-521"),
        "x25519" => Ok("X25519"),
        _ => Err(format!("curve_preferences: {name:?} is not CurveP256, CurveP384, CurveP521 or X25519")),
    });
    let (suites, curves): (Vec<&str>, Vec<&str>) =
        (suites.collect::<Result<_, _>>()?, curves.collect::<Result<_, _>>()?);
    let clients = Clients { issuers: client_ca, peer: has_peers.then(|| identity.chain[0].clone()) };
    build(settings, &identity, clients, &suites.join(":"), &curves.join(":"))
        .map_err(|error| format!("cannot set up TLS: {error}"))
}

/// Whose certificates are accepted.
struct Clients {
    issuers: Vec<X509>,
    peer: Option<X509>,
}

fn build(
    settings: &WebTls,
    identity: &KeyPair,
    Clients { issuers, peer }: Clients,
    suites: &str,
    curves: &str,
) -> Result<SslAcceptor, ErrorStack> {
    let mut builder = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server())?;
    identity.present_in(&mut builder)?;
    let [lowest, highest] =
        settings.versions.map(|digit| if digit < 3 { SslVersion::TLS1_2 } else { SslVersion::TLS1_3 });
    builder.set_min_proto_version(Some(lowest))?;
    builder.set_max_proto_version(Some(highest))?;
    if !suites.is_empty() {
        builder.set_cipher_list(suites)?;
    }
    if !curves.is_empty() {
        builder.set_groups_list(curves)?;
    }
    if settings.client_auth.verify && issuers.is_empty() {
        builder.set_default_verify_paths()?;
    }
    issuers.into_iter().try_for_each(|certificate| builder.cert_store_mut().add_cert(certificate))?;
    // Without one, OpenSSL fails a client that has a certificate and resumes a session.
    builder.set_session_id_context(b"lagscope")?;
    let (auth, allowed) = (settings.client_auth, settings.allowed_sans.clone());
    if auth.ask {
        let mut mode = SslVerifyMode::PEER;
        mode.set(SslVerifyMode::FAIL_IF_NO_PEER_CERT, auth.require || !allowed.is_empty());
        builder.set_verify_callback(mode, move |trusted, chain| {
            let named = allowed.is_empty()
                || chain.error_depth() > 0
                || chain.current_cert().is_some_and(|own| bears_any(own, &allowed));
            named && (trusted || !auth.verify) || peer.as_ref().is_some_and(|own| shows_certificate(chain, own))
        });
    }
    Ok(builder.build())
}

fn bears_any(certificate: &X509Ref, allowed: &[String]) -> bool {
    certificate.subject_alt_names().iter().flatten().any(|name| {
        allowed.iter().any(|allowed| match allowed.parse() {
            Ok(std::net::IpAddr::V4(address)) => name.ipaddress() == Some(&address.octets()),
            Ok(std::net::IpAddr::V6(address)) => name.ipaddress() == Some(&address.octets()),
            Err(_) => [name.dnsname(), name.email(), name.uri()].contains(&Some(allowed)),
        })
    })
}
