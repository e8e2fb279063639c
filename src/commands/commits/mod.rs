//! The commands that change a group's commits. Each shows a plan, and saves the old offsets before it acts.

mod apply;
pub mod delete;
pub mod delete_offsets;
mod file;
mod idle;
pub mod reset;
mod selection;
mod target;

use std::path::PathBuf;

use clap::Args;

use super::terminal::print_stderr;
use crate::kafka::At;
use crate::model::Name;

#[derive(Args, Debug)]
struct Action {
    /// Save the old offsets in a file, then make the change
    #[arg(long)]
    execute: bool,
    /// Only show the plan. This is the default
    #[arg(long, conflicts_with = "execute")]
    dry_run: bool,
    /// Where to save the old offsets [default: GROUP-offsets-TIME.csv]
    #[arg(long, value_name = "FILE")]
    save_to: Option<PathBuf>,
}

/// `None` is no commit.
struct Change {
    group: Name,
    topic: Name,
    partition: i32,
    old: Option<i64>,
    new: Option<i64>,
}

impl Change {
    fn at(&self) -> At {
        At { topic: self.topic.clone(), partition: self.partition, at: self.new.unwrap_or(-1) }
    }
}

impl Action {
    /// Whether to make the change. If so, the old offsets have been saved.
    fn prepare(&self, changes: &[Change]) -> Result<bool, String> {
        if !self.execute && !self.dry_run {
            print_stderr("Nothing was changed. Add --execute to do it.");
        }
        if self.execute && !changes.is_empty() {
            let saved = file::save(self.save_to.clone(), changes)?.display().to_string();
            print_stderr(&format!(
                "The old offsets are in {saved}. To undo this: lagscope groups reset-offsets --from-file {saved} --execute"
            ));
        }
        Ok(self.execute)
    }
}
