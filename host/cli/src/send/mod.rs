//! `reprise send`.

mod curl;

use std::io::Write;
use std::process::ExitCode;
use std::sync::mpsc;

use anyhow::Result;
use clap::Args;
use http_body_util::BodyExt;
use reprise_host::{Body, BoxError, Outcome};
use serde_json::json;
use tower::ServiceExt;

use crate::progress::{Progress, say};
use crate::report::{self, Report, causes, exit_code};
use crate::{Common, Format, print};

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
        let (shown, (keep, events)) = (progress.clone(), mpsc::channel());
        let policy = common.policy().on_event(move |event| {
            shown.event(event);
            let _ = keep.send(event.clone());
        });
        let service = policy.build()?.service();

        let result = tokio::select! {
            biased;
            () = crate::signal::stop() => None,
            result = service.oneshot(request) => Some(result),
        };
        progress.finish();
        let Some(result) = result else {
            // Dropping the call has cancelled it, and its last event says what is known.
            let last = events.try_iter().last();
            let outcome =
                last.as_ref().and_then(|event| event.outcome).unwrap_or(Outcome::Exhausted);
            let end = report::bare_conclusion(
                outcome,
                reprise_host::Reason::Cancelled,
                last.map_or(0, |event| event.attempt),
            );
            if common.format == Format::Json {
                print(json!(Report::from(&end)));
            }
            return Ok(exit_code(outcome));
        };

        let (outcome, had_response) = (report::conclusion(&result).outcome, result.is_ok());
        let writing = async {
            if common.format == Format::Json {
                let report = Report::of(result).await;
                let written = write_out(format!("{}\n", json!(report)).into()).await;
                return report.error.or(written.err().map(|error| causes(&*error)));
            }
            let written = match result {
                Ok(response) => write_out(response.into_body()).await,
                Err(error) => Err(error.into_cause()),
            };
            written.err().map(|error| causes(&*error))
        };
        let error = tokio::select! {
            error = writing => error,
            () = crate::signal::stop() => Some("interrupted".into()),
        };
        let Some(error) = error else { return Ok(exit_code(outcome)) };
        if common.format == Format::Text {
            say(format_args!(
                "reprise: {}{error}",
                if had_response { "the response is not whole: " } else { "" }
            ));
        }
        // A script must not take half a response for all of it, nor send the request again unchecked.
        Ok(exit_code(if outcome == Outcome::Ok { Outcome::Unknown } else { outcome }))
    }
}

async fn write_out(mut body: Body) -> Result<(), BoxError> {
    let mut out = std::io::stdout();
    while let Some(frame) = body.frame().await {
        match out.write_all(&frame?.into_data().unwrap_or_default()).and_then(|()| out.flush()) {
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => break,
            written => written?,
        }
    }
    Ok(())
}
