//! A group's committed offsets.

use std::ptr;

use rdkafka::bindings as rd;
use tokio::time::Instant;

use super::ffi;
use super::handle::{Call, Event, Handle};
use crate::kafka::Result;
use crate::model::{BrokerId, Commit, Name, TopicCommits};

pub async fn fetch(handle: &Handle, broker: BrokerId, group: Name, deadline: Instant) -> Result<Vec<TopicCommits>> {
    let name = ffi::c_string(&group)?;
    // SAFETY: the question is made, copied by the call, and destroyed here. A null list asks for every commit.
    let send = |call: Call| unsafe {
        let mut question = rd::rd_kafka_ListConsumerGroupOffsets_new(name.as_ptr(), ptr::null());
        rd::rd_kafka_ListConsumerGroupOffsets(call.client, &raw mut question, 1, call.options, call.queue);
        rd::rd_kafka_ListConsumerGroupOffsets_destroy(question);
    };
    // SAFETY: the event is this call's result, and owns all that is read from it.
    let read = |event: Event| unsafe {
        let result = rd::rd_kafka_event_ListConsumerGroupOffsets_result(event);
        let answers = ffi::items(rd::rd_kafka_ListConsumerGroupOffsets_result_groups, result);
        let answer = *answers.first().ok_or_else(ffi::unanswered)?;
        ffi::check_object(rd::rd_kafka_group_result_error(answer))?;
        let topics =
            ffi::by_topic(ffi::partitions(rd::rd_kafka_group_result_partitions(answer))).map(|(topic, run)| {
                let commits = run.iter().filter_map(|element| {
                    Commit::new(element.partition, element.offset, ffi::check_field(&raw const element.err).is_ok())
                });
                TopicCommits { topic: topic.into(), commits: commits.collect() }
            });
        Ok(topics.collect())
    };
    handle.request(broker, deadline, send, read).await
}
