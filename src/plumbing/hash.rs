//! Stable names for things.

/// Sixteen hex digits that stand for a text without giving it away. They are saved, so this must never change.
pub fn short_hash(text: &str) -> String {
    // The function that does this in one call would load OpenSSL's providers, which take 2 MiB.
    let mut hash = openssl::sha::Sha256::new();
    hash.update(text.as_bytes());
    let [a, b, c, d, e, f, g, h, ..] = hash.finish();
    format!("{:016x}", u64::from_be_bytes([a, b, c, d, e, f, g, h]))
}
