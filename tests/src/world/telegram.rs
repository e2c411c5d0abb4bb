//! Fake Telegram: no idempotency, no limit headers, and strict about markup.

use reprise_cli::case::{Reply, Seen};
use serde_json::{Map, json};

use super::{Api, Delivery, State, reply};

pub struct Telegram;

impl Api for Telegram {
    fn address(&self, seen: &Seen) -> (String, String) {
        let text =
            ["text", "caption", "question", "sticker"].iter().find_map(|name| seen.text(name));
        (seen.text("chat_id").unwrap_or_default(), text.unwrap_or_default())
    }

    fn process(&self, state: &mut State, seen: &Seen, delivery: Delivery) -> Reply {
        let method = seen.path.rsplit('/').next().unwrap_or_default();
        let ok = |result| reply(200, Map::new(), &json!({ "ok": true, "result": result }));
        match method {
            "getMe" => {
                return ok(
                    json!({ "id": 123, "is_bot": true, "first_name": "Fake", "username": "fake_bot" }),
                );
            }
            "getUpdates" => return ok(json!([])),
            _ => {}
        }
        if is_broken(&delivery.text, &seen.text("parse_mode").unwrap_or_default()) {
            let description = "Bad Request: can't parse entities: Can't find end of the entity starting at byte offset 0";
            return reply(
                400,
                Map::new(),
                &json!({ "ok": false, "error_code": 400, "description": description }),
            );
        }
        let meters = [
            (delivery.chat.clone(), state.spec.limit, 1.0),
            ("global".into(), state.spec.global_limit, 1.0),
        ];
        if let Some((_, wait)) = state.charge(&meters, seen.at_ms) {
            let seconds = (wait / 1e3).ceil() as u64;
            state.hint_ms = Some(seconds as f64 * 1e3);
            let description = format!("Too Many Requests: retry after {seconds}");
            let body = json!({ "ok": false, "error_code": 429, "description": description, "parameters": { "retry_after": seconds } });
            return reply(429, Map::from_iter([("retry-after".into(), seconds.into())]), &body);
        }
        let (chat, text) = (delivery.chat.parse::<i64>().unwrap_or(1), delivery.text.clone());
        let id = state.deliver(Delivery { operation: method.into(), ..delivery });
        if (method.starts_with("send") && method != "sendChatAction") || method.starts_with("edit")
        {
            ok(
                json!({ "message_id": id, "date": 1, "chat": { "id": chat, "type": "private" }, "text": text }),
            )
        } else {
            ok(json!(true))
        }
    }
}

/// A part of the real parser's strictness: unknown or unclosed tags, and unpaired markers.
fn is_broken(text: &str, mode: &str) -> bool {
    let unescaped =
        |mark: char| text.matches(mark).count() - text.matches(&format!("\\{mark}")).count();
    match mode.to_lowercase().as_str() {
        "html" => {
            let mut open = Vec::new();
            let is_nested = text.split('<').skip(1).all(|rest| {
                let name = rest
                    .split([' ', '>'])
                    .next()
                    .filter(|_| rest.contains('>'))
                    .unwrap_or_default();
                match name.strip_prefix('/') {
                    Some(name) => open.pop() == Some(name),
                    None => {
                        open.push(name);
                        ["a", "b", "i", "u", "s", "code", "pre", "strong", "em"].contains(&name)
                    }
                }
            });
            !is_nested || !open.is_empty()
        }
        "markdown" | "markdownv2" => {
            ['*', '_', '`'].into_iter().any(|mark| unescaped(mark) % 2 == 1)
        }
        _ => false,
    }
}
