//! One limit on the memory of all answers that are being read, whatever their route.
//!
//! Past it, the reader who holds most and has paused longest is hung up on. Turning newcomers away instead would let a
//! few slow readers shut everybody out.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::Response;
use hyper::body::{Body as _, Frame, SizeHint};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::body::Body;
use super::report_size::report_bytes;
use crate::model::Report;
use crate::plumbing::sync::lock;

const MAX_BYTES: usize = 80 << 20;

/// On a very large cluster the limit grows to this many answers, so that scrapes can still overlap.
const LEAST_ANSWERS: usize = 3;

/// Answers are sent in pieces of this size. One that is no larger is not counted, and so never cut off.
const PIECE_BYTES: usize = 64 << 10;

/// The metrics page comes in frames that are smaller than this, and those are sent without a copy.
const LARGEST_FRAME: usize = 2 * PIECE_BYTES;

/// About what hyper and the kernel hold for a reader who has paused.
const BUFFER_BYTES: usize = 3 * PIECE_BYTES;

const WARN_EVERY: Duration = Duration::from_secs(60);

/// What a body keeps in memory besides its text. A streamed one says so in its response's extensions.
#[derive(Clone, Default)]
pub struct Holdings {
    own_bytes: usize,
    /// Their sizes, by their addresses. A report that several answers hold counts once.
    reports: HashMap<usize, usize>,
}

impl Holdings {
    pub fn new<'a>(own_bytes: usize, reports: impl Iterator<Item = &'a Arc<Report>>) -> Self {
        Self { own_bytes, reports: reports.map(|report| (Arc::as_ptr(report).addr(), report_bytes(report))).collect() }
    }
}

/// The client of one connection.
pub struct Reader {
    pub address: SocketAddr,
    /// Tells the connection to close.
    pub hang_up: Notify,
}

#[derive(Clone, Default)]
pub struct MemoryLimit(Arc<Mutex<Answers>>);

#[derive(Default)]
struct Answers {
    by_number: HashMap<u64, Answer>,
    last_number: u64,
    warned_at: Option<Instant>,
}

struct Answer {
    reader: Arc<Reader>,
    holdings: Holdings,
    /// What is made, and not yet sent.
    text_bytes: usize,
    read_at: Instant,
}

impl MemoryLimit {
    /// Counts the response until it is read, and makes room for it. Call it as soon as the response is made.
    pub fn admit(&self, mut response: Response<Body>, reader: &Arc<Reader>) -> Response<Body> {
        let length = response.body().size_hint().exact().map(|length| length as usize);
        if length.is_some_and(|length| length <= PIECE_BYTES) {
            return response;
        }
        let answer = Answer {
            reader: Arc::clone(reader),
            holdings: response.extensions_mut().remove().unwrap_or_default(),
            text_bytes: length.unwrap_or(0),
            read_at: Instant::now(),
        };
        let number = lock(&self.0).add(answer);
        response.map(|body| {
            let mut body = CountedBody { body, pieces: VecDeque::new(), limit: self.clone(), number };
            if length.is_some() {
                // It is all there, so this neither waits nor fails.
                let _ = body.poll_pieces(&mut Context::from_waker(Waker::noop()));
            }
            body.boxed_unsync()
        })
    }
}

impl Answer {
    fn own_bytes(&self) -> usize {
        BUFFER_BYTES + self.text_bytes + self.holdings.own_bytes
    }

    fn bytes(&self) -> usize {
        self.own_bytes() + self.holdings.reports.values().sum::<usize>()
    }
}

impl Answers {
    fn add(&mut self, answer: Answer) -> u64 {
        self.last_number += 1;
        self.by_number.insert(self.last_number, answer);
        self.make_room_for(self.last_number);
        self.last_number
    }

    fn note_read(&mut self, number: u64, text_bytes: usize) {
        let Some(answer) = self.by_number.get_mut(&number) else { return };
        answer.read_at = Instant::now();
        if std::mem::replace(&mut answer.text_bytes, text_bytes) < text_bytes {
            self.make_room_for(number);
        }
    }

    fn is_over_limit(&self) -> bool {
        let answers = self.by_number.values();
        let reports: HashMap<&usize, &usize> = answers.clone().flat_map(|answer| &answer.holdings.reports).collect();
        let bytes = answers.clone().map(Answer::own_bytes).sum::<usize>() + reports.into_values().sum::<usize>();
        bytes > MAX_BYTES.max(LEAST_ANSWERS * answers.map(Answer::bytes).max().unwrap_or(0))
    }

    fn make_room_for(&mut self, spared: u64) {
        let now = Instant::now();
        let waste = |answer: &Answer| answer.bytes() as u128 * (now - answer.read_at).as_micros();
        while self.is_over_limit() {
            let others = self.by_number.iter().filter(|&(&number, _)| number != spared);
            let worst = others.max_by_key(|(_, answer)| waste(answer)).map(|(&number, _)| number);
            let Some(Answer { reader, .. }) = worst.and_then(|number| self.by_number.remove(&number)) else { return };
            reader.hang_up.notify_one();
            if self.warned_at.is_none_or(|at| now - at >= WARN_EVERY) {
                self.warned_at = Some(now);
                tracing::warn!("closing the connections of slow readers to save memory, such as {}", reader.address);
            }
        }
    }
}

struct CountedBody {
    body: Body,
    /// What is left of the last frame.
    pieces: VecDeque<Bytes>,
    limit: MemoryLimit,
    number: u64,
}

impl CountedBody {
    /// Copies a large frame into pieces. Each is freed when it is sent, and leaves a gap that fits any other piece.
    /// Kept whole, large answers take nearly twice their length.
    fn poll_pieces(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while self.pieces.is_empty() {
            let Some(frame) = ready!(Pin::new(&mut self.body).poll_frame(context)) else { break };
            let data = frame?.into_data().unwrap_or_default();
            if (1..=LARGEST_FRAME).contains(&data.len()) {
                self.pieces.push_back(data);
            } else {
                self.pieces.extend(data.chunks(PIECE_BYTES).map(Bytes::copy_from_slice));
            }
        }
        Poll::Ready(Ok(()))
    }

    fn bytes_in_pieces(&self) -> usize {
        self.pieces.iter().map(Bytes::len).sum()
    }
}

impl hyper::body::Body for CountedBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        ready!(self.poll_pieces(context))?;
        let piece = self.pieces.pop_front();
        lock(&self.limit.0).note_read(self.number, self.bytes_in_pieces());
        Poll::Ready(piece.map(|piece| Ok(Frame::data(piece))))
    }

    fn size_hint(&self) -> SizeHint {
        let exact = self.body.size_hint().exact();
        exact.map_or_else(SizeHint::new, |length| SizeHint::with_exact(length + self.bytes_in_pieces() as u64))
    }
}

impl Drop for CountedBody {
    fn drop(&mut self) {
        lock(&self.limit.0).by_number.remove(&self.number);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::time::advance;

    use super::*;
    use crate::http::body;

    const MIB: usize = 1 << 20;

    struct Reading(Arc<Reader>, Body);

    impl Reading {
        async fn begin(limit: &MemoryLimit, response: Response<Body>) -> Self {
            advance(Duration::from_secs(1)).await;
            let reader = Arc::new(Reader { address: ([127, 0, 0, 1], 1).into(), hang_up: Notify::new() });
            let body = limit.admit(response, &reader).into_body();
            Self(reader, body)
        }

        fn is_cut_off(&self) -> bool {
            self.0.hang_up.notified().now_or_never().is_some()
        }
    }

    fn text(bytes: usize) -> Response<Body> {
        Response::new(body::whole(vec![0; bytes]))
    }

    fn scrape(report: usize, bytes: usize) -> Response<Body> {
        let mut response = Response::new(body::streamed(std::iter::repeat_with(|| Ok(vec![0]))));
        response.extensions_mut().insert(Holdings { own_bytes: body::GZIP_BYTES, reports: [(report, bytes)].into() });
        response
    }

    #[tokio::test(start_paused = true)]
    async fn readers_who_pause_make_room_and_those_who_read_or_hold_little_stay() {
        let limit = MemoryLimit::default();
        let small = Reading::begin(&limit, text(100_000)).await;
        let mut steady = Reading::begin(&limit, text(10 * MIB)).await;
        let mut paused = Vec::new();
        for _ in 0..10 {
            steady.1.frame().await.unwrap().unwrap();
            paused.push(Reading::begin(&limit, text(10 * MIB)).await);
        }
        let cut_off: Vec<bool> = paused.iter().map(Reading::is_cut_off).collect();
        assert_eq!(cut_off, [&[true; 4][..], &[false; 6]].concat());
        assert!(!small.is_cut_off() && !steady.is_cut_off());
        assert_eq!(steady.1.collect().await.unwrap().to_bytes().len(), 10 * MIB - 10 * PIECE_BYTES);
    }

    #[tokio::test(start_paused = true)]
    async fn a_report_counts_once_however_many_read_it_and_a_few_always_fit() {
        for (scrapes, reports, report_bytes, kept) in
            [(128, 1, 10 * MIB, 128), (20, 20, 10 * MIB, 7), (3, 3, 500 * MIB, 3), (5, 5, 500 * MIB, 3)]
        {
            let limit = MemoryLimit::default();
            let mut readings = Vec::new();
            for number in 0..scrapes {
                readings.push(Reading::begin(&limit, scrape(number % reports, report_bytes)).await);
            }
            assert_eq!(readings.iter().filter(|reading| !reading.is_cut_off()).count(), kept, "{scrapes} {reports}");
        }
    }
}
