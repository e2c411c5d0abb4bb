//! What concurrent calls owe one another, in virtual time.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use http::{Request, Response};
use reprise_cli::report::Report;
use reprise_host::{Body, BoxError, Builder, Policy, Retry};
use reprise_tests::scenario::Message;
use reprise_tests::world::World;
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};
use tower::util::BoxCloneService;
use tower::{Layer, Service};

use crate::host::piped;
use crate::support::{delivered, flood, get, policy, post, send_message, spec, telegram_url};

const BASE: &str = "http://fake";

struct Rig {
    policy: Policy,
    world: World,
    client: Retry<BoxCloneService<Request<Body>, Response<Body>, BoxError>>,
}

impl Rig {
    fn new(builder: Builder, world: Value) -> Self {
        let (policy, world) = (builder.seed(1).build().unwrap(), World::new(spec(world)));
        Self { client: policy.layer(world.service()), policy, world }
    }

    /// What the call came to, and how many milliseconds it took.
    fn start(&mut self, request: Request<Body>) -> JoinHandle<(Report, u128)> {
        let started = Instant::now();
        tokio::spawn(
            self.client
                .call(request)
                .then(Report::of)
                .map(move |report| (report, started.elapsed().as_millis())),
        )
    }

    async fn all(
        &mut self,
        requests: impl IntoIterator<Item = Request<Body>>,
    ) -> Vec<(Report, u128)> {
        let calls: Vec<_> = requests.into_iter().map(|request| self.start(request)).collect();
        join_all(calls).await.into_iter().map(Result::unwrap).collect()
    }

    async fn one(&mut self, request: Request<Body>) -> (Report, u128) {
        self.start(request).await.unwrap()
    }
}

fn call_to(provider: &str, chat: &str) -> Request<Body> {
    Message { at_ms: 0, chat: chat.into(), text: "hi".into() }.request(provider, BASE)
}

fn bulk(mut request: Request<Body>) -> Request<Body> {
    request.headers_mut().insert("reprise-priority", "bulk".try_into().unwrap());
    request
}

fn reasons(results: &[(Report, u128)], reason: &str) -> usize {
    results.iter().filter(|(report, _)| report.reason.as_deref() == Some(reason)).count()
}

#[tokio::test(start_paused = true)]
async fn a_throttled_chat_holds_up_no_other_chat_class_or_bot() {
    let mut rig = Rig::new(policy(), json!({ "latencyMs": 20, "refusals": [flood("1", 30)] }));
    let held = [rig.start(send_message(BASE, 1, "a")), rig.start(send_message(BASE, 1, "b"))];
    sleep(Duration::from_secs(1)).await;
    let chat = json!({ "chat_id": 1, "message_id": 1, "text": "x" });
    let others = [
        send_message(BASE, 2, "x"),
        post(&telegram_url(BASE, "editMessageText"), &chat),
        post(&telegram_url(BASE, "getUpdates"), &json!({})),
        post(&format!("{BASE}/bot456:OTHER/sendMessage"), &chat),
    ];
    assert!(rig.all(others).await.iter().all(|(report, ms)| report.outcome == "ok" && *ms == 20));
    assert!(join_all(held).await.iter().all(|held| held.as_ref().unwrap().1 > 30_000));
}

#[tokio::test(start_paused = true)]
async fn a_model_that_is_down_holds_up_no_other_model() {
    let mut rig = Rig::new(
        policy().provider("openai"),
        json!({ "latencyMs": 20, "refusals": [{ "model": "down", "status": 500 }] }),
    );
    let held: Vec<_> = (0..200).map(|_| rig.start(call_to("openai", "down"))).collect();
    sleep(Duration::from_secs(3)).await;
    assert_eq!(rig.one(call_to("openai", "up")).await.1, 20);
    for held in held {
        let (report, ms) = held.await.unwrap();
        assert_eq!(
            (report.outcome.as_str(), report.reason.as_deref()),
            ("deferred", Some("outage"))
        );
        assert!((30_000..31_000).contains(&ms), "{ms}");
    }
    assert!(rig.world.ledger().requests.len() < 60);
}

#[tokio::test(start_paused = true)]
async fn quick_failures_among_slow_successes_are_no_outage() {
    let faults = json!({ "rate": 0.1, "kinds": ["unavailable"] });
    let mut rig = Rig::new(
        policy().provider("openai"),
        json!({ "latencyMs": 20, "successMs": 40_000, "faults": faults }),
    );
    let results = rig.all((0..300).map(|_| call_to("openai", "m"))).await;
    assert!(results.iter().all(|(report, ms)| report.outcome != "deferred" && *ms < 43_000));
}

#[tokio::test(start_paused = true)]
async fn a_reply_overtakes_a_bulk_broadcast() {
    let mut rig = Rig::new(policy(), json!({ "latencyMs": 20 }));
    let broadcast: Vec<_> = (0..10_000)
        .map(|chat| rig.start(bulk(send_message(BASE, chat, &format!("news {chat}")))))
        .collect();
    sleep(Duration::from_millis(5_500)).await;
    let (_, ms) = rig.one(send_message(BASE, 20_000, "reply")).await;
    assert!(ms < 100, "{ms}");

    // In a chat that the broadcast has yet to reach, the reply takes the news along ahead of it.
    let (_, ms) = rig.one(send_message(BASE, 9_000, "later reply")).await;
    let texts = delivered(&rig.world);
    let place = |text: &str| texts.iter().position(|other| other == text).unwrap();
    assert!(ms < 200 && place("news 9000") < place("later reply"), "{ms}");

    let slowest =
        join_all(broadcast).await.into_iter().map(|ended| ended.unwrap().1).max().unwrap();
    assert!((333_000..345_000).contains(&slowest), "{slowest}");
}

#[tokio::test(start_paused = true)]
async fn an_interaction_callback_ignores_holds() {
    let ban = json!({ "times": 1, "status": 429, "headers": { "retry-after": "40" }, "json": "error code: 1015" });
    let mut rig =
        Rig::new(policy().provider("discord"), json!({ "latencyMs": 20, "refusals": [ban] }));
    let _banned = rig.start(call_to("discord", "1"));
    sleep(Duration::from_secs(1)).await;
    let ordinary = rig.start(call_to("discord", "2"));
    assert_eq!(
        rig.one(post(&format!("{BASE}/api/v10/interactions/1/token/callback"), &json!({}))).await.1,
        20
    );
    assert!(ordinary.await.unwrap().1 > 39_000);
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_call_frees_its_line() {
    let mut rig =
        Rig::new(policy(), json!({ "latencyMs": 20, "faults": { "script": ["unavailable"] } }));
    let [first, second, third] = ["a", "b", "c"].map(|text| rig.start(send_message(BASE, 1, text)));
    sleep(Duration::from_millis(100)).await;
    second.abort();
    first.abort();
    assert_eq!(third.await.unwrap().1, 120);
    assert_eq!(delivered(&rig.world), ["c"]);
}

#[tokio::test(start_paused = true)]
async fn a_lone_call_to_a_dead_server_ends_after_its_three_attempts() {
    let mut rig = Rig::new(policy(), json!({ "refuse": [0, 1_000_000] }));
    // Also once so many have failed that it counts as an outage.
    for _ in 0..8 {
        let (report, ms) = rig.one(send_message(BASE, 1, "hi")).await;
        assert_eq!((report.outcome.as_str(), report.attempts), ("exhausted", Some(3)));
        assert!(ms <= 3_000, "{ms}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_keeps_its_place_while_its_body_is_read() {
    let mut rig = Rig::new(policy(), json!({ "latencyMs": 20 }));
    let (writer, body) = piped();
    let slow = rig.start(Request::post(telegram_url(BASE, "sendMessage")).body(body).unwrap());
    let [same_chat, other_chat] =
        [(1, "second"), (2, "other")].map(|(chat, text)| rig.start(send_message(BASE, chat, text)));
    sleep(Duration::from_millis(100)).await;
    assert_eq!(delivered(&rig.world), [""; 0]);

    // Once the body has named its chat, other chats go.
    writer.send(r#"{"chat_id":1,"text":"fir"#).unwrap();
    assert!(other_chat.await.unwrap().1 < 300);
    writer.send(r#"st"}"#).unwrap();
    drop(writer);
    join_all([slow, same_chat]).await;
    assert_eq!(delivered(&rig.world), ["other", "first", "second"]);
}

#[tokio::test(start_paused = true)]
async fn only_the_deadline_bounds_a_line_that_moves() {
    let mut rig = Rig::new(policy().retry("deadlineMs", 100_500), json!({ "latencyMs": 1_000 }));
    let results = rig.all((0..110).map(|_| send_message(BASE, 1, "hi"))).await;
    assert_eq!(reasons(&results, "succeeded"), 100);
    let (last, ms) = &results[109];
    assert_eq!(
        (last.outcome.as_str(), last.reason.as_deref(), last.status, *ms),
        ("exhausted", Some("deadline"), Some(429), 100_500)
    );
}

#[tokio::test(start_paused = true)]
async fn however_many_calls_fail_each_gets_its_attempts() {
    let script: Vec<_> =
        (0..3_000).map(|index| (index % 3 != 0).then_some("unavailable")).collect();
    let mut rig = Rig::new(policy(), json!({ "latencyMs": 5, "faults": { "script": script } }));
    let results = rig.all((0..500).map(|_| get(BASE))).await;
    assert!(results.iter().all(|(report, _)| report.outcome == "ok" || report.attempts == Some(3)));
    assert!(reasons(&results, "succeeded") > 300);
}

#[tokio::test(start_paused = true)]
async fn a_rested_credential_gets_a_real_try_now_and_then() {
    let mut rig = Rig::new(
        policy(),
        json!({ "refusals": [{ "times": 6, "status": 401, "json": { "ok": false } }] }),
    );
    for (rested, requests) in [(15, 5), (19, 6), (0, 26)] {
        let results = rig.all((0..20).map(|_| send_message(BASE, 1, "hi"))).await;
        assert_eq!(
            (reasons(&results, "credential-rested"), rig.world.ledger().requests.len()),
            (rested, requests)
        );
        sleep(Duration::from_secs(61)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn discord_calls_stop_short_of_the_invalid_request_limit() {
    let mut rig = Rig::new(
        policy().provider("discord"),
        json!({ "refusals": [{ "status": 403, "json": { "code": 50013 } }] }),
    );
    let results = rig.all((0..10_500).map(|_| call_to("discord", "1"))).await;
    assert_eq!((rig.world.ledger().requests.len(), reasons(&results, "banned")), (9_000, 1_500));
}

#[tokio::test(start_paused = true)]
async fn discord_routes_that_share_a_bucket_share_its_limit() {
    let mut rig = Rig::new(
        policy().provider("discord"),
        json!({ "latencyMs": 20, "limit": { "count": 5, "ms": 5_000 } }),
    );
    let react = |message| {
        Request::put(format!("{BASE}/api/v10/channels/1/messages/{message}/reactions/x/@me"))
            .header("authorization", "Bot FAKESECRET")
    };
    let results = rig
        .all((0..20).flat_map(|message| {
            [call_to("discord", "1"), react(message).body(Body::default()).unwrap()]
        }))
        .await;
    assert_eq!((reasons(&results, "succeeded"), rig.world.ledger().requests.len()), (40, 40));
}

#[tokio::test(start_paused = true)]
async fn a_nonce_is_not_trusted_after_two_minutes() {
    for (seconds, outcome) in [(100, "ok"), (125, "unknown")] {
        let wait = json!({ "times": 1, "status": 429, "json": { "retry_after": seconds } });
        let world = json!({ "faults": { "script": ["reset-before"] }, "refusals": [wait] });
        let mut rig = Rig::new(policy().provider("discord").retry("maxWaitMs", 200_000), world);
        assert_eq!(rig.one(call_to("discord", "1")).await.0.outcome, outcome);
    }
}

#[tokio::test(start_paused = true)]
async fn a_hold_lasts_a_day_at_most_and_is_then_forgotten() {
    let mut rig = Rig::new(policy(), json!({ "refusals": [flood("1", 900_000)] }));
    assert_eq!(rig.one(send_message(BASE, 1, "a")).await.0.wait_ms, Some(900_000_000));
    assert_eq!(rig.one(send_message(BASE, 1, "b")).await.0.wait_ms, Some(86_400_000));
    sleep(Duration::from_secs(86_401)).await;
    assert_eq!(rig.policy.census().scopes, 0);
    assert_eq!(rig.one(send_message(BASE, 1, "c")).await.0.outcome, "ok");
}
