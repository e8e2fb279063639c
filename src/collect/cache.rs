//! One cluster's latest report, and the task that renews it on demand.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::collector::Collector;
use crate::config::Timing;
use crate::kafka::Client;
use crate::model::Report;

/// The pause between attempts to reach a cluster that is down.
const RETRY: Duration = Duration::from_secs(1);

/// Rates count again from the first collection after producers have flushed, so that should come soon.
const AFTER_OUTAGE: Duration = Duration::from_secs(6);

/// A broker that is back can take a few of those pauses to lead its partitions again.
const QUICK_ROUNDS: u8 = 4;

/// Shorter than the 3 s that Kafka holds the first member of a group before it gives it partitions.
const MEMBER_POLL: Duration = Duration::from_secs(2);

#[derive(Default)]
struct State {
    latest: Option<(Instant, Arc<Report>)>,
    /// The deadline of the collection that is wanted or running.
    collecting: Option<Instant>,
    collections: u64,
}

#[derive(Clone)]
pub struct Cache {
    state: watch::Sender<State>,
    timing: Timing,
}

impl Cache {
    pub fn new(timing: Timing) -> Self {
        Self { state: watch::Sender::default(), timing }
    }

    /// A report within `patience`, if that is shorter than the usual timeout.
    ///
    /// `None` if a collection begun by someone more patient is still running by then.
    pub async fn report(&self, patience: Option<Duration>) -> Option<Arc<Report>> {
        let now = Instant::now();
        let deadline = now + patience.map_or(self.timing.timeout, |patience| patience.min(self.timing.timeout));
        let mut needed = 0;
        self.state.send_if_modified(|state| {
            // Nobody waits for a cluster that is down: `keep_filled` is already retrying it.
            let usable = state
                .latest
                .as_ref()
                .is_some_and(|(at, report)| now < *at + self.timing.cache_ttl || !report.kafka_up());
            needed = state.collections + u64::from(!usable);
            let start = !usable && state.collecting.is_none();
            state.collecting = state.collecting.or(start.then_some(deadline));
            start
        });
        let mut changes = self.state.subscribe();
        let state = timeout_at(deadline, changes.wait_for(|state| state.collections >= needed)).await.ok()?.ok()?;
        state.latest.as_ref().map(|(_, report)| Arc::clone(report))
    }

    /// Runs the collections, in a task of its own so that a client hanging up cancels nothing.
    pub async fn keep_filled<C: Client>(self, mut collector: Collector<C>) {
        let mut changes = self.state.subscribe();
        let mut pause = self.timing.max_idle.map(|_| Duration::ZERO);
        let (mut was_complete, mut quick_rounds) = (true, 0_u8);
        loop {
            let wanted = timeout(pause.unwrap_or(Duration::MAX), changes.wait_for(|state| state.collecting.is_some()));
            tokio::select! {
                () = wanted.map(drop) => {}
                () = keep_polling(&mut collector), if self.timing.max_idle.is_some() => {}
            }
            let mut deadline = Instant::now() + self.timing.timeout;
            self.state.send_modify(|state| {
                deadline = *state.collecting.get_or_insert(deadline);
                // A report that can no longer be served need not share memory with the next.
                state.latest.take_if(|(at, report)| at.elapsed() >= self.timing.cache_ttl && report.kafka_up());
            });
            let report = Arc::new(collector.collect(deadline).await);
            quick_rounds = match (std::mem::replace(&mut was_complete, report.complete), report.complete) {
                _ if !report.kafka_up() => QUICK_ROUNDS,
                (false, true) => 1,
                _ => quick_rounds.saturating_sub(1),
            };
            let idle = self.timing.max_idle.map(|idle| if quick_rounds > 0 { idle.min(AFTER_OUTAGE) } else { idle });
            pause = if report.kafka_up() { idle } else { Some(RETRY) };
            self.state.send_modify(|state| {
                *state = State {
                    latest: Some((Instant::now(), report)),
                    collecting: None,
                    collections: state.collections + 1,
                };
            });
        }
    }
}

/// Never ends. A member that crashes may be in its group for only a few seconds, which scrapes can miss for good.
async fn keep_polling<C: Client>(collector: &mut Collector<C>) {
    let groups = collector.groups_to_poll();
    while !groups.is_empty() {
        sleep(MEMBER_POLL).await;
        collector.poll_members(&groups, Instant::now() + MEMBER_POLL).await;
    }
    std::future::pending().await
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;
    use crate::collect::fake::Fake;

    const SECOND: Duration = Duration::from_secs(1);

    fn start(kafka: &Fake, ttl: u32, max_idle: Option<u32>) -> Cache {
        let timing =
            Timing { cache_ttl: SECOND * ttl, timeout: SECOND * 8, max_idle: max_idle.map(|idle| SECOND * idle) };
        let cache = Cache::new(timing);
        tokio::spawn(cache.clone().keep_filled(kafka.collector()));
        cache
    }

    #[tokio::test(start_paused = true)]
    async fn a_report_is_reused_until_its_time_is_up() {
        let kafka = Fake::new();
        let cache = start(&kafka, 5, None);
        for (wait, collections) in [(0, 1), (4, 1), (2, 2)] {
            sleep(SECOND * wait).await;
            cache.report(None).await.unwrap();
            assert_eq!(kafka.asked("metadata"), collections);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn overlapping_requests_share_a_collection_that_outlives_the_first() {
        let kafka = Fake::new();
        let cache = start(&kafka, 0, None);
        assert!(timeout(Duration::from_millis(1), cache.report(None)).await.is_err());
        assert!(join_all((0..50).map(|_| cache.report(None))).await.iter().all(Option::is_some));
        assert_eq!(kafka.asked("metadata"), 1);
    }

    #[tokio::test(start_paused = true)]
    async fn each_request_waits_only_as_long_as_it_can() {
        let kafka = Fake::new();
        kafka.edit().frozen.push(2);
        let cache = start(&kafka, 0, None);
        let began = Instant::now();
        assert!(!cache.report(Some(SECOND)).await.unwrap().complete);
        assert!(began.elapsed() < SECOND);

        let (patient, hasty) = tokio::join!(cache.report(None), cache.report(Some(SECOND)));
        assert!(patient.is_some() && hasty.is_none());
    }

    #[tokio::test(start_paused = true)]
    async fn it_collects_unasked_only_when_told_to() {
        for (max_idle, collections) in [(Some(30), 4), (None, 0)] {
            let kafka = Fake::new();
            start(&kafka, 5, max_idle);
            sleep(SECOND * 100).await;
            assert_eq!(kafka.asked("metadata"), collections);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_cluster_that_is_down_holds_nobody_up_and_recovers_unasked() {
        let kafka = Fake::new();
        kafka.edit().frozen = vec![1, 2];
        let cache = start(&kafka, 0, None);
        assert!(!cache.report(None).await.unwrap().kafka_up());
        let began = Instant::now();
        assert!(!cache.report(None).await.unwrap().kafka_up());
        assert_eq!(began.elapsed(), Duration::ZERO);

        kafka.edit().frozen.clear();
        sleep(RETRY * 2).await;
        assert!(cache.report(None).await.unwrap().kafka_up());
    }
}
