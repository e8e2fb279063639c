//! How a group has fared over time.

use super::{Millis, Row};

/// Offsets summed over all of a group's commits.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub lag: i64,
    pub committed: i64,
    pub partitions: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub at: Millis,
    pub totals: Option<Totals>,
}

impl Point {
    /// Those since the last gap, rewind, or change of partitions.
    pub fn comparable(points: &[Self]) -> &[Self] {
        let continues = |pair: &[Self]| {
            pair[0]
                .totals
                .zip(pair[1].totals)
                .is_some_and(|(then, now)| then.partitions == now.partitions && then.committed <= now.committed)
        };
        &points[points.windows(2).rposition(|pair| !continues(pair)).map_or(0, |before| before + 1)..]
    }
}

impl Row for Point {
    type Numbers = [i64; 4];

    fn to_numbers(self) -> [i64; 4] {
        match self.totals {
            Some(totals) => [self.at, totals.lag, totals.committed, totals.partitions as i64],
            None => [self.at, 0, 0, -1],
        }
    }

    fn from_numbers([at, lag, committed, partitions]: [i64; 4]) -> Self {
        Self { at, totals: partitions.try_into().ok().map(|partitions| Totals { lag, committed, partitions }) }
    }
}

/// Offsets per second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rates {
    pub produced: f64,
    pub consumed: f64,
}

impl Rates {
    /// From the first point to the last, which must be [`Point::comparable`].
    pub fn over(points: &[Point]) -> Option<Self> {
        let (first, last) = (points.first()?, points.last()?);
        let (then, now) = (first.totals?, last.totals?);
        Self::of(now.committed - then.committed, now.lag - then.lag, last.at - first.at)
    }

    pub fn of(consumed: i64, lag_growth: i64, span: Millis) -> Option<Self> {
        let per_second = |count: i64| count as f64 * 1000.0 / span as f64;
        (span > 0)
            .then(|| Self { produced: per_second(consumed) + per_second(lag_growth), consumed: per_second(consumed) })
    }
}

/// Of a group that is not OK on a topic.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trouble {
    /// When it was first judged so.
    pub since: Millis,
    /// The rates before the trouble and when they last told its cause, if they have.
    pub rates: Option<(Rates, Rates)>,
}
