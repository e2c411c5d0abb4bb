//! A store of the user's own.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reprise_cli::report::Report;
use reprise_host::{BoxError, Entry, Policy, Store, Swap};
use reprise_tests::SECRET;
use reprise_tests::world::World;
use serde_json::json;
use tokio::time::{sleep, timeout};
use tower::{Layer, Service};

use crate::support::{delivered, flood, policy, send_message, spec};

/// Its swaps take 100 ms, and nothing in it expires.
#[derive(Default)]
struct Memory {
    records: Mutex<HashMap<String, String>>,
    entries: Mutex<HashMap<String, Entry>>,
}

#[reprise_host::async_trait]
impl Store for Memory {
    async fn swap(&self, swap: Swap) -> Result<Option<String>, BoxError> {
        sleep(Duration::from_millis(100)).await;
        let mut records = self.records.lock();
        let was = records.get(&swap.key).cloned();
        records.extend(swap.value.filter(|_| was == swap.expected).map(|value| (swap.key, value)));
        Ok(was)
    }

    async fn put_entries(&self, entries: Vec<Entry>) -> Result<(), BoxError> {
        self.entries.lock().extend(entries.into_iter().map(|entry| (entry.key.clone(), entry)));
        Ok(())
    }

    async fn read_entries(&self) -> Result<Vec<Entry>, BoxError> {
        Ok(self.entries.lock().values().cloned().collect())
    }
}

/// Sends a message as a process of its own would, unless its patience runs out.
async fn send(store: &Arc<Memory>, world: &World, chat: i64, patience_ms: u64) -> Option<Report> {
    let policy: Policy = policy().store_with(store.clone()).build().unwrap();
    let mut request = send_message("http://fake", chat, &chat.to_string());
    request.headers_mut().insert("reprise-key", "greeting".try_into().unwrap());
    let call = policy.layer(world.service()).call(request);
    let report =
        timeout(Duration::from_millis(patience_ms), async { Report::of(call.await).await });
    let report = report.await.ok();
    policy.drain().await;
    report
}

#[tokio::test]
async fn keys_and_holds_outlast_their_engine() {
    let (store, world) =
        (Arc::default(), World::new(spec(json!({ "refusals": [flood("2", 900)] }))));
    let mut ends = Vec::new();
    for chat in [1, 1, 2, 2] {
        let report = send(&store, &world, chat, 60_000).await.unwrap();
        ends.push(format!("{} {}", report.outcome, report.attempts.unwrap()));
    }
    assert_eq!(ends, ["ok 1", "ok 0", "deferred 1", "deferred 0"]);
    assert_eq!(delivered(&world), ["1"]);
    assert!(!format!("{:?}{:?}", store.records, store.entries).contains(SECRET));
    assert_eq!(Arc::strong_count(&store), 1, "the last policy takes the store's thread with it");
}

#[tokio::test]
async fn a_call_that_is_dropped_while_its_intent_is_written_leaves_no_doubt() {
    let (store, world) = (Arc::default(), World::new(spec(json!({}))));
    assert!(send(&store, &world, 1, 10).await.is_none());
    assert_eq!(send(&store, &world, 1, 60_000).await.unwrap().outcome, "ok");
    assert_eq!(delivered(&world), ["1"]);
}
