//! A call as its driver knows it: its ids, and any step that it has yet to be told.

use super::call::Call;
use super::exchange::{Exchange, Side};
use super::shared::Shared;
use super::steps;
use crate::{CallId, Step};

pub struct Live {
    pub call: Call,
    pub second: Option<CallId>,
    is_fork_offered: bool,
    /// A step that a shortcut took and could not report, and the id that it is for.
    untold: Option<(Side, Step)>,
}

impl Live {
    pub fn new(call: Call) -> Self {
        Self { call, second: None, is_fork_offered: false, untold: None }
    }

    pub fn cancel(&mut self, _: Side, shared: &mut Shared) -> Step {
        match self.untold.take() {
            Some((_, done @ Step::Done(_))) => done,
            untold => {
                steps::cancel(&mut self.call, !matches!(untold, Some((_, Step::Send(_)))), shared)
            }
        }
    }

    /// Takes a step, and gives what `tell` makes of it, with whether the call is over. If `tell`
    /// makes nothing of it, the step is kept for the next turn.
    pub fn shortcut<T>(
        &mut self,
        side: Side,
        shared: &mut Shared,
        tell: impl FnOnce(&Step, &Call) -> Option<T>,
    ) -> Option<(T, bool)> {
        self.untold.is_none().then_some(())?;
        let step = self.step(side, shared);
        let Some(told) = tell(&step, &self.call).filter(|_| !shared.has_news()) else {
            self.keep(side, step);
            return None;
        };
        Some((told, matches!(step, Step::Done(_))))
    }

    pub fn step(&mut self, side: Side, shared: &mut Shared) -> Step {
        let step = match self.untold.take_if(|(owner, _)| *owner == side) {
            Some((_, step)) => step,
            // Nothing is left of a call whose end the other id has yet to hear.
            None if matches!(self.untold, Some((_, Step::Done(_)))) => Step::Wait(None),
            None => steps::step(&mut self.call, side, shared),
        };
        match step {
            // Whether it may be hedged is known by the time that it is first sent.
            send @ Step::Send(_)
                if !self.is_fork_offered && Exchange::may_hedge(&self.call.request) =>
            {
                (self.is_fork_offered, self.untold) = (true, Some((side, send)));
                Step::Fork
            }
            step => step,
        }
    }

    /// Keeps a step for the next turn, unless asking again would give it afresh.
    fn keep(&mut self, side: Side, step: Step) {
        match step {
            Step::Fork => self.is_fork_offered = false,
            Step::Send(_) | Step::KeepAlive(_) | Step::Deliver(_) | Step::Done(_) => {
                self.untold = Some((side, step));
            }
            _ => {}
        }
    }
}
