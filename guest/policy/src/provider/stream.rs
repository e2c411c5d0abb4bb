//! The start of a model's event stream, where an overloaded provider puts its error.
//!
//! Until the first content, nothing has reached the caller and the request can
//! still be retried. Anything that is not known to be empty counts as content.

use super::{Kind, Verdict};
use crate::Reason;
use crate::wire::{Json, cut};

pub enum Preamble<'a> {
    Unfinished,
    Content,
    Error(Json<'a>),
}

pub fn preamble(stream: &str) -> Preamble<'_> {
    let mut event = "";
    let lines = stream
        .trim_start_matches('\u{feff}')
        .split_inclusive('\n')
        .filter_map(|line| line.strip_suffix('\n'));
    for line in lines {
        match cut(line.trim_end(), b':') {
            ("event", name) => event = name.trim(),
            ("data", data) => match read(event, Json::new(data, 0)) {
                Preamble::Unfinished => event = "",
                decided => return decided,
            },
            ("" | "id" | "retry", _) => {}
            _ => return Preamble::Content,
        }
    }
    Preamble::Unfinished
}

fn read<'a>(event: &str, data: Json<'a>) -> Preamble<'a> {
    let is_blank = |json: Json| matches!(json.raw, "" | "null" | r#""""# | "[]" | "{}");
    let has_only = |object: Json, name: &str| {
        object.members().all(|member| member.name == name || is_blank(member.json()))
    };
    let error = data.get("error");
    let kind = data.get("type").text();
    let is_empty = match if kind.is_empty() { event } else { &kind } {
        _ if error.is_set() => return Preamble::Error(error),
        "error" => return Preamble::Error(data),
        "response.failed" => return Preamble::Error(data.get("response").get("error")),
        "ping"
        | "keepalive"
        | "message_start"
        | "response.created"
        | "response.queued"
        | "response.in_progress" => true,
        "content_block_start" => has_only(data.get("content_block"), "type"),
        "response.content_part.added" => has_only(data.get("part"), "type"),
        "response.output_item.added" => {
            let item = data.get("item");
            item.get("type").text() == "message" && is_blank(item.get("content"))
        }
        // A chat completion opens with a chunk that gives only the role.
        "" if data.get("choices").raw.starts_with('[') => {
            data.get("choices").items().all(|choice| {
                let delta = choice.get("delta");
                delta.is_object()
                    && is_blank(choice.get("finish_reason"))
                    && has_only(delta, "role")
            })
        }
        _ => false,
    };
    if is_empty { Preamble::Unfinished } else { Preamble::Content }
}

/// What an error inside a stream means. The request was accepted, so it may have been processed.
pub fn judge(error: Json) -> Verdict {
    let (kind, code) = (error.get("type").text(), error.get("code").text());
    let says = |words: &[&str]| words.iter().any(|word| kind.contains(word) || code.contains(word));
    let is_client_status = code.len() == 3 && code.starts_with('4') && code != "408";
    if says(&["rate_limit", "429"]) {
        Verdict::new(Kind::Doubtful, Reason::Throttled)
    } else if is_client_status
        || says(&[
            "invalid",
            "authentication",
            "permission",
            "not_found",
            "too_large",
            "context_length",
            "policy",
            "filter",
        ])
    {
        Verdict::new(Kind::Permanent, Reason::Refused)
    } else {
        Verdict::new(Kind::Doubtful, Reason::StreamError)
    }
}
