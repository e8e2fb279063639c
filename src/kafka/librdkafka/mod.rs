//! The engine on librdkafka. Its submodules hold all of the project's unsafe code.

#![allow(unsafe_code)]

mod census;
mod commits;
mod ffi;
mod groups;
mod handle;
mod hooks;
mod metadata;
mod offsets;
mod properties;

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::{join, join_all};
use futures_util::{StreamExt, stream};
use tokio::time::Instant;

use self::handle::Handle;
pub use self::hooks::prepare_process;
use super::{Bound, Client, ListedGroup, Listing, Metadata, RequestObserver, Result};
use crate::config::Connection;
use crate::model::{BrokerId, Description, Name, TopicCommits};

/// Requests about single groups in flight to one broker. librdkafka's timers are linear in those waiting.
const GROUP_WINDOW: usize = 128;

/// Partitions in one ListOffsets call, whose cost in librdkafka is quadratic.
const OFFSETS_CHUNK: usize = 250;

pub struct Engine {
    handle: Arc<Handle>,
    metadata: metadata::Fetcher,
}

impl Engine {
    /// Fails only on bad settings. It connects in the background, and again whenever needed.
    pub fn new(connection: &Connection, observer: RequestObserver) -> std::result::Result<Self, String> {
        let handle = Handle::new(connection, properties::to_connect(connection), observer)?;
        Ok(Self { handle, metadata: metadata::Fetcher::default() })
    }

    /// Has librdkafka load the settings, certificates and keys without contacting anything.
    pub fn check(connection: &Connection) -> std::result::Result<(), String> {
        Handle::new(connection, properties::to_check(connection), Box::new(|_| ())).map(drop)
    }
}

impl Client for Engine {
    async fn metadata(&self, deadline: Instant) -> Result<Metadata> {
        self.metadata.fetch(&self.handle, deadline).await
    }

    /// Neither of librdkafka's two listings is enough. The newer has types and an error per broker, but hides all
    /// but consumer groups. The census has every group with its members, but calls KIP-848 groups dead.
    async fn list_groups(&self, brokers: &[BrokerId], deadline: Instant) -> Listing {
        let per_broker = join_all(brokers.iter().map(|&broker| groups::list(&self.handle, broker, deadline)));
        let (per_broker, (census, census_error)) = join(per_broker, census::take(&self.handle, deadline)).await;

        let mut found: HashMap<(BrokerId, Name), Option<Description>> =
            census.into_iter().map(|group| ((group.coordinator, group.name), group.description)).collect();
        let mut errors = Vec::new();
        for (&broker, listed) in brokers.iter().zip(per_broker) {
            match listed {
                Ok(listed) => {
                    for (name, description) in listed {
                        let entry = found.entry((broker, name)).or_default();
                        *entry = entry.take().or(description);
                    }
                }
                Err(error) => errors.push((Some(broker), error)),
            }
        }
        if errors.is_empty() {
            errors.extend(census_error.map(|error| (None, error)));
        }
        let groups =
            found.into_iter().map(|((coordinator, name), description)| ListedGroup { name, coordinator, description });
        Listing { groups: groups.collect(), errors }
    }

    async fn describe_groups(
        &self,
        coordinator: BrokerId,
        names: &[Name],
        deadline: Instant,
    ) -> Vec<Result<Option<Description>>> {
        windowed(names, |name| groups::describe(&self.handle, coordinator, name, deadline)).await
    }

    async fn commits(
        &self,
        coordinator: BrokerId,
        names: &[Name],
        deadline: Instant,
    ) -> Vec<Result<Vec<TopicCommits>>> {
        windowed(names, |name| commits::fetch(&self.handle, coordinator, name, deadline)).await
    }

    async fn offsets(
        &self,
        leader: BrokerId,
        partitions: &[(Name, i32)],
        bound: Bound,
        deadline: Instant,
    ) -> Vec<Result<i64>> {
        let chunks = partitions.chunks(OFFSETS_CHUNK);
        join_all(chunks.map(|chunk| offsets::list(&self.handle, leader, chunk, bound, deadline))).await.concat()
    }
}

async fn windowed<F: Future>(names: &[Name], ask: impl Fn(Name) -> F) -> Vec<F::Output> {
    stream::iter(names.to_vec()).map(ask).buffered(GROUP_WINDOW).collect().await
}
