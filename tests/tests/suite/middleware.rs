//! The middleware component, composed in front of a plain WASI 0.3 app.

use futures_util::future::join_all;
use reprise_tests::composed::{self, Ran};
use reprise_tests::scenario::{self, Scenario, chats};
use reprise_tests::score::Verdict;
use reprise_tests::socket::Server;
use reprise_tests::world::{Fault, World};
use serde_json::json;

use crate::support::{post, reprise, script, send_message, spec};

async fn play(scenario: &Scenario, config: &str) -> Verdict {
    let world = World::new(scenario.world.clone());
    let server = Server::world(&world);
    let calls = scenario
        .calls
        .iter()
        .map(|call| composed::call(call.at_ms, call.request(scenario.provider, &server.url)));
    let variables = [("REPRISE_PROVIDER", scenario.provider), ("REPRISE_CONFIG_JSON", config)];
    let ran = composed::run(reprise(), &variables, &join_all(calls).await).await;
    scenario.judge(&world.ledger(), &ran.results)
}

#[tokio::test]
async fn one_instance_carries_a_thousand_retrying_calls_in_order() {
    let world = spec(json!({ "latencyMs": 5 }));
    let mut scenario = Scenario::burst("", "discord", &chats(1, 100), 10, world);
    // Every seventh message is processed, and loses its reply.
    let unlucky = scenario.calls.iter().step_by(7);
    scenario.world.faults.once =
        unlucky.map(|call| (call.text.clone(), Fault::ResetAfter)).collect();
    let Verdict { score, problems, .. } =
        play(&scenario, "{channels:{discord:{retry:{minDelayMs:50}}}}").await;
    assert_eq!((problems, score.delivered, score.unknown), (vec![], 1_000, 0));
    assert_eq!(score.requests, 1_143);
}

#[tokio::test]
async fn the_model_burst_completes() {
    let Verdict { score, problems, .. } =
        play(&scenario::named("model-burst", 1).unwrap(), "").await;
    assert_eq!((problems, score.delivered), (vec![], 300));
}

#[tokio::test]
async fn a_stream_passes_before_it_ends() {
    let first = crate::host::CHUNKS[0];
    let (server, _) = script(
        json!([{ "status": 200, "headers": { "content-type": "text/event-stream" }, "chunks": [{ "body": first }], "fault": "stall" }]),
    );
    let mut call =
        composed::call(0, post(&format!("{}/v1/responses", server.url), &json!({}))).await;
    call["giveUpMs"] = 1_800.into();
    assert_eq!(
        composed::run(reprise(), &[("REPRISE_PROVIDER", "openai")], &[call]).await.chunks[0]
            .concat(),
        first
    );
}

#[tokio::test]
async fn a_call_that_the_app_drops_is_cancelled_and_frees_its_line() {
    let (server, script) = script(json!([{ "fault": "stall" }, { "status": 200 }]));
    let mut calls =
        join_all(["a", "b"].map(|text| composed::call(0, send_message(&server.url, 1, text))))
            .await;
    calls[0]["giveUpMs"] = 1_500.into();
    let Ran { results, log, .. } = composed::run(reprise(), &[("REPRISE_LOG", "1")], &calls).await;
    assert_eq!((results[1].report.status, script.seen().len()), (Some(200), 2));
    assert!(log.contains(r#""reason":"cancelled""#), "{log}");
}

#[tokio::test]
async fn bad_settings_fail_every_call_with_one_message() {
    let (server, script) = script(json!([{ "status": 200 }]));
    let calls =
        join_all([1, 2].map(|chat| composed::call(0, send_message(&server.url, chat, "hi")))).await;
    let ran = composed::run(
        reprise(),
        &[("REPRISE_CONFIG_JSON", "{channels:{slack:{retry:{attempts:0}}}}")],
        &calls,
    )
    .await;
    assert_eq!(
        ran.log,
        "reprise: REPRISE_CONFIG_JSON: channels.slack.retry.attempts must be a whole number, 1 or more\n"
    );
    assert!(
        ran.results.iter().all(|result| result
            .report
            .error
            .as_ref()
            .unwrap()
            .contains("ConfigurationError"))
    );
    assert!(script.seen().is_empty());
}
