//! Writes the lines of one family for one cluster, without allocating per line.

use std::collections::BTreeMap;
use std::io::Write;

use super::series::{Header, Label, Series, Value};
use super::spelling::{Snippet, write_bytes, write_number, write_text, write_value};
use crate::config::Detail;
use crate::model::{Labels, TopicLag};

pub struct Lines<'a> {
    out: &'a mut Vec<u8>,
    header: Header,
    header_written: &'a mut bool,
    detail: Detail,
    cluster_labels: &'a BTreeMap<String, String>,
    /// Those in `start`. `None` once one has been added.
    labels: Option<Labels>,
    /// The name, the brace, and the labels that are not the family's, each followed by a comma.
    start: Snippet,
    /// What a run of lines has before and after the one label in which they differ.
    opening: Snippet,
    closing: Snippet,
}

impl<'a> Lines<'a> {
    pub fn new(
        out: &'a mut Vec<u8>,
        header: Header,
        cluster_labels: &'a BTreeMap<String, String>,
        header_written: &'a mut bool,
        detail: Detail,
    ) -> Self {
        let [start, opening, closing] = Default::default();
        let mut lines =
            Self { out, header, header_written, detail, cluster_labels, labels: None, start, opening, closing };
        lines.change_labels(&Labels::default());
        lines
    }

    pub fn bytes_written(&self) -> usize {
        self.out.len()
    }

    /// Call it before a line, since a family without series has no header.
    #[inline(always)]
    fn write_header(&mut self) {
        if !std::mem::replace(self.header_written, true) {
            write_header(self.out, &self.header);
        }
    }

    #[inline(never)]
    fn change_labels(&mut self, labels: &Labels) {
        let of_cluster = self.cluster_labels.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        self.start.set(|text| {
            text.extend_from_slice(self.header.name.as_bytes());
            text.push(b'{');
            // Prometheus rejects the whole page if a series repeats a label.
            for (name, value) in of_cluster.chain(labels.iter()).filter(|(name, _)| !self.header.labels.contains(name))
            {
                write_label(text, name, Label::Text(value));
            }
        });
        self.labels = Some(labels.clone());
    }

    /// For lines that differ only in the value of the label at `position`.
    #[inline(always)]
    fn begin_run(&mut self, labels: &[Label<'_>], position: usize) {
        self.write_header();
        let names = self.header.labels;
        self.opening.set(|text| {
            self.start.write(text);
            names.iter().zip(&labels[..position]).for_each(|(name, &label)| write_label(text, name, label));
            write_bytes(text, names[position].as_bytes());
            text.extend_from_slice(b"=\"");
        });
        self.closing.set(|text| {
            text.extend_from_slice(b"\",");
            names.iter().zip(labels).skip(position + 1).for_each(|(name, &label)| write_label(text, name, label));
            end_labels(text);
        });
    }
}

impl Series for Lines<'_> {
    fn detail(&self) -> Detail {
        self.detail
    }

    #[inline(always)]
    fn set_labels(&mut self, labels: &Labels) {
        if self.labels.as_ref() != Some(labels) {
            self.change_labels(labels);
        }
    }

    fn add_label(&mut self, name: &str, value: &str) {
        let before = std::mem::take(&mut self.start);
        self.start.set(|text| {
            before.write(text);
            write_label(text, name, Label::Text(value));
        });
        self.labels = None;
    }

    fn write(&mut self, labels: &[Label<'_>], value: Option<Value>) {
        let Some(value) = value else { return };
        self.write_header();
        self.start.write(self.out);
        self.header.labels.iter().zip(labels).for_each(|(name, &label)| write_label(self.out, name, label));
        end_labels(self.out);
        write_value(self.out, value);
    }

    #[inline(always)]
    fn write_numbered<'text, const LABELS: usize>(
        &mut self,
        labels: impl Fn(Label<'text>) -> [Label<'text>; LABELS],
        lines: impl Iterator<Item = (i32, Option<Value>)>,
    ) {
        let mut has_begun = false;
        for (number, value) in lines {
            let Some(value) = value else { continue };
            if !std::mem::replace(&mut has_begun, true) {
                let labels = labels(Label::Number(number));
                self.begin_run(&labels, labels.iter().take_while(|it| matches!(it, Label::Text(_))).count());
            }
            self.opening.write(self.out);
            write_number(self.out, number.into());
            self.closing.write(self.out);
            write_value(self.out, value);
        }
    }

    fn write_topics<'a>(
        &mut self,
        group: &str,
        topics: impl Iterator<Item = &'a TopicLag>,
        value: fn(&TopicLag) -> Option<Value>,
    ) {
        let mut labels_of_run = None;
        for lag in topics {
            let Some(value) = value(lag) else { continue };
            if labels_of_run.replace(&lag.labels) != Some(&lag.labels) {
                self.set_labels(&lag.labels);
                self.begin_run(&[Label::Text(group), Label::Text(&lag.topic)], 1);
            }
            self.opening.write(self.out);
            write_text(self.out, &lag.topic);
            self.out.extend_from_slice(b"\"}");
            write_value(self.out, value);
        }
    }
}

#[cold]
fn write_header(out: &mut Vec<u8>, Header { name, help, kind, .. }: &Header) {
    drop(write!(out, "# HELP {name} {help}\n# TYPE {name} {kind}\n"));
}

#[inline(always)]
fn write_label(out: &mut Vec<u8>, name: &str, value: Label<'_>) {
    write_bytes(out, name.as_bytes());
    out.extend_from_slice(b"=\"");
    match value {
        Label::Number(number) => write_number(out, number.into()),
        Label::Text(text) => write_text(out, text),
    }
    out.extend_from_slice(b"\",");
}

/// A series without labels has no braces.
#[inline(always)]
fn end_labels(out: &mut Vec<u8>) {
    if out.pop() == Some(b',') {
        out.push(b'}');
    }
}
