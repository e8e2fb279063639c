//! Tries a request again where the specification allows it, and tells how pushes go.

use std::time::Duration;

use prometheus::{IntCounter, register_int_counter};
use tokio::time::Instant;

use super::Waiter;
use super::send::{Refusal, Sender};
use crate::config::Otlp;
use crate::export::metrics::otlp::Fate;

const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(16);
/// While the same kind of trouble goes on.
const LOG_EVERY: Duration = Duration::from_secs(600);

#[derive(Clone, Copy)]
pub struct Limits {
    /// The next push has newer values.
    pub retries_until: Instant,
    pub deadline: Instant,
}

pub struct Delivery {
    sender: Sender,
    waiter: Waiter,
    /// The receiver has asked to be left alone until then.
    pub not_before: Instant,
    /// In the push under way.
    trouble: Option<String>,
    /// The last push had trouble. This is when it was logged, and its fate then.
    logged: Option<(Instant, Fate)>,
    pushes: IntCounter,
    failed_pushes: IntCounter,
    retries: IntCounter,
    rejected_points: IntCounter,
}

impl Delivery {
    pub fn new(settings: Otlp, waiter: Waiter) -> prometheus::Result<Self> {
        Ok(Self {
            sender: Sender::new(settings),
            waiter,
            not_before: Instant::now(),
            trouble: None,
            logged: None,
            pushes: register_int_counter!("lagscope_otlp_pushes_total", "Pushes that have ended, well or badly.")?,
            failed_pushes: register_int_counter!(
                "lagscope_otlp_failed_pushes_total",
                "Pushes of which a request was not taken."
            )?,
            retries: register_int_counter!("lagscope_otlp_retries_total", "Requests that were sent again.")?,
            rejected_points: register_int_counter!(
                "lagscope_otlp_rejected_points_total",
                "Points that the receiver left out of requests that it took."
            )?,
        })
    }

    pub fn settings(&self) -> &Otlp {
        &self.sender.settings
    }

    pub fn deliver(&mut self, request: &[u8], limits: Limits) -> Fate {
        let mut backoff = FIRST_BACKOFF;
        loop {
            let Err(refusal) = self.attempt(request, limits.deadline) else { return Fate::Taken };
            let now = Instant::now();
            self.not_before = now + refusal.retry_after.unwrap_or_default();
            let next = self.not_before.max(now + backoff.mul_f64(0.5 + fastrand::f64()));
            let may_retry = refusal.may_retry && next < limits.retries_until.min(limits.deadline);
            if !may_retry || self.waiter.wait_until(next).is_none() {
                let pause =
                    refusal.retry_after.map(|it| format!(". It asks for no push in the next {} s", it.as_secs()));
                self.trouble = Some(refusal.cause + &pause.unwrap_or_default());
                return refusal.fate;
            }
            tracing::debug!("trying an OTLP request again: {}", refusal.cause);
            self.retries.inc();
            backoff = LONGEST_BACKOFF.min(2 * backoff);
        }
    }

    fn attempt(&mut self, request: &[u8], deadline: Instant) -> Result<(), Refusal> {
        let left = deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            let cause = "the push takes too long; raise OTEL_METRIC_EXPORT_TIMEOUT, or set --metrics.detail=trouble";
            return Err(Refusal::for_good(cause.into()));
        }
        let partial = self.sender.send(request, left.min(self.settings().request_timeout))?;
        let rejected = partial.rejected_data_points.max(0).unsigned_abs();
        self.rejected_points.inc_by(rejected);
        if rejected > 0 || !partial.error_message.is_empty() {
            self.trouble
                .get_or_insert(format!("it left out {rejected} points of a request: {}", partial.error_message));
        }
        Ok(())
    }

    pub fn end_push(&mut self, fate: Fate) {
        self.pushes.inc();
        self.failed_pushes.inc_by((fate != Fate::Taken).into());
        let url = &self.sender.settings.endpoint.url;
        match (self.trouble.take(), self.logged) {
            (None, None) => {}
            (None, Some(_)) => {
                self.logged = None;
                tracing::info!("{url} takes the pushes again");
            }
            (Some(_), Some((at, logged))) if logged == fate && at.elapsed() < LOG_EVERY => {}
            (Some(cause), _) => {
                self.logged = Some((Instant::now(), fate));
                tracing::warn!("the push to {url} did not arrive whole: {cause}");
            }
        }
    }
}
