//! What a notifier must hear of beside the verdicts. Each kind has a twin among the alert rules, and waits as long.

mod brokers;
mod signs;

use self::brokers::BrokerHistory;
pub use self::signs::failed_connectors;
use super::thresholds::{ALARM_HOLD, SEVERAL};
use crate::model::{Alarm, AlarmKey, AlarmKind, Labels, Level, Millis, Moment, Report, SymptomKind, Topic};

const MINUTE: Millis = 60_000;

/// Who hears, and after how long.
fn urgency(kind: AlarmKind) -> (Level, Millis) {
    match kind {
        AlarmKind::RecordsSkipped => (Level::Page, 0),
        AlarmKind::ConnectorFailed => (Level::Page, MINUTE / 2),
        AlarmKind::DataExpiring | AlarmKind::DataLost => (Level::Page, MINUTE),
        AlarmKind::Unreachable | AlarmKind::UnderMinInSync => (Level::Page, 2 * MINUTE),
        AlarmKind::OffsetsReset => (Level::Notify, 0),
        AlarmKind::DeadLettersRising | AlarmKind::OffsetsExpiring => (Level::Notify, MINUTE),
        AlarmKind::UnexpectedHost => (Level::Notify, 2 * MINUTE),
        AlarmKind::SourceDown | AlarmKind::ProducerSilent => (Level::Notify, 5 * MINUTE),
        AlarmKind::Incomplete | AlarmKind::UnderReplicated | AlarmKind::DiskFilling => (Level::Notify, 10 * MINUTE),
    }
}

/// Something that is wrong in one report.
struct Sign {
    key: AlarmKey,
    labels: Labels,
    amount: i64,
    detail: Option<String>,
}

impl Sign {
    fn of_cluster(kind: AlarmKind, amount: i64) -> Self {
        let key = AlarmKey { kind, group: None, topic: None, subject: None };
        Self { key, labels: Labels::default(), amount, detail: None }
    }
}

#[derive(Clone, Copy)]
struct Watch {
    since: Moment,
    seen_at: Moment,
    is_raised: bool,
}

#[derive(Default)]
pub struct Alarms {
    watches: foldhash::HashMap<AlarmKey, Watch>,
    inherited: Vec<AlarmKey>,
    brokers: BrokerHistory,
}

impl Alarms {
    /// Returns those that this report shows, and that have lasted long enough, sorted by kind.
    pub fn observe(&mut self, report: &Report) -> Vec<Alarm> {
        let now = report.observed.moment;
        self.watches
            .extend(self.inherited.drain(..).map(|key| (key, Watch { since: now, seen_at: now, is_raised: true })));
        let signs = signs::of(report).chain(self.brokers.observe(report));
        let missing_brokers = self.brokers.missing(report);
        let mut raised = Vec::new();
        for Sign { key, labels, amount, detail } in signs {
            let (level, wait) = urgency(key.kind);
            let watch = self.watches.entry(key.clone()).or_insert(Watch { since: now, seen_at: now, is_raised: false });
            watch.seen_at = now;
            watch.is_raised |= now - watch.since >= wait && !is_told_by_groups(&key, report);
            if watch.is_raised {
                let missing_brokers = missing_brokers.clone();
                raised.push(Alarm { key, level, labels, since: watch.since, amount, detail, missing_brokers });
            }
        }
        self.watches.retain(|key, watch| {
            if watch.seen_at != now && is_out_of_sight(key, report) {
                watch.seen_at = now;
            }
            watch.seen_at == now || watch.is_raised && now - watch.seen_at < ALARM_HOLD
        });
        raised.sort_by_cached_key(|alarm| alarm.key.kind);
        raised
    }

    /// Also for a while after its end, so that it does not flap.
    pub fn is_raised(&self, key: &AlarmKey) -> bool {
        self.watches.get(key).is_some_and(|watch| watch.is_raised)
    }

    /// For one that an earlier process has raised.
    pub fn keep_raised(&mut self, key: AlarmKey) {
        self.inherited.push(key);
    }
}

fn is_out_of_sight(key: &AlarmKey, report: &Report) -> bool {
    let group = key.group.as_ref().and_then(|name| report.group(name));
    !report.kafka_up() && key.kind != AlarmKind::Unreachable || group.is_some_and(|group| !group.commits_known)
}

/// When the groups cannot commit, their shared cause says so, and who is affected.
fn is_told_by_groups(key: &AlarmKey, report: &Report) -> bool {
    let symptoms =
        report.groups.iter().filter_map(|group| group.topics.iter().find_map(|lag| lag.notes.symptom.as_ref()));
    key.kind == AlarmKind::UnderMinInSync
        && key.topic.as_deref() == Some(Topic::OFFSETS)
        && symptoms.filter(|symptom| symptom.kind == SymptomKind::Stop).count() >= SEVERAL
}
