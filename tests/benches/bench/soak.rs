//! A million mixed calls over real sockets, with faults, cancellations, keys, streams and failover.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{Request, Response};
use http_body::Frame;
use http_body_util::StreamBody;
use parking_lot::Mutex;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use reprise_cli::case::Seen;
use reprise_cli::report::Report;
use reprise_host::{Body, BoxError};
use reprise_tests::socket::{Server, handler};
use serde_json::json;
use tokio::time::timeout;
use tower::ServiceExt;

use crate::support::{block_on, header, memory, policy, row};

const CALLS: usize = 1_000_000;
const EVENTS: [&str; 3] = [
    ": ping\n\n",
    "data: {\"choices\":[{\"index\":0,\"delta\":{\"content\":\"word\"}}]}\n\n",
    "data: [DONE]\n\n",
];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Telegram,
    Discord,
    Order,
    /// An order with a key.
    Keyed,
    /// The call before it once more, as a caller that runs twice makes it.
    Repeat,
    Completion,
    Stream,
}

fn kind(n: usize) -> Kind {
    use Kind::*;
    [Telegram, Discord, Order, Keyed, Repeat, Completion, Stream][n % 7]
}

/// The number that a call's effect is counted under, if it has one.
fn effect(n: usize) -> Option<usize> {
    match kind(n) {
        Kind::Completion | Kind::Stream => None,
        Kind::Repeat => Some(n - 1),
        _ => Some(n),
    }
}

fn request(base: &str, n: usize) -> Request<Body> {
    let (chat, id) = (n / 28, effect(n));
    let to = |path: &str| {
        Request::post(format!("{base}{path}")).header("content-type", "application/json")
    };
    let (request, body) = match kind(n) {
        Kind::Telegram => (
            to("/bot1:x/sendMessage"),
            json!({ "n": id, "chat_id": chat, "allow_paid_broadcast": true }),
        ),
        Kind::Discord => (
            to(&format!("/api/v10/channels/{chat}/messages")).header("authorization", "Bot x"),
            json!({ "n": id }),
        ),
        Kind::Order => (to(&format!("/orders/{n}")), json!({ "n": id })),
        Kind::Keyed | Kind::Repeat => {
            (to(&format!("/orders/{}", n / 7)).header("reprise-key", n / 7), json!({ "n": id }))
        }
        kind => (
            to("/v1/chat/completions").header("authorization", "Bearer first"),
            json!({ "model": "m", "stream": kind == Kind::Stream, "messages": [{ "role": "user", "content": n.to_string() }] }),
        ),
    };
    request.body(body.to_string().into()).unwrap()
}

/// How often each message took effect, and the nonce that it last came with.
type Ledger = Arc<Mutex<Vec<(u8, Option<[u8; 8]>)>>>;

fn server(ledger: Ledger, seed: u64) -> Server {
    let rng = Arc::new(Mutex::new(Pcg64::seed_from_u64(seed)));
    Server::start(handler(move |request| {
        let (ledger, fault) = (ledger.clone(), rng.lock().random_range(0..100));
        async move {
            let seen = Seen::read(request).await?;
            if let Some(n) = seen.text("n").filter(|_| fault > 0) {
                let nonce =
                    seen.text("nonce").and_then(|nonce| nonce.as_bytes().last_chunk().copied());
                let (count, last) = &mut ledger.lock()[n.parse::<usize>()?];
                *count += u8::from(nonce.is_none() || nonce != *last);
                *last = nonce;
            }
            let response = Response::builder();
            Ok(match fault {
                0 => response.status(503).header("retry-after-ms", 1).body(Body::default())?,
                1 => response.status(502).body(Body::default())?,
                2 => return Err("reset".into()),
                _ if seen.fields.get("stream") == Some(&json!(true)) => {
                    // Two streams in a hundred end early: one before its content, and one after.
                    let events = EVENTS.into_iter().take(fault - 2);
                    let frames =
                        events.map(|event| Ok::<_, BoxError>(Frame::data(Bytes::from(event))));
                    let body = Body::new(StreamBody::new(stream::iter(frames)));
                    response.header("content-type", "text/event-stream").body(body)?
                }
                _ => response.header("content-type", "application/json").body("{}".into())?,
            })
        }
    }))
}

pub fn run() {
    block_on(async {
        let ledger: Ledger = Arc::new(Mutex::new(vec![(0, None); CALLS]));
        let [first, second] = [1, 2].map(|seed| server(ledger.clone(), seed));
        let other =
            json!({ "name": "second", "baseUrl": format!("{}/v1", second.url), "key": "second" });
        let group = json!({ "baseUrl": format!("{}/v1", first.url), "targets": [{ "name": "first" }, other] });
        let builder = policy().config_text(json!({ "failover": [group] }).to_string());
        let policy = builder.retry("minDelayMs", 2).retry("hedgeAfterMs", "auto").build().unwrap();
        let (client, mut rng) = (policy.service(), Pcg64::seed_from_u64(3));
        let calls = stream::iter(0..CALLS).map(|n| {
            let is_impatient = rng.random_bool(0.02);
            let patience =
                Duration::from_millis(if is_impatient { rng.random_range(0..3) } else { 120_000 });
            let call = client.clone().oneshot(request(&first.url, n));
            tokio::spawn(async move {
                let report = timeout(patience, async { Report::of(call.await).await }).await;
                assert!(is_impatient || report.is_ok(), "call {n} is stuck");
                (n, report.ok().filter(|report| report.outcome == "ok"))
            })
        });

        header(&[
            "Calls",
            "Of them ok",
            "Answered by the second target",
            "Memory",
            "Open files",
            "Tasks",
        ]);
        let (mut ended, mut successes, mut moved) = (calls.buffer_unordered(64).enumerate(), 0, 0);
        while let Some((count, result)) = ended.next().await {
            if let (n, Some(Report { body, headers, .. })) = result.unwrap() {
                assert!(
                    effect(n).is_none_or(|id| ledger.lock()[id].0 > 0),
                    "call {n} is ok and never arrived"
                );
                assert!(
                    kind(n) != Kind::Stream || body == Some(EVENTS.concat()),
                    "stream {n} is ok and not whole"
                );
                successes += 1;
                moved +=
                    usize::from(headers.unwrap().get("reprise-target") == Some(&json!("second")));
            }
            if (count + 1) % (CALLS / 4) == 0 {
                let files = std::fs::read_dir("/proc/self/fd").map_or(0, Iterator::count);
                let tasks = tokio::runtime::Handle::current().metrics().num_alive_tasks();
                let memory = format!("{:.1} MiB", memory("self", "VmRSS").unwrap_or(f64::NAN));
                let counts =
                    |counts: &[usize]| counts.iter().map(usize::to_string).collect::<Vec<_>>();
                row([
                    counts(&[count + 1, successes, moved]),
                    vec![memory],
                    counts(&[files, tasks]),
                ]
                .concat());
            }
        }
        policy.drain().await;
        let twice = ledger.lock().iter().filter(|(count, _)| *count > 1).count();
        println!(
            "\n{twice} arrived twice; {} calls are left in the engine.",
            policy.census().calls
        );
        assert_eq!((twice, policy.census().calls), (0, 0));
    });
}
