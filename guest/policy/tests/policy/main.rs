//! The policy as plain Rust, in virtual time. Overflow checks are on here, as they are not in the component.

mod driver;
mod fallback;
mod limits;
mod promises;
mod settings;
