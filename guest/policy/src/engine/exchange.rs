//! A call's attempts: the slots that they run in, and starting them.
//!
//! Attempts run in slots, one for each id that the host drives. The second slot is only
//! used by a hedge. Of the two, the lead is the one that makes the next ordinary attempt.

use super::attempt::{self, Attempt};
use super::end::{InHand, Kept};
use super::hedge::Race;
use super::log::Log;
use super::request::Request;
use super::response::{BYTES_PER_SECOND, Filler};
use super::shared::Shared;
use super::targets::{Choice, Targets};
use crate::profile::{Effect, Operation};
use crate::settings::{Hedge, Mode, Retry};
use crate::traffic::{Permit, Terms};
use crate::{Event, EventKind, Millis, Reason, SECOND};

/// Which of a call's ids is asking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Side {
    #[default]
    First,
    Second,
}

impl Side {
    pub fn other(self) -> Self {
        if self == Self::First { Self::Second } else { Self::First }
    }
}

#[derive(Default)]
pub struct Slot {
    pub attempt: Option<Box<Attempt>>,
    /// What the host has under this id, and from which target.
    pub in_hand: InHand,
    pub target: Option<usize>,
    /// The last response that failed, if anyone may want it, and whether it takes the place of the host's.
    pub kept: Option<Box<(Kept, bool)>>,
}

/// What the parts of a call work with.
pub struct Context<'a> {
    pub request: &'a Request,
    pub log: &'a mut Log,
    pub shared: &'a mut Shared,
    /// Its rank among waiting calls, and whether it yields to others.
    pub rank: (u64, bool),
}

pub struct Exchange {
    pub targets: Targets,
    slots: (Slot, Slot),
    pub lead: Side,
    /// Attempts that count towards the cap, and requests of any kind.
    pub spent: u32,
    pub sent: u32,
    /// When the first attempt that may have been processed was sent.
    pub doubt_since: Option<Millis>,
    pub race: Option<Race>,
    pub has_hedged: bool,
    pub is_rewritten: bool,
    /// Whether it has made a request that the SDK above knows nothing of, and so must do all the retrying.
    pub has_taken_over: bool,
    /// What the caller's body has been begun with, to keep it alive.
    pub filler: Option<Filler>,
}

impl Exchange {
    pub fn new() -> Self {
        Self {
            targets: Targets::new(Vec::new()),
            slots: Default::default(),
            lead: Side::First,
            spent: 0,
            sent: 0,
            doubt_since: None,
            race: None,
            has_hedged: false,
            is_rewritten: false,
            has_taken_over: false,
            filler: None,
        }
    }

    pub fn slot(&self, side: Side) -> &Slot {
        if side == Side::First { &self.slots.0 } else { &self.slots.1 }
    }

    /// The attempt in a slot, and the operation that judges it.
    pub fn attempt<'a>(
        &'a mut self,
        side: Side,
        request: &'a Request,
    ) -> Option<(&'a mut Attempt, &'a Operation)> {
        let slot = if side == Side::First { &mut self.slots.0 } else { &mut self.slots.1 };
        let attempt = slot.attempt.as_deref_mut()?;
        let operation = self.targets.operation(attempt.terms.target, request);
        Some((attempt, operation))
    }

    pub fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.slots.0.attempt.as_deref().into_iter().chain(self.slots.1.attempt.as_deref())
    }

    pub fn is_first_try(&self) -> bool {
        self.sent == 1 && self.doubt_since.is_none()
    }

    pub fn may_hedge(request: &Request) -> bool {
        request.settings.hedge != Hedge::Never
            && matches!(request.operation.effect, Effect::None)
            && request.operation.long_poll == 0.0
            && request.upload.is_complete
            && request.options.key.is_none()
    }

    /// Whether the SDK above does the retrying.
    pub fn sdk_retries(&self, request: &Request) -> bool {
        let is_left_to_it = match request.settings.mode {
            Mode::Auto => request.operation.sdk_retry_count.is_some(),
            Mode::Sdk => request.operation.profile.is_model(),
            Mode::Own => false,
        };
        is_left_to_it && !self.has_taken_over && self.targets.len() == 1
    }

    pub fn event(&self, side: Side, kind: EventKind, reason: Reason, cx: &Context) -> Event {
        let slot = self.slot(side);
        let detour = slot.target.and_then(|at| self.targets.detour(at));
        let event = cx.request.event(kind, reason);
        Event {
            attempt: self.spent,
            status: slot.attempt.as_ref().map_or(slot.in_hand.status(), |it| it.status()),
            target: detour.map(|detour| detour.name.clone()),
            model: detour.and_then(|detour| detour.operation.model.clone()).or(event.model),
            rule: cx.log.rule.as_ref().map(ToString::to_string),
            ..event
        }
    }

    /// Asks for room for the lead's next attempt.
    pub fn admit(&mut self, cx: &mut Context) -> Choice {
        let settings = self.settings(cx.request);
        let (terms, last) = (self.terms(&settings, cx), self.slot(self.lead).target);
        self.targets.admit(cx.request, &terms, last, cx.shared)
    }

    /// Starts an attempt with the room that was given, and says what to send.
    pub fn send(
        &mut self,
        side: Side,
        at: usize,
        permit: Permit,
        cx: &mut Context,
    ) -> crate::Attempt {
        let (request, now) = (cx.request, cx.shared.now);
        let (settings, operation) = (&request.settings, &request.operation);
        let upload = (request.upload.expected_size() as usize / BYTES_PER_SECOND) as f64 * SECOND;
        let terms = attempt::Terms {
            target: at,
            sent_at: now,
            reply_due: now + upload + settings.attempt_timeout + operation.long_poll,
            content_due: now + upload + settings.first_content_timeout(),
            is_kept: request.options.key.is_some() || cx.shared.edits.is_awaited(request.id),
            is_head: request.is_head(),
            speaks_for_account: self.targets.detour(at).is_none_or(|detour| !detour.has_account),
        };
        let head_due = terms.reply_due.min(request.deadline());
        let head_due =
            if operation.is_streaming { head_due.min(terms.content_due) } else { head_due };
        // The longest that every host's timer can count.
        let timeout_ms = (head_due - now - 1e-3).ceil().clamp(1.0, i32::MAX.into()) as u32;
        let mut edits = crate::Attempt { timeout_ms, ..request.edits() };
        self.targets.detour(at).into_iter().for_each(|detour| detour.edit(request, &mut edits));
        if self.filler.is_some() {
            // Its body will continue one that has begun as plain text.
            edits.set_headers.push(("accept-encoding".into(), "identity".into()));
        }

        if side == self.lead && Self::may_hedge(request) {
            let kind = [&operation.route, &operation.model].into_iter().flatten();
            let kind = kind.fold(operation.demand.credential, |key, name| key.child(name));
            self.race = cx.shared.hedges.enter(kind, now);
            cx.shared.wake(request.id);
        }
        (self.spent, self.sent) = (self.spent + 1, self.sent + 1);
        (cx.log.announced, cx.log.rule) = (None, None);
        let attempt = Some(Box::new(Attempt::new(terms, permit)));
        *self.slot_mut(side) = Slot { attempt, target: Some(at), ..Slot::default() };
        edits
    }

    /// Undoes [`send`](Self::send), for an attempt that the host was never told to make.
    pub fn take_back(&mut self, side: Side, shared: &mut Shared) {
        if let Some(attempt) = self.slot_mut(side).attempt.take() {
            (self.spent, self.sent) = (self.spent.saturating_sub(1), self.sent.saturating_sub(1));
            attempt.close(&mut shared.traffic, shared.now);
        }
    }

    /// Frees all that its attempts hold.
    pub fn close(&mut self, shared: &mut Shared) {
        self.leave_race(false, shared);
        self.targets.withdraw(&[], shared);
        for slot in [&mut self.slots.0, &mut self.slots.1] {
            slot.attempt
                .take()
                .into_iter()
                .for_each(|it| it.close(&mut shared.traffic, shared.now));
        }
    }

    pub fn slot_mut(&mut self, side: Side) -> &mut Slot {
        if side == Side::First { &mut self.slots.0 } else { &mut self.slots.1 }
    }

    /// The call's settings, with an attempt for each target.
    pub fn settings(&self, request: &Request) -> Retry {
        Retry { attempts: request.settings.attempts.max(self.targets.len()), ..request.settings }
    }

    /// The attempts that count towards the cap, an SDK's earlier ones included.
    pub fn counted(&self, request: &Request) -> u32 {
        let is_own = request.settings.mode == Mode::Own || self.targets.len() > 1;
        self.spent
            .saturating_add(request.operation.sdk_retry_count.filter(|_| !is_own).unwrap_or(0))
    }

    pub fn terms<'a>(&self, settings: &'a Retry, cx: &Context) -> Terms<'a> {
        Terms {
            call: cx.request.id,
            seq: cx.rank.0,
            is_bulk: cx.rank.1,
            settings,
            entered: cx.request.entered,
            deadline: cx.request.deadline(),
            not_before: 0.0,
            attempts: self.counted(cx.request).min(settings.attempts.saturating_sub(1)),
            is_safe: !matches!(cx.request.operation.effect, Effect::Creates),
        }
    }

    pub fn leave_race(&mut self, has_content: bool, shared: &mut Shared) {
        self.race
            .take()
            .into_iter()
            .for_each(|it| shared.hedges.leave(it, has_content, shared.now));
    }
}
