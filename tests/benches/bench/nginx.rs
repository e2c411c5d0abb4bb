//! A batch through a real nginx that limits its rate or its connections, and says nothing of either.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use http::{Request, Response};
use reprise_cli::report::Report;
use reprise_host::{Body, Client};
use reprise_tests::process::{Daemon, send_plain};
use reprise_tests::socket::{Server, handler};
use tokio::time::{Instant, sleep};
use tower::ServiceExt;

use crate::support::{block_on, header, policy, row};

const CALLS: usize = 400;
const REPLY: Duration = Duration::from_millis(300);
const ZONES: &str = "limit_req_zone $server_port zone=rate:1m rate=20r/s; limit_conn_zone $server_port zone=slots:1m;";

/// Each limit, and when the last call can start at the earliest, in seconds.
const LIMITS: [(&str, f64); 3] = [
    ("limit_req zone=rate burst=20 nodelay", (CALLS - 21) as f64 / 20.0),
    ("limit_req zone=rate", (CALLS - 1) as f64 / 20.0),
    ("limit_conn slots 8", (CALLS / 8 - 1) as f64 * REPLY.as_secs_f64()),
];

pub fn run() {
    block_on(async {
        header(&["Limit", "Status", "reprise", "A pool of 8, with no retry"]);
        for (limit, last_start) in LIMITS {
            let ideal = last_start + REPLY.as_secs_f64();
            for status in [429, 503] {
                let (reprise, pool) = (
                    cell(limit, status, ideal, true).await,
                    cell(limit, status, ideal, false).await,
                );
                row([format!("`{limit}`"), status.to_string(), reprise, pool]);
            }
        }
    });
}

async fn cell(limit: &str, status: u16, ideal: f64, has_policy: bool) -> String {
    let origin = Server::start(handler(async |_| {
        sleep(REPLY).await;
        Ok(Response::new(Body::default()))
    }));
    let statuses = format!("limit_req_status {status}; limit_conn_status {status};");
    let site = format!("location / {{ {limit}; {statuses} proxy_pass {}; }}", origin.url);
    let nginx = Daemon::nginx(ZONES, &site).await;
    let (service, client) = (policy().build().unwrap().service(), Client::new());

    let started = Instant::now();
    let calls = stream::iter(0..CALLS).map(async |item| {
        let url = format!("http://{}/items/{item}", nginx.address);
        let request = Request::get(url).body(Body::default()).unwrap();
        if has_policy {
            Report::of(service.clone().oneshot(request).await).await
        } else {
            send_plain(&client, request).await
        }
    });
    let reports: Vec<_> =
        calls.buffer_unordered(if has_policy { CALLS } else { 8 }).collect().await;
    let ratio = started.elapsed().as_secs_f64() / ideal;
    let done = reports.iter().filter(|report| report.status == Some(200)).count();
    let refused =
        reports.iter().map(|report| report.attempts.unwrap_or(1) as usize).sum::<usize>() - done;
    let time = if done == CALLS { format!(", {ratio:.2}× ideal") } else { String::new() };
    format!("{done} of {CALLS}; {refused} refused{time}")
}
