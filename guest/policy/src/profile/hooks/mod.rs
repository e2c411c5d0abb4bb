//! What data cannot say. A profile asks for each of these by name.

mod event;
mod limits;
mod markup;
mod nonce;
mod stream;

pub use event::is_error;
pub use limits::{read_query_cost, read_ratelimit};
pub use markup::plain_text;
pub use nonce::{read_nonce, stamp};
pub use stream::Stream;
