//! Clients and calls with settings of their own, in one engine.

use reprise_policy::{EventKind, Reason, Sources, Step};
use serde_json::{Value, json};

use crate::driver::*;

const MESSAGE: &str = r#"{"chat_id":1,"text":"SECRET"}"#;

#[test]
fn clients_with_different_settings_keep_to_one_another_s_holds() {
    let mut engine = engine(1, &[]);
    let options = vec![("attempts".into(), 1.into())];
    let client = engine.add_client(&settings(Sources { options, ..Sources::default() }));
    let message = telegram("sendMessage", "", MESSAGE);
    let requests = vec![Request { client, ..message.clone() }, message.at(10.0)];
    let played = run(&mut engine, requests, script(&[wait(7), status(200)]));
    assert_eq!(played[0].summary(), "exhausted throttled 1");
    assert!(played[1].sent[0].at >= 7_000.0);
}

#[test]
fn a_call_s_options_win_and_are_not_sent() {
    let headers = "Reprise-Retry: attempts = 4, jitter=0,\nreprise-retry: minDelayMs=100, mode=\"own\"\n\
                   reprise-tag: job 7\nreprise-priority: Bulk\nx-other: kept";
    let mut engine = engine(1, &[("attempts", 2.0)]);
    let played = play(&mut engine, ["GET", "https://example.com/", headers], "", &[status(500)]);
    assert_eq!(played.gaps(), [100.0, 200.0, 400.0]);
    assert!(played.sent.iter().all(|sent| sent.headers == "x-other: kept"));
    assert!(played.events.iter().all(|event| event.tag.as_deref() == Some("job 7")));
    assert_eq!(played.events.last().unwrap().waited_ms, [(Reason::ServerError, 700.0)]);
}

#[test]
fn a_bad_option_is_rejected_unsent_with_a_message_that_names_it() {
    let cases = [
        ("reprise-retry: attempts=0", "reprise-retry is wrong: attempts must be a whole number"),
        ("reprise-retry: atempts=2", "reprise-retry is wrong: atempts is not a setting"),
        ("reprise-retry: deadlineMs=-1", "deadlineMs must be a number of milliseconds"),
        ("reprise-retry: attempts=2; jitter=0", "attempts must be a whole number"),
        ("reprise-retry: 5", "reprise-retry must be a list such as"),
        ("reprise-priority: low", "reprise-priority must be bulk or normal"),
        (&format!("reprise-tag: {}", "é".repeat(65)), "reprise-tag must be at most 128 bytes"),
        ("reprise-key: ", "reprise-key must be given once"),
    ];
    for (header, message) in cases {
        let played =
            run(&mut engine(1, &[]), vec![telegram("sendMessage", header, MESSAGE)], script(&[]));
        assert_eq!(played[0].summary(), "rejected invalid-request 0", "{header}");
        let reply = played[0].end().reply.as_ref().unwrap();
        assert!(reply.status == 400 && reply.body.contains(message), "{reply:?}");
    }
}

#[test]
fn a_call_in_flight_does_not_count_as_waiting() {
    let mut engine = engine(1, &[]);
    assert!(
        engine.begin(
            1,
            0.0,
            ["GET", "https://example.com/", ""].map(String::from),
            String::new(),
            0,
            0
        ) > 0
    );
    assert_eq!(engine.next(1, 0.0).step, Step::Wait(None));
    assert!(engine.finish(1, 0.0, 200, ""));
    let population = engine.census(0.0);
    assert_eq!((population.calls, population.waiting), (0, 0));
}

#[test]
fn every_moment_before_an_attempt_is_accounted_for() {
    let requests = (0..20).map(|at| telegram("sendMessage", "", MESSAGE).at(f64::from(at) * 7.0));
    let answers = [status(200).after(50.0), wait(3).after(50.0), status(200).after(50.0)];
    let played = run(&mut engine(1, &[]), requests.collect(), script(&answers));
    for (at, call) in (0..).zip(&played) {
        let outcome = call.events.iter().find(|event| event.kind == EventKind::Outcome).unwrap();
        let waited: f64 = outcome.waited_ms.iter().map(|(_, time)| time).sum();
        let expected = call.ended_at - f64::from(at) * 7.0 - 50.0 * call.sent.len() as f64;
        assert!((waited - expected).abs() < 0.01, "{waited} is not {expected}");
    }
}

#[test]
fn the_status_says_what_binds_a_scope_and_holds_no_secret() {
    let mut engine = engine(1, &[]);
    let requests = (0..3).map(|at| {
        let url = "https://api.telegram.org/bot1:SECRET/sendMessage?x=SECRET";
        post(url, &format!("reprise-tag: t{at}"), MESSAGE).at(f64::from(at))
    });
    Host::default().run(&mut engine, requests.collect(), script(&[wait(9)]), 1_000.0);
    let text = engine.status(1_000.0);
    assert!(!text.contains("SECRET"), "{text}");
    let status: Value = serde_json::from_str(&text).unwrap();
    let scope = &status["scopes"][0];
    let shown = ["provider", "route", "boundBy", "inFlight", "waiting", "oldestMs", "oldestTag"];
    assert_eq!(
        json!(shown.map(|name| &scope[name])),
        json!(["telegram", "sendMessage", "cool-down", 0, 3, 1_000, "t0"])
    );
    assert!(scope["drainMs"].as_f64().unwrap() >= 8_000.0);
}

#[test]
fn a_hold_is_in_the_status_after_its_last_call_has_left() {
    let mut engine = engine(1, &[]);
    run(&mut engine, vec![prompt("", "")], script(&[wait(3_600)]));
    let scopes = |engine: &mut reprise_policy::Engine, now| {
        serde_json::from_str::<Value>(&engine.status(now)).unwrap()["scopes"].clone()
    };
    let held = scopes(&mut engine, 600e3);
    assert_eq!(json!([held[0]["model"], held[0]["drainMs"]]), json!(["m", 3_000_000]));
    assert_eq!(scopes(&mut engine, 3_700e3), json!([]));
}

#[test]
fn a_look_at_half_a_chat_id_does_not_misplace_a_call() {
    let (mut engine, body) = (engine(1, &[]), r#"{"chat_id":123,"text":"a"}"#);
    let head = || telegram("sendMessage", "content-type: application/json", "").head;
    engine.enter(1, 0.0, head(), 0);
    engine.arrive(1, body[..13].into(), 13, false);
    assert!(matches!(engine.next(1, 30.0).step, Step::Collect(_)));
    assert_eq!(engine.begin(2, 31.0, head(), body.into(), body.len() as u32, 0), 0);
    assert!(matches!(engine.next(2, 31.0).step, Step::Wait(_)));
}
