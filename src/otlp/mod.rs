//! Pushes the metrics with OTLP, on a thread of its own, so that no receiver can hold up anything else.

mod delivery;
mod send;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::runtime::Handle;
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep_until, timeout};

use self::delivery::{Delivery, Limits};
use crate::collect::{Cluster, Clusters, wall_clock};
use crate::config::Otlp;
use crate::export::metrics::otlp::Encoder;
use crate::export::metrics::{ClusterView, Selection};

/// For saying that all series have gone.
const LAST_PUSH: Duration = Duration::from_secs(5);

pub struct Pusher {
    stop: watch::Sender<()>,
    done: oneshot::Receiver<()>,
}

/// Lets the thread wait for anything, until it is told to stop.
#[derive(Clone)]
struct Waiter {
    runtime: Handle,
    stop: watch::Receiver<()>,
}

impl Waiter {
    fn wait_for<T>(&mut self, future: impl Future<Output = T>) -> Option<T> {
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                _ = self.stop.changed() => None,
                outcome = future => Some(outcome),
            }
        })
    }

    fn wait_until(&mut self, time: Instant) -> Option<()> {
        self.wait_for(async { sleep_until(time).await })
    }
}

impl Pusher {
    /// `instance` tells this process from its replicas.
    pub fn start(
        settings: Otlp,
        instance: String,
        families: Arc<Selection>,
        clusters: Clusters,
    ) -> Result<Self, String> {
        tracing::info!("pushing to {} every {}", settings.endpoint.url, humantime::format_duration(settings.interval));
        let mut resource = settings.resource.clone();
        resource.entry("service.instance.id".into()).or_insert(instance);
        let encoder = Encoder::new(families, settings.names, resource, wall_clock());
        let ((stop, stopped), (finished, done)) = (watch::channel(()), oneshot::channel());
        let waiter = Waiter { runtime: Handle::current(), stop: stopped };
        let delivery = Delivery::new(settings, waiter.clone()).map_err(|error| error.to_string())?;
        let work = move || {
            run(encoder, delivery, &clusters, waiter);
            _ = finished.send(());
        };
        std::thread::Builder::new().name("pushing".into()).spawn(work).map_err(|it| format!("cannot start: {it}"))?;
        Ok(Self { stop, done })
    }

    pub async fn finish(self) {
        drop(self.stop);
        drop(timeout(LAST_PUSH, self.done).await);
    }
}

fn run(mut encoder: Encoder, mut delivery: Delivery, clusters: &Clusters, mut waiter: Waiter) {
    let (interval, push_timeout) = (delivery.settings().interval, delivery.settings().push_timeout);
    let mut due = Instant::now();
    while waiter.wait_until(due.max(delivery.not_before)).is_some() {
        // A push that is late is not made up for.
        due = if due.elapsed() < interval / 2 { due } else { Instant::now() } + interval;
        let view = async |cluster: &Cluster| (cluster.name.clone(), ClusterView::of(cluster, None).await);
        let Some(views) = waiter.wait_for(join_all(clusters.get().iter().map(view))) else { break };
        let limits = Limits { retries_until: due, deadline: Instant::now() + push_timeout };
        let fate = encoder.push(&views, wall_clock(), &mut |request| delivery.deliver(request, limits));
        delivery.end_push(fate);
    }
    let now = Instant::now();
    if now >= delivery.not_before {
        let limits = Limits { retries_until: now, deadline: now + LAST_PUSH };
        encoder.withdraw(wall_clock(), &mut |request| delivery.deliver(request, limits));
    }
}
