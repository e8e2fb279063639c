//! The questions of someone who has been paged, each answered with its evidence or not at all.

use std::collections::BTreeSet;

use super::Answer;
use crate::assess::{Diagnosis, GroupFacts, PartitionView};
use crate::export::words::{clock, count, counted, rate, some_of, span};
use crate::model::{Cause, Millis, Status};

pub fn all(facts: &GroupFacts<'_>, diagnosis: Diagnosis) -> Vec<Answer> {
    let in_trouble = |sentences: Vec<String>| if diagnosis.is_trouble() { sentences } else { Vec::new() };
    let answers = [
        ("Since when?", in_trouble(since(facts, diagnosis))),
        ("Where?", in_trouble(whereabouts(facts))),
        (if diagnosis.is_trouble() { "Why?" } else { "How is it doing?" }, evidence(facts, diagnosis)),
        ("When will it catch up?", in_trouble(vec![catch_up(facts)])),
        ("Will data be lost?", loss(facts, diagnosis)),
        ("Is the lag real?", reality(facts, diagnosis)),
        ("What is not known?", doubts(facts, diagnosis)),
    ];
    let given = answers.into_iter().filter(|(_, sentences)| !sentences.is_empty());
    given.map(|(question, sentences)| Answer { question: question.into(), answer: sentences.join(" ") }).collect()
}

fn since(facts: &GroupFacts<'_>, diagnosis: Diagnosis) -> Vec<String> {
    let Some(worst) = facts.suspects().first().copied() else { return Vec::new() };
    let ago = |at: Millis| format!("{} ago, at {}", span(facts.now - at), clock(at));
    let commit = match (&worst.lag.samples.oldest_first()[..], diagnosis) {
        (samples, Diagnosis::Found(Cause::Rewound)) => {
            samples.windows(2).rfind(|pair| pair[1].offset < pair[0].offset).map(|pair| {
                format!(
                    "The commit on {} moved back from {} to {}, {}.",
                    worst.name(),
                    count(pair[0].offset),
                    count(pair[1].offset),
                    ago(pair[1].at)
                )
            })
        }
        ([only], _) if only.at < facts.now => {
            Some(format!("The commit on {} has not moved in the {} watched.", worst.name(), span(facts.now - only.at)))
        }
        (
            [_, .., last],
            Diagnosis::Found(Cause::NoMembers | Cause::StuckMember | Cause::Rebalancing | Cause::OpenTransaction),
        ) => Some(format!("The commit on {} last moved {}.", worst.name(), ago(last.at))),
        _ => None,
    };
    let judged = facts.group.topics.iter().filter_map(|topic| Some(topic.trouble.as_ref()?.since)).min().map(|since| {
        if Some(since) == facts.group.watched_since {
            "It was in trouble before the watching began.".into()
        } else {
            format!("It ceased to be OK {}.", ago(since))
        }
    });
    let oldest = worst.lag.age.map(|age| match age.uncertainty() {
        None => format!("The oldest unread record on {} was written {} ago.", worst.name(), span(age.likely)),
        Some(_) => format!(
            "The oldest unread record on {} was written between {} and {} ago.",
            worst.name(),
            span(age.least),
            span(age.most)
        ),
    });
    [judged, commit, oldest].into_iter().flatten().collect()
}

fn whereabouts(facts: &GroupFacts<'_>) -> Vec<String> {
    let suspects = facts.suspects();
    let topics: BTreeSet<&str> = suspects.iter().map(|view| &*view.topic.topic).collect();
    let owners: BTreeSet<String> = suspects
        .iter()
        .filter_map(|view| view.owner)
        .map(|owner| match owner.address() {
            "" => owner.id.clone(),
            host => format!("{} on {host}", owner.client_id),
        })
        .collect();
    let owned = match &facts.group.description {
        None => String::new(),
        Some(_) if owners.is_empty() => ", owned by no member".into(),
        Some(_) => format!(", owned by {}", some_of(owners)),
    };
    let all = counted(facts.partitions.len(), "partition");
    (!suspects.is_empty())
        .then(|| format!("On {} of its {all}, in {}{owned}.", suspects.len(), some_of(topics)))
        .into_iter()
        .collect()
}

fn evidence(facts: &GroupFacts<'_>, diagnosis: Diagnosis) -> Vec<String> {
    let members = facts.group.description.as_ref().map(|description| match description.members.len() {
        0 => "The group has no members.".into(),
        members => format!("The group is {}, with {}.", description.state.label(), counted(members, "member")),
    });
    let turn =
        facts.suspects().first().and_then(|view| view.topic.trouble.as_ref()?.rates).and_then(|(before, after)| {
            let change = |what: &str, before: f64, after: f64| match (rate(before), rate(after)) {
                (before, after) if before == after => format!("{what} stayed at {after}"),
                (before, after) => format!("{what} went from {before} to {after}"),
            };
            let (writes, reads) =
                (change("writes", before.produced, after.produced), change("reads", before.consumed, after.consumed));
            matches!(diagnosis, Diagnosis::Found(Cause::ProducerSurge | Cause::ConsumerSlowdown))
                .then(|| format!("When the trouble began, {writes} and {reads}."))
        });
    let rates = facts.rates().map(|(rates, over)| {
        format!(
            "Over the last {}, producers wrote {} and it read {}.",
            span(over),
            rate(rates.produced),
            rate(rates.consumed)
        )
    });
    let growth = facts
        .grew_from()
        .zip(facts.group.totals)
        .map(|(from, totals)| format!("Lag rose from {} to {}.", count(from), count(totals.lag)));
    [members, turn, rates, growth].into_iter().flatten().collect()
}

fn catch_up(facts: &GroupFacts<'_>) -> String {
    let stands_still = facts.suspects().iter().any(|view| {
        !view.has_moved() || view.lag.status.is_some_and(|status| matches!(status, Status::Stop | Status::Stall))
    });
    match (facts.catch_up(), facts.rates()) {
        (Some(wait), _) => format!("In about {}, at the present rates.", span(wait)),
        _ if stands_still => "Not until it commits again.".into(),
        (None, Some((rates, _))) if rates.consumed <= rates.produced => {
            "Not at these rates: it reads no faster than is written.".into()
        }
        _ => "That cannot be told until lag has been falling for a while.".into(),
    }
}

fn sum(facts: &GroupFacts<'_>, term: impl Fn(&PartitionView<'_>) -> Option<i64>) -> Option<i64> {
    Some(facts.partitions.iter().filter_map(term).fold(0, i64::saturating_add)).filter(|&sum| sum > 0)
}

fn loss(facts: &GroupFacts<'_>, diagnosis: Diagnosis) -> Vec<String> {
    let lost = sum(facts, |view| view.lag.lost())
        .map(|lost| format!("Already lost: {}, deleted before being read.", counted(lost, "record")));
    let kept_for_good = |view: &&PartitionView<'_>| view.settings.is_some_and(|settings| settings.retention.is_none());
    let outlook = match facts.headroom() {
        Some((topic, ..=0)) => {
            format!("It may be now: unread records in {} are older than its retention.", topic.topic)
        }
        Some((topic, left)) => format!(
            "If nothing more is read, in {}, when retention reaches what is unread in {}; retention.bytes may delete sooner.",
            span(left),
            topic.topic
        ),
        None if facts.suspects().iter().all(kept_for_good) => {
            "Not by age: retention.ms sets no limit here. retention.bytes is not looked at.".into()
        }
        None => "That is unknown: it takes lag in seconds, and the right DescribeConfigs on the topic.".into(),
    };
    lost.into_iter().chain(diagnosis.is_trouble().then_some(outlook)).collect()
}

fn reality(facts: &GroupFacts<'_>, diagnosis: Diagnosis) -> Vec<String> {
    let present = |view: &PartitionView<'_>| Some(view.lag.lag()? - view.lag.lost().unwrap_or(0));
    let compacted = |view: &&PartitionView<'_>| view.settings.is_some_and(|settings| settings.compacted);
    let uncommitted: usize = facts.group.topics.iter().map(|topic| topic.uncommitted_partitions).sum();
    let backlog = facts.group.topics.iter().try_fold(0_i64, |sum, topic| {
        sum.checked_add(topic.uncommitted_backlog.or((topic.uncommitted_partitions == 0).then_some(0))?)
    });
    let overstated = [
        sum(facts, |view| view.lag.lost())
            .map(|lost| format!("{} of it is deleted records, which can never be read.", count(lost))),
        sum(facts, |view| present(view).filter(|_| !view.is_behind())).map(|markers| {
            format!(
                "{} of it is only transaction markers or aborted records, which no consumer is given.",
                count(markers)
            )
        }),
        sum(facts, |view| Some(view.unstable())).map(|held| {
            format!(
                "{} of it is behind an open transaction, which a read_committed consumer must wait for.",
                count(held)
            )
        }),
        sum(facts, |view| view.lag.lag().filter(|_| view.topic.unsubscribed))
            .map(|left| format!("{} of it is on a topic that no member subscribes to any more.", count(left))),
        facts
            .partitions
            .iter()
            .filter(|view| view.is_behind())
            .find(compacted)
            .map(|view| format!("{} is compacted, so it holds fewer records than offsets.", view.topic.topic)),
    ];
    let understated = [
        sum(facts, |view| view.lag.past_end()).map(|ahead| {
            format!("A commit is {} past the end of its log, so new records may be skipped.", count(ahead))
        }),
        (uncommitted > 0).then(|| {
            let held = backlog.map(|backlog| format!(", holding {}", counted(backlog, "record"))).unwrap_or_default();
            format!("It leaves out {} without a commit{held}.", counted(uncommitted, "partition"))
        }),
    ];
    let plain = (diagnosis.is_trouble() && overstated.iter().all(Option::is_none))
        .then(|| "Yes: nothing suggests transaction markers, deleted records or commits left behind.".into());
    plain.into_iter().chain(overstated.into_iter().chain(understated).flatten()).collect()
}

fn doubts(facts: &GroupFacts<'_>, diagnosis: Diagnosis) -> Vec<String> {
    let unknown: Vec<String> =
        facts.partitions.iter().filter(|view| view.lag.lag().is_none()).map(PartitionView::name).collect();
    let failure =
        facts.report.failures.iter().next().filter(|_| diagnosis == Diagnosis::Unreadable || !unknown.is_empty());
    let limit = match diagnosis {
        Diagnosis::Suspected(Cause::OpenTransaction) => "a hanging transaction from a long one",
        Diagnosis::Suspected(_) => "a stopped consumer from one that commits every few minutes",
        _ => "a lasting trend from a passing one, or what the rates were before",
    };
    let sentences = [
        (!unknown.is_empty()).then(|| format!("The lag on {} cannot be read.", some_of(&unknown))),
        failure.map(|failure| format!("lagscope {failure}.")),
        diagnosis
            .is_tentative(facts)
            .then(|| format!("It has been watched for only {}, too short to tell {limit}.", span(facts.watched))),
    ];
    sentences.into_iter().flatten().collect()
}
