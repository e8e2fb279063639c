//! Pushes, at a receiver that can misbehave, and at a real Collector.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::process::Command;

use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::metrics::v1::{metric::Data, number_data_point};
use prost::Message;
use serde_json::Value;

use crate::support::{
    Behaviour, Exporter, Kafka, Page, Process, Ran, Receiver, Request, eventually, free_port, lagscope, now_ms,
};

#[derive(Debug)]
struct Point {
    name: String,
    kind: &'static str,
    /// A number has `#` before it.
    labels: BTreeMap<String, String>,
    resource: BTreeMap<String, String>,
    /// `None` if it is marked as gone.
    value: Option<f64>,
    start_ms: i64,
}

fn points(request: &Request) -> Vec<Point> {
    let mut bytes = request.bytes.clone();
    if has_header(request, "content-encoding: gzip") {
        bytes.clear();
        flate2::read::GzDecoder::new(&request.bytes[..]).read_to_end(&mut bytes).unwrap();
    }
    let texts = |attributes: &[KeyValue]| {
        let text = |it: &KeyValue| match it.value.clone().unwrap().value.unwrap() {
            any_value::Value::StringValue(text) => text,
            any_value::Value::IntValue(number) => format!("#{number}"),
            other => panic!("{other:?}"),
        };
        attributes.iter().map(|it| (it.key.clone(), text(it))).collect::<BTreeMap<_, _>>()
    };
    let mut all = Vec::new();
    for resource in ExportMetricsServiceRequest::decode(&bytes[..]).unwrap().resource_metrics {
        for metric in resource.scope_metrics.into_iter().flat_map(|scope| scope.metrics) {
            let (kind, points) = match metric.data.unwrap() {
                Data::Gauge(gauge) => ("gauge", gauge.data_points),
                Data::Sum(sum) if sum.aggregation_temporality == 2 => {
                    (if sum.is_monotonic { "counter" } else { "sum" }, sum.data_points)
                }
                other => panic!("{other:?}"),
            };
            all.extend(points.into_iter().map(|point| {
                assert_eq!(point.flags == 1, point.value.is_none());
                Point {
                    name: metric.name.clone(),
                    kind,
                    labels: texts(&point.attributes),
                    resource: texts(&resource.resource.as_ref().unwrap().attributes),
                    value: point.value.map(|value| match value {
                        number_data_point::Value::AsInt(number) => number as f64,
                        number_data_point::Value::AsDouble(number) => number,
                    }),
                    start_ms: point.start_time_unix_nano as i64 / 1_000_000,
                }
            }));
        }
    }
    all
}

fn has_header(request: &Request, line: &str) -> bool {
    request.head.iter().any(|it| it.eq_ignore_ascii_case(line))
}

/// The first push with a point that fits.
fn await_push(receiver: &Receiver, fits: impl Fn(&Point) -> bool) -> Vec<Point> {
    eventually(|| receiver.requests().iter().map(points).find(|it| it.iter().any(&fits)).ok_or("no such push".into()))
}

fn pusher(kafka: &Kafka, prefix: &str, flags: &[&str], variables: &[(&str, &str)]) -> Exporter {
    let filters = ["group", "topic"].map(|kind| format!("--{kind}.filter=^{prefix}"));
    let mut command = lagscope();
    command.args(["--kafka.server", &kafka.address()]).args(filters).args(flags);
    Exporter::with_test_defaults(command.env("OTEL_METRIC_EXPORT_INTERVAL", "300").envs(variables.iter().copied()))
}

/// The series about Kafka, as text that can be compared.
fn series<'a>(all: impl Iterator<Item = (&'a String, &'a BTreeMap<String, String>, f64)>) -> BTreeSet<String> {
    all.filter(|it| it.0.starts_with("kafka_"))
        .map(|(name, labels, value)| format!("{name} {labels:?} {value}"))
        .collect()
}

fn series_of(page: &Page) -> BTreeSet<String> {
    series(page.samples.iter().map(|it| (&it.name, &it.labels, it.value)))
}

#[test]
fn the_variables_alone_push_the_numbers_of_the_page_from_the_same_collection() {
    let (kafka, receiver, began) = (Kafka::shared(), Receiver::start(), now_ms());
    kafka.run("topic otlp-a 2\nproduce otlp-a 0 50\ncommit otlp-a%22🚀 otlp-a 0 8");
    let rules = kafka.config_flag("rules: [{group: otlp-a, labels: {team: pay}}]");
    let exporter = pusher(
        kafka,
        "otlp-a",
        &[&rules, "--cache.ttl=1h", "--kafka.labels=region=eu", "--metrics.detail=full"],
        &[
            ("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("http://{}/base", receiver.address)),
            ("OTEL_EXPORTER_OTLP_HEADERS", "x-key=a%20b"),
            ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
            ("OTEL_RESOURCE_ATTRIBUTES", "zone=1"),
        ],
    );
    receiver.await_taken("/base/v1/metrics", 2);
    let (requests, page) = (receiver.requests(), exporter.scrape());
    assert!(["x-key: a b", "content-encoding: gzip"].iter().all(|line| has_header(&requests[0], line)));
    page.assert("lagscope_collections_total 1\ngroup_lag{team=\"pay\"} 42");
    let (first, second) = (points(&requests[0]), points(&requests[1]));
    assert_eq!(series(first.iter().map(|it| (&it.name, &it.labels, it.value.unwrap()))), series_of(&page));
    let names: BTreeSet<&String> = first.iter().map(|it| &it.name).collect();
    assert_eq!(names, page.samples.iter().map(|it| &it.name).collect());
    for (point, later) in first.iter().zip(&second) {
        assert_eq!((&*point.resource["service.name"], &*point.resource["zone"]), ("lagscope", "1"));
        assert_eq!(point.kind == "counter", point.name.ends_with("_total"));
        assert_eq!(point.kind == "counter", (began..now_ms()).contains(&point.start_ms), "{point:?}");
        assert_eq!(point.start_ms, later.start_ms);
    }
}

#[test]
fn a_deleted_group_is_marked_once_under_the_collectors_names_and_so_is_everything_at_the_end() {
    let (kafka, receiver) = (Kafka::shared(), Receiver::start());
    kafka.run("topic otlp-b 1\nproduce otlp-b 0 50\ncommit otlp-b otlp-b 0 8");
    let endpoint = format!("--otlp.endpoint=http://{}", receiver.address);
    let mut exporter = pusher(kafka, "otlp-b", &[&endpoint, "--otlp.names=collector"], &[]);
    let is_lag = |point: &Point| point.name == "kafka.consumer_group.lag";
    let push = await_push(&receiver, is_lag);
    let shown = |name: &str| {
        let point = push.iter().find(|it| it.name == name)?;
        Some(format!("{} {:?} {}", point.kind, point.labels, point.value?))
    };
    let lag = r##"gauge {"group": "otlp-b", "partition": "#0", "topic": "otlp-b"} 42"##;
    assert_eq!(shown("kafka.consumer_group.lag").unwrap(), lag);
    assert_eq!(shown("kafka.brokers").unwrap(), "sum {} 1");
    assert_eq!((shown("kafka_consumergroup_lag"), shown("kafka_up").is_some()), (None, true));
    assert_eq!(push[0].resource["kafka.cluster.alias"], "local");

    kafka.run("delete-group otlp-b");
    await_push(&receiver, |point| is_lag(point) && point.value.is_none());
    receiver.await_taken("/v1/metrics", receiver.requests().len() + 2);
    exporter.process.stop();
    let pushes: Vec<Vec<Point>> = receiver.requests().iter().map(points).collect();
    assert_eq!(pushes.iter().flatten().filter(|point| is_lag(point) && point.value.is_none()).count(), 1);
    let [.., before, last] = &pushes[..] else { panic!() };
    assert!(last.iter().all(|point| point.value.is_none()));
    assert_eq!(last.len(), before.iter().filter(|point| point.value.is_some()).count());
}

#[test]
fn only_what_the_specification_allows_is_sent_again_and_no_receiver_holds_up_a_scrape() {
    let kafka = Kafka::shared();
    let start = |behaviour: Behaviour| {
        let receiver = Receiver::start();
        receiver.behave(behaviour);
        let endpoint = format!("--otlp.endpoint=http://{}", receiver.address);
        let variables = [
            ("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Key hunter2"),
            ("OTEL_EXPORTER_OTLP_TIMEOUT", "0"),
            ("OTEL_METRIC_EXPORT_TIMEOUT", "0"),
        ];
        (pusher(kafka, "otlp-c", &[&endpoint, "--otlp.interval=1h", "--log.level=trace"], &variables), receiver)
    };
    let await_requests = |receiver: &Receiver, count: usize| {
        eventually(|| Some(receiver.requests()).filter(|it| it.len() >= count).ok_or("too few requests".into()))
    };
    for (behaviour, least_wait) in
        [(Behaviour::Answers(503), 500), (Behaviour::HangsUp, 500), (Behaviour::AsksToWait(2), 2000)]
    {
        let (exporter, receiver) = start(behaviour);
        let requests = await_requests(&receiver, 2);
        assert!(requests[0].bytes == requests[1].bytes && requests[1].at_ms - requests[0].at_ms >= least_wait);
        receiver.behave(Behaviour::Answers(200));
        exporter.await_page(
            "lagscope_otlp_pushes_total 1\nlagscope_otlp_failed_pushes_total 0\nlagscope_otlp_retries_total >0",
        );
    }
    for (behaviour, counted, logged) in [
        (Behaviour::Answers(500), "failed_pushes_total 1", "it answered 500"),
        (Behaviour::Says(401, b"\x12\x0bbad hunter2"), "failed_pushes_total 1", "(bad ***); check OTEL"),
        (Behaviour::Says(200, b"\x0a\x07\x08\x07\x12\x03old"), "rejected_points_total 7", "7 points of a request: old"),
    ] {
        let (exporter, receiver) = start(behaviour);
        exporter.await_page(&format!("lagscope_otlp_pushes_total 1\nlagscope_otlp_{counted}"));
        assert!(!exporter.process.await_log(logged).contains("hunter2") && receiver.requests().len() == 1);
    }
    let (mut exporter, receiver) = start(Behaviour::Hangs);
    await_requests(&receiver, 1);
    exporter.await_page("kafka_up 1\nlagscope_collections_total >2\nlagscope_otlp_pushes_total 0");
    exporter.process.stop();
}

#[test]
fn variables_that_ask_for_grpc_fail_the_check_and_stop_neither_the_exporter_nor_a_command() {
    let variables = [("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1"), ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")];
    let kafka = Kafka::shared();
    Ran::of(kafka.lagscope("--config.check").envs(variables)).expect(1, &["does not speak gRPC"]);
    assert_eq!(Ran::of(kafka.lagscope("offsets --topic first").envs(variables)).expect(0, &[]).err, "");
    let exporter = pusher(kafka, "otlp-d", &[], &variables);
    exporter.process.await_log("nothing is pushed with OTLP: OTEL_EXPORTER_OTLP_PROTOCOL");
    exporter.await_page("kafka_up 1\nlagscope_otlp_* absent");
}

/// The metrics of one request, as the Collector's file exporter writes them: name, labels, and a value unless it is gone.
fn collected(line: &str) -> Vec<(String, BTreeMap<String, String>, Option<f64>)> {
    let items = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let request: Value = serde_json::from_str(line).unwrap_or_default();
    let scopes = items(&request["resourceMetrics"]).into_iter().flat_map(|it| items(&it["scopeMetrics"]));
    let points = scopes.flat_map(|it| items(&it["metrics"])).flat_map(|metric| {
        let points = [items(&metric["gauge"]["dataPoints"]), items(&metric["sum"]["dataPoints"])].concat();
        points.into_iter().map(move |point| {
            let text = |value: &Value| value.as_str().unwrap().to_owned();
            let labels = items(&point["attributes"])
                .iter()
                .map(|it| (text(&it["key"]), text(&it["value"]["stringValue"])))
                .collect();
            let value = point["asInt"].as_str().map(|it| it.parse().unwrap()).or(point["asDouble"].as_f64());
            assert_eq!(point["flags"] == 1, value.is_none());
            (text(&metric["name"]), labels, value)
        })
    });
    points.collect()
}

#[test]
#[ignore = "dev/drill otlp builds the Collector"]
fn a_real_collector_gets_the_numbers_of_the_page_over_tls_and_hears_of_a_deleted_group() {
    let (kafka, port) = (Kafka::shared(), free_port());
    kafka.run("topic otlp-e 2\nproduce otlp-e 0 50\ncommit otlp-e otlp-e 0 8");
    let dir = tempfile::tempdir().unwrap();
    let certificate =
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=x -addext subjectAltName=IP:127.0.0.1 -keyout key -out crt";
    Ran::of(Command::new("openssl").current_dir(&dir).args(certificate.split(' '))).expect(0, &[]);
    let settings = format!(
        "receivers: {{otlp: {{protocols: {{http: {{endpoint: '127.0.0.1:{port}', tls: {{cert_file: crt, key_file: key, client_ca_file: crt}}}}}}}}}}
exporters: {{file: {{path: out, flush_interval: 100ms}}}}
service: {{telemetry: {{metrics: {{level: none}}}}, pipelines: {{metrics: {{receivers: [otlp], exporters: [file]}}}}}}"
    );
    std::fs::write(dir.path().join("settings.yaml"), settings).unwrap();
    let collector = Process::spawn(Command::new("otelcol").current_dir(&dir).arg("--config=settings.yaml"));
    collector.await_log("Everything is ready");

    let [crt, key] = ["crt", "key"].map(|name| dir.path().join(name).display().to_string());
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &*format!("https://127.0.0.1:{port}")),
        ("OTEL_EXPORTER_OTLP_CERTIFICATE", &crt),
        ("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", &crt),
        ("OTEL_EXPORTER_OTLP_CLIENT_KEY", &key),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
    ];
    let exporter = pusher(kafka, "otlp-e", &["--cache.ttl=2s"], &variables);
    let pushes = || std::fs::read_to_string(dir.path().join("out")).unwrap().lines().map(collected).collect::<Vec<_>>();
    let page = series_of(&exporter.await_page("group_lag 42"));
    eventually(|| {
        let is_page =
            |push: &Vec<(_, _, Option<f64>)>| series(push.iter().filter_map(|it| Some((&it.0, &it.1, it.2?)))) == page;
        pushes().iter().any(is_page).then_some(()).ok_or(exporter.process.log())
    });
    kafka.run("delete-group otlp-e");
    let lags = eventually(|| {
        let lag =
            |push: Vec<(String, _, _)>| push.into_iter().find(|it| it.0 == "kafka_consumergroup_lag").map(|it| it.2);
        let mut lags: Vec<Option<Option<f64>>> = pushes().into_iter().filter(|it| !it.is_empty()).map(lag).collect();
        lags.dedup_by(|a, b| a == b && *a != Some(None));
        Some(lags).filter(|lags| lags.last() == Some(&None)).ok_or("the lag is still there".into())
    });
    assert_eq!(lags, [Some(Some(42.0)), Some(None), None]);
    exporter.scrape().assert("lagscope_otlp_failed_pushes_total 0\nlagscope_otlp_rejected_points_total 0");
}
