//! Where keys and holds are kept across crashes and among processes.

mod ticker;

use std::sync::Arc;

pub(crate) use ticker::Ticker;

use crate::{BoxError, Entry, SetupError, Swap};

/// A place to keep records and entries. Their keys and values are opaque text.
///
/// Implement it under [`async_trait`](crate::async_trait). Swaps run on the caller's runtime, and
/// the other two methods on a thread of the store's own.
#[async_trait::async_trait]
pub trait Store: Send + Sync + 'static {
    /// Compares and swaps one record in one atomic step, and gives the value that it had before.
    ///
    /// It writes `swap.value`, if there is one, only where the record has the value `swap.expected`.
    /// A record that has expired is absent. A write must be durable before this returns.
    async fn swap(&self, swap: Swap) -> Result<Option<String>, BoxError>;

    /// Writes entries, each in place of any earlier one with the same key.
    async fn put_entries(&self, entries: Vec<Entry>) -> Result<(), BoxError>;

    /// The entries that are in force, each with the time that it has left. Those that an earlier
    /// call gave, and that have not changed since, may be left out.
    async fn read_entries(&self) -> Result<Vec<Entry>, BoxError>;
}

/// A request extension: the store for this call's records, in place of its policy's.
///
/// The policy must have been built with some store, or its calls ask for no records.
#[derive(Clone)]
pub struct CallStore(pub Arc<dyn Store>);

/// The store that the settings name. The same file gives the same store.
pub(crate) fn open(name: &str) -> Result<Arc<dyn Store>, SetupError> {
    Err(SetupError::Store(format!("cannot open the store {name}: this build has no SQLite")))
}
