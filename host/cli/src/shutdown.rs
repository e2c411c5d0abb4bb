//! Stopping a flow or a batch without leaving a request in doubt.

use reprise_host::Policy;
use tokio_util::sync::CancellationToken;

use crate::progress::Progress;
use crate::signal;

/// Once it has begun, waits end `deferred` and requests in flight finish. Once it is forced,
/// those are cancelled too. Clones are the same shutdown.
#[derive(Clone)]
pub struct Shutdown {
    policy: Policy,
    begun: CancellationToken,
    forced: CancellationToken,
}

impl Shutdown {
    pub fn new(policy: &Policy) -> Self {
        let (begun, forced) = Default::default();
        Self { policy: policy.clone(), begun, forced }
    }

    /// One that begins at the first Ctrl-C or SIGTERM, and is forced by the second.
    pub fn on_signals(policy: &Policy, progress: &Progress) -> Self {
        let shutdown = Self::new(policy);
        let (signalled, progress, first) = (shutdown.clone(), progress.clone(), signal::stop());
        tokio::spawn(async move {
            first.await;
            let second = signal::stop();
            signalled.begin();
            progress.note("reprise: finishing what is in flight; signal again to stop at once");
            second.await;
            signalled.forced.cancel();
        });
        shutdown
    }

    pub fn begin(&self) {
        self.begun.cancel();
        self.policy.close();
    }

    pub fn has_begun(&self) -> bool {
        self.begun.is_cancelled()
    }

    pub async fn begun(&self) {
        self.begun.cancelled().await;
    }

    pub fn forced(&self) -> impl Future<Output = ()> + use<> {
        self.forced.clone().cancelled_owned()
    }
}
