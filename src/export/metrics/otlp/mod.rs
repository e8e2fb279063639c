//! The same families as on the page, as OTLP requests.
//!
//! A back end shows a pushed value for minutes. So each push is compared with those before it, and a series that has
//! gone is sent once more, without a value.

mod names;
mod points;
mod requests;
mod roll;
#[cfg(test)]
mod tests;
mod wire;

use std::collections::BTreeMap;
use std::sync::Arc;

use prometheus::proto::{MetricFamily, MetricType};

use self::names::{COUNTERPARTS, Counterpart};
use self::points::{Points, Style};
pub use self::requests::{Fate, REQUEST_BYTES};
use self::requests::{Requests, Stream};
use self::roll::Roll;
use self::wire::{Descriptor, Kind};
use super::family::{Family, Source};
use super::series::{Series, Value};
use super::{ClusterView, Selection};
use crate::config::OtlpNames;
use crate::model::Timestamp;

static NO_LABELS: BTreeMap<String, String> = BTreeMap::new();

pub struct Encoder {
    selection: Arc<Selection>,
    names: OtlpNames,
    resource: BTreeMap<String, String>,
    started: Timestamp,
    /// By the last push that arrived whole.
    delivered: Rolls,
    /// By the latest of those since then. A part of it may have arrived.
    in_doubt: Rolls,
}

type Rolls = BTreeMap<Key, (Stream, Roll)>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    resource: BTreeMap<String, String>,
    cluster: Option<String>,
    metric: String,
}

/// One push under way.
struct Push<'a, 'send> {
    encoder: &'a Encoder,
    requests: Requests<'send>,
    rolls: Rolls,
}

impl Encoder {
    pub fn new(
        selection: Arc<Selection>,
        names: OtlpNames,
        resource: BTreeMap<String, String>,
        started: Timestamp,
    ) -> Self {
        Self { selection, names, resource, started, delivered: Rolls::new(), in_doubt: Rolls::new() }
    }

    /// `clusters` are by name. Returns the worst fate of a request.
    pub fn push(
        &mut self,
        clusters: &[(String, ClusterView)],
        now: Timestamp,
        send: &mut dyn FnMut(&[u8]) -> Fate,
    ) -> Fate {
        self.run(now, send, |push| {
            clusters.iter().for_each(|(name, view)| push.write_cluster(name, view));
            push.write_process();
        })
    }

    /// Says that every series has gone.
    pub fn withdraw(&mut self, now: Timestamp, send: &mut dyn FnMut(&[u8]) -> Fate) -> Fate {
        self.run(now, send, |_| {})
    }

    fn run(
        &mut self,
        now: Timestamp,
        send: &mut dyn FnMut(&[u8]) -> Fate,
        write: impl FnOnce(&mut Push<'_, '_>),
    ) -> Fate {
        let mut push = Push { encoder: self, requests: Requests::new(now, send), rolls: Rolls::new() };
        write(&mut push);
        let (fate, mut rolls) = push.finish();
        if fate == Fate::Undeliverable {
            // It may have stopped before it came to the others.
            rolls.extend(self.in_doubt.extract_if(.., |key, _| !rolls.contains_key(key)).collect::<Vec<_>>());
        }
        self.in_doubt = rolls;
        if fate == Fate::Taken {
            self.delivered = std::mem::take(&mut self.in_doubt);
        }
        fate
    }

    fn earlier(&self, key: &Key) -> Vec<&Roll> {
        [&self.delivered, &self.in_doubt].into_iter().filter_map(|rolls| Some(&rolls.get(key)?.1)).collect()
    }

    fn plain_style(&self) -> Style<'static> {
        let detail = self.selection.detail();
        Style { labels: &[], cluster_labels: &NO_LABELS, is_counterpart: false, detail, since: self.started }
    }
}

impl Push<'_, '_> {
    fn write_cluster(&mut self, name: &str, view: &ClusterView) {
        let encoder = self.encoder;
        let has_counterparts = encoder.names == OtlpNames::Collector;
        let mut resource = encoder.resource.clone();
        if has_counterparts {
            resource.extend(view.labels.clone());
            resource.entry("kafka.cluster.alias".into()).or_insert_with(|| name.into());
        }
        let mut write = |family: &Family, counterpart: Option<&Counterpart>| {
            let style = Style {
                labels: family.labels(),
                cluster_labels: &view.labels,
                is_counterpart: counterpart.is_some(),
                since: view.counters.since,
                ..encoder.plain_style()
            };
            let stream = Stream { resource: resource.clone(), descriptor: describe(family, counterpart) };
            self.write(Some(name), stream, style, |points| {
                let mut item = 0;
                while family.write(view, item, points) {
                    item += 1;
                }
            });
        };
        for family in encoder.selection.families.iter().filter(|it| !matches!(it.source, Source::Process(_))) {
            let mut counterparts =
                COUNTERPARTS.iter().filter(|it| has_counterparts && it.ours == family.name).peekable();
            if counterparts.peek().is_none() {
                write(family, None);
            }
            counterparts.for_each(|it| write(it.family.as_ref().unwrap_or(family), Some(it)));
        }
    }

    fn write_process(&mut self) {
        let encoder = self.encoder;
        let stream = |descriptor: Descriptor| Stream { resource: encoder.resource.clone(), descriptor };
        for family in &encoder.selection.families {
            if let Source::Process(write) = family.source {
                let style = Style { labels: family.labels(), ..encoder.plain_style() };
                self.write(None, stream(describe(family, None)), style, |points| write(points));
            }
        }
        for family in encoder.selection.registered() {
            let kind = if family.get_field_type() == MetricType::COUNTER { Kind::Counter } else { Kind::Gauge };
            let descriptor = Descriptor { name: family.name().into(), help: family.help().into(), unit: "", kind };
            self.write(None, stream(descriptor), encoder.plain_style(), |points| {
                write_registered(&family, kind, points)
            });
        }
    }

    fn write(
        &mut self,
        cluster: Option<&str>,
        stream: Stream,
        style: Style<'_>,
        write: impl FnOnce(&mut Points<'_, '_>),
    ) {
        if self.requests.fate == Fate::Undeliverable {
            return;
        }
        let (resource, metric) = (stream.resource.clone(), stream.descriptor.name.clone());
        let key = Key { resource, cluster: cluster.map(Into::into), metric };
        let earlier = self.encoder.earlier(&key);
        let mut points = Points::new(&mut self.requests, &stream, style, &earlier);
        write(&mut points);
        let roll = points.finish();
        self.rolls.insert(key, (stream, roll));
    }

    /// Marks the metrics that this push did not come to, such as those of a cluster that has left the settings.
    fn finish(mut self) -> (Fate, Rolls) {
        let encoder = self.encoder;
        let earlier = encoder.delivered.iter().chain(&encoder.in_doubt);
        let left: BTreeMap<&Key, &Stream> =
            earlier.filter(|(key, _)| !self.rolls.contains_key(key)).map(|(key, (stream, _))| (key, stream)).collect();
        for (key, stream) in left {
            if self.requests.fate != Fate::Undeliverable {
                Points::new(&mut self.requests, stream, encoder.plain_style(), &encoder.earlier(key)).finish();
            }
        }
        self.requests.flush();
        (self.requests.fate, self.rolls)
    }
}

/// Our own names have no unit, since Prometheus would add it to them.
fn describe(family: &Family, counterpart: Option<&Counterpart>) -> Descriptor {
    let kind = if family.kind() == "counter" { Kind::Counter } else { Kind::Gauge };
    let (name, unit, kind) = counterpart.map_or((family.name, "", kind), |it| (it.name, it.unit, it.kind));
    Descriptor { name: name.into(), help: family.help.into(), unit, kind }
}

fn write_registered(family: &MetricFamily, kind: Kind, points: &mut Points<'_, '_>) {
    for metric in family.get_metric() {
        points.set_labels(&Default::default());
        metric.get_label().iter().for_each(|label| points.add_label(label.name(), label.value()));
        let value =
            if kind == Kind::Counter { metric.get_counter().get_value() } else { metric.get_gauge().get_value() };
        points.write(&[], Some(Value::Thousandths((1000.0 * value).round() as i64)));
    }
}
