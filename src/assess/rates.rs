//! The one way in which a rate is worked out.

use crate::model::{Point, Progress, Rates};

/// A chart's rates are taken over this many points, which evens out the steps of commits.
const CHART_SMOOTHING: usize = 5;

/// `None` if no time between the two was watched.
pub fn between(earlier: &Progress, later: &Progress) -> Option<Rates> {
    let over = later.watched_since(earlier);
    let per_second = |from: i64, to: i64| to.saturating_sub(from) as f64 * 1000.0 / over as f64;
    (over > 0).then(|| Rates {
        produced: per_second(earlier.written, later.written),
        consumed: per_second(earlier.read, later.read),
        over,
    })
}

/// The rates at each point of a chart. They are unknown where the lag is.
pub fn along(points: &[Point]) -> Vec<Option<Rates>> {
    let at = |(index, point): (usize, &Point)| {
        point.lag?;
        // The first point has nothing before it, and a group that does not move has only two.
        between(&points[index.saturating_sub(CHART_SMOOTHING)].progress, &points.get(index.max(1))?.progress)
    };
    points.iter().enumerate().map(at).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Moment;

    #[test]
    fn a_rate_leaves_out_blind_time() {
        let later = Progress { at: Moment(40_000), blind: 30_000, written: 200, read: 60 };
        assert_eq!(between(&Progress::default(), &later), Some(Rates { produced: 20.0, consumed: 6.0, over: 10_000 }));
        assert_eq!(between(&Progress::default(), &Progress { blind: 40_000, ..later }), None);
    }
}
