//! The pooled client on real sockets: TLS, HTTP/2, proxies and stale connections.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use http::{Response, Version};
use reprise_cli::report::Report;
use reprise_host::{Body, Client, Retry};
use reprise_tests::process::{Daemon, eventually};
use reprise_tests::socket::{Server, handler, serve};
pub use reprise_tests::tls::Tls;
use rustls::RootCertStore;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tower::{Layer, Service, ServiceExt};

use crate::support::{get, policy, post, quick_policy, reprise, run};

fn trusting(tls: &Tls) -> Retry<Client> {
    quick_policy().build().unwrap().layer(tls.client())
}

/// Answers 200, after cutting the first `resets` connections in their handshake.
async fn serve_tls(tls: &Tls, resets: usize) -> (String, Arc<AtomicUsize>) {
    let acceptor = tls.acceptor.clone();
    let (address, connections) = listen(move |mut stream, earlier| {
        let acceptor = acceptor.clone();
        async move {
            if earlier < resets {
                let _ = stream.read_u8().await;
            } else if let Ok(stream) = acceptor.accept(stream).await {
                serve(stream, handler(|_| async { Ok(Response::new("hello".into())) })).await;
            }
        }
    })
    .await;
    (format!("https://localhost:{}/orders", address.port()), connections)
}

/// Passes each connection to `each`, with the number before it. Returns the address and the count.
pub async fn listen<F: Future<Output = ()> + Send + 'static>(
    each: impl Fn(TcpStream, usize) -> F + Send + 'static,
) -> (SocketAddr, Arc<AtomicUsize>) {
    let (listener, connections) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicUsize::new(0)));
    let (address, counted) = (listener.local_addr().unwrap(), connections.clone());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(each(stream, counted.fetch_add(1, SeqCst)));
        }
    });
    (address, connections)
}

pub async fn read_head(stream: &mut TcpStream) -> String {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(stream.read_u8().await.unwrap());
    }
    String::from_utf8(head).unwrap()
}

/// The outcome, reason and attempts of a POST that is not safe to repeat.
pub async fn order(client: &mut Retry<Client>, url: &str) -> (String, String, u32) {
    let request = http::Request::post(url).body(Body::default()).unwrap();
    let report = Report::of(client.call(request).await).await;
    (report.outcome, report.reason.unwrap(), report.attempts.unwrap())
}

pub fn ended(outcome: &str, reason: &str, attempts: u32) -> (String, String, u32) {
    (outcome.into(), reason.into(), attempts)
}

#[tokio::test]
async fn tls_works_in_both_versions_over_one_pooled_connection() {
    for (protocol, version) in [("http/1.1", Version::HTTP_11), ("h2", Version::HTTP_2)] {
        let tls = Tls::new(protocol);
        let ((url, connections), mut client) = (serve_tls(&tls, 0).await, trusting(&tls));
        for _ in 0..3 {
            let response = client.call(post(&url, &json!({}))).await.unwrap();
            assert_eq!(response.version(), version);
            assert_eq!(Report::of(Ok(response)).await.body.unwrap(), "hello");
            tokio::task::yield_now().await;
        }
        assert_eq!(connections.load(SeqCst), 1, "{protocol}");
    }
}

#[tokio::test]
async fn a_burst_shares_one_http2_connection() {
    let tls = Tls::new("h2");
    let ((url, connections), client) = (serve_tls(&tls, 0).await, tls.client());
    let calls = (0..50).map(|_| client.clone().oneshot(get(&url)));
    assert!(futures_util::future::join_all(calls).await.iter().all(Result::is_ok));
    assert_eq!(connections.load(SeqCst), 1);
}

#[tokio::test]
async fn an_untrusted_certificate_is_rejected_at_once() {
    let (url, _) = serve_tls(&Tls::new("h2"), 0).await;
    assert_eq!(
        order(&mut trusting(&Tls::new("h2")), &url).await,
        ended("rejected", "certificate", 1)
    );
}

#[tokio::test]
async fn a_reset_in_the_handshake_never_left() {
    let tls = Tls::new("h2");
    assert_eq!(
        order(&mut trusting(&tls), &serve_tls(&tls, 2).await.0).await,
        ended("ok", "succeeded", 3)
    );
    assert_eq!(
        order(&mut trusting(&tls), &serve_tls(&tls, 9).await.0).await,
        ended("exhausted", "handshake", 3)
    );
}

#[tokio::test]
async fn a_handshake_that_stalls_never_left() {
    let (address, _) =
        listen(|mut stream, _| async move { drop(stream.read_to_end(&mut Vec::new()).await) })
            .await;
    let mut client = quick_policy()
        .retry("attemptTimeoutMs", 200)
        .build()
        .unwrap()
        .layer(Client::with_roots(RootCertStore::empty()));
    assert_eq!(
        order(&mut client, &format!("https://{address}/")).await,
        ended("exhausted", "connect", 3)
    );
}

#[tokio::test]
async fn only_a_refused_http2_stream_is_known_to_be_unprocessed() {
    let cases = [
        (h2::Reason::REFUSED_STREAM, ended("ok", "succeeded", 2), 2),
        (h2::Reason::INTERNAL_ERROR, ended("unknown", "reset", 1), 1),
    ];
    for (reason, expected, requests) in cases {
        let (tls, streams) = (Tls::new("h2"), Arc::new(AtomicUsize::new(0)));
        let (acceptor, counted) = (tls.acceptor.clone(), streams.clone());
        let (address, _) = listen(move |stream, _| {
            let (acceptor, counted) = (acceptor.clone(), counted.clone());
            async move {
                let mut connection =
                    h2::server::handshake(acceptor.accept(stream).await.unwrap()).await.unwrap();
                while let Some(Ok((_, mut respond))) = connection.accept().await {
                    match counted.fetch_add(1, SeqCst) {
                        0 => respond.send_reset(reason),
                        _ => drop(respond.send_response(Response::new(()), true)),
                    }
                }
            }
        })
        .await;
        assert_eq!(
            order(&mut trusting(&tls), &format!("https://localhost:{}/", address.port())).await,
            expected
        );
        assert_eq!(streams.load(SeqCst), requests);
    }
}

const OK: &[u8] = b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n";

#[tokio::test]
async fn a_pooled_connection_that_was_closed_while_idle_costs_no_attempt() {
    let closed = Arc::new(AtomicUsize::new(0));
    let counted = closed.clone();
    let (address, connections) = listen(move |mut stream, _| {
        let counted = counted.clone();
        async move {
            read_head(&mut stream).await;
            stream.write_all(OK).await.unwrap();
            stream.shutdown().await.unwrap();
            let _ = stream.read_u8().await;
            counted.fetch_add(1, SeqCst);
        }
    })
    .await;
    let (mut client, url) =
        (quick_policy().build().unwrap().service(), format!("http://{address}/"));
    assert_eq!(order(&mut client, &url).await, ended("ok", "succeeded", 1));
    eventually("the client sees the close", async || closed.load(SeqCst) == 1).await;
    assert_eq!(order(&mut client, &url).await, ended("ok", "succeeded", 1));
    assert_eq!(connections.load(SeqCst), 2);
}

#[tokio::test]
async fn a_pooled_connection_that_dies_under_a_request_is_not_resent_behind_our_back() {
    let (address, connections) = listen(|mut stream, _| async move {
        read_head(&mut stream).await;
        stream.write_all(OK).await.unwrap();
        read_head(&mut stream).await;
    })
    .await;
    let (mut client, url) =
        (quick_policy().build().unwrap().service(), format!("http://{address}/"));
    assert_eq!(order(&mut client, &url).await, ended("ok", "succeeded", 1));
    tokio::task::yield_now().await;
    assert_eq!(order(&mut client, &url).await, ended("unknown", "reset", 1));
    assert_eq!(connections.load(SeqCst), 1);
}

#[tokio::test]
async fn https_proxy_and_no_proxy_are_kept_to() {
    let tls = Tls::new("h2");
    let ((url, _), roots) = (serve_tls(&tls, 0).await, tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&roots, tls.authority.pem()).unwrap();
    let (proxy, tunnels) = listen(|mut stream, _| async move {
        let head = read_head(&mut stream).await;
        assert!(
            head.starts_with("CONNECT localhost:") && head.contains("Basic dXNlcjpwYXNz"),
            "{head}"
        );
        let mut server = TcpStream::connect(head.split(' ').nth(1).unwrap()).await.unwrap();
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        let _ = tokio::io::copy_bidirectional(&mut stream, &mut server).await;
    })
    .await;
    for no_proxy in ["example.com", "localhost"] {
        let mut command = reprise();
        command
            .env("SSL_CERT_FILE", roots.path())
            .env("HTTPS_PROXY", format!("http://user:pass@{proxy}"))
            .env("NO_PROXY", no_proxy);
        assert_eq!(run(command.args(["send", &url])).await.out, "hello");
        assert_eq!(tunnels.load(SeqCst), 1, "NO_PROXY={no_proxy}");
    }
}

#[tokio::test]
async fn a_failure_behind_a_reqwest_redirect_does_not_pass_for_unsent() {
    let dead = Server::dead();
    let (server, script) =
        crate::support::script(json!([{ "status": 303, "headers": { "location": dead.url } }]));
    let client = quick_policy()
        .build()
        .unwrap()
        .reqwest(reqwest::Client::builder().no_proxy())
        .unwrap()
        .build();
    let reqwest_middleware::Error::Middleware(error) =
        client.post(&server.url).body("order").send().await.unwrap_err()
    else {
        panic!()
    };
    assert_eq!(
        error.downcast::<reprise_host::Error>().unwrap().outcome(),
        reprise_host::Outcome::Unknown
    );
    assert_eq!(script.seen().len(), 1);

    let (server, script) = crate::support::script(
        json!([{ "status": 307, "headers": { "location": "/moved" } }, { "status": 200 }]),
    );
    let response = client.post(&server.url).body("order").send().await.unwrap();
    assert_eq!((response.url().path(), &*script.seen()[1].body), ("/moved", &b"order"[..]));
}

#[tokio::test]
async fn a_burst_gets_through_nginx_limit_req_with_no_header_to_go_by() {
    for (burst, one_path) in [("", true), ("burst=20 nodelay", true), ("burst=5 nodelay", false)] {
        let zone =
            "limit_req_zone $binary_remote_addr zone=all:1m rate=20r/s; limit_req_status 429;";
        let nginx = Daemon::nginx(
            zone,
            &format!("location / {{ limit_req zone=all {burst}; empty_gif; }}"),
        )
        .await;
        let client = policy().build().unwrap().service();
        let calls = (0..100).map(|item| {
            let url =
                format!("http://{}/items{}{item}", nginx.address, if one_path { "?" } else { "/" });
            client.clone().oneshot(get(&url))
        });
        let statuses = futures_util::future::join_all(calls)
            .await
            .into_iter()
            .map(|result| result.unwrap().status());
        assert_eq!(statuses.filter(|status| status.is_success()).count(), 100, "limit_req {burst}");
    }
}
