//! The little of a profile that is needed before any request turns out to be its own.

use super::glob::Glob;
use super::read::{self, Object, Problem, Read};
use super::route::Conditions;
use super::spec::Spec;
use crate::Value;
use crate::wire::{Head, Json, is_digits};

#[derive(Debug, Default)]
pub struct Outline {
    pub extends: Option<String>,
    /// Whether it exists only to be extended.
    pub is_abstract: bool,
    pub section: Option<&'static str>,
    pub is_model: Option<bool>,
    pub retry: Vec<(String, Value)>,
    pub hosts: Vec<Host>,
    pub signs: Vec<Sign>,
}

impl Outline {
    pub fn read(json: Json) -> Read<Self> {
        const SECTIONS: &[(&str, &str)] = &[("providers", "providers"), ("channels", "channels")];
        let object = Object::new(json, Spec::KEYS)?;
        Ok(Self {
            is_abstract: object.get("abstract", read::flag)?.unwrap_or(false),
            section: object.choice("section", SECTIONS)?,
            is_model: object.get("servesModels", read::flag)?,
            extends: object.get("extends", read::text)?,
            retry: object.map("retry", |key, json| Ok((key.into(), value(json))))?,
            hosts: object.list("hosts", Host::read)?,
            signs: object.list("recognise", Sign::read)?,
        })
    }
}

fn value(json: Json) -> Value {
    match json.raw.parse() {
        Ok(number) => Value::Number(number),
        _ if json.is_string() => Value::Text(json.text().into()),
        _ if json.raw == "null" => Value::Null,
        _ => Value::Other,
    }
}

#[derive(Debug)]
pub struct Host {
    name: Glob,
    port: Option<String>,
}

impl Host {
    fn read(json: Json) -> Read<Self> {
        let text = read::text(json)?;
        let (name, port) = crate::wire::split_port(&text);
        let is_address = name.starts_with('[') && name.ends_with(']');
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.*".contains(&byte);
        if name.is_empty()
            || !(is_address || name.bytes().all(is_allowed))
            || !port.is_none_or(is_digits)
        {
            return Err(Problem::must_be(
                "a host with no scheme or path, such as \"api.example\", \"*.example\" or \"[::1]:8080\"",
            ));
        }
        Ok(Self {
            name: Glob::new(name.trim_end_matches('.').as_bytes()),
            port: port.map(String::from),
        })
    }

    #[inline]
    pub fn serves(&self, head: &Head) -> bool {
        self.name.matches(head.host) && self.port.as_ref().is_none_or(|port| port == head.port)
    }
}

/// An entry of `recognise`: a look that only this API's requests have.
#[derive(Debug)]
pub struct Sign {
    /// Empty for any host.
    pub hosts: Vec<Host>,
    pub when: Conditions,
}

impl Sign {
    pub const KEYS: &[&str] = &["hosts", "match", "headers", "fields", "uploads"];

    fn read(json: Json) -> Read<Self> {
        let object = Object::new(json, Self::KEYS)?;
        Ok(Self { hosts: object.list("hosts", Host::read)?, when: Conditions::read(&object)? })
    }
}
