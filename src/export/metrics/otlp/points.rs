//! Writes the series of one family for one cluster as points, and then marks those that have gone.

use std::collections::BTreeMap;

use super::names;
use super::requests::{Requests, Stream};
use super::roll::Roll;
use super::wire::{Attribute, Kind};
use crate::config::Detail;
use crate::export::metrics::series::{Label, Series, Value};
use crate::model::{GroupReport, Labels, Timestamp};

/// How a family's series become points.
#[derive(Clone, Copy)]
pub struct Style<'a> {
    pub labels: &'static [&'static str],
    pub cluster_labels: &'a BTreeMap<String, String>,
    /// Its attributes are exactly those of the Collector's metric.
    pub is_counterpart: bool,
    pub detail: Detail,
    /// When the counting began. For a cluster, it is also the time of day at which its moments begin.
    pub since: Timestamp,
}

pub struct Points<'a, 'send> {
    requests: &'a mut Requests<'send>,
    stream: &'a Stream,
    style: Style<'a>,
    /// The series that a back end may still show.
    earlier: &'a [&'a Roll],
    roll: Roll,
    own: Vec<Attribute<'static>>,
    /// The cluster's attributes, then those of `rule_labels`, then any that were added, then the point's own.
    attributes: Vec<u8>,
    cluster_end: usize,
    rules_end: usize,
    added_end: usize,
    rule_labels: Labels,
    start: Timestamp,
}

impl<'a, 'send> Points<'a, 'send> {
    pub fn new(requests: &'a mut Requests<'send>, stream: &'a Stream, style: Style<'a>, earlier: &'a [&Roll]) -> Self {
        let key = |label: &&'static str| if style.is_counterpart { names::attribute(label) } else { label };
        let mut points = Self {
            requests,
            stream,
            style,
            earlier,
            roll: Roll::default(),
            own: style.labels.iter().map(key).map(Attribute::new).collect(),
            attributes: Vec::new(),
            cluster_end: 0,
            rules_end: 0,
            added_end: 0,
            rule_labels: Labels::default(),
            start: if stream.descriptor.kind == Kind::Gauge { 0 } else { style.since },
        };
        style.cluster_labels.iter().for_each(|(name, value)| points.add_label(name, value));
        points.cluster_end = points.added_end;
        points.rules_end = points.added_end;
        points
    }

    /// Returns the series that were written.
    pub fn finish(self) -> Roll {
        let Self { requests, stream, earlier, mut roll, .. } = self;
        roll.close(earlier);
        roll.for_each_missing(earlier, |attributes| requests.add(stream, attributes, None, 0));
        requests.end_metric();
        roll
    }
}

impl Series for Points<'_, '_> {
    fn detail(&self) -> Detail {
        self.style.detail
    }

    fn set_labels(&mut self, labels: &Labels) {
        if self.rule_labels != *labels {
            self.rule_labels = labels.clone();
            self.added_end = self.cluster_end;
            labels.iter().for_each(|(name, value)| self.add_label(name, value));
            self.rules_end = self.added_end;
        }
        self.added_end = self.rules_end;
    }

    fn add_label(&mut self, name: &str, value: &str) {
        if !self.style.is_counterpart && !self.style.labels.contains(&name) {
            self.attributes.truncate(self.added_end);
            Attribute::new(name).write(Label::Text(value), &mut self.attributes);
            self.added_end = self.attributes.len();
        }
    }

    fn begin_group(&mut self, group: &GroupReport) {
        self.set_labels(&group.labels);
        if self.stream.descriptor.kind == Kind::Counter {
            // With a state folder, that is before this process began.
            self.start = self.style.since.saturating_add(group.watched_since.unwrap_or_default().0);
        }
    }

    fn write(&mut self, labels: &[Label<'_>], value: Option<Value>) {
        if value.is_none() {
            return;
        }
        self.attributes.truncate(self.added_end);
        for (attribute, &label) in self.own.iter_mut().zip(labels) {
            let mut digits = itoa::Buffer::new();
            let label = match label {
                Label::Number(number) if !self.style.is_counterpart => Label::Text(digits.format(number)),
                label => label,
            };
            attribute.write(label, &mut self.attributes);
        }
        self.roll.add(&self.attributes, self.earlier);
        self.requests.add(self.stream, &self.attributes, value, self.start);
    }
}
