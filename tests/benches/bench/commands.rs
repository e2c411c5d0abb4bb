//! The `reprise` command: the proxy under wrk, start-up, and long flows.

use std::process::Stdio;
use std::time::{Duration, Instant};

use reprise_tests::process::{Daemon, Proxy, command, tool};
use serde_json::json;
use tokio::process::Command;

use crate::support::{block_on, header, median, memory, reprise, row, sink, timed};

/// Requests a second, and the median latency in microseconds.
async fn wrk(url: &str, connections: u32, script: &std::path::Path) -> (f64, f64) {
    let mut wrk = command(tool(&["wrk"]));
    let output = wrk
        .args(["-t1", "-d2s", &format!("-c{connections}"), "-s"])
        .arg(script)
        .arg(url)
        .output()
        .await
        .unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(!text.contains("Non-2xx"), "{text}");
    let (rate, latency) = text.lines().last().and_then(|line| line.split_once(' ')).unwrap();
    (rate.parse().unwrap(), latency.parse().unwrap())
}

pub fn proxy() {
    const REPORT: &str = "function done(s, l) io.write(s.requests / s.duration * 1e6, ' ', l:percentile(50), '\\n') end\n";
    const POST: &str = r#"wrk.method = "POST"; wrk.headers["content-type"] = "application/json"; wrk.headers["anthropic-version"] = "1"
        wrk.body = '{"model":"m","max_tokens":64,"messages":[{"role":"user","content":"hi"}]}'"#;
    block_on(async {
        let origin =
            Daemon::nginx("keepalive_requests 1000000;", r#"return 200 '{"ok":true}';"#).await;
        let pool = format!(
            "keepalive_requests 1000000; upstream origin {{ server {}; keepalive 64; keepalive_requests 1000000; }}",
            origin.address
        );
        let nginx = Daemon::nginx(&pool, r#"location / { proxy_pass http://origin; proxy_http_version 1.1; proxy_set_header Connection ""; }"#).await;
        let direct = format!("http://{}", origin.address);
        let ours = Proxy::start(reprise(), &direct, &[]).await;
        let bases = [direct, format!("http://{}", nginx.address), ours.url.clone()];

        header(&["Request", "nginx", "reprise proxy", "nginx adds", "reprise adds"]);
        for (name, path, lua) in [("GET", "/items", ""), ("Model POST", "/v1/messages", POST)] {
            let script = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&script, format!("{REPORT}{lua}")).unwrap();
            let (mut rates, mut latencies) = ([const { Vec::new() }; 2], Vec::new());
            for _ in 0..3 {
                for (base, rates) in bases[1..].iter().zip(&mut rates) {
                    rates.push(wrk(&format!("{base}{path}"), 32, script.path()).await.0);
                }
            }
            for base in &bases {
                latencies.push(wrk(&format!("{base}{path}"), 1, script.path()).await.1);
            }
            let ([theirs, ours], added) =
                (rates.map(median), |at: usize| format!("{:.0} µs", latencies[at] - latencies[0]));
            row([
                name.into(),
                format!("{theirs:.0}/s"),
                format!("{ours:.0}/s, {:.2}×", ours / theirs),
                added(1),
                added(2),
            ]);
        }
    });
}

pub fn start_up() {
    let url = sink();
    block_on(async {
        let (mut ours, mut curl) = (reprise(), command(tool(&["curl"])));
        let commands: [&mut Command; 2] = [ours.args(["send", &url]), curl.args(["-s", &url])];
        header(&["reprise send", "curl"]);
        let mut cells = Vec::new();
        for command in commands {
            let mut samples = Vec::new();
            for _ in 0..41 {
                samples.push(
                    timed(async { assert!(command.output().await.unwrap().status.success()) })
                        .await
                        .as_secs_f64(),
                );
            }
            cells.push(format!("{:.1} ms", median(samples) * 1e3));
        }
        row(cells);
    });
}

pub fn flow() {
    let url = sink();
    block_on(async {
        header(&["Steps, each using the reply before", "Time", "For each step", "Peak memory"]);
        for count in [10_000, 100_000] {
            let folder = tempfile::TempDir::new().unwrap();
            let step = |number: u32| {
                let parent = if number == 0 {
                    json!(null)
                } else {
                    json!({ "$reply": format!("s{}#/id", number - 1) })
                };
                format!(
                    "{}\n",
                    json!({ "id": format!("s{number}"), "method": "POST", "url": format!("{url}/items"), "json": { "parent": parent } })
                )
            };
            std::fs::write(
                folder.path().join("steps.jsonl"),
                (0..count).map(step).collect::<String>(),
            )
            .unwrap();
            let (started, mut peak) = (Instant::now(), 0.0);
            let mut child = reprise()
                .current_dir(&folder)
                .args(["flow", "steps.jsonl"])
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            while child.try_wait().unwrap().is_none() {
                peak = child.id().and_then(|pid| memory(pid, "VmHWM")).unwrap_or(peak);
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            assert!(child.wait().await.unwrap().success());
            let seconds = started.elapsed().as_secs_f64();
            row([
                count.to_string(),
                format!("{seconds:.1} s"),
                format!("{:.0} µs", seconds * 1e6 / f64::from(count)),
                format!("{peak:.0} MiB"),
            ]);
        }
    });
}
