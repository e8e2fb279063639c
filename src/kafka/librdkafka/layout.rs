//! The probe's topic: who leads it, and making it.

use std::ptr;

use futures_util::future::try_join;
use rdkafka::bindings as rd;
use tokio::time::Instant;

use super::handle::{Call, Event};
use super::{Admin, ffi};
use crate::kafka::Result;
use crate::model::probe::Layout;
use crate::model::{BrokerId, Error, ErrorKind};

const TOPIC_ALREADY_EXISTS: i32 = 36;

impl Admin {
    /// By the word of that broker, or of any.
    pub async fn layout(&self, broker: Option<BrokerId>, topic: &str, deadline: Instant) -> Result<Layout> {
        let (brokers, layout) = try_join(self.brokers(broker, deadline), self.leaders(broker, topic, deadline)).await?;
        Ok(Layout { brokers, ..layout })
    }

    /// It also teaches this client the brokers that have come back.
    pub async fn brokers(&self, broker: Option<BrokerId>, deadline: Instant) -> Result<Vec<BrokerId>> {
        // SAFETY: the call's own arguments.
        let send = |call: Call| unsafe { rd::rd_kafka_DescribeCluster(call.client, call.options, call.queue) };
        // SAFETY: the event is this call's result, and only numbers are kept.
        let read = |event: Event| unsafe {
            let result = rd::rd_kafka_event_DescribeCluster_result(event);
            let nodes = ffi::items(rd::rd_kafka_DescribeCluster_result_nodes, result);
            let mut ids: Vec<BrokerId> = nodes.iter().map(|&node| rd::rd_kafka_Node_id(node)).collect();
            ids.sort_unstable();
            Ok(ids)
        };
        self.0.request(broker, deadline, send, read).await
    }

    async fn leaders(&self, broker: Option<BrokerId>, topic: &str, deadline: Instant) -> Result<Layout> {
        let name = ffi::c_string(topic)?;
        // SAFETY: the collection copies the name, and the call copies the collection.
        let send = move |call: Call| unsafe {
            let collection = rd::rd_kafka_TopicCollection_of_topic_names([name.as_ptr()].as_mut_ptr(), 1);
            rd::rd_kafka_DescribeTopics(call.client, collection, call.options, call.queue);
            rd::rd_kafka_TopicCollection_destroy(collection);
        };
        // SAFETY: the event is this call's result, and only numbers are kept. A topic that the broker left out is
        // null, and so is the leader of a partition that has none.
        let read = |event: Event| unsafe {
            let result = rd::rd_kafka_event_DescribeTopics_result(event);
            let topics = ffi::items(rd::rd_kafka_DescribeTopics_result_topics, result);
            let topic = *topics.first().filter(|topic| !topic.is_null()).ok_or_else(ffi::unanswered)?;
            match ffi::check_object(rd::rd_kafka_TopicDescription_error(topic)) {
                Err(error) if error.kind == ErrorKind::Missing => return Ok(Layout::default()),
                outcome => outcome?,
            }
            let partitions = ffi::items(rd::rd_kafka_TopicDescription_partitions, topic);
            let mut leaders = vec![None; partitions.len()];
            for &partition in partitions {
                let leader = rd::rd_kafka_TopicPartitionInfo_leader(partition);
                if let Some(place) = leaders.get_mut(rd::rd_kafka_TopicPartitionInfo_partition(partition) as usize) {
                    *place = (!leader.is_null()).then(|| rd::rd_kafka_Node_id(leader)).filter(|&id| id >= 0);
                }
            }
            Ok(Layout { brokers: Vec::new(), topic_id: ffi::topic_id(topic), leaders })
        };
        self.0.request(broker, deadline, send, read).await
    }

    /// `replicas` are those of each partition. A topic that exists is left as it is.
    pub async fn create_topic(
        &self,
        topic: &str,
        mut replicas: Vec<Vec<BrokerId>>,
        settings: &[(&str, &str)],
        deadline: Instant,
    ) -> Result<()> {
        let name = ffi::c_string(topic)?;
        let pair = |&(key, value): &(&str, &str)| Ok((ffi::c_string(key)?, ffi::c_string(value)?));
        let settings = settings.iter().map(pair).collect::<Result<Vec<_>>>()?;
        let count = i32::try_from(replicas.len()).ok().filter(|count| (1..=100_000).contains(count));
        let count = count.ok_or_else(|| Error::new(ErrorKind::Other, "the cluster names no brokers"))?;
        // SAFETY: with a count in that range the request is made. It copies all that it is given, is copied by the
        // call, and is destroyed here.
        let send = move |call: Call| unsafe {
            let mut request = rd::rd_kafka_NewTopic_new(name.as_ptr(), count, -1, ptr::null_mut(), 0);
            for (brokers, number) in replicas.iter_mut().zip(0..) {
                let (first, count) = (brokers.as_mut_ptr(), brokers.len());
                rd::rd_kafka_NewTopic_set_replica_assignment(request, number, first, count, ptr::null_mut(), 0);
            }
            for (key, value) in &settings {
                rd::rd_kafka_NewTopic_set_config(request, key.as_ptr(), value.as_ptr());
            }
            rd::rd_kafka_CreateTopics(call.client, &raw mut request, 1, call.options, call.queue);
            rd::rd_kafka_NewTopic_destroy(request);
        };
        // SAFETY: the event is this call's result, and its text is copied.
        let read = |event: Event| unsafe {
            let result = rd::rd_kafka_event_CreateTopics_result(event);
            let topic =
                *ffi::items(rd::rd_kafka_CreateTopics_result_topics, result).first().ok_or_else(ffi::unanswered)?;
            match ffi::rd_kafka_topic_result_error(topic) {
                TOPIC_ALREADY_EXISTS => Ok(()),
                code => ffi::check(code)
                    .map_err(|error| Error::new(error.kind, ffi::text(rd::rd_kafka_topic_result_error_string(topic)))),
            }
        };
        self.0.request(None, deadline, send, read).await
    }

    /// Why a connection last failed. Calls themselves only say that time ran out.
    pub fn connection_error(&self) -> Option<String> {
        self.0.connection_error().clone()
    }
}
