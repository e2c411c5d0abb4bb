//! What the benchmarks share.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use reprise_host::{Builder, Policy};
use reprise_tests::socket::Server;
use reprise_tests::tls::Tls;
use tokio::process::Command;

pub fn reprise() -> Command {
    reprise_tests::process::command(env!("CARGO_BIN_EXE_reprise-under-test"))
}

pub fn policy() -> Builder {
    Policy::builder().variables([]).isolated()
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

/// The URL of a server on a thread of its own that answers 200 to anything.
pub fn sink() -> String {
    let (sender, url) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        block_on(async {
            let server = Server::start(reprise_tests::control::sink());
            sender.send(server.url.clone()).unwrap();
            std::future::pending::<()>().await
        })
    });
    url.recv().unwrap()
}

/// The same over TLS.
pub fn tls_sink(tls: Arc<Tls>) -> String {
    let (sender, url) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        block_on(async {
            sender.send(tls.serve(reprise_tests::control::sink()).await).unwrap();
            std::future::pending::<()>().await
        })
    });
    url.recv().unwrap()
}

pub fn header(columns: &[&str]) {
    row(columns);
    row(columns.iter().map(|_| "---"));
}

pub fn row(cells: impl IntoIterator<Item = impl Display>) {
    println!("|{}", cells.into_iter().map(|cell| format!(" {cell} |")).collect::<String>());
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

pub async fn timed(work: impl Future) -> Duration {
    let started = Instant::now();
    work.await;
    started.elapsed()
}

/// A figure in KiB from a process's `/proc/PID/status`, in MiB.
pub fn memory(pid: impl Display, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix(field))?;
    line.trim_matches(|c: char| !c.is_ascii_digit()).parse().ok().map(|kib: f64| kib / 1024.0)
}

/// Runs a command that must succeed, and gives its seconds and its peak memory in MiB.
pub async fn time_and_memory(mut command: Command) -> (f64, f64) {
    let (started, mut peak) = (Instant::now(), 0.0);
    let mut child = command.stderr(std::process::Stdio::null()).spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        peak = child.id().and_then(|pid| memory(pid, "VmHWM")).unwrap_or(peak);
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    assert!(child.wait().await.unwrap().success());
    (started.elapsed().as_secs_f64(), peak)
}
