//! Many calls with random faults, limits and cancellations, checked against the four promises.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use reprise_cli::report::Report;
use reprise_host::{Instance, Population};
use reprise_tests::in_virtual_time;
use reprise_tests::scenario::{Message, bucket};
use reprise_tests::world::{Fault, Faults, Limit, Spec, World};
use tokio::time::{sleep, timeout};
use tower::{Layer, Service};

use crate::support::{policy, recording};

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
    let kinds = vec![Unavailable, ResetBefore, BadGatewayBefore, ResetAfter, BadGatewayAfter];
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

async fn simulate(seed: u64) {
    let mut rng = Pcg64::seed_from_u64(seed);
    let provider = ["telegram", "discord", "openai"][seed as usize % 3];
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
        let mut request = message.request(provider, "http://fake");
        if rng.random_bool(0.3) {
            request.headers_mut().insert("reprise-priority", "bulk".try_into().unwrap());
        }
        let patience =
            if rng.random_bool(0.15) { rng.random_range(0..4_000) } else { u32::MAX.into() };
        let call = timeout(Duration::from_millis(patience), client.call(request).then(Report::of));
        calls.push(tokio::spawn(call));
        if rng.random_bool(0.3) {
            sleep(Duration::from_millis(rng.random_range(0..300))).await;
        }
    }
    let results =
        timeout(Duration::from_secs(3_600), join_all(calls)).await.expect("a call is stuck");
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
        ["chat_id", "model"]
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

    for (index, result) in results.iter().enumerate() {
        match result.as_ref().unwrap().as_ref().map(|report| report.outcome.as_str()) {
            Ok("ok") => assert!(arrived.contains(&index), "{index} is ok and never arrived"),
            Ok("unknown") | Err(_) => {}
            Ok(outcome) => assert!(
                provider == "openai" || !arrived.contains(&index),
                "{index} is {outcome} and arrived"
            ),
        }
    }
    assert_eq!(events.lock().iter().filter(|event| event.outcome.is_some()).count(), results.len());

    sleep(Duration::from_secs(3_600)).await;
    assert_eq!(policy.census(), Population { calls: 0, waiting: 0, scopes: 0 });
}

#[test]
fn the_four_promises_hold_and_nothing_is_left_behind() {
    for seed in 0..150 {
        println!("seed {seed}");
        in_virtual_time(simulate(seed));
    }
}

#[test]
fn no_input_traps_the_component() {
    use reprise_host::wit::{Part, Settings};
    let pieces = [
        "{",
        "}",
        "[",
        "\"",
        "\\",
        ":",
        ",",
        "\n",
        "\r\n\r\n",
        "\0",
        "é",
        "👍",
        "%",
        "&",
        "=",
        "<a href=",
        "*",
        "`",
        "-1e999",
        "9999999999999999999999",
        "https://api.telegram.org/bot1:x/sendMessage?",
        "https://discord.com/api/v10/channels/1/messages",
        "https://api.openai.com/v1/responses",
        "parse_mode=HTML&text=",
        "{\"parse_mode\":\"MarkdownV2\",\"text\":\"",
        "{\"description\":\"can't parse entities\"}",
        "retry-after: ",
        "content-type: multipart/form-data\n",
        "content-type: text/event-stream\n",
        "data: ",
        "x-ratelimit-remaining-requests: ",
        "x-ratelimit-limit-requests: ",
    ];
    let mut rng = Pcg64::seed_from_u64(1);
    let mut instance = Instance::new().unwrap();
    let (policy, store) = instance.exports();
    policy
        .call_start(&mut *store, &Settings { provider: None, overrides: Vec::new() }, 1, 2, true)
        .unwrap();
    for round in 0..30_000 {
        let [a, b, c] = [(); 3].map(|()| {
            (0..rng.random_range(0..7))
                .map(|_| pieces[rng.random_range(0..pieces.len())])
                .collect::<String>()
        });
        let (id, status) =
            (rng.random_range(0..4), [0, 200, 400, 429, 503, u16::MAX][rng.random_range(0..6)]);
        let now = [f64::from(round) * 50.0, f64::NAN, -1.0, f64::INFINITY][rng.random_range(0..4)];
        let size = [c.len() as u32, 0, u32::MAX][rng.random_range(0..3)];
        let store = &mut *store;
        match rng.random_range(0..9) {
            0 => policy.call_begin(store, id, now, "POST", &a, &b, &c, size).map(drop),
            1 => policy.call_enter(store, id, now, &c, &a, &b),
            2 => policy.call_arrive(store, id, &c, size, rng.random()),
            3 => policy.call_supply(store, id, &[Part { offset: rng.random(), size, text: c }]),
            4 => policy.call_observe(store, id, now, status, &a),
            5 => policy.call_inspect(store, id, &a, reprise_host::wit::Flow::Ended),
            _ => policy.call_next(store, id, now).map(drop),
        }
        .unwrap_or_else(|trap| panic!("round {round}: {trap:?}"));
    }
    assert!(policy.call_census(store, 0.0).unwrap().calls <= 4);
}
