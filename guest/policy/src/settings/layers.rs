//! Where settings come from, and which source wins.

use super::config::{Config, EVERY_MODEL, EVERY_PROFILE};
use super::failover;
use super::file::{Found, Loader};
use super::include::File;
use crate::profile::Profiles;
use crate::wire::{Json, object};
use crate::{SECOND, Settings, Sources, Unresolved, Value, hint};

const OPENCLAW_FILE: &str = "OPENCLAW_CONFIG_PATH";
const OWN_FILE: &str = "REPRISE_CONFIG";
const OWN_TEXT: &str = "REPRISE_CONFIG_JSON";
const STORE: &str = "REPRISE_STORE";
const SDK_CAP: &str = "OPENCLAW_SDK_RETRY_MAX_WAIT_SECONDS";

/// The environment variables that [`resolve`] always looks at.
pub const VARIABLES: [&str; 7] =
    [OPENCLAW_FILE, OWN_FILE, OWN_TEXT, STORE, SDK_CAP, "HOME", "USERPROFILE"];

/// Works out the settings: OpenClaw's file, then ours, then the environment, then options.
pub fn resolve(sources: &Sources) -> Result<Settings, Unresolved> {
    let mut found = load_files(sources)?;
    let mut config = std::mem::take(&mut found.config);

    if let Some(cap) = sources.variable(SDK_CAP).map(sdk_cap).transpose()? {
        config.start_layer();
        config.set(EVERY_MODEL, false, "maxWaitMs", cap, SDK_CAP).map_err(Unresolved::Invalid)?;
    }
    config.start_layer();
    for (key, value) in &sources.options {
        config
            .set(EVERY_PROFILE, false, key, value.clone(), "option")
            .map_err(|problem| Unresolved::Invalid(format!("retry option {key} {problem}")))?;
    }

    let profiles = check_profiles(&found, &mut config)?;
    if let Some(name) = sources.provider.as_deref() {
        let names = || profiles.names().join(", ");
        let unknown = || Unresolved::Invalid(format!("the provider must be one of {}", names()));
        config.provider = Some(profiles.get(name).ok_or_else(unknown)?.name().into());
    }
    if let Some((file, json)) = found.failover {
        config.keys = failover_keys(sources, &file, &json)?;
        config.failover = json;
    }
    config.caller_token.clone_from(&sources.caller_token);
    let store = sources.store.as_deref().or_else(|| sources.variable(STORE));
    Ok(Settings { opaque: config.to_json(), store: store.map(|path| sources.expand_home(path)) })
}

fn load_files(sources: &Sources) -> Result<Found, Unresolved> {
    let mut found = Found::default();
    let openclaw = match (sources.variable(OPENCLAW_FILE), sources.home()) {
        (Some(path), _) => Some(File::open(sources, &sources.expand_home(path))?),
        (None, Some(home)) => {
            File::open_if_present(sources, &format!("{home}/.openclaw/openclaw.json"))?
        }
        (None, None) => None,
    };
    if let Some(file) = openclaw {
        Loader::shared(sources, &mut found).load(&file)?;
    }

    let (path, text, text_name) =
        match (sources.config_path.as_deref(), sources.config_text.as_deref()) {
            (None, None) => (sources.variable(OWN_FILE), sources.variable(OWN_TEXT), OWN_TEXT),
            (path, text) => (path, text, "config option"),
        };
    if let Some(path) = path {
        let file = File::open(sources, &sources.expand_home(path))?;
        Loader::own(sources, &mut found).load(&file)?;
    }
    if let Some(text) = text {
        Loader::own(sources, &mut found).load(&File::from_text(text_name, text))?;
    }
    Ok(found)
}

/// Puts the user's profiles into `config`, once they and the blocks that name them are known good.
fn check_profiles(found: &Found, config: &mut Config) -> Result<Profiles, Unresolved> {
    config.profiles = (found.profiles.iter())
        .map(|profile| {
            let members = profile.members.iter().map(|(key, json)| (key.as_str(), json.clone()));
            (profile.name.clone(), object(members))
        })
        .collect();
    let profiles = Profiles::new(&config.profiles).map_err(|(index, problem)| {
        let file = found.profiles.get(index).map_or("", |profile| &profile.file);
        Unresolved::Invalid(format!("{file}: {problem}"))
    })?;
    match found.strangers.iter().find(|(_, name)| profiles.get(name).is_none()) {
        Some((file, name)) => Err(Unresolved::Invalid(format!(
            "{file}: providers.{name} is not known; the profiles are {}",
            profiles.names().join(", ")
        ))),
        None => Ok(profiles),
    }
}

/// Checks the failover groups, and gives the value of each variable that they take a key from.
fn failover_keys(
    sources: &Sources,
    file: &str,
    json: &str,
) -> Result<Vec<(String, String)>, Unresolved> {
    let (mut keys, mut unasked) = (Vec::new(), None);
    let groups = failover::parse(Json::new(json, 0), &mut |name| {
        if sources.variables.iter().all(|(given, _)| given != name) {
            unasked = Some(name.to_owned());
        }
        let key = sources.variable(name)?.to_owned();
        keys.push((name.to_owned(), key.clone()));
        Some(key)
    });
    match (groups, unasked) {
        (_, Some(name)) => Err(Unresolved::NeedVariable(name)),
        (Err(problem), _) => Err(Unresolved::Invalid(format!("{file}: {problem}"))),
        (Ok(_), _) => Ok(keys),
    }
}

impl Sources {
    /// A variable's value. Empty is unset.
    fn variable(&self, wanted: &str) -> Option<&str> {
        let (_, value) = self.variables.iter().find(|(name, _)| name == wanted)?;
        Some(value.trim()).filter(|value| !value.is_empty())
    }

    fn home(&self) -> Option<&str> {
        self.variable("HOME").or_else(|| self.variable("USERPROFILE"))
    }

    /// Service managers and `.env` files leave `~` as it is.
    fn expand_home(&self, path: &str) -> String {
        match (path.strip_prefix("~/"), self.home()) {
            (Some(rest), Some(home)) => format!("{home}/{rest}"),
            _ => path.into(),
        }
    }
}

fn sdk_cap(text: &str) -> Result<Value, Unresolved> {
    let off =
        ["false", "off", "none", "disabled"].iter().any(|word| word.eq_ignore_ascii_case(text));
    match hint::number(text) {
        // To the microsecond, so that a cap of 1.001 s does not fall short of a hint of 1001 ms.
        Some(seconds) if seconds > 0.0 => Ok(Value::Number((seconds * 1e6).round() / SECOND)),
        Some(_) => Ok(Value::Null),
        None if off => Ok(Value::Null),
        None => Err(Unresolved::Invalid(format!(
            "{SDK_CAP} must be a number of seconds, or 0, false, off, none or disabled for no cap"
        ))),
    }
}
