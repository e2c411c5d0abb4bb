//! The manual says what the product does. Its Rust snippets stand here too, so that they run.

use std::fs;

use reprise_tests::in_repo;
use serde_json::json;

use crate::support::{reprise, run, script};

fn page(path: &str) -> String {
    fs::read_to_string(in_repo(path)).unwrap()
}

/// The page's fenced blocks in one language.
fn blocks(path: &str, language: &str) -> Vec<String> {
    let (text, opening) = (page(path), format!("```{language}\n"));
    let blocks = text.split(&opening).skip(1).map(|rest| rest.split_once("```").unwrap().0.into());
    blocks.collect()
}

#[test]
fn every_rust_snippet_stands_in_this_file() {
    let unindented = |text: &str| text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let source = unindented(include_str!("manual.rs"));
    let pages =
        ["docs", "docs/guides"].into_iter().flat_map(|at| fs::read_dir(in_repo(at)).unwrap());
    let pages = pages.map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
    let snippets: Vec<_> = pages
        .chain([in_repo("README.md")])
        .flat_map(|path| blocks(path.to_str().unwrap(), "rust"))
        .collect();
    assert!(!snippets.is_empty());
    for snippet in snippets {
        assert!(source.contains(&unindented(&snippet)), "no test runs:\n{snippet}");
    }
}

#[tokio::test]
async fn the_reqwest_snippet_runs() -> anyhow::Result<()> {
    let (server, _) = script(json!([{ "status": 201 }]));
    let url = &server.url;

    let client = reprise_host::Policy::new()?.reqwest(reqwest::Client::builder())?.build();
    let response = client.post(url).body("one order").send().await?;

    assert_eq!(response.status(), 201);
    Ok(())
}

#[tokio::test]
async fn the_tower_snippet_runs() -> anyhow::Result<()> {
    let (server, script) = script(json!([{ "fault": "reset" }]));
    let url = &server.url;

    use reprise_host::{Body, Client, Outcome, Policy};
    use tower::{ServiceBuilder, ServiceExt};

    let policy = Policy::builder().retry("attempts", 5).build()?;
    let service = ServiceBuilder::new().layer(policy).service(Client::new());
    match service.oneshot(http::Request::post(url).body(Body::from("one order"))?).await {
        Ok(response) => println!("{:?}", response.headers().get("reprise-outcome")),
        Err(error) if error.outcome() == Outcome::Unknown => println!("check before resending"),
        Err(error) => return Err(error.into()),
    }

    assert_eq!(script.seen().len(), 1);
    Ok(())
}

#[tokio::test]
async fn the_signing_snippet_signs_each_attempt_afresh() -> anyhow::Result<()> {
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

    use http::Request;
    use reprise_host::{Body, Client, Policy};
    use tower::{ServiceBuilder, ServiceExt};

    fn signature() -> http::HeaderValue {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        COUNT.fetch_add(1, SeqCst).into()
    }
    let (server, script) = script(json!([{ "status": 503 }, { "status": 200 }]));
    let policy = Policy::new()?;

    let sign = |mut request: Request<Body>| {
        request.headers_mut().append("x-signature", signature());
        request
    };
    let service = ServiceBuilder::new().layer(policy).map_request(sign).service(Client::new());

    service.oneshot(crate::support::get(&server.url)).await?;
    let seen = script.seen();
    let signatures = seen.iter().flat_map(|seen| seen.headers.get_all("x-signature"));
    assert_eq!(signatures.collect::<Vec<_>>(), ["0", "1"]);
    Ok(())
}

#[tokio::test]
async fn the_stream_snippet_sees_a_stream_that_is_cut() -> anyhow::Result<()> {
    use http_body_util::BodyExt;
    use tower::ServiceExt;

    let (server, _) = script(json!([crate::streams::events(&[(0, crate::host::CHUNKS[0])])]));
    let request = crate::support::completion(&format!("{}/v1", server.url), "m", "hi", true);
    let response = reprise_host::Policy::new()?.service().oneshot(request).await?;
    let mut printed = String::new();
    macro_rules! println(($($text:tt)*) => (printed += &format!($($text)*)));

    if let Err(error) = response.into_body().collect().await {
        let end = reprise_host::Error::find(&*error).map(|end| (end.outcome(), end.reason()));
        println!("the stream failed: {end:?}");
    }

    assert_eq!(printed, "the stream failed: Some((Exhausted, Truncated))");
    Ok(())
}

#[tokio::test]
async fn the_guest_snippet_runs() -> anyhow::Result<()> {
    use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

    struct State {
        http: WasiHttpCtx,
        table: wasmtime::component::ResourceTable,
        hooks: reprise_host::WasiHooks,
    }

    impl WasiHttpView for State {
        fn http(&mut self) -> WasiHttpCtxView<'_> {
            WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut self.hooks }
        }
    }

    let hooks = reprise_host::Policy::new()?.wasi_hooks();
    let mut state = State { http: WasiHttpCtx::new(), table: Default::default(), hooks };

    let (server, _) = script(json!([{ "status": 404 }]));
    let request = http::Request::get(&server.url).body(Default::default())?;
    let sending = state.http().hooks.send_request(request, None, Box::new(async { Ok(()) }));
    let (response, _) = Box::into_pin(sending).await?;
    assert_eq!(response.headers()["reprise-outcome"], "rejected");
    Ok(())
}

#[tokio::test]
async fn explain_prints_what_its_page_shows() {
    let (cases, timelines) = (blocks("docs/cases.md", "json"), blocks("docs/cases.md", "text"));
    assert_eq!(cases.len(), timelines.len());
    for (case, timeline) in cases.iter().zip(timelines) {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, case).unwrap();
        let ended = run(reprise().arg("explain").arg(file.path())).await;
        assert_eq!((ended.code, ended.out), (Some(0), timeline));
    }
}

#[test]
fn every_reason_is_explained() {
    let (wit, explained) = (page("wit/policy.wit"), page("docs/outcomes.md"));
    let cases = wit.split_once("enum reason {").unwrap().1.split_once('}').unwrap().0;
    let lines = cases.lines().filter(|line| !line.contains("//"));
    for reason in lines.flat_map(str::split_whitespace).map(|name| name.trim_end_matches(',')) {
        assert!(explained.contains(&format!("`{reason}`")), "{reason} is not explained");
    }
}
