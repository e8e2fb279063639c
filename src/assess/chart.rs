//! A group's totals over about the last hour, in a bounded number of points.

use crate::model::{Millis, Packed, Point, Totals};

const MOST_POINTS: usize = 60;
const FINEST_STEP: Millis = 1000;
const COARSEST_STEP: Millis = 64_000;

/// Points lie closer together while there are few, so a young course already has a shape.
#[derive(Default)]
pub struct LagChart {
    /// Up to the observation before the latest.
    pub points: Packed<Point>,
    latest: Option<Point>,
    thinnings: u32,
}

impl LagChart {
    pub fn observe(&mut self, totals: Option<Totals>, now: Millis) {
        let Some(point) = self.latest.replace(Point { at: now, totals }) else { return };
        let step = FINEST_STEP << self.thinnings;
        let skip = self.points.iter().last().is_some_and(|last| {
            // A group in which nothing happens costs nothing; the ends of a gap are always kept.
            let still = last.totals == point.totals && point.totals == totals;
            still || point.at - last.at < step && last.totals.is_some() == point.totals.is_some()
        });
        if skip {
            return;
        }
        let mut points: Vec<Point> = self.points.iter().chain([point]).collect();
        if points.len() > MOST_POINTS && step < COARSEST_STEP {
            self.thinnings += 1;
            points
                .dedup_by(|next, kept| next.at - kept.at < 2 * step && next.totals.is_some() == kept.totals.is_some());
        }
        self.points = points[points.len().saturating_sub(MOST_POINTS)..].iter().copied().collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chart(seconds: i64, lag: impl Fn(i64) -> Option<i64>) -> Vec<(Millis, Option<i64>)> {
        let mut chart = LagChart::default();
        for second in 0..seconds {
            chart.observe(lag(second).map(|lag| Totals { lag, ..Totals::default() }), second * 1000);
        }
        chart.points.iter().map(|point| (point.at / 1000, point.totals.map(|totals| totals.lag))).collect()
    }

    #[test]
    fn it_covers_about_an_hour_in_a_bounded_number_of_true_points() {
        let points = chart(20_000, Some);
        assert!(points.len() == MOST_POINTS && (3600..4000).contains(&(20_000 - points[0].0)), "{points:?}");
        assert!(points.iter().all(|&(at, lag)| lag == Some(at)));
    }

    #[test]
    fn stillness_and_gaps_keep_only_their_ends() {
        let points = chart(1000, |second| (!(400..600).contains(&second)).then_some(5));
        assert_eq!(points, [(0, Some(5)), (399, Some(5)), (400, None), (599, None), (600, Some(5))]);
    }
}
