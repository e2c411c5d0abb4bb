//! Failover, shared load and hedging through the layer, in virtual time.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use http::Request;
use parking_lot::Mutex;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use reprise_cli::case::{Reply, Seen};
use reprise_cli::report::Report;
use reprise_host::{Body, Event};
use reprise_tests::{SECRET, in_virtual_time};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tower::{Layer, Service, service_fn};

use crate::host::CHUNKS;
use crate::streams::{PING, events, then};
use crate::support::{completion, policy, post, providers, recording};

const BASE: &str = "https://a.example/v1";
const HEALTHY_MS: f64 = 400.0;
const SEEDS: [u64; 2] = [1, 2];

fn success() -> Value {
    json!({ "status": 200, "delayMs": HEALTHY_MS as u64, "json": { "choices": [] } })
}

fn error(status: u16, code: &str, wait_seconds: Option<u64>) -> Value {
    let headers: Value = wait_seconds.map(|wait| ("retry-after", wait)).into_iter().collect();
    json!({ "status": status, "delayMs": 20, "headers": headers, "json": { "error": { "code": code } } })
}

/// Targets `a`, `b` and so on, each at an origin of its own and with a key of its own.
fn config(count: usize, is_shared: bool, retry: Value) -> Value {
    let targets = ["a", "b", "c"].into_iter().take(count).enumerate().map(|(place, name)| {
        let mut target = json!({ "name": name, "priority": if is_shared { 1 } else { place + 1 } });
        if name != "a" {
            target["baseUrl"] = format!("https://{name}.example/v1").into();
            target["key"] = format!("{SECRET}-{name}").into();
        }
        target
    });
    json!({ "providers": providers(retry), "failover": [{ "baseUrl": BASE, "targets": targets.collect::<Value>() }] })
}

struct Played {
    /// Each call's report, and how many milliseconds it took.
    calls: Vec<(Report, f64)>,
    /// Each request, with the letter of its target.
    requests: Vec<(char, Seen)>,
    events: Vec<Event>,
}

impl Played {
    fn sent_to(&self, target: char) -> Vec<f64> {
        self.requests
            .iter()
            .filter(|(name, _)| *name == target)
            .map(|(_, seen)| seen.at_ms)
            .collect()
    }

    fn percentile(&self, percent: usize) -> f64 {
        let mut times: Vec<_> = self.calls.iter().map(|&(_, ms)| ms).collect();
        times.sort_by(f64::total_cmp);
        times[(times.len() * percent).div_ceil(100) - 1]
    }

    fn failures(&self) -> usize {
        self.calls.iter().filter(|(report, _)| report.outcome != "ok").count()
    }
}

/// Makes a call every `gap_ms`. `answer` is given a request's target and time.
fn play(
    seed: u64,
    config: &Value,
    (requests, gap_ms): (Vec<Request<Body>>, u64),
    answer: impl FnMut(char, f64) -> Value + Send + 'static,
) -> Played {
    let played = in_virtual_time(async {
        let (started, server) = (Instant::now(), Arc::new(Mutex::new((answer, Vec::new()))));
        let now = move || started.elapsed().as_secs_f64() * 1e3;
        let served = server.clone();
        let service = service_fn(move |request: Request<Body>| {
            let (server, target) =
                (served.clone(), request.uri().host().unwrap().as_bytes()[0] as char);
            async move {
                let seen = Seen { at_ms: now(), ..Seen::read(request).await.unwrap() };
                let reply = server.lock().0(target, seen.at_ms).to_string();
                server.lock().1.push((target, seen));
                let reply: Reply = serde_json::from_str(&reply).unwrap();
                reply.give().await
            }
        });
        let (builder, events) =
            recording(policy().seed(seed.into()).config_text(config.to_string()));
        let (mut client, mut calls) = (builder.build().unwrap().layer(service), Vec::new());
        for request in requests {
            let (call, from) = (client.call(request), now());
            calls.push(tokio::spawn(async move { (Report::of(call.await).await, now() - from) }));
            if gap_ms > 0 {
                sleep(Duration::from_millis(gap_ms)).await;
            }
        }
        let calls = join_all(calls).await.into_iter().map(Result::unwrap).collect();
        let (requests, events) = (server.lock().1.clone(), events.lock().clone());
        Played { calls, requests, events }
    });
    for (target, seen) in &played.requests {
        let own = if *target == 'a' {
            format!("Bearer {SECRET}")
        } else {
            format!("Bearer {SECRET}-{target}")
        };
        let mut keys =
            seen.headers.values().filter(|value| value.to_str().unwrap().contains(SECRET));
        assert!(keys.all(|key| *key == own), "a key went to {target} that is not its own");
    }
    assert!(!format!("{:?}{:?}", played.calls, played.events).contains(SECRET));
    played
}

fn prompts(count: usize) -> Vec<Request<Body>> {
    (0..count).map(|n| completion(BASE, "m", &format!("{n} is the question"), false)).collect()
}

#[test]
fn calls_go_round_a_bad_first_target() {
    let rows = [
        ("throttled for an hour", error(429, "rate_limit_exceeded", Some(3600)), 3),
        ("always says 45 s", error(429, "rate_limit_exceeded", Some(45)), 3),
        ("out of quota", error(429, "insufficient_quota", None), 30),
        ("unavailable", error(503, "unavailable", None), 30),
        ("failing", error(500, "server_error", None), 30),
        ("taking no connections", json!({ "fault": "refuse" }), 30),
        ("refusing its key", error(401, "invalid_api_key", None), 30),
    ];
    for ((name, bad, most), seed) in
        rows.iter().flat_map(|row| SEEDS.map(|seed| (row.clone(), seed)))
    {
        let answer = move |target, _| if target == 'a' { bad.clone() } else { success() };
        let played = play(seed, &config(2, false, json!({})), (prompts(200), 100), answer);
        let (slow, wasted) = (played.percentile(95), played.sent_to('a').len());
        assert_eq!(played.failures(), 0, "{name}");
        assert!(slow <= 1.2 * HEALTHY_MS && wasted <= most, "{name}: {slow} ms, {wasted} requests");
    }
}

#[test]
fn traffic_returns_to_a_target_that_recovers() {
    let rows = [
        (error(503, "unavailable", None), 45_000.0),
        (json!({ "fault": "refuse" }), 45_000.0),
        (error(429, "insufficient_quota", None), 45_000.0),
        (error(429, "rate_limit_exceeded", Some(30)), 32_000.0),
    ];
    for ((bad, back_by), seed) in rows.iter().flat_map(|row| SEEDS.map(|seed| (row.clone(), seed)))
    {
        let name = bad.to_string();
        let answer = move |target, now| {
            if target == 'a' && now < 30_000.0 { bad.clone() } else { success() }
        };
        let played = play(seed, &config(2, false, json!({})), (prompts(600), 100), answer);
        let last = played.sent_to('b').pop().unwrap();
        assert!(played.failures() == 0 && last < back_by, "{name}: away until {last}");
    }
}

#[test]
fn keys_with_unstated_limits_give_their_sum() {
    for seed in SEEDS {
        // Buckets of one second's requests: (a second, left, when).
        let mut buckets = [(2.0, 2.0, 0.0), (5.0, 5.0, 0.0), (8.0, 8.0, 0.0)];
        let answer = move |target: char, now: f64| {
            let (rate, left, since) = &mut buckets[target as usize - 'a' as usize];
            (*left, *since) = (f64::min(*rate, *left + (now - *since) * *rate / 1e3), now);
            if *left < 1.0 {
                return error(429, "rate_limit_exceeded", None);
            }
            *left -= 1.0;
            success()
        };
        let played = play(seed, &config(3, true, json!({})), (prompts(1800), 0), answer);
        let ratio = played.percentile(100) / (1800.0 / 15.0 * 1e3);
        assert!(
            played.failures() == 0 && ratio <= 1.05,
            "{} failed, {ratio:.3}x",
            played.failures()
        );
    }
}

#[test]
fn hedges_cut_the_tail_for_few_more_requests() {
    for (targets, seed) in [1, 2].into_iter().flat_map(|targets| SEEDS.map(|seed| (targets, seed)))
    {
        let mut rng = Pcg64::seed_from_u64(seed);
        let answer = move |_, _| {
            let mut reply = success();
            reply["delayMs"] =
                (rng.random_range(320..480) * if rng.random_bool(0.02) { 20 } else { 1 }).into();
            reply
        };
        let config = config(targets, false, json!({ "hedgeAfterMs": "auto" }));
        let played = play(seed, &config, (prompts(1000), 100), answer);
        let (tail, requests) =
            (played.percentile(99) / played.percentile(50), played.requests.len());
        assert!(
            played.failures() == 0 && tail <= 3.0 && requests <= 1100,
            "{tail:.1}x, {requests}"
        );
    }
}

#[test]
fn a_stream_with_no_content_in_time_is_answered_by_the_next_target() {
    let answer = |target, _| match target {
        'a' => then(events(&[(0, PING)]), "stall"),
        _ => events(&[(100, CHUNKS[0]), (100, CHUNKS[1])]),
    };
    let config = config(2, false, json!({ "firstContentTimeoutMs": 3000 }));
    let played = play(1, &config, (vec![completion(BASE, "m", "hi", true)], 0), answer);
    let (report, ms) = &played.calls[0];
    assert_eq!((report.body.clone(), report.outcome.as_str()), (Some(CHUNKS.concat()), "ok"));
    assert!(report.headers.as_ref().unwrap()["reprise-target"] == "b" && *ms < 3300.0, "{ms}");
}

#[test]
fn a_request_stays_with_its_target_if_moving_it_is_unsafe_or_useless() {
    let responses = |body: Value| post(&format!("{BASE}/responses"), &body);
    let with_tool = json!({ "model": "m", "input": "hi", "tools": [{ "type": "mcp", "server_url": "https://t.example" }] });
    let rows = [
        (
            "may have had an effect",
            responses(with_tool.clone()),
            json!({ "fault": "reset" }),
            "unknown",
        ),
        ("is slow, with an effect", responses(with_tool), json!({ "fault": "stall" }), "unknown"),
        (
            "creates something",
            post(&format!("{BASE}/batches"), &json!({})),
            error(502, "bad", None),
            "unknown",
        ),
        (
            "names state on the server",
            responses(json!({ "model": "m", "input": "hi", "previous_response_id": "r1" })),
            error(429, "rate_limit_exceeded", Some(3600)),
            "deferred",
        ),
        ("is bad", prompts(1).remove(0), error(400, "invalid_request_error", None), "rejected"),
    ];
    for (name, request, bad, outcome) in rows {
        let answer = move |target, _| if target == 'a' { bad.clone() } else { success() };
        let played =
            play(1, &config(3, false, json!({ "hedgeAfterMs": 500 })), (vec![request], 0), answer);
        assert_eq!(
            (played.calls[0].0.outcome.as_str(), played.requests.len()),
            (outcome, 1),
            "{name}"
        );
    }
}

#[test]
fn when_all_targets_fail_the_caller_hears_the_soonest_wait() {
    let answer = |target, _| match target {
        'a' => error(429, "rate_limit_exceeded", Some(900)),
        'b' => error(429, "rate_limit_exceeded", Some(300)),
        _ => error(401, "invalid_api_key", None),
    };
    let played = play(1, &config(3, false, json!({})), (prompts(1), 0), answer);
    let report = &played.calls[0].0;
    assert_eq!(
        (report.outcome.as_str(), report.status, played.requests.len()),
        ("deferred", Some(429), 3)
    );
    assert!((299_000..=301_000).contains(&report.wait_ms.unwrap()), "{report:?}");
}

#[test]
fn a_mistake_in_a_target_is_an_error_when_the_client_is_made() {
    let rows = [
        (json!({ "name": "b", "keyEnv": "UNSET_KEY" }), "UNSET_KEY"),
        (json!({ "name": "b", "baseUrl": "https://b.example/v1" }), "key"),
    ];
    for (target, word) in rows {
        let config =
            json!({ "failover": [{ "baseUrl": BASE, "targets": [{ "name": "a" }, target] }] });
        let error = policy().config_text(config.to_string()).build().unwrap_err().to_string();
        assert!(error.contains(word), "{error}");
    }
}
