//! A plain API that no profile knows: each PATCH or POST to `/orders/ID` adds a line to that order.

use reprise_cli::case::{Reply, Seen};
use serde_json::{Map, json};

use super::{Api, Delivery, State, reply};

pub struct Orders;

impl Api for Orders {
    fn address(&self, seen: &Seen) -> (String, String) {
        (seen.path.clone(), seen.text("text").unwrap_or_default())
    }

    fn process(&self, state: &mut State, seen: &Seen, delivery: Delivery) -> Reply {
        match state.throttle(&delivery.chat, seen.at_ms) {
            Some(headers) => reply(429, headers, &json!({ "message": "Too many requests" })),
            None => reply(200, Map::new(), &json!({ "line": state.deliver(delivery) })),
        }
    }
}
