//! What to say where no rule finds trouble: whether OK is proven, and what is worth a mention.

use super::incident::Situation;
use super::partitions::Findings;
use crate::assess::history::{GroupTopicHistory, MIN_STALL_TIMEOUT, trend};
use crate::model::{Hint, Millis, Moment, Position, Status, TopicLag};

/// A group that is later than this is not OK until it has been watched long enough.
const LATE: Millis = MIN_STALL_TIMEOUT;

/// Consumers commit every five seconds by default, so younger lag says nothing.
const NOTICEABLE_AGE: Millis = 10_000;

#[derive(Debug, Default)]
pub struct Doubt {
    /// Since when a trend has been looked for without a break; `None` once it is known that there is none.
    pub since: Option<Moment>,
}

impl Doubt {
    /// OK needs evidence too: takes it from late partitions until it is known that they are neither stalled nor slow.
    pub fn withhold_ok(
        &mut self,
        lag: &mut TopicLag,
        kept: &GroupTopicHistory,
        situation: &Situation<'_>,
        now: Moment,
    ) {
        let usual_lag = lag.rates.map_or(0.0, |rates| rates.produced * situation.rhythm.step as f64 / 1000.0);
        if kept.watched_since == now || kept.news.after_gap && situation.latest.lag as f64 > usual_lag {
            self.since = Some(now);
        }
        let Situation { at_commits, rhythm, .. } = *situation;
        self.since.take_if(|&mut since| {
            let samples = &at_commits[at_commits.partition_point(|sample| sample.progress.at < since)..];
            let [first, .., last] = samples else { return situation.all_keep_pace && !kept.news.after_gap };
            situation.all_keep_pace
                || last.since(first) >= trend::STEPS_TO_TRUST * rhythm.step
                || trend::is_falling(samples, first, rhythm)
        });
        let limit = LATE.max(kept.policy.stall_after.unwrap_or(0));
        for (partition, history) in lag.partitions.iter_mut().zip(&kept.commits) {
            let unproven = history.position == Position::Unproven && !kept.policy.never_stalls();
            let late = partition.age().map_or(unproven || history.waited() > limit, |age| age.likely > limit);
            let known = self.since.is_none() && (history.habit.is_learned() || kept.policy.stall_after.is_some());
            if partition.status == Some(Status::Ok) && history.waiting_since().is_some() && late && !known {
                (partition.status, partition.watching) = (None, true);
            }
        }
    }
}

pub fn hint(lag: &TopicLag, kept: &GroupTopicHistory, findings: &Findings, situation: &Situation<'_>) -> Option<Hint> {
    let Situation { at_commits, latest, rhythm, .. } = *situation;
    let older_than = |limit: Millis| {
        lag.partitions.iter().zip(&kept.commits).filter(move |(it, history)| {
            history.waiting_since().is_some() && it.age().is_none_or(|age| age.least >= limit)
        })
    };
    // The ages alone would make every group late whose clock is behind ours.
    let holds_a_minute =
        || lag.rates.is_some_and(|rates| at_commits.last().unwrap_or(&latest).lag as f64 > 60.0 * rates.produced);
    if let Some(overdue_in) = findings.overdue_in {
        Some(Hint::CommitLate { overdue_in })
    } else if findings.all_keep_pace && kept.period().is_some() {
        None
    } else if kept.finds_trends() && trend::growing_from(at_commits, rhythm).is_some() {
        Some(Hint::LagGrowing)
    } else if older_than(NOTICEABLE_AGE).any(|(_, history)| history.habit.period().is_none()) {
        Some(Hint::TooEarly)
    } else {
        (older_than(LATE).next().is_some() && holds_a_minute()).then_some(Hint::SteadilyLate)
    }
}
