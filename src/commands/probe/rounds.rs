//! Keeps the probe's clients running, and judges once a second.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet, spawn_blocking};
use tokio::time::{Instant, sleep, timeout};

use super::log::Log;
use super::{REQUEST_TIMEOUT, ROUND, Shared, brokers, groups, records};
use crate::kafka::Engine;
use crate::kafka::credentials::Access;
use crate::kafka::librdkafka::Admin;
use crate::model::probe::{Layout, Standing};
use crate::model::{BrokerId, ErrorKind};
use crate::plumbing::sync::lock;

/// Each gets a record every second.
const MOST_PARTITIONS: usize = 1000;
const MOST_REPLICAS: usize = 3;
/// An hour's records are kept, so that a consumer that is late still finds them.
const TOPIC_SETTINGS: [(&str, &str); 3] =
    [("cleanup.policy", "delete"), ("retention.ms", "3600000"), ("segment.ms", "3600000")];
/// The brokers of a cluster that is starting come one after another.
const BROKERS_SETTLE: Duration = Duration::from_secs(8);
const CREATION_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Rounds {
    shared: Arc<Shared>,
    credentials: Engine,
    may_create_topic: bool,
    /// The brokers need a moment to hear of a new topic.
    created_at: Option<Instant>,
    has_seen_topic: bool,
    /// While there is no topic: the brokers, and since when they have been those.
    settling: Option<(Vec<BrokerId>, Instant)>,
    log: Log,
}

/// The clients of one login. A broker serves a connection in order, so a stuck commit must not share one with the
/// question whether the broker answers at all.
struct Clients {
    access: Arc<Access>,
    /// The topic that they have worked with.
    topic_id: Option<u128>,
    asking: Arc<Admin>,
    committing: Arc<Admin>,
    records: JoinHandle<Result<(), String>>,
    /// The tasks of each broker end when its sender is dropped.
    brokers: BTreeMap<BrokerId, watch::Sender<()>>,
    tasks: JoinSet<()>,
    /// The same for the records.
    running: Option<watch::Sender<()>>,
}

impl Rounds {
    pub fn new(shared: Arc<Shared>, credentials: Engine, may_create_topic: bool) -> Self {
        let log = Log::new(shared.topic.clone());
        Self { shared, credentials, may_create_topic, created_at: None, has_seen_topic: false, settling: None, log }
    }

    /// Until it is told to stop, or meets a fault that only a person can mend.
    pub async fn run(mut self, stop: impl Future<Output = ()>) -> Result<(), String> {
        let access = self.credentials.renewed_access(Instant::now() + CREATION_TIMEOUT).await?;
        let mut clients = Clients::start(access, &self.shared).await?;
        let mut stop = pin!(stop);
        let outcome = loop {
            tokio::select! {
                () = &mut stop => break Ok(()),
                outcome = self.round(&mut clients) => if outcome.is_err() { break outcome },
            }
        };
        clients.stop().await;
        if self.has_seen_topic {
            groups::delete_all(&clients.committing).await;
        }
        outcome
    }

    async fn round(&mut self, clients: &mut Clients) -> Result<(), String> {
        if let Some(ended) = (&mut clients.records).now_or_never() {
            return ended.map_err(|error| error.to_string())?;
        }
        let (standings, layout) = self.shared.update(|probe, now| (probe.judge(now), probe.layout().cloned()));
        let is_up = layout.as_ref().is_some_and(|layout| layout.leaders.iter().any(Option::is_some));
        self.shared.metrics.show(is_up, &standings);
        clients.follow(&standings, &self.shared);
        match &layout {
            None => self.find_brokers(&clients.asking).await?,
            Some(layout) => self.check_topic(layout, &clients.asking).await?,
        }
        if is_up {
            self.log.standings(standings);
        }
        self.renew(clients, layout.as_ref()).await?;
        sleep(ROUND).await;
        Ok(())
    }

    async fn find_brokers(&mut self, admin: &Admin) -> Result<(), String> {
        let topic = &self.shared.topic;
        match admin.layout(None, topic, Instant::now() + REQUEST_TIMEOUT).await {
            Ok(layout) => self.shared.update(|probe, now| probe.learn_brokers(&layout.brokers, now)),
            Err(error) if error.kind == ErrorKind::Denied => {
                return Err(format!("this login may not describe {topic}; it needs Read and Write on that topic"));
            }
            Err(error) => {
                self.log.cannot_probe("no broker answers", &admin.connection_error().unwrap_or(error.to_string()))
            }
        }
        Ok(())
    }

    async fn check_topic(&mut self, Layout { brokers, leaders, .. }: &Layout, admin: &Admin) -> Result<(), String> {
        let topic = &self.shared.topic;
        self.settling.take_if(|(known, _)| known != brokers || !leaders.is_empty());
        match leaders.len() {
            0 if self.created_at.is_some_and(|at| at.elapsed() < CREATION_TIMEOUT) => {}
            0 if self.may_create_topic => {
                if self.settling.get_or_insert_with(|| (brokers.clone(), Instant::now())).1.elapsed() < BROKERS_SETTLE {
                    return Ok(());
                }
                let replicas = |first: usize| brokers.iter().cycle().skip(first).take(brokers.len().min(MOST_REPLICAS));
                let replicas = (0..brokers.len()).map(|first| replicas(first).copied().collect()).collect();
                let created = admin.create_topic(topic, replicas, &TOPIC_SETTINGS, Instant::now() + CREATION_TIMEOUT);
                created.await.map_err(|error| {
                    format!("cannot create {topic}: {error}; create it yourself, with a partition for each broker")
                })?;
                self.created_at = Some(Instant::now());
                tracing::info!("created {topic}, with a partition for each of the brokers {brokers:?}");
            }
            0 if self.has_seen_topic => self.log.cannot_probe("the topic is gone", "create it again"),
            0 => return Err(format!("there is no topic {topic:?}; add --create-topic, or create it yourself")),
            count if count > MOST_PARTITIONS => {
                return Err(format!(
                    "{topic} has over {MOST_PARTITIONS} partitions; the probe needs one for each broker"
                ));
            }
            _ => self.has_seen_topic = true,
        }
        Ok(())
    }

    /// Clients that knew a deleted topic take the leaders of its successor for out of date.
    async fn renew(&mut self, clients: &mut Clients, layout: Option<&Layout>) -> Result<(), String> {
        let topic_id = layout.map_or(clients.topic_id, |it| (!it.leaders.is_empty()).then_some(it.topic_id));
        let is_topic_gone = std::mem::replace(&mut clients.topic_id, topic_id).is_some_and(|old| Some(old) != topic_id);
        let access = self.credentials.renewed_access(Instant::now() + REQUEST_TIMEOUT).await;
        let access = access.inspect_err(|cause| self.log.cannot_probe(Log::LOGIN, cause));
        let access = access.unwrap_or_else(|_| Arc::clone(&clients.access));
        if is_topic_gone || !Arc::ptr_eq(&access, &clients.access) {
            clients.stop().await;
            self.shared.update(|probe, now| probe.start_anew(now));
            lock(&self.shared.positions).clear();
            let old = std::mem::replace(clients, Clients::start(access, &self.shared).await?);
            // Closing librdkafka waits for its threads.
            spawn_blocking(move || drop(old));
        }
        Ok(())
    }
}

impl Clients {
    async fn start(access: Arc<Access>, shared: &Arc<Shared>) -> Result<Self, String> {
        let login = Arc::clone(&access);
        let admins = spawn_blocking(move || Ok::<_, String>([Admin::new(&login)?, Admin::new(&login)?].map(Arc::new)));
        let [asking, committing] = admins.await.map_err(|error| error.to_string())??;
        let (running, stop) = watch::channel(());
        let (login, shared) = (Arc::clone(&access), Arc::clone(shared));
        let records = spawn_blocking(move || records::run(&login, &shared, || stop.has_changed().is_err()));
        Ok(Self {
            access,
            topic_id: None,
            asking,
            committing,
            records,
            brokers: BTreeMap::new(),
            tasks: JoinSet::new(),
            running: Some(running),
        })
    }

    /// Each broker goes at its own pace, so a slow one holds up no other.
    fn follow(&mut self, standings: &[Standing], shared: &Arc<Shared>) {
        self.brokers.retain(|&id, _| standings.iter().any(|standing| standing.broker == id));
        while self.tasks.try_join_next().is_some() {}
        for &Standing { broker, .. } in standings {
            self.brokers.entry(broker).or_insert_with(|| {
                let (running, stop) = watch::channel(());
                self.tasks.spawn(brokers::keep_asking(
                    broker,
                    Arc::clone(&self.asking),
                    Arc::clone(shared),
                    stop.clone(),
                ));
                self.tasks.spawn(groups::keep_committing(
                    broker,
                    Arc::clone(&self.committing),
                    Arc::clone(shared),
                    stop,
                ));
                running
            });
        }
    }

    /// A commit that is under way could bring a deleted group back, so it is waited for.
    async fn stop(&mut self) {
        self.running = None;
        self.brokers.clear();
        drop(timeout(REQUEST_TIMEOUT, std::mem::take(&mut self.tasks).join_all()).await);
    }
}
