//! Reading checked values from a profile's JSON, with errors that say where and what is allowed.
//!
//! A reader notes a mistake and carries on with a stand-in value. Only the first mistake is kept,
//! and a profile that has one is never used.

use std::cell::OnceCell;

use crate::wire::{Json, quote};

/// The longest name, pattern or phrase. Matching takes at most this many steps for each byte.
const LONGEST_TEXT: usize = 256;

/// A value, and the way to it from the top of the config.
#[derive(Clone, Copy)]
pub struct Node<'n> {
    pub json: Json<'n>,
    parent: Option<&'n Node<'n>>,
    step: Step<'n>,
    mistake: &'n OnceCell<String>,
}

#[derive(Clone, Copy)]
enum Step<'n> {
    Key(&'n str),
    Index(usize),
}

/// Gives `read` the profile called `name`. The error is a sentence that starts with a path.
pub fn profile<T>(name: &str, json: &str, read: impl FnOnce(&Node) -> T) -> Result<T, String> {
    let mistake = OnceCell::new();
    let value = read(&Node {
        json: Json::new(json, 0),
        parent: None,
        step: Step::Key(name),
        mistake: &mistake,
    });
    mistake.into_inner().map_or(Ok(value), Err)
}

impl<'n> Node<'n> {
    /// Notes a mistake. `words` follow the path, as in "must be a list".
    #[inline(never)]
    pub fn fail(&self, words: &[&str]) {
        let mut message = String::from("profiles");
        self.write_path(&mut message);
        message.push(' ');
        words.iter().for_each(|word| message.push_str(word));
        let _ = self.mistake.set(message);
    }

    /// Notes a mistake unless the value `is_fit`.
    pub fn must_be(&self, allowed: &str, is_fit: bool) {
        if !is_fit {
            self.fail(&["must be ", allowed]);
        }
    }

    #[inline(never)]
    pub fn fail_choice(&self, names: &mut dyn Iterator<Item = &str>) {
        let list: String = names.flat_map(|name| [", \"", name, "\""]).collect();
        self.fail(&["must be one of", list.trim_start_matches(',')]);
    }

    fn write_path(&self, path: &mut String) {
        self.parent.inspect(|parent| parent.write_path(path));
        match self.step {
            Step::Index(index) => path.push_str(&format!("[{index}]")),
            Step::Key(key) if is_name(key) => path.extend([".", key]),
            Step::Key(key) => {
                let start = key.get(..key.floor_char_boundary(LONGEST_TEXT)).unwrap_or_default();
                path.extend(["[", &quote(start), "]"]);
            }
        }
    }

    /// Its member called `key`, for a mistake that is found later.
    pub fn member<'m>(&'m self, key: &'m str) -> Node<'m> {
        self.child(Step::Key(key), Json::default())
    }

    fn child<'m>(&'m self, step: Step<'m>, json: Json<'m>) -> Node<'m> {
        Node { json, parent: Some(self), step, mistake: self.mistake }
    }

    /// Its members, all of which must be among `keys`.
    #[inline(never)]
    pub fn object(&'n self, keys: &[&'static str]) -> Object<'n> {
        if !self.json.is_object() {
            self.fail(&["must be an object with the keys ", &keys.join(", ")]);
        }
        let mut members = Vec::new();
        for member in self.json.members() {
            match keys.iter().find(|key| **key == member.name) {
                Some(key) if members.iter().all(|(seen, _)| seen != key) => {
                    members.push((*key, member.json()))
                }
                Some(key) => self.member(key).fail(&["is given twice"]),
                None => self
                    .member(&member.name)
                    .fail(&["is not a key here. The keys are ", &keys.join(", ")]),
            }
        }
        Object { node: self, members }
    }

    /// Visits each item of a list, or the one value that stands for a list.
    #[inline(never)]
    pub fn each(&self, visit: &mut dyn FnMut(&Node)) {
        for (index, item) in self.json.items().enumerate() {
            visit(&self.child(Step::Index(index), item));
        }
        if !self.json.is_array() {
            visit(self);
        }
    }

    #[inline(never)]
    fn each_member(&self, visit: &mut dyn FnMut(&str, &Node)) {
        self.must_be("an object", self.json.is_object());
        for member in self.json.members() {
            visit(&member.name, &self.child(Step::Key(&member.name), member.json()));
        }
    }

    #[inline(never)]
    pub fn list<T>(&self, read: &dyn Fn(&Node) -> T) -> Vec<T> {
        let mut items = Vec::new();
        self.each(&mut |item| items.push(read(item)));
        items
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        let index = self.position(&mut choices.iter().map(|&(name, _)| name))?;
        choices.get(index).map(|&(_, value)| value)
    }

    #[inline(never)]
    fn position(&self, names: &mut dyn Iterator<Item = &str>) -> Option<usize> {
        let (names, text): (Vec<_>, _) = (names.collect(), self.json.text());
        let position = names.iter().position(|name| *name == text);
        if position.is_none() {
            self.fail_choice(&mut names.into_iter());
        }
        position
    }

    /// `text`, which is its value or its key, if that is within the limit.
    pub fn short<'t>(&self, text: &'t str) -> &'t str {
        self.must_be("at most 256 bytes long", text.len() <= LONGEST_TEXT);
        if text.len() <= LONGEST_TEXT { text } else { "" }
    }

    #[inline(never)]
    pub fn header_name(&self, name: &str) -> String {
        let is_fit = !self.short(name).is_empty() && is_made_of(name, "-_.");
        self.must_be("a header's name, such as \"x-api-key\"", is_fit);
        name.to_ascii_lowercase()
    }
}

/// An object whose keys are all known.
pub struct Object<'n> {
    node: &'n Node<'n>,
    members: Vec<(&'static str, Json<'n>)>,
}

impl<'n> Object<'n> {
    /// A missing key is there too, so that its reader can say what is allowed.
    #[inline(never)]
    pub fn need(&self, key: &'n str) -> Node<'n> {
        let found = self.members.iter().find(|(name, _)| *name == key);
        self.node.child(Step::Key(key), found.map(|&(_, json)| json).unwrap_or_default())
    }

    #[inline(never)]
    pub fn given(&self, key: &'n str) -> Option<Node<'n>> {
        Some(self.need(key)).filter(|node| !node.json.raw.is_empty())
    }

    #[inline(never)]
    pub fn get<T>(&self, key: &'n str, read: fn(&Node) -> T) -> Option<T> {
        self.given(key).as_ref().map(read)
    }

    /// For a key whose `null` takes away what would be inherited.
    pub fn nullable<T>(&self, key: &'n str, read: fn(&Node) -> T) -> Option<Option<T>> {
        self.given(key).map(|node| (node.json.raw != "null").then(|| read(&node)))
    }

    /// It is empty if the key is missing.
    #[inline(never)]
    pub fn list<T>(&self, key: &'n str, read: &dyn Fn(&Node) -> T) -> Vec<T> {
        self.given(key).map(|node| node.list(read)).unwrap_or_default()
    }

    pub fn choice<T: Copy>(&self, key: &'n str, choices: &[(&str, T)]) -> Option<T> {
        self.given(key)?.choice(choices)
    }

    /// An object with keys of the user's own, each of which `read` is given with its value.
    #[inline(never)]
    pub fn map<T>(&self, key: &'n str, read: fn(&str, &Node) -> T) -> Vec<T> {
        let mut entries = Vec::new();
        if let Some(node) = self.given(key) {
            node.each_member(&mut |key, value| entries.push(read(key, value)));
        }
        entries
    }
}

/// Whether `text` has only letters, digits and `others`.
#[inline(never)]
pub fn is_made_of(text: &str, others: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || others.as_bytes().contains(&byte))
}

pub fn is_name(text: &str) -> bool {
    (1..=64).contains(&text.len()) && is_made_of(text, "-_")
}

#[inline(never)]
pub fn text(node: &Node) -> String {
    node.must_be("a string", node.json.is_string());
    node.short(&node.json.text()).into()
}

/// Text that may go into a header's value, or a line of a log.
#[inline(never)]
pub fn line(node: &Node) -> String {
    let text = text(node);
    node.must_be(
        "one line of printable ASCII",
        text.bytes().all(|byte| matches!(byte, b' '..=b'~')),
    );
    text
}

#[inline(never)]
pub fn header(node: &Node) -> String {
    node.header_name(&text(node))
}

pub fn flag(node: &Node) -> bool {
    node.must_be("true or false", matches!(node.json.raw, "true" | "false"));
    node.json.raw == "true"
}

/// Anything else reads as NaN, which is in no range.
pub fn number(node: &Node) -> f64 {
    node.json.raw.parse().unwrap_or(f64::NAN)
}

#[inline(never)]
pub fn positive(node: &Node) -> f64 {
    let number = number(node);
    node.must_be("a number above 0", number > 0.0 && number.is_finite());
    number
}

#[inline(never)]
pub fn count(node: &Node) -> u32 {
    let number = number(node);
    node.must_be(
        "a whole number from 1 to 1000000",
        (1.0..=1e6).contains(&number) && number.fract() == 0.0,
    );
    number as u32
}
