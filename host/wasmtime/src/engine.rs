//! One instance of the component behind a lock, with its clock and its sleeping calls.

use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tokio::sync::oneshot;
use tokio::time::Instant;
use wasmtime::{Store, StoreLimits};

use crate::component::Compiled;
use crate::wit::{CallId, Guest, Settings, Step, Turn};
use crate::{Instance, Lesson, Population, SetupError};

pub type LessonSink = Box<dyn Fn(Vec<Lesson>) + Send + Sync>;
type PolicyStore = Store<StoreLimits>;

/// All that it takes to start an engine again.
pub struct Blueprint {
    pub compiled: Compiled,
    pub settings: Settings,
    pub memory_limit: usize,
}

pub struct Engine {
    blueprint: Blueprint,
    on_lessons: Option<LessonSink>,
    /// One moment, on the monotonic clock and in milliseconds since the epoch.
    origin: (Instant, f64),
    state: Mutex<State>,
}

struct State {
    /// None after a trap, until the next call.
    instance: Option<Instance>,
    /// Counts instances, so that a call cannot speak to a later one than its own.
    generation: u64,
    fork: forkguard::Guard,
    last_id: CallId,
    sleepers: FxHashMap<CallId, oneshot::Sender<()>>,
    /// Calls that were live in a trapped instance learn of it here.
    trap: String,
}

/// A call's name in one instance.
#[derive(Clone, Copy)]
pub struct Handle {
    id: CallId,
    generation: u64,
}

/// The instance that a call was in is gone.
#[derive(Debug, thiserror::Error)]
#[error("the policy component failed: {0}")]
pub struct Trapped(String);

impl Engine {
    pub fn new(
        blueprint: Blueprint,
        seed: Option<u128>,
        on_lessons: Option<LessonSink>,
    ) -> Result<Self, SetupError> {
        let instance = Some(blueprint.start(seed, on_lessons.is_some())?);
        let epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as f64;
        let (fork, sleepers, trap) = (forkguard::new(), FxHashMap::default(), String::new());
        let state = Mutex::new(State { instance, generation: 0, fork, last_id: 0, sleepers, trap });
        Ok(Self { blueprint, on_lessons, origin: (Instant::now(), epoch), state })
    }

    /// A time on the policy's clock, rounded up so that no timer fires early.
    pub fn instant(&self, time: f64) -> Instant {
        self.origin.0 + Duration::from_micros(((time - self.origin.1) * 1e3).ceil() as u64)
    }

    fn now(&self) -> f64 {
        self.origin.1 + self.origin.0.elapsed().as_nanos() as f64 / 1e6
    }

    /// Starts a call with `enter`, in a new instance if the last one trapped or was forked.
    pub fn open<T>(
        &self,
        enter: impl FnOnce(&Guest, &mut PolicyStore, CallId, f64) -> wasmtime::Result<T>,
    ) -> Result<(Handle, T), Trapped> {
        let mut state = self.state.lock();
        if state.fork.detected_fork() {
            state.discard("the process was forked".into());
        }
        if state.instance.is_none() {
            let started = self.blueprint.start(None, self.on_lessons.is_some());
            state.instance = Some(started.map_err(|error| Trapped(error.to_string()))?);
        }
        state.last_id = state.last_id.wrapping_add(1);
        let handle = Handle { id: state.last_id, generation: state.generation };
        let entered = state
            .run(handle.generation, |policy, store| enter(policy, store, handle.id, self.now()))?;
        Ok((handle, entered))
    }

    /// Makes a report on a call.
    pub fn report<T>(
        &self,
        call: Handle,
        report: impl FnOnce(&Guest, &mut PolicyStore, CallId, f64) -> wasmtime::Result<T>,
    ) -> Result<T, Trapped> {
        self.state
            .lock()
            .run(call.generation, |policy, store| report(policy, store, call.id, self.now()))
    }

    /// Takes a turn, wakes whom it names, and passes its lessons on.
    ///
    /// A call that is to wait is put to bed under the same lock, so that no wake is lost.
    pub fn turn(
        &self,
        call: Handle,
        ask: impl FnOnce(&Guest, &mut PolicyStore, CallId, f64) -> wasmtime::Result<Turn>,
    ) -> Result<(Turn, Option<oneshot::Receiver<()>>), Trapped> {
        let mut state = self.state.lock();
        let mut turn =
            state.run(call.generation, |policy, store| ask(policy, store, call.id, self.now()))?;
        state.sleepers.remove(&call.id);
        let woken = matches!(turn.step, Step::Wait(_)).then(|| {
            let (wake, woken) = oneshot::channel();
            state.sleepers.insert(call.id, wake);
            woken
        });
        let to_wake = state.take_sleepers(&turn.wake);
        drop(state);
        drop(to_wake);
        if let Some(sink) = self.on_lessons.as_ref().filter(|_| !turn.lessons.is_empty()) {
            sink(std::mem::take(&mut turn.lessons));
        }
        Ok((turn, woken))
    }

    /// Runs a function of the whole engine that names calls to wake.
    pub fn wake_with(
        &self,
        act: impl FnOnce(&Guest, &mut PolicyStore, f64) -> wasmtime::Result<Vec<CallId>>,
    ) {
        let mut state = self.state.lock();
        let generation = state.generation;
        let ids = state
            .run(generation, |policy, store| act(policy, store, self.now()))
            .unwrap_or_default();
        let to_wake = state.take_sleepers(&ids);
        drop(state);
        drop(to_wake);
    }

    pub fn merge(&self, lessons: &[Lesson]) {
        self.wake_with(|policy, store, now| policy.call_merge(store, now, lessons));
    }

    pub fn census(&self) -> Population {
        let mut state = self.state.lock();
        let generation = state.generation;
        let counted = state.run(generation, |policy, store| policy.call_census(store, self.now()));
        counted.unwrap_or(Population { calls: 0, waiting: 0, scopes: 0 })
    }
}

impl State {
    fn run<T>(
        &mut self,
        generation: u64,
        act: impl FnOnce(&Guest, &mut PolicyStore) -> wasmtime::Result<T>,
    ) -> Result<T, Trapped> {
        if let Some(instance) = self.instance.as_mut().filter(|_| generation == self.generation) {
            let (policy, store) = instance.exports();
            match act(policy, store) {
                Ok(result) => return Ok(result),
                Err(trap) => self.discard(trap.root_cause().to_string()),
            }
        }
        Err(Trapped(self.trap.clone()))
    }

    fn discard(&mut self, why: String) {
        (self.instance, self.trap) = (None, why);
        self.generation += 1;
        self.sleepers.clear();
    }

    /// Dropping a sleeper's sender wakes it.
    fn take_sleepers(&mut self, ids: &[CallId]) -> Vec<oneshot::Sender<()>> {
        ids.iter().filter_map(|id| self.sleepers.remove(id)).collect()
    }
}

impl Blueprint {
    fn start(&self, seed: Option<u128>, share: bool) -> Result<Instance, SetupError> {
        let mut random = [0; 16];
        getrandom::fill(&mut random)
            .map_err(|error| SetupError::Component(format!("no random seed: {error}")))?;
        let seed = seed.unwrap_or(u128::from_le_bytes(random));
        let mut instance = self.compiled.instantiate(self.memory_limit)?;
        let (policy, store) = instance.exports();
        policy.call_start(store, &self.settings, (seed >> 64) as u64, seed as u64, share)?;
        Ok(instance)
    }
}
