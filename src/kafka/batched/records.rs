//! Finds the first deliverable record at some offsets, by fetching until each is settled.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::future::join_all;
use tokio::time::Instant;

use super::pool::Batch;
use super::replies::{self, Scan};
use super::{Engine, left_out, requests};
use crate::kafka::wire::{Decoded, Reader};
use crate::kafka::{At, LOOKUPS_PER_REQUEST, RecordPlace, Result};
use crate::model::{BrokerId, Error, ErrorKind, FirstRecord, Tier};

/// A broker may answer with nothing, as it does to enforce a quota.
const MOST_EMPTY_REPLIES: usize = 3;

pub struct Reading<'a> {
    pub engine: &'a Engine,
    pub tier: Tier,
    pub byte_limit: u64,
    pub bytes_read: AtomicU64,
    pub deadline: Instant,
}

type Answer = Result<FirstRecord>;

impl Reading<'_> {
    pub async fn first_records(&self, places: &[RecordPlace]) -> Vec<Answer> {
        let mut by_leader: BTreeMap<BrokerId, Vec<(usize, At)>> = BTreeMap::new();
        for (index, place) in places.iter().enumerate() {
            by_leader.entry(place.leader).or_default().push((index, place.offset.clone()));
        }
        let settled = join_all(by_leader.into_iter().map(|(leader, open)| self.settle(leader, open))).await;
        let mut answers = vec![Err(Error::new(ErrorKind::Timeout, "no record came in time")); places.len()];
        for (index, answer) in settled.into_iter().flatten() {
            answers[index] = answer;
        }
        answers
    }

    /// A reply has only one large batch, and one from a remote tier, so it may take a request for each partition.
    async fn settle(&self, leader: BrokerId, mut open: Vec<(usize, At)>) -> Vec<(usize, Answer)> {
        let mut settled = Vec::new();
        let mut empty_replies = 0;
        while !open.is_empty()
            && empty_replies < MOST_EMPTY_REPLIES
            && self.bytes_read.load(Ordering::Relaxed) < self.byte_limit
        {
            let (indexes, offsets): (Vec<usize>, Vec<At>) = open.drain(..).unzip();
            let scans = self.fetch(leader, &offsets).await;
            let is_empty = scans.iter().zip(&offsets).all(|(scan, offset)| *scan == Ok(Scan::GoOnAt(offset.at)));
            empty_replies += usize::from(is_empty);
            for ((index, offset), scan) in indexes.into_iter().zip(offsets).zip(scans) {
                match scan {
                    Ok(Scan::GoOnAt(at)) => open.push((index, At { at, ..offset })),
                    Ok(Scan::Done(record)) => settled.push((index, Ok(record))),
                    Err(error) => settled.push((index, Err(error))),
                }
            }
        }
        settled
    }

    async fn fetch(&self, leader: BrokerId, offsets: &[At]) -> Vec<Result<Scan>> {
        let batch = Batch {
            api: &requests::FETCH,
            size: &|_| LOOKUPS_PER_REQUEST,
            encode: &|offsets: &[At], version| requests::fetch(offsets, self.tier, version),
            decode: &|reader, offsets, version| self.scan(reader, offsets, version),
        };
        self.engine.ask(leader, batch, offsets, self.deadline).await
    }

    fn scan(&self, reader: &mut Reader<'_>, offsets: &[At], version: i16) -> Decoded<Vec<Result<Scan>>> {
        let mut scans = vec![Err(left_out()); offsets.len()];
        let outcome = replies::fetch(reader, version, |topic, partition, fetched| {
            if let Some(index) = offsets.iter().position(|it| it.topic == topic && it.partition == partition) {
                scans[index] = fetched.and_then(|fetched| {
                    self.bytes_read.fetch_add(fetched.bytes() as u64, Ordering::Relaxed);
                    fetched.scan_from(offsets[index].at)
                });
            }
        })?;
        Ok(scans.into_iter().map(|scan| outcome.clone().and(scan)).collect())
    }
}
