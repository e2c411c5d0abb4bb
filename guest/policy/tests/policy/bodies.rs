//! An outcome describes the whole response.

use reprise_policy::{Flow, Outcome, Reason, Step};

use crate::driver::*;

const PING: &str = ": ping\n\n";
const STREAM: &str = r#","stream":true"#;
const STATEFUL: &str = r#","stream":true,"tools":[{"type":"mcp"}]"#;

fn one(request: Request, answers: &[Answer]) -> Played {
    run(&mut engine(1, &[]), vec![request], script(answers)).remove(0)
}

fn pieces(chunks: &[&str], end: Flow) -> Answer {
    let chunks = chunks.iter().map(|&text| (10.0, text.into())).collect();
    Answer::Chunks("content-type: application/json".into(), chunks, end)
}

#[test]
fn a_reply_that_is_not_whole_is_tried_again_and_never_handed_over() {
    let cases = [
        ("broken", pieces(&["{\"choices\":["], Flow::Broken), "reset"),
        ("closed early", pieces(&["{\"choices\":[", "{}]"], Flow::Ended), "reset"),
        ("only padding", pieces(&["\n ", "\n "], Flow::Ended), "reset"),
        ("never ending", pieces(&["{"], Flow::Open), "timeout"),
        ("an empty stream", stream(&[(5.0, PING)], Flow::Ended), "truncated"),
        ("a silent stream", stream(&[(5.0, PING)], Flow::Open), "stalled"),
        ("a broken stream", stream(&[], Flow::Broken), "reset"),
    ];
    for (case, answer, reason) in cases {
        // The SDK would retry none of these itself.
        let request = prompt("x-stainless-retry-count: 0", "");
        assert_eq!(
            one(request.clone(), &[answer.clone(), completion()]).summary(),
            "ok succeeded 2",
            "{case}"
        );
        let failed = one(request, &[answer]);
        assert_eq!(failed.summary(), format!("exhausted {reason} 3"), "{case}");
        assert_eq!(failed.end().reply.as_ref().map(|reply| reply.status), Some(502), "{case}");
        assert_eq!((failed.delivered_at, failed.header("x-should-retry")), (None, Some("false")));
    }
}

#[test]
fn an_error_inside_a_success_reaches_an_sdk_with_a_status_of_its_own() {
    let body = r#"{"error":{"code":400,"message":"Bad prompt"}}"#;
    let under_sdk = one(prompt("x-stainless-retry-count: 0", ""), &[json(200, body)]);
    let reply = under_sdk.end().reply.clone().unwrap();
    assert_eq!((reply.status, reply.body.as_str()), (400, body));
    assert_eq!(under_sdk.header("reprise-status"), Some("200"));
    let bare = one(prompt("", ""), &[json(200, body)]);
    assert_eq!((bare.end().outcome, &bare.end().reply), (Outcome::Rejected, &None));
}

#[test]
fn an_sdk_s_earlier_requests_count_towards_the_cap() {
    let played = one(prompt("x-stainless-retry-count: 1", STREAM), &[stream(&[], Flow::Ended)]);
    assert_eq!(played.summary(), "exhausted truncated 2");
}

#[test]
fn a_stream_is_never_retried_after_content_and_its_end_is_told_truly() {
    let cases = [
        (vec![(5.0, LAST)], Flow::Ended, "ok succeeded", "ok succeeded"),
        (vec![(5.0, LAST)], Flow::Broken, "ok succeeded", "ok succeeded"),
        (vec![], Flow::Ended, "exhausted truncated", "unknown truncated"),
        (vec![], Flow::Broken, "exhausted truncated", "unknown truncated"),
        (vec![(5.0, OVERLOADED)], Flow::Open, "exhausted stream-error", "unknown stream-error"),
        (vec![(200e3, PING); 9], Flow::Open, "exhausted stalled", "unknown stalled"),
    ];
    // Of a large prompt only the ends are read before it is sent.
    let padding = format!(r#","user":"{}""#, "x ".repeat(20_000));
    for (rest, end, stateless, stateful) in cases {
        let answer = stream(&[&[(5.0, CONTENT)], &rest[..]].concat(), end);
        for pad in ["", &padding] {
            for (more, expected) in [(STREAM, stateless), (STATEFUL, stateful)] {
                let played =
                    one(prompt("", &[pad, more, pad].concat()), std::slice::from_ref(&answer));
                assert_eq!(played.summary(), format!("{expected} 1"));
                assert_eq!(played.delivered_at, Some(5.0));
                assert_eq!(played.events.len(), 1);
            }
        }
    }
}

#[test]
fn a_stall_is_timed_from_the_last_content() {
    let answer =
        stream(&[(100.0, CONTENT), (900.0, CONTENT), (400.0, PING), (400.0, PING)], Flow::Open);
    let played = one(prompt("reprise-retry: idleTimeoutMs=1000", STREAM), &[answer]);
    assert_eq!((played.end().reason, played.ended_at), (Reason::Stalled, 2_000.0));
}

#[test]
fn a_slow_reader_is_not_a_stall() {
    let mut engine = engine(1, &[("idleTimeoutMs", 1_000.0)]);
    let Request { head, body, .. } = prompt("", STREAM);
    let size = body.len() as u32;
    assert!(engine.begin(1, 0.0, head, body, size, 0) > 0);
    assert!(!engine.finish(1, 0.0, 200, "content-type: text/event-stream"));
    assert_eq!(engine.relay(1, 0.0, 0.0, CONTENT, Flow::Open), 0);
    assert_eq!(engine.next(1, 0.0).step, Step::Deliver(Vec::new()));
    assert_eq!(engine.relay(1, 30e3, 0.0, "", Flow::Open), 1_000);
    assert!(matches!(engine.next(1, 40e3).step, Step::Inspect(_)));
    assert_eq!(engine.relay(1, 60e3, 300.0, PING, Flow::Open), 700);
    assert_eq!(engine.relay(1, 90e3, 0.0, LAST, Flow::Ended), -1);
    assert_eq!(engine.census(90e3).calls, 0);
}

#[test]
fn a_caller_is_kept_alive_through_a_long_preamble_and_its_retries() {
    let slow = |last| stream(&[&[(5e3, PING); 18][..], &[(0.0, last)]].concat(), Flow::Ended);
    let whole = [CONTENT, LAST].concat();
    let played = one(prompt("", STREAM), &[slow(OVERLOADED), slow(&whole)]);
    assert_eq!(
        (played.summary(), played.kept_alive),
        ("ok succeeded 2".into(), Some((10e3, ": keep-alive\n\n".into())))
    );
    assert!(played.sent[1].headers.contains("accept-encoding: identity"));
    let failed = one(prompt("", STREAM), &[slow(OVERLOADED)]);
    assert!(failed.end().last_words.as_ref().unwrap().contains("exhausted"));
}

#[test]
fn a_dialect_that_we_do_not_know_passes_as_it_is() {
    let answer =
        stream(&[(5.0, "data: {\"token\":\"Hi\"}\n\n"), (900e3, "data: 2\n\n")], Flow::Ended);
    let played = one(prompt("", STREAM), &[answer]);
    assert_eq!((played.summary(), played.delivered_at), ("ok succeeded 1".into(), Some(5.0)));
}

#[test]
fn a_plain_body_is_not_held_but_its_break_is_reported() {
    for (method, expected) in [("GET", "exhausted truncated 1"), ("POST", "unknown truncated 1")] {
        let answer = pieces(&["{"], Flow::Broken);
        let played = play(&mut engine(1, &[]), [method, "https://example.com/", ""], "", &[answer]);
        assert_eq!((played.summary(), played.delivered_at), (expected.into(), Some(0.0)));
    }
}

#[test]
fn an_attempt_keeps_its_place_in_flight_until_its_body_ends_or_is_dropped() {
    let answer = stream(&[(0.0, CONTENT), (5e3, LAST)], Flow::Ended);
    let request = prompt("reprise-retry: maxInFlight=1", STREAM);
    let requests = vec![request.clone(), request.clone().cancelled_at(6e3), request];
    let played = run(&mut engine(1, &[]), requests, script(&[answer]));
    assert_eq!(played.iter().map(|call| call.sent[0].at).collect::<Vec<_>>(), [0.0, 5e3, 6e3]);
    assert_eq!(played[1].summary(), "exhausted cancelled 1");
}

#[test]
fn a_cancelled_prompt_ends_by_what_it_does_whatever_its_size() {
    for size in [0, 20_000, 2_000_000] {
        let pad = format!(r#","user":"{}""#, "x ".repeat(size / 2));
        for (more, outcome) in [(STREAM, Outcome::Exhausted), (STATEFUL, Outcome::Unknown)] {
            let request = prompt("", &[&pad, more, &pad].concat()).cancelled_at(50.0);
            assert_eq!(one(request, &[completion().after(100.0)]).end().outcome, outcome, "{size}");
        }
    }
}

#[test]
fn json_is_kept_alive_only_with_white_space() {
    let url = "https://generativelanguage.googleapis.com/v1beta/models/g:streamGenerateContent";
    let cases = [
        (post(url, "", r#"{"contents":[]}"#), r#"[{"candidates":[{"finishReason":"STOP"}]}]"#),
        (prompt("", ""), r#"{"choices":[{"message":{"content":"Hi"},"finish_reason":"stop"}]}"#),
    ];
    for (request, body) in cases {
        let chunks = vec![(4e3, "\n ".into()), (40e3, body.into())];
        let answer = Answer::Chunks("content-type: application/json".into(), chunks, Flow::Ended);
        let played = one(request, &[answer]);
        assert_eq!(
            (played.summary(), played.kept_alive),
            ("ok succeeded 1".into(), Some((10e3, "\n".into())))
        );
    }
}
