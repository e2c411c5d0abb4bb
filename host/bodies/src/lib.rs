//! The byte handling that `wit/policy.wit` asks of a host, for drivers written in Rust.
//!
//! [`Outgoing`] is a request that is kept for replay, and [`Incoming`] a response that the
//! policy may look into. Neither knows of a runtime, so they serve inside a component too.

mod body;
mod decoder;
mod held;
mod incoming;
mod outgoing;

pub use body::Body;
pub use held::{Held, Part};
use http::HeaderMap;
pub use incoming::{Incoming, Rest};
pub use outgoing::Outgoing;

/// Any error from a transport or a body.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Headers as the policy takes them.
pub fn header_lines(headers: &HeaderMap) -> String {
    let mut lines = Vec::with_capacity(512);
    for (name, value) in headers {
        for piece in [name.as_ref(), &b": "[..], value.as_bytes(), b"\n"] {
            lines.extend_from_slice(piece);
        }
    }
    into_text(lines)
}

/// Checking valid text is many times quicker than a lossy conversion of it.
fn into_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// Headers as the policy gives them.
pub fn header_map(headers: &[(String, String)]) -> HeaderMap {
    let parse =
        |(name, value): &(String, String)| Some((name.try_into().ok()?, value.try_into().ok()?));
    headers.iter().filter_map(parse).collect()
}

/// A response that the policy has worded.
pub fn worded(status: u16, body: String) -> http::Response<Body> {
    let mut response = http::Response::new(body.into());
    *response.status_mut() = status.try_into().unwrap_or(http::StatusCode::BAD_GATEWAY);
    response
}
