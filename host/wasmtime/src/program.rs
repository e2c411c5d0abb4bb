//! Where the policy runs: in a component, or linked directly.

use reprise_driver::{Exports, Trapped};
use reprise_policy::{Engine, Overview, Settings, Sources, Unresolved};

/// A build of the policy.
pub trait Program: Send + Sync {
    fn resolver(&self) -> Result<Box<dyn Resolver>, Trapped>;

    /// A new engine with no clients.
    fn start(&self, seed: u128) -> Result<Box<dyn Exports>, Trapped>;
}

/// The functions of `wit/policy.wit` that need no engine.
pub trait Resolver {
    fn variables(&mut self) -> Result<Vec<String>, Trapped>;
    fn resolve(&mut self, sources: &Sources) -> Result<Result<Settings, Unresolved>, Trapped>;
    fn describe(&mut self, settings: Settings) -> Result<Overview, Trapped>;
    fn profile(&mut self, settings: Settings, name: &str) -> Result<Option<String>, Trapped>;
}

/// The policy crate, linked directly.
pub struct Native;

impl Program for Native {
    fn resolver(&self) -> Result<Box<dyn Resolver>, Trapped> {
        Ok(Box::new(Self))
    }

    fn start(&self, seed: u128) -> Result<Box<dyn Exports>, Trapped> {
        Ok(Box::new(Engine::new(&Settings::default(), seed)))
    }
}

impl Resolver for Native {
    fn variables(&mut self) -> Result<Vec<String>, Trapped> {
        Ok(reprise_policy::VARIABLES.map(String::from).into())
    }

    fn resolve(&mut self, sources: &Sources) -> Result<Result<Settings, Unresolved>, Trapped> {
        Ok(reprise_policy::resolve(sources))
    }

    fn describe(&mut self, settings: Settings) -> Result<Overview, Trapped> {
        Ok(reprise_policy::describe(&settings))
    }

    fn profile(&mut self, settings: Settings, name: &str) -> Result<Option<String>, Trapped> {
        Ok(reprise_policy::profile(&settings, name))
    }
}
