//! What the table of families writes to: the metrics page, or a push.

use crate::config::Detail;
use crate::model::{GroupReport, Labels, Millis, TopicLag};

#[derive(Clone, Copy)]
pub enum Label<'a> {
    Text(&'a str),
    Number(i32),
}

#[derive(Clone, Copy, PartialEq)]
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

pub const ONE: Option<Value> = Some(Value::Whole(1));

pub fn known(value: impl Into<Value>) -> Option<Value> {
    Some(value.into())
}

pub fn seconds(millis: Millis) -> Option<Value> {
    Some(Value::Thousandths(millis))
}

pub fn decimal(number: f64) -> Option<Value> {
    Some(Value::Thousandths((1000.0 * number).round() as i64))
}

pub fn above_zero(value: impl Into<Value>) -> Option<Value> {
    known(value).filter(|value| matches!(value, Value::Whole(1..)))
}

/// What all series of a family have in common.
#[derive(Clone, Copy)]
pub struct Header {
    pub name: &'static str,
    pub help: &'static str,
    pub kind: &'static str,
    pub labels: &'static [&'static str],
}

/// Takes the series of one family for one cluster. The methods with a body are there so that they can be made quicker.
pub trait Series {
    fn detail(&self) -> Detail;

    /// Puts these on the series that follow.
    fn set_labels(&mut self, labels: &Labels);

    /// Puts one more on the series that follow, until the labels are set again.
    fn add_label(&mut self, name: &str, value: &str);

    /// `labels` are the values of the family's labels, in its order. An unknown value writes nothing.
    fn write(&mut self, labels: &[Label<'_>], value: Option<Value>);

    fn begin_group(&mut self, group: &GroupReport) {
        self.set_labels(&group.labels);
    }

    /// A series for each number and value.
    fn write_numbered<'text, const LABELS: usize>(
        &mut self,
        labels: impl Fn(Label<'text>) -> [Label<'text>; LABELS],
        values: impl Iterator<Item = (i32, Option<Value>)>,
    ) where
        Self: Sized,
    {
        values.for_each(|(number, value)| self.write(&labels(Label::Number(number)), value));
    }

    fn write_topics<'a>(
        &mut self,
        group: &str,
        topics: impl Iterator<Item = &'a TopicLag>,
        value: fn(&TopicLag) -> Option<Value>,
    ) where
        Self: Sized,
    {
        for lag in topics {
            self.set_labels(&lag.labels);
            self.write(&[Label::Text(group), Label::Text(&lag.topic)], value(lag));
        }
    }
}
