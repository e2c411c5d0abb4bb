//! `reprise serve`, with a webhook bot as its guest.

use std::process::Stdio;

use futures_util::future::join_all;
use reprise_cli::report::Report;
use reprise_host::Client;
use reprise_tests::in_repo;
use reprise_tests::process::{eventually, free_address, send_plain, signal};
use serde_json::json;
use tokio::net::TcpStream;
use tokio::process::Child;

use crate::support::{Ended, delivered, flood, post, reprise, run, world};

struct Webhook {
    url: String,
    child: Child,
}

impl Webhook {
    async fn start(base: &str) -> Self {
        let (address, mut command) = (free_address(), reprise());
        command.args(["serve", "--listen", &address.to_string(), "--env", &format!("BASE={base}")]);
        command.arg(in_repo("tests/guests/dist/webhook.wasm"));
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        eventually("it listens", async || TcpStream::connect(address).await.is_ok()).await;
        Self { url: format!("http://{address}"), child }
    }

    fn update(&self, path: &str, text: &str) -> impl Future<Output = Report> + use<> {
        let update = json!({ "chat_id": 1, "text": text });
        send_plain(&Client::new(), post(&format!("{}{path}", self.url), &update))
    }

    async fn stop(self) -> Ended {
        signal(&self.child, "TERM").await;
        self.child.wait_with_output().await.unwrap().into()
    }
}

#[tokio::test]
async fn its_instances_share_one_engine() {
    let (server, world) = world(json!({ "refusals": [flood("1", 2)] }));
    let webhook = Webhook::start(&server.url).await;
    assert_eq!(webhook.update("/later", "first").await.status, Some(202));
    eventually("it is refused", async || world.ledger().requests.len() == 1).await;
    assert_eq!(webhook.update("/wait", "second").await.status, Some(200));
    assert_eq!(delivered(&world), ["first", "second"]);
    assert_eq!(world.ledger().requests.len(), 3);
}

#[tokio::test]
async fn sigterm_lets_an_instance_finish_after_its_answer() {
    let (server, world) = world(json!({ "successMs": 1_000 }));
    let webhook = Webhook::start(&server.url).await;
    webhook.update("/later", "hi").await;
    eventually("it is in flight", async || world.ledger().requests.len() == 1).await;
    let ended = webhook.stop().await;
    assert_eq!((ended.code, &*ended.out), (Some(0), "got Ok(200)\n"));
}

#[tokio::test]
async fn an_instance_that_traps_or_spins_stops_no_other() {
    let (server, _) = world(json!({}));
    let webhook = Webhook::start(&server.url).await;
    let _spinning = tokio::spawn(webhook.update("/spin", ""));
    for _ in 0..2 {
        let reports = join_all(["/trap", "/wait"].map(|path| webhook.update(path, "hi"))).await;
        assert_eq!([reports[0].status, reports[1].status], [Some(500), Some(200)]);
    }
}

#[tokio::test]
async fn a_command_is_not_a_handler() {
    let bot = in_repo("tests/guests/dist/bot.wasm");
    let ended = run(reprise().args(["serve", "--listen", "0"]).arg(bot)).await;
    assert!(ended.code == Some(2) && ended.err.contains("incoming-handler"), "{ended:?}");
}
