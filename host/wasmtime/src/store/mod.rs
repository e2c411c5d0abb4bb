//! Where keys and holds are kept across crashes and among processes.

#[cfg(any(feature = "redis", feature = "sqlite"))]
mod grouped;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "sqlite")]
mod sqlite;
mod ticker;

use std::path::Path;
use std::sync::Arc;

pub(crate) use ticker::Ticker;

use crate::engine::Engine;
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
/// The policy must have been built with a store or with
/// [`call_stores`](crate::Builder::call_stores), or its calls ask for no records.
#[derive(Clone)]
pub struct CallStore(pub Arc<dyn Store>);

/// A store whose records can be gone through, as those built in can.
#[async_trait::async_trait]
pub trait ListStore: Store {
    /// Some of the records that have not expired. Pass `None`, and then each page's `next`.
    async fn list(&self, cursor: Option<String>) -> Result<Page, BoxError>;
}

/// Some of a store's records.
pub struct Page {
    /// Each one's key and value, and the time that it has left.
    pub records: Vec<Entry>,
    /// Where the next page starts, if there is one.
    pub next: Option<String>,
}

/// Opens an SQLite file, which is made if there is none, or a `redis://` URL.
pub fn open_store(name: impl AsRef<Path>) -> Result<Arc<dyn ListStore>, SetupError> {
    connect(name.as_ref(), None).map_err(SetupError::Store)
}

/// The store that the settings name. Clients of one engine that name the same get the same.
pub(crate) fn open(name: &str, engine: &Arc<Engine>) -> Result<Arc<dyn Store>, SetupError> {
    Ok(connect(name.as_ref(), Some(Arc::as_ptr(engine).addr())).map_err(SetupError::Store)?)
}

#[cfg_attr(not(any(feature = "redis", feature = "sqlite")), expect(unused_variables))]
fn connect(name: &Path, engine: Option<usize>) -> Result<Arc<dyn ListStore>, String> {
    match name.to_str().filter(|name| name.contains("://")) {
        #[cfg(feature = "redis")]
        Some(url) => Ok(redis::connect(url)?.view(engine)),
        #[cfg(not(feature = "redis"))]
        Some(_) => Err("a store at a URL needs the cargo feature `redis`".into()),
        #[cfg(feature = "sqlite")]
        None => Ok(sqlite::connect(name)?.view(engine)),
        #[cfg(not(feature = "sqlite"))]
        None => Err("a store in a file needs the cargo feature `sqlite`".into()),
    }
}
