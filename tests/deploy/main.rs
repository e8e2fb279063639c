//! Checks what is in `deploy/` with the tools that read it, and with the real binary. No broker is needed.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod manifests;
mod rules;

use std::process::Command;

fn repository(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

fn read(path: &str) -> String {
    std::fs::read_to_string(repository(path)).unwrap()
}

/// Standard output, or everything printed if it fails.
fn run(command: &mut Command) -> Result<String, String> {
    let output =
        command.output().unwrap_or_else(|error| panic!("cannot run {command:?} (dev/test installs it): {error}"));
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    if output.status.success() { Ok(stdout) } else { Err(stdout + &stderr) }
}

#[track_caller]
fn tool(line: &str) -> String {
    let words: Vec<&str> = line.split_whitespace().collect();
    run(Command::new(words[0]).args(&words[1..]).current_dir(repository("")))
        .unwrap_or_else(|output| panic!("{line}\n{output}"))
}
