//! Follows one cluster's reports: saves what has been learned, records incidents, and queues their notifications.
//!
//! A group's checkpoint, its incident and the notification go into one transaction, so a kill at any moment leaves
//! each change of an incident announced exactly once.

mod incidents;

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

/// The longest that a report waits for a counter to be saved, or a notification for its own copy.
const SAVE_TIMEOUT: Duration = Duration::from_millis(500);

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
    checkpoint_at: Option<Instant>,
    saved_all_at: Instant,
    losses: u64,
    /// Groups that the checkpoint under way has yet to save.
    queued: Vec<Name>,
}

impl Recorder {
    pub fn new(cluster: &str, services: Services) -> Self {
        Self {
            cluster: cluster.into(),
            incidents: OpenIncidents::default(),
            recorded: false,
            unsent: Vec::new(),
            saving: None,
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
        let mut writes: Vec<Write> = history
            .take_forgotten()
            .into_iter()
            .map(|name| Write::GroupForgotten { cluster: self.cluster.clone(), name })
            .collect();
        if !report.kafka_up() {
            return self.hand_over(writes);
        }
        writes.extend(self.incidents.close_ended(report, history, &self.services));
        // The groups whose incidents have closed go into this first transaction, with their checkpoints.
        let closed: HashSet<Name> = writes.iter().filter_map(Write::incident_group).map(Name::from).collect();
        let concerned = report
            .present_and_absent_groups()
            .filter(|group| group.verdict.cause.is_some() || history.urgency(&group.name) >= Urgency::Verdict);
        let (first, rest): (Vec<&GroupReport>, Vec<&GroupReport>) =
            concerned.partition(|group| closed.contains(&group.name));
        let mut keeps_up = true;
        for groups in [&first[..]].into_iter().chain(rest.chunks(GROUPS_AT_ONCE / 4)) {
            writes.extend(self.incidents.follow(&self.cluster, report, groups, &self.services));
            for group in groups {
                if history.urgency(&group.name) >= Urgency::Verdict {
                    writes.extend(self.save(history, group.name.clone()));
                }
            }
            // Or a storm of incidents would all be in memory at once.
            if keeps_up && writes.len() >= GROUPS_AT_ONCE / 2 {
                self.hand_over(std::mem::take(&mut writes));
                keeps_up = self.wait_for_store().await;
            }
        }
        self.hand_over(writes);
    }

    fn hand_over(&mut self, writes: Vec<Write>) {
        self.unsent.extend(
            writes.iter().filter_map(|write| if let Write::Queued(it) = write { Some(it.clone()) } else { None }),
        );
        if !writes.is_empty() {
            self.saving = Some(self.services.store.write(writes).boxed());
        }
    }

    /// False if it is too slow.
    async fn wait_for_store(&mut self) -> bool {
        timeout(SAVE_TIMEOUT, OptionFuture::from(self.saving.take())).await.is_ok()
    }

    async fn send_notifications(&mut self) {
        if !self.unsent.is_empty() {
            self.wait_for_store().await;
            self.unsent.drain(..).for_each(|notification| self.services.outbox.push(notification));
        }
    }

    fn plan_checkpoint(&mut self, history: &History) {
        let losses = self.services.store.losses();
        if !self.queued.is_empty()
            || self.checkpoint_at.is_some_and(|at| at.elapsed() < CHECKPOINT_EVERY) && losses == self.losses
        {
            return;
        }
        let lost = std::mem::replace(&mut self.losses, losses) != losses;
        let all = lost || self.saved_all_at.elapsed() >= SAVE_ALL_EVERY;
        if all {
            self.saved_all_at = Instant::now();
        }
        if lost {
            self.incidents.record_anew();
        }
        self.checkpoint_at = Some(Instant::now());
        if self.services.store.is_on_disk() {
            self.queued = history.unsaved(if all { Urgency::None } else { Urgency::Routine });
        }
    }

    fn save_some(&mut self, history: &mut History) {
        let names = self.queued.split_off(self.queued.len().saturating_sub(GROUPS_AT_ONCE));
        let writes = names.into_iter().filter_map(|name| self.save(history, name)).collect();
        self.hand_over(writes);
    }
}

impl Observer for Recorder {
    async fn resume(&mut self, history: &mut History) {
        let cluster = self.cluster.clone();
        let checkpoint = self.services.store.read(move |connection| reading::checkpoint(connection, &cluster)).await;
        let Checkpoint { groups, open_incidents } =
            checkpoint.inspect_err(|cause| tracing::error!("{cause}")).unwrap_or_default();
        self.incidents = OpenIncidents::resume(open_incidents);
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
        self.record(report, history).await;
        self.send_notifications().await;
        self.plan_checkpoint(history);
        // However often it is scraped, a checkpoint gets on.
        self.save_some(history);
    }

    async fn while_idle(&mut self, history: &mut History) {
        while !self.queued.is_empty() {
            // One part at a time, or a whole checkpoint would wait in memory.
            if let Some(saving) = &mut self.saving {
                saving.await;
                self.saving = None;
            }
            self.save_some(history);
        }
    }

    fn needs_collections(&self) -> bool {
        !self.services.outbox.notifiers().is_empty()
    }

    async fn finish(&mut self, history: &mut History, is_removed: bool) {
        if is_removed {
            let mut writes = self.incidents.close_all(&self.services);
            writes.extend(
                history
                    .unsaved(Urgency::None)
                    .into_iter()
                    .map(|name| Write::GroupForgotten { cluster: self.cluster.clone(), name }),
            );
            self.hand_over(writes);
        } else if self.services.store.is_on_disk() {
            self.queued = history.unsaved(Urgency::None);
            self.while_idle(history).await;
        }
        if let Some(saving) = self.saving.take() {
            saving.await;
        }
        self.send_notifications().await;
    }
}
