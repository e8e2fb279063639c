//! Chooses between the two engines, and replaces the one in use when a credential is rotated.

use std::sync::{Arc, Mutex};

use tokio::time::Instant;

use super::credentials::{Access, kerberos};
use super::{At, Bound, Client, GroupRef, RequestObserver, Result, batched, librdkafka};
use crate::config::{Connection, EngineChoice};
use crate::model::{
    BrokerId, Description, Error, ErrorKind, FirstRecord, Listing, Metadata, Millis, Name, Stamped, TopicAccess,
    TopicCommits, TopicSettings,
};
use crate::sync::lock;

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
}

impl Engine {
    /// Fails only on bad settings. It connects when asked something, and again whenever needed.
    pub fn new(settings: Connection, observer: RequestObserver) -> std::result::Result<Self, String> {
        let access = Self::check(settings)?;
        let running = Running::Batched(batched::Engine::new(&access, &[], Arc::clone(&observer)));
        let mut state = State {
            access,
            librdkafka: false,
            outdated: false,
            brokers: Vec::new(),
            ticket: kerberos::Ticket::default(),
            unreadable: None,
        };
        match need_of_librdkafka(&state.access.settings) {
            Some(reason) => state.use_librdkafka(&reason),
            None => tracing::info!("using the batched engine"),
        }
        Ok(Self { running: Mutex::new(Arc::new(running)), state: state.into(), observer })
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

    async fn renew(&self, state: &mut State, deadline: Instant) -> std::result::Result<(), String> {
        state.follow_rotation();
        if let Some(login) = state.access.settings.kerberos() {
            state.ticket.keep_fresh(login, deadline).await?;
        }
        if state.outdated {
            let (access, observer) = (&state.access, Arc::clone(&self.observer));
            let running = if state.librdkafka {
                Running::Librdkafka(librdkafka::Engine::new(access, &state.brokers, observer)?)
            } else {
                Running::Batched(batched::Engine::new(access, &state.brokers, observer))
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

    /// Files are replaced one at a time, so a set that cannot be used leaves the last good one in force.
    fn follow_rotation(&mut self) {
        match self.access.settings.rotated().and_then(|settings| settings.map(Access::open).transpose()) {
            Ok(None) => self.unreadable = None,
            Ok(Some(access)) => {
                tracing::info!("the credentials have changed; connecting anew");
                (self.access, self.outdated, self.unreadable) = (access, true, None);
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
    async fn metadata(&self, deadline: Instant) -> Result<Metadata> {
        let mut state = self.state.lock().await;
        loop {
            self.renew(&mut state, deadline).await.map_err(|cause| Error::new(ErrorKind::Unreachable, cause))?;
            let may_switch = !state.librdkafka && state.access.settings.engine == EngineChoice::Auto;
            match on_running!(self.metadata(deadline)) {
                Err(error) if error.kind == ErrorKind::Unsupported && may_switch => state.use_librdkafka(&error.detail),
                Err(error) => return Err(error),
                Ok(metadata) => {
                    state.brokers = metadata.brokers.iter().map(|broker| broker.address.clone()).collect();
                    return Ok(metadata);
                }
            }
        }
    }

    forward! {
        list_groups(brokers: &[BrokerId]) -> Listing;
        describe_groups(coordinator: BrokerId, groups: &[GroupRef]) -> Vec<Result<Option<Description>>>;
        commits(coordinator: BrokerId, groups: &[GroupRef]) -> Vec<Result<Vec<TopicCommits>>>;
        offsets(leader: BrokerId, partitions: &[(Name, i32)], bound: Bound) -> Vec<Result<i64>>;
        lookups(leader: BrokerId, times: &[At]) -> Vec<Result<Option<Stamped>>>;
        topic_access(broker: BrokerId, topics: &[Name]) -> Vec<Result<TopicAccess>>;
        topic_settings(broker: BrokerId, topics: &[Name]) -> Vec<Result<TopicSettings>>;
        offsets_retention(broker: BrokerId) -> Result<Millis>;
        first_records(offsets: &[At], byte_limit: u64) -> (Vec<Result<FirstRecord>>, u64);
    }
}
