//! Fake Telegram, Discord, Slack, model providers and a plain API, with limits, faults and a ledger.

mod damage;
mod discord;
mod limit;
mod model;
mod orders;
mod slack;
mod telegram;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::{Request, Response};
use parking_lot::Mutex;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use reprise_cli::case::{self, Reply, Seen};
use reprise_cli::request::Members;
use reprise_host::{Body, BoxError};
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;
use serde_json::{Map, Value, json};
use tokio::sync::SetOnce;
use tokio::time::Instant;
use tower::util::BoxCloneService;

pub use self::limit::Limit;
use self::limit::Meter;
pub use self::model::BYTES_PER_TOKEN;

/// How a world behaves. Times count from its first request.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Spec {
    /// How long a reply takes. A request is processed on arrival.
    pub latency_ms: u64,
    /// How long a success takes, if that is longer.
    pub success_ms: u64,
    /// The most that a request is held up on its way, at random.
    pub jitter_ms: u64,
    /// For drawing faults and jitter.
    pub seed: u64,
    /// What goes wrong.
    pub faults: Faults,
    /// From and until when connections are refused.
    pub refuse: Option<[u64; 2]>,
    /// From and until when every request gets a 503.
    pub outage: Option<[u64; 2]>,
    /// Replies that are given in place of processing.
    pub refusals: Vec<Refusal>,
    /// On each chat, channel or model.
    pub limit: Option<Limit>,
    /// On each model's tokens.
    pub token_limit: Option<Limit>,
    /// On everything together.
    pub global_limit: Option<Limit>,
    /// What a model provider says about its limits.
    pub headers: Candour,
}

/// Faults for the first requests, then faults at random.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Faults {
    /// One for each of the first requests.
    pub script: Vec<Option<Fault>>,
    /// One for the first request that carries each of these texts.
    pub once: HashMap<String, Fault>,
    /// The share of later requests that get one.
    pub rate: f64,
    /// Which they get.
    pub kinds: Vec<Fault>,
}

/// A failure, before or after the request is processed.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
pub enum Fault {
    Unavailable,
    ResetBefore,
    BadGatewayBefore,
    ResetAfter,
    BadGatewayAfter,
    /// The body of a success breaks off.
    BodyReset,
    /// The body of a success stops coming.
    BodyStall,
    /// A stream ends cleanly before its last event.
    StreamCut,
    /// A stream carries an error in place of its rest.
    StreamError,
}

/// A fixed reply.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Refusal {
    /// Only for this model or chat.
    pub model: Option<String>,
    /// Only this many times.
    pub times: Option<u32>,
    /// Its status.
    pub status: u16,
    /// Its headers.
    pub headers: Map<String, Value>,
    /// Its body.
    pub json: Value,
}

/// How truthful limit headers are.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Candour {
    /// They describe the real bucket.
    #[default]
    Honest,
    /// They describe a bucket of a whole minute's requests.
    Flatter,
    /// They state twice the real rate.
    Inflate,
    /// There are none, and a 429 gives no hint.
    Silent,
}

/// What a world has seen and done.
#[derive(Clone, Default)]
pub struct Ledger {
    /// Every request that arrived.
    pub requests: Vec<Attempt>,
    /// Every one that took effect, in order.
    pub delivered: Vec<Delivery>,
}

/// A request, and what it got.
#[derive(Clone)]
pub struct Attempt {
    /// The request.
    pub seen: Seen,
    /// The message that it carried.
    pub text: String,
    /// The status that it got, unless it was reset.
    pub status: Option<u16>,
    /// The wait that its reply asked for, in milliseconds.
    pub hint_ms: Option<f64>,
}

/// A request that took effect.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Delivery {
    /// When.
    pub at_ms: f64,
    /// The chat, channel or model.
    pub chat: String,
    /// The message.
    pub text: String,
    /// A Telegram method, or a verb and a path.
    pub operation: String,
    /// All of its parameters.
    pub fields: Map<String, Value>,
}

/// One provider's API.
trait Api {
    /// The chat, channel or model that a request is for, and its message.
    fn address(&self, seen: &Seen) -> (String, String);

    fn process(&self, state: &mut State, seen: &Seen, delivery: Delivery) -> Reply;
}

/// The fake providers. Clones are the same world.
#[derive(Clone)]
pub struct World(Arc<(Mutex<State>, SetOnce<Instant>)>);

struct State {
    spec: Spec,
    rng: Pcg64,
    meters: HashMap<String, Meter>,
    /// The id of the Discord message that each nonce made.
    nonces: HashMap<String, usize>,
    /// The wait in the reply that is being made.
    hint_ms: Option<f64>,
    ledger: Ledger,
}

impl World {
    /// A world that has seen nothing yet.
    pub fn new(spec: Spec) -> Self {
        let (rng, meters, nonces) =
            (Pcg64::seed_from_u64(spec.seed), HashMap::new(), HashMap::new());
        let state = State { spec, rng, meters, nonces, hint_ms: None, ledger: Ledger::default() };
        Self(Arc::new((Mutex::new(state), SetOnce::new())))
    }

    /// How it behaves.
    pub fn spec(&self) -> Spec {
        self.0.0.lock().spec.clone()
    }

    /// What it has seen and done.
    pub fn ledger(&self) -> Ledger {
        self.0.0.lock().ledger.clone()
    }

    /// The world with no sockets, for virtual time.
    pub fn service(&self) -> BoxCloneService<Request<Body>, Response<Body>, BoxError> {
        let world = self.clone();
        BoxCloneService::new(tower::service_fn(move |request| {
            let world = world.clone();
            async move {
                let refuse = world.0.0.lock().spec.refuse;
                let refusal = Reply { fault: Some(case::Fault::Refuse), ..Reply::default() };
                if is_within(refuse, world.now()) {
                    refusal
                } else {
                    world.receive(request).await?
                }
                .give()
                .await
            }
        }))
    }

    /// Waits until connections are to be refused, and returns until when.
    pub async fn refusal(&self) -> Instant {
        let Some([from, until]) = self.spec().refuse else { return std::future::pending().await };
        let started = *self.0.1.wait().await;
        tokio::time::sleep_until(started + Duration::from_millis(from)).await;
        started + Duration::from_millis(until)
    }

    /// Reads a request, processes it or not, and picks its reply.
    pub async fn receive(&self, request: Request<Body>) -> Result<Reply, BoxError> {
        let seen = Seen::read(request).await?;
        let jitter = self.0.0.lock().draw_jitter();
        if let Some(jitter) = jitter {
            tokio::time::sleep(jitter).await;
        }
        let mut state = self.0.0.lock();
        Ok(state.answer(Seen { at_ms: self.now(), ..seen }))
    }

    fn now(&self) -> f64 {
        let _ = self.0.1.set(Instant::now());
        self.0.1.get().map_or(0.0, |started| started.elapsed().as_secs_f64() * 1e3)
    }
}

impl State {
    fn answer(&mut self, seen: Seen) -> Reply {
        let api: &dyn Api = match seen.path.as_str() {
            path if path.starts_with("/bot") => &telegram::Telegram,
            path if path.starts_with("/api/chat.") => &slack::Slack,
            path if path.starts_with("/api/") => &discord::Discord,
            path if path.starts_with("/orders/") => &orders::Orders,
            _ => &model::Models,
        };
        let (chat, text) = api.address(&seen);
        let fault = self.spec.faults.once.remove(&text).or_else(|| self.draw_fault(seen.at_ms));
        let processed = (!matches!(
            fault,
            Some(Fault::Unavailable | Fault::ResetBefore | Fault::BadGatewayBefore)
        ))
        .then(|| {
            self.refuse(&chat).unwrap_or_else(|| {
                let operation = format!("{} {}", seen.method, seen.path);
                let delivery = Delivery {
                    at_ms: seen.at_ms,
                    chat,
                    text: text.clone(),
                    operation,
                    fields: seen.fields.clone(),
                };
                api.process(self, &seen, delivery)
            })
        });
        let gateway = |status, body: &str| Reply {
            status: Some(status),
            body: Some(body.into()),
            ..Reply::default()
        };
        let mut reply = match fault {
            None => processed.unwrap_or_default(),
            Some(Fault::Unavailable) => gateway(503, "Service Unavailable"),
            Some(Fault::BadGatewayBefore | Fault::BadGatewayAfter) => gateway(502, "Bad Gateway"),
            Some(Fault::ResetBefore | Fault::ResetAfter) => {
                Reply { fault: Some(case::Fault::Reset), ..Reply::default() }
            }
            Some(fault) => damage::apply(fault, processed.unwrap_or_default(), &mut self.rng),
        };
        reply.delay_ms = self.spec.latency_ms.max(if reply.status == Some(200) {
            self.spec.success_ms
        } else {
            0
        });
        let hint_ms = self.hint_ms.take().filter(|_| fault.is_none());
        self.ledger.requests.push(Attempt { seen, text, status: reply.status, hint_ms });
        reply
    }

    fn draw_jitter(&mut self) -> Option<Duration> {
        let most = self.spec.jitter_ms;
        (most > 0).then(|| Duration::from_millis(self.rng.random_range(0..=most)))
    }

    fn draw_fault(&mut self, now: f64) -> Option<Fault> {
        let Faults { script, rate, kinds, .. } = &self.spec.faults;
        if is_within(self.spec.outage, now) {
            return Some(Fault::Unavailable);
        }
        let drawn =
            self.rng.random_bool(*rate).then(|| kinds[self.rng.random_range(0..kinds.len())]);
        script.get(self.ledger.requests.len()).copied().unwrap_or(drawn)
    }

    fn refuse(&mut self, chat: &str) -> Option<Reply> {
        let applies = |refusal: &&mut Refusal| {
            refusal.times != Some(0) && refusal.model.as_ref().is_none_or(|only| only == chat)
        };
        let refusal = self.spec.refusals.iter_mut().find(applies)?;
        refusal.times = refusal.times.map(|times| times - 1);
        Some(reply(refusal.status, refusal.headers.clone(), &refusal.json))
    }

    /// The meter of this name, brought up to `now`, if there is a limit.
    fn meter(&mut self, name: String, limit: Option<Limit>, now: f64) -> Option<&mut Meter> {
        let limit = limit?;
        Some(self.meters.entry(name).or_insert_with(|| Meter::new(limit, now)).advance(now))
    }

    /// Charges every one of `meters`; or none, and gives the first that has no room, with its wait.
    fn charge(
        &mut self,
        meters: &[(String, Option<Limit>, f64)],
        now: f64,
    ) -> Option<(usize, f64)> {
        let mut indexed = meters.iter().enumerate();
        let full = indexed.find_map(|(index, (name, limit, cost))| {
            Some((index, self.meter(name.clone(), *limit, now)?.wait(*cost)?))
        });
        for (name, limit, cost) in meters.iter().filter(|_| full.is_none()) {
            self.meter(name.clone(), *limit, now).into_iter().for_each(|meter| meter.left -= cost);
        }
        full
    }

    /// Charges a request to `name` and to the whole, or gives the headers that refuse it.
    fn throttle(&mut self, name: &str, now: f64) -> Option<Map<String, Value>> {
        let meters =
            [(name.into(), self.spec.limit, 1.0), ("global".into(), self.spec.global_limit, 1.0)];
        let seconds = (self.charge(&meters, now)?.1 / 1e3).ceil();
        self.hint_ms = Some(seconds * 1e3);
        Some(Map::from_iter([("retry-after".into(), json!(seconds as u64))]))
    }

    /// Records a delivery, and returns its id.
    fn deliver(&mut self, delivery: Delivery) -> usize {
        self.ledger.delivered.push(delivery);
        self.ledger.delivered.len()
    }
}

fn is_within(span: Option<[u64; 2]>, now: f64) -> bool {
    span.is_some_and(|[from, until]| (from as f64..until as f64).contains(&now))
}

fn reply(status: u16, headers: Map<String, Value>, body: &Value) -> Reply {
    let raw = |value: &Value| to_raw_value(value).expect("a value can be written");
    let headers = Members(headers.iter().map(|(name, value)| (name.clone(), raw(value))).collect());
    Reply {
        status: Some(status),
        headers,
        json: (*body != json!(null)).then(|| raw(body)),
        ..Reply::default()
    }
}
