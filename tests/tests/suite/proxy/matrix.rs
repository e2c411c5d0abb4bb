//! Whatever works through the bare client works through the proxy.

use futures_util::future::join_all;
use http::{Method, Request};
use reprise_host::{Body, Client};
use reprise_tests::process::send_plain;
use serde_json::json;

use super::{raw_server, watched};
use crate::support::{post, script};

#[tokio::test]
async fn an_odd_but_healthy_response_reads_the_same() {
    let large = "x".repeat(3 << 20);
    let headers: String = (0..90).map(|n| format!("x-{n}: 1\r\n")).collect();
    let ok = |rest: &str| format!("HTTP/1.1 200 OK\r\nConnection: close\r\n{rest}");
    let responses = [
        "HTTP/1.0 200 OK\r\n\r\nended by a close".into(),
        "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n".into(),
        "HTTP/1.1 304 Not Modified\r\nConnection: close\r\nContent-Length: 9\r\n\r\n".into(),
        "HTTP/1.1 299 Odd\r\nConnection: close\r\nContent-Length: 0\r\n\r\n".into(),
        format!("HTTP/1.1 103 Early Hints\r\n\r\n{}", ok("Content-Length: 2\r\n\r\nhi")),
        ok("Transfer-Encoding: chunked\r\n\r\n1;a=b\r\nh\r\n1\r\ni\r\n0\r\n\r\n"),
        ok("Content-Type: application/json\r\nContent-Length: 8\r\n\r\nnot JSON"),
        ok(
            "Content-Type: application/json\r\nContent-Encoding: odd\r\nContent-Length: 2\r\n\r\nhi",
        ),
        ok("Content-Type: text/event-stream\r\n\r\ndata: of no known dialect\n\n"),
        ok("Content-Type: text/event-stream\r\nContent-Length: 9\r\n\r\ndata: 1\n\n"),
        ok("Set-Cookie: a=1\r\nSet-Cookie: b=2\r\nX-Name: Zoë\r\nContent-Length: 0\r\n\r\n"),
        ok(&format!("{headers}Content-Length: 2\r\n\r\nhi")),
        ok(&format!("Content-Length: {}\r\n\r\n{large}", large.len())),
    ];
    let servers = join_all(responses.iter().map(|response| raw_server(response))).await;
    let named: Vec<_> =
        servers.iter().enumerate().map(|(n, (url, _))| format!("u{n}={url}")).collect();
    let flags: Vec<_> = named[1..].iter().flat_map(|named| ["--upstream", named]).collect();
    let (proxy, client) = (watched(&named[0], &flags).await, Client::new());

    for (n, (url, _)) in servers.iter().enumerate() {
        for method in [Method::GET, Method::POST, Method::HEAD] {
            let send = |base: String| {
                let request = Request::builder().method(&method).uri(base + "/items");
                send_plain(&client, request.body(Body::default()).unwrap())
            };
            let (bare, ours) = (send(url.clone()).await, send(format!("{}/u{n}", proxy.url)).await);
            assert_eq!((bare.status.is_some(), &bare.error), (true, &None), "{method} {n}");
            assert_eq!((ours.status, &ours.error), (bare.status, &None), "{method} {n}");
            assert!(ours.body == bare.body, "{method} {n}");
            let framing = ["connection", "transfer-encoding", "content-length"];
            for (name, value) in bare.headers.iter().flatten() {
                let kept = ours.headers.as_ref().and_then(|headers| headers.get(name));
                assert!(framing.contains(&&**name) || kept == Some(value), "{method} {n}: {name}");
            }
        }
    }
}

#[tokio::test]
async fn a_mildly_faulty_server_delivers_no_less() {
    const CALLS: usize = 20;
    let ok = json!({ "status": 200, "json": { "ok": true } });
    let faults = [
        ok.clone(),
        json!({ "status": 200, "json": { "ok": true }, "delayMs": 1_500 }),
        json!({ "status": 429 }),
        json!({ "status": 429, "headers": { "retry-after": "1" } }),
        json!({ "status": 500 }),
        json!({ "status": 503 }),
        json!({ "status": 400 }),
        json!({ "fault": "reset" }),
    ];
    let plays = faults.map(async |fault| {
        let replies = (0..CALLS * 3).map(|n| if n % 10 == 3 { &fault } else { &ok });
        let replies = json!(replies.collect::<Vec<_>>());
        let delivered = async |base: &str| {
            let client = Client::new();
            let order = |n| send_plain(&client, post(&format!("{base}/orders/{n}"), &json!({})));
            let reports = join_all((0..CALLS).map(order)).await;
            reports.iter().filter(|report| report.status == Some(200)).count()
        };
        let ((direct, _), (behind, _)) = (script(replies.clone()), script(replies));
        let proxy = watched(&behind.url, &[]).await;
        let (bare, ours) = (delivered(&direct.url).await, delivered(&proxy.url).await);
        assert!(ours >= bare && bare >= CALLS - 2, "{fault}: {ours}, and {bare} when bare");
    });
    join_all(plays).await;
}
