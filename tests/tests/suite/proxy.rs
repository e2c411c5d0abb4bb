//! `reprise proxy`, over real sockets.

use futures_util::future::join_all;
use reprise_host::{Body, Client};
use reprise_tests::process::{self, Proxy, eventually, send_plain, signal};
use reprise_tests::socket::Server;
use reprise_tests::world::World;
use reprise_tests::{SECRET, scenario};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tower::ServiceExt;

use crate::host::{assert_chunk_by_chunk, streaming};
use crate::support::{
    delivered, flood, get, post, reprise, run, script, send_message, telegram_url, world,
};

pub async fn watched(upstream: &str, flags: &[&str]) -> Proxy {
    Proxy::start(reprise(), upstream, &[&["--format", "json", "--metrics", "0"], flags].concat())
        .await
}

pub async fn metrics(proxy: &Proxy) -> String {
    send_plain(&Client::new(), get(&format!("{}/metrics", proxy.metrics))).await.body.unwrap()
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
async fn a_stream_passes_chunk_by_chunk() {
    let (server, sender) = streaming();
    let proxy = watched(&server.url, &["--provider", "openai"]).await;
    let call = Client::new().oneshot(post(&format!("{}/v1/responses", proxy.url), &json!({})));
    assert_chunk_by_chunk(sender, async { Body::new(call.await.unwrap().into_body()) }).await;
}

#[tokio::test]
async fn a_client_that_disconnects_cancels_its_call() {
    let (server, world) = world(json!({ "refusals": [flood("1", 50)] }));
    let proxy = watched(&server.url, &[]).await;
    let client =
        connect(&proxy, "GET /bot1:x/sendMessage?chat_id=1&text=hi HTTP/1.1\r\n\r\n").await;
    eventually("it waits", async || metrics(&proxy).await.contains("reprise_queue_depth 1")).await;
    drop(client);
    eventually("it is cancelled", async || metrics(&proxy).await.contains("reprise_live_calls 0"))
        .await;
    assert_eq!(world.ledger().requests.len(), 1);
}

#[tokio::test]
async fn a_response_whose_body_breaks_at_once_still_has_its_head() {
    let headers = json!({ "retry-after": "500", "content-length": "9" });
    let (server, _) = script(
        json!([{ "status": 429, "headers": headers, "chunks": [{ "body": "{" }], "fault": "reset" }]),
    );
    let response = exchange(&watched(&server.url, &[]).await, "GET / HTTP/1.1\r\n\r\n").await;
    assert!(response.contains("reprise-wait-ms: 500000"), "{response}");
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

#[tokio::test]
async fn slow_and_oversized_requests_are_refused_unsent() {
    let (server, script) = script(json!([{ "status": 200 }]));
    let proxy = watched(&server.url, &["--max-body-mib", "1"]).await;
    let upload = |framing: &str, body: &str| {
        format!("POST / HTTP/1.1\r\nConnection: close\r\n{framing}\r\n\r\n{body}")
    };
    let mib = "x".repeat(1 << 20);
    let requests = [
        (upload("Content-Length: 1048577", ""), "HTTP/1.1 413"),
        (upload("Transfer-Encoding: chunked", &format!("100001\r\n{mib}x")), "HTTP/1.1 413"),
        (upload("Content-Length: 9", "slow"), "HTTP/1.1 408"),
        (upload(&format!("X-Large: {}", &mib[..66_000]), ""), "HTTP/1.1 431"),
        ("GET / HTTP/1.1\r\nX-Slow: ".into(), ""),
    ];
    for (response, (_, status)) in
        join_all(requests.iter().map(|(request, _)| exchange(&proxy, request)))
            .await
            .iter()
            .zip(&requests)
    {
        assert_eq!(response.get(..12).unwrap_or(response), *status);
    }
    assert!(script.seen().is_empty());
    assert!(
        exchange(&proxy, &upload("Content-Length: 1048576", &mib))
            .await
            .starts_with("HTTP/1.1 200")
    );
}

#[tokio::test]
async fn curl_posts_once_after_a_lost_reply_and_the_metrics_say_so() {
    let (server, world) = world(json!({ "faults": { "script": ["unavailable", "reset-after"] } }));
    let proxy = watched(&server.url, &[]).await;
    let mut curl = process::command(process::tool(&["curl"]));
    curl.args([
        "-sS",
        "--retry",
        "3",
        "-w",
        "%{http_code}",
        "-d",
        "chat_id=1&text=once",
        &telegram_url(&proxy.url, "sendMessage"),
    ]);
    let ended = run(&mut curl).await;
    assert!(
        ended.out.contains("reprise: outcome unknown") && ended.out.ends_with("424"),
        "{ended:?}"
    );
    assert_eq!(delivered(&world), ["once"]);

    let metrics = metrics(&proxy).await;
    for line in [
        r#"reprise_calls_total{provider="telegram",outcome="unknown"} 1"#,
        r#"reprise_attempts_total{provider="telegram"} 2"#,
        r#"reprise_waits_total{provider="telegram",kind="retry",reason="unavailable"} 1"#,
    ] {
        assert!(metrics.contains(line), "{metrics}");
    }
    eventually("both events are logged", async || proxy.log().len() == 2).await;
    assert!(
        proxy
            .log()
            .iter()
            .all(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["route"]
                == "sendMessage")
    );
    assert!(!(metrics + &proxy.log().concat()).contains(SECRET));
    assert_eq!(
        send_plain(&Client::new(), get(&format!("{}/health", proxy.metrics))).await.status,
        Some(200)
    );
}
