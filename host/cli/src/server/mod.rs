//! What `reprise proxy` and `reprise serve` share: listening, logging, metrics and stopping.

mod accept;
mod body;
mod log;
mod metrics;
mod socket;

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use futures_util::future::join_all;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode};
use hyper::body::Incoming;
use reprise_host::{Body, Builder, Policy};
use serde_json::json;

use self::accept::Listener;
pub use self::log::Log;
use self::metrics::Metrics;
use crate::request::JSON;
use crate::{Common, Format, signal};

/// Descriptors that are kept for the store, name lookups, the metrics' clients and the like.
const RESERVED_DESCRIPTORS: u64 = 96;
const MOST_MONITORS: usize = 32;

#[derive(Args)]
pub struct Options {
    /// Where to listen. A bare port is on loopback
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080", value_parser = address)]
    listen: SocketAddr,
    /// Share holds, learnt limits and keys with other processes, through Redis or Valkey
    #[arg(long, value_name = "URL", env = "REPRISE_REDIS_URL", hide_env_values = true)]
    redis: Option<String>,
    /// Serve /metrics, /status and /health here
    #[arg(long, value_name = "ADDR", value_parser = address)]
    metrics: Option<SocketAddr>,
    /// How many threads to serve on
    #[arg(long, value_name = "N", default_value = "1")]
    workers: NonZeroUsize,
}

/// A port on loopback, or `HOST:PORT`.
pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.trim_start_matches(':').parse().ok();
    let local = port.map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    local.or_else(|| text.to_socket_addrs().ok()?.next()).ok_or("give a port, or HOST:PORT")
}

impl Options {
    /// Runs `command` on as many threads as were asked for.
    pub fn run(
        &self,
        common: &Common,
        command: impl AsyncFnOnce(Server) -> Result<ExitCode>,
    ) -> Result<ExitCode> {
        let log = Log::new(std::io::stderr(), common.format)?;
        log.take_host_trouble();
        let server = Server {
            options: self,
            common,
            log: log.clone(),
            metrics: Arc::new(Metrics::new()),
            most_clients: most_clients(),
        };
        let ended = match self.workers.get() {
            1 => crate::on_one_thread(command(server)),
            workers => {
                let mut builder = tokio::runtime::Builder::new_multi_thread();
                let runtime = builder.worker_threads(workers).enable_all().build()?;
                let ended = runtime.block_on(command(server));
                runtime.shutdown_background();
                ended
            }
        };
        log.finish();
        ended
    }
}

/// Raises the limit on descriptors as far as it goes. Each client needs one, and its call another.
fn most_clients() -> usize {
    let limit = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(1024).min(1 << 24);
    (limit.saturating_sub(RESERVED_DESCRIPTORS).max(limit / 4) / 2).max(1) as usize
}

/// A server that is about to listen.
pub struct Server<'a> {
    options: &'a Options,
    common: &'a Common,
    metrics: Arc<Metrics>,
    /// Standard error.
    pub log: Log,
    /// How many clients can be connected at once.
    pub most_clients: usize,
}

impl Server<'_> {
    /// A policy whose events are logged and counted.
    pub fn policy(&self) -> Builder {
        let (log, metrics) = (self.log.clone(), self.options.metrics.map(|_| self.metrics.clone()));
        let wants_successes = self.common.format == Format::Json || metrics.is_some();
        let mut builder = self.common.policy().on_event(move |event| {
            log.event(event);
            metrics.iter().for_each(|metrics| metrics.count(event));
        });
        if !wants_successes {
            builder = builder.skip_first_try_successes();
        }
        if let Some(url) = self.options.redis.as_ref().filter(|url| !url.is_empty()) {
            builder = builder.redis(url);
            let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
            if self.common.store.is_none() && !is_set("REPRISE_STORE") {
                builder = builder.store(url);
            }
        }
        builder
    }

    /// Answers with `respond` until a signal comes. It then defers the calls of `policies` that
    /// wait, and ends when the clients have their answers and `background` has finished.
    pub async fn serve<F>(
        self,
        policies: &[Policy],
        respond: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static,
        background: impl Future<Output = ()>,
    ) -> Result<ExitCode>
    where
        F: Future<Output = Response<Body>> + Send + 'static,
    {
        let Self { options, common, log, metrics, most_clients } = self;
        let listener = Listener::bind(options.listen, most_clients, log.clone())?;
        let monitor = options.metrics.map(|at| Listener::bind(at, MOST_MONITORS, log.clone()));
        let (monitor, stop) = (monitor.transpose()?, signal::stop());
        let (address, monitored) = (listener.address, monitor.as_ref().map(|it| it.address));
        match common.format {
            Format::Text => log.line(format_args!("reprise: listening on {address}")),
            Format::Json => log.line(json!({ "listening": address, "metrics": monitored })),
        }
        if let (Format::Text, Some(address)) = (common.format, monitored) {
            log.line(format_args!("reprise: /metrics, /status and /health are on {address}"));
        }
        if let Some((monitor, policy)) = monitor.zip(policies.first().cloned()) {
            let respond = move |request: Request<Incoming>| {
                std::future::ready(metrics.respond(request.uri().path(), &policy))
            };
            tokio::spawn(monitor.accept(respond, std::future::pending()));
        }

        let connections = listener.accept(respond, stop).await;
        let again = signal::stop();
        policies.iter().for_each(Policy::close);
        let finish = async {
            connections.shutdown().await;
            background.await;
            join_all(policies.iter().map(Policy::drain)).await
        };
        Ok(tokio::select! {
            _ = finish => ExitCode::SUCCESS,
            () = again => ExitCode::FAILURE,
        })
    }
}

/// Whether the header `name` has `token` in its list.
pub fn lists(headers: &HeaderMap, name: &HeaderName, token: &str) -> bool {
    tokens(headers, name).any(|listed| listed.eq_ignore_ascii_case(token))
}

/// The items of a header that is a list.
pub fn tokens<'a>(
    headers: &'a HeaderMap,
    name: &HeaderName,
) -> impl Iterator<Item = &'a str> + use<'a> {
    let lists = headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    lists.flat_map(|list| list.split(',')).map(str::trim)
}

/// A response that the server words itself.
pub fn own_error(status: StatusCode, why: impl std::fmt::Display) -> Response<Body> {
    respond_with(status, JSON, json!({ "error": format!("reprise: {why}") }).to_string())
}

fn respond_with(status: StatusCode, content_type: &'static str, text: String) -> Response<Body> {
    let mut response = Response::new(text.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
