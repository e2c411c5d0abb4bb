//! Calls that have more than one target.

use reprise_policy::{Engine, Failure, Flow, Sources, Unresolved, resolve};

use crate::driver::*;

const SPARE: &str =
    r#"{name: "spare", baseUrl: "https://spare.example/api/?v=2", key: "SPARE-KEY", model: "n"}"#;

fn config(targets: &str) -> String {
    failover(OPENAI, targets)
}

fn with_spare() -> Engine {
    configured(&config(&format!(r#"{{name: "main"}}, {SPARE}"#)))
}

/// The first target gives `main`, and every other `spare`.
fn by_target(main: Answer, spare: Answer) -> impl FnMut(&Sent) -> Answer {
    move |sent| if sent.headers.contains("CALLERS-KEY") { main.clone() } else { spare.clone() }
}

#[test]
fn a_target_gets_its_own_address_model_and_key_and_no_secret_of_the_caller_s() {
    let headers = "cookie: s=SECRET\nOpenAI-Organization: SECRET\nx-gateway-auth: SECRET\n\
                   x-copy: CALLERS-KEY\nx-trace: 7\nhost: api.openai.com";
    let mut request = prompt(headers, "");
    request.head[1] += "?api_key=SECRET&sig=SECRET&v=1&plain=1";
    let played =
        run(&mut with_spare(), vec![request], by_target(status(500), completion())).remove(0);
    let Sent { at, url, headers, body } = &played.sent[1];
    assert_eq!(
        (*at, url.as_str()),
        (0.0, "https://spare.example/api/chat/completions?plain=1&v=2")
    );
    assert_eq!(headers, "x-trace: 7\nauthorization: Bearer SPARE-KEY");
    assert!(body.starts_with(r#"{"model":"n","#));
    assert_eq!(played.header("reprise-target"), Some("spare"));
    assert!(!format!("{:?}", (&played.events, played.end())).contains("KEY"));
}

#[test]
fn a_call_moves_only_for_a_fault_of_its_target_and_only_if_that_is_safe() {
    let quota = json(429, r#"{"error":{"code":"insufficient_quota"}}"#);
    let reset = Answer::Failure(Failure::Reset);
    let cases = [
        ("", wait(45), "ok succeeded 2"),
        ("", wait(3_600), "ok succeeded 2"),
        ("", quota, "ok succeeded 2"),
        ("", status(401), "ok succeeded 2"),
        ("", Answer::Failure(Failure::Certificate), "ok succeeded 2"),
        ("", reset.clone(), "ok succeeded 2"),
        ("", status(400), "rejected refused 1"),
        (r#","tools":[{"type":"mcp"}]"#, wait(45), "ok succeeded 2"),
        (r#","tools":[{"type":"mcp"}]"#, reset, "unknown reset 1"),
        (r#","previous_response_id":"r1""#, wait(3_600), "deferred throttled 1"),
    ];
    for (more, answer, expected) in cases {
        let request = prompt("x-stainless-retry-count: 0", more);
        let played = run(&mut with_spare(), vec![request], by_target(answer.clone(), completion()));
        assert_eq!(
            (played[0].summary(), played[0].ended_at),
            (expected.into(), 0.0),
            "{more} {answer:?}"
        );
    }
}

#[test]
fn when_all_fail_the_caller_gets_the_most_useful_failure() {
    let cases = [
        (wait(3_600), wait(120), "deferred throttled 2", None, "spare"),
        (wait(120), wait(3_600), "deferred throttled 2", Some(429), "main"),
        (wait(120), status(401), "deferred throttled 2", Some(429), "main"),
        (status(401), json(503, "{}"), "exhausted unavailable 3", None, "spare"),
        (json(401, "{}"), status(403), "rejected unauthorized 2", Some(401), "main"),
    ];
    for (main, spare, expected, status, target) in cases {
        let played = run(&mut with_spare(), vec![prompt("", "")], by_target(main, spare)).remove(0);
        assert_eq!(
            (played.summary().as_str(), played.header("reprise-target")),
            (expected, Some(target))
        );
        assert_eq!(played.end().reply.as_ref().map(|reply| reply.status), status, "{expected}");
        assert!(played.end().wait_ms.is_none_or(|wait| wait == 120e3));
    }
}

#[test]
fn a_call_makes_its_attempts_or_one_for_each_target() {
    for (targets, requests) in [(2, 3), (5, 5)] {
        let listed: Vec<_> = (0..targets).map(|at| format!(r#"{{key: "k{at}"}}"#)).collect();
        let played = run(
            &mut configured(&config(&listed.join(","))),
            vec![prompt("", "")],
            script(&[status(500)]),
        );
        assert_eq!(played[0].summary(), format!("exhausted server-error {requests}"));
    }
}

#[test]
fn a_bad_target_is_left_alone_and_traffic_returns_when_it_recovers() {
    let quota = json(429, r#"{"error":{"code":"insufficient_quota"}}"#);
    let down = Answer::Failure(Failure::Connect);
    for (answer, most) in
        [(wait(25), 3), (quota, 30), (status(401), 30), (status(503), 30), (down, 30)]
    {
        let requests = (0..450).map(|at| prompt("", "").at(f64::from(at) * 100.0));
        let mut server = by_target(answer.clone().after(20.0), completion().after(500.0));
        let played = run(&mut with_spare(), requests.collect(), |sent| {
            if sent.at < 20e3 { server(sent) } else { completion().after(500.0) }
        });
        let to_main = |calls: &[Played]| {
            calls.iter().flat_map(|call| &call.sent).filter(|sent| sent.url == CHAT).count()
        };
        let slow =
            (0..).zip(&played).filter(|(at, call)| call.ended_at - f64::from(*at) * 100.0 > 600.0);
        assert!(played.iter().all(|call| call.summary().starts_with("ok")), "{answer:?}");
        assert!(to_main(&played[..200]) <= most, "{answer:?}: {}", to_main(&played[..200]));
        // The last second of a hold is waited out.
        assert!(slow.count() <= 10, "{answer:?}");
        assert_eq!(to_main(&played[350..]), 100, "{answer:?}");
    }
}

#[test]
fn equal_targets_share_the_load_but_keep_a_prompt_together() {
    let targets = r#"{key: "a", priority: 1}, {key: "b", priority: 1}, {key: "c", priority: 1}"#;
    let requests = (0..300).map(|n| {
        prompt("", &format!(r#","prompt_cache_key":"{}""#, n % 30)).at(f64::from(n) * 50.0)
    });
    let played = run(
        &mut configured(&config(targets)),
        requests.collect(),
        script(&[completion().after(200.0)]),
    );
    let names: Vec<_> = played.iter().map(|call| call.header("reprise-target").unwrap()).collect();
    assert_eq!(names[30..], names[..270]);
    assert!(["1", "2", "3"].iter().all(|name| names.contains(name)));
}

#[test]
fn keys_with_unstated_limits_deliver_their_sum() {
    let targets = r#"{key: "a", priority: 1}, {key: "b", priority: 1}, {key: "c", priority: 1}"#;
    for (prompts, gap) in [(1800, 0.0), (1, 2.0), (2, 5.0)] {
        let request = |n: u32| {
            prompt("", &format!(r#","prompt_cache_key":"{}""#, n % prompts)).at(f64::from(n) * gap)
        };
        let mut buckets =
            [("a", 10.0), ("b", 20.0), ("c", 30.0)].map(|(key, rate)| (key, rate, rate, 0.0));
        let played =
            run(&mut configured(&config(targets)), (0..1800).map(request).collect(), |sent| {
                let (_, rate, level, last) =
                    buckets.iter_mut().find(|bucket| sent.headers.ends_with(bucket.0)).unwrap();
                *level = f64::min(*rate, *level + (sent.at - *last) * *rate / 1e3);
                *last = sent.at;
                let has_room = *level >= 1.0;
                *level -= f64::from(u8::from(has_room));
                if has_room { completion() } else { status(429) }.after(200.0)
            });
        let failed = played.iter().filter(|call| !call.summary().starts_with("ok")).count();
        let took = played.iter().map(|call| call.ended_at).fold(0.0, f64::max) / 29_200.0;
        assert!(failed == 0 && took <= 1.05, "{prompts} prompts, {gap} ms apart: {failed} {took}");
    }
}

#[test]
fn targets_with_one_account_share_its_holds() {
    let targets = r#"{key: "a", account: "x"}, {key: "b", account: "x"}, {key: "c"}"#;
    let played = run(
        &mut configured(&config(targets)),
        vec![prompt("", "")],
        script(&[wait(45), completion()]),
    );
    assert!(played[0].sent[1].headers.ends_with("Bearer c"));
}

#[test]
fn a_host_that_serves_others_spends_keys_only_for_those_who_have_one() {
    let cases = [
        ("", "", None),
        ("authorization: Bearer OTHER", "Bearer OTHER", None),
        ("authorization: Bearer OTHER\nreprise-token: WRONG", "Bearer OTHER", None),
        ("authorization: Bearer OTHER\nreprise-token: TOKEN", "Bearer OTHER", Some("SPARE-KEY")),
        ("authorization: Bearer SPARE-KEY", "SPARE-KEY", Some("SPARE-KEY")),
        ("authorization: Bearer TOKEN", "SPARE-KEY", Some("SPARE-KEY")),
    ];
    let guarded = |token: &str| {
        let (config_text, caller_token) =
            (Some(config(&format!("{{}}, {SPARE}"))), Some(token.into()));
        Engine::new(&settings(Sources { config_text, caller_token, ..Sources::default() }), 1)
    };
    for (headers, first, spent) in cases {
        let played = run(
            &mut guarded("TOKEN"),
            vec![post(CHAT, headers, &prompt("", "").body)],
            script(&[status(500)]),
        );
        let sent = &played[0].sent;
        assert!(
            sent[0].headers.ends_with(first) && sent.iter().all(|it| !it.headers.contains("TOKEN")),
            "{sent:?}"
        );
        assert_eq!(
            sent.iter().any(|it| it.headers.contains("SPARE-KEY")),
            spent.is_some(),
            "{headers}"
        );
    }
    let empty = post(CHAT, "authorization: Bearer \nreprise-token: ", &prompt("", "").body);
    assert!(
        run(&mut guarded(""), vec![empty], script(&[status(500)]))[0]
            .sent
            .iter()
            .all(|it| it.url == CHAT)
    );
    let elsewhere = post("https://example.com/", "authorization: Bearer TOKEN", "");
    assert_eq!(
        run(&mut guarded("TOKEN"), vec![elsewhere], script(&[]))[0].summary(),
        "rejected unauthorized 0"
    );
}

#[test]
fn a_mistake_in_a_group_is_named_and_quotes_no_key() {
    let cases = [
        (r#"{keyEnv: "UNSET"}"#, "[0].keyEnv names UNSET, which is not set"),
        (r#"{keyEnv: "sk-SECRET"}"#, "[0].keyEnv must be the name of a variable"),
        (r#"{baseUrl: "https://x.example"}"#, "[0] is at another origin"),
        (r#"{baseUrl: "x.example", key: null}"#, "[0].baseUrl must be a URL"),
        (r#"{baseUrl: "https://u:SECRET@x.example", key: null}"#, "[0].baseUrl must be a URL"),
        (r#"{key: "SECRET\nx: y"}"#, "[0].key must be printable ASCII"),
        (r#"{key: "SECRET", keyEnv: "A"}"#, "[0] has both key and keyEnv"),
        (r#"{apiKey: "SECRET"}"#, "[0].apiKey is not known; the keys are name,"),
        (r#"{name: "a"}, {name: "a"}"#, "[1].name is that of an earlier target"),
        (r#"{priority: "1"}"#, "[0].priority must be a number"),
        ("", " must have at least one target"),
    ];
    for (targets, expected) in cases {
        let mut sources = Sources { config_text: Some(config(targets)), ..Sources::default() };
        if let Err(Unresolved::NeedVariable(name)) = resolve(&sources) {
            sources.variables.push((name, String::new()));
        }
        let Err(Unresolved::Invalid(message)) = resolve(&sources) else {
            panic!("{targets} is taken")
        };
        assert!(
            message.starts_with(&format!("config option: failover[0].targets{expected}")),
            "{message}"
        );
        assert!(!message.contains("SECRET"));
    }
}

#[test]
fn no_secret_in_a_path_or_body_leaves_its_origin() {
    let form = "content-type: application/x-www-form-urlencoded";
    let cases = [
        (
            "https://api.telegram.org",
            "https://spare.example/tg",
            post("https://api.telegram.org/bot1:SECRET/getMe", "", ""),
        ),
        (
            "https://discord.com/api/v10",
            "https://spare.example",
            post("https://discord.com/api/v10/webhooks/1/SECRET", "", "{}"),
        ),
        (
            "https://discord.com/api/v10",
            "https://spare.example/d",
            post("https://discord.com/api/v10/webhooks/1/SECRET", "", "{}"),
        ),
        (
            "https://discord.com/api/v10",
            "https://spare.example/api/v10",
            post("https://discord.com/api/v10/webhooks/1/SECRET", "", "{}"),
        ),
        (
            "https://discord.com/api/v10",
            "https://spare.example/api/v10",
            post("https://discord.com/api/v10/interactions/1/SECRET/callback", "", "{}"),
        ),
        (
            "https://hooks.slack.com",
            "https://spare.example",
            post("https://hooks.slack.com/services/T/B/SECRET", "", "{}"),
        ),
        (
            "https://slack.com/api",
            "https://spare.example/api",
            post("https://slack.com/api/chat.postMessage", form, "token=xoxb-SECRET&channel=C1"),
        ),
    ];
    let mut leaks = Vec::new();
    for (base, spare, call) in cases {
        let config =
            failover(base, &format!(r#"{{name: "a"}}, {{baseUrl: "{spare}", key: null}}"#));
        let played =
            run(&mut configured(&config), vec![call], script(&[Answer::Failure(Failure::Connect)]));
        let leak = played[0]
            .sent
            .iter()
            .find(|it| it.url.contains("spare") && format!("{it:?}").contains("SECRET"));
        leaks.extend(leak.map(|it| format!("{} {}", it.url, it.body)));
    }
    assert!(leaks.is_empty(), "{leaks:#?}");
}

#[test]
fn a_presented_key_of_another_origin_is_not_sent_on() {
    let config = config(
        r#"{name: "main"}, {name: "azure", baseUrl: "https://x.openai.azure.com/openai/v1", key: "CALLERS-KEY"}"#,
    );
    let sources = Sources {
        config_text: Some(config),
        caller_token: Some(String::new()),
        ..Sources::default()
    };
    let played =
        run(&mut Engine::new(&settings(sources), 1), vec![prompt("", "")], script(&[completion()]));
    assert!(played[0].sent[0].url.contains("azure"), "{:?}", played[0].sent);
}

#[test]
fn a_refused_key_costs_no_attempt_within_ten_seconds() {
    let config = config(r#"{name: "a"}, {name: "b", key: "B"}"#);
    let mut spare = script(&[completion(), status(500), status(500), completion()]);
    let server =
        |sent: &Sent| if sent.headers.contains("CALLERS") { status(401) } else { spare(sent) };
    let played =
        run(&mut configured(&config), vec![prompt("", ""), prompt("", "").at(100.0)], server);
    assert!(played[1].sent.iter().all(|it| !it.headers.contains("CALLERS")));
}

#[test]
fn the_callers_own_target_keeps_its_userinfo() {
    let config =
        failover("https://a.example", r#"{name: "a"}, {baseUrl: "https://b.example", key: null}"#);
    let played = run(
        &mut configured(&config),
        vec![post("https://u:p@a.example/x", "", "{}")],
        script(&[status(200)]),
    );
    assert_eq!(played[0].sent[0].url, "https://u:p@a.example/x");
}

#[test]
fn a_stream_error_from_an_earlier_target_is_no_empty_200() {
    let config = config(r#"{name: "a"}, {name: "b", key: "B"}, {name: "c", key: "C"}"#);
    let call = prompt("x-stainless-retry-count: 0", r#","stream":true"#);
    let played = run(
        &mut configured(&config),
        vec![call],
        script(&[stream(&[(5.0, OVERLOADED)], Flow::Ended)]),
    );
    let reply = played[0].end().reply.as_ref().unwrap();
    assert!(reply.status >= 500 && reply.body.contains("Busy"), "{reply:?}");
}
