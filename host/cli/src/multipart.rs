//! Writing `multipart/form-data`.

use std::path::Path;

use anyhow::{Context, Result};
use http::HeaderMap;
use http::header::CONTENT_TYPE;

use crate::files::Piece;

/// One field of a form.
pub struct Part {
    pub name: String,
    pub filename: Option<String>,
    pub content_type: Option<String>,
    pub content: Piece,
}

impl Part {
    pub fn text(name: &str, text: impl Into<Piece>) -> Self {
        Self { name: name.into(), filename: None, content_type: None, content: text.into() }
    }

    /// An upload that is named and typed after `path`.
    pub fn upload(name: &str, path: &Path, content: Piece) -> Self {
        Self {
            filename: path.file_name().map(|name| name.to_string_lossy().into_owned()),
            content_type: Some(mime_guess::from_path(path).first_or_octet_stream().to_string()),
            ..Self::text(name, content)
        }
    }
}

/// The content type, and the body in pieces, so that no file is copied.
///
/// The boundary is ours, so a content type in `headers` is taken out, and keeps only its subtype.
pub fn encode(parts: Vec<Part>, headers: &mut HeaderMap) -> Result<(String, Vec<Piece>)> {
    let random = || getrandom::u64().context("no randomness for a multipart boundary");
    let boundary = format!("reprise{:016x}{:016x}", random()?, random()?);
    // As browsers do it.
    let escape = |text: &str| text.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
    let mut pieces = Vec::new();
    for Part { name, filename, content_type, content } in parts {
        let filename = filename.map(|filename| format!("; filename=\"{}\"", escape(&filename)));
        let content_type = content_type
            .map(|kind| format!("Content-Type: {}\r\n", kind.replace(['\r', '\n'], "")));
        let head = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"{}\r\n{}\r\n",
            escape(&name),
            filename.unwrap_or_default(),
            content_type.unwrap_or_default(),
        );
        pieces.extend([head.into(), content, "\r\n".into()]);
    }
    pieces.push(format!("--{boundary}--\r\n").into());
    let given = headers.remove(CONTENT_TYPE);
    let subtype = given
        .as_ref()
        .and_then(|given| given.to_str().ok()?.split(';').next()?.strip_prefix("multipart/"));
    Ok((format!("multipart/{}; boundary={boundary}", subtype.unwrap_or("form-data")), pieces))
}
