//! The series about sources, and about the applications that they tell of.

use std::collections::BTreeMap;

use super::series::Label::{Number, Text};
use super::series::{ONE, Series};
use crate::assess;
use crate::model::{Application, Fault, GroupReport, Report, TaskState};

pub fn sources_up(report: &Report, series: &mut dyn Series) {
    for source in report.reported_sources().map(|it| &it.source) {
        series.write(&[Text(source.id.kind.label()), Text(&source.id.name)], source.is_up().map(Into::into));
    }
}

pub fn kind(group: &GroupReport, series: &mut dyn Series) {
    if let Some(kind) = group.kind {
        series.write(&[Text(&group.name), Text(kind.label())], ONE);
    }
}

pub fn failure(group: &GroupReport, series: &mut dyn Series) {
    if let Some(application) = group.application.as_ref().filter(|_| group.condition.is_failure()) {
        series.write(&[Text(&application.said.name), Text(&group.name), Text(exception(&application.said))], ONE);
    }
}

/// Two Connect clusters may have connectors of one name. The worse state is then shown.
pub fn task_states(report: &Report, series: &mut dyn Series) {
    let mut states: BTreeMap<(&str, i32), TaskState> = BTreeMap::new();
    for connector in report.applications() {
        for task in &connector.tasks {
            let state = states.entry((&connector.name, task.id)).or_insert(task.state);
            *state = task.state.max(*state);
        }
    }
    for ((connector, task), state) in states {
        series.write(&[Text(connector), Text(state.label()), Number(task)], ONE);
    }
}

pub fn failed_connectors(report: &Report, series: &mut dyn Series) {
    for (name, connector) in assess::failed_connectors(report) {
        series.write(&[Text(name), Text(exception(connector))], ONE);
    }
}

fn exception(application: &Application) -> &str {
    application.faults.first().map_or("", Fault::class)
}
