//! A client's connection: when it has been quiet for too long, and whether the client has gone.
//!
//! A client that has gone must cancel its call, or its own resend would be a duplicate. But one
//! that has only closed its sending half still wants its answer, and the two look the same until
//! something is written: only the first replies with a reset. So one byte is written early to find
//! out: the `H` that every response starts with, or a leading zero for the next chunk's size.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use http::{HeaderMap, HeaderValue};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, Sleep, sleep};

/// What clients are told of [`IDLE`].
pub const KEEP_ALIVE: HeaderValue = HeaderValue::from_static("timeout=600");
/// Longer than clients and load balancers keep a connection, so that they are the ones to close it.
const IDLE: Duration = Duration::from_secs(620);
/// The same while other clients wait for a descriptor. It is long enough for a client that opens
/// thousands of connections before it writes to the first.
const IDLE_IN_A_CROWD: Duration = Duration::from_secs(20);
/// From a request's first byte to the end of its headers.
const HEAD: Duration = Duration::from_secs(10);
/// How often the limits are checked. One slow timer costs less than setting one for each request.
const TICK: Duration = Duration::from_secs(2);
/// How often a half-closed connection is checked for a reset.
const RESET_TICK: Duration = Duration::from_millis(100);

const LAST_CHUNK: &[u8] = b"0\r\n";

/// How far the current request has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// There is none.
    Idle,
    /// It has no response yet.
    Asked,
    Answering {
        is_chunked: bool,
    },
    /// The body's trailers are waiting to be written.
    Trailing,
    /// The response's body is over, and some of it may still be buffered.
    Answered,
    /// The body failed. `reset` is for a client that would take a plain close for its end.
    Failing {
        reset: bool,
    },
    /// All that came before the failure has been written.
    Failed,
}

/// What a connection's socket, service and response body tell one another.
pub struct Exchange {
    phase: Mutex<Phase>,
    trailers: Mutex<Vec<u8>>,
    slot: OwnedSemaphorePermit,
}

impl Exchange {
    pub fn new(slot: OwnedSemaphorePermit) -> Arc<Self> {
        Arc::new(Self { phase: Mutex::new(Phase::Idle), trailers: Mutex::default(), slot })
    }

    pub fn phase(&self) -> Phase {
        *self.phase.lock()
    }

    pub fn enter(&self, phase: Phase) {
        *self.phase.lock() = phase;
    }

    /// Ends a chunked body with `trailers`. hyper would write only those that the head declared,
    /// and only to a client that asked for them, which few do.
    pub fn trail(&self, trailers: &HeaderMap) {
        let lines = trailers
            .iter()
            .flat_map(|(name, value)| [name.as_ref(), &b": "[..], value.as_bytes(), b"\r\n"]);
        *self.trailers.lock() = [LAST_CHUNK].into_iter().chain(lines).collect::<Vec<_>>().concat();
        self.enter(Phase::Trailing);
    }

    /// Whether the server has no room for another connection.
    pub fn is_crowded(&self) -> bool {
        self.slot.semaphore().available_permits() == 0
    }
}

pub struct Socket {
    stream: TcpStream,
    exchange: Arc<Exchange>,
    timer: Pin<Box<Sleep>>,
    /// When the connection was made, or its last response ended.
    idle_since: Instant,
    /// When the first byte of the next request came.
    head_began: Option<Instant>,
    /// Since when the client has taken none of its response.
    blocked_since: Option<Instant>,
    /// Whether the client has closed its sending half, and has been sent a probe.
    has_probed: bool,
    /// How many of the bytes that hyper writes next have been written already.
    ahead: usize,
}

impl Socket {
    pub fn new(stream: TcpStream, exchange: Arc<Exchange>) -> Self {
        let _ = stream.set_nodelay(true);
        Self {
            stream,
            exchange,
            timer: Box::pin(sleep(TICK)),
            idle_since: Instant::now(),
            head_began: None,
            blocked_since: None,
            has_probed: false,
            ahead: 0,
        }
    }

    fn poll_tick(&mut self, context: &mut Context) -> Poll<()> {
        ready!(self.timer.as_mut().poll(context));
        self.timer.as_mut().reset(Instant::now() + if self.has_probed { RESET_TICK } else { TICK });
        Poll::Ready(())
    }

    fn poll_send(&mut self, context: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        if let Poll::Ready(written) =
            Pin::new(&mut self.stream).poll_write_vectored(context, slices)
        {
            self.blocked_since = None;
            return Poll::Ready(written);
        }
        // A response that nobody reads would keep its place in flight for ever.
        let since = *self.blocked_since.get_or_insert_with(Instant::now);
        while since.elapsed() <= IDLE {
            ready!(self.poll_tick(context));
        }
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn is_too_quiet(&self) -> bool {
        match self.head_began {
            Some(began) => began.elapsed() > HEAD,
            None if self.exchange.is_crowded() => self.idle_since.elapsed() > IDLE_IN_A_CROWD,
            None => self.idle_since.elapsed() > IDLE,
        }
    }

    /// Is ready, with an error, when a client that awaits a response proves to be gone. `probe` is
    /// the byte that can be written now to find out, if there is one.
    fn poll_gone(&mut self, context: &mut Context, probe: Option<u8>) -> Poll<io::Result<()>> {
        if !self.has_probed {
            if ready!(self.stream.poll_peek(context, &mut ReadBuf::new(&mut [0])))? > 0 {
                // hyper will read this when it is ready for it, and then ask again.
                return Poll::Pending;
            }
            let probe = probe.ok_or(io::ErrorKind::ConnectionAborted)?;
            ready!(self.poll_send(context, &[IoSlice::new(&[probe])]))?;
            self.ahead += usize::from(self.exchange.phase() == Phase::Asked);
            self.has_probed = true;
            self.timer.as_mut().reset(Instant::now());
        }
        loop {
            if let Some(reset) = self.stream.take_error()? {
                return Poll::Ready(Err(reset));
            }
            ready!(self.poll_tick(context));
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let is_idle = self.exchange.phase() == Phase::Idle;
        if Pin::new(&mut self.stream).poll_read(context, buffer)?.is_ready() {
            if is_idle {
                self.head_began.get_or_insert_with(Instant::now);
            }
            return Poll::Ready(Ok(()));
        }
        while is_idle && self.poll_tick(context).is_ready() {
            if self.is_too_quiet() {
                return Poll::Ready(Ok(()));
            }
        }
        Poll::Pending
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        if self.ahead == 0 {
            return self.poll_send(context, slices);
        }
        let skipped = self.ahead.min(slices.iter().map(|slice| slice.len()).sum());
        self.ahead -= skipped;
        Poll::Ready(Ok(skipped))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    /// hyper calls this on each of its turns, once it has written all that it had buffered.
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        let has_news = match self.exchange.phase() {
            Phase::Asked => self.poll_gone(context, Some(b'H'))?.is_ready(),
            // Other bodies have no byte to spare, and a half-close would have come before them.
            Phase::Answering { is_chunked } => {
                self.poll_gone(context, is_chunked.then_some(b'0'))?.is_ready()
            }
            Phase::Trailing => {
                let exchange = self.exchange.clone();
                let mut trailers = exchange.trailers.lock();
                while !trailers.is_empty() {
                    let written = ready!(self.poll_send(context, &[IoSlice::new(&trailers)]))?;
                    trailers.drain(..written);
                }
                self.ahead = LAST_CHUNK.len();
                exchange.enter(Phase::Answering { is_chunked: false });
                true
            }
            Phase::Answered => {
                self.exchange.enter(Phase::Idle);
                (self.idle_since, self.head_began) = (Instant::now(), None);
                self.poll_tick(context).is_ready()
            }
            Phase::Failing { reset } => {
                // A probe's zero, followed by a close, could pass for the last chunk.
                if reset || self.has_probed {
                    self.stream.set_zero_linger()?;
                }
                self.exchange.enter(Phase::Failed);
                true
            }
            _ => false,
        };
        if has_news {
            context.waker().wake_by_ref();
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
