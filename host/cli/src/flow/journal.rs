//! The journal file: locked, private, and on disk before each send.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::history::{History, Record};

/// Format 2 adds records to format 1, so a journal is upgraded by changing one digit.
const HEADER: &str = "{\"reprise-journal\":2}\n";
const FIRST_HEADER: &str = "{\"reprise-journal\":1}\n";

#[derive(Deserialize)]
struct Header {
    #[serde(rename = "reprise-journal")]
    version: u64,
}

/// An open journal. Clones write to the same one.
#[derive(Clone)]
pub struct Journal(Arc<Mutex<Writer>>);

struct Writer {
    file: File,
    /// After a failed write the file may end in half a record, so nothing may follow it.
    failure: Option<String>,
}

impl Journal {
    /// Opens or makes the journal, and reads it. It stays locked until the process ends.
    pub fn open(path: &Path) -> Result<(Self, History)> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(true).truncate(false);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file = options.open(path).context("cannot be opened for writing")?;
        ensure!(file.metadata()?.is_file(), "is not a regular file");
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("is in use by another process"),
            locked => locked.context("cannot be locked")?,
        }

        let (history, whole) = replay(BufReader::new(&file))?;
        let mut repair = || {
            file.set_len(whole)?;
            file.rewind()?;
            let mut header = Vec::new();
            (&file).take(HEADER.len() as u64).read_to_end(&mut header)?;
            if whole == 0 || header == FIRST_HEADER.as_bytes() {
                file.rewind()?;
                file.write_all(HEADER.as_bytes())?;
            }
            file.seek(io::SeekFrom::End(0))?;
            if whole == 0 {
                #[cfg(unix)]
                file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
                // A new file's name is not durable until its folder is.
                #[cfg(unix)]
                File::open(std::path::absolute(path)?.parent().unwrap_or(path))?.sync_all()?;
            }
            file.sync_all()
        };
        repair().context("cannot be written")?;
        Ok((Self(Arc::new(Mutex::new(Writer { file, failure: None }))), history))
    }

    /// Appends a record, which then survives this process. The next [`Self::sync`] makes it survive the machine.
    pub fn write(&self, record: &Record) -> io::Result<()> {
        self.with_file(|file| file.write_all((serde_json::to_string(record)? + "\n").as_bytes()))
    }

    pub fn sync(&self) -> io::Result<()> {
        self.with_file(|file| file.sync_data())
    }

    pub fn write_durably(&self, record: &Record) -> io::Result<()> {
        self.write(record).and_then(|()| self.sync())
    }

    /// Why the journal can no longer be written, if so.
    pub fn failure(&self) -> Option<io::Error> {
        self.with_file(|_| Ok(())).err()
    }

    fn with_file(&self, act: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        let Writer { file, failure } = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if failure.is_none() {
            *failure =
                act(file).err().map(|error| format!("the journal cannot be written: {error}"));
        }
        failure.clone().map_or(Ok(()), |failure| Err(io::Error::other(failure)))
    }
}

/// What a journal says, and how many of its bytes are whole records.
pub fn replay(mut reader: impl BufRead) -> Result<(History, u64)> {
    let (mut history, mut line) = (History::default(), Vec::new());
    let mut whole = reader.by_ref().take(256).read_until(b'\n', &mut line)? as u64;
    let is_start_of = |header: &&str| header.as_bytes().starts_with(&line);
    if line.len() < HEADER.len() && [HEADER, FIRST_HEADER].iter().any(is_start_of) {
        return Ok((history, 0));
    }
    let header = serde_json::from_slice::<Header>(&line).ok().filter(|_| line.ends_with(b"\n"));
    let Header { version } = header.context("is not a reprise journal")?;
    ensure!(matches!(version, 1 | 2), "is in format {version}, which needs a later reprise");

    for number in 2.. {
        line.clear();
        let length = reader.read_until(b'\n', &mut line)?;
        match serde_json::from_slice(&line).ok().filter(|_| line.ends_with(b"\n")) {
            Some(record) => {
                history.apply(record).with_context(|| format!("is damaged at line {number}"))?
            }
            // A write that was cut short lacks its newline, or has holes. It was never synced, so nothing was sent on it.
            None if !line.ends_with(b"\n")
                || (line.contains(&0) && reader.fill_buf()?.is_empty()) =>
            {
                break;
            }
            None => bail!("is damaged at line {number}"),
        }
        whole += length as u64;
    }
    Ok((history, whole))
}
