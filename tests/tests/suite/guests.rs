//! Ordinary WASI guests under `reprise run`.

use std::process::Stdio;

use reprise_tests::{composed, in_repo};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::host::{CHUNKS, streaming};
use crate::support::{delivered, reprise, run, script, send_message, telegram_url, world};

fn guest(flags: &[&str], name: &str, arguments: &[&str]) -> Command {
    let mut command = reprise();
    command
        .arg("run")
        .args(flags)
        .arg(in_repo(&format!("tests/guests/dist/{name}.wasm")))
        .args(arguments);
    command
}

#[tokio::test]
async fn a_bot_that_knows_nothing_of_retries_gets_them() {
    let (server, world) = world(
        json!({ "faults": { "script": ["unavailable", null, null, null, null, "reset-after"] } }),
    );
    let ended = run(&mut guest(&[], "bot", &[&server.url])).await;
    assert_eq!((ended.code, ended.out), (Some(0), "got 200\n".repeat(7)));
    let expected = [
        "Good morning",
        "Build 41 is red: 1 < 2",
        "Summarise the log",
        "Deploy started",
        "Deploy finished",
        "Your invoice",
        "Good night",
    ];
    assert_eq!(delivered(&world), expected);
}

#[tokio::test]
async fn a_guest_gets_only_what_it_is_granted() {
    let mut bare = guest(&[], "probe", &["look", "--format", "x"]);
    assert_eq!(run(bare.env("MODE", "live")).await.out, "[\"--format\", \"x\"] [] []\n");
    let mut granted =
        guest(&["--env", "MODE", "--env", "A=b=c", "--dir", ".::/data"], "probe", &["look"]);
    assert_eq!(
        run(granted.env("MODE", "live")).await.out,
        "[] [(\"MODE\", \"live\"), (\"A\", \"b=c\")] [\"/data\"]\n"
    );
    assert_eq!(run(&mut guest(&[], "probe", &["nonsense"])).await.code, Some(1));
}

#[tokio::test]
async fn a_guests_own_timeout_applies_to_each_attempt() {
    let (server, script) = script(json!([{ "fault": "stall" }, { "status": 200 }]));
    let ended = run(&mut guest(
        &[],
        "probe",
        &["post", &telegram_url(&server.url, "getMe"), "{}", "first-byte", "1500"],
    ))
    .await;
    assert!(
        ended.out.starts_with("status 200") && ended.err.contains("attempt 1 timeout"),
        "{ended:?}"
    );
    assert_eq!(script.seen().len(), 2);
}

#[tokio::test]
async fn a_guests_timeout_between_bytes_is_enforced() {
    let (server, _) =
        script(json!([{ "status": 200, "chunks": [{ "body": "half" }], "fault": "stall" }]));
    let ended = run(&mut guest(
        &[],
        "probe",
        &["post", &format!("{}/x", server.url), "{}", "between-bytes", "1000"],
    ))
    .await;
    assert_eq!(
        ended.out,
        "status 200\nchunk half\nend Err(Some(ErrorCode::ConnectionReadTimeout))\n"
    );
}

#[tokio::test]
async fn a_guest_that_drops_its_future_cancels_the_call_and_frees_its_line() {
    let (server, script) = script(json!([{ "fault": "stall" }, { "status": 200 }]));
    let url = telegram_url(&server.url, "sendMessage");
    let ended =
        run(&mut guest(&[], "probe", &["post", &url, r#"{"chat_id":1}"#, "give-up", "1500"])).await;
    assert_eq!(ended.out, "gave up, then Ok(200)\n");
    assert!(ended.err.contains("unknown after 1 attempt: cancelled"), "{ended:?}");
    assert_eq!(script.seen().len(), 2);
}

#[tokio::test]
async fn a_body_that_a_guest_keeps_open_is_streamed() {
    let server = reprise_tests::socket::Server::start(reprise_tests::socket::handler(|_| async {
        Ok(http::Response::new("early".into()))
    }));
    let ended = run(&mut guest(
        &[],
        "probe",
        &["post", &format!("{}/x", server.url), "{}", "keep-open", "0"],
    ))
    .await;
    assert!(ended.out.starts_with("status 200\n"), "{ended:?}");
}

#[tokio::test]
async fn a_stream_reaches_a_guest_chunk_by_chunk() {
    let (server, sender) = streaming();
    let mut command = guest(
        &["--provider", "openai"],
        "probe",
        &["post", &format!("{}/v1/responses", server.url), "{}"],
    );
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    for chunk in CHUNKS {
        sender.send(chunk).unwrap();
        while lines.next_line().await.unwrap().unwrap() != format!("chunk {}", chunk.trim_end()) {}
    }
    drop(sender);
    assert!(child.wait().await.unwrap().success());
}

#[tokio::test]
async fn a_wasi_0_3_command_gets_the_policy_unless_it_is_turned_off() {
    for (flags, status) in [(&[][..], 200), (&["--no-policy"][..], 503)] {
        let (server, _) = world(json!({ "faults": { "script": ["unavailable"] } }));
        let call = composed::call(0, send_message(&server.url, 1, "hi")).await;
        assert_eq!(
            composed::finish(guest(flags, "app3", &[]), &[call]).await.results[0].report.status,
            Some(status)
        );
    }
}
