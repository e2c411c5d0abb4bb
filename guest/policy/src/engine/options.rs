//! The options of one call, which come as request headers.

use crate::settings::Retry;
use crate::wire::{Headers, cut};
use crate::{Value, hint};

const PRIORITY: &str = "reprise-priority";
const RETRY: &str = "reprise-retry";
const TAG: &str = "reprise-tag";
const KEY: &str = "reprise-key";
pub const TOKEN: &str = "reprise-token";

const LONGEST_TAG: usize = 128;
const LONGEST_KEY: usize = 1024;

#[derive(Default)]
pub struct Options {
    pub is_bulk: bool,
    pub tag: Option<String>,
    pub key: Option<String>,
    retry: Vec<(String, Value)>,
    /// The headers that they came in, none of which is sent on.
    pub headers: Vec<String>,
}

impl Options {
    /// Gives what could be read, and a message if one of them has a bad value.
    pub fn read(headers: &Headers) -> (Self, Option<String>) {
        let (mut options, mut mistake) = (Self::default(), None);
        for name in [TAG, PRIORITY, RETRY, KEY, TOKEN] {
            for value in headers.all(name) {
                if options.headers.last().is_none_or(|last| last != name) {
                    options.headers.push(name.into());
                }
                let problem = options.set(name, value).err();
                mistake = mistake.or(problem.map(|problem| format!("the header {name} {problem}")));
            }
        }
        (options, mistake)
    }

    pub fn apply(&self, settings: &mut Retry) {
        self.retry.iter().for_each(|(key, value)| _ = settings.set(key, value));
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        match name {
            PRIORITY if value.eq_ignore_ascii_case("bulk") => self.is_bulk = true,
            PRIORITY if value.is_empty() || value.eq_ignore_ascii_case("normal") => {}
            PRIORITY => return Err("must be bulk or normal".into()),
            TAG if value.len() > LONGEST_TAG => {
                return Err(format!("must be at most {LONGEST_TAG} bytes"));
            }
            TAG => self.tag = Some(value.into()).filter(|_| !value.is_empty()),
            KEY if value.is_empty() || value.len() > LONGEST_KEY || self.key.is_some() => {
                return Err(format!("must be given once, with 1 to {LONGEST_KEY} bytes"));
            }
            KEY => self.key = Some(value.into()),
            RETRY => {
                let items = value.split(',').map(str::trim).filter(|item| !item.is_empty());
                items.into_iter().try_for_each(|item| self.set_retry(item))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn set_retry(&mut self, item: &str) -> Result<(), String> {
        let (key, text) = cut(item, b'=');
        let (key, text) = (key.trim(), text.trim());
        if !item.contains('=') || key.len() > 32 || !key.bytes().all(|it| it.is_ascii_graphic()) {
            return Err("must be a list such as attempts=5, deadlineMs=8000".into());
        }
        let value = match hint::number(text) {
            Some(number) => Value::Number(number),
            None if text == "null" => Value::Null,
            None => Value::Text(text.trim_matches(['"', '\'']).into()),
        };
        Retry::default()
            .set(key, &value)
            .map_err(|problem| format!("is wrong: {key} {problem}"))?;
        self.retry.retain(|(earlier, _)| earlier != key);
        self.retry.push((key.into(), value));
        Ok(())
    }
}
