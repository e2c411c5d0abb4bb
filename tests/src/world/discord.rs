//! Fake Discord: buckets described by headers, a global limit, and nonces.

use reprise_cli::case::{Reply, Seen};
use serde_json::{Map, json};

use super::{Api, Delivery, State, reply};

/// Ids are too large for a double, as the real ones are.
const FIRST_ID: u64 = 1_234_567_890_123_456_788;

pub struct Discord;

impl Api for Discord {
    fn address(&self, seen: &Seen) -> (String, String) {
        (
            seen.path.split('/').nth(4).unwrap_or_default().into(),
            seen.text("content").unwrap_or_default(),
        )
    }

    fn process(&self, state: &mut State, seen: &Seen, delivery: Delivery) -> Reply {
        let user = json!({ "id": "1", "username": "fake", "discriminator": "0", "avatar": null, "bot": true });
        if seen.path.ends_with("/applications/@me") {
            let application = json!({
                "id": "1", "name": "fake", "description": "", "icon": null, "bot_public": false,
                "bot_require_code_grant": false, "owner": user, "verify_key": "", "flags": 0,
            });
            return reply(200, Map::new(), &application);
        }
        if seen.path.ends_with("/users/@me") {
            return reply(200, Map::new(), &user);
        }

        // Every verb on a channel's messages shares one bucket.
        let (channel, limit) = (delivery.chat.clone(), state.spec.limit);
        let full = state.charge(
            &[("global".into(), state.spec.global_limit, 1.0), (channel.clone(), limit, 1.0)],
            seen.at_ms,
        );
        let is_global = matches!(full, Some((0, _)));
        let mut headers = Map::from_iter([("via".into(), "1.1 google".into())]);
        if let Some(meter) = state.meter(channel.clone(), limit, seen.at_ms).filter(|_| !is_global)
        {
            let reset_after = meter.time_to_full().ceil() / 1e3;
            let stated = [
                ("limit", json!(meter.stated() as u64)),
                ("remaining", json!(meter.left as u64)),
                ("reset-after", json!(reset_after)),
                ("bucket", json!("abcd")),
            ];
            headers.extend(stated.map(|(name, value)| (format!("x-ratelimit-{name}"), value)));
        }
        if let Some((_, wait)) = full {
            state.hint_ms = Some(wait.ceil());
            headers.insert("retry-after".into(), ((wait / 1e3).ceil() as u64).into());
            headers.insert(
                "x-ratelimit-scope".into(),
                if is_global { "global" } else { "user" }.into(),
            );
            headers.extend(is_global.then(|| ("x-ratelimit-global".into(), true.into())));
            let body = json!({ "message": "You are being rate limited.", "retry_after": wait.ceil() / 1e3, "global": is_global });
            return reply(429, headers, &body);
        }

        let content = delivery.text.clone();
        let is_enforced = seen.path.ends_with("/messages")
            && seen.text("enforce_nonce").as_deref() == Some("true");
        let nonce = seen.text("nonce").filter(|_| is_enforced);
        let id = nonce
            .as_ref()
            .and_then(|nonce| state.nonces.get(nonce).copied())
            .unwrap_or_else(|| state.deliver(delivery));
        state.nonces.extend(nonce.map(|nonce| (nonce, id)));
        if matches!(seen.method.as_str(), "PUT" | "DELETE") || seen.path.ends_with("/callback") {
            return reply(204, headers, &json!(null));
        }
        let message = json!({
            "id": (FIRST_ID + id as u64).to_string(), "channel_id": channel, "content": content, "author": user,
            "type": 0, "timestamp": "2027-01-01T00:00:00+00:00", "edited_timestamp": null, "tts": false, "pinned": false,
            "mention_everyone": false, "mentions": [], "mention_roles": [], "attachments": [], "embeds": [],
        });
        reply(200, headers, &message)
    }
}
