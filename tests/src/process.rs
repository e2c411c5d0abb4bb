//! Real servers in processes of their own: the proxy, nginx and Valkey.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use http::{Request, Response};
use parking_lot::Mutex;
use reprise_cli::report::Report;
use reprise_host::{Body, Client};
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::{Child, Command};
use tokio::sync::oneshot;
use tower::Service;

use crate::scenario::Scenario;
use crate::score::Timed;

/// `program`, which sees none of the developer's settings and ends with its handle.
pub fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    let kept = ["PATH", "LD_LIBRARY_PATH"]
        .into_iter()
        .filter_map(|name| Some((name, std::env::var_os(name)?)));
    command.env_clear().envs(kept).env("HOME", crate::in_repo("target/test-home"));
    command.stdin(Stdio::null()).kill_on_drop(true);
    command
}

/// Waits until `is_so`, for a minute at most.
pub async fn eventually(what: &str, mut is_so: impl AsyncFnMut() -> bool) {
    for _ in 0..6000 {
        if is_so().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("gave up waiting until {what}");
}

/// Sends `signal` to a child.
pub async fn signal(child: &Child, signal: &str) {
    let script = format!("kill -{signal} {}", child.id().expect("it is running"));
    assert!(Command::new("sh").args(["-c", &script]).status().await.expect("sh runs").success());
}

/// Sends a request once, with no policy, and reads the outcome from the response's headers.
pub fn send_plain(client: &Client, request: Request<Body>) -> impl Future<Output = Report> + use<> {
    let sending = client.clone().call(request);
    async {
        match sending.await {
            Ok(response) => from_headers(response.map(Body::new)).await,
            Err(error) => Report {
                outcome: "failed".into(),
                error: Some(error.to_string()),
                ..Report::default()
            },
        }
    }
}

/// What a response that has crossed a socket or a component says of its call.
pub async fn from_headers(response: Response<Body>) -> Report {
    let header =
        |name| Some(response.headers().get(format!("reprise-{name}"))?.to_str().ok()?.to_owned());
    let (outcome, reason, attempts, wait) =
        (header("outcome"), header("reason"), header("attempts"), header("wait-ms"));
    let report = Report::of(Ok(response)).await;
    Report {
        outcome: outcome.unwrap_or(report.outcome.clone()),
        reason: reason.or(report.reason.clone()),
        attempts: attempts.map_or(report.attempts, |attempts| attempts.parse().ok()),
        wait_ms: wait.and_then(|wait| wait.parse().ok()),
        ..report
    }
}

/// A running `reprise proxy`.
pub struct Proxy {
    /// Where clients reach it.
    pub url: String,
    /// Where its metrics are, if they were asked for.
    pub metrics: String,
    /// Its process.
    pub child: Child,
    log: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    /// Adds the flags that start a proxy to `reprise`, which may have others.
    pub async fn start(mut reprise: Command, upstream: &str, flags: &[&str]) -> Self {
        reprise
            .args(["proxy", "--listen", "0", "--upstream", upstream])
            .args(flags)
            .stderr(Stdio::piped());
        let mut child = reprise.spawn().expect("reprise starts");
        let mut lines = BufReader::new(child.stderr.take().expect("it is piped")).lines();
        let log = Arc::new(Mutex::new(Vec::new()));
        let started = loop {
            let line = lines.next_line().await.expect("it writes text");
            match line.unwrap_or_else(|| panic!("the proxy ended: {:?}", log.lock())) {
                line if line.contains("listening") => break line,
                line => log.lock().push(line),
            }
        };
        let written = log.clone();
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                written.lock().push(line);
            }
        });
        let json: Value = serde_json::from_str(&started).unwrap_or_default();
        let address = json["listening"].as_str().or(started.rsplit(' ').next()).unwrap_or_default();
        let metrics = format!("http://{}", json["metrics"].as_str().unwrap_or_default());
        Self { url: format!("http://{address}"), metrics, child, log }
    }

    /// Runs a scenario, dealing its calls out among `proxies`.
    ///
    /// Requests on different connections have no order until they arrive, so a client that
    /// needs one sends a chat's next message when the one before has been answered.
    pub async fn play(proxies: &[Self], scenario: &Scenario) -> Vec<Timed> {
        let (client, mut turns, mut messages) =
            (Client::new(), proxies.iter().cycle(), scenario.calls.iter());
        let mut lines = HashMap::new();
        let run = scenario.run("", |_| {
            let (message, proxy) =
                messages.next().zip(turns.next()).expect("each call is made once");
            let (client, request) =
                (client.clone(), message.request(scenario.provider, &proxy.url));
            let (done, ended) = oneshot::channel::<()>();
            let before = lines.insert(&message.chat, ended).filter(|_| scenario.is_ordered());
            async move {
                OptionFuture::from(before).await;
                let _done = done;
                send_plain(&client, request).await
            }
        });
        run.await
    }

    /// What it has logged since it started.
    pub fn log(&self) -> Vec<String> {
        self.log.lock().clone()
    }
}

/// A server from a package, on loopback.
pub struct Daemon {
    /// Where it listens.
    pub address: SocketAddr,
    /// Its process.
    pub child: Child,
    _folder: TempDir,
}

impl Daemon {
    /// nginx in one process, with `http` in that block and `server` in a server of its own.
    pub async fn nginx(http: &str, server: &str) -> Self {
        let (folder, address) =
            (TempDir::new().expect("there is a temporary folder"), free_address());
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {kind};"))
            .concat();
        let config = format!(
            "daemon off; master_process off; pid pid; error_log /dev/null; events {{ worker_connections 4096; }}
             http {{ access_log off; {temporary} {http} server {{ listen {address}; {server} }} }}"
        );
        std::fs::write(folder.path().join("nginx.conf"), config).expect("the folder is writable");
        let mut nginx = command(tool(&["nginx"]));
        nginx.arg("-p").arg(folder.path()).args(["-c", "nginx.conf", "-e", "/dev/null"]);
        Self::start(nginx, address, folder).await
    }

    /// Valkey or Redis, keeping nothing on disk.
    pub async fn valkey(address: SocketAddr) -> Self {
        let folder = TempDir::new().expect("there is a temporary folder");
        let mut valkey = command(tool(&["valkey-server", "redis-server"]));
        valkey
            .args(["--bind", "127.0.0.1", "--port", &address.port().to_string(), "--save", ""])
            .current_dir(folder.path());
        Self::start(valkey, address, folder).await
    }

    async fn start(mut command: Command, address: SocketAddr, folder: TempDir) -> Self {
        let child = command.stdout(Stdio::null()).spawn().expect("scripts/setup has installed it");
        eventually("the server listens", async || TcpStream::connect(address).await.is_ok()).await;
        Self { address, child, _folder: folder }
    }
}

/// The first of `names` that `scripts/setup` installed, or else the first, from the PATH.
pub fn tool(names: &[&str]) -> std::path::PathBuf {
    let mut installed = names.iter().map(|name| crate::in_repo(".tools/bin").join(name));
    installed.find(|path| path.exists()).unwrap_or_else(|| names[0].into())
}

/// An address on loopback that is free now.
pub fn free_address() -> SocketAddr {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
        .and_then(|listener| listener.local_addr())
        .expect("loopback can be bound")
}
