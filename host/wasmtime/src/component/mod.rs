//! Compiling and instantiating the policy component.

mod exports;
mod mirror;

use std::fmt;
use std::path::Path;
use std::sync::OnceLock;

use reprise_driver::{Exports, Trapped};
use wasmtime::component::{Component, Linker};
use wasmtime::{Cache, CacheConfig, Config, Store, StoreLimits, StoreLimitsBuilder};

use self::bindings::{Reprise, ReprisePre};
use crate::SetupError;
use crate::program::{Program, Resolver};

#[allow(missing_docs, clippy::too_many_arguments)]
mod bindings {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "reprise",
        additional_derives: [PartialEq],
    });
}

/// The types and functions of `wit/policy.wit`.
pub mod wit {
    pub use super::bindings::exports::reprise::retry::policy::*;
}

static EMBEDDED: &[u8] = include_bytes!("../../policy.wasm");

/// A wasmtime configuration that keeps compiled code in the user's cache folder, if there is one.
pub fn wasmtime_config() -> Config {
    let mut config = Config::new();
    config.cache(Cache::new(CacheConfig::new()).ok());
    config
}

/// A build of the component, ready to instantiate.
#[derive(Clone)]
struct Compiled(ReprisePre<StoreLimits>);

impl Compiled {
    /// The build at `path`, or else the embedded one, which is compiled once.
    fn load(path: Option<&Path>) -> Result<Self, SetupError> {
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

    fn instantiate(&self, memory_limit: usize) -> wasmtime::Result<Instance> {
        let mut store = Store::new(
            self.0.engine(),
            StoreLimitsBuilder::new().memory_size(memory_limit).build(),
        );
        store.limiter(|limits| limits);
        let world = self.0.instantiate(&mut store)?;
        Ok(Instance { store, world })
    }
}

/// The policy as a component, in a sandbox.
pub(crate) struct Sandboxed {
    compiled: Compiled,
    memory_limit: usize,
}

impl Sandboxed {
    pub fn load(path: Option<&Path>, memory_limit: Option<usize>) -> Result<Self, SetupError> {
        Ok(Self {
            compiled: Compiled::load(path)?,
            memory_limit: memory_limit.unwrap_or(usize::MAX),
        })
    }
}

impl Program for Sandboxed {
    /// An instance of its own, whose memory goes when it does.
    fn resolver(&self) -> Result<Box<dyn Resolver>, Trapped> {
        Ok(Box::new(self.compiled.instantiate(usize::MAX).map_err(trapped)?))
    }

    fn start(&self, seed: u128) -> Result<Box<dyn Exports>, Trapped> {
        let mut instance = self.compiled.instantiate(self.memory_limit).map_err(trapped)?;
        let defaults = wit::Settings { opaque: String::new(), store: None };
        let (high, low) = ((seed >> 64) as u64, seed as u64);
        instance.call(|policy, store| policy.call_start(store, &defaults, high, low))?;
        Ok(Box::new(instance))
    }
}

fn trapped(error: wasmtime::Error) -> Trapped {
    Trapped(error.root_cause().to_string())
}

impl From<wasmtime::Error> for SetupError {
    fn from(error: wasmtime::Error) -> Self {
        trapped(error).into()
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

    fn call<T>(
        &mut self,
        act: impl FnOnce(&wit::Guest, &mut Store<StoreLimits>) -> wasmtime::Result<T>,
    ) -> Result<T, Trapped> {
        let (policy, store) = self.exports();
        act(policy, store).map_err(trapped)
    }
}
