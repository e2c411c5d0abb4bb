//! What the model providers have in common.

use super::stream::{self, Preamble};
use super::{Effect, Kind, Operation, Response, Rules, Verdict, baseline, credential};
use crate::hint::Hint;
use crate::traffic::{Pool, Reading, Regime, Slope};
use crate::wire::{Body, Field, Head, Json, is_digits};
use crate::{Flow, Millis, Reason};

/// OpenAI's and Anthropic's SDKs put this on every request.
pub const SDK_HEADER: &str = "x-stainless-retry-count";

const REGIME: Regime =
    Regime { lane_ramp: Some(Slope::COLD), pool: Pool::Free, lane_health: true, ..Regime::PLAIN };

/// The names under which a request caps its output.
const OUTPUT_CAPS: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];

/// Fields that make inference leave something behind, or act on the world.
const STATEFUL: [&str; 3] = ["conversation", "mcp_servers", "container"];

/// What sets one model provider apart.
pub trait Vendor {
    fn hosts(&self, head: &Head) -> bool;

    fn resembles(&self, head: &Head) -> bool;

    /// Whether a POST to this path only computes an answer.
    fn is_inference(&self, path: &str) -> bool;

    /// The model, where the path names it.
    fn model_in<'a>(&self, _path: &'a str) -> Option<&'a str> {
        None
    }

    /// The verdict on an `error` that no wait will cure, whatever its status says.
    fn permanent(&self, error: Json) -> Option<Verdict>;

    fn hint(&self, _error: Json) -> Option<Hint> {
        None
    }

    fn limits(&self, _: &Response) -> Vec<Reading> {
        Vec::new()
    }

    fn error_body(&self, status: u16, message: &str, wait: Option<Millis>) -> String;
}

pub struct Model<V>(pub V);

impl<V: Vendor> Rules for Model<V> {
    fn hosts(&self, head: &Head) -> bool {
        self.0.hosts(head)
    }

    fn resembles(&self, head: &Head) -> bool {
        self.0.resembles(head)
    }

    fn operation(&self, head: &Head) -> Operation {
        let mut operation = Operation::by_verb(head, credential(head), &REGIME);
        let path = head.path.trim_end_matches('/');
        let route = template(head);
        // Inference counts as creating something until its body shows otherwise.
        operation.needs_body = head.is(&["POST"]) && self.0.is_inference(path);
        if head.is(&["POST"]) && path.ends_with("/cancel") {
            operation.effect = Effect::Idempotent;
        }
        let model = self.0.model_in(path);
        operation.path.lane = operation.path.account.child(model.unwrap_or(&route));
        operation.names_model = model.is_some();
        operation.route = Some(route);
        operation
    }

    fn read_body(&self, operation: &mut Operation, body: &Body) {
        let member = |name: &str| body.field(name).map(Field::json).unwrap_or_default();
        learn(operation, member);
        let uses_mcp = member("tools").items().any(|tool| {
            tool.get("type").text().starts_with("mcp")
                || tool.get("mcpServers").is_set()
                || tool.get("mcp_servers").is_set()
        });
        let is_stateful =
            STATEFUL.iter().any(|name| !matches!(member(name).raw, "" | "null" | "false" | "[]"));
        // An image's `background` is a colour.
        let is_background = body.field("background").is_some_and(Field::is_true);
        if body.whole && !uses_mcp && !is_stateful && !is_background {
            operation.effect = Effect::None;
        }
    }

    fn read_ends(&self, operation: &mut Operation, start: &str, end: &str) -> bool {
        operation.has_media = [start, end].into_iter().any(has_base64);
        let start = Json::new(start, 0);
        let member = |name: &str| {
            Some(start.get(name))
                .filter(|json| json.is_set())
                .unwrap_or_else(|| Json::get_from_tail(end, name))
        };
        learn(operation, member);
        operation.names_model || member("model").is_set()
    }

    fn inspects(&self, _: &Operation, response: &Response) -> bool {
        response.status >= 400 || is_stream(response)
    }

    fn has_seen_enough(&self, response: &Response) -> bool {
        is_stream(response) && !matches!(stream::preamble(response.body), Preamble::Unfinished)
    }

    fn classify(
        &self,
        operation: &Operation,
        response: &Response,
        hint: Option<Hint>,
    ) -> Option<Verdict> {
        let error = error(response);
        if is_stream(response) {
            return match stream::preamble(response.body) {
                Preamble::Error(_) => {
                    Some(self.0.permanent(error).unwrap_or_else(|| stream::judge(error)))
                }
                Preamble::Unfinished if response.flow == Flow::Broken => {
                    Some(Verdict::new(Kind::Doubtful, Reason::Reset))
                }
                Preamble::Unfinished | Preamble::Content => None,
            };
        }
        if response.status < 400 {
            return None;
        }
        if let Some(verdict) = self.0.permanent(error) {
            return Some(verdict);
        }
        let verdict = match response.status {
            409 => Verdict::new(Kind::Doubtful, Reason::Conflict),
            _ => baseline::classify(operation, response, hint),
        };
        Some(match (response.headers.get("x-should-retry"), verdict.kind) {
            (Some("false"), _) => Verdict { vetoed: true, ..verdict },
            // The header says that a retry may work, not that this attempt did nothing.
            (Some("true"), Kind::Permanent) => Verdict { kind: Kind::Doubtful, ..verdict },
            _ => verdict,
        })
    }

    fn body_hint(&self, response: &Response) -> Option<Hint> {
        self.0.hint(error(response))
    }

    fn message<'a>(&self, response: &Response<'a>) -> Json<'a> {
        error(response).get("message")
    }

    fn limits(&self, response: &Response) -> Vec<Reading> {
        self.0.limits(response)
    }

    fn error_body(&self, status: u16, message: &str, wait: Option<Millis>) -> String {
        self.0.error_body(status, message, wait)
    }
}

/// Takes the model and the output cap from a request's top-level members.
fn learn<'a>(operation: &mut Operation, member: impl Fn(&str) -> Json<'a>) {
    let model = member("model");
    if model.is_set() && !operation.names_model {
        operation.path.lane = operation.path.account.child(&*model.text());
    }
    operation.path.cost.output =
        OUTPUT_CAPS.iter().find_map(|name| member(name).number()).unwrap_or(0.0);
}

/// Whether `text` has a long run of base64, which neither prose nor code does.
fn has_base64(text: &str) -> bool {
    text.as_bytes().chunks_exact(256).any(|run| {
        run.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/\\".contains(byte))
            && run.iter().any(u8::is_ascii_uppercase)
            && run.iter().any(u8::is_ascii_lowercase)
    })
}

fn is_stream(response: &Response) -> bool {
    response.status == 200 && response.headers.says("content-type", "text/event-stream")
}

/// The error object in a body, in a body that is a list of one, or in a stream's preamble.
fn error<'a>(response: &Response<'a>) -> Json<'a> {
    if is_stream(response) {
        return match stream::preamble(response.body) {
            Preamble::Error(error) => error,
            Preamble::Unfinished | Preamble::Content => Json::default(),
        };
    }
    let json = response.json();
    json.items().next().unwrap_or(json).get("error")
}

/// Keeps the words of a path, and hides the ids and names in it.
fn template(head: &Head) -> String {
    let is_word = |text: &str| {
        text.len() <= 24 && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
    };
    let is_version = |text: &str| {
        text.strip_prefix('v')
            .is_some_and(|rest| is_digits(rest.trim_end_matches(|c: char| c.is_ascii_lowercase())))
    };
    let mut route = String::with_capacity(48);
    route.extend([head.method, " "]);
    let mut previous = "";
    // What comes before the version is a gateway's business, and may be its secret.
    let start = head.segments().position(is_version).unwrap_or(0);
    for segment in head.segments().skip(start) {
        let (name, action) = segment.split_once(':').unwrap_or((segment, ""));
        let is_named = matches!(previous, "models" | "deployments" | "projects");
        route.extend([
            "/",
            if !is_named && (is_word(name) || is_version(name)) { name } else { "{id}" },
        ]);
        if !action.is_empty()
            && action.len() <= 24
            && action.bytes().all(|byte| byte.is_ascii_alphabetic())
        {
            route.extend([":", action]);
        }
        previous = name;
    }
    route
}
