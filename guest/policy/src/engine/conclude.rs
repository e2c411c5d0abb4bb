//! Ending a call: settling its outcome, freeing all that it holds, and telling whoever waits on it.

use super::call::{Call, Phase};
use super::edits::Fate;
use super::end::{Circumstances, End};
use super::exchange::Side;
use super::response::Filler;
use super::retry;
use super::shared::Shared;
use crate::profile::Effect;
use crate::{Conclusion, Event, EventKind, Outcome, Reason, Step};

/// `end` is how it would end if none of its attempts were in doubt.
pub fn conclude(call: &mut Call, side: Side, mut end: End, shared: &mut Shared) -> Step {
    let (now, doubt_since) = (shared.now, call.exchange.doubt_since);
    let is_delivered = matches!(call.phase, Phase::Delivered);
    let asked = end.wait.unwrap_or(0.0);
    let slot = call.exchange.slot(side);
    let has_effect = !matches!(call.request.operation.effect, Effect::None);
    if end.outcome != Outcome::Ok && doubt_since.is_some() && has_effect {
        // An SDK may repeat only what we would have repeated ourselves.
        let sdk_may_retry =
            end.sdk_may_retry && retry::ground(&call.request, doubt_since, now).is_some();
        end = End { sdk_may_retry, ..End::new(Outcome::Unknown, end.reason) };
    } else if let Some((restated, true)) = slot.kept.as_deref().filter(|_| !end.is_from_elsewhere) {
        end.reply.get_or_insert_with(|| restated.clone());
    }
    let is_wanted = call.keyed.is_some() || shared.edits.is_awaited(call.request.id);
    let response = is_wanted.then(|| {
        let success = slot.attempt.as_ref().filter(|_| end.outcome == Outcome::Ok);
        let failure =
            slot.kept.as_ref().filter(|_| !end.is_from_elsewhere).map(|kept| kept.0.clone());
        end.reply.clone().or_else(|| success?.kept()).or(failure)
    });
    let (response, in_hand, target) =
        (response.flatten(), slot.in_hand, end.target.or(slot.target));

    let is_untouched =
        end.outcome == Outcome::Ok && end.reply.is_none() && call.exchange.is_first_try();
    if !(is_untouched && call.is_quiet && call.log.events.is_empty()) {
        let event = call.with(shared, |it, cx| it.event(side, EventKind::Outcome, end.reason, cx));
        let waited_ms = call.log.take_waited();
        call.log.events.push(Event {
            delay_ms: end.wait,
            delay_source: end.source,
            outcome: Some(end.outcome),
            waited_ms,
            ..event
        });
    }
    call.exchange.close(shared);
    let fate = match (end.outcome, &response) {
        // An answer from a record says nothing of what the message holds now.
        (Outcome::Ok, Some(kept)) if call.exchange.sent > 0 || end.reason == Reason::Superseded => {
            Fate::Applied(kept.clone())
        }
        (_, Some(kept)) if end.is_redundant => Fate::Applied(kept.clone()),
        (Outcome::Unknown, _) => Fate::InDoubt,
        _ => Fate::NotApplied,
    };
    call.leave_line(fate, shared);
    let keyed = call.keyed.as_mut();
    let swap = keyed.and_then(|it| it.close(&call.request, &end, (doubt_since, response), shared));

    let (operation, attempts) = (&call.request.operation, call.exchange.spent);
    let filler = call.exchange.filler.filter(|_| !is_delivered && end.outcome != Outcome::Ok);
    let last_words = filler.map(|filler| {
        let message = format!("reprise: {} ({})", end.outcome, end.reason);
        match filler {
            Filler::Comment => operation.stream_error(&message),
            Filler::Space => operation.profile.error_body(502, &message, None),
        }
    });
    let mut conclusion = match (is_untouched, is_delivered) {
        (true, _) => end.bare(attempts),
        (_, true) => Conclusion { headers: end.headers(attempts), ..end.bare(attempts) },
        _ => end.word(&Circumstances {
            profile: &operation.profile,
            in_hand,
            attempts,
            owed: asked.max(call.exchange.targets.owed(&call.request, shared)),
            under_sdk: operation.sdk_retry_count.is_some(),
            sdk_retries: call.exchange.sdk_retries(&call.request),
        }),
    };
    conclusion.headers.extend(call.target_header(target));
    Step::Done(Conclusion { last_words, swap, ..conclusion })
}
