//! The thread that owns the database.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use rusqlite::Connection;
use tokio::sync::oneshot;

use super::file::{self, Folder};
use super::records::Write;
use super::{metrics, writing};
use crate::config;

const RETRY: Duration = Duration::from_secs(5);
const EXPIRE_EVERY: Duration = Duration::from_secs(60);

/// What waits in memory while the disk takes nothing. Past this, the oldest is lost.
const MAX_PENDING_BYTES: usize = 16 << 20;

/// The size limit of a database in memory.
const MAX_MEMORY_BYTES: u64 = 8 << 20;

/// Returns the cause if it finds the database corrupt.
pub type Question = Box<dyn FnOnce(&Connection) -> Option<String> + Send>;

pub enum Job {
    /// The answer comes once it has been tried.
    Write(Vec<Write>, oneshot::Sender<()>),
    Read(Question),
}

pub struct Worker {
    settings: config::State,
    /// `None` if the database is in memory.
    folder: Option<Folder>,
    connection: Connection,
    pending: VecDeque<Write>,
    failed_at: Option<Instant>,
    expired_at: Option<Instant>,
    /// Rises whenever groups that were handed over have not been saved, so that all are handed over again.
    losses: Arc<AtomicU64>,
}

impl Worker {
    /// Falls back to memory. Fails only if that is impossible too.
    pub fn open(settings: config::State, losses: Arc<AtomicU64>) -> Result<Self, String> {
        let opened =
            settings.dir.as_deref().map(|dir| Folder::lock(dir).and_then(|folder| Ok((folder.open()?, folder))));
        opened.iter().for_each(|opened| metrics::set_healthy(opened.is_ok()));
        let (connection, folder) =
            match opened.and_then(|opened| opened.inspect_err(|cause| complain_of_folder(cause)).ok()) {
                Some((connection, folder)) => (connection, Some(folder)),
                None => (file::in_memory()?, None),
            };
        Ok(Self { settings, folder, connection, pending: VecDeque::new(), failed_at: None, expired_at: None, losses })
    }

    pub fn is_on_disk(&self) -> bool {
        self.folder.is_some()
    }

    pub fn run(mut self, jobs: Receiver<Job>) {
        loop {
            match jobs.recv_timeout(RETRY) {
                Ok(Job::Write(writes, tried)) => {
                    self.pending.extend(writes);
                    self.flush();
                    let _ = tried.send(());
                }
                Ok(Job::Read(question)) => {
                    if let Some(cause) = question(&self.connection) {
                        self.replace_file(&cause);
                    }
                }
                Err(RecvTimeoutError::Timeout) => self.flush(),
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn flush(&mut self) {
        if self.failed_at.is_none_or(|at| at.elapsed() >= RETRY) {
            match self.write() {
                Ok(()) if self.failed_at.take().is_some() => {
                    tracing::info!("state is saved again");
                    metrics::set_healthy(self.is_on_disk());
                    // The groups were not kept while it failed.
                    self.losses.fetch_add(1, Ordering::Relaxed);
                }
                Ok(()) => {}
                Err(error) if file::is_corruption(&error) => self.replace_file(&error.to_string()),
                Err(error) => self.fail(&error.to_string()),
            }
        }
        self.pending.retain(|write| !matches!(write, Write::Group { .. }));
        let mut size: usize = self.pending.iter().map(Write::size).sum();
        while size > MAX_PENDING_BYTES {
            size -= self.pending.pop_front().map_or(size, |oldest| oldest.size());
        }
    }

    fn write(&mut self) -> rusqlite::Result<()> {
        let expiry_is_due = self
            .expired_at
            .is_none_or(|at| at.elapsed() >= EXPIRE_EVERY.min(Duration::from_millis(self.settings.retention as u64)));
        if self.pending.is_empty() && !expiry_is_due && self.failed_at.is_none() {
            return Ok(());
        }
        if self.failed_at.is_some() {
            // There may be nothing else to write, and only a write shows that the disk takes any.
            let version: i32 = self.connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
            self.connection.pragma_update(None, "user_version", version)?;
        }
        writing::apply(&mut self.connection, self.pending.iter())?;
        self.pending = VecDeque::new();
        if expiry_is_due {
            let now = jiff::Timestamp::now().as_millisecond();
            writing::expire(&self.connection, now - self.settings.retention)?;
            // The first time, the clusters that are watched have not had their turn to save.
            if self.expired_at.replace(Instant::now()).is_some() {
                writing::expire_clusters(
                    &self.connection,
                    now - self.settings.retention.max(super::LEAST_CLUSTER_RETENTION),
                )?;
            }
        }
        let max_bytes =
            if self.is_on_disk() { self.settings.max_bytes } else { self.settings.max_bytes.min(MAX_MEMORY_BYTES) };
        let size = writing::shrink(&self.connection, max_bytes)?;
        self.folder.iter().for_each(|_| metrics::set_size(size));
        Ok(())
    }

    fn fail(&mut self, error: &str) {
        if self.failed_at.replace(Instant::now()).is_none() {
            let dir = self.settings.dir.as_ref().map_or("memory".into(), |dir| dir.display().to_string());
            tracing::error!(
                "cannot save state in {dir}: {error}. Check that its disk has room and can be written to; lagscope keeps trying"
            );
        }
        metrics::count_error();
        metrics::set_healthy(false);
    }

    fn replace_file(&mut self, cause: &str) {
        let Ok(in_memory) = file::in_memory() else { return self.fail(cause) };
        // This closes the file.
        self.connection = in_memory;
        self.losses.fetch_add(1, Ordering::Relaxed);
        match self.folder.as_ref().map(|folder| folder.replace(cause)) {
            Some(Ok(connection)) => self.connection = connection,
            Some(Err(cause)) => {
                self.folder = None;
                complain_of_folder(&cause);
            }
            None => {}
        }
    }
}

pub fn complain_of_folder(cause: &str) {
    tracing::error!("{cause}. lagscope works from memory, and will forget what it learns when it stops");
    metrics::count_error();
    metrics::set_healthy(false);
}
