//! Certificates and keys out of PEM, PKCS12 and JKS.

use openssl::error::ErrorStack;
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::ssl::SslContextBuilder;
use openssl::x509::X509;

use super::jks;
use crate::config::{Identity, Secret, Store};

pub struct KeyPair {
    pub key: PKey<Private>,
    /// The key's own certificate comes first.
    pub chain: Vec<X509>,
}

/// As in Java, a store's bytes decide its format, whatever type the settings give it.
enum Format {
    Pem,
    Jks,
    Pkcs12,
}

fn format(store: &Store) -> Format {
    if store.bytes.starts_with(&jks::MAGIC) {
        Format::Jks
    } else if store.bytes.windows(10).any(|window| window == b"-----BEGIN") {
        Format::Pem
    } else {
        Format::Pkcs12
    }
}

fn reveal(password: &Option<Secret>) -> &str {
    password.as_ref().map_or("", Secret::reveal)
}

pub fn certificates(store: &Store) -> Result<Vec<X509>, String> {
    let found = match format(store) {
        Format::Pem => X509::stack_from_pem(&store.bytes).map_err(|_| "a PEM certificate is damaged"),
        Format::Jks => jks::read(store).and_then(|jks| from_der(&jks.certificates)),
        Format::Pkcs12 => pkcs12(store).map(|(_, certificates)| certificates),
    };
    let some = found.and_then(|found| if found.is_empty() { Err("it holds no certificate") } else { Ok(found) });
    some.map_err(|cause| format!("{}: {cause}", store.origin))
}

impl KeyPair {
    pub fn open(identity: &Identity) -> Result<Self, String> {
        let store = identity.key.as_ref().unwrap_or(&identity.certificates);
        let key =
            private_key(store, reveal(&identity.key_password)).map_err(|cause| format!("{}: {cause}", store.origin))?;
        let mut chain = certificates(&identity.certificates)?;
        let own =
            chain.iter().position(|certificate| certificate.public_key().is_ok_and(|public| public.public_eq(&key)));
        let own = own.ok_or_else(|| {
            format!("{} has no certificate for the key in {}", identity.certificates.origin, store.origin)
        })?;
        chain[..=own].rotate_right(1);
        Ok(Self { key, chain })
    }

    pub fn present_in(&self, context: &mut SslContextBuilder) -> Result<(), ErrorStack> {
        context.set_certificate(&self.chain[0])?;
        self.chain[1..].iter().try_for_each(|issuer| context.add_extra_chain_cert(issuer.clone()))?;
        context.set_private_key(&self.key)
    }
}

fn private_key(store: &Store, password: &str) -> Result<PKey<Private>, &'static str> {
    let none = "it holds no private key";
    match format(store) {
        Format::Pem => {
            let has = |text: &[u8]| store.bytes.windows(text.len()).any(|window| window == text);
            // Given no callback, OpenSSL would ask for the password on the terminal.
            let supply = |buffer: &mut [u8]| Ok(std::io::Read::read(&mut password.as_bytes(), buffer).unwrap_or(0));
            PKey::private_key_from_pem_callback(&store.bytes, supply).map_err(|_| {
                match (has(b"PRIVATE KEY"), has(b"ENCRYPTED")) {
                    (false, _) => none,
                    (true, true) => "the key is encrypted, and its password is wrong or missing",
                    (true, false) => "the PEM key is damaged",
                }
            })
        }
        Format::Jks => {
            let der = jks::unprotect(jks::read(store)?.key.ok_or(none)?, password)?;
            PKey::private_key_from_der(&der).map_err(|_| "the key is damaged")
        }
        Format::Pkcs12 => pkcs12(store)?.0.ok_or(none),
    }
}

fn pkcs12(store: &Store) -> Result<(Option<PKey<Private>>, Vec<X509>), &'static str> {
    let sealed = Pkcs12::from_der(&store.bytes).map_err(|_| "it is not PEM, PKCS12 or JKS")?;
    let password = Some(reveal(&store.password)).filter(|password| !password.contains('\0')).unwrap_or_default();
    // Java before 11.0.12 encrypts with RC2. The provider is missing on some systems, and then such a store is refused.
    let _legacy = openssl::provider::Provider::try_load(None, "legacy", true);
    let opened = sealed.parse2(password).map_err(|errors| {
        if errors.to_string().contains("unsupported") {
            "its cipher is too old for this OpenSSL; export it again with a newer keytool"
        } else {
            "the password of this PKCS12 store is wrong or missing"
        }
    })?;
    Ok((opened.pkey, opened.cert.into_iter().chain(opened.ca.into_iter().flatten()).collect()))
}

fn from_der(certificates: &[&[u8]]) -> Result<Vec<X509>, &'static str> {
    certificates.iter().map(|der| X509::from_der(der).map_err(|_| "a certificate is damaged")).collect()
}
