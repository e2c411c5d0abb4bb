//! A second attempt beside a slow one.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use reprise_policy::Flow;

use crate::driver::*;

const HEDGED: &str = "reprise-retry: hedgeAfterMs=300";

fn one(request: Request, answers: &[Answer]) -> (String, f64) {
    let played = run(&mut engine(1, &[]), vec![request], script(answers)).remove(0);
    (played.summary(), played.ended_at)
}

#[test]
fn the_first_content_wins_and_a_failure_waits_for_the_other() {
    let ok = |delay| completion().after(delay);
    let silent = stream(&[(10.0, ": ping\n\n")], Flow::Open);
    let cases = [
        (vec![ok(200.0)], "ok succeeded 1", 200.0),
        (vec![ok(5e3), ok(100.0)], "ok succeeded 2", 400.0),
        (vec![ok(350.0), ok(100.0)], "ok succeeded 2", 350.0),
        (
            vec![silent, stream(&[(10.0, CONTENT), (10.0, LAST)], Flow::Ended)],
            "ok succeeded 2",
            320.0,
        ),
        (vec![ok(900.0), status(500)], "ok succeeded 2", 900.0),
        (vec![status(500).after(400.0), ok(500.0)], "ok succeeded 2", 800.0),
        (vec![status(400).after(400.0)], "rejected refused 2", 700.0),
    ];
    for (answers, summary, at) in cases {
        assert_eq!(one(prompt(HEDGED, ""), &answers), (summary.into(), at), "{answers:?}");
    }
    assert_eq!(one(prompt(HEDGED, ""), &[status(500).after(400.0)]).0, "exhausted server-error 3");
    assert_eq!(one(prompt(HEDGED, "").cancelled_at(350.0), &[ok(5e3)]).0, "exhausted cancelled 2");
}

#[test]
fn nothing_is_hedged_that_has_an_effect_or_would_pass_a_limit() {
    let requests = [
        prompt("", ""),
        prompt(HEDGED, r#","tools":[{"type":"mcp"}]"#),
        prompt(&format!("{HEDGED}, attempts=1"), ""),
        prompt(&format!("{HEDGED}, maxInFlight=1"), ""),
        telegram("sendMessage", HEDGED, r#"{"chat_id":1}"#),
    ];
    for request in requests {
        assert_eq!(one(request, &[completion().after(5e3)]), ("ok succeeded 1".into(), 5e3));
    }
}

#[test]
fn hedges_add_at_most_a_tenth_even_when_every_call_is_slow() {
    let requests = (0..500).map(|at| prompt(HEDGED, "").at(f64::from(at) * 100.0));
    let played = run(&mut engine(1, &[]), requests.collect(), script(&[completion().after(1e3)]));
    assert!((530..=550).contains(&played.iter().map(|call| call.sent.len()).sum::<usize>()));
}

#[test]
fn auto_cuts_the_tail_at_any_scale_in_a_steady_flow_or_a_burst() {
    for (seed, (usual, spread, gap)) in
        (0..).zip([(100.0, 0.0, 20.0), (1e3, 0.3, 100.0), (8e3, 0.4, 300.0), (5e3, 0.3, 0.0)])
    {
        let mut rng = Pcg64::seed_from_u64(seed);
        let requests = (0..600)
            .map(|at| prompt("reprise-retry: hedgeAfterMs=auto", "").at(f64::from(at) * gap));
        let played = run(&mut engine(seed, &[]), requests.collect(), |_| {
            let slowness = if rng.random_bool(0.02) { 20.0 } else { 1.0 };
            completion().after(usual * slowness * rng.random_range(1.0 - spread..=1.0 + spread))
        });
        let mut times: Vec<_> = played.iter().map(|call| call.ended_at - call.sent[0].at).collect();
        times.sort_by(f64::total_cmp);
        let requests: usize = played.iter().map(|call| call.sent.len()).sum();
        assert!(
            times[593] <= 3.0 * times[300] && requests <= 660,
            "{usual}: {:?}",
            (times[300], times[593], requests)
        );
    }
}

#[test]
fn a_hedge_under_an_sdk_keeps_to_attempts() {
    let (mut engine, mut count) = (engine(1, &[]), 0);
    for retry in 0..3 {
        let headers = format!("x-stainless-retry-count: {retry}\nreprise-retry: hedgeAfterMs=300");
        let call = prompt(&headers, "").at(f64::from(retry) * 5e3);
        let played = run(&mut engine, vec![call], script(&[status(500).after(500.0)]));
        count += played[0].sent.len();
        if played[0].header("x-should-retry") == Some("false") {
            break;
        }
    }
    assert!(count <= 3, "{count}");
}
