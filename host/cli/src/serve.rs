//! `reprise serve`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use http::header::HOST;
use http::{Request, Response, StatusCode};
use hyper::body::Incoming;
use reprise_host::{Body, WasiHooks};
use tokio::io::AsyncWrite;
use tokio::sync::{mpsc, oneshot};
use wasmtime::{Engine, Store};
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi_http::WasiHttpView;
use wasmtime_wasi_http::p2::bindings::ProxyPre;
use wasmtime_wasi_http::p2::bindings::http::types::{ErrorCode, Scheme};
use wasmtime_wasi_http::p2::body::HyperOutgoingBody;

use crate::run::{App, Grants, Host};
use crate::server::{self, Log, Server, own_error};
use crate::{Common, Format};

/// How long an instance may compute before the others have a turn.
const TIME_SLICE: Duration = Duration::from_millis(10);

const EXAMPLES: &str = "Examples:
  reprise serve --env TOKEN webhook.wasm
  reprise serve --listen 0.0.0.0:8080 --metrics 9090 --store reprise.db webhook.wasm";

/// Serve an HTTP-handler component, with the policy under its wasi:http calls
///
/// Each request gets a new instance. All of them share one engine, and so keep to the same
/// limits and order.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Serve {
    /// A component that exports wasi:http/incoming-handler
    #[arg(value_name = "APP.wasm")]
    app: PathBuf,
    #[command(flatten)]
    grants: Grants,
    #[command(flatten)]
    server: server::Options,
}

impl Serve {
    pub fn run(self, common: &Common) -> Result<ExitCode> {
        // A mistake in these is reported now, and not on each request.
        self.grants.context()?;
        let mut config = reprise_host::wasmtime_config();
        let App { linked } = App::load_with(&self.app, config.epoch_interruption(true))?;
        let app = ProxyPre::new(linked).ok().context(
            "the app is not an HTTP handler: it does not export wasi:http/incoming-handler",
        )?;
        slice_time(app.engine().clone());
        let output = Log::new(std::io::stdout(), Format::Text)?;
        let ended = self.server.run(common, async |server| self.serve(app, &output, server).await);
        output.finish();
        ended
    }

    async fn serve(
        &self,
        app: ProxyPre<Host>,
        output: &Log,
        server: Server<'_>,
    ) -> Result<ExitCode> {
        let policy = server.policy().build()?;
        let (running, mut all_ended) = mpsc::channel(1);
        let handler = Arc::new(Handler {
            app,
            grants: self.grants.clone(),
            hooks: policy.wasi_hooks(),
            output: output.clone(),
            log: server.log.clone(),
            _running: running,
        });
        let respond = move |request| handler.clone().respond(request);
        server.serve(&[policy], respond, async { _ = all_ended.recv().await }).await
    }
}

fn slice_time(engine: Engine) {
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(TIME_SLICE);
            engine.increment_epoch();
        }
    });
}

struct Handler {
    app: ProxyPre<Host>,
    grants: Grants,
    hooks: WasiHooks,
    output: Log,
    log: Log,
    /// Each instance keeps the handler, so this channel closes when the last has ended.
    _running: mpsc::Sender<()>,
}

type Answer = Result<Response<HyperOutgoingBody>, ErrorCode>;

impl Handler {
    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Response<Body> {
        let host = request.headers().get(HOST).filter(|host| host.to_str().is_ok());
        if host.is_none() && request.uri().authority().is_none() {
            return own_error(StatusCode::BAD_REQUEST, "the request must have a Host header");
        }
        // The instance has a task of its own. A webhook often answers first and works after, and
        // a sender that gives up waiting must not stop it between two of its messages.
        let (answer, answered) = oneshot::channel();
        tokio::spawn(async move {
            if let Err(error) = self.run(request, answer).await {
                self.log.warn(format_args!("the app failed: {}", error.root_cause()));
            }
        });
        match answered.await {
            Ok(Ok(response)) => response.map(Body::new),
            Ok(Err(_)) | Err(_) => {
                own_error(StatusCode::INTERNAL_SERVER_ERROR, "the app gave no response")
            }
        }
    }

    async fn run(&self, request: Request<Incoming>, answer: oneshot::Sender<Answer>) -> Result<()> {
        let mut wasi = self.grants.context()?;
        wasi.stdout(self.output.clone()).stderr(self.log.clone());
        let mut store = Store::new(self.app.engine(), Host::new(wasi.build(), self.hooks.clone()));
        store.set_epoch_deadline(1);
        store.epoch_deadline_async_yield_and_update(1);
        let request = store.data_mut().http().new_incoming_request(Scheme::Http, request)?;
        let answer = store.data_mut().http().new_response_outparam(answer)?;
        let instance = self.app.instantiate_async(&mut store).await?;
        Ok(instance.wasi_http_incoming_handler().call_handle(&mut store, request, answer).await?)
    }
}

impl IsTerminal for Log {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Log {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }
}
