//! Reading the record at an offset, whoever wrote it and however.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use lagscope::commands::Command;
use lagscope::config::Settings;
use lagscope::kafka::{At, Client, Engine, RecordPlace};
use lagscope::model::{FirstRecord, Tier};
use rdkafka::ClientConfig;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use tokio::time::Instant;

use crate::support::{Kafka, OLDEST, engine, eventually, now_ms};

const CODECS: [&str; 5] = ["none", "gzip", "snappy", "lz4", "zstd"];

#[tokio::main(flavor = "current_thread")]
async fn first_records(kafka: &Kafka, offsets: &[(String, i64)]) -> Result<Vec<FirstRecord>, String> {
    let flags = [format!("--kafka.server={}", kafka.address()), format!("--kafka.engine={}", engine())];
    let (mut settings, _) = Settings::load::<Command>(flags.map(OsString::from)).unwrap();
    let client = Engine::new(settings.clusters.remove(0).connection, Arc::new(|_| ())).unwrap();
    let deadline = Instant::now() + Duration::from_secs(60);
    client.metadata(None, deadline).await.map_err(|error| error.to_string())?;
    let place = |(topic, at): &(String, i64)| RecordPlace {
        leader: 1,
        offset: At { topic: topic.into(), partition: 0, at: *at },
    };
    let places: Vec<_> = offsets.iter().map(place).collect();
    let answers = client.first_records(Tier::Local, &places, u64::MAX, deadline).await.answers;
    answers.into_iter().collect::<Result<_, _>>().map_err(|error| error.to_string())
}

/// As a Java consumer sees it.
fn assert_stamps(kafka: &Kafka, topics: &[String], offset: i64) {
    let expected = topics.iter().map(|topic| {
        let found = kafka.run(&format!("stamp-at {topic} 0 {offset}"));
        FirstRecord::Record { stamp: found.split(' ').nth(1).unwrap().parse().ok().filter(|&stamp| stamp >= 0) }
    });
    let offsets: Vec<_> = topics.iter().map(|topic| (topic.clone(), offset)).collect();
    assert_eq!(eventually(|| first_records(kafka, &offsets)), expected.collect::<Vec<_>>(), "{topics:?}");
}

#[test]
fn a_record_inside_a_large_batch_is_found_with_each_codec_of_java_and_librdkafka() {
    let kafka = Kafka::shared();
    let mut topics = Vec::new();
    for codec in CODECS {
        let [java, c] = ["java", "c"].map(|client| format!("packed-{client}-{codec}"));
        kafka.run(&format!(
            "topic {java} 1\ntopic {c} 1
            produce {java} 0 300 step=1000 size=500 compression.type={codec} batch.size=500000 linger.ms=500"
        ));
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", kafka.address()).set("compression.type", codec).set("linger.ms", "500");
        let producer: BaseProducer = config.create().unwrap();
        for age in (0..300).rev() {
            producer.send(BaseRecord::<str, _>::to(&c).payload(&[0; 500]).timestamp(now_ms() - 1000 * age)).unwrap();
        }
        producer.flush(Duration::from_secs(60)).unwrap();
        topics.extend([java, c]);
    }
    kafka.run("topic packed-appended 1 message.timestamp.type=LogAppendTime\nproduce packed-appended 0 300 step=1000");
    topics.push("packed-appended".into());
    assert_stamps(kafka, &topics, 211);
}

#[test]
fn aborted_records_and_markers_are_passed_over_up_to_an_open_transaction() {
    let kafka = Kafka::shared();
    kafka.run("topic unmade 1\ntransaction unmade 5000 abort\ntransaction unmade 2 commit\ntransaction unmade 3 abort");
    kafka.run("transaction unmade 1 open");
    let first = |offset: i64| eventually(|| first_records(kafka, &[("unmade".into(), offset)]))[0];
    assert!(matches!(first(5001), FirstRecord::Record { stamp: Some(_) }));
    assert_eq!((first(7), first(5003)), (first(5001), FirstRecord::NoneBefore(5008)));
    kafka.run("transaction unmade 0 abort");
}

#[test]
fn the_formats_from_before_kafka_0_11_are_read_too() {
    let kafka = Kafka::start(OLDEST, 1, &[]);
    let mut topics = Vec::new();
    for (format, codec) in
        ["0.9.0", "0.10.2"].into_iter().flat_map(|it| CODECS[..4].iter().map(move |codec| (it, codec)))
    {
        let topic = format!("old-{format}-{codec}");
        kafka.run(&format!(
            "topic {topic} 1 message.format.version={format}
            produce {topic} 0 30 step=1000 compression.type={codec} enable.idempotence=false linger.ms=200"
        ));
        topics.push(topic);
    }
    assert_stamps(&kafka, &topics, 11);
}
