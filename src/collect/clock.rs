//! Reads the two clocks.

use std::time::{SystemTime, UNIX_EPOCH};

use tokio::time::Instant;

use crate::model::{Millis, Moment, Now, Timestamp};

/// The clocks cannot be read at the same instant. Ignoring a drift this small keeps the time of an event the same in
/// every report.
const IGNORED_DRIFT: Millis = 20;

pub struct Clock {
    started: Instant,
    wall_at_start: Timestamp,
}

impl Clock {
    pub fn new() -> Self {
        Self { started: Instant::now(), wall_at_start: wall_clock() }
    }

    pub fn now(&mut self) -> Now {
        let elapsed = self.started.elapsed().as_millis() as Millis;
        let wall_at_start = wall_clock() - elapsed;
        if (wall_at_start - self.wall_at_start).abs() > IGNORED_DRIFT {
            self.wall_at_start = wall_at_start;
        }
        // From 1, so that the default moment is before every real one.
        Now { moment: Moment(elapsed + 1), wall: self.wall_at_start + elapsed }
    }
}

pub fn wall_clock() -> Timestamp {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as Timestamp)
}
