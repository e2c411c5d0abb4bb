//! Why a policy could not be made.

use reprise_driver::Trapped;

/// Why a [`Policy`](crate::Policy) could not be made.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// A config file, a variable or an option is wrong.
    #[error("{0}")]
    Settings(String),
    /// The store could not be opened or read.
    #[error("{0}")]
    Store(String),
    /// The component could not be loaded or run.
    #[error("cannot run the policy component: {0}")]
    Component(String),
}

impl From<Trapped> for SetupError {
    fn from(Trapped(why): Trapped) -> Self {
        Self::Component(why)
    }
}
