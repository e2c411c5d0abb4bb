//! Delivery under failure: the scenarios over real sockets, through each Rust interface and its peers.

use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use http::Request;
use http_body_util::BodyExt;
use reprise_cli::report::Report;
use reprise_host::{Body, Client};
use reprise_tests::composed;
use reprise_tests::process::{Daemon, Proxy, free_address, send_plain};
use reprise_tests::scenario::{self, Scenario};
use reprise_tests::score::{Timed, Verdict};
use reprise_tests::socket::Server;
use reprise_tests::world::World;
use reqwest_retry::RetryTransientMiddleware;
use reqwest_retry::policies::ExponentialBackoff;
use serde_json::json;

use crate::support::{block_on, header, policy, reprise, row, timed};

const CLIENTS: [&str; 5] =
    ["no retry", "reqwest-retry", "reprise", "reprise proxy", "reprise middleware"];

pub fn run() {
    block_on(async {
        composed::run(reprise(), &[], &[]).await;
        header(&[&["Scenario"], &CLIENTS[..]].concat());
        // They mostly sleep, so they run side by side. Their starts are apart, since those are bursts.
        let scenarios = scenario::all(1);
        let jobs = scenarios.iter().flat_map(|scenario| CLIENTS.map(|client| (scenario, client)));
        let cells = jobs.zip(0..).map(|((scenario, client), index)| async move {
            tokio::time::sleep(Duration::from_millis(600) * index).await;
            cell(scenario, client).await
        });
        for (scenario, cells) in scenarios.iter().zip(join_all(cells).await.chunks(CLIENTS.len())) {
            row([&scenario.name].into_iter().chain(cells));
        }
        fleet().await;
    });
}

async fn cell(scenario: &Scenario, client: &str) -> String {
    let world = World::new(scenario.world.clone());
    let server = Server::world(&world);
    let (base, provider) = (&server.url, scenario.provider);
    let results = match client {
        "no retry" => plain(scenario, base, 0).await,
        // Three attempts, as ours. Its other settings are its defaults.
        "reqwest-retry" => plain(scenario, base, 2).await,
        "reprise" => {
            scenario.run_through(base, policy().provider(provider).build().unwrap().service()).await
        }
        "reprise proxy" => {
            Proxy::play(&[Proxy::start(reprise(), base, &["--provider", provider]).await], scenario)
                .await
        }
        _ => {
            let calls = scenario
                .calls
                .iter()
                .map(|call| composed::call(call.at_ms, call.request(provider, base)));
            composed::run(reprise(), &[("REPRISE_PROVIDER", provider)], &join_all(calls).await)
                .await
                .results
        }
    };
    let Verdict { score, problems, misses } = scenario.judge(&world.ledger(), &results);
    scenario.record(client, &score).unwrap();
    let faults = [problems, misses].concat();
    if client.starts_with("reprise") && !faults.is_empty() {
        format!("{} (**missed**: {})", score.summary, faults.join("; "))
    } else {
        score.summary
    }
}

async fn plain(scenario: &Scenario, base: &str, retries: u32) -> Vec<Timed> {
    let retry = RetryTransientMiddleware::new_with_policy(
        ExponentialBackoff::builder().build_with_max_retries(retries),
    );
    let client = reqwest_middleware::ClientBuilder::new(
        reqwest::Client::builder().no_proxy().build().unwrap(),
    )
    .with(retry)
    .build();
    let send = |request: Request<Body>| {
        let client = client.clone();
        async move {
            let (head, body) = request.into_parts();
            let request = Request::from_parts(head, body.collect().await.unwrap().to_bytes());
            let is_ok = client
                .execute(request.try_into().unwrap())
                .await
                .is_ok_and(|response| response.status().is_success());
            Report { outcome: if is_ok { "ok" } else { "failed" }.into(), ..Report::default() }
        }
    };
    scenario.run(base, send).await
}

async fn fleet() {
    let valkey = Daemon::valkey(free_address()).await;
    let url = format!("redis://{}", valkey.address);
    let shared = ["--redis", url.as_str()];
    println!();
    header(&["Four proxies", "Result"]);
    let scenario = scenario::named("model-burst", 1).unwrap();
    let runs = [
        ("model-burst, sharing through Valkey", &shared[..]),
        ("model-burst, sharing nothing", &[]),
    ]
    .into_iter()
    .zip(0..);
    let rows = runs.map(async |((name, flags), index)| {
        tokio::time::sleep(Duration::from_secs(index)).await;
        let world = World::new(scenario.world.clone());
        let server = Server::world(&world);
        let flags = [&["--provider", "openai"], flags].concat();
        let proxies = join_all((0..4).map(|_| Proxy::start(reprise(), &server.url, &flags))).await;
        let results = Proxy::play(&proxies, &scenario).await;
        [name.to_owned(), scenario.judge(&world.ledger(), &results).score.summary]
    });
    join_all(rows).await.into_iter().for_each(row);

    // A flood wait for each chat in turn; the second proxy is asked until it defers unsent.
    let flood = |chat: u32| json!({ "model": chat.to_string(), "times": 1, "status": 429, "json": { "parameters": { "retry_after": 900 } } });
    let world = World::new(
        serde_json::from_value(json!({ "refusals": (0..20).map(flood).collect::<Vec<_>>() }))
            .unwrap(),
    );
    let (server, client) = (Server::world(&world), Client::new());
    let proxies = join_all((0..2).map(|_| Proxy::start(reprise(), &server.url, &shared))).await;
    tokio::time::sleep(Duration::from_millis(500)).await;
    let send = |proxy: usize, chat: u32| {
        let message = scenario::Message { at_ms: 0, chat: chat.to_string(), text: String::new() };
        send_plain(&client, message.request("telegram", &proxies[proxy].url))
    };
    let delays = stream::iter(0..20).then(async |chat| {
        // A success between the floods shows that each is a chat's, and not the whole bot's.
        send(0, 100 + chat).await;
        send(0, chat).await;
        let delay = timed(async { while send(1, chat).await.attempts != Some(0) {} }).await;
        tokio::time::sleep(Duration::from_millis(200)).await;
        delay
    });
    let slowest = delays.collect::<Vec<_>>().await.into_iter().max().unwrap();
    row([
        "a hold reaches another proxy".into(),
        format!("within {:.1} ms, in 20 tries", slowest.as_secs_f64() * 1e3),
    ]);
}
