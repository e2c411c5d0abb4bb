//! The format in which profiles are written. `docs/profiles.md` is its reference.
//!
//! Everything here runs once for a profile, and turns its JSON into data that is cheap to match.

mod errors;
mod filter;
mod glob;
mod outline;
mod pattern;
pub mod read;
mod route;
mod spec;
mod template;
mod test;

pub use errors::{ErrorRule, When};
pub use filter::Filter;
pub use glob::Words;
pub use outline::{Outline, Sign};
pub use pattern::{Pattern, Segments};
pub use route::{Conditions, Name, Route, Safety, Slot};
pub use spec::{Inference, LimitHeaders, Place, Spec};
pub use template::{Source, Template};
pub use test::Pointer;
