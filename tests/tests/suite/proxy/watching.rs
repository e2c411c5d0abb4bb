//! The log, the metrics and the status.

use std::process::Stdio;

use futures_util::future::join_all;
use reprise_host::Client;
use reprise_tests::SECRET;
use reprise_tests::process::{self, eventually, free_address, send_plain};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::time::Instant;

use super::{metrics, until_metric, watched};
use crate::support::{delivered, flood, get, reprise, run, send_message, telegram_url, world};

#[tokio::test]
async fn the_wait_metric_is_what_callers_waited() {
    let (server, _) = world(json!({ "refusals": [flood("1", 8)] }));
    let (proxy, client) = (watched(&server.url, &[]).await, Client::new());
    let calls = (0..3).map(async |_| {
        let started = Instant::now();
        assert_eq!(send_plain(&client, send_message(&proxy.url, 1, "hi")).await.outcome, "ok");
        started.elapsed().as_secs_f64()
    });
    let waited: f64 = join_all(calls).await.into_iter().sum();
    let metrics = metrics(&proxy).await;
    let lines = metrics.lines().filter(|line| line.starts_with("reprise_wait_seconds_total{"));
    let counted: f64 =
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum();
    assert!((0.95..=1.0).contains(&(counted / waited)), "{counted} of {waited} s\n{metrics}");
}

#[tokio::test]
async fn the_status_says_what_waits_and_why() {
    let (server, _) = world(json!({ "refusals": [flood("1", 50)] }));
    let (proxy, client) = (watched(&server.url, &[]).await, Client::new());
    let mut request = send_message(&proxy.url, 1, "private words");
    request.headers_mut().insert("reprise-tag", "order-17".parse().unwrap());
    let _waiting = tokio::spawn(send_plain(&client, request));
    until_metric(&proxy, "reprise_queue_depth 1").await;

    let port = proxy.metrics.rsplit(':').next().unwrap();
    let table = run(reprise().args(["status", port])).await;
    assert!(table.out.starts_with("1 call, 1 waiting\nPROVIDER"), "{table:?}");
    let row = table.out.lines().nth(2).unwrap();
    assert!(row.starts_with("telegram") && row.ends_with("order-17"), "{table:?}");

    let mut watch = reprise();
    watch.args(["status", "--watch", "--format", "json", &proxy.metrics]).stdout(Stdio::piped());
    let mut watch = watch.spawn().unwrap();
    let (mut lines, mut ages) = (BufReader::new(watch.stdout.take().unwrap()).lines(), Vec::new());
    for _ in 0..2 {
        let line = lines.next_line().await.unwrap().unwrap();
        assert!(!line.contains(SECRET) && !line.contains("private"), "{line}");
        let scope = serde_json::from_str::<Value>(&line).unwrap()["scopes"][0].take();
        assert!(scope["waiting"] == 1 && scope["boundBy"].is_string(), "{scope}");
        ages.push(scope["oldestMs"].as_f64().unwrap());
    }
    assert!(ages[1] > ages[0]);
    drop(lines);
    assert!(watch.wait().await.unwrap().success(), "it ends when its reader does");
}

#[tokio::test]
async fn status_names_a_wrong_address() {
    let (other, _) = world(json!({}));
    for (address, expected) in [
        (free_address().to_string(), "cannot reach"),
        (other.url.clone(), "--metrics"),
        ("nonsense".into(), "give a port"),
    ] {
        let ended = run(reprise().args(["status", &address])).await;
        assert!(ended.code == Some(2) && ended.err.contains(expected), "{ended:?}");
    }
}

#[tokio::test]
async fn curl_posts_once_after_a_lost_reply_and_the_metrics_say_so() {
    let (server, world) = world(json!({ "faults": { "script": ["unavailable", "reset-after"] } }));
    let proxy = watched(&server.url, &[]).await;
    let mut curl = process::command(process::tool(&["curl"]));
    curl.args([
        "-sS",
        "--retry",
        "3",
        "-w",
        "%{http_code}",
        "-d",
        "chat_id=1&text=once",
        &telegram_url(&proxy.url, "sendMessage"),
    ]);
    let ended = run(&mut curl).await;
    assert!(
        ended.out.contains("reprise: outcome unknown") && ended.out.ends_with("424"),
        "{ended:?}"
    );
    assert_eq!(delivered(&world), ["once"]);

    let metrics = metrics(&proxy).await;
    for line in [
        r#"reprise_calls_total{provider="telegram",outcome="unknown"} 1"#,
        r#"reprise_attempts_total{provider="telegram"} 2"#,
        r#"reprise_waits_total{provider="telegram",kind="retry",reason="unavailable"} 1"#,
    ] {
        assert!(metrics.contains(line), "{metrics}");
    }
    eventually("both events are logged", async || proxy.log().len() == 2).await;
    assert!(
        proxy
            .log()
            .iter()
            .all(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["route"]
                == "sendMessage")
    );
    assert!(!(metrics + &proxy.log().concat()).contains(SECRET));
    assert_eq!(
        send_plain(&Client::new(), get(&format!("{}/health", proxy.metrics))).await.status,
        Some(200)
    );
}
