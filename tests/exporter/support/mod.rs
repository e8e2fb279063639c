mod alertmanager;
mod application;
mod browser;
mod exporter;
mod frameworks;
mod kafka;
mod page;
mod process;
mod prometheus;
mod receiver;
mod secured;
mod server;
mod stager;

use std::process::Command;
use std::time::{Duration, Instant};

pub use alertmanager::{Alertmanager, Delivery};
pub use application::Application;
pub use browser::Browser;
pub use exporter::{Exporter, Ran, engine, get, lagscope};
pub use frameworks::Connect;
pub use kafka::{Kafka, MIDDLE, NEWEST, OLDEST, free_port};
pub use page::{Page, Sample};
pub use process::Process;
pub use prometheus::Prometheus;
pub use receiver::{Behaviour, Receiver, Request};
pub use secured::{SEES_LAG, Secured};
pub use server::{Heard, serve};
pub use stager::Stager;

/// Generous, since a busy machine may take this long to start a JVM. Only a failing test waits it out.
const PATIENCE: Duration = Duration::from_secs(180);

/// Tries until `attempt` succeeds. On giving up, its last error is the message.
#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let began = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(last) => assert!(began.elapsed() < PATIENCE, "gave up waiting: {last}"),
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// A table as awk sees it, in no particular order, and up to a number of columns.
pub fn rows(table: &str, columns: usize) -> Vec<String> {
    let cut = |line: &str| line.split_whitespace().take(columns).collect::<Vec<_>>().join(" ");
    let mut rows: Vec<String> = table.lines().map(cut).filter(|row| !row.is_empty()).collect();
    rows.sort();
    rows
}

/// Those of `dev/framework s3`. No other source of credentials is asked.
pub fn dummy_aws_keys(command: &mut Command) -> &mut Command {
    command.envs([
        ("AWS_ACCESS_KEY_ID", "dummy-key"),
        ("AWS_SECRET_ACCESS_KEY", "dummy-key"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ])
}

pub fn now_ms() -> i64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

pub fn read(path: &str) -> String {
    std::fs::read_to_string(repository(path)).unwrap()
}

pub fn repository(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}
