//! A profile's JSON, laid out for people or for the wire.

use crate::wire::{Json, quote};

const WIDTH: usize = 110;
/// Nothing in a profile is nested this deep, but for the bodies of our own replies.
const DEEPEST: usize = 12;

/// With no space outside its strings.
pub fn compact(json: Json) -> String {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let mut text = json.raw.to_owned();
    text.retain(|c| {
        is_quoted ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        is_quoted || !c.is_ascii_whitespace()
    });
    text
}

/// JSON5, in which whatever fits on a line stays on one.
#[inline(never)]
pub fn pretty(json: Json) -> String {
    let mut text = String::new();
    write(&mut text, json, 0, true);
    text + "\n"
}

fn write(text: &mut String, json: Json, depth: usize, may_break: bool) {
    if depth > DEEPEST || json.is_blank() || !(json.is_object() || json.is_array()) {
        return text.push_str(json.raw);
    }
    if may_break {
        let start = text.len();
        write(text, json, depth, false);
        if text.rsplit('\n').next().is_some_and(|line| line.len() < WIDTH) {
            return;
        }
        text.truncate(start);
    }
    let (open, padding, close) = if json.is_object() { ('{', " ", '}') } else { ('[', "", ']') };
    let gap = |depth, flat: &str| {
        if may_break { ["\n", &"  ".repeat(depth)].concat() } else { flat.into() }
    };
    text.push(open);
    let members = json.members().map(|member| (Some(member.name.clone()), member.json()));
    for (index, (name, value)) in members.chain(json.items().map(|item| (None, item))).enumerate() {
        text.push_str(if index == 0 { "" } else { "," });
        text.push_str(&gap(depth + 1, if index == 0 { padding } else { " " }));
        if let Some(name) = name {
            let is_bare = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphabetic());
            text.push_str(&if is_bare { name.into_owned() } else { quote(&name) });
            text.push_str(": ");
        }
        write(text, value, depth + 1, may_break);
    }
    text.push_str(&gap(depth, padding));
    text.push(close);
}
