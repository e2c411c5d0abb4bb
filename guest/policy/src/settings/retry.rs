//! The keys of a `retry` block: their defaults, and what each allows.

use crate::{DAY, MINUTE, Millis, SECOND, Value};

/// Who retries a model call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Auto,
    Sdk,
    Own,
}

/// When a second attempt starts beside a slow one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hedge {
    Never,
    After(Millis),
    /// At about the 95th percentile of recent attempts.
    Auto,
}

/// One call's settings. No limit is infinity.
#[derive(Clone, Copy, Debug)]
pub struct Retry {
    pub attempts: u32,
    pub min_delay: Millis,
    pub max_delay: Millis,
    pub jitter: f64,
    pub max_wait: Millis,
    pub deadline: Millis,
    pub attempt_timeout: Millis,
    /// These two follow `attempt_timeout` unless they are set.
    pub first_content_timeout: Option<Millis>,
    pub idle_timeout: Option<Millis>,
    pub outage_wait: Millis,
    pub max_in_flight: f64,
    pub requests_per_minute: f64,
    pub tokens_per_minute: f64,
    pub key_life: Millis,
    pub failover_after: Millis,
    pub hedge: Hedge,
    pub resend_unknown: bool,
    pub mode: Mode,
}

impl Default for Retry {
    fn default() -> Self {
        Self {
            attempts: 3,
            min_delay: 500.0,
            max_delay: 30.0 * SECOND,
            jitter: 0.1,
            max_wait: MINUTE,
            deadline: f64::INFINITY,
            attempt_timeout: 30.0 * SECOND,
            first_content_timeout: None,
            idle_timeout: None,
            outage_wait: 30.0 * SECOND,
            max_in_flight: f64::INFINITY,
            requests_per_minute: f64::INFINITY,
            tokens_per_minute: f64::INFINITY,
            key_life: DAY,
            failover_after: SECOND,
            hedge: Hedge::Never,
            resend_unknown: false,
            mode: Mode::Auto,
        }
    }
}

impl Retry {
    /// How long a stream may take over its first content, from when its request was sent.
    pub fn first_content_timeout(&self) -> Millis {
        self.first_content_timeout.unwrap_or(self.attempt_timeout)
    }

    /// How long a body that is being judged may then go with no content.
    pub fn idle_timeout(&self) -> Millis {
        self.idle_timeout.unwrap_or(self.attempt_timeout)
    }

    /// Every key, with its value.
    pub fn values(&self) -> [(&'static str, Value); 18] {
        let limit = |most: f64| if most.is_finite() { Value::Number(most) } else { Value::Null };
        let word = |word: &str| Value::Text(word.into());
        let mode = match self.mode {
            Mode::Auto => "auto",
            Mode::Sdk => "sdk",
            Mode::Own => "own",
        };
        let hedge = match self.hedge {
            Hedge::Never => Value::Null,
            Hedge::After(delay) => Value::Number(delay),
            Hedge::Auto => word("auto"),
        };
        [
            ("attempts", Value::Number(self.attempts.into())),
            ("minDelayMs", Value::Number(self.min_delay)),
            ("maxDelayMs", Value::Number(self.max_delay)),
            ("jitter", Value::Number(self.jitter)),
            ("maxWaitMs", limit(self.max_wait)),
            ("deadlineMs", limit(self.deadline)),
            ("attemptTimeoutMs", Value::Number(self.attempt_timeout)),
            ("firstContentTimeoutMs", limit(self.first_content_timeout())),
            ("idleTimeoutMs", limit(self.idle_timeout())),
            ("outageWaitMs", Value::Number(self.outage_wait)),
            ("maxInFlight", limit(self.max_in_flight)),
            ("requestsPerMinute", limit(self.requests_per_minute)),
            ("tokensPerMinute", limit(self.tokens_per_minute)),
            ("keyLifeMs", limit(self.key_life)),
            ("failoverAfterMs", Value::Number(self.failover_after)),
            ("hedgeAfterMs", hedge),
            ("onUnknown", word(if self.resend_unknown { "resend" } else { "report" })),
            ("mode", word(mode)),
        ]
    }

    /// Sets one key, or completes a sentence that starts with the key's path.
    pub fn set(&mut self, key: &str, value: &Value) -> Result<(), String> {
        let number = match *value {
            Value::Number(number) if number.is_finite() && number >= 0.0 => Some(number),
            _ => None,
        };
        let positive = number.filter(|&number| number >= 1.0);
        let whole = positive.filter(|number| number.fract() == 0.0);
        let no_limit = (*value == Value::Null).then_some(f64::INFINITY);
        let delay = number.ok_or("must be a number of milliseconds, 0 or more");
        let timeout = positive
            .or(no_limit)
            .ok_or("must be a number of milliseconds, 1 or more, or null for no limit");
        let rate = number
            .filter(|&number| number > 0.0)
            .or(no_limit)
            .ok_or("must be a number above 0, or null for no limit");
        let word = if let Value::Text(text) = value { text.as_str() } else { "" };
        match (key, word) {
            ("attempts", _) => {
                self.attempts = whole.ok_or("must be a whole number, 1 or more")? as u32;
            }
            ("minDelayMs", _) => self.min_delay = delay?,
            ("maxDelayMs", _) => self.max_delay = delay?,
            ("outageWaitMs", _) => self.outage_wait = delay?,
            ("failoverAfterMs", _) => self.failover_after = delay?,
            ("jitter", _) => {
                self.jitter =
                    number.filter(|&share| share <= 1.0).ok_or("must be a number from 0 to 1")?;
            }
            ("maxWaitMs", _) => {
                let allowed = "must be a number of milliseconds, 0 or more, or null for no cap";
                self.max_wait = number.or(no_limit).ok_or(allowed)?;
            }
            ("attemptTimeoutMs", _) => {
                self.attempt_timeout =
                    positive.ok_or("must be a number of milliseconds, 1 or more")?;
            }
            ("deadlineMs", _) => self.deadline = timeout?,
            ("firstContentTimeoutMs", _) => self.first_content_timeout = Some(timeout?),
            ("idleTimeoutMs", _) => self.idle_timeout = Some(timeout?),
            ("keyLifeMs", _) => self.key_life = timeout?,
            ("maxInFlight", _) => {
                let allowed = "must be a whole number, 1 or more, or null for no limit";
                self.max_in_flight = whole.or(no_limit).ok_or(allowed)?;
            }
            ("requestsPerMinute", _) => self.requests_per_minute = rate?,
            ("tokensPerMinute", _) => self.tokens_per_minute = rate?,
            ("hedgeAfterMs", "auto") => self.hedge = Hedge::Auto,
            ("hedgeAfterMs", _) => {
                let allowed = r#"must be a number of milliseconds, "auto", or null for no hedging"#;
                let never = no_limit.map(|_| Hedge::Never);
                self.hedge = number.map(Hedge::After).or(never).ok_or(allowed)?;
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
