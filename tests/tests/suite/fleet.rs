//! Proxies that share what they learn through a real Valkey server.

use std::net::SocketAddr;

use futures_util::FutureExt;
use futures_util::future::join_all;
use reprise_cli::report::Report;
use reprise_host::Client;
use reprise_tests::process::{Daemon, Proxy, eventually, free_address, send_plain, signal};
use reprise_tests::score::Verdict;
use reprise_tests::socket::Server;
use reprise_tests::world::World;
use reprise_tests::{SECRET, scenario};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tower::{Layer, Service};

use crate::proxy::{metrics, watched};
use crate::support::{delivered, flood, policy, send_message, world};

async fn member(upstream: &str, valkey: SocketAddr, provider: &str) -> Proxy {
    watched(upstream, &["--provider", provider, "--redis", &format!("redis://{valkey}")]).await
}

async fn ask(valkey: SocketAddr, command: &str) -> String {
    let mut stream = tokio::net::TcpStream::connect(valkey).await.unwrap();
    stream.write_all(format!("{command}\r\nQUIT\r\n").as_bytes()).await.unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await.unwrap();
    answer
}

async fn subscribed(valkey: SocketAddr, count: usize) {
    eventually("all have subscribed", async || {
        ask(valkey, "PUBSUB NUMSUB reprise:1").await.contains(&format!("\n:{count}\r"))
    })
    .await;
}

async fn has_learnt(proxy: &Proxy) -> bool {
    !metrics(proxy).await.contains("reprise_scopes 0")
}

async fn send(proxy: &Proxy, chat: i64, text: &str) -> (String, u32) {
    let report = send_plain(&Client::new(), send_message(&proxy.url, chat, text)).await;
    (report.outcome, report.attempts.unwrap())
}

#[tokio::test]
async fn a_flood_wait_holds_that_chat_and_no_other_in_every_proxy() {
    let (valkey, (server, world)) =
        (Daemon::valkey(free_address()).await, world(json!({ "refusals": [flood("1", 900)] })));
    let (first, second) = tokio::join!(
        member(&server.url, valkey.address, "telegram"),
        member(&server.url, valkey.address, "telegram")
    );
    subscribed(valkey.address, 2).await;
    assert_eq!(send(&first, 1, "met").await, ("deferred".into(), 1));

    eventually("it hears of the hold", async || has_learnt(&second).await).await;

    // One that starts later reads the hold from storage, before it serves.
    let third = member(&server.url, valkey.address, "telegram").await;
    for proxy in [&third, &second] {
        assert_eq!(send(proxy, 1, "held").await, ("deferred".into(), 0));
        assert_eq!(send(proxy, 2, "free").await, ("ok".into(), 1));
    }
    assert_eq!(delivered(&world), ["free", "free"]);
    assert!(!ask(valkey.address, "KEYS *").await.contains(SECRET));
    assert!(ask(valkey.address, "INFO keyspace").await.contains("keys=1,expires=1"));
}

#[tokio::test]
async fn calls_go_on_while_the_server_is_stopped_or_dead_and_it_is_found_again() {
    let (mut valkey, (server, world)) = (
        Daemon::valkey(free_address()).await,
        world(json!({ "refusals": [flood("8", 1), flood("9", 900)] })),
    );
    let proxy = member(&server.url, valkey.address, "telegram").await;
    subscribed(valkey.address, 1).await;
    let warnings =
        || proxy.log().iter().filter(|line| line.contains("Redis is out of reach")).count();

    signal(&valkey.child, "STOP").await;
    assert_eq!(send(&proxy, 8, "stopped").await, ("ok".into(), 2));
    valkey.child.kill().await.unwrap();
    eventually("it warns", async || warnings() == 1).await;
    for chat in 1..4 {
        assert_eq!(send(&proxy, chat, "dead").await, ("ok".into(), 1));
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    }

    let valkey = Daemon::valkey(valkey.address).await;
    subscribed(valkey.address, 1).await;
    assert_eq!(send(&proxy, 9, "back").await, ("deferred".into(), 1));
    eventually("the hold is shared", async || {
        ask(valkey.address, "DBSIZE").await.starts_with(":1")
    })
    .await;
    assert_eq!((delivered(&world).len(), warnings()), (4, 1));
}

#[tokio::test]
async fn four_proxies_share_the_model_burst() {
    let (valkey, scenario) =
        (Daemon::valkey(free_address()).await, scenario::named("model-burst", 1).unwrap());
    let world = World::new(scenario.world.clone());
    let server = Server::world(&world);
    let proxies = join_all((0..4).map(|_| member(&server.url, valkey.address, "openai"))).await;
    subscribed(valkey.address, 4).await;
    let results = Proxy::play(&proxies, &scenario).await;
    let verdict = scenario.judge(&world.ledger(), &results);
    assert_eq!(verdict.problems, [""; 0]);
    // A busy machine draws more refusals. The next test and the benchmark hold the exact figures.
    assert!(verdict.score.delivered >= 290, "{}", verdict.score.summary);
}

#[tokio::test(start_paused = true)]
async fn four_engines_that_share_lessons_complete_the_model_burst_with_few_refusals() {
    for seed in 0..10 {
        let mut scenario = scenario::named("model-burst", seed).unwrap();
        scenario.world.jitter_ms = 5;
        let world = World::new(scenario.world.clone());
        let (sender, mut lessons) = tokio::sync::mpsc::unbounded_channel();
        let members = [0, 1, 2, 3].map(|member| {
            let sender = sender.clone();
            let builder = policy().provider("openai").seed(u128::from(seed * 4 + member));
            builder.on_entries(move |taught| _ = sender.send(taught)).build().unwrap()
        });
        let mut turns = members.iter().map(|member| member.layer(world.service())).cycle();
        let calls = scenario
            .run("http://fake", |request| turns.next().unwrap().call(request).then(Report::of));
        let courier = async {
            while let Some(taught) = lessons.recv().await {
                members.iter().for_each(|member| member.merge(&taught));
            }
        };
        let results = tokio::select! {
            results = calls => results,
            () = courier => unreachable!("the members outlive the calls"),
        };
        let Verdict { score, problems, .. } = scenario.judge(&world.ledger(), &results);
        assert_eq!((problems, score.delivered), (vec![], 300));
        assert!(score.throttled <= 80 && score.ratio < 1.05, "{}", score.summary);
    }
}
