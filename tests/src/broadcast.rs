//! A broadcast through `reprise batch`, with its real files, in virtual time.

use std::fs;

use reprise_cli::batch::{self, Batch, Endpoint};
use reprise_host::{Outcome, Policy};
use serde_json::{Value, json};
use tokio::time::Instant;
use tower::util::BoxCloneService;
use tower::{ServiceExt, service_fn};

use crate::world::World;
use crate::{SECRET, in_virtual_time};

/// Telegram's limit on one bot's messages.
const PER_SECOND: usize = 30;

/// What a broadcast came to.
#[derive(Debug)]
pub struct Played {
    /// Lines that ended `ok`.
    pub ok: usize,
    /// Lines that ended `rejected`.
    pub blocked: usize,
    /// Requests that arrived.
    pub requests: usize,
    /// How long it took.
    pub seconds: f64,
    /// How long one request for each chat takes at the limit.
    pub allowed_seconds: f64,
}

/// A refusal for a world: the user in this chat has blocked the bot.
pub fn blocked(chat: impl Into<Option<usize>>) -> Value {
    let description = "Forbidden: bot was blocked by the user";
    let body = json!({ "ok": false, "error_code": 403, "description": description });
    json!({ "model": chat.into().map(|chat| chat.to_string()), "status": 403, "json": body })
}

/// Sends one message to each of `chats`, of which every tenth has blocked the bot.
pub fn play(chats: usize) -> Played {
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    let line = |chat: usize| {
        let url = format!("https://api.telegram.org/bot1:{SECRET}/sendMessage");
        let headers = json!({ "x-blocked": chat.is_multiple_of(10).then_some("yes") });
        let body = json!({ "chat_id": chat, "text": "news" });
        format!("{}\n", json!({ "method": "POST", "url": url, "headers": headers, "json": body }))
    };
    let batch = Batch {
        requests: folder.path().join("messages.jsonl"),
        out: folder.path().join("results.jsonl"),
        endpoint: Endpoint { base_url: None, key_env: String::new() },
        window: batch::WINDOW,
        retry_rejected: false,
    };
    fs::write(&batch.requests, (1..=chats).map(line).collect::<String>()).expect("it is writable");

    let world = |spec| World::new(serde_json::from_value(spec).expect("the spec is valid"));
    let limit = json!({ "perSecond": PER_SECOND, "burst": PER_SECOND });
    let open = world(json!({ "latencyMs": 80, "globalLimit": limit }));
    let closed = world(json!({ "latencyMs": 80, "refusals": [blocked(None)] }));
    let services = [open.service(), closed.service()];
    let transport = BoxCloneService::new(service_fn(move |request: http::Request<_>| {
        services[usize::from(request.headers().contains_key("x-blocked"))].clone().oneshot(request)
    }));
    in_virtual_time(async {
        let (started, policy) = (Instant::now(), Policy::builder().variables([]).seed(1));
        let summary = batch.run_over(policy, transport).await.expect("the batch is valid");
        Played {
            ok: summary.tally.of(Outcome::Ok),
            blocked: summary.tally.of(Outcome::Rejected),
            requests: open.ledger().requests.len() + closed.ledger().requests.len(),
            seconds: started.elapsed().as_secs_f64(),
            allowed_seconds: chats as f64 / PER_SECOND as f64,
        }
    })
}
