//! The proxy: its throughput beside nginx, and its memory for each call that waits.

use reprise_host::{Body, Client};
use reprise_tests::process::{Daemon, Proxy, command, eventually, send_plain, tool};
use reprise_tests::socket::Server;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::support::{block_on, header, median, memory, reprise, row};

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

pub fn throughput() {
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

pub fn waiting() {
    /// Few enough for the benchmark's own descriptors, at the usual soft limit.
    const CALLS: usize = 900;
    block_on(async {
        header(&["A waiting call's body", "Memory for each call"]);
        for size in [100, 4_000] {
            let flood = r#"[{"status":429,"headers":{"retry-after":"55"}}]"#;
            let (server, _) = Server::script(&serde_json::from_str::<Vec<_>>(flood).unwrap());
            let flags = ["--format", "json", "--metrics", "0"];
            let proxy = Proxy::start(reprise(), &server.url, &flags).await;
            let body = json!({ "chat_id": 1, "text": "x".repeat(size) }).to_string();
            let request = format!(
                "POST /bot1:x/sendMessage HTTP/1.1\r\nContent-Type: application/json\r\n\
                 Content-Length: {}\r\n\r\n{body}",
                body.len()
            );
            let mut clients = Vec::new();
            let mut memory_with = async |calls: usize| {
                while clients.len() < calls {
                    let mut client =
                        TcpStream::connect(&proxy.url["http://".len()..]).await.unwrap();
                    client.write_all(request.as_bytes()).await.unwrap();
                    clients.push(client);
                }
                eventually("all of them wait", async || {
                    let scrape = http::Request::get(format!("{}/metrics", proxy.metrics));
                    let report = send_plain(&Client::new(), scrape.body(Body::default()).unwrap());
                    report.await.body.unwrap().contains(&format!("reprise_queue_depth {calls}\n"))
                })
                .await;
                memory(proxy.child.id().unwrap(), "VmRSS").unwrap_or(f64::NAN)
            };
            let (few, many) = (memory_with(1).await, memory_with(1 + CALLS).await);
            row([
                format!("{size} bytes"),
                format!("{:.1} KiB", (many - few) * 1024.0 / CALLS as f64),
            ]);
        }
    });
}
