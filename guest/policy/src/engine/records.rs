//! Records in memory, within a fixed room.
//!
//! A record that is forgotten early lets its operation happen twice. So the oldest lose
//! their responses first, and a few large responses cannot push out many keys.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::record::{Record, State};
use crate::{Millis, Swap};

/// What a record costs beyond its text.
const OVERHEAD: usize = 200;

pub struct Records {
    /// Each one's text, and when it expires.
    values: FxHashMap<String, (String, Millis)>,
    order: VecDeque<String>,
    bytes: usize,
    most_bytes: usize,
    /// Where those go, without their responses, that there is no room for here.
    older: Option<Box<Self>>,
}

impl Records {
    pub fn new(most_bytes: usize) -> Self {
        let (values, order) = Default::default();
        Self { values, order, bytes: 0, most_bytes, older: None }
    }

    pub fn then(self, older: Self) -> Self {
        Self { older: Some(Box::new(older)), ..self }
    }

    /// Does what a store would, and gives the record as it was.
    pub fn swap(&mut self, swap: &Swap, now: Millis) -> Option<String> {
        let was = self.get(&swap.key, now).map(String::from);
        if let Some(value) = swap.value.as_deref().filter(|_| was == swap.expected) {
            self.insert(&swap.key, value, now + swap.ttl_ms, now);
        }
        was
    }

    pub fn insert(&mut self, id: &str, value: &str, expires: Millis, now: Millis) {
        self.bytes += value.len() + OVERHEAD;
        match self.values.insert(id.into(), (value.into(), expires)) {
            Some((old, _)) => self.bytes -= old.len() + OVERHEAD,
            None => self.order.push_back(id.into()),
        }
        self.trim(now);
    }

    pub fn get(&self, id: &str, now: Millis) -> Option<&str> {
        match self.values.get(id) {
            Some((value, expires)) => (now < *expires).then_some(value.as_str()),
            None => self.older.as_ref()?.get(id, now),
        }
    }

    /// Forgets what has expired, and passes on what there is no room for.
    pub fn trim(&mut self, now: Millis) {
        while let Some(id) = self.order.pop_front() {
            let is_live = self.get(&id, now).is_some();
            if is_live && self.bytes <= self.most_bytes {
                self.order.push_front(id);
                break;
            }
            let Some((value, expires)) = self.values.remove(&id) else { continue };
            self.bytes -= value.len() + OVERHEAD;
            if let Some(older) = self.older.as_mut().filter(|_| is_live) {
                older.insert(&id, &without_body(&value).unwrap_or(value), expires, now);
            }
        }
        self.older.iter_mut().for_each(|older| older.trim(now));
    }
}

fn without_body(value: &str) -> Option<String> {
    let mut record = Record::from_json(value).ok()?;
    let State::Ended { response: Some(response), .. } = &mut record.state else { return None };
    response.body.clear();
    Some(record.to_json())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_lose_their_responses_long_before_they_are_forgotten() {
        let mut records = Records::new(10_000).then(Records::new(10_000));
        let body = "x".repeat(3_000);
        let value =
            format!(r#"{{"version":1,"at":0,"outcome":"ok","status":200,"body":"{body}"}}"#);
        (0..100).for_each(|id| records.insert(&id.to_string(), &value, 1e9, 0.0));
        let has_body = |id| records.get(id, 0.0).map(|value| value.contains(&body));
        assert_eq!(["99", "80", "0"].map(has_body), [Some(true), Some(false), None]);
        records.trim(1e9);
        assert_eq!((records.bytes, records.older.unwrap().bytes), (0, 0));
    }
}
