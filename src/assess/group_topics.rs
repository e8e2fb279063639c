//! All topics of one group. Those that rest are awake only while the group is judged, and not even then if nothing
//! has changed on any.

use std::sync::Arc;

use super::align;
use super::group::{Occasion, Topics};
use super::group_topic::GroupTopic;
use super::history::RestingTopic;
use super::watched::Watched;
use crate::model::{Age, GroupReport, PartitionLag, Progress, Status, TopicLag, TopicSamples, Verdict};

/// Both lists are sorted, and no topic is in both.
#[derive(Default)]
pub struct GroupTopics {
    pub awake: Vec<GroupTopic>,
    resting: Vec<RestingTopic>,
}

/// The partitions that level groups share, by the topic's position.
#[derive(Default)]
pub struct LevelPartitions(foldhash::HashMap<usize, SharedPartitions>);

struct SharedPartitions {
    /// What a group that rests had before it was judged.
    measured: Option<Arc<[PartitionLag]>>,
    /// With their ages and statuses.
    judged: Arc<[PartitionLag]>,
}

impl LevelPartitions {
    fn judge_resting(&mut self, lag: &mut TopicLag, position: usize) {
        let is_same = |measured: &Arc<[PartitionLag]>| Arc::ptr_eq(measured, &lag.partitions);
        if let Some(known) = self.0.get(&position).filter(|known| known.measured.as_ref().is_some_and(is_same)) {
            lag.partitions = Arc::clone(&known.judged);
            return;
        }
        let measured = Some(Arc::clone(&lag.partitions));
        for partition in lag.partitions_mut() {
            partition.set_age(Some(Age::default()));
            partition.status = Some(Status::Ok);
        }
        self.0.insert(position, SharedPartitions { measured, judged: Arc::clone(&lag.partitions) });
    }

    /// For a group that has been judged.
    pub fn share(&mut self, lag: &mut TopicLag) {
        let Some(position) = lag.position.filter(|_| lag.is_level()) else { return };
        let first = || SharedPartitions { measured: None, judged: Arc::clone(&lag.partitions) };
        let known = &self.0.entry(position).or_insert_with(first).judged;
        if *known == lag.partitions {
            lag.partitions = Arc::clone(known);
        }
    }
}

impl GroupTopics {
    pub fn of(awake: Vec<GroupTopic>) -> Self {
        Self { awake, resting: Vec::new() }
    }

    /// Wakes those that have something unread. Returns the group's topics that are awake then, in step with them.
    pub fn wake_those_behind<'a>(&mut self, group: &'a GroupReport, watched: &mut Watched) -> Vec<&'a TopicLag> {
        let is_awake = |lag: &TopicLag| self.awake.binary_search_by(|it| it.kept.topic.cmp(&lag.topic)).is_ok();
        let lags: Vec<&TopicLag> = group.topics.iter().filter(|lag| !lag.is_level() || is_awake(lag)).collect();
        self.wake(&group.name, &lags, watched);
        if !lags.is_empty() {
            self.resting.retain(|resting| lags.binary_search_by(|lag| lag.topic.cmp(&resting.topic)).is_err());
        }
        lags
    }

    /// Those that are awake are then in step with the group's topics, and unpacked.
    pub fn wake_all(&mut self, group: &GroupReport, watched: &mut Watched) {
        self.wake(&group.name, &Vec::from_iter(&group.topics), watched);
        self.resting.clear();
        for GroupTopic { kept, .. } in &self.awake {
            kept.commits.prefetch();
            kept.trend.iter().for_each(|trend| trend.series.prefetch());
        }
        self.awake.iter_mut().for_each(|topic| topic.kept.commits.unpack());
    }

    /// Until the group is judged again.
    pub fn pack(&mut self) {
        self.awake.iter_mut().for_each(|topic| topic.kept.commits.pack());
    }

    fn wake(&mut self, group: &str, lags: &[&TopicLag], watched: &mut Watched) {
        let mut resting = self.resting.iter().peekable();
        let awake = |lag: &&TopicLag| {
            while resting.next_if(|it| it.topic < lag.topic).is_some() {}
            match resting.next_if(|it| it.topic == lag.topic) {
                Some(resting) => GroupTopic::awake(resting),
                None => GroupTopic::new(lag.topic.clone(), watched.policy(group, &lag.topic)),
            }
        };
        align(&mut self.awake, lags, |topic, lag| topic.kept.topic.cmp(&lag.topic), awake);
    }

    /// If all rest and none has changed, gives them what judging would, and returns true.
    pub fn rest_on(&mut self, lags: &mut [TopicLag], topics: &mut Topics<'_>, occasion: Occasion) -> bool {
        let is_unchanged = |(resting, lag): (&RestingTopic, &TopicLag)| {
            resting.read_at == occasion.previous
                && resting.policy.member_capacity.is_none()
                && lag.position.is_some_and(|index| resting.is_unchanged(lag, &topics.histories[index].1))
        };
        let do_all_rest = self.awake.is_empty() && !lags.is_empty() && self.resting.len() == lags.len();
        if !do_all_rest || !self.resting.iter().zip(&*lags).all(is_unchanged) {
            return false;
        }
        for (resting, lag) in self.resting.iter_mut().zip(lags) {
            let Some(position) = lag.position else { continue };
            let [first, latest] =
                [resting.watched_since, occasion.now].map(|at| Progress { at, ..Progress::default() });
            resting.read_at = occasion.now;
            topics.level.judge_resting(lag, position);
            lag.verdict = Verdict { status: Some(Status::Ok), ..Verdict::default() };
            lag.wait = Some(0);
            lag.rates = latest.rates_since(&first);
            lag.lag_bytes = (!topics.histories[position].1.storage.sizes.is_empty()).then_some(0);
            lag.resting_since = Some(resting.watched_since).into();
        }
        true
    }

    /// After the judging. The report then drops what it shared with them.
    pub fn let_rest(&mut self, lags: &mut [TopicLag]) {
        let mut lags = lags.iter_mut();
        self.awake.retain(|topic| {
            let Some((lag, resting)) = lags.next().zip(topic.resting()) else { return true };
            lag.resting_since = Some(resting.watched_since).into();
            lag.commit_samples = TopicSamples::default();
            self.resting.push(resting);
            false
        });
        self.awake.shrink_to_fit();
        self.resting.shrink_to_fit();
    }

    /// Looks at one, whether or not it rests.
    pub fn with<T>(&self, name: &str, look: impl FnOnce(&GroupTopic) -> T) -> Option<T> {
        match self.awake.iter().find(|topic| topic.kept.topic == name) {
            Some(topic) => Some(look(topic)),
            None => self.resting.iter().find(|it| it.topic == name).map(|it| look(&GroupTopic::awake(it))),
        }
    }

    /// Looks at each, in the order of their names.
    pub fn map<T>(&self, look: impl FnMut(&GroupTopic) -> T) -> Vec<T> {
        let woken: Vec<GroupTopic> = self.resting.iter().map(GroupTopic::awake).collect();
        let mut all: Vec<&GroupTopic> = self.awake.iter().chain(&woken).collect();
        all.sort_by_key(|topic| &topic.kept.topic);
        all.into_iter().map(look).collect()
    }

    /// Takes new rules, and forgets without a trace the topics that are not watched any more.
    pub fn reconfigure(&mut self, group: &str, watched: &mut Watched) {
        self.awake.retain(|topic| watched.scope.topics.allows(&topic.kept.topic));
        self.resting.retain(|resting| watched.scope.topics.allows(&resting.topic));
        self.awake.iter_mut().for_each(|topic| topic.kept.policy = watched.policy(group, &topic.kept.topic));
        self.resting.iter_mut().for_each(|resting| resting.policy = watched.policy(group, &resting.topic));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use crate::assess::{History, Watched, measure};
    use crate::config::Rules;
    use crate::model::{
        Broker, Commit, Description, Group, GroupReport, GroupState, GroupType, Member, Moment, Name, Now, Partition,
        Snapshot, Topic, TopicCommits,
    };

    const TOPICS: [&str; 2] = ["a", "b"];

    /// Three groups on two topics of two partitions. The first has a member.
    #[derive(Default)]
    struct Cluster {
        ends: [i64; 4],
        commits: [[i64; 4]; 3],
    }

    impl Cluster {
        fn snapshot(&self) -> Snapshot {
            let log = |&end: &i64| Partition { start: Some(0), end: Some(end), ..Partition::default() };
            let topic = |(name, ends): (&&str, &[i64])| Topic::new(Name::from(*name), ends.iter().map(log).collect());
            let group = |(index, offsets): (usize, &[i64; 4])| {
                let on_topic = |(name, offsets): (&&str, &[i64])| TopicCommits {
                    topic: Name::from(*name),
                    commits: (0..).zip(offsets).map(|(number, &offset)| Commit::at(number, Some(offset))).collect(),
                };
                let assignment = TOPICS.map(|name| (name.into(), vec![0, 1])).into();
                let (state, members) = match index {
                    0 => (GroupState::Stable, vec![Member { assignment, ..Member::default() }]),
                    _ => (GroupState::Empty, Vec::new()),
                };
                Group {
                    name: index.to_string().into(),
                    description: Some(Description::of_consumers(GroupType::Classic, state, members, Vec::new())),
                    commits: Some(TOPICS.iter().zip(offsets.chunks(2)).map(on_topic).collect()),
                    ..Group::default()
                }
            };
            Snapshot {
                brokers: vec![Broker::new(1, "a", 1)],
                topics: TOPICS.iter().zip(self.ends.chunks(2)).map(topic).collect(),
                groups: self.commits.iter().enumerate().map(group).collect(),
                ..Snapshot::default()
            }
        }
    }

    /// As text, with the samples put back.
    fn plain(mut group: GroupReport) -> String {
        for lag in &mut group.topics {
            let samples: Vec<_> = lag.partitions.iter().map(|it| (it.partition, lag.samples(it))).collect();
            lag.commit_samples.set(samples.iter().map(|(partition, samples)| (*partition, samples)));
            lag.resting_since = None.into();
        }
        format!("{group:?}")
    }

    #[test]
    fn resting_changes_no_report_and_nothing_that_is_saved() {
        let (mut random, mut rested) = (fastrand::Rng::with_seed(25), 0);
        for _ in 0..40 {
            let mut cluster = Cluster { ends: [100; 4], commits: [[100; 4]; 3] };
            let mut histories = [false, true].map(|is_sleepless| {
                let mut watched = Watched::default();
                watched.is_sleepless = is_sleepless;
                History::new(watched).without_lookups()
            });
            let first_change = random.i64(2..20);
            for round in 1..60 {
                let (group, log) = (random.usize(..3), random.usize(..4));
                match random.u8(..8) {
                    _ if round < first_change => {}
                    0 | 1 => cluster.ends[log] += random.i64(1..50),
                    2 | 3 => cluster.commits[group] = cluster.ends,
                    4 => cluster.commits[group][log] = random.i64(0..200),
                    _ => {}
                }
                let [resting, sleepless] = histories.each_mut().map(|history| {
                    let mut report = measure(cluster.snapshot(), &Rules::default());
                    history.observe(
                        &mut report,
                        &HashMap::new(),
                        Now { moment: Moment(30_000 * round), wall: 30_000 * round },
                    );
                    history.judge(&mut report);
                    let lags = report.groups.iter().flat_map(|group| &group.topics);
                    rested += lags.filter(|lag| lag.resting_since.get().is_some()).count();
                    let saved = |group: &GroupReport| serde_json::to_string(&history.save(&group.name)).unwrap();
                    report.groups.into_iter().map(|group| [saved(&group), plain(group)]).collect::<Vec<_>>()
                });
                assert_eq!(resting, sleepless, "round {round}");
            }
        }
        assert!(rested > 2000, "{rested}");
    }
}
