//! One client's settings, as its calls use them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::config::{Config, EVERY_MODEL, EVERY_PROFILE, Override};
use super::failover::{self, Credential, Group, Target};
use super::retry::Retry;
use crate::profile::{Profile, Profiles};
use crate::wire::{Json, cut};
use crate::{Overview, Setting, Settings};

pub struct Client {
    pub profiles: Profiles,
    /// Set when every call is to follow this profile.
    pub provider: Option<Arc<Profile>>,
    pub failover: Vec<Group>,
    /// Set when its callers are other programs, which must prove their right to its keys.
    pub caller_token: Option<String>,
    pub has_store: bool,
    overrides: Vec<Override>,
    is_closed: AtomicBool,
}

impl Client {
    /// `resolve` has checked the settings. What a host made up keeps its default.
    pub fn new(settings: &Settings) -> Self {
        let config = Config::from_json(&settings.opaque);
        let profiles = Profiles::new(&config.profiles).unwrap_or_default();
        let failover = failover::parse(Json::new(&config.failover, 0), &mut |wanted| {
            config.keys.iter().find(|(name, _)| name == wanted).map(|(_, key)| key.clone())
        });
        Self {
            provider: config.provider.and_then(|name| profiles.get(&name)),
            profiles,
            failover: failover.unwrap_or_default(),
            caller_token: config.caller_token,
            has_store: settings.store.is_some(),
            overrides: config.overrides,
            is_closed: AtomicBool::new(false),
        }
    }

    /// The settings of a call that follows `profile`, and may be in a failover group.
    pub fn retry(&self, profile: &Profile, group: Option<&Group>) -> Retry {
        let mut retry = Retry::default();
        let mut apply = |key: &str, value| _ = retry.set(key, value);
        profile.retry().iter().for_each(|(key, value)| apply(key, value));
        let overrides = self.overrides_of(profile);
        let (options, configs) = (
            overrides.iter().filter(|set| set.profile == EVERY_PROFILE),
            overrides.iter().filter(|set| set.profile != EVERY_PROFILE),
        );
        configs.for_each(|set| apply(&set.key, &set.value));
        group.iter().flat_map(|group| &group.retry).for_each(|(key, value)| apply(key, value));
        options.for_each(|set| apply(&set.key, &set.value));
        retry
    }

    pub fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Relaxed)
    }

    /// What reaches `profile`, weakest first: by layer, and then from its ancestors down to itself.
    fn overrides_of(&self, profile: &Profile) -> Vec<&Override> {
        let rank = |set: &Override| {
            let depth = match set.profile.as_str() {
                EVERY_PROFILE => Some(0),
                EVERY_MODEL => profile.is_model().then_some(0),
                name => profile.lineage().iter().position(|it| it.eq_ignore_ascii_case(name)),
            };
            depth.map(|depth| (set.layer, depth))
        };
        let mut ranked = Vec::new();
        for set in self.overrides.iter().filter(|set| rank(set).is_some()) {
            ranked
                .insert(ranked.partition_point(|other: &&Override| rank(other) <= rank(set)), set);
        }
        ranked
    }

    fn settings_of(&self, profile: &Profile) -> [Setting; 18] {
        let overrides = self.overrides_of(profile);
        self.retry(profile, None).values().map(|(key, value)| {
            let source = overrides.iter().rfind(|set| set.key == key).map(|set| &*set.source);
            let (provider, source) = (profile.name().into(), source.unwrap_or("default").into());
            Setting { provider, key: key.into(), value, source }
        })
    }
}

/// What `settings` come to, for showing to the user.
pub fn describe(settings: &Settings) -> Overview {
    let client = Client::new(settings);
    let shown: Vec<_> = match &client.provider {
        Some(only) => vec![only.clone()],
        None => client.profiles.names().iter().filter_map(|it| client.profiles.get(it)).collect(),
    };
    let targets = (client.failover.iter())
        .flat_map(|group| group.targets.iter().map(move |target| describe_target(group, target)));
    Overview {
        settings: shown.iter().flat_map(|profile| client.settings_of(profile)).collect(),
        unused: Config::from_json(&settings.opaque).unused,
        targets: targets.collect(),
    }
}

/// The text of a profile, built in or the user's.
pub fn profile(settings: &Settings, name: &str) -> Option<String> {
    Client::new(settings).profiles.text(name)
}

fn describe_target(group: &Group, target: &Target) -> String {
    let place = |url: &str, model: &Option<String>| {
        let model = model.as_ref().map(|model| format!(" ({model})")).unwrap_or_default();
        format!("{}{model}", cut(url, b'?').0)
    };
    let key = match target.credential {
        Credential::Callers => "the caller's key",
        Credential::None => "no key",
        Credential::Key(_) => "its own key",
    };
    format!(
        "{} goes to {} at priority {}: {}, with {key}",
        place(&group.base_url, &group.model),
        target.name,
        target.priority,
        place(&target.base_url, &target.model)
    )
}
