//! Reads single records, to settle what lookups cannot.

use tokio::time::Instant;

use super::lane::Lane;
use super::search::PartitionWork;
use super::{is_timeout, noted};
use crate::assess::RecordRead;
use crate::kafka::{Client, FirstRecords, LOOKUPS_PER_REQUEST, RecordPlace, Result};
use crate::model::{ErrorKind, Failures, Stage, Tier};
use crate::plumbing::sync::lock;

/// A read that goes to the remote tier takes a thread there that consumers need.
const REMOTE_READS_AT_ONCE: usize = 4;

/// The smallest lag first, since that is where nothing may be left to deliver.
pub async fn read<C: Client>(lane: &Lane<'_, C>, partitions: &mut [PartitionWork<'_>], failures: &mut Failures) {
    let (mut answered, now) = (false, lane.now.moment);
    while Instant::now() < lane.deadline {
        let open = partitions.iter_mut().filter(|work| !work.failed);
        let mut round: Vec<(RecordRead, &mut PartitionWork<'_>)> =
            open.filter_map(|work| Some((work.log.next_read(now)?, work))).collect();
        round.sort_by_key(|(read, _)| read.lag);
        round.truncate(if lane.tier == Tier::Remote { REMOTE_READS_AT_ONCE } else { LOOKUPS_PER_REQUEST });
        let allowance = lock(lane.budgets).record_bytes.available(Instant::now());
        if round.is_empty() || allowance == 0 {
            return;
        }
        let place = |(read, work): &(RecordRead, &mut PartitionWork<'_>)| RecordPlace {
            leader: work.leader,
            offset: work.at(read.offset),
        };
        let places: Vec<RecordPlace> = round.iter().map(place).collect();
        let FirstRecords { answers, bytes_read } =
            lane.client.first_records(lane.tier, &places, allowance as u64, lane.deadline).await;
        lock(lane.budgets).record_bytes.spend(bytes_read as usize);
        lane.counters.record_reads.inc_by(places.len() as u64);
        lane.counters.record_bytes.inc_by(bytes_read);
        answered |= answers.iter().any(Result::is_ok);
        for ((RecordRead { offset, .. }, work), answer) in round.into_iter().zip(answers) {
            work.failed = answer.is_err();
            match answer {
                Err(error) if answered && is_timeout(&error) => {}
                // Doing without this right is no fault.
                Err(error) if error.kind == ErrorKind::Denied => work.log.learn_read(offset, None, now),
                _ => work.log.learn_read(offset, noted(answer, Stage::Records, None, &work.topic.name, failures), now),
            }
        }
    }
}
