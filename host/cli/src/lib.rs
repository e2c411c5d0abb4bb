//! The `reprise` command. The library is what the project's tests share with it.

pub mod batch;
mod bounded;
mod caller;
pub mod case;
mod config;
mod explain;
mod files;
mod flow;
mod keyed;
mod keys;
mod multipart;
mod progress;
mod proxy;
pub mod report;
pub mod request;
pub mod run;
mod send;
mod serve;
mod server;
mod shutdown;
mod signal;
mod status;
mod template;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::error::{ContextKind, ContextValue};
use clap::{Args, Parser, Subcommand, ValueEnum};
use reprise_host::{Builder, Policy};

const EXAMPLES: &str = r#"Examples:
  reprise send --json '{"chat_id":1,"text":"hi"}' "https://api.telegram.org/bot$TOKEN/sendMessage"
  reprise run --env TOKEN bot.wasm
  reprise proxy --listen 8080 --upstream https://discord.com
  reprise status 9090
  reprise serve --env TOKEN webhook.wasm
  reprise flow steps.jsonl
  reprise batch requests.jsonl --out results.jsonl
  reprise keys --store results.jsonl.store
  reprise explain case.json
  reprise config --provider telegram

Exit codes:
  0 ok   1 rejected   2 usage or config error   3 exhausted   4 deferred   5 unknown"#;

/// Retries for Telegram, Discord, model providers and any HTTP API: never twice, never early.
#[derive(Parser)]
#[command(name = "reprise", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Command {
    Send(send::Send),
    Run(run::Run),
    Config(config::Config),
    Proxy(proxy::Proxy),
    Serve(serve::Serve),
    Status(status::Status),
    Flow(flow::Flow),
    Batch(batch::Batch),
    Keys(keys::Keys),
    Explain(explain::Explain),
}

#[derive(Args)]
#[command(next_help_heading = "Options for every command")]
struct Common {
    /// Apply this profile to every call, such as telegram, openai, http or one of your own
    #[arg(long, global = true, value_name = "NAME")]
    provider: Option<String>,
    /// Use the retry block of this account of an OpenClaw channel
    #[arg(long, global = true, value_name = "NAME")]
    account: Option<String>,
    /// Keep keys and holds in this SQLite file, or at this redis:// URL [env: REPRISE_STORE]
    #[arg(long, global = true, value_name = "FILE")]
    store: Option<PathBuf>,
    /// Read settings from this JSON5 file, over OpenClaw's
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        env = "REPRISE_CONFIG",
        hide_env_values = true
    )]
    config: Option<std::ffi::OsString>,
    /// How to write results and events
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
    /// Run another build of the policy component
    #[arg(long, global = true, value_name = "FILE")]
    component: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

impl Common {
    fn policy(&self) -> Builder {
        self.store.iter().fold(self.rules(), Builder::store)
    }

    /// Every option but the store.
    fn rules(&self) -> Builder {
        let mut builder = Policy::builder();
        if let Some(account) = &self.account {
            builder = builder.account(account);
        }
        if let Some(provider) = &self.provider {
            builder = builder.provider(provider);
        }
        if let Some(config) = self.config.as_ref().filter(|config| !config.is_empty()) {
            builder = builder.config(config);
        }
        if let Some(component) = &self.component {
            builder = builder.component(component);
        }
        builder
    }
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let Cli { command, common } =
        Cli::try_parse().unwrap_or_else(|error| without_secrets(error).exit());
    let ended = match command {
        Command::Send(send) => on_one_thread(send.run(&common)),
        Command::Run(run) => on_one_thread(run.run(&common)),
        Command::Config(config) => config.run(&common),
        Command::Proxy(proxy) => proxy.run(&common),
        Command::Serve(serve) => serve.run(&common),
        Command::Status(status) => on_one_thread(status.run(&common)),
        Command::Flow(flow) => on_one_thread(flow.run(&common)),
        Command::Batch(batch) => on_one_thread(batch.run(&common)),
        Command::Keys(keys) => on_one_thread(keys.run(&common)),
        Command::Explain(explain) => explain.run(&common),
    };
    ended.unwrap_or_else(|error| {
        progress::say(format_args!("reprise: {error:#}"));
        report::USAGE.into()
    })
}

fn on_one_thread(command: impl Future<Output = Result<ExitCode>>) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let ended = runtime.block_on(command);
    // A name lookup that is still stuck must not keep the process.
    runtime.shutdown_background();
    ended
}

/// clap quotes an argument that it cannot place, which may be a URL or a header with a token in it.
fn without_secrets(mut error: clap::Error) -> clap::Error {
    let is_plain = |text: &str| {
        text.len() <= 16
            && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    let is_flag = |text: &str| {
        text.starts_with('-')
            && text.bytes().all(|byte| byte.is_ascii_alphabetic() || b"-_<>[]|@. ".contains(&byte))
    };
    let quoted = match error.kind() {
        clap::error::ErrorKind::UnknownArgument => ContextKind::InvalidArg,
        clap::error::ErrorKind::InvalidSubcommand => ContextKind::InvalidSubcommand,
        _ => ContextKind::InvalidValue,
    };
    if matches!(error.get(quoted), Some(ContextValue::String(text)) if !is_plain(text) && !is_flag(text))
    {
        error.insert(quoted, ContextValue::String("(not shown)".into()));
        error.remove(ContextKind::Suggested);
    }
    error
}

/// Writes a line of results. A reader that has gone is no error.
fn print(line: impl std::fmt::Display) {
    try_print(line);
}

/// The same, and whether there is still a reader.
fn try_print(line: impl std::fmt::Display) -> bool {
    writeln!(std::io::stdout(), "{line}").is_ok()
}
