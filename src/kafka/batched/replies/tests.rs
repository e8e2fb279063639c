//! `kafka-protocol`'s encoders judge the decoders, in every version; then the same replies are corrupted.

use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Encodable, StrBytes};

use super::*;
use crate::kafka::batched::requests::{self, Api};
use crate::model::{Commit, GroupState, GroupType, Stamped, TopicSettings};

fn text<T: From<StrBytes>>(text: &'static str) -> T {
    StrBytes::from_static_str(text).into()
}

/// Gives `check` what `decode` makes of the reply in each version, then has it decode thousands of damaged copies.
fn each_version<R: Encodable, T: std::fmt::Debug>(
    api: &Api,
    reply: impl Fn(i16) -> R,
    decode: impl Fn(&mut Reader<'_>, i16) -> Decoded<T>,
    check: impl Fn(T, i16),
) {
    let mut random = fastrand::Rng::with_seed(api.key as u64);
    for version in api.versions.clone() {
        let bytes = requests::encode(&reply(version), version).unwrap();
        let read = |bytes: &[u8]| decode(&mut Reader::new(&bytes[4..], version >= api.flexible_from), version);
        check(read(&bytes).unwrap(), version);
        assert!((4..bytes.len() - 8).all(|length| read(&bytes[..length]).is_err()), "a truncated reply passed");
        for _ in 0..3000 {
            let mut damaged = bytes.clone();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..bytes.len());
                let end = (at + random.usize(1..5)).min(bytes.len());
                damaged[at..end].fill([0, 0x7f, 0xff, random.u8(..)][random.usize(..4)]);
            }
            assert!(format!("{:?}", read(&damaged)).len() < 100 * bytes.len());
        }
    }
}

/// Names borrow from the reply, so tests copy them.
fn owned<T>(named: Decoded<Named<'_, T>>) -> Decoded<Vec<(String, Result<T, Error>)>> {
    Ok(named?.into_iter().map(|(name, outcome)| (name.to_owned(), outcome)).collect())
}

#[test]
fn metadata_replies() {
    use metadata_response::*;
    let partition = |index: i32, leader: i32| {
        let replicas = MetadataResponsePartition::default()
            .with_replica_nodes(vec![1.into(), 2.into()])
            .with_isr_nodes(vec![2.into()]);
        replicas.with_partition_index(index).with_leader_id(leader.into()).with_leader_epoch(5)
    };
    let reply = |version| {
        let topic = MetadataResponseTopic::default()
            .with_name(Some(text("orders")))
            .with_partitions(vec![partition(1, -1), partition(0, 1)]);
        let topic = if version >= 8 { topic.with_topic_authorized_operations(1 << 3) } else { topic };
        let denied = MetadataResponseTopic::default().with_name(Some(text("secret"))).with_error_code(29);
        let broker = MetadataResponseBroker::default().with_node_id(1.into()).with_host(text("::1")).with_port(9092);
        MetadataResponse::default().with_brokers(vec![broker]).with_topics(vec![topic, denied])
    };
    each_version(&requests::METADATA, reply, metadata, |(metadata, access), version| {
        assert_eq!(metadata.brokers[0].address, "[::1]:9092");
        let partitions = metadata.topics[0]
            .partitions
            .iter()
            .map(|log| (log.leader, log.leader_is_preferred, log.replicas, log.in_sync));
        assert_eq!(partitions.collect::<Vec<_>>(), [(Some(1), true, 2, 1), (None, false, 2, 1)]);
        assert_eq!(metadata.topics[0].partitions[0].leader_epoch.0, if version >= 9 { 5 } else { -1 });
        assert_eq!((&*metadata.topic_errors[0].0, metadata.topic_errors[0].1.kind), ("secret", ErrorKind::Denied));
        assert_eq!(
            access[0].rights.map(|may| (may.read, may.describe_settings)),
            (version >= 8).then_some((true, false))
        );
    });
}

#[test]
fn group_lists() {
    let reply = |_| {
        let group = |kind| {
            list_groups_response::ListedGroup::default()
                .with_group_id(text("g"))
                .with_group_state(text("Empty"))
                .with_group_type(text(kind))
        };
        ListGroupsResponse::default().with_groups(vec![group("streams"), group("of-the-future")])
    };
    each_version(
        &requests::LIST_GROUPS,
        reply,
        |reader, version| group_list(reader, version, 7),
        |groups, version| {
            let groups = groups.unwrap();
            let expected = if version >= 5 { [Some(GroupType::Streams), None] } else { [Some(GroupType::Classic); 2] };
            assert_eq!([groups[0].group_type, groups[1].group_type], expected);
            assert_eq!(groups[0].description.is_some(), version >= 4);
        },
    );
}

#[test]
fn classic_descriptions_are_decoded_only_for_consumers() {
    use describe_groups_response::*;
    let reply = |_| {
        let assignment = &b"\0\0\0\0\0\x01\0\x01t\0\0\0\x01\0\0\0\x04"[..];
        let member = DescribedGroupMember::default()
            .with_client_host(text("/10.0.0.1"))
            .with_member_assignment(assignment.into());
        let group = |state, protocol| {
            DescribedGroup::default()
                .with_group_state(text(state))
                .with_protocol_type(text(protocol))
                .with_members(vec![member.clone()])
        };
        DescribeGroupsResponse::default().with_groups(vec![
            group("Stable", "consumer"),
            group("Stable", "sr"),
            group("Dead", ""),
        ])
    };
    each_version(
        &requests::DESCRIBE_GROUPS,
        reply,
        |reader, version| owned(classic_groups(reader, version)),
        |groups, _| {
            let [consumers, registry, dead] = [0, 1, 2].map(|index| groups[index].1.clone().unwrap());
            assert_eq!(consumers.unwrap().members[0].assignment, [("t".into(), vec![4])]);
            assert!(
                registry.is_some_and(|group| group.members[0].assignment.is_empty() && group.subscribed.is_none())
                    && dead.is_none()
            );
        },
    );
}

#[test]
fn consumer_and_share_descriptions() {
    let check = |groups: Vec<(String, Result<Option<crate::model::Description>, Error>)>, _| {
        let group = groups[0].1.clone().unwrap().unwrap();
        assert_eq!(
            (group.state, &group.members[0].client_id[..], group.subscribed),
            (GroupState::Stable, "c", Some(vec!["s".into(), "t".into()]))
        );
        assert_eq!(groups[1].1, Ok(None));
    };
    macro_rules! reply {
        ($module:ident, $reply:ident) => {
            |_| {
                let topic = $module::TopicPartitions::default().with_topic_name(text("t")).with_partitions(vec![4]);
                let member =
                    $module::Member::default().with_client_id(text("c")).with_subscribed_topic_names(vec![text("s")]);
                let member = member.with_assignment($module::Assignment::default().with_topic_partitions(vec![topic]));
                let group =
                    $module::DescribedGroup::default().with_group_state(text("Stable")).with_members(vec![member]);
                $reply::default().with_groups(vec![group, $module::DescribedGroup::default().with_error_code(69)])
            }
        };
    }
    each_version(
        &requests::CONSUMER_GROUP_DESCRIBE,
        reply!(consumer_group_describe_response, ConsumerGroupDescribeResponse),
        |reader, _| owned(consumer_groups(reader)),
        check,
    );
    each_version(
        &requests::SHARE_GROUP_DESCRIBE,
        reply!(share_group_describe_response, ShareGroupDescribeResponse),
        |reader, _| owned(share_groups(reader)),
        check,
    );
}

/// A reply that `kafka-protocol` has no encoder for.
struct Literal(Vec<u8>);

impl Encodable for Literal {
    fn encode<B: kafka_protocol::protocol::buf::ByteBufMut>(&self, out: &mut B, _: i16) -> anyhow::Result<()> {
        out.put_slice(&self.0);
        Ok(())
    }

    fn compute_size(&self, _: i16) -> anyhow::Result<usize> {
        Ok(self.0.len())
    }
}

#[test]
fn streams_descriptions_turn_tasks_into_partitions() {
    let parts: [&[u8]; 6] = [
        b"\0\0\0\0\x02\0\0\0\x02g\x07Stable\0\0\0\x01\0\0\0\x01",
        // The topology: subtopology 0 reads t, and the repartition topic r.
        b"\x01\0\0\0\0\x02\x020\x02\x02t\x01\x01\x02\x02r\0\0\0\x01\0\x01\x01\0\0\0",
        b"\x02\x02m\0\0\0\x01\0\0\x02c\x02h\0\0\0\0\x02p\xff\x01\x01\x01",
        // Its active task is partition 4 of subtopology 0, and the target assignment is empty.
        b"\x02\x020\x02\0\0\0\x04\0\x01\x01\0",
        b"\x01\x01\x01\0\0\0",
        b"\0\0\0\0\0\0",
    ];
    each_version(
        &requests::STREAMS_GROUP_DESCRIBE,
        |_| Literal(parts.concat()),
        |reader, _| owned(streams_groups(reader)),
        |groups, _| {
            assert_eq!(
                groups[0].1.clone().unwrap().unwrap().members[0].assignment,
                [("t".into(), vec![4]), ("r".into(), vec![4])]
            );
        },
    );
}

#[test]
fn share_offsets_have_lag_from_version_1() {
    let reply = |version| {
        let lag = if version >= 1 { &7_i64.to_be_bytes()[..] } else { &[] };
        Literal(
            [
                b"\0\0\0\0\x02\x02g\x02\x02t",
                &[0; 16][..],
                b"\x02\0\0\0\x03",
                &50_i64.to_be_bytes(),
                &[0; 4],
                lag,
                &[0; 10],
            ]
            .concat(),
        )
    };
    each_version(
        &requests::SHARE_GROUP_OFFSETS,
        reply,
        |reader, version| owned(share_offsets(reader, version)),
        |groups, version| {
            assert_eq!(
                groups[0].1.as_ref().unwrap()[0].commits[..],
                [Commit::at(3, Some(50)).with_share_lag((version >= 1).then_some(7))]
            );
        },
    );
}

#[test]
fn commits_tell_none_from_unknown() {
    use offset_fetch_response::*;
    macro_rules! topics {
        ($topic:ident, $partition:ident) => {{
            let partition = |(index, offset, error)| {
                $partition::default().with_partition_index(index).with_committed_offset(offset).with_error_code(error)
            };
            vec![
                $topic::default()
                    .with_name(text("t"))
                    .with_partitions([(0, 9, 0), (1, -1, 0), (2, -1, 88)].map(partition).into()),
            ]
        }};
    }
    let reply = |version| match version {
        8.. => OffsetFetchResponse::default().with_groups(vec![
            OffsetFetchResponseGroup::default()
                .with_topics(topics!(OffsetFetchResponseTopics, OffsetFetchResponsePartitions)),
        ]),
        _ => {
            OffsetFetchResponse::default().with_topics(topics!(OffsetFetchResponseTopic, OffsetFetchResponsePartition))
        }
    };
    each_version(
        &requests::OFFSET_FETCH,
        reply,
        |reader, version| owned(commits(reader, version)),
        |groups, _| {
            let found: Vec<_> = groups[0].1.as_ref().unwrap()[0]
                .commits
                .iter()
                .map(|commit| (commit.partition, commit.offset()))
                .collect();
            assert_eq!(found, [(0, Some(9)), (2, None)]);
        },
    );
}

#[test]
fn offsets_are_matched_to_their_questions_in_any_order() {
    use list_offsets_response::*;
    let reply = |_| {
        let partition = |(index, offset, error)| {
            ListOffsetsPartitionResponse::default()
                .with_partition_index(index)
                .with_offset(offset)
                .with_timestamp(5)
                .with_error_code(error)
        };
        let topic = ListOffsetsTopicResponse::default().with_name(text("t")).with_partitions(
            [(2, -1, 6), (0, 9, 0), (1, -1, 0), (8, 1, 0), (4, -1, 56), (5, -1, 7)].map(partition).into(),
        );
        ListOffsetsResponse::default().with_topics(vec![topic])
    };
    let questions: Vec<_> = (0..6)
        .map(|partition| crate::kafka::OffsetQuery { topic: "t", partition, leader_epoch: Default::default(), at: 0 })
        .collect();
    each_version(
        &requests::LIST_OFFSETS,
        reply,
        |reader, version| super::super::by_partition(reader, &questions, version),
        |answers, _| {
            let kinds: Vec<_> = answers.into_iter().map(|answer| answer.map_err(|error| error.kind)).collect();
            assert_eq!(
                kinds,
                [
                    Ok(Some(Stamped { offset: 9, stamp: 5 })),
                    Ok(None),
                    Err(ErrorKind::Moved),
                    Err(ErrorKind::Other),
                    Err(ErrorKind::Moved),
                    Err(ErrorKind::Other)
                ]
            );
        },
    );
}

#[test]
fn settings_replies() {
    use describe_configs_response::*;
    let reply = |_| {
        let entry =
            |(key, value)| DescribeConfigsResourceResult::default().with_name(text(key)).with_value(Some(text(value)));
        let entries = [("retention.ms", "5000"), ("cleanup.policy", "compact,delete"), ("retention.bytes", "-1")]
            .map(entry)
            .into();
        DescribeConfigsResponse::default().with_results(vec![DescribeConfigsResult::default().with_configs(entries)])
    };
    each_version(
        &requests::DESCRIBE_CONFIGS,
        reply,
        |reader, _| owned(topic_settings(reader)),
        |topics, _| {
            assert_eq!(
                topics[0].1,
                Ok(TopicSettings { compacted: true, retention: Some(5000), ..TopicSettings::default() })
            );
        },
    );
}

#[test]
fn log_dirs_leave_out_failed_directories_and_copies_that_are_being_moved() {
    use describe_log_dirs_response::*;
    let reply = |version| {
        let replica = |(index, bytes, is_future)| {
            DescribeLogDirsPartition::default()
                .with_partition_index(index)
                .with_partition_size(bytes)
                .with_is_future_key(is_future)
        };
        let replicas = [(0, 100, false), (1, 20, true), (2, 3, false)].map(replica).into();
        let topic = DescribeLogDirsTopic::default().with_name(text("t")).with_partitions(replicas);
        let dir = DescribeLogDirsResult::default().with_log_dir(text("/a")).with_topics(vec![topic]);
        let dir = if version >= 4 { dir.with_total_bytes(9000).with_usable_bytes(-1) } else { dir };
        DescribeLogDirsResponse::default().with_results(vec![DescribeLogDirsResult::default().with_error_code(56), dir])
    };
    each_version(
        &requests::DESCRIBE_LOG_DIRS,
        reply,
        |reader, version| log_dirs(reader, version, 7),
        |dirs, version| {
            let [only] = &dirs.unwrap()[..] else { panic!("not one directory") };
            let dir = &only.dir;
            assert_eq!((&*dir.path, dir.log_bytes, only.topics[0].replicas.len()), ("/a", Some(103), 2));
            assert_eq!((dir.total_bytes, dir.usable_bytes), ((version >= 4).then_some(9000), None));
        },
    );
    let refusal = log_dirs(&mut Reader::new(&[0; 4], false), 1, 7).unwrap();
    assert_eq!(refusal.unwrap_err().kind, ErrorKind::Denied);
}

#[test]
fn redpandas_bucket_is_no_disk_and_its_empty_directories_are_a_denial() {
    use describe_log_dirs_response::*;
    let decoded = |local: Option<i64>, remote: Option<i64>| {
        let topic = |bytes| {
            let replica = DescribeLogDirsPartition::default().with_partition_size(bytes);
            DescribeLogDirsTopic::default().with_name(text("t")).with_partitions(vec![replica])
        };
        let dir = |(path, bytes): (_, Option<i64>)| {
            DescribeLogDirsResult::default().with_log_dir(text(path)).with_topics(Vec::from_iter(bytes.map(topic)))
        };
        let dirs = [("/var/lib/redpanda/data", local), ("remote://bucket", remote)].map(dir);
        let bytes = requests::encode(&DescribeLogDirsResponse::default().with_results(dirs.into()), 2).unwrap();
        let dirs = log_dirs(&mut Reader::new(&bytes[4..], true), 2, 7).unwrap();
        dirs.map(|dirs| dirs.iter().map(|it| it.dir.log_bytes).collect::<Vec<_>>()).map_err(|error| error.kind)
    };
    assert_eq!(decoded(Some(100), Some(0)), Ok(vec![Some(100)]));
    assert_eq!(decoded(None, None), Err(ErrorKind::Denied));
}

#[test]
fn a_topic_that_redpanda_uploads_is_tiered() {
    let values = TopicSettings::KEYS.map(|key| if key == "redpanda.remote.write" { "true" } else { "" });
    assert!(!TopicSettings::parse(values).keeps_all_on_disk());
}

#[test]
fn a_fetch_gives_the_first_record_that_was_not_aborted() {
    use fetch_response::*;
    use kafka_protocol::records::{Compression, Record, RecordBatchEncoder, RecordEncodeOptions, TimestampType};
    let record = |offset: i64, producer_id: i64, control: bool| Record {
        transactional: true,
        control,
        delete_horizon: false,
        partition_leader_epoch: 0,
        producer_id,
        producer_epoch: 0,
        timestamp_type: TimestampType::Creation,
        offset,
        sequence: offset as i32,
        timestamp: 1000 + offset,
        key: None,
        value: Some("value".into()),
        headers: Default::default(),
    };
    // The producer 7 aborts its first transaction, and not its second.
    let records = [record(0, 8, false), record(1, 7, false), record(2, 7, true), record(3, 7, false)];
    let mut bytes = bytes::BytesMut::new();
    let options = RecordEncodeOptions { version: 2, compression: Compression::None };
    for record in &records {
        RecordBatchEncoder::encode(&mut bytes, [record], &options).unwrap();
    }
    let reply = |_| {
        let aborted = AbortedTransaction::default().with_producer_id(7.into()).with_first_offset(1);
        let partition = PartitionData::default().with_last_stable_offset(9).with_records(Some(bytes.clone().freeze()));
        let partition = partition.with_aborted_transactions(Some(vec![aborted]));
        let topic = FetchableTopicResponse::default().with_topic(text("t")).with_partitions(vec![partition]);
        FetchResponse::default().with_responses(vec![topic])
    };
    let found = |stamp| Scan::Done(crate::model::FirstRecord::Record { stamp: Some(stamp) });
    for (offset, expected) in [(0, found(1000)), (1, found(1003)), (4, Scan::GoOnAt(4))] {
        let decode = |reader: &mut Reader<'_>, version| {
            let mut scans = Vec::new();
            drop(fetch(reader, version, |_, _, fetched| scans.push(fetched.and_then(|it| it.scan_from(offset))))?);
            Ok(scans)
        };
        each_version(&requests::FETCH, reply, decode, |scans, _| assert_eq!(scans, [Ok(expected)]));
    }
}

#[test]
fn open_transactions_and_their_topics() {
    let listed = list_transactions_response::TransactionState::default().with_transactional_id(text("pay-1"));
    each_version(
        &requests::LIST_TRANSACTIONS,
        |_| ListTransactionsResponse::default().with_transaction_states(vec![listed.clone()]),
        |reader, _| transaction_ids(reader),
        |ids, _| assert_eq!(ids.unwrap(), ["pay-1"]),
    );
    use describe_transactions_response::*;
    let topic = |name| TopicData::default().with_topic(text(name)).with_partitions(vec![3, 4]);
    let open = TransactionState::default().with_transactional_id(text("pay-1"));
    let states = vec![open.clone().with_topics(vec![topic("a"), topic("b")]), open.with_error_code(53)];
    each_version(
        &requests::DESCRIBE_TRANSACTIONS,
        |_| DescribeTransactionsResponse::default().with_transaction_states(states.clone()),
        |reader, _| owned(transactions(reader)),
        |found, _| assert!(found[0].1.as_ref().unwrap().topics == ["a", "b"] && found[1].1.is_err()),
    );
}
