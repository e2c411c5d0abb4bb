//! `reprise batch`: one result for each line, and no line sent twice.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use reprise_tests::process::{self, eventually};
use reprise_tests::{SECRET, broadcast, in_repo};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::support::{BINARY, Ended, delivered, flood, reprise, run, script, world};

const COMMAND: [&str; 4] = ["batch", "messages.jsonl", "--out", "results.jsonl"];

struct Batch {
    folder: TempDir,
    base: String,
}

impl Batch {
    fn new(base: &str, lines: impl IntoIterator<Item = Value>) -> Self {
        let batch = Self { folder: TempDir::new().unwrap(), base: base.into() };
        batch.write(lines);
        batch
    }

    fn write(&self, lines: impl IntoIterator<Item = Value>) {
        let text: String = lines.into_iter().map(|line| format!("{line}\n")).collect();
        fs::write(self.path("messages.jsonl"), text).unwrap();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn prepare(&self, mut command: Command) -> Command {
        let variables = [("BASE", &*self.base), ("TOKEN", SECRET), ("OPENAI_API_KEY", SECRET)];
        command.current_dir(&self.folder).envs(variables);
        command
    }

    fn command(&self, flags: &[&str]) -> Command {
        let mut command = self.prepare(reprise());
        command.args(COMMAND).args(flags);
        command
    }

    async fn run(&self, flags: &[&str]) -> Ended {
        run(&mut self.command(flags)).await
    }

    fn spawn(&self, flags: &[&str]) -> Child {
        self.command(flags).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    async fn keys(&self, words: &[&str]) -> Ended {
        run(self.prepare(reprise()).args(["keys", "--store", "results.jsonl.store"]).args(words))
            .await
    }

    /// By id. No id may stand twice.
    fn results(&self) -> BTreeMap<String, Value> {
        let text = fs::read_to_string(self.path("results.jsonl")).unwrap();
        let rows = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let rows: BTreeMap<_, _> =
            rows.map(|row| (row["id"].to_string().replace('"', ""), row)).collect();
        assert_eq!(rows.len(), text.lines().count(), "{text}");
        rows
    }

    fn outcomes(&self) -> Vec<String> {
        self.results().values().map(|row| row["outcome"].as_str().unwrap().into()).collect()
    }
}

/// A Telegram message whose id is its text.
fn message(chat: usize, text: impl ToString) -> Value {
    let (text, url) = (text.to_string(), "${BASE}/bot1:${TOKEN}/sendMessage");
    json!({ "id": text, "method": "POST", "url": url, "json": { "chat_id": chat, "text": text } })
}

fn item(name: &str) -> Value {
    json!({ "method": "POST", "url": format!("${{BASE}}/{name}") })
}

fn documented(language: &str) -> Vec<String> {
    let page = fs::read_to_string(in_repo("docs/batch.md")).unwrap();
    let opening = format!("```{language}\n");
    page.split(&opening).skip(1).map(|rest| rest.split_once("```").unwrap().0.into()).collect()
}

/// Runs each line of one of the page's shell blocks, and returns how the last ended.
async fn run_documented(batch: &Batch, block: usize) -> Ended {
    let mut last = None;
    for line in documented("sh")[block].replace("https://api.openai.com", &batch.base).lines() {
        let mut command = batch.prepare(reprise());
        command.env("TOKEN", format!("1:{SECRET}")).args(line.split(' ').skip(1));
        last = Some(run(&mut command).await);
    }
    last.unwrap()
}

#[tokio::test]
async fn the_documented_broadcast_goes_on_past_failures_and_its_doubt_can_be_settled() {
    let faults = json!({ "once": { "Release 1.4 is out": "reset-before" } });
    let (server, world) = world(json!({ "refusals": [broadcast::blocked(2)], "faults": faults }));
    let batch = Batch::new(&server.url, []);
    let lines = documented("jsonl")[0].replace("https://api.telegram.org", &server.url);
    // Alone at first, so that the fault is sure to meet it.
    fs::write(batch.path("messages.jsonl"), lines.lines().next().unwrap()).unwrap();
    assert_eq!(run_documented(&batch, 0).await.code, Some(5));
    fs::write(batch.path("messages.jsonl"), lines).unwrap();
    let ended = run_documented(&batch, 0).await;
    assert!(ended.code == Some(5) && ended.err.contains("reprise keys --store"), "{ended:?}");
    assert_eq!(batch.outcomes(), ["unknown", "rejected"]);

    let shape = |table: &str| table.replace(|c: char| c.is_ascii_hexdigit(), "0");
    assert_eq!(shape(&run_documented(&batch, 2).await.out), shape(&documented("text")[1]));
    let ended = run_documented(&batch, 3).await;
    assert!(
        ended.code == Some(1) && ended.err.starts_with(documented("text")[0].trim()),
        "{ended:?}"
    );
    let bob = &batch.results()["bob"];
    assert_eq!((&bob["reason"], &bob["status"]), (&json!("chat-blocked"), &json!(403)));
    assert_eq!((delivered(&world).len(), world.ledger().requests.len()), (1, 3));
}

#[tokio::test]
async fn the_documented_model_calls_go_to_the_base_url_with_the_key() {
    let (server, world) = world(json!({ "faults": { "script": ["unavailable"] } }));
    let batch = Batch::new(&server.url, []);
    fs::write(batch.path("prompts.jsonl"), &documented("jsonl")[1]).unwrap();
    let ended = run_documented(&batch, 1).await;
    assert_eq!((ended.code, &*ended.err), (Some(0), "reprise: 2 ok\n"));
    fs::rename(batch.path("answers.jsonl"), batch.path("results.jsonl")).unwrap();
    assert!(batch.results()["q2"]["body"].as_str().unwrap().contains("choices"));
    for seen in world.ledger().requests.iter().map(|request| &request.seen) {
        assert_eq!(seen.path, "/v1/chat/completions");
        assert_eq!(seen.headers["authorization"], format!("Bearer {SECRET}"));
        assert!(seen.headers.keys().all(|name| !name.as_str().starts_with("reprise-")));
    }
}

#[tokio::test]
async fn the_whole_file_is_checked_before_anything_is_sent_or_written() {
    let (server, script) = script(json!([{ "status": 200 }]));
    let model =
        |url| json!({ "custom_id": "m", "method": "POST", "url": url, "body": {} }).to_string();
    let base = ["--base-url", &server.url];
    let cases: [(String, &[&str], &str); 9] = [
        (message(2, "a").to_string(), &[], "the line at messages.jsonl:1 has this id already"),
        (r#"{"method":"GET","#.into(), &[], "the request stops short"),
        (r#"{"id":[],"method":"GET","url":"${BASE}"}"#.into(), &[], "a string or a number"),
        (item("${a#/id}").to_string(), &[], "use `reprise flow`"),
        (item("${NOPE}").to_string(), &[], "the variable NOPE is not set"),
        (model("/v1/responses"), &[], "needs --base-url"),
        (model(&server.url), &base, "the url must be a path"),
        (model("/v1/responses"), &[base[0], base[1], "--key-env", "NOPE"], "there is no API key"),
        ("{\0".into(), &[], "not UTF-8 text"),
    ];
    for (line, flags, expected) in cases {
        let batch = Batch::new(&server.url, []);
        let text = format!("\u{feff}{}\r\n\r\n{line}", message(1, "a"));
        fs::write(batch.path("messages.jsonl"), text).unwrap();
        let Ended { code, err, .. } = batch.run(flags).await;
        assert!(code == Some(2) && err.starts_with("reprise: messages.jsonl:3: "), "{err}");
        assert!(err.contains(expected), "{err}");
        assert_eq!(fs::read_dir(&batch.folder).unwrap().count(), 1);
    }
    assert!(script.seen().is_empty());
}

#[tokio::test]
async fn a_rerun_replaces_only_what_ended_exhausted_or_deferred_or_was_mended() {
    let (server, script) = script(json!([
        { "status": 200, "body": "first" },
        { "status": 400 },
        { "status": 400 },
        { "status": 429 },
        { "status": 200, "body": "later" },
    ]));
    let mut once = item("d");
    once["headers"] = json!({ "reprise-retry": "attempts=1" });
    let batch = Batch::new(&server.url, [item("a"), item("b"), item("c"), once.clone()]);
    assert_eq!(batch.run(&["--window", "1"]).await.code, Some(3));
    assert_eq!(batch.outcomes(), ["ok", "rejected", "rejected", "exhausted"]);

    batch.write([item("a"), item("mended"), item("c"), once]);
    assert_eq!(batch.run(&["--window", "1"]).await.code, Some(1));
    assert_eq!(batch.outcomes(), ["ok", "ok", "rejected", "ok"]);
    let ended = batch.run(&["--retry-rejected", "--format", "json"]).await;
    let summary: Value = serde_json::from_str(&ended.out).unwrap();
    assert_eq!(
        (ended.code, &summary["outcomes"]["ok"], &summary["earlier"]),
        (Some(0), &json!(4), &json!(3))
    );
    let first =
        json!({ "id": 1, "outcome": "ok", "reason": "succeeded", "status": 200, "body": "first" });
    assert_eq!(batch.results()["1"], first);
    let paths: Vec<_> = script.seen().into_iter().map(|seen| seen.path).collect();
    assert_eq!(paths, ["/a", "/b", "/c", "/d", "/mended", "/d", "/c"]);
}

#[tokio::test]
async fn lines_that_have_changed_or_moved_are_not_sent_again() {
    let (server, script) = script(json!([{ "status": 400 }, { "status": 200 }]));
    let batch = Batch::new(&server.url, [item("a"), item("b")]);
    assert_eq!(batch.run(&["--window", "1"]).await.code, Some(1));
    for (lines, expected) in [(vec!["b"], "is gone"), (vec!["b", "a"], ":2: this line has changed")]
    {
        batch.write(lines.into_iter().map(item));
        let ended = batch.run(&[]).await;
        assert!(ended.code == Some(2) && ended.err.contains(expected), "{ended:?}");
    }
    assert_eq!(script.seen().len(), 2);

    let batch = Batch::new(&server.url, [item("a"), item("a")]);
    assert_eq!((batch.run(&[]).await.code, script.seen().len()), (Some(0), 4));
}

#[tokio::test]
async fn either_file_alone_is_enough_to_send_nothing_twice_even_with_a_new_token() {
    let (server, world) = world(json!({ "faults": { "once": { "c": "reset-after" } } }));
    let batch = Batch::new(&server.url, [message(1, "a"), message(2, "b"), message(3, "c")]);
    assert_eq!(batch.run(&[]).await.code, Some(5));
    let (whole, body) =
        (fs::read(batch.path("results.jsonl")).unwrap(), batch.results()["a"]["body"].clone());
    let holed = [&whole[..9], &[0; 40], &whole[49..]].concat();
    for damaged in [&whole[..whole.len() - 1], &whole[..whole.len() - 9], &holed, &[]] {
        fs::write(batch.path("results.jsonl"), damaged).unwrap();
        assert_eq!(run(batch.command(&[]).env("TOKEN", "rotated")).await.code, Some(5));
        assert_eq!(batch.outcomes(), ["ok", "ok", "unknown"]);
        assert_eq!(batch.results()["a"]["body"], body);
    }
    assert_eq!(batch.results()["a"]["reason"], "already-applied");

    for entry in fs::read_dir(&batch.folder).unwrap().map(Result::unwrap) {
        assert!(!String::from_utf8_lossy(&fs::read(entry.path()).unwrap()).contains(SECRET));
        if entry.file_name().to_str().unwrap().contains(".store") {
            fs::remove_file(entry.path()).unwrap();
        }
    }
    assert_eq!((batch.run(&[]).await.code, world.ledger().requests.len()), (Some(5), 3));
}

#[tokio::test]
async fn another_file_is_not_overwritten_and_a_second_process_is_refused() {
    let (server, script) = script(json!([{ "fault": "stall" }]));
    let batch = Batch::new(&server.url, [item("a")]);
    for text in ["my notes", r#"{"id":1,"name":"mine"}"#] {
        fs::write(batch.path("results.jsonl"), text).unwrap();
        assert!(batch.run(&[]).await.err.contains("line 1 is not a result"));
        assert_eq!(fs::read_to_string(batch.path("results.jsonl")).unwrap(), text);
    }
    fs::write(batch.path("results.jsonl"), "{\"i").unwrap();
    let _first = batch.spawn(&[]);
    eventually("the first sends", async || script.seen().len() == 1).await;
    assert_eq!(batch.run(&[]).await.err, "reprise: results.jsonl: is in use by another process\n");
}

#[tokio::test]
async fn a_batch_that_is_killed_again_and_again_loses_and_repeats_nothing() {
    let (server, world) = world(json!({ "latencyMs": 20 }));
    let batch = Batch::new(&server.url, (0..90).map(|number| message(number % 7, number)));
    let mut rng = rand_pcg::Pcg64::seed_from_u64(3);
    for _ in 0..4 {
        let (until, mut child) =
            (delivered(&world).len() + rng.random_range(1..12), batch.spawn(&[]));
        eventually("it has sent some", async || delivered(&world).len() >= until).await;
        tokio::time::sleep(Duration::from_millis(rng.random_range(0..60))).await;
        child.kill().await.unwrap();
    }
    assert!(matches!(batch.run(&[]).await.code, Some(0 | 5)));

    let (results, arrived) = (batch.results(), delivered(&world));
    for chat in 0..7 {
        let numbers = arrived.iter().map(|text| text.parse::<usize>().unwrap());
        assert!(
            numbers.filter(|number| number % 7 == chat).is_sorted_by(|a, b| a < b),
            "{arrived:?}"
        );
    }
    let doubted: BTreeSet<_> =
        results.keys().filter(|id| results[*id]["outcome"] != "ok").cloned().collect();
    assert!(
        results.len() == 90
            && results.keys().all(|id| arrived.contains(id) || doubted.contains(id))
    );
    assert!(doubted.len() <= 4 * 7, "more are in doubt than can have been in flight: {doubted:?}");
    let listed = batch.keys(&["--format", "json"]).await.out;
    let tag =
        |line| serde_json::from_str::<Value>(line).unwrap()["tag"].as_str().unwrap().to_owned();
    assert_eq!(listed.lines().map(tag).collect::<BTreeSet<_>>(), doubted);

    for id in &doubted {
        let mark = if arrived.contains(id) { "done" } else { "free" };
        assert_eq!(batch.keys(&[mark, id]).await.code, Some(0));
    }
    assert_eq!((batch.run(&[]).await.code, batch.results().len()), (Some(0), 90));
    let arrived = delivered(&world);
    assert_eq!((arrived.len(), BTreeSet::from_iter(&arrived).len()), (90, 90));
}

#[tokio::test]
async fn sigterm_drains_it_and_a_rerun_keeps_the_order_and_sits_out_the_hold() {
    let (server, world) = world(json!({ "latencyMs": 400, "refusals": [flood("1", 4)] }));
    let batch = Batch::new(&server.url, (0..8).map(|number| message(number % 2, number)));
    let child = batch.spawn(&["--window", "6"]);
    eventually("a second message is in flight", async || delivered(&world).len() >= 2).await;
    process::signal(&child, "TERM").await;
    let ended = Ended::from(child.wait_with_output().await.unwrap());
    let sent = delivered(&world).len();
    let count = format!("reprise: {sent} ok, {} deferred\n", 8 - sent);
    assert!(ended.code == Some(4) && ended.err.contains(&count), "{ended:?}");
    assert_eq!(batch.results().len(), 8);

    assert_eq!(batch.run(&[]).await.code, Some(0));
    let requests = world.ledger().requests;
    let held: Vec<_> =
        requests.iter().filter(|request| request.seen.fields["chat_id"] == 1).collect();
    assert_eq!(
        held.iter().map(|request| &request.text).collect::<Vec<_>>(),
        ["1", "1", "3", "5", "7"]
    );
    assert!(held[1].seen.at_ms - held[0].seen.at_ms >= 4_000.0);
}

#[tokio::test]
async fn a_full_disk_stops_it_and_the_next_run_finishes() {
    let (server, script) = script(json!([{ "status": 200, "body": "x".repeat(3000) }]));
    let batch = Batch::new(&server.url, (0..60).map(|number| item(&number.to_string())));
    reprise();
    // A cap on the size of files fails a write just as a full disk does.
    let mut capped = batch.prepare(process::command("sh"));
    capped.args(["-c", "trap '' XFSZ; ulimit -f 400; exec \"$0\" \"$@\"", BINARY]);
    let ended = run(capped.args(COMMAND).args(["--window", "3"])).await;
    assert!(ended.code == Some(3) && ended.err.contains("the disk may be full"), "{ended:?}");
    assert!(script.seen().len() < 60 && batch.results().len() == 60);

    assert_eq!((batch.run(&[]).await.code, batch.results().len()), (Some(0), 60));
    let paths: Vec<_> = script.seen().into_iter().map(|seen| seen.path).collect();
    assert_eq!((paths.len(), BTreeSet::from_iter(&paths).len()), (60, 60));
}

#[tokio::test]
async fn lines_with_one_key_of_their_own_are_one_operation() {
    let (server, script) = script(json!([{ "status": 200 }]));
    let mut line = item("a");
    line["headers"] = json!({ "reprise-key": "order-1" });
    let batch = Batch::new(&server.url, [line.clone(), line]);
    assert_eq!((batch.run(&[]).await.code, script.seen().len()), (Some(0), 1));
}

#[tokio::test]
async fn on_a_terminal_it_shows_progress_the_rate_the_time_left_and_the_limit() {
    let (server, _) = world(json!({}));
    let batch = Batch::new(&server.url, (0..90).map(|number| message(number, number)));
    reprise();
    let mut terminal = batch.prepare(process::command("script"));
    let line = format!("stty cols 150 rows 24; {BINARY} {}", COMMAND.join(" "));
    let screen = run(terminal.env("TERM", "xterm").args(["-qec", &line, "/dev/null"])).await.out;
    for shown in [" of 90 (", "/s, 0:00:0", " left, limited by pacing (30 ", "reprise: 90 ok"] {
        assert!(screen.contains(shown), "{shown}: {screen:?}");
    }
}

#[test]
fn a_broadcast_takes_hardly_longer_than_the_limit_allows() {
    let played = broadcast::play(1500);
    assert_eq!((played.ok, played.blocked, played.requests), (1350, 150, 1500));
    assert!(played.seconds <= played.allowed_seconds * 1.05, "{played:?}");
}
