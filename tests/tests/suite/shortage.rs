//! Trouble on this machine, which must not be blamed on the server.

use std::io::{Read, Write};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use http::{Request, Response};
use reprise_cli::case::Script;
use reprise_cli::report::Report;
use reprise_host::{Body, BoxError};
use reprise_tests::{composed, in_repo, process};
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::PollSemaphore;
use tower::{Layer, Service, ServiceExt};

use crate::support::{BINARY, delivered, policy, post, replies, reprise, world};
use crate::transport::{ended, order};

#[tokio::test]
async fn calls_wait_for_file_descriptors_and_spend_no_attempt() {
    let (server, world) = world(json!({ "latencyMs": 300 }));
    let order = |n| post(&format!("{}/orders/{n}", server.url), &json!({ "text": format!("{n}") }));
    let calls = join_all((0..150).map(|n| composed::call(0, order(n)))).await;
    drop(reprise());
    let mut limited = process::command("sh");
    limited.args(["-c", r#"ulimit -n 48 && exec "$0" "$@""#, BINARY, "run"]);
    limited.arg(in_repo("tests/guests/dist/app3.wasm"));
    limited.env("REPRISE_CONFIG_JSON", "{providers:{http:{retry:{attempts:1}}}}");
    let ran = composed::finish(limited, &calls).await;
    assert_eq!(delivered(&world).len(), 150, "{}", ran.log);
    assert!(ran.log.contains("shortage"), "{}", ran.log);
}

#[tokio::test]
async fn a_reply_that_came_during_a_pause_wins_over_its_timeout() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let (arrive, arrived) = tokio::sync::oneshot::channel();
    let (pause, paused) = std::sync::mpsc::channel();
    let server = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
        arrive.send(()).unwrap();
        paused.recv().unwrap();
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").unwrap();
    });
    let mut client = policy().retry("attemptTimeoutMs", 1500).build().unwrap().service();
    let block = async {
        arrived.await.unwrap();
        pause.send(()).unwrap();
        std::thread::sleep(Duration::from_millis(2000));
    };
    assert_eq!(tokio::join!(order(&mut client, &url), block).0, ended("ok", "succeeded", 1));
    server.join().unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_wait_for_the_inner_service_is_not_attempt_time() {
    let script = Script::new(&replies(json!([{ "status": 200, "delayMs": 8000 }])));
    let service = OneAtATime {
        script: script.clone(),
        slots: PollSemaphore::new(Semaphore::new(1).into()),
        slot: None,
    };
    let client = policy().retry("attemptTimeoutMs", 10_000).build().unwrap().layer(service);
    let calls =
        (0..4).map(|n| client.clone().oneshot(post(&format!("http://fake/{n}"), &json!({}))));
    for result in join_all(calls).await {
        let report = Report::of(result).await;
        assert_eq!((report.outcome.as_str(), report.attempts), ("ok", Some(1)));
    }
    assert_eq!(script.seen().len(), 4);
}

/// A client with one connection.
struct OneAtATime {
    script: Script,
    slots: PollSemaphore,
    slot: Option<OwnedSemaphorePermit>,
}

impl Clone for OneAtATime {
    fn clone(&self) -> Self {
        Self { script: self.script.clone(), slots: self.slots.clone(), slot: None }
    }
}

impl Service<Request<Body>> for OneAtATime {
    type Response = Response<Body>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Response<Body>, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), BoxError>> {
        self.slot = ready!(self.slots.poll_acquire(context));
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let (script, slot) = (self.script.clone(), self.slot.take());
        Box::pin(async move {
            let _slot = slot;
            script.receive(request).await?.give().await
        })
    }
}
