//! Mixed calls through the proxy to TLS upstreams, with faults, keys, streams, failover and
//! clients that give up. `REPRISE_SOAK_CALLS` makes it longer.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use http::{Request, Response};
use parking_lot::Mutex;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use reprise_cli::case::Seen;
use reprise_host::{Body, Client};
use reprise_tests::process::{Proxy, send_plain};
use reprise_tests::socket::{Handler, handler};
use reprise_tests::tls::Tls;
use serde_json::json;
use tempfile::TempDir;
use tokio::time::timeout;

use super::streams::{CONTENT, DONE};
use super::until_metric;
use crate::support::{post, reprise};

/// How often each message took effect.
type Ledger = Arc<Mutex<Vec<u8>>>;

fn faulty(ledger: Ledger) -> Handler {
    let rng = Arc::new(Mutex::new(Pcg64::seed_from_u64(1)));
    handler(move |request| {
        let (ledger, fault) = (ledger.clone(), rng.lock().random_range(0..100));
        async move {
            let seen = Seen::read(request).await?;
            if let Some(n) = seen.text("n").filter(|_| fault > 0) {
                ledger.lock()[n.parse::<usize>()?] += 1;
            }
            let response = Response::builder();
            let events = || Response::builder().header("content-type", "text/event-stream");
            Ok(match (fault, seen.fields.contains_key("stream")) {
                (0, _) => response.status(503).header("retry-after-ms", 1).body(Body::default())?,
                (1, _) => response.status(502).body(Body::default())?,
                (2, _) => return Err("reset".into()),
                (3, true) => events().body(CONTENT.into())?,
                (_, true) => events().body(format!("{CONTENT}{DONE}").into())?,
                (_, false) => response.body(r#"{"ok":true}"#.into())?,
            })
        }
    })
}

/// Call `n` of the mix. Each keyed message is asked for twice.
fn request(base: &str, n: usize) -> Request<Body> {
    let (upstream, key) = [("h1", "one"), ("h2", "two")][n / 4 % 2];
    let base = format!("{base}/{upstream}");
    let message = |n: usize| json!({ "n": n, "chat_id": n, "allow_paid_broadcast": true });
    let mut request = match n % 4 {
        0 | 1 => post(&format!("{base}/bot1:x/sendMessage"), &message(n & !1)),
        2 => post(&format!("{base}/orders/{n}"), &json!({ "n": n })),
        _ => {
            let prompt = json!({ "model": "m", "stream": true, "messages": [{ "role": "user", "content": n.to_string() }] });
            post(&format!("{base}/v1/chat/completions"), &prompt)
        }
    };
    let (name, value) = match n % 4 {
        0 | 1 => ("reprise-key", (n & !1).to_string()),
        _ => ("authorization", format!("Bearer {key}")),
    };
    request.headers_mut().insert(name, value.parse().unwrap());
    request
}

/// The proxy's resident memory in KiB, and its open descriptors.
fn usage(proxy: &Proxy) -> (usize, usize) {
    let folder = format!("/proc/{}", proxy.child.id().unwrap());
    let status = std::fs::read_to_string(format!("{folder}/status")).unwrap();
    let resident = status.split("VmRSS:").nth(1).unwrap().split_whitespace().next().unwrap();
    (resident.parse().unwrap(), std::fs::read_dir(format!("{folder}/fd")).unwrap().count())
}

#[tokio::test]
async fn the_proxy_keeps_its_promises_to_tls_and_http2_upstreams() {
    const AT_ONCE: usize = 32;
    let count = std::env::var("REPRISE_SOAK_CALLS").map_or(2_000, |count| count.parse().unwrap());
    let (ledger, folder) = (Arc::new(Mutex::new(vec![0; count])), TempDir::new().unwrap());
    let (h1, h2, answer) = (Tls::new("http/1.1"), Tls::new("h2"), faulty(ledger.clone()));
    let urls = [h1.serve(answer.clone()).await, h2.serve(answer).await];

    let target =
        |at: usize, key| json!({ "name": key, "baseUrl": format!("{}/v1", urls[at]), "key": key });
    let failover = json!([{ "baseUrl": format!("{}/v1", urls[0]), "targets": [target(0, "one"), target(1, "two")] }]);
    let quick = json!({ "retry": { "minDelayMs": 2 } });
    let providers = json!({ "http": quick, "openai": quick });
    let config =
        json!({ "failover": failover, "providers": providers, "channels": { "telegram": quick } });
    std::fs::write(folder.path().join("config.json"), config.to_string()).unwrap();
    std::fs::write(folder.path().join("roots.pem"), h1.authority.pem() + &h2.authority.pem())
        .unwrap();
    let mut command = reprise();
    command.current_dir(&folder).env("SSL_CERT_FILE", "roots.pem");
    command.args(["--config", "config.json", "--store", "store.db", "--format", "json"]);
    let flags = ["--upstream", &format!("h2={}", urls[1]), "--metrics", "0"];
    let proxy = Proxy::start(command, &format!("h1={}", urls[0]), &flags).await;

    let (client, mut rng) = (Client::new(), Pcg64::seed_from_u64(2));
    let calls = stream::iter(0..count).map(|n| {
        let is_impatient = rng.random_bool(0.02);
        let patience = if is_impatient { rng.random_range(0..10) } else { 120_000 };
        let call =
            timeout(Duration::from_millis(patience), send_plain(&client, request(&proxy.url, n)));
        async move {
            let report = call.await.ok();
            assert!(is_impatient || report.is_some(), "call {n} is stuck");
            (n, report.filter(|report| report.outcome == "ok" && report.error.is_none()))
        }
    });
    let (mut ended, mut successes, mut usages) =
        (calls.buffer_unordered(AT_ONCE).enumerate(), 0, Vec::new());
    while let Some((done, (n, success))) = ended.next().await {
        if let Some(report) = success {
            let has_arrived = match n % 4 {
                3 => report.body.is_some_and(|body| body.ends_with(DONE)),
                _ => ledger.lock()[n & !1] > 0,
            };
            assert!(has_arrived, "call {n} is ok, and is not whole");
            successes += 1;
        }
        if (done + 1) % (count / 4) == 0 {
            usages.push(usage(&proxy));
        }
    }
    println!("{successes} of {count} succeeded; KiB and descriptors at each quarter: {usages:?}");
    until_metric(&proxy, "reprise_live_calls 0").await;
    assert!(ledger.lock().iter().all(|&times| times <= 1), "a message arrived twice");
    assert!(successes * 100 >= count * 93);
    assert!(usages[3].0 < usages[1].0 * 3 / 2 && usages[3].1 < 5 * AT_ONCE);
}
