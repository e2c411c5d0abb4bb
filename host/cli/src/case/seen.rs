//! A request, as a server sees it.

use bytes::Bytes;
use futures_util::stream;
use http::header::{CONTENT_TYPE, HOST};
use http::request::Parts;
use http::uri::Authority;
use http::{HeaderMap, Request};
use http_body_util::BodyExt;
use reprise_host::{Body, BoxError};
use serde_json::{Map, Value};

/// A request that has arrived whole.
#[derive(Clone, Debug)]
pub struct Seen {
    /// When, on the server's clock.
    pub at_ms: f64,
    /// Its method.
    pub method: String,
    /// The scheme, host and port that it was sent to.
    pub origin: String,
    /// Its path, without the query.
    pub path: String,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its parameters, from the query and then the body. A file reads as its size.
    pub fields: Map<String, Value>,
    /// Its body.
    pub body: Bytes,
}

impl Seen {
    /// Reads a request to its end. The caller sets the time.
    pub async fn read(request: Request<Body>) -> Result<Self, BoxError> {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let query = form(head.uri.query().unwrap_or_default().as_bytes());
        let mut fields = Map::new();
        for (name, value) in query.into_iter().chain(body_fields(&head, &body).await?) {
            // Discord's multipart messages keep their fields in one part.
            match value
                .as_str()
                .filter(|_| name == "payload_json")
                .map(serde_json::from_str::<Map<_, _>>)
            {
                Some(payload) => fields.extend(payload?),
                None => _ = fields.entry(name).or_insert(value),
            }
        }
        let (method, path) = (head.method.to_string(), head.uri.path().into());
        Ok(Self {
            at_ms: 0.0,
            method,
            origin: origin(&head),
            path,
            headers: head.headers,
            fields,
            body,
        })
    }

    /// A parameter as text, however it was written.
    pub fn text(&self, name: &str) -> Option<String> {
        self.fields
            .get(name)
            .map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into))
    }
}

/// A request that has crossed a socket in HTTP/1.1 names its host only in a header.
fn origin(head: &Parts) -> String {
    let host = head.uri.authority().map(Authority::as_str);
    let host = host.or_else(|| head.headers.get(HOST)?.to_str().ok()).unwrap_or_default();
    format!("{}://{host}", head.uri.scheme_str().unwrap_or("http"))
}

async fn body_fields(head: &Parts, body: &Bytes) -> Result<Vec<(String, Value)>, BoxError> {
    let content_type =
        head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    if let Ok(boundary) = multer::parse_boundary(content_type) {
        let mut parts =
            multer::Multipart::new(stream::iter([Ok::<_, BoxError>(body.clone())]), boundary);
        let mut fields = Vec::new();
        while let Some(part) = parts.next_field().await? {
            let (name, is_file) =
                (part.name().unwrap_or_default().to_owned(), part.file_name().is_some());
            let content = part.bytes().await?;
            fields.push((
                name,
                if is_file {
                    content.len().into()
                } else {
                    String::from_utf8_lossy(&content).into()
                },
            ));
        }
        return Ok(fields);
    }
    Ok(match serde_json::from_slice::<Map<_, _>>(body) {
        Ok(object) => object.into_iter().collect(),
        Err(_) if content_type.starts_with(crate::request::FORM) => form(body),
        Err(_) => Vec::new(),
    })
}

fn form(bytes: &[u8]) -> Vec<(String, Value)> {
    form_urlencoded::parse(bytes).map(|(name, value)| (name.into(), value.into())).collect()
}
