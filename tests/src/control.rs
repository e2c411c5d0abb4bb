//! An HTTP API over the fakes, the cases and the scenarios, for hosts in other languages.
//!
//! `docs/testing.md` lists its routes. Such a host only replays requests: what is
//! expected, and how it is scored, is written once, here.

use std::collections::HashMap;
use std::convert::Infallible;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::future::try_join_all;
use futures_util::stream;
use http::{HeaderMap, Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use parking_lot::Mutex;
use reprise_cli::case::{Case, Clock, Reply, Script, Seen};
use reprise_cli::report::event_json;
use reprise_cli::request::text_of;
use reprise_host::{Body, BoxError};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::SECRET;
use crate::scenario::{self, Scenario};
use crate::score::Timed;
use crate::socket::{Handler, Server, handler};
use crate::stage::{self, Plan, Stage};
use crate::world::World;

/// The seed behind `/cases/{index}/events`, and the time on its clock.
const SEED: [u64; 2] = [7, 11];
const EPOCH_MS: u64 = 1_800_000_000_000;

enum Run {
    Script(Script, Option<Box<Case>>),
    World(World, Option<Box<Scenario>>),
    Sink,
}

#[derive(Default)]
struct Control {
    last_id: AtomicUsize,
    runs: Mutex<HashMap<usize, (Vec<Server>, Run)>>,
}

#[derive(Deserialize)]
struct Outcomes {
    results: Vec<Timed>,
    output: Option<String>,
    client: Option<String>,
    /// What a stub transport was given, if the run was played on a virtual clock.
    requests: Option<Vec<Sent>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Sent {
    at_ms: f64,
    method: String,
    url: String,
    headers: HashMap<String, String>,
    body_base64: String,
}

impl Sent {
    async fn seen(self) -> Result<Seen> {
        let request = Request::builder().method(&*self.method).uri(self.url);
        let request =
            self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let request = request.body(BASE64_STANDARD.decode(self.body_base64)?.into())?;
        let seen = Seen::read(request).await.map_err(anyhow::Error::from_boxed)?;
        Ok(Seen { at_ms: self.at_ms, ..seen })
    }
}

/// Serves the API.
pub fn serve() -> Server {
    let control = Arc::new(Control::default());
    Server::start(handler(move |request| {
        let control = control.clone();
        async move {
            let (status, body) = match control.route(Seen::read(request).await?).await {
                Ok(body) => (200, body),
                Err(error) => (400, json!({ "error": format!("{error:#}") })),
            };
            Ok(Response::builder()
                .status(status)
                .header("content-type", "application/json")
                .body(body.to_string().into())?)
        }
    }))
}

impl Control {
    async fn route(&self, seen: Seen) -> Result<Value> {
        let plan =
            |index: &str| stage::plans().get(index.parse::<usize>()?).context("no such case");
        let segments: Vec<_> = seen.path.split('/').skip(1).collect();
        Ok(match (seen.method.as_str(), segments.as_slice()) {
            ("GET", ["cases"]) => list_cases(seen.text("clock")),
            ("POST", ["cases", index]) => self.start_case(plan(index)?).await?,
            ("GET", ["cases", index, "events"]) => events(plan(index)?),
            ("GET", ["scenarios"]) => {
                let describe = |Scenario { name, provider, headline, .. }| json!({ "name": name, "provider": provider, "headline": headline });
                scenario::all(0).into_iter().map(describe).collect()
            }
            ("POST", ["scenarios", name]) => {
                let seed = seen.text("seed").map_or(Ok(1), |seed| seed.parse())?;
                self.start_scenario(scenario::named(name, seed).context("no such scenario")?)
                    .await?
            }
            ("POST", ["script"]) => {
                let replies: Vec<Reply> =
                    serde_json::from_str(&seen.text("replies").context("no replies")?)?;
                let (server, script) = Server::script(&replies);
                self.keep(vec![server], Run::Script(script, None))
            }
            ("POST", ["world"]) => {
                let world = World::new(serde_json::from_value(seen.fields.into())?);
                self.keep(vec![Server::world(&world)], Run::World(world, None))
            }
            ("POST", ["sink"]) => self.keep(vec![Server::start(sink())], Run::Sink),
            ("DELETE", ["runs", id]) => self.runs.lock().remove(&id.parse()?).is_some().into(),
            ("GET", ["runs", id]) => self.with_run(id, |run| Ok(run.ledger()))?,
            ("POST", ["runs", id, "check"]) => {
                let mut outcomes: Outcomes = serde_json::from_slice(&seen.body)?;
                let stubbed = match outcomes.requests.take() {
                    Some(sent) => Some(try_join_all(sent.into_iter().map(Sent::seen)).await?),
                    None => None,
                };
                self.with_run(id, |run| run.check(outcomes, stubbed))?
            }
            _ => bail!("no such route"),
        })
    }

    fn with_run(&self, id: &str, read: impl FnOnce(&Run) -> Result<Value>) -> Result<Value> {
        read(&self.runs.lock().get(&id.parse()?).context("no such run")?.1)
    }

    fn keep(&self, servers: Vec<Server>, run: Run) -> Value {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let started = json!({ "id": id, "url": servers[0].url });
        self.runs.lock().insert(id, (servers, run));
        started
    }

    async fn start_case(&self, plan: &Plan) -> Result<Value> {
        let (stage, mut calls) = (plan.stage(), Vec::new());
        for (at_ms, request) in stage.requests() {
            calls.push(describe(request, json!({ "atMs": at_ms })).await?);
        }
        let Stage { case, script, servers } = stage;
        let config = case.config.as_ref().map(|config| config.get());
        let replies: Vec<_> = case.replies.iter().map(describe_reply).collect();
        let run = json!({
            "provider": case.provider, "config": config, "env": case.env,
            "replies": replies, "calls": calls, "clock": clock_name(plan),
        });
        Ok(merge(self.keep(servers, Run::Script(script, Some(case.into()))), run))
    }

    async fn start_scenario(&self, scenario: Scenario) -> Result<Value> {
        let world = World::new(scenario.world.clone());
        let server = Server::world(&world);
        let mut calls = Vec::new();
        for call in &scenario.calls {
            let about = json!({ "atMs": call.at_ms, "chat": call.chat, "text": call.text });
            calls.push(describe(call.request(scenario.provider, &server.url), about).await?);
        }
        let run = json!({ "provider": scenario.provider, "config": null, "env": {}, "replies": [], "calls": calls });
        Ok(merge(self.keep(vec![server], Run::World(world, Some(scenario.into()))), run))
    }
}

impl Run {
    fn ledger(&self) -> Value {
        let entry = |seen: &Seen, status: Option<u16>| {
            let mut hasher = DefaultHasher::new();
            seen.body.hash(&mut hasher);
            json!({
                "atMs": seen.at_ms, "method": seen.method, "path": seen.path, "headers": headers(&seen.headers), "fields": seen.fields,
                "bodySize": seen.body.len(), "bodyHash": format!("{:016x}", hasher.finish()), "status": status,
            })
        };
        let (requests, delivered): (Vec<_>, _) = match self {
            Self::Script(script, _) => {
                (script.seen().iter().map(|seen| entry(seen, None)).collect(), Vec::new())
            }
            Self::World(world, _) => {
                let ledger = world.ledger();
                (
                    ledger
                        .requests
                        .iter()
                        .map(|attempt| entry(&attempt.seen, attempt.status))
                        .collect(),
                    ledger.delivered,
                )
            }
            Self::Sink => Default::default(),
        };
        json!({ "requests": requests, "delivered": delivered })
    }

    fn check(&self, outcomes: Outcomes, stubbed: Option<Vec<Seen>>) -> Result<Value> {
        let Outcomes { results, output, client, .. } = outcomes;
        let (mut problems, rest) = match self {
            Self::Script(script, Some(case)) => {
                // A first-try success has no header to take its reason from.
                let reports = results.into_iter().map(|Timed { mut report, .. }| {
                    report.reason =
                        report.reason.or((report.outcome == "ok").then(|| "succeeded".into()));
                    report
                });
                let (seen, clock) = stubbed
                    .map_or_else(|| (script.seen(), Clock::Real), |seen| (seen, Clock::Virtual));
                (case.check(&reports.collect::<Vec<_>>(), &seen, clock), json!({ "misses": [] }))
            }
            Self::World(world, Some(scenario)) => {
                let verdict = scenario.judge(&world.ledger(), &results);
                client.map_or(Ok(()), |client| scenario.record(&client, &verdict.score))?;
                (verdict.problems, json!({ "misses": verdict.misses, "score": verdict.score }))
            }
            _ => bail!("this run expects nothing"),
        };
        problems.extend(
            output
                .filter(|output| output.contains(SECRET))
                .map(|_| "the output holds the secret".into()),
        );
        Ok(merge(json!({ "problems": problems }), rest))
    }
}

/// Reads each request and answers 200, with an event stream if the query has `stream=EVENTS`.
pub fn sink() -> Handler {
    const BODY: &str = r#"{"ok":true,"id":"1","result":{"message_id":1},"choices":[{"index":0,"message":{"role":"assistant","content":"word"},"finish_reason":"stop"}]}"#;
    const EVENT: &str = "data: {\"choices\":[{\"index\":0,\"delta\":{\"content\":\"word \"}}]}\n\n";
    const END: &str = "data: {\"choices\":[{\"index\":0,\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n";
    handler(|request| async {
        let (head, mut body) = request.into_parts();
        while body.frame().await.transpose()?.is_some() {}
        let events = head.uri.query().and_then(|query| query.strip_prefix("stream=")?.parse().ok());
        let (content_type, body) =
            events.map_or(("application/json", BODY.into()), |events: usize| {
                let frames = std::iter::repeat_n(EVENT, events).chain([END]).map(|text| {
                    Ok::<_, Infallible>(Frame::data(Bytes::from_static(text.as_bytes())))
                });
                ("text/event-stream", Body::new(StreamBody::new(stream::iter(frames))))
            });
        Ok::<_, BoxError>(Response::builder().header("content-type", content_type).body(body)?)
    })
}

/// Every case's name or, for one `clock`, the index and name of each case that is played on it.
fn list_cases(clock: Option<String>) -> Value {
    let plans = stage::plans().iter();
    let Some(clock) = clock else { return plans.map(|plan| json!(plan.case.name)).collect() };
    let wanted = plans.enumerate().filter(|(_, plan)| clock_name(plan) == clock);
    wanted.map(|(index, plan)| json!({ "index": index, "name": plan.case.name })).collect()
}

fn clock_name(plan: &Plan) -> &'static str {
    if plan.needs_virtual_time().is_some() { "virtual" } else { "real" }
}

fn events(plan: &Plan) -> Value {
    if plan.case.request.is_none() {
        return Value::Null;
    }
    let played = plan.rehearse(u128::from(SEED[0]) << 64 | u128::from(SEED[1]));
    let events = played.events().map(|(_, event)| {
        // Each host numbers its own calls, and its timers round in their own way.
        let mut event = event_json(event);
        let is_comparable = |name: &String, _: &mut Value| name != "call" && name != "waitedMs";
        event.as_object_mut().into_iter().for_each(|members| members.retain(is_comparable));
        event
    });
    json!({ "seed": SEED, "epochMs": EPOCH_MS, "events": events.collect::<Vec<_>>() })
}

async fn describe(request: Request<Body>, about: Value) -> Result<Value> {
    let (mut head, body) = request.into_parts();
    // Every client sets it for itself.
    head.headers.remove("content-length");
    let body =
        BASE64_STANDARD.encode(body.collect().await.map_err(anyhow::Error::from_boxed)?.to_bytes());
    let request = json!({ "method": head.method.as_str(), "url": head.uri.to_string(), "headers": headers(&head.headers), "bodyBase64": body });
    Ok(merge(about, request))
}

/// A reply in the case format, with `json` turned into a body and a header.
fn describe_reply(reply: &Reply) -> Value {
    let mut headers: Map<_, _> =
        reply.headers.0.iter().map(|(name, value)| (name.clone(), text_of(value).into())).collect();
    if reply.json.is_some() {
        headers.entry("content-type").or_insert("application/json".into());
    }
    let chunks: Vec<_> = reply
        .chunks
        .iter()
        .map(|chunk| json!({ "afterMs": chunk.after_ms, "body": chunk.body }))
        .collect();
    let mut described = json!({
        "status": reply.status, "headers": headers, "delayMs": reply.delay_ms,
        "body": reply.json.as_ref().map(|json| json.get()).or(reply.body.as_deref()),
        "chunks": Some(chunks).filter(|chunks| !chunks.is_empty()),
        "fault": reply.fault.map(|fault| format!("{fault:?}").to_lowercase()),
    });
    described
        .as_object_mut()
        .into_iter()
        .for_each(|members| members.retain(|_, value| !value.is_null()));
    described
}

fn headers(headers: &HeaderMap) -> Map<String, Value> {
    headers
        .iter()
        .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()))
        .collect()
}

fn merge(mut object: Value, more: Value) -> Value {
    if let (Value::Object(object), Value::Object(more)) = (&mut object, more) {
        object.extend(more);
    }
    object
}
