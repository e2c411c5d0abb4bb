//! `discord-nonce`: Discord drops a message whose enforced nonce it has seen lately.

use crate::profile::{Dedupe, Effect, Operation};
use crate::wire::{Body, Field, apply, quote, remove, splice};
use crate::{Millis, Splice};

/// Notes whether the caller enforces a nonce of its own, or leaves room for ours.
#[inline(never)]
pub fn read_nonce(operation: &mut Operation, body: &Body, life: Millis) {
    let payload = body.field("payload_json").map(Field::text);
    let inner = payload.as_deref().map(|payload| Body::from_text(payload, body.whole));
    let message = inner.as_ref().unwrap_or(body);
    let nonce = message.field("nonce").map(Field::text).filter(|nonce| !nonce.is_empty());
    // discord.js writes `enforce_nonce: false` on every message. With no nonce, it says nothing.
    match (nonce, message.field("enforce_nonce").is_some_and(Field::is_true)) {
        (Some(nonce), true) => {
            operation.effect = Effect::Deduplicated { life };
            operation.dedupe_id = Some(operation.demand.credential.child(&*nonce));
        }
        (None, false) => operation.dedupe = Some(Dedupe::Nonce { life }),
        _ => {}
    }
}

/// The edits that put `nonce` into a message and enforce it.
pub fn stamp(body: &Body, nonce: &str) -> Option<Vec<Splice>> {
    if !body.whole {
        return None;
    }
    let Some(payload) = body.field("payload_json") else { return stamp_fields(body, nonce) };
    let text = payload.text();
    let inner = Body::from_text(&text, true);
    let stamped = apply(&text, inner.object.and_then(|_| stamp_fields(&inner, nonce))?);
    Some(vec![payload.set(&stamped)])
}

fn stamp_fields(body: &Body, nonce: &str) -> Option<Vec<Splice>> {
    let is_ours = |field: &Field| field.name == "nonce" || field.name == "enforce_nonce";
    let (at, text) = if let Some(object) = body.object {
        let comma = if body.fields.iter().all(is_ours) { "" } else { "," };
        let at = object.is_whole_object().then_some(object.at + 1)?;
        (at, format!(r#""nonce":{},"enforce_nonce":true{comma}"#, quote(nonce)))
    } else if let Some((delimiter, at)) = body.delimiter {
        let part = |name, value| {
            format!(
                "{delimiter}\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n"
            )
        };
        (at, part("nonce", nonce) + &part("enforce_nonce", "true"))
    } else {
        // Any text at all parses as a form.
        body.field("content")?;
        (0, format!("nonce={nonce}&enforce_nonce=true&"))
    };
    Some([vec![splice(at..at, text)], remove(&body.fields, is_ours)].concat())
}
