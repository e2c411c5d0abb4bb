//! The keys of a `retry` block: their defaults, and what each allows.

mod file;
mod layers;
mod tree;

pub use layers::{Content, Document, FileRequest, Sources, Unresolved, VARIABLES, resolve};

use crate::{MINUTE, Millis, Provider, SECOND};

/// The value of a setting.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// JSON's `null`.
    Null,
    /// Any number.
    Number(f64),
    /// A string.
    Text(String),
    /// A type that no setting takes.
    Other,
}

/// One key of one provider's `retry` block.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    /// Whose block it is in.
    pub provider: Provider,
    /// Its name in a config file.
    pub key: String,
    /// What it is set to.
    pub value: Value,
    /// A file's path, a variable's name, `option` or `default`.
    pub source: String,
}

/// What an engine runs with.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// Set when every call is to follow this provider's rules.
    pub provider: Option<Provider>,
    /// The keys that some layer set.
    pub overrides: Vec<Setting>,
}

/// Every key of every provider, at its default.
pub fn defaults() -> Vec<Setting> {
    let block = |&provider| {
        Retry::new(provider).values().map(|(key, value)| Setting {
            provider,
            key: key.into(),
            value,
            source: "default".into(),
        })
    };
    Provider::ALL.iter().flat_map(block).collect()
}

/// Who retries a model call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Auto,
    Sdk,
    Own,
}

/// One provider's settings. No limit is infinity.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Retry {
    pub attempts: u32,
    pub min_delay: Millis,
    pub max_delay: Millis,
    pub jitter: f64,
    pub max_wait: Millis,
    pub deadline: Millis,
    pub attempt_timeout: Millis,
    pub outage_wait: Millis,
    pub resend_unknown: bool,
    pub mode: Mode,
}

impl Retry {
    fn new(provider: Provider) -> Self {
        Self {
            attempts: 3,
            min_delay: if provider == Provider::Telegram { 400.0 } else { 500.0 },
            max_delay: 30.0 * SECOND,
            jitter: 0.1,
            max_wait: MINUTE,
            deadline: f64::INFINITY,
            attempt_timeout: if provider.is_model() { 10.0 * MINUTE } else { 30.0 * SECOND },
            outage_wait: 30.0 * SECOND,
            resend_unknown: false,
            mode: Mode::Auto,
        }
    }

    /// `provider`'s block under `settings`.
    pub fn under(settings: &Settings, provider: Provider) -> Self {
        let mut retry = Self::new(provider);
        for setting in settings.overrides.iter().filter(|setting| setting.provider == provider) {
            // `resolve` has checked these. One that a host made up keeps its default.
            let _ = retry.set(&setting.key, &setting.value);
        }
        retry
    }

    fn values(&self) -> [(&'static str, Value); 10] {
        let limit = |ms: Millis| if ms.is_finite() { Value::Number(ms) } else { Value::Null };
        let mode = match self.mode {
            Mode::Auto => "auto",
            Mode::Sdk => "sdk",
            Mode::Own => "own",
        };
        [
            ("attempts", Value::Number(self.attempts.into())),
            ("minDelayMs", Value::Number(self.min_delay)),
            ("maxDelayMs", Value::Number(self.max_delay)),
            ("jitter", Value::Number(self.jitter)),
            ("maxWaitMs", limit(self.max_wait)),
            ("deadlineMs", limit(self.deadline)),
            ("attemptTimeoutMs", Value::Number(self.attempt_timeout)),
            ("outageWaitMs", Value::Number(self.outage_wait)),
            (
                "onUnknown",
                Value::Text(if self.resend_unknown { "resend" } else { "report" }.into()),
            ),
            ("mode", Value::Text(mode.into())),
        ]
    }

    /// Sets one key, or completes a sentence that starts with the key's path.
    fn set(&mut self, key: &str, value: &Value) -> Result<(), String> {
        const DELAY: &str = "must be a number of milliseconds, 0 or more";
        let number = match *value {
            Value::Number(number) if number.is_finite() && number >= 0.0 => Some(number),
            _ => None,
        };
        let positive = number.filter(|&number| number >= 1.0);
        let no_limit = (*value == Value::Null).then_some(f64::INFINITY);
        let word = if let Value::Text(text) = value { text.as_str() } else { "" };
        match (key, word) {
            ("attempts", _) => {
                let whole = positive.filter(|number| number.fract() == 0.0);
                self.attempts = whole.ok_or("must be a whole number, 1 or more")? as u32;
            }
            ("minDelayMs", _) => self.min_delay = number.ok_or(DELAY)?,
            ("maxDelayMs", _) => self.max_delay = number.ok_or(DELAY)?,
            ("outageWaitMs", _) => self.outage_wait = number.ok_or(DELAY)?,
            ("jitter", _) => {
                self.jitter =
                    number.filter(|&share| share <= 1.0).ok_or("must be a number from 0 to 1")?;
            }
            ("maxWaitMs", _) => {
                let allowed = "must be a number of milliseconds, 0 or more, or null for no cap";
                self.max_wait = number.or(no_limit).ok_or(allowed)?;
            }
            ("deadlineMs", _) => {
                let allowed = "must be a number of milliseconds, 1 or more, or null for none";
                self.deadline = positive.or(no_limit).ok_or(allowed)?;
            }
            ("attemptTimeoutMs", _) => {
                self.attempt_timeout =
                    positive.ok_or("must be a number of milliseconds, 1 or more")?;
            }
            ("onUnknown", "report" | "resend") => self.resend_unknown = word == "resend",
            ("onUnknown", _) => return Err(r#"must be "report" or "resend""#.into()),
            ("mode", "auto") => self.mode = Mode::Auto,
            ("mode", "sdk") => self.mode = Mode::Sdk,
            ("mode", "own") => self.mode = Mode::Own,
            ("mode", _) => return Err(r#"must be "auto", "sdk" or "own""#.into()),
            _ => {
                let keys = self.values().map(|(key, _)| key).join(", ");
                return Err(format!("is not a setting; the settings are {keys}"));
            }
        }
        Ok(())
    }
}

impl Settings {
    /// Lays one key over what earlier layers said. The error is [`Retry::set`]'s.
    fn set(
        &mut self,
        provider: Provider,
        key: &str,
        value: Value,
        source: &str,
    ) -> Result<(), String> {
        Retry::new(provider).set(key, &value)?;
        let setting = Setting { provider, key: key.into(), value, source: source.into() };
        // Kept in order, so that equal settings compare equal however they were written.
        let place = |setting: &Setting| (setting.provider as u8, setting.key.clone());
        self.overrides.retain(|earlier| place(earlier) != place(&setting));
        let at = self.overrides.partition_point(|other| place(other) < place(&setting));
        self.overrides.insert(at, setting);
        Ok(())
    }
}
