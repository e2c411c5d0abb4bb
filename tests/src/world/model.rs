//! Fake OpenAI and Anthropic: limits on requests and tokens, and streams.

use std::time::{Duration, SystemTime};

use reprise_cli::case::{Chunk, Reply, Seen};
use serde_json::{Map, Value, json};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::{Api, Candour, Delivery, Limit, State, reply};

/// What a request costs the fake. It is not the figure that the policy assumes.
pub const BYTES_PER_TOKEN: f64 = 3.0;

pub struct Models;

impl Api for Models {
    fn address(&self, seen: &Seen) -> (String, String) {
        let prompt =
            seen.fields.get("messages").and_then(|messages| messages[0]["content"].as_str());
        (seen.text("model").unwrap_or_default(), prompt.unwrap_or_default().trim_end().into())
    }

    fn process(&self, state: &mut State, seen: &Seen, delivery: Delivery) -> Reply {
        let (is_anthropic, model, now) =
            (seen.path.ends_with("/messages"), delivery.chat.clone(), seen.at_ms);
        let tokens = (seen.body.len() as f64 / BYTES_PER_TOKEN).ceil();
        let token_name = if is_anthropic { "input-tokens" } else { "tokens" };
        let real =
            [("requests", state.spec.limit, 1.0), (token_name, state.spec.token_limit, tokens)];
        let stated = real.map(|(name, limit, cost)| match (state.spec.headers, limit) {
            (Candour::Flatter, Some(Limit::Bucket { per_second, .. })) => (
                format!("{model} stated {name}"),
                Some(Limit::Bucket { per_second, burst: per_second * 60.0 }),
                cost,
            ),
            _ => (format!("{model} {name}"), limit, cost),
        });
        let full = state
            .charge(&real.map(|(name, limit, cost)| (format!("{model} {name}"), limit, cost)), now);
        if full.is_none() && state.spec.headers == Candour::Flatter {
            state.charge(&stated, now);
        }

        let candour = state.spec.headers;
        let mut headers = Map::new();
        // The server's clock is not ours, and its dates have no fractions.
        let clock = SystemTime::UNIX_EPOCH
            + Duration::from_secs(1_700_000_000)
            + Duration::from_secs_f64(now / 1e3);
        headers.insert("date".into(), httpdate::fmt_http_date(clock).into());
        for ((name, ..), (meter, limit, _)) in
            real.into_iter().zip(stated).filter(|_| candour != Candour::Silent)
        {
            let Some(meter) = state.meter(meter, limit, now) else { continue };
            let boast = if candour == Candour::Inflate { 2.0 } else { 1.0 };
            let (limit, remaining) =
                (json!((meter.stated() * boast) as u64), json!(meter.left as u64));
            let reset = (meter.time_to_full() / boast).ceil();
            if is_anthropic {
                let full_at =
                    OffsetDateTime::from(clock + Duration::from_millis(reset as u64 + 999))
                        .truncate_to_second();
                let stated = [
                    ("limit", limit),
                    ("remaining", remaining),
                    ("reset", full_at.format(&Rfc3339).ok().into()),
                ];
                headers
                    .extend(stated.map(|(part, value)| {
                        (format!("anthropic-ratelimit-{name}-{part}"), value)
                    }));
            } else {
                let stated = [
                    ("limit", limit),
                    ("remaining", remaining),
                    ("reset", format!("{reset}ms").into()),
                ];
                headers.extend(
                    stated.map(|(part, value)| (format!("x-ratelimit-{part}-{name}"), value)),
                );
            }
        }

        if let Some((_, wait)) = full {
            if candour != Candour::Silent {
                let (name, unit) =
                    if is_anthropic { ("retry-after", 1e3) } else { ("retry-after-ms", 1.0) };
                headers.insert(name.into(), ((wait / unit).ceil() as u64).into());
                state.hint_ms = Some((wait / unit).ceil() * unit);
            }
            let error = json!({ "type": "rate_limit_error", "code": "rate_limit_exceeded", "message": "Rate limit reached." });
            return reply(429, headers, &json!({ "type": "error", "error": error }));
        }
        let id = state.deliver(delivery).to_string();
        let (whole, events) =
            if is_anthropic { anthropic(&id, &model) } else { openai(&id, &model) };
        if seen.fields.get("stream") != Some(&json!(true)) {
            return reply(200, headers, &whole);
        }
        headers.insert("content-type".into(), "text/event-stream".into());
        let chunks = events
            .into_iter()
            .map(|body| Chunk { after_ms: state.spec.latency_ms, body })
            .collect();
        Reply { chunks, ..reply(200, headers, &json!(null)) }
    }
}

const WORDS: [&str; 3] = ["Hello", " from", " reprise"];

fn openai(id: &str, model: &str) -> (Value, Vec<String>) {
    let wrap = |object, choice| json!({ "id": id, "object": object, "created": 1, "model": model, "choices": [choice] });
    let event = |delta, finish: Option<&str>| {
        format!(
            "data: {}\n\n",
            wrap(
                "chat.completion.chunk",
                json!({ "index": 0, "delta": delta, "finish_reason": finish })
            )
        )
    };
    let mut events = vec![event(json!({ "role": "assistant", "content": "" }), None)];
    events.extend(WORDS.map(|word| event(json!({ "content": word }), None)));
    events.push(event(json!({}), Some("stop")) + "data: [DONE]\n\n");
    let message = json!({ "role": "assistant", "content": WORDS.concat() });
    (
        wrap("chat.completion", json!({ "index": 0, "message": message, "finish_reason": "stop" })),
        events,
    )
}

fn anthropic(id: &str, model: &str) -> (Value, Vec<String>) {
    let usage = json!({ "input_tokens": 1, "output_tokens": 3 });
    let message = |content, stop: Option<&str>| json!({ "id": id, "type": "message", "role": "assistant", "model": model, "content": content, "stop_reason": stop, "stop_sequence": null, "usage": usage });
    let mut events = vec![
        json!({ "type": "message_start", "message": message(json!([]), None) }),
        json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "" } }),
    ];
    events.extend(WORDS.map(|word| json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": word } })));
    events.extend([
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn", "stop_sequence": null }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]);
    let events = events.iter().map(|event| {
        format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default())
    });
    (
        message(json!([{ "type": "text", "text": WORDS.concat() }]), Some("end_turn")),
        events.collect(),
    )
}
