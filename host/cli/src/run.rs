//! `reprise run`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use clap::Args;
use reprise_host::{Client, WasiHooks};
use wasmtime::component::{Component, InstancePre, Linker, ResourceTable};
use wasmtime::{Config, Engine, Store};
use wasmtime_wasi::{FsPerms, I32Exit, WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView};

use crate::Common;
use crate::progress::{Progress, say};

/// As a shell reports a process that aborted.
const TRAPPED: u8 = 134;

const EXAMPLES: &str = "Examples:
  reprise run bot.wasm --its-own-flag
  reprise run --env TOKEN --env MODE=live --dir ./data::/data bot.wasm
  reprise run --no-policy composed.wasm";

/// Run a WASI command, with the policy under its wasi:http calls
///
/// It gets standard input and output, its arguments and HTTP, and nothing else unless you grant it.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Run {
    #[command(flatten)]
    grants: Grants,
    /// Send each request once, for an app that has the middleware composed in
    #[arg(long)]
    no_policy: bool,
    /// The component, then its arguments
    #[arg(value_name = "APP.wasm [ARG]", required = true, trailing_var_arg = true)]
    command: Vec<String>,
}

impl Run {
    pub(crate) async fn run(self, common: &Common) -> Result<ExitCode> {
        let mut wasi = self.grants.context()?;
        wasi.inherit_stdio().args(&self.command);

        let progress = Progress::new(common.format);
        let shown = progress.clone();
        let policy = (!self.no_policy)
            .then(|| common.policy().on_event(move |event| shown.event(event)).build());
        let hooks = WasiHooks::new(policy.transpose()?.as_ref(), Client::new());
        let ended = App::load(&PathBuf::from(&self.command[0]))?.run(wasi.build(), hooks).await;
        progress.finish();
        Ok(ExitCode::from(ended?.unwrap_or_else(|trap| {
            say(format_args!("reprise: the app trapped: {}", trap.root_cause()));
            TRAPPED
        })))
    }
}

/// What a guest may use besides HTTP.
#[derive(Args, Clone)]
pub(crate) struct Grants {
    /// Let it read and write a folder, under the same name or as GUEST
    #[arg(long, value_name = "HOST[::GUEST]")]
    dir: Vec<String>,
    /// Give it a variable: with a value, or from this environment
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
}

impl Grants {
    pub(crate) fn context(&self) -> Result<WasiCtxBuilder> {
        let mut wasi = WasiCtx::builder();
        wasi.allow_tcp(false).allow_udp(false);
        for dir in &self.dir {
            let (host, guest) = dir.split_once("::").unwrap_or((dir, dir));
            wasi.preopened_dir(host, guest, FsPerms::ReadWrite)
                .map_err(|error| anyhow!("--dir {host}: {error}"))?;
        }
        for variable in &self.env {
            // The message leaves the name out, since a token may have been typed in its place.
            let inherited =
                || std::env::var(variable).ok().context("--env names a variable that is not set");
            match variable.split_once('=') {
                Some((name, value)) => wasi.env(name, value),
                None => wasi.env(variable, inherited()?),
            };
        }
        Ok(wasi)
    }
}

/// A compiled WASI app.
pub struct App {
    pub(crate) linked: InstancePre<Host>,
}

/// What one instance of an app has.
pub(crate) struct Host {
    wasi: WasiCtx,
    http: WasiHttpCtx,
    table: ResourceTable,
    hooks: Box<dyn WasiHttpHooks>,
}

impl Host {
    pub(crate) fn new(wasi: WasiCtx, hooks: impl WasiHttpHooks + 'static) -> Self {
        Self { wasi, http: WasiHttpCtx::new(), table: ResourceTable::new(), hooks: Box::new(hooks) }
    }
}

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for Host {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut *self.hooks }
    }
}

impl App {
    /// Compiles the component at `path`.
    pub fn load(path: &Path) -> Result<Self> {
        Self::load_with(path, &reprise_host::wasmtime_config())
    }

    pub(crate) fn load_with(path: &Path, config: &Config) -> Result<Self> {
        let bytes =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let engine = Engine::new(config)?;
        let component = Component::new(&engine, bytes).map_err(|error| {
            let cause = error.root_cause().to_string();
            anyhow!(
                "{} is not a WebAssembly component: {}",
                path.display(),
                cause.split(" - ").next().unwrap_or_default()
            )
        })?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        #[cfg(feature = "p3")]
        {
            wasmtime_wasi::p3::add_to_linker(&mut linker)?;
            wasmtime_wasi_http::p3::add_to_linker(&mut linker)?;
        }
        let linked = linker.instantiate_pre(&component);
        Ok(Self { linked: linked.map_err(|error| anyhow!("the app cannot be run here: {error}"))? })
    }

    /// Runs it to its exit code, or its trap. Calls that it leaves behind are cancelled.
    pub async fn run(
        &self,
        wasi: WasiCtx,
        hooks: impl WasiHttpHooks + 'static,
    ) -> Result<wasmtime::Result<u8>> {
        let mut store = Store::new(self.linked.engine(), Host::new(wasi, hooks));
        let ended = 'run: {
            #[cfg(feature = "p3")]
            if let Ok(command) = wasmtime_wasi::p3::bindings::CommandPre::new(self.linked.clone()) {
                let command = command.instantiate_async(&mut store).await?;
                break 'run store
                    .run_concurrent(async |store| command.wasi_cli_run().call_run(store).await)
                    .await
                    .flatten();
            }
            let command = wasmtime_wasi::p2::bindings::CommandPre::new(self.linked.clone());
            let command = command
                .ok()
                .context("the app is not a WASI command: it does not export wasi:cli/run")?;
            break 'run command
                .instantiate_async(&mut store)
                .await?
                .wasi_cli_run()
                .call_run(&mut store)
                .await;
        };
        drop(store);
        // The cancelled calls report their outcomes as their tasks are dropped.
        tokio::task::yield_now().await;
        Ok(match ended {
            Ok(result) => Ok(result.is_err().into()),
            Err(trap) => trap.downcast::<I32Exit>().map(|I32Exit(code)| code as u8),
        })
    }
}
