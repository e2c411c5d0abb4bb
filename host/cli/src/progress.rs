//! Telling a person what is going on, on standard error.

use std::fmt::{self, Display};
use std::io::{IsTerminal, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use reprise_host::{Event, EventKind, Outcome};

use crate::Format;
use crate::report::{event_json, event_line};

/// Writes one line, in one piece. A reader that has gone is no error.
pub fn say(line: impl Display) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Writes events. On a terminal, a wait also shows its reason and a countdown.
#[derive(Clone)]
pub struct Progress {
    /// None to write nothing.
    format: Option<Format>,
    /// The line at the bottom of a terminal.
    status: Option<ProgressBar>,
    /// What is being waited for, and until when.
    wait: Arc<Mutex<Option<(String, Instant)>>>,
}

impl Progress {
    pub fn new(format: Format) -> Self {
        let wait = Arc::<Mutex<Option<(String, Instant)>>>::default();
        let shown = wait.clone();
        let countdown = move |_: &ProgressState, line: &mut dyn fmt::Write| {
            let wait = shown.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some((reason, until)) =
                wait.as_ref().filter(|(_, until)| *until > Instant::now())
            {
                let _ = write!(
                    line,
                    "{reason}: next attempt in {:.1} s",
                    (*until - Instant::now()).as_secs_f64()
                );
            }
        };
        let status = (format == Format::Text && std::io::stderr().is_terminal()).then(|| {
            let style =
                ProgressStyle::with_template("{msg}{countdown}").expect("the template is valid");
            ProgressBar::no_length().with_style(style.with_key("countdown", countdown))
        });
        Self { format: Some(format), status, wait }
    }

    pub fn silent() -> Self {
        Self { format: None, status: None, wait: Arc::default() }
    }

    pub fn event(&self, event: &Event) {
        let is_routine = event.outcome == Some(Outcome::Ok) && event.attempt == 1;
        match self.format {
            Some(Format::Json) => say(event_json(event)),
            _ if is_routine
                || (event.kind == EventKind::Wait
                    && event.delay_ms.is_none_or(|delay| delay < 1e3)) => {}
            _ => self.note(event_line(event)),
        }
        let Some(status) = &self.status else { return };
        let delay = event.delay_ms.filter(|_| event.outcome.is_none());
        let until = delay
            .and_then(|ms| Instant::now().checked_add(Duration::try_from_secs_f64(ms / 1e3).ok()?));
        let wait = until.map(|until| (event.reason.to_string(), until));
        let was_waiting =
            std::mem::replace(&mut *self.wait.lock().unwrap_or_else(PoisonError::into_inner), wait)
                .is_some();
        // The line is redrawn only during a wait, so that it does not run into other output.
        if until.is_some() {
            status.enable_steady_tick(Duration::from_millis(100));
        } else if was_waiting {
            status.disable_steady_tick();
            status.force_draw();
        }
    }

    /// Writes an event only as JSON, where there are too many for people to read.
    pub fn event_for_programs(&self, event: &Event) {
        if self.format == Some(Format::Json) {
            say(event_json(event));
        }
    }

    fn line(&self, line: impl Display) {
        match &self.status {
            Some(status) => status.suspend(|| say(line)),
            None => say(line),
        }
    }

    /// Writes a line for people, which JSON output leaves out.
    pub fn note(&self, line: impl Display) {
        if self.format == Some(Format::Text) {
            self.line(line);
        }
    }

    /// Shows how far a long job has come. False if there is no terminal to show it on.
    pub fn show(&self, status: impl FnOnce() -> String) -> bool {
        self.status.as_ref().map(|bar| bar.set_message(status())).is_some()
    }

    pub fn finish(&self) {
        self.status.iter().for_each(ProgressBar::finish_and_clear);
    }
}
