//! Carries out plans: saves the old commits, then checks and changes one group after another.

use std::path::PathBuf;
use std::pin::pin;

use clap::Args;
use futures_util::{FutureExt, StreamExt, stream};

use super::file::SavedFile;
use super::plan::{Changed, Plan};
use super::store::Store;
use crate::commands::Outcome;
use crate::commands::session::Session;
use crate::commands::terminal::{print_stderr, print_stdout, progress};
use crate::export::words::counted;
use crate::model::{ErrorKind, Report};
use crate::plumbing::signals;

/// Groups whose commits are read at once. librdkafka is slow on a large one, and the others wait behind it.
const READ_AT_ONCE: usize = 4;

#[derive(Args, Debug)]
pub struct Action {
    /// Save the old offsets in a file, then make the change
    #[arg(long)]
    pub execute: bool,
    /// Only show the plan. This is the default
    #[arg(long, conflicts_with = "execute")]
    dry_run: bool,
    /// Where to save the old offsets [default: GROUP-offsets-TIME.csv]
    #[arg(long, value_name = "FILE")]
    save_to: Option<PathBuf>,
}

/// Where the commits are.
pub struct Place {
    /// In words, which saved files hold and an undo compares. They must stay as they are.
    pub name: String,
    pub zookeeper: Option<String>,
}

impl Place {
    pub fn new(report: &Report, zookeeper: Option<String>) -> Self {
        let store = if zookeeper.is_some() { "ZooKeeper" } else { "Kafka" };
        let id = report.cluster_id.as_deref().unwrap_or("unknown");
        let id = id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        Self { name: format!("{store} in the cluster {id}"), zookeeper }
    }
}

impl Action {
    /// `success` gives the line to print for a group that has been changed.
    pub async fn run(
        &self,
        plans: Vec<Plan>,
        place: &Place,
        session: &Session,
        success: impl Fn(&str) -> Option<String>,
    ) -> Outcome {
        if !self.execute {
            if !self.dry_run {
                print_stderr("Nothing was changed. Add --execute to do it.");
            }
            return Ok(0);
        }
        let store = Store::open(place.zookeeper.as_deref(), session).await?;
        let planned = plans.len();
        let plans = with_whole_commits(plans, &store).await;
        let mut saved = self.save(&plans, place)?;
        let mut stop = pin!(signals::stop()?);
        let mut done = 0;
        for (index, plan) in plans.iter().enumerate() {
            // Stopping between groups leaves no doubt about what was changed.
            if stop.as_mut().now_or_never().is_some() {
                return Err(format!("stopped, with {} left unchanged", counted(plans.len() - index, "group")));
            }
            let mut record = |changed: &[Changed]| match &mut saved {
                Some(file) => file.record(index, plan, changed),
                None => Ok(()),
            };
            if change(plan, &store, &mut record).await? {
                done += 1;
                if let Some(line) = success(&plan.group) {
                    print_stdout(&line)?;
                }
            }
        }
        Ok(u8::from(done < planned))
    }

    fn save(&self, plans: &[Plan], place: &Place) -> Result<Option<SavedFile>, String> {
        if plans.iter().all(|plan| plan.changes.is_empty()) {
            return Ok(None);
        }
        let file = SavedFile::create(self.save_to.clone(), plans, &place.name)?;
        let path = file.path.display().to_string();
        let zookeeper = place.zookeeper.as_ref().map(|address| format!(" --zookeeper {}", shell_word(address)));
        print_stderr(&format!(
            "The old offsets are in {path}. To undo this: lagscope groups reset-offsets{} --from-file {} --execute",
            zookeeper.unwrap_or_default(),
            shell_word(&path)
        ));
        print_stderr("Add to that the flags with which you have connected, such as --bootstrap-server.");
        Ok(Some(file))
    }
}

/// Leaves out, and names, the groups whose commits cannot be saved as they were planned.
async fn with_whole_commits(plans: Vec<Plan>, store: &Store<'_>) -> Vec<Plan> {
    let reading = progress("Reading the old offsets");
    let read = stream::iter(plans).map(|plan| store.with_whole_commits(plan)).buffered(READ_AT_ONCE);
    let outcomes: Vec<_> = read.collect().await;
    drop(reading);
    outcomes.into_iter().filter_map(|outcome| outcome.inspect_err(|cause| print_unchanged(cause)).ok()).collect()
}

/// Whether all of the plan was carried out. It fails only if the saved file cannot be kept true.
async fn change(
    plan: &Plan,
    store: &Store<'_>,
    record: &mut impl FnMut(&[Changed]) -> Result<(), String>,
) -> Result<bool, String> {
    // The wait for the disk comes first, so that the check is the last thing before the change.
    record(&vec![Changed::Maybe; plan.changes.len()])?;
    if let Err(cause) = store.refuse_moved(plan).await {
        print_unchanged(&cause);
        return record(&vec![Changed::No; plan.changes.len()]).map(|()| false);
    }
    let attempt = store.write(plan).await;
    for cause in &attempt.failures {
        print_stderr(&format!("error: {cause}"));
    }
    let changed = attempt.errors.iter().map(|error| match error {
        None => Changed::Yes,
        // A coordinator that gives up waiting for its replicas says that it has moved, or is not available.
        Some(ErrorKind::Timeout | ErrorKind::Unreachable | ErrorKind::Moved | ErrorKind::Loading) => Changed::Maybe,
        Some(_) => Changed::No,
    });
    record(&changed.collect::<Vec<_>>())?;
    Ok(attempt.failures.is_empty())
}

fn print_unchanged(cause: &str) {
    print_stderr(&format!("error: {cause}. The group was not changed"));
}

fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:,".contains(c));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
