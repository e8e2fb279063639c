//! What somebody must hear of, and is no verdict on a group's lag.

use super::{BrokerId, Labels, Level, Moment, Name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum AlarmKind {
    Unreachable,
    Incomplete,
    SourceDown,
    ConnectorFailed,
    UnderMinInSync,
    UnderReplicated,
    DiskFilling,
    ProducerSilent,
    DeadLettersRising,
    DataExpiring,
    DataLost,
    RecordsSkipped,
    OffsetsReset,
    OffsetsExpiring,
    UnexpectedHost,
}

impl AlarmKind {
    pub const ALL: [Self; 15] = [
        Self::Unreachable,
        Self::Incomplete,
        Self::SourceDown,
        Self::ConnectorFailed,
        Self::UnderMinInSync,
        Self::UnderReplicated,
        Self::DiskFilling,
        Self::ProducerSilent,
        Self::DeadLettersRising,
        Self::DataExpiring,
        Self::DataLost,
        Self::RecordsSkipped,
        Self::OffsetsReset,
        Self::OffsetsExpiring,
        Self::UnexpectedHost,
    ];

    pub fn parse(label: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.label() == label)
    }

    /// It is saved as the cause of an incident.
    pub fn label(self) -> &'static str {
        match self {
            Self::Unreachable => "unreachable",
            Self::Incomplete => "collection_incomplete",
            Self::SourceDown => "source_down",
            Self::ConnectorFailed => "connector_failed",
            Self::UnderMinInSync => "under_min_isr",
            Self::UnderReplicated => "under_replicated",
            Self::DiskFilling => "disk_filling",
            Self::ProducerSilent => "producer_silent",
            Self::DeadLettersRising => "dead_letters_rising",
            Self::DataExpiring => "data_expiring",
            Self::DataLost => "data_lost",
            Self::RecordsSkipped => "records_skipped",
            Self::OffsetsReset => "offsets_reset",
            Self::OffsetsExpiring => "offsets_expiring",
            Self::UnexpectedHost => "unexpected_host",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AlarmKey {
    pub kind: AlarmKind,
    pub group: Option<Name>,
    pub topic: Option<Name>,
    /// The source, the connector or the disk.
    pub subject: Option<Name>,
}

#[derive(Clone, Debug)]
pub struct Alarm {
    pub key: AlarmKey,
    pub level: Level,
    pub labels: Labels,
    pub since: Moment,
    /// The records, partitions, members, milliseconds or per cent that it is about.
    pub amount: i64,
    /// The failure or the exception.
    pub detail: Option<String>,
    /// Those that have lately left the cluster.
    pub missing_brokers: Vec<BrokerId>,
}
