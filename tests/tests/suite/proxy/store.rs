//! What a proxy remembers across a crash, in a file or in Redis.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::join_all;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use reprise_cli::report::Report;
use reprise_host::Client;
use reprise_tests::SECRET;
use reprise_tests::process::{Daemon, Proxy, eventually, free_address, send_plain};
use serde_json::json;
use tempfile::TempDir;
use tokio::time::sleep;

use super::watched;
use crate::support::{delivered, flood, reprise, run, script, send_message, world};

/// Runs `test` with the flags for each kind of store.
async fn with_each_store(test: impl AsyncFn(&[&str])) {
    let (folder, valkey) = (TempDir::new().unwrap(), Daemon::valkey(free_address()).await);
    let (file, url) = (folder.path().join("store.db"), format!("redis://{}", valkey.address));
    join_all(
        [["--store", file.to_str().unwrap()], ["--redis", &url]].iter().map(|flags| test(flags)),
    )
    .await;
    for file in std::fs::read_dir(&folder).unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(SECRET));
    }
}

fn send_keyed(proxy: &Proxy, n: i64) -> impl Future<Output = Report> + use<> {
    let mut request = send_message(&proxy.url, n, &n.to_string());
    request.headers_mut().insert("reprise-key", n.into());
    send_plain(&Client::new(), request)
}

#[tokio::test]
async fn a_restarted_proxy_sends_into_no_flood_wait_that_it_knew_of() {
    with_each_store(async |flags| {
        let (server, world) = world(json!({ "refusals": [flood("1", 600)] }));
        let (mut proxy, client) = (watched(&server.url, flags).await, Client::new());
        assert_eq!(send_plain(&client, send_message(&proxy.url, 1, "a")).await.outcome, "deferred");
        // A keyed call is written after the hold, so its end shows that the hold is stored.
        assert_eq!(send_keyed(&proxy, 2).await.outcome, "ok");
        proxy.child.kill().await.unwrap();

        let proxy = watched(&server.url, flags).await;
        let report = send_plain(&client, send_message(&proxy.url, 1, "b")).await;
        assert_eq!((&*report.outcome, report.attempts), ("deferred", Some(0)), "{flags:?}");
        assert_eq!(send_keyed(&proxy, 2).await.reason.as_deref(), Some("already-applied"));
        assert_eq!(world.ledger().requests.len(), 2);
    })
    .await;
}

#[tokio::test]
async fn a_proxy_that_is_killed_at_random_sends_nothing_twice_and_loses_nothing_in_silence() {
    const MESSAGES: i64 = 40;
    with_each_store(async |flags| {
        let (server, world) = world(json!({ "latencyMs": 20, "jitterMs": 20 }));
        let mut rng = Pcg64::seed_from_u64(1);
        for round in 0..5 {
            let mut proxy = watched(&server.url, flags).await;
            let calls =
                (0..(round + 1) * MESSAGES / 5).map(|n| tokio::spawn(send_keyed(&proxy, n)));
            let (before, calls) = (world.ledger().requests.len(), calls.collect::<Vec<_>>());
            eventually("it sends", async || world.ledger().requests.len() > before).await;
            sleep(Duration::from_millis(rng.random_range(0..60))).await;
            proxy.child.kill().await.unwrap();
            join_all(calls).await;
        }

        let proxy = watched(&server.url, flags).await;
        let reports = join_all((0..MESSAGES).map(|n| send_keyed(&proxy, n))).await;
        let texts = delivered(&world);
        assert_eq!(texts.iter().collect::<HashSet<_>>().len(), texts.len(), "{flags:?}: {texts:?}");
        for (n, report) in reports.iter().enumerate() {
            let has_arrived = report.outcome == "ok" && texts.contains(&n.to_string());
            assert!(has_arrived || report.outcome == "unknown", "{flags:?}: {n} is {report:?}");
        }
        assert!(!texts.is_empty(), "{flags:?}: none got through: {reports:?}");
    })
    .await;
}

#[tokio::test]
async fn a_call_that_was_in_flight_at_a_kill_is_not_sent_again() {
    with_each_store(async |flags| {
        let (server, script) = script(json!([{ "fault": "stall" }]));
        let mut proxy = watched(&server.url, flags).await;
        let _call = tokio::spawn(send_keyed(&proxy, 1));
        eventually("it is in flight", async || script.seen().len() == 1).await;
        proxy.child.kill().await.unwrap();
        let proxy = watched(&server.url, flags).await;
        assert_eq!(send_keyed(&proxy, 1).await.outcome, "unknown", "{flags:?}");
        assert_eq!(script.seen().len(), 1);
    })
    .await;
}

#[tokio::test]
async fn a_damaged_store_stops_the_proxy_before_it_listens() {
    let (file, (server, _)) = (tempfile::NamedTempFile::new().unwrap(), world(json!({})));
    std::fs::write(&file, "not a database, but long enough to be taken for one".repeat(20))
        .unwrap();
    let mut command = reprise();
    command.args(["proxy", "--listen", "0", "--upstream", &server.url, "--store"]).arg(file.path());
    let ended = run(&mut command).await;
    assert!(ended.code == Some(2) && !ended.err.contains("listening"), "{ended:?}");
}

#[tokio::test]
async fn with_redis_down_only_keyed_calls_are_held_back() {
    let ((server, world), mut valkey) = (world(json!({})), Daemon::valkey(free_address()).await);
    let proxy = watched(&server.url, &["--redis", &format!("redis://{}", valkey.address)]).await;
    valkey.child.kill().await.unwrap();
    assert_eq!(send_keyed(&proxy, 1).await.reason.as_deref(), Some("store-failed"));
    assert_eq!(
        send_plain(&Client::new(), send_message(&proxy.url, 2, "plain")).await.outcome,
        "ok"
    );
    assert_eq!(delivered(&world), ["plain"]);
}
