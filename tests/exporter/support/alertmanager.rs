use std::io::{BufRead, BufReader, Read, Write};
use std::process::Command;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Heard, Process, free_port, now_ms, serve};

/// An alert as a receiver got it.
#[derive(Clone, Debug, Deserialize, Serialize)]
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
    heard: Heard,
    _process: Process,
    _dir: tempfile::TempDir,
}

impl Alertmanager {
    pub fn start(config: &str) -> Self {
        let (hook, heard) = serve(|stream, heard| {
            let mut stream = BufReader::new(stream);
            let head: Vec<String> =
                (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let Some(length) = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")) else { return };
            let message: Value = serde_json::from_reader((&mut stream).take(length.parse().unwrap())).unwrap();
            for alert in message["alerts"].as_array().unwrap() {
                let delivery =
                    Delivery { at_ms: now_ms(), path: head[0].split(' ').nth(1).unwrap().into(), alert: alert.clone() };
                *heard.lock().unwrap() += &(serde_json::to_string(&delivery).unwrap() + "\n");
            }
            drop(stream.get_mut().write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"));
        });
        let (dir, address) = (tempfile::tempdir().unwrap(), format!("127.0.0.1:{}", free_port()));
        std::fs::write(dir.path().join("config.yml"), config.replace("127.0.0.1:5001", &hook)).unwrap();
        let flags = [
            "--config.file=config.yml",
            "--storage.path=data",
            "--cluster.listen-address=",
            "--web.listen-address",
            &address,
        ];
        let process = Process::spawn(Command::new("prometheus-alertmanager").current_dir(&dir).args(flags));
        Self { address, heard, _process: process, _dir: dir }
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
        let heard = self.heard.lock().unwrap();
        heard
            .lines()
            .map(|line| serde_json::from_str::<Delivery>(line).unwrap())
            .filter(|it| it.alert["status"] == status)
            .collect()
    }
}
