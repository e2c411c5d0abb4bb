//! The little of a profile that is needed before any request turns out to be its own.

use super::glob::Glob;
use super::read::{self, Node, is_made_of};
use super::route::Conditions;
use super::spec::Spec;
use crate::Value;
use crate::wire::{Head, is_digits, split_port};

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
    pub fn read(node: &Node) -> Self {
        const SECTIONS: &[(&str, &str)] = &[("providers", "providers"), ("channels", "channels")];
        let object = node.object(Spec::KEYS);
        Self {
            is_abstract: object.get("abstract", read::flag).unwrap_or(false),
            section: object.choice("section", SECTIONS),
            is_model: object.get("servesModels", read::flag),
            extends: object.get("extends", read::text),
            retry: object.map("retry", |key, node| (key.into(), node.json.into())),
            hosts: object.list("hosts", &Host::read),
            signs: object.list("recognise", &Sign::read),
        }
    }
}

#[derive(Debug)]
pub struct Host {
    name: Glob,
    port: Option<String>,
}

impl Host {
    fn read(node: &Node) -> Self {
        let text = read::text(node);
        let (name, port) = split_port(&text);
        let is_address = name.starts_with('[') && name.ends_with(']');
        node.must_be(
            "a host with no scheme or path, such as \"api.example\", \"*.example\" or \"[::1]:8080\"",
            !name.is_empty() && (is_address || is_made_of(name, "-_.*")) && port.is_none_or(is_digits),
        );
        Self {
            name: Glob::new(name.trim_end_matches('.').as_bytes()),
            port: port.map(String::from),
        }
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

    fn read(node: &Node) -> Self {
        let object = node.object(Self::KEYS);
        Self { hosts: object.list("hosts", &Host::read), when: Conditions::read(&object) }
    }
}
