//! The `reprise` command: start-up, and long flows.

use reprise_tests::process::{command, tool};
use serde_json::json;
use tokio::process::Command;

use crate::support::{block_on, header, median, reprise, row, sink, time_and_memory, timed};

pub fn start_up() {
    let url = sink();
    block_on(async {
        let (mut ours, mut curl) = (reprise(), command(tool(&["curl"])));
        let commands: [&mut Command; 2] = [ours.args(["send", &url]), curl.args(["-s", &url])];
        header(&["reprise send", "curl"]);
        let mut cells = Vec::new();
        for command in commands {
            let mut samples = Vec::new();
            for _ in 0..41 {
                samples.push(
                    timed(async { assert!(command.output().await.unwrap().status.success()) })
                        .await
                        .as_secs_f64(),
                );
            }
            cells.push(format!("{:.1} ms", median(samples) * 1e3));
        }
        row(cells);
    });
}

pub fn flow() {
    let url = sink();
    block_on(async {
        header(&["Steps, each using the reply before", "Time", "For each step", "Peak memory"]);
        for count in [10_000, 100_000] {
            let folder = tempfile::TempDir::new().unwrap();
            let step = |number: u32| {
                let parent = if number == 0 {
                    json!(null)
                } else {
                    json!({ "$reply": format!("s{}#/id", number - 1) })
                };
                format!(
                    "{}\n",
                    json!({ "id": format!("s{number}"), "method": "POST", "url": format!("{url}/items"), "json": { "parent": parent } })
                )
            };
            std::fs::write(
                folder.path().join("steps.jsonl"),
                (0..count).map(step).collect::<String>(),
            )
            .unwrap();
            let mut flow = reprise();
            flow.current_dir(&folder).args(["flow", "steps.jsonl"]);
            let (seconds, peak) = time_and_memory(flow).await;
            row([
                count.to_string(),
                format!("{seconds:.1} s"),
                format!("{:.0} µs", seconds * 1e6 / f64::from(count)),
                format!("{peak:.0} MiB"),
            ]);
        }
    });
}
