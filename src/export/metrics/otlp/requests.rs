//! Gathers points into requests of a limited size, and hands each over when it is full.

use std::collections::BTreeMap;

use super::wire::{self, Descriptor, Open};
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
    request: Vec<u8>,
    resource: Option<(BTreeMap<String, String>, [Open; 2])>,
    metric: Option<[Open; 2]>,
    last: LastReading,
}

/// Most points repeat the value and the start of the one before.
#[derive(Default)]
struct LastReading {
    value: Option<Value>,
    start: Timestamp,
    /// Empty before the first point.
    encoded: Vec<u8>,
}

impl<'a> Requests<'a> {
    pub fn new(time: Timestamp, send: &'a mut dyn FnMut(&[u8]) -> Fate) -> Self {
        let request = Vec::with_capacity(REQUEST_BYTES);
        Self { send, time, fate: Fate::Taken, request, resource: None, metric: None, last: LastReading::default() }
    }

    /// `start` is 0 for a gauge. Without a value, the point says that its series has gone.
    pub fn add(&mut self, stream: &Stream, attributes: &[u8], value: Option<Value>, start: Timestamp) {
        if self.request.len() + attributes.len() > REQUEST_BYTES - HEADROOM {
            self.flush();
        }
        if self.metric.is_none() {
            self.begin_metric(stream);
        }
        let last = &mut self.last;
        if last.encoded.is_empty() || (last.value, last.start) != (value, start) {
            last.value = value;
            last.start = start;
            last.encoded.clear();
            wire::write_reading(value, start, self.time, &mut last.encoded);
        }
        wire::write_point(attributes, &last.encoded, &mut self.request);
    }

    fn begin_metric(&mut self, Stream { resource, descriptor }: &Stream) {
        if self.resource.as_ref().is_none_or(|(open, _)| open != resource) {
            self.end_resource();
            self.resource = Some((resource.clone(), wire::open_resource(resource, &mut self.request)));
        }
        self.metric = Some(descriptor.open(&mut self.request));
    }

    /// Call it after the last point of a stream.
    pub fn end_metric(&mut self) {
        self.metric.take().into_iter().flatten().for_each(|open| open.close(&mut self.request));
    }

    fn end_resource(&mut self) {
        self.resource.take().into_iter().flat_map(|(_, open)| open).for_each(|open| open.close(&mut self.request));
    }

    pub fn flush(&mut self) {
        self.end_metric();
        self.end_resource();
        if !self.request.is_empty() && self.fate != Fate::Undeliverable {
            self.fate = self.fate.max((self.send)(&self.request));
        }
        self.request.clear();
    }
}
