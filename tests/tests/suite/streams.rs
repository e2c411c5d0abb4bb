//! Response bodies that the policy watches after the caller has them.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use futures_util::stream;
use http::{HeaderMap, Request, Response};
use http_body::{Body as _, Frame};
use http_body_util::{BodyExt, StreamBody};
use parking_lot::Mutex;
use reprise_cli::case::Script;
use reprise_host::{Body, BoxError, Builder, Error, Event, Outcome, Reason, Retry};
use reprise_tests::socket::{Server, handler};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};
use tower::util::BoxCloneService;
use tower::{Layer, ServiceExt, service_fn};

use crate::host::CHUNKS;
use crate::support::{completion, get, policy, recording, replies};

pub const PING: &str = ": ping\n\n";
const CONTENT: &str = CHUNKS[0];
const DONE: &str = CHUNKS[1];

/// A scripted stream: each chunk comes so many milliseconds after the one before.
pub fn events(chunks: &[(u64, &str)]) -> Value {
    let chunks: Value =
        chunks.iter().map(|(ms, body)| json!({ "afterMs": ms, "body": body })).collect();
    json!({ "status": 200, "headers": { "content-type": "text/event-stream" }, "chunks": chunks })
}

pub fn then(mut reply: Value, fault: &str) -> Value {
    reply["fault"] = fault.into();
    reply
}

type Client = Retry<BoxCloneService<Request<Body>, Response<Body>, BoxError>>;

/// How each call ended.
struct Outcomes(Arc<Mutex<Vec<Event>>>);

impl Outcomes {
    fn get(&self) -> Vec<(Outcome, Reason)> {
        self.0.lock().iter().filter_map(|event| Some((event.outcome?, event.reason))).collect()
    }
}

fn scripted(builder: Builder, script: Value) -> (Client, Outcomes) {
    let script = Script::new(&replies(script));
    let service = service_fn(move |request| {
        let script = script.clone();
        async move { script.receive(request).await?.give().await }
    });
    let (builder, events) = recording(builder);
    (builder.build().unwrap().layer(BoxCloneService::new(service)), Outcomes(events))
}

fn ask() -> Request<Body> {
    completion("http://fake/v1", "m", "hi", true)
}

/// The text of a body, and the outcome and reason of the error that it ends with.
async fn read(mut body: Body) -> (String, Option<(Outcome, Reason)>) {
    let mut bytes = Vec::new();
    let error = loop {
        match body.frame().await {
            Some(Ok(frame)) => bytes.extend(frame.into_data().unwrap()),
            Some(Err(error)) => {
                break Error::find(&*error).map(|end| (end.outcome(), end.reason()));
            }
            None => break None,
        }
    };
    (String::from_utf8_lossy(&bytes).into(), error)
}

const OK: (Outcome, Reason) = (Outcome::Ok, Reason::Succeeded);

#[tokio::test(start_paused = true)]
async fn a_stream_that_fails_after_content_gives_its_reader_the_conclusion() {
    let error = "data: {\"error\":{\"type\":\"server_error\"}}\n\n";
    let rows = [
        (events(&[(0, CONTENT)]), CONTENT.to_owned(), Reason::Truncated),
        (then(events(&[(0, CONTENT)]), "stall"), CONTENT.into(), Reason::Stalled),
        (events(&[(0, CONTENT), (9, error)]), [CONTENT, error].concat(), Reason::StreamError),
    ];
    for (reply, text, reason) in rows {
        let (client, outcomes) = scripted(policy(), json!([reply]));
        let body = client.oneshot(ask()).await.unwrap().into_body();
        assert_eq!(read(body).await, (text, Some((Outcome::Exhausted, reason))));
        assert_eq!(outcomes.get(), [(Outcome::Exhausted, reason)]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_never_has_content_does_not_keep_its_reader_waiting() {
    let builder = policy().retry("firstContentTimeoutMs", 1000);
    let (client, outcomes) = scripted(builder, json!([then(events(&[(0, PING)]), "stall")]));
    let response = client.oneshot(ask()).await.unwrap();
    assert_eq!(response.headers()["reprise-outcome"], "exhausted");
    timeout(Duration::from_secs(1), read(response.into_body())).await.unwrap();
    assert_eq!(outcomes.get().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn content_is_passed_on_at_the_moment_that_it_comes() {
    let reply = events(&[(40_000, PING), (50_000, CONTENT), (7, CONTENT), (3, DONE)]);
    let (client, outcomes) = scripted(policy(), json!([reply]));
    let (started, mut times) = (Instant::now(), Vec::new());
    let mut body = client.oneshot(ask()).await.unwrap().into_body();
    while let Some(frame) = body.frame().await {
        times.push(frame.map(|_| started.elapsed().as_millis()).unwrap());
    }
    assert_eq!((times, outcomes.get()), (vec![90_000, 90_000, 90_007, 90_010], vec![OK]));
}

#[tokio::test(start_paused = true)]
async fn a_slow_reader_is_not_a_stall() {
    // The second stream is too large to be read ahead of its reader.
    for (repeats, pause) in [(1, 600), (9_000, 20)] {
        let content = CONTENT.repeat(repeats);
        let chunks = [[(100, content.as_str()); 6].as_slice(), &[(100, DONE)]].concat();
        let (client, outcomes) =
            scripted(policy().retry("idleTimeoutMs", 1000), json!([events(&chunks)]));
        let mut body = client.oneshot(ask()).await.unwrap().into_body();
        let mut size = 0;
        while let Some(frame) = body.frame().await {
            size += frame.unwrap().into_data().unwrap().len();
            sleep(Duration::from_secs(pause)).await;
        }
        assert_eq!((size, outcomes.get()), (content.len() * 6 + DONE.len(), vec![OK]));
    }
}

#[tokio::test(start_paused = true)]
async fn responses_that_are_kept_unread_give_up_their_places() {
    for (repeats, most_seconds) in [(1, 1), (9_000, 200)] {
        let content = CONTENT.repeat(repeats);
        let chunks = [[(10, content.as_str()); 6].as_slice(), &[(10, DONE)]].concat();
        let (client, _) = scripted(policy().retry("maxInFlight", 1), json!([events(&chunks)]));
        let calls = join_all((0..3).map(|_| client.clone().oneshot(ask())));
        for response in timeout(Duration::from_secs(most_seconds), calls).await.unwrap() {
            let (text, error) = read(response.unwrap().into_body()).await;
            assert_eq!((text.len(), error), (content.len() * 6 + DONE.len(), None));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_holds_its_place_until_it_is_dropped() {
    let script = json!([then(events(&[(0, CONTENT)]), "stall")]);
    let (client, outcomes) = scripted(policy().retry("maxInFlight", 1), script);
    let first = client.clone().oneshot(ask()).await.unwrap();
    let mut second = Box::pin(client.oneshot(ask()));
    assert!(timeout(Duration::from_secs(5), &mut second).await.is_err());
    drop(first);
    let _second = timeout(Duration::from_millis(5), second).await.unwrap();
    assert_eq!(outcomes.get(), [(Outcome::Exhausted, Reason::Cancelled)]);
}

fn gzipped(texts: &[&str]) -> Response<Body> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    let mut frames = Vec::new();
    for text in texts {
        encoder.write_all(text.as_bytes()).and_then(|()| encoder.flush()).unwrap();
        frames.push(std::mem::take(encoder.get_mut()));
    }
    frames.push(encoder.finish().unwrap());
    let frames = frames.into_iter().map(|bytes| Ok::<_, BoxError>(Frame::data(Bytes::from(bytes))));
    let response = Response::builder().header("content-type", "text/event-stream");
    let body = Body::new(StreamBody::new(stream::iter(frames)));
    response.header("content-encoding", "gzip").body(body).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_compressed_stream_is_watched_to_its_end_and_passed_on_as_it_came() {
    let long = CONTENT.repeat(20_000);
    for (last, error) in [(DONE, None), (CONTENT, Some((Outcome::Exhausted, Reason::Truncated)))] {
        let texts = [CONTENT, &long, last].map(String::from);
        let respond = move || gzipped(&texts.each_ref().map(String::as_str));
        let sent = read(respond().into_body()).await.0;
        let service = service_fn(move |_| std::future::ready(Ok::<_, BoxError>(respond())));
        let response = policy().build().unwrap().layer(service).oneshot(ask()).await.unwrap();
        assert_eq!(read(response.into_body()).await, (sent, error));
    }
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_asks_to_be_kept_alive_hears_something_all_the_while() {
    let silent = events(&[(100, PING), (70_000, PING)]);
    let good = events(&[(40_000, CONTENT), (0, DONE)]);
    let refusal = json!({ "status": 400, "json": { "error": { "message": "no" } } });
    for (second, is_ok) in [(good, true), (refusal, false)] {
        let (client, _) = scripted(policy(), json!([silent, second]));
        let patience = Duration::from_secs(29);
        let mut body = timeout(patience, client.keep_alive().oneshot(ask()))
            .await
            .unwrap()
            .unwrap()
            .into_body();
        let (mut text, mut error) = (String::new(), None);
        while let Some(frame) = timeout(patience, body.frame()).await.unwrap() {
            match frame {
                Ok(frame) => text += str::from_utf8(frame.data_ref().unwrap()).unwrap(),
                Err(end) => error = Error::find(&*end).map(Error::outcome),
            }
        }
        let seen = (text.ends_with(&[CONTENT, DONE].concat()), text.contains("\"error\""), error);
        assert_eq!(seen, (is_ok, !is_ok, (!is_ok).then_some(Outcome::Rejected)), "{text}");
    }
}

#[tokio::test]
async fn trailers_reach_the_caller_whether_or_not_the_body_is_watched() {
    let server = Server::start(handler(|request| async move {
        let is_stream = request.uri().query().is_some();
        let (kind, text) = if is_stream {
            ("text/event-stream", CHUNKS.concat())
        } else {
            ("application/json", "{}".into())
        };
        let trailers = HeaderMap::from_iter([("x-sum".try_into()?, 7.into())]);
        let frames =
            [Frame::data(Bytes::from(text)), Frame::trailers(trailers)].map(Ok::<_, BoxError>);
        let response = Response::builder().header("content-type", kind).header("trailer", "x-sum");
        Ok(response.body(Body::new(StreamBody::new(stream::iter(frames))))?)
    }));
    let base = format!("{}/v1", server.url);
    for builder in [policy(), recording(policy()).0] {
        let client = builder.build().unwrap().service();
        let mut streamed = completion(&base, "m", "hi", true);
        *streamed.uri_mut() = format!("{}?stream", streamed.uri()).parse().unwrap();
        for mut request in [get(&base), completion(&base, "m", "hi", false), streamed] {
            request.headers_mut().insert("te", "trailers".try_into().unwrap());
            let body = client.clone().oneshot(request).await.unwrap().into_body();
            assert_eq!(body.collect().await.unwrap().trailers().unwrap()["x-sum"], "7");
        }
    }
}

#[tokio::test]
async fn a_download_keeps_its_length_while_it_is_watched() {
    let server = Server::start(handler(|_| async { Ok(Response::new(vec![7; 3 << 20].into())) }));
    let client = recording(policy()).0.build().unwrap().service();
    let (head, body) = client.oneshot(get(&server.url)).await.unwrap().into_parts();
    assert_eq!(head.headers["content-length"], (3 << 20).to_string());
    assert_eq!(body.size_hint().exact(), Some(3 << 20));
    assert_eq!(body.collect().await.unwrap().to_bytes().len(), 3 << 20);
}
