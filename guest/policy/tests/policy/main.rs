//! The policy as plain Rust, in virtual time. Overflow checks are on here, as they are not in the component.

mod bodies;
mod calls;
mod driver;
mod edits;
mod failover;
mod fallback;
mod hedges;
mod keys;
mod limits;
mod promises;
mod settings;
