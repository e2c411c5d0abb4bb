//! Holds and limits over spans too long for the shared cases, which also run on real clocks.

use std::time::Duration;

use reprise_cli::case::{self, Case, Played};
use reprise_cli::report::Report;
use reprise_tests::in_repo;
use serde_json::{Value, json};
use tokio::time::timeout;
use tower::{Layer, ServiceExt, service_fn};

use crate::support::{get, policy, replies};

/// Makes each of `calls`, a time in milliseconds and a request, in virtual time.
fn play(provider: &str, calls: &[(u64, Value)], replies: Value) -> Played {
    let calls: Vec<_> =
        calls.iter().map(|(at, request)| json!({ "atMs": at, "request": request })).collect();
    let case = json!({ "provider": provider, "calls": calls, "replies": replies });
    let case: Case = serde_json::from_str(&case.to_string()).unwrap();
    case::play(&case, case.own_settings().native().seed(1), &in_repo("tests")).unwrap()
}

fn outcomes(played: &Played) -> Vec<&str> {
    played.reports.iter().map(|report| report.outcome.as_str()).collect()
}

fn request(method: &str, path: &str) -> Value {
    json!({ "method": method, "path": path })
}

fn react(method: &str, channel: u32) -> Value {
    request(method, &format!("/api/v10/channels/{channel}/messages/5/reactions/x/@me"))
}

/// A reply from the one bucket that all reactions share.
fn in_bucket(retry_after: Option<u32>) -> Value {
    let headers = json!({ "x-ratelimit-bucket": "x", "x-ratelimit-remaining": "9", "x-ratelimit-reset-after": "1" });
    let status = if retry_after.is_some() { 429 } else { 200 };
    json!({ "status": status, "headers": headers, "json": { "retry_after": retry_after } })
}

#[test]
fn a_shared_bucket_is_remembered_for_as_long_as_it_is_held() {
    let calls = [(0, "PUT"), (100, "DELETE"), (700_000, "DELETE")];
    let replies = json!([in_bucket(None), in_bucket(Some(1_336)), in_bucket(None)]);
    let played = play("discord", &calls.map(|(at, method)| (at, react(method, 1))), replies);
    assert_eq!(outcomes(&played), ["ok", "deferred", "deferred"]);
}

#[test]
fn a_hold_binds_its_route_after_the_bucket_turns_out_to_be_shared() {
    let calls = [
        (0, react("DELETE", 1)),
        (20_000, react("PUT", 2)),
        (20_100, react("DELETE", 2)),
        (21_000, react("DELETE", 1)),
    ];
    let played = play("discord", &calls, json!([in_bucket(Some(300)), in_bucket(None)]));
    assert_eq!(outcomes(&played), ["deferred", "ok", "ok", "deferred"]);
}

#[test]
fn a_spent_limit_lasts_a_day_at_most() {
    let spent = json!({ "x-ratelimit-remaining": "0", "x-ratelimit-reset": "5000000" });
    let calls = [0, 80_000_000, 90_000_000].map(|at| (at, request("GET", "/")));
    let replies = json!([{ "status": 200, "headers": spent }, { "status": 200 }]);
    assert_eq!(outcomes(&play("http", &calls, replies)), ["ok", "deferred", "ok"]);
}

#[test]
fn an_attempt_that_never_left_spends_no_limit() {
    let (two_left, refused) =
        (json!({ "ratelimit": "hour;r=2;t=3600" }), json!({ "fault": "refuse" }));
    let replies =
        json!([{ "status": 200, "headers": two_left }, refused, refused, { "status": 200 }]);
    let calls = [0, 100, 600_000, 700_000].map(|at| (at, request("GET", "/")));
    assert_eq!(outcomes(&play("http", &calls, replies)), ["ok", "ok", "ok", "deferred"]);
}

#[test]
fn a_picture_is_not_priced_as_prose() {
    let limit =
        json!({ "x-ratelimit-limit-tokens": "30000", "x-ratelimit-remaining-tokens": "29990" });
    let ask = |content: String| json!({ "method": "POST", "path": "/v1/chat/completions", "json": { "model": "m", "input": content } });
    let has_waited = |content: &str| {
        let calls = [(0, 1), (5_000, 25_000), (5_000, 25_000)];
        let calls = calls.map(|(at, length)| (at, ask(content.repeat(length))));
        let replies = json!([{ "status": 200, "headers": limit }, { "status": 200 }]);
        play("openai", &calls, replies).seen[2].at_ms > 5_000.0
    };
    assert!(has_waited("a prompt") && !has_waited("iVBORw0K"));
}

#[test]
fn a_call_that_an_outage_defers_is_told_all_of_a_hold() {
    let mut replies = vec![json!({ "status": 500 }); 15];
    replies.push(json!({ "status": 503, "headers": { "retry-after": "55" } }));
    let played = play("http", &vec![(0, request("GET", "/")); 40], replies.into());
    let deferred: Vec<_> = played.reports.iter().filter_map(|report| report.wait_ms).collect();
    assert!(!deferred.is_empty() && deferred.iter().all(|&wait| wait > 50_000), "{deferred:?}");
}

#[test]
fn an_interaction_callback_minds_neither_a_rest_nor_other_calls() {
    let callback = request("POST", "/api/v10/interactions/1/token/callback");
    let mut calls = vec![(0, request("POST", "/api/v10/webhooks/1/token")); 5];
    calls.push((1_000, callback.clone()));
    let mut replies = vec![json!({ "status": 404, "json": { "code": 10015 } }); 5];
    replies.push(json!({ "status": 204 }));
    assert_eq!(play("discord", &calls, replies.into()).reports[5].outcome, "ok");

    let played = play("discord", &vec![(0, callback); 500], json!([{ "status": 408 }]));
    assert!(played.reports.iter().all(|report| report.attempts == Some(3)));
}

#[tokio::test(start_paused = true)]
async fn a_hint_holds_though_its_call_is_cancelled_while_the_body_comes() {
    let headers = json!({ "retry-after": "900", "content-length": "2" });
    let slow = json!([{ "status": 429, "headers": headers, "chunks": [{ "afterMs": 1_500, "body": "{}" }] }]);
    let reply = replies(slow).remove(0);
    let client = policy().build().unwrap().layer(service_fn(move |_| reply.clone().give()));
    let call = || client.clone().oneshot(get("http://fake/"));
    assert!(timeout(Duration::from_secs(1), call()).await.is_err());
    assert_eq!(Report::of(call().await).await.attempts, Some(0));
}
