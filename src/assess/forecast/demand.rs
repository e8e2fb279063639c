//! The write rate that members are planned for.

use super::speed::ReadTopic;
use crate::assess::thresholds::WRITES_FALLING;
use crate::model::Position;

/// In records a second.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    pub planned: f64,
    /// Over the shortest time that means anything.
    latest: f64,
}

impl Demand {
    pub fn of(&ReadTopic { lag, kept }: &ReadTopic<'_>) -> Self {
        let [latest, last_step] =
            [kept.rhythm.step / 2, kept.rhythm.step].map(|span| kept.trend.as_ref()?.series.write_rate(span));
        let (latest, usual) = (latest.unwrap_or(0.0), lag.rates.map_or(0.0, |rates| rates.produced));
        let planned = match last_step {
            // A surge shows in the latest rate first. While the group keeps up, that rate would only add noise.
            _ if kept.commits.iter().any(|history| history.position == Position::Trailing) => usual.max(latest),
            // A surge is over once the writes have held a lower level for a whole step.
            Some(level) if latest > WRITES_FALLING * level => usual.min(level.max(latest)),
            _ => usual,
        };
        Self { planned, latest }
    }

    /// Whether the planned rate of these topics still reaches back to a busier time.
    pub fn is_falling(topics: &[Self]) -> bool {
        let latest: f64 = topics.iter().map(|it| it.latest).sum();
        latest > 0.0 && latest < WRITES_FALLING * topics.iter().map(|it| it.planned).sum::<f64>()
    }
}
