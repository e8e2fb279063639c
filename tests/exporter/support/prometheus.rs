use std::process::Command;

use serde_json::Value;

use super::{Process, free_port, get, now_ms};

pub struct Prometheus {
    process: Process,
    address: String,
    started: i64,
    _dir: tempfile::TempDir,
}

impl Prometheus {
    /// `files` go beside its configuration.
    pub fn start(config: &str, files: &[(&str, &str)]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        for (name, content) in files.iter().chain([&("prometheus.yml", config)]) {
            std::fs::write(dir.path().join(name), content).unwrap();
        }
        let address = format!("127.0.0.1:{}", free_port());
        let flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address", &address];
        let process = Process::spawn(Command::new("prometheus").current_dir(&dir).args(flags));
        Self { process, address, started: now_ms(), _dir: dir }
    }

    /// The series of an instant query; having none is an error.
    pub fn query(&self, query: &str) -> Result<Vec<Value>, String> {
        self.api("query", query, "")
    }

    /// The same, over all the time that it has been running.
    pub fn query_history(&self, query: &str) -> Result<Vec<Value>, String> {
        self.api("query_range", query, &format!("&start={}&end={}&step=1", self.started / 1000, now_ms() / 1000))
    }

    fn api(&self, route: &str, query: &str, more: &str) -> Result<Vec<Value>, String> {
        let encoded: String = form_urlencoded::byte_serialize(query.as_bytes()).collect();
        let response = get(&format!("http://{}/api/v1/{route}?query={encoded}{more}", self.address), &[]);
        let body = response.map_err(|error| format!("{error}\n{}", self.process.log()))?.into_body();
        let answer: Value = serde_json::from_slice(&body).map_err(|error| error.to_string())?;
        answer["data"]["result"]
            .as_array()
            .filter(|series| !series.is_empty())
            .cloned()
            .ok_or(format!("{query} gave {answer}"))
    }
}
