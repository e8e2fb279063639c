//! Lag in offsets: a group's commits set against the logs.

use std::sync::Arc;

use super::applications::has_dropped;
use crate::config::Rules;
use crate::model::{Commit, Group, GroupReport, Name, NeedUnknown, PartitionLag, Sizing, Topic, TopicIndex, TopicLag};

/// The logs of one snapshot.
pub struct LogIndex<'a> {
    topics: TopicIndex<'a>,
    /// For each topic, the partitions of the last group that was level on it.
    level: Vec<Option<Arc<[PartitionLag]>>>,
}

impl<'a> LogIndex<'a> {
    pub fn of(topics: &'a [Topic]) -> Self {
        Self { topics: TopicIndex::of(topics), level: vec![None; topics.len()] }
    }

    fn partitions(&mut self, commits: &[Commit], position: Option<usize>) -> Arc<[PartitionLag]> {
        let is_same = |(known, commit): (&PartitionLag, &Commit)| {
            (known.partition, known.commit(), known.is_signed())
                == (commit.partition, commit.offset(), commit.is_signed)
        };
        let known = position.and_then(|index| self.level[index].as_ref());
        if let Some(known) =
            known.filter(|known| known.len() == commits.len() && known.iter().zip(commits).all(is_same))
        {
            return Arc::clone(known);
        }
        let log_of = |commit: &Commit| self.topics.topics[position?].partition(commit.partition);
        let partitions: Arc<[_]> = commits.iter().map(|commit| PartitionLag::new(commit, log_of(commit))).collect();
        if let Some(index) = position.filter(|_| partitions.iter().all(PartitionLag::is_at_end)) {
            self.level[index] = Some(Arc::clone(&partitions));
        }
        partitions
    }
}

pub fn of_group(group: Group, logs: &mut LogIndex<'_>, rules: &Rules) -> GroupReport {
    let Group { name, coordinator, description, members_hidden, is_denied, hidden_topic, commits, application, .. } =
        group;
    let subscribed = description.as_ref().and_then(|description| description.subscribed.as_deref());

    let mut lags = Vec::with_capacity(commits.as_ref().map_or(0, Vec::len));
    if let Some(commits) = &commits {
        let should_read = subscribed.or(application.as_ref().map(|application| &*application.said.topics));
        let is_uncommitted = |topic: &&Name| {
            commits.binary_search_by(|known| known.topic.cmp(topic)).is_err() && logs.topics.find(topic).is_some()
        };
        let never_committed: Vec<&Name> = should_read.into_iter().flatten().filter(is_uncommitted).collect();
        let committed = commits.iter().map(|known| (&known.topic, known.commits.as_slice()));
        for (topic, commits) in committed.chain(never_committed.into_iter().map(|topic| (topic, &[][..]))) {
            let policy = rules.policy(&name, topic);
            let is_dropped = has_dropped(application.as_deref(), description.as_ref(), topic);
            let unsubscribed =
                is_dropped || subscribed.is_some_and(|subscribed| subscribed.binary_search(topic).is_err());
            let position = logs.topics.position(topic);
            let mut lag = TopicLag { topic: topic.clone(), position, unsubscribed, ..TopicLag::default() };
            if !(is_dropped || unsubscribed && policy.ignore_unsubscribed) {
                lag.partitions = logs.partitions(commits, position);
                measure(&mut lag, commits, position.map(|index| &logs.topics.topics[index]), policy.backlog_threshold);
            }
            lags.push(lag);
        }
        if lags.len() > commits.len() {
            lags.sort_by(|a, b| a.topic.cmp(&b.topic));
        }
        lags.shrink_to_fit();
    }
    GroupReport {
        name,
        coordinator,
        commits_known: commits.is_some(),
        description,
        members_hidden,
        is_denied,
        hidden_topic,
        kind: application.as_ref().and_then(|application| application.said.kind),
        condition: application.as_ref().map(|application| application.condition).unwrap_or_default(),
        application,
        topics: lags,
        sizing: Sizing {
            need: Err(if is_denied { NeedUnknown::Denied } else { NeedUnknown::Unreadable }),
            ..Sizing::default()
        },
        ..GroupReport::default()
    }
}

fn measure(lag: &mut TopicLag, commits: &[Commit], topic: Option<&Topic>, backlog_threshold: i64) {
    lag.uncommitted_backlog = Some(0);
    for (log, number) in topic.into_iter().flat_map(|topic| topic.partitions.iter().zip(0..)) {
        if commits.binary_search_by_key(&number, |commit| commit.partition).is_err() {
            lag.uncommitted_partitions += 1;
            lag.uncommitted_backlog =
                lag.uncommitted_backlog.and_then(|sum| sum.checked_add((log.end? - log.start?).max(0)));
        }
    }

    // Part of a sum can prove that it is too high, but not that it is low enough.
    let at_least = lag.partitions.iter().filter_map(PartitionLag::lag).fold(0, i64::saturating_add);
    lag.backlog_exceeded = if at_least > backlog_threshold { Some(true) } else { lag.lag_sum().map(|_| false) };
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Description, GroupState, GroupType, Member, Partition, TopicCommits};

    type Log = (Option<i64>, Option<i64>);

    fn topic(name: &str, logs: &[Log]) -> Topic {
        let partitions = logs.iter().map(|&(start, end)| Partition { start, end, ..Partition::default() }).collect();
        Topic::new(name.into(), partitions)
    }

    fn group(commits: &[(i32, Option<i64>)]) -> Group {
        let commits = commits.iter().map(|&(partition, offset)| Commit::at(partition, offset)).collect();
        Group {
            name: "g".into(),
            commits: Some(vec![TopicCommits { topic: "a".into(), commits: Vec::into(commits) }]),
            ..Group::default()
        }
    }

    fn lag(logs: &[Log], commits: &[(i32, Option<i64>)]) -> TopicLag {
        of_group(group(commits), &mut LogIndex::of(&[topic("a", logs)]), &Rules::default()).topics.remove(0)
    }

    fn reading(state: GroupState, topic: &str) -> Option<Description> {
        Some(Description::of_consumers(GroupType::Classic, state, vec![Member::default()], vec![topic.into()]))
    }

    #[test]
    fn one_commit_against_one_log() {
        for (start, end, commit, expected) in [
            (Some(0), Some(100), Some(90), [Some(10), Some(0), Some(0)]),
            (Some(0), Some(100), Some(150), [Some(0), Some(0), Some(50)]),
            (Some(900), Some(1000), Some(10), [Some(990), Some(890), Some(0)]),
            (None, Some(100), Some(90), [Some(10), None, Some(0)]),
            (Some(0), None, Some(90), [None, Some(0), None]),
            (Some(0), Some(100), None, [None, None, None]),
        ] {
            let partition = lag(&[(start, end)], &[(0, commit)]).partitions[0].clone();
            assert_eq!([partition.lag(), partition.deleted(), partition.past_end()], expected, "{partition:?}");
        }
    }

    #[test]
    fn partitions_without_a_commit_are_counted_apart() {
        let lag = lag(&[(Some(0), Some(100)), (Some(30), Some(100))], &[(0, Some(90))]);
        assert_eq!((lag.lag_sum(), lag.commit_sum()), (Some(10), Some(90)));
        assert_eq!((lag.uncommitted_partitions, lag.uncommitted_backlog), (1, Some(70)));
    }

    #[test]
    fn a_sum_with_an_unknown_term_is_unknown() {
        let lag = lag(&[(Some(0), Some(100)), (None, None), (None, None)], &[(0, Some(90)), (1, Some(5))]);
        assert_eq!((lag.lag_sum(), lag.commit_sum(), lag.unknown_partitions()), (None, Some(95), 1));
        assert_eq!((lag.uncommitted_backlog, lag.backlog_exceeded), (None, None));
    }

    #[test]
    fn the_backlog_threshold_is_exclusive_and_a_part_can_exceed_it() {
        for (ends, expected) in [
            ([Some(250), Some(250)], Some(false)),
            ([Some(250), Some(251)], Some(true)),
            ([Some(501), None], Some(true)),
        ] {
            assert_eq!(lag(&ends.map(|end| (Some(0), end)), &[(0, Some(0)), (1, Some(0))]).backlog_exceeded, expected);
        }
    }

    #[test]
    fn offsets_too_large_to_add_give_no_sum() {
        let lag = lag(&[(Some(0), Some(1)); 2], &[(0, Some(i64::MAX)), (1, Some(i64::MAX))]);
        assert_eq!((lag.commit_sum(), lag.lag_sum()), (None, Some(0)));
    }

    #[test]
    fn only_a_settled_group_leaves_commits_behind() {
        let topics = [topic("a", &[(Some(0), Some(9))]), topic("b", &[(Some(0), Some(4))])];
        let assess = |state, rules: &Rules| {
            of_group(
                Group { description: reading(state, "b"), ..group(&[(0, Some(1))]) },
                &mut LogIndex::of(&topics),
                rules,
            )
            .topics
        };

        let settled = assess(GroupState::Stable, &Rules::default());
        assert_eq!((settled[0].unsubscribed, settled[0].lag_sum()), (true, Some(8)));
        assert_eq!(
            (settled[1].unsubscribed, settled[1].lag_sum(), settled[1].uncommitted_backlog),
            (false, None, Some(4))
        );

        let ignoring = Rules::from_yaml("[{ignore_unsubscribed: true}]").unwrap();
        let ignored = assess(GroupState::Stable, &ignoring);
        assert_eq!((ignored[0].unsubscribed, ignored[0].lag_sum()), (true, None));

        let rebalancing = assess(GroupState::PreparingRebalance, &ignoring);
        assert_eq!((rebalancing.len(), rebalancing[0].unsubscribed, rebalancing[0].lag_sum()), (1, false, Some(8)));
    }

    #[test]
    fn unread_commits_are_not_taken_for_no_commits() {
        let unread = Group { description: reading(GroupState::Stable, "a"), ..Group::default() };
        let report = of_group(unread, &mut LogIndex::of(&[topic("a", &[(Some(0), Some(9))])]), &Rules::default());
        assert!(!report.commits_known && report.topics.is_empty());
    }
}
