//! Several upstreams, and who may spend the keys that the proxy holds.

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http::Request;
use reprise_cli::case::Script;
use reprise_host::Client;
use reprise_tests::SECRET;
use reprise_tests::process::{Proxy, send_plain};
use reprise_tests::socket::Server;
use serde_json::json;
use tempfile::NamedTempFile;

use super::{limited, watched};
use crate::support::{flood, get, reprise, script, send_message, world};

#[tokio::test]
async fn each_upstream_is_served_under_its_name() {
    let [(a, at_a), (b, at_b)] = [200, 201].map(|status| script(json!([{ "status": status }])));
    let proxy = watched(&format!("a={}", a.url), &["--upstream", &format!("b={}/v1", b.url)]).await;
    for (path, status) in [("/a/x", 200), ("/b/y", 201), ("/c/z", 404), ("/", 404)] {
        let report = send_plain(&Client::new(), get(&format!("{}{path}", proxy.url))).await;
        assert_eq!(report.status, Some(status), "{path}");
    }
    let paths =
        |script: Script| script.seen().into_iter().map(|seen| seen.path).collect::<Vec<_>>();
    assert_eq!([paths(at_a), paths(at_b)], [["/x"], ["/v1/y"]]);
}

#[tokio::test]
async fn one_upstreams_backlog_leaves_room_for_another() {
    let ((held, _), (free, _)) = (world(json!({ "refusals": [flood("1", 50)] })), world(json!({})));
    let flags = ["--upstream", &format!("free={}", free.url)];
    let proxy = Proxy::start(limited("-n 200"), &format!("held={}", held.url), &flags).await;
    let (client, base) = (Client::new(), format!("{}/held", proxy.url));
    let backlog = (0..100).map(|_| tokio::spawn(send_plain(&client, send_message(&base, 1, "hi"))));
    let refused = backlog.collect::<FuturesUnordered<_>>().take(60).collect::<Vec<_>>().await;
    for report in refused.into_iter().map(Result::unwrap) {
        assert_eq!((&*report.outcome, report.reason.as_deref()), ("deferred", Some("queue-full")));
    }
    let other = send_message(&format!("{}/free", proxy.url), 1, "hi");
    assert_eq!(send_plain(&client, other).await.outcome, "ok");
}

/// A proxy that holds two keys for a server, and fails over from the caller's own to them.
struct Keyed {
    proxy: Proxy,
    script: Script,
    _kept: (Server, NamedTempFile),
}

impl Keyed {
    async fn start(targets: serde_json::Value, flags: &[&str]) -> Self {
        let (server, script) = script(json!([{ "status": 401 }]));
        let group =
            json!({ "baseUrl": format!("{}/v1", server.url), "model": "m", "targets": targets });
        let (mut command, config) = (reprise(), NamedTempFile::new().unwrap());
        std::fs::write(&config, json!({ "failover": [group] }).to_string()).unwrap();
        command.env("ONE", format!("{SECRET}-1")).env("TWO", format!("{SECRET}-2"));
        command.arg("--config").arg(config.path());
        Self {
            proxy: Proxy::start(command, &server.url, flags).await,
            script,
            _kept: (server, config),
        }
    }

    /// Asks for a completion, and returns all that the server was shown for it.
    async fn shown(&self, model: &str, headers: &[(&str, &str)]) -> String {
        let request = Request::post(format!("{}/v1/chat/completions", self.proxy.url));
        let request =
            headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let body = json!({ "model": model, "messages": [{ "role": "user", "content": "hi" }] });
        let before = self.script.seen().len();
        let report =
            send_plain(&Client::new(), request.body(body.to_string().into()).unwrap()).await;
        assert!(!format!("{report:?}{:?}", self.proxy.log()).contains(SECRET));
        format!("{:?}", &self.script.seen()[before..])
    }
}

fn targets() -> [serde_json::Value; 2] {
    let [one, two] = ["ONE", "TWO"].map(|name| json!({ "name": name, "keyEnv": name }));
    [json!([one, two]), json!([{ "name": "own" }, one])]
}

#[tokio::test]
async fn a_caller_with_no_key_cannot_spend_the_configured_ones() {
    let strangers: [&[(&str, &str)]; 7] = [
        &[],
        // A web page can send this much to any address, with no preflight.
        &[("origin", "https://page.example"), ("content-type", "text/plain")],
        &[("authorization", "Bearer a-guess")],
        &[("authorization", "Bearer ")],
        &[("x-api-key", "")],
        &[("reprise-token", "")],
        &[("reprise-token", "the-toke")],
    ];
    for targets in targets() {
        for flags in [&[][..], &["--token", ""], &["--token", "the-token"]] {
            let keyed = Keyed::start(targets.clone(), flags).await;
            for headers in strangers {
                assert!(!keyed.shown("m", headers).await.contains(SECRET), "{flags:?} {headers:?}");
            }
        }
    }
}

#[tokio::test]
async fn a_groups_key_or_the_token_spends_them_and_the_token_goes_no_further() {
    let key = format!("Bearer {SECRET}-1");
    let [targets, _] = targets();
    for header in [
        ("authorization", &*key),
        ("authorization", "Bearer the-token"),
        ("reprise-token", "the-token"),
    ] {
        let keyed = Keyed::start(targets.clone(), &["--token", "the-token"]).await;
        let shown = keyed.shown("m", &[header]).await;
        assert!(shown.contains(&format!("{SECRET}-2")) && !shown.contains("the-token"), "{shown}");
        let shown = keyed.shown("in-no-group", &[header]).await;
        assert!(!shown.contains(&format!("{SECRET}-2")) && !shown.contains("the-token"), "{shown}");
    }
}
