//! ListOffsets: the bounds of logs, and the records at timestamps.

use rdkafka::bindings as rd;
use tokio::time::Instant;

use super::ffi;
use super::handle::{Call, Event, Handle};
use crate::kafka::{OffsetQuery, Result};
use crate::model::{BrokerId, Stamped};

/// When the request itself fails, librdkafka leaves this in place of each offset and sets no error.
const NO_ANSWER: i64 = rd::RD_KAFKA_OFFSET_INVALID as i64;

/// librdkafka's metadata has no leader epochs, so none is sent.
pub async fn list(
    handle: &Handle,
    leader: BrokerId,
    questions: &[OffsetQuery<'_>],
    read_committed: bool,
    deadline: Instant,
) -> Vec<Result<Option<Stamped>>> {
    // SAFETY: the list is made, copied by the call, and destroyed here; `add` copies the name and returns the new
    // element. Setting a valid isolation level returns no error object.
    let send = |call: Call| unsafe {
        let list = rd::rd_kafka_topic_partition_list_new(questions.len() as i32);
        for question in questions {
            let topic = ffi::c_string(question.topic).unwrap_or_default();
            (*rd::rd_kafka_topic_partition_list_add(list, topic.as_ptr(), question.partition)).offset = question.at;
        }
        if read_committed {
            rd::rd_kafka_AdminOptions_set_isolation_level(
                call.options,
                rd::rd_kafka_IsolationLevel_t::RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED,
            );
        }
        rd::rd_kafka_ListOffsets(call.client, list, call.options, call.queue);
        rd::rd_kafka_topic_partition_list_destroy(list);
    };
    // SAFETY: the event is this call's result, and owns all that is read from it. librdkafka makes one entry for
    // each partition asked about, in that order.
    let read = |event: Event| unsafe {
        let answers = ffi::items(rd::rd_kafka_ListOffsets_result_infos, rd::rd_kafka_event_ListOffsets_result(event));
        let offsets = answers.iter().map(|&answer| {
            let element = &*rd::rd_kafka_ListOffsetsResultInfo_topic_partition(answer);
            ffi::check_field(&raw const element.err)?;
            match element.offset {
                NO_ANSWER => Err(ffi::unanswered()),
                ..0 => Ok(None),
                offset => Ok(Some(Stamped { offset, stamp: rd::rd_kafka_ListOffsetsResultInfo_timestamp(answer) })),
            }
        });
        Ok(offsets.collect())
    };
    handle.request(leader, deadline, send, read).await.unwrap_or_else(|error| vec![Err(error); questions.len()])
}
