//! Connections that are kept for reuse, but only while they are known not to be closing.
//!
//! A request that races a server's idle close cannot be told from one that was processed, and
//! would end `unknown`. So a connection is reused only while it has been idle for clearly less than
//! the server allows: what `Keep-Alive` states, or else how long its connections were seen to last.
//! One that is too old to use is kept, to see how long that is. hyper-util's pool has one timeout
//! for all servers, and cannot do this.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use http::uri::{Authority, Scheme};
use http::{HeaderMap, Request, Response, Uri};
use hyper::body::Incoming;
use hyper::client::conn::{TrySendError, http1, http2};
use hyper_util::client::legacy::connect::Connection as _;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use parking_lot::Mutex;
use std::collections::HashMap;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::connect::{Connector, Stream};
use crate::{Body, BoxError};

/// How long an idle connection is kept.
const MOST_IDLE_TIME: Duration = Duration::from_secs(30);
/// How many idle connections are kept to one origin.
const MOST_IDLE: usize = 256;
/// How long a server that has shown nothing yet is taken to keep an idle connection.
const ASSUMED_IDLE_TIMEOUT: Duration = Duration::from_secs(1);
/// Room for a round trip, and for a server's coarse timer.
const MARGIN: Duration = Duration::from_secs(1);
/// A connection this fresh is always used, so that a busy client never runs through its ports.
const FRESH: Duration = Duration::from_millis(100);
const SWEEP_EVERY: Duration = Duration::from_millis(250);
/// How long what was seen of a server is kept after its last connection.
const REMEMBERED_FOR: Duration = Duration::from_secs(60);
const MOST_RESPONSE_HEADERS: usize = 1024;

pub type Origin = (Scheme, Authority);

pub struct Pool {
    connector: Connector,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    servers: HashMap<Origin, Server>,
    sweeper: Option<JoinHandle<()>>,
}

struct Server {
    /// The most recently used is last.
    idle: Vec<Idle>,
    /// How long its connections have been seen to stay open while idle.
    idle_timeout: Duration,
    http2: Option<http2::SendRequest<Body>>,
    speaks_only_http1: bool,
    /// Closes when the connection that may turn out to be HTTP/2, and serve all, is made or not.
    negotiating: Option<watch::Receiver<()>>,
    last_used: Instant,
}

struct Idle {
    connection: Http1,
    since: Instant,
    stated_timeout: Option<Duration>,
    /// How long it had been idle when it was last known to be open.
    lasted: Duration,
}

pub enum Connection {
    Http1(Http1),
    Http2(http2::SendRequest<Body>),
}

pub struct Http1 {
    sender: http1::SendRequest<Body>,
    home: Arc<Home>,
}

/// The way back to the pool for one HTTP/1 connection.
struct Home {
    pool: Weak<Pool>,
    origin: Origin,
    /// The sender and the stated timeout, while a response body is being read.
    busy: Mutex<Option<(http1::SendRequest<Body>, Option<Duration>)>>,
}

impl Pool {
    pub fn new(connector: Connector) -> Arc<Self> {
        Arc::new(Self { connector, state: Mutex::default() })
    }

    /// A connection that is open, and safe to use.
    pub fn take(&self, origin: &Origin) -> Option<Connection> {
        let mut state = self.state.lock();
        let server = state.servers.get_mut(origin)?;
        server.last_used = Instant::now();
        if let Some(sender) = server.http2.as_ref().filter(|sender| !sender.is_closed()) {
            return Some(Connection::Http2(sender.clone()));
        }
        let idle = server.idle.pop_if(|idle| {
            let timeout = idle.stated_timeout.unwrap_or(server.idle_timeout);
            let safe = timeout.saturating_sub(MARGIN).max(timeout / 2).max(FRESH);
            server.last_used - idle.since < safe
        });
        idle.map(|idle| Connection::Http1(idle.connection))
    }

    /// A new connection, or the HTTP/2 connection that another request was making.
    pub async fn connect(self: &Arc<Self>, origin: &Origin) -> Result<Connection, BoxError> {
        let (negotiating, negotiated) = watch::channel(());
        let earlier = self.with_server(origin, |server| {
            if origin.0 == Scheme::HTTP || server.speaks_only_http1 {
                return None;
            }
            let earlier = server.negotiating.clone().filter(|other| other.has_changed().is_ok());
            server.negotiating = earlier.clone().or(Some(negotiated));
            earlier
        });
        if let Some(mut earlier) = earlier {
            let _ = earlier.changed().await;
            if let Some(connection) = self.take_http2(origin) {
                return Ok(connection);
            }
        }
        let (scheme, authority) = origin.clone();
        let uri = Uri::builder().scheme(scheme).authority(authority).path_and_query("/").build()?;
        let stream = self.connector.clone().connect(uri).await?;
        let connection = if stream.connected().is_negotiated_h2() {
            self.start_http2(origin, stream).await?
        } else {
            self.start_http1(origin, stream).await?
        };
        drop(negotiating);
        Ok(connection)
    }

    fn take_http2(self: &Arc<Self>, origin: &Origin) -> Option<Connection> {
        let sender = self.with_server(origin, |server| server.http2.clone());
        sender.filter(|sender| !sender.is_closed()).map(Connection::Http2)
    }

    async fn start_http2(
        self: &Arc<Self>,
        origin: &Origin,
        stream: Stream,
    ) -> hyper::Result<Connection> {
        let mut builder = http2::Builder::new(TokioExecutor::new());
        let (sender, connection) = builder.timer(TokioTimer::new()).handshake(stream).await?;
        tokio::spawn(connection);
        self.with_server(origin, |server| server.http2 = Some(sender.clone()));
        Ok(Connection::Http2(sender))
    }

    async fn start_http1(
        self: &Arc<Self>,
        origin: &Origin,
        stream: Stream,
    ) -> hyper::Result<Connection> {
        let mut builder = http1::Builder::new();
        let (sender, connection) =
            builder.max_headers(MOST_RESPONSE_HEADERS).handshake(stream).await?;
        self.with_server(origin, |server| server.speaks_only_http1 = true);
        let home = Arc::new(Home {
            pool: Arc::downgrade(self),
            origin: origin.clone(),
            busy: None.into(),
        });
        let returning = home.clone();
        tokio::spawn(async move {
            let mut connection = pin!(connection.with_upgrades());
            // The poll that reads the end of a body frees the connection, before its reader goes on.
            poll_fn(|context| {
                let polled = connection.as_mut().poll(context);
                returning.return_if_ready();
                polled
            })
            .await
        });
        Ok(Connection::Http1(Http1 { sender, home }))
    }

    /// Frees the descriptors that nothing is using.
    pub fn close_idle(&self) {
        self.state.lock().servers.values_mut().for_each(|server| server.idle.clear());
    }

    fn with_server<T>(self: &Arc<Self>, origin: &Origin, act: impl FnOnce(&mut Server) -> T) -> T {
        let state = &mut *self.state.lock();
        if state.sweeper.as_ref().is_none_or(JoinHandle::is_finished) {
            state.sweeper = Some(tokio::spawn(sweep(Arc::downgrade(self))));
        }
        if let Some(server) = state.servers.get_mut(origin) {
            return act(server);
        }
        act(state.servers.entry(origin.clone()).or_insert(Server {
            idle: Vec::new(),
            idle_timeout: ASSUMED_IDLE_TIMEOUT,
            http2: None,
            speaks_only_http1: false,
            negotiating: None,
            last_used: Instant::now(),
        }))
    }
}

/// Watches the idle connections, while there are servers to remember.
async fn sweep(pool: Weak<Pool>) {
    loop {
        // A close that came before this moment has been read by the time that the sleep ends.
        let checked = Instant::now();
        tokio::time::sleep(SWEEP_EVERY).await;
        let Some(pool) = pool.upgrade() else { return };
        let state = &mut *pool.state.lock();
        state.servers.retain(|_, server| server.sweep(checked));
        if state.servers.is_empty() {
            state.sweeper = None;
            return;
        }
    }
}

impl Server {
    /// Learns from the connections as they were at `checked`. False if the server can be forgotten.
    fn sweep(&mut self, checked: Instant) -> bool {
        let mut shortest_closed = None;
        self.idle.retain_mut(|idle| {
            if idle.connection.sender.is_closed() {
                shortest_closed = Some(idle.lasted);
                return false;
            }
            idle.lasted = checked - idle.since;
            self.idle_timeout = self.idle_timeout.max(idle.lasted);
            idle.lasted < MOST_IDLE_TIME
        });
        self.idle_timeout = shortest_closed.unwrap_or(self.idle_timeout);
        let unused = checked - self.last_used;
        if unused >= MOST_IDLE_TIME {
            self.http2 = None;
        }
        !self.idle.is_empty() || unused < REMEMBERED_FOR
    }
}

impl Connection {
    pub fn is_http2(&self) -> bool {
        matches!(self, Self::Http2(_))
    }

    pub async fn send(
        self,
        request: Request<Body>,
    ) -> Result<Response<Incoming>, TrySendError<Request<Body>>> {
        match self {
            Self::Http2(mut sender) => sender.try_send_request(request).await,
            Self::Http1(Http1 { mut sender, home }) => {
                let response = sender.try_send_request(request).await?;
                *home.busy.lock() = Some((sender, stated_idle_timeout(response.headers())));
                home.return_if_ready();
                Ok(response)
            }
        }
    }
}

impl Home {
    fn return_if_ready(self: &Arc<Self>) {
        let ready = self.busy.lock().take_if(|(sender, _)| sender.is_ready());
        let Some((sender, stated_timeout)) = ready else { return };
        let Some(pool) = self.pool.upgrade() else { return };
        pool.with_server(&self.origin, |server| {
            if server.idle.len() == MOST_IDLE {
                server.idle.remove(0);
            }
            let (connection, since) = (Http1 { sender, home: self.clone() }, Instant::now());
            server.idle.push(Idle { connection, since, stated_timeout, lasted: Duration::ZERO });
        });
    }
}

/// The `timeout` of a `Keep-Alive` header.
pub fn stated_idle_timeout(headers: &HeaderMap) -> Option<Duration> {
    headers.get("keep-alive")?.to_str().ok()?.split([',', ';']).find_map(|parameter| {
        let (name, value) = parameter.split_once('=')?;
        let seconds = value.trim().trim_matches('"').parse::<u32>().ok()?;
        name.trim().eq_ignore_ascii_case("timeout").then(|| Duration::from_secs(seconds.into()))
    })
}
