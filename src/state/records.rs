//! What is written to the database.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::record::{Details, IncidentRecord};
use crate::model::{Ending, Name, Timestamp};

/// The changes in a list are stored together or not at all.
pub enum Write {
    /// `record` is a `SavedGroup` as JSON, which is much smaller than the thing itself.
    Group {
        cluster: Name,
        name: Name,
        at: Timestamp,
        record: String,
    },
    GroupForgotten {
        cluster: Name,
        name: Name,
    },
    Incident(Box<IncidentUpdate>),
    Queued(QueuedNotification),
    /// Delivered, or given up.
    Dequeued(NotificationKey),
}

pub struct IncidentUpdate {
    pub at: Timestamp,
    pub record: IncidentRecord,
    /// `None` once it is closed, or if no later process can take it up.
    pub progress: Option<Progress>,
    pub details: Details,
    /// As JSON.
    pub explanation: Option<String>,
}

/// What has been said of an open incident. This is a stored format.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Progress {
    pub status: String,
    pub sequence: u32,
    /// The keys of the notifiers that have been told that it opened.
    pub notified: Vec<String>,
    pub explained_at: Timestamp,
    pub explained_lag: Option<i64>,
    /// The status in its last notification.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub told_status: String,
    pub is_muted: bool,
    /// The key of its parent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<Name>,
    /// Of an alarm.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub next_step: String,
    /// The rest is of a parent: what it is about, who has been told, and how its children have ended so far.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub key: Name,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub heard: BTreeMap<String, Heard>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ending: Option<Ending>,
}

/// What one notifier knows of a parent.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Heard {
    pub state: String,
    /// Sorted.
    pub groups: Vec<String>,
    pub summary: String,
}

impl Heard {
    /// The parent, without the groups of others.
    pub fn record(&self, parent: &IncidentRecord) -> IncidentRecord {
        IncidentRecord {
            group: self.groups.first().filter(|_| self.groups.len() == 1).cloned(),
            groups: self.groups.clone(),
            summary: self.summary.clone(),
            ..parent.clone()
        }
    }
}

#[derive(Clone, Debug)]
pub struct QueuedNotification {
    pub notifier: String,
    pub incident: String,
    pub sequence: u32,
    pub at: Timestamp,
    pub body: Arc<str>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct NotificationKey {
    pub notifier: String,
    pub incident: String,
    pub sequence: u32,
}

impl QueuedNotification {
    pub fn key(&self) -> NotificationKey {
        NotificationKey { notifier: self.notifier.clone(), incident: self.incident.clone(), sequence: self.sequence }
    }
}

impl Write {
    pub fn incident_group(&self) -> Option<&str> {
        if let Self::Incident(update) = self { update.record.group.as_deref() } else { None }
    }

    /// About the memory that it takes.
    pub fn size(&self) -> usize {
        match self {
            Self::Group { record, .. } => record.len(),
            Self::Incident(update) => {
                1000 + 100 * update.record.groups.len()
                    + 24 * update.details.chart.len()
                    + 2 * update.explanation.as_ref().map_or(0, String::len)
            }
            Self::Queued(notification) => notification.body.len(),
            Self::GroupForgotten { .. } | Self::Dequeued(_) => 100,
        }
    }
}
