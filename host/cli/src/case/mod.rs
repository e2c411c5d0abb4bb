//! Cases: calls, the replies that they get, and what should come of them.
//!
//! `reprise explain` plays them for users, and the project's tests play them for every host.

mod check;
mod play;
mod script;
mod seen;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
pub use check::Clock;
use http::Request;
pub use play::{DEFAULT_ORIGIN, Entry, Happening, Played, play};
use reprise_host::{Body, Builder, Policy};
pub use script::{Chunk, Fault, Reply, Script};
pub use seen::Seen;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::request::{Spec, without_text};

/// A larger file is refused.
const MAX_BYTES: u64 = 64 << 20;
/// About three years, which is as far as timers count.
const LATEST_MS: u64 = 100_000_000_000;

/// One case. `docs/cases.md` describes the format.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object that describes a case")]
pub struct Case {
    /// What it shows.
    #[serde(default)]
    pub name: String,
    /// Whose rules apply. Without it, they are recognised from each request.
    pub provider: Option<String>,
    /// A config, laid over the user's own.
    pub config: Option<Box<RawValue>>,
    /// Environment variables, over the user's own.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// The request, if there is only one.
    pub request: Option<Spec>,
    /// The requests, if there are several.
    #[serde(default)]
    pub calls: Vec<Call>,
    /// What each request gets, in turn. The last repeats.
    pub replies: Vec<Reply>,
    /// What the server should see, and what should come of a single `request`.
    pub expect: Option<Expect>,
}

/// One of several calls.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Call {
    /// When it is made.
    #[serde(default)]
    pub at_ms: u64,
    /// What it sends.
    pub request: Spec,
    /// What should come of it.
    pub expect: Option<Expect>,
}

impl Call {
    /// Its request. A path is put under `origin`, and uploads are found in `folder`.
    pub fn build(&self, origin: &str, folder: &Path) -> Result<Request<Body>> {
        self.request.build(if self.request.url.starts_with('/') { origin } else { "" }, folder)
    }
}

/// What to check. Whatever is left out is not checked.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Expect {
    outcome: Option<String>,
    reason: Option<String>,
    attempts: Option<u32>,
    status: Option<u16>,
    headers: Map<String, Value>,
    body_contains: Option<String>,
    wait_ms: Option<[f64; 2]>,
    requests: Option<usize>,
    gaps_ms: Option<Vec<[f64; 2]>>,
    sent_to: Vec<String>,
    sent: Vec<Map<String, Value>>,
    last_sent: Map<String, Value>,
    last_headers: Map<String, Value>,
    one_enforced_nonce: Option<bool>,
    same_body: Option<bool>,
}

impl Case {
    /// Reads a file that holds one case, or a list of them.
    pub fn load(path: &Path) -> Result<Vec<Self>> {
        let load = || {
            let text = crate::files::read_text(path, MAX_BYTES)?;
            let cases: Result<Vec<Self>, _> = match text.trim_start() {
                "" => Ok(Vec::new()),
                list if list.starts_with('[') => serde_json::from_str(&text),
                _ => serde_json::from_str(&text).map(|case| vec![case]),
            };
            let cases = cases.map_err(|error| match error.is_data() {
                true => anyhow!(without_text(&error)),
                false => anyhow!("is not plain JSON, with no comments or fences: {error}"),
            })?;
            ensure!(!cases.is_empty(), "holds no case");
            for (index, case) in cases.iter().enumerate() {
                case.validate().with_context(|| format!("case {}", index + 1))?;
            }
            Ok(cases)
        };
        load().with_context(|| path.display().to_string())
    }

    fn validate(&self) -> Result<()> {
        ensure!(self.request.is_some() == self.calls.is_empty(), "give either request or calls");
        ensure!(!self.replies.is_empty(), "replies must hold at least one reply");
        ensure!(
            self.calls.iter().all(|call| call.at_ms <= LATEST_MS),
            "atMs is more than three years"
        );
        for (index, reply) in self.replies.iter().enumerate() {
            reply.validate().with_context(|| format!("reply {}", index + 1))?;
        }
        self.validate_expectations()
    }

    /// Its calls. A single `request` is one, made at once.
    pub fn all_calls(&self) -> Vec<Call> {
        let single = self.request.clone().map(|request| Call {
            at_ms: 0,
            request,
            expect: self.expect.clone(),
        });
        single.into_iter().chain(self.calls.iter().cloned()).collect()
    }

    /// The case's settings, over `variables`. A case never opens a store: its keys are made up.
    pub fn settings(
        &self,
        mut builder: Builder,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Builder {
        if let Some(provider) = &self.provider {
            builder = builder.provider(provider);
        }
        if let Some(config) = &self.config {
            builder = builder.config_text(config.get());
        }
        let variables = variables.into_iter().chain(self.env.clone());
        builder.variables(variables.filter(|(name, _)| name != "REPRISE_STORE"))
    }

    /// The case's settings and no others.
    pub fn own_settings(&self) -> Builder {
        self.settings(Policy::builder(), []).isolated()
    }
}
