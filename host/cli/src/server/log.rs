//! A log that never makes the server wait. If nobody reads it, lines are dropped and counted.

use std::fmt::Display;
use std::io::{self, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use reprise_host::{Event, EventKind, Outcome, Reason};
use serde_json::json;
use tokio::io::AsyncWrite;
use tracing::{Level, Metadata};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::Format;
use crate::report::{event_json, event_line};

/// How much may wait for the reader.
const MAX_BYTES: usize = 4 << 20;
/// How long the last lines may keep the process from ending.
const LAST_CHANCE: Duration = Duration::from_millis(500);

/// Clones write to the same place.
#[derive(Clone)]
pub struct Log {
    format: Format,
    shared: Arc<(Mutex<Backlog>, Condvar)>,
}

#[derive(Default)]
struct Backlog {
    bytes: Vec<u8>,
    dropped: usize,
    is_writing: bool,
}

impl Log {
    /// Starts the thread that writes to `output`.
    pub fn new(mut output: impl Write + Send + 'static, format: Format) -> io::Result<Self> {
        let log = Self { format, shared: Arc::default() };
        let writer = log.clone();
        std::thread::Builder::new().name("log".into()).spawn(move || {
            let (backlog, changed) = &*writer.shared;
            let mut backlog = backlog.lock();
            loop {
                changed.wait_while(&mut backlog, |backlog| backlog.bytes.is_empty());
                let Backlog { bytes, dropped, .. } = std::mem::take(&mut *backlog);
                backlog.is_writing = true;
                MutexGuard::unlocked(&mut backlog, || {
                    // A reader that has gone is no error.
                    let _ = output.write_all(&bytes).and_then(|()| output.flush());
                    if dropped > 0 {
                        writer.warn(format_args!("the log was not read, and lost {dropped} lines"));
                    }
                });
                backlog.is_writing = false;
                changed.notify_all();
            }
        })?;
        Ok(log)
    }

    pub fn line(&self, line: impl Display) {
        self.push(format!("{line}\n").as_bytes());
    }

    pub fn warn(&self, message: impl Display) {
        match self.format {
            Format::Text => self.line(format_args!("reprise: {message}")),
            Format::Json => self.line(json!({ "level": "WARN", "message": message.to_string() })),
        }
    }

    /// As text, first-try successes and short waits for other calls are left out.
    pub fn event(&self, event: &Event) {
        let is_routine = match event.kind {
            EventKind::Wait if event.reason == Reason::Shortage => false,
            EventKind::Wait => event.delay_ms.is_none_or(|delay| delay < 1e3),
            _ => event.outcome == Some(Outcome::Ok) && event.attempt == 1,
        };
        match self.format {
            Format::Json => self.line(event_json(event)),
            Format::Text if is_routine => {}
            Format::Text => self.line(event_line(event)),
        }
    }

    /// Logs what the host reports besides events: its store or Redis coming and going, and traps.
    pub fn take_host_trouble(&self) {
        let is_trouble = |line: &Metadata| {
            let is_policy_event = line.fields().field("kind").is_some();
            line.is_event() && line.target().starts_with("reprise") && !is_policy_event
        };
        let wanted = filter_fn(move |line| *line.level() <= Level::INFO && is_trouble(line))
            .with_max_level_hint(Level::INFO);
        let log = self.clone();
        let lines = tracing_subscriber::fmt::layer().with_writer(move || log.clone());
        let lines = lines.with_target(false).without_time();
        let subscriber = tracing_subscriber::registry().with(wanted);
        match self.format {
            Format::Text => subscriber.with(lines).init(),
            Format::Json => subscriber.with(lines.json().flatten_event(true)).init(),
        }
    }

    /// Gives the reader a moment to take what is left.
    pub fn finish(&self) {
        let (backlog, changed) = &*self.shared;
        let is_busy = |backlog: &mut Backlog| backlog.is_writing || !backlog.bytes.is_empty();
        changed.wait_while_for(&mut backlog.lock(), is_busy, LAST_CHANCE);
    }

    fn push(&self, bytes: &[u8]) -> usize {
        let (backlog, changed) = &*self.shared;
        let mut backlog = backlog.lock();
        if backlog.bytes.len() < MAX_BYTES {
            backlog.bytes.extend(bytes);
            changed.notify_all();
        } else {
            backlog.dropped += 1;
        }
        bytes.len()
    }
}

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(self.push(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl AsyncWrite for Log {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(Ok(self.push(bytes)))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
