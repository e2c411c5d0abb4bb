//! Opening config files, and following `$include` without leaving the config's folder.

use super::tree::{self, Node};
use crate::{Content, Document, FileRequest, Sources, Unresolved, Value};

const MAX_BYTES: u32 = 4 << 20;
const MAX_DEPTH: usize = 10;
/// Lists of includes multiply at each level, so depth alone does not bound the work.
const MAX_INCLUDES: usize = 100;
const SEPARATORS: [char; 2] = ['/', '\\'];

/// A config's text, or that of a file which it includes.
#[derive(Clone)]
pub struct File<'a> {
    pub name: String,
    text: &'a str,
    /// This file and the config that led to it. Text given directly has neither.
    documents: Option<(&'a Document, &'a Document)>,
    depth: usize,
}

impl<'a> File<'a> {
    pub fn from_text(name: &str, text: &'a str) -> Self {
        Self { name: name.into(), text, documents: None, depth: 0 }
    }

    pub fn open(sources: &'a Sources, path: &str) -> Result<Self, Unresolved> {
        let problem = match content(sources, path)? {
            Content::Found(found) => {
                let documents = Some((found, found));
                return Ok(Self { documents, ..Self::from_text(path, &found.text) });
            }
            Content::Missing => "no such file".into(),
            Content::TooLarge => too_large(),
            Content::Unreadable(why) => format!("cannot be read: {why}"),
        };
        Err(Unresolved::Invalid(format!("{path}: {problem}")))
    }

    pub fn open_if_present(sources: &'a Sources, path: &str) -> Result<Option<Self>, Unresolved> {
        let is_present = *content(sources, path)? != Content::Missing;
        is_present.then(|| Self::open(sources, path)).transpose()
    }

    /// The one object that it holds.
    pub fn parse(&self) -> Result<Node, Unresolved> {
        if self.text.len() > MAX_BYTES as usize {
            return Err(self.error(&too_large()));
        }
        match tree::parse(self.text).map_err(|problem| self.error(&problem))? {
            object @ Node::Object(_) => Ok(object),
            _ => Err(self.error("must hold one object, in braces")),
        }
    }

    /// The file that one `$include` names, which is the config's `count`th.
    pub fn include(
        &self,
        sources: &'a Sources,
        path: &Node,
        count: usize,
    ) -> Result<Self, Unresolved> {
        let Node::Leaf(Value::Text(path)) = path else {
            return Err(self.error("$include must be a path, or a list of paths"));
        };
        let Some((including, root)) = self.documents else {
            return Err(self.error("$include works only in a file"));
        };
        if self.depth >= MAX_DEPTH {
            let problem = format!("$include goes more than {MAX_DEPTH} files deep, or in a circle");
            return Err(self.error(&problem));
        }
        if count > MAX_INCLUDES {
            return Err(self.error(&format!("$include is followed more than {MAX_INCLUDES} times")));
        }
        let is_absolute = path.starts_with(SEPARATORS) || path.get(1..2) == Some(":");
        let relative = format!("{}/{}", including.real_folder, path.trim_start_matches("./"));
        let file = Self::open(sources, if is_absolute { path } else { &relative })?;
        // A config that is a link may keep its includes beside the link or beside its target.
        let target_folder = root.real_path.rsplit_once(SEPARATORS).map_or("", |(folder, _)| folder);
        let is_confined = |(found, _): &(&Document, _)| {
            [&root.real_folder, target_folder]
                .iter()
                .any(|folder| is_inside(&found.real_path, folder))
        };
        match file.documents.filter(is_confined) {
            Some((found, _)) => {
                Ok(Self { documents: Some((found, root)), depth: self.depth + 1, ..file })
            }
            None => Err(self.error("an $include leads outside the config's folder")),
        }
    }

    pub fn error(&self, problem: &str) -> Unresolved {
        Unresolved::Invalid(format!("{}: {problem}", self.name))
    }
}

fn content<'a>(sources: &'a Sources, wanted: &str) -> Result<&'a Content, Unresolved> {
    let known = sources.files.iter().find(|(path, _)| path == wanted);
    let request =
        || Unresolved::NeedFile(FileRequest { path: wanted.into(), max_bytes: MAX_BYTES });
    known.map(|(_, content)| content).ok_or_else(request)
}

fn is_inside(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder.trim_end_matches(SEPARATORS))
        .is_some_and(|rest| rest.starts_with(SEPARATORS))
}

fn too_large() -> String {
    format!("is larger than {} MiB", MAX_BYTES >> 20)
}
