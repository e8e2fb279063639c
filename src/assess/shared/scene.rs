//! All groups of the cluster, those of other shards too, as the search for shared causes sees them.

use crate::model::outline::{GroupOutline, Health, ShardOutline, Writer};
use crate::model::{Now, Report};

pub struct Scene<'a> {
    /// Sorted by name.
    pub groups: Vec<&'a GroupOutline>,
    pub brokers: usize,
    /// See [`ShardOutline`].
    pub offsets_under_minimum: Option<usize>,
    pub are_offsets_out_of_sync: bool,
    /// Some shard has not been heard from.
    pub is_partial: bool,
    pub now: Now,
}

impl<'a> Scene<'a> {
    /// Of `outlines`, our own comes first.
    pub fn new(report: &Report, outlines: &[&'a ShardOutline], is_partial: bool) -> Self {
        let mut groups: Vec<&GroupOutline> = outlines.iter().flat_map(|outline| &outline.groups).collect();
        if outlines.len() > 1 {
            groups.sort_by(|a, b| a.name.cmp(&b.name));
            groups.dedup_by(|a, b| a.name == b.name);
        }
        Self {
            groups,
            brokers: report.brokers.len(),
            offsets_under_minimum: outlines.iter().find_map(|outline| outline.offsets_under_minimum),
            are_offsets_out_of_sync: report.internal_topics.are_offsets_out_of_sync,
            is_partial,
            now: report.observed,
        }
    }

    pub fn group(&self, name: &str) -> Option<&'a GroupOutline> {
        Some(self.groups[self.groups.binary_search_by(|group| (*group.name).cmp(name)).ok()?])
    }

    /// A group that is gone is well.
    pub fn health(&self, name: &str) -> Health {
        self.group(name).map_or(Health::Well, |group| group.health)
    }

    pub fn writers(&self) -> impl Iterator<Item = (&'a GroupOutline, &'a Writer)> {
        self.groups.iter().filter_map(|&group| Some((group, group.writer.as_deref()?)))
    }
}
