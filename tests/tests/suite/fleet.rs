//! Proxies that share their holds and ceilings through a real Valkey server.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use http::{Request, Response};
use reprise_cli::report::Report;
use reprise_host::{Body, Client};
use reprise_tests::process::{Daemon, Proxy, eventually, free_address, send_plain, signal};
use reprise_tests::score::Verdict;
use reprise_tests::socket::{Server, handler};
use reprise_tests::tls::Tls;
use reprise_tests::world::World;
use reprise_tests::{SECRET, scenario};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tower::{Layer, Service};

use crate::proxy::{metrics, watched};
use crate::support::{delivered, flood, policy, reprise, send_message, world};

async fn member(upstream: &str, valkey: SocketAddr, provider: &str) -> Proxy {
    watched(upstream, &["--provider", provider, "--redis", &format!("redis://{valkey}")]).await
}

async fn ask(valkey: SocketAddr, command: &str) -> String {
    let mut stream = TcpStream::connect(valkey).await.unwrap();
    stream.write_all(format!("{command}\r\nQUIT\r\n").as_bytes()).await.unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await.unwrap();
    answer
}

async fn subscribed(valkey: SocketAddr, count: usize) {
    eventually("all have subscribed", async || {
        ask(valkey, "PUBSUB NUMSUB reprise:2").await.contains(&format!("\n:{count}\r"))
    })
    .await;
}

async fn holds_in(valkey: SocketAddr) -> usize {
    ask(valkey, "KEYS reprise:2:h:*").await.matches("reprise:2:h:").count()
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
    assert_eq!(holds_in(valkey.address).await, 1);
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
        tokio::time::sleep(Duration::from_millis(300)).await;
    }

    let valkey = Daemon::valkey(valkey.address).await;
    subscribed(valkey.address, 1).await;
    assert_eq!(send(&proxy, 9, "back").await, ("deferred".into(), 1));
    eventually("the hold is shared", async || holds_in(valkey.address).await == 1).await;
    assert_eq!((delivered(&world).len(), warnings()), (4, 1));
}

#[tokio::test]
async fn holds_are_published_again_when_the_server_has_lost_them() {
    let (mut valkey, (server, _world)) =
        (Daemon::valkey(free_address()).await, world(json!({ "refusals": [flood("1", 900)] })));
    let first = member(&server.url, valkey.address, "telegram").await;
    assert_eq!(send(&first, 1, "met").await, ("deferred".into(), 1));
    eventually("the hold is stored", async || holds_in(valkey.address).await == 1).await;

    valkey.child.kill().await.unwrap();
    let valkey = Daemon::valkey(valkey.address).await;
    eventually("the hold is stored again", async || holds_in(valkey.address).await == 1).await;
    let second = member(&server.url, valkey.address, "telegram").await;
    eventually("it hears of the hold", async || has_learnt(&second).await).await;
    assert_eq!(send(&second, 1, "held").await, ("deferred".into(), 0));
}

#[tokio::test]
async fn holds_are_shared_over_tls() {
    let (valkey, (server, _world)) =
        (Daemon::valkey(free_address()).await, world(json!({ "refusals": [flood("1", 900)] })));
    let (tls, listener) = (Tls::new("redis"), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let url = format!("rediss://localhost:{}", listener.local_addr().unwrap().port());
    let authority = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&authority, tls.authority.pem()).unwrap();
    let plain = valkey.address;
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let accepting = tls.acceptor.accept(stream);
            tokio::spawn(async move {
                copy_bidirectional(&mut accepting.await?, &mut TcpStream::connect(plain).await?)
                    .await
            });
        }
    });

    let mut trusting = reprise();
    trusting.env("SSL_CERT_FILE", authority.path());
    let proxy = Proxy::start(trusting, &server.url, &["--redis", &url]).await;
    assert_eq!(send(&proxy, 1, "met").await, ("deferred".into(), 1));
    eventually("the hold is stored", async || holds_in(plain).await == 1).await;

    let doubting = Proxy::start(reprise(), &server.url, &["--redis", &url]).await;
    eventually("it warns", async || doubting.log().iter().any(|line| line.contains("certificate")))
        .await;
}

#[tokio::test]
async fn a_ceiling_binds_the_whole_fleet() {
    let valkey = Daemon::valkey(free_address()).await;
    // The calls in flight, and the most that there have been.
    let counts = Arc::new([0, 0].map(AtomicUsize::new));
    let counted = counts.clone();
    let server = Server::start(handler(move |_| {
        let counts = counted.clone();
        async move {
            counts[1].fetch_max(counts[0].fetch_add(1, SeqCst) + 1, SeqCst);
            tokio::time::sleep(Duration::from_millis(100)).await;
            counts[0].fetch_sub(1, SeqCst);
            Ok(Response::new(Body::default()))
        }
    }));
    let proxies = join_all((0..3).map(|_| member(&server.url, valkey.address, "http"))).await;
    subscribed(valkey.address, 3).await;
    let client = Client::new();
    let calls = proxies.iter().cycle().take(90).map(|proxy| {
        let request = Request::get(&proxy.url).header("reprise-retry", "maxInFlight=7");
        send_plain(&client, request.body(Body::default()).unwrap())
    });
    assert!(join_all(calls).await.iter().all(|report| report.outcome == "ok"));
    assert!((5..=7).contains(&counts[1].load(SeqCst)), "{counts:?}");
}

#[tokio::test(start_paused = true)]
async fn four_engines_complete_the_model_burst_from_its_headers_alone() {
    for seed in 0..10 {
        let mut scenario = scenario::named("model-burst", seed).unwrap();
        scenario.world.jitter_ms = 5;
        let world = World::new(scenario.world.clone());
        let members = [0, 1, 2, 3].map(|member| {
            policy()
                .native()
                .provider("openai")
                .seed(u128::from(seed * 4 + member))
                .build()
                .unwrap()
        });
        let mut turns = members.iter().map(|member| member.layer(world.service())).cycle();
        let results = scenario
            .run("http://fake", |request| turns.next().unwrap().call(request).then(Report::of))
            .await;
        let Verdict { score, problems, .. } = scenario.judge(&world.ledger(), &results);
        assert_eq!(problems, [""; 0]);
        // None knows of the others, so now and then a call meets three refusals.
        assert!(score.delivered >= 298, "{}", score.summary);
        assert!(score.throttled <= 80 && score.ratio < 1.05, "{}", score.summary);
    }
}
