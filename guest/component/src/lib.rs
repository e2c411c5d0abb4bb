//! Exports the policy through `wit/policy.wit`. It decides nothing, and imports nothing.

#[cfg(target_arch = "wasm32")]
mod heap;
mod mirror;

use std::cell::RefCell;

use reprise_policy::{Engine, Settings};

use self::mirror::Mirror;
use self::wit::{CallId, Guest};

#[allow(missing_docs, clippy::too_many_arguments)]
mod bindings {
    wit_bindgen::generate!({ path: "../../wit", world: "reprise" });
}
use bindings::exports::reprise::retry::policy as wit;

struct Component;
bindings::export!(Component with_types_in bindings);

thread_local! {
    static ENGINE: RefCell<Option<Engine>> = const { RefCell::new(None) };
}

/// Before `start` there is no engine, and no seed to make one from, so no call is live.
fn engine<T>(act: impl FnOnce(&mut Engine) -> T) -> Option<T> {
    ENGINE.with_borrow_mut(|engine| engine.as_mut().map(act))
}

fn turn(act: impl Fn(&mut Engine) -> reprise_policy::Turn) -> wit::Turn {
    engine(&act).unwrap_or_else(|| act(&mut Engine::new(&Settings::default(), 0, false))).mirror()
}

impl Guest for Component {
    fn variables() -> Vec<String> {
        reprise_policy::VARIABLES.map(String::from).into()
    }

    fn defaults() -> Vec<wit::Setting> {
        reprise_policy::defaults().mirror()
    }

    fn resolve(sources: wit::Sources) -> Result<wit::Settings, wit::Unresolved> {
        reprise_policy::resolve(&sources.mirror()).map(Mirror::mirror).map_err(Mirror::mirror)
    }

    fn start(settings: wit::Settings, seed_high: u64, seed_low: u64, share: bool) {
        let seed = u128::from(seed_high) << 64 | u128::from(seed_low);
        ENGINE.set(Some(Engine::new(&settings.mirror(), seed, share)));
    }

    fn enter(call: CallId, now: f64, method: String, url: String, headers: String) {
        engine(|engine| engine.enter(call, now, &method, &url, &headers));
    }

    fn arrive(call: CallId, glimpse: String, size: u32, complete: bool) {
        engine(|engine| engine.arrive(call, &glimpse, size, complete));
    }

    fn supply(call: CallId, parts: Vec<wit::Part>) {
        let parts: Vec<_> = parts.mirror();
        engine(|engine| engine.supply(call, &parts));
    }

    fn resume(call: CallId, sent_at: f64, nonce: Option<String>) {
        engine(|engine| engine.resume(call, sent_at, nonce));
    }

    fn redirected(call: CallId) {
        engine(|engine| engine.redirected(call));
    }

    fn observe(call: CallId, now: f64, status: u16, headers: String) {
        engine(|engine| engine.observe(call, now, status, &headers));
    }

    fn inspect(call: CallId, text: String, flow: wit::Flow) {
        engine(|engine| engine.inspect(call, &text, flow.mirror()));
    }

    fn fail(call: CallId, failure: wit::Failure) {
        engine(|engine| engine.fail(call, failure.mirror()));
    }

    fn next(call: CallId, now: f64) -> wit::Turn {
        turn(|engine| engine.next(call, now))
    }

    fn cancel(call: CallId, now: f64) -> wit::Turn {
        turn(|engine| engine.cancel(call, now))
    }

    fn begin(
        call: CallId,
        now: f64,
        method: String,
        url: String,
        headers: String,
        glimpse: String,
        size: u32,
    ) -> u32 {
        engine(|engine| engine.begin(call, now, [&method, &url, &headers], &glimpse, size))
            .unwrap_or(0)
    }

    fn finish(call: CallId, now: f64, status: u16, headers: String) -> bool {
        engine(|engine| engine.finish(call, now, status, &headers)).unwrap_or(false)
    }

    fn merge(now: f64, lessons: Vec<wit::Lesson>) -> Vec<CallId> {
        let lessons: Vec<_> = lessons.mirror();
        engine(|engine| engine.merge(now, &lessons)).unwrap_or_default()
    }

    fn close() -> Vec<CallId> {
        engine(Engine::close).unwrap_or_default()
    }

    fn census(now: f64) -> wit::Population {
        engine(|engine| engine.census(now)).unwrap_or_default().mirror()
    }
}
