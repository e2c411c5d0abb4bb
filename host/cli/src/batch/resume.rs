//! Working out, from what an earlier run left, which lines are still to be sent.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::future::try_join_all;
use reprise_host::Outcome;

use super::index::{Index, places_of};
use super::records::{LineRecord, Records};
use super::results::Results;
use crate::keyed::digest;

/// How many records are deleted in one commit.
const DELETED_TOGETHER: usize = 1000;

/// Notes each line's result in `index`. Returns whether the file can be appended to as it is.
pub fn read_results(results: &Results, index: &mut Index) -> Result<bool> {
    let mut has_repeats = false;
    let is_whole = results.read(|name, outcome, _| {
        if let Some(item) = index.find(name) {
            has_repeats |= item.is_listed;
            (item.result, item.is_listed) = (Some(outcome), true);
        }
        Ok(())
    })?;
    Ok(is_whole && !has_repeats)
}

/// Notes which lines have records, and refuses a file in which one that may have been sent has
/// changed. One that certainly had no effect may be mended, and is then a new request.
pub async fn read_records(records: &Records, index: &mut Index, requests: &Path) -> Result<()> {
    let (has_numbered, mut mended) = (index.has_numbered, Vec::new());
    records
        .each(|name, hash| {
            let Some(item) = index.find(name) else {
                // Its text may now stand under another number, and would be sent again.
                ensure!(
                    !has_numbered,
                    "{}: the request {name} was begun in an earlier run, and is gone. Lines with no id are known by their number, so restore it, or choose another --out",
                    requests.display()
                );
                return Ok(());
            };
            if item.hash == hash {
                item.is_recorded = true;
            } else if matches!(item.result, None | Some(Outcome::Ok | Outcome::Unknown)) {
                bail!(
                    "{}: this line has changed, and may have taken effect before. Restore it, give it a new id, or start again with another --out",
                    places_of(requests, digest(name))?.concat()
                );
            } else {
                item.result = None;
                mended.push((name.to_owned(), hash));
            }
            Ok(())
        })
        .await?;
    for some in mended.chunks(DELETED_TOGETHER) {
        let stale = some.iter().map(|(name, hash)| records.of_line(name, *hash));
        try_join_all(stale.map(LineRecord::delete)).await.map_err(|error| anyhow!(error))?;
    }
    Ok(())
}

/// Forgets the results that this run will replace, in `index` and in the file.
pub fn reopen(
    results: &mut Results,
    index: &mut Index,
    is_tidy: bool,
    retry_rejected: bool,
) -> Result<()> {
    for item in index.items() {
        item.result.take_if(|outcome| match outcome {
            Outcome::Ok => false,
            Outcome::Rejected => retry_rejected,
            Outcome::Exhausted | Outcome::Deferred => true,
            // The policy is asked again, since `reprise keys` may have settled it. With no
            // record it would know of no doubt, and send.
            Outcome::Unknown => item.is_recorded,
        });
    }
    if is_tidy && index.items().iter().all(|item| item.result.is_some() || !item.is_listed) {
        return Ok(());
    }
    let keep = |name: &str, outcome| {
        index
            .find(name)
            .is_none_or(|item| item.result == Some(outcome) && std::mem::take(&mut item.is_listed))
    };
    results.retain(keep).with_context(|| results.path.display().to_string())
}
