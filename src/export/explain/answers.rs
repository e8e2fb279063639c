//! The questions of someone who has been paged, each answered with its evidence or not at all.

use super::advice::{last_member, owner_names};
use super::{application, loss, shared};
use crate::assess::{Diagnosis, GroupFacts, NoNumber, PartitionView};
use crate::export::scale;
use crate::export::words::{clock, count, counted, date_and_clock, percent, rate, some_of, span};
use crate::model::explanation::Answer;
use crate::model::{Cause, Failure, Gap, Incident, Moment, Need, NeedReason, NeedUnknown, Rates, Stage, TopicLag};

pub fn all(facts: &GroupFacts<'_>, diagnosis: Diagnosis) -> Vec<Answer> {
    // Where the trouble is not lag, the questions about lag have no answers.
    let lagging = diagnosis.is_trouble()
        && !facts.suspects().is_empty()
        && !matches!(
            diagnosis,
            Diagnosis::Found(
                Cause::UnassignedPartition
                    | Cause::CommitPastEnd
                    | Cause::OffsetsExpired
                    | Cause::DeadLetters
                    | Cause::CheckpointsFailing
                    | Cause::Standby
                    | Cause::NoOutput
            )
        );
    let if_lagging = |sentences: Vec<String>| if lagging { sentences } else { Vec::new() };
    let answers = [
        ("What runs it?", application::answer(facts)),
        ("Since when?", [onset(facts), if_lagging(since(facts, diagnosis))].concat()),
        ("Where?", if_lagging(whereabouts(facts))),
        (if diagnosis.is_trouble() { "Why?" } else { "How is it doing?" }, evidence(facts, diagnosis)),
        ("How many dead letters?", application::dead_letters(facts)),
        ("When will it catch up?", if_lagging(vec![catch_up(facts, diagnosis)])),
        ("When will it be too late?", drift(facts)),
        ("Will data be lost?", loss::answer(facts, lagging)),
        ("How many consumers?", sizing(facts, diagnosis)),
        ("Is the lag real?", reality(facts, lagging)),
        ("How old is the data?", ages(facts)),
        ("Who hears of it?", mute(facts)),
        ("What is not known?", doubts(facts, diagnosis)),
    ];
    let given = answers.into_iter().filter(|(_, sentences)| !sentences.is_empty());
    let own = given.map(|(question, sentences)| Answer { question: question.into(), answer: sentences.join(" ") });
    facts.group.shared_cause().map(shared::answer).into_iter().chain(own).collect()
}

fn mute(facts: &GroupFacts<'_>) -> Vec<String> {
    let sentence = |until| format!("Nobody: a rule mutes it until {}.", date_and_clock(until));
    facts.group.muted_until.map(sentence).into_iter().collect()
}

fn ago(facts: &GroupFacts<'_>, at: Moment) -> String {
    format!("{} ago, at {}", span(facts.now.moment - at), clock(facts.now.wall_at(at)))
}

/// Of something that was first seen at that moment.
fn when(facts: &GroupFacts<'_>, topic: &TopicLag, seen_at: Moment) -> String {
    let time = |at: Moment| clock(facts.now.wall_at(at));
    match facts.gap_before(topic, seen_at) {
        Some(Gap { from, to }) => format!("between {} and {}, while lagscope could not look", time(from), time(to)),
        None => ago(facts, seen_at),
    }
}

fn onset(facts: &GroupFacts<'_>) -> Vec<String> {
    let is_meant = matches!(facts.group.verdict.cause, Some(Cause::Paused | Cause::Standby));
    let subject = if is_meant { "The lag" } else { "The problem" };
    let sentence = |(topic, incident): (&TopicLag, &Incident)| match incident.onset {
        Some(onset) => format!("{subject} started {}.", when(facts, topic, onset)),
        None => format!("{subject} started before lagscope began to watch its commits on {}.", topic.topic),
    };
    facts.worst_topic().zip(facts.incident()).map(sentence).into_iter().collect()
}

fn since(facts: &GroupFacts<'_>, diagnosis: Diagnosis) -> Vec<String> {
    let Some(worst) = facts.suspects().first().copied() else { return Vec::new() };
    let commit = match worst.topic.samples(worst.lag).oldest_first()[..] {
        [only] if only.at < facts.now.moment => Some(format!(
            "The commit on {} has not moved in the {} that lagscope has watched it.",
            worst.name(),
            span(facts.now.moment - only.at)
        )),
        [_, .., last] if diagnosis.is_standstill() => {
            Some(format!("The commit on {} last moved {}.", worst.name(), when(facts, worst.topic, last.at)))
        }
        _ => facts.longest_still().map(|(view, at)| {
            format!(
                "The commit on {} has not moved for {}. It may wait for its turn, or be stuck.",
                view.name(),
                span(facts.now.moment - at)
            )
        }),
    };
    let oldest = worst.lag.age().filter(|age| age.most > 0 && facts.differing_ages().is_none()).map(|age| {
        match age.uncertainty() {
            None => format!("The oldest unread record on {} was written {} ago.", worst.name(), span(age.likely)),
            Some(_) => format!(
                "The oldest unread record on {} was written between {} and {} ago.",
                worst.name(),
                span(age.least),
                span(age.most)
            ),
        }
    });
    [commit, oldest].into_iter().flatten().collect()
}

fn whereabouts(facts: &GroupFacts<'_>) -> Vec<String> {
    let suspects = facts.suspects();
    let owners = owner_names(&suspects);
    let owned = match &facts.group.description {
        None => String::new(),
        Some(_) if !application::has_members(facts.group) => String::new(),
        Some(_) if owners.is_empty() => ", owned by no member".into(),
        Some(_) => format!(", owned by {}", some_of(owners)),
    };
    let all = counted(facts.partitions.len(), "partition");
    (!suspects.is_empty())
        .then(|| {
            format!("On {} of its {all} ({}){owned}.", suspects.len(), some_of(suspects.iter().map(|view| view.name())))
        })
        .into_iter()
        .collect()
}

fn reads_several(facts: &GroupFacts<'_>) -> bool {
    facts.group.topics.iter().filter(|lag| lag.is_measured()).count() > 1
}

/// What the rates are of, where that is not plain.
fn scope(facts: &GroupFacts<'_>) -> String {
    match facts.scope() {
        _ if !reads_several(facts) => String::new(),
        Some(lag) => format!(" on {}", lag.topic),
        None => " on all its topics".into(),
    }
}

fn drift(facts: &GroupFacts<'_>) -> Vec<String> {
    let Some((lag, drift)) = facts.drift() else { return Vec::new() };
    let place = drift.partition.map_or(lag.topic.to_string(), |partition| format!("{}-{partition}", lag.topic));
    let lost = rate(drift.rates.produced - drift.rates.consumed);
    let share = format!("On {place}, {} of the writes go unread, or {lost}.", percent(drift.unread_share));
    let outlook = match drift.late_in {
        Some(time) => Some(format!("At that rate, it will be {} late in about {}.", span(drift.limit), span(time))),
        None => (lag.wait > Some(drift.limit)).then(|| format!("It is more than {} late already.", span(drift.limit))),
    };
    outlook.into_iter().chain([share]).collect()
}

fn ages(facts: &GroupFacts<'_>) -> Vec<String> {
    let sentences = |lag: &TopicLag| {
        let (age, wait) = lag.max_age().zip(lag.wait)?;
        let why = match age > wait {
            true => "A producer's clock may be behind, or an application may pass old timestamps on.",
            false => "A producer's clock may be ahead, or lagscope's own behind.",
        };
        let (topic, age, wait) = (&lag.topic, span(age), span(wait));
        Some(format!(
            "By its timestamp, the oldest unread record on {topic} is {age} old. It has been in the log for {wait}, and the group is judged by that. {why}"
        ))
    };
    facts.differing_ages().and_then(sentences).into_iter().collect()
}

fn evidence(facts: &GroupFacts<'_>, diagnosis: Diagnosis) -> Vec<String> {
    let description = facts.group.description.as_ref().filter(|_| application::has_members(facts.group));
    let members = description.map(|description| match (description.members.len(), facts.group.last_member_at) {
        (0, Some(at)) => {
            let place = last_member(facts).map(|member| format!(" That was {member}.")).unwrap_or_default();
            format!("The group has no members now; it was last seen with one {}.{place}", ago(facts, at))
        }
        (0, None) => "The group has no members.".into(),
        (members, _) => format!("The group is {}, with {}.", description.state.label(), counted(members, "member")),
    });
    let incident = facts.incident();
    let joins =
        incident.filter(|_| diagnosis == Diagnosis::Found(Cause::CrashLoop) && description.is_some()).map(|incident| {
            format!("Members have joined at least {} since the problem started.", counted(incident.joins, "time"))
        });
    let by_rates = matches!(
        facts.group.verdict.cause,
        Some(
            Cause::ProducerSurge | Cause::ConsumerSlowdown | Cause::HotPartition | Cause::SlowMember | Cause::OwnOutput
        )
    );
    let turn =
        incident.filter(|_| by_rates).and_then(|it| it.rates_before.zip(it.rates_during)).map(|(before, during)| {
            let change = |what: &str, before: f64, during: f64| match (rate(before), rate(during)) {
                (before, during) if before == during => format!("{what} stayed at {during}"),
                (before, during) => format!("{what} went from {before} to {during}"),
            };
            let (writes, reads) =
                (change("writes", before.produced, during.produced), change("reads", before.consumed, during.consumed));
            format!("When the problem started{}, {writes} and {reads}.", scope(facts))
        });
    // For these, the commits do not show what is read.
    let shows_reading = !matches!(diagnosis, Diagnosis::Found(Cause::Standby | Cause::CheckpointsFailing));
    let rates = facts.rates().filter(|_| shows_reading).map(|Rates { produced, consumed, over }| {
        let (scope, written, read) = (scope(facts), rate(produced), rate(consumed));
        format!("Over the last {}{scope}, producers wrote {written} and it read {read}.", span(over))
    });
    let peak = incident
        .filter(|_| diagnosis != Diagnosis::Found(Cause::DeadLetters))
        .zip(facts.worst_topic())
        .filter(|(incident, topic)| topic.lag_sum().is_some_and(|lag| lag < incident.peak_lag));
    let peak =
        peak.map(|(incident, topic)| format!("The lag on {} peaked at {}.", topic.topic, count(incident.peak_lag)));
    [members, joins, turn, rates, peak].into_iter().flatten().collect()
}

fn catch_up(facts: &GroupFacts<'_>, diagnosis: Diagnosis) -> String {
    match facts.catch_up() {
        _ if diagnosis.is_standstill() => "Not until it commits again.".into(),
        Some(wait) => format!("In about {}, at the present rates.", span(wait)),
        None if facts.is_not_gaining() => match facts.rates() {
            Some(it) => {
                let (scope, read, written) = (scope(facts), rate(it.consumed), rate(it.produced));
                format!("Not at these rates: it reads {read}{scope}, and {written} are written.")
            }
            None => "Not at these rates.".into(),
        },
        None => "That is not known until the lag has been falling for a while.".into(),
    }
}

fn sizing(facts: &GroupFacts<'_>, diagnosis: Diagnosis) -> Vec<String> {
    let sizing = &facts.group.sizing;
    let is_slow = diagnosis.is_trouble() && !diagnosis.is_standstill();
    let sentence = match sizing.need {
        _ if !application::has_members(facts.group) || facts.group.condition.cause(None).is_some() => None,
        // The next step says so already, or nobody would ask.
        Ok(need) if matches!(need.reason, NeedReason::NothingToRead | NeedReason::AtLeastOne) => None,
        Ok(Need { reason: NeedReason::Unmeasured, .. }) | Err(NeedUnknown::NoCapacity) => {
            is_slow.then(|| "That is not known until its members have been timed for a while.".into())
        }
        // The answer before this one gives the time for the present members.
        Ok(need) if need.reason == NeedReason::CatchingUp => {
            Some(scale::sentence(Need { catch_up: None, ..need }, sizing))
        }
        Ok(need) => Some(scale::sentence(need, sizing)),
        Err(reason @ (NeedUnknown::FilteredTopic | NeedUnknown::UnreadableTopic)) => {
            Some(format!("That is not known. {}", scale::why_unknown(&NoNumber::of_group(reason, facts.group))))
        }
        Err(_) => None,
    };
    let is_of_all = reads_several(facts) && sizing.need.is_ok_and(|need| need.rates.is_some());
    sentence.map(|it| if is_of_all { format!("On all its topics together: {it}") } else { it }).into_iter().collect()
}

fn reality(facts: &GroupFacts<'_>, lagging: bool) -> Vec<String> {
    let compacted = |view: &&PartitionView<'_>| view.settings.is_some_and(|settings| settings.compacted);
    let uncommitted: usize = facts.group.topics.iter().map(|topic| topic.uncommitted_partitions).sum();
    let backlog = facts.group.topics.iter().try_fold(0_i64, |sum, topic| {
        sum.checked_add(topic.uncommitted_backlog.or((topic.uncommitted_partitions == 0).then_some(0))?)
    });
    let overstated = [
        facts
            .sum(|view| view.lag.lost())
            .map(|lost| format!("{} of the lag is deleted records, which can never be read.", count(lost))),
        facts.sum(|view| view.lag.readable_lag().filter(|_| !view.lag.has_unread())).map(|markers| {
            format!(
                "{} of the lag is transaction markers or aborted records. Consumers never get those.",
                count(markers)
            )
        }),
        facts.sum(|view| Some(view.unstable())).map(|held| {
            format!(
                "{} of the lag is behind an open transaction. A read_committed consumer must wait until that ends.",
                count(held)
            )
        }),
        facts
            .sum(|view| view.lag.lag().filter(|_| view.topic.unsubscribed))
            .map(|left| format!("{} of the lag is on a topic that no member reads any more.", count(left))),
        facts
            .partitions
            .iter()
            .filter(|view| view.lag.has_unread())
            .find(compacted)
            .map(|view| format!("{} is compacted, so it holds fewer records than offsets.", view.topic.topic)),
    ];
    let understated = [
        facts.sum(|view| view.lag.past_end()).map(|ahead| {
            format!("A commit is {} past the end of its log, so new records may be skipped.", count(ahead))
        }),
        (uncommitted > 0).then(|| {
            let held = backlog.map(|backlog| format!(", holding {}", counted(backlog, "record"))).unwrap_or_default();
            format!("The lag does not count {} without a commit{held}.", counted(uncommitted, "partition"))
        }),
    ];
    let plain = (lagging && overstated.iter().all(Option::is_none))
        .then(|| "Yes. There is no sign of transaction markers, deleted records or old commits in it.".into());
    plain.into_iter().chain(overstated.into_iter().chain(understated).flatten()).collect()
}

fn doubts(facts: &GroupFacts<'_>, diagnosis: Diagnosis) -> Vec<String> {
    let unknown: Vec<String> =
        facts.partitions.iter().filter(|view| view.lag.lag().is_none()).map(PartitionView::name).collect();
    let source = facts.group.application.as_ref().map(|application| application.source.subject());
    let is_its = |failure: &&Failure| failure.stage != Stage::Sources || failure.example == source;
    let failure =
        facts.report.failures.iter().find(is_its).filter(|_| diagnosis == Diagnosis::Unreadable || !unknown.is_empty());
    let limit = match diagnosis {
        Diagnosis::Suspected { cause: Cause::OpenTransaction, .. } => "a hanging transaction from a long one",
        Diagnosis::Growing => "a lasting trend from a passing one",
        _ => "a stopped or slow consumer from one that commits every few minutes",
    };
    let hidden: Vec<_> = facts.group.topics.iter().filter(|lag| lag.is_hidden).map(|lag| &lag.topic).collect();
    let sentences = [
        facts.group.concern.map(|_| "It was in trouble when it was last read, and its incident stays open.".into()),
        (!hidden.is_empty()).then(|| format!("The login may not describe {} any more.", some_of(&hidden))),
        (!unknown.is_empty()).then(|| format!("The lag on {} cannot be read.", some_of(&unknown))),
        failure.map(|failure| format!("lagscope {failure}.")),
        diagnosis
            .is_tentative()
            .then(|| format!("It has been watched for only {}, too short to tell {limit}.", span(facts.watched))),
    ];
    sentences.into_iter().flatten().collect()
}
