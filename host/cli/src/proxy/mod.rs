//! `reprise proxy`.

mod flushed;
mod forward;
mod guard;
mod metrics;

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::pin::pin;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use futures_util::FutureExt;
use http::{Request, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use reprise_host::Body;
use serde_json::json;
use tokio::net::{TcpListener, TcpSocket};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use self::flushed::Flushed;
use self::forward::{Forwarder, Upstream};
use self::metrics::Metrics;
use crate::progress::{Progress, say};
use crate::{Common, Format, signal};

/// A request's line and headers must come within this time, and fit in this many bytes.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEAD: usize = 64 << 10;

const EXAMPLES: &str = "Examples:
  reprise proxy --listen 8081 --upstream https://api.telegram.org
  reprise proxy --listen 0.0.0.0:8080 --upstream https://api.openai.com --redis redis://cache --metrics 9090";

/// Put the policy in front of one server, for clients that can change only a base URL
///
/// On SIGTERM it stops accepting, answers waiting calls as deferred, and lets the others finish.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Proxy {
    /// Where to listen. A bare port is on loopback
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080", value_parser = address)]
    listen: SocketAddr,
    /// The server that every request goes to
    #[arg(long, value_name = "URL")]
    upstream: String,
    /// Share holds and learnt limits with other proxies, through Redis or Valkey
    #[arg(long, value_name = "URL", env = "REPRISE_REDIS_URL", hide_env_values = true)]
    redis: Option<String>,
    /// Serve /metrics and /health here
    #[arg(long, value_name = "ADDR", value_parser = address)]
    metrics: Option<SocketAddr>,
    /// Refuse a larger request body
    #[arg(long, value_name = "MIB", default_value_t = 128)]
    max_body_mib: u32,
    /// How many threads to serve on
    #[arg(long, value_name = "N", default_value = "1")]
    workers: NonZeroUsize,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text
        .trim_start_matches(':')
        .parse()
        .ok()
        .map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    port.or_else(|| text.to_socket_addrs().ok()?.next()).ok_or("give a port, or HOST:PORT")
}

impl Proxy {
    pub fn run(self, common: &Common) -> Result<ExitCode> {
        if self.workers.get() == 1 {
            return crate::on_one_thread(self.serve(common));
        }
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        runtime
            .worker_threads(self.workers.get())
            .enable_all()
            .build()?
            .block_on(self.serve(common))
    }

    async fn serve(self, common: &Common) -> Result<ExitCode> {
        let upstream = Upstream::parse(&self.upstream).context("--upstream")?;
        log_host_trouble(common.format);
        let metrics = Arc::new(Metrics::new());
        let (log, counted) =
            (Progress::plain(common.format), self.metrics.map(|_| metrics.clone()));
        let wants_successes = common.format == Format::Json || counted.is_some();
        let mut builder = common.policy().on_event(move |event| {
            log.event(event);
            counted.iter().for_each(|metrics| metrics.count(event));
        });
        if !wants_successes {
            builder = builder.skip_first_try_successes();
        }
        if let Some(url) = self.redis.filter(|url| !url.is_empty()) {
            builder = builder.redis(url);
        }
        let policy = builder.build()?;

        let listener = listen(self.listen)?;
        let monitor = self.metrics.map(listen).transpose()?;
        let stop = signal::stop();
        let (address, monitor_address) =
            (listener.local_addr()?, monitor.as_ref().map(TcpListener::local_addr).transpose()?);
        match common.format {
            Format::Text => say(format_args!("reprise: listening on {address}")),
            Format::Json => say(json!({ "listening": address, "metrics": monitor_address })),
        }
        if let Some(monitor) = monitor {
            let policy = policy.clone();
            let respond = move |request: Request<Incoming>| {
                std::future::ready(metrics.respond(request.uri().path(), &policy))
            };
            tokio::spawn(accept(monitor, respond, std::future::pending()));
        }

        let forwarder =
            Arc::new(Forwarder::new(&policy, upstream, u64::from(self.max_body_mib) << 20));
        let connections = accept(listener, move |request| forwarder.forward(request), stop).await;
        let again = signal::stop();
        policy.close();
        Ok(tokio::select! {
            () = connections.shutdown() => ExitCode::SUCCESS,
            () = again => ExitCode::FAILURE,
        })
    }
}

fn listen(address: SocketAddr) -> Result<TcpListener> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        // A burst of calls is a burst of connections.
        socket.listen(4096)
    };
    listen().with_context(|| format!("cannot listen on {address}"))
}

/// Serves until `stop`, and returns the connections that are still open.
async fn accept<F>(
    listener: TcpListener,
    respond: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static,
    stop: impl Future<Output = ()>,
) -> GracefulShutdown
where
    F: Future<Output = Response<Body>> + Send + 'static,
{
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_header_size(MAX_HEAD);
    let (connections, mut stop) = (GracefulShutdown::new(), pin!(stop));
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut stop => return connections,
        };
        let Ok((stream, _)) = accepted else {
            // Out of file descriptors, most likely. Some will come free.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let respond = respond.clone();
        let service = hyper::service::service_fn(move |request| {
            respond(request).map(|response| Ok::<_, Infallible>(response.map(Flushed::from)))
        });
        tokio::spawn(connections.watch(http.serve_connection(TokioIo::new(stream), service)));
    }
}

/// Events have a hook of their own. This is for the rest: Redis coming and going, and traps.
fn log_host_trouble(format: Format) {
    let wanted = Targets::new()
        .with_target("reprise", Level::ERROR)
        .with_target("reprise::redis", Level::INFO);
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .without_time();
    let subscriber = tracing_subscriber::registry().with(wanted);
    match format {
        Format::Text => subscriber.with(lines).init(),
        Format::Json => subscriber.with(lines.json().flatten_event(true)).init(),
    }
}
