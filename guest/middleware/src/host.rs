//! The instance's one engine, with its clock and its sleeping calls.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::OnceLock;

use futures_channel::oneshot;
use reprise_driver::{Exports, Host, Trapped, Woken};
use reprise_policy::{CallId, ClientId, Engine, Millis, Step, Swap, Swapped, Turn};
use wasip3::clocks::{monotonic_clock, system_clock};
use wasip3::random::random::get_random_u64;

use crate::{log, settings};

struct Shared {
    engine: Engine,
    last_id: CallId,
    sleepers: HashMap<CallId, oneshot::Sender<()>>,
}

thread_local! {
    /// Nothing, if the settings are wrong.
    static SHARED: Option<RefCell<Shared>> = start().map(RefCell::new);
    /// The time since the epoch at which the monotonic clock read zero.
    static ZERO: Millis = {
        let wall = system_clock::now();
        wall.seconds as f64 * 1e3
            + (f64::from(wall.nanoseconds) - monotonic_clock::now() as f64) / 1e6
    };
}

fn start() -> Option<Shared> {
    let settings = settings::resolve().inspect_err(|problem| log::error(problem)).ok()?;
    let seed = u128::from(get_random_u64()) << 64 | u128::from(get_random_u64());
    Some(Shared { engine: Engine::new(&settings, seed), last_id: 0, sleepers: HashMap::new() })
}

fn shared<T>(act: impl FnOnce(&mut Shared) -> Result<T, Trapped>) -> Result<T, Trapped> {
    SHARED.with(|shared| {
        let shared = shared.as_ref().ok_or_else(|| Trapped("its settings are wrong".into()))?;
        act(&mut shared.borrow_mut())
    })
}

/// The instance, as one call sees it.
pub struct CallHost {
    first_id: CallId,
    second_id: OnceLock<CallId>,
}

impl CallHost {
    /// None if the settings are wrong.
    pub fn new() -> Option<Self> {
        Some(Self { first_id: new_id()?, second_id: OnceLock::new() })
    }
}

fn new_id() -> Option<CallId> {
    let next = |shared: &mut Shared| {
        shared.last_id = shared.last_id.wrapping_add(1);
        Ok(shared.last_id)
    };
    shared(next).ok()
}

impl Host for CallHost {
    fn open<T>(
        &mut self,
        enter: impl FnOnce(&mut dyn Exports, CallId, ClientId, Millis) -> Result<T, Trapped>,
    ) -> Result<(CallId, T), Trapped> {
        self.report(|policy, now| Ok((self.first_id, enter(policy, self.first_id, 0, now)?)))
    }

    fn second_id(&self) -> CallId {
        *self.second_id.get_or_init(|| new_id().unwrap_or_default())
    }

    fn report<T>(
        &self,
        act: impl FnOnce(&mut dyn Exports, Millis) -> Result<T, Trapped>,
    ) -> Result<T, Trapped> {
        shared(|shared| act(&mut shared.engine, self.now()))
    }

    fn turn(
        &self,
        id: CallId,
        ask: impl FnOnce(&mut dyn Exports, Millis) -> Result<Turn, Trapped>,
    ) -> Result<(Step, Option<Woken>), Trapped> {
        shared(|Shared { engine, sleepers, .. }| {
            let turn = ask(engine, self.now())?;
            turn.events.iter().for_each(log::event);
            let woken = matches!(turn.step, Step::Wait(_)).then(|| {
                log::flush_soon();
                let (wake, woken) = oneshot::channel();
                sleepers.insert(id, wake);
                woken
            });
            // Dropping a sleeper's sender wakes it.
            turn.wake.iter().for_each(|id| drop(sleepers.remove(id)));
            Ok((turn.step, woken))
        })
    }

    fn is_listening(&self) -> bool {
        log::is_enabled()
    }

    fn log_error(&self, message: &str) {
        log::error(message);
    }

    fn now(&self) -> Millis {
        ZERO.with(|zero| zero + monotonic_clock::now() as f64 / 1e6)
    }

    fn sleep_until(&self, time: Millis) -> impl Future<Output = ()> + Send {
        monotonic_clock::wait_until(ZERO.with(|zero| ((time - zero) * 1e6).ceil() as u64))
    }

    async fn swap(&self, _: Swap) -> Swapped {
        Swapped::Failed("the middleware cannot open a store".into())
    }

    fn spawn(task: impl Future<Output = ()> + Send + 'static) {
        wit_bindgen::spawn_local(async {
            task.await;
            log::flush().await;
        });
    }
}

impl Drop for CallHost {
    fn drop(&mut self) {
        let _ = shared(|Shared { sleepers, .. }| {
            for id in [Some(&self.first_id), self.second_id.get()].into_iter().flatten() {
                sleepers.remove(id);
            }
            Ok(())
        });
    }
}
