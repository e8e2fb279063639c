//! Writes the lines of one family for one cluster, without allocating per line.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;

use crate::config::Detail;
use crate::model::{Labels, PartitionLag, TopicLag};

#[derive(Clone, Copy)]
pub enum Label<'a> {
    Text(&'a str),
    Number(i32),
}

#[derive(Clone, Copy)]
pub enum Value {
    Whole(i64),
    /// Such as milliseconds that are written as seconds.
    Thousandths(i64),
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Whole(number)
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Self::Whole(count as i64)
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Whole(flag.into())
    }
}

/// What all lines of a family have in common.
#[derive(Clone, Copy)]
pub struct Header {
    pub name: &'static str,
    pub help: &'static str,
    pub kind: &'static str,
    pub labels: &'static [&'static str],
}

pub struct Series<'a> {
    out: &'a mut Vec<u8>,
    header: Header,
    /// Each followed by a comma.
    constant_labels: Vec<u8>,
    /// How much of that is the cluster's. The rest is the present group's or topic's.
    cluster_labels_length: usize,
    header_written: &'a mut bool,
    pub detail: Detail,
}

impl<'a> Series<'a> {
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

    /// Puts these on the lines that follow.
    pub fn set_labels(&mut self, labels: &Labels) {
        self.constant_labels.truncate(self.cluster_labels_length);
        if !labels.is_empty() {
            for (name, value) in labels.iter().filter(|(name, _)| !self.header.labels.contains(name)) {
                write_label(&mut self.constant_labels, name, Label::Text(value));
            }
        }
    }

    /// Puts one more on the lines that follow, until the labels are set again.
    pub fn add_label(&mut self, name: &str, value: &str) {
        write_label(&mut self.constant_labels, name, Label::Text(value));
    }

    pub fn bytes_written(&self) -> usize {
        self.out.len()
    }

    /// `labels` are the values of the family's labels, in its order. An unknown value writes nothing.
    pub fn write(&mut self, labels: &[Label<'_>], value: Option<Value>) {
        if let Some(value) = value {
            self.write_identity(labels);
            write_value(self.out, value);
        }
    }

    /// A line for each number and value. Only the first is put together; the rest copy the text around its number.
    pub fn write_numbered<'text, const LABELS: usize>(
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

/// The lines of one group in a family by topic, or by partition and topic. They are most of a page, and all begin alike.
pub struct GroupLines<'a, 'out> {
    series: &'a mut Series<'out>,
    group: &'a str,
    /// Where the last line's text lies, up to the value of its second label; and the rules' labels in it.
    opening: Option<(Range<usize>, &'a Labels)>,
}

impl<'a, 'out> GroupLines<'a, 'out> {
    pub fn new(series: &'a mut Series<'out>, group: &'a str) -> Self {
        Self { series, group, opening: None }
    }

    #[inline]
    pub fn write_topic(&mut self, lag: &'a TopicLag, value: Option<Value>) {
        if let Some(value) = value {
            self.open(&lag.labels, b"topic=\"");
            write_text(self.series.out, &lag.topic);
            self.series.out.extend_from_slice(b"\"}");
            write_value(self.series.out, value);
        }
    }

    #[inline]
    pub fn write_partitions(&mut self, lag: &'a TopicLag, value: fn(&PartitionLag) -> Option<Value>) {
        let mut closing: Option<Range<usize>> = None;
        for partition in lag.partitions.iter() {
            let Some(value) = value(partition) else { continue };
            self.open(&lag.labels, b"partition=\"");
            let out = &mut *self.series.out;
            write_number(out, partition.partition.into());
            match closing.clone() {
                Some(closing) => out.extend_from_within(closing),
                None => {
                    let start = out.len();
                    out.extend_from_slice(b"\",topic=\"");
                    write_text(out, &lag.topic);
                    out.extend_from_slice(b"\"}");
                    closing = Some(start..out.len());
                }
            }
            write_value(out, value);
        }
    }

    #[inline]
    fn open(&mut self, labels: &'a Labels, second_label: &[u8]) {
        match &self.opening {
            Some((text, known)) if *known == labels => self.series.out.extend_from_within(text.clone()),
            _ => self.open_anew(labels, second_label),
        }
    }

    fn open_anew(&mut self, labels: &'a Labels, second_label: &[u8]) {
        self.series.set_labels(labels);
        let start = self.series.write_name();
        let out = &mut *self.series.out;
        out.push(b'{');
        out.extend_from_slice(&self.series.constant_labels);
        write_label(out, "consumergroup", Label::Text(self.group));
        out.extend_from_slice(second_label);
        self.opening = Some((start..out.len(), labels));
    }
}

#[inline]
fn write_value(out: &mut Vec<u8>, value: Value) {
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
    if !text.bytes().fold(false, |found, byte| found | is_special(byte)) {
        return out.extend_from_slice(text.as_bytes());
    }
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
    // Names are too short for comparisons to be vectorized, and a table is quicker than three of them.
    static SPECIAL: [bool; 256] = {
        let mut special = [false; 256];
        (special[b'\\' as usize], special[b'"' as usize], special[b'\n' as usize]) = (true, true, true);
        special
    };
    SPECIAL[usize::from(byte)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousandths_are_written_as_a_float_would_be() {
        for number in (-2100..2100).chain([1_800_000_000_010, -1_800_000_000_001]) {
            let mut out = Vec::new();
            write_value(&mut out, Value::Thousandths(number));
            assert_eq!(String::from_utf8(out).unwrap(), format!(" {}\n", number as f64 / 1000.0));
        }
    }
}
