//! The one set of cases, through every interface that Rust has.

use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt, stream};
use http::Request;
use http_body_util::BodyExt;
use reprise_cli::case::{self, Case, Clock, Happening};
use reprise_cli::report::Report;
use reprise_host::{Body, Client};
use reprise_tests::process::{Proxy, send_plain};
use reprise_tests::socket::Server;
use reprise_tests::{SECRET, cases, composed, in_repo};
use tempfile::NamedTempFile;
use tokio::process::Command;
use tokio::time::{Instant, sleep_until};
use tower::Service;

use crate::support::{reprise, run};

#[test]
fn every_case_passes_in_virtual_time() {
    for case in cases() {
        for seed in 0..3 {
            let played =
                case::play(&case, case.own_settings().seed(seed), &in_repo("tests/cases")).unwrap();
            assert_eq!(
                case.check(&played.reports, &played.seen, Clock::Virtual),
                [""; 0],
                "{}",
                case.name
            );
            let events = played.timeline.iter().filter_map(|entry| match &entry.what {
                Happening::Event(event) => Some(event),
                Happening::Request(_) => None,
            });
            let events: Vec<_> = events.collect();
            assert_eq!(
                events.iter().filter(|event| event.outcome.is_some()).count(),
                played.reports.len(),
                "{}",
                case.name
            );
            assert!(!format!("{events:?}").contains(SECRET), "{}", case.name);
        }
    }
}

/// Plays each of `cases` over sockets with `client`, which is given the server's URL.
async fn check_over_sockets(
    cases: Vec<Case>,
    at_once: usize,
    client: impl AsyncFn(&Case, &str) -> Vec<Report>,
) {
    let checks = stream::iter(&cases).map(async |case| {
        let (server, script) = Server::script(&case.replies);
        let reports = client(case, &server.url).await;
        let problems = case.check(&reports, &script.seen(), Clock::Real);
        problems.iter().map(|problem| format!("{}: {problem}\n", case.name)).collect::<String>()
    });
    let problems: String = checks.buffer_unordered(at_once).collect().await;
    assert!(problems.is_empty(), "{problems}");
}

fn requests(case: &Case, base: &str) -> Vec<(u64, Request<Body>)> {
    let build =
        |call: case::Call| (call.at_ms, call.request.build(base, &in_repo("tests/cases")).unwrap());
    case.all_calls().into_iter().map(build).collect()
}

/// Makes each call at its time, and no sooner than `gap` after the one before.
async fn make_calls<F>(
    case: &Case,
    base: &str,
    gap: u64,
    mut call: impl FnMut(Request<Body>) -> F,
) -> Vec<Report>
where
    F: Future<Output = Report> + Send + 'static,
{
    let (started, mut running) = (Instant::now(), Vec::new());
    for (at_ms, request) in requests(case, base) {
        sleep_until(started + Duration::from_millis(at_ms)).await;
        running.push(tokio::spawn(call(request)));
        tokio::time::sleep(Duration::from_millis(gap)).await;
    }
    join_all(running).await.into_iter().map(Result::unwrap).collect()
}

/// `reprise`, with the case's settings. The file must be kept until the command has read it.
fn configured(case: &Case) -> (Command, NamedTempFile) {
    let (mut command, file) = (reprise(), NamedTempFile::new().unwrap());
    std::fs::write(&file, case.config.as_ref().map_or("{}", |config| config.get())).unwrap();
    command
        .envs(&case.env)
        .arg("--config")
        .arg(file.path())
        .args(case.provider.iter().flat_map(|name| ["--provider", name]));
    (command, file)
}

#[tokio::test]
async fn every_case_passes_through_the_tower_layer() {
    check_over_sockets(cases(), 24, async |case, base| {
        let mut client = case.own_settings().build().unwrap().service();
        make_calls(case, base, 0, |request| client.call(request).then(Report::of)).await
    })
    .await;
}

#[tokio::test]
async fn every_case_passes_through_the_reqwest_middleware() {
    check_over_sockets(cases(), 24, async |case, base| {
        let client = case
            .own_settings()
            .build()
            .unwrap()
            .reqwest(reqwest::Client::builder().no_proxy())
            .unwrap()
            .build();
        make_calls(case, base, 0, |request| {
            let (client, request) =
                (client.clone(), request.map(reqwest::Body::wrap).try_into().unwrap());
            async move {
                let result = client.execute(request).await.map_err(|error| {
                    assert!(!format!("{error:?}").contains(SECRET));
                    let reqwest_middleware::Error::Middleware(error) = error else {
                        panic!("{error}")
                    };
                    error.downcast().unwrap()
                });
                Report::of(result.map(|response| http::Response::from(response).map(Body::new)))
                    .await
            }
        })
        .await
    })
    .await;
}

#[tokio::test]
async fn every_case_of_one_call_passes_through_send() {
    let singles = cases().into_iter().filter(|case| case.request.is_some()).collect();
    check_over_sockets(singles, 8, async |case, base| {
        let ((mut command, _config), body_file) = (configured(case), NamedTempFile::new().unwrap());
        let (head, body) = requests(case, base).remove(0).1.into_parts();
        let body = body.collect().await.unwrap().to_bytes();
        std::fs::write(&body_file, &body).unwrap();
        command.args([
            "send",
            "--format",
            "json",
            "-X",
            head.method.as_str(),
            &head.uri.to_string(),
        ]);
        command.args(
            head.headers
                .iter()
                .map(|(name, value)| format!("-H{name}: {}", value.to_str().unwrap())),
        );
        command.args(
            (!body.is_empty()).then(|| format!("--data-binary=@{}", body_file.path().display())),
        );

        let ended = run(&mut command).await;
        let report: Report =
            serde_json::from_str(&ended.out).unwrap_or_else(|_| panic!("{ended:?}"));
        let code = ["ok", "rejected", "", "exhausted", "deferred", "unknown"]
            .iter()
            .position(|&outcome| outcome == report.outcome);
        assert_eq!(ended.code, code.map(|code| code as i32), "{}", case.name);
        vec![report]
    })
    .await;
}

#[tokio::test]
async fn every_case_passes_through_the_proxy() {
    check_over_sockets(cases(), 8, async |case, base| {
        let (command, _config) = configured(case);
        let (proxy, client) =
            (Proxy::start(command, base, &["--format", "json"]).await, Client::new());
        // Requests on different connections have no order but that of their arrival.
        let reports =
            make_calls(case, &proxy.url, 150, |request| send_plain(&client, request)).await;
        assert!(!proxy.log().concat().contains(SECRET), "{}", case.name);
        reports
    })
    .await;
}

#[tokio::test]
async fn every_case_passes_through_the_middleware() {
    composed::run(reprise(), &[], &[]).await;
    check_over_sockets(cases(), 8, async |case, base| {
        let mut variables: Vec<_> =
            case.env.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        variables.push(("REPRISE_LOG", "1"));
        variables.extend(case.provider.as_deref().map(|name| ("REPRISE_PROVIDER", name)));
        variables.extend(case.config.as_ref().map(|config| ("REPRISE_CONFIG_JSON", config.get())));
        let calls = join_all(
            requests(case, base).into_iter().map(|(at_ms, request)| composed::call(at_ms, request)),
        )
        .await;
        let ran = composed::run(reprise(), &variables, &calls).await;
        assert!(!ran.log.contains(SECRET), "{}", case.name);

        // An `error-code` has no room for the outcome, so that is read from the last event.
        let last: serde_json::Value =
            serde_json::from_str(ran.log.lines().last().unwrap()).unwrap();
        let text = |name: &str| last[name].as_str().map(String::from);
        let complete = |report: Report| match report.status {
            Some(_) => report,
            None => Report { outcome: text("outcome").unwrap(), reason: text("reason"), ..report },
        };
        ran.results.into_iter().map(|result| complete(result.report)).collect()
    })
    .await;
}
