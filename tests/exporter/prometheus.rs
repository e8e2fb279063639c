//! A real Prometheus as the reader.

use std::process::Command;

use crate::support::{Kafka, Process, eventually, free_port, get};

#[test]
fn prometheus_scrapes_it_and_reads_odd_names_back_intact() {
    let kafka = Kafka::shared();
    kafka.run("topic prom 1\nproduce prom 0 50\ncommit prom%20%22%5C%0A🚀 prom 0 8");
    let exporter = kafka.exporter_for("prom", &[]);
    let dir = tempfile::tempdir().unwrap();
    let config = format!(
        "scrape_configs: [{{job_name: lagscope, scrape_interval: 3s, static_configs: [{{targets: ['{}']}}]}}]",
        exporter.address,
    );
    std::fs::write(dir.path().join("prometheus.yml"), config).unwrap();
    let address = format!("127.0.0.1:{}", free_port());
    let flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address", &address];
    let prometheus = Process::spawn(Command::new("prometheus").current_dir(&dir).args(flags));

    let result = eventually(|| {
        let response = get(&format!("http://{address}/api/v1/query?query=kafka_consumergroup_lag"), &[]);
        let body = response.map_err(|error| format!("{error}\n{}", prometheus.log()))?.into_body();
        let answer: serde_json::Value = serde_json::from_slice(&body).map_err(|error| error.to_string())?;
        answer["data"]["result"].get(0).cloned().ok_or(answer.to_string())
    });
    assert_eq!(result["metric"]["consumergroup"], "prom \"\\\n🚀");
    assert_eq!(result["value"][1], "42");
}
