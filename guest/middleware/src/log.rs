//! Lines for standard error. Writing is asynchronous, so they are kept until a call can wait for it.

use std::cell::{Cell, RefCell};

use reprise_policy::{DelaySource, Event, Ground, Outcome};
use serde_json::{Value, json};

thread_local! {
    static IS_ENABLED: Cell<bool> = const { Cell::new(false) };
    static PENDING: RefCell<String> = const { RefCell::new(String::new()) };
}

pub fn set_enabled(is_enabled: bool) {
    IS_ENABLED.set(is_enabled);
}

pub fn is_enabled() -> bool {
    IS_ENABLED.get()
}

pub fn error(problem: &str) {
    PENDING.with_borrow_mut(|pending| pending.extend(["reprise: ", problem, "\n"]));
}

pub fn event(event: &Event) {
    if !IS_ENABLED.get() {
        return;
    }
    let waited = event.waited_ms.iter().map(|&(reason, ms)| (reason.name(), ms));
    let line = json!({
        "kind": event.kind.name(),
        "provider": event.provider,
        "route": event.route,
        "attempt": event.attempt,
        "reason": event.reason.name(),
        "status": event.status,
        "delayMs": event.delay_ms,
        "delaySource": event.delay_source.map(DelaySource::name),
        "ground": event.ground.map(Ground::name),
        "outcome": event.outcome.map(Outcome::name),
        "call": event.call,
        "tag": event.tag,
        "target": event.target,
        "model": event.model,
        "rule": event.rule,
        "waitedMs": event.outcome.map(|_| waited.collect::<Value>()),
    });
    PENDING.with_borrow_mut(|pending| pending.extend([&line.to_string(), "\n"]));
}

/// Writes what is pending beside the call that is about to wait.
pub fn flush_soon() {
    if PENDING.with_borrow(|pending| !pending.is_empty()) {
        wit_bindgen::spawn_local(flush());
    }
}

pub async fn flush() {
    let pending = PENDING.take();
    if !pending.is_empty() {
        let (mut writer, reader) = wasip3::wit_stream::new();
        let written = wasip3::cli::stderr::write_via_stream(reader);
        writer.write_all(pending.into()).await;
        drop(writer);
        let _ = written.await;
    }
}
