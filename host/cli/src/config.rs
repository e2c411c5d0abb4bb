//! `reprise config`.

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use reprise_host::{Overview, Setting, Value};
use serde_json::json;

use crate::report::number;
use crate::{Common, Format, print};

const EXAMPLES: &str = "Examples:
  reprise config --provider telegram
  reprise config --profile github
  reprise config --config retry.json5 --format json";

/// Show the settings in force, and where each came from
///
/// It also lists the failover targets, and each retry block that was read and is not in force.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Config {
    /// Print only this profile, built in or your own, as JSON5
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
}

impl Config {
    pub fn run(self, common: &Common) -> Result<ExitCode> {
        let builder = common.policy();
        let overview = builder.describe()?;
        let profile = |name: &str| {
            builder.profile(name)?.with_context(|| {
                let names: Vec<_> = blocks(&overview).map(|block| &*block[0].provider).collect();
                format!("--profile names no profile; give one of {}", names.join(", "))
            })
        };
        if let Some(name) = &self.profile {
            let text = profile(name)?;
            match common.format {
                Format::Text => print(text.trim_end()),
                Format::Json => print(json!({ "name": name, "profile": text })),
            }
            return Ok(ExitCode::SUCCESS);
        }

        // The overview has the profile's own name, however `--provider` spelt it.
        let chosen = common.provider.as_ref().and(overview.settings.first());
        let profile = chosen.map(|setting| profile(&setting.provider)).transpose()?;
        match common.format {
            Format::Text => print_text(&overview, profile),
            Format::Json => print(to_json(&overview, profile)),
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The settings of each profile.
fn blocks(overview: &Overview) -> impl Iterator<Item = &[Setting]> {
    overview.settings.chunk_by(|a, b| a.provider == b.provider)
}

fn print_text(overview: &Overview, profile: Option<String>) {
    let width = overview.settings.iter().map(|setting| setting.key.len()).max().unwrap_or(0);
    for block in blocks(overview) {
        print(&block[0].provider);
        for Setting { key, value, source, .. } in block {
            print(format_args!("  {key:<width$}  {:<10} {source}", value_json(value).to_string()));
        }
    }
    let profile: Vec<_> = profile.iter().flat_map(|text| text.lines()).map(Into::into).collect();
    let sections = [
        ("Profile", &profile),
        ("Failover targets", &overview.targets),
        ("Not in force", &overview.unused),
    ];
    for (title, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
        print(format_args!("\n{title}"));
        lines.iter().for_each(|line| print(format_args!("  {line}")));
    }
}

/// The members that are not profiles start with `$`, and are left out when they are empty.
fn to_json(overview: &Overview, profile: Option<String>) -> serde_json::Value {
    let mut object = json!({});
    for Setting { provider, key, value, source } in &overview.settings {
        object[provider][key] = json!({ "value": value_json(value), "source": source });
    }
    if let Some(profile) = profile {
        object["$profile"] = json!(profile);
    }
    for (name, lines) in [("$targets", &overview.targets), ("$unused", &overview.unused)] {
        if !lines.is_empty() {
            object[name] = json!(lines);
        }
    }
    object
}

fn value_json(value: &Value) -> serde_json::Value {
    match value {
        Value::Number(value) => number(*value),
        Value::Text(text) => json!(text),
        Value::Null | Value::Other => json!(null),
    }
}
