//! Dividing the proxy's connections, so that one upstream's backlog cannot keep others' clients out.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::guard::Refusal;

/// The connections that one upstream's calls may hold.
pub enum Room {
    /// There is no other upstream, so clients beyond the limit can wait to be accepted.
    All,
    Share {
        own: Arc<Semaphore>,
        common: Arc<Semaphore>,
    },
}

impl Room {
    /// Half of `connections` is divided evenly, and three eighths go to whoever needs them. The
    /// rest stay free, since a request must be accepted and read before its upstream is known.
    pub fn divide(connections: usize, upstreams: usize) -> impl Iterator<Item = Self> {
        let common = Arc::new(Semaphore::new(connections * 3 / 8));
        (0..upstreams).map(move |_| match upstreams {
            1 => Self::All,
            _ => Self::Share {
                own: Semaphore::new((connections / 2 / upstreams).max(1)).into(),
                common: common.clone(),
            },
        })
    }

    /// Takes room for one call, until the permit is dropped.
    pub fn take(&self) -> Result<Option<OwnedSemaphorePermit>, Refusal> {
        let Self::Share { own, common } = self else { return Ok(None) };
        let permit =
            own.clone().try_acquire_owned().or_else(|_| common.clone().try_acquire_owned());
        permit.map(Some).map_err(|_| Refusal::NoRoom)
    }
}
