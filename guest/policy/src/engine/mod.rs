//! The engine: every live call, and the state that they share.

mod call;
mod conclude;
mod intake;
mod judge;

use rand_core::Rng;
use rand_pcg::Pcg64;
use rustc_hash::FxHashMap;

use self::call::Call;
use crate::settings::{Retry, Settings};
use crate::traffic::Traffic;
use crate::wire::Head;
use crate::{
    Attempt, CallId, Conclusion, Failure, Flow, Lesson, Millis, Outcome, Part, Population,
    Provider, Reason, Step, Turn, provider,
};

/// Runs any number of concurrent calls, with no I/O and no clock of its own.
///
/// For each request, call [`enter`](Self::enter), then loop on [`next`](Self::next): do
/// what its [`Step`] says, report back, and wake the calls that the [`Turn`] names.
/// Asking early is harmless. A call that is given up must be [`cancel`](Self::cancel)led.
///
/// ```
/// use reprise_policy::{Engine, Failure, Outcome, Settings, Step};
///
/// let mut engine = Engine::new(&Settings::default(), 7, false);
/// engine.enter(1, 0.0, "POST", "https://example.com/orders", "");
/// engine.arrive(1, "", 0, true);
/// assert!(matches!(engine.next(1, 0.0).step, Step::Send(_)));
///
/// engine.fail(1, Failure::Reset);
/// let Step::Done(end) = engine.next(1, 20.0).step else { panic!("it must not be resent") };
/// assert_eq!(end.outcome, Outcome::Unknown);
/// ```
pub struct Engine {
    provider: Option<Provider>,
    /// In the order of [`Provider::ALL`].
    settings: Vec<Retry>,
    calls: FxHashMap<CallId, Box<Call>>,
    shared: Shared,
}

/// What a call may touch besides itself.
struct Shared {
    /// The latest time that the driver has given. It never runs backwards.
    now: Millis,
    traffic: Traffic,
    rng: Pcg64,
    waiting: u32,
    is_closing: bool,
}

impl Engine {
    /// The seed must never repeat. With `share`, turns carry lessons for other engines.
    pub fn new(settings: &Settings, seed: u128, share: bool) -> Self {
        // The seed is mixed first: a small one would give poor first numbers.
        let mut rng = Pcg64::new(seed, seed.rotate_left(64));
        rng.advance(4);
        let teacher = rng.next_u32();
        Self {
            provider: settings.provider,
            settings: Provider::ALL
                .iter()
                .map(|&provider| Retry::under(settings, provider))
                .collect(),
            calls: FxHashMap::default(),
            shared: Shared {
                now: 0.0,
                traffic: Traffic::new(share.then_some(teacher)),
                rng,
                waiting: 0,
                is_closing: false,
            },
        }
    }

    /// Gives a call its place in line.
    pub fn enter(&mut self, id: CallId, now: Millis, method: &str, url: &str, headers: &str) {
        self.insert(id, now, &Head::parse(method, url, headers), None);
    }

    /// Says how much of the request body is held, and whether that is all of it.
    pub fn arrive(&mut self, id: CallId, glimpse: &str, size: u32, complete: bool) {
        self.with(id, |call, shared| call.arrive(shared, glimpse, size, complete));
    }

    /// Answers [`Step::Read`].
    pub fn supply(&mut self, id: CallId, parts: &[Part]) {
        self.with(id, |call, shared| call.supply(shared, parts));
    }

    /// Says that an earlier process may have sent this request, and did not learn the result.
    pub fn resume(&mut self, id: CallId, sent_at: Millis, nonce: Option<String>) {
        self.with(id, |call, shared| call.resume(shared, sent_at, nonce));
    }

    /// Says that the current attempt followed a redirect.
    pub fn redirected(&mut self, id: CallId) {
        self.with(id, |call, _| call.redirected = true);
    }

    /// Reports a response head.
    pub fn observe(&mut self, id: CallId, now: Millis, status: u16, headers: &str) {
        self.set_time(now);
        self.with(id, |call, shared| call.observe(shared, status, headers));
    }

    /// Reports the next stretch of the response body.
    pub fn inspect(&mut self, id: CallId, text: &str, flow: Flow) {
        self.with(id, |call, _| call.inspect(text, flow));
    }

    /// Reports an attempt that had no response.
    pub fn fail(&mut self, id: CallId, failure: Failure) {
        self.with(id, |call, _| call.fail(failure));
    }

    /// What to do next.
    pub fn next(&mut self, id: CallId, now: Millis) -> Turn {
        self.set_time(now);
        self.turn(id, Call::step)
    }

    /// Ends a call at any step.
    pub fn cancel(&mut self, id: CallId, now: Millis) -> Turn {
        self.set_time(now);
        self.turn(id, Call::cancel)
    }

    /// [`enter`](Self::enter) and [`arrive`](Self::arrive) for a complete body. Returns the
    /// timeout if the request is to be sent now as it is, or 0 to have the driver ask.
    pub fn begin(
        &mut self,
        id: CallId,
        now: Millis,
        [method, url, headers]: [&str; 3],
        glimpse: &str,
        size: u32,
    ) -> u32 {
        self.insert(id, now, &Head::parse(method, url, headers), Some((glimpse, size)));
        let timeout = self.with(id, |call, shared| match call.step(shared) {
            Step::Send(Attempt { timeout_ms, query: None, drop_headers, splices, .. })
                if drop_headers.is_empty() && splices.is_empty() && !shared.has_news() =>
            {
                timeout_ms
            }
            step => {
                call.untold = Some(step);
                0
            }
        });
        timeout.unwrap_or(0)
    }

    /// [`observe`](Self::observe). True if that was a first-try success, and the call is over.
    pub fn finish(&mut self, id: CallId, now: Millis, status: u16, headers: &str) -> bool {
        self.observe(id, now, status, headers);
        let is_over = self.with(id, |call, shared| call.ends_quietly(shared)) == Some(true);
        if is_over {
            self.calls.remove(&id);
        }
        is_over
    }

    /// Takes in other engines' lessons. Returns the calls to wake.
    pub fn merge(&mut self, now: Millis, lessons: &[Lesson]) -> Vec<CallId> {
        self.set_time(now);
        lessons.iter().for_each(|lesson| self.shared.traffic.merge(lesson, self.shared.now));
        std::mem::take(&mut self.shared.traffic.wake)
    }

    /// From now on, a call that would wait ends deferred instead. Returns the calls to wake.
    pub fn close(&mut self) -> Vec<CallId> {
        self.shared.is_closing = true;
        self.calls.iter().filter(|(_, call)| call.is_waiting).map(|(&id, _)| id).collect()
    }

    /// Forgets what has expired by `now`, and counts the rest.
    pub fn census(&mut self, now: Millis) -> Population {
        self.set_time(now);
        let scopes = self.shared.traffic.count_scopes(self.shared.now) as u32;
        Population { calls: self.calls.len() as u32, waiting: self.shared.waiting, scopes }
    }

    fn insert(&mut self, id: CallId, now: Millis, head: &Head, body: Option<(&str, u32)>) {
        self.set_time(now);
        // A driver that reuses a live id has lost that call, which must not block its line for ever.
        if let Some(mut lost) = self.calls.remove(&id) {
            lost.cancel(&mut self.shared);
        }
        let provider = self.provider.unwrap_or_else(|| provider::recognise(head));
        let Some(&settings) = self.settings.get(provider as usize) else { return };
        let mut call = Box::new(Call::new(&mut self.shared, id, provider, settings, head));
        if let Some((glimpse, size)) = body {
            call.arrive(&mut self.shared, glimpse, size, true);
        }
        call.take_place(&mut self.shared);
        self.calls.insert(id, call);
    }

    fn turn(&mut self, id: CallId, act: fn(&mut Call, &mut Shared) -> Step) -> Turn {
        let acted =
            self.with(id, |call, shared| (act(call, shared), std::mem::take(&mut call.events)));
        let (step, events) = acted.unwrap_or_else(|| (Step::Done(not_live()), Vec::new()));
        if let Step::Done(_) = step {
            self.calls.remove(&id);
        }
        let traffic = &mut self.shared.traffic;
        let mut wake = std::mem::take(&mut traffic.wake);
        wake.dedup();
        wake.retain(|&other| other != id);
        Turn { step, wake, events, lessons: std::mem::take(&mut traffic.lessons) }
    }

    fn with<T>(&mut self, id: CallId, act: impl FnOnce(&mut Call, &mut Shared) -> T) -> Option<T> {
        self.calls.get_mut(&id).map(|call| act(call, &mut self.shared))
    }

    fn set_time(&mut self, now: Millis) {
        if now.is_finite() {
            self.shared.now = self.shared.now.max(now);
        }
    }
}

impl Shared {
    /// Whether the driver has something to collect that only a [`Turn`] can carry.
    fn has_news(&self) -> bool {
        !self.traffic.wake.is_empty() || !self.traffic.lessons.is_empty()
    }
}

fn not_live() -> Conclusion {
    let (outcome, reason) = (Outcome::Unknown, Reason::PolicyFailed);
    Conclusion { outcome, reason, attempts: 0, wait_ms: None, headers: Vec::new(), reply: None }
}
