//! Writes the numbers from 0 up.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{Job, POLL, event};
use crate::commands::Outcome;
use crate::kafka::librdkafka::traffic::{Event, Producer};

/// Records that may be unanswered at once. More would only lengthen the wait after an interruption.
pub const IN_FLIGHT: u64 = 10_000;

pub fn run(job: &Job) -> Outcome {
    let mut producer = Producer::new(&job.access, job.access.settings.timeout)?;
    event("startup_complete", json!({}))?;
    let (began, mut sent, mut acked, mut failed) = (Instant::now(), 0, 0, 0);
    loop {
        let limit = if job.should_stop() { sent } else { job.limit.unwrap_or(u64::MAX) };
        if acked + failed >= limit {
            break;
        }
        let before = sent;
        while sent < limit.min(job.due(began.elapsed())).min(acked + failed + IN_FLIGHT)
            && producer.send(&job.topic, None, &sent.to_string())?
        {
            sent += 1;
        }
        for outcome in producer.poll(if sent > before { Duration::ZERO } else { POLL })? {
            match outcome {
                Event::Acknowledged(record) => {
                    acked += 1;
                    let (value, offset, partition) = (record.value, record.offset, record.partition);
                    event(
                        "producer_send_success",
                        json!({"key": null, "value": value, "offset": offset, "topic": job.topic, "partition": partition}),
                    )?;
                }
                Event::NotSent { value, cause, .. } => {
                    failed += 1;
                    event(
                        "producer_send_error",
                        json!({"key": null, "value": value, "topic": job.topic, "exception": "KafkaError", "message": cause}),
                    )?;
                }
                _ => {}
            }
        }
    }
    event("shutdown_complete", json!({}))?;
    let (target, average) =
        (job.throughput.map_or(-1, |rate| rate as i64), acked as f64 / began.elapsed().as_secs_f64());
    event("tool_data", json!({"sent": sent, "acked": acked, "target_throughput": target, "avg_throughput": average}))?;
    if failed > 0 { Err(format!("{failed} of {sent} records were not acknowledged")) } else { Ok(0) }
}
