//! Topics' ids, our rights on them, and the settings of topics and brokers.

use std::ffi::{CString, c_char};

use rdkafka::bindings::{self as rd, rd_kafka_AclOperation_t as Operation, rd_kafka_ResourceType_t as Resource};
use tokio::time::Instant;

use super::ffi;
use super::handle::{Call, Event, Handle};
use crate::kafka::{OFFSETS_RETENTION_KEY, Result, parse_offsets_retention};
use crate::model::{BrokerId, Millis, Name, Rights, TopicAccess, TopicSettings};

pub async fn access(handle: &Handle, broker: BrokerId, topics: &[Name], deadline: Instant) -> Vec<Result<TopicAccess>> {
    // SAFETY: the collection copies the names, and the call copies the collection. Setting a boolean option
    // returns no error object.
    let send = |call: Call| unsafe {
        let names = c_strings(topics);
        let mut pointers: Vec<*const c_char> = names.iter().map(|name| name.as_ptr()).collect();
        let collection = rd::rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), pointers.len());
        rd::rd_kafka_AdminOptions_set_include_authorized_operations(call.options, 1);
        rd::rd_kafka_DescribeTopics(call.client, collection, call.options, call.queue);
        rd::rd_kafka_TopicCollection_destroy(collection);
    };
    // SAFETY: the event is this call's result, and owns all that is read from it. Entries are in the order asked,
    // and null for a topic that the broker left out.
    let read = |event: Event| unsafe {
        let described =
            ffi::items(rd::rd_kafka_DescribeTopics_result_topics, rd::rd_kafka_event_DescribeTopics_result(event));
        let each = described.iter().map(|&topic| {
            if topic.is_null() {
                return Err(ffi::unanswered());
            }
            ffi::check_object(rd::rd_kafka_TopicDescription_error(topic))?;
            let mut count = 0;
            let first = rd::rd_kafka_TopicDescription_authorized_operations(topic, &raw mut count);
            let may = |operation: Operation| ffi::array(first, count).contains(&operation);
            Ok(TopicAccess {
                is_hidden: false,
                id: Some(ffi::topic_id(topic)).filter(|&id| id != 0),
                rights: (!first.is_null()).then(|| Rights {
                    read: may(Operation::RD_KAFKA_ACL_OPERATION_READ),
                    describe_settings: may(Operation::RD_KAFKA_ACL_OPERATION_DESCRIBE_CONFIGS),
                }),
            })
        });
        Ok(each.collect())
    };
    one_each(handle.request(broker, deadline, send, read).await, topics.len())
}

pub async fn settings(
    handle: &Handle,
    broker: BrokerId,
    topics: &[Name],
    deadline: Instant,
) -> Vec<Result<TopicSettings>> {
    let answers =
        describe(handle, broker, Resource::RD_KAFKA_RESOURCE_TOPIC, topics, TopicSettings::KEYS, deadline).await;
    answers
        .into_iter()
        .map(|values| values.map(|values| TopicSettings::parse(values.each_ref().map(String::as_str))))
        .collect()
}

pub async fn offsets_retention(handle: &Handle, broker: BrokerId, deadline: Instant) -> Result<Millis> {
    let (kind, name) = (Resource::RD_KAFKA_RESOURCE_BROKER, broker.to_string().into());
    let mut answers = describe(handle, broker, kind, &[name], [OFFSETS_RETENTION_KEY], deadline).await;
    let [minutes] = answers.pop().unwrap_or_else(|| Err(ffi::unanswered()))?;
    parse_offsets_retention(&minutes)
}

/// The values of `keys` for each topic or broker; empty where one is missing.
async fn describe<const KEYS: usize>(
    handle: &Handle,
    broker: BrokerId,
    kind: Resource,
    names: &[Name],
    keys: [&'static str; KEYS],
    deadline: Instant,
) -> Vec<Result<[String; KEYS]>> {
    // SAFETY: the resources are made, copied by the call, and destroyed here. Naming settings in them, with any
    // value, narrows the answer to those.
    let send = |call: Call| unsafe {
        let keys = c_strings(&keys);
        let resource = |name: &CString| {
            let resource = rd::rd_kafka_ConfigResource_new(kind, name.as_ptr());
            for key in keys.iter().filter(|_| !resource.is_null()) {
                rd::rd_kafka_ConfigResource_set_config(resource, key.as_ptr(), c"".as_ptr());
            }
            resource
        };
        let mut resources: Vec<_> =
            c_strings(names).iter().map(resource).filter(|resource| !resource.is_null()).collect();
        rd::rd_kafka_DescribeConfigs(call.client, resources.as_mut_ptr(), resources.len(), call.options, call.queue);
        rd::rd_kafka_ConfigResource_destroy_array(resources.as_mut_ptr(), resources.len());
    };
    // SAFETY: as for `access`.
    let read = move |event: Event| unsafe {
        let resources =
            ffi::items(rd::rd_kafka_DescribeConfigs_result_resources, rd::rd_kafka_event_DescribeConfigs_result(event));
        let each = resources.iter().map(|&resource| {
            if resource.is_null() {
                return Err(ffi::unanswered());
            }
            ffi::check(ffi::rd_kafka_ConfigResource_error(resource))?;
            let entries = ffi::items(rd::rd_kafka_ConfigResource_configs, resource);
            Ok(keys.map(|key| {
                let entry = entries.iter().find(|&&entry| ffi::text(rd::rd_kafka_ConfigEntry_name(entry)) == key);
                entry.map(|&entry| ffi::text(rd::rd_kafka_ConfigEntry_value(entry)).to_string()).unwrap_or_default()
            }))
        });
        Ok(each.collect())
    };
    one_each(handle.request(broker, deadline, send, read).await, names.len())
}

fn c_strings(names: &[impl AsRef<str>]) -> Vec<CString> {
    names.iter().map(|name| ffi::c_string(name.as_ref()).unwrap_or_default()).collect()
}

/// Answers are matched by position, so a list of another length is of no use.
fn one_each<T: Clone>(answers: Result<Vec<Result<T>>>, count: usize) -> Vec<Result<T>> {
    match answers {
        Ok(answers) if answers.len() == count => answers,
        other => vec![Err(other.err().unwrap_or_else(ffi::unanswered)); count],
    }
}
