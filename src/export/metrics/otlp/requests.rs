//! Gathers points into requests of a limited size, and hands each over when it is full.

use std::collections::BTreeMap;

use super::wire::{self, Descriptor, Field};
use crate::export::metrics::series::Value;
use crate::model::Timestamp;

/// Before compression.
pub const REQUEST_BYTES: usize = 1 << 20;
/// What is kept free in a request for the name of its last metric, and for its resource.
const HEADROOM: usize = 64 << 10;

/// What has become of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Taken,
    /// The next may do better.
    Refused,
    /// The rest of the push is not worth sending.
    Undeliverable,
}

/// What a point belongs to.
#[derive(Clone)]
pub struct Stream {
    pub resource: BTreeMap<String, String>,
    pub descriptor: Descriptor,
}

pub struct Requests<'a> {
    send: &'a mut dyn FnMut(&[u8]) -> Fate,
    time: Timestamp,
    /// The worst so far.
    pub fate: Fate,
    resource: BTreeMap<String, String>,
    /// Each of these goes into the next when it is complete.
    reading: Vec<u8>,
    points: Vec<u8>,
    metrics: Vec<u8>,
    request: Vec<u8>,
}

impl<'a> Requests<'a> {
    pub fn new(time: Timestamp, send: &'a mut dyn FnMut(&[u8]) -> Fate) -> Self {
        let [reading, points, metrics, request] = Default::default();
        Self { send, time, fate: Fate::Taken, resource: BTreeMap::new(), reading, points, metrics, request }
    }

    pub fn begin(&mut self, stream: &Stream) {
        if self.resource != stream.resource {
            self.end_resource();
            self.resource.clone_from(&stream.resource);
        }
    }

    /// `start` is 0 for a gauge. Without a value, the point says that its series has gone.
    pub fn add(&mut self, stream: &Stream, attributes: &[u8], value: Option<Value>, start: Timestamp) {
        self.reading.clear();
        wire::write_reading(value, start, self.time, &mut self.reading);
        if self.request.len() + self.metrics.len() + self.points.len() + attributes.len() > REQUEST_BYTES - HEADROOM {
            self.end(stream);
            self.flush();
        }
        Field::DataPoints.write(&[attributes, &self.reading], &mut self.points);
    }

    pub fn end(&mut self, stream: &Stream) {
        if !self.points.is_empty() {
            stream.descriptor.write(&self.points, &mut self.metrics);
            self.points.clear();
        }
    }

    fn end_resource(&mut self) {
        if !self.metrics.is_empty() {
            wire::write_resource(&self.resource, &self.metrics, &mut self.request);
            self.metrics.clear();
        }
    }

    pub fn flush(&mut self) {
        self.end_resource();
        if !self.request.is_empty() && self.fate != Fate::Undeliverable {
            self.fate = self.fate.max((self.send)(&self.request));
        }
        self.request.clear();
    }
}
