//! Writes a record to each partition every second, and reads them back.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::{ROUND, Shared};
use crate::kafka::At;
use crate::kafka::credentials::Access;
use crate::kafka::librdkafka::traffic::{Consumer, Event, Producer, Record};
use crate::plumbing::sync::lock;

/// A leader that has failed is replaced in less, so that a record is then only late.
const PRODUCE_TIMEOUT: Duration = Duration::from_secs(15);
/// The two clients are polled in turn, so an acknowledgement is seen up to this late.
const SHORT_POLL: Duration = Duration::from_millis(2);

struct Traffic<'a> {
    shared: &'a Shared,
    producer: Producer,
    consumer: Consumer,
    /// Tells our records from those of other probes.
    mark: String,
    partitions_read: BTreeSet<i32>,
}

/// It blocks.
pub fn run(access: &Access, shared: &Shared, should_stop: impl Fn() -> bool) -> Result<(), String> {
    let mut traffic = Traffic {
        shared,
        producer: Producer::new(access, PRODUCE_TIMEOUT + shared.late_after)?,
        consumer: Consumer::standing(access)?,
        mark: format!("lagscope-probe-{:016x}-", fastrand::u64(..)),
        partitions_read: BTreeSet::new(),
    };
    while !should_stop() {
        let next_round = Instant::now() + ROUND;
        traffic.send();
        while let Some(left) = next_round.checked_duration_since(Instant::now()) {
            if should_stop() {
                return Ok(());
            }
            traffic.poll(left)?;
        }
    }
    Ok(())
}

impl Traffic<'_> {
    fn send(&self) {
        self.shared.update(|probe, now| {
            let leaders = probe.layout().map(|layout| layout.leaders.clone()).unwrap_or_default();
            for (leader, partition) in leaders.into_iter().zip(0..).filter_map(|(it, number)| Some((it?, number))) {
                let number = probe.send(partition, leader, now);
                if self.producer.send(&self.shared.topic, Some(partition), &format!("{}{number}", self.mark))
                    != Ok(true)
                {
                    probe.fail(number, now);
                }
            }
        });
    }

    fn poll(&mut self, left: Duration) -> Result<(), String> {
        self.producer.poll(Duration::ZERO)?.into_iter().try_for_each(|event| self.enter(event))?;
        let wait = if lock(&self.shared.probe).awaits_acknowledgement() { SHORT_POLL } else { left };
        let events = self.consumer.poll(wait, usize::MAX);
        let events = events.map_err(|cause| format!("cannot read {}: {cause}", self.shared.topic))?;
        events.into_iter().try_for_each(|event| self.enter(event))
    }

    fn enter(&mut self, event: Event) -> Result<(), String> {
        let Self { shared, mark, .. } = self;
        let number = |value: &str| value.strip_prefix(&*mark)?.parse::<u64>().ok();
        match event {
            Event::Acknowledged(Record { partition, offset, value }) => {
                number(&value)
                    .into_iter()
                    .for_each(|number| shared.update(|probe, now| probe.acknowledge(number, now)));
                lock(&shared.positions).insert(partition, offset.saturating_add(1));
                if self.partitions_read.insert(partition) {
                    self.consumer.add(At { topic: shared.topic.clone(), partition, at: offset })?;
                }
            }
            Event::NotSent { cause, is_for_good: true, .. } => {
                return Err(format!("cannot write to {}: {cause}", shared.topic));
            }
            Event::NotSent { value, cause, .. } => {
                tracing::debug!("a record was not sent: {cause}");
                number(&value).into_iter().for_each(|number| shared.update(|probe, now| probe.fail(number, now)));
            }
            Event::Received(Record { value, .. }) => {
                number(&value).into_iter().for_each(|number| shared.update(|probe, now| probe.receive(number, now)));
            }
            Event::Assigned(_) | Event::Revoked(_) => {}
        }
        Ok(())
    }
}
