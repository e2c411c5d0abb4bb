//! What is known of each line. It takes 24 bytes a line, and is all of a batch that grows.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use reprise_host::Outcome;

use super::requests::{Endpoint, Requests};
use crate::keyed::digest;

/// One line of the requests file.
pub struct Item {
    /// The digest of its name.
    name: u64,
    /// The digest of its text.
    pub hash: u64,
    /// The outcome in the results file. A line that has one is not sent.
    pub result: Option<Outcome>,
    /// Whether the results file has a line for it, which may be one to replace.
    pub is_listed: bool,
    /// Whether the store has a record of it.
    pub is_recorded: bool,
}

/// Every line, by its name.
pub struct Index {
    items: Vec<Item>,
    /// Whether any line is known only by its number.
    pub has_numbered: bool,
}

impl Index {
    /// Reads the whole file, and checks each line as if to send it.
    pub fn check(path: &Path, endpoint: &Endpoint) -> Result<Self> {
        let (mut requests, mut items, mut has_numbered) =
            (Requests::open(path)?, Vec::new(), false);
        while let Some(line) = requests.read()? {
            requests.build(&line, endpoint)?;
            has_numbered |= line.is_numbered;
            let (name, hash) = (digest(&line.name), line.hash);
            items.push(Item { name, hash, result: None, is_listed: false, is_recorded: false });
        }
        ensure!(!items.is_empty(), "{}: holds no request", path.display());
        items.sort_unstable_by_key(|item| item.name);
        if let Some([twice, _]) = items.array_windows().find(|[a, b]| a.name == b.name) {
            let places = places_of(path, twice.name)?;
            bail!(
                "{}: the line at {} has this id already (a line with no id has its number for one)",
                places.last().map_or("", String::as_str),
                places.first().map_or("", String::as_str),
            );
        }
        Ok(Self { items, has_numbered })
    }

    pub fn find(&mut self, name: &str) -> Option<&mut Item> {
        let at = self.items.binary_search_by_key(&digest(name), |item| item.name).ok()?;
        Some(&mut self.items[at])
    }

    pub fn items(&mut self) -> &mut [Item] {
        &mut self.items
    }
}

/// `FILE:LINE` of the first two lines whose name has this digest.
pub fn places_of(path: &Path, name: u64) -> Result<Vec<String>> {
    let (mut requests, mut places) = (Requests::open(path)?, Vec::new());
    while places.len() < 2
        && let Some(line) = requests.read()?
    {
        places.extend((digest(&line.name) == name).then(|| requests.place()));
    }
    Ok(places)
}
