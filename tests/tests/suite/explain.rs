//! What `explain` and `config` show of profiles, rules and failover.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Ended, reprise, run};

/// Runs `reprise` in a folder that has `file.json`.
async fn with_file(file: Value, arguments: &str) -> (Ended, TempDir) {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("file.json"), file.to_string()).unwrap();
    let mut command = reprise();
    command.current_dir(&folder).env("SPARE", "FAKESECRET").env("REPRISE_STORE", "store.db");
    (run(command.args(arguments.split(' '))).await, folder)
}

fn failover() -> Value {
    let spare =
        json!({ "name": "spare", "baseUrl": "https://spare.example/v1", "keyEnv": "SPARE" });
    json!([{ "baseUrl": "https://api.openai.com/v1", "targets": [{ "name": "main" }, spare] }])
}

#[tokio::test]
async fn explain_plays_failover_and_names_each_rule() {
    let case = |second: &str| {
        json!({
            "config": { "failover": failover() },
            "request": {
                "method": "POST", "url": "https://api.openai.com/v1/chat/completions",
                "headers": { "authorization": "Bearer FAKESECRET", "reprise-key": "k" },
                "json": { "model": "m", "messages": [] },
            },
            "replies": [{ "status": 429, "headers": { "retry-after": "45" } }, { "status": 400 }],
            "expect": { "sentTo": ["https://api.openai.com/v1/chat", second] },
        })
    };
    let (ended, folder) =
        with_file(case("https://spare.example/v1/chat"), "explain file.json").await;
    assert_eq!(ended.code, Some(0), "{ended:?}");
    for part in ["to https://spare.example,", "[target main, rule ", "[target spare, rule "] {
        assert!(ended.out.contains(part), "{}", ended.out);
    }
    assert!(!folder.path().join("store.db").exists(), "a case touches no store");

    let (ended, _) = with_file(case("https://api.openai.com"), "explain file.json").await;
    assert!(ended.code == Some(1) && ended.out.contains("FAILED request 2's URL"), "{ended:?}");
}

#[tokio::test]
async fn config_lists_targets_and_blocks_that_are_not_in_force() {
    let accounts = json!({ "alerts": { "retry": { "attempts": 7 } } });
    let file =
        || json!({ "failover": failover(), "channels": { "telegram": { "accounts": accounts } } });
    let (ended, _) = with_file(file(), "config --config file.json").await;
    let (targets, unused) = ended.out.split_once("\nNot in force\n").expect(&ended.err);
    assert!(targets.split_once("\nFailover targets\n").unwrap().1.contains("spare"), "{targets}");
    assert!(unused.contains("alerts"), "{unused}");

    let (ended, _) =
        with_file(file(), "config --config file.json --account alerts --format json").await;
    let shown: Value = serde_json::from_str(&ended.out).unwrap();
    assert_eq!(
        (&shown["telegram"]["attempts"]["value"], &shown["$unused"]),
        (&json!(7), &Value::Null)
    );
}

#[tokio::test]
async fn config_prints_a_profile() {
    let file = || json!({ "profiles": { "billing": { "hosts": ["billing.example"] } } });
    for (flags, expected) in [
        ("--profile billing", "billing.example"),
        ("--provider billing", "billing.example"),
        ("--profile github", "api.github.com"),
    ] {
        let (ended, _) = with_file(file(), &format!("config --config file.json {flags}")).await;
        assert!(ended.out.contains(expected), "{ended:?}");
    }
    let (ended, _) = with_file(file(), "config --config file.json --profile biling").await;
    assert!(ended.code == Some(2) && ended.err.contains("billing"), "{ended:?}");
}
