//! Many calls at once, against a world with limits or faults, and what should come of it.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use http::{Request, Response};
use reprise_cli::report::Report;
use reprise_host::{Body, Error};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};
use tower::Service;

use crate::SECRET;
use crate::score::{Target, Timed};
use crate::world::{BYTES_PER_TOKEN, Candour, Fault, Faults, Limit, Refusal, Spec};

/// A workload and its world. The client is told nothing of the world's limits.
#[derive(Clone)]
pub struct Scenario {
    /// Its name in the docs.
    pub name: String,
    /// Whether it is one of those that peers are measured on.
    pub headline: bool,
    /// Whose API the calls use.
    pub provider: &'static str,
    /// How the server behaves.
    pub world: Spec,
    /// The calls, in the order of submission.
    pub calls: Vec<Message>,
    /// The finish time that the limits allow.
    pub ideal_ms: f64,
    /// What reprise must achieve.
    pub target: Target,
}

/// One call.
#[derive(Clone, Debug)]
pub struct Message {
    /// When it is submitted.
    pub at_ms: u64,
    /// The chat, channel or model.
    pub chat: String,
    /// Its text, which no other call has.
    pub text: String,
}

impl Message {
    /// The call as a request to `provider` at `base`.
    pub fn request(&self, provider: &str, base: &str) -> Request<Body> {
        let Self { chat, text, .. } = self;
        let prompt = json!({ "model": chat, "max_tokens": 16, "messages": [{ "role": "user", "content": text }] });
        let (path, credential, body) = match provider {
            "telegram" => {
                let chat = chat.parse::<i64>().map_or(json!(chat), Value::from);
                (
                    format!("/bot123:{SECRET}/sendMessage"),
                    None,
                    json!({ "chat_id": chat, "text": text }),
                )
            }
            "discord" => (
                format!("/api/v10/channels/{chat}/messages"),
                Some(("authorization", "Bot ")),
                json!({ "content": text }),
            ),
            "anthropic" => ("/v1/messages".into(), Some(("x-api-key", "")), prompt),
            _ => ("/v1/chat/completions".into(), Some(("authorization", "Bearer ")), prompt),
        };
        let mut request =
            Request::post(format!("{base}{path}")).header("content-type", "application/json");
        if let Some((name, scheme)) = credential {
            request = request.header(name, format!("{scheme}{SECRET}"));
        }
        request.body(body.to_string().into()).expect("the request is valid")
    }
}

impl Scenario {
    /// Submits each call at its time through `call`, and waits for them all.
    pub async fn run<F>(&self, base: &str, mut call: impl FnMut(Request<Body>) -> F) -> Vec<Timed>
    where
        F: Future<Output = Report> + Send + 'static,
    {
        let started = Instant::now();
        let now = move || started.elapsed().as_secs_f64() * 1e3;
        let mut running = Vec::new();
        for message in &self.calls {
            if message.at_ms as f64 > now() {
                sleep_until(started + Duration::from_millis(message.at_ms)).await;
            }
            let (started_ms, calling) = (now(), call(message.request(self.provider, base)));
            running.push(tokio::spawn(async move {
                Timed { report: calling.await, started_ms, ended_ms: now() }
            }));
        }
        join_all(running).await.into_iter().map(|ended| ended.expect("no call panics")).collect()
    }

    /// Runs the calls through a tower service that the policy is in.
    pub async fn run_through<S>(&self, base: &str, mut client: S) -> Vec<Timed>
    where
        S: Service<Request<Body>, Response = Response<Body>, Error = Error, Future: Send + 'static>,
    {
        self.run(base, |request| client.call(request).then(Report::of)).await
    }

    /// `each` calls to every one of `chats`, submitted at once, in `world`.
    pub fn burst(
        name: &str,
        provider: &'static str,
        chats: &[String],
        each: usize,
        world: Spec,
    ) -> Self {
        let rounds = (0..each).flat_map(|round| chats.iter().map(move |chat| (round, chat)));
        let calls: Vec<_> = rounds
            .map(|(round, chat)| Message {
                at_ms: 0,
                chat: chat.clone(),
                text: format!("{chat}/{round}"),
            })
            .collect();
        let mut scenario = Self {
            name: name.into(),
            headline: false,
            provider,
            world,
            calls,
            ideal_ms: 0.0,
            target: Target::default(),
        };
        let Spec { latency_ms, success_ms, limit, global_limit, .. } = scenario.world;
        let reply = latency_ms.max(success_ms) as f64;
        let spacing = if scenario.is_ordered() { reply } else { 0.0 };
        let starts = [
            limit.map(|limit| limit.earliest(each, 1.0, spacing)),
            global_limit.map(|limit| limit.earliest(scenario.calls.len(), 1.0, 0.0)),
        ];
        scenario.ideal_ms =
            starts.into_iter().flatten().fold((each - 1) as f64 * spacing, f64::max) + reply;
        scenario
    }

    /// Whether the calls are messages, which must arrive once and in order.
    pub fn is_ordered(&self) -> bool {
        matches!(self.provider, "telegram" | "discord")
    }

    /// With at most `throttled` 429s, and finishing within `ratio` of the ideal.
    #[must_use]
    pub fn aiming(self, throttled: usize, ratio: f64) -> Self {
        Self {
            target: Target { throttled: Some(throttled), ratio: Some(ratio), ..self.target },
            ..self
        }
    }

    fn headline(self) -> Self {
        Self { headline: true, ..self }
    }

    /// With the calls spread evenly, `gap_ms` apart.
    fn spread(mut self, gap_ms: u64) -> Self {
        self.calls.iter_mut().zip(0..).for_each(|(call, index)| call.at_ms = index * gap_ms);
        self.ideal_ms =
            (self.calls.len() as u64 - 1) as f64 * gap_ms as f64 + self.world.latency_ms as f64;
        self
    }

    /// With long prompts, against a limit on tokens.
    #[must_use]
    pub fn with_tokens(mut self, prompt_bytes: usize, limit: Limit) -> Self {
        self.calls.iter_mut().for_each(|call| call.text = format!("{:prompt_bytes$}", call.text));
        let size =
            http_body::Body::size_hint(self.calls[0].request(self.provider, "").body()).lower();
        let last = limit.earliest(self.calls.len(), (size as f64 / BYTES_PER_TOKEN).ceil(), 0.0);
        self.ideal_ms =
            self.ideal_ms.max(last + self.world.latency_ms.max(self.world.success_ms) as f64);
        self.world.token_limit = Some(limit);
        self
    }
}

/// Chats that are numbered from `first`.
pub fn chats(first: i64, count: i64) -> Vec<String> {
    (first..first + count).map(|id| id.to_string()).collect()
}

/// A token bucket.
pub fn bucket(per_second: f64, burst: f64) -> Limit {
    Limit::Bucket { per_second, burst }
}

/// Every scenario, with its faults drawn from `seed`.
pub fn all(seed: u64) -> Vec<Scenario> {
    use Fault::{BadGatewayAfter, BadGatewayBefore, ResetAfter, ResetBefore, Unavailable};
    let plain = Spec { latency_ms: 20, seed, ..Spec::default() };
    let limited = |limit| Spec { limit: Some(limit), ..plain.clone() };
    let window = |count, ms| Limit::Window { count, ms };
    let faults = |name, provider, kinds: &[Fault], may_lose| {
        let faults = Faults { rate: 0.1, kinds: kinds.into(), ..Faults::default() };
        let world = Spec { faults, refuse: Some([5_000, 6_000]), ..plain.clone() };
        let scenario = Scenario::burst(name, provider, &chats(1, 20), 10, world).spread(65);
        Scenario { target: Target { may_lose, ..Target::default() }, ..scenario }.headline()
    };
    let models =
        |name, provider, count, world| Scenario::burst(name, provider, &["m".into()], count, world);
    let model_limit = limited(bucket(20.0, 20.0));
    let refused = |name, outcome, headers: Value, json| {
        let refusal = Refusal {
            status: 429,
            headers: headers.as_object().cloned().unwrap_or_default(),
            json,
            ..Refusal::default()
        };
        let scenario = models(name, "openai", 1, Spec { refusals: vec![refusal], ..plain.clone() });
        Scenario {
            target: Target { refused: Some(outcome), slowest_ms: Some(200.0), ..Target::default() },
            ..scenario
        }
        .headline()
    };
    let healthy = models(
        "healthy-model",
        "openai",
        300,
        Spec { success_ms: 1_000, ..limited(bucket(1e4, 6e5)) },
    );
    let outage =
        models("outage", "openai", 500, Spec { outage: Some([2_000, 7_000]), ..plain.clone() })
            .spread(20);
    let global = |limit, world| Spec { global_limit: Some(limit), ..world };

    vec![
        faults("telegram-faults", "telegram", &[Unavailable, ResetAfter, BadGatewayAfter], false),
        faults(
            "telegram-faults-before",
            "telegram",
            &[Unavailable, ResetAfter, BadGatewayAfter, ResetBefore, BadGatewayBefore],
            true,
        ),
        faults("discord-faults", "discord", &[Unavailable, ResetAfter, BadGatewayAfter], false),
        Scenario::burst("telegram-burst", "telegram", &chats(1, 5), 12, limited(bucket(1.0, 3.0)))
            .aiming(10, 1.05)
            .headline(),
        Scenario::burst(
            "discord-burst",
            "discord",
            &chats(1, 4),
            15,
            limited(window(5.0, 5_000.0)),
        )
        .aiming(0, 1.03)
        .headline(),
        models("model-burst", "openai", 300, model_limit.clone()).aiming(20, 1.03).headline(),
        models(
            "model-burst-slow",
            "openai",
            300,
            Spec { success_ms: 1_000, ..model_limit.clone() },
        )
        .aiming(20, 1.03)
        .headline(),
        healthy.aiming(0, 1.5).headline(),
        Scenario {
            target: Target {
                outage_load: Some(0.12),
                slowest_ms: Some(6_500.0),
                ..Target::default()
            },
            ..outage
        }
        .headline(),
        refused(
            "long-hint",
            "deferred",
            json!({ "retry-after": "3600" }),
            json!({ "error": { "code": "rate_limit_exceeded" } }),
        ),
        refused(
            "spent-quota",
            "rejected",
            json!({}),
            json!({ "error": { "code": "insufficient_quota" } }),
        ),
        Scenario::burst(
            "telegram-groups",
            "telegram",
            &chats(-103, 3),
            26,
            limited(bucket(1.0 / 3.0, 20.0)),
        )
        .aiming(6, 1.05),
        Scenario::burst(
            "telegram-broadcast",
            "telegram",
            &chats(1, 300),
            1,
            global(window(30.0, 1_000.0), plain.clone()),
        )
        .aiming(0, 1.05),
        Scenario::burst(
            "discord-global",
            "discord",
            &chats(1, 500),
            1,
            global(window(50.0, 1_000.0), limited(window(5.0, 5_000.0))),
        )
        .aiming(20, 1.05),
        models("anthropic-burst", "anthropic", 300, model_limit.clone()).aiming(20, 1.03),
        models("token-limit", "openai", 200, limited(bucket(100.0, 100.0)))
            .with_tokens(3_000, bucket(15_000.0, 20_000.0))
            .aiming(20, 1.05),
        models("anthropic-token-limit", "anthropic", 200, limited(bucket(100.0, 100.0)))
            .with_tokens(3_000, bucket(15_000.0, 20_000.0))
            .aiming(20, 1.05),
        models(
            "flattering-headers",
            "openai",
            300,
            Spec { headers: Candour::Flatter, ..model_limit.clone() },
        )
        .aiming(20, 1.05),
        models(
            "inflated-headers",
            "openai",
            300,
            Spec { headers: Candour::Inflate, ..model_limit.clone() },
        )
        .aiming(20, 1.05),
        models("no-headers", "openai", 300, Spec { headers: Candour::Silent, ..model_limit })
            .aiming(30, 1.1),
    ]
}

/// The scenario of this name.
pub fn named(name: &str, seed: u64) -> Option<Scenario> {
    all(seed).into_iter().find(|scenario| scenario.name == name)
}
