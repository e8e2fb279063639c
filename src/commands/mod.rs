//! The commands. Each has a file, and all share the exporter's settings and connection code.

mod doctor;
mod terminal;

use clap::Subcommand;

use crate::config::Settings;

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Check that every broker can be reached and logged in to, and each right; say what to change
    Doctor,
}

/// The exit status; or why the command failed.
pub type Outcome = Result<u8, String>;

impl Command {
    pub async fn run(self, settings: Settings) -> Outcome {
        match self {
            Self::Doctor => doctor::run(settings).await,
        }
    }
}
