//! What can go wrong.

use crate::{BoxError, Conclusion, Outcome, Reason};

/// A call that ended with no response. Neither it nor its causes hold the URL.
#[derive(Debug, thiserror::Error)]
#[error("outcome {}: {} (attempts: {})", end.outcome, end.reason, end.attempts)]
pub struct Error {
    pub(crate) end: Box<Conclusion>,
    #[source]
    pub(crate) cause: BoxError,
}

impl Error {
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

/// Why a [`Policy`](crate::Policy) could not be made.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// A config file, a variable or an option is wrong.
    #[error("{0}")]
    Settings(String),
    /// The component could not be loaded or run.
    #[error("cannot run the policy component: {0}")]
    Component(String),
}

impl From<wasmtime::Error> for SetupError {
    fn from(error: wasmtime::Error) -> Self {
        Self::Component(error.root_cause().to_string())
    }
}
