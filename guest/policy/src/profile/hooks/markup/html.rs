//! Telegram's HTML as plain text. Only its own tags go: `Vec<String>` and `1 < 2` stay.

use super::{Links, ahead};

const TAGS: [&str; 17] = [
    "a",
    "b",
    "strong",
    "i",
    "em",
    "u",
    "ins",
    "s",
    "strike",
    "del",
    "span",
    "code",
    "pre",
    "blockquote",
    "tg-spoiler",
    "tg-emoji",
    "tg-time",
];

pub fn strip(html: &str, links: Links) -> String {
    let mut plain = String::with_capacity(html.len());
    let mut link: Option<(usize, String)> = None;
    let mut rest = html;
    let closed = capitalised_end_tags(html);
    while let Some((text, markup)) = rest.split_once('<') {
        decode(text, &mut plain);
        // `Box<S>` and `Vec<Span>` are types, unless the text has such an end tag.
        let is_type = |tag: &Tag| {
            text.ends_with(|c: char| c.is_ascii_alphanumeric() || c == ':')
                && markup.starts_with(|c: char| c.is_ascii_uppercase())
                && tag.length == tag.name.len() + 1
                && !closed.contains(&tag.name)
        };
        let Some(tag) = Tag::parse(ahead(markup)).filter(|tag| !is_type(tag)) else {
            plain.push('<');
            rest = markup;
            continue;
        };
        if tag.name == "a" {
            if let Some((start, target)) = link.take() {
                links.close(&mut plain, start, &target);
            }
            link = tag.href.map(|href| {
                let mut target = String::new();
                decode(href, &mut target);
                (plain.len(), target)
            });
        }
        rest = markup.get(tag.length..).unwrap_or_default();
    }
    decode(rest, &mut plain);
    if let Some((start, target)) = link {
        links.close(&mut plain, start, &target);
    }
    plain
}

fn capitalised_end_tags(html: &str) -> Vec<&'static str> {
    let ends = html.split('<').filter_map(|tag| tag.strip_prefix('/'));
    let capitalised = ends.filter(|name| name.starts_with(|c: char| c.is_ascii_uppercase()));
    let is_closed =
        |tag: &&str| capitalised.clone().any(|end| word(end).0.eq_ignore_ascii_case(tag));
    TAGS.into_iter().filter(is_closed).collect()
}

struct Tag<'a> {
    /// In lower case.
    name: &'static str,
    href: Option<&'a str>,
    /// From after the `<` to after the `>`.
    length: usize,
}

impl<'a> Tag<'a> {
    /// Reads what follows a `<`. In `a <b and c> d` the words are content, so it is no tag.
    fn parse(text: &'a str) -> Option<Self> {
        let (name, mut rest) = word(text.strip_prefix('/').unwrap_or(text));
        let name = TAGS.into_iter().find(|tag| tag.eq_ignore_ascii_case(name))?;
        let mut href = None;
        loop {
            rest = rest.trim_start();
            if let Some(after) = rest.strip_prefix('>') {
                return Some(Self { name, href, length: text.len() - after.len() });
            }
            let (attribute, after) = word(rest);
            let attribute = attribute.to_ascii_lowercase();
            let is_known = ["href", "class", "emoji-id", "expandable", "unix", "format"]
                .contains(&&*attribute);
            let value;
            (value, rest) = match after.trim_start().strip_prefix('=').map(str::trim_start) {
                Some(quoted) if quoted.starts_with(['"', '\'']) && !attribute.is_empty() => {
                    let (mark, inside) = quoted.split_at_checked(1)?;
                    inside.split_once(mark)?
                }
                Some(bare) if is_known => bare.split_at_checked(bare.find([' ', '>'])?)?,
                None if attribute == "expandable" => ("", after),
                _ => return None,
            };
            href = href.or((attribute == "href").then_some(value));
        }
    }
}

fn word(text: &str) -> (&str, &str) {
    crate::wire::split_while(text, |c| c.is_ascii_alphanumeric() || c == '-')
}

fn decode(mut text: &str, plain: &mut String) {
    while let Some((before, after)) = text.split_once('&') {
        plain.push_str(before);
        let (character, rest) = entity(after).unwrap_or(('&', after));
        plain.push(character);
        text = rest;
    }
    plain.push_str(text);
}

/// The entity that follows a `&`, and what is left.
fn entity(text: &str) -> Option<(char, &str)> {
    let (name, rest) = word(text.strip_prefix('#').unwrap_or(text));
    let character = match (text.starts_with('#'), name) {
        (false, "lt") => '<',
        (false, "gt") => '>',
        (false, "amp") => '&',
        (false, "quot") => '"',
        (false, _) => return None,
        (true, _) => {
            let (digits, radix) =
                name.strip_prefix(['x', 'X']).map_or((name, 10), |digits| (digits, 16));
            char::from_u32(u32::from_str_radix(digits, radix).ok()?).filter(|&c| c != '\0')?
        }
    };
    // The semicolon is optional, but in `?a=1&lt=2` the name is a parameter's.
    (!rest.starts_with('=')).then(|| (character, rest.strip_prefix(';').unwrap_or(rest)))
}
