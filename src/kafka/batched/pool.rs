//! The kept-open connections to one address.
//!
//! A call has a connection to itself, so a slow one never queues behind another, and one that is cancelled or times
//! out takes only its own connection with it.

use std::sync::atomic::{AtomicI16, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use super::connection::Connection;
use super::dial::Dialer;
use super::requests::{Api, Body, OFFSET_FETCH};
use crate::kafka::wire::{Decoded, Reader};
use crate::kafka::{RequestEvent, Result, request_name};
use crate::model::{Error, ErrorKind};
use crate::plumbing::sync::lock;

const MAX_IDLE: usize = 4;

/// The longest that a broker's request to slow down is obeyed.
const MAX_THROTTLE_MS: i32 = 60_000;

pub struct Pool {
    pub address: String,
    dialer: Arc<Dialer>,
    idle: Mutex<Vec<Connection>>,
    returned: Notify,
    /// The broker's newest version of that request, as its latest connection showed.
    pub newest_offset_fetch: AtomicI16,
    throttled_until: Mutex<Instant>,
}

/// How to ask about many things at once.
pub struct Batch<'a, Q, T> {
    pub api: &'a Api,
    /// How many go in one request of a version.
    pub size: &'a (dyn Fn(i16) -> usize + Sync),
    pub encode: &'a (dyn Fn(&[Q], i16) -> Body + Sync),
    /// Must give one outcome for each question.
    pub decode: &'a Decoder<'a, Q, T>,
}

type Decoder<'a, Q, T> = dyn Fn(&mut Reader<'_>, &[Q], i16) -> Decoded<Vec<Result<T>>> + Sync + 'a;

impl Pool {
    pub fn new(address: String, dialer: Arc<Dialer>) -> Arc<Self> {
        Arc::new(Self {
            address,
            dialer,
            idle: Mutex::default(),
            returned: Notify::new(),
            newest_offset_fetch: AtomicI16::new(i16::MAX),
            throttled_until: Mutex::new(Instant::now()),
        })
    }

    /// An outcome for each question. Those answered before a failure or the deadline are kept.
    pub async fn ask<Q, T>(
        self: &Arc<Self>,
        batch: &Batch<'_, Q, T>,
        questions: &[Q],
        deadline: Instant,
    ) -> Vec<Result<T>> {
        let mut answers = Vec::with_capacity(questions.len());
        let attempts = async {
            while answers.len() < questions.len() {
                let throttled_until = *lock(&self.throttled_until);
                if throttled_until > Instant::now() {
                    sleep_until(throttled_until).await;
                }
                let (mut connection, was_kept) = self.connection().await?;
                self.newest_offset_fetch.store(connection.newest_version(&OFFSET_FETCH), Ordering::Relaxed);
                let version = match connection.version(batch.api) {
                    Ok(version) => version,
                    Err(error) => {
                        self.put_back(connection);
                        return Err(error);
                    }
                };
                match self.exchange(&mut connection, batch, version, &questions[answers.len()..], &mut answers).await {
                    Ok(()) => self.put_back(connection),
                    // It may have been closed while idle, and then so were the others.
                    Err(error) if was_kept && error.kind == ErrorKind::Unreachable => lock(&self.idle).clear(),
                    Err(error) => return Err(error),
                }
            }
            Ok(())
        };
        let outcome = timeout_at(deadline, attempts).await.unwrap_or_else(|_| {
            Err(Error::new(ErrorKind::Timeout, format!("no answer to {} in time", request_name(batch.api.key))))
        });
        if let Err(error) = outcome {
            let error = Error::new(error.kind, format!("{}: {error}", self.address));
            answers.resize_with(questions.len(), || Err(error.clone()));
        }
        answers
    }

    async fn exchange<Q, T>(
        &self,
        connection: &mut Connection,
        batch: &Batch<'_, Q, T>,
        version: i16,
        questions: &[Q],
        answers: &mut Vec<Result<T>>,
    ) -> Result<()> {
        let mut chunks = questions.chunks((batch.size)(version));
        let bodies = chunks.clone().map(|chunk| (batch.encode)(chunk, version)).collect::<Result<_>>()?;
        let decode = |reader: &mut Reader<'_>| {
            if let throttle @ 1.. = reader.i32()?.min(MAX_THROTTLE_MS) {
                *lock(&self.throttled_until) = Instant::now() + Duration::from_millis(throttle as u64);
                (self.dialer.observer)(RequestEvent::Throttled);
            }
            answers.extend((batch.decode)(reader, chunks.next().unwrap_or_default(), version)?);
            Ok(())
        };
        connection.pipeline(batch.api, version, bodies, decode).await
    }

    /// Also whether it was used before. Far from the broker, another call ends long before a handshake does.
    async fn connection(self: &Arc<Self>) -> Result<(Connection, bool)> {
        let kept = async {
            loop {
                let returned = self.returned.notified();
                match self.take_idle() {
                    Some(connection) => break connection,
                    None => returned.await,
                }
            }
        };
        tokio::select! {
            biased;
            connection = kept => Ok((connection, true)),
            connection = self.connect() => Ok((connection?, false)),
        }
    }

    fn take_idle(&self) -> Option<Connection> {
        let mut idle = lock(&self.idle);
        idle.retain(|connection| connection.expires.is_none_or(|expires| Instant::now() < expires));
        idle.pop()
    }

    fn put_back(&self, connection: Connection) {
        let mut idle = lock(&self.idle);
        if idle.len() < MAX_IDLE {
            idle.push(connection);
            self.returned.notify_waiters();
        }
    }

    /// Goes on if the caller gives up, so that a handshake longer than one stage still serves the next collection.
    async fn connect(self: &Arc<Self>) -> Result<Connection> {
        let (pool, (reply, connected)) = (Arc::clone(self), oneshot::channel());
        tokio::spawn(async move {
            if let Ok(outcome) =
                timeout(pool.dialer.access.settings.timeout, pool.dialer.dial(&pool.address, &|_| ())).await
                && let Err(Ok(unclaimed)) = reply.send(outcome)
            {
                pool.put_back(unclaimed);
            }
        });
        connected.await.unwrap_or_else(|_| Err(Error::new(ErrorKind::Timeout, "no connection in time")))
    }
}
