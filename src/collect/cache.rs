//! One cluster's latest report, and the requests for a new one.
//!
//! A collection ends by the deadline of its hastiest request, so that each gets what has been read by then. A report
//! that was cut short for that goes to nobody who can wait for a better one.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use crate::config::Timing;
use crate::model::Report;

/// What a collection needs to judge and hand over, once its lookups are stopped.
const HANDOVER: Duration = Duration::from_millis(200);

/// The oldest report that is served in place of one that takes too long.
const RECENT: Duration = Duration::from_secs(60);

#[derive(Default)]
struct State {
    /// Somebody may need the latest report while the next is being made.
    keeps_latest_until: Option<Instant>,
    latest: Option<Latest>,
    outdated: bool,
    waiting: Vec<Request>,
}

struct Latest {
    at: Instant,
    report: Arc<Report>,
    /// The time that it had, if it was cut short.
    cut_short_to: Option<Duration>,
}

struct Request {
    deadline: Instant,
    reply: oneshot::Sender<Arc<Report>>,
}

/// The time that one collection has.
#[derive(Clone, Copy)]
pub struct Turn {
    pub deadline: Instant,
    pub is_shortened: bool,
}

pub struct Collected {
    pub report: Report,
    /// It might have read more, had nobody been in a hurry.
    pub is_cut_short: bool,
}

#[derive(Clone)]
pub struct Cache {
    state: watch::Sender<State>,
    pub(super) timing: Timing,
}

impl Latest {
    /// Whether a new collection with so much time could do no better.
    fn is_enough_for(&self, wait: Duration) -> bool {
        self.cut_short_to.is_none_or(|had| wait <= had + had / 4)
    }
}

impl Cache {
    pub fn new(timing: Timing) -> Self {
        Self { state: watch::Sender::default(), timing }
    }

    /// A report within `wait`, if that is shorter than the usual timeout. `None` if nothing was read by then.
    pub async fn report(&self, wait: Option<Duration>) -> Option<Arc<Report>> {
        let wait = wait.map_or(self.timing.timeout, |wait| wait.min(self.timing.timeout));
        let (now, (reply, answer)) = (Instant::now(), oneshot::channel());
        self.state.send_if_modified(|state| {
            // Nobody waits for a cluster that is down: its task is already retrying it.
            let is_current = |latest: &&Latest| now < latest.at + self.timing.cache_ttl || !latest.report.kafka_up();
            let latest = state.latest.as_ref().filter(is_current).filter(|latest| latest.is_enough_for(wait));
            if let Some(latest) = latest.filter(|_| !state.outdated) {
                drop(reply.send(Arc::clone(&latest.report)));
                return false;
            }
            state.waiting.push(Request { deadline: now + wait, reply });
            true
        });
        timeout_at(now + wait, answer).await.ok()?.ok()
    }

    /// A new report if one comes within `wait`, or else a recent one. No collection is cut short for it.
    pub async fn new_or_recent_report(&self, wait: Duration) -> Option<Arc<Report>> {
        self.state.send_if_modified(|state| {
            state.keeps_latest_until = Some(Instant::now() + 2 * RECENT);
            false
        });
        timeout(wait, self.report(None)).await.ok().flatten().or_else(|| {
            let state = self.state.borrow();
            let recent = state.latest.as_ref().filter(|latest| !state.outdated && latest.at.elapsed() < RECENT);
            recent.map(|latest| Arc::clone(&latest.report))
        })
    }

    /// By the last collection.
    pub fn is_kafka_down(&self) -> bool {
        self.state.borrow().latest.as_ref().is_some_and(|latest| !latest.report.kafka_up())
    }

    /// Ends when somebody wants a collection.
    pub(super) async fn wanted(&self) {
        drop(self.state.subscribe().wait_for(|state| !state.waiting.is_empty()).await);
    }

    /// For the collection that starts now.
    pub(super) fn begin(&self) -> Turn {
        let (now, timeout) = (Instant::now(), self.timing.timeout);
        let mut deadline = now + timeout;
        self.state.send_modify(|state| {
            state.waiting.retain(|request| !request.reply.is_closed() && request.deadline > now);
            deadline = state.waiting.iter().map(|request| request.deadline).fold(deadline, Instant::min);
        });
        Turn { deadline, is_shortened: deadline < now + timeout.mul_f64(0.9) }
    }

    /// A report that can no longer be served need not share memory with the next.
    pub(super) fn drop_expired(&self) {
        let now = Instant::now();
        let is_expired = |latest: &mut Latest| now >= latest.at + self.timing.cache_ttl && latest.report.kafka_up();
        // It is freed outside the lock.
        let mut expired = None;
        self.state.send_if_modified(|state| {
            if state.keeps_latest_until < Some(now) {
                expired = state.latest.take_if(is_expired);
            }
            false
        });
    }

    /// Ends when a request that came during the collection can wait no longer.
    pub(super) async fn hurry(&self, turn: Turn) {
        let mut changes = self.state.subscribe();
        loop {
            let deadlines = |state: &State| {
                let open = state.waiting.iter().filter(|request| !request.reply.is_closed());
                open.map(|request| request.deadline).filter(|&deadline| deadline < turn.deadline).min()
            };
            let earliest = deadlines(&changes.borrow_and_update());
            tokio::select! {
                Some(()) = OptionFuture::from(earliest.map(|deadline| sleep_until(deadline - HANDOVER))) => return,
                _ = changes.changed() => {}
            }
        }
    }

    /// `cut_short_to` is the time that the collection had, if it needed more.
    pub(super) fn publish(&self, report: Arc<Report>, cut_short_to: Option<Duration>) {
        let latest = Latest { at: Instant::now(), report, cut_short_to };
        // Too little time is no sign that Kafka is down.
        let says_something = cut_short_to.is_none() || latest.report.kafka_up();
        self.state.send_modify(|state| {
            let is_served = |request: &mut Request| latest.is_enough_for(request.deadline - latest.at);
            for request in state.waiting.extract_if(.., is_served).filter(|_| says_something) {
                drop(request.reply.send(Arc::clone(&latest.report)));
            }
            if says_something {
                (state.latest, state.outdated) = (Some(latest), false);
            }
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
    use tokio::time::sleep;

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
    async fn a_hasty_request_gets_what_has_been_read_and_spoils_nothing_for_a_patient_one() {
        let kafka = Fake::new();
        let cache = start(&kafka, 5, None);
        kafka.edit().slow.insert(2, SECOND * 6 / 10);
        let began = Instant::now();
        let partial = cache.report(Some(SECOND)).await.unwrap();
        assert!(!partial.complete && partial.groups[0].topics[0].partitions[0].lag() == Some(10));
        assert!(began.elapsed() < SECOND);
        assert!(cache.report(None).await.unwrap().complete);

        sleep(SECOND * 6).await;
        let (hasty, patient) = tokio::join!(cache.report(Some(SECOND)), cache.report(None));
        assert!(!hasty.unwrap().complete && patient.unwrap().complete);

        sleep(SECOND * 6).await;
        kafka.edit().slow.insert(1, SECOND);
        assert!(cache.report(Some(SECOND)).await.is_none(), "too little time was taken for an outage");
        kafka.edit().slow.clear();
        assert!(cache.report(None).await.unwrap().complete);
    }

    #[tokio::test(start_paused = true)]
    async fn a_hasty_request_that_joins_a_collection_does_not_wait_for_its_lookups() {
        let kafka = Fake::new();
        kafka.edit().hanging_lookups.push(2);
        let cache = start(&kafka, 0, None);
        let late = async {
            sleep(SECOND / 10).await;
            cache.report(Some(SECOND)).await
        };
        let (patient, hasty) = tokio::join!(cache.report(None), late);
        assert!(patient.unwrap().complete && hasty.unwrap().complete);
    }

    #[tokio::test(start_paused = true)]
    async fn a_request_gets_its_report_even_if_the_next_collection_begins_first() {
        let cache = start(&Fake::new(), 0, None);
        let mut first = std::pin::pin!(cache.report(None));
        assert!(timeout(Duration::from_millis(1), &mut first).await.is_err());
        sleep(SECOND).await;
        assert!(timeout(Duration::from_millis(1), cache.report(None)).await.is_err());
        assert!(first.await.unwrap().complete);
    }

    #[tokio::test(start_paused = true)]
    async fn who_cannot_wait_for_a_slow_cluster_gets_its_last_whole_report_while_that_is_recent() {
        let kafka = Fake::new();
        kafka.edit().slow = [(1, SECOND * 7 / 10), (2, SECOND * 7 / 10)].into();
        let cache = start(&kafka, 5, None);
        assert!(cache.new_or_recent_report(2 * SECOND).await.is_none());
        for (pause, is_served) in [(15, true), (15, true), (90, false), (15, true)] {
            sleep(SECOND * pause).await;
            let began = Instant::now();
            let report = cache.new_or_recent_report(2 * SECOND).await;
            assert_eq!((report.map(|it| it.complete), began.elapsed()), (is_served.then_some(true), 2 * SECOND));
        }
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
        sleep(SECOND * 8 + RETRY * 2).await;
        assert!(cache.report(None).await.unwrap().kafka_up());
    }
}
