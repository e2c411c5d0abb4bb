//! Which connections are reused, and what is sent on them.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use http::{HeaderName, Request, Response};
use reprise_cli::report::Report;
use reprise_host::{Body, BoxError, Client};
use reprise_tests::process::eventually;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::Barrier;
use tokio::time::{Instant, sleep, timeout};
use tower::{Layer, ServiceExt, service_fn};

use crate::support::{get, policy, quick_policy, script};
use crate::transport::{ended, listen, order, read_head};

/// A server that closes a connection which has been idle for `limit`. As over a network, a request
/// that leaves just before then arrives too late.
async fn closing_server(limit: Duration, is_stated: bool) -> (SocketAddr, Arc<AtomicUsize>) {
    const TRIP: Duration = Duration::from_millis(150);
    let stated = format!("keep-alive: timeout={}, max=100\r\n", limit.as_secs());
    let head = format!(
        "HTTP/1.1 200 OK\r\n{}content-length: 0\r\n\r\n",
        if is_stated { &stated } else { "" }
    );
    listen(move |mut stream, _| {
        let head = head.clone();
        async move {
            loop {
                read_head(&mut stream).await;
                stream.write_all(head.as_bytes()).await.unwrap();
                let idle = Instant::now();
                let next = timeout(limit, stream.peek(&mut [0])).await;
                if !matches!(next, Ok(Ok(1))) || idle.elapsed() > limit - TRIP {
                    return;
                }
            }
        }
    })
    .await
}

#[tokio::test]
async fn a_send_never_rides_a_connection_that_is_about_to_close() {
    let rows = [(1, true), (2, true), (1, false), (2, false)];
    join_all(rows.map(async |(seconds, is_stated)| {
        let limit = Duration::from_secs(seconds);
        let (address, _) = closing_server(limit, is_stated).await;
        let (mut client, url) = (policy().build().unwrap().service(), format!("http://{address}/"));
        for early in [120, 80, 40, 0] {
            assert_eq!(
                order(&mut client, &url).await,
                ended("ok", "succeeded", 1),
                "{seconds} {is_stated}"
            );
            sleep(limit - Duration::from_millis(early)).await;
        }
    }))
    .await;
}

#[tokio::test]
async fn reqwest_keeps_to_a_stated_keep_alive_timeout() {
    let (address, _) = closing_server(Duration::from_secs(1), true).await;
    let client = reqwest::Client::builder().no_proxy();
    let client = policy().build().unwrap().reqwest(client).unwrap().build();
    for pause in [880, 920, 960, 0] {
        assert_eq!(client.post(format!("http://{address}/")).send().await.unwrap().status(), 200);
        sleep(Duration::from_millis(pause)).await;
    }
}

#[tokio::test]
async fn a_quiet_client_reuses_connections_once_it_has_seen_them_last() {
    let (address, connections) = closing_server(Duration::from_secs(75), false).await;
    let (mut client, url) = (policy().build().unwrap().service(), format!("http://{address}/"));
    for _ in 0..9 {
        assert_eq!(order(&mut client, &url).await, ended("ok", "succeeded", 1));
        sleep(Duration::from_millis(700)).await;
    }
    assert!((2..=5).contains(&connections.load(SeqCst)), "{connections:?}");
}

#[tokio::test]
async fn a_burst_leaves_few_idle_connections() {
    const BURST: usize = 320;
    let (all_here, closed) = (Arc::new(Barrier::new(BURST)), Arc::new(AtomicUsize::new(0)));
    let counted = closed.clone();
    let (address, _) = listen(move |mut stream, _| {
        let (all_here, closed) = (all_here.clone(), counted.clone());
        async move {
            read_head(&mut stream).await;
            all_here.wait().await;
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").await.unwrap();
            let _ = stream.read_u8().await;
            closed.fetch_add(1, SeqCst);
        }
    })
    .await;
    let client = Client::new();
    let calls = (0..BURST).map(|_| client.clone().oneshot(get(&format!("http://{address}/"))));
    assert!(join_all(calls).await.iter().all(Result::is_ok));
    eventually("all but 256 are closed", async || closed.load(SeqCst) == BURST - 256).await;
    drop(client);
    eventually("all are closed", async || closed.load(SeqCst) == BURST).await;
}

fn fill(headers: &mut http::HeaderMap) {
    let names = (0..25_000).map(|n| HeaderName::try_from(format!("x-{n}")).unwrap());
    assert!(!{ names }.all(|name| headers.try_insert(name, 1.into()).is_ok()), "a map holds fewer");
}

#[tokio::test]
async fn as_many_headers_as_a_map_holds_cause_no_panic() {
    let (server, script) = script(json!([{ "status": 200 }]));
    let crowded = || {
        let mut request = Request::post(&server.url).body(Body::from("x")).unwrap();
        fill(request.headers_mut());
        request
    };
    let policy = quick_policy().build().unwrap();
    let report = Report::of(policy.service().oneshot(crowded()).await).await;
    assert_eq!(
        (report.outcome.as_str(), report.reason.as_deref()),
        ("rejected", Some("invalid-request"))
    );
    assert!(report.error.unwrap().contains("at most 16000 headers"));
    assert!(Client::new().oneshot(crowded()).await.is_err());
    let client = policy.reqwest(reqwest::Client::builder().no_proxy()).unwrap().build();
    assert!(client.execute(crowded().map(|_| "x").try_into().unwrap()).await.is_err());
    assert!(script.seen().is_empty());

    let crowding = service_fn(|_| async {
        let mut response = Response::builder().status(404).body(Body::default())?;
        fill(response.headers_mut());
        Ok::<_, BoxError>(response)
    });
    assert_eq!(policy.layer(crowding).oneshot(get(&server.url)).await.unwrap().status(), 404);
}

#[tokio::test]
async fn a_response_may_have_hundreds_of_headers() {
    let headers: serde_json::Map<_, _> = (0..500).map(|n| (format!("x-{n}"), json!("1"))).collect();
    let (server, _) = script(json!([{ "status": 200, "headers": headers }]));
    let response = policy().build().unwrap().service().oneshot(get(&server.url)).await.unwrap();
    assert_eq!(response.headers()["x-499"], "1");
}

static SIGNATURES: AtomicUsize = AtomicUsize::new(0);

fn signature() -> http::HeaderValue {
    SIGNATURES.fetch_add(1, SeqCst).into()
}

#[tokio::test]
async fn a_later_reqwest_middleware_signs_each_attempt_afresh() {
    struct Signer;

    #[reprise_host::async_trait]
    impl reqwest_middleware::Middleware for Signer {
        async fn handle(
            &self,
            mut request: reqwest::Request,
            extensions: &mut http::Extensions,
            next: reqwest_middleware::Next<'_>,
        ) -> reqwest_middleware::Result<reqwest::Response> {
            request.headers_mut().append("x-signature", signature());
            next.run(request, extensions).await
        }
    }

    let replies = json!([{ "status": 503 }, { "status": 200 }]);
    let ((server, script), policy) = (script(replies), quick_policy().build().unwrap());
    let client =
        policy.reqwest(reqwest::Client::builder().no_proxy()).unwrap().with(Signer).build();
    client.get(&server.url).send().await.unwrap();

    let seen = script.seen();
    let signatures: Vec<_> =
        seen.iter().flat_map(|seen| seen.headers.get_all("x-signature")).collect();
    assert_eq!(signatures, ["0", "1"]);
}
