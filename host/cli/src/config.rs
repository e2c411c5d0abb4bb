//! `reprise config`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use reprise_host::{Setting, Value};
use serde_json::json;

use crate::report::number;
use crate::{Common, Format, print};

/// Show the settings in force, and where each came from
#[derive(Args)]
#[command(
    after_help = "Examples:\n  reprise config --provider telegram\n  reprise config --config retry.json5 --format json"
)]
pub struct Config {}

impl Config {
    pub fn run(self, common: &Common) -> Result<ExitCode> {
        let settings = common.policy().settings()?;
        let mut object = json!({});
        for block in settings.chunk_by(|a, b| a.provider == b.provider) {
            let provider = block[0].provider.to_string();
            if common.format == Format::Text {
                print(&provider);
            }
            for Setting { key, value, source, .. } in block {
                let value = match value {
                    Value::Number(value) => number(*value),
                    Value::Text(text) => json!(text),
                    Value::Null | Value::Other => json!(null),
                };
                match common.format {
                    Format::Text => {
                        print(format_args!("  {key:<18}{:<10} {source}", value.to_string()))
                    }
                    Format::Json => {
                        object[&provider][key] = json!({ "value": value, "source": source })
                    }
                }
            }
        }
        if common.format == Format::Json {
            print(object);
        }
        Ok(ExitCode::SUCCESS)
    }
}
