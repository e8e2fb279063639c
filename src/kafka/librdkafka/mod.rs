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
mod records;
mod topics;

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::{join, join_all};
use futures_util::{StreamExt, stream};
use tokio::time::Instant;

use self::handle::Handle;
pub use self::hooks::prepare_process;
use super::{At, Bound, Client, ListedGroup, Listing, Metadata, RequestObserver, Result};
use crate::config::Connection;
use crate::model::{
    BrokerId, Description, ErrorKind, FirstRecord, Name, Stamped, TopicAccess, TopicCommits, TopicSettings,
};

/// Requests about single groups in flight to one broker. librdkafka's timers are linear in those waiting.
const GROUP_WINDOW: usize = 128;

/// Partitions or topics in one call, whose cost in librdkafka is quadratic.
const CHUNK: usize = 250;

pub struct Engine {
    handle: Arc<Handle>,
    /// For all that may be slow.
    probe: Arc<Handle>,
    metadata: metadata::Fetcher,
}

impl Engine {
    /// Fails only on bad settings. It connects in the background, and again whenever needed.
    pub fn new(connection: &Connection, observer: RequestObserver) -> std::result::Result<Self, String> {
        let handle = Handle::new(connection, properties::to_connect(connection), Arc::clone(&observer))?;
        let probe = Handle::new(connection, properties::to_probe(connection), observer)?;
        Ok(Self { handle, probe, metadata: metadata::Fetcher::default() })
    }

    /// librdkafka does not renew its map of the cluster when an admin call fails for want of it.
    fn refresh_probe_after<T>(&self, answers: &[Result<T>]) {
        let lost = |answer: &Result<T>| answer.as_ref().is_err_and(|error| error.kind != ErrorKind::Denied);
        let stale = answers.iter().any(|answer| answer.as_ref().is_err_and(|error| error.kind == ErrorKind::Moved));
        if stale || !answers.is_empty() && answers.iter().all(lost) {
            metadata::refresh_in_background(&self.probe);
        }
    }

    /// Has librdkafka load the settings, certificates and keys without contacting anything.
    pub fn check(connection: &Connection) -> std::result::Result<(), String> {
        Handle::new(connection, properties::to_check(connection), Arc::new(|_| ())).map(drop)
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
        let questions = bound.questions(partitions);
        let ask = |chunk| offsets::list(&self.handle, leader, chunk, bound == Bound::Stable, deadline);
        chunked(&questions, ask).await.into_iter().map(Bound::offset).collect()
    }

    async fn lookups(&self, leader: BrokerId, times: &[At], deadline: Instant) -> Vec<Result<Option<Stamped>>> {
        let answers = chunked(times, |chunk| offsets::list(&self.probe, leader, chunk, false, deadline)).await;
        self.refresh_probe_after(&answers);
        answers
    }

    /// Asked through the probe, which thereby learns the present leaders of the topics that it is about to search.
    async fn topic_access(&self, broker: BrokerId, names: &[Name], deadline: Instant) -> Vec<Result<TopicAccess>> {
        let answers = chunked(names, |chunk| topics::access(&self.probe, broker, chunk, deadline)).await;
        self.refresh_probe_after(&answers);
        answers
    }

    async fn topic_settings(&self, broker: BrokerId, names: &[Name], deadline: Instant) -> Vec<Result<TopicSettings>> {
        chunked(names, |chunk| topics::settings(&self.handle, broker, chunk, deadline)).await
    }

    async fn first_records(
        &self,
        places: &[At],
        byte_limit: u64,
        deadline: Instant,
    ) -> (Vec<Result<FirstRecord>>, u64) {
        let (before, owned) = (self.probe.fetched_bytes(), places.to_vec());
        let read = move |probe: &Handle, timeout_ms| records::first_records(probe, &owned, byte_limit, timeout_ms);
        let answers = self.probe.blocking(deadline, read).await.unwrap_or_else(|error| vec![Err(error); places.len()]);
        (answers, self.probe.fetched_bytes() - before)
    }
}

async fn chunked<'a, Q, T, F: Future<Output = Vec<T>>>(questions: &'a [Q], ask: impl Fn(&'a [Q]) -> F) -> Vec<T> {
    join_all(questions.chunks(CHUNK).map(ask)).await.into_iter().flatten().collect()
}

async fn windowed<F: Future>(names: &[Name], ask: impl Fn(Name) -> F) -> Vec<F::Output> {
    stream::iter(names.to_vec()).map(ask).buffered(GROUP_WINDOW).collect().await
}
