//! Moving entries between engines, through Redis or Valkey.
//!
//! Each entry is published, for the engines that are running, and stored with its
//! time to live, for those that start later. All of it happens on a thread of its
//! own: no call ever waits for the server, and with the server down they go on alone.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use redis::aio::MultiplexedConnection;
use redis::{Client, ConnectionAddr, RedisResult};
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use crate::engine::{Engine, Sink};
use crate::{BoxError, Entry, SetupError};

/// The channel, and the start of every key. The number is the version of the format.
const NAMESPACE: &str = "reprise:2";
/// Entries that wait for the server. There is room for every hold that an engine keeps.
const BACKLOG: usize = 65_536;
const PATIENCE: Duration = Duration::from_secs(2);
/// How long a new engine waits to hear of the holds that are in force.
const BRIEFING: Duration = Duration::from_millis(500);
/// How often the others hear that this engine still has calls under a ceiling.
const TICK: Duration = Duration::from_millis(250);
const RECONNECT_AFTER: Duration = Duration::from_millis(250);

type Outbox = mpsc::Receiver<(Instant, Entry)>;

/// A client for a `redis://` or `rediss://` URL.
pub fn client(url: &str) -> Result<Client, String> {
    // The URL may hold a password, so neither it nor the parser's complaint is shown.
    let client = Client::open(url)
        .map_err(|_| "the Redis URL must look like redis://HOST:PORT or rediss://HOST:PORT")?;
    if matches!(client.get_connection_info().addr(), ConnectionAddr::TcpTls { .. }) {
        // The Redis client takes the process's default, and panics if rustls cannot choose one.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    }
    Ok(client)
}

/// Keeps `engine` in touch with the server at `url`, for as long as the sink is kept.
pub fn attach(url: &str, engine: &Arc<Engine>) -> Result<Arc<Sink>, SetupError> {
    let client = client(url).map_err(SetupError::Settings)?;
    let (sender, outbox) = mpsc::channel(BACKLOG);
    let sink = engine.subscribe(move |entries| {
        entries.iter().for_each(|entry| _ = sender.try_send((Instant::now(), entry.clone())));
    });
    let (briefing, briefed) = std::sync::mpsc::channel();
    let courier = Courier {
        client,
        engine: Arc::downgrade(engine),
        outbox,
        briefing: Some(briefing),
        is_down: false,
    };
    let failed = |error: std::io::Error| SetupError::Component(error.to_string());
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
    let dispatch = tracing::dispatcher::get_default(Clone::clone);
    let run =
        move || tracing::dispatcher::with_default(&dispatch, || runtime.block_on(courier.run()));
    std::thread::Builder::new().name("reprise-redis".into()).spawn(run).map_err(failed)?;
    let _ = briefed.recv_timeout(BRIEFING);
    Ok(sink)
}

struct Courier {
    client: Client,
    engine: Weak<Engine>,
    outbox: Outbox,
    /// Dropped once the stored entries are in, or cannot be had.
    briefing: Option<std::sync::mpsc::Sender<()>>,
    is_down: bool,
}

impl Courier {
    async fn run(mut self) {
        while self.engine.strong_count() > 0 {
            if let Err(error) = self.exchange().await {
                self.briefing = None;
                if !std::mem::replace(&mut self.is_down, true) {
                    tracing::warn!(target: "reprise::redis", %error, "Redis is out of reach; calls go on with local state");
                }
                sleep(RECONNECT_AFTER).await;
            }
        }
    }

    /// Runs one connection, until it fails or the engine is gone.
    async fn exchange(&mut self) -> Result<(), BoxError> {
        let mut subscription = timeout(PATIENCE, self.client.get_async_pubsub()).await??;
        timeout(PATIENCE, subscription.subscribe(NAMESPACE)).await??;
        let mut connection =
            timeout(PATIENCE, self.client.get_multiplexed_async_connection()).await??;
        self.catch_up(&mut connection).await?;
        self.briefing = None;
        if std::mem::take(&mut self.is_down) {
            tracing::info!(target: "reprise::redis", "Redis is back");
        }

        // The server may have restarted, and lost the holds that are still in force.
        self.share(true);

        let (mut sink, mut messages) = subscription.split();
        let (mut heartbeat, mut ticks, mut batch) =
            (interval(PATIENCE), interval(TICK), Vec::new());
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                message = messages.next() => {
                    let message = message.ok_or("the connection was closed")?;
                    self.merge(parse(message.get_payload_bytes()));
                }
                count = self.outbox.recv_many(&mut batch, BACKLOG) => {
                    if count == 0 {
                        return Ok(());
                    }
                    timeout(PATIENCE, send(&mut connection, batch.drain(..))).await??;
                }
                _ = ticks.tick() => self.share(false),
                _ = heartbeat.tick() => timeout(PATIENCE, sink.ping::<()>()).await??,
            }
        }
    }

    /// Reads the entries that are still in force. The server's clock says for how long.
    async fn catch_up(&self, connection: &mut MultiplexedConnection) -> Result<(), BoxError> {
        let mut cursor = 0_u64;
        loop {
            let mut scan = redis::cmd("SCAN");
            scan.arg(cursor).arg("MATCH").arg(format!("{NAMESPACE}:*")).arg("COUNT").arg(1000);
            let keys: Vec<String>;
            (cursor, keys) = timeout(PATIENCE, scan.query_async(connection)).await??;
            if !keys.is_empty() {
                let mut read = redis::pipe();
                keys.iter().for_each(|key| _ = read.get(key).pttl(key));
                let stored: Vec<(Option<Vec<u8>>, i64)> =
                    timeout(PATIENCE, read.query_async(connection)).await??;
                self.merge(stored.into_iter().filter_map(|(json, ttl)| {
                    Some(Entry { ttl_ms: ttl as f64, ..parse(&json?)? })
                }));
            }
            if cursor == 0 {
                return Ok(());
            }
        }
    }

    fn share(&self, all: bool) {
        if let Some(engine) = self.engine.upgrade() {
            engine.share(all);
        }
    }

    fn merge(&self, entries: impl IntoIterator<Item = Entry>) {
        if let Some(engine) = self.engine.upgrade() {
            engine.merge(&entries.into_iter().collect::<Vec<_>>());
        }
    }
}

fn parse(json: &[u8]) -> Option<Entry> {
    let (key, value, ttl_ms) = serde_json::from_slice(json).ok()?;
    Some(Entry { key, value, ttl_ms })
}

async fn send(
    connection: &mut MultiplexedConnection,
    batch: impl Iterator<Item = (Instant, Entry)>,
) -> RedisResult<()> {
    let mut pipe = redis::pipe();
    for (learnt, mut entry) in batch {
        entry.ttl_ms -= learnt.elapsed().as_secs_f64() * 1e3;
        if let (true, Ok(json)) =
            (entry.ttl_ms > 0.0, serde_json::to_string(&(&entry.key, &entry.value, entry.ttl_ms)))
        {
            let key = format!("{NAMESPACE}:{}", entry.key);
            pipe.pset_ex(key, &json, entry.ttl_ms.ceil() as u64)
                .ignore()
                .publish(NAMESPACE, json)
                .ignore();
        }
    }
    if pipe.is_empty() { Ok(()) } else { pipe.exec_async(connection).await }
}
