//! Finding the `retry` blocks in a config file, and in the files that it includes.

use super::tree::{self, Node};
use super::{Content, Document, FileRequest, Settings, Sources, Unresolved, Value};
use crate::Provider;

const MAX_BYTES: u32 = 4 << 20;
const MAX_INCLUDE_DEPTH: usize = 10;
/// Lists of includes multiply at each level, so depth alone does not bound the work.
const MAX_INCLUDES: usize = 100;

/// How far along the way to a `retry` block an object is.
#[derive(Clone, Copy)]
enum Level<'a> {
    Root,
    Section(&'a str),
    Provider(Provider),
    Block(Provider),
}

/// The file that a node is in.
#[derive(Clone, Copy)]
struct Place<'a> {
    name: &'a str,
    /// This file and the config that led to it. Text given directly has neither.
    files: Option<(&'a Document, &'a Document)>,
    depth: usize,
}

impl Place<'_> {
    fn error(self, problem: &str) -> Unresolved {
        Unresolved::Invalid(format!("{}: {problem}", self.name))
    }
}

/// Lays a config over `settings`.
pub struct Loader<'a> {
    sources: &'a Sources,
    settings: &'a mut Settings,
    /// Whether a misplaced `retry` block is a slip. In OpenClaw's file it is not ours.
    strict: bool,
    includes: usize,
}

impl<'a> Loader<'a> {
    pub fn shared(sources: &'a Sources, settings: &'a mut Settings) -> Self {
        Self { sources, settings, strict: false, includes: 0 }
    }

    pub fn own(sources: &'a Sources, settings: &'a mut Settings) -> Self {
        Self { strict: true, ..Self::shared(sources, settings) }
    }

    pub fn load(&mut self, path: &str) -> Result<(), Unresolved> {
        let file = self.open(path)?;
        self.read(
            &file.text,
            Level::Root,
            Place { name: path, files: Some((file, file)), depth: 0 },
        )
    }

    pub fn load_if_present(&mut self, path: &str) -> Result<(), Unresolved> {
        if *self.content(path)? == Content::Missing { Ok(()) } else { self.load(path) }
    }

    pub fn load_text(&mut self, name: &str, text: &str) -> Result<(), Unresolved> {
        self.read(text, Level::Root, Place { name, files: None, depth: 0 })
    }

    fn content(&self, wanted: &str) -> Result<&'a Content, Unresolved> {
        let known = self.sources.files.iter().find(|(path, _)| path == wanted);
        let request =
            || Unresolved::NeedFile(FileRequest { path: wanted.into(), max_bytes: MAX_BYTES });
        known.map(|(_, content)| content).ok_or_else(request)
    }

    fn open(&self, path: &str) -> Result<&'a Document, Unresolved> {
        let problem = match self.content(path)? {
            Content::Found(document) => return Ok(document),
            Content::Missing => "no such file".into(),
            Content::TooLarge => too_large(),
            Content::Unreadable(why) => format!("cannot be read: {why}"),
        };
        Err(Unresolved::Invalid(format!("{path}: {problem}")))
    }

    fn read(&mut self, text: &str, level: Level, place: Place) -> Result<(), Unresolved> {
        if text.len() > MAX_BYTES as usize {
            return Err(place.error(&too_large()));
        }
        match tree::parse(text).map_err(|problem| place.error(&problem))? {
            Node::Object(members) => self.walk(&members, level, place),
            _ => Err(place.error("must hold one object, in braces")),
        }
    }

    /// Included files are laid down first, so that their siblings win.
    fn walk(
        &mut self,
        members: &[(String, Node)],
        level: Level,
        place: Place,
    ) -> Result<(), Unresolved> {
        let (includes, siblings): (Vec<_>, Vec<_>) =
            members.iter().partition(|(key, _)| key == "$include");
        for (_, node) in includes {
            let paths =
                if let Node::List(paths) = node { paths } else { std::slice::from_ref(node) };
            paths.iter().try_for_each(|path| self.include(path, level, place))?;
        }
        siblings.into_iter().try_for_each(|(key, node)| self.member(key, node, level, place))
    }

    fn member(
        &mut self,
        key: &str,
        node: &Node,
        level: Level,
        place: Place,
    ) -> Result<(), Unresolved> {
        let named = provider_named(key);
        let inner = match (level, key, named) {
            (Level::Block(provider), ..) => {
                let value = if let Node::Leaf(value) = node { value.clone() } else { Value::Other };
                let failed =
                    |problem| place.error(&format!("{}.{key} {problem}", block_path(provider)));
                return self.settings.set(provider, key, value, place.name).map_err(failed);
            }
            (Level::Root, "channels" | "providers", _) => Level::Section(key),
            (Level::Section(section), _, Some(provider))
                if (section, key) == (section_of(provider), provider.name()) =>
            {
                Level::Provider(provider)
            }
            (Level::Provider(provider), "retry", _) => Level::Block(provider),
            _ if self.strict => {
                return misplaced(key, node, level, named)
                    .map_or(Ok(()), |slip| Err(place.error(&slip)));
            }
            _ => return Ok(()),
        };
        match (node, inner) {
            (Node::Object(members), _) => self.walk(members, inner, place),
            (_, Level::Block(provider)) => Err(place.error(&format!(
                "{} must be an object, such as {{ attempts: 3 }}",
                block_path(provider)
            ))),
            _ => Ok(()),
        }
    }

    fn include(&mut self, path: &Node, level: Level, place: Place) -> Result<(), Unresolved> {
        let Node::Leaf(Value::Text(path)) = path else {
            return Err(place.error("$include must be a path, or a list of paths"));
        };
        let Some((including, root)) = place.files else {
            return Err(place.error("$include works only in a file"));
        };
        self.includes += 1;
        if place.depth >= MAX_INCLUDE_DEPTH {
            let problem =
                format!("$include goes more than {MAX_INCLUDE_DEPTH} files deep, or in a circle");
            return Err(place.error(&problem));
        }
        if self.includes > MAX_INCLUDES {
            return Err(
                place.error(&format!("$include is followed more than {MAX_INCLUDES} times"))
            );
        }
        let is_absolute = path.starts_with(SEPARATORS) || path.get(1..2) == Some(":");
        let relative = path.trim_start_matches("./");
        let name = if is_absolute {
            path.clone()
        } else {
            format!("{}/{relative}", including.real_folder)
        };
        let file = self.open(&name)?;
        // A config that is a link may keep its includes beside the link or beside its target.
        let target_folder = root.real_path.rsplit_once(SEPARATORS).map_or("", |(folder, _)| folder);
        if ![&root.real_folder, target_folder]
            .iter()
            .any(|folder| is_inside(&file.real_path, folder))
        {
            return Err(place.error("an $include leads outside the config's folder"));
        }
        self.read(
            &file.text,
            level,
            Place { name: &name, files: Some((file, root)), depth: place.depth + 1 },
        )
    }
}

const SEPARATORS: [char; 2] = ['/', '\\'];

fn is_inside(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder.trim_end_matches(SEPARATORS))
        .is_some_and(|rest| rest.starts_with(SEPARATORS))
}

fn too_large() -> String {
    format!("is larger than {} MiB", MAX_BYTES >> 20)
}

fn provider_named(key: &str) -> Option<Provider> {
    Provider::ALL.iter().copied().find(|provider| provider.name().eq_ignore_ascii_case(key))
}

fn section_of(provider: Provider) -> &'static str {
    match provider {
        Provider::Telegram | Provider::Discord | Provider::Slack => "channels",
        _ => "providers",
    }
}

fn block_path(provider: Provider) -> String {
    format!("{}.{}.retry", section_of(provider), provider.name())
}

/// Words the error for a `retry` block that was meant for us, but would be ignored where it is.
///
/// Our file may be a copy of OpenClaw's, so the blocks of its other channels pass.
fn misplaced(key: &str, node: &Node, level: Level, named: Option<Provider>) -> Option<String> {
    let members = if let Node::Object(members) = node { members.as_slice() } else { &[] };
    let has_block = members.iter().any(|(key, _)| key == "retry");
    let places =
        "channels.{telegram,discord,slack}.retry or providers.{openai,anthropic,gemini,http}.retry";
    match (level, named) {
        (Level::Root | Level::Section(_), Some(provider)) if has_block => {
            Some(format!("the retry block under {key} belongs at {}", block_path(provider)))
        }
        (Level::Root | Level::Section(_), _) if key == "retry" => {
            Some(format!("a retry block belongs at {places}"))
        }
        (Level::Section("providers"), None) if has_block => {
            Some(format!("providers.{key} is not known; a retry block belongs at {places}"))
        }
        // A section whose name is misspelt.
        (Level::Root, None) => members
            .iter()
            .find_map(|(key, node)| misplaced(key, node, level, Some(provider_named(key)?))),
        _ => None,
    }
}
