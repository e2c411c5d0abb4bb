//! Clients' connections: too many, idle, half closed, gone or slow.

use std::process::Stdio;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use reprise_host::Client;
use reprise_tests::process::{Proxy, eventually, free_address, send_plain, signal};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::sleep;

use super::{connect, exchange, limited, metrics, until_metric, watched};
use crate::support::{flood, get, post, reprise, script, world};

#[tokio::test]
async fn more_calls_than_descriptors_are_all_delivered_at_the_first_try() {
    for ulimit in ["-Sn 128", "-n 160"] {
        let (server, script) = script(json!([{ "status": 200, "delayMs": 300 }]));
        let (proxy, client) =
            (Proxy::start(limited(ulimit), &server.url, &[]).await, Client::new());
        let order = |n| post(&format!("{}/orders/{n}", proxy.url), &json!({}));
        let reports = join_all((0..250).map(|n| send_plain(&client, order(n)))).await;
        for report in reports {
            assert_eq!(
                (report.status, report.attempts),
                (Some(200), Some(1)),
                "{ulimit}: {report:?}"
            );
        }
        assert_eq!(script.seen().len(), 250);
        // A soft limit is raised, and a hard one is named.
        assert_eq!(proxy.log().concat().contains("shortage"), ulimit == "-n 160");
    }
}

#[tokio::test]
async fn idle_clients_make_way_when_descriptors_are_short() {
    let (server, _) = script(json!([{ "status": 200 }]));
    let proxy = Proxy::start(limited("-n 160"), &server.url, &[]).await;
    let _idle = join_all((0..40).map(|_| connect(&proxy, ""))).await;
    assert_eq!(send_plain(&Client::new(), get(&proxy.url)).await.status, Some(200));
}

#[tokio::test]
async fn an_idle_connection_is_kept_and_its_limit_is_announced() {
    let (server, script) = script(json!([{ "status": 200 }]));
    let proxy = watched(&server.url, &[]).await;
    let mut stream = connect(&proxy, "GET / HTTP/1.1\r\n\r\n").await;
    sleep(Duration::from_secs(13)).await;
    stream.write_all(b"POST / HTTP/1.1\r\nConnection: close\r\n\r\n").await.unwrap();
    let mut responses = String::new();
    stream.read_to_string(&mut responses).await.unwrap();
    assert_eq!(responses.matches("HTTP/1.1 200").count(), 2, "{responses}");
    assert_eq!(responses.matches("keep-alive: timeout=600").count(), 1, "{responses}");
    assert_eq!(script.seen().len(), 2);
}

#[tokio::test]
async fn a_client_that_closes_its_sending_half_gets_its_answers() {
    let chunks = json!([{ "body": "sl" }, { "afterMs": 1_500, "body": "ow" }]);
    let request = "POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi";
    let rows = [
        (json!({ "status": 200, "body": "quick" }), 1, "quick"),
        (json!({ "status": 200, "body": "late", "delayMs": 1_500 }), 1, "late"),
        (json!({ "status": 200, "chunks": chunks }), 1, "ow\r\n0\r\n\r\n"),
        (json!({ "status": 200, "body": "both", "delayMs": 200 }), 2, "both"),
    ];
    let plays = rows.map(async |(reply, requests, end)| {
        let (server, _) = script(json!([reply]));
        let proxy = watched(&server.url, &[]).await;
        let (mut stream, mut text) =
            (connect(&proxy, &request.repeat(requests)).await, String::new());
        stream.shutdown().await.unwrap();
        stream.read_to_string(&mut text).await.unwrap();
        assert!(text.starts_with("HTTP/1.1 200") && text.ends_with(end), "{text}");
        assert_eq!((text.matches("HTTP/1.1 200").count(), text.contains("HH")), (requests, false));
    });
    join_all(plays).await;
}

#[tokio::test]
async fn a_half_close_in_the_middle_of_a_stream_does_not_end_it() {
    let chunks = json!([{ "body": "sl" }, { "afterMs": 1_500, "body": "ow" }]);
    let (server, _) = script(json!([{ "status": 200, "chunks": chunks }]));
    let proxy = watched(&server.url, &[]).await;
    let (mut stream, mut rest) = (connect(&proxy, "GET / HTTP/1.1\r\n\r\n").await, String::new());
    stream.read_u8().await.unwrap();
    stream.shutdown().await.unwrap();
    stream.read_to_string(&mut rest).await.unwrap();
    assert!(rest.ends_with("2\r\now\r\n0\r\n\r\n"), "{rest}");
}

#[tokio::test]
async fn a_thousand_small_headers_pass() {
    let (server, mut upstream) = super::raw_server("HTTP/1.1 204 No Content\r\n\r\n").await;
    let proxy = watched(&server, &[]).await;
    let headers: String = (0..1_000).map(|n| format!("x-{n}: 1\r\n")).collect();
    let response =
        exchange(&proxy, &format!("GET / HTTP/1.1\r\nConnection: close\r\n{headers}\r\n")).await;
    assert!(response.starts_with("HTTP/1.1 204"), "{response}");
    assert_eq!(upstream.recv().await.unwrap().matches("\nx-").count(), 1_000);
}

#[tokio::test]
async fn a_log_that_nobody_reads_stops_nothing() {
    let (server, _) = script(json!([{ "status": 404 }]));
    let (address, client) = (free_address(), Client::new());
    let mut command = reprise();
    command.args(["proxy", "--format", "json", "--listen", &address.to_string()]);
    let mut child =
        command.args(["--upstream", &server.url]).stderr(Stdio::piped()).spawn().unwrap();
    eventually("it listens", async || TcpStream::connect(address).await.is_ok()).await;
    // Their events are several times what a pipe holds.
    let calls =
        stream::iter(0..1_000).map(|_| send_plain(&client, get(&format!("http://{address}"))));
    assert!(calls.buffer_unordered(8).all(async |report| report.status == Some(404)).await);
    signal(&child, "TERM").await;
    assert!(child.wait().await.unwrap().success());
}

#[tokio::test]
async fn a_client_that_leaves_a_stream_cancels_its_call() {
    let chunks = json!([{ "body": super::streams::CONTENT }]);
    let (server, _) = script(json!([super::streams::events(chunks, Some("stall"))]));
    let proxy = watched(&server.url, &[]).await;
    let mut client = connect(&proxy, &super::streams::completion("1.1")).await;
    // With nothing left unread, its close looks like a half-close.
    let mut read = Vec::new();
    while !read.ends_with(b"\n\n\r\n") {
        client.read_buf(&mut read).await.unwrap();
    }
    until_metric(&proxy, "reprise_live_calls 1").await;
    drop(client);
    until_metric(&proxy, "reprise_live_calls 0").await;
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
