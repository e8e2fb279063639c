use std::collections::BTreeSet;

use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value;
use opentelemetry_proto::tonic::metrics::v1::{NumberDataPoint, metric::Data};
use prost::Message;

use super::*;
use crate::collect::Counters;
use crate::config::Detail;
use crate::export::metrics::families::FAMILIES;
use crate::model::{Broker, Partition, Report, Topic};

fn cluster(name: &str, topics: impl IntoIterator<Item = u32>) -> (String, ClusterView) {
    let log = Partition { end: Some(7), ..Partition::default() };
    let topics = topics.into_iter().map(|number| Topic::new(format!("t{number}").into(), vec![log])).collect();
    let report = Report { brokers: vec![Broker::new(1, "a", 1)], topics, ..Report::default() };
    let labels = [("cluster".into(), name.into())].into();
    (name.into(), ClusterView { labels, report: Some(report.into()), counters: Counters::new().unwrap() })
}

fn encoder() -> Encoder {
    Encoder::new(Selection::of_detail(Detail::Partition).into(), OtlpNames::Lagscope, BTreeMap::new(), 1)
}

/// The points of the logs' ends, each with the values of its attributes.
fn ends(request: &[u8]) -> Vec<(String, NumberDataPoint)> {
    let resources = ExportMetricsServiceRequest::decode(request).unwrap().resource_metrics;
    let metrics = resources.into_iter().flat_map(|it| it.scope_metrics).flat_map(|it| it.metrics);
    let points = metrics.filter(|it| it.name == "kafka_topic_partition_current_offset").flat_map(|it| match it.data {
        Some(Data::Gauge(gauge)) => gauge.data_points,
        other => panic!("{other:?}"),
    });
    let name = |point: &NumberDataPoint| {
        let values = point.attributes.iter().map(|it| match it.value.clone().unwrap().value.unwrap() {
            any_value::Value::StringValue(text) => text,
            other => panic!("{other:?}"),
        });
        values.collect::<Vec<_>>().join(" ")
    };
    points.map(|point| (name(&point), point)).collect()
}

/// The series that a push marks as gone.
fn gone(encoder: &mut Encoder, clusters: &[(String, ClusterView)], fate: Fate) -> Vec<String> {
    let mut points = Vec::new();
    encoder.push(clusters, 1000, &mut |request| {
        points.extend(ends(request));
        fate
    });
    assert!(points.iter().all(|(_, point)| (point.flags == 1) == point.value.is_none()));
    points.into_iter().filter(|(_, point)| point.flags == 1).map(|(name, _)| name).collect()
}

#[test]
fn a_series_that_goes_is_marked_until_a_push_has_arrived() {
    let mut encoder = encoder();
    let steps: [(&[u32], Fate, &[&str]); 7] = [
        (&[1, 2], Fate::Taken, &[]),
        (&[1], Fate::Taken, &["a 0 t2"]),
        (&[1], Fate::Taken, &[]),
        (&[3], Fate::Undeliverable, &["a 0 t1"]),
        (&[4], Fate::Refused, &["a 0 t1", "a 0 t3"]),
        (&[4], Fate::Taken, &["a 0 t1"]),
        (&[4], Fate::Taken, &[]),
    ];
    for (topics, fate, expected) in steps {
        assert_eq!(gone(&mut encoder, &[cluster("a", topics.iter().copied())], fate), expected, "{topics:?}");
    }
    assert_eq!(gone(&mut encoder, &[cluster("b", [4])], Fate::Taken), ["a 0 t4"]);
    let mut last = Vec::new();
    encoder.withdraw(2000, &mut |request| {
        last.extend(ends(request).into_iter().map(|(name, point)| (name, point.flags)));
        Fate::Taken
    });
    assert_eq!(last, [("b 0 t4".into(), 1)]);
}

#[test]
fn a_large_cluster_goes_in_requests_of_the_stated_size_until_one_is_undeliverable() {
    let clusters = [cluster("a", 0..20_000)];
    let mut names = Vec::new();
    encoder().push(&clusters, 1000, &mut |request| {
        assert!(request.len() <= REQUEST_BYTES);
        names.extend(ends(request).into_iter().map(|(name, _)| name));
        Fate::Taken
    });
    assert_eq!((names.len(), BTreeSet::from_iter(&names).len()), (20_000, 20_000));
    let mut requests = 0;
    encoder().push(&clusters, 1000, &mut |_| {
        requests += 1;
        if requests == 1 { Fate::Refused } else { Fate::Undeliverable }
    });
    assert_eq!(requests, 2);
}

#[test]
fn the_manual_has_the_collectors_names() {
    const HEADING: &str = "| The Collector's name | Type | Unit | In place of |\n|---|---|---|---|\n";
    let rows = COUNTERPARTS.iter().map(|Counterpart { ours, name, unit, kind, .. }| {
        assert!(FAMILIES.iter().any(|family| family.name == *ours));
        format!("| `{name}` | {} | `{unit}` | `{ours}` |\n", if *kind == Kind::Gauge { "gauge" } else { "sum" })
    });
    crate::manual::assert_table("docs/otlp.md", HEADING, &(HEADING.to_owned() + &rows.collect::<String>()));
}
