//! The same calls through each interface that Rust has, and through the bare client under it.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use http::{Request, Response};
use http_body_util::BodyExt;
use reprise_cli::report::Report;
use reprise_host::{Body, Client};
use reprise_tests::process::{from_headers, send_plain};
use reprise_tests::socket::{Server, handler};
use reprise_tests::{composed, in_repo};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::sync::{Notify, OnceCell};
use tokio::time::sleep;
use tower::ServiceExt;

use crate::host::CHUNKS;
use crate::streams::{PING, events, then};
use crate::support::{
    completion, delivered, get, policy, post, providers, reprise, script, send_message, world,
};
use crate::transport::listen;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Interface {
    Layer,
    Native,
    Reqwest,
    Hook,
    Middleware,
}

impl Interface {
    /// Makes the calls at once, under `config` or else with no policy.
    async fn call(self, config: Option<&Value>, requests: Vec<Request<Body>>) -> Vec<Report> {
        let config = config.map(Value::to_string);
        let builder = if self == Self::Native { policy().native() } else { policy() };
        let build = |config: &String| builder.config_text(config).build().unwrap();
        match self {
            Self::Layer | Self::Native => match config.as_ref().map(build) {
                Some(policy) => {
                    let client = policy.service();
                    let call =
                        async |request| Report::of(client.clone().oneshot(request).await).await;
                    join_all(requests.into_iter().map(call)).await
                }
                None => {
                    let client = Client::new();
                    join_all(requests.into_iter().map(|request| send_plain(&client, request))).await
                }
            },
            Self::Reqwest => {
                let bare =
                    reqwest::Client::builder().no_proxy().read_timeout(Duration::from_secs(30));
                let client = match config.as_ref().map(build) {
                    Some(policy) => policy.reqwest(bare).unwrap().build(),
                    None => bare.build().unwrap().into(),
                };
                join_all(requests.into_iter().map(|request| through_reqwest(&client, request)))
                    .await
            }
            Self::Hook | Self::Middleware => {
                let calls =
                    join_all(requests.into_iter().map(|request| composed::call(0, request))).await;
                let ran = match (self, &config) {
                    (Self::Middleware, Some(config)) => {
                        composed::run(reprise(), &[("REPRISE_CONFIG_JSON", config)], &calls).await
                    }
                    _ => {
                        let mut command = reprise();
                        command.envs(config.as_ref().map(|config| ("REPRISE_CONFIG_JSON", config)));
                        command.arg("run").args(config.is_none().then_some("--no-policy"));
                        command.arg(in_repo("tests/guests/dist/app3.wasm"));
                        composed::finish(command, &calls).await
                    }
                };
                ran.results.into_iter().map(|result| result.report).collect()
            }
        }
    }
}

async fn through_reqwest(
    client: &reqwest_middleware::ClientWithMiddleware,
    request: Request<Body>,
) -> Report {
    let request = request.map(|body| body.to_bytes().unwrap()).try_into().unwrap();
    match client.execute(request).await {
        Ok(response) => from_headers(Response::from(response).map(Body::new)).await,
        Err(error) => Report { error: Some(error.to_string()), ..Report::default() },
    }
}

async fn through_each(test: impl AsyncFn(Interface)) {
    use Interface::*;
    // One run of each app fills wasmtime's cache, or all the first ones would compile side by side.
    static WARM: OnceCell<()> = OnceCell::const_new();
    let defaults = json!({});
    let warm = || join_all([Hook, Middleware].map(|app| app.call(Some(&defaults), Vec::new())));
    WARM.get_or_init(async || drop(warm().await)).await;
    join_all([Layer, Native, Reqwest, Hook, Middleware].map(|interface| test(interface))).await;
}

fn is_good(report: &Report) -> bool {
    report.status == Some(200) && report.error.is_none()
}

fn ask(server: &Server, is_streamed: bool) -> Request<Body> {
    completion(&format!("{}/v1", server.url), "m", "hi", is_streamed)
}

#[tokio::test]
async fn ninety_seconds_of_pings_do_not_end_a_stream() {
    through_each(async |interface| {
        let chunks = [[(10_000, PING); 9].as_slice(), &[(0, CHUNKS[0]), (0, CHUNKS[1])]].concat();
        let (server, script) = script(json!([events(&chunks)]));
        let report = &interface.call(Some(&json!({})), vec![ask(&server, true)]).await[0];
        assert_eq!(report.body, Some(PING.repeat(9) + &CHUNKS.concat()), "{interface:?}");
        assert!(is_good(report) && script.seen().len() == 1, "{interface:?}: {report:?}");
    })
    .await;
}

#[tokio::test]
async fn a_stream_is_retried_before_its_content_and_is_an_error_after() {
    through_each(async |interface| {
        let config =
            json!({ "providers": providers(json!({ "minDelayMs": 10, "idleTimeoutMs": 1500 })) });
        let partial = events(&[(0, CHUNKS[0])]);
        for last in [partial.clone(), then(partial.clone(), "stall"), then(partial, "reset")] {
            let (server, script) = script(json!([events(&[(0, PING)]), last]));
            let report = &interface.call(Some(&config), vec![ask(&server, true)]).await[0];
            let seen = (report.body.as_deref(), report.error.is_some(), script.seen().len());
            assert_eq!(seen, (Some(CHUNKS[0]), true, 2), "{interface:?}: {report:?}");
        }
    })
    .await;
}

#[tokio::test]
async fn no_more_calls_are_in_flight_than_the_user_has_stated() {
    through_each(async |interface| {
        let counts = Arc::new([0, 0].map(AtomicUsize::new));
        let counted = counts.clone();
        let server = Server::start(handler(move |_| {
            let counts = counted.clone();
            async move {
                let [now, most] = &*counts;
                most.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
                // A call is in flight until its body ends.
                let body = http_body_util::Full::from("done").with_trailers(async move {
                    sleep(Duration::from_millis(200)).await;
                    counts[0].fetch_sub(1, SeqCst);
                    None
                });
                let frames = http_body_util::BodyStream::new(body);
                Ok(Response::new(Body::new(http_body_util::StreamBody::new(frames))))
            }
        }));
        let requests = (0..12).map(|n| get(&format!("{}/items/{n}", server.url))).collect();
        let reports = interface
            .call(Some(&json!({ "providers": providers(json!({ "maxInFlight": 3 })) })), requests)
            .await;
        assert_eq!(
            (reports.iter().all(is_good), counts[1].load(SeqCst)),
            (true, 3),
            "{interface:?}"
        );
    })
    .await;
}

#[tokio::test]
async fn stated_rates_spread_calls_out() {
    through_each(async |interface| {
        // Each prompt is about 1,000 tokens, so both allow four calls a second.
        for retry in [json!({ "requestsPerMinute": 240 }), json!({ "tokensPerMinute": 240_000 })] {
            let (server, world) = world(json!({ "headers": "silent" }));
            let ask =
                |_| completion(&format!("{}/v1", server.url), "m", &"word ".repeat(800), false);
            let reports = interface
                .call(
                    Some(&json!({ "providers": providers(retry.clone()) })),
                    (0..13).map(ask).collect(),
                )
                .await;
            let requests = world.ledger().requests;
            assert!(reports.iter().all(is_good) && requests.len() == 13, "{interface:?}");
            // Ideally 3 s. A busy machine may be late with the first request.
            assert!(requests[12].seen.at_ms > 1500.0, "{interface:?} {retry}");
        }
    })
    .await;
}

#[tokio::test]
async fn a_users_profile_judges_their_api() {
    let config = json!({ "profiles": { "billing": {
        "hosts": ["127.0.0.1"],
        "retry": { "minDelayMs": 10 },
        "routes": [{ "match": "POST /v1/search", "effect": "none" }],
        "errors": [
            { "status": 500, "body": { "/code": "account_closed" }, "is": "permanent" },
            { "status": 200, "body": { "/errors/0/code": "SLOW_DOWN" }, "is": "throttled" },
        ],
    } } });
    through_each(async |interface| {
        let (server, script) = script(json!([
            { "fault": "reset" },
            { "status": 200, "json": { "errors": [{ "code": "SLOW_DOWN" }] } },
            { "status": 500, "json": { "code": "account_closed" } },
        ]));
        let request = post(&format!("{}/v1/search", server.url), &json!({}));
        let report = &interface.call(Some(&config), vec![request]).await[0];
        assert_eq!(
            (report.outcome.as_str(), script.seen().len()),
            ("rejected", 3),
            "{interface:?}"
        );
    })
    .await;
}

#[tokio::test]
async fn a_hedge_goes_to_the_next_target_and_its_loser_is_cancelled_on_the_wire() {
    through_each(async |interface| {
        let closed = Arc::new(Notify::new());
        let counted = closed.clone();
        let (slow, _) = listen(move |mut stream, _| {
            let closed = counted.clone();
            async move {
                let _ = stream.read_to_end(&mut Vec::new()).await;
                closed.notify_one();
            }
        })
        .await;
        // The winner's stream lasts until the loser is closed, so the end of the run cannot be the cause.
        let watched = closed.clone();
        let quick = Server::start(handler(move |request| {
            let closed = watched.clone();
            async move {
                assert_eq!(request.headers()["authorization"], "Bearer other");
                let (sender, body) = crate::host::piped();
                sender.send(CHUNKS[0])?;
                tokio::spawn(async move {
                    closed.notified().await;
                    sender.send(CHUNKS[1])
                });
                Ok(Response::builder().header("content-type", "text/event-stream").body(body)?)
            }
        }));
        let base = format!("http://{slow}/v1");
        let other =
            json!({ "name": "quick", "baseUrl": format!("{}/v1", quick.url), "key": "other" });
        let config = json!({
            "providers": providers(json!({ "hedgeAfterMs": 500, "idleTimeoutMs": 20_000 })),
            "failover": [{ "baseUrl": base, "targets": [{ "name": "slow" }, other] }],
        });
        let report =
            &interface.call(Some(&config), vec![completion(&base, "m", "hi", true)]).await[0];
        assert_eq!(report.body, Some(CHUNKS.concat()), "{interface:?}: {report:?}");
        assert_eq!(report.headers.as_ref().unwrap()["reprise-target"], "quick", "{interface:?}");
    })
    .await;
}

#[tokio::test]
async fn no_interface_delivers_less_than_its_bare_client() {
    let once = |faults: Value| json!({ "faults": { "once": faults } });
    let servers = [
        ("healthy", json!({})),
        ("slow", json!({ "latencyMs": 1200 })),
        ("jittery", json!({ "jitterMs": 80 })),
        (
            "unavailable",
            once(json!({ "1": "unavailable", "6": "unavailable", "11": "unavailable" })),
        ),
        (
            "resetting",
            once(json!({ "2": "reset-before", "3": "reset-after", "8": "bad-gateway-after" })),
        ),
        ("breaking", once(json!({ "0": "body-reset", "4": "body-reset", "9": "stream-cut" }))),
        ("limited", json!({ "globalLimit": { "count": 8, "ms": 1000 } })),
    ];
    let requests = |base: &str| {
        let request = |n: i64| match (n % 5, n.to_string()) {
            (0, text) => send_message(base, n + 1, &text),
            (1, text) => post(
                &format!("{base}/api/chat.postMessage"),
                &json!({ "channel": text, "text": text }),
            ),
            (2, text) => post(&format!("{base}/orders/{n}"), &json!({ "text": text })),
            (kind, text) => completion(&format!("{base}/v1"), "m", &text, kind == 4),
        };
        (0..20).map(request).collect()
    };
    through_each(async |interface| {
        for (name, spec) in &servers {
            let play = async |config: Option<&Value>| {
                let (server, world) = world(spec.clone());
                let reports = interface.call(config, requests(&server.url)).await;
                let mut sent = delivered(&world);
                // Inference has no effect, and may be repeated.
                sent.retain(|text| text.parse::<u32>().unwrap() % 5 < 3);
                assert_eq!(
                    HashSet::<_>::from_iter(&sent).len(),
                    sent.len(),
                    "{interface:?}, {name}"
                );
                let is_whole = |report: &&Report| {
                    let body = report.body.as_deref().unwrap_or_default();
                    is_good(report) && (body.ends_with('}') || body.ends_with(CHUNKS[1]))
                };
                (sent.len(), reports.iter().filter(is_whole).count())
            };
            let defaults = json!({});
            let (bare, ours) = tokio::join!(play(None), play(Some(&defaults)));
            assert!(
                ours.0 >= bare.0 && ours.1 >= bare.1,
                "{interface:?}, {name}: {ours:?} < {bare:?}"
            );
            assert!(*name != "healthy" || bare == (12, 20), "{interface:?}: {bare:?}");
        }
    })
    .await;
}
