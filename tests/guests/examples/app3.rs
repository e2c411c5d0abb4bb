//! A plain WASI 0.3 command that makes many calls at once.
//!
//! Standard input is a JSON list of `{atMs, method, url, headers, body, giveUpMs}`, with the body
//! as a list of bytes. It prints a list of `{status, headers, chunks, error, startedMs, endedMs}`.

use std::error::Error;
use std::pin::pin;

use bytes::Bytes;
use futures_util::future::{Either, join_all, select};
use http_body_util::{BodyExt, Full};
use serde_json::{Value, from_value, json};
use wasip3::clocks::monotonic_clock::{now, wait_for, wait_until};
use wasip3::http_compat::{http_from_wasi_response, http_into_wasi_request};

struct App;
wasip3::cli::command::export!(App);

impl wasip3::exports::cli::run::Guest for App {
    async fn run() -> Result<(), ()> {
        let calls: Vec<Value> =
            serde_json::from_slice(&wasip3::cli::stdin::read_via_stream().0.collect().await)
                .map_err(drop)?;
        let started = now();
        let results = join_all(calls.iter().map(|call| timed(call, started))).await;

        let (mut writer, reader) = wasip3::wit_stream::new();
        let written = wasip3::cli::stdout::write_via_stream(reader);
        writer.write_all(json!(results).to_string().into()).await;
        drop(writer);
        written.await.map_err(drop)
    }
}

async fn timed(call: &Value, started: u64) -> Value {
    let nanoseconds = |name: &str| call[name].as_u64().map(|ms| ms * 1_000_000);
    if let Some(at) = nanoseconds("atMs").filter(|&at| at > 0) {
        wait_until(started + at).await;
    }
    let mut result = json!({ "startedMs": (now() - started) as f64 / 1e6 });
    let error = match nanoseconds("giveUpMs") {
        None => send(call, &mut result).await.err(),
        Some(patience) => {
            match select(pin!(send(call, &mut result)), pin!(wait_for(patience))).await {
                Either::Left((sent, _)) => sent.err(),
                Either::Right(_) => Some("gave up".into()),
            }
        }
    };
    result["error"] = error.map(|error| error.to_string()).into();
    result["endedMs"] = ((now() - started) as f64 / 1e6).into();
    result
}

async fn send(call: &Value, result: &mut Value) -> Result<(), Box<dyn Error>> {
    let text = |name: &str| call[name].as_str().unwrap_or_default();
    let mut request = http::Request::builder().method(text("method")).uri(text("url"));
    for (name, value) in call["headers"].as_object().into_iter().flatten() {
        request = request.header(name, value.as_str().unwrap_or_default());
    }
    let request =
        request.body(Full::new(Bytes::from(from_value::<Vec<u8>>(call["body"].clone())?)))?;
    let response = wasip3::http::client::send(http_into_wasi_request(request)?).await?;

    let (head, mut body) = http_from_wasi_response(response)?.into_parts();
    result["status"] = head.status.as_u16().into();
    result["headers"] =
        head.headers.iter().map(|(name, value)| (name.as_str(), value.to_str().ok())).collect();
    result["chunks"] = json!([]);
    while let Some(frame) = body.frame().await {
        let chunk = String::from_utf8_lossy(&frame?.into_data().unwrap_or_default()).into_owned();
        result["chunks"].as_array_mut().into_iter().for_each(|chunks| chunks.push(json!(chunk)));
    }
    Ok(())
}
