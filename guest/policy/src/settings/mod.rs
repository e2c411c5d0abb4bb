//! A client's settings: where they come from, and what they come to.

mod retry;

pub use retry::{Hedge, Mode, Retry};

pub use crate::Value;
