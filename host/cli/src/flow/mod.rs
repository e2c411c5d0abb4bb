//! `reprise flow`.

mod history;
mod journal;
mod runner;
mod steps;
mod store;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Args;
use reprise_host::Outcome;
use serde_json::json;

use self::history::{History, Record};
use self::journal::Journal;
use self::runner::{Runner, Stop};
use self::steps::{Plan, Step, Steps};
use crate::progress::say;
use crate::report::exit_code;
use crate::{Common, Format, print};

const EXAMPLES: &str = r#"Examples:
  reprise flow steps.jsonl
  reprise flow steps.jsonl --skip 2

A steps file, with one request on each line:
  {"id":"post","method":"POST","url":"https://api.telegram.org/bot${TOKEN}/sendMessage","json":{"chat_id":1,"text":"hi"}}
  {"method":"POST","url":"https://api.telegram.org/bot${TOKEN}/pinChatMessage","json":{"chat_id":1,"message_id":{"$reply":"post#/result/message_id"}}}"#;

/// Send requests in order, and never repeat a finished one, even after a crash
///
/// It stops at the first step that does not end ok, with that outcome's exit code. Run it again to resume.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Flow {
    /// The requests, one JSON object on each line
    #[arg(value_name = "STEPS.jsonl")]
    steps: PathBuf,
    /// Where to record progress [default: STEPS.jsonl.journal]
    #[arg(long, value_name = "FILE")]
    journal: Option<PathBuf>,
    /// Count the step that the flow stopped at as finished. Give its number or its id
    #[arg(long, value_name = "STEP", conflicts_with = "resend")]
    skip: Option<String>,
    /// Send the step that the flow stopped at again, though it may have taken effect
    #[arg(long, value_name = "STEP")]
    resend: Option<String>,
}

impl Flow {
    pub async fn run(self, common: &Common) -> Result<ExitCode> {
        let steps = Steps::read(&self.steps)?;
        common.policy().settings()?;
        let path = self.journal.clone().unwrap_or_else(|| self.default_journal());
        let open = || Journal::open(&path).with_context(|| path.display().to_string());
        // A flow that is refused leaves no journal behind.
        let first_plan = (!path.exists()).then(|| steps.check(&History::default())).transpose()?;
        let (journal, mut history) = open()?;
        let plan = first_plan
            .filter(|_| history.finished.is_empty())
            .map_or_else(|| steps.check(&history), Ok)?;

        let next = steps.iter().nth(history.finished.len());
        let ruling = self.ruling(&plan, next)?;
        // Where lines have moved, skipping by number would drop one step and repeat another.
        if let Some(begun) = &history.begun
            && next.is_none_or(|step| step.hash() != begun.hash)
            && !matches!(ruling, Some(Record::Clear { .. }))
            && store::is_in_doubt(begun, common)?
        {
            let number = history.finished.len() + 1;
            let step = next.with_context(|| {
                format!("step {number} may have taken effect, and is gone from the steps file")
            })?;
            bail!(
                "{}: this step has changed, and may have taken effect before. Restore it, or pass --resend {number} to go on from this line as it stands",
                step.place()
            );
        }
        if let Some(record) = ruling {
            journal.write_durably(&record)?;
            history.apply(record)?;
        }

        let earlier = history.finished.len();
        let mut runner = Runner::new(common, journal, history)?;
        let stop = runner.run(steps.iter().skip(earlier), &plan).await.err();
        summarise(common.format, plan.count, earlier, runner.finished() - earlier, stop.as_ref());
        Ok(exit_code(stop.map_or(Outcome::Ok, |stop| stop.outcome)))
    }

    /// Beside the steps file itself, so that a link to it finds the same journal.
    fn default_journal(&self) -> PathBuf {
        let target = self.steps.canonicalize().ok().filter(|_| self.steps.is_symlink());
        target.as_ref().unwrap_or(&self.steps).with_added_extension("journal")
    }

    /// The record that `--skip` or `--resend` asks for. They name their step, so that one
    /// which is left in a script cannot settle the doubt over some other step.
    fn ruling(&self, plan: &Plan, next: Option<Step>) -> Result<Option<Record>> {
        let Some(name) = self.skip.as_ref().or(self.resend.as_ref()) else { return Ok(None) };
        let number = name
            .parse()
            .ok()
            .or_else(|| plan.numbers.get(name).copied())
            .filter(|number| (1..=plan.count).contains(number));
        let step = number.with_context(|| format!("there is no step {name}"))?;
        Ok(match next {
            Some(next) if step > next.number => {
                bail!("the flow is at step {}, not at step {step}", next.number)
            }
            Some(next) if step == next.number && self.skip.is_some() => Some(Record::Done {
                step,
                hash: next.hash(),
                why: "skipped".into(),
                values: Default::default(),
            }),
            Some(next) if step == next.number => Some(Record::Clear { step, why: "resend".into() }),
            _ => None,
        })
    }
}

fn summarise(format: Format, count: usize, earlier: usize, now: usize, stop: Option<&Stop>) {
    let (finished, outcome) = (earlier + now, stop.map_or(Outcome::Ok, |stop| stop.outcome));
    if format == Format::Json {
        let stopped = stop.map(|stop| json!({ "step": stop.number, "place": stop.place, "why": stop.why, "result": stop.report }));
        return print(
            json!({ "outcome": outcome.to_string(), "steps": count, "finished": finished, "sent": now, "stopped": stopped }),
        );
    }
    let before = if earlier > 0 { format!(" ({earlier} before this run)") } else { String::new() };
    say(format_args!("reprise: {finished} of {count} steps finished{before}"));
    let Some(Stop { number, place, why, report, .. }) = stop else { return };
    say(format_args!("reprise: stopped at step {number} ({place}), outcome {outcome}: {why}"));
    say(match outcome {
        Outcome::Unknown => format!(
            "It may have taken effect. Check, then run again with --skip {number} if it did, or --resend {number} if it did not."
        ),
        Outcome::Rejected => {
            format!("Mend the step and run again, or run again with --skip {number}.")
        }
        _ => "Run the same command again to resume.".into(),
    });
    report.iter().filter_map(|report| report.body.as_ref()).for_each(print);
}
