//! Reads in a group, and commits after each batch.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Job, POLL, event};
use crate::commands::Outcome;
use crate::kafka::At;
use crate::kafka::librdkafka::traffic::{Consumer, Event};

pub fn run(job: &Job, group: &str, reset: &str) -> Outcome {
    let mut consumer = Consumer::join(&job.access, &job.topic, group, reset)?;
    event("startup_complete", json!({}))?;
    let mut left = job.limit.map_or(usize::MAX, |limit| limit as usize);
    while left > 0 && !job.should_stop() {
        let read = announce(job, consumer.poll(POLL, left)?)?;
        if read.is_empty() {
            continue;
        }
        let count: usize = read.values().map(Vec::len).sum();
        left = left.saturating_sub(count);
        let summary = |(partition, offsets): (&i32, &Vec<i64>)| json!({"topic": job.topic, "partition": partition, "count": offsets.len(), "minOffset": offsets.first(), "maxOffset": offsets.last()});
        event("records_consumed", json!({"count": count, "partitions": read.iter().map(summary).collect::<Value>()}))?;

        let next = read.iter().filter_map(|(&partition, offsets)| {
            Some(At { topic: job.topic.as_str().into(), partition, at: offsets.last()? + 1 })
        });
        let next: Vec<At> = next.collect();
        let offsets: Value = next
            .iter()
            .map(|next| json!({"topic": job.topic, "partition": next.partition, "offset": next.at}))
            .collect();
        event(
            "offsets_committed",
            match consumer.commit(&next) {
                Ok(()) => json!({"offsets": offsets, "success": true}),
                Err(cause) => json!({"offsets": offsets, "error": cause, "success": false}),
            },
        )?;
    }
    announce(job, consumer.close())?;
    event("shutdown_complete", json!({})).map(|()| 0)
}

/// Prints changes of the assignment, and returns the offsets that were read from each partition.
fn announce(job: &Job, events: Vec<Event>) -> Result<BTreeMap<i32, Vec<i64>>, String> {
    let named = |numbers: Vec<i32>| json!({"partitions": numbers.iter().map(|number| json!({"topic": job.topic, "partition": number})).collect::<Value>()});
    let mut read: BTreeMap<i32, Vec<i64>> = BTreeMap::new();
    for happened in events {
        match happened {
            Event::Assigned(numbers) => event("partitions_assigned", named(numbers))?,
            Event::Revoked(numbers) => event("partitions_revoked", named(numbers))?,
            Event::Received(record) => read.entry(record.partition).or_default().push(record.offset),
            _ => {}
        }
    }
    Ok(read)
}
