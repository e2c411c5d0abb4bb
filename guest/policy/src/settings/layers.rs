//! Where settings come from, and which source wins.

use super::file::Loader;
use super::{Settings, Value};
use crate::{Provider, SECOND, hint};

const OPENCLAW_FILE: &str = "OPENCLAW_CONFIG_PATH";
const OWN_FILE: &str = "REPRISE_CONFIG";
const OWN_TEXT: &str = "REPRISE_CONFIG_JSON";
const SDK_CAP: &str = "OPENCLAW_SDK_RETRY_MAX_WAIT_SECONDS";

/// The environment variables that [`resolve`] looks at.
pub const VARIABLES: [&str; 6] =
    [OPENCLAW_FILE, OWN_FILE, OWN_TEXT, SDK_CAP, "HOME", "USERPROFILE"];

/// A file that could be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    /// Its text.
    pub text: String,
    /// Its absolute path, with every link resolved.
    pub real_path: String,
    /// The same for the folder in which the requested path names it.
    pub real_folder: String,
}

/// What came of reading a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    /// It was read.
    Found(Document),
    /// There is no such file.
    Missing,
    /// It has more bytes than were asked for.
    TooLarge,
    /// The system's words for why not.
    Unreadable(String),
}

/// Everything that settings can come from.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// Each of [`VARIABLES`] that is set, with its value.
    pub variables: Vec<(String, String)>,
    /// The `config` option, when it is a path.
    pub config_path: Option<String>,
    /// The `config` option, when it is JSON5 text.
    pub config_text: Option<String>,
    /// The `provider` option, as the user spelt it.
    pub provider: Option<String>,
    /// The `retry` option, with keys spelt as in a config file.
    pub options: Vec<(String, Value)>,
    /// The files asked for so far, under the paths that they were asked by.
    pub files: Vec<(String, Content)>,
}

/// A file to read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileRequest {
    /// Where it is.
    pub path: String,
    /// The most that it may hold.
    pub max_bytes: u32,
}

/// Why [`resolve`] has no settings yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unresolved {
    /// Add this file to [`Sources::files`], and ask again.
    NeedFile(FileRequest),
    /// A message for the user. It never quotes a file.
    Invalid(String),
}

/// Works out the settings: OpenClaw's file, then ours, then the environment, then options.
pub fn resolve(sources: &Sources) -> Result<Settings, Unresolved> {
    let provider = sources.provider.as_deref().map(provider_named).transpose()?;
    let mut settings = Settings { provider, overrides: Vec::new() };

    let mut openclaw = Loader::shared(sources, &mut settings);
    match (sources.variable(OPENCLAW_FILE), sources.home()) {
        (Some(path), _) => openclaw.load(&sources.expand_home(path))?,
        (None, Some(home)) => {
            openclaw.load_if_present(&format!("{home}/.openclaw/openclaw.json"))?
        }
        (None, None) => {}
    }

    let mut own = Loader::own(sources, &mut settings);
    let (path, text, text_name) =
        match (sources.config_path.as_deref(), sources.config_text.as_deref()) {
            (None, None) => (sources.variable(OWN_FILE), sources.variable(OWN_TEXT), OWN_TEXT),
            (path, text) => (path, text, "config option"),
        };
    if let Some(path) = path {
        own.load(&sources.expand_home(path))?;
    }
    if let Some(text) = text {
        own.load_text(text_name, text)?;
    }

    let cap = sources.variable(SDK_CAP).map(sdk_cap).transpose()?;
    for &provider in Provider::ALL {
        let cap = cap.iter().filter(|_| provider.is_model()).map(|cap| ("maxWaitMs", cap, SDK_CAP));
        let options = sources.options.iter().map(|(key, value)| (key.as_str(), value, "option"));
        for (key, value, source) in cap.chain(options) {
            settings
                .set(provider, key, value.clone(), source)
                .map_err(|problem| Unresolved::Invalid(format!("retry option {key} {problem}")))?;
        }
    }
    Ok(settings)
}

impl Sources {
    /// A variable's value. Empty is unset.
    fn variable(&self, wanted: &str) -> Option<&str> {
        let (_, value) = self.variables.iter().find(|(name, _)| name == wanted)?;
        Some(value.trim()).filter(|value| !value.is_empty())
    }

    fn home(&self) -> Option<&str> {
        self.variable("HOME").or_else(|| self.variable("USERPROFILE"))
    }

    /// Service managers and `.env` files leave `~` as it is.
    fn expand_home(&self, path: &str) -> String {
        match (path.strip_prefix("~/"), self.home()) {
            (Some(rest), Some(home)) => format!("{home}/{rest}"),
            _ => path.into(),
        }
    }
}

fn provider_named(name: &str) -> Result<Provider, Unresolved> {
    let known = Provider::ALL.iter().find(|provider| provider.name().eq_ignore_ascii_case(name));
    known.copied().ok_or_else(|| {
        let names: Vec<_> = Provider::ALL.iter().map(|provider| provider.name()).collect();
        Unresolved::Invalid(format!("the provider must be one of {}", names.join(", ")))
    })
}

fn sdk_cap(text: &str) -> Result<Value, Unresolved> {
    let off =
        ["false", "off", "none", "disabled"].iter().any(|word| word.eq_ignore_ascii_case(text));
    match hint::number(text) {
        // To the microsecond, so that a cap of 1.001 s does not fall short of a hint of 1001 ms.
        Some(seconds) if seconds > 0.0 => Ok(Value::Number((seconds * 1e6).round() / SECOND)),
        Some(_) => Ok(Value::Null),
        None if off => Ok(Value::Null),
        None => Err(Unresolved::Invalid(format!(
            "{SDK_CAP} must be a number of seconds, or 0, false, off, none or disabled for no cap"
        ))),
    }
}
