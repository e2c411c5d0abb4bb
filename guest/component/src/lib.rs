//! Exports the policy through `wit/policy.wit`. It decides nothing, and imports nothing.

#[cfg(target_arch = "wasm32")]
mod heap;
mod mirror;

use std::cell::RefCell;

use reprise_policy::{Engine, Settings};

use self::mirror::Mirror;
use self::wit::{CallId, ClientId, Guest};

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
    engine(&act).unwrap_or_else(|| act(&mut Engine::new(&Settings::default(), 0))).mirror()
}

impl Guest for Component {
    fn variables() -> Vec<String> {
        reprise_policy::VARIABLES.map(String::from).into()
    }

    fn resolve(sources: wit::Sources) -> Result<wit::Settings, wit::Unresolved> {
        reprise_policy::resolve(&sources.mirror()).map(Mirror::mirror).map_err(Mirror::mirror)
    }

    fn describe(settings: wit::Settings) -> wit::Overview {
        reprise_policy::describe(&settings.mirror()).mirror()
    }

    fn profile(settings: wit::Settings, name: String) -> Option<String> {
        reprise_policy::profile(&settings.mirror(), &name)
    }

    fn start(settings: wit::Settings, seed_high: u64, seed_low: u64) {
        let seed = u128::from(seed_high) << 64 | u128::from(seed_low);
        ENGINE.set(Some(Engine::new(&settings.mirror(), seed)));
    }

    fn add_client(settings: wit::Settings) -> ClientId {
        engine(|engine| engine.add_client(&settings.mirror())).unwrap_or(0)
    }

    fn remove_client(client: ClientId) {
        engine(|engine| engine.remove_client(client));
    }

    fn enter(
        call: CallId,
        now: f64,
        method: String,
        url: String,
        headers: String,
        client: ClientId,
    ) {
        engine(|engine| engine.enter(call, now, [method, url, headers], client));
    }

    fn arrive(call: CallId, text: String, size: u32, complete: bool) {
        engine(|engine| engine.arrive(call, text, size, complete));
    }

    fn found(call: CallId, offsets: Vec<u32>) {
        engine(|engine| engine.found(call, &offsets));
    }

    fn supply(call: CallId, texts: Vec<String>) {
        engine(|engine| engine.supply(call, texts));
    }

    fn stored(call: CallId, swapped: wit::Swapped) {
        engine(|engine| engine.stored(call, swapped.mirror()));
    }

    fn fork(call: CallId, second: CallId) {
        engine(|engine| engine.fork(call, second));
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
        text: String,
        size: u32,
        client: ClientId,
    ) -> u32 {
        engine(|engine| engine.begin(call, now, [method, url, headers], text, size, client))
            .unwrap_or(0)
    }

    fn finish(call: CallId, now: f64, status: u16, headers: String) -> bool {
        engine(|engine| engine.finish(call, now, status, &headers)).unwrap_or(false)
    }

    fn relay(call: CallId, now: f64, waited_ms: f64, text: String, flow: wit::Flow) -> i32 {
        engine(|engine| engine.relay(call, now, waited_ms, &text, flow.mirror())).unwrap_or(0)
    }

    fn share(now: f64, all: bool) -> Vec<wit::Entry> {
        engine(|engine| engine.share(now, all)).unwrap_or_default().mirror()
    }

    fn merge(now: f64, entries: Vec<wit::Entry>) -> Vec<CallId> {
        let entries: Vec<_> = entries.mirror();
        engine(|engine| engine.merge(now, &entries)).unwrap_or_default()
    }

    fn close(client: ClientId) -> Vec<CallId> {
        engine(|engine| engine.close(client)).unwrap_or_default()
    }

    fn census(now: f64) -> wit::Population {
        engine(|engine| engine.census(now)).unwrap_or_default().mirror()
    }

    fn status(now: f64) -> String {
        engine(|engine| engine.status(now)).unwrap_or_default()
    }

    fn doubt_in(now: f64, value: String) -> Option<wit::Doubt> {
        engine(|engine| engine.doubt_in(now, &value)).flatten().mirror()
    }
}
