//! The one set of cases, through every interface that Rust has.

use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt, stream};
use http::Request;
use http_body_util::BodyExt;
use reprise_cli::case::{self, Clock};
use reprise_cli::report::Report;
use reprise_host::{Body, Client, Policy};
use reprise_tests::process::{Proxy, eventually, send_plain};
use reprise_tests::stage::{self, Plan, Stage, plans};
use reprise_tests::{SECRET, composed, in_repo};
use reqwest::redirect;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::process::Command;
use tokio::time::sleep;
use tower::Service;

use crate::support::{reprise, run};

#[test]
fn every_case_passes_in_virtual_time() {
    let mut problems = Vec::new();
    for (Plan { case, .. }, seed) in plans().iter().flat_map(|plan| [0, 1].map(|seed| (plan, seed)))
    {
        let played = stage::play(case, seed);
        let found = case.check(&played.reports, &played.seen, Clock::Virtual);
        problems.extend(found.iter().map(|problem| format!("{}: {problem}", case.name)));
        let events: Vec<_> = played.events().map(|(_, event)| event).collect();
        let outcomes = events.iter().filter(|event| event.outcome.is_some()).count();
        assert_eq!(outcomes, played.reports.len(), "{}", case.name);
        assert!(!format!("{events:?}").contains(SECRET), "{}", case.name);
    }
    problems.dedup();
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn every_case_passes_with_the_policy_linked_in() {
    for Plan { case, .. } in plans() {
        let settings = case.own_settings().native().seed(2);
        let played = case::play(case, settings, &in_repo("tests/cases")).unwrap();
        let problems = case.check(&played.reports, &played.seen, Clock::Virtual);
        assert_eq!(problems, [""; 0], "{}", case.name);
    }
}

fn plan(case: Value) -> Plan {
    let text = case.to_string();
    Plan::new(serde_json::from_str(&text).unwrap(), &text)
}

#[tokio::test]
async fn a_staged_case_names_only_loopback_and_keeps_its_profile() {
    let targets =
        json!([{ "name": "a" }, { "name": "b", "baseUrl": "https://b.example/v1", "key": "k" }]);
    let stage = plan(json!({
        "config": {
            "profiles": { "billing": { "hosts": ["a.example"] } },
            "failover": [{ "baseUrl": "https://a.example/v1", "targets": targets }],
        },
        "request": { "method": "GET", "url": "https://a.example/v1/items" },
        "replies": [{ "status": 302, "headers": { "location": "https://c.example:8443/next" } }],
    }))
    .stage();
    let [a, b, c] = &stage.servers[..] else { panic!("each origin has a server") };
    assert_eq!(stage.case.provider.as_deref(), Some("billing"));
    assert_eq!(stage.requests()[0].1.uri().to_string(), format!("{}/v1/items", a.url));
    assert!(stage.case.config.unwrap().get().contains(&format!("{}/v1", b.url)));
    assert_eq!(stage.case.replies[0].headers.0[0].1.get(), format!("\"{}/next\"", c.url));
}

#[test]
fn a_case_is_kept_off_sockets_only_by_rule() {
    let rows = [
        (json!([{ "status": 503 }, { "status": 200 }]), false),
        (json!([{ "fault": "refuse" }]), false),
        (json!([{ "status": 200, "delayMs": 20_000 }]), true),
        (json!([{ "fault": "refuse" }, { "status": 200 }]), true),
        (json!([{ "status": 302, "headers": { "location": "//b.example/" } }]), true),
    ];
    for (replies, is_virtual) in rows {
        let case = json!({ "request": { "method": "GET", "url": "https://a.example/" }, "replies": replies });
        assert_eq!(plan(case).needs_virtual_time().is_some(), is_virtual, "{replies}");
    }
    let over_sockets = plans().iter().filter(|plan| plan.needs_virtual_time().is_none()).count();
    assert!(over_sockets * 4 > plans().len() * 3, "only {over_sockets} cases reach the hosts");
}

/// Plays the cases that sockets can, with `client`. It gives no reports for a case that it skips.
///
/// Many cases have a call meet the reply to one made 100 ms before, and a crowd of them on a busy
/// machine can upset that. So a case that fails among others must pass by itself.
async fn check_over_sockets(at_once: usize, client: impl AsyncFn(&Stage) -> Option<Vec<Report>>) {
    let check = async |plan: &Plan| {
        let stage = plan.stage();
        let Stage { case, script, .. } = &stage;
        let Some(reports) = client(&stage).await else { return String::new() };
        let problems = case.check(&reports, &script.seen(), Clock::Real);
        problems.iter().map(|problem| format!("{}: {problem}\n", case.name)).collect()
    };
    let plans: Vec<_> = plans().iter().filter(|plan| plan.needs_virtual_time().is_none()).collect();
    let crowded = stream::iter(plans).map(async |plan| (plan, check(plan).await));
    let mut failed: Vec<_> = crowded.buffer_unordered(at_once).collect().await;
    failed.retain(|(_, problems)| !problems.is_empty());
    let problems: String = stream::iter(failed).then(|(plan, _)| check(plan)).collect().await;
    assert!(problems.is_empty(), "{problems}");
}

/// Making an engine would hold up the cases that share the thread.
async fn policy_of(stage: &Stage) -> Policy {
    let settings = stage.case.own_settings();
    tokio::task::spawn_blocking(|| settings.build()).await.unwrap().unwrap()
}

/// Makes each call as long after the one before as the case says, and at least `gap` after it.
async fn make_calls<F>(
    requests: Vec<(u64, Request<Body>)>,
    gap: u64,
    mut call: impl FnMut(Request<Body>) -> F,
) -> Vec<Report>
where
    F: Future<Output = Report> + Send + 'static,
{
    let (mut last_ms, mut running) = (None, Vec::new());
    for (at_ms, request) in requests {
        let pause =
            last_ms.replace(at_ms).map_or(at_ms, |last| at_ms.saturating_sub(last).max(gap));
        if pause > 0 {
            sleep(Duration::from_millis(pause)).await;
        }
        running.push(tokio::spawn(call(request)));
    }
    join_all(running).await.into_iter().map(Result::unwrap).collect()
}

/// `reprise`, with the case's settings. The file must be kept until the command has read it.
fn configured(Stage { case, .. }: &Stage) -> (Command, NamedTempFile) {
    let (mut command, file) = (reprise(), NamedTempFile::new().unwrap());
    std::fs::write(&file, case.config.as_ref().map_or("{}", |config| config.get())).unwrap();
    command
        .envs(&case.env)
        .arg("--config")
        .arg(file.path())
        .args(case.provider.iter().flat_map(|name| ["--provider", name]));
    (command, file)
}

/// The requests, each with a tag by which its events can be found, and those tags.
fn tagged(stage: &Stage) -> (Vec<(u64, Request<Body>)>, Vec<String>) {
    let mut requests = stage.requests();
    let tags = requests.iter_mut().enumerate().map(|(index, (_, request))| {
        let tag = request.headers_mut().entry("reprise-tag").or_insert(index.into());
        String::from_utf8_lossy(tag.as_bytes()).into_owned()
    });
    let tags = tags.collect();
    (requests, tags)
}

fn outcome_events<'a>(log: impl IntoIterator<Item = &'a str>) -> Vec<Value> {
    let events = log.into_iter().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    events.filter(|event| event["kind"] == "outcome").collect()
}

/// Past a socket or a component, a call that broke off has no room for its outcome, so that is
/// read from its event. One that did not break off must have said the truth in its head.
fn finally(reports: Vec<Report>, tags: &[String], events: &[Value]) -> Vec<Report> {
    let complete = |(report, tag): (Report, &String)| {
        let event = events.iter().find(|event| event["tag"] == **tag);
        let Some(event) = event.filter(|_| report.error.is_some()) else { return report };
        let text = |name: &str| event[name].as_str().map(String::from);
        Report {
            outcome: text("outcome").unwrap(),
            reason: text("reason"),
            attempts: event["attempt"].as_u64().map(|attempts| attempts as u32),
            ..report
        }
    };
    reports.into_iter().zip(tags).map(complete).collect()
}

#[tokio::test]
async fn every_case_passes_through_the_tower_layer() {
    check_over_sockets(24, async |stage| {
        let mut client = policy_of(stage).await.service();
        Some(make_calls(stage.requests(), 0, |request| client.call(request).then(Report::of)).await)
    })
    .await;
}

#[tokio::test]
async fn every_case_passes_through_the_reqwest_middleware() {
    check_over_sockets(24, async |stage| {
        let policy = policy_of(stage).await;
        let builder = reqwest::Client::builder().no_proxy();
        // A case's replies are for the policy's own requests, so no redirect is followed.
        let (client, middleware) = policy.reqwest_parts(builder, redirect::Policy::none()).unwrap();
        let client = reqwest_middleware::ClientBuilder::new(client).with(middleware).build();
        let reports = make_calls(stage.requests(), 0, |request| {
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
        });
        Some(reports.await)
    })
    .await;
}

#[tokio::test]
async fn every_case_of_one_call_passes_through_send() {
    check_over_sockets(12, async |stage| {
        stage.case.request.as_ref()?;
        let ((mut command, _config), body_file) =
            (configured(stage), NamedTempFile::new().unwrap());
        let (head, body) = stage.requests().remove(0).1.into_parts();
        let body = body.collect().await.unwrap().to_bytes();
        std::fs::write(&body_file, &body).unwrap();
        let (method, url) = (head.method.as_str(), head.uri.to_string());
        command.args(["send", "--format", "json", "-X", method, &url]);
        let headers = head.headers.iter();
        command.args(headers.map(|(name, value)| format!("-H{name}: {}", value.to_str().unwrap())));
        command.args(
            (!body.is_empty()).then(|| format!("--data-binary=@{}", body_file.path().display())),
        );

        let ended = run(&mut command).await;
        let report: Report =
            serde_json::from_str(&ended.out).unwrap_or_else(|_| panic!("{ended:?}"));
        let code = ["ok", "rejected", "", "exhausted", "deferred", "unknown"]
            .iter()
            .position(|&outcome| outcome == report.outcome);
        assert_eq!(ended.code, code.map(|code| code as i32), "{}", stage.case.name);
        Some(vec![report])
    })
    .await;
}

#[tokio::test]
async fn every_case_passes_through_the_proxy() {
    check_over_sockets(12, async |stage| {
        let (command, _config) = configured(stage);
        let servers = stage.servers.iter();
        let upstreams: Vec<_> =
            servers.map(|server| format!("p{}={}", server.address().port(), server.url)).collect();
        let mut flags = vec!["--format", "json", "--token", "the-proxy-token"];
        flags.extend(upstreams[1..].iter().flat_map(|upstream| ["--upstream", upstream]));
        let (proxy, client) = (Proxy::start(command, &upstreams[0], &flags).await, Client::new());

        let (requests, tags) = tagged(stage);
        // Requests on different connections have no order but that of their arrival.
        let reports = make_calls(requests, 150, |mut request| {
            let (port, rest) = (request.uri().port_u16(), request.uri().path_and_query());
            let url = format!("{}/p{}{}", proxy.url, port.unwrap(), rest.unwrap());
            *request.uri_mut() = url.parse().unwrap();
            request.headers_mut().insert("reprise-token", "the-proxy-token".parse().unwrap());
            send_plain(&client, request)
        })
        .await;
        let events = || outcome_events(proxy.log().iter().map(String::as_str));
        eventually("each call is logged", async || events().len() == tags.len()).await;
        assert!(!proxy.log().concat().contains(SECRET), "{}", stage.case.name);
        Some(finally(reports, &tags, &events()))
    })
    .await;
}

#[tokio::test]
async fn every_case_passes_through_the_middleware() {
    composed::run(reprise(), &[], &[]).await;
    check_over_sockets(12, async |stage @ Stage { case, .. }| {
        let mut variables: Vec<_> =
            case.env.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        variables.push(("REPRISE_LOG", "1"));
        variables.extend(case.provider.as_deref().map(|name| ("REPRISE_PROVIDER", name)));
        variables.extend(case.config.as_ref().map(|config| ("REPRISE_CONFIG_JSON", config.get())));
        let (requests, tags) = tagged(stage);
        let calls = requests.into_iter().map(|(at_ms, request)| composed::call(at_ms, request));
        let ran = composed::run(reprise(), &variables, &join_all(calls).await).await;
        assert!(!ran.log.contains(SECRET), "{}", case.name);
        let reports = ran.results.into_iter().map(|result| result.report).collect();
        Some(finally(reports, &tags, &outcome_events(ran.log.lines())))
    })
    .await;
}
