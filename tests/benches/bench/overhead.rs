//! What a first-try success costs, beside the bare client and the best peer.

use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, join_all};
use http::{Request, Response};
use http_body_util::BodyExt;
use reprise_host::{Body, Builder, Client};
use reqwest_retry::RetryTransientMiddleware;
use reqwest_retry::policies::ExponentialBackoff;
use serde_json::json;
use tower::ServiceExt;

use crate::support::{block_on, header, median, policy, row, sink};

/// Contenders take turns in short rounds, so that a busy spell of the machine hits them all.
pub const ROUNDS: usize = 21;
const ROUND: Duration = Duration::from_millis(60);

/// A request, for each of several chats so that they need not wait in line.
pub struct Load {
    pub name: &'static str,
    pub requests: Vec<Request<Bytes>>,
}

impl Load {
    pub fn alone_and_together(self) -> impl Iterator<Item = Self> {
        let alone = Self { name: self.name, requests: self.requests[..1].into() };
        [alone].into_iter().chain((self.requests.len() > 1).then_some(self))
    }

    pub fn title(&self) -> String {
        match self.requests.len() {
            1 => self.name.into(),
            count => format!("{}, {count} at once", self.name),
        }
    }
}

pub fn loads(base: &str) -> Vec<Load> {
    let load = |name, at_once: usize, make: &dyn Fn(usize) -> (String, &'static str, String)| {
        let request = |chat| {
            let (path, content_type, body) = make(chat);
            let request =
                Request::post(format!("{base}{path}")).header("content-type", content_type);
            let request = match name {
                name if str::starts_with(name, "Discord") => {
                    request.header("authorization", "Bot 123.abcdefghijklmnopqrstuvwxyz")
                }
                name if str::starts_with(name, "Slack") => {
                    request.header("authorization", "Bearer xoxb-abcdefghijklmnopqrstuvwxyz")
                }
                name if str::starts_with(name, "Model") => request
                    .header("x-api-key", "sk-abcdefghijklmnopqrstuvwxyz")
                    .header("anthropic-version", "1"),
                _ => request,
            };
            request.body(body.into()).unwrap()
        };
        Load { name, requests: (0..at_once).map(request).collect() }
    };
    let (json, multipart, bot) = (
        "application/json",
        "multipart/form-data; boundary=7MA4YWxkTrZu0gW",
        "/bot123:abcdefghijklmnopqrstuvwxyz",
    );
    let prompt = |bytes: usize| {
        let content = "Sum up \"this\" line.\n".repeat(bytes / 23);
        json!({ "max_tokens": 64, "messages": [{ "role": "user", "content": content }], "model": "m" }).to_string()
    };
    let upload = |fields: &[(&str, &str)]| {
        let part = |disposition: String, content: &str| {
            format!(
                "--7MA4YWxkTrZu0gW\r\nContent-Disposition: form-data; {disposition}\r\n\r\n{content}\r\n"
            )
        };
        let fields: String =
            fields.iter().map(|(name, value)| part(format!("name=\"{name}\""), value)).collect();
        fields
            + &part(
                "name=\"file\"; filename=\"a.bin\"".into(),
                &"0123456789-\r\nabcdefg".repeat(1_000_000),
            )
            + "--7MA4YWxkTrZu0gW--\r\n"
    };
    vec![
        load("Telegram, small", 8, &|chat| {
            (
                format!("{bot}/sendMessage"),
                json,
                json!({ "chat_id": chat, "text": "Build 41 passed", "allow_paid_broadcast": true })
                    .to_string(),
            )
        }),
        load("Discord, small", 8, &|chat| {
            (
                format!("/api/v10/channels/{chat}/messages"),
                json,
                json!({ "content": "Build 41 passed" }).to_string(),
            )
        }),
        load("Slack, small", 8, &|chat| {
            let body = json!({ "channel": format!("C{chat}"), "text": "Build 41 passed" });
            ("/api/chat.postMessage".into(), json, body.to_string())
        }),
        load("Model, small", 8, &|_| ("/v1/messages".into(), json, prompt(100))),
        load("Model, 1 MB prompt", 1, &|_| ("/v1/messages".into(), json, prompt(1_000_000))),
        load("Telegram, 20 MB upload", 1, &|_| {
            (
                format!("{bot}/sendDocument"),
                multipart,
                upload(&[("chat_id", "1"), ("allow_paid_broadcast", "true")]),
            )
        }),
        load("Discord, 20 MB upload", 1, &|_| {
            ("/api/v10/channels/1/messages".into(), multipart, upload(&[("payload_json", "{}")]))
        }),
        load("Model, stream of 2,000 events", 1, &|_| {
            ("/v1/messages?stream=2000".into(), json, prompt(100))
        }),
    ]
}

type Send = Box<dyn Fn(Request<Bytes>) -> LocalBoxFuture<'static, Response<Body>>>;

fn through_layer(policy: Builder) -> Send {
    let layer = policy.build().unwrap().service();
    Box::new(move |request| {
        layer.clone().oneshot(request.map(Body::from)).map(Result::unwrap).boxed_local()
    })
}

fn through_reqwest(builder: reqwest_middleware::ClientBuilder) -> Send {
    let client = builder.build();
    Box::new(move |request| {
        let client = client.clone();
        async move {
            Response::from(client.execute(request.try_into().unwrap()).await.unwrap())
                .map(Body::new)
        }
        .boxed_local()
    })
}

pub fn clients() {
    let base = sink();
    block_on(async {
        let reqwest = || reqwest::Client::builder().no_proxy();
        let bare = || reqwest_middleware::ClientBuilder::new(reqwest().build().unwrap());
        let client = Client::new();
        let contenders: [Send; 6] = [
            Box::new(move |request| {
                client
                    .clone()
                    .oneshot(request.map(Body::from))
                    .map(|sent| sent.unwrap().map(Body::new))
                    .boxed_local()
            }),
            through_layer(policy()),
            through_layer(policy().native()),
            through_reqwest(bare()),
            through_reqwest(policy().build().unwrap().reqwest(reqwest()).unwrap()),
            through_reqwest(bare().with(RetryTransientMiddleware::new_with_policy(
                ExponentialBackoff::builder().build_with_max_retries(2),
            ))),
        ];
        header(&[
            "Call",
            "bare client",
            "tower layer",
            "the same without wasmtime",
            "bare reqwest",
            "reqwest middleware",
            "reqwest-retry",
        ]);
        for load in loads(&base).into_iter().flat_map(Load::alone_and_together) {
            let mut samples = [const { Vec::new() }; 6];
            for _ in 0..ROUNDS {
                for (send, samples) in contenders.iter().zip(&mut samples) {
                    samples.push(round(send, &load).await);
                }
            }
            let cells = |name: String, pick: fn(&(f64, f64)) -> f64| {
                let micros =
                    samples.each_ref().map(|samples| median(samples.iter().map(pick).collect()));
                let cell = |at: usize, bare: usize| match micros[at] {
                    time if at == bare => format!("{time:.1} µs"),
                    time => format!("{:+.1} µs, {:.2}×", time - micros[bare], micros[bare] / time),
                };
                row([name, cell(0, 0), cell(1, 0), cell(2, 0), cell(3, 3), cell(4, 3), cell(5, 3)]);
            };
            cells(load.title(), |sample| sample.0);
            if load.name.contains("stream") {
                cells("The same, to its first content".into(), |sample| sample.1);
            }
        }
    });
}

/// Microseconds for each call, and to each call's first bytes.
async fn round(send: &Send, load: &Load) -> (f64, f64) {
    let started = Instant::now();
    let workers = load.requests.iter().map(async |request| {
        let (mut calls, mut waited) = (0.0, Duration::ZERO);
        while started.elapsed() < ROUND {
            let sent = Instant::now();
            let response = send(request.clone()).await;
            assert_eq!(response.status(), 200);
            let mut body = response.into_body();
            body.frame().await;
            (calls, waited) = (calls + 1.0, waited + sent.elapsed());
            while body.frame().await.transpose().unwrap().is_some() {}
        }
        (calls, waited.as_secs_f64())
    });
    let (calls, waited) = join_all(workers)
        .await
        .into_iter()
        .fold((0.0, 0.0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
    (started.elapsed().as_secs_f64() * 1e6 / calls, waited * 1e6 / calls)
}
