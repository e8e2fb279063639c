//! Java's own key store format.
//!
//! The `jks` crate allocates whatever a damaged length claims, and cannot read a trust store without its password,
//! as Java can. The format's numbers and strings are laid out like Kafka's, so our reader serves.

use openssl::sha::sha1;

use crate::config::Store;
use crate::kafka::wire::{Decoded, Malformed, Reader};

pub const MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];

const DAMAGED: &str = "this JKS store is damaged";
const DIGEST: usize = 20;

/// The identifier of Sun's key protection, with its empty parameters.
const PROTECTION: &[u8] = b"\x06\x0a\x2b\x06\x01\x04\x01\x2a\x02\x11\x01\x01\x05\x00";

#[derive(Default)]
pub struct Jks<'a> {
    /// The first key, still protected.
    pub key: Option<&'a [u8]>,
    pub certificates: Vec<&'a [u8]>,
}

pub fn read(store: &Store) -> Result<Jks<'_>, &'static str> {
    let (body, digest) = store.bytes.split_last_chunk::<DIGEST>().ok_or(DAMAGED)?;
    let jks = entries(&mut Reader::new(body, false)).or(Err(DAMAGED))?;
    match &store.password {
        Some(password) if sha1(&[&utf16(password.reveal())[..], b"Mighty Aphrodite", body].concat()) != *digest => {
            Err("the password of this JKS store is wrong")
        }
        _ => Ok(jks),
    }
}

fn entries<'a>(reader: &mut Reader<'a>) -> Decoded<Jks<'a>> {
    let (_magic, version) = (reader.i32()?, reader.i32()?);
    let certificate = |reader: &mut Reader<'a>| {
        if version > 1 {
            let _kind = reader.text()?;
        }
        reader.bytes()
    };
    let mut jks = Jks::default();
    reader.values(|reader| {
        let (tag, alias_size) = (reader.i32()?, reader.i16()? as u16);
        let _alias_and_date = reader.skip(usize::from(alias_size) + 8)?;
        match tag {
            1 => {
                let (key, chain) = (reader.bytes()?, reader.values(certificate)?);
                jks.key = jks.key.or(Some(key));
                jks.certificates.extend(chain);
            }
            2 => jks.certificates.push(certificate(reader)?),
            _ => return Err(Malformed),
        }
        Ok(())
    })?;
    Ok(jks)
}

/// The key in PKCS8. It is stored as a salt, the key under a stream of chained digests, and a digest to check it by.
pub fn unprotect(protected: &[u8], password: &str) -> Result<Vec<u8>, &'static str> {
    let after = protected.windows(PROTECTION.len()).position(|window| window == PROTECTION).ok_or(DAMAGED)?;
    let sealed = match &protected[after + PROTECTION.len()..] {
        [0x04, 0x82, _, _, sealed @ ..] | [0x04, 0x81, _, sealed @ ..] | [0x04, _, sealed @ ..] => sealed,
        _ => return Err(DAMAGED),
    };
    let (salt, rest) = sealed.split_first_chunk::<DIGEST>().ok_or(DAMAGED)?;
    let (hidden, check) = rest.split_last_chunk::<DIGEST>().ok_or(DAMAGED)?;
    let password = utf16(password);
    let digest = |bytes: &[u8]| sha1(&[&password, bytes].concat());
    let stream = std::iter::successors(Some(digest(salt)), |last| Some(digest(last))).flatten();
    let key: Vec<u8> = hidden.iter().zip(stream).map(|(byte, mask)| byte ^ mask).collect();
    if digest(&key) == *check { Ok(key) } else { Err("the key's password is wrong or missing") }
}

fn utf16(password: &str) -> Vec<u8> {
    password.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_store_is_refused_whatever_its_lengths_claim() {
        let entry = b"\0\0\0\x01\0\x01a\0\0\0\0\0\0\0\0\0\0\0\x01k\0\0\0\x01\0\x05X.509\0\0\0\x01c";
        let whole = [&MAGIC[..], b"\0\0\0\x02\0\0\0\x01", entry, &[0; DIGEST]].concat();
        let store = |bytes: Vec<u8>| Store { origin: String::new(), bytes, password: None };
        assert_eq!(read(&store(whole.clone())).unwrap().certificates, [b"c"]);
        for end in 0..whole.len() {
            assert!(read(&store(whole[..end].to_vec())).is_err(), "{end}");
        }
        for length in [8, 16, 27, 32, 36, 43] {
            let mut damaged = whole.clone();
            damaged[length] = 0x7f;
            assert!(read(&store(damaged)).is_err(), "{length}");
        }
    }
}
