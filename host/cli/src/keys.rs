//! `reprise keys`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Args, Subcommand};
use futures_util::future::join_all;
use reprise_host::{Doubt, Entry, ListStore, Swap, open_store};
use serde_json::json;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use crate::progress::say;
use crate::{Common, Format, keyed, print};

const EXAMPLES: &str = "Examples:
  reprise keys --store bot.store
  reprise keys --store bot.store done order-17
  reprise keys --store results.jsonl.store free --all";

/// A live process may take this long to write its first heartbeat.
const FIRST_HEARTBEAT: Duration = Duration::from_secs(1);
/// A process that has just died is taken for alive until its last heartbeat has run out.
const HEARTBEAT_RUNS_OUT: Duration = Duration::from_millis(3500);

/// List the keyed calls that may have taken effect, and settle them
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Keys {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// List them, the oldest first. This is the default
    List,
    /// Record that they took effect, so that they end ok and are not sent again
    Done(Choice),
    /// Record that they had no effect, so that the next call with the key is sent
    Free(Choice),
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct Choice {
    /// The key, tag or id of each, as the list shows it
    #[arg(value_name = "KEY")]
    names: Vec<String>,
    /// All that the list shows
    #[arg(long)]
    all: bool,
}

/// An operation in doubt.
struct Operation {
    /// Tells apart operations that have one key, such as in different chats.
    id: String,
    doubt: Doubt,
    record: Entry,
}

impl Keys {
    pub async fn run(self, common: &Common) -> Result<ExitCode> {
        let name =
            keyed::store_name(common).context("name the store, with --store or REPRISE_STORE")?;
        let is_url = name.to_string_lossy().contains("://");
        ensure!(is_url || name.exists(), "the store {} does not exist", name.display());
        let store = open_store(&name)?;
        let operations = in_doubt(&*store, common).await?;
        let (choice, is_done) = match self.action {
            None | Some(Action::List) => {
                show(&operations, common.format);
                return Ok(ExitCode::SUCCESS);
            }
            Some(Action::Done(choice)) => (choice, true),
            Some(Action::Free(choice)) => (choice, false),
        };

        let chosen = choice.among(&operations)?;
        let swaps = chosen.iter().map(|Operation { doubt, record, .. }| {
            store.swap(Swap {
                key: record.key.clone(),
                expected: Some(record.value.clone()),
                value: Some(if is_done { &doubt.if_done } else { &doubt.if_free }.clone()),
                ttl_ms: record.ttl_ms,
            })
        });
        let (mark, mut changed) = (if is_done { "done" } else { "free" }, Vec::new());
        for (Operation { id, doubt, record }, was) in chosen.iter().zip(join_all(swaps).await) {
            if was.map_err(|error| anyhow!(error))?.as_ref() != Some(&record.value) {
                changed.push(&**id);
            } else if common.format == Format::Json {
                print(json!({ "id": id, "key": doubt.key, "marked": mark }));
            } else {
                print(format_args!("{} is marked as {mark}", printable(&doubt.key)));
            }
        }
        ensure!(changed.is_empty(), "another process got to these first: {}", changed.join(", "));
        Ok(ExitCode::SUCCESS)
    }
}

impl Choice {
    /// Each name must stand for exactly one operation, since a wrong mark loses or repeats one.
    fn among<'a>(&self, operations: &'a [Operation]) -> Result<Vec<&'a Operation>> {
        let mut chosen: Vec<_> = operations.iter().filter(|_| self.all).collect();
        for name in &self.names {
            let is_named = |Operation { id, doubt, .. }: &&Operation| {
                [Some(id), Some(&doubt.key), doubt.tag.as_ref()].contains(&Some(name))
            };
            match operations.iter().filter(is_named).collect::<Vec<_>>()[..] {
                [] => bail!("no operation in doubt has the key, tag or id {name}"),
                [only] => chosen.push(only),
                ref all => bail!("{} operations go by {name}; give their ids instead", all.len()),
            }
        }
        chosen.sort_by_key(|operation| &operation.id);
        chosen.dedup_by_key(|operation| &operation.id);
        Ok(chosen)
    }
}

/// The operations that ended `unknown`, or whose process died in flight, the oldest first.
async fn in_doubt(store: &dyn ListStore, common: &Common) -> Result<Vec<Operation>> {
    let (policy, mut operations) = (keyed::reader(common)?, Vec::new());
    keyed::each_record(store, |record| {
        let id = format!("{:012x}", keyed::digest(&record.key) >> 16);
        operations.extend(policy.doubt_in(&record.value).map(|doubt| Operation {
            id,
            doubt,
            record,
        }));
        Ok(())
    })
    .await?;

    // Those that are in flight in a live process are in no doubt yet.
    let newest = operations.iter().map(|operation| operation.doubt.sent_at).fold(0.0, f64::max);
    let age = Duration::from_millis(keyed::now().saturating_sub(newest as u64));
    tokio::time::sleep(FIRST_HEARTBEAT.saturating_sub(age)).await;
    let entries = async || store.read_entries().await.map_err(|error| anyhow!(error));
    let is_in_doubt = |operation: &Operation| policy.doubt_in(&operation.record.value).is_some();
    policy.merge(&entries().await?);
    if !operations.iter().all(is_in_doubt) {
        tokio::time::sleep(HEARTBEAT_RUNS_OUT).await;
        policy.merge(&entries().await?);
        operations.retain(is_in_doubt);
    }
    // A process may also have finished its call, and then exited.
    let reads = operations.iter().map(|Operation { record, .. }| {
        store.swap(Swap { key: record.key.clone(), expected: None, value: None, ttl_ms: 0.0 })
    });
    let values: Result<Vec<_>, _> = join_all(reads).await.into_iter().collect();
    let mut values = values.map_err(|error| anyhow!(error))?.into_iter();
    operations
        .retain(|operation| values.next().flatten().as_ref() == Some(&operation.record.value));
    operations.sort_by(|a, b| a.doubt.sent_at.total_cmp(&b.doubt.sent_at));
    Ok(operations)
}

fn show(operations: &[Operation], format: Format) {
    if format == Format::Json {
        for Operation { id, doubt, .. } in operations {
            let Doubt { key, tag, provider, route, sent_at, .. } = doubt;
            let time = timestamp(*sent_at);
            print(
                json!({ "id": id, "key": key, "tag": tag, "time": time, "provider": provider, "route": route }),
            );
        }
        return;
    }
    if operations.is_empty() {
        return say("reprise: no operation is in doubt");
    }
    let row = |Operation { id, doubt, .. }: &Operation| {
        let call = format!("{} {}", doubt.provider, doubt.route.as_deref().unwrap_or_default());
        let tag = printable(doubt.tag.as_deref().unwrap_or("-"));
        [id.clone(), timestamp(doubt.sent_at), printable(&doubt.key), tag, printable(&call)]
    };
    let heading = ["ID", "TIME", "KEY", "TAG", "CALL"].map(String::from);
    let rows: Vec<_> = [heading].into_iter().chain(operations.iter().map(row)).collect();
    let width = |at: usize| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0);
    let widths: [usize; 5] = std::array::from_fn(width);
    for row in &rows {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        print(cells.collect::<String>().trim_end());
    }
}

/// Keys and tags come from callers, and must not be able to drive the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

fn timestamp(epoch_ms: f64) -> String {
    let time = OffsetDateTime::from_unix_timestamp((epoch_ms / 1e3) as i64).ok();
    time.and_then(|time| time.format(&Rfc3339).ok()).unwrap_or_default()
}
