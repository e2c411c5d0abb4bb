//! The loop that `wit/policy.wit` asks of a host, written once for hosts in Rust.
//!
//! A [`Call`] does what the policy says with a request and its responses. It knows of no
//! runtime, so it serves inside a component too: a [`Host`] gives it an engine, a clock and
//! a store, and a [`Transport`] makes its attempts.

mod body;
mod branch;
mod call;
mod decoder;
mod error;
mod exports;
mod held;
mod host;
mod incoming;
mod native;
mod outgoing;
mod pipe;
mod relay;
mod timeout;

pub use body::Body;
pub use call::{Call, Resume};
pub use decoder::decompress;
pub use error::{Error, TransportError, Trapped, causes};
pub use exports::Exports;
pub use host::{Host, Sent, Transport, Woken};
use http::HeaderMap;
pub use outgoing::check_header_count;

/// Any error from a transport or a body.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Headers as the policy takes them.
fn header_lines(headers: &HeaderMap) -> String {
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

/// Headers as the policy gives them, such as those of a conclusion.
pub fn header_map(headers: &[(String, String)]) -> HeaderMap {
    let mut map = HeaderMap::new();
    set_headers(&mut map, headers);
    map
}

/// Sets those that can be set: a map that is full takes no more.
fn set_headers(map: &mut HeaderMap, headers: &[(String, String)]) {
    for (name, value) in headers {
        if let (Ok(name), Ok(value)) = (http::HeaderName::try_from(name), value.try_into()) {
            let _ = map.try_insert(name, value);
        }
    }
}
