//! Stable names for things.

/// Sixteen hex digits that stand for a text without giving it away. They are saved, so this must never change.
pub fn short_hash(text: &str) -> String {
    let [a, b, c, d, e, f, g, h, ..] = openssl::sha::sha256(text.as_bytes());
    format!("{:016x}", u64::from_be_bytes([a, b, c, d, e, f, g, h]))
}
