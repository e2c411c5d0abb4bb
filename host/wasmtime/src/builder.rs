//! Choosing a policy's settings, and finding it an engine.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use reprise_policy::{Settings, Sources};

use crate::engine::{Engine, Sink};
use crate::policy::{Listener, Member};
use crate::program::{Native, Program, Resolver};
use crate::store::{self, Ticker};
use crate::{Entry, Event, Overview, Policy, Setting, SetupError, Store, Value, settings};

/// Engines outlive their clients, so that a client made for each request still honours holds.
/// There is more than one only in a process that runs several builds of the policy.
static SHARED: Mutex<Vec<(Build, Arc<Engine>)>> = Mutex::new(Vec::new());

/// Which build of the policy to run, and how.
#[derive(Clone, Default, PartialEq)]
struct Build {
    component: Option<PathBuf>,
    memory_limit: Option<usize>,
    is_native: bool,
}

/// Options for a [`Policy`]. They win over config files and the environment.
#[derive(Default)]
#[must_use]
pub struct Builder {
    sources: Sources,
    variables: Option<Vec<(String, String)>>,
    store: Option<Arc<dyn Store>>,
    has_call_stores: bool,
    build: Build,
    #[cfg(feature = "redis")]
    redis: Option<String>,
    listener: Listener,
    on_entries: Option<Box<Sink>>,
    seed: Option<u128>,
    is_isolated: bool,
}

impl Builder {
    /// Applies one provider's rules to every call, in place of recognising each call's.
    pub fn provider(mut self, name: &str) -> Self {
        self.sources.provider = Some(name.into());
        self
    }

    /// Says which of a channel's accounts this client is, so that its `retry` block applies.
    pub fn account(mut self, name: &str) -> Self {
        self.sources.account = Some(name.into());
        self
    }

    /// Keeps keys and holds in this SQLite file, in place of the one that `REPRISE_STORE` names.
    pub fn store(mut self, path: impl AsRef<Path>) -> Self {
        self.sources.store = Some(path.as_ref().to_string_lossy().into_owned());
        (self.store, self.has_call_stores) = (None, false);
        self
    }

    /// Opens no store, and keeps each keyed call's record in its [`CallStore`](crate::CallStore).
    pub fn call_stores(mut self) -> Self {
        self.sources.store = Some("each call's".into());
        (self.store, self.has_call_stores) = (None, true);
        self
    }

    /// Keeps keys and holds in a store of your own.
    pub fn store_with(mut self, store: Arc<dyn Store>) -> Self {
        self.sources.store = Some("custom".into());
        self.store = Some(store);
        self
    }

    /// For a host that serves other programs: configured keys are spent only for a caller that
    /// presents one of them, or this token. An empty token lets no other caller in.
    pub fn caller_token(mut self, token: &str) -> Self {
        self.sources.caller_token = Some(token.into());
        self
    }

    /// Reads this JSON5 file, in place of the one that `REPRISE_CONFIG` names.
    pub fn config(mut self, path: impl AsRef<Path>) -> Self {
        self.sources.config_path = Some(path.as_ref().to_string_lossy().into_owned());
        self
    }

    /// As [`config`](Self::config), given the text. With both, the text is laid over the file.
    pub fn config_text(mut self, json5: impl Into<String>) -> Self {
        self.sources.config_text = Some(json5.into());
        self
    }

    /// Sets a key of the `retry` block for every provider: `.retry("attempts", 5)`.
    pub fn retry(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.sources.options.push((key.into(), value.into()));
        self
    }

    /// Uses these variables in place of the process's. With none, no file is read unasked.
    pub fn variables(mut self, variables: impl IntoIterator<Item = (String, String)>) -> Self {
        self.variables = Some(variables.into_iter().collect());
        self
    }

    /// Runs the policy crate directly, in place of the component. A build without the feature
    /// `component` always does.
    pub fn native(mut self) -> Self {
        self.build.is_native = cfg!(feature = "component");
        self
    }

    /// Runs another build of the component.
    #[cfg(feature = "component")]
    pub fn component(mut self, path: impl Into<PathBuf>) -> Self {
        self.build.component = Some(path.into());
        self
    }

    /// Caps the component's memory. Past the cap it traps: its calls fail, and it is rebuilt.
    #[cfg(feature = "component")]
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.build.memory_limit = Some(bytes);
        self
    }

    /// Shares holds and the stated ceilings with other processes, through Redis or Valkey.
    #[cfg(feature = "redis")]
    pub fn redis(mut self, url: impl Into<String>) -> Self {
        self.redis = Some(url.into());
        self
    }

    /// Calls `hook` with each wait, fallback and outcome of this policy's calls.
    pub fn on_event(mut self, hook: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.listener.hook = Some(Arc::new(hook));
        self
    }

    /// Lets a first-try success end with no event, which makes it a little cheaper.
    pub fn skip_first_try_successes(mut self) -> Self {
        self.listener.skips_first_try_successes = true;
        self
    }

    /// Calls `sink` with what the engine learns, for [`Policy::merge`] elsewhere. Implies [`isolated`](Self::isolated).
    pub fn on_entries(mut self, sink: impl Fn(Vec<Entry>) + Send + Sync + 'static) -> Self {
        self.on_entries = Some(Box::new(move |entries| sink(entries.to_vec())));
        self.isolated()
    }

    /// Gives the policy an engine of its own. It runs on tokio's clock, so a test may pause time.
    pub fn isolated(mut self) -> Self {
        self.is_isolated = true;
        self
    }

    /// Makes jitter and nonces repeatable, for tests only: Discord drops a message whose
    /// nonce it has seen. Implies [`isolated`](Self::isolated).
    pub fn seed(mut self, seed: u128) -> Self {
        self.seed = Some(seed);
        self.isolated()
    }

    /// Every key of every provider, as it would be in force, and where it came from.
    pub fn settings(&self) -> Result<Vec<Setting>, SetupError> {
        Ok(self.describe()?.settings)
    }

    /// The [`settings`](Self::settings), the `retry` blocks that are not in force, and the failover targets.
    pub fn describe(&self) -> Result<Overview, SetupError> {
        let mut resolver = self.build.load()?.resolver()?;
        let settings = self.resolve(&mut *resolver)?;
        Ok(resolver.describe(settings)?)
    }

    /// The text of the profile called `name`, built in or from the config, as JSON5.
    pub fn profile(&self, name: &str) -> Result<Option<String>, SetupError> {
        let mut resolver = self.build.load()?.resolver()?;
        let settings = self.resolve(&mut *resolver)?;
        Ok(resolver.profile(settings, name)?)
    }

    /// Reads the settings, opens the store, and joins the process's engine.
    pub fn build(self) -> Result<Policy, SetupError> {
        let program = self.build.load()?;
        let settings = self.resolve(&mut *program.resolver()?)?;
        let engine = if self.is_isolated {
            Arc::new(Engine::new(program, self.seed)?)
        } else {
            shared_engine(self.build, program)?
        };
        let named = settings.store.as_deref().filter(|_| !self.has_call_stores);
        let store = match self.store {
            Some(store) => Some(store),
            None => named.map(|name| store::open(name, &engine)).transpose()?,
        };
        let ticker = store.map(|store| Ticker::attach(&engine, store)).transpose()?;
        let sinks = self.on_entries.map(|sink| engine.subscribe(sink)).into_iter();
        #[cfg(feature = "redis")]
        let sinks = sinks.chain(match self.redis {
            Some(url) if self.is_isolated => Some(crate::redis::attach(&url, &engine)?),
            Some(url) => Some(shared_redis(url, &engine)?),
            None => None,
        });
        let member = Member::new(engine, settings, ticker, sinks.collect());
        Ok(Policy { member, listener: self.listener })
    }

    fn resolve(&self, resolver: &mut dyn Resolver) -> Result<Settings, SetupError> {
        settings::resolve(resolver, self.sources.clone(), |name| match &self.variables {
            Some(variables) => {
                variables.iter().rfind(|(given, _)| given == name).map(|(_, value)| value.clone())
            }
            None => std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()),
        })
    }
}

impl Build {
    fn load(&self) -> Result<Arc<dyn Program>, SetupError> {
        #[cfg(feature = "component")]
        if !self.is_native {
            let path = self.component.as_deref();
            return Ok(Arc::new(crate::component::Sandboxed::load(path, self.memory_limit)?));
        }
        Ok(Arc::new(Native))
    }
}

fn shared_engine(build: Build, program: Arc<dyn Program>) -> Result<Arc<Engine>, SetupError> {
    let mut shared = SHARED.lock();
    if let Some((_, engine)) = shared.iter().find(|(other, _)| *other == build) {
        return Ok(engine.clone());
    }
    let engine = Arc::new(Engine::new(program, None)?);
    shared.push((build, engine.clone()));
    Ok(engine)
}

/// A shared engine stays in touch with each server for good, over one link.
#[cfg(feature = "redis")]
fn shared_redis(url: String, engine: &Arc<Engine>) -> Result<Arc<Sink>, SetupError> {
    type Link = (String, Arc<Engine>, Arc<Sink>);
    static LINKS: Mutex<Vec<Link>> = Mutex::new(Vec::new());
    let mut links = LINKS.lock();
    if let Some((.., sink)) =
        links.iter().find(|link| link.0 == url && Arc::ptr_eq(&link.1, engine))
    {
        return Ok(sink.clone());
    }
    let sink = crate::redis::attach(&url, engine)?;
    links.push((url, engine.clone(), sink.clone()));
    Ok(sink)
}
