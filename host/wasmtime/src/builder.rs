//! Choosing a policy's settings, and finding it an engine.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::component::Compiled;
use crate::engine::{Blueprint, Engine, LessonSink};
use crate::policy::Listener;
use crate::wit::{Settings, Sources};
use crate::{Event, Lesson, Policy, Setting, SetupError, Value, settings};

/// Engines outlive their clients, so that a client made for each request still honours holds.
static SHARED: Mutex<Vec<(Identity, Arc<Engine>)>> = Mutex::new(Vec::new());

/// What must be equal for two clients to share an engine.
#[derive(PartialEq)]
struct Identity {
    settings: Settings,
    component: Option<PathBuf>,
    memory_limit: Option<usize>,
    redis: Option<String>,
}

/// Options for a [`Policy`]. They win over config files and the environment.
#[derive(Default)]
#[must_use]
pub struct Builder {
    config_path: Option<String>,
    config_text: Option<String>,
    provider: Option<String>,
    options: Vec<(String, Value)>,
    variables: Option<Vec<(String, String)>>,
    component: Option<PathBuf>,
    memory_limit: Option<usize>,
    redis: Option<String>,
    listener: Listener,
    on_lessons: Option<LessonSink>,
    seed: Option<u128>,
    is_isolated: bool,
}

impl Builder {
    /// Applies one provider's rules to every call, in place of recognising each call's.
    pub fn provider(mut self, name: &str) -> Self {
        self.provider = Some(name.into());
        self
    }

    /// Reads this JSON5 file, in place of the one that `REPRISE_CONFIG` names.
    pub fn config(mut self, path: impl AsRef<Path>) -> Self {
        self.config_path = Some(path.as_ref().to_string_lossy().into_owned());
        self
    }

    /// As [`config`](Self::config), given the text. With both, the text is laid over the file.
    pub fn config_text(mut self, json5: impl Into<String>) -> Self {
        self.config_text = Some(json5.into());
        self
    }

    /// Sets a key of the `retry` block for every provider: `.retry("attempts", 5)`.
    pub fn retry(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.options.push((key.into(), value.into()));
        self
    }

    /// Uses these variables in place of the process's. With none, no file is read unasked.
    pub fn variables(mut self, variables: impl IntoIterator<Item = (String, String)>) -> Self {
        self.variables = Some(variables.into_iter().collect());
        self
    }

    /// Runs another build of the component.
    pub fn component(mut self, path: impl Into<PathBuf>) -> Self {
        self.component = Some(path.into());
        self
    }

    /// Caps the component's memory. Past the cap it traps: its calls fail, and it is rebuilt.
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.memory_limit = Some(bytes);
        self
    }

    /// Shares holds and learnt limits with other processes, through Redis or Valkey.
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
    pub fn on_lessons(mut self, sink: impl Fn(Vec<Lesson>) + Send + Sync + 'static) -> Self {
        self.on_lessons = Some(Box::new(sink));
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
        let compiled = Compiled::load(self.component.as_deref())?;
        let Settings { provider, overrides } = self.resolve(&compiled)?;
        let mut instance = compiled.instantiate(usize::MAX)?;
        let (policy, store) = instance.exports();
        let in_force = |default: Setting| {
            let is_same_key = |setting: &&Setting| {
                (setting.provider, &setting.key) == (default.provider, &default.key)
            };
            overrides.iter().find(is_same_key).cloned().unwrap_or(default)
        };
        let defaults = policy.call_defaults(store)?.into_iter();
        Ok(defaults
            .filter(|setting| provider.is_none_or(|only| only == setting.provider))
            .map(in_force)
            .collect())
    }

    /// Reads the settings, and joins or starts the engine that has them.
    pub fn build(self) -> Result<Policy, SetupError> {
        let compiled = Compiled::load(self.component.as_deref())?;
        let mut settings = self.resolve(&compiled)?;
        settings.overrides.iter_mut().for_each(|setting| setting.source.clear());
        let identity = Identity {
            settings: settings.clone(),
            component: self.component,
            memory_limit: self.memory_limit,
            redis: self.redis,
        };

        let mut shared = SHARED.lock();
        if let Some((_, engine)) =
            shared.iter().find(|(other, _)| !self.is_isolated && *other == identity)
        {
            return Ok(Policy::from_parts(engine.clone(), self.listener));
        }
        let blueprint =
            Blueprint { compiled, settings, memory_limit: self.memory_limit.unwrap_or(usize::MAX) };
        let engine = match &identity.redis {
            #[cfg(feature = "redis")]
            Some(url) => {
                crate::redis::start(url, |sink| Engine::new(blueprint, self.seed, Some(sink)))?
            }
            _ => Arc::new(Engine::new(blueprint, self.seed, self.on_lessons)?),
        };
        if !self.is_isolated {
            shared.push((identity, engine.clone()));
        }
        Ok(Policy::from_parts(engine, self.listener))
    }

    /// In an instance of its own, whose memory goes when it does.
    fn resolve(&self, compiled: &Compiled) -> Result<Settings, SetupError> {
        let mut instance = compiled.instantiate(usize::MAX)?;
        let (policy, store) = instance.exports();
        let value_of = |name: &String| match &self.variables {
            Some(variables) => {
                variables.iter().rfind(|(given, _)| given == name).map(|(_, value)| value.clone())
            }
            None => std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()),
        };
        let names = policy.call_variables(store)?.into_iter();
        let sources = Sources {
            variables: names
                .filter_map(|name| value_of(&name).map(|value| (name, value)))
                .collect(),
            config_path: self.config_path.clone(),
            config_text: self.config_text.clone(),
            provider: self.provider.clone(),
            options: self.options.clone(),
            files: Vec::new(),
        };
        settings::resolve(&mut instance, sources)
    }
}
