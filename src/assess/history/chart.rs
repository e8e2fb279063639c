//! A group's lag and progress over about the last hour, in a bounded number of points.

use super::series::Change;
use crate::model::{Millis, Moment, Packed, Point, Progress};

const MOST_POINTS: usize = 60;
const FINEST_STEP: Millis = 1000;
const COARSEST_STEP: Millis = 64_000;

/// Points lie closer together while there are few, so a young chart already has a shape.
#[derive(Default)]
pub struct LagChart {
    /// Up to the observation before the latest.
    pub points: Packed<Point>,
    pub latest: Option<Point>,
    thinnings: u32,
}

impl LagChart {
    /// `change` is `None` if the time since the last observation was blind.
    pub fn observe(&mut self, lag: Option<i64>, change: Option<Change>, now: Moment) {
        let mut progress = self.latest.map_or(Progress { at: now, ..Progress::default() }, |point| point.progress);
        match change {
            Some(change) => {
                progress.written = progress.written.saturating_add(change.written);
                progress.read = progress.read.saturating_add(change.read);
            }
            None => progress.blind += now - progress.at,
        }
        let next = Point { progress: Progress { at: now, ..progress }, lag };
        let Some(point) = self.latest.replace(next) else { return };
        let step = FINEST_STEP << self.thinnings;
        let close = |a: &Point, b: &Point, step: Millis| {
            b.progress.at - a.progress.at < step && a.lag.is_some() == b.lag.is_some()
        };
        let same = |a: &Point, b: &Point| {
            (a.lag, a.progress.written, a.progress.read) == (b.lag, b.progress.written, b.progress.read)
        };
        // A group in which nothing happens costs nothing; the ends of a gap are always kept.
        if self
            .points
            .iter()
            .last()
            .is_some_and(|last| same(&last, &point) && same(&point, &next) || close(&last, &point, step))
        {
            return;
        }
        let mut points: Vec<Point> = self.points.iter().chain([point]).collect();
        if points.len() > MOST_POINTS && step < COARSEST_STEP {
            self.thinnings += 1;
            points.dedup_by(|next, kept| close(kept, next, 2 * step));
        }
        self.points.set(points[points.len().saturating_sub(MOST_POINTS)..].iter().copied());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chart(seconds: i64, lag: impl Fn(i64) -> Option<i64>) -> Vec<(Millis, Option<i64>)> {
        let mut chart = LagChart::default();
        for second in 0..seconds {
            chart.observe(lag(second), lag(second).map(|_| Change::default()), Moment(second * 1000));
        }
        chart.points.iter().map(|point| (point.progress.at.0 / 1000, point.lag)).collect()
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
