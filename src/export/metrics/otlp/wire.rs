//! OTLP's messages, put together from encoded parts. As one tree, a large cluster would take ten times the memory.
//!
//! In Protocol Buffers, two encoded messages of one type that follow each other are one message with the fields of both.

use std::collections::BTreeMap;

use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue, any_value};
use opentelemetry_proto::tonic::metrics::v1::{
    AggregationTemporality, DataPointFlags, Metric, NumberDataPoint, ResourceMetrics, ScopeMetrics, Sum,
    number_data_point,
};
use opentelemetry_proto::tonic::resource::v1::Resource;
use prost::Message;

use crate::export::metrics::series::{Label, Value};
use crate::model::Timestamp;

/// The fields that hold the next message down.
#[derive(Clone, Copy)]
pub enum Field {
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

impl Field {
    /// Adds the message that is made of these parts.
    pub fn write(self, parts: &[&[u8]], out: &mut Vec<u8>) {
        const LENGTH_DELIMITED: u8 = 2;
        let number: u8 = match self {
            Self::ResourceMetrics | Self::DataPoints => 1,
            Self::ScopeMetrics | Self::Metrics => 2,
            Self::Gauge => 5,
            Self::Sum => 7,
        };
        out.push(number << 3 | LENGTH_DELIMITED);
        // It fails only where a buffer cannot grow.
        _ = prost::encode_length_delimiter(parts.iter().map(|part| part.len()).sum(), out);
        parts.iter().for_each(|part| out.extend_from_slice(part));
    }
}

impl Descriptor {
    /// Adds a metric with these points to a scope's.
    pub fn write(&self, points: &[u8], out: &mut Vec<u8>) {
        let (name, description) = (self.name.clone(), self.help.clone());
        let mut metric = Metric { name, description, unit: self.unit.into(), ..Metric::default() }.encode_to_vec();
        let sum = Sum {
            data_points: Vec::new(),
            aggregation_temporality: AggregationTemporality::Cumulative.into(),
            is_monotonic: self.kind == Kind::Counter,
        };
        match self.kind {
            Kind::Gauge => Field::Gauge.write(&[points], &mut metric),
            Kind::Amount | Kind::Counter => Field::Sum.write(&[&sum.encode_to_vec(), points], &mut metric),
        }
        Field::Metrics.write(&[&metric], out);
    }
}

/// Adds a resource with these metrics to a request.
pub fn write_resource(attributes: &BTreeMap<String, String>, metrics: &[u8], request: &mut Vec<u8>) {
    let attributes = attributes.iter().map(|(key, value)| attribute(key, Label::Text(value))).collect();
    let resource = Some(Resource { attributes, ..Resource::default() });
    let (name, version) = (env!("CARGO_PKG_NAME").into(), env!("CARGO_PKG_VERSION").into());
    let scope = Some(InstrumentationScope { name, version, ..InstrumentationScope::default() });
    let mut whole = ResourceMetrics { resource, ..ResourceMetrics::default() }.encode_to_vec();
    let scope = ScopeMetrics { scope, ..ScopeMetrics::default() }.encode_to_vec();
    Field::ScopeMetrics.write(&[&scope, metrics], &mut whole);
    Field::ResourceMetrics.write(&[&whole], request);
}

fn attribute(key: &str, value: Label<'_>) -> KeyValue {
    let value = match value {
        Label::Text(text) => any_value::Value::StringValue(text.into()),
        Label::Number(number) => any_value::Value::IntValue(number.into()),
    };
    KeyValue { key: key.into(), value: Some(AnyValue { value: Some(value) }), ..KeyValue::default() }
}

/// One attribute of a point. It is encoded again only when its value changes.
pub struct Attribute {
    point: NumberDataPoint,
    encoded: Vec<u8>,
}

impl Attribute {
    pub fn new(key: &str) -> Self {
        let point = NumberDataPoint { attributes: vec![attribute(key, Label::Text(""))], ..NumberDataPoint::default() };
        Self { encoded: point.encode_to_vec(), point }
    }

    pub fn with(&mut self, label: Label<'_>) -> &[u8] {
        use any_value::Value::{IntValue, StringValue};
        let Some(AnyValue { value }) = self.point.attributes.first_mut().and_then(|it| it.value.as_mut()) else {
            return &self.encoded;
        };
        match (&mut *value, label) {
            (Some(StringValue(known)), Label::Text(text)) if known == text => return &self.encoded,
            (Some(StringValue(known)), Label::Text(text)) => text.clone_into(known),
            (_, Label::Text(text)) => *value = Some(StringValue(text.into())),
            (_, Label::Number(number)) => *value = Some(IntValue(number.into())),
        }
        self.encoded.clear();
        _ = self.point.encode(&mut self.encoded);
        &self.encoded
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
