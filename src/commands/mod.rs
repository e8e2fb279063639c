//! The commands. Each has a file, and all share the exporter's settings and connection code.

mod check;
mod commits;
mod delete_records;
mod describe;
mod doctor;
mod explain;
mod incidents;
mod list;
mod notify;
mod offsets;
mod probe;
mod remote;
mod session;
mod table;
mod terminal;
mod verify;

use std::ffi::OsString;

use clap::Subcommand;

use self::commits::{delete, delete_offsets, reset};
pub use self::terminal::print_stderr;
use crate::assess;
use crate::config::{self, Given, Settings};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Say since when, where and why a group is behind, when that will hurt, and what to do
    Explain(explain::Options),
    /// List past and open incidents, newest first
    Incidents(incidents::Options),
    /// Try out the webhooks in the settings
    #[command(subcommand)]
    Notify(Notify),
    /// Test the connection, the login and the rights on every broker, and say what to change
    Doctor(doctor::Options),
    /// Check backlogs, lateness, loss and silence once, with the exit status of a monitoring plugin
    Check(check::Options),
    /// List, describe and delete consumer groups, and change their offsets
    #[command(subcommand)]
    Groups(Groups),
    /// Print TOPIC:PARTITION:OFFSET for the start or end of each log, or for a time
    Offsets(offsets::Options),
    /// Delete the records before given offsets. Only shows a plan, unless you add --execute
    DeleteRecords(delete_records::Options),
    /// Write numbered records to a topic and read them back
    Verify(verify::Options),
    /// Write, read and commit all the time, and serve metrics that name the broker that fails
    Probe(probe::Options),
    /// Print the script that completes flags and commands in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, Subcommand)]
pub enum Groups {
    /// List consumer groups
    List(list::Options),
    /// Show a group's lag, its members or its state
    Describe(describe::Options),
    /// Move the offsets of a group that has no members. Only shows a plan, unless you add --execute
    ResetOffsets(reset::Options),
    /// Delete groups that are not in use. Only shows a plan, unless you add --execute
    Delete(delete::Options),
    /// Delete a group's commits on a topic that it no longer reads. Only shows a plan, unless you add --execute
    DeleteOffsets(delete_offsets::Options),
}

#[derive(Debug, Subcommand)]
pub enum Notify {
    /// Send a sample notification to each notifier, or to one
    Test(notify::Options),
}

/// The exit status; or why the command failed.
pub type Outcome = Result<u8, String>;

impl config::Commands for Command {
    fn uses(command: &str, flag: &str) -> bool {
        const KAFKA: &[&str] = &[
            "config.file",
            "kafka.server",
            "kafka.properties",
            "kafka.engine",
            "kafka.option",
            "collect.timeout",
            "log.level",
        ];
        const PORT: &[&str] = &["web.listen-address", "web.telemetry-path", "web.config.file"];
        const GROUPS: &[&str] = &["group.filter", "group.exclude"];
        const TOPICS: &[&str] = &["topic.filter", "topic.exclude"];
        const SOURCES: &[&str] = &["zookeeper.", "use.", "connect.", "mirror.", "flink.", "spark."];
        let starts: &[&[&str]] = match command {
            "explain" => &[KAFKA, TOPICS, SOURCES, &["records.", "state.dir"]],
            "incidents" => &[&["config.file", "state.dir"]],
            "test" => &[&["config.file", "web.external-url"]],
            "check" => {
                &[KAFKA, TOPICS, SOURCES, &["group.", "topic.silence", "topic.consumed", "records.", "mysql.url"]]
            }
            "doctor" | "list" => &[KAFKA, TOPICS, SOURCES, &["group."]],
            "describe" => &[KAFKA, TOPICS, SOURCES, &["group.", "records."]],
            "reset-offsets" => &[KAFKA, TOPICS, &["group."]],
            "delete" => &[KAFKA, GROUPS],
            "delete-offsets" => &[KAFKA, GROUPS, TOPICS],
            "delete-records" => &[KAFKA, TOPICS, SOURCES, &["group.name"]],
            "offsets" => &[KAFKA, TOPICS],
            "verify" | "produce" | "consume" => &[KAFKA],
            "probe" => {
                &[&["config.file", "kafka.server", "kafka.properties", "kafka.option", "kafka.labels", "log."], PORT]
            }
            _ => &[],
        };
        starts.concat().iter().any(|start| flag.starts_with(start))
    }
}

impl Command {
    pub async fn run(self, mut settings: Settings) -> Outcome {
        if matches!(self, Self::Groups(_)) {
            settings.clusters.iter_mut().for_each(|cluster| cluster.scope.shows_probe_groups = true);
        }
        match self {
            Self::Explain(options) => explain::run(options, settings).await,
            Self::Incidents(options) => incidents::run(options, settings).await,
            Self::Notify(Notify::Test(options)) => notify::test(options, settings).await,
            Self::Doctor(options) => doctor::run(options, settings).await,
            Self::Check(options) => check::run(options, settings).await,
            Self::Groups(Groups::List(options)) => list::run(options, settings).await,
            Self::Groups(Groups::Describe(options)) => describe::run(options, settings).await,
            Self::Groups(Groups::ResetOffsets(options)) => reset::run(options, settings).await,
            Self::Groups(Groups::Delete(options)) => delete::run(options, settings).await,
            Self::Groups(Groups::DeleteOffsets(options)) => delete_offsets::run(options, settings).await,
            Self::Offsets(options) => offsets::run(options, settings).await,
            Self::DeleteRecords(options) => delete_records::run(options, settings).await,
            Self::Verify(options) => verify::run(options, settings).await,
            Self::Probe(options) => probe::run(options, settings).await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut config::command_line::<Self>(), "lagscope", &mut script);
                terminal::write(&script).map(|()| 0)
            }
        }
    }

    /// Takes `--url` from the environment, unless the command line names another place to look.
    pub fn with_default_url(mut self, given: &Given) -> Self {
        const SAVED: &[&str] = &["state.dir"];
        let (url, rivals): (_, &[&str]) = match &mut self {
            Self::Explain(options) if options.at.is_some() => (&mut options.url, SAVED),
            Self::Explain(options) => (&mut options.url, &["kafka.server", "kafka.properties", "config.file"]),
            Self::Incidents(options) => (&mut options.url, SAVED),
            Self::Groups(Groups::Delete(options)) => (&mut options.url, &[]),
            _ => return self,
        };
        if url.is_none() && !rivals.iter().any(|flag| given.is_typed(flag)) {
            *url = std::env::var("LAGSCOPE_URL").ok().filter(|url| !url.is_empty()).map(|url| url.as_str().into());
        }
        self
    }

    /// It runs until it is stopped, and so has a log as the exporter does.
    pub fn is_service(&self) -> bool {
        matches!(self, Self::Probe(_))
    }

    pub fn uses_kafka(&self) -> bool {
        !matches!(
            self,
            Self::Completions { .. }
                | Self::Incidents(_)
                | Self::Notify(_)
                | Self::Explain(explain::Options { at: Some(_), .. })
                | Self::Explain(explain::Options { url: Some(_), .. })
                | Self::Check(check::Options { url: Some(_), .. })
        )
    }

    /// Judged by the bare words, since a command line that cannot be parsed needs a status too.
    pub fn failure_status(mut arguments: impl Iterator<Item = OsString>) -> u8 {
        let command = arguments.find_map(|word| word.into_string().ok().filter(|word| Self::has_subcommand(word)));
        if command.as_deref() == Some("check") { assess::check::Outcome::Unknown as u8 } else { 1 }
    }
}
