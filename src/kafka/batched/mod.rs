//! The engine that asks each broker about all its groups and partitions at once.

mod connection;
mod dial;
mod gssapi;
mod login;
mod pool;
mod records;
mod replies;
mod requests;
mod writer;

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use futures_util::StreamExt;
use futures_util::future::{join, join_all};
use futures_util::stream::FuturesUnordered;
use tokio::time::{Instant, timeout};

pub use self::dial::{Dialer, Step};
use self::pool::{Batch, Pool};
use self::records::Reading;
use self::replies::Named;
use self::requests::{Api, Body};
use super::credentials::Access;
use super::wire::{Decoded, Reader};
use super::{
    At, Bound, Client, FirstRecords, GroupRef, METADATA_TURNS, OffsetQuery, PartitionRef, RecordPlace, RequestObserver,
    Result,
};
use crate::model::{
    Broker, BrokerId, Description, Error, ErrorKind, GroupType, Listing, LogDirContents, Metadata, Millis, Name,
    Stamped, Tier, TopicAccess, TopicCommits, TopicSettings, Transaction,
};
use crate::plumbing::sync::lock;

const GROUPS_PER_REQUEST: usize = 250;
const TOPICS_PER_REQUEST: usize = 500;
const PARTITIONS_PER_REQUEST: usize = 5000;

pub struct Engine {
    dialer: Arc<Dialer>,
    directory: Mutex<Directory>,
}

#[derive(Default)]
struct Directory {
    /// Every broker and bootstrap address, with the last to give metadata first.
    pools: Vec<Arc<Pool>>,
    brokers: HashMap<BrokerId, Arc<Pool>>,
}

impl Engine {
    /// It starts from the configured servers, and from the `known` brokers.
    pub fn new(access: &Arc<Access>, known: &[String], observer: RequestObserver) -> Self {
        let dialer = Arc::new(Dialer::new(access, observer));
        let pools =
            access.settings.servers.iter().chain(known).map(|address| Pool::new(address.clone(), Arc::clone(&dialer)));
        let directory = Mutex::new(Directory { pools: pools.collect(), ..Directory::default() });
        Self { dialer, directory }
    }

    /// The newest that the broker speaks.
    pub fn offset_fetch_version(&self, broker: BrokerId) -> Option<i16> {
        Some(lock(&self.directory).brokers.get(&broker)?.newest_offset_fetch.load(Ordering::Relaxed))
    }

    fn metadata_sources(&self, first: Option<BrokerId>) -> Vec<Arc<Pool>> {
        let directory = lock(&self.directory);
        let (mut pools, first) = (directory.pools.clone(), first.and_then(|id| directory.brokers.get(&id)));
        pools.sort_by_key(|pool| !first.is_some_and(|first| Arc::ptr_eq(first, pool)));
        pools
    }

    fn update_directory(&self, metadata: &Metadata, source: &str) {
        let mut directory = lock(&self.directory);
        let mut old: HashMap<String, Arc<Pool>> =
            directory.pools.drain(..).map(|pool| (pool.address.clone(), pool)).collect();
        let mut pool = |address: &String| {
            Arc::clone(
                old.entry(address.clone()).or_insert_with(|| Pool::new(address.clone(), Arc::clone(&self.dialer))),
            )
        };
        directory.brokers = metadata.brokers.iter().map(|broker| (broker.id, pool(&broker.address))).collect();
        let mut addresses: Vec<&String> =
            metadata.brokers.iter().map(|broker| &broker.address).chain(&self.dialer.access.settings.servers).collect();
        addresses.sort_by_key(|&address| (address != source, address));
        addresses.dedup();
        directory.pools = addresses.into_iter().map(pool).collect();
    }

    async fn ask<Q, T>(
        &self,
        broker: BrokerId,
        batch: Batch<'_, Q, T>,
        questions: &[Q],
        deadline: Instant,
    ) -> Vec<Result<T>> {
        let pool = lock(&self.directory).brokers.get(&broker).cloned();
        match pool {
            Some(pool) => pool.ask(&batch, questions, deadline).await,
            None => {
                questions.iter().map(|_| Err(Error::new(ErrorKind::Moved, "the broker has left the cluster"))).collect()
            }
        }
    }

    async fn describe_as(
        &self,
        group_type: GroupType,
        broker: BrokerId,
        groups: &[GroupRef],
        deadline: Instant,
    ) -> Vec<Result<Option<Description>>> {
        type Decode = for<'a> fn(&mut Reader<'a>, i16) -> Decoded<Named<'a, Option<Description>>>;
        let (api, decode): (&Api, Decode) = match group_type {
            GroupType::Classic | GroupType::Outside(_) => (&requests::DESCRIBE_GROUPS, replies::classic_groups),
            GroupType::Consumer => (&requests::CONSUMER_GROUP_DESCRIBE, |reader, _| replies::consumer_groups(reader)),
            GroupType::Streams => (&requests::STREAMS_GROUP_DESCRIBE, |reader, _| replies::streams_groups(reader)),
            GroupType::Share => (&requests::SHARE_GROUP_DESCRIBE, |reader, _| replies::share_groups(reader)),
        };
        let encode: fn(&[GroupRef], i16) -> Body = if group_type == GroupType::Classic {
            requests::describe_classic_groups
        } else {
            requests::describe_newer_groups
        };
        let decode = |reader: &mut Reader<'_>, groups: &[GroupRef], version| {
            Ok(by_name(group_names(groups), decode(reader, version)?))
        };
        let answers = self
            .ask(
                broker,
                Batch { api, size: &|_| GROUPS_PER_REQUEST, encode: &encode, decode: &decode },
                groups,
                deadline,
            )
            .await;
        // A broker that lacks the request has no groups of its type.
        answers
            .into_iter()
            .map(|answer| {
                answer.or_else(|error| if error.kind == ErrorKind::Unsupported { Ok(None) } else { Err(error) })
            })
            .collect()
    }

    async fn list_offsets(
        &self,
        leader: BrokerId,
        questions: &[OffsetQuery<'_>],
        read_committed: bool,
        per_request: usize,
        deadline: Instant,
    ) -> Vec<Result<Option<Stamped>>> {
        let encode =
            |questions: &[OffsetQuery<'_>], version| requests::list_offsets(questions, read_committed, version);
        self.ask(
            leader,
            Batch { api: &requests::LIST_OFFSETS, size: &|_| per_request, encode: &encode, decode: &by_partition },
            questions,
            deadline,
        )
        .await
    }
}

impl Client for Engine {
    /// Asks one broker, and another as well whenever one fails or keeps silent for a while.
    async fn metadata(&self, from: Option<BrokerId>, deadline: Instant) -> Result<Metadata> {
        let batch = &Batch {
            api: &requests::METADATA,
            size: &|_| 1,
            encode: &|_: &[()], version| requests::metadata(None, version),
            decode: &|reader, _, version| Ok(vec![Ok(replies::metadata(reader, version)?.0)]),
        };
        let turn = deadline.saturating_duration_since(Instant::now()) / METADATA_TURNS;
        let mut untried = self.metadata_sources(from).into_iter();
        let (mut asking, mut failure) = (FuturesUnordered::new(), None);
        loop {
            asking.extend(
                untried.next().map(|pool| async move { (pool.ask(batch, &[()], deadline).await.remove(0), pool) }),
            );
            match timeout(turn.max(std::time::Duration::from_millis(1)), asking.next()).await {
                Ok(Some((Ok(metadata), pool))) if !metadata.brokers.is_empty() => {
                    self.update_directory(&metadata, &pool.address);
                    return Ok(metadata);
                }
                Ok(Some((outcome, _))) => failure = failure.or(outcome.err()),
                Ok(None) => break,
                Err(_) if Instant::now() >= deadline + turn => break,
                Err(_) => {}
            }
            if Instant::now() >= deadline {
                untried = Vec::new().into_iter();
            }
        }
        // Next time others go first, or a few silent brokers could hide all the rest.
        let pools = &mut lock(&self.directory).pools;
        let tried = (METADATA_TURNS as usize - 1) % pools.len().max(1);
        pools.rotate_left(tried);
        failure.map_or_else(|| Ok(Metadata::default()), Err)
    }

    async fn broker_ids(&self, broker: BrokerId, deadline: Instant) -> Result<Vec<BrokerId>> {
        let batch = Batch {
            api: &requests::METADATA,
            size: &|_| 1,
            encode: &|_: &[()], version| requests::metadata(Some(&[]), version),
            decode: &|reader, _, version| Ok(vec![Ok(replies::metadata(reader, version)?.0.brokers)]),
        };
        Ok(self.ask(broker, batch, &[()], deadline).await.remove(0)?.iter().map(|broker| broker.id).collect())
    }

    async fn list_groups(&self, brokers: &[BrokerId], deadline: Instant) -> Listing {
        let each = brokers.iter().map(|&broker| async move {
            let decode =
                |reader: &mut Reader<'_>, _: &[()], version| Ok(vec![replies::group_list(reader, version, broker)?]);
            let batch = Batch {
                api: &requests::LIST_GROUPS,
                size: &|_| 1,
                encode: &|_, version| requests::list_groups(version),
                decode: &decode,
            };
            (broker, self.ask(broker, batch, &[()], deadline).await.remove(0))
        });
        let mut listing = Listing::default();
        for (broker, outcome) in join_all(each).await {
            match outcome {
                Ok(groups) => listing.groups.extend(groups),
                Err(error) => listing.errors.push((Some(broker), error)),
            }
        }
        listing
    }

    /// Each group is asked about as the type that it was listed with. One that was not listed, or has just changed
    /// its type, is then tried as each of the others.
    async fn describe_groups(
        &self,
        coordinator: BrokerId,
        groups: &[GroupRef],
        deadline: Instant,
    ) -> Vec<Result<Option<Description>>> {
        let mut answers = vec![Ok(None); groups.len()];
        for as_listed in [true, false] {
            let each = GroupType::ALL.map(|group_type| {
                let wanted = |&index: &usize| {
                    answers[index] == Ok(None) && (groups[index].group_type == Some(group_type)) == as_listed
                };
                let indexes: Vec<usize> = (0..groups.len()).filter(wanted).collect();
                async move {
                    let subset: Vec<GroupRef> = indexes.iter().map(|&index| groups[index].clone()).collect();
                    indexes.into_iter().zip(self.describe_as(group_type, coordinator, &subset, deadline).await)
                }
            });
            for (index, answer) in join_all(each).await.into_iter().flatten() {
                if answer != Ok(None) && !matches!(answers[index], Ok(Some(_))) {
                    answers[index] = answer;
                }
            }
        }
        answers
    }

    async fn commits(
        &self,
        coordinator: BrokerId,
        groups: &[GroupRef],
        deadline: Instant,
    ) -> Vec<Result<Vec<TopicCommits>>> {
        let is_share = |group: &GroupRef| group.group_type == Some(GroupType::Share);
        let (shared, others): (Vec<GroupRef>, Vec<GroupRef>) = groups.iter().cloned().partition(is_share);
        let of_shared = Batch {
            api: &requests::SHARE_GROUP_OFFSETS,
            size: &|_| GROUPS_PER_REQUEST,
            encode: &requests::share_offsets,
            decode: &|reader, groups, version| {
                Ok(by_name(group_names(groups), replies::share_offsets(reader, version)?))
            },
        };
        let of_others = Batch {
            api: &requests::OFFSET_FETCH,
            size: &|version| if version >= requests::MANY_GROUPS_FROM { GROUPS_PER_REQUEST } else { 1 },
            encode: &requests::commits,
            decode: &|reader, groups, version| {
                let names =
                    group_names(groups).map(|name| if version >= requests::MANY_GROUPS_FROM { name } else { "" });
                Ok(by_name(names, replies::commits(reader, version)?))
            },
        };
        let (shared, others) = join(
            self.ask(coordinator, of_shared, &shared, deadline),
            self.ask(coordinator, of_others, &others, deadline),
        )
        .await;
        let (mut shared, mut others) = (shared.into_iter(), others.into_iter());
        groups.iter().filter_map(|group| if is_share(group) { shared.next() } else { others.next() }).collect()
    }

    async fn offsets(
        &self,
        leader: BrokerId,
        partitions: &[PartitionRef],
        bound: Bound,
        deadline: Instant,
    ) -> Vec<Result<i64>> {
        let answers = self
            .list_offsets(leader, &bound.queries(partitions), bound == Bound::Stable, PARTITIONS_PER_REQUEST, deadline)
            .await;
        answers.into_iter().map(Bound::offset).collect()
    }

    async fn lookups(
        &self,
        leader: BrokerId,
        _: Tier,
        times: &[At],
        per_request: usize,
        deadline: Instant,
    ) -> Vec<Result<Option<Stamped>>> {
        let queries: Vec<OffsetQuery<'_>> = times.iter().map(Into::into).collect();
        self.list_offsets(leader, &queries, false, per_request, deadline).await
    }

    async fn topic_access(&self, broker: BrokerId, topics: &[Name], deadline: Instant) -> Vec<Result<TopicAccess>> {
        let decode = |reader: &mut Reader<'_>, names: &[Name], version| {
            let (metadata, access) = replies::metadata(reader, version)?;
            let found = metadata.topics.iter().zip(access).map(|(topic, access)| (&*topic.name, Ok(access)));
            let failed = metadata.topic_errors.iter().map(|(name, error)| (&**name, Err(error.clone())));
            Ok(by_name(names.iter().map(|name| &**name), found.chain(failed).collect()))
        };
        let encode = |names: &[Name], version| requests::metadata(Some(names), version);
        self.ask(
            broker,
            Batch { api: &requests::METADATA, size: &|_| TOPICS_PER_REQUEST, encode: &encode, decode: &decode },
            topics,
            deadline,
        )
        .await
    }

    async fn topic_settings(&self, broker: BrokerId, topics: &[Name], deadline: Instant) -> Vec<Result<TopicSettings>> {
        let decode = |reader: &mut Reader<'_>, names: &[Name], _| {
            Ok(by_name(names.iter().map(|name| &**name), replies::topic_settings(reader)?))
        };
        let batch = Batch {
            api: &requests::DESCRIBE_CONFIGS,
            size: &|_| TOPICS_PER_REQUEST,
            encode: &requests::topic_settings,
            decode: &decode,
        };
        self.ask(broker, batch, topics, deadline).await
    }

    async fn offsets_retention(&self, broker: BrokerId, deadline: Instant) -> Result<Millis> {
        let decode = |reader: &mut Reader<'_>, names: &[Name], _| {
            let each = replies::settings(reader, [super::OFFSETS_RETENTION_KEY])?.into_iter();
            let parsed =
                each.map(|(name, values)| (name, values.and_then(|[minutes]| super::parse_offsets_retention(minutes))));
            Ok(by_name(names.iter().map(|name| &**name), parsed.collect()))
        };
        let batch = Batch {
            api: &requests::DESCRIBE_CONFIGS,
            size: &|_| 1,
            encode: &requests::offsets_retention,
            decode: &decode,
        };
        self.ask(broker, batch, &[broker.to_string().into()], deadline).await.pop().unwrap_or_else(|| Err(left_out()))
    }

    /// By its address, so that this works without metadata, and can serve the other engine too.
    async fn log_dirs(
        &self,
        broker: &Broker,
        only: Option<&[PartitionRef]>,
        deadline: Instant,
    ) -> Result<Vec<LogDirContents>> {
        let batch = Batch {
            api: &requests::DESCRIBE_LOG_DIRS,
            size: &|_| 1,
            encode: &|_: &[()], version| requests::log_dirs(only, version),
            decode: &|reader, _, version| Ok(vec![replies::log_dirs(reader, version, broker.id)?]),
        };
        let known = lock(&self.directory).brokers.get(&broker.id).cloned();
        let pool = known.unwrap_or_else(|| Pool::new(broker.address.clone(), Arc::clone(&self.dialer)));
        pool.ask(&batch, &[()], deadline).await.remove(0)
    }

    async fn transactions(
        &self,
        coordinator: BrokerId,
        is_wanted: &(dyn Fn(&str) -> bool + Sync),
        deadline: Instant,
    ) -> Result<Vec<Transaction>> {
        let listing = Batch {
            api: &requests::LIST_TRANSACTIONS,
            size: &|_| 1,
            encode: &|_: &[()], version| requests::list_transactions(version),
            decode: &|reader, _, _| Ok(vec![replies::transaction_ids(reader)?]),
        };
        let mut ids = self.ask(coordinator, listing, &[()], deadline).await.remove(0)?;
        ids.retain(|id| is_wanted(id));
        let decode = |reader: &mut Reader<'_>, ids: &[Name], _| {
            Ok(by_name(ids.iter().map(|id| &**id), replies::transactions(reader)?))
        };
        let describing = Batch {
            api: &requests::DESCRIBE_TRANSACTIONS,
            size: &|_| GROUPS_PER_REQUEST,
            encode: &requests::describe_transactions,
            decode: &decode,
        };
        Ok(self.ask(coordinator, describing, &ids, deadline).await.into_iter().flatten().collect())
    }

    async fn first_records(
        &self,
        tier: Tier,
        places: &[RecordPlace],
        byte_limit: u64,
        deadline: Instant,
    ) -> FirstRecords {
        let reading = Reading { engine: self, tier, byte_limit, bytes_read: 0.into(), deadline };
        let answers = reading.first_records(places).await;
        FirstRecords { answers, bytes_read: reading.bytes_read.into_inner() }
    }
}

fn group_names(groups: &[GroupRef]) -> impl Iterator<Item = &str> {
    groups.iter().map(|group| &*group.name)
}

fn left_out() -> Error {
    Error::new(ErrorKind::Other, "it is missing from the broker's reply")
}

/// Brokers answer in an order of their own.
fn by_name<'a, T>(asked: impl Iterator<Item = &'a str>, answers: Named<'_, T>) -> Vec<Result<T>> {
    let mut answers: foldhash::HashMap<&str, Result<T>> = answers.into_iter().collect();
    asked.map(|name| answers.remove(name).unwrap_or_else(|| Err(left_out()))).collect()
}

fn by_partition(
    reader: &mut Reader<'_>,
    questions: &[OffsetQuery<'_>],
    _version: i16,
) -> Decoded<Vec<Result<Option<Stamped>>>> {
    let mut answers = vec![None; questions.len()];
    // Brokers may reorder these too, and there are enough of them for a table's cost to show.
    let positions =
        LazyCell::new(|| questions.iter().map(OffsetQuery::place).zip(0..).collect::<foldhash::HashMap<_, usize>>());
    let mut next = 0;
    replies::log_offsets(reader, |topic, partition, answer| {
        let is_in_order = questions.get(next).is_some_and(|question| question.place() == (topic, partition));
        if let Some(position) = is_in_order.then_some(next).or_else(|| positions.get(&(topic, partition)).copied()) {
            answers[position] = Some(answer);
            next = position + 1;
        }
    })?;
    Ok(answers.into_iter().map(|answer| answer.unwrap_or_else(|| Err(left_out()))).collect())
}
