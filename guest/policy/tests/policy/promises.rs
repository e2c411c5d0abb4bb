//! Seeded property tests of what one call promises.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use reprise_policy::{Failure, Outcome};

use crate::driver::{Answer, TELEGRAM, completion, engine, play, prompt, status};

const READ: [&str; 3] = ["GET", "https://example.com/", ""];

#[test]
fn no_retry_comes_before_its_hint() {
    let mut rng = Pcg64::seed_from_u64(1);
    for seed in 0..3_000 {
        let hint = 10_f64.powf(rng.random_range(-1.0..5.5));
        let seconds = hint / 1e3;
        let (url, headers, body) = [
            ("https://example.com/", format!("retry-after: {seconds}"), String::new()),
            ("https://api.openai.com/v1/models", format!("retry-after-ms: {hint}"), String::new()),
            (
                "https://api.openai.com/v1/models",
                String::new(),
                format!(r#"{{"error":{{"message":"Please try again in {seconds}s."}}}}"#),
            ),
            (
                "https://discord.com/api/channels/1",
                String::new(),
                format!(r#"{{"retry_after":{seconds}}}"#),
            ),
            (
                "https://api.telegram.org/bot1:x/getMe",
                String::new(),
                format!(r#"{{"parameters":{{"retry_after":{seconds}}}}}"#),
            ),
        ][seed as usize % 5]
            .clone();
        let options = ["minDelayMs", "maxDelayMs", "maxWaitMs", "deadlineMs"]
            .map(|key| (key, 10_f64.powf(rng.random_range(0.0..5.5))));
        let mut engine =
            engine(seed, &[&options[..], &[("jitter", rng.random_range(0.0..=1.0))]].concat());
        let played =
            play(&mut engine, ["GET", url, ""], "", &[Answer::Response(429, headers, body)]);
        assert!(played.gaps().iter().all(|&gap| gap >= hint), "seed {seed}");
        assert!(played.end().wait_ms.is_none_or(|wait| wait >= hint), "seed {seed}");
        assert!(hint <= options[2].1 || played.end().outcome == Outcome::Deferred, "seed {seed}");
        assert!(
            played.sent.iter().all(|sent| sent.at < options[3].1),
            "seed {seed}: sent past the deadline"
        );
    }
}

#[test]
fn delays_double_within_their_bounds() {
    let mut rng = Pcg64::seed_from_u64(2);
    for seed in 0..1_000 {
        let (min, jitter) = (rng.random_range(1.0..2_000.0), rng.random_range(0.0..=1.0));
        let max = min * rng.random_range(1.0..40.0);
        let mut engine = engine(
            seed,
            &[("attempts", 9.0), ("minDelayMs", min), ("maxDelayMs", max), ("jitter", jitter)],
        );
        let delays = play(&mut engine, READ, "", &[status(500)])
            .events
            .into_iter()
            .filter_map(|event| event.delay_ms);
        let bases = (0..8).map(|retry| (min * f64::from(1 << retry)).min(max));
        let within = delays.zip(bases).filter(|&(delay, base)| {
            (min..=max).contains(&delay) && (delay - base).abs() <= base * jitter + 1e-6
        });
        assert_eq!(within.count(), 8, "seed {seed}");
    }
}

#[test]
fn delays_are_really_spread_at_each_bound_too() {
    let options =
        [("attempts", 4.0), ("minDelayMs", 1_000.0), ("maxDelayMs", 4_000.0), ("jitter", 0.2)];
    let hinted = Answer::Response(429, "retry-after: 5".into(), String::new());
    for (answer, retry, low, high) in [
        (status(500), 0, 1_000.0, 1_200.0),
        (status(500), 1, 1_600.0, 2_400.0),
        (status(500), 2, 3_200.0, 4_000.0),
        (hinted, 0, 5_000.0, 6_000.0),
    ] {
        let mut quarters = [0; 4];
        for seed in 0..800 {
            let gap = play(&mut engine(seed, &options), READ, "", std::slice::from_ref(&answer))
                .gaps()[retry];
            assert!((low..=high).contains(&gap), "{gap}");
            quarters[(((gap - low) / (high - low) * 4.0) as usize).min(3)] += 1;
        }
        assert!(
            quarters.iter().all(|count| (150..250).contains(count)),
            "{low} to {high}: {quarters:?}"
        );
    }
}

#[test]
fn no_unsafe_request_is_resent_after_it_may_have_been_processed() {
    let send = format!("{TELEGRAM}sendMessage");
    let requests = [
        (send.as_str(), r#"{"chat_id":1}"#),
        ("https://discord.com/api/v10/webhooks/1/x", "{}"),
        ("https://discord.com/api/v10/channels/1/messages", r#"{"nonce":"unenforced"}"#),
        ("https://discord.com/api/v10/channels/1/messages", r#"{"content":"cut short"#),
        ("https://slack.com/api/chat.postMessage", "channel=1"),
        ("https://api.openai.com/v1/responses", r#"{"background":true}"#),
        ("https://api.anthropic.com/v1/messages/batches", "{}"),
        ("https://generativelanguage.googleapis.com/v1beta/cachedContents", "{}"),
        ("https://example.com/orders", ""),
    ];
    let insistent = |status| {
        Answer::Response(status, "x-should-retry: true\nretry-after: 1".into(), "{}".into())
    };
    let harmless = [
        Answer::Failure(Failure::Connect),
        Answer::Failure(Failure::Unsent),
        status(425),
        insistent(429),
        insistent(503),
    ];
    let doubtful = [
        Answer::Failure(Failure::Reset),
        Answer::Failure(Failure::Timeout),
        status(500),
        status(504),
        insistent(502),
    ];
    let mut rng = Pcg64::seed_from_u64(3);
    for seed in 0..3_000 {
        let (url, body) = *requests.choose(&mut rng).unwrap();
        let mut answers: Vec<_> = (0..rng.random_range(0..4))
            .map(|_| harmless.choose(&mut rng).unwrap().clone())
            .collect();
        answers.extend([doubtful.choose(&mut rng).unwrap().clone(), status(200)]);
        let played =
            play(&mut engine(seed, &[("attempts", 9.0)]), ["POST", url, ""], body, &answers);
        assert_eq!(
            (played.sent.len(), played.end().outcome),
            (answers.len() - 1, Outcome::Unknown),
            "{url} {answers:?}"
        );
    }
}

#[test]
fn providers_are_recognised_and_routes_hold_no_secret() {
    let cases = [
        (
            "https://API.telegram.org:443/bot1:SECRET/test/getMe?text=SECRET",
            "",
            "telegram",
            Some("getMe"),
        ),
        ("http://localhost:8081/tg/bot1%3ASECRET/getMe", "", "telegram", Some("getMe")),
        ("https://api.telegram.org/file/bot1:SECRET/SECRET.jpg", "", "telegram", Some("file")),
        ("https://api.telegram.org/1:SECRET/getMe", "", "telegram", Some("{method}")),
        (
            "https://canary.discord.com/api/webhooks/1/secret/messages/%40original",
            "",
            "discord",
            Some("GET /webhooks/{id}/{token}/messages/@original"),
        ),
        ("https://discord.com/api/v10/invites/secret", "", "discord", Some("GET /invites/{code}")),
        ("https://hooks.slack.com/services/T1/B1/SECRET", "", "slack", Some("GET /{token}")),
        ("https://slack.com/api/users.info?token=SECRET", "", "slack", Some("users.info")),
        (
            "https://api.openai.com/v1/files/file-SECRET/content",
            "",
            "openai",
            Some("GET /v1/files/{id}/content"),
        ),
        (
            "https://gateway.example/secret/v1/chat/completions",
            "x-stainless-retry-count: 0",
            "http",
            None,
        ),
        (
            "https://gateway.example/v1/messages",
            "anthropic-version: 1",
            "anthropic",
            Some("GET /v1/messages"),
        ),
        (
            "https://generativelanguage.googleapis.com/v1beta/models/secret:countTokens?key=SECRET",
            "",
            "gemini",
            Some("GET /v1beta/models/{id}:countTokens"),
        ),
        ("https://notdiscord.com/api/v10/channels/1", "", "http", None),
        ("https://discord.com@example.com/v1/chat/completions", "", "http", None),
    ];
    for (url, headers, provider, route) in cases {
        let event =
            play(&mut engine(1, &[]), ["GET", url, headers], "", &[status(200)]).events.remove(0);
        assert_eq!((event.provider.as_str(), event.route.as_deref()), (provider, route), "{url}");
    }
    let head = ["POST", "https://gateway.example/secret/v1/chat/completions", ""];
    let event =
        play(&mut engine(1, &[]), head, &prompt("", "").body, &[completion()]).events.remove(0);
    assert_eq!(
        (&*event.provider, event.route.as_deref()),
        ("openai", Some("POST /v1/chat/completions"))
    );
}

#[test]
fn nonces_differ_between_calls_and_between_seeds() {
    let mut bodies = std::collections::HashSet::new();
    for seed in 0..100 {
        let mut engine = engine(seed, &[]);
        for _ in 0..10 {
            let mut played = play(
                &mut engine,
                ["POST", "https://discord.com/api/channels/1/messages", ""],
                "{}",
                &[status(200)],
            );
            let body = played.sent.remove(0).body;
            assert!(
                serde_json::from_str::<serde_json::Value>(&body).unwrap()["nonce"]
                    .as_str()
                    .unwrap()
                    .len()
                    <= 25
            );
            assert!(bodies.insert(body));
        }
    }
}
