//! Calls with one key are one operation.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use reprise_policy::{Engine, Entry, Failure, Flow, Outcome};

use crate::driver::*;

const SENT: &str = r#"{"ok":true,"result":{"message_id":42}}"#;
const RESET: Answer = Answer::Failure(Failure::Reset);

fn message(key: &str, chat: u32) -> Request {
    telegram("sendMessage", &format!("reprise-key: {key}"), &format!(r#"{{"chat_id":{chat}}}"#))
}

fn with_store(seed: u64) -> Engine {
    with_store_and("{}", seed.into())
}

/// Plays the calls with the records in memory, and checks that a store gives the same.
fn both(requests: &[Request], answers: &[Answer]) -> Vec<Played> {
    let [played, stored] = [engine(1, &[]), with_store(1)]
        .map(|mut it| run(&mut it, requests.into(), script(answers)));
    assert!(played.iter().map(Played::summary).eq(stored.iter().map(Played::summary)));
    played
}

#[test]
fn a_later_call_goes_by_how_the_earlier_one_ended() {
    let cases = [
        (json(200, SENT), "ok already-applied 0"),
        (RESET, "unknown reset 0"),
        (json(400, "{}"), "ok succeeded 1"),
        (wait(61), "ok succeeded 1"),
    ];
    for (first, expected) in cases {
        let played = both(&[message("k", 1), message("k", 1).at(70e3)], &[first, json(200, SENT)]);
        assert_eq!(played[1].summary(), expected);
    }
}

#[test]
fn a_call_that_comes_meanwhile_shares_the_result() {
    let cases = [
        (json(200, SENT), "ok already-applied 0", SENT),
        (json(400, r#"{"description":"No"}"#), "rejected refused 0", "No"),
        (RESET, "unknown reset 0", "outcome unknown"),
    ];
    for (last, expected, body) in cases {
        let requests = [0.0, 0.0, 10e3, 20e3].map(|at| message("k", 1).at(at));
        for call in &both(&requests, &[wait(25), last])[1..] {
            assert_eq!(call.summary(), expected);
            assert!(call.end().reply.as_ref().unwrap().body.contains(body));
        }
    }
}

#[test]
fn an_operation_is_its_key_credential_route_and_chat_whatever_its_body() {
    let other = |url: &str, body| post(url, "reprise-key: k", body).at(100.0);
    let cases = [
        (other(&format!("{TELEGRAM}sendMessage"), r#"{"chat_id":1,"text":"new"}"#), 0),
        (message("l", 1), 1),
        (message("k", 2), 1),
        (other(&format!("{TELEGRAM}sendPhoto"), r#"{"chat_id":1}"#), 1),
        (other("https://api.telegram.org/bot2:y/sendMessage", r#"{"chat_id":1}"#), 1),
    ];
    for (second, requests) in cases {
        assert_eq!(both(&[message("k", 1), second], &[json(200, SENT)])[1].sent.len(), requests);
    }
}

#[test]
fn a_key_is_forgotten_after_its_life() {
    let requests = [0.0, 86e6, 87e6].map(|at| message("k", 1).at(at));
    let played = run(&mut engine(1, &[]), requests.into(), script(&[json(200, SENT)]));
    assert_eq!(played.iter().map(|call| call.sent.len()).collect::<Vec<_>>(), [1, 0, 1]);
}

#[test]
fn doubt_is_resent_only_under_the_same_nonce_and_within_its_life() {
    let discord = |body: &str, at| {
        let headers = "reprise-key: k\nreprise-retry: attempts=1";
        post("https://discord.com/api/v10/channels/1/messages", headers, body).at(at)
    };
    let own = |nonce| format!(r#"{{"nonce":"{nonce}","enforce_nonce":true}}"#);
    let cases = [
        ("{}", "{}", 5e3, true),
        ("{}", "{}", 600e3, false),
        (&own(1), &own(1), 5e3, true),
        (&own(1), &own(2), 5e3, false),
        (&own(1), "{}", 5e3, false),
    ];
    for (first, second, at, is_resent) in cases {
        let played = both(&[discord(first, 0.0), discord(second, at)], &[RESET, json(200, "{}")]);
        let repeats: Vec<_> = played[1].sent.iter().map(|sent| &sent.body).collect();
        assert_eq!(
            repeats,
            Vec::from_iter(is_resent.then_some(&played[0].sent[0].body)),
            "{second}"
        );
    }
}

#[test]
fn a_crash_leaves_doubt_only_while_a_request_is_in_flight() {
    for (death, expected) in [(50.0, "unknown interrupted 0"), (2e3, "ok succeeded 1")] {
        let mut host = Host::default();
        host.run(&mut with_store(1), vec![message("k", 1)], script(&[wait(5).after(100.0)]), death);
        let played = host.run(
            &mut with_store(2),
            vec![message("k", 1).at(9e3)],
            script(&[status(200)]),
            1e9,
        );
        assert_eq!(played[0].summary(), expected);
    }
}

#[test]
fn another_process_is_waited_for_as_long_as_its_heartbeat_lasts() {
    let (mut host, mut first, mut second) = (Host::default(), with_store(1), with_store(2));
    host.run(&mut first, vec![message("k", 1)], script(&[status(200).after(20e3)]), 5e3);
    let heartbeats: Vec<Entry> = first.share(5e3, false);
    second.merge(5e3, &heartbeats);
    let record = host.store.values().next().unwrap().clone();
    assert_eq!(second.doubt_in(5e3, &record), None);
    let played = host.run(&mut second, vec![message("k", 1).at(5e3)], script(&[]), 1e9);
    assert_eq!((played[0].summary(), played[0].ended_at), ("unknown interrupted 0".into(), 8e3));
    assert_eq!(
        second.doubt_in(8e3, &record).map(|doubt| (doubt.key, doubt.sent_at)),
        Some(("k".into(), 0.0))
    );
}

#[test]
fn the_user_can_settle_a_doubt_either_way() {
    let mut host = Host::default();
    host.run(&mut with_store(1), vec![message("k", 1)], script(&[RESET]), 1e9);
    let (id, record) = host.store.clone().into_iter().next().unwrap();
    let doubt = with_store(2).doubt_in(5e3, &record).unwrap();
    for (value, expected) in
        [(doubt.if_done, "ok already-applied 0"), (doubt.if_free, "ok succeeded 1")]
    {
        assert_eq!(with_store(3).doubt_in(5e3, &value), None);
        host.store.insert(id.clone(), value);
        let played = host.run(
            &mut with_store(3),
            vec![message("k", 1).at(9e3)],
            script(&[status(200)]),
            1e9,
        );
        assert_eq!(played[0].summary(), expected);
    }
}

#[test]
fn nothing_is_sent_if_the_store_fails_or_its_record_cannot_be_read() {
    let mut host = Host::default();
    host.run(&mut with_store(1), vec![message("k", 1)], script(&[json(200, SENT)]), 1e9);
    let (id, record) = host.store.clone().into_iter().next().unwrap();
    let cases = [
        (record.clone(), true, "the disk is full"),
        (record.replace(r#""version":1"#, r#""version":2"#), false, "has a version that"),
        (record[..record.len() - 9].into(), false, "is damaged"),
    ];
    for (value, is_broken, message_part) in cases {
        host.store.insert(id.clone(), value);
        host.is_store_broken = is_broken;
        let played = host.run(&mut with_store(2), vec![message("k", 1)], script(&[]), 1e9);
        assert_eq!(played[0].summary(), "exhausted store-failed 0");
        assert!(played[0].end().reply.as_ref().unwrap().body.contains(message_part));
    }
}

#[test]
fn a_sender_that_is_killed_again_and_again_never_posts_twice_and_loses_nothing_silently() {
    for seed in 0..100 {
        let (mut rng, mut host) = (Pcg64::seed_from_u64(seed), Host::default());
        let (mut posted, mut played) = (Vec::new(), Vec::new());
        for life in 0..5 {
            let start = f64::from(life) * 100e3;
            let death = if life < 4 { start + rng.random_range(0.0..2e3) } else { f64::INFINITY };
            let requests = (0..20).map(|n| {
                let body = format!(r#"{{"chat_id":{},"text":"{n}"}}"#, n % 3);
                telegram("sendMessage", &format!("reprise-key: {n}"), &body).at(start)
            });
            let server = |sent: &Sent| {
                let luck = rng.random_range(0..10);
                posted.extend((luck > 1).then(|| sent.body.clone()));
                [wait(1), status(503), RESET]
                    .get(luck)
                    .cloned()
                    .unwrap_or(json(200, SENT))
                    .after(100.0)
            };
            played = host.run(
                &mut with_store(seed * 9 + u64::from(life as u8)),
                requests.collect(),
                server,
                death,
            );
        }
        for (n, call) in played.iter().enumerate() {
            let count = posted.iter().filter(|body| body.contains(&format!("\"{n}\""))).count();
            let allowed = match call.end().outcome {
                Outcome::Ok => 1..=1,
                Outcome::Unknown => 0..=1,
                _ => 0..=0,
            };
            assert!(
                allowed.contains(&count),
                "seed {seed}: {n} is {} and was posted {count} times",
                call.summary()
            );
        }
        assert!(host.store.values().all(|record| !record.contains("1:x")));
    }
}

#[test]
fn a_rerun_in_doubt_stays_at_its_target() {
    let config = failover(
        "https://a.example",
        r#"{name: "a"}, {name: "b", baseUrl: "https://b.example", key: "B"}"#,
    );
    let call = post(
        "https://a.example/charges",
        "authorization: Bearer A\nidempotency-key: i\nreprise-key: k",
        "{}",
    );
    let mut host = Host::default();
    let first = host.run(
        &mut with_store_and(&config, 1),
        vec![call.clone()],
        script(&[wait(5), status(200).after(900.0)]),
        500.0,
    );
    let second =
        host.run(&mut with_store_and(&config, 2), vec![call.at(10e3)], script(&[status(200)]), 1e9);
    assert_eq!(second[0].summary(), "ok succeeded 1");
    assert_eq!([&first[0].sent[1].url, &second[0].sent[0].url], ["https://b.example/charges"; 2]);
}

#[test]
fn a_follower_of_a_cut_stream_gets_no_clean_200() {
    let call = prompt("x-stainless-retry-count: 0\nreprise-key: k", r#","stream":true"#);
    let mut statuses = Vec::new();
    for end in [Flow::Ended, Flow::Broken] {
        let answer = stream(&[(100.0, CONTENT), (100.0, CONTENT)], end);
        let played =
            run(&mut engine(1, &[]), vec![call.clone(), call.clone().at(10.0)], script(&[answer]));
        statuses.extend(played[1].end().reply.as_ref().map(|it| it.status));
    }
    assert!(!statuses.contains(&200));
}

#[test]
fn the_store_gets_no_refusal_that_quotes_a_key() {
    let config = failover(OPENAI, r#"{name: "a"}, {name: "b", key: "SPARE-KEY"}"#);
    let refusal = json(401, r#"{"error":{"message":"Incorrect API key: SPARE-KEY"}}"#);
    let call = prompt("reprise-key: k", "");
    let mut host = Host::default();
    let answers = script(&[wait(3_600).after(50.0), refusal.after(50.0)]);
    host.run(&mut with_store_and(&config, 1), vec![call.clone(), call.at(10.0)], answers, 1e9);
    assert!(!format!("{:?}", host.store).contains("SPARE-KEY"), "{:?}", host.store);
}

#[test]
fn a_crash_leaves_no_stateless_prompt_in_doubt() {
    let mut ends = Vec::new();
    for size in [10, 40_000] {
        let body = format!(
            r#"{{"model":"m","messages":[{{"role":"user","content":"{}"}}]}}"#,
            "x ".repeat(size)
        );
        let call = post(CHAT, "authorization: Bearer K\nreprise-key: k", &body);
        let mut host = Host::default();
        host.run(
            &mut with_store_and("{}", 1),
            vec![call.clone()],
            script(&[completion().after(900.0)]),
            500.0,
        );
        ends.push(
            host.run(
                &mut with_store_and("{}", 2),
                vec![call.at(10e3)],
                script(&[completion()]),
                1e9,
            )[0]
            .summary(),
        );
    }
    assert_eq!(ends, ["ok succeeded 1"; 2]);
}

#[test]
fn a_key_outlives_its_own_attempt() {
    let call =
        post("https://a.example/charges", "reprise-key: k\nreprise-retry: keyLifeMs=5000", "{}");
    let played = run(
        &mut engine(1, &[]),
        vec![call.clone(), call.at(100.0)],
        script(&[json(200, "{}").after(6e3)]),
    );
    assert!(played[1].sent.is_empty());
}

#[test]
fn a_keyed_reply_is_judged_as_one_with_no_key() {
    let text = "[1/2 queued";
    let head = format!("content-type: text/plain\ncontent-length: {}", text.len());
    let lines = (0..40).map(|_| (1e3, "{\"status\":\"pulling\"}\n".to_owned())).collect();
    let answers = [
        Answer::Response(200, head, text.into()),
        Answer::Chunks("content-type: application/json".into(), lines, Flow::Ended),
    ];
    let ends = |headers: &str| {
        answers.clone().map(|it| {
            run(
                &mut engine(1, &[]),
                vec![post("https://a.example/x", headers, "{}")],
                script(&[it]),
            )[0]
            .summary()
        })
    };
    assert_eq!(ends("reprise-key: k"), ends(""));
}
