//! `reprise proxy`, over real sockets.

mod connections;
mod matrix;
mod soak;
mod store;
mod streams;
mod upstreams;
mod watching;

use futures_util::future::join_all;
use reprise_host::Client;
use reprise_tests::process::{self, Proxy, eventually, send_plain, signal};
use reprise_tests::scenario;
use reprise_tests::socket::Server;
use reprise_tests::world::World;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

use crate::support::{BINARY, delivered, flood, get, reprise, script, send_message, world};

pub async fn watched(upstream: &str, flags: &[&str]) -> Proxy {
    Proxy::start(reprise(), upstream, &[&["--format", "json", "--metrics", "0"], flags].concat())
        .await
}

pub async fn metrics(proxy: &Proxy) -> String {
    send_plain(&Client::new(), get(&format!("{}/metrics", proxy.metrics))).await.body.unwrap()
}

/// Waits until the metrics have `line`.
async fn until_metric(proxy: &Proxy, line: &str) {
    eventually(line, async || metrics(proxy).await.lines().any(|found| found == line)).await;
}

/// `reprise`, under the shell's `ulimit` with these arguments.
fn limited(ulimit: &str) -> tokio::process::Command {
    drop(reprise());
    let mut shell = process::command("sh");
    shell.args(["-c", &format!("ulimit {ulimit} && exec \"$0\" \"$@\""), BINARY]);
    shell
}

async fn connect(proxy: &Proxy, request: &str) -> TcpStream {
    let mut stream = TcpStream::connect(proxy.url.trim_start_matches("http://")).await.unwrap();
    stream.write_all(request.as_bytes()).await.unwrap();
    stream
}

/// All that the proxy writes before it closes the connection.
async fn exchange(proxy: &Proxy, request: &str) -> String {
    let mut response = Vec::new();
    let _ = connect(proxy, request).await.read_to_end(&mut response).await;
    String::from_utf8(response).unwrap()
}

/// The URL of a server that writes `response` to each connection, and the requests as they came.
async fn raw_server(response: &str) -> (String, mpsc::UnboundedReceiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let ((sender, requests), response) = (mpsc::unbounded_channel(), response.to_owned());
    let is_whole = |request: &str| match request.split_once("\r\n\r\n") {
        Some((head, body)) => !head.contains("chunked") || body.ends_with("\r\n\r\n"),
        None => false,
    };
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let mut request = Vec::new();
            while stream.read_buf(&mut request).await.is_ok_and(|size| size > 0)
                && !is_whole(&String::from_utf8_lossy(&request))
            {}
            let _ = sender.send(String::from_utf8_lossy(&request).into_owned());
            let _ = stream.write_all(response.as_bytes()).await;
        }
    });
    (url, requests)
}

#[tokio::test]
async fn the_scenarios_keep_their_promises_through_the_proxy() {
    let runs =
        scenario::all(1).into_iter().filter(|scenario| scenario.headline).map(async |scenario| {
            let world = World::new(scenario.world.clone());
            let server = Server::world(&world);
            let proxy =
                Proxy::start(reprise(), &server.url, &["--provider", scenario.provider]).await;
            let results = Proxy::play(&[proxy], &scenario).await;
            let verdict = scenario.judge(&world.ledger(), &results);
            assert_eq!(verdict.problems, [""; 0], "{}", scenario.name);
            let is_certain = scenario.world.faults.rate == 0.0 && scenario.target.refused.is_none();
            assert!(
                !is_certain || verdict.score.lost == 0,
                "{}: {}",
                scenario.name,
                verdict.score.summary
            );
        });
    join_all(runs).await;
}

#[tokio::test]
async fn it_forwards_to_its_upstream_whatever_the_request_says_and_drops_hop_by_hop_headers() {
    let (elsewhere, never) = script(json!([{ "status": 200 }]));
    let reply_headers = json!({ "location": "/next", "keep-alive": "timeout=5", "connection": "x-inner", "x-inner": "1", "x-kept": "1" });
    let (server, script) = script(json!([{ "status": 302, "headers": reply_headers }]));
    let proxy = watched(&format!("{}/base/", server.url), &[]).await;
    assert!(proxy.url.starts_with("http://127.0.0.1:"));

    let headers = format!(
        "Host: {}\r\nConnection: close, x-hop\r\nX-Hop: 1\r\nProxy-Authorization: x\r\nX-End: 1",
        elsewhere.address()
    );
    let response =
        exchange(&proxy, &format!("GET {}/a?b=c HTTP/1.1\r\n{headers}\r\n\r\n", elsewhere.url))
            .await;
    assert!(
        response.starts_with("HTTP/1.1 302")
            && response.contains("location: /next")
            && response.contains("x-kept"),
        "{response}"
    );
    assert!(!response.contains("x-inner") && !response.contains("keep-alive"), "{response}");
    let [seen] = &script.seen()[..] else { panic!("one request is expected") };
    let mut names: Vec<_> = seen.headers.keys().map(|name| name.as_str()).collect();
    names.sort_unstable();
    assert_eq!(
        (&*seen.path, seen.text("b").unwrap(), names),
        ("/base/a", "c".into(), vec!["host", "x-end"])
    );
    assert_eq!(seen.headers["host"], server.address().to_string());

    let tunnel = exchange(
        &proxy,
        &format!("CONNECT {} HTTP/1.1\r\nConnection: close\r\n\r\n", elsewhere.address()),
    )
    .await;
    assert!(tunnel.starts_with("HTTP/1.1 400") && never.seen().is_empty(), "{tunnel}");
}

#[tokio::test]
async fn with_no_response_it_answers_502_with_the_outcome() {
    let dead = Server::dead();
    let proxy = watched(&dead.url, &[]).await;
    let report = send_plain(&Client::new(), get(&proxy.url)).await;
    assert_eq!(
        (report.status, &*report.outcome, report.attempts),
        (Some(502), "exhausted", Some(3))
    );
}

#[tokio::test]
async fn a_get_keeps_a_body_that_has_to_be_streamed() {
    let (server, script) = script(json!([{ "status": 200 }]));
    let proxy = watched(&server.url, &[]).await;
    let mut stream =
        connect(&proxy, "GET / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n").await;
    tokio::time::sleep(std::time::Duration::from_millis(1_500)).await;
    stream.write_all(b"1\r\nb\r\n0\r\n\r\n").await.unwrap();
    stream.read_u8().await.unwrap();
    assert_eq!(script.seen()[0].body, "ab");
}

#[tokio::test]
async fn sigterm_defers_waiting_calls_and_finishes_those_in_flight() {
    let (server, world) = world(json!({ "successMs": 3_000, "refusals": [flood("1", 50)] }));
    let (mut proxy, client) = (watched(&server.url, &[]).await, Client::new());
    let calls = [(1, "held"), (1, "held"), (2, "in flight")].map(|(chat, text)| {
        tokio::spawn(send_plain(&client, send_message(&proxy.url, chat, text)))
    });
    eventually("two wait", async || {
        world.ledger().requests.len() == 2
            && metrics(&proxy).await.contains("reprise_queue_depth 2")
    })
    .await;
    signal(&proxy.child, "TERM").await;

    let reports: Vec<_> = join_all(calls)
        .await
        .into_iter()
        .map(Result::unwrap)
        .inspect(|report| assert!(report.wait_ms.is_none_or(|wait| wait > 20_000), "{report:?}"))
        .map(|report| (report.outcome, report.status.unwrap()))
        .collect();
    assert_eq!(
        reports,
        [("deferred".into(), 429), ("deferred".into(), 429), ("ok".to_owned(), 200)]
    );
    assert!(proxy.child.wait().await.unwrap().success());
    assert_eq!(delivered(&world), ["in flight"]);
}
