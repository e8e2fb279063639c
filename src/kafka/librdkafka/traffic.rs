//! A real producer and consumer, for `lagscope verify` and `lagscope probe`. They block, and report what happens as events.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use rdkafka::client::NativeClient;
use rdkafka::config::{ClientConfig, FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer as _, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer as _, ProducerContext};
use rdkafka::{ClientContext, Message, Offset, TopicPartitionList};

use super::handle::refusal;
use super::{properties, token};
use crate::kafka::At;
use crate::kafka::credentials::{Access, Tokens};

/// The most records that one poll returns, as in Java.
const BATCH: usize = 500;

pub struct Record {
    pub partition: i32,
    pub offset: i64,
    pub value: String,
}

pub enum Event {
    Acknowledged(Record),
    /// `is_for_good` if no broker would take any such record from this login.
    NotSent {
        value: String,
        cause: String,
        is_for_good: bool,
    },
    Received(Record),
    Assigned(Vec<i32>),
    Revoked(Vec<i32>),
}

pub(super) struct Events(Sender<Event>);

/// librdkafka gets over these by itself, and would repeat them many times a second.
impl ClientContext for Events {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, line: &str) {
        tracing::debug!(target: "librdkafka", "{facility}: {line}");
    }

    fn error(&self, _: KafkaError, reason: &str) {
        tracing::debug!(target: "librdkafka", "{reason}");
    }
}

impl ProducerContext for Events {
    type DeliveryOpaque = ();

    fn delivery(&self, outcome: &DeliveryResult<'_>, (): ()) {
        drop(self.0.send(match outcome {
            Ok(message) => Event::Acknowledged(record(message)),
            Err((error, message)) => Event::NotSent {
                value: record(message).value,
                cause: why_not_sent(error),
                is_for_good: matches!(
                    error.rdkafka_error_code(),
                    Some(RDKafkaErrorCode::InvalidRecord | RDKafkaErrorCode::TopicAuthorizationFailed)
                ),
            },
        }));
    }
}

fn why_not_sent(error: &KafkaError) -> String {
    match error.rdkafka_error_code() {
        Some(RDKafkaErrorCode::InvalidRecord) => {
            format!("{error}. These records have no key, so a compacted topic refuses them; choose another topic")
        }
        _ => error.to_string(),
    }
}

impl ConsumerContext for Events {
    fn post_rebalance(&self, _: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        let numbers = |list: &TopicPartitionList| list.elements().iter().map(|element| element.partition()).collect();
        match rebalance {
            Rebalance::Assign(list) => drop(self.0.send(Event::Assigned(numbers(list)))),
            Rebalance::Revoke(list) => drop(self.0.send(Event::Revoked(numbers(list)))),
            Rebalance::Error(_) => {}
        }
    }
}

fn record(message: &impl Message) -> Record {
    let value = String::from_utf8_lossy(message.payload().unwrap_or_default()).into_owned();
    Record { partition: message.partition(), offset: message.offset(), value }
}

/// Must be used on one of tokio's blocking threads.
pub(super) struct Endpoint<C> {
    pub client: C,
    events: Receiver<Event>,
    tokens: Option<Arc<Tokens>>,
    token_expires: Option<std::time::SystemTime>,
}

pub struct Producer(Endpoint<BaseProducer<Events>>);
pub struct Consumer(Endpoint<BaseConsumer<Events>>);

impl<C: FromClientConfigAndContext<Events>> Endpoint<C> {
    pub fn new(access: &Access, adjust: impl FnOnce(&mut ClientConfig) -> &mut ClientConfig) -> Result<Self, String> {
        // rdkafka's own clients leave no room for the hook that verifies it.
        if access.settings.login.tls.as_ref().is_some_and(|tls| tls.name_to_verify().is_some()) {
            return Err(
                "this client cannot check certificates against --tls.server-name; drop it, or add --tls.skip-hostname-check"
                    .into(),
            );
        }
        let (sender, events) = channel();
        let client =
            adjust(&mut properties::to_connect(access, &[])).create_with_context(Events(sender)).map_err(refusal)?;
        Ok(Self { client, events, tokens: access.tokens.clone(), token_expires: None })
    }

    pub fn renew_token(&mut self, native: fn(&C) -> &NativeClient) -> Result<(), String> {
        let Some(tokens) = &self.tokens else { return Ok(()) };
        let current = tokio::runtime::Handle::current().block_on(tokens.current())?;
        if self.token_expires.replace(current.expires) != Some(current.expires) {
            token::set(native(&self.client), &current, tokens)?;
        }
        Ok(())
    }
}

impl Producer {
    /// Each record has `timeout` to be acknowledged by all replicas.
    pub fn new(access: &Access, timeout: Duration) -> Result<Self, String> {
        let millis = timeout.as_millis().clamp(100, 3_600_000).to_string();
        Endpoint::new(access, |config| follow_leaders(config).remove("group.id").set("message.timeout.ms", millis))
            .map(Self)
    }

    /// False if the queue is full; then poll, and try again.
    pub fn send(&self, topic: &str, partition: Option<i32>, value: &str) -> Result<bool, String> {
        match self.0.client.send(BaseRecord { partition, ..BaseRecord::<(), str>::to(topic).payload(value) }) {
            Ok(()) => Ok(true),
            Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), _)) => Ok(false),
            Err((error, _)) => Err(format!("cannot send: {error}")),
        }
    }

    pub fn poll(&mut self, wait: Duration) -> Result<Vec<Event>, String> {
        self.0.renew_token(|client| client.client().native_client())?;
        self.0.client.poll(wait);
        Ok(self.0.events.try_iter().collect())
    }
}

impl Consumer {
    pub fn join(access: &Access, topic: &str, group: &str, reset: &str) -> Result<Self, String> {
        let endpoint: Endpoint<BaseConsumer<_>> =
            Endpoint::new(access, |config| config.set("group.id", group).set("auto.offset.reset", reset))?;
        endpoint.client.subscribe(&[topic]).map_err(|error| error.to_string())?;
        Ok(Self(endpoint))
    }

    /// Reads from the offsets, in no group.
    pub fn from(access: &Access, offsets: &[At]) -> Result<Self, String> {
        let endpoint: Endpoint<BaseConsumer<_>> =
            Endpoint::new(access, |config| config.set("fetch.wait.max.ms", "10"))?;
        endpoint.client.assign(&list(offsets)).map_err(|error| error.to_string())?;
        Ok(Self(endpoint))
    }

    /// Reads nothing until partitions are added, and then goes on from the start of a log that it has lost its place in.
    pub fn standing(access: &Access) -> Result<Self, String> {
        Endpoint::new(access, |config| {
            follow_leaders(config).set("auto.offset.reset", "earliest").set("queued.max.messages.kbytes", "1024")
        })
        .map(Self)
    }

    pub fn add(&self, offset: At) -> Result<(), String> {
        self.0.client.incremental_assign(&list(&[offset])).map_err(|error| error.to_string())
    }

    /// At most `limit` records. Faults that librdkafka gets over by itself are no error.
    pub fn poll(&mut self, wait: Duration, limit: usize) -> Result<Vec<Event>, String> {
        self.0.renew_token(|client| client.client().native_client())?;
        let mut events = Vec::new();
        while events.len() < limit.min(BATCH) {
            let polled = self.0.client.poll(if events.is_empty() { wait } else { Duration::ZERO });
            events.extend(self.0.events.try_iter());
            match polled {
                None => break,
                Some(Ok(message)) => events.push(Event::Received(record(&message))),
                Some(Err(error)) if self.is_final(&error) => return Err(error.to_string()),
                Some(Err(error)) => tracing::debug!("{error}"),
            }
        }
        Ok(events)
    }

    fn is_final(&self, error: &KafkaError) -> bool {
        use RDKafkaErrorCode::{AutoOffsetReset, Fatal, GroupAuthorizationFailed, TopicAuthorizationFailed};
        match error.rdkafka_error_code() {
            Some(GroupAuthorizationFailed) => self.0.client.subscription().is_ok_and(|topics| topics.count() > 0),
            code => matches!(code, Some(TopicAuthorizationFailed | AutoOffsetReset | Fatal)),
        }
    }

    pub fn commit(&self, offsets: &[At]) -> Result<(), String> {
        self.0.client.commit(&list(offsets), CommitMode::Sync).map_err(|error| error.to_string())
    }

    /// Leaves the group, and returns what that revoked.
    pub fn close(self) -> Vec<Event> {
        drop(self.0.client);
        self.0.events.try_iter().collect()
    }
}

/// A frozen leader never says that it leads no more.
fn follow_leaders(config: &mut ClientConfig) -> &mut ClientConfig {
    config.set("topic.metadata.refresh.interval.ms", "5000").set("metadata.max.age.ms", "900000")
}

pub(super) fn list(offsets: &[At]) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for place in offsets {
        // It refuses only negative offsets, which stand for none.
        drop(list.add_partition_offset(&place.topic, place.partition, Offset::Offset(place.at)));
    }
    list
}
