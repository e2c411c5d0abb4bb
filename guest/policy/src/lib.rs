//! Every decision that reprise makes, as plain Rust.
//!
//! There is no I/O here, and no clock: time is an argument and randomness comes
//! from a seed. [`resolve`] works out the settings, and [`Engine`] runs calls
//! under them. `wit/policy.wit` describes the same interface for hosts.

// A panic is a trap in the host, and fails every call in flight.
#![cfg_attr(
    not(test),
    deny(
        clippy::expect_used,
        clippy::indexing_slicing,
        clippy::panic,
        clippy::string_slice,
        clippy::unreachable,
        clippy::unwrap_used
    )
)]
#![forbid(unsafe_code)]

mod backoff;
mod engine;
mod hint;
mod key;
mod profile;
mod protocol;
mod settings;
mod traffic;
mod wire;

pub use engine::Engine;
pub use protocol::*;
pub use settings::{VARIABLES, describe, profile, resolve};

const SECOND: Millis = 1_000.0;
const MINUTE: Millis = 60.0 * SECOND;
const DAY: Millis = 24.0 * 60.0 * MINUTE;
