//! Every way of launching lagscope that we ship.

use std::path::Path;
use std::process::Command;

use k8s_openapi::api::{apps::v1 as apps, autoscaling::v2 as autoscaling, core::v1 as core};
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{read, repository, run, tool};

const BINARY: &str = env!("CARGO_BIN_EXE_lagscope");

fn documents(yaml: &str) -> Vec<Value> {
    serde_yaml::Deserializer::from_str(yaml)
        .map(|document| Value::deserialize(document).unwrap())
        .filter(|document| !document.is_null())
        .collect()
}

/// The types are generated from Kubernetes's OpenAPI schema and drop what it lacks, so a round trip finds
/// misspelt fields as well as wrong types.
fn check_schema(manifest: &Value) {
    fn round_trip<T: Serialize + for<'de> Deserialize<'de>>(manifest: &Value) {
        assert_eq!(&serde_json::to_value(T::deserialize(manifest).unwrap()).unwrap(), manifest);
    }
    match manifest["kind"].as_str().unwrap() {
        "Deployment" => round_trip::<apps::Deployment>(manifest),
        "StatefulSet" => round_trip::<apps::StatefulSet>(manifest),
        "HorizontalPodAutoscaler" => round_trip::<autoscaling::HorizontalPodAutoscaler>(manifest),
        "Service" => round_trip::<core::Service>(manifest),
        "ConfigMap" => round_trip::<core::ConfigMap>(manifest),
        // These belong to the Prometheus Operator.
        "ServiceMonitor" | "PrometheusRule" => {
            round_trip::<k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta>(&manifest["metadata"])
        }
        other => panic!("no schema for {other}"),
    }
}

/// Runs `--config.check` with these arguments, and `settings` in place of the file that they name.
fn check_arguments(arguments: &Value, settings: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, settings).unwrap();
    let arguments = arguments.as_array().unwrap().iter().map(|argument| match argument.as_str().unwrap() {
        named if named.starts_with("--config.file=") => format!("--config.file={}", file.path().display()),
        other => other.replace("$(POD_NAME)", "lagscope-2"),
    });
    run(Command::new(BINARY).env_clear().env("KAFKA_PASSWORD", "x").arg("--config.check").args(arguments)).unwrap()
}

#[test]
fn the_chart_renders_valid_manifests_that_start_the_binary() {
    for (values, kind, count, cluster) in [
        ("", "Deployment", 3, "local: kafka:9092"),
        ("-f tests/deploy/values.yaml", "StatefulSet", 15, "prod: kafka-1:9092"),
    ] {
        tool(&format!("helm lint --strict deploy/helm/lagscope {values}"));
        let manifests = documents(&tool(&format!("helm template lagscope deploy/helm/lagscope {values}")));
        assert_eq!(manifests.len(), count);
        manifests.iter().for_each(check_schema);
        let find = |kind: &str, name: &str| {
            manifests.iter().find(|manifest| manifest["kind"] == kind && manifest["metadata"]["name"] == name)
        };
        let pod = &find(kind, "lagscope").unwrap()["spec"]["template"];
        let settings = find("ConfigMap", "lagscope").unwrap()["data"]["lagscope.yaml"].as_str().unwrap();
        assert!(check_arguments(&pod["spec"]["containers"][0]["args"], settings).contains(cluster));
        for (label, value) in find("Service", "lagscope").unwrap()["spec"]["selector"].as_object().unwrap() {
            assert_eq!(&pod["metadata"]["labels"][label], value);
        }
        if kind == "StatefulSet" {
            let probe = &find("Deployment", "lagscope-probe").unwrap()["spec"]["template"];
            check_arguments(&probe["spec"]["containers"][0]["args"], settings);
            let selector = &find("Service", "lagscope-probe").unwrap()["spec"]["selector"]["app.kubernetes.io/name"];
            assert!(*selector == probe["metadata"]["labels"]["app.kubernetes.io/name"] && selector != "lagscope");
            assert_eq!(
                find("PrometheusRule", "lagscope-alerts").unwrap()["spec"],
                documents(&read("deploy/prometheus/alerts.yml"))[0]
            );
            assert_eq!(
                find("ConfigMap", "lagscope-group").unwrap()["data"]["lagscope-group.json"],
                read("grafana/dashboards/group.json")
            );
        }
    }
}

#[test]
fn each_address_that_a_shard_asks_is_a_service_for_that_pod_alone() {
    let manifests = documents(&tool("helm template prod deploy/helm/lagscope --set shards=3"));
    let workload = manifests.iter().find(|manifest| manifest["kind"] == "StatefulSet").unwrap();
    let arguments = workload["spec"]["template"]["spec"]["containers"][0]["args"].as_array().unwrap();
    let peers = arguments.iter().find_map(|it| it.as_str().unwrap().strip_prefix("--shard.peers=")).unwrap();
    for shard in 0..3 {
        let address = peers.replace("{shard}", &shard.to_string());
        let (host, port) = address.split_once(':').unwrap();
        let service = &manifests.iter().find(|it| it["metadata"]["name"] == host).unwrap()["spec"];
        let pod = format!("{}-{shard}", workload["metadata"]["name"].as_str().unwrap());
        assert_eq!(service["selector"]["statefulset.kubernetes.io/pod-name"], pod);
        assert_eq!(service["ports"][0]["port"].to_string(), port);
        assert_ne!(service["ports"][0]["name"], "metrics");
    }
}

#[test]
fn the_chart_keeps_state_and_lets_one_replica_notify() {
    let workload = |values: &str| {
        let manifests = documents(&tool(&format!("helm template lagscope deploy/helm/lagscope {values}")));
        manifests.iter().for_each(check_schema);
        manifests.into_iter().find(|manifest| manifest["spec"]["template"].is_object()).unwrap()
    };
    let notifies = "--set config.notify[0].url=http://hooks.example";
    for (values, kind, present, absent) in [
        (
            "",
            "Deployment",
            &["--state.dir", r#"{"emptyDir":{"sizeLimit":"1Gi"}"#][..],
            &["--notify.replica", "maxSurge"][..],
        ),
        ("--set state.enabled=false", "Deployment", &[], &["/var/lib/lagscope"]),
        ("--set state.persistence.enabled=true", "StatefulSet", &["volumeClaimTemplates"], &[r#""sizeLimit":"1Gi""#]),
        (notifies, "Deployment", &[r#""maxSurge":0"#], &["--notify.replica", "Recreate"]),
        (&format!("{notifies} --set replicas=2"), "StatefulSet", &["--notify.replica=$(POD_NAME)"], &[]),
    ] {
        let mut workload = workload(values);
        workload.sort_all_objects();
        let text = workload.to_string();
        assert!(workload["kind"] == kind && present.iter().all(|part| text.contains(part)), "{values}: {text}");
        assert!(!absent.iter().any(|part| text.contains(part)), "{values}: {text}");
        check_arguments(&workload["spec"]["template"]["spec"]["containers"][0]["args"], "");
    }
    let checksum = |values: &str| workload(values)["spec"]["template"]["metadata"]["annotations"].clone();
    assert!(
        checksum("") == checksum("--set config.rules[0].allowed_lag=1")
            && checksum("") != checksum("--set config.cache.ttl=1s")
    );
}

/// Grafana adds an ad hoc filter to every selector, but only the series of groups and topics have the rules' labels.
#[test]
fn the_dashboards_filter_by_label_leaves_the_series_of_the_cluster_alone() {
    let selector = Regex::new(r"(\w+)\{([^}]*)\}").unwrap();
    for name in ["overview", "group", "topics"] {
        let dashboard: Value = serde_json::from_str(&read(&format!("grafana/dashboards/{name}.json"))).unwrap();
        assert!(dashboard["templating"]["list"].as_array().unwrap().iter().all(|it| it["type"] != "adhoc"));
        let filtered = if name == "topics" { "kafka_topic_" } else { "kafka_consumergroup_" };
        for panel in dashboard["panels"].as_array().unwrap() {
            for target in panel["targets"].as_array().unwrap() {
                let query = target["expr"].as_str().unwrap();
                for parts in selector.captures_iter(query) {
                    assert_eq!(parts[2].contains("$label=~"), parts[1].starts_with(filtered), "{query}");
                }
            }
        }
    }
}

#[test]
fn the_chart_refuses_bad_values() {
    for (value, message) in
        [("shard=2", "shard"), ("shards=0", "shards"), ("shards=2,replicas=2", "cannot be combined")]
    {
        let refusal = run(Command::new("helm").args(["template", &repository("deploy/helm/lagscope"), "--set", value]))
            .unwrap_err();
        assert!(refusal.contains(message), "{refusal}");
    }
}

#[test]
fn the_sidecar_the_compose_file_and_the_unit_start_the_binary() {
    let sidecar = &documents(&read("deploy/sidecar.yaml"))[0];
    check_schema(sidecar);
    check_arguments(&sidecar["spec"]["template"]["spec"]["initContainers"][0]["args"], "");

    let compose = &documents(&read("deploy/compose/compose.yaml"))[0];
    check_arguments(&compose["services"]["lagscope"]["command"], "");
    for volume in
        compose["services"].as_object().unwrap().values().filter_map(|service| service["volumes"].as_array()).flatten()
    {
        let Some((source, _)) = volume.as_str().and_then(|mount| mount.split_once(':')) else {
            assert!(compose["volumes"].get(volume["source"].as_str().unwrap()).is_some(), "{volume}");
            continue;
        };
        assert!(Path::new(&repository("deploy/compose")).join(source).exists(), "{source}");
    }

    let unit = read("deploy/lagscope.service");
    let command = unit.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap();
    check_arguments(&command.split(' ').skip(1).collect(), &read("deploy/lagscope.yaml"));
}

#[test]
fn the_hpa_is_valid_and_asks_for_a_metric_that_the_adapter_offers_and_lagscope_has() {
    let [hpa, adapter] =
        ["hpa", "adapter-values"].map(|name| documents(&read(&format!("deploy/autoscaling/{name}.yaml"))));
    check_schema(&hpa[0]);
    let metric = hpa[0]["spec"]["metrics"][0]["external"]["metric"]["name"].as_str().unwrap();
    assert_eq!(adapter[0]["rules"]["external"][0]["seriesQuery"], metric);
    assert!(read("docs/metrics.md").contains(&format!("| `{metric}` | `consumergroup` |")));
}

#[test]
fn strimzis_entry_point_turns_its_variables_and_mounts_into_flags() {
    let mounts = tempfile::tempdir().unwrap();
    let start = || {
        let path = format!("{}:/usr/bin:/bin", Path::new(BINARY).parent().unwrap().display());
        let mut script = Command::new(repository("deploy/strimzi/kafka_exporter_run.sh"));
        script.env_clear().env("PATH", path).env("TMPDIR", mounts.path()).env("KAFKA_EXPORTER_MOUNTS", mounts.path());
        run(script.envs([
            ("LAGSCOPE_CONFIG_CHECK", "true"),
            ("KAFKA_EXPORTER_KAFKA_SERVER", "my-kafka-bootstrap:9091"),
            ("KAFKA_EXPORTER_GROUP_REGEX", "^(a b|\"c\")$"),
            ("KAFKA_EXPORTER_OFFSET_SHOW_ALL", "false"),
        ]))
    };
    assert!(start().unwrap().contains("my-kafka-bootstrap:9091"));

    let [authority, identity] = ["cluster-ca-certs", "kafka-exporter-certs"].map(|name| mounts.path().join(name));
    for directory in [&authority, &identity] {
        std::fs::create_dir(directory).unwrap();
        tool(&format!(
            "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=x -keyout {0}.key -out {0}.crt",
            directory.join("kafka-exporter").display()
        ));
    }
    start().unwrap();
    std::fs::write(identity.join("kafka-exporter.key"), "not a key").unwrap();
    assert!(start().unwrap_err().contains("key"));
}
