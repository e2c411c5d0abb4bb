//! Fake Slack: errors come inside a 200, and a limit's wait in whole seconds.

use reprise_cli::case::{Reply, Seen};
use serde_json::{Map, json};

use super::{Api, Delivery, State, reply};

pub struct Slack;

impl Api for Slack {
    fn address(&self, seen: &Seen) -> (String, String) {
        (seen.text("channel").unwrap_or_default(), seen.text("text").unwrap_or_default())
    }

    fn process(&self, state: &mut State, seen: &Seen, delivery: Delivery) -> Reply {
        let channel = delivery.chat.clone();
        if channel == "0" {
            return reply(200, Map::new(), &json!({ "ok": false, "error": "channel_not_found" }));
        }
        if let Some(headers) = state.throttle(&channel, seen.at_ms) {
            return reply(429, headers, &json!({ "ok": false, "error": "ratelimited" }));
        }
        let ts = format!("{}.000100", state.deliver(delivery));
        reply(200, Map::new(), &json!({ "ok": true, "channel": channel, "ts": ts }))
    }
}
