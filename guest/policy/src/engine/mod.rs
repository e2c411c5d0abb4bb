//! The engine: every live call, and the state that they share.
//!
//! `docs/architecture.md` has a call's states, and traces a request through these files.

mod admission;
mod attempt;
mod call;
mod conclude;
mod decide;
mod delivery;
mod detour;
mod edits;
mod end;
mod exchange;
mod hedge;
mod intake;
mod keyed;
mod keys;
mod live;
mod log;
mod memory;
mod options;
mod order;
mod reader;
mod record;
mod records;
mod request;
mod response;
mod retry;
mod shared;
mod status;
mod steps;
mod targets;
mod upload;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::attempt::Attempt;
use self::call::Call;
use self::end::End;
use self::exchange::Side;
use self::live::Live;
use self::shared::Shared;
use self::status::Troubled;
use crate::profile::Operation;
use crate::settings::Client;
use crate::{
    CallId, ClientId, Doubt, Entry, Failure, Flow, Millis, Outcome, Population, Reason, Settings,
    Step, Swapped, Turn,
};

/// Runs any number of concurrent calls, with no I/O and no clock of its own.
///
/// For each request, call [`enter`](Self::enter), then loop on [`next`](Self::next): do
/// what its [`Step`] says, report back, and wake the calls that the [`Turn`] names.
/// Asking early is harmless. A call that is given up must be [`cancel`](Self::cancel)led.
/// `wit/policy.wit` documents each method under the same name.
///
/// ```
/// use reprise_policy::{Engine, Failure, Outcome, Settings, Step};
///
/// let mut engine = Engine::new(&Settings::default(), 7);
/// engine.enter(1, 0.0, ["POST", "https://example.com/orders", ""].map(String::from), 0);
/// engine.arrive(1, String::new(), 0, true);
/// assert!(matches!(engine.next(1, 0.0).step, Step::Send(_)));
///
/// engine.fail(1, Failure::Reset);
/// let Step::Done(end) = engine.next(1, 20.0).step else { panic!("it must not be resent") };
/// assert_eq!(end.outcome, Outcome::Unknown);
/// ```
pub struct Engine {
    /// Client 0, which also serves a call whose client is gone.
    default: Arc<Client>,
    clients: FxHashMap<ClientId, Arc<Client>>,
    last_client: ClientId,
    calls: FxHashMap<CallId, Box<Live>>,
    /// The call that each second id belongs to.
    seconds: FxHashMap<CallId, CallId>,
    troubled: Troubled,
    shared: Shared,
}

impl Engine {
    /// The seed must never repeat.
    pub fn new(settings: &Settings, seed: u128) -> Self {
        Self {
            default: Arc::new(Client::new(settings)),
            clients: FxHashMap::default(),
            last_client: 0,
            calls: FxHashMap::default(),
            seconds: FxHashMap::default(),
            troubled: Troubled::default(),
            shared: Shared::new(seed),
        }
    }

    /// Adds a client, whose calls share all limits and order with every other's.
    pub fn add_client(&mut self, settings: &Settings) -> ClientId {
        self.last_client = self.last_client.checked_add(1).unwrap_or(1);
        while self.clients.contains_key(&self.last_client) {
            self.last_client = self.last_client.checked_add(1).unwrap_or(1);
        }
        self.clients.insert(self.last_client, Arc::new(Client::new(settings)));
        self.last_client
    }

    /// Forgets a client. Its live calls go on.
    pub fn remove_client(&mut self, client: ClientId) {
        self.clients.remove(&client);
    }

    /// Gives a call its place in line. `head` is its method, URL and headers.
    pub fn enter(&mut self, id: CallId, now: Millis, head: [String; 3], client: ClientId) {
        self.insert(id, now, head, None, client);
    }

    /// Says how much of the request body is held, and whether that is all of it.
    pub fn arrive(&mut self, id: CallId, text: String, size: u32, complete: bool) {
        self.with(id, |live, _, _| live.call.arrive(text, size, complete));
    }

    /// Answers [`Step::Search`].
    pub fn found(&mut self, id: CallId, offsets: &[u32]) {
        self.with(id, |live, _, _| live.call.reader().map(|reader| reader.found(offsets)));
    }

    /// Answers [`Step::Read`].
    pub fn supply(&mut self, id: CallId, texts: Vec<String>) {
        self.with(id, |live, _, _| live.call.reader().map(|reader| reader.supply(texts)));
    }

    /// Answers [`Step::Store`].
    pub fn stored(&mut self, id: CallId, swapped: Swapped) {
        self.with(id, |live, _, _| live.call.keyed.as_mut().map(|keyed| keyed.answer(swapped)));
    }

    /// Answers [`Step::Fork`].
    pub fn fork(&mut self, id: CallId, second: CallId) {
        let is_free = !self.calls.contains_key(&second) && !self.seconds.contains_key(&second);
        if let Some(live) = self.calls.get_mut(&id).filter(|live| is_free && live.second.is_none())
        {
            live.second = Some(second);
            self.seconds.insert(second, id);
        }
    }

    /// Says that an earlier process may have sent this request, and left no record of the result.
    pub fn resume(&mut self, id: CallId, sent_at: Millis, nonce: Option<String>) {
        self.with(id, |live, _, shared| live.call.resume(sent_at, nonce, shared.now));
    }

    /// Says that the current attempt followed a redirect.
    pub fn redirected(&mut self, id: CallId) {
        self.with_attempt(id, |attempt, _, _| attempt.is_redirected = true);
    }

    /// Reports a response head.
    pub fn observe(&mut self, id: CallId, now: Millis, status: u16, headers: &str) {
        self.shared.set_time(now);
        self.with_attempt(id, |attempt, operation, shared| {
            attempt.observe(operation, (status, headers), &mut shared.traffic, shared.now)
        });
    }

    /// Reports the next stretch of the response body.
    pub fn inspect(&mut self, id: CallId, text: &str, flow: Flow) {
        self.push(id, text, flow, None);
    }

    /// Reports an attempt that had no response.
    pub fn fail(&mut self, id: CallId, failure: Failure) {
        self.with_attempt(id, |attempt, _, _| attempt.fail(failure));
    }

    /// What to do next.
    pub fn next(&mut self, id: CallId, now: Millis) -> Turn {
        self.shared.set_time(now);
        self.turn(id, Live::step)
    }

    /// Ends a call at any step.
    pub fn cancel(&mut self, id: CallId, now: Millis) -> Turn {
        self.shared.set_time(now);
        self.turn(id, Live::cancel)
    }

    /// [`enter`](Self::enter) and [`arrive`](Self::arrive) for a complete body. Returns the
    /// timeout if the request is to be sent now as it is, or 0 to have the driver ask.
    pub fn begin(
        &mut self,
        id: CallId,
        now: Millis,
        head: [String; 3],
        text: String,
        size: u32,
        client: ClientId,
    ) -> u32 {
        self.insert(id, now, head, Some((text, size)), client);
        let timeout = self.shortcut(id, |step, _| match step {
            Step::Send(attempt) if attempt.is_unedited() => Some(attempt.timeout_ms),
            _ => None,
        });
        timeout.unwrap_or(0)
    }

    /// [`observe`](Self::observe). True if that was a first-try success, and the call is over.
    pub fn finish(&mut self, id: CallId, now: Millis, status: u16, headers: &str) -> bool {
        self.observe(id, now, status, headers);
        self.with(id, |live, _, _| live.call.is_quiet = true);
        self.shortcut(id, |step, call| is_silent_end(step, call).then_some(())).is_some()
    }

    /// [`inspect`](Self::inspect) and [`next`](Self::next). Returns how long to wait for another
    /// chunk, or 0 to have the driver ask, or -1 where [`finish`](Self::finish) would be true.
    pub fn relay(
        &mut self,
        id: CallId,
        now: Millis,
        waited: Millis,
        text: &str,
        flow: Flow,
    ) -> i32 {
        self.shared.set_time(now);
        self.push(id, text, flow, Some(waited));
        let now = self.shared.now;
        let answer = self.shortcut(id, |step, call| match step {
            Step::Inspect(how) if how.max_bytes > 0 => {
                Some((how.until - now).ceil().max(1.0) as i32)
            }
            _ => is_silent_end(step, call).then_some(-1),
        });
        answer.unwrap_or(0)
    }

    /// Turns on [`Turn::entries`], and gives the entries to write now.
    pub fn share(&mut self, now: Millis, all: bool) -> Vec<Entry> {
        let shared = &mut self.shared;
        shared.set_time(now);
        shared.is_sharing = true;
        let mut entries = shared.traffic.share(shared.now, all);
        entries.extend(shared.keys.heartbeat(all, shared.now));
        entries
    }

    /// Takes in entries. Returns the ids to wake.
    pub fn merge(&mut self, now: Millis, entries: &[Entry]) -> Vec<CallId> {
        let shared = &mut self.shared;
        shared.set_time(now);
        for entry in entries {
            if !shared.keys.merge(entry, shared.now) {
                shared.traffic.merge(entry, shared.now);
            }
        }
        self.take_wakes()
    }

    /// From now on, a call of this client that would wait ends deferred. Returns the ids to wake.
    pub fn close(&mut self, client: ClientId) -> Vec<CallId> {
        self.clients
            .get(&client)
            .or((client == 0).then_some(&self.default))
            .inspect(|it| it.close());
        let is_woken = |call: &Call| call.is_waiting && call.request.client_id == client;
        let waiting = self.calls.iter().filter(|(_, live)| is_woken(&live.call));
        self.shared.traffic.wake.extend(waiting.map(|(&id, _)| id));
        self.take_wakes()
    }

    /// Forgets what has expired by `now`, and counts the rest.
    pub fn census(&mut self, now: Millis) -> Population {
        self.shared.set_time(now);
        let scopes = self.shared.count_scopes() as u32;
        Population { calls: self.calls.len() as u32, waiting: self.shared.waiting(), scopes }
    }

    /// Why calls are slow, as JSON.
    pub fn status(&mut self, now: Millis) -> String {
        self.shared.set_time(now);
        self.troubled.report(self.calls.values().map(|live| &live.call), &self.shared)
    }

    /// The operation in a store's record, if it is one that the user has to check.
    pub fn doubt_in(&mut self, now: Millis, value: &str) -> Option<Doubt> {
        self.shared.set_time(now);
        self.shared.keys.doubt_in(value, self.shared.now)
    }

    fn insert(
        &mut self,
        id: CallId,
        now: Millis,
        head: [String; 3],
        body: Option<(String, u32)>,
        client: ClientId,
    ) {
        self.shared.set_time(now);
        // A driver that reuses a live id has lost that call, which must not block its line for ever.
        while let Some(step) = self.with(id, Live::cancel) {
            if let Step::Done(_) = step {
                self.remove(id);
            }
        }
        let settings = self.clients.get(&client).unwrap_or(&self.default).clone();
        let call = steps::open(id, (client, settings), head, body, &mut self.shared);
        self.calls.insert(id, Box::new(Live::new(call)));
    }

    fn remove(&mut self, id: CallId) -> Option<Box<Live>> {
        let live = self.calls.remove(self.seconds.get(&id).unwrap_or(&id))?;
        live.second.into_iter().for_each(|second| _ = self.seconds.remove(&second));
        Some(live)
    }

    fn push(&mut self, id: CallId, text: &str, flow: Flow, waited: Option<Millis>) {
        self.with_attempt(id, |attempt, _, _| {
            attempt.incoming.iter_mut().for_each(|incoming| incoming.push(text, flow, waited))
        });
    }

    fn shortcut<T>(
        &mut self,
        id: CallId,
        tell: impl FnOnce(&Step, &Call) -> Option<T>,
    ) -> Option<T> {
        let (told, is_over) =
            self.with(id, |live, side, shared| live.shortcut(side, shared, tell))??;
        if is_over {
            self.remove(id);
        }
        Some(told)
    }

    fn turn(&mut self, id: CallId, act: fn(&mut Live, Side, &mut Shared) -> Step) -> Turn {
        let acted = self.with(id, |live, side, shared| {
            (act(live, side, shared), std::mem::take(&mut live.call.log.events))
        });
        let not_live = || Step::Done(End::new(Outcome::Unknown, Reason::PolicyFailed).bare(0));
        let (step, events) = acted.unwrap_or_else(|| (not_live(), Vec::new()));
        if let Step::Done(end) = &step
            && let Some(live) = self.remove(id).filter(|_| end.outcome != Outcome::Ok)
        {
            self.troubled.note(&live.call, &self.shared);
        }
        let mut wake = self.take_wakes();
        wake.retain(|&other| other != id);
        Turn { step, wake, events, entries: std::mem::take(&mut self.shared.traffic.entries) }
    }

    /// The ids to wake. Either of a call's two may be the one that is waiting.
    fn take_wakes(&mut self) -> Vec<CallId> {
        let mut wake = std::mem::take(&mut self.shared.traffic.wake);
        wake.dedup();
        if !self.seconds.is_empty() {
            let seconds: Vec<_> = wake.iter().filter_map(|id| self.calls.get(id)?.second).collect();
            wake.extend(seconds);
        }
        wake
    }

    fn with<T>(
        &mut self,
        id: CallId,
        act: impl FnOnce(&mut Live, Side, &mut Shared) -> T,
    ) -> Option<T> {
        let (id, side) = self.seconds.get(&id).map_or((id, Side::First), |&id| (id, Side::Second));
        self.calls.get_mut(&id).map(|live| act(live, side, &mut self.shared))
    }

    fn with_attempt(
        &mut self,
        id: CallId,
        act: impl FnOnce(&mut Attempt, &Operation, &mut Shared),
    ) {
        self.with(id, |Live { call, .. }, side, shared| {
            let (attempt, operation) = call.exchange.attempt(side, &call.request)?;
            act(attempt, operation, shared);
            Some(())
        });
    }
}

impl crate::Attempt {
    fn is_unedited(&self) -> bool {
        *self == Self { timeout_ms: self.timeout_ms, ..Self::default() }
    }
}

/// Whether a step ends its call with nothing that the driver needs to hear of.
fn is_silent_end(step: &Step, call: &Call) -> bool {
    let Step::Done(end) = step else { return false };
    end.headers.is_empty() && end.swap.is_none() && call.log.events.is_empty()
}
