//! The batch's own store: a record for each line, under its name and the digest of its text.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow};
use reprise_host::{BoxError, Entry, ListStore, Swap, async_trait, open_store};

use crate::keyed::{self, CallRecord};

const SALT: &str = "batch:1:salt";
/// The number is the version of this way of naming records.
const LINE: &str = "batch:1:line:";

/// The store beside a results file. Clones are the same store.
#[derive(Clone)]
pub struct Records {
    store: Arc<dyn ListStore>,
    /// Why a swap first failed.
    failure: Arc<OnceLock<String>>,
}

/// The record of one line.
pub struct LineRecord {
    records: Records,
    key: String,
}

/// Where the store of these results is.
pub fn path_for(results: &Path) -> PathBuf {
    results.with_added_extension("store")
}

impl Records {
    pub fn open(results: &Path) -> Result<Self> {
        Ok(Self { store: open_store(path_for(results))?, failure: Arc::default() })
    }

    /// The batch's salt, which is chosen by its first run.
    pub async fn salt(&self) -> Result<u64> {
        let fresh = keyed::new_salt()?;
        let value = Some(fresh.to_string());
        let swap = Swap { key: SALT.into(), expected: None, value, ttl_ms: f64::INFINITY };
        let earlier = self.store.swap(swap).await.map_err(|error| anyhow!(error))?;
        earlier.map_or(Ok(fresh), |salt| salt.parse().context("the store's salt is damaged"))
    }

    pub fn of_line(&self, name: &str, hash: u64) -> LineRecord {
        LineRecord { records: self.clone(), key: format!("{LINE}{name}:{hash:016x}") }
    }

    /// Shows `visit` the name and hash of each line that has a record.
    pub async fn each(&self, mut visit: impl FnMut(&str, u64) -> Result<()>) -> Result<()> {
        keyed::each_record(&*self.store, |Entry { key, .. }| {
            let line = key.strip_prefix(LINE).and_then(|line| line.rsplit_once(':'));
            let Some((name, hash)) = line else { return Ok(()) };
            visit(name, u64::from_str_radix(hash, 16).context("a key in the store is damaged")?)
        })
        .await
    }

    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }
}

impl LineRecord {
    pub async fn delete(self) -> Result<(), BoxError> {
        let read = Swap { key: String::new(), expected: None, value: None, ttl_ms: 0.0 };
        let expected = self.swap(read.clone()).await?;
        self.swap(Swap { expected, value: Some(String::new()), ..read }).await.map(drop)
    }
}

#[async_trait]
impl CallRecord for LineRecord {
    async fn swap(&self, swap: Swap) -> Result<Option<String>, BoxError> {
        let Records { store, failure } = &self.records;
        let swapped = store.swap(Swap { key: self.key.clone(), ..swap }).await;
        swapped.inspect_err(|error| _ = failure.set(error.to_string()))
    }
}
