//! What is worth saying beside the status: a doubt, a delay, how fast lag grows, and when it will be gone.

use super::situation::Situation;
use crate::assess::evidence::pace::Pace;
use crate::assess::evidence::rise::{self, Rise};
use crate::assess::history::CommitHistory;
use crate::assess::thresholds::{LONGEST_FORECAST, NOTABLE_WAIT, NOTICEABLE_WAIT, scaled};
use crate::model::{Cause, Drift, Hint, Millis, Position};

/// The first that fits.
pub fn of(seen: &Situation<'_>) -> Option<Hint> {
    let kept = seen.kept;
    let waiting = || seen.commits().filter(|commit| commit.is_waiting());
    waiting().next()?;
    let delay = kept.delay();
    let is_expected = kept.policy.expected_delay.is_some();
    let has_rise = |commit: &CommitHistory| commit.trend.as_ref().is_some_and(|trend| trend.rise.is_some());
    let is_growing = kept.trend.as_ref().is_some_and(|trend| trend.rise.is_some()) || waiting().any(has_rise);
    let may_have_waited = |commit: &CommitHistory| kept.wait.is_none() || commit.wait() >= NOTICEABLE_WAIT;
    if let Some(overdue_in) = waiting().filter_map(|commit| overdue_in(commit, seen)).min() {
        Some(Hint::CommitLate { overdue_in })
    } else if seen.all_keep_pace() && delay.due_after >= if is_expected { 1 } else { NOTABLE_WAIT } {
        Some(Hint::Delayed { by: if is_expected { delay.due_after } else { kept.last_read_wait }, is_expected })
    } else if seen.all_keep_pace() && kept.rhythm.period > 0 {
        None
    } else if is_growing && !kept.policy.never_stalls() {
        Some(Hint::LagGrowing)
    } else if waiting().any(|commit| commit.habit.period().is_none() && may_have_waited(commit)) {
        Some(Hint::TooEarly)
    } else {
        let is_late = |commit: &CommitHistory| commit.position == Position::Trailing && commit.wait() >= NOTABLE_WAIT;
        waiting().any(is_late).then_some(Hint::SteadilyLate)
    }
}

/// For a commit that is later than usual, or whose members have left.
pub fn overdue_in(commit: &CommitHistory, seen: &Situation<'_>) -> Option<Millis> {
    let is_late = match commit.pace {
        Pace::Level | Pace::NotDue | Pace::Overdue => false,
        _ if seen.membership.have_left() => true,
        Pace::OnTime | Pace::InQueue => false,
        Pace::Late | Pace::Halted => commit.habit.period().is_some(),
    };
    let policy = &seen.kept.policy;
    (is_late && !policy.never_stalls()).then(|| commit.habit.stall_timeout(policy) - commit.due_for())
}

pub fn catch_up(seen: &Situation<'_>) -> Option<Millis> {
    let backlog = scaled(seen.series.latest().lag, seen.kept.delay().share_due(seen.kept.wait.unwrap_or(0)));
    let is_reading = seen.is_whole() && !seen.has_halted();
    is_reading.then(|| rise::catch_up(seen.series.recent_commits(), backlog, seen.kept.rhythm))?
}

/// Of the topic, unless the cause lies in some partitions or only those show a rise.
pub fn drift(seen: &Situation<'_>, cause: Cause) -> Option<Drift> {
    let share = |rise: &Rise| 1.0 - rise.rates.consumed / rise.rates.produced;
    let of_topic = seen.kept.trend.as_ref().and_then(|trend| Some((None, trend.rise.as_deref()?)));
    let of_partitions = seen.commits().filter_map(|it| Some((Some(it.partition), it.trend.as_ref()?.rise.as_deref()?)));
    let steepest = of_partitions.max_by(|(_, a), (_, b)| share(a).total_cmp(&share(b)));
    let is_local = matches!(cause, Cause::HotPartition | Cause::SlowMember);
    let (partition, rise) = if is_local { steepest.or(of_topic) } else { of_topic.or(steepest) }?;
    let limit = seen.kept.late_limit();
    // Each second, the wait grows by the share of the writes that goes unread.
    let late_in = seen.kept.wait.map(|wait| scaled(limit - wait, 1.0 / share(rise)));
    let late_in = late_in.filter(|time| (1..LONGEST_FORECAST).contains(time));
    Some(Drift { partition, rates: rise.rates, unread_share: share(rise), limit, late_in })
}
