//! What real Connect cannot be made to do here: wrong answers, and 500 connectors. The right answers are copies of real ones.

use std::io::{BufRead, BufReader, Read, Write};
use std::sync::{Arc, Mutex};

use openssl::ssl::{SslAcceptor, SslFiletype, SslMethod, SslVerifyMode};

use super::OFTEN;
use crate::support::{Exporter, Heard, Kafka, Ran, Secured, eventually, lagscope, read, serve};

#[derive(Clone)]
enum Answer {
    Connectors(usize),
    FailedSinkOfAnotherCluster,
    Text(u16, &'static str),
    Endless,
    Hangs,
}

type Shared = Arc<Mutex<Answer>>;

fn answer(stream: impl Read + Write, heard: &Heard, answer: &Shared) -> std::io::Result<()> {
    let mut stream = BufReader::new(stream);
    let head: Vec<String> = (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    *heard.lock().unwrap() += &(head.join(" ") + "\n");
    let answer = answer.lock().unwrap().clone();
    let is_greeting = head.first().is_some_and(|line| line.starts_with("GET / "));
    let (status, body) = match answer {
        Answer::Connectors(_) if is_greeting => (200, r#"{"version":"4.3.1"}"#.into()),
        Answer::FailedSinkOfAnotherCluster if is_greeting => {
            (200, r#"{"version":"4.3.1","kafka_cluster_id":"another"}"#.into())
        }
        Answer::FailedSinkOfAnotherCluster => {
            let sink = read("tests/fixtures/connector.json").replace("healthy", "abroad").replace("RUNNING", "FAILED");
            (200, format!("{{\"abroad\":{sink}}}"))
        }
        Answer::Connectors(count) => {
            let real = read("tests/fixtures/connector.json").replace("steady", "mocked");
            let each: Vec<String> = (0..count)
                .map(|it| format!("\"mock-{it}\":{}", real.replace("healthy", &format!("mock-{it}"))))
                .collect();
            (200, format!("{{{}}}", each.join(",")))
        }
        Answer::Text(status, body) => (status, body.into()),
        Answer::Hangs => return stream.read(&mut [0]).map(drop),
        Answer::Endless => {
            write!(stream.get_mut(), "HTTP/1.1 200 OK\r\n\r\n")?;
            return std::io::copy(&mut std::io::repeat(b'['), stream.get_mut()).map(drop);
        }
    };
    write!(stream.get_mut(), "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

fn stand_in(first: Answer) -> (String, Heard, Shared) {
    let shared = Arc::new(Mutex::new(first));
    let its = Arc::clone(&shared);
    let (address, heard) = serve(move |stream, heard| drop(answer(stream, &heard, &its)));
    (format!("http://{address}"), heard, shared)
}

#[test]
fn a_sink_of_another_cluster_is_no_group_here_and_its_failure_is_still_heard() {
    let kafka = Kafka::shared();
    let flag = format!("--connect.url={}", stand_in(Answer::FailedSinkOfAnotherCluster).0);
    let page = kafka.exporter_for("connect-abroad", &[&flag]).await_page("kafka_connect_failure_info 1");
    page.assert("group_attention absent\ngroup_application_info absent");
    assert!(kafka.ours(&format!("doctor {flag}")).out.contains("its sinks read another cluster"));
}

#[test]
fn a_wrong_answer_is_named_and_costs_only_the_source() {
    let kafka = Kafka::shared();
    kafka.run("topic unbothered 1\nproduce unbothered 0 9\ncommit unbothered unbothered 0 4");
    let (url, _, shared) = stand_in(Answer::Connectors(1));
    let sources = format!("--connect.url={url} --flink.url={url}");
    for (answer, cause) in [
        (Answer::Text(401, ""), "401 Unauthorized; check the user"),
        (Answer::Text(302, ""), "redirects are not followed"),
        (Answer::Text(500, "{}"), "500"),
        (Answer::Text(200, "<html>"), "not the expected JSON"),
        (Answer::Text(200, r#"{"version":["a-password"],"jobs":"a-password"}"#), "not the expected JSON"),
        (Answer::Endless, "over the limit of 32 MiB"),
    ] {
        *shared.lock().unwrap() = answer;
        let ran =
            kafka.ours(&format!("doctor {sources}")).expect(1, &["cannot read connect", "cannot read flink", cause]);
        assert!(!ran.out.contains("a-password"));
    }

    // The reading waits for an hour, and no scrape waits for the reading.
    *shared.lock().unwrap() = Answer::Hangs;
    let rest = "group_lag 5\nlagscope_collection_complete 1";
    let patient =
        kafka.exporter_for("unbothered", &sources.split(' ').chain(["--collect.timeout=1h"]).collect::<Vec<_>>());
    patient.scrape().assert(&format!("{rest}\nlagscope_source_up absent"));
    let exporter = kafka.exporter_for("unbothered", &[&format!("--connect.url={url}"), OFTEN, "--collect.timeout=3s"]);
    exporter.await_page(&format!("{rest}\nlagscope_source_up 0"));
    exporter.process.await_log("no answer in time");
    *shared.lock().unwrap() = Answer::Connectors(1);
    exporter.await_page("lagscope_source_up 1");
}

#[test]
fn five_hundred_connectors_take_one_status_request_for_two_clusters_and_each_shard_has_its_own() {
    let kafka = Kafka::shared();
    let (url, heard, _) = stand_in(Answer::Connectors(500));
    let settings = kafka.config_flag(&format!(
        "clusters: [{{name: a, servers: ['{0}'], connect: [{{url: '{url}'}}]}}, {{name: b, servers: ['{0}']}}]",
        kafka.address()
    ));
    let flags = ["--group.filter=^connect-mock", "--topic.filter=^mocked", "--collect.source-interval=1h"];
    let exporter = Exporter::start(&[&flags[..], &[&settings]].concat());
    exporter.await_page(
        "kafka_connect_task_state x1000\ngroup_application_info{cluster=\"a\"} x500\ngroup_application_info x500",
    );
    exporter.scrape().assert("lagscope_source_up x1");
    assert_eq!(heard.lock().unwrap().matches("GET /connectors").count(), 1);

    let url = format!("--connect.url={url}");
    let shards = [0, 1].map(|index| kafka.exporter(&[&flags[..], &[&url, &format!("--shard={index}/2")]].concat()));
    eventually(|| {
        let counts = shards.each_ref().map(|shard| shard.scrape().select("group_application_info").len());
        if counts[0] + counts[1] == 500 && counts[0] % 500 > 0 { Ok(()) } else { Err(format!("{counts:?}")) }
    });
    shards[0].scrape().assert("lagscope_source_up 1\nkafka_connect_task_state x1000");
    shards[1].scrape().assert("lagscope_source_up absent\nkafka_connect_task_state absent");
}

#[test]
fn a_login_comes_from_files_that_may_change_and_a_source_can_come_and_go_by_reload() {
    let (kafka, dir) = (Kafka::shared(), &Secured::shared().0.dir);
    let mut acceptor = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls()).unwrap();
    acceptor.set_private_key_file(dir.join("broker.key"), SslFiletype::PEM).unwrap();
    acceptor.set_certificate_chain_file(dir.join("broker.crt")).unwrap();
    acceptor.set_ca_file(dir.join("ca.crt")).unwrap();
    acceptor.set_verify(SslVerifyMode::PEER | SslVerifyMode::FAIL_IF_NO_PEER_CERT);
    let (acceptor, shared) = (acceptor.build(), Arc::new(Mutex::new(Answer::Connectors(1))));
    let (address, heard) =
        serve(move |stream, heard| drop(acceptor.accept(stream).map(|it| answer(it, &heard, &shared))));
    let await_header =
        |value: &str| eventually(|| heard.lock().unwrap().contains(value).then_some(()).ok_or(value.into()));

    let (secret, settings) = (dir.join("connect-secret"), dir.join("connect.yaml"));
    let configure = |login: &str| {
        let tls = format!("ca_file: {0}/ca.crt, cert_file: {0}/monitor.crt, key_file: {0}/monitor.key", dir.display());
        let connect = if login.is_empty() {
            String::new()
        } else {
            format!("{{name: c, url: 'https://{address}/', {tls}, {login}}}")
        };
        std::fs::write(&settings, format!("clusters: [{{connect: [{connect}]}}]")).unwrap();
    };
    std::fs::write(&secret, "first-secret\r\n").unwrap();
    configure("");
    let exporter = kafka.exporter_for("connect-mock", &[&format!("--config.file={}", settings.display()), OFTEN]);
    exporter.scrape().assert("lagscope_source_up absent");
    configure(&format!("token_file: {}", secret.display()));
    exporter.await_page("lagscope_source_up{name=\"c\"} 1\ngroup_application_info x1");
    await_header("Bearer first-secret");
    std::fs::write(&secret, "second-secret").unwrap();
    await_header("Bearer second-secret");
    configure(&format!("username: me, password_file: {}", secret.display()));
    exporter.await_page("lagscope_source_up 1");
    eventually(|| {
        exporter.scrape();
        heard.lock().unwrap().contains("Basic bWU6c2Vjb25kLXNlY3JldA==").then_some(()).ok_or("no basic login".into())
    });
    configure("");
    exporter.await_page("lagscope_source_up absent\ngroup_application_info absent");
    assert!(!exporter.process.log().contains("-secret"));

    let untrusted =
        kafka.ours(&format!("doctor --connect.url=https://me:url-secret@{address}")).expect(1, &["certificate"]);
    assert!(!untrusted.out.contains("url-secret"));
}

#[test]
fn wrong_settings_of_a_source_are_refused() {
    for (flags, message) in [
        ("--connect.url=connect:8083", "should look like http://HOST:PORT"),
        ("--flink.url=http://127.0.0.1:1 --flink.username=me", "a user and a password"),
        ("--connect.url=http://127.0.0.1:1 --connect.url=http://127.0.0.1:1/", "is given twice"),
        ("--connect.url=https://127.0.0.1:1 --connect.ca-file=/dev/null", "no PEM certificate"),
        ("--spark.checkpoint=/checkpoints", "NAME=PATH"),
        ("--spark.checkpoint=q=hdfs://node/path", "hdfs: cannot be read"),
        ("--spark.checkpoint=q=s3://key:secret@bucket/path", "no keys in it"),
        ("--mirror.from=a/b", "mm2-offsets.ALIAS.internal"),
    ] {
        let mut command = lagscope();
        command.args(["--config.check", "--kafka.server=127.0.0.1:1"]).args(flags.split(' '));
        Ran::of(&mut command).expect(1, &[message]);
    }
}
