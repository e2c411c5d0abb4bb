//! The store as an SQLite file, in the schema that the JS and Python packages share.

use std::fs::{self, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use rusqlite::{ErrorCode, OpenFlags, OptionalExtension, Row, TransactionBehavior, params};

use super::Page;
use super::grouped::{Backend, Connection};
use crate::{Entry, Swap};

/// "rprs", which tells a store from any other database.
const APPLICATION_ID: i32 = 0x7270_7273;
const VERSION: i32 = 1;
const SCHEMA: &str = "
    CREATE TABLE records (key TEXT PRIMARY KEY, value TEXT NOT NULL, expires REAL NOT NULL);
    CREATE TABLE entries (seq INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, value TEXT NOT NULL, expires REAL NOT NULL);
    CREATE INDEX records_expires ON records (expires);";
/// The `expires` of what is kept for ever.
const NEVER: f64 = 1e15;

const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
/// Expired rows are deleted a few at a time, so that no call waits long behind that.
const SWEEP_EVERY: Duration = Duration::from_secs(10);
const SWEEP_ROWS: usize = 2000;
/// A page of records ends once its values come to this.
const PAGE_BYTES: usize = 1 << 20;

static OPEN: Mutex<Vec<(PathBuf, Weak<Connection<Sqlite>>)>> = Mutex::new(Vec::new());

/// The process's one connection to the file, which is made if there is none.
pub fn connect(path: &Path) -> Result<Arc<Connection<Sqlite>>, String> {
    let mut open = OPEN.lock();
    let worded = |problem: Problem| problem.words(path);
    let is_new = create(path).map_err(|error| worded(error.into()))?;
    let real_path = path.canonicalize().map_err(|error| worded(error.into()))?;
    // A connection to a file that has been deleted since must not serve the new one.
    open.retain(|(other, weak)| weak.strong_count() > 0 && !(is_new && *other == real_path));
    let known = open.iter().find(|(other, _)| *other == real_path);
    if let Some(connection) = known.and_then(|(_, weak)| weak.upgrade()) {
        return Ok(connection);
    }
    let database = prepare(&real_path).map_err(worded)?;
    let sweep_at = Instant::now();
    let connection = Connection::new(Sqlite { database, path: path.into(), sweep_at });
    open.push((real_path, Arc::downgrade(&connection)));
    Ok(connection)
}

/// Makes the file unless it exists, and says whether it did. SQLite gives its `-wal` and `-shm`
/// files the same mode. An existing file is not opened, since closing it would drop SQLite's locks.
fn create(path: &Path) -> io::Result<bool> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        made => made.map(|_| true),
    }
}

/// Opens the database, and changes nothing in one that is not a store of this version.
fn prepare(path: &Path) -> Result<rusqlite::Connection, Problem> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut database = rusqlite::Connection::open_with_flags(path, flags)?;
    database.busy_timeout(BUSY_TIMEOUT)?;
    database.pragma_update(None, "synchronous", "FULL")?;
    if is_blank(&database)? {
        #[cfg(unix)]
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        let transaction = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Another process may have got there first.
        if is_blank(&transaction)? {
            transaction.execute_batch(SCHEMA)?;
            transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
            transaction.pragma_update(None, "user_version", VERSION)?;
        }
        transaction.commit()?;
    }
    // SQLite does not apply the busy timeout to a change of journal mode.
    let give_up_at = Instant::now() + BUSY_TIMEOUT;
    while let Err(error) = database.pragma_update(None, "journal_mode", "WAL") {
        if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || Instant::now() > give_up_at
        {
            return Err(error.into());
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    // Checking every page would take seconds for a large store. Deeper damage fails a swap.
    let probe = "SELECT (SELECT value FROM records LIMIT 1), (SELECT max(key) FROM records),
                        (SELECT min(expires) FROM records), (SELECT value FROM entries LIMIT 1)";
    database.query_row(probe, [], |_| Ok(()))?;
    Ok(database)
}

/// True for a database with nothing in it, false for a store, and an error for any other.
fn is_blank(database: &rusqlite::Connection) -> Result<bool, Problem> {
    let query = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                 FROM pragma_application_id, pragma_user_version";
    match database.query_row(query, [], |row| <(i32, i32, i64)>::try_from(row))? {
        (0, 0, 0) => Ok(true),
        (APPLICATION_ID, VERSION, _) => Ok(false),
        (APPLICATION_ID, version, _) => Err(Problem::Version(version)),
        _ => Err(Problem::Foreign),
    }
}

/// An open store file.
pub struct Sqlite {
    database: rusqlite::Connection,
    /// As the user spelt it.
    path: PathBuf,
    sweep_at: Instant,
}

impl Sqlite {
    /// Runs `work` in one transaction, and gives it the time.
    fn transact<T>(
        &mut self,
        writes: bool,
        work: impl FnOnce(&rusqlite::Connection, f64) -> rusqlite::Result<T>,
    ) -> Result<T, String> {
        let behavior =
            if writes { TransactionBehavior::Immediate } else { TransactionBehavior::Deferred };
        let run = || {
            let transaction = self.database.transaction_with_behavior(behavior)?;
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64() * 1e3;
            let result = work(&transaction, now)?;
            if writes && Instant::now() >= self.sweep_at && sweep(&transaction, now)? {
                self.sweep_at = Instant::now() + SWEEP_EVERY;
            }
            transaction.commit().map(|()| result)
        };
        run().map_err(|error| Problem::from(error).words(&self.path))
    }
}

/// Deletes expired rows, and says whether that was all of them.
fn sweep(database: &rusqlite::Connection, now: f64) -> rusqlite::Result<bool> {
    database.execute("DELETE FROM entries WHERE expires <= ?", [now])?;
    let some = "DELETE FROM records
                WHERE rowid IN (SELECT rowid FROM records WHERE expires <= ? LIMIT ?)";
    Ok(database.execute(some, params![now, SWEEP_ROWS as i64])? < SWEEP_ROWS)
}

/// A row that starts with a key, a value and an expiry.
fn entry(row: &Row, now: f64) -> rusqlite::Result<Entry> {
    let expires: f64 = row.get(2)?;
    let ttl_ms = if expires >= NEVER { f64::INFINITY } else { expires - now };
    Ok(Entry { key: row.get(0)?, value: row.get(1)?, ttl_ms })
}

impl Backend for Sqlite {
    fn swap_all(&mut self, swaps: &[Swap]) -> Result<Vec<Option<String>>, String> {
        self.transact(swaps.iter().any(|swap| swap.value.is_some()), |database, now| {
            let mut read = database
                .prepare_cached("SELECT value FROM records WHERE key = ? AND expires > ?")?;
            let mut write = database.prepare_cached(
                "INSERT INTO records VALUES (?1, ?2, ?3)
                 ON CONFLICT (key) DO UPDATE SET value = ?2, expires = ?3",
            )?;
            let swap = |Swap { key, expected, value, ttl_ms }: &Swap| {
                let was = read.query_row(params![key, now], |row| row.get(0)).optional()?;
                if value.is_some() && was == *expected {
                    write.execute(params![key, value, (now + ttl_ms).min(NEVER)])?;
                }
                Ok(was)
            };
            swaps.iter().map(swap).collect()
        })
    }

    fn put_entries(&mut self, entries: &[Entry]) -> Result<(), String> {
        self.transact(!entries.is_empty(), |database, now| {
            let mut write = database.prepare_cached(
                "INSERT OR REPLACE INTO entries (key, value, expires) VALUES (?, ?, ?)",
            )?;
            entries.iter().try_for_each(|Entry { key, value, ttl_ms }| {
                write.execute(params![key, value, (now + ttl_ms).min(NEVER)]).map(drop)
            })
        })
    }

    fn read_entries(&mut self, position: &mut i64) -> Result<Vec<Entry>, String> {
        let rows: Vec<(Entry, i64)> = self.transact(false, |database, now| {
            let mut read = database.prepare_cached(
                "SELECT key, value, expires, seq FROM entries
                 WHERE seq > ? AND expires > ? ORDER BY seq",
            )?;
            read.query_map(params![*position, now], |row| Ok((entry(row, now)?, row.get(3)?)))?
                .collect()
        })?;
        *position = rows.last().map_or(*position, |&(_, seq)| seq);
        Ok(rows.into_iter().map(|(entry, _)| entry).collect())
    }

    fn list(&mut self, cursor: Option<&str>) -> Result<Page, String> {
        let after = cursor.and_then(|cursor| cursor.parse().ok()).unwrap_or(i64::MIN);
        self.transact(false, |database, now| {
            let mut read = database.prepare_cached(
                "SELECT key, value, expires, rowid FROM records
                 WHERE rowid > ? AND +expires > ? ORDER BY rowid",
            )?;
            let mut rows = read.query(params![after, now])?;
            let (mut records, mut bytes) = (Vec::new(), 0);
            while let Some(row) = rows.next()? {
                let record = entry(row, now)?;
                bytes += record.key.len() + record.value.len();
                records.push(record);
                if bytes >= PAGE_BYTES {
                    return Ok(Page { records, next: Some(row.get::<_, i64>(3)?.to_string()) });
                }
            }
            Ok(Page { records, next: None })
        })
    }
}

/// Why a store cannot be used. Each message continues "the store PATH".
#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("cannot be opened: {0}")]
    File(#[from] io::Error),
    #[error("is another program's database, not a reprise store")]
    Foreign,
    #[error("has version {0}, and this reprise reads version {VERSION}")]
    Version(i32),
    #[error("{}: {}", cause(.0), .0)]
    Database(#[from] rusqlite::Error),
}

impl Problem {
    fn words(&self, path: &Path) -> String {
        format!("the store {} {self}", path.display())
    }
}

fn cause(error: &rusqlite::Error) -> &'static str {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => "cannot be written, because the disk is full",
        Some(ErrorCode::SystemIoFailure) => "cannot be read or written, and the disk may be full",
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => "is locked by another process",
        Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => "cannot be written",
        Some(ErrorCode::CannotOpen) => "cannot be opened",
        Some(ErrorCode::NotADatabase) => "is damaged, or is not an SQLite file",
        Some(ErrorCode::OutOfMemory) => "cannot be used",
        // A table that is missing, or a value of the wrong type, is damage too.
        _ => "is damaged",
    }
}
