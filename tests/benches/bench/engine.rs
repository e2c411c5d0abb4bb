//! The component alone: the cost of its calls, and how that and its memory scale.

use std::time::Instant;

use reprise_host::Instance;
use reprise_host::wit::{Flow, Settings, Step};
use reprise_tests::in_repo;

use crate::overhead::loads;
use crate::support::{header, median, memory, row};

const SEND: &str = "https://api.telegram.org/bot1:abcdefghijklmnopqrstuvwxyz/sendMessage";

fn started() -> Instance {
    let mut instance = Instance::new().unwrap();
    let (policy, store) = instance.exports();
    policy.call_start(store, &Settings { opaque: String::new(), store: None }, 1, 2).unwrap();
    instance
}

/// The median over batches of the microseconds that `act` takes.
fn micros(mut act: impl FnMut()) -> f64 {
    let batch = |_| {
        let started = Instant::now();
        (0..5_000).for_each(|_| act());
        started.elapsed().as_secs_f64() * 1e6 / 5_000.0
    };
    median((0..21).map(batch).collect())
}

pub fn first_try() {
    const RESPONSE: &str = "date: Sat, 02 Jan 2027 12:00:00 GMT\ncontent-type: application/json\ncontent-length: 312\nconnection: keep-alive\n\
        server: nginx\nstrict-transport-security: max-age=31536000\naccess-control-allow-origin: *\nvary: origin\nx-request-id: 0123456789abcdef\nvia: 1.1 edge\n";
    const BODY: &str = r#"{"ok":true,"id":"1","content":[{"type":"text","text":"Done."}]}"#;
    header(&["A first-try success, with ten response headers", "In the policy"]);
    for load in loads("https://example.com").iter().filter(|load| load.name.ends_with("small")) {
        let (request, mut instance, mut now) = (&load.requests[0], started(), 0.0);
        let (policy, store) = instance.exports();
        let (url, body) = (request.uri().to_string(), str::from_utf8(request.body()).unwrap());
        let headers: String = request
            .headers()
            .iter()
            .map(|(name, value)| format!("{name}: {}\n", value.to_str().unwrap()))
            .collect();
        let cost = micros(|| {
            now += 0.1;
            if policy
                .call_begin(&mut *store, 1, now, "POST", &url, &headers, body, body.len() as u32, 0)
                .unwrap()
                == 0
            {
                assert!(matches!(
                    policy.call_next(&mut *store, 1, now).unwrap().step,
                    Step::Send(_)
                ));
            }
            if !policy.call_finish(&mut *store, 1, now, 200, RESPONSE).unwrap() {
                assert_eq!(
                    policy.call_relay(&mut *store, 1, now, 0.0, BODY, Flow::Ended).unwrap(),
                    -1
                );
            }
        });
        row([load.name.into(), format!("{cost:.1} µs")]);
    }
    println!(
        "\nThe component is {} KiB.",
        std::fs::metadata(in_repo("guest/dist/policy.wasm")).unwrap().len().div_ceil(1024)
    );
}

pub fn scale() {
    header(&["Calls waiting", "In one chat's line", "For the 30 a second, each in its own chat"]);
    for waiting in [100, 10_000, 100_000] {
        row([
            waiting.to_string(),
            format!("{:.1} µs", cycle(waiting, 1)),
            format!("{:.1} µs", cycle(waiting, u32::MAX)),
        ]);
    }

    println!();
    header(&["Distinct chats so far, one in ten throttled", "Process memory", "Scopes"]);
    let (mut instance, mut now) = (started(), 0.0);
    let (policy, store) = instance.exports();
    for chat in 1..=1_000_000 {
        now += 40.0;
        let body = format!(r#"{{"chat_id":{chat}}}"#);
        assert!(
            policy
                .call_begin(&mut *store, 1, now, "POST", SEND, "", &body, body.len() as u32, 0)
                .unwrap()
                > 0
        );
        if !policy
            .call_finish(
                &mut *store,
                1,
                now,
                if chat % 10 == 0 { 429 } else { 200 },
                "retry-after: 90",
            )
            .unwrap()
        {
            while !matches!(policy.call_next(&mut *store, 1, now).unwrap().step, Step::Done(_)) {
                policy.call_inspect(&mut *store, 1, "", Flow::Ended).unwrap();
            }
        }
        if [10_000, 100_000, 1_000_000].contains(&chat) {
            let (memory, scopes) = (
                memory("self", "VmRSS").unwrap_or(f64::NAN),
                policy.call_census(&mut *store, now).unwrap().scopes,
            );
            row([chat.to_string(), format!("{memory:.1} MiB"), scopes.to_string()]);
        }
    }
}

/// Microseconds for the front call to go and end, and a new one to join the back.
fn cycle(waiting: u32, chats: u32) -> f64 {
    let (mut instance, mut now) = (started(), 0.0);
    let (policy, store) = instance.exports();
    let join = |store: &mut _, id: u32, now| {
        let body = format!(r#"{{"chat_id":{}}}"#, id % chats);
        policy.call_begin(store, id, now, "POST", SEND, "", &body, body.len() as u32, 0).unwrap()
            > 0
    };
    let sent = (0..waiting).filter(|&id| join(&mut *store, id, now)).count() as u32;
    for id in 0..sent {
        policy.call_cancel(&mut *store, id, now).unwrap();
    }
    let (mut front, mut back) = (sent, waiting);
    micros(|| {
        while let Step::Wait(until) = policy.call_next(&mut *store, front, now).unwrap().step {
            now = until.expect("the front has a timer");
        }
        assert!(!join(&mut *store, back, now));
        policy.call_observe(&mut *store, front, now, 200, "content-length: 0").unwrap();
        while !matches!(policy.call_next(&mut *store, front, now).unwrap().step, Step::Done(_)) {
            policy.call_inspect(&mut *store, front, "", Flow::Ended).unwrap();
        }
        (front, back) = (front + 1, back + 1);
    })
}
