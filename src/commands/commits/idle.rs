//! Whether a group is still in use. A consumer that calls `assign()` is no member, so its commits are watched too.

use clap::Args;

use super::selection::{self, Partitions};
use crate::commands::session::Session;
use crate::config::{Cluster, GoDuration};
use crate::export::explain::not_found;
use crate::model::{GroupReport, GroupState, Name, Report};

#[derive(Args, Debug)]
pub struct Watch {
    /// How long to watch for a commit that moves. Raise it for a consumer that commits rarely
    #[arg(long = "watch", value_name = "DURATION", default_value = "6s")]
    duration: GoDuration,
}

pub struct Watched {
    before: Report,
    /// Only if a group was not found, to offer names that are like it.
    all_groups: Option<Report>,
    pub report: Report,
}

impl Watch {
    /// `session` is on `cluster`, and reads only `groups`.
    pub async fn run(&self, session: &mut Session, cluster: &Cluster, groups: &[Name]) -> Result<Watched, String> {
        let before = session.collect().await?;
        let is_mistyped = groups.iter().any(|name| before.group(name).is_none());
        // The near names are optional: a login may not be allowed to list groups.
        let all_groups = if is_mistyped { selection::list_groups(cluster).await.ok() } else { None };
        Ok(Watched { before, all_groups, report: session.collect_after(self.duration.0).await? })
    }
}

impl Watched {
    /// The group, if it exists and all its commits could be read.
    pub fn group(&self, name: &str) -> Result<&GroupReport, String> {
        refuse_share_group(name, &self.report)?;
        let names = self.all_groups.as_ref().unwrap_or(&self.report);
        let group = self.report.group(name).ok_or_else(|| not_found(name, &[names]))?;
        let mut commits = group.topics.iter().flat_map(|lag| &lag.partitions);
        let is_whole = group.commits_known && commits.all(|partition| partition.commit().is_some());
        is_whole.then_some(group).ok_or_else(|| format!("the offsets of {name:?} cannot be read; run lagscope doctor"))
    }

    pub fn refuse_moving(&self, group: &GroupReport, partitions: &Partitions) -> Result<(), String> {
        let before = self.before.group(&group.name);
        let has_moved = |(topic, number): &&(Name, i32)| {
            let commit = |group| selection::commit(group, topic, *number);
            before.and_then(commit) != commit(group)
        };
        match partitions.iter().find(has_moved) {
            Some((topic, number)) => Err(format!(
                "the group {:?} is in use: its commit on {topic}-{number} has just moved; stop its consumer first",
                group.name
            )),
            None => Ok(()),
        }
    }
}

pub fn refuse_share_group(name: &str, report: &Report) -> Result<(), String> {
    match report.share_groups.iter().any(|group| *group.name == *name) {
        true => Err(format!("{name:?} is a share group; use kafka-share-groups")),
        false => Ok(()),
    }
}

/// `action` is what cannot be done, as in "offsets can only be reset".
pub fn refuse_members(group: &GroupReport, action: &str) -> Result<(), String> {
    match group.description.as_ref().filter(|description| description.state != GroupState::Empty) {
        Some(description) => Err(format!(
            "{action} if the group {:?} is inactive, but its state is {}; stop its consumers first",
            group.name,
            description.state.label()
        )),
        None => Ok(()),
    }
}
