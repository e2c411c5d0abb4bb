//! The profiles that a client knows, and which of them a request belongs to.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use super::format::{Outline, Sign};
use super::loader::load;
use super::operation::{Needs, Operation};
use super::request::{Preview, Request};
use super::{Profile, describe, print};
use crate::wire::{Head, Json};

/// The name and the JSON of each file in `profiles/`.
const SOURCES: &[(&str, &str)] = &include!(concat!(env!("OUT_DIR"), "/profiles.rs"));

/// What a profile extends unless it says otherwise, and where a request goes that none recognises.
pub const DEFAULT: &str = "http";

const MOST_PROFILES: usize = 100;

/// The built-in profiles, and one client's own.
#[derive(Clone, Debug, Default)]
pub struct Profiles {
    own: Vec<Arc<Profile>>,
}

impl Profiles {
    /// Reads each name and JSON text. An error has the index of the profile that is at fault.
    pub fn new(own: &[(String, String)]) -> Result<Self, (usize, String)> {
        if own.len() > MOST_PROFILES {
            return Err((MOST_PROFILES, "profiles must have at most 100 members".into()));
        }
        let sources: Vec<_> =
            own.iter().map(|(name, json)| (name.as_str(), json.as_str())).collect();
        let own = load(&sources, Some(built_in()), &|json| json.to_owned().into())?;
        Ok(Self { own })
    }

    /// The names that the `provider` option takes.
    pub fn names(&self) -> Vec<&str> {
        let new = self.own.iter().filter(|own| find(built_in(), own.name()).is_none());
        let all = built_in().iter().chain(new).filter(|profile| !profile.outline.is_abstract);
        all.map(|profile| profile.name()).collect()
    }

    pub fn get(&self, name: &str) -> Option<Arc<Profile>> {
        self.find(name).filter(|profile| !profile.outline.is_abstract).cloned()
    }

    /// A profile's text, laid out to be read.
    pub fn text(&self, name: &str) -> Option<String> {
        Some(print::pretty(Json::new(&self.find(name)?.json, 0)))
    }

    /// What a request does, as far as `body` shows. `model` stands in for the one in the body.
    pub fn describe(
        &self,
        forced: Option<&Arc<Profile>>,
        head: &Head,
        body: &Preview,
        size: u32,
        model: Option<&str>,
    ) -> Operation {
        let request = Request::new(head, body, size);
        let profile = forced.unwrap_or_else(|| self.recognise(&request));
        let may_be_another = request.take_missed();
        let mut operation = describe::describe(profile, request, model);
        if may_be_another && operation.needs != Needs::Body {
            operation.needs =
                if matches!(body, Preview::Nothing) { Needs::Ends } else { Needs::Body };
        }
        operation
    }

    /// The user's profiles come first. A host says more than the look of a request alone.
    fn recognise(&self, request: &Request) -> &Arc<Profile> {
        let head = request.head;
        let shows = |sign: &Sign| {
            request.matching(&sign.when.patterns).is_some() && request.meets(&sign.when)
        };
        let tests: [&dyn Fn(&Outline) -> bool; 3] = [
            &|outline| {
                outline
                    .signs
                    .iter()
                    .any(|sign| sign.hosts.iter().any(|host| host.serves(head)) && shows(sign))
            },
            &|outline| outline.hosts.iter().any(|host| host.serves(head)),
            &|outline| outline.signs.iter().any(|sign| sign.hosts.is_empty() && shows(sign)),
        ];
        for (profiles, is_own) in [(self.own.as_slice(), true), (built_in(), false)] {
            for test in tests {
                let found = profiles
                    .iter()
                    .find(|profile| test(&profile.outline) && !profile.outline.is_abstract);
                match found {
                    Some(profile) if is_own => return profile,
                    Some(profile) => {
                        // One built-in look rules out the others, so the body need not settle them.
                        if self.own.is_empty() {
                            request.take_missed();
                        }
                        return find(&self.own, profile.name()).unwrap_or(profile);
                    }
                    None => {}
                }
            }
        }
        find(&self.own, DEFAULT).unwrap_or_else(|| default())
    }

    fn find(&self, name: &str) -> Option<&Arc<Profile>> {
        find(&self.own, name).or_else(|| find(built_in(), name))
    }
}

pub fn find<'a>(profiles: &'a [Arc<Profile>], name: &str) -> Option<&'a Arc<Profile>> {
    profiles.iter().find(|profile| profile.name.eq_ignore_ascii_case(name))
}

fn built_in() -> &'static [Arc<Profile>] {
    static PROFILES: OnceLock<Vec<Arc<Profile>>> = OnceLock::new();
    PROFILES.get_or_init(|| load(SOURCES, None, &Cow::Borrowed).unwrap_or_default())
}

fn default() -> &'static Arc<Profile> {
    static PROFILE: OnceLock<Arc<Profile>> = OnceLock::new();
    PROFILE.get_or_init(|| {
        let blank = || Arc::new(Profile::new(DEFAULT, "{}".into(), Outline::default(), None));
        find(built_in(), DEFAULT).cloned().unwrap_or_else(blank)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_built_in_profile_passes_the_checks_that_a_users_does() {
        for profile in load(SOURCES, None, &Cow::Borrowed).unwrap() {
            assert_eq!(profile.read().err(), None);
        }
    }

    #[test]
    fn loading_reads_no_built_in_profile_in_full() {
        let profiles = load(SOURCES, None, &Cow::Borrowed).unwrap();
        assert_eq!(profiles.len(), SOURCES.len());
        for profile in &profiles {
            let _ = (profile.retry(), profile.section(), profile.is_model(), profile.lineage());
        }
        assert!(profiles.iter().all(|profile| profile.spec.get().is_none()));
    }
}
