//! The requests file: a flow's lines, or those of OpenAI's Batch API.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use http::Request;
use http::header::AUTHORIZATION;
use reprise_host::Body;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::{RawValue, to_raw_value};

use super::lines::{Lines, into_text};
use crate::keyed::digest;
use crate::request::{Spec, header, parse_line, parse_url, text_of};
use crate::template::{self, Values};

/// The largest body that the policy holds for a retry.
const MAX_LINE_BYTES: usize = 128 << 20;
const MAX_ID_BYTES: usize = 1024;

/// Where the lines of OpenAI's Batch API go.
#[derive(Args)]
pub struct Endpoint {
    /// Where the lines of OpenAI's Batch API go, such as https://api.openai.com/v1
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// The variable that holds the API key for those lines
    #[arg(long, value_name = "NAME", default_value = "OPENAI_API_KEY")]
    pub key_env: String,
}

/// The requests, read in order.
pub struct Requests {
    path: PathBuf,
    lines: Lines,
    count: usize,
}

/// One request.
pub struct Line {
    /// Its `id` or `custom_id` as it is written, or else its number, which skips blank lines.
    pub id: Box<RawValue>,
    /// The same as plain text.
    pub name: String,
    pub is_numbered: bool,
    /// Of the line as it is written, so no variable's value goes into it.
    pub hash: u64,
    kind: Kind,
}

enum Kind {
    Step(Box<Spec>),
    OpenAi(OpenAiLine),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OpenAiLine {
    custom_id: Box<RawValue>,
    method: String,
    url: String,
    body: Box<RawValue>,
}

impl Requests {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let is_regular = path.metadata()?.is_file();
            ensure!(is_regular, "is not a regular file, and a batch must read it more than once");
            Ok(File::open(path)?)
        };
        let file = open().with_context(|| path.display().to_string())?;
        Ok(Self { path: path.into(), lines: Lines::new(file, MAX_LINE_BYTES), count: 0 })
    }

    /// `FILE:LINE` of the last line that was read.
    pub fn place(&self) -> String {
        format!("{}:{}", self.path.display(), self.lines.number)
    }

    pub fn read(&mut self) -> Result<Option<Line>> {
        let mut read = || -> Result<_> {
            let Some(line) = self.lines.read()? else { return Ok(None) };
            self.count += 1;
            Line::parse(&into_text(line)?, self.count).map(Some)
        };
        read().with_context(|| self.place())
    }

    /// The line's request, with its variables filled in.
    pub fn build(&self, line: &Line, endpoint: &Endpoint) -> Result<Request<Body>> {
        let request = match &line.kind {
            Kind::Step(spec) => template::fill((**spec).clone(), &mut NoReplies)
                .and_then(|spec| spec.build("", self.path.parent().unwrap_or(Path::new("")))),
            Kind::OpenAi(line) => line.build(endpoint),
        };
        request.with_context(|| self.place())
    }
}

impl Line {
    fn parse(text: &str, number: usize) -> Result<Self> {
        #[derive(Deserialize)]
        struct Mark {
            custom_id: Option<IgnoredAny>,
        }
        // The search spares most lines a second parse. Discord's buttons have a `custom_id` too.
        let is_openai = text.contains("\"custom_id\"")
            && parse_line::<Mark>(text, "request")?.custom_id.is_some();
        let (id, kind) = if is_openai {
            let line: OpenAiLine = parse_line(text, "request")?;
            (Some(line.custom_id.clone()), Kind::OpenAi(line))
        } else {
            let mut spec: Box<Spec> = parse_line(text, "request")?;
            (spec.id.take(), Kind::Step(spec))
        };
        let is_numbered = id.is_none();
        let id = id.map_or_else(|| to_raw_value(&number), Ok)?;
        let name = text_of(&id);
        ensure!(
            id.get().starts_with(|c: char| c == '"' || c == '-' || c.is_ascii_digit()),
            "an id must be a string or a number"
        );
        ensure!(
            !name.trim().is_empty()
                && name.len() <= MAX_ID_BYTES
                && !name.contains(char::is_control),
            "an id must be from 1 to {MAX_ID_BYTES} bytes long, with no control character"
        );
        Ok(Self { id, name, is_numbered, hash: digest(text), kind })
    }
}

impl OpenAiLine {
    fn build(&self, Endpoint { base_url, key_env }: &Endpoint) -> Result<Request<Body>> {
        let base_url = base_url.as_deref().context(
            "a line of OpenAI's Batch API needs --base-url, such as https://api.openai.com/v1",
        )?;
        // The key is for the base URL alone.
        ensure!(self.url.starts_with('/'), "the url must be a path, such as /v1/chat/completions");
        ensure!(self.body.get().starts_with('{'), "the body must be a JSON object");
        // A key that is given in place of its variable's name must not be shown.
        let is_name = key_env.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        ensure!(is_name, "--key-env takes the name of a variable, not the key");
        let key = template::variable(key_env)
            .context("there is no API key (--key-env names the variable that holds it)")?;
        let spec = Spec {
            method: self.method.clone(),
            url: join(base_url, &self.url).context("--base-url")?,
            json: Some(self.body.clone()),
            ..Spec::default()
        };
        let mut request = spec.build("", Path::new(""))?;
        let (name, value) = header(AUTHORIZATION.as_str(), &format!("Bearer {key}"))?;
        request.headers_mut().insert(name, value);
        Ok(request)
    }
}

/// The lines' paths start with `/v1`, and a base URL as the SDKs take it has its version already.
fn join(base_url: &str, path: &str) -> Result<String> {
    let mut base = parse_url(base_url)?;
    let is_version = |segment: &str| matches!(segment.as_bytes(), [b'v', b'0'..=b'9', ..]);
    let path = match path.strip_prefix("/v1") {
        Some(rest) if rest.starts_with('/') && base.path().split('/').any(is_version) => rest,
        _ => path,
    };
    let separator = if path.contains('?') { '&' } else { '?' };
    let query = base.query().map(|query| format!("{separator}{query}")).unwrap_or_default();
    base.set_query(None);
    base.set_fragment(None);
    Ok(format!("{}{path}{query}", base.as_str().trim_end_matches('/')))
}

struct NoReplies;

impl Values for NoReplies {
    fn reply(&mut self, _: &str, _: &str) -> Result<Box<RawValue>> {
        bail!("a batch's requests are independent, so none can use a reply; use `reprise flow`")
    }
}

#[cfg(test)]
mod tests {
    use super::join;

    #[test]
    fn a_base_url_may_be_given_with_or_without_its_version() {
        let cases = [
            ("https://h", "https://h/v1/responses"),
            ("https://h/v1/", "https://h/v1/responses"),
            ("https://h/gateway", "https://h/gateway/v1/responses"),
            ("https://h/v1beta/openai", "https://h/v1beta/openai/responses"),
            ("https://h/v1?api-version=2", "https://h/v1/responses?api-version=2"),
        ];
        for (base, expected) in cases {
            assert_eq!(join(base, "/v1/responses").unwrap(), expected);
        }
    }
}
