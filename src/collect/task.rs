//! The task that owns a cluster's collector. A client that hangs up cancels nothing in it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout};

use super::Cache;
use super::cache::Collected;
use super::collector::{Collector, Reconfiguration};
use crate::assess::History;
use crate::kafka::Client;
use crate::model::Report;

/// The pause between attempts to reach a cluster that is down.
pub const RETRY: Duration = Duration::from_secs(1);

/// Rates count again from the first collection after producers have flushed, so that should come soon.
const AFTER_OUTAGE: Duration = Duration::from_secs(6);

/// A broker that is back can take a few of those pauses to lead its partitions again.
const QUICK_ROUNDS: u8 = 4;

/// Shorter than the 3 s that Kafka holds the first member of a group before it gives it partitions.
const MEMBER_POLL: Duration = Duration::from_secs(2);

/// The pause between collections that only an observer needs.
const OBSERVED_IDLE: Duration = Duration::from_secs(30);

/// Is shown each report, and the history behind it. What it awaits holds up the next collection.
pub trait Observer: Send + 'static {
    fn resume(&mut self, history: &mut History) -> impl Future<Output = ()> + Send;

    /// Scrapes wait for this.
    fn before_publishing(&mut self, report: &Report, history: &mut History) -> impl Future<Output = ()> + Send;

    fn after_publishing(&mut self, report: &Report, history: &mut History) -> impl Future<Output = ()> + Send;

    /// It is cancelled when a collection is wanted.
    fn while_idle(&mut self, history: &mut History) -> impl Future<Output = ()> + Send;

    /// Even if nobody scrapes.
    fn needs_collections(&self) -> bool;

    /// Of the last.
    fn needs_collection_within(&self) -> Option<Duration> {
        None
    }

    /// `is_removed` tells a cluster that has left the settings from a shutdown.
    fn finish(&mut self, history: &mut History, is_removed: bool) -> impl Future<Output = ()> + Send;
}

pub struct Task<C, O> {
    pub cache: Cache,
    pub collector: Collector<C>,
    pub observer: O,
    pub reconfigurations: mpsc::UnboundedReceiver<Reconfiguration<C>>,
}

/// Ends the task, and is answered when it has ended.
pub struct Stop {
    pub is_removed: bool,
    pub done: oneshot::Sender<()>,
}

impl<C: Client, O: Observer> Task<C, O> {
    pub async fn run(mut self, mut stops: mpsc::UnboundedReceiver<Stop>) {
        self.observer.resume(self.collector.history()).await;
        self.collector.expect_saved_groups();
        let stop = tokio::select! {
            () = self.keep_collecting() => return,
            stop = stops.recv() => stop,
        };
        if let Some(Stop { is_removed, done }) = stop {
            self.observer.finish(self.collector.history(), is_removed).await;
            let _ = done.send(());
        }
    }

    fn max_idle(&self) -> Option<Duration> {
        self.cache.timing.max_idle.or(self.observer.needs_collections().then_some(OBSERVED_IDLE))
    }

    async fn keep_collecting(&mut self) {
        let mut pause = self.max_idle().map(|_| Duration::ZERO);
        let (mut was_complete, mut quick_rounds) = (true, 0_u8);
        loop {
            let polls = self.max_idle().is_some();
            let wanted = timeout(pause.unwrap_or(Duration::MAX), self.cache.wanted());
            let first = tokio::select! {
                biased;
                Some(reconfiguration) = self.reconfigurations.recv() => Some(reconfiguration),
                () = wanted.map(drop) => None,
                () = idle(&mut self.collector, &mut self.observer, polls) => None,
            };
            for reconfiguration in first.into_iter().chain(std::iter::from_fn(|| self.reconfigurations.try_recv().ok()))
            {
                self.collector.reconfigure(reconfiguration);
                self.cache.invalidate();
            }
            let (began, turn) = (Instant::now(), self.cache.begin());
            let hurry = self.cache.hurry(turn);
            // Freeing a large report takes time, so that is done while the first request is on its way.
            let (Collected { report, is_cut_short }, ()) =
                join(self.collector.collect_in_turn(turn, hurry), async { self.cache.drop_expired() }).await;
            let had = if turn.is_shortened { turn.deadline - began } else { began.elapsed() };
            let report = Arc::new(report);
            if is_cut_short && !report.kafka_up() {
                self.cache.publish(report, Some(had));
                pause = Some(Duration::ZERO);
                continue;
            }
            self.observer.before_publishing(&report, self.collector.history()).await;
            self.cache.publish(Arc::clone(&report), is_cut_short.then_some(had));
            self.observer.after_publishing(&report, self.collector.history()).await;
            quick_rounds = match (std::mem::replace(&mut was_complete, report.complete), report.complete) {
                _ if !report.kafka_up() => QUICK_ROUNDS,
                (false, true) => 1,
                _ => quick_rounds.saturating_sub(1),
            };
            let idle = self.max_idle().map(|idle| if quick_rounds > 0 { idle.min(AFTER_OUTAGE) } else { idle });
            let idle = idle.into_iter().chain(self.observer.needs_collection_within()).min();
            pause = if report.kafka_up() { idle } else { Some(RETRY) };
        }
    }
}

/// A member that crashes may be in its group for only a few seconds, which scrapes can miss for good. It ends only
/// when a collection is needed at once.
async fn idle<C: Client>(collector: &mut Collector<C>, observer: &mut impl Observer, polls: bool) {
    observer.while_idle(collector.history()).await;
    let groups = if polls { collector.groups_to_poll() } else { Vec::new() };
    while !groups.is_empty() {
        sleep(MEMBER_POLL).await;
        if collector.poll_members(&groups, Instant::now() + MEMBER_POLL).await {
            return;
        }
    }
    std::future::pending().await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::collect::fake::Fake;
    use crate::config::Timing;

    /// Says at the end whether a group can be saved.
    struct Saver(mpsc::UnboundedSender<bool>);

    impl Observer for Saver {
        async fn resume(&mut self, _: &mut History) {}
        async fn before_publishing(&mut self, _: &Report, _: &mut History) {}
        async fn after_publishing(&mut self, _: &Report, _: &mut History) {}
        async fn while_idle(&mut self, _: &mut History) {}

        fn needs_collections(&self) -> bool {
            true
        }

        async fn finish(&mut self, history: &mut History, _: bool) {
            self.0.send(history.save("on-1").is_some()).unwrap();
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_stop_during_the_lookups_is_quick_and_leaves_groups_that_can_be_saved() {
        let kafka = Fake::new();
        kafka.edit().hanging_lookups = vec![1, 2];
        let timing = Timing { cache_ttl: Duration::ZERO, timeout: Duration::from_secs(60), max_idle: None };
        let (_reconfigure, reconfigurations) = mpsc::unbounded_channel();
        let (stops, stop_inbox) = mpsc::unbounded_channel();
        let (saved, mut can_save) = mpsc::unbounded_channel();
        let task =
            Task { cache: Cache::new(timing), collector: kafka.collector(), observer: Saver(saved), reconfigurations };
        tokio::spawn(task.run(stop_inbox));
        sleep(Duration::from_secs(1)).await;
        stops.send(Stop { is_removed: false, done: oneshot::channel().0 }).unwrap();
        assert_eq!(timeout(Duration::from_millis(1), can_save.recv()).await, Ok(Some(true)));
    }
}
