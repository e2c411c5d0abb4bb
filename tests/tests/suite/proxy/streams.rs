//! Response bodies: streams, failures after the head, and trailers.

use std::time::Duration;

use http_body_util::BodyExt;
use reprise_host::{Body, Client};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::time::timeout;
use tower::ServiceExt;

use super::{connect, exchange, raw_server, watched};
use crate::host::{assert_chunk_by_chunk, streaming};
use crate::support::{post, script};

pub const CONTENT: &str =
    "data: {\"choices\":[{\"index\":0,\"delta\":{\"content\":\"Danube\"}}]}\n\n";
pub const DONE: &str = "data: [DONE]\n\n";
const OVERLOADED: &str =
    "data: {\"error\":{\"type\":\"server_error\",\"message\":\"Overloaded\"}}\n\n";

pub fn events(chunks: Value, fault: Option<&str>) -> Value {
    json!({ "status": 200, "headers": { "content-type": "text/event-stream" }, "chunks": chunks, "fault": fault })
}

fn prompt() -> Value {
    json!({ "model": "m", "stream": true, "messages": [{ "role": "user", "content": "hi" }] })
}

/// A request for a stream, in this version of HTTP.
pub fn completion(version: &str) -> String {
    let body = prompt().to_string();
    let headers = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
    format!(
        "POST /v1/chat/completions HTTP/{version}\r\nConnection: close\r\n{headers}\r\n\r\n{body}"
    )
}

/// What a client with a read timeout gets of a stream that pings for `seconds`, once for each of
/// `ends`, and whether it ends cleanly.
async fn after_pings(seconds: usize, ends: &[&str], patience: Duration) -> (String, bool) {
    let replies = ends.iter().enumerate().map(|(attempt, end)| {
        let pings = vec![
            json!({ "afterMs": 1_000, "body": ": ping\n\n" });
            if attempt == 0 { seconds } else { 0 }
        ];
        events([pings, vec![json!({ "body": end })]].concat().into(), None)
    });
    let (server, _) = script(replies.collect());
    let proxy = watched(&server.url, &[]).await;
    let call =
        Client::new().oneshot(post(&format!("{}/v1/chat/completions", proxy.url), &prompt()));
    let mut body = timeout(patience, call).await.expect("the head is in time").unwrap().into_body();
    let mut text = String::new();
    loop {
        match timeout(patience, body.frame()).await.expect("each chunk is in time") {
            Some(Ok(frame)) => text.push_str(str::from_utf8(frame.data_ref().unwrap()).unwrap()),
            end => return (text, end.is_none()),
        }
    }
}

#[tokio::test]
async fn a_stream_of_pings_outlasts_its_clients_read_timeout() {
    let (whole, patience) = (format!("{CONTENT}{DONE}"), Duration::from_secs(20));
    let (plain, retried, failed) = ([&*whole], [OVERLOADED, &*whole], [OVERLOADED]);
    let (plain, retried, failed) = tokio::join!(
        after_pings(32, &plain, patience),
        after_pings(22, &retried, patience),
        after_pings(22, &failed, patience),
    );
    for (text, is_clean) in [plain, retried] {
        assert!(is_clean && text.ends_with(&whole) && !text.contains("Overloaded"), "{text}");
    }
    assert!(!failed.1 && failed.0.contains("error"), "{failed:?}");
}

#[tokio::test]
async fn a_stream_that_fails_never_ends_cleanly() {
    let mut sized = events(json!([{ "body": CONTENT }]), None);
    sized["headers"]["content-length"] = CONTENT.len().into();
    let rows = [
        events(json!([{ "body": CONTENT }]), None),
        events(json!([{ "body": CONTENT }]), Some("reset")),
        events(json!([{ "body": CONTENT }, { "afterMs": 50, "body": OVERLOADED }]), None),
        sized,
    ];
    for reply in rows {
        let (server, script) = script(json!([reply]));
        let proxy = watched(&server.url, &[]).await;
        let text = exchange(&proxy, &completion("1.1")).await;
        assert!(text.contains("chunked") && text.contains(CONTENT), "{text}");
        assert!(!text.ends_with("0\r\n\r\n"), "{text}");
        // With no chunks, only a reset tells the client.
        let read = connect(&proxy, &completion("1.0")).await.read_to_end(&mut Vec::new()).await;
        assert!(read.is_err(), "{reply}");
        assert_eq!(script.seen().len(), 2);
    }
}

#[tokio::test]
async fn trailers_pass_both_ways() {
    let chunked =
        "Transfer-Encoding: chunked\r\nTrailer: x-sum\r\n\r\n2\r\nhi\r\n0\r\nx-sum: 7\r\n\r\n";
    let (server, mut upstream) = raw_server(&format!("HTTP/1.1 200 OK\r\n{chunked}")).await;
    let request = format!("POST / HTTP/1.1\r\nConnection: close, te\r\nTE: trailers\r\n{chunked}");
    let response = exchange(&watched(&server, &[]).await, &request).await;
    for message in [response, upstream.recv().await.unwrap()] {
        assert!(message.ends_with("hi\r\n0\r\nx-sum: 7\r\n\r\n"), "{message}");
    }
}

#[tokio::test]
async fn trailers_that_nobody_announced_pass_too() {
    let end = "hi\r\n0\r\nx-sum: 7\r\n\r\n";
    let head = "HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked";
    let (server, _) = raw_server(&format!("{head}\r\n\r\n2\r\n{end}")).await;
    let requests = "GET / HTTP/1.1\r\n\r\nGET / HTTP/1.1\r\nConnection: close\r\n\r\n";
    let responses = exchange(&watched(&server, &[]).await, requests).await;
    assert!(
        responses.contains(&format!("{end}HTTP/1.1 200")) && responses.ends_with(end),
        "{responses}"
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
async fn a_response_whose_body_breaks_at_once_still_has_its_head() {
    let headers = json!({ "retry-after": "500", "content-length": "9" });
    let (server, _) = script(
        json!([{ "status": 429, "headers": headers, "chunks": [{ "body": "{" }], "fault": "reset" }]),
    );
    let response = exchange(&watched(&server.url, &[]).await, "GET / HTTP/1.1\r\n\r\n").await;
    assert!(response.contains("reprise-wait-ms: 500000"), "{response}");
}
