//! How calls and attempts fail.

use std::error::Error as StdError;
use std::io;

use reprise_policy::{Conclusion, Failure, Outcome, Reason};

use crate::BoxError;

/// A call that ended with no response, or whose response is not whole. Neither it nor its
/// causes hold the URL.
#[derive(Debug, thiserror::Error)]
#[error("outcome {}: {} (attempts: {})", end.outcome, end.reason, end.attempts)]
pub struct Error {
    end: Box<Conclusion>,
    #[source]
    cause: BoxError,
}

impl Error {
    /// The error of a call that came to `end`.
    pub fn new(end: Conclusion, cause: impl Into<BoxError>) -> Self {
        Self { end: Box::new(end), cause: cause.into() }
    }

    /// Looks for one in `error` and its causes, such as an error from reading a response body.
    pub fn find<'a>(error: &'a (dyn StdError + 'static)) -> Option<&'a Self> {
        causes(error).find_map(|cause| cause.downcast_ref())
    }

    /// Whether the request took effect, and whether sending it again is harmless.
    pub fn outcome(&self) -> Outcome {
        self.end.outcome
    }

    /// Why the call ended.
    pub fn reason(&self) -> Reason {
        self.end.reason
    }

    /// All that the policy concluded, with the headers that a response would have carried.
    pub fn conclusion(&self) -> &Conclusion {
        &self.end
    }

    /// The transport's own error.
    pub fn into_cause(self) -> BoxError {
        self.cause
    }
}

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

    /// The kind of failure.
    pub fn failure(&self) -> Failure {
        self.failure
    }
}

/// The instance that a call was in is gone.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the policy failed: {0}")]
pub struct Trapped(pub String);

/// An error and its causes, with those that an `io::Error` wraps, which its `source` skips.
pub fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    })
}
