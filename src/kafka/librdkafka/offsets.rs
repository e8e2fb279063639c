//! The starts and ends of logs.

use rdkafka::bindings as rd;
use rdkafka::{Offset, TopicPartitionList};
use tokio::time::Instant;

use super::ffi;
use super::handle::{Call, Event, Handle};
use crate::kafka::{Bound, Result};
use crate::model::{BrokerId, Error, ErrorKind, Name};

pub async fn list(
    handle: &Handle,
    leader: BrokerId,
    partitions: &[(Name, i32)],
    bound: Bound,
    deadline: Instant,
) -> Vec<Result<i64>> {
    let count = partitions.len();
    let send = |call: Call| {
        let mut list = TopicPartitionList::with_capacity(count);
        for (topic, partition) in partitions {
            // These two offsets are always valid, and have the values that ListOffsets gives the same meaning.
            let offset = if bound == Bound::Start { Offset::Beginning } else { Offset::End };
            drop(list.add_partition(topic, *partition).set_offset(offset));
        }
        // SAFETY: the call copies the list.
        unsafe { rd::rd_kafka_ListOffsets(call.client, list.ptr(), call.options, call.queue) }
    };
    // SAFETY: the event is this call's result, and owns all that is read from it. librdkafka makes one entry for
    // each partition asked about, in that order.
    let read = |event: Event| unsafe {
        let answers = ffi::items(rd::rd_kafka_ListOffsets_result_infos, rd::rd_kafka_event_ListOffsets_result(event));
        let offsets = answers.iter().map(|&answer| {
            let element = &*rd::rd_kafka_ListOffsetsResultInfo_topic_partition(answer);
            ffi::check_field(&raw const element.err)?;
            match element.offset {
                offset @ 0.. => Ok(offset),
                // When the request itself fails, librdkafka leaves this placeholder and sets no error.
                NO_ANSWER => Err(ffi::unanswered()),
                _ => Err(Error::new(ErrorKind::Other, "the broker gave no offset")),
            }
        });
        Ok(offsets.collect())
    };
    handle.request(leader, deadline, send, read).await.unwrap_or_else(|error| vec![Err(error); count])
}

const NO_ANSWER: i64 = rd::RD_KAFKA_OFFSET_INVALID as i64;
