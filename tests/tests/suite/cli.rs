//! `send`, `config` and `explain`, as a user types them.

use std::convert::Infallible;
use std::fs;
use std::process::Stdio;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream;
use http::Response;
use http_body::Frame;
use http_body_util::StreamBody;
use reprise_host::Body;
use reprise_tests::process::{self, eventually, signal};
use reprise_tests::socket::{Server, handler};
use reprise_tests::{SECRET, in_repo};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{BINARY, Ended, reprise, run, script, telegram_url};

#[tokio::test]
async fn send_means_by_its_flags_what_curl_does() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("lines.txt"), "a=1\r\nb\n").unwrap();
    fs::write(folder.path().join("headers.txt"), "X-One: 1\r\nX-Two: 2\r\n").unwrap();
    let commands: [&[&str]; 11] = [
        &[],
        &["-X", "DELETE", "-H", "X-Empty;", "-H", "@headers.txt"],
        &["-d", "x=1", "--data-binary", "@lines.txt", "-d", "@lines.txt", "--data-raw", "@me"],
        &["--json", "{\"a\":", "--json", "1}"],
        &["-X", "PUT", "-d", "-1", "-H", "Content-Type: text/plain"],
        &["-d", "x", "-H", "Content-Type:"],
        &["-F", "text=a b", "-F", "note=<lines.txt", "-F", "file=@lines.txt"],
        &["-F", "file=@lines.txt;type=image/png;filename=cat.png"],
        &["-F", r#"a="b;c \"d\" \\""#, "-F", "p={}; type=application/json; filename=p"],
        &["--form-string", "text=<b>@a;type=b", "-F", "file=@lines.txt; type=image/png"],
        &["-F", "a=b", "-H", "Content-Type: multipart/form-data"],
    ];
    for flags in commands {
        let (server, script) = script(json!([{ "status": 200, "body": "done" }]));
        let url = server.url.replace("//", "//user:p%40ss@") + "/path?q=1";
        let ours = run(reprise().current_dir(&folder).arg("send").args(flags).arg(&url)).await;
        assert_eq!((ours.code, &*ours.out, &*ours.err), (Some(0), "done", ""), "{flags:?}");
        run(process::command(process::tool(&["curl"])).current_dir(&folder).args(flags).arg(&url))
            .await;

        let [ours, curls] = [0, 1].map(|index| {
            let seen = &script.seen()[index];
            let header =
                |name| seen.headers.get(name).map_or("(none)", |value| value.to_str().unwrap());
            let (kind, boundary) = header("content-type")
                .split_once("; boundary=")
                .unwrap_or((header("content-type"), "\0"));
            let body = String::from_utf8_lossy(&seen.body).replace(boundary, "BOUNDARY");
            format!(
                "{} {} {kind} {:?} {body}",
                seen.method,
                seen.path,
                ["authorization", "x-empty", "x-one", "x-two"].map(header)
            )
        });
        assert_eq!(ours, curls);
    }
}

#[tokio::test]
async fn a_bad_config_url_or_flag_gets_one_message_and_nothing_is_sent() {
    let (folder, (server, script)) = (TempDir::new().unwrap(), script(json!([{ "status": 200 }])));
    let url = telegram_url(&server.url, "getMe");
    fs::write(folder.path().join("typo.json5"), "{channels:{telegram:{retry:{atempts:2}}}}")
        .unwrap();
    fs::write(folder.path().join("broken.json5"), format!("{{token:'{SECRET}'\n{SECRET}}}"))
        .unwrap();
    fs::write(folder.path().join("wide.json5"), b"\xff\xfe{\0}\0").unwrap();
    fs::write(folder.path().join("flat.json"), json!({ "request": url }).to_string()).unwrap();
    let endless = json!({
        "config": { "providers": { "http": { "retry": { "maxWaitMs": null } } } },
        "request": { "method": "GET", "path": "/" },
        "replies": [{ "status": 429, "headers": { "retry-after": "1e30" } }],
    });
    fs::write(folder.path().join("endless.json"), endless.to_string()).unwrap();
    let cases: [(&[&str], &str); 20] = [
        (
            &["send", "--config", "typo.json5", &url],
            "typo.json5: channels.telegram.retry.atempts is not a setting; the settings are attempts,",
        ),
        (
            &["send", "--config", "broken.json5", &url],
            "broken.json5: is not valid JSON5 at line 2, column 1",
        ),
        (
            &["send", "--config", "wide.json5", &url],
            "wide.json5: cannot be read: it is not UTF-8 text",
        ),
        (&["send", "--config", "absent.json5", &url], "absent.json5: no such file"),
        (
            &["send", "--provider", "telegraph", &url],
            "the provider must be one of anthropic, azure",
        ),
        (&["send", &url.replace("http://", "")], "the URL must start with http:// or https://"),
        (&["send", &url.replace("http", "ftp")], "the URL must start with http:// or https://"),
        (&["send", &url, &url], "unexpected argument '(not shown)'"),
        (&[&url], "unrecognized subcommand '(not shown)'"),
        (&["send", "--retries", "3", &url], "unexpected argument '--retries'"),
        (
            &["send", "-H", &format!("Authorization Bearer {SECRET}"), &url],
            "a header must look like 'Name: value'",
        ),
        (&["send", "-d", "@absent.txt", &url], "cannot read absent.txt"),
        (&["send", "-F", &format!("text=@you {SECRET}"), &url], "use --form-string"),
        (&["explain", "flat.json"], "invalid type: a string, expected an object"),
        (&["explain", "typo.json5"], "is not plain JSON"),
        (&["explain", "endless.json"], "still waiting after three years"),
        (&["send", "-d", "a", "-F", "b=c", &url], "cannot be used with"),
        (&["run", "typo.json5"], "typo.json5 is not a WebAssembly component"),
        (
            &["proxy", "--upstream", &format!("http://user:{SECRET}@localhost")],
            "must have no user, password or query",
        ),
        (
            &[
                "proxy",
                "--upstream",
                &server.url,
                "--redis",
                &format!("memcache://:{SECRET}@localhost"),
            ],
            "the Redis URL must look like",
        ),
    ];
    for (arguments, message) in cases {
        let ended = run(reprise().current_dir(&folder).args(arguments)).await;
        assert!(
            ended.code == Some(2) && ended.out.is_empty() && ended.err.contains(message),
            "{message}: {ended:?}"
        );
    }
    assert!(script.seen().is_empty());
}

#[tokio::test]
async fn config_shows_each_layer_winning_over_the_one_before() {
    let folder = TempDir::new().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write(
        "openclaw.json",
        &format!(
            "\u{feff}// saved on Windows\r\n{{token: '{SECRET}', channels: {{$include: './channels.json5'}},\r\n}}\r\n"
        ),
    );
    write("channels.json5", "{telegram: {retry: {attempts: 5, jitter: 0.3}}}");
    write(
        "own.json5",
        "{channels: {telegram: {retry: {attempts: 6}}}, providers: {openai: {retry: {maxWaitMs: 1}}}}",
    );
    let variables = [
        ("OPENCLAW_CONFIG_PATH", "openclaw.json"),
        ("REPRISE_CONFIG", "own.json5"),
        ("OPENCLAW_SDK_RETRY_MAX_WAIT_SECONDS", "2.5"),
    ];
    let ended =
        run(reprise().current_dir(&folder).envs(variables).args(["config", "--format", "json"]))
            .await;
    let shown: Value = serde_json::from_str(&ended.out).unwrap();
    assert_eq!(shown["telegram"]["minDelayMs"], json!({ "value": 400, "source": "default" }));
    assert!(shown["telegram"]["jitter"]["source"].as_str().unwrap().ends_with("/channels.json5"));
    assert_eq!(shown["telegram"]["attempts"], json!({ "value": 6, "source": "own.json5" }));
    assert_eq!(
        shown["openai"]["maxWaitMs"],
        json!({ "value": 2500, "source": "OPENCLAW_SDK_RETRY_MAX_WAIT_SECONDS" })
    );
}

#[tokio::test]
async fn an_include_cannot_leave_the_folder_by_a_link() {
    let (folder, outside) = (TempDir::new().unwrap(), tempfile::NamedTempFile::new().unwrap());
    fs::write(folder.path().join("own.json5"), "{$include: 'link.json5'}").unwrap();
    std::os::unix::fs::symlink(outside.path(), folder.path().join("link.json5")).unwrap();
    let ended = run(reprise().current_dir(&folder).args(["config", "--config", "own.json5"])).await;
    assert_eq!(ended.err, "reprise: own.json5: an $include leads outside the config's folder\n");
}

#[tokio::test]
async fn on_a_terminal_a_wait_shows_its_reason_and_counts_down() {
    let (server, _) = script(
        json!([{ "status": 429, "headers": { "retry-after": "2" } }, { "status": 200, "body": "done" }]),
    );
    reprise();
    let mut terminal = process::command("script");
    terminal.env("TERM", "xterm").args([
        "-qec",
        &format!("stty cols 120 rows 24; {BINARY} send {}", server.url),
        "/dev/null",
    ]);
    let screen = run(&mut terminal).await.out;
    let countdown: std::collections::HashSet<_> =
        screen.split("throttled: next attempt in ").skip(1).map(|rest| &rest[..3]).collect();
    assert!(
        countdown.len() > 1
            && screen.contains("asked for by Retry-After")
            && screen.ends_with("done"),
        "{screen:?}"
    );
}

#[tokio::test]
async fn an_interrupted_send_says_that_it_may_have_arrived() {
    let (server, script) = script(json!([{ "fault": "stall" }]));
    let child = reprise()
        .args(["send", "-d", "chat_id=1", &telegram_url(&server.url, "sendMessage")])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    eventually("it arrives", async || script.seen().len() == 1).await;
    signal(&child, "INT").await;
    let ended = Ended::from(child.wait_with_output().await.unwrap());
    assert!(
        ended.code == Some(5) && ended.err.contains("check before sending it again"),
        "{ended:?}"
    );
}

#[tokio::test]
async fn half_a_response_is_not_passed_off_as_all_of_it() {
    let (server, _) =
        script(json!([{ "status": 200, "chunks": [{ "body": "half" }], "fault": "reset" }]));
    let ended = run(reprise().args(["send", "-d", "a", &server.url])).await;
    assert!(
        ended.code == Some(5)
            && ended.out == "half"
            && ended.err.contains("the response is not whole"),
        "{ended:?}"
    );
}

/// A server whose replies say `text` again and again.
pub fn endless(text: impl Into<Bytes>, pause: Duration) -> Server {
    let text = text.into();
    Server::start(handler(move |_| {
        let frames =
            stream::unfold((text.clone(), Duration::ZERO), move |(text, wait)| async move {
                tokio::time::sleep(wait).await;
                Some((Ok::<_, Infallible>(Frame::data(text.clone())), (text, pause)))
            });
        async { Ok(Response::new(Body::new(StreamBody::new(frames)))) }
    }))
}

#[tokio::test]
async fn a_reply_that_never_ends_is_kept_only_up_to_a_limit() {
    let server = endless(vec![b'x'; 4 << 20], Duration::ZERO);
    let ended = run(reprise().args(["send", "--format", "json", "-d", "a", &server.url])).await;
    let (start, end) = (&ended.out[..40], &ended.out[ended.out.len() - 80..]);
    assert!(ended.code == Some(5) && start.contains("unknown"), "{start}");
    assert!(end.contains("larger than 64 MiB") && ended.out.len() < 65 << 20, "{end}");
}

#[tokio::test]
async fn a_reply_that_is_not_text_keeps_its_bytes_in_json() {
    let server = Server::start(handler(|_| async { Ok(Response::new(vec![0xff, 0].into())) }));
    let ended = run(reprise().args(["send", "--format", "json", &server.url])).await;
    assert_eq!(serde_json::from_str::<Value>(&ended.out).unwrap()["bodyBase64"], "/wA=");
}

#[tokio::test]
async fn too_many_headers_get_a_message() {
    let (file, server) = (tempfile::NamedTempFile::new().unwrap(), Server::dead());
    fs::write(&file, (0..25_000).map(|n| format!("x-{n}: 1\n")).collect::<String>()).unwrap();
    let headers = format!("@{}", file.path().display());
    let ended = run(reprise().args(["send", "-H", &headers, &server.url])).await;
    assert!(ended.code == Some(2) && ended.err.contains("at most 10000 headers"), "{ended:?}");
}

#[tokio::test]
async fn every_command_has_examples() {
    for command in ["", "send", "run", "config", "proxy", "flow", "batch", "keys", "explain"] {
        let help = run(reprise().args(command.split_terminator(' ')).arg("--help")).await.out;
        assert!(help.contains(&format!("Examples:\n  reprise {command}")), "{help}");
    }
}

#[tokio::test]
async fn explain_plays_a_case_under_the_users_settings_and_checks_it() {
    let folder = TempDir::new().unwrap();
    let case = json!({
        "provider": "telegram",
        "config": { "channels": { "telegram": { "retry": { "jitter": 0 } } } },
        "request": { "method": "POST", "path": format!("/bot1:{SECRET}/sendMessage"), "json": { "chat_id": 1 } },
        "replies": [{ "status": 503 }, { "status": 429, "headers": { "retry-after": 3600 } }],
        "expect": { "outcome": "deferred" },
    });
    fs::write(folder.path().join("case.json"), format!("\u{feff}{case:#}").replace('\n', "\r\n"))
        .unwrap();
    let ended = run(reprise().current_dir(&folder).args(["explain", "case.json"])).await;
    let timeline = "case 1
     0.000 s  -> request, which gets 503
     0.000 s     attempt 1 unavailable (503), not processed; retry in 400 ms (backoff) [rule telegram.turned-away]
     0.400 s  -> request, which gets 429
     0.400 s     deferred after 2 attempts: throttled (429). Come back in 3600 s (asked for by Retry-After) [rule base.throttled]

1 passed, 0 failed
";
    assert_eq!((ended.code, &*ended.out), (Some(0), timeline));

    fs::write(
        folder.path().join("own.json5"),
        "{channels: {telegram: {retry: {maxWaitMs: null}}}}",
    )
    .unwrap();
    let ended = run(reprise()
        .current_dir(&folder)
        .env("REPRISE_CONFIG", "own.json5")
        .args(["explain", "case.json"]))
    .await;
    assert!(
        ended.code == Some(1)
            && ended.out.contains("3600.400 s")
            && ended.out.contains(r#"expected "deferred", got "exhausted""#),
        "{ended:?}"
    );
    assert_eq!(
        run(reprise().arg("explain").arg(in_repo("tests/cases/many.json"))).await.code,
        Some(0)
    );
}

/// The other tests are only as good as the checks behind `expect`.
#[tokio::test]
async fn every_expectation_can_fail() {
    let wrong = json!({
        "outcome": "unknown", "reason": "reset", "attempts": 9, "status": 201, "headers": { "a": "b" }, "bodyContains": "x", "waitMs": [1, 2],
        "requests": 9, "gapsMs": [[0, 1]], "sent": [{ "a": 1 }], "lastSent": { "text": null }, "lastHeaders": { "a": "b" },
        "oneEnforcedNonce": true, "sameBody": false,
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    let request = json!({ "method": "PUT", "path": "/", "json": { "text": "hi" } });
    fs::write(&file, json!({ "request": request, "replies": [{ "status": 500 }, { "status": 200 }], "expect": wrong }).to_string()).unwrap();
    let ended = run(reprise().arg("explain").arg(file.path())).await;
    assert_eq!(
        ended.out.matches("FAILED").count(),
        wrong.as_object().unwrap().len(),
        "{}",
        ended.out
    );
}
