//! Nothing that a host says, in any order, traps the component.

use std::collections::BTreeSet;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use reprise_host::Instance;
use reprise_host::wit::{Entry, EventKind, Failure, Flow, Settings, Sources, Step, Swapped, Value};

const JUNK: &[&str] = &[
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
    "retry-after: ",
    "data: ",
    "--b\r\n",
    "reprise-retry: ",
];
const URLS: &[&str] = &[
    "https://api.telegram.org/bot1:x/sendMessage?parse_mode=HTML",
    "https://api.telegram.org/bot1:x/editMessageText",
    "https://discord.com/api/v10/channels/1/messages",
    "https://slack.com/api/chat.postMessage",
    "https://api.openai.com/v1/chat/completions",
    "https://example.com/",
];
const REQUEST_HEADERS: &[&str] = &[
    "",
    "reprise-key: k",
    "reprise-retry: hedgeAfterMs=1",
    "content-type: multipart/form-data; boundary=b",
];
const BODIES: &[&str] = &[
    r#"{"chat_id":1,"message_id":2,"parse_mode":"MarkdownV2","text":"*a"}"#,
    r#"{"model":"m","messages":[{"role":"user","content":"Hi"}],"stream":true}"#,
    "--b\r\nContent-Disposition: form-data; name=\"text\"\r\n\r\n<b>a\r\n--b--\r\n",
];
const RESPONSE_HEADERS: &[&str] = &[
    "content-type: text/event-stream",
    "content-type: application/json\nretry-after: 1",
    "x-ratelimit-remaining-requests: 0\nx-ratelimit-limit-requests: 60",
];
const CHUNKS: &[&str] = &[
    r#"{"ok":false,"description":"can't parse entities"}"#,
    "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n",
    "data: {\"error\":{}}\n\n",
    ": ping\n\n",
];
const CONFIGS: &[&str] = &[
    "{}",
    "{profiles: {own: {hosts: ['example.com'], routes: [{match: 'POST /', effect: 'none'}]}}}",
    "{failover: [{baseUrl: 'https://api.openai.com/v1', targets: [{}, {key: 'k', model: 'n'}]}]}",
];

/// One of `usual`, at times with junk in it or in its place.
fn text(rng: &mut Pcg64, usual: &[&str]) -> String {
    let mut text =
        if rng.random_bool(0.9) { usual.choose(rng).unwrap().to_string() } else { String::new() };
    while rng.random_bool(0.2) {
        text.insert_str(
            text.floor_char_boundary(rng.random_range(0..=text.len())),
            JUNK.choose(rng).unwrap(),
        );
    }
    text
}

/// The exports, in the order of the WIT.
fn exports() -> Vec<String> {
    let wit = std::fs::read_to_string(reprise_tests::in_repo("wit/policy.wit")).unwrap();
    wit.lines().filter_map(|line| Some(line.split_once(": func(")?.0.trim().into())).collect()
}

#[test]
fn no_input_traps_the_component() {
    let (rng, exports) = (&mut Pcg64::seed_from_u64(1), exports());
    let mut instance = Instance::new().unwrap();
    let (policy, store) = instance.exports();
    let mut settings = Settings { opaque: String::new(), store: None };
    let (mut called, mut reached) = (BTreeSet::new(), BTreeSet::new());
    // What each id was last asked for, and the body of its request.
    let mut calls: [(&str, String); 4] = Default::default();
    for round in 0..60_000 {
        let id = rng.random_range(0..4);
        let (asked, body) = &mut calls[id as usize];
        // Calls get far only if most reports answer their steps.
        let export = match *asked {
            _ if rng.random_bool(0.12) => exports.choose(rng).unwrap().as_str(),
            "" => ["begin", "enter"].choose(rng).unwrap(),
            "send" => ["observe", "observe", "finish", "fail"].choose(rng).unwrap(),
            "inspect" => ["inspect", "relay"].choose(rng).unwrap(),
            asked => asked,
        };
        *asked = "next";
        let odd =
            [f64::NAN, -1.0, f64::INFINITY, 1e300].choose(rng).filter(|_| rng.random_bool(0.02));
        let now = odd.copied().filter(|odd| *odd != 1e300).unwrap_or(f64::from(round) * 400.0);
        let number = odd.copied().unwrap_or(rng.random_range(0.0..2e3));
        let status = *[0, 200, 200, 200, 400, 400, 401, 429, 503, u16::MAX].choose(rng).unwrap();
        let flow = *[Flow::Open, Flow::Open, Flow::Ended, Flow::Ended, Flow::Broken, Flow::Cut]
            .choose(rng)
            .unwrap();
        let (client, store) = (rng.random_range(0..6), &mut *store);
        if matches!(export, "begin" | "enter") {
            *body = text(rng, BODIES);
        }
        let size = if rng.random_bool(0.95) { body.len() as u32 } else { rng.random() };
        let [url, headers] = [URLS, REQUEST_HEADERS].map(|usual| text(rng, usual));
        let [head, chunk] = [RESPONSE_HEADERS, CHUNKS].map(|usual| text(rng, usual));
        let result = match export {
            "variables" => policy.call_variables(store).map(drop),
            "resolve" => {
                let sources = Sources {
                    variables: Vec::new(),
                    config_path: None,
                    config_text: Some(text(rng, CONFIGS)),
                    provider: None,
                    account: None,
                    store: rng.random_bool(0.5).then(String::new),
                    caller_token: rng.random_bool(0.1).then(String::new),
                    options: vec![("minDelayMs".into(), Value::Number(number))],
                    files: Vec::new(),
                };
                policy.call_resolve(store, &sources).map(|resolved| {
                    settings = resolved.unwrap_or_else(|_| settings.clone());
                    settings.opaque = text(rng, &[&settings.opaque]);
                })
            }
            "describe" => policy.call_describe(store, &settings).map(drop),
            "profile" => {
                policy.call_profile(store, &settings, &text(rng, &["own", "http"])).map(drop)
            }
            "start" => policy.call_start(store, &settings, 1, 2),
            "add-client" => policy.call_add_client(store, &settings).map(drop),
            "remove-client" => policy.call_remove_client(store, client),
            "enter" => policy.call_enter(store, id, now, "POST", &url, &headers, client),
            "arrive" => policy.call_arrive(store, id, "", size, rng.random()),
            "found" => {
                let offsets = body.match_indices("\r\n--b").map(|(at, _)| at as u32);
                policy.call_found(
                    store,
                    id,
                    &offsets.chain(odd.map(|_| rng.random())).collect::<Vec<_>>(),
                )
            }
            "supply" => policy.call_supply(store, id, &[text(rng, &[body])]),
            "stored" => {
                let was = rng
                    .random_bool(0.1)
                    .then(|| text(rng, &[r#"{"version":1,"at":1,"owner":"1"}"#]));
                policy.call_stored(
                    store,
                    id,
                    &if odd.is_some() { Swapped::Failed(chunk) } else { Swapped::Was(was) },
                )
            }
            "fork" => policy.call_fork(store, id, rng.random_range(0..4)),
            "resume" => policy.call_resume(store, id, number, Some(&chunk)),
            "redirected" => policy.call_redirected(store, id),
            "observe" => policy.call_observe(store, id, now, status, &head),
            "inspect" => policy.call_inspect(store, id, &chunk, flow),
            "fail" => {
                let failures =
                    [Failure::Connect, Failure::Reset, Failure::Timeout, Failure::Shortage];
                policy.call_fail(store, id, *failures.choose(rng).unwrap())
            }
            "cancel" => policy.call_cancel(store, id, now).map(drop),
            "next" => policy.call_next(store, id, now).map(|turn| {
                let is_spliced = matches!(&turn.step, Step::Send(it) if !it.splices.is_empty());
                let is_fallback = turn.events.iter().any(|event| event.kind == EventKind::Fallback);
                let (step, answer) = match turn.step {
                    Step::Collect(_) => ("collect", "arrive"),
                    Step::Search(_) => ("search", "found"),
                    Step::Read(_) => ("read", "supply"),
                    Step::Wait(_) => ("wait", "next"),
                    Step::Store(_) => ("store", "stored"),
                    Step::Fork => ("fork", "fork"),
                    Step::Send(_) => ("send", "send"),
                    Step::Inspect(_) => ("inspect", "inspect"),
                    Step::KeepAlive(_) => ("keep-alive", "next"),
                    Step::Deliver(_) => ("deliver", "next"),
                    Step::Done(_) => ("done", ""),
                };
                *asked = answer;
                reached.extend(
                    [Some(step), is_spliced.then_some("splice"), is_fallback.then_some("fallback")]
                        .into_iter()
                        .flatten(),
                );
            }),
            "begin" => policy
                .call_begin(store, id, now, "POST", &url, &headers, body, size, client)
                .map(|timeout| *asked = if timeout > 0 { "send" } else { "next" }),
            "finish" => policy.call_finish(store, id, now, status, &head).map(drop),
            "relay" => policy.call_relay(store, id, now, number, &chunk, flow).map(drop),
            "share" => policy.call_share(store, now, rng.random()).map(drop),
            "merge" => policy.call_share(&mut *store, now, true).and_then(|mut entries| {
                entries.push(Entry { key: text(rng, &["p:1"]), value: chunk, ttl_ms: 1.0 });
                entries
                    .iter_mut()
                    .for_each(|it| (it.value, it.ttl_ms) = (text(rng, &[&it.value]), number));
                policy.call_merge(store, now, &entries).map(drop)
            }),
            "close" => policy.call_close(store, client).map(drop),
            "census" => policy
                .call_census(store, now)
                .map(|it| assert!(it.calls <= 4 && it.waiting <= it.calls)),
            "status" => policy.call_status(store, now).map(|status| {
                assert!(
                    status.is_empty() || serde_json::from_str::<serde_json::Value>(&status).is_ok()
                );
            }),
            "doubt-in" => {
                let record =
                    text(rng, &[r#"{"version":1,"at":1,"doubtSince":1,"outcome":"unknown"}"#]);
                policy.call_doubt_in(store, now, &record).map(drop)
            }
            other => panic!("the export {other} is not tried"),
        };
        result.unwrap_or_else(|trap| panic!("round {round}, {export}: {trap:?}"));
        called.insert(export.to_owned());
    }
    assert_eq!(called.len(), exports.len());
    assert_eq!(reached.len(), 13, "only these were reached: {reached:?}");
}
