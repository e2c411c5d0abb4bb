//! Naming why an attempt had no response.
//!
//! A name that says "never left" allows a resend, so each needs proof. The rest is `reset`.

use std::error::Error;
use std::io;

use crate::{BoxError, Failure};

/// An error that names its own kind. A custom transport returns it to say "never left".
#[derive(Debug, thiserror::Error)]
#[error("{failure} failure")]
pub struct TransportError {
    failure: Failure,
    source: BoxError,
}

impl TransportError {
    /// Labels `source` as this kind of failure.
    pub fn new(failure: Failure, source: impl Into<BoxError>) -> Self {
        Self { failure, source: source.into() }
    }
}

type Cause<'a> = &'a (dyn Error + 'static);

pub fn name(error: Cause) -> Failure {
    if let Some(named) = find::<TransportError>(error) {
        return named.failure;
    }
    if find::<hyper_util::client::legacy::Error>(error).is_some_and(|error| error.is_connect()) {
        return name_connect(error);
    }
    // The server vouches that it has not processed a refused stream, or one past its goodbye.
    let is_unprocessed = |error: &h2::Error| match error.reason() {
        Some(h2::Reason::REFUSED_STREAM) => error.is_remote() && error.is_reset(),
        Some(h2::Reason::NO_ERROR) => error.is_remote() && error.is_go_away(),
        _ => false,
    };
    if find(error).is_some_and(is_unprocessed) {
        return Failure::Unsent;
    }
    #[cfg(feature = "reqwest")]
    match find::<reqwest::Error>(error) {
        Some(error) if error.is_redirect() => return Failure::InvalidResponse,
        Some(error) if error.is_builder() => return Failure::InvalidRequest,
        Some(error) if error.is_timeout() => return Failure::Timeout,
        _ => {}
    }
    if find::<hyper::Error>(error).is_some_and(hyper::Error::is_parse_too_large) {
        return Failure::InvalidResponse;
    }
    Failure::Reset
}

fn name_connect(error: Cause) -> Failure {
    // hyper-util's error types for these are private.
    let says = |text: &str| causes(error).any(|cause| cause.to_string().contains(text));
    match find::<rustls::Error>(error) {
        Some(rustls::Error::InvalidCertificate(_) | rustls::Error::NoCertificatesPresented) => {
            Failure::Certificate
        }
        Some(_) => Failure::Handshake,
        None if says("certificate verify failed") => Failure::Certificate,
        None if says("dns error") => Failure::Dns,
        None if says("invalid URL") || says("scheme") => Failure::InvalidRequest,
        None if says("tcp connect error") || says("tunnel error") => Failure::Connect,
        None => Failure::Handshake,
    }
}

fn find<T: Error + 'static>(error: Cause<'_>) -> Option<&T> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

/// An `io::Error`'s `source` skips the error that it wraps.
fn causes(error: Cause<'_>) -> impl Iterator<Item = Cause<'_>> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as Cause),
        None => error.source(),
    })
}
