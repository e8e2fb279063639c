//! All that is remembered of a cluster between collections.

mod polling;
mod saving;

use std::collections::HashMap;

use super::age::{Log, Method, SIZES_SHELF_LIFE, TopicHistory};
use super::align;
use super::applications::Applications;
use super::dead_letters::DeadLetterHistory;
use super::group::{GroupHistory, Occasion, Topics};
use super::output::group_of_transaction;
use super::shared::SharedCauses;
use super::watched::Watched;
use super::{mute, verdict};
use crate::model::outline::ShardOutline;
use crate::model::saved::SavedGroup;
use crate::model::{
    GroupReport, LogDir, LogDirContents, Millis, Moment, Name, Now, Point, Report, Snapshot, Topic, TopicAccess,
    TopicLag, Transaction,
};

/// Tools that make up a group name for each run leave groups behind without end.
const MOST_VANISHED_GROUPS: usize = 1000;

/// The brokers cannot change that setting without a restart.
const OFFSETS_RETENTION_SHELF_LIFE: Millis = 60 * 60_000;

/// Up to this many commits that are moving and behind, searching for each at every collection costs little.
const MOST_SEARCHED: usize = 64;

/// The most topics without lag whose rights, or whose settings, are asked for in one collection.
pub const MOST_QUIET_TOPICS: usize = 2000;

pub struct History {
    watched: Watched,
    cluster_id: Option<String>,
    /// From before a restart. It is applied once the cluster's id is known.
    saved: Vec<(Name, SavedGroup)>,
    /// Groups that have been dropped since [`History::take_forgotten`].
    forgotten: Vec<Name>,
    /// In step with the topics of the last report that had any broker.
    topics: Vec<(Name, TopicHistory)>,
    /// Boxed, since up to half of the table is empty.
    groups: foldhash::HashMap<Name, Box<GroupHistory>>,
    applications: Applications,
    dead_letters: DeadLetterHistory,
    shared: SharedCauses,
    /// In the last collection. A group that it did not have is then new.
    listed_all_groups: bool,
    has_lookups: bool,
    most_searched: usize,
    wants_all_settings: bool,
    log_dirs: Vec<LogDir>,
    generations: u64,
    /// The collection that is under way, and the last that was judged.
    observed: Now,
    judged: Now,
    /// Some commits can expire.
    may_expire: bool,
    offsets_retention: Option<Millis>,
    offsets_retention_asked_at: Option<Moment>,
}

impl History {
    pub fn new(watched: Watched) -> Self {
        Self {
            watched,
            cluster_id: None,
            saved: Vec::new(),
            forgotten: Vec::new(),
            topics: Vec::new(),
            groups: Default::default(),
            applications: Applications::default(),
            dead_letters: DeadLetterHistory::default(),
            shared: SharedCauses::default(),
            listed_all_groups: false,
            has_lookups: true,
            most_searched: MOST_SEARCHED,
            wants_all_settings: false,
            log_dirs: Vec::new(),
            generations: 0,
            observed: Now::default(),
            judged: Now::default(),
            may_expire: false,
            offsets_retention: None,
            offsets_retention_asked_at: None,
        }
    }

    /// For a collector that may make no lookups.
    pub fn without_lookups(self) -> Self {
        Self { has_lookups: false, ..self }
    }

    /// It estimates the ages at moving commits as it does on a large cluster, however few there are.
    pub fn estimating(self) -> Self {
        Self { most_searched: 0, ..self }
    }

    /// For a collector that reports the settings of every topic.
    pub fn with_all_settings(self) -> Self {
        Self { wants_all_settings: true, ..self }
    }

    /// For a shard that asks so many others what they see.
    pub fn expect_peers(&mut self, count: usize) {
        self.shared.peers.count = count;
    }

    /// Our clock is `ahead` of that shard's.
    pub fn learn_outline(&mut self, shard: u32, outline: ShardOutline, ahead: Millis) {
        self.shared.peers.learn(shard, outline, ahead);
    }

    /// Of the report that was judged, if other shards want it and Kafka answered.
    pub fn take_outline(&mut self) -> Option<ShardOutline> {
        self.shared.outline.take()
    }

    /// Joins what the sources say to the groups of Kafka. Call it before the logs are read.
    pub fn add_sources(&mut self, snapshot: &mut Snapshot, now: Moment) {
        for name in self.applications.add_to(snapshot, &self.watched, now) {
            self.saved.retain(|(saved, _)| *saved != name);
            self.groups.remove(&name);
            self.forgotten.push(name);
        }
    }

    /// The topics whose id and rights must be asked for before the report is observed.
    pub fn topics_to_identify(&self, report: &Report, now: Moment) -> Vec<Name> {
        let unknown = TopicHistory::default();
        let history_of = |position: usize| {
            let name = &report.topics[position].name;
            // Usually no topic has come or gone.
            let in_place = self.topics.get(position).filter(|(known, _)| known == name);
            in_place.or_else(|| self.topics.get(find(&self.topics, name)?)).map_or(&unknown, |(_, history)| history)
        };
        let wanted = report.groups.iter().flat_map(|group| &group.topics).filter_map(|lag| {
            let (topic, history) = (&report.topics[lag.position?], history_of(lag.position?));
            let has_lag = lag.partitions.iter().any(|partition| partition.lag() > Some(0));
            history.wants_access(topic, has_lag, now).then(|| topic.name.clone())
        });
        let quiet = report.topics.iter().enumerate().filter(|&(position, topic)| {
            self.wants_all_settings
                && !topic.partitions.is_empty()
                && history_of(position).wants_access_for_settings(topic, now)
        });
        let mut names: Vec<Name> = wanted.chain(quiet.take(MOST_QUIET_TOPICS).map(|(_, it)| it.name.clone())).collect();
        names.extend(self.missed_topics(report, now));
        names.extend(self.dead_letters.in_doubt().filter_map(|name| {
            let position = Topic::position(&report.topics, name)?;
            history_of(position).wants_access(&report.topics[position], true, now).then(|| name.clone())
        }));
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Those that matter to a group, and are not in the metadata. Kafka leaves out a topic that the login may not see.
    fn missed_topics(&self, report: &Report, now: Moment) -> Vec<Name> {
        let saved = self.saved.iter().flat_map(|(_, group)| &group.topics);
        let saved = saved.filter(|it| it.unread > 0 || it.verdict.incident.is_some()).map(|it| it.name.as_str());
        let at_stake = self.groups.values().flat_map(|history| history.topics_at_stake(now)).map(|name| &**name);
        let is_missed = |name: &&str| {
            Topic::position(&report.topics, name).is_none()
                && report.other_topics.binary_search_by(|other| (**other).cmp(name)).is_err()
        };
        at_stake.chain(saved).filter(is_missed).map(Name::from).collect()
    }

    /// Compares the logs with the past, adds the groups and topics that are missed, and works out what to look up.
    pub fn observe(&mut self, report: &mut Report, access: &HashMap<Name, TopicAccess>, now: Now) {
        let listed_all_groups = std::mem::replace(&mut self.listed_all_groups, report.lists_all_groups());
        self.observed = now;
        report.observed = now;
        // However long Kafka is away, nothing is forgotten.
        if !report.kafka_up() {
            return;
        }
        self.recognize_cluster(report.cluster_id.as_deref(), now);
        let mut absent = Vec::new();
        let dropped = self.groups.extract_if(|name, history| match report.group(name) {
            Some(group) => group.is_denied && !history.outlasts_denial(now.moment),
            None if history.topics_at_stake(now.moment).next().is_some()
                || self.watched.scope.required_groups.contains(name) =>
            {
                absent.push(name.clone());
                false
            }
            None => true,
        });
        self.forgotten.extend(dropped.map(|(name, _)| name));
        self.limit_vanished(&mut absent);
        self.observe_topics(&report.topics, access, now);
        self.dead_letters.observe(report, &mut self.topics, &self.watched, now.moment);
        // The collector keeps a group in the report until its coordinator says that it is gone.
        absent.extend(self.watched.scope.required_groups.iter().filter(|name| report.group(name).is_none()).cloned());
        absent.sort_unstable();
        absent.dedup();
        report.absent_groups = absent
            .into_iter()
            .map(|name| GroupReport { name, commits_known: true, ..GroupReport::default() })
            .collect();

        let mut topics = Topics {
            reported: &report.topics,
            histories: &mut self.topics,
            others: &report.other_topics,
            may_be_denied: report.topics_may_be_denied,
            level: Default::default(),
        };
        self.may_expire = false;
        for group in by_topic(&mut report.groups).chain(report.absent_groups.iter_mut()).filter(|it| it.commits_known) {
            let new = || Box::new(GroupHistory::new(&group.name, listed_all_groups, &self.watched));
            let history = self.groups.entry(group.name.clone()).or_insert_with(new);
            history.prepare(group, &mut topics, access, &mut self.watched, now.moment);
            self.may_expire = self.may_expire || history.may_expire(group);
        }
        for ((_, history), topic) in self.topics.iter_mut().zip(&report.topics) {
            for (log, partition) in history.logs.iter_mut().zip(&topic.partitions) {
                log.sweep(partition.start);
            }
            if history.has_unknown_limit() && history.is_behind() {
                history.storage.follow_starts(topic, now.moment);
            }
        }
        let moving: usize = self.topics.iter().flat_map(|(_, history)| &history.logs).map(Log::moving_commits).sum();
        let method = match moving {
            _ if !self.has_lookups => Method::EndsOnly,
            _ if moving <= self.most_searched => Method::Search,
            _ => Method::Estimate,
        };
        self.topics().for_each(|history| history.choose(method, now));
    }

    /// The history of each of the observed report's topics, in its order.
    pub fn topics(&mut self) -> impl Iterator<Item = &mut TopicHistory> {
        self.topics.iter_mut().map(|(_, history)| history)
    }

    /// Whether to ask a broker how long commits are kept. That matters only once some can expire.
    pub fn wants_offsets_retention(&self) -> bool {
        self.offsets_retention_asked_at.is_none_or(|at| self.observed.moment - at >= OFFSETS_RETENTION_SHELF_LIFE)
            && self.may_expire
    }

    /// `None` if it was refused.
    pub fn learn_offsets_retention(&mut self, retention: Option<Millis>) {
        self.offsets_retention = retention;
        self.offsets_retention_asked_at = Some(self.observed.moment);
    }

    /// How old the last reading of sizes may be.
    pub fn sizes_shelf_life(&self) -> Millis {
        self.topics.iter().map(|(_, history)| history.sizes_shelf_life()).fold(SIZES_SHELF_LIFE, Millis::min)
    }

    /// Replaces all sizes. `topics` are those of the observed report.
    pub fn learn_sizes(&mut self, topics: &[Topic], log_dirs: Vec<LogDirContents>) {
        let mut bytes: Vec<Vec<Option<i64>>> = topics.iter().map(|topic| vec![None; topic.partitions.len()]).collect();
        for LogDirContents { dir, topics: contents } in &log_dirs {
            for (index, held) in contents.iter().filter_map(|held| Some((Topic::position(topics, &held.topic)?, held)))
            {
                let is_leader =
                    |number: i32| topics[index].partition(number).is_some_and(|it| it.leader == Some(dir.broker));
                for replica in held.replicas.iter().filter(|replica| is_leader(replica.partition)) {
                    bytes[index][replica.partition as usize] = Some(replica.bytes);
                }
            }
        }
        for ((history, topic), bytes) in self.topics().zip(topics).zip(bytes) {
            history.storage.learn_sizes(topic, &bytes, history.settings.and_then(|it| it.retention_bytes));
        }
        self.log_dirs = log_dirs.into_iter().map(|contents| contents.dir).collect();
        // A series must not be on the page twice, whatever a broker says.
        self.log_dirs.sort_by(|a, b| (a.broker, &a.path).cmp(&(b.broker, &b.path)));
        self.log_dirs.dedup_by(|a, b| (a.broker, &a.path) == (b.broker, &b.path));
    }

    /// Adds seconds, status and causes to the report that was observed.
    pub fn judge(&mut self, report: &mut Report) {
        let now = self.observed.moment;
        let previous = std::mem::replace(&mut self.judged, self.observed).moment;
        let occasion = Occasion { now, previous, offsets_retention: self.offsets_retention };
        let others = std::mem::take(&mut report.other_topics);
        report.filters_groups = !self.watched.scope.groups.allows_all();
        for (topic, (_, history)) in report.topics.iter_mut().zip(&self.topics) {
            // Silence is what a dead-letter topic should have.
            topic.silent = history.silent(now).filter(|_| topic.dead_letters.is_none());
            topic.settings = history.settings;
            if topic.settings.is_none() {
                topic.settings_lack = history.settings_lack();
            }
            (topic.sizes, topic.write_rate) = (history.storage.sizes.clone(), history.write_rate.per_second);
            for (partition, log) in topic.partitions.iter_mut().zip(&history.logs) {
                partition.stable = log.stable();
            }
        }
        let is_reported = |dir: &&LogDir| report.reported_brokers().iter().any(|broker| broker.id == dir.broker);
        report.log_dirs = self.log_dirs.iter().filter(is_reported).cloned().collect();
        let mut topics = Topics {
            reported: &report.topics,
            histories: &mut self.topics,
            others: &others,
            may_be_denied: report.topics_may_be_denied,
            level: Default::default(),
        };
        for group in by_topic(&mut report.groups).chain(report.absent_groups.iter_mut()) {
            group.required = self.watched.scope.required_groups.contains(&group.name);
            if let Some(history) = self.groups.get_mut(&group.name) {
                history.judge(group, &mut topics, &mut self.watched, occasion);
            }
            group.verdict = verdict::of_failure(group).unwrap_or(group.verdict);
            group.is_calm = group.topics.iter().all(TopicLag::is_calm) && group.verdict.cause.is_none();
        }
        for group in report.absent_groups.iter_mut().filter(|group| group.required) {
            group.verdict = verdict::of_missing();
        }
        if report.kafka_up() {
            self.shared.observe(report).iter().for_each(|name| self.must_save(name));
        }
        mute::apply(report, &self.watched.rules);
    }

    /// They show which topics a group writes.
    pub fn learn_transactions(&mut self, transactions: &[Transaction], report: &Report) {
        for Transaction { id, topics } in transactions {
            let Some(GroupReport { name, .. }) = group_of_transaction(id, report) else { continue };
            let Some(history) = self.groups.get_mut(name) else { continue };
            if history.output.get_or_insert_default().learn(name, topics) {
                self.must_save(name);
            }
        }
    }

    /// The lag of a group on a topic, over about the last hour.
    pub fn points(&self, group: &str, topic: &str) -> Vec<Point> {
        self.groups.get(group).map(|history| history.points(topic)).unwrap_or_default()
    }

    /// Past the limit, forgets the groups that would be forgotten soonest anyway.
    fn limit_vanished(&mut self, absent: &mut Vec<Name>) {
        let optional = absent.iter().filter(|name| !self.watched.scope.required_groups.contains(name));
        let mut shown: Vec<_> =
            optional.filter_map(|name| Some((self.groups.get(name)?.shown_until()?, name))).collect();
        shown.sort_unstable();
        for &(_, name) in shown.iter().rev().skip(MOST_VANISHED_GROUPS) {
            self.groups.remove(name);
            self.forgotten.push(name.clone());
        }
        absent.retain(|name| self.groups.contains_key(name));
    }

    /// Takes new rules and filters. What they leave out is forgotten, and is not taken to have vanished.
    pub fn reconfigure(&mut self, mut watched: Watched) {
        self.forgotten.extend(self.groups.extract_if(|name, _| !watched.scope.has_group(name)).map(|(name, _)| name));
        self.groups.iter_mut().for_each(|(name, history)| history.reconfigure(name, &mut watched));
        self.topics.iter_mut().for_each(|(name, history)| history.silence_window = watched.rules.silence_window(name));
        self.watched = watched;
        self.listed_all_groups = false;
    }

    /// Also while it is not reported, as in blind time.
    pub fn has_incident(&self, group: &str, topic: &str) -> bool {
        self.groups.get(group).is_some_and(|history| history.has_incident(topic))
    }

    pub fn remembers(&self, group: &str) -> bool {
        self.groups.contains_key(group)
    }

    fn observe_topics(&mut self, topics: &[Topic], access: &HashMap<Name, TopicAccess>, now: Now) {
        align(
            &mut self.topics,
            topics,
            |(name, _), topic| name.cmp(&topic.name),
            |topic| (topic.name.clone(), TopicHistory::default()),
        );
        for ((_, history), topic) in self.topics.iter_mut().zip(topics) {
            let access = access.get(&topic.name).copied();
            if history.generation == 0 || !history.continues_as(topic, access) {
                self.generations += 1;
                *history = TopicHistory::new(self.generations, self.watched.rules.silence_window(&topic.name));
            }
            history.always_wants_settings = self.wants_all_settings && !topic.is_borrowed;
            history.observe(topic, access, now);
        }
    }
}

/// Groups that read the same topics come together, so that what is kept of those logs is still in the CPU's cache.
fn by_topic(groups: &mut [GroupReport]) -> impl Iterator<Item = &mut GroupReport> {
    let mut groups: Vec<&mut GroupReport> = groups.iter_mut().collect();
    groups.sort_by_cached_key(|group| group.topics.first().map(|lag| lag.position));
    groups.into_iter()
}

fn find(topics: &[(Name, TopicHistory)], name: &str) -> Option<usize> {
    topics.binary_search_by(|(known, _)| (**known).cmp(name)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assess::measure;
    use crate::config::Rules;
    use crate::model::{Broker, Commit, Group, Partition, Snapshot, TopicCommits};

    /// Each group has records unread. Returns the names of those that are reported as gone.
    fn collect(history: &mut History, second: i64, groups: impl Iterator<Item = String>) -> Vec<Name> {
        let log = Partition { start: Some(0), end: Some(10), ..Partition::default() };
        let commits = TopicCommits { topic: "a".into(), commits: vec![Commit::at(0, Some(1))].into() };
        let group =
            |name: String| Group { name: name.into(), commits: Some(vec![commits.clone()]), ..Group::default() };
        let snapshot = Snapshot {
            brokers: vec![Broker::new(1, "a", 1)],
            topics: vec![Topic::new("a".into(), vec![log])],
            groups: groups.map(group).collect(),
            ..Snapshot::default()
        };
        let mut report = measure(snapshot, &Rules::default());
        history.observe(&mut report, &HashMap::new(), Now { moment: Moment(1000 * second), wall: 1000 * second });
        history.judge(&mut report);
        report.absent_groups.iter().map(|group| group.name.clone()).collect()
    }

    #[test]
    fn a_quiet_topic_is_asked_about_once_and_again_as_soon_as_it_is_recreated() {
        let mut history = History::new(Watched::default()).with_all_settings();
        for (id, is_asked) in [(7, true), (7, false), (8, true), (8, false)] {
            let topics = vec![Topic { id: Some(id), ..Topic::new("a".into(), vec![Partition::default()]) }];
            let snapshot = Snapshot { brokers: vec![Broker::new(1, "a", 1)], topics, ..Snapshot::default() };
            let mut report = measure(snapshot, &Rules::default());
            let asked = history.topics_to_identify(&report, Moment(0));
            assert_eq!(!asked.is_empty(), is_asked, "id {id}");
            let access = asked.into_iter().map(|name| (name, TopicAccess::default())).collect();
            history.observe(&mut report, &access, Now::default());
        }
    }

    #[test]
    fn every_deleted_group_is_reported_once_and_only_the_latest_are_kept() {
        let mut history = History::new(Watched::default());
        let batch = |prefix: &'static str| (0..700).map(move |number| format!("{prefix}-{number:03}"));
        collect(&mut history, 1, batch("new").chain(batch("old")));
        assert_eq!(collect(&mut history, 2, batch("new")).len(), 700);
        assert_eq!(collect(&mut history, 3, std::iter::empty()).len(), 1400);
        let kept = collect(&mut history, 4, std::iter::empty());
        assert_eq!((kept.len(), kept.iter().filter(|name| name.starts_with("new")).count()), (1000, 700));
        assert_eq!((history.groups.len(), history.take_forgotten().len()), (1000, 400));
    }
}
