//! The many-calls scenarios, in virtual time, through the Rust host and the linked policy.

use reprise_tests::in_virtual_time;
use reprise_tests::scenario::{self, Scenario, bucket, chats};
use reprise_tests::score::{Timed, Verdict};
use reprise_tests::world::{Candour, Limit, Spec, World};
use tower::Layer;

use crate::support::policy;

fn play(scenario: &Scenario, seed: u64) -> (Verdict, Vec<Timed>) {
    in_virtual_time(async {
        let policy =
            policy().native().provider(scenario.provider).seed(seed.into()).build().unwrap();
        let world = World::new(scenario.world.clone());
        let results = scenario.run_through("http://fake", policy.layer(world.service())).await;
        let verdict = scenario.judge(&world.ledger(), &results);
        println!("{} seed {seed}: {}", scenario.name, verdict.score.summary);
        (verdict, results)
    })
}

/// Plays each scenario with its seed, and fails with everything that went wrong in any of them.
fn assert_on_target(runs: impl IntoIterator<Item = (u64, Scenario)>) {
    let mut failures = Vec::new();
    for (seed, scenario) in runs {
        let (Verdict { problems, misses, .. }, _) = play(&scenario, seed);
        failures.extend(
            problems
                .iter()
                .chain(&misses)
                .map(|what| format!("{} seed {seed}: {what}", scenario.name)),
        );
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn seeded(
    seeds: std::ops::Range<u64>,
    wanted: fn(&Scenario) -> bool,
) -> impl Iterator<Item = (u64, Scenario)> {
    seeds.flat_map(move |seed| {
        scenario::all(seed).into_iter().filter(wanted).map(move |scenario| (seed, scenario))
    })
}

#[test]
fn faults_cause_no_duplicate_and_no_silent_loss() {
    let mut out_of_attempts = 0;
    for (seed, scenario) in seeded(0..40, |scenario| scenario.world.faults.rate > 0.0) {
        let (Verdict { score, problems, .. }, results) = play(&scenario, seed);
        assert_eq!(problems, [""; 0], "{} seed {seed}", scenario.name);
        // A message whose three attempts all fail before processing is lost, and reported.
        let spent = results
            .iter()
            .filter(|result| result.report.attempts == Some(3) && result.report.outcome != "ok")
            .count();
        let excused = spent + if scenario.target.may_lose { score.unknown } else { 0 };
        assert!(score.lost <= excused, "{} seed {seed}: {}", scenario.name, score.summary);
        out_of_attempts += if scenario.target.may_lose { 0 } else { score.lost };
    }
    assert!(out_of_attempts <= 2, "{out_of_attempts} of 16,000 messages ran out of attempts");
}

#[test]
fn bursts_and_outages_meet_their_targets() {
    assert_on_target(seeded(0..8, |scenario| scenario.world.faults.rate == 0.0));
}

#[test]
fn bursts_stay_near_the_ideal_when_requests_bunch_and_overtake() {
    let is_burst = |scenario: &Scenario| scenario.world.limit.is_some() && scenario.ideal_ms > 5e3;
    assert_on_target(seeded(0..12, is_burst).map(|(seed, mut scenario)| {
        let (jitter_ms, ratio) = [(5, 1.05), (15, 1.05), (40, 1.15)][seed as usize % 3];
        scenario.world.jitter_ms = jitter_ms;
        // With no headers, it takes refusals to tell the limit from the bunching.
        let throttled = if scenario.world.headers == Candour::Silent { 70 } else { 30 };
        (seed, scenario.aiming(throttled, ratio))
    }));
}

fn world(latency_ms: u64, limit: Limit) -> Spec {
    Spec { latency_ms, limit: Some(limit), ..Spec::default() }
}

/// What the ramp has let out by the time that the first refusal returns, and a few more.
fn blind_allowance(latency_ms: u64, burst: f64) -> usize {
    (15.0 + (burst + 10.0) * ((latency_ms as f64 / 100.0).exp2() - 1.0) + burst / 20.0) as usize
}

#[test]
fn model_bursts_stay_near_the_ideal_at_other_limits_and_latencies() {
    let mut runs = Vec::new();
    // Anthropic asks for whole seconds, in which a bucket of less than a second overflows.
    for (provider, ratio) in [("openai", 1.03), ("anthropic", 1.07)] {
        for (rate, burst, count) in [
            (1.0, 5.0, 60),
            (5.0, 5.0, 150),
            (20.0, 60.0, 400),
            (50.0, 10.0, 800),
            (200.0, 200.0, 3000),
        ] {
            for (latency, success_ms) in [(5, 0), (20, 3_000), (150, 0)] {
                let name = format!(
                    "{provider} {rate}/s burst {burst}, {latency} ms, success {success_ms} ms"
                );
                let world = Spec { success_ms, ..world(latency, bucket(rate, burst)) };
                runs.push((
                    1,
                    Scenario::burst(&name, provider, &["m".into()], count, world)
                        .aiming(blind_allowance(latency, burst), ratio),
                ));
            }
        }
    }
    assert_on_target(runs);
}

#[test]
fn token_limits_are_learnt_at_other_prompt_sizes() {
    let runs = [(300, 2_000.0, 4_000.0), (3_000, 5_000.0, 60_000.0), (30_000, 50_000.0, 100_000.0)]
        .map(|(bytes, rate, burst)| {
            let world = Spec { success_ms: 500, ..world(20, bucket(500.0, 500.0)) };
            let scenario = Scenario::burst(
                &format!("{bytes} byte prompts"),
                "openai",
                &["m".into()],
                200,
                world,
            );
            (1, scenario.with_tokens(bytes, bucket(rate, burst)).aiming(25, 1.05))
        });
    assert_on_target(runs);
}

#[test]
fn a_rate_is_found_when_headers_flatter_or_are_missing() {
    let mut runs = Vec::new();
    for (headers, ratio) in
        [(Candour::Flatter, 1.05), (Candour::Inflate, 1.2), (Candour::Silent, 1.2)]
    {
        for (rate, burst, count) in [
            (1.0, 3.0, 60),
            (5.0, 1.0, 150),
            (20.0, 1.0, 400),
            (20.0, 100.0, 600),
            (100.0, 20.0, 2000),
        ] {
            let world = Spec { headers, ..world(20, bucket(rate, burst)) };
            let mut scenario = Scenario::burst(
                &format!("{headers:?} {rate}/s burst {burst}"),
                "openai",
                &["m".into()],
                count,
                world,
            );
            // The search for so slow a rate, against the headers, can cost one call its attempts.
            scenario.target.exhausted =
                usize::from(headers == Candour::Inflate && (rate, burst) == (5.0, 1.0));
            // A limit with no depth loses all the time that the search for it takes.
            let ratio = if burst == 1.0 && headers != Candour::Flatter { 1.4 } else { ratio };
            runs.extend((0..3).map(|seed| (seed, scenario.clone().aiming(20 + count / 8, ratio))));
        }
    }
    assert_on_target(runs);
}

#[test]
fn chat_bursts_stay_near_the_ideal_at_other_limits_and_latencies() {
    let mut runs = Vec::new();
    for latency in [5, 60, 200] {
        for (burst, each) in [(1.0, 20), (3.0, 30), (10.0, 40)] {
            let name = format!("telegram burst {burst}, {latency} ms");
            runs.push((
                2,
                Scenario::burst(
                    &name,
                    "telegram",
                    &chats(1, 8),
                    each,
                    world(latency, bucket(1.0, burst)),
                )
                .aiming(16, 1.05),
            ));
        }
        for (count, ms, each) in [(1.0, 2_000.0, 10), (5.0, 5_000.0, 40), (10.0, 10_000.0, 35)] {
            let name = format!("discord {count} per {ms} ms, {latency} ms");
            let ratio = 1.01 + latency as f64 / ms;
            runs.push((
                2,
                Scenario::burst(
                    &name,
                    "discord",
                    &chats(1, 6),
                    each,
                    world(latency, Limit::Window { count, ms }),
                )
                .aiming(0, ratio),
            ));
        }
    }
    assert_on_target(runs);
}
