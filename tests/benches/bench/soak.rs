//! A million mixed calls over real sockets, with faults and cancellations.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use http::Response;
use parking_lot::Mutex;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use reprise_cli::case::Seen;
use reprise_cli::report::Report;
use reprise_host::Body;
use reprise_tests::socket::{Server, handler};
use serde_json::json;
use tokio::time::timeout;
use tower::ServiceExt;

use crate::support::{block_on, header, memory, policy, row};

const CALLS: usize = 1_000_000;

/// How often each message took effect, and a hash of the nonce that it last came with.
type Ledger = Arc<Mutex<Vec<(u8, u64)>>>;

fn server(ledger: Ledger) -> Server {
    let rng = Arc::new(Mutex::new(Pcg64::seed_from_u64(1)));
    Server::start(handler(move |request| {
        let (ledger, fault) = (ledger.clone(), rng.lock().random_range(0..100));
        async move {
            let seen = Seen::read(request).await?;
            if fault > 0 && seen.fields.get("model").is_none() {
                let nonce =
                    seen.text("nonce").and_then(|nonce| u64::from_str_radix(&nonce[..16], 16).ok());
                let (count, last) = &mut ledger.lock()[seen.text("n").unwrap().parse::<usize>()?];
                *count += u8::from(nonce != Some(*last));
                *last = nonce.unwrap_or(0);
            }
            match fault {
                0 => Ok(Response::builder()
                    .status(503)
                    .header("retry-after-ms", 1)
                    .body(Body::default())?),
                1 => Ok(Response::builder().status(502).body(Body::default())?),
                2 => Err("reset".into()),
                _ => Ok(Response::new("{}".into())),
            }
        }
    }))
}

pub fn run() {
    block_on(async {
        let ledger: Ledger = Arc::new(Mutex::new(vec![(0, 1); CALLS]));
        let (server, policy) =
            (server(ledger.clone()), policy().retry("minDelayMs", 2).build().unwrap());
        let (client, mut rng) = (policy.service(), Pcg64::seed_from_u64(2));
        let calls = stream::iter(0..CALLS).map(|n| {
            let chat = n / 16;
            let (path, name, value, body) = match n % 4 {
                0 => (
                    "/bot1:x/sendMessage".into(),
                    "accept",
                    "*/*",
                    json!({ "n": n, "chat_id": chat, "allow_paid_broadcast": true }),
                ),
                1 => (
                    format!("/api/v10/channels/{chat}/messages"),
                    "authorization",
                    "Bot x",
                    json!({ "n": n }),
                ),
                2 => ("/v1/messages".into(), "anthropic-version", "1", json!({ "model": "m" })),
                _ => (format!("/orders/{n}"), "accept", "*/*", json!({ "n": n })),
            };
            let request = http::Request::post(format!("{}{path}", server.url))
                .header(name, value)
                .body(Body::from(body.to_string()))
                .unwrap();
            let is_impatient = rng.random_bool(0.02);
            let patience =
                Duration::from_millis(if is_impatient { rng.random_range(0..3) } else { 120_000 });
            let call = client.clone().oneshot(request);
            tokio::spawn(async move {
                let report = timeout(patience, async { Report::of(call.await).await }).await;
                assert!(is_impatient || report.is_ok(), "call {n} is stuck");
                (n, report.is_ok_and(|report| report.outcome == "ok"))
            })
        });

        header(&["Calls", "Memory", "Open files", "Tasks"]);
        let mut ended = calls.buffer_unordered(64).enumerate();
        while let Some((count, result)) = ended.next().await {
            let (n, is_ok) = result.unwrap();
            assert!(
                !is_ok || n % 4 == 2 || ledger.lock()[n].0 > 0,
                "call {n} is ok and never arrived"
            );
            if (count + 1) % (CALLS / 4) == 0 {
                let files = std::fs::read_dir("/proc/self/fd").map_or(0, Iterator::count);
                let tasks = tokio::runtime::Handle::current().metrics().num_alive_tasks();
                row([
                    (count + 1).to_string(),
                    format!("{:.1} MiB", memory("self", "VmRSS").unwrap_or(f64::NAN)),
                    files.to_string(),
                    tasks.to_string(),
                ]);
            }
        }
        let twice = ledger.lock().iter().filter(|(count, _)| *count > 1).count();
        println!(
            "\n{twice} arrived twice; {} calls are left in the engine.",
            policy.census().calls
        );
        assert_eq!((twice, policy.census().calls), (0, 0));
    });
}
