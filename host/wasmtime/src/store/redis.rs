//! The store in Redis or Valkey, for processes that share no disk.
//!
//! A record or an entry is a string that expires by the server's clock. A sorted set holds the
//! entries' names in the order of writing, so that a reader can ask for what has changed.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use redis::{Client, RedisResult};

use super::Page;
use super::grouped::{Backend, Connection};
use crate::{Entry, Swap};

/// The number in each of these is the version of the format.
const RECORDS: &str = "reprise:store:1:record:";
const ENTRIES: &str = "reprise:store:1:entry:";
const ENTRY_ORDER: &str = "reprise:store:1:entries";

const TIMEOUT: Duration = Duration::from_secs(2);
/// The time to live of what is kept for ever: over 30,000 years.
const LONGEST_MS: f64 = 1e15;

/// Each key has four arguments: whether a value is expected, that value, the new value, and its
/// time to live, which is 0 for a read.
const SWAP: &str = "
    local found = {}
    for i, key in ipairs(KEYS) do
        local is_expected, expected, value, ttl = unpack(ARGV, 4 * i - 3, 4 * i)
        found[i] = redis.call('GET', key)
        if ttl ~= '0' and found[i] == (is_expected == '1' and expected) then
            redis.call('SET', key, value, 'PX', ttl)
        end
    end
    return found";

/// Positions start from the server's clock, so they still rise after it has lost its data.
const PUT_ENTRIES: &str = "
    local time = redis.call('TIME')
    local last = redis.call('ZRANGE', KEYS[1], -1, -1, 'WITHSCORES')[2]
    local position = math.max(time[1] * 1e6 + time[2], tonumber(last or 0))
    for i = 2, #KEYS do
        redis.call('SET', KEYS[i], ARGV[2 * i - 3], 'PX', ARGV[2 * i - 2])
        redis.call('ZADD', KEYS[1], string.format('%.0f', position + i), KEYS[i])
    end
    for _, key in ipairs(redis.call('ZRANDMEMBER', KEYS[1], 2 * #KEYS)) do
        if redis.call('EXISTS', key) == 0 then redis.call('ZREM', KEYS[1], key) end
    end";

static OPEN: Mutex<Vec<(String, Weak<Connection<Redis>>)>> = Mutex::new(Vec::new());

/// The process's one connection to the server, which may be down for now.
pub fn connect(url: &str) -> Result<Arc<Connection<Redis>>, String> {
    let mut open = OPEN.lock();
    open.retain(|(_, weak)| weak.strong_count() > 0);
    let known = open.iter().find(|(other, _)| other == url);
    if let Some(connection) = known.and_then(|(_, weak)| weak.upgrade()) {
        return Ok(connection);
    }
    let client = crate::redis::client(url)?;
    let connection = Connection::new(Redis { client, connection: None });
    open.push((url.into(), Arc::downgrade(&connection)));
    Ok(connection)
}

/// A server, and the connection to it if the last command went well.
pub struct Redis {
    client: Client,
    connection: Option<redis::Connection>,
}

impl Redis {
    fn run<T>(
        &mut self,
        commands: impl FnOnce(&mut redis::Connection) -> RedisResult<T>,
    ) -> Result<T, String> {
        let run = || -> RedisResult<T> {
            let mut connection = self.connection.take().map_or_else(|| open(&self.client), Ok)?;
            let result = commands(&mut connection)?;
            self.connection = Some(connection);
            Ok(result)
        };
        run().map_err(|error| format!("the store in Redis cannot be used: {error}"))
    }
}

fn open(client: &Client) -> RedisResult<redis::Connection> {
    let connection = client.get_connection_with_timeout(TIMEOUT)?;
    connection.set_read_timeout(Some(TIMEOUT))?;
    connection.set_write_timeout(Some(TIMEOUT))?;
    Ok(connection)
}

fn whole_ms(ttl_ms: f64) -> u64 {
    (ttl_ms.min(LONGEST_MS).ceil() as u64).max(1)
}

/// Those of `keys` that have not expired, with `prefix` taken off.
fn fetch(
    connection: &mut redis::Connection,
    prefix: &str,
    keys: &[String],
) -> RedisResult<Vec<Entry>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let mut read = redis::pipe();
    keys.iter().for_each(|key| _ = read.get(key).pttl(key));
    let stored: Vec<(Option<String>, i64)> = read.query(connection)?;
    let live = keys.iter().zip(stored).filter(|(_, (_, ttl))| *ttl > 0);
    let entries = live.filter_map(|(key, (value, ttl))| {
        Some(Entry { key: key.strip_prefix(prefix)?.into(), value: value?, ttl_ms: ttl as f64 })
    });
    Ok(entries.collect())
}

impl Backend for Redis {
    fn swap_all(&mut self, swaps: &[Swap]) -> Result<Vec<Option<String>>, String> {
        let mut script = redis::cmd("EVAL");
        script.arg(SWAP).arg(swaps.len());
        swaps.iter().for_each(|swap| _ = script.arg(format!("{RECORDS}{}", swap.key)));
        for Swap { expected, value, ttl_ms, .. } in swaps {
            script.arg(expected.is_some()).arg(expected.as_deref().unwrap_or_default());
            script.arg(value.as_deref().unwrap_or_default());
            script.arg(if value.is_some() { whole_ms(*ttl_ms) } else { 0 });
        }
        self.run(|connection| script.query(connection))
    }

    fn put_entries(&mut self, entries: &[Entry]) -> Result<(), String> {
        let mut script = redis::cmd("EVAL");
        script.arg(PUT_ENTRIES).arg(entries.len() + 1).arg(ENTRY_ORDER);
        entries.iter().for_each(|entry| _ = script.arg(format!("{ENTRIES}{}", entry.key)));
        entries.iter().for_each(|entry| _ = script.arg(&entry.value).arg(whole_ms(entry.ttl_ms)));
        self.run(|connection| script.exec(connection))
    }

    fn read_entries(&mut self, position: &mut i64) -> Result<Vec<Entry>, String> {
        let mut since = redis::cmd("ZRANGEBYSCORE");
        since.arg(ENTRY_ORDER).arg(*position + 1).arg("+inf").arg("WITHSCORES");
        let is_first = *position == 0;
        *position = (*position).max(1);
        let read = self.run(|connection| {
            let changed: Vec<(String, f64)> = since.query(connection)?;
            let (keys, positions): (Vec<_>, Vec<_>) = changed.into_iter().unzip();
            let entries = fetch(connection, ENTRIES, &keys)?;
            *position = positions.last().map_or(*position, |&last| last as i64);
            Ok(entries)
        });
        // A failed first read would keep a client from being made, and so stop calls with no key.
        if is_first { read.or(Ok(Vec::new())) } else { read }
    }

    fn list(&mut self, cursor: Option<&str>) -> Result<Page, String> {
        let mut scan = redis::cmd("SCAN");
        scan.arg(cursor.unwrap_or("0")).arg("MATCH").arg(format!("{RECORDS}*"));
        scan.arg("COUNT").arg(200);
        self.run(|connection| {
            let (next, keys): (String, Vec<String>) = scan.query(connection)?;
            let records = fetch(connection, RECORDS, &keys)?;
            Ok(Page { records, next: Some(next).filter(|next| next != "0") })
        })
    }
}
