//! The requests that this engine sends, and the versions of each that it speaks.

use std::ops::RangeInclusive;

use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_log_dirs_request::DescribableLogDirTopic;
use kafka_protocol::messages::describe_share_group_offsets_request::DescribeShareGroupOffsetsRequestGroup;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Encodable, StrBytes};

use super::writer::Writer;
use crate::kafka::{
    At, EARLIEST, EARLIEST_LOCAL, FETCH_BYTES, GroupRef, LATEST, OffsetQuery, PartitionRef, Result, fetch_wait_ms,
};
use crate::model::{Error, ErrorKind, NEWEST_RECORD, Name, Tier, TopicSettings};

#[derive(Debug)]
pub struct Api {
    pub key: i16,
    pub versions: RangeInclusive<i16>,
    pub flexible_from: i16,
}

const fn api(key: i16, versions: RangeInclusive<i16>, flexible_from: i16) -> Api {
    Api { key, versions, flexible_from }
}

// The oldest versions are those of Kafka 2.1.
pub const FETCH: Api = api(1, 10..=12, 12);
pub const LIST_OFFSETS: Api = api(2, 4..=8, 6);
pub const METADATA: Api = api(3, 7..=12, 9);
/// Metadata, in the first version that tells our rights on the cluster.
pub const CLUSTER_RIGHTS: Api = api(3, 8..=8, 9);
pub const OFFSET_FETCH: Api = api(9, 5..=8, 6);
pub const DESCRIBE_GROUPS: Api = api(15, 2..=5, 5);
pub const LIST_GROUPS: Api = api(16, 2..=5, 3);
pub const SASL_HANDSHAKE: Api = api(17, 1..=1, i16::MAX);
pub const API_VERSIONS: Api = api(18, 0..=0, 3);
pub const DESCRIBE_CONFIGS: Api = api(32, 1..=2, 4);
pub const DESCRIBE_LOG_DIRS: Api = api(35, 1..=4, 2);
pub const SASL_AUTHENTICATE: Api = api(36, 0..=1, 2);
pub const DESCRIBE_TRANSACTIONS: Api = api(65, 0..=0, 0);
pub const LIST_TRANSACTIONS: Api = api(66, 0..=0, 0);
pub const CONSUMER_GROUP_DESCRIBE: Api = api(69, 0..=0, 0);
pub const SHARE_GROUP_DESCRIBE: Api = api(77, 1..=1, 0);
pub const STREAMS_GROUP_DESCRIBE: Api = api(89, 0..=0, 0);
pub const SHARE_GROUP_OFFSETS: Api = api(90, 0..=1, 0);

/// Without any of these, a broker is left to librdkafka.
pub const ESSENTIAL: [Api; 5] = [METADATA, LIST_GROUPS, DESCRIBE_GROUPS, OFFSET_FETCH, LIST_OFFSETS];

/// OffsetFetch takes several groups from this version on, that of Kafka 3.0.
pub const MANY_GROUPS_FROM: i16 = 8;

const NOT_A_REPLICA: i32 = -1;
const READ_COMMITTED: i8 = 1;
const TOPIC_RESOURCE: i8 = 2;
const BROKER_RESOURCE: i8 = 4;

pub type Body = Result<Vec<u8>>;

pub fn encode(request: &impl Encodable, version: i16) -> Body {
    let mut bytes = Vec::new();
    request
        .encode(&mut bytes, version)
        .map_err(|error| Error::new(ErrorKind::Other, format!("cannot write a request: {error}")))?;
    Ok(bytes)
}

/// A request as it is sent, with its size and header.
pub fn frame(api: &Api, version: i16, correlation: i32, client_id: &str, body: &[u8]) -> Body {
    let header = RequestHeader::default()
        .with_request_api_key(api.key)
        .with_request_api_version(version)
        .with_correlation_id(correlation)
        .with_client_id(Some(text(client_id)));
    let header = encode(&header, if version >= api.flexible_from { 2 } else { 1 })?;
    Ok([&((header.len() + body.len()) as i32).to_be_bytes()[..], &header, body].concat())
}

fn text<T: From<StrBytes>>(name: &str) -> T {
    StrBytes::from_string(name.to_owned()).into()
}

fn group_ids(groups: &[GroupRef]) -> Vec<GroupId> {
    groups.iter().map(|group| text(&group.name)).collect()
}

/// Every topic; or these, with our rights on them.
pub fn metadata(topics: Option<&[Name]>, version: i16) -> Body {
    let named = |name: &Name| MetadataRequestTopic::default().with_name(Some(text(name)));
    let request = MetadataRequest::default()
        .with_topics(topics.map(|topics| topics.iter().map(named).collect()))
        .with_allow_auto_topic_creation(false)
        .with_include_topic_authorized_operations(topics.is_some() && version >= 8);
    encode(&request, version)
}

pub fn cluster_rights(version: i16) -> Body {
    encode(
        &MetadataRequest::default().with_topics(Some(Vec::new())).with_include_cluster_authorized_operations(true),
        version,
    )
}

pub fn list_groups(version: i16) -> Body {
    encode(&ListGroupsRequest::default(), version)
}

pub fn describe_classic_groups(groups: &[GroupRef], version: i16) -> Body {
    encode(&DescribeGroupsRequest::default().with_groups(group_ids(groups)), version)
}

/// The requests for consumer, share and streams groups have the same fields.
pub fn describe_newer_groups(groups: &[GroupRef], _version: i16) -> Body {
    encode(&ConsumerGroupDescribeRequest::default().with_group_ids(group_ids(groups)), 0)
}

pub fn commits(groups: &[GroupRef], version: i16) -> Body {
    let mut ids = group_ids(groups).into_iter();
    let request = if version >= MANY_GROUPS_FROM {
        let all_of = |id: GroupId| OffsetFetchRequestGroup::default().with_group_id(id).with_topics(None);
        OffsetFetchRequest::default().with_groups(ids.map(all_of).collect())
    } else {
        OffsetFetchRequest::default().with_group_id(ids.next().unwrap_or_default()).with_topics(None)
    };
    encode(&request, version)
}

/// Version 1 changed only the reply.
pub fn share_offsets(groups: &[GroupRef], _version: i16) -> Body {
    let all_of = |id: GroupId| DescribeShareGroupOffsetsRequestGroup::default().with_group_id(id).with_topics(None);
    encode(
        &DescribeShareGroupOffsetsRequest::default().with_groups(group_ids(groups).into_iter().map(all_of).collect()),
        0,
    )
}

pub fn fetch(offsets: &[At], tier: Tier, version: i16) -> Body {
    let partition = |offset: &At| {
        let partition = FetchPartition::default().with_partition(offset.partition);
        partition.with_fetch_offset(offset.at).with_partition_max_bytes(FETCH_BYTES)
    };
    let topics = offsets.chunk_by(|a, b| a.topic == b.topic).map(|run| {
        FetchTopic::default().with_topic(text(&run[0].topic)).with_partitions(run.iter().map(partition).collect())
    });
    let request = FetchRequest::default().with_max_wait_ms(fetch_wait_ms(tier)).with_min_bytes(1);
    encode(&request.with_isolation_level(READ_COMMITTED).with_topics(topics.collect()), version)
}

/// Written by hand: it names every partition twice in a collection, and the crate allocates three times for each topic.
pub fn list_offsets(questions: &[OffsetQuery<'_>], read_committed: bool, version: i16) -> Body {
    let topics = questions.chunk_by(|a, b| a.topic == b.topic);
    let mut writer = Writer::new(version >= LIST_OFFSETS.flexible_from);
    writer.fixed(NOT_A_REPLICA.to_be_bytes());
    writer.fixed([read_committed.into()]);
    writer.count(topics.clone().count());
    for run in topics {
        writer.text(run[0].topic);
        writer.count(run.len());
        for question in run {
            let at = match question.at {
                NEWEST_RECORD if version < 7 => LATEST,
                // Brokers that old have no remote tier.
                EARLIEST_LOCAL if version < 8 => EARLIEST,
                at => at,
            };
            writer.fixed(question.partition.to_be_bytes());
            writer.fixed(question.leader_epoch.0.to_be_bytes());
            writer.fixed(at.to_be_bytes());
            writer.end_structure();
        }
        writer.end_structure();
    }
    writer.end_structure();
    writer.finish().ok_or_else(|| Error::new(ErrorKind::Other, "cannot write a request: a topic's name is too long"))
}

pub fn topic_settings(topics: &[Name], version: i16) -> Body {
    settings(TOPIC_RESOURCE, topics, &TopicSettings::KEYS, version)
}

/// A broker's name is its id.
pub fn offsets_retention(brokers: &[Name], version: i16) -> Body {
    settings(BROKER_RESOURCE, brokers, &[crate::kafka::OFFSETS_RETENTION_KEY], version)
}

fn settings(resource_type: i8, names: &[Name], keys: &[&'static str], version: i16) -> Body {
    let resource = |name: &Name| {
        DescribeConfigsResource::default()
            .with_resource_type(resource_type)
            .with_resource_name(text(name))
            .with_configuration_keys(Some(keys.iter().copied().map(StrBytes::from_static_str).collect()))
    };
    encode(&DescribeConfigsRequest::default().with_resources(names.iter().map(resource).collect()), version)
}

pub fn log_dirs(only: Option<&[PartitionRef]>, version: i16) -> Body {
    let topic = |run: &[PartitionRef]| {
        DescribableLogDirTopic::default()
            .with_topic(text(&run[0].topic))
            .with_partitions(run.iter().map(|it| it.partition).collect())
    };
    let topics = only.map(|only| only.chunk_by(|a, b| a.topic == b.topic).map(topic).collect());
    encode(&DescribeLogDirsRequest::default().with_topics(topics), version)
}

pub fn list_transactions(version: i16) -> Body {
    encode(&ListTransactionsRequest::default().with_state_filters(vec![text("Ongoing")]), version)
}

pub fn describe_transactions(ids: &[Name], version: i16) -> Body {
    let ids = ids.iter().map(|id| text(id)).collect();
    encode(&DescribeTransactionsRequest::default().with_transactional_ids(ids), version)
}

pub fn sasl_handshake(mechanism: &str, version: i16) -> Body {
    encode(&SaslHandshakeRequest::default().with_mechanism(text(mechanism)), version)
}

pub fn sasl_step(message: &[u8], version: i16) -> Body {
    encode(&SaslAuthenticateRequest::default().with_auth_bytes(message.to_vec().into()), version)
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};

    use super::*;
    use crate::model::LeaderEpoch;

    fn question(topic: &str, partition: i32) -> OffsetQuery<'_> {
        OffsetQuery { topic, partition, leader_epoch: LeaderEpoch(partition - 1), at: 1_800_000_000_000 }
    }

    #[test]
    fn list_offsets_is_what_the_crate_would_write() {
        let topics = [("a".to_owned(), 1), ("b".repeat(126), 126), ("c".repeat(127), 127), ("d".repeat(249), 20_000)];
        let questions = topics.iter().flat_map(|(name, count)| (0..*count).map(|number| question(name, number)));
        let questions: Vec<_> = questions.collect();
        let topic = |(name, count): &(String, i32)| {
            let partition = |number| {
                let partition = ListOffsetsPartition::default().with_partition_index(number);
                partition.with_current_leader_epoch(number - 1).with_timestamp(1_800_000_000_000)
            };
            ListOffsetsTopic::default().with_name(text(name)).with_partitions((0..*count).map(partition).collect())
        };
        for (version, read_committed) in LIST_OFFSETS.versions.flat_map(|it| [(it, false), (it, true)]) {
            let request = ListOffsetsRequest::default().with_replica_id((-1).into());
            let request = request.with_isolation_level(read_committed.into());
            let expected = encode(&request.with_topics(topics.iter().map(topic).collect()), version).unwrap();
            assert!(list_offsets(&questions, read_committed, version).unwrap() == expected, "version {version}");
        }
    }

    #[test]
    fn a_name_that_does_not_fit_is_refused() {
        assert!(list_offsets(&[question(&"a".repeat(40_000), 0)], false, 4).is_err());
    }
}
