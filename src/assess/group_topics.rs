//! All topics of one group. Those that rest are awake only while the group is judged, one group at a time.

use super::align;
use super::group_topic::GroupTopic;
use super::history::RestingTopic;
use super::watched::Watched;
use crate::model::{CommitSamples, GroupReport, TopicLag};

/// Both lists are sorted, and no topic is in both.
#[derive(Default)]
pub struct GroupTopics {
    pub awake: Vec<GroupTopic>,
    resting: Vec<RestingTopic>,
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

    /// Those that are awake are then in step with the group's topics.
    pub fn wake_all(&mut self, group: &GroupReport, watched: &mut Watched) {
        self.wake(&group.name, &Vec::from_iter(&group.topics), watched);
        self.resting.clear();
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

    /// After the judging. The report then drops what it shared with them.
    pub fn let_rest(&mut self, lags: &mut [TopicLag]) {
        let mut lags = lags.iter_mut();
        self.awake.retain(|topic| {
            let Some((lag, resting)) = lags.next().zip(topic.resting()) else { return true };
            lag.resting_since = Some(resting.watched_since).into();
            lag.partitions.iter_mut().for_each(|partition| partition.samples = CommitSamples::default());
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
