//! Fake providers that keep a ledger, and the scenarios that are scored from it.
//!
//! The same fakes answer in virtual time, as a tower service, and over real sockets.

pub mod broadcast;
pub mod composed;
pub mod control;
pub mod process;
pub mod scenario;
pub mod score;
pub mod socket;
pub mod stage;
pub mod tls;
pub mod world;

use std::path::{Path, PathBuf};

/// Every credential in a case or a scenario holds this, and no output may.
pub const SECRET: &str = "FAKESECRET";

/// A path in the repository.
pub fn in_repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Runs a future on a clock that jumps to the next timer.
pub fn in_virtual_time<T>(future: impl Future<Output = T>) -> T {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.expect("a runtime can be made").block_on(future)
}
