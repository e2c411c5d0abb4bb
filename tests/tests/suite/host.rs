//! The Rust host's own duties: bodies, streams, cancellation, traps and shared engines.

use std::convert::Infallible;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream;
use http::{Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use parking_lot::Mutex;
use reprise_cli::report::Report;
use reprise_host::{Body, BoxError, Builder, Outcome, Policy, Reason};
use reprise_tests::process::eventually;
use reprise_tests::socket::{Server, handler};
use reprise_tests::world::World;
use reprise_tests::{SECRET, in_repo};
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};
use tower::{Layer, Service, ServiceExt, service_fn};

use crate::support::{
    completion, delivered, flood, get, policy, post, quick_policy, recording, script, send_message,
    spec, telegram_url, world,
};

/// A body that gives what is sent to it, and ends when the sender is dropped.
pub fn piped() -> (mpsc::UnboundedSender<&'static str>, Body) {
    let (sender, mut receiver) = mpsc::unbounded_channel::<&str>();
    let frames = stream::poll_fn(move |context| {
        receiver
            .poll_recv(context)
            .map(|text| text.map(|text| Ok::<_, Infallible>(Frame::data(Bytes::from(text)))))
    });
    (sender, Body::new(StreamBody::new(frames)))
}

pub const CHUNKS: [&str; 2] =
    ["data: {\"choices\":[{\"delta\":{\"content\":\"one\"}}]}\n\n", "data: [DONE]\n\n"];

/// A server whose one response is an event stream of what the test sends to it.
pub fn streaming() -> (Server, mpsc::UnboundedSender<&'static str>) {
    let (sender, body) = piped();
    let body = Mutex::new(Some(body));
    let server = Server::start(handler(move |_| {
        let response = Response::builder()
            .header("content-type", "text/event-stream")
            .body(body.lock().take().unwrap());
        async { Ok(response?) }
    }));
    (server, sender)
}

/// Each chunk is sent only once the one before has reached the caller, so holding any back hangs.
pub async fn assert_chunk_by_chunk(
    server: mpsc::UnboundedSender<&'static str>,
    response: impl Future<Output = Body>,
) {
    server.send(CHUNKS[0]).unwrap();
    let mut body = response.await;
    assert_eq!(body.frame().await.unwrap().unwrap().into_data().unwrap(), CHUNKS[0]);
    server.send(CHUNKS[1]).unwrap();
    assert_eq!(body.frame().await.unwrap().unwrap().into_data().unwrap(), CHUNKS[1]);
}

#[tokio::test]
async fn a_stream_reaches_the_caller_chunk_by_chunk() {
    let (server, sender) = streaming();
    let client = policy().provider("openai").build().unwrap().service();
    let call = client
        .oneshot(post(&format!("{}/v1/chat/completions", server.url), &json!({ "model": "m" })));
    assert_chunk_by_chunk(sender, async { call.await.unwrap().into_body() }).await;
}

#[tokio::test]
async fn a_compressed_error_is_read_and_handed_over_as_it_came() {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(br#"{"error":{"code":"insufficient_quota"}}"#).unwrap();
    let gzipped = Bytes::from(encoder.finish().unwrap());
    let sent = gzipped.clone();
    let server = Server::start(handler(move |_| {
        let response = Response::builder()
            .status(429)
            .header("content-encoding", "gzip")
            .body(sent.clone().into());
        async { Ok(response?) }
    }));
    let response = policy()
        .provider("openai")
        .build()
        .unwrap()
        .service()
        .oneshot(get(&server.url))
        .await
        .unwrap();
    assert_eq!(response.headers()["reprise-reason"], "quota-spent");
    assert_eq!(response.into_body().collect().await.unwrap().to_bytes(), gzipped);
}

#[tokio::test]
async fn an_error_body_past_the_inspected_limit_is_judged_by_its_headers_and_kept_whole() {
    for (padding, reason) in [(65_000, "quota-spent"), (66_000, "throttled")] {
        let body =
            json!({ "padding": "x".repeat(padding), "error": { "code": "insufficient_quota" } });
        let (server, _) = script(json!([{ "status": 429, "json": body }]));
        let client = policy().provider("openai").retry("attempts", 1).build().unwrap().service();
        let report = Report::of(client.oneshot(get(&server.url)).await).await;
        assert_eq!(
            (report.reason.unwrap(), report.body.unwrap()),
            (reason.into(), body.to_string())
        );
    }
}

#[tokio::test]
async fn a_body_is_replayed_up_to_128_mib_and_sent_once_beyond() {
    static MIB: [u8; 1 << 20] = [7; 1 << 20];
    for (extra, expected) in [(0, vec![128 << 20; 2]), (1, vec![(128 << 20) + 1])] {
        let sizes = Arc::new(Mutex::new(Vec::new()));
        let seen = sizes.clone();
        let server = service_fn(move |request: Request<Body>| {
            let seen = seen.clone();
            async move {
                let size = bytes::Buf::remaining(&request.into_body().collect().await?.aggregate());
                seen.lock().push(size);
                Ok::<_, BoxError>(Response::builder().status(429).body(Body::default())?)
            }
        });
        let chunks = std::iter::repeat_n(&MIB[..], 128).chain([&MIB[..extra]]);
        let body = StreamBody::new(stream::iter(
            chunks.map(|chunk| Ok::<_, Infallible>(Frame::data(Bytes::from_static(chunk)))),
        ));
        let client =
            tower::Layer::layer(&quick_policy().retry("attempts", 2).build().unwrap(), server);
        let report =
            Report::of(client.oneshot(Request::put("http://fake/").body(body).unwrap()).await)
                .await;
        assert_eq!((report.outcome.as_str(), &*sizes.lock()), ("exhausted", &expected));
    }
}

#[tokio::test]
async fn a_large_prompt_is_judged_by_all_of_it_when_that_matters() {
    for (middle, outcome) in [(json!(null), "ok"), (json!("c1"), "unknown")] {
        let (server, _) = script(json!([{ "status": 500 }, { "status": 200 }]));
        let prompt = json!({ "input": "a".repeat(500_000), "conversation": middle, "instructions": "b".repeat(500_000), "model": "m" });
        let client = quick_policy().provider("openai").build().unwrap().service();
        assert_eq!(
            Report::of(
                client.oneshot(post(&format!("{}/v1/responses", server.url), &prompt)).await
            )
            .await
            .outcome,
            outcome
        );
    }
}

#[tokio::test]
async fn dropping_a_call_in_flight_reports_it_unknown() {
    let (server, script) = script(json!([{ "fault": "stall" }]));
    let (builder, events) = recording(policy());
    let policy = builder.build().unwrap();
    let call = tokio::spawn(policy.service().call(send_message(&server.url, 1, "hi")));
    eventually("it arrives", async || script.seen().len() == 1).await;
    call.abort();
    assert!(call.await.unwrap_err().is_cancelled());
    let last = events.lock().pop().unwrap();
    assert_eq!(
        (last.outcome, last.reason, policy.census().calls),
        (Some(Outcome::Unknown), Reason::Cancelled, 0)
    );
}

#[tokio::test(start_paused = true)]
async fn dropping_stateless_inference_is_harmless_whatever_the_prompts_size() {
    for size in [10, 1 << 20] {
        let (builder, events) = recording(policy());
        let silent = service_fn(|_| std::future::pending::<Result<Response<Body>, BoxError>>());
        let request = completion("http://fake/v1", "m", &"a".repeat(size), false);
        let call = builder.build().unwrap().layer(silent).oneshot(request);
        assert!(tokio::time::timeout(Duration::from_secs(1), call).await.is_err());
        assert_eq!(events.lock().pop().unwrap().outcome, Some(Outcome::Exhausted), "{size}");
    }
}

#[tokio::test]
async fn a_trap_ends_calls_honestly_and_the_next_call_works() {
    let (server, world) = world(json!({ "refusals": [flood("1", 50)] }));
    let policy = policy().memory_limit(4 << 20).build().unwrap();
    let mut client = policy.service();
    let [tried, untried] = ["tried", "untried"]
        .map(|text| tokio::spawn(client.call(send_message(&server.url, 1, text))));
    eventually("both wait", async || policy.census().waiting == 2).await;

    let too_much = client.call(send_message(&server.url, 2, &"x".repeat(8 << 20))).await;
    let errors = [too_much, tried.await.unwrap(), untried.await.unwrap()].map(Result::unwrap_err);
    assert!(errors.iter().all(|error| error.reason() == Reason::PolicyFailed));
    assert_eq!(
        errors.map(|error| error.outcome()),
        [Outcome::Exhausted, Outcome::Unknown, Outcome::Exhausted]
    );
    assert!(
        client.call(send_message(&server.url, 1, "after")).await.unwrap().status().is_success()
    );
    assert_eq!(delivered(&world), ["after"]);
}

#[tokio::test]
async fn clients_share_an_engine_whatever_their_settings() {
    let (server, _) = world(json!({ "refusals": [flood("1", 900)] }));
    let send = async |builder: Builder| {
        let client = builder.variables([]).provider("telegram").build().unwrap().service();
        let report = Report::of(client.oneshot(send_message(&server.url, 1, "hi")).await).await;
        (report.outcome, report.attempts.unwrap())
    };
    assert_eq!(send(Policy::builder().retry("attempts", 7)).await, ("deferred".into(), 1));
    assert_eq!(send(Policy::builder().retry("attempts", 8)).await, ("deferred".into(), 0));
    assert_eq!(send(Policy::builder().isolated()).await, ("ok".into(), 1));
}

#[tokio::test]
async fn clients_that_are_dropped_leave_nothing_in_the_engine() {
    // Policies with one memory limit share an engine, which traps if it outgrows that.
    let config = json!({ "profiles": { "p": { "hosts": ["h".repeat(60)], "routes": vec![json!({ "match": format!("GET /{}", "x".repeat(100)), "effect": "none" }); 50] } } });
    let make = |attempts: i32| {
        let builder = Policy::builder().variables([]).memory_limit(5 << 20);
        builder.config_text(config.to_string()).retry("attempts", attempts).build().unwrap()
    };
    let server = service_fn(|_| async { Ok::<_, BoxError>(Response::new(Body::default())) });
    for attempts in 1..=600 {
        make(attempts).layer(server).oneshot(get("http://fake/")).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn closing_ends_one_clients_waits_and_draining_waits_for_its_calls() {
    let world = World::new(spec(json!({ "latencyMs": 1000, "refusals": [flood("1", 30)] })));
    let policy = policy().build().unwrap();
    let mut client = policy.layer(world.service());
    let waiting = tokio::spawn(client.call(send_message("http://fake", 1, "waits")));
    sleep(Duration::from_millis(1500)).await;
    let flying = tokio::spawn(client.call(send_message("http://fake", 2, "flies")));
    let status = policy.status();
    assert_eq!((&status["calls"], &status["waiting"]), (&json!(2), &json!(1)));
    let bounds = status["scopes"].as_array().unwrap().iter().map(|scope| &scope["boundBy"]);
    assert!({ bounds }.any(|bound| bound == "cool-down"), "{status}");
    assert!(!status.to_string().contains(SECRET));

    let closed = Instant::now();
    policy.close();
    policy.drain().await;
    assert_eq!((closed.elapsed().as_secs(), policy.census().calls), (1, 0));
    assert_eq!(Report::of(waiting.await.unwrap()).await.outcome, "deferred");
    assert_eq!(Report::of(flying.await.unwrap()).await.outcome, "ok");
}

#[test]
fn another_build_is_loaded_from_a_path() {
    assert!(policy().component(in_repo("guest/dist/policy.wasm")).build().is_ok());
    let error =
        policy().component(in_repo("tests/guests/dist/bot.wasm")).build().unwrap_err().to_string();
    assert!(error.contains("bot.wasm"), "{error}");
}

#[tokio::test]
async fn events_go_to_tracing_with_no_token() {
    let (dead, client) = (Server::dead(), quick_policy().build().unwrap().service());
    // With only one dispatcher, tracing lets the first thread at a call site decide for all of them.
    let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
    let log = Arc::new(tempfile::NamedTempFile::new().unwrap());
    let subscriber = tracing_subscriber::fmt()
        .with_writer(Arc::new(log.reopen().unwrap()))
        .with_ansi(false)
        .finish();
    let _guard = tracing::subscriber::set_default(subscriber);
    let error = client.oneshot(get(&telegram_url(&dead.url, "getMe"))).await.unwrap_err();
    let written = std::fs::read_to_string(log.path()).unwrap();
    assert!(
        written.contains("kind=retry provider=telegram route=\"getMe\" attempt=1 reason=connect"),
        "{written}"
    );
    assert!(
        written.contains("outcome=exhausted") && !format!("{written}{error:?}").contains(SECRET),
        "{written}"
    );
}
