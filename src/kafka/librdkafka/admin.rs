//! The calls that change a cluster. Only commands make them.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::Arc;

use rdkafka::TopicPartitionList;
use rdkafka::bindings as rd;
use tokio::time::Instant;

use super::commits::{self, WholeCommit};
use super::handle::{Call, Event, Handle};
use super::{ffi, properties, traffic};
use crate::kafka::credentials::Access;
use crate::kafka::{At, Result};
use crate::model::BrokerId;

pub struct Admin(pub(super) Arc<Handle>);

#[derive(Default)]
struct Addressee<'a> {
    broker: Option<BrokerId>,
    group: &'a str,
}

impl Admin {
    pub fn new(access: &Access) -> std::result::Result<Self, String> {
        Handle::new(access, properties::to_connect(access, &[]), Arc::new(|_| ())).map(Self)
    }

    /// Every commit of the group, as it must be saved.
    pub async fn commits(&self, group: &str, deadline: Instant) -> Result<Vec<WholeCommit>> {
        commits::fetch_whole(&self.0, group, deadline).await
    }

    /// An outcome for each commit, in order. So it is for the other calls.
    pub async fn commit(&self, group: &str, commits: &[WholeCommit], deadline: Instant) -> Vec<Result<i64>> {
        self.commit_at(None, group, commits, deadline).await
    }

    /// A broker that is named refuses, unless it is the group's coordinator.
    pub async fn commit_at(
        &self,
        broker: Option<BrokerId>,
        group: &str,
        commits: &[WholeCommit],
        deadline: Instant,
    ) -> Vec<Result<i64>> {
        // SAFETY: the request copies the name and the list, is copied by the call, and is destroyed here.
        let send = |call: Call, group: CString, list: &TopicPartitionList| unsafe {
            let mut request = rd::rd_kafka_AlterConsumerGroupOffsets_new(group.as_ptr(), list.ptr());
            rd::rd_kafka_AlterConsumerGroupOffsets(call.client, &raw mut request, 1, call.options, call.queue);
            rd::rd_kafka_AlterConsumerGroupOffsets_destroy(request);
        };
        // SAFETY: the event is this call's result.
        let read = |event: Event| unsafe {
            let result = rd::rd_kafka_event_AlterConsumerGroupOffsets_result(event);
            of_group(ffi::items(rd::rd_kafka_AlterConsumerGroupOffsets_result_groups, result))
        };
        self.change(Addressee { broker, group }, commits::places(commits), commits::list(commits), deadline, send, read)
            .await
    }

    pub async fn delete_commits(&self, group: &str, partitions: &[At], deadline: Instant) -> Vec<Result<i64>> {
        // SAFETY: as in `commit`.
        let send = |call: Call, group: CString, list: &TopicPartitionList| unsafe {
            let mut request = rd::rd_kafka_DeleteConsumerGroupOffsets_new(group.as_ptr(), list.ptr());
            rd::rd_kafka_DeleteConsumerGroupOffsets(call.client, &raw mut request, 1, call.options, call.queue);
            rd::rd_kafka_DeleteConsumerGroupOffsets_destroy(request);
        };
        // SAFETY: the event is this call's result.
        let read = |event: Event| unsafe {
            let result = rd::rd_kafka_event_DeleteConsumerGroupOffsets_result(event);
            of_group(ffi::items(rd::rd_kafka_DeleteConsumerGroupOffsets_result_groups, result))
        };
        self.change(
            Addressee { broker: None, group },
            partitions.to_vec(),
            traffic::list(partitions),
            deadline,
            send,
            read,
        )
        .await
    }

    pub async fn delete_group(&self, group: &str, deadline: Instant) -> Result<()> {
        let group = ffi::c_string(group)?;
        // SAFETY: as in `commit`.
        let send = |call: Call| unsafe {
            let mut request = rd::rd_kafka_DeleteGroup_new(group.as_ptr());
            rd::rd_kafka_DeleteGroups(call.client, &raw mut request, 1, call.options, call.queue);
            rd::rd_kafka_DeleteGroup_destroy(request);
        };
        // SAFETY: the event is this call's result, and nothing of it is kept.
        let read = |event: Event| unsafe {
            let result = rd::rd_kafka_event_DeleteGroups_result(event);
            of_group(ffi::items(rd::rd_kafka_DeleteGroups_result_groups, result)).map(drop)
        };
        self.0.request(None, deadline, send, read).await
    }

    /// Gives each partition's new low watermark.
    pub async fn delete_records(&self, before: &[At], deadline: Instant) -> Vec<Result<i64>> {
        // SAFETY: as in `commit`.
        let send = |call: Call, _: CString, list: &TopicPartitionList| unsafe {
            let mut request = rd::rd_kafka_DeleteRecords_new(list.ptr());
            rd::rd_kafka_DeleteRecords(call.client, &raw mut request, 1, call.options, call.queue);
            rd::rd_kafka_DeleteRecords_destroy(request);
        };
        // SAFETY: the event is this call's result.
        let read = |event: Event| unsafe {
            Ok(rd::rd_kafka_DeleteRecords_result_offsets(rd::rd_kafka_event_DeleteRecords_result(event)))
        };
        self.change(Addressee::default(), before.to_vec(), traffic::list(before), deadline, send, read).await
    }

    /// `read` must return a list that belongs to the event.
    async fn change(
        &self,
        Addressee { broker, group }: Addressee<'_>,
        places: Vec<At>,
        list: TopicPartitionList,
        deadline: Instant,
        send: impl FnOnce(Call, CString, &TopicPartitionList),
        read: fn(Event) -> Result<*const rd::rd_kafka_topic_partition_list_t>,
    ) -> Vec<Result<i64>> {
        if places.is_empty() {
            return Vec::new();
        }
        let count = places.len();
        // SAFETY: the list and its names live as long as the event, and only numbers are kept.
        let answers = move |event: Event| unsafe {
            let elements = ffi::partitions(read(event)?).iter();
            let by_place: HashMap<_, _> =
                elements.map(|element| ((ffi::text(element.topic), element.partition), element)).collect();
            let answer = |place: &At| {
                let element = *by_place.get(&((&*place.topic).into(), place.partition)).ok_or_else(ffi::unanswered)?;
                ffi::check_field(&raw const element.err).map(|()| element.offset)
            };
            Ok(places.iter().map(answer).collect())
        };
        let outcome = match ffi::c_string(group) {
            Ok(group) => self.0.request(broker, deadline, |call| send(call, group, &list), answers).await,
            Err(error) => Err(error),
        };
        outcome.unwrap_or_else(|error| vec![Err(error); count])
    }
}

/// # Safety
/// The results must be live.
unsafe fn of_group(
    results: &[*const rd::rd_kafka_group_result_t],
) -> Result<*const rd::rd_kafka_topic_partition_list_t> {
    let result = *results.first().ok_or_else(ffi::unanswered)?;
    // SAFETY: the caller's promise.
    unsafe {
        ffi::check_object(rd::rd_kafka_group_result_error(result))
            .map(|()| rd::rd_kafka_group_result_partitions(result))
    }
}
