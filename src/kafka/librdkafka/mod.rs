//! The engine on librdkafka. Its submodules hold all of the project's unsafe code.

#![allow(unsafe_code)]

mod admin;
mod classic_groups;
mod commits;
mod ffi;
mod groups;
mod handle;
mod hooks;
mod layout;
mod metadata;
mod offsets;
mod properties;
mod records;
mod slow;
mod tail;
mod token;
mod topics;
pub mod traffic;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::future::{join, join_all};
use futures_util::{StreamExt, stream};
use tokio::time::Instant;

pub use self::admin::Admin;
use self::handle::Handle;
pub use self::hooks::prepare_process;
use self::slow::SlowClients;
pub use self::tail::{KeyedRecord, Tail};
use super::credentials::Access;
use super::{
    At, Bound, Client, FirstRecords, GroupRef, OffsetQuery, PartitionRef, RecordPlace, RequestObserver, Result,
};
use crate::model::{
    Broker, BrokerId, Description, Error, ErrorKind, ListedGroup, Listing, LogDirContents, Metadata, Millis, Name,
    Stamped, Tier, TopicAccess, TopicCommits, TopicSettings,
};

/// Requests about single groups in flight to one broker. librdkafka's timers are linear in those waiting.
const GROUP_WINDOW: usize = 128;

/// Partitions or topics in one call, whose cost in librdkafka is quadratic.
const CHUNK: usize = 250;

pub struct Engine {
    handle: Arc<Handle>,
    slow: SlowClients,
    metadata: metadata::Fetcher,
}

impl Engine {
    /// Fails only on bad settings. It connects in the background, and again whenever needed.
    pub fn new(access: &Arc<Access>, known: &[String], observer: RequestObserver) -> std::result::Result<Self, String> {
        let handle = Handle::new(access, properties::to_connect(access, known), Arc::clone(&observer))?;
        let slow = SlowClients::new(access, known, observer);
        Ok(Self { handle, slow, metadata: metadata::Fetcher::default() })
    }

    /// Asks through a slow client. librdkafka does not renew its map of the cluster when an admin call fails for want
    /// of it, so that is done here.
    async fn ask_slowly<'a, Q, T: Clone, F: Future<Output = Vec<Result<T>>>>(
        &self,
        tier: Tier,
        questions: &'a [Q],
        size: usize,
        deadline: Instant,
        ask: impl Fn(Arc<Handle>, &'a [Q]) -> F,
    ) -> Vec<Result<T>> {
        let handle = match self.slow.handle(tier, deadline).await {
            Ok(handle) => handle,
            Err(error) => return vec![Err(error); questions.len()],
        };
        let answers = chunked(questions, size, |chunk| ask(Arc::clone(&handle), chunk)).await;
        let lost = |answer: &Result<T>| answer.as_ref().is_err_and(|error| error.kind != ErrorKind::Denied);
        let stale = answers.iter().any(|answer| answer.as_ref().is_err_and(|error| error.kind == ErrorKind::Moved));
        if stale || !answers.is_empty() && answers.iter().all(lost) {
            metadata::refresh_in_background(&handle);
        }
        answers
    }

    /// The one that librdkafka last sent, which is the newest that the broker speaks too. `None` before the first.
    pub fn offset_fetch_version(&self) -> Option<i16> {
        Some(self.handle.hooks().offset_fetch_version.load(Ordering::Relaxed)).filter(|&version| version >= 0)
    }

    /// Has librdkafka load the settings, certificates and keys without contacting anything.
    pub fn check(access: &Access) -> std::result::Result<(), String> {
        Handle::new(access, properties::to_check(access), Arc::new(|_| ())).map(drop)
    }
}

impl Client for Engine {
    async fn metadata(&self, from: Option<BrokerId>, deadline: Instant) -> Result<Metadata> {
        self.metadata.fetch(&self.handle, from, deadline).await
    }

    async fn broker_ids(&self, broker: BrokerId, deadline: Instant) -> Result<Vec<BrokerId>> {
        metadata::broker_ids(&self.handle, broker, deadline).await
    }

    /// Neither of librdkafka's two listings is enough. The newer has types and an error per broker, but hides all
    /// but consumer groups. The list of classic groups has every group with its members, but calls KIP-848 groups dead.
    async fn list_groups(&self, brokers: &[BrokerId], deadline: Instant) -> Listing {
        let per_broker = join_all(brokers.iter().map(|&broker| groups::list(&self.handle, broker, deadline)));
        let (per_broker, (classic, classic_error)) =
            join(per_broker, classic_groups::describe_all(&self.handle, deadline)).await;

        let mut found: HashMap<(BrokerId, Name), Option<Description>> =
            classic.into_iter().map(|group| ((group.coordinator, group.name), group.description)).collect();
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
            errors.extend(classic_error.map(|error| (None, error)));
        }
        let groups = found.into_iter().map(|((coordinator, name), description)| ListedGroup {
            name,
            coordinator,
            group_type: None,
            description,
        });
        Listing { groups: groups.collect(), errors }
    }

    async fn describe_groups(
        &self,
        coordinator: BrokerId,
        names: &[GroupRef],
        deadline: Instant,
    ) -> Vec<Result<Option<Description>>> {
        windowed(names, |name| groups::describe(&self.handle, coordinator, name, deadline)).await
    }

    async fn commits(
        &self,
        coordinator: BrokerId,
        names: &[GroupRef],
        deadline: Instant,
    ) -> Vec<Result<Vec<TopicCommits>>> {
        windowed(names, |name| commits::fetch(&self.handle, coordinator, name, deadline)).await
    }

    async fn offsets(
        &self,
        leader: BrokerId,
        partitions: &[PartitionRef],
        bound: Bound,
        deadline: Instant,
    ) -> Vec<Result<i64>> {
        if bound == Bound::LocalStart {
            return vec![Err(Error::new(ErrorKind::Unsupported, "librdkafka cannot ask for it")); partitions.len()];
        }
        let questions = bound.queries(partitions);
        let ask = |chunk| offsets::list(&self.handle, leader, chunk, bound == Bound::Stable, deadline);
        chunked(&questions, CHUNK, ask).await.into_iter().map(Bound::offset).collect()
    }

    async fn lookups(
        &self,
        leader: BrokerId,
        tier: Tier,
        times: &[At],
        per_request: usize,
        deadline: Instant,
    ) -> Vec<Result<Option<Stamped>>> {
        let queries: Vec<OffsetQuery<'_>> = times.iter().map(Into::into).collect();
        self.ask_slowly(tier, &queries, per_request, deadline, |handle, chunk| async move {
            offsets::list(&handle, leader, chunk, false, deadline).await
        })
        .await
    }

    /// Asked through a slow client, which thereby learns the present leaders of the topics that it is about to search.
    async fn topic_access(&self, broker: BrokerId, names: &[Name], deadline: Instant) -> Vec<Result<TopicAccess>> {
        self.ask_slowly(Tier::Local, names, CHUNK, deadline, |handle, chunk| async move {
            topics::access(&handle, broker, chunk, deadline).await
        })
        .await
    }

    async fn topic_settings(&self, broker: BrokerId, names: &[Name], deadline: Instant) -> Vec<Result<TopicSettings>> {
        chunked(names, CHUNK, |chunk| topics::settings(&self.handle, broker, chunk, deadline)).await
    }

    async fn offsets_retention(&self, broker: BrokerId, deadline: Instant) -> Result<Millis> {
        topics::offsets_retention(&self.handle, broker, deadline).await
    }

    async fn log_dirs(&self, _: &Broker, _: Option<&[PartitionRef]>, _: Instant) -> Result<Vec<LogDirContents>> {
        Err(Error::new(ErrorKind::Unsupported, "librdkafka cannot ask for sizes"))
    }

    async fn first_records(
        &self,
        tier: Tier,
        places: &[RecordPlace],
        byte_limit: u64,
        deadline: Instant,
    ) -> FirstRecords {
        self.slow.first_records(tier, places, byte_limit, deadline).await
    }
}

async fn chunked<'a, Q, T, F: Future<Output = Vec<T>>>(
    questions: &'a [Q],
    size: usize,
    ask: impl Fn(&'a [Q]) -> F,
) -> Vec<T> {
    join_all(questions.chunks(size).map(ask)).await.into_iter().flatten().collect()
}

async fn windowed<F: Future>(groups: &[GroupRef], ask: impl Fn(Name) -> F) -> Vec<F::Output> {
    let names: Vec<Name> = groups.iter().map(|group| group.name.clone()).collect();
    stream::iter(names).map(ask).buffered(GROUP_WINDOW).collect().await
}
