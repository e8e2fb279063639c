//! Writes the lines of one family for one cluster, without allocating per line.

use std::collections::BTreeMap;
use std::io::Write;

use super::family::Family;
use crate::config::Detail;

#[derive(Clone, Copy)]
pub enum Label<'a> {
    Text(&'a str),
    Number(i32),
}

#[derive(Clone, Copy)]
pub enum Value {
    Whole(i64),
    /// Written as seconds.
    Millis(i64),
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

pub struct Series<'a> {
    out: &'a mut Vec<u8>,
    family: &'a Family,
    /// Each followed by a comma.
    constant_labels: Vec<u8>,
    header_written: &'a mut bool,
    /// Whether series that usually show only in trouble are wanted always.
    pub full: bool,
}

impl<'a> Series<'a> {
    pub fn new(
        out: &'a mut Vec<u8>,
        family: &'a Family,
        labels: &BTreeMap<String, String>,
        header_written: &'a mut bool,
        detail: Detail,
    ) -> Self {
        let mut constant_labels = Vec::new();
        // Prometheus rejects the whole page if a series repeats a label.
        for (name, value) in labels.iter().filter(|(name, _)| !family.labels().contains(&name.as_str())) {
            write_label(&mut constant_labels, name, Label::Text(value));
        }
        Self { out, family, constant_labels, header_written, full: detail == Detail::Full }
    }

    pub fn bytes_written(&self) -> usize {
        self.out.len()
    }

    /// `labels` are the values of the family's labels, in its order. An unknown value writes nothing.
    pub fn write(&mut self, labels: &[Label<'_>], value: Option<Value>) {
        let Some(value) = value else { return };
        let (out, Family { name, help, .. }) = (&mut *self.out, self.family);
        if !std::mem::replace(self.header_written, true) {
            drop(write!(out, "# HELP {name} {help}\n# TYPE {name} {}\n", self.family.kind()));
        }
        out.extend_from_slice(name.as_bytes());
        if !(labels.is_empty() && self.constant_labels.is_empty()) {
            out.push(b'{');
            out.extend_from_slice(&self.constant_labels);
            for (name, &label) in self.family.labels().iter().zip(labels) {
                write_label(out, name, label);
            }
            out.pop();
            out.push(b'}');
        }
        out.push(b' ');
        match value {
            Value::Whole(number) => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
            Value::Millis(millis) => drop(write!(out, "{}", millis as f64 / 1000.0)),
        }
        out.push(b'\n');
    }
}

fn write_label(out: &mut Vec<u8>, name: &str, value: Label<'_>) {
    out.extend_from_slice(name.as_bytes());
    out.extend_from_slice(b"=\"");
    match value {
        Label::Number(number) => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
        // Without an early exit, the compiler checks many bytes at once.
        Label::Text(text) if !text.bytes().fold(false, |found, byte| found | is_special(byte)) => {
            out.extend_from_slice(text.as_bytes())
        }
        Label::Text(text) => {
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
    }
    out.extend_from_slice(b"\",");
}

fn is_special(byte: u8) -> bool {
    (byte == b'\\') | (byte == b'"') | (byte == b'\n')
}
