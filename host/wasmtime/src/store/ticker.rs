//! The thread that moves entries between an engine and a store.

use std::sync::{Arc, Weak, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tokio::runtime::Handle;
use tokio::sync::{Notify, oneshot};
use tokio::time::MissedTickBehavior;

use crate::engine::{Engine, Sink};
use crate::{BoxError, Entry, SetupError, Store};

/// How often other processes hear that this one is alive, and it hears of them.
const TICK: Duration = Duration::from_millis(250);
/// How long a new client waits for the store's entries. It is longer than SQLite waits for a lock.
const FIRST_READ: Duration = Duration::from_secs(12);
/// How long the last client waits for the last entries to be written.
const LAST_WRITE: Duration = Duration::from_secs(1);

/// A store that is attached to an engine. The thread ends when this is dropped.
pub struct Ticker {
    pub store: Arc<dyn Store>,
    engine: Arc<Engine>,
    outbox: Arc<Outbox>,
    _sink: Arc<Sink>,
    /// Has the result of the first exchange, and closes when the thread ends.
    news: Mutex<mpsc::Receiver<Result<(), BoxError>>>,
}

#[derive(Default)]
struct Outbox {
    pending: Mutex<Pending>,
    changed: Notify,
}

#[derive(Default)]
struct Pending {
    /// Only the last under each key matters, so a store that is down costs little memory.
    entries: FxHashMap<String, (Instant, Entry)>,
    /// Dropped once those entries have been offered to the store.
    flushes: Vec<oneshot::Sender<()>>,
    is_last: bool,
}

impl Ticker {
    /// Joins or starts the store's ticker. The engine has the store's entries when this returns.
    pub fn attach(engine: &Arc<Engine>, store: Arc<dyn Store>) -> Result<Arc<Self>, SetupError> {
        static RUNNING: Mutex<Vec<Weak<Ticker>>> = Mutex::new(Vec::new());
        let mut running = RUNNING.lock();
        running.retain(|ticker| ticker.strong_count() > 0);
        let is_same = |ticker: &Arc<Self>| {
            Arc::ptr_eq(&ticker.engine, engine) && Arc::ptr_eq(&ticker.store, &store)
        };
        if let Some(ticker) = running.iter().filter_map(Weak::upgrade).find(is_same) {
            return Ok(ticker);
        }
        let ticker = Self::start(engine, store)
            .map_err(|error| SetupError::Store(format!("cannot use the store: {error}")))?;
        running.push(Arc::downgrade(&ticker));
        Ok(ticker)
    }

    fn start(engine: &Arc<Engine>, store: Arc<dyn Store>) -> Result<Arc<Self>, BoxError> {
        let outbox = Arc::<Outbox>::default();
        let posted = outbox.clone();
        let sink = engine.subscribe(move |entries| {
            let dated = |entry: &Entry| (entry.key.clone(), (Instant::now(), entry.clone()));
            posted.change(|pending| pending.entries.extend(entries.iter().map(dated)));
        });
        let worker = Worker {
            engine: engine.clone(),
            store: store.clone(),
            outbox: outbox.clone(),
            clock: Handle::try_current().ok(),
        };
        let (sender, news) = mpsc::channel();
        let dispatch = tracing::dispatcher::get_default(Clone::clone);
        std::thread::Builder::new().name("reprise-store".into()).spawn(move || {
            let _logging = tracing::dispatcher::set_default(&dispatch);
            match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => runtime.block_on(worker.run(&sender)),
                Err(error) => drop(sender.send(Err(error.into()))),
            }
        })?;
        let first = news.recv_timeout(FIRST_READ);
        let ticker = Self { store, engine: engine.clone(), outbox, _sink: sink, news: news.into() };
        first.map_err(|_| "it does not answer")??;
        Ok(Arc::new(ticker))
    }

    /// Waits until the entries so far have been written, or have failed to be.
    pub async fn flush(&self) {
        let (flush, flushed) = oneshot::channel();
        self.outbox.change(|pending| pending.flushes.push(flush));
        let _ = flushed.await;
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.outbox.change(|pending| pending.is_last = true);
        let _ = self.news.get_mut().recv_timeout(LAST_WRITE);
    }
}

impl Outbox {
    fn change(&self, change: impl FnOnce(&mut Pending)) {
        change(&mut self.pending.lock());
        self.changed.notify_one();
    }
}

struct Worker {
    engine: Arc<Engine>,
    store: Arc<dyn Store>,
    outbox: Arc<Outbox>,
    /// The runtime that the engine's calls run on, whose clock a test may have paused.
    clock: Option<Handle>,
}

impl Worker {
    async fn run(self, news: &mpsc::Sender<Result<(), BoxError>>) {
        let _ = news.send(self.exchange().await);
        let mut ticks = tokio::time::interval_at(tokio::time::Instant::now() + TICK, TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut is_down = false;
        while !self.outbox.pending.lock().is_last {
            let result = tokio::select! {
                biased;
                _ = ticks.tick() => self.exchange().await,
                () = self.outbox.changed.notified() => self.write().await,
            };
            if let (Err(error), false) = (&result, is_down) {
                tracing::warn!(target: "reprise", %error, "holds cannot be shared through the store");
            }
            is_down = result.is_err();
        }
        let _ = self.write().await;
    }

    async fn exchange(&self) -> Result<(), BoxError> {
        self.with_engine(|engine| engine.share(false));
        let written = self.write().await;
        let entries = self.store.read_entries().await?;
        self.with_engine(|engine| engine.merge(&entries));
        written
    }

    async fn write(&self) -> Result<(), BoxError> {
        let (mut dated, _flushes) = {
            let pending = &mut *self.outbox.pending.lock();
            (std::mem::take(&mut pending.entries), std::mem::take(&mut pending.flushes))
        };
        let aged = |(since, entry): &(Instant, Entry)| Entry {
            ttl_ms: entry.ttl_ms - since.elapsed().as_secs_f64() * 1e3,
            ..entry.clone()
        };
        let entries: Vec<_> = dated.values().map(aged).collect();
        if entries.is_empty() {
            return Ok(());
        }
        self.store.put_entries(entries).await.inspect_err(|_| {
            // They are tried again at the next tick, unless later ones have replaced them.
            dated.retain(|_, entry| aged(entry).ttl_ms > 0.0);
            let pending = &mut self.outbox.pending.lock().entries;
            dated.extend(pending.drain());
            *pending = dated;
        })
    }

    fn with_engine(&self, act: impl FnOnce(&Engine)) {
        let _clock = self.clock.as_ref().map(Handle::enter);
        act(&self.engine);
    }
}
