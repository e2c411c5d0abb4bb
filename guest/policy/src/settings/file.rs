//! Finding `retry` blocks, profiles and failover groups in a config.

use super::config::Config;
use super::include::File;
use super::tree::Node;
use crate::profile::Profiles;
use crate::{Sources, Unresolved};

const PLACES: &str = "channels.{telegram,discord,slack}.retry or providers.NAME.retry";

/// What the config files have said so far.
#[derive(Default)]
pub struct Found {
    pub config: Config,
    pub profiles: Vec<OwnProfile>,
    /// The file that has the failover groups, and the groups as JSON.
    pub failover: Option<(String, String)>,
    /// The file and the name of each block under `providers` that must prove to be a user's profile.
    pub strangers: Vec<(String, String)>,
}

/// One of the user's profiles, with each member as JSON.
pub struct OwnProfile {
    pub name: String,
    pub file: String,
    pub members: Vec<(String, String)>,
}

/// How far along the way to something that we read an object is.
#[derive(Clone, Copy)]
enum Level<'a> {
    Root,
    Section(&'a str),
    Provider(Owner<'a>),
    Accounts(Owner<'a>),
    Block(Owner<'a>),
    Profiles,
    Profile(&'a str),
}

/// Whose `retry` block is ahead.
#[derive(Clone, Copy)]
struct Owner<'a> {
    section: &'a str,
    profile: &'a str,
    account: Option<&'a str>,
}

impl Owner<'_> {
    fn path(self) -> String {
        let account = self.account.map(|name| format!(".accounts.{name}")).unwrap_or_default();
        format!("{}.{}{account}.retry", self.section, self.profile)
    }
}

/// Lays one config over what was found before.
pub struct Loader<'a> {
    sources: &'a Sources,
    found: &'a mut Found,
    /// Whether it is our own config. In OpenClaw's, what is out of place is not ours.
    is_own: bool,
    includes: usize,
}

impl<'a> Loader<'a> {
    pub fn shared(sources: &'a Sources, found: &'a mut Found) -> Self {
        Self { sources, found, is_own: false, includes: 0 }
    }

    pub fn own(sources: &'a Sources, found: &'a mut Found) -> Self {
        Self { is_own: true, ..Self::shared(sources, found) }
    }

    pub fn load(mut self, file: &File<'a>) -> Result<(), Unresolved> {
        self.found.config.start_layer();
        self.walk(&file.parse()?, Level::Root, file)
    }

    /// Included files are laid down first, so that their siblings win.
    fn walk(&mut self, object: &Node, level: Level, file: &File<'a>) -> Result<(), Unresolved> {
        let (includes, siblings): (Vec<_>, Vec<_>) =
            object.members().iter().partition(|(key, _)| key == "$include");
        for (_, node) in includes {
            for path in
                if let Node::List(paths) = node { paths } else { std::slice::from_ref(node) }
            {
                self.includes += 1;
                let included = file.include(self.sources, path, self.includes)?;
                self.walk(&included.parse()?, level, &included)?;
            }
        }
        siblings.into_iter().try_for_each(|(key, node)| self.member(key, node, level, file))
    }

    fn member(
        &mut self,
        key: &str,
        node: &Node,
        level: Level,
        file: &File<'a>,
    ) -> Result<(), Unresolved> {
        let inner = match (level, key) {
            (Level::Block(owner), _) => {
                let Owner { profile, account, .. } = owner;
                return (self.found.config)
                    .set(profile, account.is_some(), key, node.to_value(), &file.name)
                    .map_err(|problem| file.error(&format!("{}.{key} {problem}", owner.path())));
            }
            (Level::Root, "channels" | "providers") => Level::Section(key),
            (Level::Root, "profiles") if self.is_own => Level::Profiles,
            (Level::Root, "failover") if self.is_own => {
                self.found.failover = Some((file.name.clone(), node.to_json()));
                return Ok(());
            }
            (Level::Section(section), _) if self.is_provider(section, key, node, file) => {
                Level::Provider(Owner { section, profile: key, account: None })
            }
            (Level::Provider(owner), "retry") => Level::Block(owner),
            (Level::Provider(owner @ Owner { account: None, .. }), "accounts") => {
                if self.sources.account.is_none() {
                    let accounts = node.members().iter();
                    accounts.for_each(|(name, node)| self.note_idle(owner, name, node, file));
                    return Ok(());
                }
                Level::Accounts(owner)
            }
            (Level::Accounts(owner), _) => {
                if !self.sources.account.as_ref().is_some_and(|ours| ours.eq_ignore_ascii_case(key))
                {
                    self.note_idle(owner, key, node, file);
                    return Ok(());
                }
                Level::Provider(Owner { account: Some(key), ..owner })
            }
            (Level::Profiles, _) => {
                self.profile(key, file);
                Level::Profile(key)
            }
            (Level::Profile(profile), _) => {
                let members = self.profile(profile, file);
                members.retain(|(earlier, _)| earlier != key);
                members.push((key.into(), node.to_json()));
                if key != "retry" {
                    return Ok(());
                }
                Level::Block(Owner { section: "profiles", profile, account: None })
            }
            _ => return self.pass_over(key, node, level, file),
        };
        let (path, example) = match (node, inner) {
            (Node::Object(_), _) => return self.walk(node, inner, file),
            (_, Level::Block(owner)) => (owner.path(), "{ attempts: 3 }"),
            (_, Level::Profiles) => ("profiles".into(), r#"{ mine: { hosts: ["api.example"] } }"#),
            (_, Level::Profile(name)) => {
                (format!("profiles.{name}"), r#"{ hosts: ["api.example"] }"#)
            }
            _ => return Ok(()),
        };
        Err(file.error(&format!("{path} must be an object, such as {example}")))
    }

    /// Whether `section.name` is where a profile's block belongs.
    fn is_provider(&mut self, section: &str, name: &str, node: &Node, file: &File) -> bool {
        if let Some(profile) = Profiles::default().get(name) {
            return (profile.section(), profile.name()) == (section, name);
        }
        // The user's own profile may be written further on, or in a later file.
        let is_stranger = self.is_own && section == "providers" && node.has("retry");
        self.found.strangers.extend(is_stranger.then(|| (file.name.clone(), name.into())));
        is_stranger
    }

    fn profile(&mut self, name: &str, file: &File) -> &mut Vec<(String, String)> {
        let profiles = &mut self.found.profiles;
        let earlier = profiles.iter().rposition(|profile| profile.name == name);
        let members = earlier.map(|at| profiles.remove(at).members).unwrap_or_default();
        &mut profiles
            .push_mut(OwnProfile { name: name.into(), file: file.name.clone(), members })
            .members
    }

    /// Notes the block of an account that is not this client's.
    fn note_idle(&mut self, owner: Owner, account: &str, node: &Node, file: &File) {
        let path = Owner { account: Some(account), ..owner }.path();
        self.note_unused(node, file, &format!("{path} applies only with the account {account}"));
    }

    fn note_unused(&mut self, node: &Node, file: &File, sentence: &str) {
        let unused = node.has("retry").then(|| format!("{}: {sentence}", file.name));
        self.found.config.unused.extend(unused);
    }

    /// Our config may be a copy of OpenClaw's, so the blocks of its other channels pass.
    fn pass_over(
        &mut self,
        key: &str,
        node: &Node,
        level: Level,
        file: &File,
    ) -> Result<(), Unresolved> {
        let slip = match level {
            Level::Root | Level::Section(_) if key == "retry" => {
                Some(format!("a retry block belongs at {PLACES}"))
            }
            // The second is a section whose name is misspelt.
            Level::Root => misplaced(key, node)
                .or_else(|| node.members().iter().find_map(|(key, node)| misplaced(key, node))),
            Level::Section(_) => misplaced(key, node),
            _ => None,
        };
        match (slip, level) {
            (Some(slip), _) if self.is_own => return Err(file.error(&slip)),
            (_, Level::Section(section)) => {
                let sentence = format!("{section}.{key}.retry is not the block of any profile");
                self.note_unused(node, file, &sentence);
            }
            _ => {}
        }
        Ok(())
    }
}

/// Words the error for a block that was meant for a built-in profile, but is not in its place.
fn misplaced(key: &str, node: &Node) -> Option<String> {
    let profile = node.has("retry").then(|| Profiles::default().get(key))??;
    let owner = Owner { section: profile.section(), profile: profile.name(), account: None };
    Some(format!("the retry block under {key} belongs at {}", owner.path()))
}
