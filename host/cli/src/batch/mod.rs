//! `reprise batch`.
//!
//! Each line is a keyed call, so the store beside the results knows which were begun and what
//! they came to. The results file says which lines need no further thought.

mod index;
mod lines;
mod records;
mod requests;
mod results;
mod resume;
mod runner;
mod tally;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;
use reprise_host::{Builder, Outcome};
use serde_json::json;

use self::index::Index;
use self::records::Records;
pub use self::requests::Endpoint;
use self::results::Results;
use self::runner::Runner;
pub use self::runner::Summary;
pub use self::tally::Tally;
use crate::caller::{self, Transport};
use crate::progress::{Progress, say};
use crate::report::exit_code;
use crate::shutdown::Shutdown;
use crate::{Common, Format, keyed, print};

const EXAMPLES: &str = r#"Examples:
  reprise batch messages.jsonl --out results.jsonl
  reprise batch prompts.jsonl --out answers.jsonl --base-url https://api.openai.com/v1

A line is written as in a flow, or as for OpenAI's Batch API:
  {"id":"ada","method":"POST","url":"https://api.telegram.org/bot${TOKEN}/sendMessage","json":{"chat_id":1,"text":"hi"}}
  {"custom_id":"q1","method":"POST","url":"/v1/responses","body":{"model":"gpt-5","input":"hi"}}"#;

/// The default of `--window`.
pub const WINDOW: NonZeroUsize = NonZeroUsize::new(1000).unwrap();

/// Send independent requests as fast as the limits allow, and none twice
///
/// It goes on past failures, and writes one result for each line. Run it again to resume after a
/// crash, or to send again what ended exhausted or deferred. The exit code is 0 only if all are ok.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Batch {
    /// The requests, one JSON object on each line
    #[arg(value_name = "REQUESTS.jsonl")]
    pub requests: PathBuf,
    /// Where to write the results. Progress is kept beside it, in RESULTS.jsonl.store
    #[arg(long, value_name = "RESULTS.jsonl")]
    pub out: PathBuf,
    /// Where the lines of OpenAI's Batch API go
    #[command(flatten)]
    pub endpoint: Endpoint,
    /// How many lines may be waiting or in flight at once
    #[arg(long, value_name = "LINES", default_value_t = WINDOW)]
    pub window: NonZeroUsize,
    /// Also send again what ended rejected, such as after a wrong API key
    #[arg(long)]
    pub retry_rejected: bool,
}

/// A batch whose files have been checked, and are open.
struct Job {
    options: Batch,
    index: Index,
    results: Results,
    records: Records,
    salt: u64,
}

impl Batch {
    pub(crate) async fn run(self, common: &Common) -> Result<ExitCode> {
        common.policy().settings()?;
        // Each request in flight needs a descriptor. With too few, calls wait for one another.
        let _ = rlimit::increase_nofile_limit(u64::MAX);
        let job = self.open().await?;
        let store = records::path_for(&job.results.path);
        // The user's store shares holds with other processes. Lines are recorded beside the results.
        let policy = common.policy().store(keyed::store_name(common).unwrap_or(store.clone()));
        let (policy, progress) = (policy.build()?, Progress::new(common.format));
        let shutdown = Shutdown::on_signals(&policy, &progress);
        let summary = Runner::new(job, policy, caller::network(), shutdown, progress)?.run().await;

        let Summary { tally, earlier, failure } = &summary;
        // What a failed write has lost is made good by running again.
        let outcome = match tally.worst() {
            Outcome::Unknown => Outcome::Unknown,
            _ if failure.is_some() => Outcome::Exhausted,
            worst => worst,
        };
        let failure = failure.as_ref().map(|error| format!("{error:#}"));
        if common.format == Format::Json {
            let (name, outcomes) = (outcome.to_string(), tally.to_json());
            print(
                json!({ "outcome": name, "outcomes": outcomes, "earlier": earlier, "error": failure }),
            );
            return Ok(exit_code(outcome));
        }
        failure.iter().for_each(|why| say(format_args!("reprise: stopped, because {why}")));
        let before = if *earlier > 0 { format!(" ({earlier} before this run)") } else { "".into() };
        say(format_args!("reprise: {tally}{before}"));
        if failure.is_some() || tally.of(Outcome::Deferred) + tally.of(Outcome::Exhausted) > 0 {
            say("Run the same command again to send what is left.");
        }
        if *earlier > 0 && tally.of(Outcome::Rejected) > 0 {
            say("A line that was rejected is sent again if you edit it, or pass --retry-rejected.");
        }
        if outcome == Outcome::Unknown {
            say(format_args!(
                "Those that are unknown may have taken effect. Check, and settle them with: reprise keys --store {}",
                store.display()
            ));
        }
        Ok(exit_code(outcome))
    }

    /// Runs the batch over any transport, and listens for no signal. No thread ticks on the wall
    /// clock, so it can run in virtual time.
    pub async fn run_over(self, policy: Builder, transport: Transport) -> Result<Summary> {
        let (job, policy) = (self.open().await?, policy.call_stores().build()?);
        let (shutdown, progress) = (Shutdown::new(&policy), Progress::silent());
        Ok(Runner::new(job, policy, transport, shutdown, progress)?.run().await)
    }

    /// A batch that is refused for its requests leaves no file behind.
    async fn open(self) -> Result<Job> {
        let mut index = Index::check(&self.requests, &self.endpoint)?;
        let is_same = self.out.canonicalize().ok() == Some(self.requests.canonicalize()?);
        ensure!(!is_same, "--out must be another file than the requests");
        let in_results = || self.out.display().to_string();
        let mut results = Results::open(&self.out).with_context(in_results)?;
        let is_tidy = resume::read_results(&results, &mut index).with_context(in_results)?;
        let records = Records::open(&results.path)?;
        let salt = records.salt().await?;
        resume::read_records(&records, &mut index, &self.requests).await?;
        resume::reopen(&mut results, &mut index, is_tidy, self.retry_rejected)?;
        Ok(Job { options: self, index, results, records, salt })
    }
}
