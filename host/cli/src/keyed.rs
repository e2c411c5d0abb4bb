//! How a flow or a batch makes its calls durable: as keyed calls, with a record for each line.
//!
//! The policy decides what is recorded and what it means. It would file a record under the
//! credential too, so a rerun with a rotated token would send again. Each call is therefore
//! given a store of its own, which holds one record whatever key it is asked for.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow};
use http::{HeaderValue, Request};
use reprise_host::{
    Body, BoxError, Builder, CallStore, Entry, ListStore, Policy, Store, Swap, async_trait,
};
use sha2::{Digest, Sha256};

use crate::Common;

/// The header that makes a call a keyed one.
pub const KEY: &str = "reprise-key";
/// The longest `reprise-tag`.
const TAG_BYTES: usize = 128;
/// How much of a line's name starts its key, for people to know it by.
const NAME_BYTES: usize = 64;

/// The first 8 bytes of a text's SHA-256. Journals and stores hold these.
pub fn digest(text: &str) -> u64 {
    Sha256::digest(text)[..8].iter().fold(0, |hash, &byte| hash << 8 | u64::from(byte))
}

/// What sets one job's keys apart from every other's. Nonces derive from keys, and Discord would
/// drop the message of a second job that had the same ones.
pub fn new_salt() -> Result<u64> {
    getrandom::u64().context("no randomness for the job's keys")
}

/// Gives `request` a key and a tag, where it has none, and has its record kept for ever.
/// `name` is the line's id or number, and `hash` the digest of its text.
pub fn label(request: &mut Request<Body>, salt: u64, name: &str, hash: u64) -> Result<()> {
    let start = |bytes| name[..name.floor_char_boundary(bytes)].trim();
    let unique = digest(&format!("{salt:x} {hash:x} {name}"));
    let headers = request.headers_mut();
    headers.entry(KEY).or_insert(format!("{}@{unique:016x}", start(NAME_BYTES)).try_into()?);
    headers.entry("reprise-tag").or_insert(start(TAG_BYTES).try_into()?);
    let given = headers.get_all("reprise-retry").iter().map(HeaderValue::as_bytes);
    let options = given.chain([&b"keyLifeMs=null"[..]]).collect::<Vec<_>>().join(&b", "[..]);
    headers.insert("reprise-retry", options.try_into()?);
    Ok(())
}

/// Milliseconds since the Unix epoch.
pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

/// The store that the user named, if any.
pub fn store_name(common: &Common) -> Option<PathBuf> {
    let variable = || std::env::var_os("REPRISE_STORE").filter(|name| !name.is_empty());
    common.store.clone().or_else(|| variable().map(PathBuf::from))
}

/// A policy for reading records. It has heard of no process, so it takes them all for dead.
pub fn reader(common: &Common) -> Result<Policy> {
    let builder = Policy::builder().variables([]).isolated();
    Ok(common.component.iter().fold(builder, Builder::component).build()?)
}

/// The one record of one call.
#[async_trait]
pub trait CallRecord: Send + Sync + 'static {
    /// As [`Store::swap`], with no regard to the key.
    async fn swap(&self, swap: Swap) -> Result<Option<String>, BoxError>;
}

/// Has the policy keep this call's intent and result in `record`.
pub fn record_in(request: &mut Request<Body>, record: impl CallRecord) {
    request.extensions_mut().insert(CallStore(Arc::new(OneRecord(record))));
}

/// Entries are no part of a call, and go to the client's own store.
struct OneRecord<R>(R);

#[async_trait]
impl<R: CallRecord> Store for OneRecord<R> {
    async fn swap(&self, swap: Swap) -> Result<Option<String>, BoxError> {
        self.0.swap(swap).await
    }

    async fn put_entries(&self, _: Vec<Entry>) -> Result<(), BoxError> {
        Ok(())
    }

    async fn read_entries(&self) -> Result<Vec<Entry>, BoxError> {
        Ok(Vec::new())
    }
}

/// Shows `visit` every record of a store, a page in memory at a time.
pub async fn each_record(
    store: &dyn ListStore,
    mut visit: impl FnMut(Entry) -> Result<()>,
) -> Result<()> {
    let mut cursor = None;
    loop {
        let page = store.list(cursor).await.map_err(|error| anyhow!(error))?;
        page.records.into_iter().try_for_each(&mut visit)?;
        cursor = page.next;
        if cursor.is_none() {
            return Ok(());
        }
    }
}
