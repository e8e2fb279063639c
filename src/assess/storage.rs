//! What is remembered of the room that a topic takes: the sizes of its logs, and how their starts move.

use crate::model::{LogSize, LogSizes, Moment, Partition, Topic};

/// One move can be somebody deleting records. This many show a pace.
const MOVES_TO_TRUST: usize = 3;
const MOVES_KEPT: usize = 12;

/// A start that misses this many of its usual moves has stopped.
const MOVES_MISSED: i64 = 3;

/// Fewer new records than this say little about their size.
const LEAST_NEW_RECORDS: i64 = 100;

#[derive(Debug, Default)]
pub struct Storage {
    pub sizes: LogSizes,
    /// By partition. Empty unless it is needed.
    starts: Box<[StartHistory]>,
}

#[derive(Clone, Debug, Default)]
struct StartHistory {
    last_seen: Option<i64>,
    /// Oldest first.
    moves: Vec<Move>,
}

#[derive(Clone, Copy, Debug)]
struct Move {
    at: Moment,
    to: i64,
}

/// How retention advances through a log.
#[derive(Clone, Copy, Debug)]
pub struct StartTrend {
    /// Where the start would be if records were deleted one by one, and not a segment at a time.
    pub position: f64,
    pub per_second: f64,
}

impl Storage {
    /// `bytes` are by partition.
    pub fn learn_sizes(&mut self, topic: &Topic, bytes: &[Option<i64>]) {
        let size = |(number, (log, bytes)): (usize, (&Partition, &Option<i64>))| {
            let (bytes, start, end) = ((*bytes)?, log.start?, log.end?);
            let earlier = self.sizes.of(number).filter(|it| it.start == start && it.bytes < bytes);
            let new_record_bytes = earlier
                .filter(|earlier| end - earlier.end >= LEAST_NEW_RECORDS)
                .map(|earlier| (bytes - earlier.bytes) as f32 / (end - earlier.end) as f32);
            Some(LogSize { bytes, start, end, new_record_bytes })
        };
        self.sizes = LogSizes::new(topic.partitions.iter().zip(bytes).enumerate().map(size).collect());
    }

    pub fn follow_starts(&mut self, topic: &Topic, now: Moment) {
        if self.starts.len() < topic.partitions.len() {
            let mut starts = std::mem::take(&mut self.starts).into_vec();
            starts.resize(topic.partitions.len(), StartHistory::default());
            self.starts = starts.into();
        }
        for (history, start) in self.starts.iter_mut().zip(topic.partitions.iter().map(|log| log.start)) {
            let Some(start) = start else { continue };
            if history.last_seen.replace(start).is_some_and(|earlier| start > earlier) {
                if history.moves.len() == MOVES_KEPT {
                    history.moves.remove(0);
                }
                history.moves.push(Move { at: now, to: start });
            }
        }
    }

    pub fn start_trend(&self, partition: usize, now: Moment) -> Option<StartTrend> {
        let moves = &self.starts.get(partition)?.moves;
        let (first, last) = moves.first().zip(moves.last()).filter(|_| moves.len() >= MOVES_TO_TRUST)?;
        let (span, since) = (last.at - first.at, now - last.at);
        let per_milli = (last.to - first.to) as f64 / span.max(1) as f64;
        (since < MOVES_MISSED * span / (moves.len() as i64 - 1)).then_some(StartTrend {
            position: last.to as f64 + per_milli * since as f64,
            per_second: 1000.0 * per_milli,
        })
    }
}
