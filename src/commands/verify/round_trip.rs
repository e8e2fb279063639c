//! Writes to every partition in turn, reads it all back, and accounts for each record.

use std::time::{Duration, Instant};

use super::Job;
use super::produce::IN_FLIGHT;
use crate::commands::Outcome;
use crate::commands::table::{Format, Table, row};
use crate::commands::terminal::{print_stderr, progress};
use crate::kafka::librdkafka::traffic::{Consumer, Event, Producer};

const COLUMNS: [&str; 9] =
    ["SENT", "ACKNOWLEDGED", "RECEIVED", "LOST", "DUPLICATED", "RECORDS-PER-SECOND", "MEDIAN-MS", "P99-MS", "MAX-MS"];

/// Each is remembered until the end.
const MOST_RECORDS: u64 = 10_000_000;

/// What became of one record.
struct Fate {
    sent_at: Instant,
    /// `None` until the broker has answered.
    acknowledged: Option<bool>,
    latency: Option<Duration>,
    arrivals: u32,
}

#[derive(Default)]
struct Ledger {
    fates: Vec<Fate>,
    /// All before this one are refused, or acknowledged and received.
    settled: usize,
    refusal: Option<String>,
}

pub fn run(job: &Job, format: Format) -> Outcome {
    let (limit, timeout) = (job.limit.unwrap_or(1000), job.access.settings.timeout);
    if !(1..=MOST_RECORDS).contains(&limit) || job.ends.is_empty() {
        return Err(format!("a round trip needs a topic with partitions, and --max-messages from 1 to {MOST_RECORDS}"));
    }
    let mut producer = Producer::new(&job.access, timeout)?;
    let mut consumer = Consumer::from(&job.access, &job.ends)?;
    // Tells our records from those of other writers.
    let mark = format!("lagscope-verify-{}-", jiff::Timestamp::now().as_nanosecond());
    let number = |value: &str| value.strip_prefix(&mark)?.parse::<usize>().ok();
    let spinner = progress("Sending");
    let (began, mut ledger, mut last_news) = (Instant::now(), Ledger::default(), Instant::now());
    loop {
        let limit = if job.should_stop() { ledger.fates.len() as u64 } else { limit };
        // The producer gives up on a record after `timeout`, and its word must be heard first.
        if ledger.settled as u64 >= limit || last_news.elapsed() > timeout + Duration::from_secs(2) {
            break;
        }
        while let next = ledger.fates.len() as u64
            && next < limit.min(job.due(began.elapsed())).min(ledger.settled as u64 + IN_FLIGHT)
            && producer.send(&job.topic, Some((next % job.ends.len() as u64) as i32), &format!("{mark}{next}"))?
        {
            last_news = Instant::now();
            ledger.fates.push(Fate { sent_at: last_news, acknowledged: None, latency: None, arrivals: 0 });
        }
        for event in
            producer.poll(Duration::ZERO)?.into_iter().chain(consumer.poll(Duration::from_millis(1), usize::MAX)?)
        {
            if ledger.enter(event, number, Instant::now()).is_some() {
                last_news = Instant::now();
            }
        }
        spinner.set_message(format!("{} of {limit} are back", ledger.settled));
    }
    drop(spinner);

    let [sent, acknowledged, received, lost, duplicated] = ledger.totals();
    let mut latencies: Vec<Duration> = ledger.fates.iter().filter_map(|fate| fate.latency).collect();
    latencies.sort();
    let millis = |share: usize| {
        latencies
            .get(latencies.len().saturating_sub(1) * share / 100)
            .map(|latency| (latency.as_secs_f64() * 1e4).round() / 10.0)
    };
    let rate = (received as f64 / (last_news - began).as_secs_f64().max(1e-3)).round() as u64;
    let mut table = Table::new(&COLUMNS);
    table.rows.push(row![sent, acknowledged, received, lost, duplicated, rate, millis(50), millis(99), millis(100)]);
    table.print(format)?;
    ledger.refusal.inspect(|cause| print_stderr(&format!("error: {cause}")));
    Ok(u8::from(acknowledged < sent || lost + duplicated > 0))
}

impl Ledger {
    /// `None` if the event is not about one of our records.
    fn enter(&mut self, event: Event, number: impl Fn(&str) -> Option<usize>, now: Instant) -> Option<()> {
        match event {
            Event::Acknowledged(record) => self.fates.get_mut(number(&record.value)?)?.acknowledged = Some(true),
            Event::NotSent { value, cause, .. } => {
                (self.fates.get_mut(number(&value)?)?.acknowledged, self.refusal) = (Some(false), Some(cause))
            }
            Event::Received(record) => {
                let fate = self.fates.get_mut(number(&record.value)?)?;
                fate.latency.get_or_insert(now - fate.sent_at);
                fate.arrivals += 1;
            }
            _ => return None,
        }
        let is_settled =
            |fate: &&Fate| fate.acknowledged.is_some_and(|acknowledged| !acknowledged || fate.arrivals > 0);
        self.settled += self.fates[self.settled..].iter().take_while(is_settled).count();
        Some(())
    }

    /// Sent, acknowledged, received, lost and duplicated.
    fn totals(&self) -> [usize; 5] {
        let count = |test: fn(&Fate) -> bool| self.fates.iter().filter(|fate| test(fate)).count();
        [
            self.fates.len(),
            count(|fate| fate.acknowledged == Some(true)),
            count(|fate| fate.arrivals > 0),
            count(|fate| fate.acknowledged == Some(true) && fate.arrivals == 0),
            count(|fate| fate.arrivals > 1),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kafka::librdkafka::traffic::Record;

    #[test]
    fn losses_duplicates_and_strangers_are_told_apart() {
        let now = Instant::now();
        let fates = (0..4).map(|_| Fate { sent_at: now, acknowledged: None, latency: None, arrivals: 0 }).collect();
        let mut ledger = Ledger { fates, ..Ledger::default() };
        let record = |value: &str| Record { partition: 0, offset: 0, value: value.into() };
        let acknowledged = ["0", "1", "2"].map(record).map(Event::Acknowledged);
        let received = ["0", "1", "1", "other", "9"].map(record).map(Event::Received);
        for event in acknowledged.into_iter().chain(received).chain([Event::NotSent {
            value: "3".into(),
            cause: String::new(),
            is_for_good: false,
        }]) {
            ledger.enter(event, |value| value.parse().ok(), now);
        }
        assert_eq!((ledger.totals(), ledger.settled), ([4, 3, 2, 1, 1], 2));
    }
}
