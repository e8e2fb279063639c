//! The head of a sorted list, in a form that a shard can send, and that merges with those of the other shards.

use maud::{Markup, PreEscaped};
use serde::{Deserialize, Serialize};

use crate::model::Name;

/// The lowest comes first.
pub type Order = (i64, Name);

#[derive(Default, Deserialize, Serialize)]
pub struct Ranking {
    /// Of the whole list.
    pub count: usize,
    /// How many come before the first item.
    skipped: usize,
    items: Vec<(Order, String)>,
}

impl Ranking {
    /// Only those in `shown` are rendered.
    pub fn new<T>(mut all: Vec<(Order, T)>, shown: std::ops::Range<usize>, render: impl Fn(T) -> Markup) -> Self {
        all.sort_by(|a, b| a.0.cmp(&b.0));
        let count = all.len();
        let items = all.into_iter().take(shown.end).skip(shown.start);
        Self { count, skipped: shown.start, items: items.map(|(order, item)| (order, render(item).0)).collect() }
    }

    /// Both must begin with their first item.
    pub fn merged(mut self, other: Self) -> Self {
        self.count += other.count;
        self.items.extend(other.items);
        self.items.sort_by(|a, b| a.0.cmp(&b.0));
        self
    }

    pub fn items(&self, skip: usize, most: usize) -> impl Iterator<Item = PreEscaped<&str>> {
        self.items.iter().skip(skip.saturating_sub(self.skipped)).take(most).map(|(_, html)| PreEscaped(html.as_str()))
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }
}
