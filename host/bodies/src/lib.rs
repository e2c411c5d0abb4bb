//! The byte handling that `wit/policy.wit` asks of a host, for drivers written in Rust.
//!
//! [`Held`] is a request body kept for replay, and [`Decoder`] shows the start of a response body.

mod decoder;
mod held;

pub use decoder::{Decoded, Decoder};
pub use held::{Held, Part};
