//! `lagscope probe`: writes, reads and commits all the time, and names the broker that fails.

mod brokers;
mod groups;
mod log;
mod records;
mod rounds;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clap::Args;
use futures_util::future::join;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::time::Instant;

use self::rounds::Rounds;
use super::Outcome;
use super::session::Target;
use crate::assess::probe::Probe;
use crate::config::{GoDuration, Settings, TopicName};
use crate::export::probe::ProbeMetrics;
use crate::http;
use crate::kafka::Engine;
use crate::model::{Millis, Moment, Name};
use crate::plumbing::sync::lock;
use crate::plumbing::{open_files, signals};

/// Between two records to a partition, two commits to a broker, and two questions about the leaders.
const ROUND: Duration = Duration::from_secs(1);
/// For a question or a commit. Several must fit into the time that it takes to name a broker.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
const LIMITS: RangeInclusive<Duration> = Duration::from_millis(10)..=Duration::from_secs(60);

#[derive(Args, Debug)]
pub struct Options {
    /// A topic of its own, with a partition led by each broker
    #[arg(long, value_name = "TOPIC")]
    topic: TopicName,
    /// Create the topic if it does not exist. One that exists is never changed
    #[arg(long)]
    create_topic: bool,
    /// A write, a read or a commit that takes longer is late
    #[arg(long, value_name = "DURATION", default_value = "1s")]
    late_after: GoDuration,
    #[command(flatten)]
    target: Target,
}

/// What the probe's tasks have in common.
struct Shared {
    topic: Name,
    late_after: Duration,
    began: Instant,
    probe: Mutex<Probe>,
    /// For each partition, the offset after our last record. That is what is committed.
    positions: Mutex<BTreeMap<i32, i64>>,
    metrics: Arc<ProbeMetrics>,
}

impl Shared {
    fn now(&self) -> Moment {
        Moment(self.began.elapsed().as_millis() as Millis)
    }

    /// For a request that is sent now. An answer that is not late must have time to come.
    fn deadline(&self) -> Instant {
        Instant::now() + REQUEST_TIMEOUT.max(self.late_after)
    }

    fn update<T>(&self, change: impl FnOnce(&mut Probe, Moment) -> T) -> T {
        let mut probe = lock(&self.probe);
        let result = change(&mut probe, self.now());
        probe.take_outcomes().into_iter().for_each(|(broker, outcome)| self.metrics.count(broker, outcome));
        result
    }
}

pub async fn run(options: Options, mut settings: Settings) -> Outcome {
    let Options { topic: TopicName(topic), create_topic, late_after: GoDuration(late_after), target } = options;
    if !LIMITS.contains(&late_after) {
        return Err("--late-after must be between 10ms and 1m".into());
    }
    if topic.starts_with("__") {
        return Err(format!("{topic} is one of Kafka's own topics; give the probe another"));
    }
    let cluster = target.choose(&mut settings)?;
    let metrics = Arc::new(ProbeMetrics::new(cluster.labels).map_err(|error| error.to_string())?);
    let shared = Arc::new(Shared {
        topic,
        late_after,
        began: Instant::now(),
        probe: Mutex::new(Probe::new(late_after.as_millis() as Millis)),
        positions: Mutex::default(),
        metrics: Arc::clone(&metrics),
    });
    let rounds = Rounds::new(shared, Engine::for_credentials(cluster.connection)?, create_topic);

    let Settings { mut limits, telemetry_path, .. } = settings;
    limits.connections = open_files::connections_allowed(limits.connections);
    let (auth, stop) = (http::Auth::new(settings.web_access, None)?, signals::stop()?);
    let (listener, address) = http::listen(&settings.listen_address).await?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "serving {}://{address}{telemetry_path}", auth.scheme());
    let server = http::Server {
        routes: http::ProbeRoutes { telemetry_path, metrics },
        auth,
        limits,
        answer_time: ROUND,
        answering: Handle::current(),
        memory: http::MemoryLimit::default(),
    };
    let (running, ended) = oneshot::channel::<()>();
    let probing = async move {
        let _running = running;
        rounds.run(stop).await
    };
    join(probing, http::serve(listener, server, async { drop(ended.await) })).await.0.map(|()| 0)
}
