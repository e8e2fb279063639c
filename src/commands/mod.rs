//! The commands. Each has a file, and all share the exporter's settings and connection code.

mod check;
mod delete_records;
mod describe;
mod doctor;
mod explain;
mod incidents;
mod list;
mod notify;
mod offsets;
mod remote;
mod reset;
mod session;
mod table;
mod terminal;
mod verify;

use std::ffi::OsString;

use clap::Subcommand;

pub use self::terminal::print_stderr;
use crate::assess;
use crate::config::{self, Settings};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Say since when, where and why a group is behind, when that will hurt, and what to do
    Explain(explain::Options),
    /// List past and open incidents, newest first
    Incidents(incidents::Options),
    /// Try out the webhooks in the settings
    #[command(subcommand)]
    Notify(Notify),
    /// Check that every broker can be reached and logged in to, and each right; say what to change
    Doctor,
    /// Check backlogs, lateness, loss and silence once, with the exit status of a monitoring plugin
    Check(check::Options),
    /// List and describe consumer groups, and reset their offsets
    #[command(subcommand)]
    Groups(Groups),
    /// Print TOPIC:PARTITION:OFFSET for the start or end of each log, or for a time
    Offsets(offsets::Options),
    /// Delete the records before given offsets; shows its plan unless told to --execute
    DeleteRecords(delete_records::Options),
    /// Write numbered records to a topic and read them back
    Verify(verify::Options),
    /// Print the script that completes flags and commands in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, Subcommand)]
pub enum Groups {
    /// List consumer groups
    List(list::Options),
    /// Show a group's lag, its members or its state
    Describe(describe::Options),
    /// Move an inactive group's offsets; shows its plan unless told to --execute
    ResetOffsets(reset::Options),
}

#[derive(Debug, Subcommand)]
pub enum Notify {
    /// Send a sample notification to each notifier, or to one
    Test(notify::Options),
}

/// The exit status; or why the command failed.
pub type Outcome = Result<u8, String>;

impl Command {
    pub async fn run(self, settings: Settings) -> Outcome {
        match self {
            Self::Explain(options) => explain::run(options, settings).await,
            Self::Incidents(options) => incidents::run(options, settings).await,
            Self::Notify(Notify::Test(options)) => notify::test(options, settings).await,
            Self::Doctor => doctor::run(settings).await,
            Self::Check(options) => check::run(options, settings).await,
            Self::Groups(Groups::List(options)) => list::run(options, settings).await,
            Self::Groups(Groups::Describe(options)) => describe::run(options, settings).await,
            Self::Groups(Groups::ResetOffsets(options)) => reset::run(options, settings).await,
            Self::Offsets(options) => offsets::run(options, settings).await,
            Self::DeleteRecords(options) => delete_records::run(options, settings).await,
            Self::Verify(options) => verify::run(options, settings).await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut config::command_line::<Self>(), "lagscope", &mut script);
                terminal::write(&script).map(|()| 0)
            }
        }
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
