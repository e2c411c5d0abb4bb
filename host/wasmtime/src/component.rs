//! Compiling and instantiating the policy component.

use std::fmt;
use std::path::Path;
use std::sync::OnceLock;

use heck::AsKebabCase;
use wasmtime::component::{Component, Linker};
use wasmtime::{Cache, CacheConfig, Config, Store, StoreLimits, StoreLimitsBuilder};

use self::bindings::{Reprise, ReprisePre};
use crate::SetupError;

#[allow(missing_docs, clippy::too_many_arguments)]
mod bindings {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "reprise",
        additional_derives: [PartialEq, serde::Serialize, serde::Deserialize],
    });
}

/// The types and functions of `wit/policy.wit`. Its enums display as their WIT names.
pub mod wit {
    pub use super::bindings::exports::reprise::retry::policy::*;
}

macro_rules! display_wit_names {
    ($($type:ident),*) => {
        $(impl fmt::Display for wit::$type {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                let case = format!("{self:?}");
                formatter.pad(&AsKebabCase(case.rsplit(':').next().unwrap_or_default()).to_string())
            }
        })*
    };
}

display_wit_names!(Provider, Outcome, Reason, EventKind, DelaySource, Ground, Failure);

static EMBEDDED: &[u8] = include_bytes!("../policy.wasm");

/// A wasmtime configuration that keeps compiled code in the user's cache folder, if there is one.
pub fn wasmtime_config() -> Config {
    let mut config = Config::new();
    config.cache(Cache::new(CacheConfig::new()).ok());
    config
}

/// A build of the component, ready to instantiate.
#[derive(Clone)]
pub(crate) struct Compiled(ReprisePre<StoreLimits>);

impl Compiled {
    /// The build at `path`, or else the embedded one, which is compiled once.
    pub fn load(path: Option<&Path>) -> Result<Self, SetupError> {
        static ONCE: OnceLock<Compiled> = OnceLock::new();
        if let Some(path) = path {
            let failed = |error: &dyn fmt::Display| {
                SetupError::Component(format!("{}: {error}", path.display()))
            };
            let bytes = std::fs::read(path).map_err(|error| failed(&error))?;
            return Self::new(&bytes).map_err(|error| failed(&error.root_cause()));
        }
        if let Some(compiled) = ONCE.get() {
            return Ok(compiled.clone());
        }
        let compiled = Self::new(EMBEDDED)?;
        Ok(ONCE.get_or_init(|| compiled).clone())
    }

    fn new(bytes: &[u8]) -> wasmtime::Result<Self> {
        let mut config = wasmtime_config();
        // The policy never suspends, and calls into it cost half as much without the machinery.
        config.concurrency_support(false);
        // Its data is small enough to copy, which needs no file descriptor.
        config.memory_init_cow(false);
        let engine = wasmtime::Engine::new(&config)?;
        let component = Component::new(&engine, bytes)?;
        Ok(Self(ReprisePre::new(Linker::new(&engine).instantiate_pre(&component)?)?))
    }

    pub fn instantiate(&self, memory_limit: usize) -> wasmtime::Result<Instance> {
        let mut store = Store::new(
            self.0.engine(),
            StoreLimitsBuilder::new().memory_size(memory_limit).build(),
        );
        store.limiter(|limits| limits);
        let world = self.0.instantiate(&mut store)?;
        Ok(Instance { store, world })
    }
}

/// The bare policy, for those who do their own I/O. `wit/policy.wit` says how to drive it.
pub struct Instance {
    store: Store<StoreLimits>,
    world: Reprise,
}

impl Instance {
    /// An instance of the embedded component.
    pub fn new() -> Result<Self, SetupError> {
        Ok(Compiled::load(None)?.instantiate(usize::MAX)?)
    }

    /// The component's exports, and the store to call them with.
    pub fn exports(&mut self) -> (&wit::Guest, &mut Store<StoreLimits>) {
        (self.world.reprise_retry_policy(), &mut self.store)
    }
}
