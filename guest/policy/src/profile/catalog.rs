//! The profiles that a client knows, and which of them a request belongs to.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use super::format::{Outline, Problem, Read, Sign, Spec};
use super::operation::{Needs, Operation};
use super::request::{Preview, Request};
use super::{Profile, describe, print};
use crate::wire::{Head, Json};

/// The name and the JSON of each file in `profiles/`.
const SOURCES: &[(&str, &str)] = &include!(concat!(env!("OUT_DIR"), "/profiles.rs"));

/// What a profile extends unless it says otherwise, and where a request goes that none recognises.
const DEFAULT: &str = "http";
/// The profile that extends no other.
const ROOT: &str = "base";

const MOST_PROFILES: usize = 100;
const LARGEST_PROFILE: usize = 64 << 10;
const LONGEST_CHAIN: usize = 16;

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
        let own = Loader::load(&sources, Some(built_in()), &|json| json.to_owned().into())?;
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
        let shows =
            |sign: &Sign| request.matching(&sign.when).is_some() && request.meets(&sign.when);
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

fn find<'a>(profiles: &'a [Arc<Profile>], name: &str) -> Option<&'a Arc<Profile>> {
    profiles.iter().find(|profile| profile.name.eq_ignore_ascii_case(name))
}

fn built_in() -> &'static [Arc<Profile>] {
    static PROFILES: OnceLock<Vec<Arc<Profile>>> = OnceLock::new();
    PROFILES.get_or_init(|| Loader::load(SOURCES, None, &Cow::Borrowed).unwrap_or_default())
}

fn default() -> &'static Arc<Profile> {
    static PROFILE: OnceLock<Arc<Profile>> = OnceLock::new();
    PROFILE.get_or_init(|| {
        let blank = || Arc::new(Profile::new(DEFAULT, "{}".into(), Outline::default(), None));
        find(built_in(), DEFAULT).cloned().unwrap_or_else(blank)
    })
}

/// Makes each profile of a list after the one that it extends.
struct Loader<'a, 's> {
    sources: &'a [(&'s str, &'s str)],
    /// The built-in profiles, when the list is the user's.
    inherited: Option<&'a [Arc<Profile>]>,
    keep: &'a dyn Fn(&'s str) -> Cow<'static, str>,
    made: Vec<Option<Arc<Profile>>>,
}

impl<'a, 's> Loader<'a, 's> {
    fn load(
        sources: &'a [(&'s str, &'s str)],
        inherited: Option<&'a [Arc<Profile>]>,
        keep: &'a dyn Fn(&'s str) -> Cow<'static, str>,
    ) -> Result<Vec<Arc<Profile>>, (usize, String)> {
        let mut loader = Self { sources, inherited, keep, made: vec![None; sources.len()] };
        (0..sources.len()).map(|index| loader.make(index, 0)).collect()
    }

    fn make(&mut self, index: usize, depth: usize) -> Result<Arc<Profile>, (usize, String)> {
        if let Some(Some(profile)) = self.made.get(index) {
            return Ok(profile.clone());
        }
        let (name, json) = self.sources.get(index).copied().unwrap_or_default();
        let fail = |problem: Problem| (index, problem.message(name));
        self.check_source(index, name, json).map_err(fail)?;
        let outline = Outline::read(Json::new(json, 0)).map_err(fail)?;

        // A user's profile that has a built-in one's name adds to that one.
        let namesake = self.inherited.and_then(|profiles| find(profiles, name));
        let name = namesake.map_or(name, |profile| profile.name());
        let extends =
            outline.extends.as_deref().unwrap_or(if namesake.is_some() { name } else { DEFAULT });
        let too_deep = || {
            fail(
                Problem::new("must not go round in a circle, or more than 16 deep")
                    .under("extends"),
            )
        };
        let parent = match self.position(extends).filter(|&other| other != index) {
            _ if name == ROOT && self.inherited.is_none() => None,
            Some(_) if depth >= LONGEST_CHAIN => return Err(too_deep()),
            Some(other) => Some(self.make(other, depth + 1)?),
            None => Some(self.inherit(extends, index).map_err(fail)?),
        };
        let profile = Profile::new(name, (self.keep)(json), outline, parent);
        if profile.chain().count() > LONGEST_CHAIN {
            return Err(too_deep());
        }
        if self.inherited.is_some() {
            check(&profile).map_err(fail)?;
        }
        let profile = Arc::new(profile);
        if let Some(slot) = self.made.get_mut(index) {
            *slot = Some(profile.clone());
        }
        Ok(profile)
    }

    fn check_source(&self, index: usize, name: &str, json: &str) -> Read<()> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        if name.is_empty() || name.len() > 64 || !name.bytes().all(is_allowed) {
            Err(Problem::new("must have a name of 1 to 64 letters, digits, - and _"))
        } else if self.position(name) != Some(index) {
            Err(Problem::new("has the name of another profile. Letter case does not count"))
        } else if json.len() > LARGEST_PROFILE {
            Err(Problem::must_be("at most 64 KiB of JSON"))
        } else {
            Ok(())
        }
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.sources.iter().position(|(known, _)| known.eq_ignore_ascii_case(name))
    }

    fn inherit(&self, name: &str, index: usize) -> Read<Arc<Profile>> {
        let inherited = self.inherited.unwrap_or_default();
        find(inherited, name).cloned().ok_or_else(|| {
            let others = self.sources.iter().enumerate().filter(|(other, _)| *other != index);
            let others = others.map(|(_, &(name, _))| name);
            Problem::one_of(&mut inherited.iter().map(|profile| profile.name()).chain(others))
                .under("extends")
        })
    }
}

/// Reads all of a profile now, so that its mistakes are found before any request.
fn check(profile: &Profile) -> Read<()> {
    let spec = Spec::read(Json::new(&profile.json, 0))?;
    let spec = profile.spec.get_or_init(|| spec);
    for (index, route) in spec.routes.iter().enumerate() {
        route.check(profile.bases()).map_err(|problem| problem.at(index).under("routes"))?;
    }
    if profile.routed_rules().count() > u128::BITS as usize {
        let text = "must have at most 128 rules with `match`, with those that it inherits";
        return Err(Problem::new(text).under("errors"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_built_in_profile_passes_the_checks_that_a_users_does() {
        for profile in Loader::load(SOURCES, None, &Cow::Borrowed).unwrap() {
            check(&profile).unwrap_or_else(|problem| panic!("{}", problem.message(profile.name())));
        }
    }

    #[test]
    fn loading_reads_no_built_in_profile_in_full() {
        let profiles = Loader::load(SOURCES, None, &Cow::Borrowed).unwrap();
        assert_eq!(profiles.len(), SOURCES.len());
        for profile in &profiles {
            let _ = (profile.retry(), profile.section(), profile.is_model(), profile.lineage());
        }
        assert!(profiles.iter().all(|profile| profile.spec.get().is_none()));
    }
}
