//! `reprise explain`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use reprise_host::{Event, EventKind};
use serde_json::json;

use crate::case::{self, Case, Clock, DEFAULT_ORIGIN, Entry, Fault, Happening, Played, Reply};
use crate::report::{decision, event_json};
use crate::{Common, Format, print};

/// Play a case in virtual time, under your settings, and show each decision
///
/// Nothing is sent and nothing is waited for. The exit code is 1 if a case's `expect` does not hold.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  reprise explain flood.json\n  reprise explain --config retry.json5 cases.json"
)]
pub struct Explain {
    /// A file with one case, or a list of them
    #[arg(value_name = "CASE.json")]
    file: PathBuf,
}

impl Explain {
    pub fn run(self, common: &Common) -> Result<ExitCode> {
        let cases = Case::load(&self.file)?;
        let folder = self.file.parent().unwrap_or(Path::new(""));
        let variables = || {
            std::env::vars_os()
                .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        };
        let (mut passed, mut failed) = (0, 0);
        for (index, case) in cases.iter().enumerate() {
            // With one seed, the same case always gives the same timeline.
            let played =
                case::play(case, case.settings(common.rules().seed(1), variables()), folder);
            let played =
                played.with_context(|| format!("{}: case {}", self.file.display(), index + 1))?;
            let problems = case.check(&played.reports, &played.seen, Clock::Virtual);
            let is_checked =
                case.expect.is_some() || case.calls.iter().any(|call| call.expect.is_some());
            *if problems.is_empty() { &mut passed } else { &mut failed } += usize::from(is_checked);
            match common.format {
                Format::Text => print_timeline(case, index, &played, &problems),
                Format::Json => print(to_json(case, &played, &problems)),
            }
        }
        if common.format == Format::Text && passed + failed > 0 {
            print(format_args!("{passed} passed, {failed} failed"));
        }
        Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn print_timeline(case: &Case, index: usize, played: &Played, problems: &[String]) {
    print(if case.name.is_empty() { format!("case {}", index + 1) } else { case.name.clone() });
    for Entry { at_ms, call, what } in &played.timeline {
        let who =
            if case.calls.is_empty() { String::new() } else { format!("call {}  ", call + 1) };
        let line = match what {
            Happening::Request { origin, reply } if origin == DEFAULT_ORIGIN => {
                format!("-> request, which {}", fate(reply))
            }
            Happening::Request { origin, reply } => {
                format!("-> request to {origin}, which {}", fate(reply))
            }
            Happening::Event(event) => format!("   {}{}", decision(event), grounds(event)),
        };
        print(format_args!("{:>10.3} s  {who}{line}", *at_ms as f64 / 1e3));
    }
    problems.iter().for_each(|problem| print(format_args!("  FAILED {problem}")));
    print("");
}

/// The rule behind a verdict, and the target that it is about.
fn grounds(event: &Event) -> String {
    let named = [("target", &event.target), ("rule", &event.rule)];
    let named = named.iter().filter_map(|(what, name)| Some(format!("{what} {}", name.as_ref()?)));
    match named.collect::<Vec<_>>() {
        named if named.is_empty() || event.kind == EventKind::Wait => String::new(),
        named => format!(" [{}]", named.join(", ")),
    }
}

fn fate(reply: &Reply) -> String {
    match (reply.status, reply.fault) {
        (Some(status), _) => format!("gets {status}"),
        (None, Some(Fault::Refuse)) => "cannot connect".into(),
        (None, Some(Fault::Stall)) => "is never answered".into(),
        (None, _) => "loses its connection".into(),
    }
}

fn to_json(case: &Case, played: &Played, problems: &[String]) -> serde_json::Value {
    let entry = |Entry { at_ms, call, what }: &Entry| match what {
        Happening::Request { origin, reply } => {
            json!({ "atMs": at_ms, "call": call + 1, "request": fate(reply), "origin": origin })
        }
        Happening::Event(event) => {
            json!({ "atMs": at_ms, "call": call + 1, "event": event_json(event) })
        }
    };
    let timeline: Vec<_> = played.timeline.iter().map(entry).collect();
    json!({ "name": case.name, "timeline": timeline, "results": played.reports, "problems": problems })
}
