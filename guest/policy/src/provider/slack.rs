//! Slack's Web API and incoming webhooks. Most errors arrive inside a 200.

use super::{Effect, Kind, Operation, Response, Rules, Verdict, credential};
use crate::hint::Hint;
use crate::key::Key;
use crate::traffic::{Published, Regime};
use crate::wire::{Body, Field, Head, quote};
use crate::{Flow, Millis, Reason, SECOND};

const POSTING: Regime =
    Regime { published: Some(Published { interval: SECOND, burst: 1.0 }), ..Regime::PLAIN };

const POSTS: [&str; 5] = [
    "chat.postMessage",
    "chat.postEphemeral",
    "chat.meMessage",
    "chat.startStream",
    "files.completeUploadExternal",
];
/// Writes to one message that add to it, so that a repeat would add again.
const APPENDS: [&str; 2] = ["chat.appendStream", "chat.stopStream"];
/// Each of these names its message by `channel`, and `ts` or `timestamp`.
const MESSAGE_WRITES: [&str; 6] =
    ["chat.update", "chat.delete", "reactions.add", "reactions.remove", "pins.add", "pins.remove"];
const OTHER_IDEMPOTENT: [&str; 9] = [
    "assistant.threads.setStatus",
    "assistant.threads.setTitle",
    "chat.deleteScheduledMessage",
    "conversations.join",
    "conversations.mark",
    "conversations.open",
    "files.delete",
    "views.publish",
    "views.update",
];
const READS: [&str; 9] = [
    "list",
    "info",
    "history",
    "replies",
    "members",
    "test",
    "conversations",
    "identity",
    "lookupByEmail",
];

pub struct Slack;

impl Rules for Slack {
    fn hosts(&self, head: &Head) -> bool {
        head.is_at("slack.com")
    }

    fn operation(&self, head: &Head) -> Operation {
        let Some(method) = method(head) else {
            // A webhook or a file: the path is the secret.
            let mut operation = Operation::by_verb(head, Key::default().child(head.path), &POSTING);
            operation.route = Some(format!("{} /{{token}}", head.method));
            operation.path.line =
                (operation.effect == Effect::Creates).then_some(operation.path.lane);
            return operation;
        };
        let mut operation = Operation::by_verb(head, credential(head), &Regime::PLAIN);
        let verb = method.rsplit('.').next().unwrap_or_default();
        operation.effect =
            if READS.contains(&verb) || method.starts_with("search.") || is_getter(method, verb) {
                Effect::None
            } else if MESSAGE_WRITES.contains(&method) || OTHER_IDEMPOTENT.contains(&method) {
                Effect::Idempotent
            } else {
                Effect::Creates
            };
        operation.removes = verb.starts_with("delete");
        operation.route = Some(method.into());
        operation.needs_body = true;
        operation.may_join_line = POSTS.contains(&method) || writes_to_message(method);
        // Not the token: it is hashed into the account already.
        let kept = head.query.split('&').filter(|pair| !pair.starts_with("token="));
        operation.query = kept.collect::<Vec<_>>().join("&");
        operation
    }

    fn read_body(&self, operation: &mut Operation, body: &Body) {
        let query = Field::parse_form(&operation.query);
        let parameter = |name| {
            query.iter().chain(&body.fields).find(|field| field.name == name).map(Field::text)
        };
        let method = operation.route.as_deref().unwrap_or_default();
        let path = &mut operation.path;
        let account = parameter("token")
            .map_or(path.account, |token| path.origin.join(Key::default().child(&*token)));
        path.pool = account;
        path.lane = account.child(method);
        let Some(channel) = parameter("channel").or_else(|| parameter("channel_id")) else {
            return;
        };
        if POSTS.contains(&method) {
            path.lane = path.lane.child(&*channel);
            path.line = Some(account.child(&*channel));
            path.regime = &POSTING;
        } else if writes_to_message(method) {
            let message = parameter("ts").or_else(|| parameter("timestamp"));
            path.line = message.map(|message| account.child(&*channel).child(&*message));
        }
    }

    fn inspects(&self, operation: &Operation, response: &Response) -> bool {
        response.status >= 400 || (response.status == 200 && operation.needs_body)
    }

    fn has_seen_enough(&self, response: &Response) -> bool {
        response.json().get("ok").raw == "true"
    }

    fn classify(
        &self,
        operation: &Operation,
        response: &Response,
        _: Option<Hint>,
    ) -> Option<Verdict> {
        let json = response.json();
        let (kind, reason) = match (response.status, json.get("ok").raw) {
            (200, "") if response.flow == Flow::Broken => (Kind::Doubtful, Reason::Reset),
            (200, "false") => match &*json.get("error").text() {
                "" if response.flow != Flow::Ended => (Kind::Doubtful, Reason::Reset),
                "ratelimited" | "rate_limited" => return Some(Verdict::THROTTLED),
                "service_unavailable" => (Kind::Unprocessed, Reason::Unavailable),
                "request_timeout" => (Kind::Unprocessed, Reason::NotAccepted),
                "internal_error" | "fatal_error" => (Kind::Doubtful, Reason::ServerError),
                "invalid_auth" | "not_authed" | "token_revoked" | "token_expired"
                | "account_inactive" => (Kind::Permanent, Reason::Unauthorized),
                "already_reacted" | "no_reaction" | "already_pinned" | "no_pin" => {
                    return Some(Verdict::REDUNDANT);
                }
                "message_not_found" | "file_deleted" if operation.removes => {
                    return Some(Verdict::REDUNDANT);
                }
                _ => (Kind::Permanent, Reason::Refused),
            },
            _ => return None,
        };
        Some(Verdict::new(kind, reason))
    }

    fn error_body(&self, _: u16, message: &str, wait: Option<Millis>) -> String {
        let error = quote(if wait.is_some() { "ratelimited" } else { message });
        format!(
            r#"{{"ok":false,"error":{error},"response_metadata":{{"messages":[{}]}}}}"#,
            quote(message)
        )
    }
}

/// The Web API method that a request calls, such as `chat.postMessage`.
fn method<'a>(head: &Head<'a>) -> Option<&'a str> {
    let mut segments = head.segments().rev();
    let name = segments.next().filter(|_| matches!(segments.next(), None | Some("api")))?;
    let is_name =
        name.len() <= 64 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'.');
    (is_name && name.contains('.')).then_some(name)
}

fn writes_to_message(method: &str) -> bool {
    MESSAGE_WRITES.contains(&method) || APPENDS.contains(&method)
}

/// `files.getUploadURLExternal` sounds like a read, but reserves a file.
fn is_getter(method: &str, verb: &str) -> bool {
    verb.starts_with("get") && method != "files.getUploadURLExternal"
}
