//! Hands log lines to a thread that writes them, so that a reader who stops reading stops nothing else.
//!
//! tracing-appender does this too, but its guard prints when it cannot flush, and that is the write that blocks.

use std::io::{self, Write};
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::time::Duration;

use prometheus::{IntCounter, register_int_counter};

const MAX_LINES: usize = 1024;

/// How long the last lines may hold up the exit.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

enum Entry {
    Line(Vec<u8>),
    Flush(Sender<()>),
}

#[derive(Clone)]
pub struct Queue {
    entries: SyncSender<Entry>,
    dropped: IntCounter,
}

/// Writes what is left when it is dropped.
pub struct Flush(Queue);

impl Queue {
    pub fn start() -> Result<(Self, Flush), String> {
        let help = "Log lines that were dropped because nobody read standard error.";
        let dropped = register_int_counter!("lagscope_log_lines_dropped_total", help).map_err(|it| it.to_string())?;
        let (entries, inbox) = sync_channel(MAX_LINES);
        let thread = std::thread::Builder::new().name("log".into()).spawn(move || write_lines(&inbox));
        thread.map_err(|error| format!("cannot start a thread: {error}"))?;
        let queue = Self { entries, dropped };
        Ok((queue.clone(), Flush(queue)))
    }
}

fn write_lines(inbox: &Receiver<Entry>) {
    for entry in inbox {
        match entry {
            Entry::Line(line) => drop(io::stderr().write_all(&line)),
            Entry::Flush(done) => _ = done.send(()),
        }
    }
}

/// The subscriber writes each line in one call.
impl Write for Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.entries.try_send(Entry::Line(line.to_vec())).is_err() {
            self.dropped.inc();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Flush {
    fn drop(&mut self) {
        let (done, flushed) = channel();
        if self.0.entries.try_send(Entry::Flush(done)).is_ok() {
            let _ = flushed.recv_timeout(FLUSH_TIMEOUT);
        }
    }
}
