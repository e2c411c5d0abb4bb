//! The results file, which has one line for each request that is over.
//!
//! It is not synced as it grows. The store has each result first, so a line that a crash
//! loses is written again from there, and nothing is sent.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use reprise_host::Outcome;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::lines::Lines;
use super::tally::OUTCOMES;
use crate::report::Report;
use crate::request::text_of;

/// Room for the largest reply with every byte escaped.
const MAX_LINE_BYTES: usize = 512 << 20;

/// One line of the file. `docs/batch.md` describes it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    id: &'a RawValue,
    outcome: &'a str,
    reason: Option<&'a str>,
    status: Option<u16>,
    body: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body_base64: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    wait_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
}

/// The open file. It stays locked until it is dropped.
pub struct Results {
    /// With every link resolved, so that any name for it finds the same store.
    pub path: PathBuf,
    file: BufWriter<File>,
}

impl Results {
    /// Opens or makes the file, and changes nothing in it.
    pub fn open(path: &Path) -> Result<Self> {
        ensure!(!path.exists() || path.is_file(), "is not a regular file");
        let file = open_locked(path)?;
        // The process that had the lock may have put a new file in its place.
        #[cfg(unix)]
        if inode(&file.metadata()?) != inode(&path.metadata()?) {
            bail!(IN_USE);
        }
        Ok(Self { path: path.canonicalize()?, file: BufWriter::new(file) })
    }

    /// Shows `visit` each result's id and outcome, and its line. Returns whether the file is
    /// fit to be appended to, which it is not if a crash has torn it.
    pub fn read(&self, mut visit: impl FnMut(&str, Outcome, &[u8]) -> Result<()>) -> Result<bool> {
        let mut file = self.file.get_ref();
        file.rewind()?;
        let (mut lines, mut is_whole) = (Lines::new(file, MAX_LINE_BYTES), true);
        while let Some(line) = lines.read()? {
            is_whole &= lines.is_ended;
            let start = &line[..line.len().min(ROW_START.len())];
            match parse(&line) {
                Some((name, outcome)) => visit(&name, outcome, &line)?,
                // A write that was cut short lacks its ending. One that the machine lost has holes.
                None if (!lines.is_ended && ROW_START.starts_with(start) && is_cut(&line))
                    || line.windows(HOLE.len()).any(|bytes| bytes == HOLE) =>
                {
                    is_whole = false;
                }
                None => bail!(
                    "line {} is not a result of `reprise batch`; remove it, or choose another --out",
                    lines.number
                ),
            }
        }
        Ok(is_whole)
    }

    /// Replaces the file, in one step, with the results that `keep` accepts.
    pub fn retain(&mut self, mut keep: impl FnMut(&str, Outcome) -> bool) -> Result<()> {
        let draft_path = self.path.with_added_extension("draft");
        let mut draft = BufWriter::new(open_locked(&draft_path)?);
        draft.get_ref().set_len(0)?;
        draft.get_ref().set_permissions(self.file.get_ref().metadata()?.permissions())?;
        let mut copy = || -> Result<()> {
            self.read(|name, outcome, line| {
                if keep(name, outcome) {
                    draft.write_all(line)?;
                    draft.write_all(b"\n")?;
                }
                Ok(())
            })?;
            draft.flush()?;
            draft.get_ref().sync_all()?;
            Ok(fs::rename(&draft_path, &self.path)?)
        };
        copy().inspect_err(|_| _ = fs::remove_file(&draft_path)).context("cannot be rewritten")?;
        self.file = draft;
        Ok(())
    }

    pub fn append(&mut self, id: &RawValue, report: &Report) -> io::Result<()> {
        let row = Row {
            id,
            outcome: &report.outcome,
            reason: report.reason.as_deref(),
            status: report.status,
            body: report.body.as_deref().filter(|_| report.body_base64.is_none()),
            body_base64: report.body_base64.as_deref(),
            wait_ms: report.wait_ms,
            error: report.error.as_deref(),
        };
        let mut line = serde_json::to_vec(&row)?;
        line.push(b'\n');
        self.file.write_all(&line)
    }

    /// Lets other programs see what has been appended.
    pub fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }

    pub fn sync(&mut self) -> io::Result<()> {
        self.flush().and_then(|()| self.file.get_ref().sync_data())
    }
}

const IN_USE: &str = "is in use by another process";
const ROW_START: &[u8] = br#"{"id":"#;
/// More NULs in a row than UTF-16 or UTF-32 text has.
const HOLE: [u8; 8] = [0; 8];

fn open_locked(path: &Path) -> Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true).truncate(false);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.open(path).context("cannot be opened for writing")?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => bail!(IN_USE),
        locked => locked.context("cannot be locked").map(|()| file),
    }
}

#[cfg(unix)]
fn inode(metadata: &fs::Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::ino(metadata)
}

fn parse(line: &[u8]) -> Option<(String, Outcome)> {
    #[derive(Deserialize)]
    struct Known<'a> {
        #[serde(borrow)]
        id: &'a RawValue,
        outcome: &'a str,
    }
    let Known { id, outcome } = serde_json::from_slice(line).ok()?;
    Some((text_of(id), OUTCOMES.into_iter().find(|known| known.to_string() == outcome)?))
}

fn is_cut(line: &[u8]) -> bool {
    serde_json::from_slice::<serde::de::IgnoredAny>(line).is_err()
}
