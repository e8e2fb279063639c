//! A benchmark without brokers, run by `dev/bench`: assessing and rendering a million commits.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use super::{ClusterView, Page, Selection};
use crate::assess::{History, Watched, measure};
use crate::collect::Counters;
use crate::config::{Detail, Rules};
use crate::model::{
    Broker, Commit, Description, Group, GroupType, Moment, Now, Partition, Snapshot, Topic, TopicCommits,
};

/// 20,000 groups on five topics of ten partitions each. Every commit moves each round, and a fifth lag.
fn snapshot(round: i64) -> Snapshot {
    let end = 1000 * round;
    let log = Partition { start: Some(0), end: Some(end), ..Partition::new(1, Some(1), 3, 3) };
    let topics: Vec<Topic> =
        (0..10_000).map(|number| Topic::new(format!("topic-{number:05}").into(), vec![log; 10])).collect();
    let groups = (0..20_000).map(|number| {
        let offset = if number % 5 == 0 { end - 1 - number as i64 % 500 } else { end };
        let commits: Vec<Commit> = (0..10).filter_map(|partition| Commit::new(partition, offset, true)).collect();
        let read = topics[number * 5 % topics.len()..][..5].iter();
        Group {
            name: format!("group-{number:05}").into(),
            description: Some(Description::empty(GroupType::Classic)),
            commits: Some(
                read.map(|topic| TopicCommits { topic: topic.name.clone(), commits: commits[..].into() }).collect(),
            ),
            ..Group::default()
        }
    });
    Snapshot { brokers: vec![Broker::new(1, "a", 1)], groups: groups.collect(), topics, ..Snapshot::default() }
}

#[test]
#[ignore = "a benchmark"]
fn a_million_commits() {
    let rules = Arc::new(Rules::default());
    let mut history = History::new(Watched::default());
    // Long enough for every history to be full.
    for round in 1..=40 {
        let snapshot = snapshot(round);
        let began = Instant::now();
        let mut report = measure(snapshot, &rules);
        let now = Now { moment: Moment(30_000 * round), wall: 1_800_000_000_000 + 30_000 * round };
        history.observe(&mut report, &HashMap::new(), now);
        history.judge(&mut report);
        if round == 1 || round == 40 {
            let view = ClusterView {
                labels: Default::default(),
                report: Some(Arc::new(report)),
                counters: Counters::new().unwrap(),
            };
            let bytes: usize =
                Page::new(vec![view], Selection::of_detail(Detail::Partition).into()).map(|piece| piece.len()).sum();
            assert!(bytes > 100_000_000);
            let status = std::fs::read_to_string("/proc/self/status").unwrap();
            let peak: f64 = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
            println!(
                "A million commits, collection {round}: {:.2} s, {:.0} MB, a page of {} MB",
                began.elapsed().as_secs_f64(),
                peak * 1.024e-3,
                bytes / 1_000_000
            );
        }
    }
}
