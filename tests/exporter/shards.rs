//! Shards that answer for each other, and replicas, as real processes. Shard N listens on 127.0.0.1N.

use std::process::Command;

use serde_json::Value;

use crate::prometheus::alerting;
use crate::support::{Exporter, Kafka, Ran, Receiver, Secured, eventually, free_port};

fn flags_of(shard: &str, place: usize, port: u16) -> [String; 3] {
    [
        format!("--shard={shard}"),
        format!("--web.listen-address=127.0.0.1{place}:{port}"),
        format!("--shard.peers=127.0.0.1{{shard}}:{port}"),
    ]
}

fn start(prefix: &str, shard: &str, place: usize, port: u16, flags: &[&str]) -> Exporter {
    let own = flags_of(shard, place, port);
    Kafka::shared().exporter_for(prefix, &[&own.each_ref().map(String::as_str)[..], flags].concat())
}

fn three(prefix: &str, flags: &[&str]) -> [Exporter; 3] {
    let port = free_port();
    [0, 1, 2].map(|index| start(prefix, &format!("{index}/3"), index, port, flags))
}

fn text(exporter: &Exporter, path: &str) -> (u16, String) {
    let response = exporter.get(path, &[("Accept", "text/html")]);
    (response.status().as_u16(), String::from_utf8(response.into_body()).unwrap())
}

fn routes_of(group: &str) -> [String; 6] {
    [
        "/?group=@",
        "/api/v1/explain?group=@",
        "/api/v1/incidents?group=@",
        "/api/v1/scale?group=@",
        "/v3/kafka/local/consumer/@",
        "/v3/kafka/local/consumer/@/lag",
    ]
    .map(|route| route.replace('@', group))
}

#[test]
fn any_shard_answers_for_any_group_and_names_one_that_is_killed_or_frozen() {
    // By their shards.
    let groups = ["spread-1", "spread-0", "spread-3"];
    let kafka = Kafka::shared();
    kafka.run("topic spread 1\nproduce spread 0 100");
    for (commit, group) in groups.iter().enumerate() {
        kafka.run(&format!("commit {group} spread 0 {commit}"));
    }
    let shards = three("spread", &["--status.stall-after=1s"]);
    for (index, (shard, group)) in shards.iter().zip(groups).enumerate() {
        let own = format!("{{consumergroup=\"{group}\"}}");
        shard.await_page(&format!("group_lag x1\ngroup_lag{own} {}\ngroup_status{own} 3", 100 - index));
    }

    for shard in &shards {
        for (commit, group) in groups.iter().enumerate() {
            let status = shard.json(&format!("GET /v3/kafka/local/consumer/{group}/lag"), "").1;
            assert_eq!(status["status"]["totallag"], 100 - commit);
            shard.explain(group).expect(0, &[group, "[ERR]"]);
            assert_eq!(text(shard, &format!("/?group={group}")).0, 200);
            let scale = shard.json(&format!("GET /api/v1/scale?group={group}"), "").1;
            assert_eq!(scale["group"], *group, "{scale}");
        }
        assert_eq!(shard.json("GET /api/v1/explain?group=spread-none", "").0, 404);
        let listed = shard.json("GET /v3/kafka/local/consumer", "").1;
        assert_eq!(listed["consumers"], serde_json::json!(["spread-0", "spread-1", "spread-3"]));
        assert_eq!(shard.json("GET /v3/kafka/local/topic/spread", "").1["offsets"][0], 100);
        for path in ["/", "/?topic=spread", "/?incidents", "/api/v1/check"] {
            let (status, page) = text(shard, path);
            assert!(status == 200 && groups.iter().all(|group| page.contains(group)), "{path}: {page}");
        }
        let incidents = shard.json("GET /api/v1/incidents", "").1;
        assert_eq!(incidents.as_array().unwrap().len(), 3);
        for id in incidents.as_array().unwrap().iter().map(|incident| incident["id"].as_str().unwrap()) {
            assert_eq!(shard.json(&format!("GET /api/v1/incidents/{id}"), "").1["id"], id);
        }
    }

    let [first, killed, frozen] = shards;
    drop(killed);
    frozen.process.signal("STOP");
    std::thread::scope(|scope| {
        let first = &first;
        for (index, route) in [1, 2].into_iter().flat_map(|index| routes_of(groups[index]).map(|it| (index, it))) {
            scope.spawn(move || {
                let (status, answer) = text(first, &route);
                assert!(status == 503 && answer.contains(&format!("shard {index} ")), "{route}: {status} {answer}");
            });
        }
        for route in routes_of(groups[0]) {
            scope.spawn(move || assert_eq!(text(first, &route).0, 200, "{route}"));
        }
        for list in ["/", "/?incidents", "/api/v1/incidents", "/api/v1/check", "/v3/kafka/local/consumer"] {
            scope.spawn(move || {
                let response = first.get(list, &[("Accept", "text/html")]);
                assert_eq!(response.headers()["lagscope-missing-shards"], "1, 2", "{list}");
                assert!(str::from_utf8(response.body()).unwrap().contains(groups[0]), "{list}");
            });
        }
        scope.spawn(move || assert!(text(first, "/").1.contains("partial")));
    });
    first.scrape().assert("group_lag x1\nlagscope_collection_complete 1");

    frozen.process.signal("CONT");
    first.explain(groups[2]).expect(0, &[groups[2]]);
    assert_eq!(first.json("GET /v3/kafka/local/consumer", "").1["missing_shards"], serde_json::json!([1]));
}

#[test]
fn a_request_that_reaches_the_wrong_shard_goes_no_further() {
    let port = free_port();
    let [first, _twin] = [0, 1].map(|place| start("astray", "0/2", place, port, &[]));
    let (status, answer) = first.json("GET /api/v1/explain?group=team-a", "");
    assert!(status == 503 && answer["error"].as_str().unwrap().contains("that is shard 0/2, not 1/2"), "{answer}");
}

#[test]
fn a_shard_that_cannot_read_kafka_counts_as_missing_whichever_is_asked() {
    let port = free_port();
    Kafka::shared().run("topic blind 1\ncommit blind blind 0 0");
    let seeing = start("blind", "0/2", 0, port, &[]);
    let nowhere = format!("--kafka.server=127.0.0.1:{}", free_port());
    let flags = flags_of("1/2", 1, port);
    let blind = Exporter::start(&[&nowhere, "--collect.timeout=2s", &flags[0], &flags[1], &flags[2]]);
    seeing.await_page("kafka_up 1");
    blind.await_page("kafka_up 0");
    for route in routes_of("team-a") {
        let (status, answer) = text(&seeing, &route);
        assert!(status == 503 && answer.contains("shard 1 is missing"), "{route}: {status} {answer}");
    }
    for (shard, list) in [(&seeing, "/?topic=blind"), (&seeing, "/"), (&blind, "/"), (&blind, "/api/v1/incidents")] {
        assert_eq!(shard.get(list, &[("Accept", "text/html")]).headers()["lagscope-missing-shards"], "1", "{list}");
    }
}

#[test]
fn a_group_that_moves_to_another_shard_leaves_its_incident_and_its_peak_behind() {
    let (kafka, state) = (Kafka::shared(), tempfile::tempdir().unwrap());
    kafka.run("topic moving 1\nproduce moving 0 10\ncommit moving-a moving 0 0");
    let dir = format!("--state.dir={}", state.path().display());
    let mut alone = kafka.exporter_for("moving", &[&dir, "--status.stall-after=1s"]);
    alone.await_page("group_status 3");
    kafka.run("produce moving 0 5");
    alone.await_page("group_lag 15");
    alone.process.stop();

    let port = free_port();
    let [former, present] = [start("moving", "0/2", 0, port, &[&dir]), start("moving", "1/2", 1, port, &[])];
    former.await_page("kafka_up 1\ngroup_lag absent");
    let closed = eventually(|| {
        let incidents = present.json("GET /api/v1/incidents", "").1;
        incidents
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["ending"] == "unwatched")
            .cloned()
            .ok_or(incidents.to_string())
    });
    assert_eq!(closed["peak_lag"], 15);
    let at = closed["closed"].as_str().unwrap();
    assert_eq!(present.json(&format!("GET /api/v1/explain?group=moving-a&at={at}"), "").1["status"], "ERR");
}

#[test]
fn shards_ask_each_other_with_the_ports_tls_and_login() {
    let lab = Secured::shared();
    lab.write(
        "shards.yml",
        format!(
            "tls_server_config: {{cert_file: broker.crt, key_file: broker.key, client_ca_file: ca.crt,
               client_auth_type: RequireAndVerifyClientCert, client_allowed_sans: [prometheus.example.test]}}\n\
             basic_auth_users: {{prometheus: {}}}",
            bcrypt::hash("right-secret", 4).unwrap()
        ),
    );
    let port = free_port();
    let start = |index: usize| {
        let flags = flags_of(&format!("{index}/2"), index, port).join(" ");
        lab.exporter(&format!("--kafka.server=PLAIN_PORT --web.config.file=shards.yml {flags}"))
    };
    let [second, first] = [1, 0].map(start);
    let curl = |login: &str, path: &str| {
        let line = format!(
            "--silent --noproxy * --write-out %{{http_code}} --cacert ca.crt --cert monitor.crt --key monitor.key \
             --resolve kafka.example.test:{port}:127.0.0.10 {login} https://kafka.example.test:{port}{path}"
        );
        Ran::of(Command::new("curl").current_dir(&lab.0.dir).args(line.split_whitespace()))
    };
    curl("--user prometheus:right-secret", "/v3/kafka/local/consumer/team-a/lag").expect(0, &["\"totallag\":3", "200"]);
    for path in ["/v3/kafka/local/consumer/team-a/lag", "/shard/v1/outline?cluster=local"] {
        assert!(curl("--header Lagscope-Shard:0/2 --header Lagscope-Proof:guess", path).out.ends_with("401"));
    }
    // A collection asks for outlines, with no person's login.
    curl("--user prometheus:right-secret", "/metrics").expect(0, &["billing"]);
    assert!(!first.process.log().contains("refuses the login"));
    assert!([first, second].iter().all(|shard| !shard.process.log().contains("-secret")));
}

#[test]
fn a_cause_that_spans_shards_is_one_page_and_one_incident() {
    let (kafka, receiver) = (Kafka::shared(), Receiver::start());
    // No shard has more than two of them, which is too few for a shared cause.
    let names = ["d", "a", "c", "b"];
    let each = |line: &str| kafka.run(&names.map(|name| line.replace('@', name)).join("\n"));
    kafka.run("topic across 1\ntraffic across 20");
    each("consumer across-@ across-@ across auto.commit.interval.ms=500");
    let config = kafka.config_flag(&format!("notify: [{{url: 'http://{}/', min_status: ERR}}]", receiver.address));
    let shards = three("across", &[&config, "--status.stall-after=15s", "--collect.max-idle=500ms"]);
    let (prometheus, alertmanager) = alerting(&shards.each_ref());
    eventually(|| prometheus.query("count(changes(kafka_consumergroup_current_offset_sum[1m]) >= 3) == 4"));

    each("stop across-@ wait=0");
    let stopped = r#"ALERTS{alertname="KafkaGroupStopped", alertstate="firing", shared_cause!=""}"#;
    eventually(|| prometheus.query(&format!("count(count_over_time({stopped}[1m]) > 5) == 4")));
    let pages = eventually(|| {
        let pages: Vec<_> = alertmanager.deliveries("firing").into_iter().filter(|it| it.path == "/pager").collect();
        Some(pages).filter(|pages| !pages.is_empty()).ok_or("no page yet".into())
    });
    assert!(pages.len() == 1 && pages[0].label("alertname") == "KafkaSharedCause", "{pages:?}");

    let heard = receiver.await_taken("/", 3);
    assert!(heard.iter().all(|it| it["kind"] == "parent" && it["key"] == heard[0]["key"]), "{heard:#?}");
    let parents: Vec<Value> =
        serde_json::from_value(shards[2].json("GET /api/v1/incidents?kind=parent", "").1).unwrap();
    assert!(parents.len() == 1 && parents[0]["groups"].as_array().unwrap().len() == 4, "{parents:#?}");
    kafka.run("stop across");
}

#[test]
fn with_two_replicas_a_chat_hears_once_and_pagerduty_gets_one_key() {
    let (kafka, receiver) = (Kafka::shared(), Receiver::start());
    kafka.run("topic twins 1\nproduce twins 0 10\ncommit twins twins 0 1");
    let config = kafka.config_flag(&format!(
        "notify: [{{url: 'http://{0}/chat', min_status: ERR}},
                  {{url: 'http://{0}/pager', min_status: ERR, format: pagerduty, routing_key: dummy}}]",
        receiver.address
    ));
    let replicas = ["--notify.replica=lagscope-0", "--notify.replica=lagscope-1"]
        .map(|replica| kafka.exporter_for("twins", &[&config, "--status.stall-after=1s", replica]));
    replicas[0].await_page("lagscope_notifications_sent_total x2");
    replicas[1].await_page("lagscope_notifications_sent_total x1\ngroup_status 3");
    let events = receiver.await_taken("/pager", 2);
    assert!(events[0]["dedup_key"].is_string() && events[0]["dedup_key"] == events[1]["dedup_key"], "{events:#?}");
    assert_eq!(receiver.await_taken("/chat", 1).len(), 1);
}
