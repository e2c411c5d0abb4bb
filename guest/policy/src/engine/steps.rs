//! Moving a call from phase to phase, until it needs something of its host.

use std::sync::Arc;

use super::call::{Call, Phase};
use super::conclude::conclude;
use super::decide::{self, Move};
use super::edits::Fate;
use super::end::End;
use super::exchange::Side;
use super::intake::{self, Intake, Need};
use super::keyed::Keyed;
use super::order::Place;
use super::reader::{MOST_TEXT, Reader};
use super::request::Request;
use super::shared::Shared;
use super::targets::Targets;
use super::{admission, delivery};
use crate::settings::Client;
use crate::wire::{Body, Encoding, Headers};
use crate::{CallId, ClientId, EventKind, Flow, Outcome, Reason, Step};

/// Makes a call, and gives it its place. `body` is the text and size of one that is complete.
pub fn open(
    id: CallId,
    client: (ClientId, Arc<Client>),
    head: [String; 3],
    body: Option<(String, u32)>,
    shared: &mut Shared,
) -> Call {
    let plain = body.as_ref().filter(|(text, size)| {
        text.len() == *size as usize && Encoding::of(&Headers::parse(&head[2])) == Encoding::Text
    });
    let fields = plain.map(|(text, size)| (Body::from_text(text, true), *size));
    let seen = fields.as_ref().map(|(fields, size)| (fields, *size));
    let (mut request, mistake) = Request::new(id, client, head, seen, shared.now);
    let (is_bulk, credential) = (request.options.is_bulk, request.operation.demand.credential);
    let mut place = Place::new(id, shared.count_in(), is_bulk, credential);
    let need = match (mistake, seen) {
        (Some(message), _) => {
            let end = End::new(Outcome::Rejected, Reason::InvalidRequest);
            Some(Need::End(end.saying(&request.operation.profile, 400, &message)))
        }
        (None, Some((fields, _))) => Some(intake::prepare(&mut request, Some(fields), shared)),
        (None, None) => None,
    };
    let mut intake = Intake::default();
    if need.is_none() {
        body.into_iter().for_each(|(text, size)| intake.arrive(&mut request, text, size, true));
        if request.operation.may_join_order {
            shared.order.reserve(&mut place);
        } else {
            shared.order.settle(&mut place, request.operation.order, &mut shared.traffic.wake);
        }
    }
    let mut call = Call::new(request, place, Phase::Intake(intake));
    need.into_iter().for_each(|need| _ = meet(&mut call, need, shared));
    call
}

/// Moves the call on until it needs something of its host.
pub fn step(call: &mut Call, side: Side, shared: &mut Shared) -> Step {
    let is_lead = side == call.exchange.lead;
    let was_waiting = call.is_waiting && is_lead;
    if is_lead {
        call.set_waiting(None, shared);
    }
    loop {
        let step = match std::mem::replace(&mut call.phase, Phase::Active) {
            Phase::Active => advance(call, side, was_waiting, shared),
            Phase::Ending(end) => Some(conclude(call, side, *end, shared)),
            // Only an attempt can be made by the other id.
            phase if side != call.exchange.lead => {
                call.phase = phase;
                Some(Step::Wait(None))
            }
            Phase::Intake(mut intake) => {
                let need = intake.advance(&mut call.request, &mut call.place, was_waiting, shared);
                call.phase = Phase::Intake(intake);
                meet(call, need, shared)
            }
            Phase::Recording(attempt) => admission::record(call, attempt, shared),
            Phase::Reading { reader, is_rewrite } => read(call, reader, is_rewrite, shared),
            Phase::Superseded => follow_later_edit(call, shared),
            Phase::Delivered => delivery::watch(call, shared),
        };
        if let Some(step) = step {
            return step;
        }
    }
}

/// `is_told` is false if the host never heard of the attempt that was started last.
pub fn cancel(call: &mut Call, is_told: bool, shared: &mut Shared) -> Step {
    let (side, now) = (call.exchange.lead, shared.now);
    call.set_waiting(None, shared);
    match std::mem::replace(&mut call.phase, Phase::Active) {
        Phase::Ending(end) => return conclude(call, side, *end, shared),
        Phase::Delivered => return delivery::drop_body(call, shared),
        Phase::Recording(_) => call.exchange.take_back(side, shared),
        Phase::Reading { reader, is_rewrite: false } if reader.step().is_none() => {
            read(call, reader, false, shared);
        }
        _ if !is_told => call.exchange.take_back(side, shared),
        _ => {}
    }
    // A hint holds the other calls, whether or not this one stays to hear it all.
    if let Some((attempt, operation)) = call.exchange.attempt(side, &call.request) {
        let error = attempt.incoming.as_mut().filter(|incoming| incoming.status >= 400);
        error.into_iter().for_each(|error| error.push("", Flow::Cut, None));
        attempt.judge(operation, f64::INFINITY, &mut shared.traffic, now);
    }
    let doubtful = call.exchange.attempts().find(|attempt| attempt.may_have_worked());
    let sent_at = doubtful.map(|attempt| attempt.terms.sent_at);
    call.exchange.doubt_since = call.exchange.doubt_since.or(sent_at);
    if sent_at.is_some() && call.request.is_effect_unsettled() {
        // The host may never come back, so nothing that others need is kept meanwhile.
        call.exchange.close(shared);
        call.leave_line(Fate::InDoubt, shared);
        start_reading(call, false);
        if let Some(step) = call.reader().and_then(|reader| reader.step()) {
            return step;
        }
    }
    conclude(call, side, End::exhausted(Reason::Cancelled), shared)
}

fn meet(call: &mut Call, need: Need, shared: &mut Shared) -> Option<Step> {
    let detours = match need {
        Need::Step(step) => return Some(step),
        Need::Memory => return call.wait(f64::INFINITY, Some(Reason::Memory), false, shared),
        Need::End(end) => return call.finish(end),
        Need::Ready(detours) => detours,
    };
    let request = &mut call.request;
    if !detours.is_empty() {
        call.exchange.targets = Targets::new(detours);
    }
    shared.trim_memory(request.client_id, &call.place, request.upload.size);
    shared.order.settle(&mut call.place, request.operation.order, &mut shared.traffic.wake);
    if let Some(fields) = request.operation.overwrites.take() {
        shared.edits.add(&call.place, fields);
    }
    call.keyed = Keyed::new(request);
    call.phase = Phase::Active;
    if call.keyed.is_none() { admission::take_up_resumed(call) } else { None }
}

fn advance(call: &mut Call, side: Side, was_waiting: bool, shared: &mut Shared) -> Option<Step> {
    match call.with(shared, |exchange, cx| decide::advance(exchange, side, cx)) {
        Move::Step(step) => Some(step),
        Move::Queue => admission::queue(call, was_waiting, shared),
        Move::ReadBody => start_reading(call, false),
        Move::Rewrite => start_reading(call, true),
        Move::Deliver => delivery::deliver(call, shared),
        Move::End(end) => call.finish(end),
    }
}

fn start_reading(call: &mut Call, is_rewrite: bool) -> Option<Step> {
    let reader = Reader::fields(&call.request.head().headers, call.request.upload.size, MOST_TEXT);
    call.phase = Phase::Reading { reader: Box::new(reader), is_rewrite };
    None
}

fn read(
    call: &mut Call,
    reader: Box<Reader>,
    is_rewrite: bool,
    shared: &mut Shared,
) -> Option<Step> {
    if let Some(step) = reader.step() {
        call.phase = Phase::Reading { reader, is_rewrite };
        return Some(step);
    }
    let view = reader.into_view();
    let body = view.body(&call.request);
    if !is_rewrite {
        call.request.settle_effect(&body);
        return None;
    }
    let Some(reason) = call.request.rewrite(&body) else {
        return call.finish(End::new(Outcome::Rejected, Reason::Markup));
    };
    call.tell(EventKind::Fallback, reason, Some(0.0), shared);
    call.exchange.spent = call.exchange.spent.saturating_sub(1);
    None
}

fn follow_later_edit(call: &mut Call, shared: &mut Shared) -> Option<Step> {
    match shared.edits.take_fate(call.request.id) {
        Some(Fate::Applied(kept)) => {
            call.finish(End::new(Outcome::Ok, Reason::Superseded).with(kept))
        }
        Some(Fate::InDoubt) => call.finish(End::new(Outcome::Unknown, Reason::Superseded)),
        Some(Fate::NotApplied) => None,
        None if shared.now >= call.request.deadline() => {
            call.finish(End::exhausted(Reason::Deadline))
        }
        None => {
            call.phase = Phase::Superseded;
            Some(call.sleep(f64::INFINITY, Reason::InLine, shared))
        }
    }
}
