//! All that a client's sources said, and its form inside [`Settings`](crate::Settings).

use super::retry::Retry;
use super::tree::to_json;
use crate::Value;
use crate::wire::{Json, list, nullable, object, quote};

/// Names under which a key is set for many profiles at once. No profile can have them.
pub const EVERY_PROFILE: &str = "*";
pub const EVERY_MODEL: &str = "*model";

/// One key of a `retry` block, as one source set it.
pub struct Override {
    pub profile: String,
    pub key: String,
    pub value: Value,
    pub source: String,
    /// Later layers win. Within one, an account's block wins over its channel's.
    pub layer: u32,
}

#[derive(Default)]
pub struct Config {
    pub provider: Option<String>,
    pub overrides: Vec<Override>,
    /// Each of the user's profiles, as JSON.
    pub profiles: Vec<(String, String)>,
    /// The failover groups as JSON, and the variables that they name.
    pub failover: String,
    pub keys: Vec<(String, String)>,
    pub caller_token: Option<String>,
    pub unused: Vec<String>,
    layer: u32,
}

impl Config {
    pub fn start_layer(&mut self) {
        self.layer += 2;
    }

    /// Lays one key over what was said before. The error is [`Retry::set`]'s.
    pub fn set(
        &mut self,
        profile: &str,
        is_accounts: bool,
        key: &str,
        value: Value,
        source: &str,
    ) -> Result<(), String> {
        Retry::default().set(key, &value)?;
        let layer = self.layer + u32::from(is_accounts);
        self.overrides.retain(|set| (&*set.profile, &*set.key, set.layer) != (profile, key, layer));
        let (profile, key, source) = (profile.into(), key.into(), source.into());
        self.overrides.push(Override { profile, key, value, source, layer });
        Ok(())
    }

    pub fn to_json(&self) -> String {
        let overrides = self.overrides.iter().map(|set| {
            let [profile, key, source] = [&set.profile, &set.key, &set.source].map(|it| quote(it));
            list([profile, key, to_json(&set.value), source, set.layer.to_string()])
        });
        let profiles = self.profiles.iter().map(|(name, json)| (name.as_str(), json.clone()));
        object([
            ("provider", nullable(self.provider.as_deref())),
            ("overrides", list(overrides)),
            ("profiles", object(profiles)),
            ("failover", if self.failover.is_empty() { list([]) } else { self.failover.clone() }),
            ("keys", object(self.keys.iter().map(|(name, key)| (name.as_str(), quote(key))))),
            ("callerToken", nullable(self.caller_token.as_deref())),
            ("unused", list(self.unused.iter().map(|sentence| quote(sentence)))),
        ])
    }

    pub fn from_json(text: &str) -> Self {
        let json = Json::new(text, 0);
        let optional = |name| Some(json.get(name)).filter(|json| json.is_set());
        let overrides = json.get("overrides").items().filter_map(|set| {
            let mut items = set.items();
            Some(Override {
                profile: items.next()?.text().into(),
                key: items.next()?.text().into(),
                value: items.next()?.into(),
                source: items.next()?.text().into(),
                layer: items.next()?.number()? as u32,
            })
        });
        Self {
            provider: optional("provider").map(|name| name.text().into()),
            overrides: overrides.collect(),
            profiles: (json.get("profiles").members())
                .map(|profile| (profile.name.to_string(), profile.raw.into()))
                .collect(),
            failover: json.get("failover").raw.into(),
            keys: (json.get("keys").members())
                .map(|key| (key.name.to_string(), key.text().into()))
                .collect(),
            caller_token: optional("callerToken").map(|token| token.text().into()),
            unused: json.get("unused").items().map(|sentence| sentence.text().into()).collect(),
            layer: 0,
        }
    }
}
