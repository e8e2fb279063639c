//! The rule `muted_until`. The verdicts stay, and nobody hears of them.

use super::verdict;
use crate::config::Rules;
use crate::model::{Alert, Level, Problem, Report, Timestamp};

pub fn apply(report: &mut Report, rules: &Rules) {
    let now = report.observed.wall;
    if !rules.mutes_any_at(now) {
        return;
    }
    let in_force = |until: Option<Timestamp>| until.filter(|&until| now < until);
    for group in report.groups.iter_mut().chain(report.absent_groups.iter_mut()) {
        let is_of_topic = group.verdict.cause.is_some() && group.verdict_without_topic().is_none();
        group.muted_until = in_force(rules.muted_until(&group.name, None));
        if group.muted_until.is_some() {
            mute(&mut group.verdict.alert);
            mute(&mut group.concern);
        }
        for lag in &mut group.topics {
            let Some(until) = in_force(rules.muted_until(&group.name, Some(&lag.topic))) else { continue };
            lag.is_muted = true;
            group.is_calm = false;
            lag.concerns.iter_mut().chain([&mut lag.verdict.alert]).for_each(mute);
            group.muted_until = group.muted_until.max(Some(until));
        }
        if is_of_topic {
            group.verdict = verdict::of_group(&group.topics);
        }
    }
}

/// `Unseen` would keep a page firing.
fn mute(alert: &mut Option<Alert>) {
    *alert = alert.filter(|it| it.problem != Problem::Unseen).map(|it| Alert { level: Level::Inform, ..it });
}
