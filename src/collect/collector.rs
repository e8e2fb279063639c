//! One collection: the order of the questions, and each one's share of the time.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{join, join_all};
use tokio::time::Instant;

use super::asked_topics::AskedTopics;
use super::cache::{Collected, Turn};
use super::clock::wall_clock;
use super::failure_log::FailureLog;
use super::freshness::Freshness;
use super::groups::{Groups, KnownGroups};
use super::lookups::Lookups;
use super::outlines::{Outlines, Published};
use super::recheck::Recheck;
use super::schedule::{COMMITS_BY, LISTING_BY, MEMBERS_BY, METADATA_AGAIN_BY, OFFSETS_BY, Schedule};
use super::throttling::Throttling;
use super::{Counters, event_log, filters, logs};
use crate::assess::{self, History, Watched};
use crate::config::{self, Effort, Rules, Scope};
use crate::kafka::{Client, Engine, GroupRef};
use crate::model::{
    BrokerId, Error, ErrorKind, Failures, Group, InternalTopics, Metadata, Name, Report, ShardRole, Snapshot,
    SourceReading, Stage, Timestamp, Topic,
};
use crate::peers::Peers;
use crate::sources::{self, Patience, Sources};

/// The most groups whose members are asked for between collections.
const MOST_POLLED: usize = 50;

/// The most brokers that are asked for metadata in one collection, while it seems out of date.
const METADATA_ATTEMPTS: usize = 3;

/// A source that runs out of time needs a moment to say so.
const SOURCES_OVERRUN: Duration = Duration::from_secs(1);

pub struct Collector<C> {
    client: C,
    scope: Scope,
    rules: Arc<Rules>,
    known_groups: KnownGroups,
    sources: Sources,
    freshness: Freshness,
    recheck: Recheck,
    lookups: Lookups,
    history: History,
    /// Only where shards ask each other.
    outlines: Option<Outlines>,
    failure_log: FailureLog,
    throttling: Throttling,
    last_reached_at: Option<Timestamp>,
    pub counters: Counters,
    pub asked_topics: AskedTopics,
}

/// New settings for a collector that keeps its history.
pub struct Reconfiguration<C> {
    /// Only if the way to the brokers has changed.
    pub client: Option<C>,
    pub sources: Sources,
    pub scope: Scope,
    pub rules: Arc<Rules>,
}

/// What there is to read.
struct Survey {
    metadata: Metadata,
    groups: Groups,
    failures: Failures,
}

impl Collector<Engine> {
    /// Fails only on bad settings, never because Kafka is down.
    pub fn start(cluster: config::Cluster, effort: Effort) -> Result<Self, String> {
        let sources = sources::Pool::default().sources_of(&cluster);
        Self::start_with(cluster, sources, effort)
    }

    /// For sources that other clusters hear too.
    pub fn start_with(cluster: config::Cluster, sources: Sources, effort: Effort) -> Result<Self, String> {
        let counters = Counters::new().map_err(|error| error.to_string())?;
        let engine = Engine::new(cluster.connection, counters.request_observer())?;
        Ok(Self { sources, ..Self::new(engine, cluster.scope, cluster.rules, effort, counters) })
    }
}

impl<C: Client> Collector<C> {
    pub fn client(&self) -> &C {
        &self.client
    }

    pub fn new(client: C, scope: Scope, rules: Arc<Rules>, effort: Effort, counters: Counters) -> Self {
        let mut lookups = Lookups::new(effort, counters.clone());
        lookups.sizes.is_sidecar = scope.consumed_only;
        let history = History::new(Watched::new(scope.clone(), Arc::clone(&rules)));
        let history = if effort.read_sizes { history.with_all_settings() } else { history };
        Self {
            client,
            scope,
            rules,
            known_groups: KnownGroups::default(),
            sources: Sources::default(),
            freshness: Freshness::default(),
            recheck: Recheck::default(),
            lookups,
            history: if effort.lookups_per_second == 0 { history.without_lookups() } else { history },
            outlines: None,
            failure_log: FailureLog::default(),
            throttling: Throttling::default(),
            last_reached_at: None,
            counters,
            asked_topics: AskedTopics::default(),
        }
    }

    /// Returns what the other shards are told.
    pub(super) fn join(&mut self, peers: &Peers, cluster: &str) -> Published {
        self.history.expect_peers(peers.all().count());
        self.outlines.insert(Outlines::new(peers.clone(), cluster)).published.clone()
    }

    pub fn history(&mut self) -> &mut History {
        &mut self.history
    }

    /// Has the groups of an earlier process asked about, so that one whose coordinator is away is not taken for gone.
    pub fn expect_saved_groups(&mut self) {
        self.known_groups.expect(self.history.saved_groups().filter(|name| self.scope.has_group(name)));
    }

    pub fn reconfigure(&mut self, Reconfiguration { client, sources, scope, rules }: Reconfiguration<C>) {
        if let Some(old) = client.map(|client| std::mem::replace(&mut self.client, client)) {
            // Closing librdkafka waits for its threads.
            tokio::task::spawn_blocking(move || drop(old));
        }
        self.sources = sources;
        self.lookups.sizes.is_sidecar = scope.consumed_only;
        self.known_groups.retain(|name| scope.has_group(name));
        self.history.reconfigure(Watched::new(scope.clone(), Arc::clone(&rules)));
        (self.scope, self.rules) = (scope, rules);
    }

    /// For a command, which has no next scrape to make up for the time that connecting took.
    pub async fn collect(&mut self, deadline: Instant) -> Report {
        let timeout = deadline.saturating_duration_since(Instant::now());
        let readings = self.sources.readings(Patience::Until(deadline + SOURCES_OVERRUN)).await;
        let mut schedule = Schedule::until(Instant::now() + timeout);
        let mut snapshot = self.snapshot(readings.clone(), &mut schedule).await;
        if schedule.started_slowly() && snapshot.failures.has_timeout() {
            schedule = Schedule::until(Instant::now() + timeout);
            snapshot = self.snapshot(readings, &mut schedule).await;
        }
        self.finish(snapshot, schedule, false, std::future::pending()).await.report
    }

    /// It leaves out the rest of the lookups once `hurry` ends.
    pub async fn collect_in_turn(&mut self, turn: Turn, hurry: impl Future<Output = ()>) -> Collected {
        let readings = self.sources.readings(Patience::None).await;
        let mut schedule = Schedule::until(turn.deadline);
        self.outlines.iter_mut().for_each(Outlines::ask);
        let snapshot = self.snapshot(readings, &mut schedule).await;
        if let Some(outlines) = &mut self.outlines {
            outlines.hand_to(&mut self.history, || self.lookups.clock.now().moment).await;
        }
        let collected = self.finish(snapshot, schedule, turn.is_shortened, hurry).await;
        if let Some((outlines, outline)) = self.outlines.as_ref().zip(self.history.take_outline()) {
            outlines.publish(outline, self.lookups.clock.now().moment);
        }
        collected
    }

    async fn finish(
        &mut self,
        snapshot: Snapshot,
        schedule: Schedule,
        is_shortened: bool,
        hurry: impl Future<Output = ()>,
    ) -> Collected {
        let mut report = Report { shard: self.scope.shard.role(), ..assess::measure(snapshot, &self.rules) };
        let timed_out = report.failures.has_timeout();
        if is_shortened && timed_out && !report.kafka_up() {
            // Kafka may only be further away than one scraper can wait for.
            return Collected { report, is_cut_short: true };
        }

        let mut was_hurried = false;
        let hurry = hurry.map(|()| was_hurried = true);
        let had_time =
            self.lookups.add_to(&mut report, &mut self.history, &self.client, schedule.lookups_by(), hurry).await;
        self.known_groups.forget_denied(&report, |name| self.history.remembers(name));
        assess::labels::add(&mut report, &self.rules);
        self.throttling.add_to(&mut report, self.counters.throttled_requests.get(), Instant::now());
        report.finished_at = wall_clock();
        report.duration = schedule.began.elapsed();
        self.last_reached_at = report.kafka_up().then_some(report.finished_at).or(self.last_reached_at);
        report.last_reached_at = self.last_reached_at;
        self.counters.count_collection(&report.failures);
        self.failure_log.record(&report, Instant::now());
        event_log::record(&report);
        tracing::debug!(complete = report.complete, groups = report.groups.len(), took = ?report.duration, "collected");
        Collected { report, is_cut_short: was_hurried || is_shortened && (timed_out || !had_time) }
    }

    /// The groups whose members are worth asking for before the next collection.
    pub fn groups_to_poll(&self) -> Vec<(BrokerId, GroupRef)> {
        let suspects = self.history.groups_to_poll().into_iter().take(MOST_POLLED);
        suspects.filter_map(|(name, coordinator)| Some((coordinator, self.known_groups.find(&name)?.clone()))).collect()
    }

    /// Tells whether a collection is needed at once. What fails here is left for the next collection to report.
    pub async fn poll_members(&mut self, groups: &[(BrokerId, GroupRef)], deadline: Instant) -> bool {
        let mut batches: BTreeMap<BrokerId, Vec<GroupRef>> = BTreeMap::new();
        for (coordinator, group) in groups {
            batches.entry(*coordinator).or_default().push(group.clone());
        }
        let answers =
            join_all(batches.iter().map(|(&broker, batch)| self.client.describe_groups(broker, batch, deadline))).await;
        let now = self.lookups.clock.now().moment;
        let mut must_collect = false;
        for ((&coordinator, batch), answers) in batches.iter().zip(answers) {
            let mut starting = Vec::new();
            for (group, answer) in batch.iter().zip(answers) {
                if answer.ok().flatten().is_some_and(|it| self.history.learn_members(&group.name, &it, now)) {
                    starting.push(group.clone());
                }
            }
            if starting.is_empty() {
                continue;
            }
            for (group, commits) in starting.iter().zip(self.client.commits(coordinator, &starting, deadline).await) {
                must_collect |=
                    commits.is_ok_and(|commits| self.history.learn_first_commits(&group.name, &commits, now));
            }
        }
        must_collect
    }

    /// The metadata, and the groups that its brokers list. Both are read again while the metadata seems out of date.
    async fn survey(&mut self, schedule: &mut Schedule) -> Result<Survey, Error> {
        let (client, mut attempts) = (&self.client, 0);
        let (metadata, groups, failures) = loop {
            let deadline = if attempts == 0 { schedule.first_answer_by() } else { schedule.by(LISTING_BY) };
            let mut metadata = client.metadata(self.freshness.next_source.take(), deadline).await?;
            if attempts == 0 {
                schedule.note_first_answer();
            }
            let by = |share: f64| schedule.by(share);
            if metadata.brokers.is_empty() {
                return Err(Error::new(ErrorKind::Loading, "the cluster names no brokers"));
            }
            metadata.brokers.sort_by_key(|broker| broker.id);
            let ids: Vec<BrokerId> = metadata.brokers.iter().map(|broker| broker.id).collect();
            let mut failures = Failures::default();
            let listing = self.known_groups.list(client, &self.scope, &ids, by(LISTING_BY), &mut failures);
            let (groups, views) = join(listing, self.freshness.ask_witnesses(client, &ids, by(LISTING_BY))).await;
            let doubts = self.freshness.doubt(&metadata, &views);
            attempts += 1;
            if doubts.is_empty() || attempts == METADATA_ATTEMPTS || Instant::now() >= by(METADATA_AGAIN_BY) {
                self.freshness.settle(&mut metadata, doubts, attempts == METADATA_ATTEMPTS, &mut failures);
                break (metadata, groups, failures);
            }
        };
        match metadata.brokers.is_empty() {
            true => Err(Error::new(ErrorKind::Stale, "the brokers do not agree on who is in the cluster")),
            false => Ok(Survey { metadata, groups, failures }),
        }
    }

    async fn snapshot(&mut self, sources: Vec<SourceReading>, schedule: &mut Schedule) -> Snapshot {
        let Survey { metadata, mut groups, mut failures } = match self.survey(schedule).await {
            Ok(survey) => survey,
            Err(error) => {
                let mut failures = Failures::default();
                failures.add(Stage::Metadata, None, None, error);
                let groups = self.known_groups.unreachable();
                let mut snapshot = Snapshot { groups, sources, failures, ..Snapshot::default() };
                self.history.add_sources(&mut snapshot, self.lookups.clock.now().moment);
                return snapshot;
            }
        };
        let by = |share: f64| schedule.by(share);
        let Metadata { cluster_id, brokers, mut topics, topic_errors } = metadata;
        topics.sort_by(|a, b| a.name.cmp(&b.name));
        note_hidden_groups(&topics, &mut failures);
        let sees_offsets_topic = Topic::find(&topics, Topic::OFFSETS).is_some();
        let internal_topics = InternalTopics::among(&topics);
        let notices = groups.notice.take().into_iter().chain(filters::apply_to_topics(&mut topics, &self.scope.topics));
        let notices = notices.collect();
        for (topic, error) in topic_errors.into_iter().filter(|(topic, _)| self.scope.topics.allows(topic)) {
            failures.add(Stage::Metadata, None, Some(&topic), error);
        }

        let ids: Vec<BrokerId> = brokers.iter().map(|broker| broker.id).collect();
        groups.include(self.scope.named_groups.iter().filter(|name| self.scope.shard.owns(name)));
        groups.include(sources::overridable_groups(&sources));
        if !sees_offsets_topic && groups.are_all_unlisted() && self.lacks_offsets_topic(ids[0], by(LISTING_BY)).await {
            groups.have_no_commits();
        } else {
            groups.read_commits(&self.client, &ids, by(COMMITS_BY), &mut failures).await;
        }
        let descriptions = groups.ask_members(&self.client, by(MEMBERS_BY)).await;
        let groups = self.known_groups.settle(groups, descriptions, &topics, &self.scope.topics, &mut failures);
        let mut snapshot = Snapshot {
            cluster_id,
            brokers,
            topics,
            internal_topics,
            // Whoever may describe all topics sees that one, as soon as there is a group.
            topics_may_be_denied: !sees_offsets_topic,
            groups,
            sources,
            failures,
            notices,
            ..Snapshot::default()
        };
        self.history.add_sources(&mut snapshot, self.lookups.clock.now().moment);
        self.read_logs(&mut snapshot, &ids, by(OFFSETS_BY)).await;
        snapshot
    }

    /// Only after the commits: an end that is read before one would make the lag too low.
    async fn read_logs(&mut self, snapshot: &mut Snapshot, brokers: &[BrokerId], deadline: Instant) {
        let Snapshot { topics, other_topics, groups, failures, .. } = snapshot;
        *other_topics = narrow(topics, groups, &self.asked_topics.current(), &self.scope, &self.rules);
        logs::read(&self.client, topics, failures, deadline).await;
        self.recheck.ends(&self.client, brokers, groups, topics, failures, deadline).await;
        self.recheck.commits(&self.client, groups, topics, failures, deadline).await;
    }

    /// Until the first group comes, there is no offsets topic and so no coordinator. One that is only hidden from
    /// this login is denied, not missing.
    async fn lacks_offsets_topic(&self, broker: BrokerId, deadline: Instant) -> bool {
        let answers = self.client.topic_access(broker, &[Topic::OFFSETS.into()], deadline).await;
        matches!(&answers[..], [Err(error)] if error.kind == ErrorKind::Missing)
    }
}

/// Keeps the topics that this process reports, those that its groups read or send dead letters to, and those that were `asked`
/// for. Returns the names of the rest.
fn narrow(topics: &mut Vec<Topic>, groups: &[Group], asked: &[Name], scope: &Scope, rules: &Rules) -> Vec<Name> {
    if scope.shard.role() == ShardRole::Only && !scope.consumed_only {
        return Vec::new();
    }
    let committed = groups.iter().flat_map(|group| group.commits.iter().flatten()).map(|commits| &commits.topic);
    let subscribed = groups.iter().filter_map(|group| group.description.as_ref()?.subscribed.as_ref()).flatten();
    let awaited = groups.iter().filter_map(|group| group.application.as_ref()).flat_map(|it| &it.said.topics);
    let dead_letters = assess::dead_letter_topics(groups, topics, rules);
    let read: HashSet<&Name> = committed.chain(subscribed).chain(awaited).chain(&dead_letters).collect();
    let asked: HashSet<&Name> = asked.iter().collect();
    let others = topics.extract_if(.., |topic| {
        let is_read = read.contains(&topic.name);
        topic.is_borrowed = !scope.shard.owns(&topic.name) || scope.consumed_only && !is_read;
        topic.is_borrowed && !is_read && !asked.contains(&topic.name)
    });
    let others = others.map(|topic| topic.name).collect();
    topics.shrink_to_fit();
    others
}

/// Groups whose partition of the offsets topic has no leader are listed by nobody, and nobody reports an error.
fn note_hidden_groups(topics: &[Topic], failures: &mut Failures) {
    if let Some(topic) = Topic::find(topics, Topic::OFFSETS)
        && topic.partitions.iter().any(|partition| partition.leader.is_none())
    {
        failures.add(
            Stage::Groups,
            None,
            Some(&topic.name),
            Error::new(ErrorKind::NoLeader, "some groups have no coordinator"),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::collect::fake::Fake;

    const TIMEOUT: Duration = Duration::from_secs(8);

    async fn collect(collector: &mut Collector<Fake>) -> Report {
        let deadline = Instant::now() + TIMEOUT;
        let report = collector.collect(deadline).await;
        assert!(Instant::now() < deadline);
        report
    }

    /// The lag of a group on each of the two partitions, if the group is there and was read.
    fn lags(report: &Report, group: &str) -> Option<Vec<Option<i64>>> {
        let group = report.groups.iter().find(|found| &*found.name == group && found.commits_known)?;
        Some(group.topics[0].partitions.iter().map(|partition| partition.lag()).collect())
    }

    #[tokio::test(start_paused = true)]
    async fn ends_are_asked_for_after_every_commit() {
        let kafka = Fake::new();
        let report = collect(&mut kafka.collector()).await;
        assert!(report.complete);
        assert_eq!(lags(&report, "on-1"), Some(vec![Some(10), Some(10)]));
        let calls = &kafka.edit().calls;
        assert!(calls.iter().rposition(|call| call.0 == "commits") < calls.iter().position(|call| call.0 == "offsets"));
    }

    #[tokio::test(start_paused = true)]
    async fn a_leader_that_moves_during_the_collection_is_followed() {
        let kafka = Fake::new();
        kafka.edit().leader_moves = true;
        let report = collect(&mut kafka.collector()).await;
        assert!(report.complete);
        assert_eq!(lags(&report, "on-1"), Some(vec![Some(10), Some(10)]));
    }

    #[tokio::test(start_paused = true)]
    async fn a_frozen_broker_is_waited_for_once_and_costs_only_its_own() {
        let kafka = Fake::new();
        let mut collector = kafka.collector();
        collect(&mut collector).await;
        kafka.edit().frozen.push(2);
        kafka.edit().calls.clear();

        let report = collect(&mut collector).await;
        assert_eq!((report.complete, report.unknown_groups()), (false, 1));
        assert_eq!(lags(&report, "on-1"), Some(vec![Some(10), None]));
        let asked: Vec<&str> = kafka.edit().calls.iter().filter(|call| call.1 == 2).map(|call| call.0).collect();
        assert_eq!(asked, ["list", "brokers"], "and those two at once");
    }

    #[tokio::test(start_paused = true)]
    async fn a_broker_that_is_cut_off_from_the_controller_is_not_believed() {
        let kafka = Fake::new();
        let mut collector = kafka.collector();
        (kafka.edit().source, kafka.edit().cut_off) = (Some(2), true);
        kafka.edit().listed.retain(|&(group, _)| group == "on-1");
        let report = collect(&mut collector).await;
        assert_eq!((report.complete, lags(&report, "on-1")), (true, Some(vec![Some(10), Some(10)])));

        // With nobody else to ask, its epochs still give it away.
        kafka.edit().source = Some(2);
        kafka.edit().frozen.push(1);
        let report = collect(&mut collector).await;
        assert!(!report.complete && report.topics[0].partitions.iter().all(|log| log.end.is_none()));

        // Unless the whole cluster has gone back.
        kafka.edit().frozen.clear();
        kafka.edit().cut_off = false;
        assert!(collect(&mut collector).await.complete);
    }

    #[tokio::test(start_paused = true)]
    async fn a_group_that_is_denied_with_records_unread_stays_unreadable_for_an_hour() {
        let kafka = Fake::new();
        let mut collector = kafka.collector();
        collect(&mut collector).await;
        kafka.edit().denied.push("on-1");
        kafka.edit().listed.retain(|&(group, _)| group != "on-1");
        for _ in 0..2 {
            let report = collect(&mut collector).await;
            assert!(!report.complete && report.group("on-1").unwrap().is_denied && report.absent_groups.is_empty());
            tokio::time::advance(Duration::from_secs(1900)).await;
        }
        collect(&mut collector).await;
        let report = collect(&mut collector).await;
        assert!(report.complete && report.absent_groups.is_empty());
    }

    #[tokio::test(start_paused = true)]
    async fn a_group_that_drops_out_of_the_list_is_found_at_its_new_coordinator() {
        let kafka = Fake::new();
        let mut collector = kafka.collector();
        collect(&mut collector).await;
        kafka.edit().coordinators.insert("on-1", 2);
        kafka.edit().listed.retain(|&(group, _)| group != "on-1");
        kafka.edit().loading_replies = 2;

        let report = collect(&mut collector).await;
        assert!(report.complete);
        assert_eq!(lags(&report, "on-1"), Some(vec![Some(10), Some(10)]));
    }

    #[tokio::test(start_paused = true)]
    async fn a_group_is_forgotten_only_on_a_clean_empty_answer() {
        let kafka = Fake::new();
        let mut collector = kafka.collector();
        collect(&mut collector).await;
        kafka.edit().listed.retain(|&(group, _)| group != "on-1");
        kafka.edit().loading_replies = usize::MAX;
        for _ in 0..2 {
            let report = collect(&mut collector).await;
            assert!(!report.complete && report.groups.iter().any(|group| &*group.name == "on-1"));
        }

        kafka.edit().loading_replies = 0;
        kafka.edit().deleted.push("on-1");
        let report = collect(&mut collector).await;
        assert_eq!((report.complete, report.groups.len()), (true, 1));
        let before = kafka.asked("commits");
        collect(&mut collector).await;
        assert_eq!(kafka.asked("commits") - before, 1);
    }

    #[tokio::test(start_paused = true)]
    async fn a_group_listed_twice_is_reported_once_by_its_real_coordinator() {
        let kafka = Fake::new();
        kafka.edit().listed.push(("on-2", 1));
        let report = collect(&mut kafka.collector()).await;
        assert_eq!((report.complete, report.groups.len()), (true, 2));
        assert_eq!(report.groups[1].description.as_ref().unwrap().members.len(), 1);
    }

    #[tokio::test(start_paused = true)]
    async fn an_outage_makes_known_groups_unknown() {
        let kafka = Fake::new();
        let mut collector = kafka.collector();
        collect(&mut collector).await;
        kafka.edit().frozen = vec![1, 2];
        let report = collect(&mut collector).await;
        assert_eq!((report.kafka_up(), report.complete, report.unknown_groups()), (false, false, 2));
    }

    #[tokio::test(start_paused = true)]
    async fn lookups_that_hang_cost_only_the_seconds() {
        let kafka = Fake::new();
        let mut collector = kafka.collector();
        kafka.edit().hanging_lookups.push(2);
        let began = Instant::now();
        let report = collect(&mut collector).await;
        assert!(report.complete && began.elapsed() < TIMEOUT / 3);
        let partitions = &report.groups[0].topics[0].partitions;
        assert_eq!(lags(&report, "on-1"), Some(vec![Some(10), Some(10)]));
        assert!(partitions[0].age().is_some() && partitions[1].age().is_none());

        kafka.edit().hanging_lookups.clear();
        assert!(collect(&mut collector).await.groups[0].topics[0].max_age().is_some());
    }

    #[tokio::test(start_paused = true)]
    async fn connecting_may_take_nearly_all_the_time_and_a_command_then_gets_as_much_again() {
        for seconds in [3, 7] {
            let kafka = Fake::new();
            kafka.edit().connecting = [1, 2].map(|broker| (broker, Duration::from_secs(seconds))).into();
            let turn = Turn { deadline: Instant::now() + TIMEOUT, is_shortened: false };
            let scraped = kafka.collector().collect_in_turn(turn, std::future::pending()).await.report;
            assert!(Instant::now() < turn.deadline);
            assert_eq!((scraped.kafka_up(), scraped.complete), (true, seconds == 3));

            kafka.edit().connecting = [1, 2].map(|broker| (broker, Duration::from_secs(seconds.min(4)))).into();
            kafka.edit().connected_at.clear();
            assert!(kafka.collector().collect(Instant::now() + TIMEOUT).await.complete);
        }
    }

    #[test]
    fn a_leaderless_offsets_partition_is_a_failure() {
        let mut failures = Failures::default();
        note_hidden_groups(&[Topic::new(Topic::OFFSETS.into(), vec![Default::default()])], &mut failures);
        assert!(!failures.is_empty());
    }
}
