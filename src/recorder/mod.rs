//! Follows one cluster's reports: saves what has been learned, records incidents, and queues their notifications.
//!
//! A group's checkpoint, its incident and the notification go into one transaction, so a kill at any moment leaves
//! each change of an incident announced exactly once.

mod alarms;
mod family;
mod incidents;
mod open;
mod output;
mod parents;
mod subject;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture};
use tokio::time::{Instant, timeout};

use self::incidents::OpenIncidents;
use crate::assess::{History, Urgency};
use crate::collect::Observer;
use crate::model::{GroupReport, Name, Report};
use crate::notify::Outbox;
use crate::state::reading::{self, Checkpoint};
use crate::state::{QueuedNotification, Store, Write};

const CHECKPOINT_EVERY: Duration = Duration::from_secs(30);

/// Groups in which nothing happens are saved this often.
const SAVE_ALL_EVERY: Duration = Duration::from_secs(600);

/// All the waiting for the disk between two reports, and so the longest that it can delay a scrape.
const PATIENCE: Duration = Duration::from_millis(500);

const GROUPS_AT_ONCE: usize = 100;

/// What the recorders of all clusters share.
#[derive(Clone)]
pub struct Services {
    pub store: Store,
    pub outbox: Arc<Outbox>,
    pub external_url: Arc<str>,
}

pub struct Recorder {
    cluster: Name,
    services: Services,
    incidents: OpenIncidents,
    /// The changes of the last report have been handed to the store.
    recorded: bool,
    /// They are sent once their transaction has been tried.
    unsent: Vec<QueuedNotification>,
    saving: Option<BoxFuture<'static, ()>>,
    /// What is left of [`PATIENCE`].
    patience: Duration,
    /// The database may have open incidents that `incidents` lacks.
    has_strays: bool,
    checkpoint_at: Option<Instant>,
    saved_all_at: Instant,
    losses: u64,
    /// Groups that the checkpoint under way has yet to save.
    queued: Vec<Name>,
}

/// Closes the incidents of the clusters that left the settings while lagscope was not running.
pub async fn close_unwatched(services: &Services, is_watched: impl Fn(&str) -> bool) -> Result<(), String> {
    let clusters = services.store.read(reading::clusters_with_open_incidents).await?;
    for cluster in clusters.iter().filter(|cluster| !is_watched(cluster)) {
        let mut recorder = Recorder::new(cluster, services.clone());
        recorder.take_up_strays().await?;
        tracing::info!("cluster {cluster} is not in the settings any more, so its incidents are closed");
        recorder.close_incidents().await;
    }
    Ok(())
}

impl Recorder {
    pub fn new(cluster: &str, services: Services) -> Self {
        Self {
            cluster: cluster.into(),
            incidents: OpenIncidents::new(cluster.into(), services.clone()),
            recorded: false,
            unsent: Vec::new(),
            saving: None,
            patience: PATIENCE,
            has_strays: false,
            checkpoint_at: None,
            saved_all_at: Instant::now(),
            losses: services.store.losses(),
            services,
            queued: Vec::new(),
        }
    }

    fn save(&self, history: &mut History, name: Name) -> Option<Write> {
        history.mark_saved(&name);
        let saved = self.services.store.is_on_disk().then(|| history.save(&name))??;
        Some(Write::Group {
            cluster: self.cluster.clone(),
            name,
            at: saved.saved_at,
            record: serde_json::to_string(&saved).ok()?,
        })
    }

    /// Hands over what must not wait for the next checkpoint, a few groups at a time.
    async fn record(&mut self, report: &Report, history: &mut History) {
        if std::mem::replace(&mut self.recorded, true) {
            return;
        }
        let forgotten: HashSet<Name> = history.take_forgotten().into_iter().collect();
        let forget = |name: &Name| Write::GroupForgotten { cluster: self.cluster.clone(), name: name.clone() };
        let mut writes: Vec<Write> = forgotten.iter().map(forget).collect();
        if !report.kafka_up() {
            self.incidents.shortest_wait = None;
            writes.extend(self.incidents.follow_alarms_and_parents(report));
            return self.hand_over(writes);
        }
        writes.extend(self.incidents.close_ended(report, history, &forgotten));
        // The groups whose incidents have closed go into this first transaction, with their checkpoints.
        let closed: HashSet<Name> = writes.iter().filter_map(Write::incident_group).map(Name::from).collect();
        let concerned = report
            .present_and_absent_groups()
            .filter(|group| group.verdict.cause.is_some() || history.urgency(&group.name) >= Urgency::Verdict);
        let (first, rest): (Vec<&GroupReport>, Vec<&GroupReport>) =
            concerned.partition(|group| closed.contains(&group.name));
        for groups in [&first[..]].into_iter().chain(rest.chunks(GROUPS_AT_ONCE / 4)) {
            writes.extend(self.incidents.follow(report, history, groups));
            for group in groups {
                if history.urgency(&group.name) >= Urgency::Verdict {
                    writes.extend(self.save(history, group.name.clone()));
                }
            }
            // Or a storm of incidents would all be in memory at once.
            if writes.len() >= GROUPS_AT_ONCE / 2 {
                self.hand_over(std::mem::take(&mut writes));
                self.wait_for_store().await;
            }
        }
        writes.extend(self.incidents.follow_alarms_and_parents(report));
        self.hand_over(writes);
    }

    fn hand_over(&mut self, mut writes: Vec<Write>) {
        self.unsent.extend(
            writes.iter().filter_map(|write| if let Write::Queued(it) = write { Some(it.clone()) } else { None }),
        );
        if !self.services.store.is_on_disk() {
            // A second copy in memory would be of no use.
            writes.retain(|write| !matches!(write, Write::Queued(_)));
        }
        if !writes.is_empty() {
            self.saving = Some(self.services.store.write(writes).boxed());
        }
    }

    async fn wait_for_store(&mut self) {
        let began = Instant::now();
        if !self.patience.is_zero() {
            drop(timeout(self.patience, OptionFuture::from(self.saving.take())).await);
        }
        self.patience = self.patience.saturating_sub(began.elapsed());
    }

    async fn take_up_strays(&mut self) -> Result<(), String> {
        let cluster = self.cluster.clone();
        let saved = self.services.store.read(move |connection| reading::open_incidents(connection, &cluster)).await?;
        self.has_strays = false;
        let writes = self.incidents.take_up(saved);
        self.hand_over(writes);
        Ok(())
    }

    async fn close_incidents(&mut self) {
        let writes = self.incidents.close_all();
        self.hand_over(writes);
        self.services.store.flush().await;
        self.send_notifications().await;
    }

    async fn send_notifications(&mut self) {
        if !self.unsent.is_empty() {
            self.wait_for_store().await;
            self.unsent.drain(..).for_each(|notification| self.services.outbox.push(notification));
        }
    }

    /// True if the database may have lost something since the last call. Incidents and queues are then saved again.
    fn make_up_for_losses(&mut self) -> bool {
        let losses = self.services.store.losses();
        let has_lost = std::mem::replace(&mut self.losses, losses) != losses;
        if has_lost {
            self.incidents.record_anew();
            // What was lost may be the closing of an incident.
            self.has_strays = true;
            if self.services.store.is_on_disk() {
                self.services.outbox.save_queues();
            }
        }
        has_lost
    }

    fn plan_checkpoint(&mut self, history: &History) {
        let has_lost = self.make_up_for_losses();
        let is_due = self.queued.is_empty() && self.checkpoint_at.is_none_or(|at| at.elapsed() >= CHECKPOINT_EVERY);
        if !has_lost && !is_due {
            return;
        }
        let all = has_lost || self.saved_all_at.elapsed() >= SAVE_ALL_EVERY;
        if all {
            self.saved_all_at = Instant::now();
        }
        self.checkpoint_at = Some(Instant::now());
        if self.services.store.is_on_disk() {
            self.queued = history.unsaved(if all { Urgency::None } else { Urgency::Routine });
        }
    }

    fn save_some(&mut self, history: &mut History) {
        let names = self.queued.split_off(self.queued.len().saturating_sub(GROUPS_AT_ONCE));
        let mut writes = self.incidents.save_some(GROUPS_AT_ONCE);
        writes.extend(names.into_iter().filter_map(|name| self.save(history, name)));
        self.hand_over(writes);
    }

    async fn complete_checkpoint(&mut self, history: &mut History) {
        while !self.queued.is_empty() || self.incidents.has_unsaved() {
            // One part at a time, or a whole checkpoint would wait in memory.
            if let Some(saving) = &mut self.saving {
                saving.await;
                self.saving = None;
            }
            self.save_some(history);
        }
    }
}

impl Observer for Recorder {
    async fn resume(&mut self, history: &mut History) {
        let cluster = self.cluster.clone();
        let checkpoint = self.services.store.read(move |connection| reading::checkpoint(connection, &cluster)).await;
        self.has_strays = checkpoint.is_err();
        let Checkpoint { groups, open_incidents } =
            checkpoint.inspect_err(|cause| tracing::error!("{cause}")).unwrap_or_default();
        let writes = self.incidents.take_up(open_incidents);
        self.hand_over(writes);
        history.resume(groups);
    }

    async fn before_publishing(&mut self, report: &Report, history: &mut History) {
        self.recorded = false;
        if self.services.store.is_on_disk() && !history.unsaved(Urgency::Counter).is_empty() {
            self.record(report, history).await;
            self.wait_for_store().await;
        }
    }

    async fn after_publishing(&mut self, report: &Report, history: &mut History) {
        self.patience = PATIENCE;
        self.record(report, history).await;
        self.send_notifications().await;
        self.plan_checkpoint(history);
        // However often it is scraped, a checkpoint gets on.
        self.save_some(history);
    }

    async fn while_idle(&mut self, history: &mut History) {
        self.complete_checkpoint(history).await;
        if self.has_strays
            && let Err(cause) = self.take_up_strays().await
        {
            tracing::debug!("{cause}");
        }
    }

    fn needs_collections(&self) -> bool {
        !self.services.outbox.notifiers().is_empty()
    }

    fn needs_collection_within(&self) -> Option<Duration> {
        self.incidents.shortest_wait.filter(|_| self.needs_collections()).map(|wait| Duration::from_millis(wait as u64))
    }

    async fn finish(&mut self, history: &mut History, is_removed: bool) {
        if is_removed {
            let forgotten = |name| Write::GroupForgotten { cluster: self.cluster.clone(), name };
            self.hand_over(history.unsaved(Urgency::None).into_iter().map(forgotten).collect());
            drop(self.take_up_strays().await);
            return self.close_incidents().await;
        }
        if self.services.store.is_on_disk() {
            // It has the store look at its files.
            self.services.store.flush().await;
            self.make_up_for_losses();
            self.incidents.save_peaks();
            self.queued = history.unsaved(Urgency::None);
            self.complete_checkpoint(history).await;
        }
        self.send_notifications().await;
    }
}
