//! The clusters that are watched, as the rest of the process sees them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tracing::{Instrument, Span};

use super::asked_topics::AskedTopics;
use super::collector::{Collector, Reconfiguration};
use super::outlines::Published;
use super::task::{Observer, Stop, Task};
use super::{Cache, Counters};
use crate::assess::Ceilings;
use crate::config::{self, Connection, Effort, Scope, Timing};
use crate::kafka::Engine;
use crate::peers::Peers;
use crate::plumbing::sync::lock;
use crate::sources::{Pool, Sources};

#[derive(Clone)]
pub struct Cluster {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub connection: Connection,
    pub cache: Cache,
    pub counters: Counters,
    pub scope: Arc<Scope>,
    pub asked_topics: AskedTopics,
    /// For the other shards.
    pub outline: Published,
    /// What autoscalers have been told.
    pub ceilings: Arc<Mutex<Ceilings>>,
    reconfigurations: mpsc::UnboundedSender<Reconfiguration<Engine>>,
    stops: mpsc::UnboundedSender<Stop>,
}

/// Settings that are known to work, and have not taken effect yet. So a reload changes all clusters or none.
pub struct Prepared {
    settings: config::Cluster,
    change: Change,
}

enum Change {
    Start(Box<Collector<Engine>>),
    Reconfigure(Box<Cluster>, Option<Box<Engine>>, Sources),
}

/// At the highest level, so that the name is on the cluster's lines whatever the log level.
fn span(name: &str) -> Span {
    tracing::error_span!("watching", cluster = name)
}

impl Prepared {
    /// Fails only on bad settings, never because Kafka is down. `running` is the cluster of that name, if there is one.
    pub fn new(
        settings: config::Cluster,
        running: Option<&Cluster>,
        pool: &Pool,
        effort: Effort,
    ) -> Result<Self, String> {
        let _span = span(&settings.name).entered();
        let sources = pool.sources_of(&settings);
        let change = match running {
            None => Change::Start(Box::new(Collector::start_with(settings.clone(), sources, effort)?)),
            Some(running) => {
                running.connection.refuse_weaker(&settings.connection)?;
                let new_engine =
                    || Engine::new(settings.connection.clone(), running.counters.request_observer()).map(Box::new);
                let engine = (!running.connection.is_like(&settings.connection)).then(new_engine).transpose()?;
                Change::Reconfigure(Box::new(running.clone()), engine, sources)
            }
        };
        Ok(Self { settings, change })
    }

    pub fn apply<O: Observer>(
        self,
        timing: Timing,
        peers: Option<&Peers>,
        runtime: &Handle,
        observer: impl FnOnce(&str) -> O,
    ) -> Cluster {
        let config::Cluster { name, labels, connection, scope, rules, .. } = self.settings;
        let shared_scope = Arc::new(scope.clone());
        match self.change {
            Change::Reconfigure(running, engine, sources) => {
                running.cache.invalidate();
                drop(running.reconfigurations.send(Reconfiguration {
                    client: engine.map(|engine| *engine),
                    sources,
                    scope,
                    rules,
                }));
                Cluster { labels, connection, scope: shared_scope, ..*running }
            }
            Change::Start(mut collector) => {
                let outline = peers.map(|peers| collector.join(peers, &name)).unwrap_or_default();
                let ((reconfigurations, inbox), (stops, stop_inbox)) =
                    (mpsc::unbounded_channel(), mpsc::unbounded_channel());
                let (cache, counters) = (Cache::new(timing), collector.counters.clone());
                let asked_topics = collector.asked_topics.clone();
                let task = Task {
                    cache: cache.clone(),
                    collector: *collector,
                    observer: observer(&name),
                    reconfigurations: inbox,
                };
                runtime.spawn(task.run(stop_inbox).instrument(span(&name)));
                Cluster {
                    name,
                    labels,
                    connection,
                    cache,
                    counters,
                    scope: shared_scope,
                    asked_topics,
                    outline,
                    ceilings: Arc::default(),
                    reconfigurations,
                    stops,
                }
            }
        }
    }
}

impl Cluster {
    /// False if its task has ended, which only a bug can cause while it is watched.
    pub fn is_collecting(&self) -> bool {
        !self.stops.is_closed()
    }

    /// Tells it at once. The future ends when its observer has finished.
    pub fn stop(&self, is_removed: bool) -> impl Future<Output = ()> + use<> {
        let (done, stopped) = oneshot::channel();
        drop(self.stops.send(Stop { is_removed, done }));
        async { drop(stopped.await) }
    }
}

/// The present list, which a reload replaces.
#[derive(Clone, Default)]
pub struct Clusters(Arc<Mutex<Arc<[Cluster]>>>);

impl Clusters {
    pub fn get(&self) -> Arc<[Cluster]> {
        Arc::clone(&lock(&self.0))
    }

    pub fn set(&self, clusters: Vec<Cluster>) {
        *lock(&self.0) = clusters.into();
    }
}
