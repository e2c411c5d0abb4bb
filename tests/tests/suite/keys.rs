//! The stores, keyed calls across processes, and `reprise keys`.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use futures_util::future::join_all;
use http::Request;
use rand::{RngExt, SeedableRng};
use reprise_cli::case::Script;
use reprise_cli::report::Report;
use reprise_host::{Body, Entry, Swap, open_store};
use reprise_tests::process::{self, Daemon, eventually, free_address};
use reprise_tests::{SECRET, in_repo};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;
use tower::{Layer, ServiceExt};

use crate::support::{
    BINARY, Ended, delivered, flood, policy, replies, reprise, run, script, telegram_url, world,
};

fn scratch() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let store = folder.path().join("store");
    (folder, store)
}

/// Adds what sends a Telegram message whose key is its text.
fn keyed(mut command: Command, store: &Path, base: &str, chat: usize, text: &str) -> Command {
    command.args(["send", "--format", "json", "--store"]).arg(store);
    command.args(["-H", &format!("reprise-key: {text}"), "-H", "reprise-tag: news"]);
    command.args(["--json", &json!({ "chat_id": chat, "text": text }).to_string()]);
    command.arg(telegram_url(base, "sendMessage")).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

async fn send(store: &Path, base: &str, chat: usize, text: &str) -> Ended {
    run(&mut keyed(reprise(), store, base, chat, text)).await
}

async fn keys(store: &Path, words: &[&str]) -> Ended {
    run(reprise().env("REPRISE_STORE", store).arg("keys").args(words)).await
}

async fn listed(store: &Path) -> Vec<Value> {
    let ended = keys(store, &["--format", "json"]).await;
    assert_eq!(ended.code, Some(0), "{ended:?}");
    ended.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// What `wit/policy.wit` and the `Store` trait ask of any store.
async fn check_store(name: &Path) {
    let (store, other) = (open_store(name).unwrap(), open_store(name).unwrap());
    let swap = async |key: &str, expected: Option<&str>, value: Option<&str>, ttl_ms| {
        let (expected, value) = (expected.map(Into::into), value.map(Into::into));
        store.swap(Swap { key: key.into(), expected, value, ttl_ms }).await.unwrap()
    };
    let rows = [
        (Some(""), Some("no"), None),
        (None, Some(""), None),
        (None, Some("no"), Some("")),
        (Some(""), Some("é\0🎉"), Some("")),
        (Some("é\0🎉"), None, Some("é\0🎉")),
        (None, None, Some("é\0🎉")),
    ];
    // Swaps that are pending together are made in order.
    let found =
        join_all(rows.map(|(expected, value, _)| swap("a", expected, value, f64::INFINITY))).await;
    assert_eq!(found, rows.map(|(.., was)| was.map(String::from)));
    swap("brief", None, Some("1"), 1.0).await;
    tokio::time::sleep(Duration::from_millis(20)).await;
    assert_eq!(swap("brief", None, Some("2"), 1e6).await, None);
    assert_eq!(swap("brief", None, None, 0.0).await.unwrap(), "2");

    let large = "x".repeat(5000);
    join_all((0..500).map(async |key| swap(&key.to_string(), None, Some(&large), 1e6).await)).await;
    let (mut seen, mut cursor, mut pages) = (BTreeSet::new(), None, 0);
    while pages == 0 || cursor.is_some() {
        let page = store.list(cursor).await.unwrap();
        seen.extend(page.records.into_iter().map(|record| record.key));
        (cursor, pages) = (page.next, pages + 1);
    }
    assert!(seen.len() == 502 && pages > 1, "{} in {pages} pages", seen.len());

    let entry =
        |key: &str, value: &str, ttl_ms| Entry { key: key.into(), value: value.into(), ttl_ms };
    let values = |entries: Vec<Entry>| {
        assert!(entries.iter().all(|entry| (1e5..=1e6 + 1.0).contains(&entry.ttl_ms)));
        entries.into_iter().map(|entry| entry.value).collect::<Vec<_>>()
    };
    let entries = vec![entry("a", "1", 1e6), entry("b", "2", 1e6), entry("c", "gone", 1.0)];
    store.put_entries(entries).await.unwrap();
    tokio::time::sleep(Duration::from_millis(20)).await;
    assert_eq!(values(store.read_entries().await.unwrap()), ["1", "2"]);
    store.put_entries(vec![entry("a", "3", 1e6)]).await.unwrap();
    assert_eq!(values(store.read_entries().await.unwrap()), ["3"]);
    assert_eq!(values(other.read_entries().await.unwrap()), ["2", "3"]);
}

#[tokio::test]
async fn sqlite_swaps_lists_and_shares_entries() {
    let (_folder, store) = scratch();
    check_store(&store).await;
}

#[tokio::test]
async fn redis_swaps_lists_and_shares_entries() {
    let valkey = Daemon::valkey(free_address()).await;
    check_store(format!("redis://{}", valkey.address).as_ref()).await;
}

#[tokio::test]
async fn redis_refuses_keyed_calls_while_it_is_down_and_then_keeps_them() {
    let ((server, world), address) = (world(json!({})), free_address());
    let store = PathBuf::from(format!("redis://:{SECRET}@{address}"));
    let ended = send(&store, &server.url, 1, "a").await;
    assert!(ended.code == Some(3) && ended.out.contains("Redis cannot be used"), "{ended:?}");
    let (_valkey, store) =
        (Daemon::valkey(address).await, PathBuf::from(format!("redis://{address}")));
    for ended in join_all([1; 3].map(|chat| send(&store, &server.url, chat, "a"))).await {
        assert_eq!(ended.code, Some(0), "{ended:?}");
    }
    assert_eq!(delivered(&world), ["a"]);
}

#[tokio::test]
async fn senders_that_are_killed_at_random_repeat_nothing_and_lose_nothing_silently() {
    let ((folder, store), (server, world)) = (scratch(), world(json!({ "latencyMs": 60 })));
    let (mut rng, texts) =
        (rand_pcg::Pcg64::seed_from_u64(5), Vec::from_iter((0..10).map(|n| n.to_string())));
    // Kills are spread over the time that a sender takes, on however slow a machine.
    let started = std::time::Instant::now();
    assert_eq!(send(&store, &server.url, 0, "0").await.code, Some(0));
    let whole = started.elapsed();
    for (chat, text) in texts.iter().enumerate().skip(1) {
        let mut child = keyed(reprise(), &store, &server.url, chat, text).spawn().unwrap();
        if chat % 3 == 0 {
            eventually("it arrives", async || delivered(&world).contains(text)).await;
        } else {
            tokio::time::sleep(whole.mul_f64(rng.random_range(0.2..1.1))).await;
        }
        child.kill().await.unwrap();
    }
    let doubted: Vec<_> = listed(&store).await.iter().map(|row| row["key"].clone()).collect();
    let again = texts.iter().enumerate().map(|(chat, text)| send(&store, &server.url, chat, text));
    for (text, ended) in texts.iter().zip(join_all(again).await) {
        let arrivals = delivered(&world).iter().filter(|arrived| *arrived == text).count();
        let expected =
            if doubted.contains(&json!(text)) { (Some(5), 0..=1) } else { (Some(0), 1..=1) };
        assert!(ended.code == expected.0 && expected.1.contains(&arrivals), "{text}: {ended:?}");
    }

    let _open = open_store(&store).unwrap();
    let files: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(files.len(), 3);
    for file in files {
        assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
        assert!(!String::from_utf8_lossy(&fs::read(file).unwrap()).contains(SECRET));
    }
}

#[tokio::test]
async fn a_hold_outlives_its_process_and_a_kill_in_the_wait_leaves_no_doubt() {
    let ((_folder, store), (server, world)) =
        (scratch(), world(json!({ "refusals": [flood("1", 5)] })));
    let mut child = keyed(reprise(), &store, &server.url, 1, "a").spawn().unwrap();
    eventually("it is refused", async || world.ledger().requests.len() == 1).await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    child.kill().await.unwrap();
    assert_eq!(send(&store, &server.url, 1, "a").await.code, Some(0));
    let requests = world.ledger().requests;
    assert!(requests[1].seen.at_ms - requests[0].seen.at_ms >= 5_000.0);
}

#[tokio::test]
async fn keys_lists_what_is_unknown_and_marks_one_at_a_time() {
    let faults = json!({ "faults": { "script": ["reset-after", "reset-before", "reset-before"] } });
    let ((_folder, store), (server, world)) = (scratch(), world(faults));
    assert!(keys(&store, &[]).await.err.contains("does not exist") && !store.exists());
    for (chat, text) in [(1, "a"), (1, "b"), (2, "b")] {
        assert_eq!(send(&store, &server.url, chat, text).await.code, Some(5));
    }
    let rows = listed(&store).await;
    assert_eq!(rows.iter().map(|row| &row["key"]).collect::<Vec<_>>(), ["a", "b", "b"]);
    assert!(rows[0]["tag"] == "news" && rows[0]["time"].as_str().unwrap().ends_with('Z'));

    for (name, message) in [("b", "2 operations go by b"), ("c", "no operation in doubt")] {
        let ended = keys(&store, &["free", "a", name]).await;
        assert!(ended.code == Some(2) && ended.err.contains(message), "{ended:?}");
    }
    assert_eq!(keys(&store, &["done", "a"]).await.out, "a is marked as done\n");
    assert_eq!(keys(&store, &["free", rows[1]["id"].as_str().unwrap()]).await.code, Some(0));
    for (chat, text, code) in [(1, "a", 0), (1, "b", 0), (2, "b", 5)] {
        assert_eq!(send(&store, &server.url, chat, text).await.code, Some(code));
    }
    assert_eq!(delivered(&world), ["a", "b"]);
    assert_eq!(keys(&store, &["done", "--all"]).await.code, Some(0));
    assert!(listed(&store).await.is_empty());
}

#[tokio::test]
async fn a_call_in_flight_is_listed_only_once_its_process_has_died() {
    let ((_folder, store), (server, script)) = (scratch(), script(json!([{ "fault": "stall" }])));
    let mut child = keyed(reprise(), &store, &server.url, 1, "a").spawn().unwrap();
    eventually("it arrives", async || script.seen().len() == 1).await;
    assert!(listed(&store).await.is_empty());
    child.kill().await.unwrap();
    assert_eq!(listed(&store).await.len(), 1);
}

/// Makes the call that the sample store has records of, with `script` in place of the network.
async fn order(store: &Path, script: &Script, key: &str) -> Report {
    let request = Request::post("https://shop.example/orders").header("reprise-key", key);
    let request = request.header("reprise-retry", "keyLifeMs=null").body(Body::from("{}")).unwrap();
    let script = script.clone();
    let transport = tower::service_fn(move |request| {
        let script = script.clone();
        async move { script.receive(request).await?.give().await }
    });
    Report::of(policy().store(store).build().unwrap().layer(transport).oneshot(request).await).await
}

#[tokio::test]
async fn a_store_of_version_1_still_opens() {
    let (_folder, store) = scratch();
    fs::copy(in_repo("tests/stores/version-1.store"), &store).unwrap();
    let rows = listed(&store).await;
    assert_eq!(rows.iter().map(|row| &row["key"]).collect::<Vec<_>>(), ["lost"]);
    let script = Script::new(&replies(json!([{ "status": 500 }])));
    for (key, outcome, body) in [("sent", "ok", r#"{"order":17}"#), ("lost", "unknown", "unknown")]
    {
        let report = order(&store, &script, key).await;
        assert!(report.outcome == outcome && report.body.unwrap().contains(body), "{key}");
    }
    assert!(script.seen().is_empty());
}

#[tokio::test]
async fn a_file_that_is_no_store_of_ours_gets_a_clear_error_and_is_left_alone() {
    let ((_folder, store), (server, script)) = (scratch(), script(json!([{ "status": 200 }])));
    let sample = fs::read(in_repo("tests/stores/version-1.store")).unwrap();
    let with =
        |at: usize, bytes: &[u8]| [&sample[..at], bytes, &sample[at + bytes.len()..]].concat();
    // SQLite's header has the user version at 60, and the application id at 68.
    let cases = [
        (b"my notes".repeat(100), "is damaged, or is not an SQLite file"),
        (sample[..sample.len() / 2].to_vec(), "is damaged"),
        (with(4096, &vec![0xff; sample.len() - 4096]), "is damaged"),
        (with(60, &[0, 0, 0, 2]), "has version 2, and this reprise reads version 1"),
        (with(68, &[0; 4]), "is another program's database"),
    ];
    for (bytes, message) in cases {
        fs::write(&store, &bytes).unwrap();
        let ended = send(&store, &server.url, 1, "a").await;
        assert!(ended.code == Some(2) && ended.err.contains(message), "{message}: {ended:?}");
        assert!(fs::read(&store).unwrap() == bytes, "{message}");
    }
    let ended = send(&store.with_file_name("absent/store"), &server.url, 1, "a").await;
    assert!(ended.code == Some(2) && ended.err.contains("cannot be opened"), "{ended:?}");
    assert!(script.seen().is_empty());
}

#[tokio::test]
async fn a_store_that_is_locked_or_full_lets_no_keyed_call_leave() {
    let ((_folder, store), (server, script)) = (scratch(), script(json!([{ "status": 200 }])));
    let _open = open_store(&store).unwrap();
    let holder = rusqlite::Connection::open(&store).unwrap();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    let ended = send(&store, &server.url, 1, "a").await;
    assert!(
        ended.code == Some(3) && ended.out.contains("is locked by another process"),
        "{ended:?}"
    );
    holder.execute_batch("COMMIT").unwrap();

    // A cap on the size of files fails a write just as a full disk does.
    let mut capped = process::command("sh");
    capped.args(["-c", "trap '' XFSZ; ulimit -f 1; exec \"$0\" \"$@\"", BINARY]);
    let ended = run(&mut keyed(capped, &store, &server.url, 1, "a")).await;
    assert!(ended.code == Some(3) && ended.out.contains("the disk may be full"), "{ended:?}");
    assert!(script.seen().is_empty());
    assert_eq!(send(&store, &server.url, 1, "a").await.code, Some(0));
}
