//! What was said of one group, collection by collection.

use std::ops::Range;

use lagscope::export::explain::explain;
use lagscope::model::{
    Cause, Ending, EventCounts, GroupReport, Level, Name, Problem, Report, Status, TopicLag, Verdict,
};

use crate::text;

pub struct Scene {
    pub second: i64,
    pub report: Report,
    pub group: Name,
    /// Its history was dropped, which ends its incidents as `unwatched`.
    pub was_forgotten: bool,
}

impl Scene {
    pub fn group(&self) -> &GroupReport {
        self.report.present_or_absent_group(&self.group).unwrap()
    }

    pub fn topics(&self) -> impl Iterator<Item = &TopicLag> {
        self.report.present_or_absent_group(&self.group).into_iter().flat_map(|group| &group.topics)
    }

    pub fn verdict(&self) -> Verdict {
        self.report.present_or_absent_group(&self.group).map(|group| group.verdict).unwrap_or_default()
    }

    pub fn is_alarm(&self) -> bool {
        self.verdict().status.is_some_and(|status| status != Status::Ok)
    }

    pub fn is_blind(&self) -> bool {
        self.verdict().status.is_none() && !self.verdict().watching
    }

    /// As in `kafka_consumergroup_attention`.
    pub fn has(&self, problem: Problem) -> bool {
        self.topics().flat_map(TopicLag::alerts).chain(self.group().concern).any(|alert| alert.problem == problem)
    }

    /// As `broker 2`.
    pub fn shared(&self) -> Option<String> {
        crate::shared::shared(self.report.group(&self.group)?)
    }

    pub fn level(&self) -> Option<Level> {
        self.topics().flat_map(TopicLag::alerts).map(|alert| alert.level).max()
    }

    /// Of a group with one topic.
    pub fn counts(&self) -> EventCounts {
        self.group().topics[0].events.counts()
    }

    pub fn statuses(&self, topic: &str) -> Vec<Option<Status>> {
        self.group().topic(topic).unwrap().partitions.iter().map(|partition| partition.status).collect()
    }

    pub fn text(&self) -> String {
        text::of(explain("local", &self.report, self.group()))
    }

    #[track_caller]
    pub fn says(&self, wanted: &[&str], unwanted: &[&str]) {
        text::assert_has(&self.text(), wanted, unwanted, self.second);
    }

    fn in_short(&self) -> String {
        let Verdict { status, watching, cause, .. } = self.verdict();
        let status = status.map_or(if watching { "watching" } else { "none" }, Status::label);
        let problems = self.topics().flat_map(TopicLag::alerts).map(|alert| alert.problem.label());
        let endings = self.topics().filter_map(|lag| lag.notes.ending).map(Ending::label);
        let mut words: Vec<&str> =
            [status].into_iter().chain(cause.map(Cause::label)).chain(problems).chain(endings).collect();
        words.dedup();
        words.join(" ") + &self.shared().map(|cause| format!(" [{cause}]")).unwrap_or_default()
    }
}

pub struct Story {
    group: String,
    scenes: Vec<Scene>,
}

impl Story {
    pub fn new(group: &str) -> Self {
        Self { group: group.into(), scenes: Vec::new() }
    }

    /// For a replay that has all groups: the story of another.
    pub fn turn_to(&mut self, group: &str) -> &Self {
        self.group = group.into();
        self.scenes.iter_mut().for_each(|scene| scene.group = group.into());
        self
    }

    pub fn add(&mut self, scene: Scene) {
        self.scenes.push(scene);
    }

    /// There is at least one.
    #[track_caller]
    pub fn during(&self, seconds: Range<i64>) -> &[Scene] {
        let [first, end] = [seconds.start, seconds.end].map(|time| self.scenes.partition_point(|it| it.second < time));
        assert!(first < end, "no collection in {seconds:?}");
        &self.scenes[first..end]
    }

    #[track_caller]
    pub fn from(&self, second: i64) -> &[Scene] {
        self.during(second..i64::MAX)
    }

    /// The first from then on.
    #[track_caller]
    pub fn at(&self, second: i64) -> &Scene {
        &self.from(second)[0]
    }

    pub fn last(&self) -> &Scene {
        self.scenes.last().unwrap()
    }

    pub fn endings(&self) -> Vec<Ending> {
        self.scenes.iter().flat_map(Scene::topics).filter_map(|lag| lag.notes.ending).collect()
    }

    pub fn outline(&self) -> String {
        let changes = self.scenes.chunk_by(|a, b| a.in_short() == b.in_short());
        let changes: Vec<String> = changes.map(|same| format!("{} {}", same[0].second, same[0].in_short())).collect();
        format!("{}: {}", self.group, changes.join(", "))
    }

    #[track_caller]
    pub fn assert(&self, seconds: Range<i64>, holds: impl Fn(&Scene) -> bool) {
        if let Some(scene) = self.during(seconds).iter().find(|scene| !holds(scene)) {
            panic!("not at {} s of {}\n{}", scene.second, self.outline(), scene.text());
        }
    }

    /// Nobody hears of it, and it is OK at the end.
    #[track_caller]
    pub fn assert_healthy(&self) {
        self.assert(0..i64::MAX, |scene| !scene.is_alarm() && scene.level() < Some(Level::Notify));
        self.assert(self.last().second..i64::MAX, |scene| scene.verdict().status == Some(Status::Ok));
        assert!(
            self.last().topics().all(|lag| lag.events.counts() == EventCounts::default()),
            "{}",
            self.last().text()
        );
    }

    /// There is no alarm before the trouble. The first comes within `deadline`, blind time apart, and has this status
    /// and cause, as has every verdict until the trouble ends. Returns when it came.
    #[track_caller]
    pub fn assert_called(&self, trouble: Range<i64>, deadline: i64, status: Status, cause: Cause) -> i64 {
        let Some(first) = self.scenes.iter().find(|scene| scene.is_alarm()) else {
            panic!("no alarm: {}", self.outline())
        };
        let watched = self.scenes.windows(2).filter(|pair| !pair[0].is_blind() && !pair[1].is_blind());
        let within = |second: i64| second.clamp(trouble.start, first.second.max(trouble.start));
        let took: i64 = watched.map(|pair| within(pair[1].second) - within(pair[0].second)).sum();
        assert!(first.second >= trouble.start && took <= deadline, "after {took} s: {}", self.outline());
        self.assert(first.second..trouble.end, |scene| {
            scene.is_blind() || (scene.verdict().status, scene.verdict().cause) == (Some(status), Some(cause))
        });
        first.second
    }
}
