//! One instance of the policy behind a lock, with its clock and its sleeping calls.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use futures_channel::oneshot;
use parking_lot::Mutex;
use reprise_driver::{Exports, Trapped, Woken};
use reprise_policy::{CallId, ClientId, Entry, Millis, Settings, Step, Turn};
use rustc_hash::FxHashMap;
use tokio::time::Instant;

use crate::program::Program;

/// Takes the entries that an engine wants written and passed on. It must not block.
pub type Sink = dyn Fn(&[Entry]) + Send + Sync;

pub struct Engine {
    program: Arc<dyn Program>,
    /// One moment, on the monotonic clock and in milliseconds since the epoch.
    origin: (Instant, Millis),
    state: Mutex<State>,
    sinks: Mutex<Vec<Weak<Sink>>>,
}

struct State {
    /// None after a trap, until the next call.
    instance: Option<Box<dyn Exports>>,
    generation: Generation,
    fork: forkguard::Guard,
    last_id: CallId,
    sleepers: FxHashMap<CallId, oneshot::Sender<()>>,
    clients: FxHashMap<ClientKey, Client>,
    last_key: ClientKey,
    /// Calls that were live in a trapped instance learn of it here.
    trap: Trapped,
}

/// Counts instances, so that a call cannot speak to a later one than its own.
pub type Generation = u64;

/// A client's name, which outlasts instances.
pub type ClientKey = u64;

struct Client {
    settings: Settings,
    is_closed: bool,
    /// None until its first call in this instance.
    id: Option<ClientId>,
}

impl Engine {
    pub fn new(program: Arc<dyn Program>, seed: Option<u128>) -> Result<Self, Trapped> {
        let state = Mutex::new(State {
            instance: Some(program.start(seed.map_or_else(random_seed, Ok)?)?),
            generation: 0,
            fork: forkguard::new(),
            last_id: 0,
            sleepers: FxHashMap::default(),
            clients: FxHashMap::default(),
            last_key: 0,
            trap: Trapped(String::new()),
        });
        let epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as f64;
        Ok(Self { program, origin: (Instant::now(), epoch), state, sinks: Mutex::default() })
    }

    /// A time on the policy's clock, rounded up so that no timer fires early.
    pub fn instant(&self, time: Millis) -> Instant {
        self.origin.0 + Duration::from_micros(((time - self.origin.1) * 1e3).ceil() as u64)
    }

    pub fn now(&self) -> Millis {
        self.origin.1 + self.origin.0.elapsed().as_nanos() as f64 / 1e6
    }

    pub fn add_client(&self, settings: Settings) -> ClientKey {
        let state = &mut *self.state.lock();
        state.last_key += 1;
        state.clients.insert(state.last_key, Client { settings, is_closed: false, id: None });
        state.last_key
    }

    pub fn remove_client(&self, key: ClientKey) {
        let state = &mut *self.state.lock();
        if let Some(id) = state.clients.remove(&key).and_then(|client| client.id) {
            let _ = state.run(state.generation, |policy| policy.remove_client(id));
        }
    }

    pub fn close_client(&self, key: ClientKey) {
        let mut state = self.state.lock();
        let id = state.clients.get_mut(&key).and_then(|client| {
            client.is_closed = true;
            client.id
        });
        let generation = state.generation;
        let woken = id.and_then(|id| state.run(generation, |policy| policy.close(id)).ok());
        let to_wake = state.take_sleepers(&woken.unwrap_or_default());
        drop(state);
        drop(to_wake);
    }

    /// Starts a call with `enter`.
    pub fn open<T>(
        &self,
        key: ClientKey,
        enter: impl FnOnce(&mut dyn Exports, CallId, ClientId, Millis) -> Result<T, Trapped>,
    ) -> Result<(Generation, CallId, T), Trapped> {
        let state = &mut *self.state.lock();
        self.revive(state)?;
        let (client, id) = (state.client_id(key)?, state.new_id());
        let entered =
            state.run(state.generation, |policy| enter(policy, id, client, self.now()))?;
        Ok((state.generation, id, entered))
    }

    /// Makes a new instance if the last one trapped, or belongs to a parent process.
    fn revive(&self, state: &mut State) -> Result<(), Trapped> {
        if state.fork.detected_fork() {
            state.discard(Trapped("the process was forked".into()));
        }
        if state.instance.is_none() {
            let mut instance = self.program.start(random_seed()?)?;
            if !self.sinks.lock().is_empty() {
                instance.share(self.now(), false)?;
            }
            state.instance = Some(instance);
        }
        Ok(())
    }

    pub fn new_id(&self) -> CallId {
        self.state.lock().new_id()
    }

    /// Forgets ids that may have been dropped in their sleep.
    pub fn forget(&self, ids: &[CallId]) {
        self.state.lock().take_sleepers(ids);
    }

    /// Makes a report on a call.
    pub fn report<T>(
        &self,
        generation: Generation,
        act: impl FnOnce(&mut dyn Exports, Millis) -> Result<T, Trapped>,
    ) -> Result<T, Trapped> {
        self.state.lock().run(generation, |policy| act(policy, self.now()))
    }

    /// Takes a turn, wakes whom it names, and passes its entries on.
    ///
    /// A call that is to wait gets its waker under the same lock, so that no wake is lost.
    pub fn turn(
        &self,
        generation: Generation,
        id: CallId,
        ask: impl FnOnce(&mut dyn Exports, Millis) -> Result<Turn, Trapped>,
    ) -> Result<(Turn, Option<Woken>), Trapped> {
        let mut state = self.state.lock();
        let turn = state.run(generation, |policy| ask(policy, self.now()))?;
        state.sleepers.remove(&id);
        let woken = matches!(turn.step, Step::Wait(_)).then(|| {
            let (wake, woken) = oneshot::channel();
            state.sleepers.insert(id, wake);
            woken
        });
        let to_wake = state.take_sleepers(&turn.wake);
        drop(state);
        drop(to_wake);
        self.publish(&turn.entries);
        Ok((turn, woken))
    }

    /// Runs a function of the whole engine.
    pub fn ask<T>(
        &self,
        act: impl FnOnce(&mut dyn Exports, Millis) -> Result<T, Trapped>,
    ) -> Result<T, Trapped> {
        let state = &mut *self.state.lock();
        self.revive(state)?;
        state.run(state.generation, |policy| act(policy, self.now()))
    }

    pub fn merge(&self, entries: &[Entry]) {
        let ids = self.ask(|policy, now| policy.merge(now, entries)).unwrap_or_default();
        let to_wake = self.state.lock().take_sleepers(&ids);
        drop(to_wake);
    }

    /// Gives `sink` every entry that is in force, and then each new one while the result is kept.
    pub fn subscribe(&self, sink: impl Fn(&[Entry]) + Send + Sync + 'static) -> Arc<Sink> {
        let sink: Arc<Sink> = Arc::new(sink);
        let mut sinks = self.sinks.lock();
        sinks.retain(|sink| sink.strong_count() > 0);
        sinks.push(Arc::downgrade(&sink));
        drop(sinks);
        self.share(true);
        sink
    }

    /// Gives every sink the entries to write now or, with `all`, every one that is in force.
    pub fn share(&self, all: bool) {
        self.publish(&self.ask(|policy, now| policy.share(now, all)).unwrap_or_default());
    }

    fn publish(&self, entries: &[Entry]) {
        if !entries.is_empty() {
            let sinks: Vec<_> = self.sinks.lock().iter().filter_map(Weak::upgrade).collect();
            sinks.iter().for_each(|sink| sink(entries));
        }
    }
}

impl State {
    fn run<T>(
        &mut self,
        generation: Generation,
        act: impl FnOnce(&mut dyn Exports) -> Result<T, Trapped>,
    ) -> Result<T, Trapped> {
        if let Some(instance) = self.instance.as_mut().filter(|_| generation == self.generation) {
            // A policy that is linked directly panics where a component would trap.
            match catch_unwind(AssertUnwindSafe(|| act(&mut **instance))) {
                Ok(Ok(result)) => return Ok(result),
                Ok(Err(trap)) => self.discard(trap),
                Err(_) => self.discard(Trapped("it panicked".into())),
            }
        }
        Err(self.trap.clone())
    }

    fn discard(&mut self, why: Trapped) {
        (self.instance, self.trap) = (None, why);
        self.generation += 1;
        self.sleepers.clear();
        self.clients.values_mut().for_each(|client| client.id = None);
    }

    fn new_id(&mut self) -> CallId {
        self.last_id = self.last_id.wrapping_add(1);
        self.last_id
    }

    /// Adds the client to the instance, if it is not there yet.
    fn client_id(&mut self, key: ClientKey) -> Result<ClientId, Trapped> {
        let client = &self.clients[&key];
        if let Some(id) = client.id {
            return Ok(id);
        }
        let (settings, is_closed) = (client.settings.clone(), client.is_closed);
        let id = self.run(self.generation, |policy| {
            let id = policy.add_client(&settings)?;
            if is_closed {
                policy.close(id)?;
            }
            Ok(id)
        })?;
        self.clients.entry(key).and_modify(|client| client.id = Some(id));
        Ok(id)
    }

    /// Dropping a sleeper's sender wakes it.
    fn take_sleepers(&mut self, ids: &[CallId]) -> Vec<oneshot::Sender<()>> {
        ids.iter().filter_map(|id| self.sleepers.remove(id)).collect()
    }
}

fn random_seed() -> Result<u128, Trapped> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| Trapped(format!("no random seed: {error}")))?;
    Ok(u128::from_le_bytes(bytes))
}
