//! Writes the lines of one family for one cluster, without allocating per line.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;

use super::series::{Header, Label, Series, Value};
use crate::config::Detail;
use crate::model::{Labels, PartitionLag, TopicLag};

pub struct Lines<'a> {
    out: &'a mut Vec<u8>,
    header: Header,
    /// Each followed by a comma.
    constant_labels: Vec<u8>,
    /// How much of that is the cluster's. The rest is the present group's or topic's.
    cluster_labels_length: usize,
    header_written: &'a mut bool,
    detail: Detail,
}

impl<'a> Lines<'a> {
    pub fn new(
        out: &'a mut Vec<u8>,
        header: Header,
        labels: &BTreeMap<String, String>,
        header_written: &'a mut bool,
        detail: Detail,
    ) -> Self {
        let mut constant_labels = Vec::new();
        // Prometheus rejects the whole page if a series repeats a label.
        for (name, value) in labels.iter().filter(|(name, _)| !header.labels.contains(&name.as_str())) {
            write_label(&mut constant_labels, name, Label::Text(value));
        }
        Self { out, header, cluster_labels_length: constant_labels.len(), constant_labels, header_written, detail }
    }

    pub fn bytes_written(&self) -> usize {
        self.out.len()
    }

    /// Writes a line's name and labels. Returns where the text before and after its last number lies.
    fn write_identity(&mut self, labels: &[Label<'_>]) -> (Range<usize>, Range<usize>) {
        let start = self.write_name();
        let out = &mut *self.out;
        let mut number = start..start;
        if !(labels.is_empty() && self.constant_labels.is_empty()) {
            out.push(b'{');
            out.extend_from_slice(&self.constant_labels);
            for (name, &label) in self.header.labels.iter().zip(labels) {
                let value = write_label(out, name, label);
                if matches!(label, Label::Number(_)) {
                    number = value;
                }
            }
            out.pop();
            out.push(b'}');
        }
        (start..number.start, number.end..out.len())
    }

    /// Returns where the line starts.
    fn write_name(&mut self) -> usize {
        let Header { name, help, kind, .. } = self.header;
        if !std::mem::replace(self.header_written, true) {
            drop(write!(self.out, "# HELP {name} {help}\n# TYPE {name} {kind}\n"));
        }
        self.out.extend_from_slice(name.as_bytes());
        self.out.len() - name.len()
    }
}

impl Series for Lines<'_> {
    fn detail(&self) -> Detail {
        self.detail
    }

    fn set_labels(&mut self, labels: &Labels) {
        self.constant_labels.truncate(self.cluster_labels_length);
        if !labels.is_empty() {
            for (name, value) in labels.iter().filter(|(name, _)| !self.header.labels.contains(name)) {
                write_label(&mut self.constant_labels, name, Label::Text(value));
            }
        }
    }

    fn add_label(&mut self, name: &str, value: &str) {
        write_label(&mut self.constant_labels, name, Label::Text(value));
    }

    fn write(&mut self, labels: &[Label<'_>], value: Option<Value>) {
        if let Some(value) = value {
            self.write_identity(labels);
            write_value(self.out, value);
        }
    }

    /// Only the first line is put together; the rest copy the text around its number.
    fn write_numbered<'text, const LABELS: usize>(
        &mut self,
        labels: impl Fn(Label<'text>) -> [Label<'text>; LABELS],
        lines: impl Iterator<Item = (i32, Option<Value>)>,
    ) {
        let mut known = lines.filter_map(|(number, value)| Some((number, value?)));
        let Some((number, value)) = known.next() else { return };
        let (before, after) = self.write_identity(&labels(Label::Number(number)));
        write_value(self.out, value);
        for (number, value) in known {
            self.out.extend_from_within(before.clone());
            write_number(self.out, number.into());
            self.out.extend_from_within(after.clone());
            write_value(self.out, value);
        }
    }

    fn write_topics<'a>(
        &mut self,
        group: &str,
        topics: impl Iterator<Item = &'a TopicLag>,
        value: fn(&TopicLag) -> Option<Value>,
    ) {
        let mut lines = GroupLines::new(self, group);
        topics.for_each(|lag| lines.write_topic(lag, value(lag)));
    }

    fn write_partitions<'a>(
        &mut self,
        group: &str,
        topics: impl Iterator<Item = &'a TopicLag>,
        value: fn(&PartitionLag) -> Option<Value>,
    ) {
        let mut lines = GroupLines::new(self, group);
        topics.for_each(|lag| lines.write_partitions(lag, value));
    }
}

/// The lines of one group in a family by topic, or by partition and topic. They are most of a page, and all begin alike.
struct GroupLines<'a, 'lag, 'out> {
    series: &'a mut Lines<'out>,
    group: &'a str,
    /// The last line's text, up to the value of its second label; and the rules' labels in it.
    opening: Option<(Repeat<96>, &'lag Labels)>,
}

/// Text of the piece that is written again. If it fits a block, copying all of that is quicker than a call.
struct Repeat<const BLOCK: usize> {
    place: Range<usize>,
    block: [u8; BLOCK],
}

impl<const BLOCK: usize> Repeat<BLOCK> {
    /// What has been written since `start`.
    fn since(start: usize, out: &[u8]) -> Self {
        let (mut block, text) = ([0; BLOCK], &out[start..]);
        if let Some(room) = block.get_mut(..text.len()) {
            room.copy_from_slice(text);
        }
        Self { place: start..out.len(), block }
    }

    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>) {
        let end = out.len() + self.place.len();
        if self.place.len() <= BLOCK {
            out.extend_from_slice(&self.block);
            out.truncate(end);
        } else {
            out.extend_from_within(self.place.clone());
        }
    }
}

impl<'a, 'lag, 'out> GroupLines<'a, 'lag, 'out> {
    fn new(series: &'a mut Lines<'out>, group: &'a str) -> Self {
        Self { series, group, opening: None }
    }

    #[inline(always)]
    fn write_topic(&mut self, lag: &'lag TopicLag, value: Option<Value>) {
        if let Some(value) = value {
            self.open(&lag.labels, b"topic=\"");
            write_text(self.series.out, &lag.topic);
            self.series.out.extend_from_slice(b"\"}");
            write_value(self.series.out, value);
        }
    }

    #[inline]
    fn write_partitions(&mut self, lag: &'lag TopicLag, value: fn(&PartitionLag) -> Option<Value>) {
        let mut closing: Option<Repeat<64>> = None;
        for partition in lag.partitions.iter() {
            let Some(value) = value(partition) else { continue };
            self.open(&lag.labels, b"partition=\"");
            let out = &mut *self.series.out;
            write_number(out, partition.partition.into());
            match &closing {
                Some(closing) => closing.write(out),
                None => {
                    let start = out.len();
                    out.extend_from_slice(b"\",topic=\"");
                    write_text(out, &lag.topic);
                    out.extend_from_slice(b"\"}");
                    closing = Some(Repeat::since(start, out));
                }
            }
            write_value(out, value);
        }
    }

    #[inline(always)]
    fn open(&mut self, labels: &'lag Labels, second_label: &[u8]) {
        match &self.opening {
            Some((text, known)) if *known == labels => text.write(self.series.out),
            _ => self.open_anew(labels, second_label),
        }
    }

    #[inline(never)]
    fn open_anew(&mut self, labels: &'lag Labels, second_label: &[u8]) {
        self.series.set_labels(labels);
        let start = self.series.write_name();
        let out = &mut *self.series.out;
        out.push(b'{');
        out.extend_from_slice(&self.series.constant_labels);
        write_label(out, "consumergroup", Label::Text(self.group));
        out.extend_from_slice(second_label);
        self.opening = Some((Repeat::since(start, out), labels));
    }
}

#[inline(always)]
fn write_value(out: &mut Vec<u8>, value: Value) {
    match value {
        // Most are.
        Value::Whole(0) | Value::Thousandths(0) => out.extend_from_slice(b" 0\n"),
        value => write_other_value(out, value),
    }
}

fn write_other_value(out: &mut Vec<u8>, value: Value) {
    out.push(b' ');
    match value {
        Value::Whole(number) => write_number(out, number),
        Value::Thousandths(number) if number % 1000 == 0 => write_number(out, number / 1000),
        Value::Thousandths(number) => write_fraction(out, number),
    }
    out.push(b'\n');
}

#[inline]
fn write_number(out: &mut Vec<u8>, number: i64) {
    match number {
        // Most are.
        0..=9 => out.push(b'0' + number as u8),
        _ => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
    }
}

/// Formatting a float is slow.
fn write_fraction(out: &mut Vec<u8>, thousandths: i64) {
    if (-999..0).contains(&thousandths) {
        out.push(b'-');
    }
    write_number(out, thousandths / 1000);
    out.push(b'.');
    let mut digits = itoa::Buffer::new();
    out.extend_from_slice(&digits.format(1000 + (thousandths % 1000).abs()).trim_end_matches('0').as_bytes()[1..]);
}

/// Returns where the value lies.
fn write_label(out: &mut Vec<u8>, name: &str, value: Label<'_>) -> Range<usize> {
    out.extend_from_slice(name.as_bytes());
    out.extend_from_slice(b"=\"");
    let start = out.len();
    match value {
        Label::Number(number) => write_number(out, number.into()),
        Label::Text(text) => write_text(out, text),
    }
    let end = out.len();
    out.extend_from_slice(b"\",");
    start..end
}

#[inline]
fn write_text(out: &mut Vec<u8>, text: &str) {
    if is_plain(text.as_bytes()) { out.extend_from_slice(text.as_bytes()) } else { write_escaped(out, text) }
}

/// In blocks, which the compiler turns into a few vector instructions each. The last overlaps the one before.
#[inline]
fn is_plain(text: &[u8]) -> bool {
    let has_special = |bytes: &[u8]| bytes.iter().fold(false, |found, &byte| found | is_special(byte));
    match text.last_chunk::<16>() {
        Some(last) => !has_special(last) && !text.as_chunks::<16>().0.iter().any(|block| has_special(block)),
        None => !has_special(text),
    }
}

#[cold]
fn write_escaped(out: &mut Vec<u8>, text: &str) {
    for run in text.as_bytes().split_inclusive(|&byte| is_special(byte)) {
        let (plain, escaped): (&[u8], &[u8]) = match run {
            [plain @ .., b'\\'] => (plain, b"\\\\"),
            [plain @ .., b'"'] => (plain, b"\\\""),
            [plain @ .., b'\n'] => (plain, b"\\n"),
            plain => (plain, b""),
        };
        out.extend_from_slice(plain);
        out.extend_from_slice(escaped);
    }
}

fn is_special(byte: u8) -> bool {
    (byte == b'\\') | (byte == b'"') | (byte == b'\n')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quote_is_escaped_wherever_it_stands() {
        for (before, after) in
            (0..40).flat_map(|before| (0..40).map(move |after| ("a".repeat(before), "b".repeat(after))))
        {
            let mut out = Vec::new();
            write_text(&mut out, &format!("{before}\"{after}"));
            assert_eq!(out, format!("{before}\\\"{after}").into_bytes());
        }
    }

    #[test]
    fn thousandths_are_written_as_a_float_would_be() {
        for number in (-2100..2100).chain([1_800_000_000_010, -1_800_000_000_001]) {
            let mut out = Vec::new();
            write_value(&mut out, Value::Thousandths(number));
            assert_eq!(String::from_utf8(out).unwrap(), format!(" {}\n", number as f64 / 1000.0));
        }
    }
}
