//! A request as cases and flow steps write it, and what all of the CLI's requests share.

use std::fmt;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request};
use http_body::Frame;
use http_body_util::StreamBody;
use percent_encoding::percent_decode_str;
use reprise_host::Body;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use url::Url;

use crate::files::Piece;
use crate::multipart::{self, Part};

/// The content type of a `json` body.
pub const JSON: &str = "application/json";
/// The content type of a `form` body.
pub const FORM: &str = "application/x-www-form-urlencoded";

const MOST_FILLER: u32 = 256 << 20;
/// Far more than any server takes, and well within what a `HeaderMap` can hold.
const MOST_HEADERS: usize = 10_000;

/// A JSON object whose members keep their order, and whose values keep their digits.
#[derive(Clone, Debug)]
pub struct Members<T = Box<RawValue>>(pub Vec<(String, T)>);

impl Members {
    /// Text cannot express `null`, so such a header or field is left out.
    pub(crate) fn drop_nulls(&mut self) {
        self.0.retain(|(_, value)| value.get() != "null");
    }
}

impl<T> Default for Members<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Members<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct InOrder<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for InOrder<T> {
            type Value = Members<T>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Members<T>, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose())
                    .collect::<Result<_, _>>()
                    .map(Members)
            }
        }

        deserializer.deserialize_map(InOrder(PhantomData))
    }
}

/// A string's content, and any other value as it is written.
pub fn text_of(value: &RawValue) -> String {
    serde_json::from_str(value.get()).unwrap_or_else(|_| value.get().into())
}

/// One request.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object that describes a request")]
pub struct Spec {
    /// Its name: for later steps of a flow, and in the results of a batch.
    pub id: Option<Box<RawValue>>,
    /// The HTTP method.
    pub method: String,
    /// A whole URL in a flow, and a path in a case.
    #[serde(alias = "path")]
    pub url: String,
    /// Header names and values.
    #[serde(default)]
    pub headers: Members,
    /// A JSON body, sent as it is written.
    pub json: Option<Box<RawValue>>,
    /// A form body.
    pub form: Option<Members>,
    /// A multipart body.
    pub multipart: Option<Members>,
    /// A body of plain text.
    pub body: Option<String>,
}

/// A multipart value that is a file: on disk, given as text, or of filler bytes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Upload {
    file: Option<PathBuf>,
    filename: Option<String>,
    content_type: Option<String>,
    text: Option<String>,
    size: Option<u32>,
}

impl Spec {
    /// The request, sent to `base` followed by its own URL. Its uploads are found from `folder`.
    pub fn build(&self, base: &str, folder: &Path) -> Result<Request<Body>> {
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers.0 {
            add_header(&mut headers, name, &text_of(value))?;
        }
        let (content_type, pieces) = match (&self.json, &self.form, &self.multipart, &self.body) {
            (None, None, None, None) => (None, Vec::new()),
            (Some(json), None, None, None) => {
                (Some(JSON.into()), vec![json.get().to_owned().into()])
            }
            (None, Some(Members(fields)), None, None) => {
                let pairs = fields.iter().map(|(name, value)| (name, text_of(value)));
                let form =
                    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
                (Some(FORM.into()), vec![form.into()])
            }
            (None, None, Some(Members(fields)), None) => {
                let parts = fields.iter().map(|(name, value)| {
                    part(name, value, folder).with_context(|| format!("multipart field {name}"))
                });
                let (content_type, pieces) =
                    multipart::encode(parts.collect::<Result<_>>()?, &mut headers)?;
                (Some(content_type), pieces)
            }
            (None, None, None, Some(text)) => (None, vec![text.clone().into()]),
            _ => bail!("give only one of json, form, multipart and body"),
        };
        assemble(&self.method, &format!("{base}{}", self.url), headers, content_type, pieces)
    }
}

/// Whether a multipart value stands for a file.
pub(crate) fn is_upload(value: &RawValue) -> bool {
    serde_json::from_str(value.get()).is_ok_and(|Members::<&RawValue>(members)| {
        members.iter().any(|(key, _)| key == "file" || key == "filename")
    })
}

fn part(name: &str, value: &RawValue, folder: &Path) -> Result<Part> {
    if !is_upload(value) {
        return Ok(Part::text(name, text_of(value)));
    }
    let upload: Upload =
        serde_json::from_str(value.get()).map_err(|error| anyhow!(without_place(&error)))?;
    let content = match (&upload.file, upload.text, upload.size) {
        (Some(path), None, None) => {
            let path = folder.join(path);
            // It is opened once to check the step, and again to send it.
            ensure!(!path.exists() || path.is_file(), "{} is not a regular file", path.display());
            Piece::open(&path).with_context(|| format!("cannot read {}", path.display()))?
        }
        (None, Some(text), None) => text.into(),
        (None, None, Some(size)) if size > MOST_FILLER => {
            bail!("size may be at most {MOST_FILLER}")
        }
        (None, None, Some(size)) => (0..size).map(|at| (at % 251) as u8).collect::<Vec<_>>().into(),
        _ => bail!("give one of file, text and size"),
    };
    let named = upload.filename.map(PathBuf::from).or(upload.file).unwrap_or_default();
    let part = Part::upload(name, &named, content);
    Ok(Part { content_type: upload.content_type.or(part.content_type.clone()), ..part })
}

/// serde's message, less any string that it quotes, which may hold a token.
pub fn without_text(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let quoting = message.split_once("string \"");
    let sides =
        quoting.and_then(|(before, rest)| Some((before, rest.rsplit_once("\", expected")?.1)));
    sides.map_or(message.clone(), |(before, after)| format!("{before}a string, expected{after}"))
}

/// serde_json's message, less its line and column.
pub fn without_place(error: &serde_json::Error) -> String {
    let message = without_text(error);
    message.rsplit_once(" at line ").map_or(&*message, |(what, _)| what).into()
}

/// The messages never quote a value, nor a name that is not one: either may be a token.
pub fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue)> {
    let name = HeaderName::try_from(name.trim()).ok().context("a header's name is not valid")?;
    let value = HeaderValue::try_from(value.trim()).ok();
    let value = value.with_context(|| {
        format!("the value of the header {name} holds a line break or a control character")
    })?;
    Ok((name, value))
}

/// Adds a header that the user gave, beside any of the same name.
pub(crate) fn add_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<()> {
    let (name, value) = header(name, value)?;
    ensure!(headers.len() < MOST_HEADERS, "a request may have at most {MOST_HEADERS} headers");
    headers.try_append(name, value)?;
    Ok(())
}

/// Reads one line of a JSON Lines file. `noun` is what messages call it.
pub(crate) fn parse_line<'a, T: Deserialize<'a>>(line: &'a str, noun: &str) -> Result<T> {
    ensure!(line.starts_with('{'), "each {noun} must be one JSON object, on one line");
    serde_json::from_str(line).map_err(|error| match error.is_eof() {
        true => anyhow!("the {noun} stops short: each must be one JSON object, on one line"),
        false => anyhow!("{} at column {}", without_place(&error), error.column()),
    })
}

/// An absolute http or https URL. The message never quotes it.
pub fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).map_err(|error| match error {
        url::ParseError::RelativeUrlWithoutBase => {
            anyhow!("the URL must start with http:// or https://")
        }
        error => anyhow!("the URL is not valid: {error}"),
    })?;
    ensure!(
        matches!(url.scheme(), "http" | "https"),
        "the URL must start with http:// or https://"
    );
    Ok(url)
}

/// Puts a request together. `content_type` applies unless `headers` has one.
pub(crate) fn assemble(
    method: &str,
    url: &str,
    mut headers: HeaderMap,
    content_type: Option<String>,
    pieces: Vec<Piece>,
) -> Result<Request<Body>> {
    let method = Method::try_from(method.trim().to_ascii_uppercase().as_str())
        .ok()
        .context("the method must be one word, such as POST")?;
    let mut url = parse_url(url)?;
    if !url.username().is_empty() || url.password().is_some() {
        let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let encoded = base64::Engine::encode(
            &base64::prelude::BASE64_STANDARD,
            percent_decode_str(&pair).collect::<Vec<_>>(),
        );
        headers.entry(AUTHORIZATION).or_insert(format!("Basic {encoded}").try_into()?);
        let _ = (url.set_username(""), url.set_password(None));
    }
    // Discord's edge refuses a request with none.
    headers
        .entry(USER_AGENT)
        .or_insert(HeaderValue::from_static(concat!("reprise/", env!("CARGO_PKG_VERSION"))));
    if let Some(content_type) = content_type {
        headers.entry(CONTENT_TYPE).or_insert(content_type.try_into()?);
    }
    if !pieces.is_empty() || matches!(method, Method::POST | Method::PUT | Method::PATCH) {
        headers.insert(CONTENT_LENGTH, pieces.iter().map(Piece::len).sum::<u64>().into());
    }
    let mut request = Request::new(match &pieces[..] {
        [] => Body::default(),
        [Piece::Memory(bytes)] => bytes.clone().into(),
        _ => {
            let frames = stream::iter(pieces).flat_map(Piece::into_stream).map_ok(Frame::data);
            Body::new(StreamBody::new(frames))
        }
    });
    *request.uri_mut() = url
        .as_str()
        .try_into()
        .ok()
        .context("the URL is too long, or holds a character that must be escaped")?;
    (*request.method_mut(), *request.headers_mut()) = (method, headers);
    Ok(request)
}
