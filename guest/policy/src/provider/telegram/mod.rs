//! Telegram's Bot API. Every method takes any verb, and nothing is deduplicated.

mod fallback;
mod html;
mod markdown;

pub use fallback::plain_text;

use super::{Effect, Kind, Operation, Response, Rules, Verdict};
use crate::hint::{self, Hint};
use crate::key::Key;
use crate::traffic::{Haste, Pool, Published, Regime};
use crate::wire::{Body, Field, Head, Json, is_digits, mentions, quote};
use crate::{DelaySource, Flow, MINUTE, Millis, Reason, SECOND};

const OTHER: Regime = Regime { rests: true, ..Regime::PLAIN };
const PROMPT: Regime = Regime { haste: Haste::OwnHints, ..OTHER };
/// The published limits: a message a second in a chat, 20 a minute in a group, 30 a second in all.
const CHAT: Regime =
    Regime { published: Some(Published { interval: SECOND, burst: 1.0 }), ..OTHER };
const GROUP: Regime =
    Regime { published: Some(Published { interval: MINUTE / 20.0, burst: 20.0 }), ..OTHER };
const CHAT_SEND: Regime = Regime { pool: Pool::Always { per_second: 30 }, ..CHAT };
const GROUP_SEND: Regime = Regime { pool: CHAT_SEND.pool, ..GROUP };

/// The server cuts a longer long poll short, but a self-hosted one need not.
const LONGEST_POLL: Millis = 60.0 * MINUTE;

/// The methods that send several messages.
const ALBUMS: [&str; 3] = ["sendMediaGroup", "copyMessages", "forwardMessages"];

pub struct Telegram;

/// What a method does, which decides its line and whose flood waits hold it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Send,
    Edit,
    Action,
    /// Another write to one message.
    Touch,
    /// A change to a chat's pinned messages.
    Pin,
    Updates,
    Answer,
    Other,
}

impl Rules for Telegram {
    fn hosts(&self, head: &Head) -> bool {
        head.is_at("api.telegram.org")
    }

    fn resembles(&self, head: &Head) -> bool {
        head.segments().any(is_token)
    }

    fn operation(&self, head: &Head) -> Operation {
        let start = head
            .segments()
            .position(is_token)
            .or_else(|| head.segments().position(|segment| segment.starts_with("bot")));
        let mut segments = head.segments().skip(start.unwrap_or(0));
        let token = start.and_then(|_| segments.next()).unwrap_or_default();
        let mut operation = Operation::by_verb(head, Key::default().child(token), &OTHER);
        if start.and_then(|start| head.segments().nth(start.checked_sub(1)?)) == Some("file") {
            operation.route = Some("file".into());
            return operation;
        }
        let method = segments.find(|&segment| segment != "test");
        operation.route = method.map(route);
        (operation.effect, operation.removes) = (Effect::Creates, false);
        operation.needs_body = true;
        operation.may_join_line = method.is_none_or(|method| {
            !matches!(
                describe(&method.to_ascii_lowercase()),
                (Class::Updates | Class::Answer | Class::Other, _)
            )
        });
        operation.query = head.query.into();
        operation
    }

    fn read_body(&self, operation: &mut Operation, body: &Body) {
        // The query and the body are one list of parameters, in which the first of a name wins.
        let query = Field::parse_form(&operation.query);
        let field = |name: &str| query.iter().chain(&body.fields).find(|field| field.name == name);
        let text = |name: &str| field(name).map(Field::text).filter(|text| !text.is_empty());

        if operation.route.is_none() {
            operation.route = text("method").as_deref().map(route);
        }
        let method = operation.route.as_deref().unwrap_or_default().to_ascii_lowercase();
        let (class, effect) = describe(&method);
        // Each of these acts on whatever is newest, which a repeat would find changed.
        let is_relative = match method.as_str() {
            "unpinchatmessage" => text("message_id").is_none(),
            "getupdates" => text("offset").is_some_and(|offset| offset.starts_with('-')),
            _ => false,
        };
        operation.effect = if is_relative { Effect::Creates } else { effect };

        let chat = text("chat_id").map(|chat| chat.trim().to_ascii_lowercase());
        let is_group = chat.as_ref().is_some_and(|chat| chat.starts_with(['-', '@']));
        let path = &mut operation.path;
        let place = chat
            .as_deref()
            .or(text("inline_message_id").as_deref())
            .map(|name| path.account.child(name));
        let scope = place.unwrap_or(path.account);
        path.lane = scope.child(match class {
            Class::Send if place.is_some() => "send",
            Class::Edit if place.is_some() => "edit",
            _ => &method,
        });
        path.line = match class {
            Class::Send => place,
            Class::Pin => place.map(|place| place.child("pins")),
            Class::Edit | Class::Touch if chat.is_none() => place,
            Class::Edit | Class::Touch => text("message_id").map(|message| scope.child(&*message)),
            // A retried draft must not replace a newer one either.
            Class::Action => text("draft_id").map(|draft| scope.child("draft").child(&*draft)),
            Class::Updates | Class::Answer | Class::Other => None,
        };
        let is_capped =
            class == Class::Send && !field("allow_paid_broadcast").is_some_and(Field::is_true);
        path.pool = if is_capped { path.account.child("capped") } else { path.account };
        path.regime = match (class, is_group) {
            (_, false) if is_capped => &CHAT_SEND,
            (_, true) if is_capped => &GROUP_SEND,
            (Class::Send | Class::Edit, false) => &CHAT,
            (Class::Send | Class::Edit, true) => &GROUP,
            (Class::Updates | Class::Answer, _) => &PROMPT,
            (Class::Action | Class::Touch | Class::Pin | Class::Other, _) => &OTHER,
        };
        match class {
            Class::Updates => {
                let seconds = text("timeout").and_then(|seconds| hint::number(&seconds));
                operation.long_poll = (seconds.unwrap_or(0.0) * SECOND).min(LONGEST_POLL);
            }
            // An answer is due within seconds, and one query's flood wait says nothing of the next.
            Class::Answer => {
                let id =
                    query.iter().chain(&body.fields).find(|field| field.name.ends_with("query_id"));
                path.lane = path.lane.child(id.map_or("", |id| id.raw));
            }
            _ => {}
        }
    }

    fn classify(
        &self,
        operation: &Operation,
        response: &Response,
        _: Option<Hint>,
    ) -> Option<Verdict> {
        let description = self.message(response).text();
        let says = |phrase| mentions(&description, phrase);
        let is_already_so = || {
            let repeats = [
                "is not modified",
                "not_modified",
                "to delete not found",
                "to unpin not found",
                "has already been closed",
            ];
            operation.effect == Effect::Idempotent && repeats.into_iter().any(says)
        };
        let is_album = || {
            let method = operation.route.as_deref().unwrap_or_default();
            ALBUMS.iter().any(|album| album.eq_ignore_ascii_case(method))
        };
        let (kind, reason) = match response.status {
            ..400 => return None,
            // The messages before this one in the album went out.
            _ if says("failed to send message #") || says("group send failed") => {
                (Kind::Spoilt, Reason::PartlyDone)
            }
            // So may they have, for all that an unreadable refusal tells.
            400 if description.is_empty() && response.flow != Flow::Ended && is_album() => {
                (Kind::Spoilt, Reason::PartlyDone)
            }
            400 if says("can't parse entities") => (Kind::Markup, Reason::Markup),
            400 if is_already_so() => return Some(Verdict::REDUNDANT),
            // The token is not allowed on this server.
            421 => (Kind::Permanent, Reason::Refused),
            503 => (Kind::Unprocessed, Reason::Unavailable),
            _ => return None,
        };
        Some(Verdict::new(kind, reason))
    }

    fn body_hint(&self, response: &Response) -> Option<Hint> {
        let seconds = response.json().get("parameters").get("retry_after").number()?;
        Hint::new(seconds * SECOND, DelaySource::Body)
    }

    fn message<'a>(&self, response: &Response<'a>) -> Json<'a> {
        response.json().get("description")
    }

    fn error_body(&self, status: u16, message: &str, wait: Option<Millis>) -> String {
        let wait = wait
            .map(|wait| format!(r#","parameters":{{"retry_after":{}}}"#, (wait / SECOND).ceil()));
        format!(
            r#"{{"ok":false,"error_code":{status},"description":{}{}}}"#,
            quote(message),
            wait.unwrap_or_default()
        )
    }
}

/// Whether a path segment is `bot<digits>:<secret>`.
fn is_token(segment: &str) -> bool {
    let id = segment.strip_prefix("bot").and_then(|token| token.split_once([':', '%']));
    id.is_some_and(|(id, _)| is_digits(id))
}

/// A method's name, unless it is something else that must not be shown.
fn route(method: &str) -> String {
    let is_name = method.len() <= 64 && method.bytes().all(|byte| byte.is_ascii_alphabetic());
    if is_name { method } else { "{method}" }.into()
}

/// The class and the effect of a method, named in lower case.
fn describe(method: &str) -> (Class, Effect) {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| method.starts_with(prefix));
    match method {
        "getupdates" => (Class::Updates, Effect::None),
        "sendchataction" | "sendmessagedraft" | "sendrichmessagedraft" => {
            (Class::Action, Effect::Idempotent)
        }
        _ if starts(&["send", "forward", "copy"]) => (Class::Send, Effect::Creates),
        _ if starts(&["get"]) => (Class::Other, Effect::None),
        _ if starts(&["editmessage", "stopmessage", "stoppoll"]) => {
            (Class::Edit, Effect::Idempotent)
        }
        "deletemessage" | "setmessagereaction" => (Class::Touch, Effect::Idempotent),
        _ if starts(&["pinchatmessage", "unpin"]) => (Class::Pin, Effect::Idempotent),
        _ if starts(&["answer"]) => (Class::Answer, Effect::Idempotent),
        // Each adds a photo to a history. A bare `close` shuts the bot down.
        _ if (starts(&["set"]) && method.ends_with("photo")) || method == "close" => {
            (Class::Other, Effect::Creates)
        }
        _ if starts(&[
            "set", "edit", "delete", "ban", "unban", "restrict", "promote", "approve", "decline",
            "close", "reopen", "hide", "unhide", "leave",
        ]) =>
        {
            (Class::Other, Effect::Idempotent)
        }
        _ => (Class::Other, Effect::Creates),
    }
}
