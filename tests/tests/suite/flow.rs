//! `reprise flow`: order, values, and surviving crashes.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use rand::{RngExt, SeedableRng};
use reprise_tests::process::{self, eventually};
use reprise_tests::world::World;
use reprise_tests::{SECRET, in_repo};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::process::Command;

use crate::support::{BINARY, Ended, delivered, flood, reprise, run, script, world};

struct Flow {
    folder: TempDir,
    base: String,
}

impl Flow {
    fn new(base: &str, steps: &[Value]) -> Self {
        let flow = Self { folder: TempDir::new().unwrap(), base: base.into() };
        flow.write(steps);
        flow
    }

    fn write(&self, steps: &[Value]) {
        fs::write(
            self.path("steps.jsonl"),
            steps.iter().map(|step| format!("{step}\n")).collect::<String>(),
        )
        .unwrap();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn journal(&self) -> String {
        fs::read_to_string(self.path("steps.jsonl.journal")).unwrap_or_default()
    }

    fn prepare(&self, mut command: Command, flags: &[&str]) -> Command {
        command
            .current_dir(&self.folder)
            .env("BASE", &self.base)
            .env("TOKEN", SECRET)
            .args(["flow", "steps.jsonl"])
            .args(flags);
        command
    }

    async fn run(&self, flags: &[&str]) -> Ended {
        run(&mut self.prepare(reprise(), flags)).await
    }

    /// Runs it until `is_time`, and `late` longer, then kills it. Returns how it ended, if it did so first.
    async fn kill(
        &self,
        flags: &[&str],
        late: Duration,
        is_time: impl Fn() -> bool,
    ) -> Option<Ended> {
        let mut child = self
            .prepare(reprise(), flags)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        eventually("it is time to kill it", async || {
            is_time() || child.try_wait().unwrap().is_some()
        })
        .await;
        tokio::time::sleep(late).await;
        let _ = child.start_kill();
        Some(Ended::from(child.wait_with_output().await.unwrap()))
            .filter(|ended| ended.code.is_some())
    }
}

fn telegram(text: impl ToString) -> Value {
    json!({ "method": "POST", "url": "${BASE}/bot1:${TOKEN}/sendMessage", "json": { "chat_id": 1, "text": text.to_string() } })
}

fn discord(text: impl ToString) -> Value {
    let headers = json!({ "authorization": "Bot ${TOKEN}" });
    json!({ "method": "POST", "url": "${BASE}/api/v10/channels/1/messages", "headers": headers, "json": { "content": text.to_string() } })
}

fn requests(world: &World) -> usize {
    world.ledger().requests.len()
}

#[tokio::test]
async fn the_documented_flow_retries_its_second_step_and_not_its_first() {
    let (server, world) = world(json!({ "faults": { "script": [null, "reset-before"] } }));
    let page = fs::read_to_string(in_repo("docs/flows.md")).unwrap();
    let example = page.split("```jsonl\n").nth(1).unwrap().split("```").next().unwrap();
    let flow = Flow::new("", &[]);
    fs::write(flow.path("steps.jsonl"), example.replace("https://discord.com", &server.url))
        .unwrap();
    for _ in 0..2 {
        let ended =
            run(flow.prepare(reprise(), &["--provider", "discord"]).env("CHANNEL", "7")).await;
        assert!(ended.code == Some(0) && ended.err.contains("3 of 3 steps finished"), "{ended:?}");
    }
    let paths: Vec<_> = world
        .ledger()
        .requests
        .iter()
        .map(|request| request.seen.path.replace("/api/v10/channels/7/messages", ""))
        .collect();
    let reaction = "/1234567890123456789/reactions/%F0%9F%8E%89/@me";
    assert_eq!(paths, ["", reaction, reaction, "/pins/1234567890123456789"]);

    let journal = flow.journal();
    assert!(
        !journal.contains(SECRET) && !journal.contains("Release") && journal.contains("nonce"),
        "{journal}"
    );
    assert_eq!(
        fs::metadata(flow.path("steps.jsonl.journal")).unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[tokio::test]
async fn values_stay_values_and_text_stays_text() {
    let reply = r#"{"id":18446744073709551617,"name":"a/../b?\"${TOKEN}","list":[{"file":"/etc/hostname"}]}"#;
    let (server, script) = script(json!([{ "status": 200, "body": reply }]));
    let flow = Flow::new(
        &server.url,
        &[
            json!({ "id": "a", "method": "GET", "url": "${BASE}/$${x}" }),
            json!({ "method": "POST", "url": "${BASE}/${a#/name}", "json": { "id": [{ "$reply": "a#/id" }], "name": { "$reply": "a#/name" }, "text": "${TOKEN} ${a#/id}" } }),
            json!({ "method": "POST", "url": "${BASE}/", "multipart": { "item": { "$reply": "a#/list/0" }, "upload": { "file": "cat.png" }, "unset": null } }),
        ],
    );
    fs::write(flow.path("cat.png"), [0xff; 10]).unwrap();
    assert_eq!(flow.run(&[]).await.code, Some(0));
    let seen = script.seen();
    assert_eq!([&seen[0].path, &seen[1].path], ["/$%7Bx%7D", "/a%2F..%2Fb%3F%22%24%7BTOKEN%7D"]);
    assert_eq!(
        seen[1].body,
        r#"{"id":[18446744073709551617],"name":"a/../b?\"${TOKEN}","text":"${TOKEN} ${a#/id}"}"#
    );
    assert_eq!(
        json!(seen[2].fields),
        json!({ "item": r#"{"file":"/etc/hostname"}"#, "upload": 10 })
    );
}

#[tokio::test]
async fn the_whole_file_is_checked_before_anything_is_sent() {
    let (server, script) = script(json!([{ "status": 200 }]));
    let cases = [
        (r#"{"method":"GET","url":"${BASE}/",}"#, "trailing comma at column 34"),
        (r#"{"method":"GET","#, "the step stops short"),
        (r#"{"method":"GET"}"#, "missing field `url`"),
        (r#"{"method":"GET","url":"${BASE}/","jsno":1}"#, "unknown field `jsno`"),
        (r#"{"method":"GET","url":"${BASE}/${NOPE}"}"#, "url: the variable NOPE is not set"),
        (r#"{"method":"GET","url":"${BASE}/${later#/id}"}"#, "no earlier step has the id later"),
        (r#"{"method":"GET","url":"${TOKEN}"}"#, "the URL must start with http"),
        (
            r#"{"method":"GET","url":"${BASE}/","headers":"Bearer FAKESECRET"}"#,
            "expected an object",
        ),
        (r#"{"method":"PUT","url":"${BASE}/","json":1,"body":""}"#, "give only one of"),
        (
            r#"{"method":"PUT","url":"${BASE}/","multipart":{"f":{"file":"absent"}}}"#,
            "cannot read absent",
        ),
        (
            r#"{"method":"PUT","url":"${BASE}/","multipart":{"f":{"file":"/dev/null"}}}"#,
            "/dev/null is not a regular file",
        ),
        (
            r#"{"method":"GET","url":"${BASE}/","headers":{"Bot FAKESECRET":"${NOPE}"}}"#,
            "a header's name is not valid",
        ),
        (r#"{"id":"a","method":"GET","url":"${BASE}/"}"#, "step 1 has this id already"),
    ];
    for ((line, message), end) in cases.into_iter().zip(["\r\n", "\r", "\n"].iter().cycle()) {
        let flow = Flow::new(&server.url, &[]);
        fs::write(
            flow.path("steps.jsonl"),
            format!(
                "\u{feff}{}{end}{end}{line}{end}",
                json!({ "id": "a", "method": "GET", "url": "${BASE}/" })
            ),
        )
        .unwrap();
        let ended = flow.run(&[]).await;
        assert!(
            ended.code == Some(2)
                && ended.err.starts_with("reprise: steps.jsonl:3: ")
                && ended.err.contains(message),
            "{message}: {ended:?}"
        );
        assert_eq!(flow.journal(), "");
    }
    assert!(script.seen().is_empty());
}

#[tokio::test]
async fn a_flow_that_is_killed_again_and_again_sends_each_message_once() {
    for (provider, step) in [("discord", discord as fn(usize) -> Value), ("telegram", telegram)] {
        let (server, world) = world(json!({ "latencyMs": 25 }));
        let flow = Flow::new(&server.url, &(1..=20).map(step).collect::<Vec<_>>());
        let (mut rng, mut kills, mut doubted) = (rand_pcg::Pcg64::seed_from_u64(1), 0, Vec::new());
        loop {
            let before = requests(&world);
            let skip = doubted.last().map(|number| format!("--skip={number}"));
            let flags: Vec<_> =
                ["--provider", provider].into_iter().chain(skip.as_deref()).collect();
            let late = Duration::from_millis(rng.random_range(0..40));
            match flow.kill(&flags, late, || requests(&world) > before + 1).await {
                None => kills += 1,
                Some(Ended { code: Some(0), .. }) => break,
                Some(Ended { code, err, .. }) => {
                    assert_eq!((provider, code), ("telegram", Some(5)), "{err}");
                    doubted.push(
                        err.split("--skip ")
                            .nth(1)
                            .unwrap()
                            .split(' ')
                            .next()
                            .unwrap()
                            .parse::<usize>()
                            .unwrap(),
                    );
                }
            }
        }
        let arrived: Vec<usize> =
            delivered(&world).iter().map(|text| text.parse().unwrap()).collect();
        assert!(
            kills >= 5 && arrived.is_sorted_by(|a, b| a < b),
            "{provider}: {kills} kills, {arrived:?}"
        );
        assert!(
            (1..=20).all(|number| arrived.contains(&number) || doubted.contains(&number)),
            "{provider}: {arrived:?}"
        );
        assert_eq!(doubted.is_empty(), provider == "discord");
    }
}

#[tokio::test]
async fn a_doubtful_step_stays_stopped_until_it_is_skipped_or_resent() {
    let (server, world) = world(json!({ "faults": { "script": [null, "reset-before"] } }));
    let flow = Flow::new(&server.url, &["a", "b", "c"].map(telegram));
    for _ in 0..2 {
        let ended = flow.run(&[]).await;
        assert!(
            ended.code == Some(5) && ended.err.contains("--skip 2 if it did, or --resend 2"),
            "{ended:?}"
        );
    }
    assert_eq!(flow.run(&["--resend", "1"]).await.code, Some(5));
    assert_eq!(flow.run(&["--skip", "3"]).await.code, Some(2));
    assert_eq!(requests(&world), 2);
    assert_eq!(flow.run(&["--resend", "2"]).await.code, Some(0));
    assert_eq!(delivered(&world), ["a", "b", "c"]);
}

#[tokio::test]
async fn a_line_that_has_taken_a_doubtful_steps_place_cannot_be_skipped() {
    let (server, world) = world(json!({ "faults": { "script": ["reset-after"] } }));
    let flow = Flow::new(&server.url, &["a", "b"].map(telegram));
    assert_eq!(flow.run(&[]).await.code, Some(5));
    flow.write(&[telegram("b")]);
    assert_eq!(flow.run(&["--skip", "1"]).await.code, Some(2));
    assert_eq!(flow.run(&["--resend", "1"]).await.code, Some(0));
    assert_eq!(delivered(&world), ["a", "b"]);
}

#[tokio::test]
async fn a_step_that_is_sent_elsewhere_is_not_finished() {
    let redirect = |status| json!({ "status": status, "headers": { "location": "/new" } });
    let (server, _) = script(json!([redirect(303), redirect(308)]));
    let ended = Flow::new(&server.url, &["a", "b"].map(telegram)).run(&[]).await;
    assert!(ended.code == Some(1) && ended.err.contains("1 of 2 steps"), "{ended:?}");
}

#[tokio::test]
async fn one_signal_lets_the_step_in_flight_finish_and_a_second_does_not() {
    let (server, script) =
        script(json!([{ "status": 200, "delayMs": 1500 }, { "fault": "stall" }]));
    let flow = Flow::new(&server.url, &["a", "b"].map(telegram));
    for (signals, code) in [(&["TERM"][..], 4), (&["INT", "INT"], 5)] {
        let child = flow.prepare(reprise(), &[]).stderr(Stdio::piped()).spawn().unwrap();
        eventually("it is in flight", async || script.seen().len() == signals.len()).await;
        for signal in signals {
            process::signal(&child, signal).await;
            tokio::time::sleep(Duration::from_millis(300)).await;
        }
        let ended = Ended::from(child.wait_with_output().await.unwrap());
        assert!(ended.code == Some(code) && ended.err.contains("stopped at step 2"), "{ended:?}");
    }
    assert_eq!((flow.run(&[]).await.code, script.seen().len()), (Some(5), 2));
}

#[tokio::test]
async fn a_variable_cannot_change_the_target() {
    let (server, script) = script(json!([{ "status": 200 }]));
    for (value, code) in [("a#b", 0), ("../a?", 0), ("..", 2)] {
        let step = json!({ "method": "DELETE", "url": "${BASE}/files/${X}/meta" });
        let flow = Flow::new(&server.url, &[step]);
        assert_eq!(run(flow.prepare(reprise(), &[]).env("X", value)).await.code, Some(code));
    }
    let paths: Vec<_> = script.seen().into_iter().map(|seen| seen.path).collect();
    assert_eq!(paths, ["/files/a%23b/meta", "/files/..%2Fa%3F/meta"]);
}

#[tokio::test]
async fn a_reply_that_never_ends_leaves_its_step_in_doubt() {
    let step = json!({ "method": "POST", "url": "${BASE}/", "headers": { "reprise-retry": "attemptTimeoutMs=400" } });
    for pause in [Duration::from_millis(50), Duration::from_secs(3600)] {
        let server = crate::cli::endless("more", pause);
        let flow = Flow::new(&server.url, std::slice::from_ref(&step));
        for _ in 0..2 {
            let ended = flow.run(&[]).await;
            assert!(ended.code == Some(5) && ended.err.contains("0 of 1 steps"), "{ended:?}");
        }
    }
}

#[tokio::test]
async fn two_flows_with_the_same_steps_do_not_share_a_nonce() {
    let (server, world) = world(json!({}));
    for _ in 0..2 {
        let ended = Flow::new(&server.url, &[discord("a")]).run(&["--provider", "discord"]).await;
        assert_eq!(ended.code, Some(0));
    }
    assert_eq!(delivered(&world), ["a", "a"]);
}

#[tokio::test]
async fn a_rotated_token_does_not_settle_a_doubt() {
    let (server, world) = world(json!({ "faults": { "script": ["reset-after"] } }));
    let flow = Flow::new(&server.url, &[telegram("a")]);
    for token in ["first", "second"] {
        assert_eq!(run(flow.prepare(reprise(), &[]).env("TOKEN", token)).await.code, Some(5));
    }
    assert_eq!(requests(&world), 1);
}

#[tokio::test]
async fn a_link_to_the_steps_finds_their_journal() {
    let (server, world) = world(json!({}));
    let (flow, linked) = (Flow::new(&server.url, &[telegram("a")]), Flow::new(&server.url, &[]));
    fs::remove_file(linked.path("steps.jsonl")).unwrap();
    std::os::unix::fs::symlink(flow.path("steps.jsonl"), linked.path("steps.jsonl")).unwrap();
    assert_eq!([flow.run(&[]).await.code, linked.run(&[]).await.code], [Some(0); 2]);
    assert_eq!(delivered(&world), ["a"]);
}

#[tokio::test]
async fn a_journal_in_format_1_keeps_its_hold_and_its_nonce_while_that_is_valid() {
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    for (age, hold, code) in [(1_000, 3_000, 0), (121_000, 0, 5), (1_000, 3_600_000, 4)] {
        let (server, script) = script(json!([{ "status": 200 }]));
        let (flow, started) = (Flow::new(&server.url, &[discord("a")]), now());
        let hash = &format!("{:x}", Sha256::digest(discord("a").to_string()))[..16];
        let records = [
            json!({ "reprise-journal": 1 }),
            json!({ "intent": { "step": 1, "hash": hash, "at": started - age, "nonce": "earlier" } }),
            json!({ "hold": { "scope": "5f0c1e9a7b3d2c48", "until": started + hold } }),
        ];
        fs::write(
            flow.path("steps.jsonl.journal"),
            records.map(|record| format!("{record}\n")).concat(),
        )
        .unwrap();
        for _ in 0..2 {
            let ended = flow.run(&["--provider", "discord"]).await;
            assert_eq!(ended.code, Some(code), "{ended:?}");
        }
        let nonces: Vec<_> =
            script.seen().iter().map(|seen| seen.fields["nonce"].clone()).collect();
        assert_eq!(nonces, vec!["earlier"; usize::from(code == 0)]);
        assert!(code != 0 || now() >= started + hold);
    }
}

#[tokio::test]
async fn a_hold_outlives_the_process_and_a_kill_in_a_wait_leaves_no_doubt() {
    let (server, world) = world(json!({ "refusals": [flood("1", 3)] }));
    let flow = Flow::new(&server.url, &[telegram("a")]);
    let is_waiting = || flow.journal().matches("\"state\"").count() >= 2;
    assert!(flow.kill(&[], Duration::from_millis(200), is_waiting).await.is_none());
    assert_eq!(flow.run(&[]).await.code, Some(0));
    let ledger = world.ledger();
    assert!(ledger.requests[1].seen.at_ms - ledger.requests[0].seen.at_ms >= 3_000.0);
}

#[tokio::test]
async fn a_changed_finished_step_is_refused_and_a_rejected_one_may_be_mended() {
    let (server, script) =
        script(json!([{ "status": 200 }, { "status": 400, "body": "why not" }, { "status": 200 }]));
    let flow = Flow::new(&server.url, &["a", "b"].map(telegram));
    let ended = flow.run(&[]).await;
    assert!(
        ended.code == Some(1)
            && ended.out == "why not\n"
            && ended.err.contains("1 of 2 steps finished"),
        "{ended:?}"
    );
    flow.write(&["changed", "b"].map(telegram));
    assert!(flow.run(&[]).await.err.contains("steps.jsonl:1: this step has changed"));
    flow.write(&["a", "mended"].map(telegram));
    assert_eq!((flow.run(&[]).await.code, script.seen().len()), (Some(0), 3));
}

#[tokio::test]
async fn a_second_process_on_the_journal_is_refused() {
    let (server, script) = script(json!([{ "fault": "stall" }]));
    let flow = Flow::new(&server.url, &[telegram("a")]);
    let _first = flow.prepare(reprise(), &[]).spawn().unwrap();
    eventually("the first sends", async || script.seen().len() == 1).await;
    assert_eq!(
        flow.run(&[]).await.err,
        "reprise: steps.jsonl.journal: is in use by another process\n"
    );
}

#[tokio::test]
async fn a_journal_in_each_format_opens_whole_wherever_it_is_torn() {
    let (server, script) = script(json!([{ "status": 200 }]));
    let flow = Flow::new(&server.url, &[]);
    fs::copy(in_repo("tests/journals/steps.jsonl"), flow.path("steps.jsonl")).unwrap();
    let read =
        |format| fs::read_to_string(in_repo(&format!("tests/journals/format-{format}.journal")));
    let samples = [1, 2].map(|format| read(format).unwrap());
    let tears = ["", "{\"int", "{\"clear\":{\"step\":3,\"why\":\"x\"}}", "\0\0\0\0}}\n"];
    for (stored, torn) in samples.iter().flat_map(|stored| tears.map(|torn| (stored, torn))) {
        fs::write(flow.path("steps.jsonl.journal"), format!("{stored}{torn}")).unwrap();
        let before = script.seen().len();
        assert_eq!(
            (flow.run(&[]).await.code, flow.run(&[]).await.code),
            (Some(0), Some(0)),
            "{torn:?}"
        );
        assert_eq!(
            script.seen()[before..].iter().map(|seen| &seen.path).collect::<Vec<_>>(),
            ["/items/9007199254740993"]
        );
    }
    for (text, message) in [
        ("my notes", "is not a reprise journal"),
        ("{\"reprise-journal\":3}\n", "needs a later reprise"),
        (&samples[0].replacen("done", "dome", 1), "is damaged at line"),
    ] {
        fs::write(flow.path("steps.jsonl.journal"), text).unwrap();
        assert!(flow.run(&[]).await.err.contains(message) && flow.journal() == text, "{message}");
    }
}

#[tokio::test]
async fn a_journal_that_cannot_be_written_stops_the_flow_before_the_next_send() {
    let (server, world) = world(json!({}));
    let flow = Flow::new(&server.url, &(0..30).map(discord).collect::<Vec<_>>());
    let ended = flow.run(&["--journal", "absent/journal"]).await;
    assert!(
        ended.code == Some(2)
            && ended.err.contains("cannot be opened for writing")
            && requests(&world) == 0,
        "{ended:?}"
    );

    // A cap on the size of files fails a write just as a full disk does.
    for blocks in [1, 2, 3, 5] {
        let mut capped = process::command("sh");
        capped.args([
            "-c",
            &format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" \"$@\""),
            BINARY,
        ]);
        let ended = run(&mut flow.prepare(capped, &["--provider", "discord"])).await;
        assert!(
            ended.code != Some(0) && ended.err.contains("the journal cannot be written"),
            "{ended:?}"
        );
        let journal = flow.journal();
        let whole = journal.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let last = whole.rev().find_map(|line| line.split_once("\"step\":")?.1.split(',').next());
        assert_eq!(delivered(&world).len().to_string(), last.unwrap_or("0"));
        // A step whose intent was not recorded was not sent, and is in no doubt.
        assert_eq!(ended.code, Some(if ended.err.contains("it took effect") { 5 } else { 3 }));
    }
    assert_eq!(flow.run(&["--provider", "discord"]).await.code, Some(0));
    assert_eq!(delivered(&world), (0..30).map(|text| text.to_string()).collect::<Vec<_>>());
}
