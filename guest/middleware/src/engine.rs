//! The instance's one engine, with its clock and its sleeping calls.

use std::cell::RefCell;
use std::collections::HashMap;
use std::pin::pin;

use futures_channel::oneshot;
use futures_util::future::{Either, select};
use reprise_policy::{
    CallId, Content, Engine, Millis, Settings, Sources, Step, Turn, Unresolved, resolve,
};
use wasip3::clocks::{monotonic_clock, system_clock};
use wasip3::http::types::ErrorCode;
use wasip3::random::random::get_random_u64;

use crate::log;

struct Shared {
    engine: Engine,
    /// The time since the epoch at which the monotonic clock read zero.
    zero: Millis,
    last_id: CallId,
    sleepers: HashMap<CallId, oneshot::Sender<()>>,
}

thread_local! {
    /// Nothing, if the settings are wrong.
    static SHARED: Option<RefCell<Shared>> = start().map(RefCell::new);
}

fn start() -> Option<Shared> {
    let settings = settings().inspect_err(|problem| log::error(problem)).ok()?;
    let seed = u128::from(get_random_u64()) << 64 | u128::from(get_random_u64());
    let wall = system_clock::now();
    let zero = wall.seconds as f64 * 1e3
        + (f64::from(wall.nanoseconds) - monotonic_clock::now() as f64) / 1e6;
    Some(Shared {
        engine: Engine::new(&settings, seed, false),
        zero,
        last_id: 0,
        sleepers: HashMap::new(),
    })
}

fn settings() -> Result<Settings, String> {
    let mut variables = wasip3::cli::environment::get_environment();
    // With no files to read, there is no home to look in.
    variables.retain(|(name, value)| !value.is_empty() && name != "HOME" && name != "USERPROFILE");
    let value_of =
        |wanted| variables.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.clone());
    log::set_enabled(value_of("REPRISE_LOG").is_some());
    let mut sources =
        Sources { provider: value_of("REPRISE_PROVIDER"), variables, ..Sources::default() };
    loop {
        match resolve(&sources) {
            Ok(settings) => return Ok(settings),
            Err(Unresolved::Invalid(problem)) => return Err(problem),
            Err(Unresolved::NeedFile(file)) => {
                let why = "the middleware reads no files; put the text in REPRISE_CONFIG_JSON";
                sources.files.push((file.path, Content::Unreadable(why.into())));
            }
        }
    }
}

fn shared<T>(act: impl FnOnce(&mut Shared, Millis) -> T) -> Result<T, ErrorCode> {
    SHARED.with(|shared| {
        let shared = &mut *shared.as_ref().ok_or(ErrorCode::ConfigurationError)?.borrow_mut();
        let now = shared.zero + monotonic_clock::now() as f64 / 1e6;
        Ok(act(shared, now))
    })
}

/// A call that has its place in the engine. Dropping it cancels it.
pub struct Entered(CallId);

impl Entered {
    pub fn new(method: &str, url: &str, headers: &str) -> Result<Self, ErrorCode> {
        shared(|shared, now| {
            shared.last_id = shared.last_id.wrapping_add(1);
            shared.engine.enter(shared.last_id, now, method, url, headers);
            Self(shared.last_id)
        })
    }

    pub fn report(
        &self,
        report: impl FnOnce(&mut Engine, CallId, Millis),
    ) -> Result<(), ErrorCode> {
        shared(|shared, now| report(&mut shared.engine, self.0, now))
    }

    /// The next step, and what ends when the call is woken.
    pub fn next(&self) -> Result<(Step, oneshot::Receiver<()>), ErrorCode> {
        let step = self.turn(Engine::next)?;
        let (wake, woken) = oneshot::channel();
        shared(|shared, _| shared.sleepers.insert(self.0, wake))?;
        Ok((step, woken))
    }

    fn turn(&self, ask: fn(&mut Engine, CallId, Millis) -> Turn) -> Result<Step, ErrorCode> {
        shared(|shared, now| {
            let turn = ask(&mut shared.engine, self.0, now);
            turn.events.iter().for_each(log::event);
            // Dropping a sleeper's sender wakes it.
            turn.wake.iter().for_each(|id| drop(shared.sleepers.remove(id)));
            turn.step
        })
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        let _ = shared(|shared, _| shared.sleepers.remove(&self.0));
        let _ = self.turn(Engine::cancel);
    }
}

/// What `future` comes to, unless the engine's clock reaches `time` first.
pub async fn until<T>(time: Millis, future: impl Future<Output = T>) -> Option<T> {
    within(shared(|_, now| time - now).unwrap_or(0.0), future).await
}

/// What `future` comes to, unless it takes longer than `patience`.
pub async fn within<T>(patience: Millis, future: impl Future<Output = T>) -> Option<T> {
    match select(pin!(future), pin!(monotonic_clock::wait_for((patience * 1e6).ceil() as u64)))
        .await
    {
        Either::Left((result, _)) => Some(result),
        Either::Right(_) => None,
    }
}
