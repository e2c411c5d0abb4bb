//! What the tests share.

use std::process::Output;
use std::sync::{Arc, Once};

use http::Request;
use parking_lot::Mutex;
use reprise_cli::case::{Reply, Script};
use reprise_host::{Body, Builder, Event, Policy};
use reprise_tests::socket::Server;
use reprise_tests::world::{Spec, World};
use reprise_tests::{SECRET, process};
use serde_json::Value;
use tokio::process::Command;

/// An engine of its own, with none of the developer's settings.
pub fn policy() -> Builder {
    Policy::builder().variables([]).isolated()
}

/// The same, with short backoffs.
pub fn quick_policy() -> Builder {
    policy().retry("minDelayMs", 10)
}

/// A builder that keeps its events, and where it keeps them.
pub fn recording(builder: Builder) -> (Builder, Arc<Mutex<Vec<Event>>>) {
    let events = Arc::new(Mutex::new(Vec::new()));
    let kept = events.clone();
    (builder.on_event(move |event| kept.lock().push(event.clone())), events)
}

pub const BINARY: &str = env!("CARGO_BIN_EXE_reprise-under-test");

pub fn reprise() -> Command {
    // One process fills wasmtime's cache, or all the first ones would compile side by side.
    static WARM: Once = Once::new();
    WARM.call_once(|| {
        assert!(
            process::command(BINARY).arg("config").as_std_mut().output().unwrap().status.success()
        )
    });
    process::command(BINARY)
}

/// How a command ended.
#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ended {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let ended = Self {
            code: output.status.code(),
            out: text(&output.stdout),
            err: text(&output.stderr),
        };
        assert!(
            !ended.out.contains(SECRET) && !ended.err.contains(SECRET),
            "a token was written: {ended:?}"
        );
        ended
    }
}

/// Runs a command to its end, and checks that it wrote no token.
pub async fn run(command: &mut Command) -> Ended {
    command.output().await.unwrap().into()
}

pub fn replies(json: Value) -> Vec<Reply> {
    serde_json::from_str(&json.to_string()).unwrap()
}

pub fn script(json: Value) -> (Server, Script) {
    Server::script(&replies(json))
}

pub fn spec(json: Value) -> Spec {
    serde_json::from_value(json).unwrap()
}

pub fn world(json: Value) -> (Server, World) {
    let world = World::new(spec(json));
    (Server::world(&world), world)
}

/// The texts that were delivered, in order.
pub fn delivered(world: &World) -> Vec<String> {
    world.ledger().delivered.into_iter().map(|delivery| delivery.text).collect()
}

pub fn get(url: &str) -> Request<Body> {
    Request::get(url).body(Body::default()).unwrap()
}

pub fn post(url: &str, json: &Value) -> Request<Body> {
    Request::post(url)
        .header("content-type", "application/json")
        .body(json.to_string().into())
        .unwrap()
}

pub fn telegram_url(base: &str, method: &str) -> String {
    format!("{base}/bot123:{SECRET}/{method}")
}

pub fn send_message(base: &str, chat: i64, text: &str) -> Request<Body> {
    post(&telegram_url(base, "sendMessage"), &serde_json::json!({ "chat_id": chat, "text": text }))
}

/// A request for a chat completion. `base` ends in `/v1`.
pub fn completion(base: &str, model: &str, prompt: &str, is_streamed: bool) -> Request<Body> {
    let messages = serde_json::json!([{ "role": "user", "content": prompt }]);
    let body = serde_json::json!({ "model": model, "messages": messages, "stream": is_streamed });
    let mut request = post(&format!("{base}/chat/completions"), &body);
    request.headers_mut().insert("authorization", format!("Bearer {SECRET}").try_into().unwrap());
    request
}

/// The `providers` of a config, with one `retry` block for models and for plain APIs.
pub fn providers(retry: Value) -> Value {
    serde_json::json!({ "http": { "retry": retry }, "openai": { "retry": retry } })
}

/// A refusal for a world: Telegram's flood wait.
pub fn flood(chat: &str, seconds: u32) -> Value {
    let body = serde_json::json!({ "ok": false, "error_code": 429, "parameters": { "retry_after": seconds } });
    serde_json::json!({ "model": chat, "times": 1, "status": 429, "json": body })
}
