//! Changing the settings of a running exporter, and the labels that rules give.

use std::os::unix::fs::symlink;

use crate::support::{Exporter, Kafka, Receiver, eventually};

#[test]
fn rules_filters_labels_notifiers_and_clusters_change_without_losing_history() {
    let (kafka, receiver, dir) = (Kafka::shared(), Receiver::start(), tempfile::tempdir().unwrap());
    kafka.run("topic load 1\nproduce load 0 10\ncommit load-a load 0 10\ncommit load-b load 0 3");
    let cluster = |name: &str, groups: &str| {
        format!(
            "{{name: {name}, servers: ['{}'], groups: {{include: '{groups}'}}, topics: {{include: ^load}}}}",
            kafka.address()
        )
    };
    // As Kubernetes does for a ConfigMap.
    let mut version = 0;
    let mut swap = |yaml: String| {
        version += 1;
        let data = dir.path().join(format!("..{version}"));
        std::fs::create_dir(&data).unwrap();
        std::fs::write(data.join("lagscope.yaml"), yaml).unwrap();
        symlink(&data, dir.path().join("..new")).unwrap();
        std::fs::rename(dir.path().join("..new"), dir.path().join("..data")).unwrap();
    };
    let file = dir.path().join("lagscope.yaml");
    swap(format!("clusters: [{}]", cluster("one", "^load")));
    symlink("..data/lagscope.yaml", &file).unwrap();
    let exporter = Exporter::start(&["--config.file", file.to_str().unwrap(), "--web.enable-reload"]);
    exporter.await_page("group_status x2\nlagscope_config_last_reload_successful 1");
    kafka.run("commit load-a load 0 2");
    let rewound = "group_lag_cause{consumergroup=\"load-a\",cause=\"rewound\"} 1\ngroup_rewinds_total{consumergroup=\"load-a\"} 1";
    exporter.await_page(rewound);
    let onset = || {
        exporter.json("GET /api/v1/explain?group=load-a&cluster=one", "").1["incident"]["onset"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let first_onset = onset();

    let good = format!(
        "clusters: [{}, {}]\nrules: [{{group: '^load-(.)', labels: {{team: 'x\"$1'}}, backlog_threshold: 1}}]\nnotify: [{{url: 'http://{}/'}}]\n",
        cluster("one", "^load-a"),
        cluster("two", "^load-none"),
        receiver.address
    );
    swap(good.clone());
    let page =
        exporter.await_page("group_lag{team=\"x\\\"a\",cluster=\"one\"} 8\ngroup_backlog_exceeded 1\nkafka_up x2");
    page.assert(&format!("{rewound}\ngroup_*{{consumergroup=\"load-b\"}} absent"));
    assert_eq!(
        (receiver.await_taken("/", 1)[0]["since"].as_str().unwrap(), onset()),
        (&*first_onset, first_onset.clone())
    );

    swap(good.replace("backlog_threshold", "backlog_treshold"));
    exporter.await_page("lagscope_config_last_reload_successful 0").assert(&format!("{rewound}\nkafka_up x2"));
    assert!(exporter.process.await_log("keeping the old settings").contains("backlog_threshold"));
    assert_eq!((exporter.json("POST /-/reload", "").0, exporter.json("GET /-/reload", "").0), (500, 405));

    std::fs::write(&file, "\n").unwrap();
    exporter.process.await_log("the file is empty");

    std::fs::write(&file, good.clone() + "cache: {ttl: 1s}\nmetrics: {detail: topic}").unwrap();
    assert_eq!(exporter.json("POST /-/reload", "").0, 200);
    exporter
        .scrape()
        .assert("lagscope_config_last_reload_successful 1\nlagscope_config_restart_needed 1\ngroup_lag x1");
    exporter.process.await_log("need a restart: metrics");

    // The way to the brokers changes, and the history stays. Then the cluster goes, and its incident is closed.
    std::fs::write(&file, good.replacen("127.0.0.1:", "localhost:", 1)).unwrap();
    assert_eq!(exporter.json("POST /-/reload", "").0, 200);
    exporter.await_page(&format!("{rewound}\nlagscope_config_restart_needed 0"));
    assert_eq!(exporter.json("GET /v3/kafka/one", "").1["module"]["servers"][0], format!("localhost:{}", kafka.port));
    std::fs::write(&file, good.replace(&(cluster("one", "^load-a") + ","), "")).unwrap();
    exporter.await_page("kafka_up x1\ngroup_* absent");
    assert_eq!(receiver.await_taken("/", 2)[1]["ending"], "unwatched");
}

#[test]
fn a_hangup_reloads_and_a_request_may_not_unless_allowed() {
    let kafka = Kafka::shared();
    kafka.run("topic hup-a 1\ntopic hup-b 1");
    let arguments = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&arguments, "--topic.filter=^hup-a").unwrap();
    let exporter =
        kafka.exporter(&[&format!("@{}", arguments.path().display()), "--group.filter=^hup", "--cache.ttl=1h"]);
    exporter.scrape().assert("kafka_topic_partitions x1");
    std::fs::write(&arguments, "--topic.filter=^hup-").unwrap();
    assert_eq!(exporter.json("POST /-/reload", "").0, 403);
    exporter.scrape().assert("kafka_topic_partitions x1");
    exporter.process.signal("HUP");
    exporter.await_page("kafka_topic_partitions x2");
}

#[test]
fn labels_are_on_every_series_of_their_group_or_topic_and_filter_the_pages() {
    let kafka = Kafka::shared();
    kafka.run("topic tag 1\ntopic tag-plain 1\nproduce tag 0 10\ncommit tag-pay tag 0 4\ncommit tag_other tag 0 4\nconsumer tagged tag-pay tag speed=0");
    let rules = kafka.config_flag(
        "rules: [{group: '^tag-(?P<team>[a-z]+)', labels: {team: $team}}, {topic: ^tag$, labels: {owner: shop}}]",
    );
    let exporter = kafka.exporter_for("tag", &[&rules, "--metrics.detail=full", "--status.stall-after=1s"]);
    let page = exporter
        .await_page("group_attention{team=\"pay\",level=\"page\"} 1\ngroup_partition_owner_info{team=\"pay\"} 1");
    for sample in &page.samples {
        let label = |name: &str| sample.labels.get(name).map(String::as_str);
        assert_eq!(label("team"), (label("consumergroup") == Some("tag-pay")).then_some("pay"), "{sample:?}");
        assert_eq!(
            label("owner"),
            (sample.name.starts_with("kafka_topic") && label("topic") == Some("tag")).then_some("shop"),
            "{sample:?}"
        );
    }
    for path in ["/?q=team%3Dpay", "/?incidents&label=team%3Dpay"] {
        eventually(|| {
            let page = String::from_utf8(exporter.get(path, &[("accept", "text/html")]).into_body()).unwrap();
            (page.contains("tag-pay") && !page.contains("tag_other")).then_some(()).ok_or(page)
        });
    }
    kafka.run("stop tagged");
}
