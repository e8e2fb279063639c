//! One cluster's latest report, and the requests for a new one.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::config::Timing;
use crate::model::Report;

#[derive(Default)]
struct State {
    latest: Option<(Instant, Arc<Report>)>,
    outdated: bool,
    /// The deadline of the collection that is wanted or running.
    collecting: Option<Instant>,
    collections: u64,
}

#[derive(Clone)]
pub struct Cache {
    state: watch::Sender<State>,
    pub(super) timing: Timing,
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
            // Nobody waits for a cluster that is down: its task is already retrying it.
            let usable = !state.outdated
                && state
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

    /// Ends when somebody wants a collection.
    pub(super) async fn wanted(&self) {
        drop(self.state.subscribe().wait_for(|state| state.collecting.is_some()).await);
    }

    /// Returns the deadline of the collection that starts now.
    pub(super) fn begin(&self) -> Instant {
        let mut deadline = Instant::now() + self.timing.timeout;
        self.state.send_modify(|state| {
            deadline = *state.collecting.get_or_insert(deadline);
            // A report that can no longer be served need not share memory with the next.
            state.latest.take_if(|(at, report)| at.elapsed() >= self.timing.cache_ttl && report.kafka_up());
        });
        deadline
    }

    pub(super) fn publish(&self, report: Arc<Report>) {
        self.state.send_modify(|state| {
            *state = State {
                latest: Some((Instant::now(), report)),
                outdated: false,
                collecting: None,
                collections: state.collections + 1,
            };
        });
    }

    /// The latest report was made with other settings.
    pub(super) fn invalidate(&self) {
        self.state.send_modify(|state| state.outdated = true);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;
    use tokio::sync::mpsc::unbounded_channel;
    use tokio::time::{sleep, timeout};

    use super::*;
    use crate::collect::fake::{Fake, Nobody};
    use crate::collect::task::{RETRY, Task};

    const SECOND: Duration = Duration::from_secs(1);

    fn start(kafka: &Fake, ttl: u32, max_idle: Option<u32>) -> Cache {
        let timing =
            Timing { cache_ttl: SECOND * ttl, timeout: SECOND * 8, max_idle: max_idle.map(|idle| SECOND * idle) };
        let cache = Cache::new(timing);
        let ((_, reconfigurations), (stops, stop_inbox)) = (unbounded_channel(), unbounded_channel());
        let task = Task { cache: cache.clone(), collector: kafka.collector(), observer: Nobody, reconfigurations };
        tokio::spawn(async move { (task.run(stop_inbox).await, stops) });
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
