//! What the other partitions of a topic tell about an age.

use std::collections::BTreeMap;

use crate::model::{Age, Millis, Timestamp};

/// The stamps that have been found on a topic, by the lag at which they stand.
#[derive(Debug, Default)]
pub struct Siblings(BTreeMap<i64, Timestamp>);

impl Siblings {
    pub(super) fn add(&mut self, lag: i64, stamp: Timestamp) {
        self.0.insert(lag, stamp);
    }

    /// A place to start a search that is better than the log's first record.
    pub(super) fn stamp_near(&self, lag: i64) -> Option<Timestamp> {
        let lag = lag.max(0);
        let (below, above) =
            (self.0.range(lag / 2..=lag).next_back(), self.0.range(lag..=lag.saturating_mul(2)).next());
        below.into_iter().chain(above).min_by_key(|(other, _)| other.abs_diff(lag)).map(|(_, &stamp)| stamp)
    }
}

/// The age at one of a group's commits on a topic.
#[derive(Debug)]
pub struct Estimate<'a> {
    /// Tells the caller which it is.
    pub index: usize,
    pub owner: Option<&'a str>,
    pub age: Age,
    /// How far the likely age may be out; 0 if it was found by a search.
    pub noise: Millis,
}

/// The highest of many noisy estimates is too high. But a consumer commits its partitions together, so each estimate
/// is moved towards that consumer's typical age, as far as its own noise allows. The bounds stay as they are.
pub fn draw_together(estimates: &mut [Estimate<'_>]) {
    estimates.sort_unstable_by_key(|it| (it.owner, it.noise > 0, it.age.likely));
    for own in estimates.chunk_by_mut(|a, b| a.owner == b.owner) {
        let found = own.partition_point(|it| it.noise == 0);
        let typical = own[if found > 0 { found / 2 } else { own.len() / 2 }].age.likely;
        for Estimate { age, noise, .. } in &mut own[found..] {
            if (age.least - *noise..=age.most + *noise).contains(&typical) {
                age.likely = typical.clamp(age.likely - *noise, age.likely + *noise).clamp(age.least, age.most);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_estimate_moves_only_within_its_noise_and_towards_its_own_consumer() {
        let seconds = [
            // Owner, likely age, bounds, noise, and the likely age after.
            ("a", 4, 0..15, 2, 4),
            ("a", 4, 0..15, 2, 4),
            ("a", 3, 0..15, 2, 4),
            ("a", 4, 0..15, 2, 4),
            ("a", 9, 0..15, 8, 4),
            ("a", 12, 0..15, 1, 11),
            ("a", 100, 90..105, 8, 100),
            ("b", 7, 7..7, 0, 7),
            ("b", 9, 0..15, 8, 7),
            ("b", 10, 0..15, 8, 7),
        ];
        let estimates = seconds.iter().enumerate().map(|(index, (owner, likely, bounds, noise, _))| Estimate {
            index,
            owner: Some(owner),
            age: Age { likely: *likely, least: bounds.start, most: bounds.end },
            noise: *noise,
        });
        let mut estimates: Vec<_> = estimates.collect();
        draw_together(&mut estimates);
        for estimate in estimates {
            assert_eq!(estimate.age.likely, seconds[estimate.index].4, "{estimate:?}");
        }
    }
}
