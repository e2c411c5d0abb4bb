//! What a call has to tell: its events, and how long it has waited for what.

use crate::profile::Rule;
use crate::{Event, Millis, Reason};

#[derive(Default)]
pub struct Log {
    pub events: Vec<Event>,
    /// The rule that judged the last attempt.
    pub rule: Option<Rule>,
    /// What the call last said that it was waiting for.
    pub announced: Option<Reason>,
    /// What it is waiting for now, and since when.
    waiting: Option<(Reason, Millis)>,
    waited: Vec<(Reason, Millis)>,
}

impl Log {
    pub fn waiting_for(&self) -> Option<Reason> {
        self.waiting.map(|(reason, _)| reason)
    }

    pub fn start_waiting(&mut self, reason: Reason, now: Millis) {
        self.stop_waiting(now);
        self.waiting = Some((reason, now));
    }

    pub fn stop_waiting(&mut self, now: Millis) {
        let Some((reason, since)) = self.waiting.take().filter(|&(_, since)| now > since) else {
            return;
        };
        match self.waited.iter_mut().find(|(earlier, _)| *earlier == reason) {
            Some((_, total)) => *total += now - since,
            None => self.waited.push((reason, now - since)),
        }
    }

    pub fn take_waited(&mut self) -> Vec<(Reason, Millis)> {
        std::mem::take(&mut self.waited)
    }
}
