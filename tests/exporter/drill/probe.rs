//! The probe on three brokers, with Prometheus and Alertmanager at the shipped settings.

use std::time::{Duration, Instant};

use crate::probe::{await_more, failing, on_three_brokers, total};
use crate::support::{Alertmanager, Prometheus, eventually, read};

const TARGET: Duration = Duration::from_secs(60);

#[test]
#[ignore = "a drill"]
fn each_fault_is_one_alert_within_a_minute_and_a_rolling_restart_is_none() {
    let (kafka, probe) = on_three_brokers();
    let alertmanager = Alertmanager::start(&read("deploy/prometheus/alertmanager.yml"));
    let scrapes = format!(
        "scrape_configs: [{{job_name: lagscope-probe, scrape_interval: 15s, static_configs: [{{targets: ['{}']}}]}}]\n",
        probe.address
    );
    let rules = read("deploy/prometheus/alerts.yml");
    let prometheus = Prometheus::start(&(scrapes + &alertmanager.prometheus_config()), &[("alerts.yml", &rules)]);
    eventually(|| prometheus.query("kafka_probe_up == 1"));

    for broker in ["1", "2", "3"] {
        kafka.control(&["signal", broker, "TERM"]);
        kafka.control(&["restart", broker]);
        await_more(&kafka, &probe, broker);
    }
    assert!(!probe.process.log().contains("works again"), "{}", probe.process.log());
    assert!(prometheus.query_history(r#"ALERTS{alertstate="firing"}"#).is_err());

    println!("| Fault | Named after | The alert fires after |\n|---|---|---|");
    for (broker, fault, problem) in [("1", "slow", "fetch"), ("2", "commit", "commit"), ("3", "freeze", "unreachable")]
    {
        let stage = |signal: &str, kind: &str| match fault {
            "freeze" => kafka.control(&["signal", broker, signal]),
            _ => kafka.run(&format!("fault {kind} {broker}")),
        };
        let began = Instant::now();
        stage("STOP", fault);
        let named =
            eventually(|| Some(failing(&probe.scrape())).filter(|it| !it.is_empty()).ok_or(probe.process.log()));
        let named_after = began.elapsed();
        eventually(|| prometheus.query(&format!(r#"ALERTS{{alertstate="firing",broker="{broker}"}}"#)));
        println!("| {fault} | {} s | {} s |", named_after.as_secs(), began.elapsed().as_secs());
        assert!(named == [format!("{broker} {problem}")] && began.elapsed() < TARGET, "{named:?}");
        let is_paged =
            || alertmanager.deliveries("firing").iter().any(|it| it.path == "/pager" && it.label("broker") == broker);
        eventually(|| is_paged().then_some(()).ok_or("no page".into()));
        stage("CONT", "none");
        await_more(&kafka, &probe, broker);
    }
    assert_eq!(prometheus.query_history(r#"ALERTS{alertstate="firing"}"#).unwrap().len(), 3, "{}", probe.process.log());
    let page = probe.scrape();
    assert_eq!(total(&page, "kafka_probe_records_lost_total"), 0.0);
    println!("{} records, none lost", total(&page, "kafka_probe_records_sent_total"));
}
