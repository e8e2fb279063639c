//! Decodes replies straight into the model.
//!
//! `kafka-protocol` encodes our requests, but its decoders allocate whatever a length field claims, which one corrupt
//! byte turns into an abort. These read through [`Reader`] instead, and its encoders are their judge in the tests.
//! Each starts after the throttle time, and stops after the last field that is needed.

mod fetch;
mod groups;
mod log_dirs;
mod offsets;
mod record_batch;
#[cfg(test)]
mod tests;
mod topics;
mod transactions;

pub use fetch::{Scan, fetch};
pub use groups::{classic_groups, consumer_groups, group_list, share_groups, streams_groups};
use kafka_protocol::ResponseError;
pub use log_dirs::log_dirs;
pub use offsets::{commits, log_offsets, share_offsets};
pub use topics::{brokers, may_describe_cluster, metadata, settings, topic_settings};
pub use transactions::{transaction_ids, transactions};

use crate::kafka::wire::{Decoded, Malformed, Reader};
use crate::model::{Error, ErrorKind};

/// Larger replies are refused before they are read.
const MAX_REPLY_BYTES: usize = 100 << 20;

/// An outcome for each of several things, with the name that the broker gave it.
pub type Named<'a, T> = Vec<(&'a str, Result<T, Error>)>;

pub fn frame_size(prefix: [u8; 4]) -> Result<usize, Error> {
    match usize::try_from(i32::from_be_bytes(prefix)) {
        Ok(size @ 4..=MAX_REPLY_BYTES) => Ok(size),
        _ if matches!(prefix, [0x15 | 0x16, 3, ..]) => {
            Err(Error::new(ErrorKind::Unreachable, "the port speaks TLS; set --tls.enabled"))
        }
        _ => Err(Error::new(ErrorKind::Unreachable, "the reply is not Kafka's, or is over the limit of 100 MiB")),
    }
}

/// Checks a frame's header, and returns a reader at its body.
pub fn body(frame: &[u8], correlation: i32, flexible: bool) -> Decoded<Reader<'_>> {
    let mut reader = Reader::new(frame, flexible);
    if reader.structure(Reader::i32)? == correlation { Ok(reader) } else { Err(Malformed) }
}

/// Each request's key, with its oldest and newest version.
pub fn api_versions(reader: &mut Reader<'_>) -> Decoded<Result<Vec<[i16; 3]>, Error>> {
    let outcome = status(reader)?;
    let apis = reader.structures(|reader| Ok([reader.i16()?, reader.i16()?, reader.i16()?]))?;
    Ok(outcome.map(|()| apis))
}

pub fn sasl_handshake(reader: &mut Reader<'_>) -> Decoded<Result<(), Error>> {
    let (outcome, offered) = (status(reader)?, reader.values(Reader::text)?);
    Ok(outcome.map_err(|_| {
        Error::new(
            ErrorKind::Unreachable,
            match &offered[..] {
                [] => "the port takes no SASL login".to_owned(),
                offered => format!("the broker offers only the SASL mechanisms {offered:?}"),
            },
        )
    }))
}

/// The broker's next message, and the milliseconds for which the login lasts, or 0.
pub fn sasl_step(reader: &mut Reader<'_>, version: i16) -> Decoded<Result<(Vec<u8>, i64), Error>> {
    let (outcome, reason, message) = (status(reader)?, reader.text()?, reader.bytes()?);
    let lifetime = if version >= 1 { reader.i64()? } else { 0 };
    Ok(outcome
        .map(|()| (message.to_vec(), lifetime))
        .map_err(|_| Error::new(ErrorKind::Unreachable, format!("the login was refused: {reason:?}"))))
}

/// Reads an error code.
#[inline]
fn status(reader: &mut Reader<'_>) -> Decoded<Result<(), Error>> {
    let code = reader.i16()?;
    Ok(if code == 0 { Ok(()) } else { Err(error_of(code)) })
}

#[cold]
fn error_of(code: i16) -> Error {
    let error = ResponseError::try_from_code(code).unwrap_or(ResponseError::Unknown(code));
    Error::new(ErrorKind::of_code(code.into()), format!("the broker says {error}"))
}
