//! Discord's REST API.

use super::{Effect, Kind, Operation, Response, Rules, Verdict, baseline, credential};
use crate::hint::{self, Hint};
use crate::key::Key;
use crate::traffic::{Bucket, Haste, Pool, Reach, Reading, Regime, Slope};
use crate::wire::{
    Body, Encoding, Field, Head, Syntax, apply, is_digits, mentions, quote, remove, splice,
    starts_with,
};
use crate::{DelaySource, MINUTE, Millis, Reason, SECOND, Splice};

const REGIME: Regime = Regime {
    // Buckets are as small as one request, and the first reply says how small.
    lane_ramp: Some(Slope { opening: 1.0, doubling: 250.0, ends_at_reply: true }),
    // The published global limit. Large bots have more, so it binds only once it is met.
    pool: Pool::OnceThrottled { per_second: 50 },
    rests: true,
    ..Regime::PLAIN
};
const CALLBACK: Regime = Regime { haste: Haste::Interaction, ..Regime::PLAIN };

/// How long an edge ban that names no time is taken to last.
const EDGE_BAN: Millis = MINUTE;

/// How the token of an interaction begins: `interaction`, in base64.
const INTERACTION_TOKEN: &str = "aW50ZXJhY3Rpb2";

const UNKNOWN_WEBHOOK: &str = "10015";
const INDEX_NOT_READY: &str = "110000";
/// Interaction acknowledged, message crossposted, thread created.
const ALREADY_DONE: [&str; 3] = ["40060", "40033", "160004"];

pub struct Discord;

impl Rules for Discord {
    fn hosts(&self, head: &Head) -> bool {
        head.is_at("discord.com") || head.is_at("discordapp.com")
    }

    /// No other API calls its credential a `Bot`.
    fn resembles(&self, head: &Head) -> bool {
        head.path.starts_with("/api/") && head.headers.says("authorization", "Bot ")
    }

    fn operation(&self, head: &Head) -> Operation {
        let segments = resource(head);
        let token = match segments.as_slice() {
            ["webhooks" | "interactions", _, token, ..] => Some(Key::default().child(token)),
            _ => None,
        };
        let mut operation =
            Operation::by_verb(head, token.unwrap_or_else(|| credential(head)), &REGIME);
        let account = operation.path.account;
        let line = |names: &[&str]| Some(names.iter().fold(account, Key::child));

        // A webhook has no global limit of its own, but its bot's or its address's. A follow-up has none.
        if let ["webhooks", _, token, ..] = segments.as_slice()
            && !token.starts_with(INTERACTION_TOKEN)
        {
            operation.path.pool = operation.path.origin.join(credential(head));
        }

        let is_post = head.is(&["POST"]);
        match segments.as_slice() {
            ["interactions", _, _, "callback"] if is_post => {
                operation.effect = Effect::Idempotent;
                operation.path.regime = &CALLBACK;
            }
            ["channels", channel, "messages"] if is_post => {
                operation.path.line = line(&[channel]);
                (operation.needs_body, operation.wants_nonce) = (true, true);
            }
            ["webhooks", _, _] | ["webhooks", _, _, "slack" | "github"] if is_post => {
                let thread = head.query.split('&').find_map(|pair| pair.strip_prefix("thread_id="));
                operation.path.line = line(&[thread.unwrap_or_default()]);
            }
            ["channels", _, "typing"]
            | ["users", "@me", "channels"]
            | ["channels", _, "messages", "bulk-delete"]
            | ["channels", _, "messages", _, "crosspost" | "threads"]
                if is_post =>
            {
                operation.effect = Effect::Idempotent;
            }
            _ if is_post || operation.effect == Effect::None => {}
            ["channels", _, "messages", "pins", message]
            | ["channels", _, "messages" | "pins", message, ..] => {
                operation.path.line = line(&["message", message]);
            }
            _ => operation.path.line = line(&segments),
        }
        if head.is(&["PATCH"]) {
            // An edit with uploads is safe only if its body lists the attachments to end up with.
            operation.needs_body = Encoding::of(&head.headers) == Encoding::Multipart;
            operation.effect =
                if operation.needs_body { Effect::Creates } else { Effect::Idempotent };
        }

        let route = template(head.method, &segments);
        let major = match segments.as_slice() {
            ["channels" | "guilds" | "webhooks", id, ..] => id,
            _ => "",
        };
        let bucket = Bucket { route: account.child(&route), major: Key::default().child(major) };
        operation.path.lane = bucket.lane();
        operation.path.bucket = Some(bucket);
        operation.route = Some(route);
        operation
    }

    fn read_body(&self, operation: &mut Operation, body: &Body) {
        let payload = body.field("payload_json").map(Field::text);
        let inner = payload.as_deref().map(|payload| Body::from_text(payload, body.whole));
        let message = inner.as_ref().unwrap_or(body);
        let is_edit = operation.route.as_ref().is_some_and(|route| starts_with(route, "PATCH"));
        if !is_edit {
            let has_nonce = message.field("nonce").is_some_and(|nonce| !nonce.text().is_empty());
            let enforced = message.field("enforce_nonce").is_some_and(Field::is_true);
            if has_nonce && enforced {
                operation.effect = Effect::Deduplicated;
            }
            // discord.js writes `enforce_nonce: false` on every message. With no nonce, it says nothing.
            operation.wants_nonce = !has_nonce && !enforced;
        } else {
            let uploads = body.fields.iter().any(|field| field.syntax == Syntax::Opaque);
            if body.whole && (!uploads || message.field("attachments").is_some()) {
                operation.effect = Effect::Idempotent;
            }
        }
    }

    fn stamp(&self, body: &Body, nonce: &str) -> Option<Vec<Splice>> {
        if !body.whole {
            return None;
        }
        if let Some(payload) = body.field("payload_json") {
            let text = payload.text();
            let inner = Body::from_text(&text, true);
            let stamped = apply(&text, inner.object.and_then(|_| self.stamp(&inner, nonce))?);
            return Some(vec![payload.set(&stamped)]);
        }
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

    fn inspects(&self, operation: &Operation, response: &Response) -> bool {
        response.status >= 400 || (response.status == 202 && operation.effect == Effect::None)
    }

    fn classify(
        &self,
        operation: &Operation,
        response: &Response,
        hint: Option<Hint>,
    ) -> Option<Verdict> {
        let code = response.json().get("code").raw;
        let verdict = match response.status {
            202 if code == INDEX_NOT_READY => Verdict::new(Kind::Unprocessed, Reason::NotReady),
            429 if is_edge_ban(response) => Verdict {
                hint: hint.or(Hint::new(EDGE_BAN, DelaySource::EdgeBan)),
                reach: Reach::Origin,
                ..Verdict::new(Kind::Unprocessed, Reason::Banned)
            },
            429 if is_global(response) => Verdict { reach: Reach::Pool, ..Verdict::THROTTLED },
            400 if ALREADY_DONE.contains(&code) => Verdict::REDUNDANT,
            // A deleted webhook is a dead credential, and Discord restricts those who keep using one.
            404 if code == UNKNOWN_WEBHOOK && operation.effect == Effect::Creates => {
                Verdict::new(Kind::Permanent, Reason::Unauthorized)
            }
            _ => baseline::classify(operation, response, hint),
        };
        let offence = matches!(response.status, 401 | 403 | 429)
            && !response.headers.says("x-ratelimit-scope", "shared");
        Some(Verdict { offence, ..verdict })
    }

    fn body_hint(&self, response: &Response) -> Option<Hint> {
        Hint::new(response.json().get("retry_after").number()? * SECOND, DelaySource::Body)
    }

    fn limits(&self, response: &Response) -> Vec<Reading> {
        let reading = || {
            let remaining = response.number("x-ratelimit-remaining")?;
            let reset = match response.number("x-ratelimit-reset-after") {
                Some(seconds) => seconds * SECOND,
                None => {
                    response.number("x-ratelimit-reset")? * SECOND
                        - hint::server_time(response.headers, response.now)
                }
            };
            let bucket =
                response.headers.get("x-ratelimit-bucket").map(|id| Key::default().child(id));
            Some(Reading {
                bucket,
                ..Reading::window(response.number("x-ratelimit-limit"), remaining, reset)
            })
        };
        reading().into_iter().collect()
    }

    fn error_body(&self, _: u16, message: &str, wait: Option<Millis>) -> String {
        let wait = wait.map(|wait| format!(r#","retry_after":{},"global":false"#, wait / SECOND));
        format!(r#"{{"message":{},"code":0{}}}"#, quote(message), wait.unwrap_or_default())
    }

    /// discord.py takes a 429 without `Via` for a ban.
    fn throttle_headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("via", "1.1 reprise")]
    }
}

/// The path's segments after `/api/v10`, or after whatever a gateway has made of that.
fn resource<'a>(head: &Head<'a>) -> Vec<&'a str> {
    let decode = |segment| match segment {
        "%40me" => "@me",
        "%40original" => "@original",
        other => other,
    };
    let mut segments: Vec<_> = head.segments().map(decode).collect();
    let is_version = |segment: &&str| segment.strip_prefix('v').is_some_and(is_digits);
    let api = segments.iter().position(|segment| *segment == "api" || is_version(segment));
    let after_api = api.map_or(0, |at| at + 1);
    segments.drain(..after_api + usize::from(segments.get(after_api).is_some_and(is_version)));
    segments
}

fn template(method: &str, segments: &[&str]) -> String {
    let mut route = String::with_capacity(64);
    route.extend([method, " "]);
    let mut before = ["", ""];
    for &segment in segments {
        let is_word = segment.len() <= 32
            && segment.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'-' | b'@'));
        let shown = match before {
            ["webhooks" | "interactions", _] => "{token}",
            [_, "reactions"] => "{emoji}",
            [_, "invites" | "templates"] => "{code}",
            _ if is_word => segment,
            _ => "{id}",
        };
        route.extend(["/", shown]);
        before = [before[1], segment];
    }
    route
}

/// Whether a 429 came from the edge in front of the API, which bans whole addresses.
fn is_edge_ban(response: &Response) -> bool {
    let json = response.json();
    if json.is_object() {
        return !json.get("retry_after").is_set()
            && mentions(&json.get("message").text(), "being blocked");
    }
    // An empty body, or one that was not read, is judged by whether the API's headers are there.
    let own = ["retry-after", "x-ratelimit-scope", "x-ratelimit-reset-after"];
    let from_api = own.iter().any(|name| response.headers.get(name).is_some());
    !response.body.is_empty() || !from_api
}

fn is_global(response: &Response) -> bool {
    response.json().get("global").is_set()
        || response.headers.says("x-ratelimit-global", "true")
        || response.headers.says("x-ratelimit-scope", "global")
}
