//! Chooses between the two engines.

use std::sync::{Arc, OnceLock};

use tokio::time::Instant;

use super::{At, Bound, Client, GroupRef, RequestObserver, Result, batched, librdkafka};
use crate::config::{Connection, EngineChoice};
use crate::model::{
    BrokerId, Description, Error, ErrorKind, FirstRecord, Listing, Metadata, Name, Stamped, TopicAccess, TopicCommits,
    TopicSettings,
};

pub struct Engine {
    batched: batched::Engine,
    /// Once set, it answers everything.
    librdkafka: OnceLock<librdkafka::Engine>,
    settings: Connection,
    observer: RequestObserver,
}

impl Engine {
    /// Fails only on bad settings. It connects when asked something, and again whenever needed.
    pub fn new(settings: Connection, observer: RequestObserver) -> std::result::Result<Self, String> {
        let batched = batched::Engine::new(&settings, Arc::clone(&observer));
        let engine = Self { batched, librdkafka: OnceLock::new(), settings, observer };
        match (engine.settings.engine, engine.settings.need_of_librdkafka()) {
            (EngineChoice::Librdkafka, _) => engine.use_librdkafka("--kafka.engine says so")?,
            (_, Some(reason)) => engine.use_librdkafka(&reason)?,
            (_, None) => {
                if engine.settings.tls.is_some() {
                    librdkafka::Engine::check(&engine.settings)?;
                }
                tracing::info!("using the batched engine");
            }
        }
        Ok(engine)
    }

    fn use_librdkafka(&self, reason: &str) -> std::result::Result<(), String> {
        drop(self.librdkafka.set(librdkafka::Engine::new(&self.settings, Arc::clone(&self.observer))?));
        tracing::info!(
            "using librdkafka, because {reason}; it cannot see share groups, nor the members of streams groups"
        );
        Ok(())
    }
}

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*) -> $answer:ty;)+) => {$(
        async fn $name(&self, $($argument: $type,)* deadline: Instant) -> $answer {
            match self.librdkafka.get() {
                Some(engine) => engine.$name($($argument,)* deadline).await,
                None => self.batched.$name($($argument,)* deadline).await,
            }
        }
    )+};
}

impl Client for Engine {
    async fn metadata(&self, deadline: Instant) -> Result<Metadata> {
        loop {
            if let Some(engine) = self.librdkafka.get() {
                return engine.metadata(deadline).await;
            }
            match self.batched.metadata(deadline).await {
                Err(error) if error.kind == ErrorKind::Unsupported && self.settings.engine == EngineChoice::Auto => {
                    self.use_librdkafka(&error.detail).map_err(|cause| Error::new(ErrorKind::Other, cause))?;
                }
                outcome => return outcome,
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
        first_records(offsets: &[At], byte_limit: u64) -> (Vec<Result<FirstRecord>>, u64);
    }
}
