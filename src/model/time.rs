//! The two clocks. Durations use the monotonic one, so setting the system's clock changes no verdict.

use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

/// A length of time, in milliseconds.
pub type Millis = i64;

/// Milliseconds since the Unix epoch, as on Kafka's records.
pub type Timestamp = i64;

/// A reading of the monotonic clock. It means nothing outside this process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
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

/// An `Option<Moment>` in half the room, for what is kept of each commit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OptionalMoment(Millis);

impl OptionalMoment {
    const NONE: Self = Self(Millis::MIN);

    pub fn get(self) -> Option<Moment> {
        (self != Self::NONE).then_some(Moment(self.0))
    }
}

impl Default for OptionalMoment {
    fn default() -> Self {
        Self::NONE
    }
}

impl From<Option<Moment>> for OptionalMoment {
    fn from(moment: Option<Moment>) -> Self {
        moment.map_or(Self::NONE, |moment| Self(moment.0))
    }
}

/// The time between two looks that were far apart. What happened in it has no exact time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gap {
    pub from: Moment,
    pub to: Moment,
}

impl Gap {
    pub fn around(self, moment: Moment) -> Option<Self> {
        (self.from..=self.to).contains(&moment).then_some(self)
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

/// Of a time in one of our own records.
pub fn timestamp(rfc3339: &str) -> Timestamp {
    rfc3339.parse().map_or(0, jiff::Timestamp::as_millisecond)
}
