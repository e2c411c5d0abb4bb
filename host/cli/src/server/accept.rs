//! Taking connections, but no more than there are descriptors to serve.
//!
//! A server that accepts until it has none left cannot reach its upstream, and fails every
//! call. The clients beyond the limit wait in the kernel's queue instead.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::FutureExt;
use http::header::CONNECTION;
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, Version};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::server::graceful::GracefulShutdown;
use reprise_host::Body;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep};

use super::body::Answer;
use super::socket::{Exchange, KEEP_ALIVE, Phase, Socket};
use super::{Log, lists};

/// A request's line and headers must fit in this many bytes, and this many headers.
const MAX_HEAD: usize = 64 << 10;
const MAX_HEADERS: usize = 2_000;
/// A burst of calls is a burst of connections. The system lowers this to its own limit.
const BACKLOG: u32 = 65_535;
const WARN_EVERY: Duration = Duration::from_secs(60);

pub struct Listener {
    pub address: SocketAddr,
    listener: TcpListener,
    most_clients: usize,
    slots: Arc<Semaphore>,
    log: Log,
    warned_at: Option<Instant>,
}

impl Listener {
    pub fn bind(address: SocketAddr, most_clients: usize, log: Log) -> Result<Self> {
        let listen = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(cfg!(unix))?;
            socket.bind(address)?;
            socket.listen(BACKLOG)
        };
        let listener = listen().with_context(|| format!("cannot listen on {address}"))?;
        let (address, slots) = (listener.local_addr()?, Semaphore::new(most_clients).into());
        Ok(Self { address, listener, most_clients, slots, log, warned_at: None })
    }

    /// Serves until `stop`, and returns the connections that are still open.
    pub async fn accept<F>(
        mut self,
        respond: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static,
        stop: impl Future<Output = ()>,
    ) -> GracefulShutdown
    where
        F: Future<Output = Response<Body>> + Send + 'static,
    {
        let mut http = http1::Builder::new();
        // The socket keeps the time, since hyper's timer cannot tell an idle client from a slow one.
        http.header_read_timeout(None).max_header_size(MAX_HEAD).max_headers(MAX_HEADERS);
        // The socket also watches for a client that goes. hyper would take a second buffer to do so.
        http.half_close(true);
        let (connections, mut stop) = (GracefulShutdown::new(), pin!(stop));
        loop {
            let (stream, slot) = tokio::select! {
                client = self.next_client() => client,
                () = &mut stop => return connections,
            };
            let (exchange, respond) = (Exchange::new(slot), respond.clone());
            let socket = Socket::new(stream, exchange.clone());
            let service = hyper::service::service_fn(move |request: Request<Incoming>| {
                let exchange = exchange.clone();
                exchange.enter(Phase::Asked);
                let is_old = request.version() == Version::HTTP_10;
                let is_last = is_old || lists(request.headers(), &CONNECTION, "close");
                respond(request).map(move |mut response| {
                    if !is_last {
                        announce_idle_limit(response.headers_mut(), &exchange);
                    }
                    Ok::<_, Infallible>(Answer::wrap(response, exchange, is_old))
                })
            });
            tokio::spawn(connections.watch(http.serve_connection(TokioIo::new(socket), service)));
        }
    }

    async fn next_client(&mut self) -> (TcpStream, OwnedSemaphorePermit) {
        if self.slots.available_permits() == 0 {
            let (most, address) = (self.most_clients, self.address);
            self.warn(format!("{address} has file descriptors for only {most} connections"));
        }
        let slot = self.slots.clone().acquire_owned().await.expect("it is never closed");
        loop {
            match self.listener.accept().await {
                Ok((stream, _)) => return (stream, slot),
                Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    self.warn(format!("cannot accept a connection: {error}"));
                    sleep(Duration::from_millis(50)).await;
                }
            }
        }
    }

    fn warn(&mut self, what: String) {
        if self.warned_at.is_none_or(|at| at.elapsed() > WARN_EVERY) {
            self.warned_at = Some(Instant::now());
            self.log.warn(format_args!("shortage: {what}, so new clients wait (see ulimit -Hn)"));
        }
    }
}

/// A close that the client does not expect can meet its next request, whose fate it then cannot know.
fn announce_idle_limit(headers: &mut HeaderMap, exchange: &Exchange) {
    if exchange.is_crowded() {
        headers.insert(CONNECTION, HeaderValue::from_static("close"));
    } else if !headers.contains_key(CONNECTION) {
        headers.insert(const { HeaderName::from_static("keep-alive") }, KEEP_ALIVE);
    }
}
