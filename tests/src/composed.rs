//! A plain WASI 0.3 app with the committed middleware plugged in front of it.

use std::path::Path;
use std::process::Stdio;
use std::sync::LazyLock;

use http::{Request, Response};
use http_body_util::BodyExt;
use reprise_cli::report::Report;
use reprise_host::Body;
use serde_json::{Map, Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use wac_graph::types::Package;
use wac_graph::{CompositionGraph, EncodeOptions};

use crate::in_repo;
use crate::process::from_headers;
use crate::score::Timed;

/// The composition, made as `wac plug` makes it.
pub fn path() -> &'static Path {
    static PATH: LazyLock<std::path::PathBuf> = LazyLock::new(|| {
        let mut graph = CompositionGraph::new();
        let mut load = |name, path| {
            let package = Package::from_file(name, None, in_repo(path), graph.types_mut())
                .expect("it is a component");
            graph.register_package(package).expect("its name is new")
        };
        let (app, middleware) = (
            load("test:app", "tests/guests/dist/app3.wasm"),
            load("reprise:middleware", "guest/dist/middleware.wasm"),
        );
        wac_graph::plug(&mut graph, vec![middleware], app).expect("the middleware fits the app");
        let path = in_repo("target/composed.wasm");
        std::fs::write(&path, graph.encode(EncodeOptions::default()).expect("it is valid"))
            .expect("target is writable");
        path
    });
    &PATH
}

/// One call, as the app reads it.
pub async fn call(at_ms: u64, request: Request<Body>) -> Value {
    let (head, body) = request.into_parts();
    let headers: Map<_, _> = head
        .headers
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_str().ok().into()))
        .collect();
    let body = body.collect().await.expect("the body is in memory").to_bytes();
    json!({ "atMs": at_ms, "method": head.method.as_str(), "url": head.uri.to_string(), "headers": headers, "body": *body })
}

/// What the app printed.
pub struct Ran {
    /// For each call. One with no response has the outcome `failed`.
    pub results: Vec<Timed>,
    /// The chunks of each response.
    pub chunks: Vec<Vec<String>>,
    /// Standard error.
    pub log: String,
}

/// Runs the composed app with the host's own hook off.
pub async fn run(mut reprise: Command, variables: &[(&str, &str)], calls: &[Value]) -> Ran {
    reprise
        .args(["run", "--no-policy"])
        .args(variables.iter().map(|(name, value)| format!("--env={name}={value}")))
        .arg(path());
    finish(reprise, calls).await
}

/// Gives `calls` to a command that runs the app, and waits for it.
pub async fn finish(mut reprise: Command, calls: &[Value]) -> Ran {
    let mut child = reprise
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("reprise starts");
    child
        .stdin
        .take()
        .expect("it is piped")
        .write_all(json!(calls).to_string().as_bytes())
        .await
        .expect("the app reads");
    let output = child.wait_with_output().await.expect("reprise ends");
    let log = String::from_utf8_lossy(&output.stderr).into_owned();
    let printed: Vec<Value> =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("the app failed: {log}"));

    let mut ran = Ran { results: Vec::new(), chunks: Vec::new(), log };
    for result in printed {
        let chunks: Vec<String> =
            serde_json::from_value(result["chunks"].clone()).unwrap_or_default();
        let report = match result["status"].as_u64() {
            Some(status) => {
                let headers = result["headers"].as_object().into_iter().flatten();
                let response = headers.fold(Response::builder(), |response, (name, value)| {
                    response.header(name, value.as_str().unwrap_or_default())
                });
                from_headers(
                    response
                        .status(status as u16)
                        .body(chunks.concat().into())
                        .expect("it was a response"),
                )
                .await
            }
            None => Report { outcome: "failed".into(), ..Report::default() },
        };
        let report = Report { error: result["error"].as_str().map(Into::into), ..report };
        let time = |name: &str| result[name].as_f64().unwrap_or_default();
        ran.results.push(Timed {
            report,
            started_ms: time("startedMs"),
            ended_ms: time("endedMs"),
        });
        ran.chunks.push(chunks);
    }
    ran
}
