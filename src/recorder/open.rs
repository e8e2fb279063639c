//! An incident of any kind while it is open.

use super::output::Output;
use crate::assess::attention::Call;
use crate::export::notification::Change;
use crate::export::words::rfc3339;
use crate::model::explanation::Explanation;
use crate::model::record::{ChartPoint, Details, IncidentRecord};
use crate::model::{Ending, Millis, Name, Now, Timestamp, timestamp};
use crate::plumbing::hash::short_hash;
use crate::state::Progress;

/// While nothing but the lag changes, an incident is explained anew each time its age has doubled, within these limits.
const LEAST_PAUSE: Millis = 60_000;
const LONGEST_PAUSE: Millis = 6 * 3_600_000;

pub struct Open {
    pub record: IncidentRecord,
    pub progress: Progress,
    /// At the last report that showed it.
    pub call: Call,
    pub latest_point: Option<ChartPoint>,
    /// The database may have lost it.
    pub is_unsaved: bool,
    /// When it was last seen, in its own time. `None` until this process has seen it.
    seen: Option<Now>,
}

impl Open {
    /// `about` is what tells it from the other open incidents of its cluster.
    pub fn new(record: IncidentRecord, about: &serde_json::Value, now: Timestamp) -> Self {
        let key = short_hash(&serde_json::json!([record.cluster, about]).to_string());
        let id = short_hash(&format!("{key}{now}"));
        Self::restored(IncidentRecord { id: id.into(), key: key.into(), ..record }, Progress::default())
    }

    pub fn restored(record: IncidentRecord, mut progress: Progress) -> Self {
        // Format 1 lacks it, and there every status was told.
        if progress.told_status.is_empty() {
            progress.told_status.clone_from(&progress.status);
        }
        Self { record, progress, call: Call::None, latest_point: None, is_unsaved: false, seen: None }
    }

    pub fn latest_time(&self) -> Timestamp {
        self.seen.map_or_else(|| self.progress.explained_at.max(timestamp(&self.record.opened)), |seen| seen.wall)
    }

    /// The time of day, unless the clock was set back during the incident. Its own time then runs on as before.
    pub fn time_at(&mut self, now: Now) -> Timestamp {
        let elapsed = self.seen.map_or(0, |seen| now.moment - seen.moment);
        let wall = now.wall.max(self.latest_time() + elapsed);
        self.seen = Some(Now { wall, ..now });
        wall
    }

    pub fn is_explanation_old(&self, now: Timestamp) -> bool {
        let explained_at = self.progress.explained_at;
        now - explained_at >= (explained_at - timestamp(&self.record.opened)).clamp(LEAST_PAUSE, LONGEST_PAUSE)
    }

    pub fn parent_key(&self) -> Option<&Name> {
        self.progress.parent.as_ref()
    }

    pub fn has_told(&self, notifier: &str) -> bool {
        self.progress.notified.iter().any(|key| key == notifier)
    }

    /// The notifiers that should hear of it now, and have not. Of a child, they hear through its parent.
    pub fn newcomers(&self, output: &Output<'_>) -> Vec<String> {
        let notifiers = output.notifiers.iter().filter(|_| self.parent_key().is_none());
        let wanting = notifiers.filter(|it| self.call.is_for(it) && it.matches(&self.record, &self.record.cause));
        wanting.map(|notifier| &notifier.key).filter(|key| !self.has_told(key)).cloned().collect()
    }

    /// `told` hear of a change.
    pub fn announce(
        &mut self,
        told: &[String],
        newcomers: Vec<String>,
        explanation: &Explanation,
        output: &mut Output<'_>,
    ) {
        if told.is_empty() && newcomers.is_empty() {
            return;
        }
        self.progress.sequence += 1;
        self.progress.told_status.clone_from(&self.progress.status);
        for (change, notifiers) in [(Change::Changed, told), (Change::Opened, &newcomers)] {
            output.queue(change, self, &self.record, Some(explanation), notifiers);
        }
        self.progress.notified.extend(newcomers);
    }

    /// `explanation` is `None` if the report has nothing on it any more.
    pub fn close(
        self,
        ending: Ending,
        explanation: Option<&Explanation>,
        details: Details,
        now: Timestamp,
        output: &mut Output<'_>,
    ) {
        self.close_with(ending, |_| explanation.cloned(), details, now, output);
    }

    /// `explain` is given the incident as each notifier knows it.
    pub fn close_with(
        mut self,
        ending: Ending,
        explain: impl Fn(&IncidentRecord) -> Option<Explanation>,
        details: Details,
        now: Timestamp,
        output: &mut Output<'_>,
    ) {
        self.seen = Some(Now { wall: now, ..self.seen.unwrap_or_default() });
        self.record.closed = Some(rfc3339(now));
        self.record.ending = Some(ending.label().into());
        self.progress.sequence += 1;
        let explanation = explain(&self.record);
        output.queue(Change::Closed, &self, &self.record, explanation.as_ref(), &self.progress.notified);
        for (notifier, heard) in &self.progress.heard {
            let record = heard.record(&self.record);
            output.queue(Change::Closed, &self, &record, explain(&record).as_ref(), std::slice::from_ref(notifier));
        }
        output.store(&self, details, explanation.as_ref());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_that_format_1_saved_counts_as_told() {
        for (saved, told) in [("", "ERR"), ("WARN", "WARN")] {
            let progress = Progress { status: "ERR".into(), told_status: saved.into(), ..Progress::default() };
            assert_eq!(Open::restored(IncidentRecord::default(), progress).progress.told_status, told);
        }
    }
}
