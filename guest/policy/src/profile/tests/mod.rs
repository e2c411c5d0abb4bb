//! Tables of requests and responses, and what the profiles make of them.

mod format;
mod inference;
mod requests;
mod responses;
mod scopes;
mod streams;

use super::{Effect, Operation, Preview, Profiles, Response, Verdict};
use crate::wire::{Body, Head, Headers};
use crate::{Flow, Millis};

/// Fri, 01 Jan 2027 00:00:00 GMT.
const NOW: Millis = 1_798_761_600_000.0;

const TELEGRAM: &str = "POST https://api.telegram.org/bot1:FAKESECRET";
const DISCORD: &str = "https://discord.com/api/v10";
const CHAT: &str = r#"{"model":"m","messages":[{"role":"user","content":"hi"}]}"#;

/// Splits `line; header: value; header: value => body`.
fn split(message: &str) -> (&str, String, &str) {
    let (head, body) = message.split_once(" => ").unwrap_or((message, ""));
    let (line, headers) = head.split_once("; ").unwrap_or((head, ""));
    (line, headers.replace("; ", "\n"), body)
}

fn describe_with(profiles: &Profiles, request: &str, preview: Option<Preview>) -> Operation {
    let (line, headers, text) = split(request);
    let (method, url) = line.split_once(' ').unwrap();
    let body = Body::from_text(text, true);
    let preview = preview.unwrap_or(Preview::Fields(&body));
    profiles.describe(None, &Head::parse(method, url, &headers), &preview, text.len() as u32, None)
}

fn describe(request: &str) -> Operation {
    describe_with(&Profiles::default(), request, None)
}

fn with_response<T>(response: &str, read: impl FnOnce(&Response) -> T) -> T {
    let (status, headers, body) = split(response);
    let (status, headers) = (status.parse().unwrap(), &Headers::parse(&headers));
    read(&Response { status, headers, body, flow: Flow::Ended, now: NOW })
}

fn judge(operation: &Operation, response: &str) -> Verdict {
    with_response(response, |response| operation.judge(response, &operation.limits(response)))
}

/// Such as `Unprocessed throttled 2000 Group`. The usual reach and a missing hint are left out.
fn summary(verdict: &Verdict) -> String {
    let mut text = format!("{:?} {}", verdict.kind, verdict.reason.name());
    if let Some(hint) = verdict.hint {
        text += &format!(" {}", hint.wait);
    }
    if verdict.reach != crate::traffic::Reach::Resource {
        text += &format!(" {:?}", verdict.reach);
    }
    if verdict.vetoed { text + " vetoed" } else { text }
}

fn own(json: &str) -> Profiles {
    Profiles::new(&[("billing".into(), json.into())]).unwrap()
}

/// Checks every row before it fails, so that one run shows all that are wrong.
#[derive(Default)]
struct Table(Vec<String>);

impl Table {
    fn check<T: PartialEq + std::fmt::Debug>(&mut self, row: &str, found: T, wanted: T) {
        if found != wanted {
            self.0.push(format!("{row}\n    gave {found:?}, not {wanted:?}"));
        }
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        assert!(self.0.is_empty() || std::thread::panicking(), "\n{}", self.0.join("\n"));
    }
}

fn effect(operation: &Operation) -> &'static str {
    match operation.effect {
        Effect::None => "none",
        Effect::Idempotent => "idempotent",
        Effect::Deduplicated { .. } => "deduplicated",
        Effect::Creates => "creates",
    }
}
