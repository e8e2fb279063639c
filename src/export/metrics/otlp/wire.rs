//! OTLP's messages, put together from encoded parts. As one tree, a large cluster would take ten times the memory.
//!
//! In Protocol Buffers, two encoded messages of one type that follow each other are one message with the fields of both.

use std::collections::BTreeMap;

use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue, any_value};
use opentelemetry_proto::tonic::metrics::v1::{
    AggregationTemporality, DataPointFlags, Gauge, Metric, NumberDataPoint, ResourceMetrics, ScopeMetrics, Sum,
    number_data_point,
};
use opentelemetry_proto::tonic::resource::v1::Resource;
use prost::Message;

use crate::export::metrics::series::{Label, Value};
use crate::model::Timestamp;

/// The fields that hold the next message down.
#[derive(Clone, Copy)]
enum Field {
    ResourceMetrics,
    ScopeMetrics,
    Metrics,
    Gauge,
    Sum,
    DataPoints,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Gauge,
    /// A sum that can also fall.
    Amount,
    Counter,
}

/// What all points of a metric have in common.
#[derive(Clone)]
pub struct Descriptor {
    pub name: String,
    pub help: String,
    pub unit: &'static str,
    pub kind: Kind,
}

/// A message that is being written. Its length is filled in at the end.
#[must_use]
pub struct Open(usize);

/// A varint may have more bytes than it needs. These hold up to 256 MiB.
const LENGTH_BYTES: usize = 4;

impl Field {
    fn key(self) -> u8 {
        const LENGTH_DELIMITED: u8 = 2;
        let number: u8 = match self {
            Self::ResourceMetrics | Self::DataPoints => 1,
            Self::ScopeMetrics | Self::Metrics => 2,
            Self::Gauge => 5,
            Self::Sum => 7,
        };
        number << 3 | LENGTH_DELIMITED
    }

    /// With the fields of `start`.
    fn open(self, start: &impl Message, out: &mut Vec<u8>) -> Open {
        out.push(self.key());
        out.extend_from_slice(&[0; LENGTH_BYTES]);
        let open = Open(out.len());
        // It fails only where a buffer cannot grow.
        _ = start.encode(out);
        open
    }
}

impl Open {
    pub fn close(self, out: &mut [u8]) {
        let length = out.len() - self.0;
        for (index, byte) in out[self.0 - LENGTH_BYTES..self.0].iter_mut().enumerate() {
            *byte = (length >> (7 * index)) as u8 & 0x7f | u8::from(index + 1 < LENGTH_BYTES) << 7;
        }
    }
}

impl Descriptor {
    /// Points may follow.
    pub fn open(&self, out: &mut Vec<u8>) -> [Open; 2] {
        let (name, description) = (self.name.clone(), self.help.clone());
        let metric =
            Field::Metrics.open(&Metric { name, description, unit: self.unit.into(), ..Metric::default() }, out);
        let sum = Sum {
            data_points: Vec::new(),
            aggregation_temporality: AggregationTemporality::Cumulative.into(),
            is_monotonic: self.kind == Kind::Counter,
        };
        match self.kind {
            Kind::Gauge => [metric, Field::Gauge.open(&Gauge::default(), out)],
            Kind::Amount | Kind::Counter => [metric, Field::Sum.open(&sum, out)],
        }
    }
}

/// Metrics may follow.
pub fn open_resource(attributes: &BTreeMap<String, String>, out: &mut Vec<u8>) -> [Open; 2] {
    let attributes = attributes.iter().map(|(key, value)| attribute(key, Label::Text(value))).collect();
    let resource = Some(Resource { attributes, ..Resource::default() });
    let (name, version) = (env!("CARGO_PKG_NAME").into(), env!("CARGO_PKG_VERSION").into());
    let scope = Some(InstrumentationScope { name, version, ..InstrumentationScope::default() });
    [
        Field::ResourceMetrics.open(&ResourceMetrics { resource, ..ResourceMetrics::default() }, out),
        Field::ScopeMetrics.open(&ScopeMetrics { scope, ..ScopeMetrics::default() }, out),
    ]
}

pub fn write_point(attributes: &[u8], reading: &[u8], out: &mut Vec<u8>) {
    out.push(Field::DataPoints.key());
    _ = prost::encode_length_delimiter(attributes.len() + reading.len(), out);
    out.extend_from_slice(attributes);
    out.extend_from_slice(reading);
}

fn attribute(key: &str, value: Label<'_>) -> KeyValue {
    let value = match value {
        Label::Text(text) => any_value::Value::StringValue(text.into()),
        Label::Number(number) => any_value::Value::IntValue(number.into()),
    };
    KeyValue { key: key.into(), value: Some(AnyValue { value: Some(value) }), ..KeyValue::default() }
}

/// One attribute of many points. A text is the end of its encoding, and what comes before depends only on its length.
pub struct Attribute<'a> {
    key: &'a str,
    by_length: foldhash::HashMap<usize, Vec<u8>>,
    by_number: foldhash::HashMap<i32, Vec<u8>>,
}

impl<'a> Attribute<'a> {
    pub fn new(key: &'a str) -> Self {
        Self { key, by_length: Default::default(), by_number: Default::default() }
    }

    pub fn write(&mut self, label: Label<'_>, out: &mut Vec<u8>) {
        let encode =
            || NumberDataPoint { attributes: vec![attribute(self.key, label)], ..Default::default() }.encode_to_vec();
        match label {
            Label::Number(number) => out.extend_from_slice(self.by_number.entry(number).or_insert_with(encode)),
            Label::Text(text) => {
                let sample = self.by_length.entry(text.len()).or_insert_with(encode);
                out.extend_from_slice(&sample[..sample.len() - text.len()]);
                out.extend_from_slice(text.as_bytes());
            }
        }
    }
}

/// The rest of a point. Without a value, it says that the series has gone.
pub fn write_reading(value: Option<Value>, start: Timestamp, time: Timestamp, out: &mut Vec<u8>) {
    let nanoseconds = |time: Timestamp| time.max(0).unsigned_abs().saturating_mul(1_000_000);
    let point = NumberDataPoint {
        start_time_unix_nano: nanoseconds(start.min(time)),
        time_unix_nano: nanoseconds(time),
        flags: if value.is_none() { DataPointFlags::NoRecordedValueMask as u32 } else { 0 },
        value: value.map(|value| match value {
            Value::Whole(number) => number_data_point::Value::AsInt(number),
            Value::Thousandths(number) => number_data_point::Value::AsDouble(number as f64 / 1000.0),
        }),
        ..NumberDataPoint::default()
    };
    _ = point.encode(out);
}
