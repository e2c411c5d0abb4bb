//! What never sending twice costs: keyed calls with a store, and large batches.

use std::io::Write;

use futures_util::{StreamExt, stream};
use http::Request;
use http_body_util::BodyExt;
use reprise_host::{Body, Builder};
use reprise_tests::broadcast;
use serde_json::json;
use tower::ServiceExt;

use crate::support::{
    block_on, header, median, policy, reprise, row, sink, time_and_memory, timed,
};

/// Microseconds for each call, with `in_flight` of them at a time.
async fn time_calls(policy: Builder, url: &str, is_keyed: bool, in_flight: usize) -> f64 {
    let (service, count) = (policy.build().unwrap().service(), 500 + 100 * in_flight);
    let call = async |number: usize| {
        let mut request = Request::post(url).body(Body::from("{}")).unwrap();
        if is_keyed {
            request.headers_mut().insert("reprise-key", number.into());
        }
        let response = service.clone().oneshot(request).await.unwrap();
        assert!(response.status().is_success());
        response.into_body().collect().await.unwrap();
    };
    // The first calls make the connections, and show the policy that the server has room.
    stream::iter(count..count + 5 * in_flight).for_each_concurrent(in_flight, call).await;
    let time = timed(stream::iter(0..count).for_each_concurrent(in_flight, call)).await;
    time.as_secs_f64() * 1e6 / count as f64
}

pub fn keys() {
    let url = sink();
    header(&["In flight", "No store", "A store, no key", "A key in memory", "A durable key"]);
    for in_flight in [1, 100] {
        let mut samples = [const { Vec::new() }; 4];
        for _ in 0..3 {
            let kinds = [(false, false), (true, false), (false, true), (true, true)];
            for ((has_store, is_keyed), samples) in kinds.into_iter().zip(&mut samples) {
                let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
                let store = has_store.then(|| folder.path().join("store"));
                let policy = store.into_iter().fold(policy(), Builder::store);
                samples.push(block_on(time_calls(policy, &url, is_keyed, in_flight)));
            }
        }
        let cells = samples.map(|samples| format!("{:.0} µs a call", median(samples)));
        row([in_flight.to_string()].into_iter().chain(cells));
    }
}

pub fn batch() {
    let played = broadcast::play(50_000);
    assert_eq!((played.ok, played.blocked), (45_000, 5_000));
    header(&["Chats, a tenth blocked", "Requests", "Virtual time", "Over what the limit allows"]);
    let ratio = format!("{:.3}×", played.seconds / played.allowed_seconds);
    row(["50000".into(), played.requests.to_string(), format!("{:.0} s", played.seconds), ratio]);

    println!();
    header(&["Lines", "Run", "Time", "For each line", "Peak memory"]);
    let url = sink();
    for count in [10_000, 1_000_000] {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let file = std::fs::File::create(folder.path().join("requests.jsonl")).unwrap();
        let mut file = std::io::BufWriter::new(file);
        for id in 0..count {
            let url = format!("{url}/items");
            let line = json!({ "id": id, "method": "POST", "url": url, "json": { "number": id } });
            writeln!(file, "{line}").unwrap();
        }
        drop(file);
        for run in ["First", "Again, with nothing left"] {
            let mut command = reprise();
            command.current_dir(&folder).args([
                "batch",
                "requests.jsonl",
                "--out",
                "results.jsonl",
            ]);
            let (seconds, peak) = block_on(time_and_memory(command));
            let each = format!("{:.0} µs", seconds * 1e6 / f64::from(count));
            row([
                count.to_string(),
                run.into(),
                format!("{seconds:.1} s"),
                each,
                format!("{peak:.0} MiB"),
            ]);
        }
    }
}
