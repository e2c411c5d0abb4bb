//! What a call needs from its surroundings.

use http::{Request, Response};
use reprise_policy::{CallId, ClientId, Failure, KeepAlive, Millis, Step, Swap, Swapped, Turn};

use crate::{Body, BoxError, Exports, Trapped};

/// Ends when a call that was told to wait is woken.
pub type Woken = futures_channel::oneshot::Receiver<()>;

/// One call's way to its engine, the clock and the store.
pub trait Host: Send + Sync + 'static {
    /// Chooses the call's id, and lets `enter` start the call under it.
    fn open<T>(
        &mut self,
        enter: impl FnOnce(&mut dyn Exports, CallId, ClientId, Millis) -> Result<T, Trapped>,
    ) -> Result<(CallId, T), Trapped>;

    /// Chooses a second id for the call. The host forgets it when it is dropped.
    fn second_id(&self) -> CallId;

    /// Lets `act` speak to the instance that the call was opened in.
    fn report<T>(
        &self,
        act: impl FnOnce(&mut dyn Exports, Millis) -> Result<T, Trapped>,
    ) -> Result<T, Trapped>;

    /// Takes a turn, and deals with all of it but the step. A `wait` comes with its waker.
    fn turn(
        &self,
        id: CallId,
        ask: impl FnOnce(&mut dyn Exports, Millis) -> Result<Turn, Trapped>,
    ) -> Result<(Step, Option<Woken>), Trapped>;

    /// Whether anyone would hear of a first-try success.
    fn is_listening(&self) -> bool;

    /// Logs a failure that no event reports.
    fn log_error(&self, message: &str);

    /// The time on the engine's clock.
    fn now(&self) -> Millis;

    /// Sleeps until a finite time on the engine's clock.
    fn sleep_until(&self, time: Millis) -> impl Future<Output = ()> + Send;

    /// Starts a swap. It runs to its end, after the call's earlier ones, even if the future is dropped.
    fn swap(&self, swap: Swap) -> impl Future<Output = Swapped> + Send;

    /// Runs `task` beside the caller.
    fn spawn(task: impl Future<Output = ()> + Send + 'static);
}

/// What makes single attempts. A hedge is made by a clone.
pub trait Transport: Clone + Send {
    /// Waits until a request can be taken. That time is not the attempt's.
    fn ready(&mut self) -> impl Future<Output = Result<(), BoxError>> + Send {
        async { Ok(()) }
    }

    /// The caller's own limit on the wait for a response head.
    fn timeout(&self) -> Millis {
        Millis::INFINITY
    }

    /// Sends a request, whose response head is wanted within `timeout`.
    fn send(
        &mut self,
        request: Request<Body>,
        timeout: Millis,
    ) -> impl Future<Output = Sent> + Send;

    /// Whether the last attempt followed a redirect.
    fn was_redirected(&self) -> bool {
        false
    }

    /// Hears that `response` is a stream which has no content yet.
    fn keep_alive(&mut self, _response: &Response<Body>, _how: KeepAlive) {}
}

/// A response head, or why there is none.
pub type Sent = Result<Response<Body>, (Failure, BoxError)>;
