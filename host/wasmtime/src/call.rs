//! What one call needs of the engine, tokio and the store.

use std::sync::{Arc, OnceLock};

use http::{Request, Response};
use parking_lot::Mutex;
use reprise_driver::{Exports, Host, Transport, Trapped, Woken};
use reprise_policy::{CallId, ClientId, Millis, Step, Swap, Swapped, Turn};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::engine::{Engine, Generation};
use crate::policy::{Busy, Listener};
use crate::trace::{self, CallSpan, Traced};
use crate::{Body, CallStore, Error, Policy, Store};

impl Policy {
    /// Gives a request its place in line. The future makes its attempts through `transport`.
    pub(crate) fn call<T: Transport>(
        &self,
        request: Request<Body>,
        transport: T,
    ) -> impl Future<Output = Result<Response<Body>, Error>> + Send + use<T> {
        let span = CallSpan::new(&request);
        let transport = Traced::new(transport, span.clone());
        let host = CallHost {
            listener: self.listener.clone(),
            store: request.extensions().get().map(|CallStore(store)| store.clone()),
            span,
            generation: 0,
            ids: OnceLock::new(),
            first_id: 0,
            last_swap: Mutex::new(None),
            busy: Busy::new(self.member.clone()),
        };
        reprise_driver::Call::open(host, request).run(transport)
    }
}

struct CallHost {
    listener: Listener,
    /// The call's own, if it has one.
    store: Option<Arc<dyn Store>>,
    span: Option<Arc<CallSpan>>,
    generation: Generation,
    first_id: CallId,
    /// Both ids of a hedged call.
    ids: OnceLock<[CallId; 2]>,
    last_swap: Mutex<Option<JoinHandle<()>>>,
    busy: Busy,
}

impl CallHost {
    fn engine(&self) -> &Engine {
        &self.busy.0.engine
    }
}

impl Host for CallHost {
    fn open<T>(
        &mut self,
        enter: impl FnOnce(&mut dyn Exports, CallId, ClientId, Millis) -> Result<T, Trapped>,
    ) -> Result<(CallId, T), Trapped> {
        let entered;
        (self.generation, self.first_id, entered) = self.engine().open(self.busy.0.key, enter)?;
        Ok((self.first_id, entered))
    }

    fn second_id(&self) -> CallId {
        self.ids.get_or_init(|| [self.first_id, self.engine().new_id()])[1]
    }

    fn report<T>(
        &self,
        act: impl FnOnce(&mut dyn Exports, Millis) -> Result<T, Trapped>,
    ) -> Result<T, Trapped> {
        self.engine().report(self.generation, act)
    }

    fn turn(
        &self,
        id: CallId,
        ask: impl FnOnce(&mut dyn Exports, Millis) -> Result<Turn, Trapped>,
    ) -> Result<(Step, Option<Woken>), Trapped> {
        let (turn, woken) = self.engine().turn(self.generation, id, ask)?;
        if let Some(span) = &self.span {
            span.follow(&turn, id == self.first_id);
        }
        for event in &turn.events {
            trace::log(event, self.span.as_deref());
            if let Some(hook) = &self.listener.hook {
                hook(event);
            }
        }
        Ok((turn.step, woken))
    }

    fn is_listening(&self) -> bool {
        let Listener { hook, skips_first_try_successes } = &self.listener;
        (!skips_first_try_successes && (hook.is_some() || self.span.is_some()))
            || trace::logs_successes()
    }

    fn log_error(&self, message: &str) {
        tracing::error!(target: "reprise", "{message}");
    }

    fn now(&self) -> Millis {
        self.engine().now()
    }

    fn sleep_until(&self, time: Millis) -> impl Future<Output = ()> + Send {
        tokio::time::sleep_until(self.engine().instant(time))
    }

    fn swap(&self, swap: Swap) -> impl Future<Output = Swapped> + Send {
        let member = &self.busy.0;
        let store = self.store.clone().or_else(|| Some(member.store.as_ref()?.store.clone()));
        let (answer, answered) = oneshot::channel();
        if let (Some(store), Ok(runtime)) = (store, Handle::try_current()) {
            let busy = Busy::new(member.clone());
            let mut last_swap = self.last_swap.lock();
            let earlier = last_swap.take();
            *last_swap = Some(runtime.spawn(async move {
                if let Some(earlier) = earlier {
                    let _ = earlier.await;
                }
                if let Err(Err(error)) = answer.send(store.swap(swap).await) {
                    tracing::error!(target: "reprise", %error, "a dropped call could not be stored");
                }
                drop(busy);
            }));
        }
        async {
            match answered.await {
                Ok(Ok(value)) => Swapped::Was(value),
                Ok(Err(error)) => Swapped::Failed(error.to_string()),
                Err(_) => Swapped::Failed("the store gave no answer".into()),
            }
        }
    }

    fn spawn(task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(task);
    }
}

impl Drop for CallHost {
    fn drop(&mut self) {
        if let Some(ids) = self.ids.get() {
            self.engine().forget(ids);
        }
    }
}
