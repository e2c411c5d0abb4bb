//! The handle that users hold.

use std::fmt;
use std::sync::Arc;

use tracing::Level;

use crate::engine::Engine;
use crate::{Builder, Client, Event, EventKind, Lesson, Outcome, Population, Retry, SetupError};

/// Who hears of a policy's events, besides `tracing`.
#[derive(Clone, Default)]
pub struct Listener {
    pub hook: Option<Arc<Hook>>,
    pub skips_first_try_successes: bool,
}
type Hook = dyn Fn(&Event) + Send + Sync;

/// The retry policy. It is cheap to clone, and policies with equal settings share one
/// engine, so that all of a process's calls keep to the same lines and limits.
#[derive(Clone)]
pub struct Policy {
    pub(crate) engine: Arc<Engine>,
    listener: Listener,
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

    /// The same engine, with another listener for events.
    #[must_use]
    pub fn on_event(&self, hook: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self::from_parts(
            self.engine.clone(),
            Listener { hook: Some(Arc::new(hook)), ..self.listener },
        )
    }

    /// Takes in what other engines have learnt. See [`Builder::on_lessons`].
    pub fn merge(&self, lessons: &[Lesson]) {
        self.engine.merge(lessons);
    }

    /// Ends every wait in the engine, now and from now on, as `deferred`. Attempts in flight finish.
    pub fn close(&self) {
        self.engine.wake_with(|policy, store, _| policy.call_close(store));
    }

    /// How many calls and scopes the engine holds.
    pub fn census(&self) -> Population {
        self.engine.census()
    }

    pub(crate) fn from_parts(engine: Arc<Engine>, listener: Listener) -> Self {
        Self { engine, listener }
    }

    /// Whether anyone would hear of a first-try success.
    pub(crate) fn is_listening(&self) -> bool {
        (self.listener.hook.is_some() && !self.listener.skips_first_try_successes)
            || tracing::event_enabled!(target: "reprise", Level::DEBUG)
    }

    pub(crate) fn emit(&self, event: &Event) {
        macro_rules! trace_at {
            ($level:ident) => {
                tracing::event!(
                    target: "reprise",
                    Level::$level,
                    kind = %event.kind,
                    provider = %event.provider,
                    route = event.route,
                    attempt = event.attempt,
                    reason = %event.reason,
                    status = event.status,
                    delay_ms = event.delay_ms,
                    delay_source = event.delay_source.map(tracing::field::display),
                    ground = event.ground.map(tracing::field::display),
                    outcome = event.outcome.map(tracing::field::display),
                )
            };
        }
        match (event.kind, event.outcome) {
            (EventKind::Wait, _) | (_, Some(Outcome::Ok)) => trace_at!(DEBUG),
            (_, None) => trace_at!(INFO),
            (_, Some(_)) => trace_at!(WARN),
        }
        if let Some(hook) = &self.listener.hook {
            hook(event);
        }
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Policy").finish_non_exhaustive()
    }
}
