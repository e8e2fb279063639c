//! Records alarms as incidents, so that each is announced once, and so is its end.

use std::collections::BTreeMap;

use super::incidents::take_up;
use super::open::Open;
use super::output::Output;
use super::parents::Parents;
use crate::assess::Alarms;
use crate::assess::attention::Call;
use crate::export::explain::explain_alarm;
use crate::export::words::rfc3339;
use crate::model::record::{Details, IncidentKind, IncidentRecord};
use crate::model::{Alarm, AlarmKey, AlarmKind, Ending, Level, Name, Now, Report};

pub struct OpenAlarms {
    cluster: Name,
    pub open: BTreeMap<AlarmKey, Box<Open>>,
    watch: Alarms,
}

impl OpenAlarms {
    pub fn new(cluster: Name) -> Self {
        Self { cluster, open: BTreeMap::new(), watch: Alarms::default() }
    }

    pub fn take_up(&mut self, open: Open) -> Option<Open> {
        let IncidentRecord { cause, group, topic, subject, .. } = &open.record;
        let Some(kind) = AlarmKind::parse(cause) else { return Some(open) };
        let [group, topic, subject] = [group, topic, subject].map(|name| name.as_deref().map(Name::from));
        let key = AlarmKey { kind, group, topic, subject };
        self.watch.keep_raised(key.clone());
        take_up(&mut self.open, key, open)
    }

    pub fn follow(&mut self, report: &Report, parents: &mut Parents, output: &mut Output<'_>) {
        let raised = self.watch.observe(report);
        for (_, mut open) in self.open.extract_if(.., |key, _| !self.watch.is_raised(key)) {
            parents.lose(&open, Ending::Ended);
            let now = open.time_at(report.observed);
            open.close(Ending::Ended, None, Details::default(), now, output);
        }
        for alarms in raised.chunk_by(|a, b| a.key.kind == b.key.kind) {
            self.open_new(alarms, report.observed, parents, output);
            for alarm in alarms {
                self.update(alarm, report, parents, output);
            }
        }
    }

    /// Those of one kind that come together have one parent. One that neither pages nor is wanted is not kept.
    fn open_new(&mut self, alarms: &[Alarm], now: Now, parents: &mut Parents, output: &Output<'_>) {
        let unknown = alarms.iter().filter(|alarm| !self.open.contains_key(&alarm.key));
        let is_kept = |alarm: &Alarm| alarm.level == Level::Page || !output.notifiers.is_empty();
        let opened = unknown.filter(|alarm| is_kept(alarm)).map(|alarm| (alarm, open(&self.cluster, alarm, now)));
        let new: Vec<_> =
            opened.filter(|(it, open)| it.level == Level::Page || !open.newcomers(output).is_empty()).collect();
        let are_several = new.len() > 1;
        for (alarm, mut open) in new {
            if are_several {
                parents.place_in_batch(&mut open, now.wall);
            }
            self.open.insert(alarm.key.clone(), Box::new(open));
        }
    }

    fn update(&mut self, alarm: &Alarm, report: &Report, parents: &mut Parents, output: &mut Output<'_>) {
        let Some(open) = self.open.get_mut(&alarm.key) else { return };
        let now = open.time_at(report.observed);
        let call = Call::of_alarm(alarm.level);
        let is_new_here = std::mem::replace(&mut open.call, call) != call || open.progress.explained_at == 0;
        parents.forget_if_lost(open);
        let newcomers = open.newcomers(output);
        let has_other_amount = open.progress.explained_lag != Some(alarm.amount) && open.is_explanation_old(now);
        if is_new_here || has_other_amount || !newcomers.is_empty() {
            let explanation = explain_alarm(&self.cluster, report, alarm);
            open.progress.explained_at = now;
            open.progress.explained_lag = Some(alarm.amount);
            open.record.summary.clone_from(&explanation.summary);
            open.progress.next_step.clone_from(&explanation.next_step);
            open.announce(&[], newcomers, &explanation, output);
            output.store(open, Details { explanation: Some(explanation), ..Details::default() }, None);
            parents.touch(open);
        }
    }
}

fn open(cluster: &str, alarm: &Alarm, now: Now) -> Open {
    let AlarmKey { kind, group, topic, subject } = &alarm.key;
    let [group, topic, subject] = [group, topic, subject].map(|name| name.as_deref().map(String::from));
    let about = serde_json::json!([kind.label(), group, topic, subject]);
    let status = alarm.level.status().label();
    let record = IncidentRecord {
        kind: IncidentKind::Alarm,
        cluster: cluster.into(),
        group,
        topic,
        subject,
        status: status.into(),
        cause: kind.label().into(),
        labels: alarm.labels.to_map(),
        onset: Some(rfc3339(now.wall_at(alarm.since))),
        opened: rfc3339(now.wall).into(),
        ..IncidentRecord::default()
    };
    let mut open = Open::new(record, &about, now.wall);
    open.call = Call::of_alarm(alarm.level);
    open.progress.status = status.into();
    open
}
