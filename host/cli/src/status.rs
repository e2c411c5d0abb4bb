//! `reprise status`.

use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::Args;
use http::{Request, Uri};
use http_body_util::{BodyExt, Limited};
use reprise_host::{Body, BoxError, Client};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{sleep, timeout};
use tower::ServiceExt;

use crate::report::duration;
use crate::request::parse_url;
use crate::{Common, Format, print, server};

const PATIENCE: Duration = Duration::from_secs(10);
const REFRESH: Duration = Duration::from_secs(1);
const MAX_BYTES: usize = 64 << 20;
/// The most scopes in the table. The busiest come first.
const MOST_ROWS: usize = 40;
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

/// Show why a proxy's calls are slow: what binds each scope, and how long it will take
#[derive(Args)]
#[command(
    after_help = "Examples:\n  reprise status 9090\n  reprise status --watch proxy.internal:9090"
)]
pub struct Status {
    /// What the proxy's --metrics names: a port, HOST:PORT or a URL
    #[arg(value_name = "ADDR")]
    address: String,
    /// Show it again each second, until Ctrl-C
    #[arg(long)]
    watch: bool,
}

#[derive(Deserialize)]
struct Snapshot {
    calls: u64,
    waiting: u64,
    scopes: Vec<Scope>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Scope {
    scope: Option<String>,
    provider: Option<String>,
    route: Option<String>,
    model: Option<String>,
    target: Option<String>,
    bound_by: Option<String>,
    limit: Option<Limit>,
    in_flight: u64,
    waiting: u64,
    oldest_ms: Option<f64>,
    oldest_tag: Option<String>,
    drain_ms: Option<f64>,
}

#[derive(Deserialize)]
struct Limit {
    amount: f64,
    unit: String,
    source: String,
}

impl Status {
    pub async fn run(self, common: &Common) -> Result<ExitCode> {
        let (url, client) = (self.url()?, Client::new());
        let show = async || {
            let status = fetch(&client, &url).await?;
            let snapshot = Snapshot::deserialize(&status).ok().context(NOT_A_STATUS)?;
            anyhow::Ok(match common.format {
                Format::Text => snapshot.to_text(),
                Format::Json => status.to_string(),
            })
        };
        let mut shown = show().await?;
        if !self.watch {
            print(shown);
            return Ok(ExitCode::SUCCESS);
        }
        let redraws = common.format == Format::Text && std::io::stdout().is_terminal();
        let start = if redraws { CLEAR_SCREEN } else { "" };
        while crate::try_print(format_args!("{start}{shown}")) {
            sleep(REFRESH).await;
            // A proxy that restarts is watched through it.
            shown = show().await.unwrap_or_else(|error| match common.format {
                Format::Text => format!("{error:#}"),
                Format::Json => serde_json::json!({ "error": format!("{error:#}") }).to_string(),
            });
        }
        Ok(ExitCode::SUCCESS)
    }

    fn url(&self) -> Result<Uri> {
        let base = match &*self.address {
            url if url.contains("://") => parse_url(url)?.to_string(),
            address => format!("http://{}", server::address(address).map_err(|why| anyhow!(why))?),
        };
        let base =
            base.trim_end_matches('/').trim_end_matches("/status").trim_end_matches("/metrics");
        format!("{base}/status").parse().ok().context("the address is not valid")
    }
}

const NOT_A_STATUS: &str =
    "that address has no status: give the one that the proxy's --metrics names";

async fn fetch(client: &Client, url: &Uri) -> Result<Value> {
    let read = async {
        let response = client.clone().oneshot(Request::get(url).body(Body::default())?).await?;
        Ok::<_, BoxError>(Limited::new(response.into_body(), MAX_BYTES).collect().await?.to_bytes())
    };
    let bytes = timeout(PATIENCE, read).await.unwrap_or_else(|late| Err(late.into()));
    let bytes = bytes.map_err(|error| {
        anyhow!(
            "cannot reach the proxy's --metrics address: {}",
            anyhow::Error::from_boxed(error).root_cause()
        )
    })?;
    serde_json::from_slice(&bytes).ok().context(NOT_A_STATUS)
}

impl Snapshot {
    fn to_text(&self) -> String {
        let Self { calls, waiting, scopes } = self;
        let mut lines = vec![format!(
            "{calls} {}, {waiting} waiting",
            if *calls == 1 { "call" } else { "calls" }
        )];
        if !scopes.is_empty() {
            let titles = Scope::TITLES.map(String::from);
            let rows = scopes.iter().take(MOST_ROWS).map(Scope::cells);
            lines.extend(table(&[titles].into_iter().chain(rows).collect::<Vec<_>>()));
        }
        if scopes.len() > MOST_ROWS {
            lines.push(format!("and {} more, which --format json lists", scopes.len() - MOST_ROWS));
        }
        lines.join("\n")
    }
}

impl Scope {
    const TITLES: [&str; 9] = [
        "PROVIDER",
        "SCOPE",
        "BOUND BY",
        "LIMIT",
        "IN FLIGHT",
        "WAITING",
        "OLDEST",
        "DRAINS IN",
        "TAG",
    ];

    fn cells(&self) -> [String; 9] {
        let names = [&self.scope, &self.route, &self.model, &self.target];
        let names: Vec<_> = names.into_iter().flatten().map(String::as_str).collect();
        let limit = self.limit.as_ref().map(|Limit { amount, unit, source }| {
            format!("{} {unit} ({source})", (amount * 100.0).round() / 100.0)
        });
        let cells = [
            self.provider.clone(),
            Some(names.join(" ")),
            self.bound_by.clone(),
            limit,
            Some(self.in_flight.to_string()),
            Some(self.waiting.to_string()),
            self.oldest_ms.map(duration),
            self.drain_ms.map(duration),
            self.oldest_tag.clone(),
        ];
        // A tag or a model's name is a caller's text, and must not steer the terminal.
        cells.map(|cell| cell.map_or("-".into(), |text| text.replace(char::is_control, "\u{fffd}")))
    }
}

fn table<const N: usize>(rows: &[[String; N]]) -> Vec<String> {
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:<width$}"));
        cells.collect::<Vec<_>>().join("  ").trim_end().into()
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_lines_up_and_shows_no_control_character() {
        let status = serde_json::json!({ "calls": 12, "waiting": 9, "scopes": [
            { "provider": "openai", "scope": "model", "model": "big", "boundBy": "pacing",
              "limit": { "amount": 59.996, "unit": "rpm", "source": "headers" },
              "inFlight": 3, "waiting": 9, "oldestMs": 12_500, "oldestTag": "a\u{1b}[2J", "drainMs": 9_000 },
            { "provider": "http", "scope": "origin", "limit": null, "inFlight": 0, "waiting": 0 },
        ] });
        let expected = "12 calls, 9 waiting
PROVIDER  SCOPE      BOUND BY  LIMIT             IN FLIGHT  WAITING  OLDEST  DRAINS IN  TAG
openai    model big  pacing    60 rpm (headers)  3          9        12.5 s  9000 ms    a\u{fffd}[2J
http      origin     -         -                 0          0        -       -          -";
        assert_eq!(Snapshot::deserialize(status).unwrap().to_text(), expected);
    }
}
