//! Collects what is to be stored and sent.

use std::sync::Arc;

use super::Services;
use super::open::Open;
use crate::config::Notifier;
use crate::export::notification::{Change, Notification};
use crate::model::explanation::Explanation;
use crate::model::record::{Details, IncidentKind, IncidentRecord};
use crate::state::{IncidentUpdate, QueuedNotification, Write};

pub struct Output<'a> {
    pub notifiers: Vec<Arc<Notifier>>,
    external_url: &'a str,
    /// False for an incident that is only listed, in memory.
    pub keeps_details: bool,
    pub writes: Vec<Write>,
}

impl<'a> Output<'a> {
    pub fn new(services: &'a Services) -> Self {
        Self {
            notifiers: services.outbox.notifiers(),
            external_url: &services.external_url,
            keeps_details: true,
            writes: Vec::new(),
        }
    }

    /// `record` is the incident as these notifiers are to see it. One that has left the settings gets it when it is back.
    pub fn queue(
        &mut self,
        change: Change,
        open: &Open,
        record: &IncidentRecord,
        explanation: Option<&Explanation>,
        notifiers: &[String],
    ) {
        if notifiers.is_empty() {
            return;
        }
        let sequence = open.progress.sequence;
        let notification = Notification { change, sequence, record, explanation, external_url: self.external_url };
        let body: Arc<str> = notification.body().into();
        self.writes.extend(notifiers.iter().map(|key| {
            Write::Queued(QueuedNotification {
                notifier: key.clone(),
                incident: record.id.to_string(),
                sequence,
                at: open.latest_time(),
                body: Arc::clone(&body),
            })
        }));
    }

    pub fn store(&mut self, open: &Open, details: Details, explanation: Option<&Explanation>) {
        let is_of_group = open.record.kind == IncidentKind::Group;
        let explanation = explanation.filter(|_| self.keeps_details && is_of_group);
        self.writes.push(Write::Incident(Box::new(IncidentUpdate {
            at: open.latest_time(),
            record: open.record.clone(),
            progress: (open.record.closed.is_none() && (self.keeps_details || !is_of_group))
                .then(|| open.progress.clone()),
            details: if self.keeps_details { details } else { Details::default() },
            explanation: explanation.and_then(|explanation| serde_json::to_string(explanation).ok()),
        })));
    }
}
