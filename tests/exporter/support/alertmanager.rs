use std::process::Command;

use serde_json::Value;

use super::{Process, Receiver, free_port};

/// An alert as a receiver got it.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub at_ms: i64,
    /// `/pager` or `/team`.
    pub path: String,
    pub alert: Value,
}

impl Delivery {
    pub fn label(&self, name: &str) -> &str {
        self.alert["labels"][name].as_str().unwrap_or_default()
    }

    pub fn summary(&self) -> &str {
        self.alert["annotations"]["summary"].as_str().unwrap()
    }
}

/// Alertmanager, and the webhooks that the example configuration sends to.
pub struct Alertmanager {
    address: String,
    receiver: Receiver,
    _process: Process,
    _dir: tempfile::TempDir,
}

impl Alertmanager {
    pub fn start(config: &str) -> Self {
        let receiver = Receiver::start();
        let (dir, address) = (tempfile::tempdir().unwrap(), format!("127.0.0.1:{}", free_port()));
        std::fs::write(dir.path().join("config.yml"), config.replace("127.0.0.1:5001", &receiver.address)).unwrap();
        let flags = [
            "--config.file=config.yml",
            "--storage.path=data",
            "--cluster.listen-address=",
            "--web.listen-address",
            &address,
        ];
        let process = Process::spawn(Command::new("prometheus-alertmanager").current_dir(&dir).args(flags));
        Self { address, receiver, _process: process, _dir: dir }
    }

    /// The lines that make Prometheus evaluate `alerts.yml` and send here.
    pub fn prometheus_config(&self) -> String {
        format!(
            "rule_files: [alerts.yml]\nalerting: {{alertmanagers: [{{static_configs: [{{targets: ['{}']}}]}}]}}\n",
            self.address
        )
    }

    /// Those that are `firing` or `resolved`, in the order in which they came.
    pub fn deliveries(&self, status: &str) -> Vec<Delivery> {
        let each = self.receiver.requests().into_iter().flat_map(|request| {
            let alerts = request.body["alerts"].as_array().unwrap().clone();
            alerts.into_iter().map(move |alert| Delivery { at_ms: request.at_ms, path: request.path.clone(), alert })
        });
        each.filter(|delivery| delivery.alert["status"] == status).collect()
    }
}
