//! `reprise send`.

mod curl;

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use crate::bounded::{MAX_REPLY, bounded};
use crate::caller::{self, Caller, Destination, Ended};
use crate::progress::{Progress, say};
use crate::report::exit_code;
use crate::{Common, Format, signal};

const EXAMPLES: &str = r#"Examples:
  reprise send --json '{"chat_id":1,"text":"hi"}' "https://api.telegram.org/bot$TOKEN/sendMessage"
  reprise send -F chat_id=1 -F photo=@cat.jpg "https://api.telegram.org/bot$TOKEN/sendPhoto"
  reprise send --format json -H "Authorization: Bearer $KEY" --json @prompt.json https://api.openai.com/v1/responses"#;

/// Send one request, with flags as curl means them
///
/// The response body goes to standard output and progress to standard error. The exit code is the outcome.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Send {
    #[command(flatten)]
    request: curl::Flags,
}

impl Send {
    pub async fn run(self, common: &Common) -> Result<ExitCode> {
        let request = self.request.build()?;
        let progress = Progress::new(common.format);
        let (transport, destination) = match common.format {
            Format::Json => (bounded(caller::network(), MAX_REPLY), Destination::Memory(MAX_REPLY)),
            Format::Text => (caller::network(), Destination::Stdout(progress.clone())),
        };
        let caller = Caller::new(common.policy().build()?, transport);
        let (shown, interrupt) = (progress.clone(), signal::stop());
        let call = caller.call(request, move |event| shown.event(event));
        let Ended { outcome, report, .. } = call.finish(destination, interrupt).await;
        caller.policy.drain().await;
        progress.finish();
        match (common.format, &report.error) {
            (Format::Json, _) => {
                let line = serde_json::to_string(&report)? + "\n";
                if let Err(error) = caller::write_out(line.into()).await {
                    say(format_args!("reprise: the result cannot be written: {error}"));
                    return Ok(exit_code(caller::unread(outcome)));
                }
            }
            (_, Some(error)) if report.status.is_some() => {
                say(format_args!("reprise: the response is not whole: {error}"));
            }
            (_, Some(error)) => say(format_args!("reprise: {error}")),
            (_, None) => {}
        }
        Ok(exit_code(outcome))
    }
}
