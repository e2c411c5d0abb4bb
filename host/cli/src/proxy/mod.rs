//! `reprise proxy`.

mod forward;
mod guard;
mod room;
mod upstream;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::Args;

use self::forward::{Forwarder, Route};
use self::room::Room;
use self::upstream::Upstream;
use crate::Common;
use crate::server::{self, Server};

const EXAMPLES: &str = "Examples:
  reprise proxy --listen 8081 --upstream https://api.telegram.org --store reprise.db
  reprise proxy --upstream openai=https://api.openai.com --upstream discord=https://discord.com
  reprise proxy --listen 0.0.0.0:8080 --upstream https://api.openai.com --redis redis://cache --metrics 9090";

/// Put the policy in front of servers, for clients that can change only a base URL
///
/// On SIGTERM it stops accepting, answers waiting calls as deferred, and lets the others finish.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Proxy {
    /// The server that requests go to. With a name it is served under /NAME/, and there can be many
    #[arg(long, value_name = "[NAME=]URL", required = true)]
    upstream: Vec<String>,
    /// Spend the config's keys for a caller that gives this as its API key, or as reprise-token
    #[arg(long, value_name = "TEXT", env = "REPRISE_PROXY_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Refuse a larger request body
    #[arg(long, value_name = "MIB", default_value_t = 128)]
    max_body_mib: u32,
    #[command(flatten)]
    server: server::Options,
}

impl Proxy {
    pub fn run(self, common: &Common) -> Result<ExitCode> {
        let upstreams = Upstream::parse_all(&self.upstream).context("--upstream")?;
        self.server.run(common, async |server| self.serve(upstreams, server).await)
    }

    async fn serve(&self, upstreams: Vec<Upstream>, server: Server<'_>) -> Result<ExitCode> {
        // Each upstream is a client of the one engine, and so has its own room to wait in.
        let token = self.token.as_deref().unwrap_or_default().trim();
        let policies = upstreams.iter().map(|_| server.policy().caller_token(token).build());
        let policies = policies.collect::<Result<Vec<_>, _>>()?;
        let rooms = Room::divide(server.most_clients, upstreams.len());
        let routes = upstreams.into_iter().zip(&policies).zip(rooms);
        let routes = routes.map(|((upstream, policy), room)| Route {
            upstream,
            service: policy.service().keep_alive(),
            room,
        });
        let forwarder =
            Arc::new(Forwarder::new(routes.collect(), u64::from(self.max_body_mib) << 20));
        server.serve(&policies, move |request| forwarder.forward(request), async {}).await
    }
}
