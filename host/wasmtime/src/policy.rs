//! The handle that users hold.

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use reprise_policy::Settings;
use tokio::sync::Notify;

use crate::engine::{ClientKey, Engine, Sink};
use crate::store::Ticker;
use crate::{Builder, Client, Doubt, Entry, Event, Population, Retry, SetupError};

/// Who hears of a policy's events, besides `tracing`.
#[derive(Clone, Default)]
pub struct Listener {
    pub hook: Option<Arc<Hook>>,
    pub skips_first_try_successes: bool,
}
type Hook = dyn Fn(&Event) + Send + Sync;

/// The retry policy, under one client's settings. It is cheap to clone. All of a process's
/// policies share one engine, so that their calls keep to the same order and limits.
#[derive(Clone)]
pub struct Policy {
    pub(crate) member: Arc<Member>,
    pub(crate) listener: Listener,
}

/// One client of an engine. Its policies and its calls keep it there.
pub(crate) struct Member {
    pub engine: Arc<Engine>,
    pub key: ClientKey,
    pub store: Option<Arc<Ticker>>,
    _sinks: Vec<Arc<Sink>>,
    /// Calls and swaps that are under way.
    busy: AtomicUsize,
    on_idle: Notify,
}

impl Member {
    pub fn new(
        engine: Arc<Engine>,
        settings: Settings,
        store: Option<Arc<Ticker>>,
        sinks: Vec<Arc<Sink>>,
    ) -> Arc<Self> {
        let (key, busy, on_idle) = (engine.add_client(settings), 0.into(), Notify::new());
        Arc::new(Self { engine, key, store, _sinks: sinks, busy, on_idle })
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.engine.remove_client(self.key);
    }
}

/// Work that [`Policy::drain`] waits for.
pub(crate) struct Busy(pub Arc<Member>);

impl Busy {
    pub fn new(member: Arc<Member>) -> Self {
        member.busy.fetch_add(1, Ordering::AcqRel);
        Self(member)
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        if self.0.busy.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.0.on_idle.notify_waiters();
        }
    }
}

impl Policy {
    /// The policy that the config files and the environment describe.
    pub fn new() -> Result<Self, SetupError> {
        Self::builder().build()
    }

    /// A policy with options.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The policy around a new pooled [`Client`].
    pub fn service(&self) -> Retry<Client> {
        tower::Layer::layer(self, Client::new())
    }

    /// The same client, with another listener for events.
    #[must_use]
    pub fn on_event(&self, hook: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        let listener = Listener { hook: Some(Arc::new(hook)), ..self.listener };
        Self { member: self.member.clone(), listener }
    }

    /// Takes in what other engines have learnt. See [`Builder::on_entries`].
    pub fn merge(&self, entries: &[Entry]) {
        self.member.engine.merge(entries);
    }

    /// Ends each wait of this policy and its clones as `deferred`, now and from now on.
    /// Attempts in flight finish.
    pub fn close(&self) {
        self.member.engine.close_client(self.member.key);
    }

    /// Waits until this policy and its clones have no call under way, and the store has all that
    /// they had to write. Call [`close`](Self::close) first to cut the calls' waits short.
    pub async fn drain(&self) {
        loop {
            let idle = pin!(self.member.on_idle.notified());
            if self.member.busy.load(Ordering::Acquire) == 0 {
                break;
            }
            idle.await;
        }
        if let Some(ticker) = &self.member.store {
            ticker.flush().await;
        }
    }

    /// How many calls and scopes the engine holds.
    pub fn census(&self) -> Population {
        self.member.engine.ask(|policy, now| policy.census(now)).unwrap_or_default()
    }

    /// Why the engine's calls are slow: `{calls, waiting, scopes}`, with what binds each scope.
    pub fn status(&self) -> serde_json::Value {
        let json = self.member.engine.ask(|policy, now| policy.status(now));
        serde_json::from_str(&json.unwrap_or_default()).unwrap_or_default()
    }

    /// The operation that a record of the store leaves in doubt, if it does.
    pub fn doubt_in(&self, value: &str) -> Option<Doubt> {
        self.member.engine.ask(|policy, now| policy.doubt_in(now, value)).ok()?
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Policy").finish_non_exhaustive()
    }
}
