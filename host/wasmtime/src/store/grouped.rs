//! Group commit: operations that are pending together share one write to the disk, or one
//! round trip. Without it, a durable call would cost a sync of its own.

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::{ListStore, Page, Store};
use crate::{BoxError, Entry, Swap};

/// Where records and entries are kept. Each method blocks, and words its errors for the user.
pub trait Backend: Send + 'static {
    /// Makes the swaps in order, and returns the value that each found.
    fn swap_all(&mut self, swaps: &[Swap]) -> Result<Vec<Option<String>>, String>;

    fn put_entries(&mut self, entries: &[Entry]) -> Result<(), String>;

    /// The entries written after `position`, which is moved past them.
    fn read_entries(&mut self, position: &mut i64) -> Result<Vec<Entry>, String>;

    fn list(&mut self, cursor: Option<&str>) -> Result<Page, String>;
}

type Answer = oneshot::Sender<Result<Option<String>, String>>;
type Job<B> = Box<dyn FnOnce(&mut B) + Send>;

struct Pending<B> {
    swaps: Vec<Swap>,
    answers: Vec<Answer>,
    jobs: Vec<Job<B>>,
    has_worker: bool,
}

/// One connection, and the work that waits for it.
pub struct Connection<B> {
    backend: Mutex<B>,
    pending: Mutex<Pending<B>>,
    /// The view that each engine has, by the engine's address.
    views: Mutex<Vec<(usize, Weak<Grouped<B>>)>>,
}

impl<B: Backend> Connection<B> {
    pub fn new(backend: B) -> Arc<Self> {
        let pending =
            Pending { swaps: Vec::new(), answers: Vec::new(), jobs: Vec::new(), has_worker: false };
        Arc::new(Self { backend: backend.into(), pending: pending.into(), views: Mutex::default() })
    }

    /// The store as `engine` sees it, which all of that engine's clients share; or else a new view.
    pub fn view(self: Arc<Self>, engine: Option<usize>) -> Arc<dyn ListStore> {
        let mut views = self.views.lock();
        views.retain(|(_, view)| view.strong_count() > 0);
        let known = views.iter().find(|(other, _)| Some(*other) == engine);
        known.and_then(|(_, view)| view.upgrade()).unwrap_or_else(|| {
            let view = Arc::new(Grouped { connection: self.clone(), position: Arc::default() });
            views.extend(engine.map(|engine| (engine, Arc::downgrade(&view))));
            view
        })
    }

    fn submit(self: &Arc<Self>, add: impl FnOnce(&mut Pending<B>)) {
        let mut pending = self.pending.lock();
        add(&mut pending);
        if !std::mem::replace(&mut pending.has_worker, true) {
            drop(pending);
            let worker = Worker(self.clone());
            match Handle::try_current() {
                Ok(runtime) => drop(runtime.spawn_blocking(move || drop(worker))),
                Err(_) => drop(worker),
            }
        }
    }

    async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl FnOnce(&mut B) -> Result<T, String> + Send + 'static,
    ) -> Result<T, BoxError> {
        let (answer, answered) = oneshot::channel();
        self.submit(|pending| pending.jobs.push(Box::new(|backend| _ = answer.send(job(backend)))));
        Ok(answered.await??)
    }
}

/// Does all pending work when it is dropped. A runtime that is shutting down drops its blocking
/// tasks unrun, and other runtimes may be waiting on this one.
struct Worker<B: Backend>(Arc<Connection<B>>);

impl<B: Backend> Drop for Worker<B> {
    fn drop(&mut self) {
        loop {
            let mut pending = self.0.pending.lock();
            pending.has_worker = !pending.swaps.is_empty() || !pending.jobs.is_empty();
            if !pending.has_worker {
                return;
            }
            let swaps = std::mem::take(&mut pending.swaps);
            let answers = std::mem::take(&mut pending.answers);
            let jobs = std::mem::take(&mut pending.jobs);
            drop(pending);

            let mut backend = self.0.backend.lock();
            if !swaps.is_empty() {
                let answers = answers.into_iter();
                match backend.swap_all(&swaps) {
                    Ok(found) => answers.zip(found).for_each(|(to, was)| _ = to.send(Ok(was))),
                    Err(why) => answers.for_each(|to| _ = to.send(Err(why.clone()))),
                }
            }
            jobs.into_iter().for_each(|job| job(&mut backend));
        }
    }
}

/// One reader's view of a connection: each reader must see every entry once.
struct Grouped<B> {
    connection: Arc<Connection<B>>,
    position: Arc<Mutex<i64>>,
}

#[async_trait]
impl<B: Backend> Store for Grouped<B> {
    async fn swap(&self, swap: Swap) -> Result<Option<String>, BoxError> {
        let (answer, answered) = oneshot::channel();
        self.connection.submit(|pending| {
            pending.swaps.push(swap);
            pending.answers.push(answer);
        });
        Ok(answered.await??)
    }

    async fn put_entries(&self, entries: Vec<Entry>) -> Result<(), BoxError> {
        self.connection.run(move |backend| backend.put_entries(&entries)).await
    }

    async fn read_entries(&self) -> Result<Vec<Entry>, BoxError> {
        let position = self.position.clone();
        self.connection.run(move |backend| backend.read_entries(&mut position.lock())).await
    }
}

#[async_trait]
impl<B: Backend> ListStore for Grouped<B> {
    async fn list(&self, cursor: Option<String>) -> Result<Page, BoxError> {
        self.connection.run(move |backend| backend.list(cursor.as_deref())).await
    }
}
