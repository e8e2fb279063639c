//! Logs the events that leave no trace in Kafka.

use crate::model::{EventKind, Report, Vanishing};

pub fn record(report: &Report) {
    for group in report.present_and_absent_groups() {
        for lag in group.topics_of_note() {
            let (group, topic) = (&*group.name, &*lag.topic);
            for event in lag.events.events().iter().filter(|event| event.at == report.observed.moment) {
                match event.kind {
                    EventKind::Skipped { offsets } => {
                        tracing::warn!(group, topic, offsets, "a group has skipped deleted records")
                    }
                    EventKind::Reset { offsets } => {
                        tracing::warn!(group, topic, skipped = offsets, "a group's offsets were reset")
                    }
                    EventKind::Vanished { how: Vanishing::TopicDeleted, unread } => {
                        tracing::warn!(group, topic, unread, "a topic was deleted with records unread")
                    }
                    EventKind::Vanished { how: Vanishing::CommitsDeleted, unread } => {
                        tracing::warn!(group, topic, unread, "a group's commits were deleted with records unread")
                    }
                    EventKind::Vanished { how: Vanishing::CommitsExpired, unread } => {
                        tracing::warn!(group, topic, unread, "a group's commits have expired with records unread")
                    }
                    _ => {}
                }
            }
        }
    }
}
