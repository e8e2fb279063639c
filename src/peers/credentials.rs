//! How shards know each other: they have the same settings for their ports.

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::HeaderValue;
use openssl::error::ErrorStack;
use openssl::sha::Sha256;
use openssl::ssl::{SslConnector, SslMethod, SslVerifyMode};
use openssl::x509::{X509, X509Ref, X509StoreContextRef};

use crate::config::{WebAccess, WebTls};
use crate::kafka::credentials::{KeyPair, certificates};

#[derive(Default)]
pub struct Credentials {
    pub(super) connector: Option<SslConnector>,
    /// Made of the hashes of the users' passwords, whose salts nobody can guess. It opens only the routes for shards.
    pub(super) proof: Option<HeaderValue>,
}

impl Credentials {
    pub fn of(access: &WebAccess) -> Result<Self, String> {
        let mut digest = Sha256::new();
        digest.update(b"lagscope shards");
        access.users.values().for_each(|hash| digest.update(hash.reveal().as_bytes()));
        let proof = HeaderValue::from_str(&BASE64_STANDARD.encode(digest.finish())).ok();
        Ok(Self {
            connector: access.tls.as_ref().map(connector).transpose()?,
            proof: proof.filter(|_| !access.users.is_empty()),
        })
    }

    pub fn accepts(&self, proof: &HeaderValue) -> bool {
        let own = self.proof.as_ref().filter(|own| own.len() == proof.len());
        own.is_some_and(|own| openssl::memcmp::eq(own.as_bytes(), proof.as_bytes()))
    }
}

/// Whoever shows our own certificate in a handshake has our key, whatever names are in it.
pub fn shows_certificate(check: &X509StoreContextRef, own: &X509Ref) -> bool {
    check.chain().and_then(|chain| chain.get(0)) == Some(own)
}

/// Another certificate must be for the peer's name, and from the system's issuers, the clients' or our own.
fn connector(settings: &WebTls) -> Result<SslConnector, String> {
    let identity = KeyPair::open(&settings.identity)?;
    let client_ca = settings.client_ca.as_ref().map(certificates).transpose()?.unwrap_or_default();
    let build = |issuers: Vec<X509>| {
        let mut builder = SslConnector::builder(SslMethod::tls_client())?;
        identity.present_in(&mut builder)?;
        issuers.into_iter().try_for_each(|issuer| builder.cert_store_mut().add_cert(issuer))?;
        let own = identity.chain[0].clone();
        builder.set_verify_callback(SslVerifyMode::PEER, move |is_trusted, check| {
            is_trusted || shows_certificate(check, &own)
        });
        Ok::<_, ErrorStack>(builder.build())
    };
    build([&client_ca[..], &identity.chain[1..]].concat()).map_err(|error| format!("cannot set up TLS: {error}"))
}
