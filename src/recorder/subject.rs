//! A group on the topic of an incident, in one report, and what that does to the incident.

use super::open::Open;
use super::output::Output;
use crate::assess::History;
use crate::assess::attention::{self, Call};
use crate::export::explain::{explain, summarize};
use crate::export::words::rfc3339;
use crate::model::explanation::Explanation;
use crate::model::record::{ChartPoint, Details, IncidentRecord};
use crate::model::{
    Cause, Ending, EventKind, GroupReport, Incident, Millis, Problem, Report, Status, TopicLag, Verdict, timestamp,
};

/// A chart begins this long before its incident.
const CHART_MARGIN: Millis = 2 * 60_000;

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub cluster: &'a str,
    pub report: &'a Report,
    pub history: &'a History,
    pub group: &'a GroupReport,
    pub lag: Option<&'a TopicLag>,
}

/// What has become of an incident's place in its family.
pub struct Kinship<'a> {
    pub has_changed: bool,
    /// Whether a notifier hears of changes from the parent.
    pub defers: &'a dyn Fn(&str) -> bool,
}

impl<'a> Subject<'a> {
    pub fn verdict(self) -> Verdict {
        self.lag.map_or(self.group.verdict, |lag| lag.verdict)
    }

    fn incident(self) -> Option<&'a Incident> {
        self.lag?.notes.incident.as_deref()
    }

    pub fn wait_for_others(self) -> Option<Millis> {
        attention::wait_for_others(self.report, self.group, self.incident()?)
    }

    pub fn open(self) -> Open {
        let (now, incident) = (self.report.observed, self.incident());
        let record = IncidentRecord {
            cluster: self.cluster.into(),
            group: Some(self.group.name.to_string()),
            topic: self.lag.map(|lag| lag.topic.to_string()),
            onset: incident.and_then(|incident| incident.onset).map(|onset| rfc3339(now.wall_at(onset))),
            earliest_onset: incident.and_then(|incident| incident.earliest_onset).map(|at| rfc3339(now.wall_at(at))),
            opened: rfc3339(incident.map_or(now.wall, |incident| now.wall_at(incident.opened))).into(),
            ..IncidentRecord::default()
        };
        let about = serde_json::json!([record.group, record.topic]);
        Open::new(record, &about, now.wall)
    }

    /// Returns whether its parent must look at it again.
    pub fn update(self, open: &mut Open, kinship: &Kinship<'_>, output: &mut Output<'_>) -> bool {
        let now = open.time_at(self.report.observed);
        let verdict = self.verdict();
        let Some((status, cause)) = verdict.status.zip(verdict.cause) else { return false };
        let call = if self.wait_for_others().is_some() { Call::None } else { Call::of(verdict) };
        let has_new_call = std::mem::replace(&mut open.call, call) != call;
        let is_muted = self.lag.map_or(self.group.muted_until.is_some(), |lag| lag.is_muted);
        let Open { record, progress, .. } = &mut *open;
        let was_muted = std::mem::replace(&mut progress.is_muted, is_muted);
        let changed = progress.status != status.label() || record.cause != cause.label() || was_muted != is_muted;
        if changed {
            progress.status = status.label().into();
            record.cause = cause.label().into();
        }
        if record.status.is_empty() || status == Status::Err {
            record.status = status.label().into();
        }
        let has_other_facts = self.copy_facts(record);

        let newcomers = open.newcomers(output);
        let lag = self.lag.and_then(TopicLag::lag_sum);
        let is_due = lag != open.progress.explained_lag && cause != Cause::Abandoned && open.is_explanation_old(now);
        let is_news = changed || has_other_facts || kinship.has_changed || open.progress.explained_at == 0;
        if is_news || is_due || !newcomers.is_empty() {
            open.progress.explained_at = now;
            open.progress.explained_lag = lag;
            let hears = |key: &&String| changed && !is_muted && !(kinship.defers)(key);
            let told: Vec<String> = open.progress.notified.iter().filter(hears).cloned().collect();
            self.explain(open, &told, newcomers, output);
        }
        open.latest_point = self.point();
        is_news || is_due || has_new_call
    }

    /// Returns whether more than the peak has changed.
    fn copy_facts(self, record: &mut IncidentRecord) -> bool {
        let labels = self.lag.map_or(&self.group.labels, |lag| &lag.labels);
        let relabelled = !labels.iter().eq(record.labels.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        if relabelled {
            record.labels = labels.to_map();
        }
        let passed = self.incident().map_or([0, 0], |incident| [incident.skipped, incident.reset]);
        let has_skipped = passed != [record.skipped_offsets, record.reset_offsets];
        [record.skipped_offsets, record.reset_offsets] = passed;
        record.peak_lag = self.incident().map_or(0, |incident| incident.peak_lag);
        relabelled || has_skipped
    }

    fn explain(self, open: &mut Open, told: &[String], newcomers: Vec<String>, output: &mut Output<'_>) {
        let is_recovering = self.verdict().alert.is_some_and(|alert| alert.problem == Problem::Recovering);
        let keeps_summary = is_recovering && !open.record.summary.is_empty();
        if !output.keeps_details && told.is_empty() && newcomers.is_empty() {
            if !keeps_summary {
                open.record.summary = self.with_group(|group| summarize(self.report, group));
                open.record.summary.shrink_to_fit();
            }
            return output.store(open, Details::default(), None);
        }
        let explanation = self.explanation();
        if !keeps_summary {
            open.record.summary.clone_from(&explanation.summary);
            open.record.owners = self.owners(&explanation);
        }
        open.announce(told, newcomers, &explanation, output);
        let details =
            Details { explanation: (!keeps_summary).then(|| explanation.clone()), ..self.details(open, &explanation) };
        output.store(open, details, Some(&explanation));
    }

    fn owners(self, explanation: &Explanation) -> Vec<String> {
        let present = explanation.partitions.iter().filter_map(|it| it.client_id.as_deref().zip(it.host.as_deref()));
        let last = self.group.last_member.iter().filter(|_| self.group.members().is_empty());
        let all = present.chain(last.map(|member| (&*member.client_id, &*member.address)));
        let names: std::collections::BTreeSet<String> =
            all.map(|(client, host)| format!("{client} on {host}")).collect();
        names.into_iter().collect()
    }

    pub fn close(self, mut open: Open, ending: Ending, output: &mut Output<'_>) {
        let now = open.time_at(self.report.observed);
        // After a restart, the record is older than what was saved of the group.
        let last_event = self.lag.and_then(|lag| lag.events.events().last());
        if let Some(EventKind::Recovered { peak_lag, .. }) = last_event.map(|event| event.kind) {
            open.record.peak_lag = open.record.peak_lag.max(peak_lag);
        }
        let explanation = self.explanation();
        let details = self.details(&open, &explanation);
        open.close(ending, Some(&explanation), details, now, output);
    }

    fn explanation(self) -> Explanation {
        self.with_group(|group| explain(self.cluster, self.report, group))
    }

    /// The group as if it read only the incident's topic.
    fn with_group<T>(self, look: impl FnOnce(&GroupReport) -> T) -> T {
        match self.lag {
            Some(lag) => look(&self.group.only(lag)),
            None => look(self.group),
        }
    }

    fn point(self) -> Option<ChartPoint> {
        let lag = self.lag?;
        let (produced, consumed) = lag.rates.map(|rates| (rates.produced as f32, rates.consumed as f32)).unzip();
        Some(ChartPoint(self.report.observed.wall, Some(lag.lag_sum()?), produced, consumed))
    }

    fn details(self, open: &Open, explanation: &Explanation) -> Details {
        let since_onset = explanation.events.iter().filter(|event| event.time.as_str() >= open.record.since());
        let events =
            explanation.incident.as_ref().map_or_else(|| since_onset.cloned().collect(), |it| it.events.clone());
        let points = self.lag.map(|lag| self.history.points(&self.group.name, &lag.topic)).unwrap_or_default();
        let mut chart = ChartPoint::along(&points, self.report.observed);
        chart.retain(|point| point.0 >= timestamp(open.record.since()) - CHART_MARGIN);
        // The history keeps only the commits at both ends of a stop, and so not its peak.
        chart.extend(open.latest_point);
        chart.sort_by_key(|point| point.0);
        Details { explanation: None, events, chart }
    }
}
