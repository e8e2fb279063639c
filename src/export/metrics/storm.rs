//! A benchmark without brokers, run by `dev/bench`: what the search for shared causes adds when all groups stop.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use super::{ClusterView, Page, Selection};
use crate::assess::{History, SharedCauses, Watched, measure};
use crate::collect::Counters;
use crate::config::{Detail, Rules};
use crate::model::{
    Broker, Commit, Description, Group, GroupState, GroupType, Member, Moment, Now, Partition, Report, Snapshot, Topic,
    TopicCommits,
};

const GROUPS: usize = 3000;
const LAST_COMMIT: i64 = 20;

/// Each group has one member, and reads the 12 partitions of one of 300 topics.
fn snapshot(round: i64) -> Snapshot {
    let log = |number: i32| Partition {
        start: Some(0),
        end: Some(100 * round),
        ..Partition::new(number % 3 + 1, Some(number % 3 + 1), 3, 3)
    };
    let topic = |number: usize| Topic::new(format!("topic-{number:03}").into(), (0..12).map(log).collect());
    let topics: Vec<Topic> = (0..300).map(topic).collect();
    let group = |number: usize| {
        let topic = topics[number % topics.len()].name.clone();
        let assignment = vec![(topic.clone(), (0..12).collect())];
        let member = Member { host: format!("/10.0.0.{}", number % 200), assignment, ..Member::default() };
        let commits = (0..12).filter_map(|partition| Commit::new(partition, 100 * round.min(LAST_COMMIT), true));
        Group {
            name: format!("group-{number:04}").into(),
            coordinator: Some(number as i32 % 3 + 1),
            description: Some(Description::of_consumers(GroupType::Classic, GroupState::Stable, vec![member], vec![])),
            commits: Some(vec![TopicCommits { topic, commits: commits.collect() }]),
            ..Group::default()
        }
    };
    let brokers = (1..=3).map(|id| Broker::new(id, "a", id)).collect();
    Snapshot { brokers, groups: (0..GROUPS).map(group).collect(), topics, ..Snapshot::default() }
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let began = Instant::now();
    let result = work();
    (result, began.elapsed().as_secs_f64())
}

/// Returns the report, and the seconds that its page took.
fn render(report: Report) -> (Report, f64) {
    let report = Arc::new(report);
    let view =
        ClusterView { labels: Default::default(), report: Some(report.clone()), counters: Counters::new().unwrap() };
    let (_, time) = timed(|| {
        Page::new(vec![view], Selection::of_detail(Detail::Partition).into()).map(|piece| piece.len()).sum::<usize>()
    });
    (Arc::into_inner(report).unwrap(), time)
}

#[test]
#[ignore = "a benchmark"]
fn three_thousand_groups_stop() {
    let (rules, mut history, mut step) =
        (Arc::new(Rules::default()), History::new(Watched::default()), SharedCauses::default());
    let (mut with, mut without) = (0.0, 0.0);
    for round in 1..=2 * LAST_COMMIT {
        let (snapshot, now) =
            (snapshot(round), Now { moment: Moment(15_000 * round), wall: 1_800_000_000_000 + 15_000 * round });
        let (report, assessing) = timed(|| {
            let mut report = measure(snapshot, &rules);
            history.observe(&mut report, &HashMap::new(), now);
            history.judge(&mut report);
            report
        });
        // The first page fills the caches for both.
        let (mut report, rendering) = render(render(report).0);
        report.groups.iter_mut().for_each(|group| group.shared = None);
        let (mut report, plain_rendering) = render(report);
        // The same step once more, by itself.
        let (_, seeking) = timed(|| step.observe(&mut report));
        if round > LAST_COMMIT {
            with += assessing + rendering;
            without += assessing - seeking + plain_rendering;
        }
        assert!(round < 2 * LAST_COMMIT || report.groups.iter().all(|group| group.shared.is_some()));
    }
    println!("3,000 groups stop: {} {}", with / LAST_COMMIT as f64, without / LAST_COMMIT as f64);
}
