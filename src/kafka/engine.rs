//! Chooses between the two engines, and replaces the one in use when a credential is rotated.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use super::credentials::{Access, kerberos};
use super::{
    At, Bound, Client, FirstRecords, GroupRef, OFFSET_FETCH_OF_CAPPED_MIN_IN_SYNC, PartitionRef, RecordPlace,
    RequestObserver, Result, batched, librdkafka,
};
use crate::config::{Connection, EngineChoice};
use crate::model::{
    Broker, BrokerId, Description, Error, ErrorKind, Listing, LogDirContents, Metadata, Millis, Name, Stamped, Tier,
    TopicAccess, TopicCommits, TopicSettings, Transaction,
};
use crate::plumbing::blocking::Job;
use crate::plumbing::sync::lock;

/// Files that take longer to read count from the next collection on.
const ROTATION_WAIT: Duration = Duration::from_millis(250);

enum Running {
    Batched(batched::Engine),
    Librdkafka(librdkafka::Engine),
}

pub struct Engine {
    running: Mutex<Arc<Running>>,
    state: tokio::sync::Mutex<State>,
    observer: RequestObserver,
}

struct State {
    access: Arc<Access>,
    librdkafka: bool,
    /// The engine that is running is not the one that should be.
    outdated: bool,
    /// Where a new engine can start from, should the configured servers be gone by then.
    brokers: Vec<String>,
    ticket: kerberos::Ticket,
    unreadable: Option<String>,
    rotation: Job<std::result::Result<Option<Arc<Access>>, String>>,
    start: Job<std::result::Result<librdkafka::Engine, String>>,
}

impl Engine {
    /// Fails only on bad settings. It connects when asked something, and again whenever needed.
    pub fn new(settings: Connection, observer: RequestObserver) -> std::result::Result<Self, String> {
        let mut engine = Self::with_access(Self::check(settings)?, observer);
        let state = engine.state.get_mut();
        match need_of_librdkafka(&state.access.settings) {
            Some(reason) => state.use_librdkafka(&reason),
            None => tracing::info!("using the batched engine"),
        }
        Ok(engine)
    }

    /// For a caller with clients of its own, which wants only [`Self::renewed_access`].
    pub fn for_credentials(settings: Connection) -> std::result::Result<Self, String> {
        Ok(Self::with_access(Access::open(settings)?, Arc::new(|_| ())))
    }

    fn with_access(access: Arc<Access>, observer: RequestObserver) -> Self {
        let running = Running::Batched(batched::Engine::new(&access, &[], Arc::clone(&observer)));
        let state = State {
            access,
            librdkafka: false,
            outdated: false,
            brokers: Vec::new(),
            ticket: kerberos::Ticket::default(),
            unreadable: None,
            rotation: Job::default(),
            start: Job::default(),
        };
        Self { running: Mutex::new(Arc::new(running)), state: state.into(), observer }
    }

    /// Opens the keys, and shows librdkafka its settings if it is to collect. Contacts nothing.
    pub fn check(settings: Connection) -> std::result::Result<Arc<Access>, String> {
        let access = Access::open(settings)?;
        if need_of_librdkafka(&access.settings).is_some() {
            librdkafka::Engine::check(&access)?;
        }
        Ok(access)
    }

    pub async fn access(&self) -> Arc<Access> {
        Arc::clone(&self.state.lock().await.access)
    }

    /// It is another one once a credential has been rotated.
    pub async fn renewed_access(&self, deadline: Instant) -> std::result::Result<Arc<Access>, String> {
        let mut state = self.state.lock().await;
        state.follow_rotation(deadline).await;
        state.keep_ticket_fresh(deadline).await.map(|()| Arc::clone(&state.access))
    }

    /// For a login outside a collection. Without Kerberos it does nothing.
    pub async fn get_ticket(&self, deadline: Instant) -> std::result::Result<(), String> {
        self.state.lock().await.keep_ticket_fresh(deadline).await
    }

    async fn renew(&self, state: &mut State, deadline: Instant) -> std::result::Result<(), String> {
        state.follow_rotation(deadline).await;
        state.keep_ticket_fresh(deadline).await?;
        if state.outdated {
            let (access, brokers, observer) =
                (Arc::clone(&state.access), state.brokers.clone(), Arc::clone(&self.observer));
            let running = if state.librdkafka {
                let started = state.start.run(deadline, move || librdkafka::Engine::new(&access, &brokers, observer));
                Running::Librdkafka(started.await.ok_or("librdkafka is still reading its files")??)
            } else {
                Running::Batched(batched::Engine::new(&access, &brokers, observer))
            };
            let old = std::mem::replace(&mut *lock(&self.running), Arc::new(running));
            // Closing librdkafka waits for its threads.
            tokio::task::spawn_blocking(move || drop(old));
            state.outdated = false;
        }
        Ok(())
    }
}

fn need_of_librdkafka(settings: &Connection) -> Option<String> {
    let chosen = (settings.engine == EngineChoice::Librdkafka).then(|| "--kafka.engine says so".into());
    chosen.or_else(|| settings.need_of_librdkafka())
}

impl State {
    fn use_librdkafka(&mut self, reason: &str) {
        (self.librdkafka, self.outdated) = (true, true);
        tracing::info!(
            "using librdkafka, because {reason}; it cannot see share groups, nor the members of streams groups"
        );
    }

    async fn keep_ticket_fresh(&mut self, deadline: Instant) -> std::result::Result<(), String> {
        match self.access.settings.kerberos() {
            Some(login) => self.ticket.keep_fresh(login, deadline).await,
            None => Ok(()),
        }
    }

    /// Files are replaced one at a time, so a set that cannot be used leaves the last good one in force.
    async fn follow_rotation(&mut self, deadline: Instant) {
        if !self.access.settings.may_rotate() {
            return;
        }
        let access = Arc::clone(&self.access);
        let read = move || access.settings.rotated()?.map(Access::open).transpose();
        let Some(outcome) = self.rotation.run(deadline.min(Instant::now() + ROTATION_WAIT), read).await else { return };
        match outcome {
            Ok(None) => self.unreadable = None,
            Ok(Some(access)) => {
                tracing::info!("the credentials have changed; connecting again");
                (self.access, self.outdated, self.unreadable) = (access, true, None);
                self.start = Job::default();
            }
            Err(cause) if self.unreadable.as_ref() != Some(&cause) => {
                tracing::warn!("keeping the old credentials: {cause}");
                self.unreadable = Some(cause);
            }
            Err(_) => {}
        }
    }
}

macro_rules! on_running {
    ($engine:ident.$name:ident($($argument:ident),*)) => {{
        let running = Arc::clone(&lock(&$engine.running));
        match &*running {
            Running::Batched(engine) => engine.$name($($argument),*).await,
            Running::Librdkafka(engine) => engine.$name($($argument),*).await,
        }
    }};
}

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*) -> $answer:ty;)+) => {$(
        async fn $name(&self, $($argument: $type,)* deadline: Instant) -> $answer {
            on_running!(self.$name($($argument,)* deadline))
        }
    )+};
}

impl Client for Engine {
    /// Every collection starts here, so this is where the engine is brought up to date.
    async fn metadata(&self, from: Option<BrokerId>, deadline: Instant) -> Result<Metadata> {
        let mut state = self.state.lock().await;
        loop {
            self.renew(&mut state, deadline).await.map_err(|cause| Error::new(ErrorKind::Unreachable, cause))?;
            let may_switch = !state.librdkafka && state.access.settings.engine == EngineChoice::Auto;
            match on_running!(self.metadata(from, deadline)) {
                Err(error) if error.kind == ErrorKind::Unsupported && may_switch => state.use_librdkafka(&error.detail),
                Err(error) => return Err(error),
                Ok(metadata) => {
                    state.brokers = metadata.brokers.iter().map(|broker| broker.address.clone()).collect();
                    return Ok(metadata);
                }
            }
        }
    }

    /// librdkafka has no call for this, so the batched engine asks wherever it can log in.
    async fn log_dirs(
        &self,
        broker: &Broker,
        only: Option<&[PartitionRef]>,
        deadline: Instant,
    ) -> Result<Vec<LogDirContents>> {
        let (access, uses_librdkafka) = {
            let state = self.state.lock().await;
            (Arc::clone(&state.access), state.librdkafka)
        };
        if uses_librdkafka && access.settings.need_of_librdkafka().is_none() {
            return batched::Engine::new(&access, &[], Arc::clone(&self.observer))
                .log_dirs(broker, only, deadline)
                .await;
        }
        on_running!(self.log_dirs(broker, only, deadline))
    }

    async fn topic_settings(&self, broker: BrokerId, topics: &[Name], deadline: Instant) -> Vec<Result<TopicSettings>> {
        let mut answers = on_running!(self.topic_settings(broker, topics, deadline));
        let version = match &**lock(&self.running) {
            Running::Batched(engine) => engine.offset_fetch_version(broker),
            Running::Librdkafka(engine) => engine.offset_fetch_version(),
        };
        for settings in answers.iter_mut().flatten() {
            settings.min_in_sync_is_strict =
                version.is_some_and(|version| version < OFFSET_FETCH_OF_CAPPED_MIN_IN_SYNC);
        }
        answers
    }

    forward! {
        broker_ids(broker: BrokerId) -> Result<Vec<BrokerId>>;
        list_groups(brokers: &[BrokerId]) -> Listing;
        describe_groups(coordinator: BrokerId, groups: &[GroupRef]) -> Vec<Result<Option<Description>>>;
        commits(coordinator: BrokerId, groups: &[GroupRef]) -> Vec<Result<Vec<TopicCommits>>>;
        offsets(leader: BrokerId, partitions: &[PartitionRef], bound: Bound) -> Vec<Result<i64>>;
        lookups(leader: BrokerId, tier: Tier, times: &[At], per_request: usize) -> Vec<Result<Option<Stamped>>>;
        topic_access(broker: BrokerId, topics: &[Name]) -> Vec<Result<TopicAccess>>;
        offsets_retention(broker: BrokerId) -> Result<Millis>;
        transactions(coordinator: BrokerId, is_wanted: &(dyn Fn(&str) -> bool + Sync)) -> Result<Vec<Transaction>>;
        first_records(tier: Tier, places: &[RecordPlace], byte_limit: u64) -> FirstRecords;
    }
}
