//! Making each profile of a list after the one that it extends.

use std::borrow::Cow;
use std::sync::Arc;

use super::Profile;
use super::catalog::{DEFAULT, find};
use super::format::Outline;
use super::format::read::{self, Node};

/// The built-in profile that extends no other.
const ROOT: &str = "base";

const LARGEST_PROFILE: usize = 64 << 10;
const LONGEST_CHAIN: usize = 16;

/// The index of the profile that is at fault, and a sentence that starts with a path.
type Mistake = (usize, String);

/// Reads each name and JSON text. `inherited` is the built-in profiles, if the list is the user's.
pub fn load<'s>(
    sources: &[(&'s str, &'s str)],
    inherited: Option<&[Arc<Profile>]>,
    keep: &dyn Fn(&'s str) -> Cow<'static, str>,
) -> Result<Vec<Arc<Profile>>, Mistake> {
    let mut loader = Loader { sources, inherited, keep, made: Vec::new() };
    let mut profiles = Vec::new();
    for index in 0..sources.len() {
        profiles.push(loader.make(index, 0)?);
    }
    Ok(profiles)
}

struct Loader<'a, 's> {
    sources: &'a [(&'s str, &'s str)],
    inherited: Option<&'a [Arc<Profile>]>,
    keep: &'a dyn Fn(&'s str) -> Cow<'static, str>,
    made: Vec<(usize, Arc<Profile>)>,
}

impl Loader<'_, '_> {
    fn make(&mut self, index: usize, depth: usize) -> Result<Arc<Profile>, Mistake> {
        if let Some((_, profile)) = self.made.iter().find(|(made, _)| *made == index) {
            return Ok(profile.clone());
        }
        let (name, json) = self.sources.get(index).copied().unwrap_or_default();
        let check =
            |test: &dyn Fn(&Node)| read::profile(name, json, test).map_err(|text| (index, text));
        check(&|node| {
            node.must_be("named with 1 to 64 letters, digits, - and _", read::is_name(name));
            node.must_be(
                "named unlike the others, whatever the letter case",
                self.position(name) == Some(index),
            );
            node.must_be("at most 64 KiB of JSON", json.len() <= LARGEST_PROFILE);
        })?;
        let outline = read::profile(name, json, Outline::read).map_err(|text| (index, text))?;

        // A user's profile that has a built-in one's name adds to that one.
        let inherited = self.inherited.unwrap_or_default();
        let namesake = find(inherited, name).map(|profile| profile.name());
        let extends = outline.extends.as_deref().or(namesake).unwrap_or(DEFAULT);
        let is_root = name == ROOT && self.inherited.is_none();
        let sibling = self.position(extends).filter(|&other| other != index && !is_root);
        let parent = match sibling {
            Some(other) if depth < LONGEST_CHAIN => Some(self.make(other, depth + 1)?),
            Some(_) => None,
            None => find(inherited, extends).cloned(),
        };
        check(&|node| match &parent {
            Some(parent) if parent.chain().count() < LONGEST_CHAIN => {}
            None if is_root => {}
            None if sibling.is_none() => {
                let siblings =
                    self.sources.iter().map(|&(other, _)| other).filter(|&other| other != name);
                node.member("extends").fail_choice(
                    &mut inherited.iter().map(|profile| profile.name()).chain(siblings),
                );
            }
            _ => node
                .member("extends")
                .fail(&["must not go round in a circle, or more than 16 deep"]),
        })?;

        let profile =
            Arc::new(Profile::new(namesake.unwrap_or(name), (self.keep)(json), outline, parent));
        // All of a user's profile is read now, so that its mistakes are found before any request.
        if self.inherited.is_some() {
            let _ = profile.spec.set(profile.read().map_err(|text| (index, text))?);
            let allowed = "at most 128 rules with `match`, with those that it inherits";
            check(&|node| {
                node.member("errors")
                    .must_be(allowed, profile.routed_rules().count() <= u128::BITS as usize)
            })?;
        }
        self.made.push((index, profile.clone()));
        Ok(profile)
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.sources.iter().position(|(known, _)| known.eq_ignore_ascii_case(name))
    }
}
