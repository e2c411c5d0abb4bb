//! What one event means, in each dialect of model stream.
//!
//! Anything that is not known to be empty counts as content, so that content is never held back.

use crate::wire::Json;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// It belongs to no dialect in particular, and says nothing.
    Ping,
    /// It belongs to no dialect that we know.
    Foreign,
    Error,
    /// The mark that ends a stream, which is no content.
    End,
    Empty,
    Content,
    /// Content that completes the answer.
    Last,
    /// A bit for each choice, by its index, that goes on and that has its finish reason.
    Choices {
        has_content: bool,
        open: u64,
        finished: u64,
    },
}

/// The top-level members that tell events apart.
#[derive(Default)]
struct Members<'a> {
    kind: Json<'a>,
    error: Json<'a>,
    choices: Option<Json<'a>>,
    /// The text, block, part or item that the event brings.
    piece: Json<'a>,
    stop: Json<'a>,
    is_gemini: bool,
    is_error: bool,
}

#[inline(never)]
pub fn read(name: &str, data: &str) -> Event {
    let json = Json::new(data.trim_ascii_end(), 0);
    let mut found = Members::default();
    for member in json.members() {
        let value = member.json();
        match &*member.name {
            "type" => found.kind = value,
            "error" => found.error = value,
            "object" => found.is_error = value.raw == r#""error""#,
            "choices" | "candidates" => found.choices = Some(value),
            "delta" | "content_block" | "part" | "item" | "completion" => found.piece = value,
            "stop_reason" => found.stop = value,
            "usageMetadata" => found.is_gemini = true,
            "promptFeedback" => (found.is_gemini, found.stop) = (true, value.get("blockReason")),
            _ => {}
        }
    }
    let kind = found.kind.text();
    let content_if = |has_content| if has_content { Event::Content } else { Event::Empty };
    match if kind.is_empty() { name } else { &kind } {
        _ if found.is_error || is_error(found.error) => Event::Error,
        "error" | "response.failed" | "response.error" => Event::Error,
        _ if name == "error" => Event::Error,
        "ping" | "keepalive" | "keep-alive" | "keep_alive" | "heartbeat" => Event::Ping,
        _ if json.raw == "[DONE]" => Event::End,
        "message_stop" => Event::End,
        _ if json.is_blank() => Event::Ping,

        // Anthropic
        "message_start" | "content_block_stop" => Event::Empty,
        "content_block_start" | "content_block_delta" => {
            content_if(!has_only(found.piece, &["type"]))
        }
        "message_delta" if found.piece.get("stop_reason").is_blank() => Event::Empty,
        "message_delta" => Event::Last,
        "completion" if found.stop.is_blank() => content_if(!found.piece.is_blank()),
        "completion" => Event::Last,

        // OpenAI's Responses
        "response.created" | "response.queued" | "response.in_progress" => Event::Empty,
        "response.completed" | "response.incomplete" | "response.done" | "response.cancelled" => {
            Event::Last
        }
        "response.output_item.added" | "response.output_item.done" => {
            let item = found.piece;
            let is_text = matches!(&*item.get("type").text(), "message" | "reasoning");
            let has_parts = |name| item.get(name).items().any(|part| !has_only(part, &["type"]));
            content_if(!is_text || has_parts("content") || has_parts("summary"))
        }
        kind if kind.starts_with("response.") => {
            let is_piece = kind.ends_with(".delta")
                || kind.ends_with("_part.added")
                || kind.ends_with("_part.done");
            content_if(!is_piece || found.piece.raw.is_empty() || !has_only(found.piece, &["type"]))
        }

        // Chat and plain completions, and Gemini
        _ if found.is_gemini && !found.stop.is_blank() => Event::Last,
        _ => match found.choices {
            Some(choices) if choices.is_array() => read_choices(choices),
            _ if found.is_gemini => Event::Empty,
            _ => Event::Foreign,
        },
    }
}

fn read_choices(choices: Json) -> Event {
    let (mut has_content, mut open, mut finished) = (false, 0, 0);
    for choice in choices.items() {
        let (mut index, mut is_finished) = (0, false);
        for member in choice.members() {
            let value = member.json();
            match &*member.name {
                "index" => index = value.raw.parse().unwrap_or(0_u32),
                "error" if is_error(value) => return Event::Error,
                "finish_reason" if value.raw == r#""error""# => return Event::Error,
                "finish_reason" | "finishReason" => {
                    // Some servers write the word where they mean that there is none.
                    is_finished = !value.is_blank()
                        && !matches!(value.raw, r#""null""# | r#""FINISH_REASON_UNSPECIFIED""#);
                }
                "delta" | "message" | "text" => has_content |= !has_only(value, &["role"]),
                "content" => {
                    has_content |= value.is_string()
                        || value.get("parts").items().any(|part| !has_only(part, &["thought"]))
                }
                _ => {}
            }
        }
        *(if is_finished { &mut finished } else { &mut open }) |= 1 << index.min(u64::BITS - 1);
    }
    Event::Choices { has_content: has_content || finished != 0, open, finished }
}

/// Whether `json` is blank, or an object in which all but `labels` is.
#[inline(never)]
fn has_only(json: Json, labels: &[&str]) -> bool {
    json.is_blank()
        || (json.is_object()
            // The start of a long event may stop short of the text that it brings.
            && json.is_whole_object()
            && json.members().all(|member| labels.contains(&&*member.name) || member.json().is_blank()))
}

/// Whether the value of an `error` member is one. Some servers fill it with blanks when all is well.
#[inline(never)]
pub fn is_error(error: Json) -> bool {
    let says_something = |json: Json| !json.is_blank() && !matches!(json.raw, "false" | "0");
    if error.is_object() {
        error.members().any(|member| says_something(member.json()))
    } else {
        says_something(error)
    }
}
