//! A guest's calls through the hook, beside wasmtime's own sender.

use std::sync::Arc;

use futures_util::future::join_all;
use http::{Request, Response};
use reprise_cli::run::App;
use reprise_host::WasiHooks;
use reprise_tests::in_repo;
use reprise_tests::tls::Tls;
use wasmtime_wasi::WasiCtx;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use crate::overhead::{Load, ROUNDS, loads};
use crate::support::{block_on, header, median, policy, row, sink, timed, tls_sink};

/// Every hook at its default, so wasmtime's own sender.
#[derive(Clone)]
struct DefaultSender;

impl WasiHttpHooks for DefaultSender {}

/// Sends the guest's plain requests over TLS, each with the hooks that the function gives.
#[derive(Clone)]
struct OverTls(Arc<dyn Fn() -> WasiHooks + Send + Sync>);

type Io = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl WasiHttpHooks for OverTls {
    fn send_request(
        &mut self,
        mut request: Request<WasiBody>,
        options: Option<RequestOptions>,
        io: Io,
    ) -> Box<dyn Future<Output = Result<(Response<WasiBody>, Io), Error>> + Send> {
        *request.uri_mut() =
            request.uri().to_string().replacen("http", "https", 1).parse().unwrap();
        self.0().send_request(request, options, io)
    }
}

pub fn run() {
    let tls = Arc::new(Tls::new("http/1.1"));
    let (plain, secure) = (sink(), tls_sink(tls.clone()).replacen("https", "http", 1));
    block_on(async {
        let probe = App::load(&in_repo("tests/guests/dist/probe.wasm")).unwrap();
        let small = |base: &str| {
            let small = loads(base).into_iter().filter(|load| load.name.ends_with("small"));
            small.flat_map(Load::alone_and_together)
        };
        let policy_for = |load: &Load| {
            let provider = load.name.replace("Model", "anthropic").replace(", small", "");
            policy().provider(&provider).build().unwrap()
        };
        header(&["A guest's call", "wasmtime's sender", "the hook"]);
        for load in small(&plain) {
            compare(&probe, &load, 1_600, DefaultSender, policy_for(&load).wasi_hooks()).await;
        }

        // wasmtime's sender trusts only public roots. Its stand-in does as it does: each request
        // gets a new TLS configuration and a new connection.
        println!();
        header(&[
            "The same over TLS",
            "a connection for each, as wasmtime's sender makes",
            "the hook",
        ]);
        for load in small(&secure) {
            let (tls, hooks) =
                (tls.clone(), WasiHooks::new(Some(&policy_for(&load)), tls.client()));
            let theirs = OverTls(Arc::new(move || WasiHooks::new(None, tls.client())));
            compare(&probe, &load, 200, theirs, OverTls(Arc::new(move || hooks.clone()))).await;
        }
    });
}

async fn compare(
    probe: &App,
    load: &Load,
    calls: usize,
    theirs: impl WasiHttpHooks + Clone + 'static,
    ours: impl WasiHttpHooks + Clone + 'static,
) {
    let mut rates = [const { Vec::new() }; 2];
    for _ in 0..ROUNDS {
        rates[0].push(guests(probe, load, calls, theirs.clone()).await);
        rates[1].push(guests(probe, load, calls, ours.clone()).await);
    }
    let [theirs, ours] = rates.map(median);
    row([load.title(), format!("{theirs:.0}/s"), format!("{ours:.0}/s, {:.1}×", ours / theirs)]);
}

/// Calls a second, with a guest for each of the load's requests, which it makes again and again.
async fn guests(
    probe: &App,
    load: &Load,
    calls: usize,
    hooks: impl WasiHttpHooks + Clone + 'static,
) -> f64 {
    let each = (calls / load.requests.len()).to_string();
    let guests = load.requests.iter().map(async |request| {
        let (url, body) = (request.uri().to_string(), str::from_utf8(request.body()).unwrap());
        let wasi = WasiCtx::builder().args(&["probe", "repeat", &url, body, &each]).build();
        assert_eq!(probe.run(wasi, hooks.clone()).await.unwrap().unwrap(), 0);
    });
    calls as f64 / timed(join_all(guests)).await.as_secs_f64()
}
