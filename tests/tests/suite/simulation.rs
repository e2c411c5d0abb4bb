//! Many calls with random faults, limits and cancellations, checked against the promises.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use http::Request;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use reprise_cli::report::Report;
use reprise_host::{Body, Outcome, Population};
use reprise_tests::in_virtual_time;
use reprise_tests::scenario::{Message, bucket};
use reprise_tests::world::{Fault, Faults, Limit, Spec, World};
use serde_json::json;
use tokio::time::{sleep, timeout};
use tower::{Layer, Service};

use crate::support::{completion, policy, post, recording};

fn random_world(rng: &mut Pcg64, provider: &str) -> Spec {
    use Fault::*;
    let mut span =
        || rng.random_bool(0.4).then(|| [rng.random_range(0..5_000), rng.random_range(0..45_000)]);
    let (refuse, outage) = (span(), span());
    let limit = match provider {
        "discord" => Limit::Window {
            count: rng.random_range(1..8).into(),
            ms: rng.random_range(500.0..5_000.0),
        },
        _ => bucket(rng.random_range(0.5..20.0), rng.random_range(1.0..10.0)),
    };
    let kinds = vec![
        Unavailable,
        ResetBefore,
        BadGatewayBefore,
        ResetAfter,
        BadGatewayAfter,
        BodyReset,
        BodyStall,
        StreamCut,
        StreamError,
    ];
    Spec {
        latency_ms: rng.random_range(0..300),
        seed: rng.random(),
        faults: Faults { rate: rng.random_range(0.0..0.5), kinds, ..Faults::default() },
        limit: rng.random_bool(0.7).then_some(limit),
        global_limit: rng.random_bool(0.3).then_some(Limit::Window { count: 20.0, ms: 1_000.0 }),
        refuse,
        outage,
        ..Spec::default()
    }
}

fn request(provider: &str, message: &Message, is_streamed: bool) -> Request<Body> {
    let Message { chat, text, .. } = message;
    match provider {
        "slack" => {
            post("http://fake/api/chat.postMessage", &json!({ "channel": chat, "text": text }))
        }
        "http" => {
            let body = json!({ "text": text }).to_string();
            let request = Request::patch(format!("http://fake/orders/{chat}"));
            request.header("content-type", "application/json").body(body.into()).unwrap()
        }
        "openai" => completion("http://fake/v1", chat, text, is_streamed),
        _ => message.request(provider, "http://fake"),
    }
}

/// Whether the caller has all of a success, with no error in it.
fn is_whole_and_good(report: &Report) -> bool {
    let body = report.body.as_deref().unwrap_or_default();
    let is_whole = body.ends_with("data: [DONE]\n\n")
        || serde_json::from_str::<serde_json::Value>(body).is_ok_and(|json| json["ok"] != false);
    report.status == Some(200) && report.error.is_none() && is_whole && !body.contains("\"error\"")
}

async fn simulate(seed: u64) {
    let mut rng = Pcg64::seed_from_u64(seed);
    let provider = ["telegram", "discord", "openai", "slack", "http"][seed as usize % 5];
    let world = World::new(random_world(&mut rng, provider));
    let mut builder =
        policy().provider(provider).seed(seed.into()).retry("attempts", rng.random_range(1..6));
    if rng.random_bool(0.3) {
        builder = builder
            .retry("deadlineMs", rng.random_range(500..20_000))
            .retry("maxWaitMs", rng.random_range(0..5_000));
    }
    let (builder, events) = recording(builder);
    let policy = builder.build().unwrap();
    let mut client = policy.layer(world.service());

    let (mut calls, chats) = (Vec::new(), rng.random_range(1..12));
    for index in 0..150 {
        let message = Message {
            at_ms: 0,
            chat: rng.random_range(0..chats).to_string(),
            text: index.to_string(),
        };
        let mut request = request(provider, &message, rng.random());
        request.headers_mut().insert("reprise-tag", index.into());
        if rng.random_bool(0.3) {
            request.headers_mut().insert("reprise-priority", "bulk".try_into().unwrap());
        }
        let patience =
            if rng.random_bool(0.15) { rng.random_range(0..4_000) } else { u32::MAX.into() };
        let call = client.call(request).then(async move |result| {
            // A body that the policy need not read may stall for ever, as under the bare client.
            let report = timeout(Duration::from_secs(1_800), Report::of(result)).await;
            assert!(report.is_ok() || !["openai", "slack"].contains(&provider), "{index} hangs");
            report
        });
        calls.push(tokio::spawn(
            timeout(Duration::from_millis(patience), call).map(Result::flatten),
        ));
        if rng.random_bool(0.3) {
            sleep(Duration::from_millis(rng.random_range(0..300))).await;
        }
    }
    let results =
        timeout(Duration::from_secs(86_400), join_all(calls)).await.expect("a call is stuck");
    let ledger = world.ledger();

    let (mut arrived, mut latest) = (HashSet::new(), HashMap::new());
    for delivery in &ledger.delivered {
        let index: usize = delivery.text.parse().unwrap();
        let (is_new, earlier) = (arrived.insert(index), latest.insert(&delivery.chat, index));
        assert!(provider == "openai" || is_new, "{index} arrived twice");
        assert!(provider == "openai" || earlier < Some(index), "{index} arrived out of order");
    }

    // A hint holds its whole chat or model from the moment that the client has it.
    let scope = |attempt: &reprise_tests::world::Attempt| {
        ["chat_id", "model", "channel"]
            .map(|name| attempt.seen.text(name))
            .into_iter()
            .flatten()
            .next()
            .unwrap_or(attempt.seen.path.clone())
    };
    let was_heard =
        |text: &str| {
            results[text.parse::<usize>().unwrap()].as_ref().unwrap().as_ref().is_ok_and(|report| {
                !matches!(report.reason.as_deref(), Some("timeout" | "deadline"))
            })
        };
    for hinted in ledger
        .requests
        .iter()
        .filter(|attempt| attempt.hint_ms.is_some() && was_heard(&attempt.text))
    {
        let heard_at = hinted.seen.at_ms.round() + world.spec().latency_ms as f64;
        let is_early =
            |at: f64| at.round() > heard_at && at.round() < heard_at + hinted.hint_ms.unwrap();
        let early = ledger
            .requests
            .iter()
            .find(|other| is_early(other.seen.at_ms) && scope(other) == scope(hinted));
        assert!(
            early.is_none(),
            "{} went inside the hint that {} got",
            early.unwrap().text,
            hinted.text
        );
    }

    policy.drain().await;
    let outcomes = events
        .lock()
        .drain(..)
        .filter_map(|event| Some((event.tag?, event.outcome?)))
        .collect::<Vec<_>>();
    assert_eq!(outcomes.len(), results.len());
    for (tag, outcome) in outcomes {
        let index: usize = tag.parse().unwrap();
        match outcome {
            Outcome::Ok => assert!(arrived.contains(&index), "{index} is ok and never arrived"),
            Outcome::Unknown => {}
            _ => assert!(
                provider == "openai" || !arrived.contains(&index),
                "{index} is {outcome} and arrived"
            ),
        }
        if let Ok(report) = results[index].as_ref().unwrap() {
            assert_eq!(report.outcome, outcome.name(), "{index}: {report:?}");
            assert_eq!(outcome == Outcome::Ok, is_whole_and_good(report), "{index}: {report:?}");
        }
    }

    sleep(Duration::from_secs(3_600)).await;
    assert_eq!(policy.census(), Population { calls: 0, waiting: 0, scopes: 0 });
}

#[test]
fn the_promises_hold_and_nothing_is_left_behind() {
    let fails = |&seed: &u64| {
        println!("seed {seed}");
        std::panic::catch_unwind(|| in_virtual_time(simulate(seed))).is_err()
    };
    assert_eq!((0..200).filter(fails).take(8).collect::<Vec<_>>(), [0; 0], "these seeds fail");
}
