//! The two clocks. Durations use the monotonic one, so setting the system's clock changes no verdict.

use std::ops::{Add, Sub};

/// A length of time, in milliseconds.
pub type Millis = i64;

/// Milliseconds since the Unix epoch, as on Kafka's records.
pub type Timestamp = i64;

/// A reading of the monotonic clock. It means nothing outside this process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(pub Millis);

impl Sub for Moment {
    type Output = Millis;

    fn sub(self, earlier: Self) -> Millis {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<Millis> for Moment {
    type Output = Self;

    fn add(self, span: Millis) -> Self {
        Self(self.0.saturating_add(span))
    }
}

/// Both clocks, read together.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Now {
    pub moment: Moment,
    pub wall: Timestamp,
}

impl Now {
    /// The time of day at an earlier moment, by the clock as it is set now.
    pub fn wall_at(self, moment: Moment) -> Timestamp {
        self.wall.saturating_sub(self.moment - moment)
    }
}
