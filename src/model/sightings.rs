//! The latest commits of one group on one partition.

use super::{Millis, Packed, Row};

/// A commit as it was first seen.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sighting {
    pub at: Millis,
    pub offset: i64,
    pub lag: i64,
}

impl Sighting {
    /// How many are kept: the size of Burrow's window.
    pub const KEPT: usize = 10;
}

impl Row for Sighting {
    type Numbers = [i64; 3];

    fn to_numbers(self) -> [i64; 3] {
        [self.at, self.offset, self.lag]
    }

    fn from_numbers([at, offset, lag]: [i64; 3]) -> Self {
        Self { at, offset, lag }
    }
}

/// The latest first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sightings(Packed<Sighting>);

impl Sightings {
    pub fn and(&self, latest: Sighting) -> Self {
        Self([latest].into_iter().chain(self.0.iter()).take(Sighting::KEPT).collect())
    }

    pub fn latest(&self) -> Option<Sighting> {
        self.0.iter().next()
    }

    pub fn oldest_first(&self) -> Vec<Sighting> {
        let mut all = self.0.to_vec();
        all.reverse();
        all
    }

    pub fn show_movement(&self) -> bool {
        self.0.iter().nth(1).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_ten_are_kept() {
        let (mut kept, mut all) = (Sightings::default(), Vec::new());
        for step in 0..15 {
            let sighting = Sighting { at: 1000 * step, offset: step * step, lag: step % 3 };
            all.push(sighting);
            kept = kept.and(sighting);
            assert_eq!(kept.oldest_first(), all[all.len().saturating_sub(10)..]);
            assert_eq!((kept.latest(), kept.show_movement()), (Some(sighting), step > 0));
        }
    }
}
