//! Naming why an attempt had no response.
//!
//! A name that says "never left" allows a resend, so each needs proof. The rest is `reset`.

use std::error::Error;
use std::io;

use reprise_driver::causes;

use crate::{BoxError, Failure, TransportError};

type Cause<'a> = &'a (dyn Error + 'static);

/// The error with its name, as a transport gives it.
pub fn named(error: impl Into<BoxError>) -> (Failure, BoxError) {
    let error = error.into();
    (name(&*error), error)
}

pub fn name(error: Cause) -> Failure {
    if let Some(named) = find::<TransportError>(error) {
        return named.failure();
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

/// Names a failure to get a connection.
pub fn name_connect(error: Cause) -> Failure {
    if let Some(named) = find::<TransportError>(error) {
        return named.failure();
    }
    if causes(error).filter_map(|cause| cause.downcast_ref()).any(is_shortage) {
        return Failure::Shortage;
    }
    // hyper-util's error types for these are private.
    let says = |text: &str| causes(error).any(|cause| cause.to_string().contains(text));
    match find::<rustls::Error>(error) {
        Some(rustls::Error::InvalidCertificate(_) | rustls::Error::NoCertificatesPresented) => {
            Failure::Certificate
        }
        Some(_) => Failure::Handshake,
        None if says("certificate verify failed") => Failure::Certificate,
        // A resolver that cannot open its files or its socket says that there is no such name.
        None if says("dns error") && is_short_of_descriptors() => Failure::Shortage,
        None if says("dns error") => Failure::Dns,
        None if says("invalid URL") || says("scheme") => Failure::InvalidRequest,
        None if says("tcp connect error") || says("tunnel error") => Failure::Connect,
        None => Failure::Handshake,
    }
}

fn find<T: Error + 'static>(error: Cause<'_>) -> Option<&T> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

/// Whether this machine has run out of file descriptors, buffers or ports.
pub fn is_shortage(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOBUFS))
        || matches!(error.kind(), io::ErrorKind::OutOfMemory | io::ErrorKind::AddrNotAvailable)
}

fn is_short_of_descriptors() -> bool {
    io::pipe().is_err_and(|error| is_shortage(&error))
}
