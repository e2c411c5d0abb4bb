//! A client's settings: where they come from, and what they come to.
//!
//! [`resolve`] checks every source and writes down what it found, as text that a host
//! carries to the engine. There a [`Client`] reads it back.

mod client;
mod config;
mod failover;
mod file;
mod include;
mod layers;
mod retry;
mod tree;

pub use client::{Client, describe, profile};
pub use failover::{Credential, Group, Target};
pub use layers::{VARIABLES, resolve};
pub use retry::{Hedge, Mode, Retry};
