//! What the body of a request to a model says: whether it can act, and what it will cost.

use super::Profile;
use super::format::{Inference, Words};
use super::operation::Operation;
use super::request::{Preview, Request};
use crate::key::Key;
use crate::wire::{Body, Field, Json, Syntax, quote};

/// A rough figure for English and for code. Limit headers correct it.
const BYTES_PER_TOKEN: f64 = 4.0;
/// The same for a whole prompt with a picture or two, which cost few tokens for their size.
const MEDIA_TOKENS: f64 = 2_000.0;
/// How much of each end of a body is searched for media.
const END: usize = 2 << 10;
/// How much of the start of a prompt tells it from others.
const PREFIX: usize = 256;

const OUTPUT_CAPS: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
/// Where a prompt starts, in the order in which servers lay it out for their caches.
const PROMPTS: [&str; 10] = [
    "prompt_cache_key",
    "cachedContent",
    "system",
    "instructions",
    "systemInstruction",
    "system_instruction",
    "messages",
    "contents",
    "input",
    "prompt",
];
/// Items that only point at something on the server.
const POINTERS: [&str; 2] = ["item_reference", "compaction"];

/// Adds the cost, the affinity and the state that a request's body shows.
#[inline(never)]
pub fn describe(operation: &mut Operation, request: &Request, counts_tokens: bool) {
    let profile = &*operation.profile;
    let json = |name: &str| request.field(name).as_ref().map(Field::json).unwrap_or_default();
    if counts_tokens {
        operation.demand.cost.input = input_tokens(profile, request);
        operation.demand.cost.output =
            OUTPUT_CAPS.iter().find_map(|name| json(name).number()).unwrap_or(0.0);
    }
    operation.affinity =
        PROMPTS.iter().map(|name| json(name)).find(|prompt| !prompt.is_blank()).map(|prompt| {
            // A conversation grows, but its first message stays.
            let first = prompt.items().next().unwrap_or(prompt).raw.as_bytes();
            Key::default().child(first.get(..PREFIX).unwrap_or(first))
        });
    operation.names_state |= request.whole().is_none_or(|body| names_state(profile, body));
}

fn input_tokens(profile: &Profile, request: &Request) -> f64 {
    let size = request.size as usize;
    let (start, end) = match request.body {
        Preview::Nothing => ("", ""),
        Preview::Ends { start, end } => (start, end),
        Preview::Fields(Body { object: Some(json), whole: true, .. }) => (json.raw, json.raw),
        Preview::Fields(body) if body.fields.iter().any(|field| field.syntax == Syntax::Opaque) => {
            return MEDIA_TOKENS;
        }
        Preview::Fields(_) => ("", ""),
    };
    let mark = profile.specs().find_map(|spec| spec.inference.as_ref()?.cache_mark.as_ref());
    let fresh = mark.and_then(|mark| uncached(mark, start, end, size)).unwrap_or(size);
    let tokens = fresh as f64 / BYTES_PER_TOKEN;
    let (start, end) = (start.as_bytes(), end.as_bytes());
    let ends = [
        start.get(..END).unwrap_or(start),
        end.get(end.len().saturating_sub(END)..).unwrap_or(end),
    ];
    if tokens > MEDIA_TOKENS && ends.into_iter().any(has_base64) { MEDIA_TOKENS } else { tokens }
}

/// How many bytes follow the last block that has `mark`. At the top level, that block is all of it.
fn uncached(mark: &str, start: &str, end: &str, size: usize) -> Option<usize> {
    let key = quote(mark);
    let after_block = |text: &str, length: usize| {
        let mut places = memchr::memmem::rfind_iter(text.as_bytes(), &key);
        let at = places.find(|at| {
            let value = text.get(at + key.len()..).unwrap_or_default();
            value.trim_start_matches([':', ' ']).starts_with('{')
        })?;
        // A block that runs on out of sight is the long part of the prompt.
        Some(Json::end_of_object(text, at).map_or(0, |end| length.saturating_sub(end)))
    };
    after_block(end, end.len()).or_else(|| after_block(start, size))
}

/// Whether `text` has a long run of base64, which neither prose nor code does.
fn has_base64(text: &[u8]) -> bool {
    text.chunks_exact(256).any(|run| {
        run.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/\\".contains(byte))
            && run.iter().any(u8::is_ascii_uppercase)
            && run.iter().any(u8::is_ascii_lowercase)
    })
}

#[inline(never)]
fn is_in(profile: &Profile, list: fn(&Inference) -> &Words, word: &str) -> bool {
    profile.specs().any(|spec| spec.inference.as_ref().is_some_and(|own| list(own).has(word)))
}

/// Whether every field, tool and item in `body` is known to do nothing but shape an answer.
#[inline(never)]
pub fn is_stateless(profile: &Profile, body: &Body) -> bool {
    // What follows a flaw in the JSON has not been read.
    let is_read = body.object.is_none_or(|object| {
        let end = body.fields.last().map_or(1, |field| field.span.end - object.at);
        object.raw.get(end..).is_some_and(|rest| rest.trim_ascii() == "}")
    });
    is_read
        && body.fields.iter().all(|field| {
            let value = field.json();
            match &*field.name {
                _ if field.syntax == Syntax::Opaque => true,
                "tools" => are_tools_stateless(profile, value),
                "input" => value.items().all(|item| is_item_stateless(profile, item)),
                // A prompt that is stored on the server has its tools there too.
                "prompt" => !value.get("id").is_set(),
                // An image's background is a colour.
                "background" => !field.is_true(),
                // A multipart form writes a list as `include[]`.
                name if is_in(profile, |own| &own.fields, name.trim_end_matches("[]")) => true,
                // Each server has sampling settings of its own, and a number can do no more than name a thing.
                name => {
                    value.is_blank()
                        || value.raw == "false"
                        || (is_number(value.raw) && !is_id(profile, name))
                }
            }
        })
}

fn is_number(text: &str) -> bool {
    crate::hint::number(text.trim_start_matches('-')).is_some()
}

fn is_id(profile: &Profile, name: &str) -> bool {
    name.ends_with("id") || name.ends_with("Id") || is_in(profile, |own| &own.state, name)
}

fn is_item_stateless(profile: &Profile, item: Json) -> bool {
    let kind = item.get("type");
    (!kind.is_set() || is_in(profile, |own| &own.items, &kind.text()))
        && are_tools_stateless(profile, item.get("tools"))
}

fn are_tools_stateless(profile: &Profile, tools: Json) -> bool {
    let is_allowed = |name: &str| is_in(profile, |own| &own.tools, name);
    let is_stateless = |tool: Json| {
        let (kind, place) = (tool.get("type"), tool.get("environment"));
        if kind.is_set() {
            // A tool with an environment runs there, and not in the caller's own process.
            is_allowed(&kind.text())
                && !tool.get("container").is_set()
                && (place.is_blank() || place.get("type").text() == "local")
        } else {
            tool.members().all(|member| member.raw == "null" || is_allowed(&member.name))
        }
    };
    // A namespace holds further tools, but no further namespaces.
    let is_all_stateless =
        |tool: Json| is_stateless(tool) && tool.get("tools").items().all(is_stateless);
    tools.is_blank() || (tools.is_array() && tools.items().all(is_all_stateless))
}

fn names_state(profile: &Profile, body: &Body) -> bool {
    body.fields.iter().any(|field| {
        let value = field.json();
        match &*field.name {
            "prompt" => value.get("id").is_set(),
            "input" if value.items().any(|item| POINTERS.contains(&&*item.get("type").text())) => {
                true
            }
            name if !value.is_blank() && is_in(profile, |own| &own.state, name) => true,
            _ => (value.is_array() || value.is_object()) && has_reference(profile, value.raw),
        }
    })
}

/// Whether some member, at any depth, is a reference. In a schema, one of that name is an object.
fn has_reference(profile: &Profile, json: &str) -> bool {
    memchr::memchr_iter(b':', json.as_bytes()).any(|at| {
        let Some((before, after)) = json.split_at_checked(at) else { return false };
        let Some(before) = before.strip_suffix('"') else { return false };
        let name = before.rsplit('"').next().unwrap_or_default();
        let value = after.get(1..).unwrap_or_default().trim_ascii_start();
        value.starts_with(['"', '[']) && is_in(profile, |own| &own.references, name)
    })
}
