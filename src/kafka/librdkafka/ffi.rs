//! Reading librdkafka's memory: strings, arrays and error codes.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char, c_int};

use rdkafka::bindings as rd;
use rdkafka::types::RDKafkaErrorCode as Code;

use crate::kafka::Result;
use crate::model::{Error, ErrorKind};

// The bindings type error codes as a Rust enum, which a code from a newer broker would make invalid.
unsafe extern "C" {
    pub fn rd_kafka_event_error(event: *mut rd::rd_kafka_event_t) -> c_int;
    pub fn rd_kafka_error_code(error: *const rd::rd_kafka_error_t) -> c_int;
    pub fn rd_kafka_metadata(
        client: *mut rd::rd_kafka_t,
        all_topics: c_int,
        only_topic: *mut rd::rd_kafka_topic_t,
        out: *mut *const rd::rd_kafka_metadata,
        timeout_ms: c_int,
    ) -> c_int;
    pub fn rd_kafka_list_groups(
        client: *mut rd::rd_kafka_t,
        only_group: *const c_char,
        out: *mut *const rd::rd_kafka_group_list,
        timeout_ms: c_int,
    ) -> c_int;
    pub fn rd_kafka_ConfigResource_error(resource: *const rd::rd_kafka_ConfigResource_t) -> c_int;
    pub fn rd_kafka_topic_result_error(result: *const rd::rd_kafka_topic_result_t) -> c_int;
    fn rd_kafka_err2str(code: c_int) -> *const c_char;
}

/// Those of librdkafka's own codes that have a meaning here.
const KINDS: &[(Code, ErrorKind)] = &[
    (Code::OperationTimedOut, ErrorKind::Timeout),
    (Code::TimedOutQueue, ErrorKind::Timeout),
    (Code::Partial, ErrorKind::Timeout),
    (Code::BrokerTransportFailure, ErrorKind::Unreachable),
    (Code::AllBrokersDown, ErrorKind::Unreachable),
    (Code::Resolve, ErrorKind::Unreachable),
    (Code::SSL, ErrorKind::Unreachable),
    (Code::Authentication, ErrorKind::Unreachable),
    (Code::UnknownPartition, ErrorKind::Missing),
];

pub fn check(code: c_int) -> Result<()> {
    if code == 0 {
        return Ok(());
    }
    let kind =
        KINDS.iter().find(|(known, _)| *known as c_int == code).map_or(ErrorKind::of_code(code), |&(_, kind)| kind);
    // SAFETY: any code gives a string that lasts until this thread's next call, and it is copied at once.
    Err(Error::new(kind, unsafe { text(rd_kafka_err2str(code)) }))
}

/// Checks the error field of one of librdkafka's structs without loading it as the enum.
///
/// # Safety
/// `field` must point to an initialised field.
pub unsafe fn check_field(field: *const rd::rd_kafka_resp_err_t) -> Result<()> {
    // SAFETY: the enum is laid out as a C int.
    check(unsafe { field.cast::<c_int>().read() })
}

/// # Safety
/// `error` must be null or a live error object.
pub unsafe fn check_object(error: *const rd::rd_kafka_error_t) -> Result<()> {
    // SAFETY: the call accepts null, for which it returns 0.
    check(unsafe { rd_kafka_error_code(error) })
}

/// # Safety
/// `pointer` must be null or a C string that outlives the result.
pub unsafe fn text<'a>(pointer: *const c_char) -> Cow<'a, str> {
    if pointer.is_null() {
        return Cow::Borrowed("");
    }
    // SAFETY: the caller's promise, and it is not null.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy()
}

/// # Safety
/// `first` must be null or point to `count` items that outlive the result.
pub unsafe fn array<'a, T>(first: *const T, count: impl TryInto<usize>) -> &'a [T] {
    match count.try_into() {
        // SAFETY: the caller's promise, and it is not null.
        Ok(count) if !first.is_null() => unsafe { std::slice::from_raw_parts(first, count) },
        _ => &[],
    }
}

/// Calls a getter that returns an array and writes its length.
///
/// # Safety
/// `owner` must be what `getter` expects, and outlive the result.
pub unsafe fn items<'a, O, T>(
    getter: unsafe extern "C" fn(*const O, *mut usize) -> *mut *const T,
    owner: *const O,
) -> &'a [*const T] {
    let mut count = 0;
    // SAFETY: the caller's promise.
    unsafe {
        let first = getter(owner, &raw mut count);
        array(first, count)
    }
}

/// # Safety
/// `list` must be null or a list that outlives the result.
pub unsafe fn partitions<'a>(list: *const rd::rd_kafka_topic_partition_list_t) -> &'a [rd::rd_kafka_topic_partition_t] {
    // SAFETY: the caller's promise; a list holds `cnt` elements.
    unsafe { list.as_ref().map_or(&[], |list| array(list.elems, list.cnt)) }
}

/// Splits a list into runs of one topic.
///
/// # Safety
/// The elements' topics must be C strings that outlive the result.
pub unsafe fn by_topic(
    elements: &[rd::rd_kafka_topic_partition_t],
) -> impl Iterator<Item = (Cow<'_, str>, &[rd::rd_kafka_topic_partition_t])> {
    // SAFETY: the caller's promise.
    let topic = |element: &rd::rd_kafka_topic_partition_t| unsafe { text(element.topic) };
    elements.chunk_by(move |a, b| topic(a) == topic(b)).map(move |run| (topic(&run[0]), run))
}

/// 0 if the brokers are too old to have ids.
///
/// # Safety
/// `topic` must be a live description.
pub unsafe fn topic_id(topic: *const rd::rd_kafka_TopicDescription_t) -> u128 {
    // SAFETY: the caller's promise, and the id belongs to the description.
    let [high, low] = unsafe {
        let id = rd::rd_kafka_TopicDescription_topic_id(topic);
        [rd::rd_kafka_Uuid_most_significant_bits(id), rd::rd_kafka_Uuid_least_significant_bits(id)]
    };
    u128::from(high as u64) << 64 | u128::from(low as u64)
}

pub fn c_string(name: &str) -> Result<CString> {
    CString::new(name).map_err(|_| Error::new(ErrorKind::Other, "the name contains a NUL byte"))
}

pub fn unanswered() -> Error {
    Error::new(ErrorKind::Timeout, "no answer in time")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_from_a_newer_broker_is_an_ordinary_error() {
        let error = check(30_000).unwrap_err();
        assert_eq!(error.kind, ErrorKind::Other);
        assert!(error.detail.contains("30000"), "{error}");
    }
}
