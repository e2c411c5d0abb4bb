//! Reading checked values from a profile's JSON, with errors that say where and what is allowed.

use crate::wire::Json;

/// The longest name, pattern or phrase. Matching takes at most this many steps for each byte.
const LONGEST_TEXT: usize = 256;

pub type Read<T> = Result<T, Problem>;

/// A mistake in a profile. Its path grows as it is handed up.
#[derive(Debug)]
pub struct Problem {
    path: String,
    text: String,
}

impl Problem {
    /// `text` follows the path, as in "must be a list".
    pub fn new(text: &str) -> Self {
        Self { path: String::new(), text: text.into() }
    }

    pub fn must_be(allowed: &str) -> Self {
        Self::new(&["must be ", allowed].concat())
    }

    pub fn one_of(names: &mut dyn Iterator<Item = &str>) -> Self {
        Self::must_be(&["one of \"", &names.collect::<Vec<_>>().join("\", \""), "\""].concat())
    }

    pub fn under(mut self, key: &str) -> Self {
        let is_plain =
            key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        let key = key.get(..key.floor_char_boundary(64)).unwrap_or_default();
        self.path = if is_plain && !key.is_empty() {
            [".", key, &self.path].concat()
        } else {
            ["[", &crate::wire::quote(key), "]", &self.path].concat()
        };
        self
    }

    pub fn at(mut self, index: usize) -> Self {
        self.path = format!("[{index}]{}", self.path);
        self
    }

    pub fn message(self, profile: &str) -> String {
        let Self { path, text } = self.under(profile);
        ["profiles", &path, " ", &text].concat()
    }
}

/// An object whose keys are all known.
pub struct Object<'a>(Vec<(&'static str, Json<'a>)>);

impl<'a> Object<'a> {
    pub fn new(json: Json<'a>, keys: &[&'static str]) -> Read<Self> {
        if !json.is_object() {
            return Err(Problem::must_be(&["an object with the keys ", &keys.join(", ")].concat()));
        }
        let mut members = Vec::new();
        for member in json.members() {
            let problem = match keys.iter().find(|key| **key == member.name) {
                Some(key) if members.iter().all(|(seen, _)| seen != key) => {
                    members.push((*key, member.json()));
                    continue;
                }
                Some(_) => Problem::new("is given twice"),
                None => {
                    Problem::new(&["is not a key here. The keys are ", &keys.join(", ")].concat())
                }
            };
            return Err(problem.under(&member.name));
        }
        Ok(Self(members))
    }

    #[inline(never)]
    pub fn raw(&self, key: &str) -> Option<Json<'a>> {
        self.0.iter().find(|(name, _)| *name == key).map(|&(_, json)| json)
    }

    #[inline(never)]
    pub fn get<T>(&self, key: &str, read: fn(Json<'a>) -> Read<T>) -> Read<Option<T>> {
        self.raw(key).map(read).transpose().map_err(|problem| problem.under(key))
    }

    /// A missing key is read too, so that its reader says what is allowed.
    #[inline(never)]
    pub fn need<T>(&self, key: &str, read: fn(Json<'a>) -> Read<T>) -> Read<T> {
        read(self.raw(key).unwrap_or_default()).map_err(|problem| problem.under(key))
    }

    /// For a key whose `null` takes away what would be inherited.
    pub fn nullable<T>(&self, key: &str, read: fn(Json<'a>) -> Read<T>) -> Read<Option<Option<T>>> {
        match self.raw(key) {
            Some(Json { raw: "null", .. }) => Ok(Some(None)),
            _ => Ok(self.get(key, read)?.map(Some)),
        }
    }

    /// A list, or one item that stands for a list. It is empty if the key is missing.
    #[inline(never)]
    pub fn list<T>(&self, key: &str, read: fn(Json<'a>) -> Read<T>) -> Read<Vec<T>> {
        let Some(json) = self.raw(key) else { return Ok(Vec::new()) };
        list(json, read).map_err(|problem| problem.under(key))
    }

    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Read<Option<T>> {
        let chosen = self.raw(key).map(|json| choice(json, choices));
        chosen.transpose().map_err(|problem| problem.under(key))
    }

    /// An object with keys of the user's own, each of which `read` is given with its value.
    pub fn map<T>(&self, key: &str, read: fn(&str, Json<'a>) -> Read<T>) -> Read<Vec<T>> {
        let mut entries = Vec::new();
        let Some(json) = self.raw(key) else { return Ok(entries) };
        if !json.is_object() {
            return Err(Problem::must_be("an object").under(key));
        }
        for member in json.members() {
            let entry = read(&member.name, member.json());
            entries.push(entry.map_err(|problem| problem.under(&member.name).under(key))?);
        }
        Ok(entries)
    }
}

pub fn list<'a, T>(json: Json<'a>, read: fn(Json<'a>) -> Read<T>) -> Read<Vec<T>> {
    let mut items = Vec::new();
    each(json, &mut |item| read(item).map(|item| items.push(item)))?;
    Ok(items)
}

/// Visits each item of a list, or the one value that stands for a list.
#[inline(never)]
pub fn each<'a>(json: Json<'a>, visit: &mut dyn FnMut(Json<'a>) -> Read<()>) -> Read<()> {
    if !json.is_array() {
        return visit(json);
    }
    for (index, item) in json.items().enumerate() {
        visit(item).map_err(|problem| problem.at(index))?;
    }
    Ok(())
}

pub fn choice<T: Copy>(json: Json, choices: &[(&str, T)]) -> Read<T> {
    let text = json.text();
    let found = choices.iter().find(|(name, _)| *name == text).map(|&(_, value)| value);
    found.ok_or_else(|| Problem::one_of(&mut choices.iter().map(|&(name, _)| name)))
}

pub fn text(json: Json) -> Read<String> {
    if !json.is_string() {
        return Err(Problem::must_be("a string"));
    }
    short(&json.text()).map(String::from)
}

pub fn short(text: &str) -> Read<&str> {
    if text.len() > LONGEST_TEXT {
        Err(Problem::must_be("at most 256 bytes long"))
    } else {
        Ok(text)
    }
}

/// Text that may go into a header's value, or a line of a log.
pub fn line(json: Json) -> Read<String> {
    let text = text(json)?;
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        Ok(text)
    } else {
        Err(Problem::must_be("one line of printable ASCII"))
    }
}

pub fn header(json: Json) -> Read<String> {
    header_name(&text(json)?)
}

pub fn header_name(name: &str) -> Read<String> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    if !name.is_empty() && short(name)?.bytes().all(is_allowed) {
        Ok(name.to_ascii_lowercase())
    } else {
        Err(Problem::must_be("a header's name, such as \"x-api-key\""))
    }
}

pub fn flag(json: Json) -> Read<bool> {
    match json.raw {
        "true" => Ok(true),
        "false" => Ok(false),
        _ => Err(Problem::must_be("true or false")),
    }
}

pub fn positive(json: Json) -> Read<f64> {
    let number = json.raw.parse().ok().filter(|number| *number > 0.0 && *number <= 1e15);
    number.ok_or_else(|| Problem::must_be("a number above 0"))
}

pub fn count(json: Json) -> Read<u32> {
    let number = positive(json).ok().filter(|number| number.fract() == 0.0 && *number <= 1e6);
    let number = number.ok_or_else(|| Problem::must_be("a whole number from 1 to 1000000"))?;
    Ok(number as u32)
}
