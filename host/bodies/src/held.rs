//! A request body that is held for replay.

use std::borrow::Cow;
use std::ops::Range;

use bytes::Bytes;
use memchr::memmem;

use crate::into_text;

/// A glimpse is all of a body up to this size, and [`GLIMPSE_END`] of each end of a larger one.
const GLIMPSE_WHOLE: usize = 16 << 10;
const GLIMPSE_END: usize = 2 << 10;

/// The bytes of a request body, in the chunks that they came in.
///
/// Sending it and splicing it copy nothing. Showing it joins the chunks, once.
#[derive(Clone, Debug, Default)]
pub struct Held {
    chunks: Vec<Bytes>,
    len: usize,
    /// Set for a `multipart/*` body. It is empty if the content type names no boundary.
    boundary: Option<String>,
}

/// A stretch of a body, as the policy is shown it.
#[derive(Debug, PartialEq, Eq)]
pub struct Part {
    /// Where it starts in the body.
    pub offset: u32,
    /// How many bytes it has there.
    pub size: u32,
    /// As much of it as may cross.
    pub text: String,
}

impl Held {
    /// An empty body of this content type.
    pub fn new(content_type: &[u8]) -> Self {
        let is_multipart =
            content_type.get(..10).is_some_and(|start| start.eq_ignore_ascii_case(b"multipart/"));
        let boundary = is_multipart.then(|| {
            let mime = String::from_utf8_lossy(content_type).parse::<mime::Mime>().ok();
            mime.and_then(|mime| Some(mime.get_param(mime::BOUNDARY)?.as_str().to_owned()))
                .unwrap_or_default()
        });
        Self { boundary, ..Self::default() }
    }

    /// Adds to the end.
    pub fn push(&mut self, chunk: Bytes) {
        self.len += chunk.len();
        self.chunks.extend(Some(chunk).filter(|chunk| !chunk.is_empty()));
    }

    /// How many bytes are held, as the policy counts them.
    pub fn size(&self) -> u32 {
        self.len.try_into().unwrap_or(u32::MAX)
    }

    /// The bytes, in order.
    pub fn chunks(&self) -> &[Bytes] {
        &self.chunks
    }

    /// The text for `arrive` and `begin`.
    pub fn glimpse(&self) -> Cow<'_, str> {
        let text = |range| into_text(self.slices(range).collect::<Vec<_>>().concat());
        match self.chunks.as_slice() {
            _ if self.boundary.is_some() => Cow::Borrowed(""),
            _ if self.len > GLIMPSE_WHOLE => {
                [text(0..GLIMPSE_END), text(self.len - GLIMPSE_END..self.len)].join("\0").into()
            }
            [only] => String::from_utf8_lossy(only),
            _ => text(0..self.len).into(),
        }
    }

    /// The parts for `supply`, each with at most `max_bytes` of text.
    pub fn parts(&mut self, max_bytes: u32) -> Vec<Part> {
        if self.chunks.len() > 1 {
            self.chunks = vec![self.chunks.concat().into()];
        }
        let body = self.chunks.first().map_or(&[][..], |bytes| bytes);
        let part = |range: Range<usize>, shown: usize| Part {
            offset: range.start as u32,
            size: range.len() as u32,
            text: into_text(body[range][..shown.min(max_bytes as usize)].into()),
        };
        let Some(boundary) = &self.boundary else { return vec![part(0..body.len(), body.len())] };

        let delimiter = format!("\r\n--{boundary}");
        let first = body.starts_with(&delimiter.as_bytes()[2..]).then_some(0);
        let starts: Vec<_> =
            first.into_iter().chain(memmem::find_iter(body, &delimiter).map(|at| at + 2)).collect();
        let parts = starts.iter().zip(starts.iter().skip(1)).map(|(&start, &end)| {
            let bytes = &body[start..end];
            let head = memmem::find(bytes, b"\r\n\r\n").map_or(bytes.len(), |at| at + 4);
            part(start..end, if names_a_file(&bytes[..head]) { head } else { bytes.len() })
        });
        parts.collect()
    }

    /// Replaces each range with its text. The ranges are in order, and do not overlap.
    pub fn splice(&mut self, splices: impl IntoIterator<Item = (Range<u32>, String)>) {
        let mut edited = Self { boundary: self.boundary.clone(), ..Self::default() };
        let mut next = 0;
        for (range, text) in splices {
            self.slices(next..range.start as usize).for_each(|kept| edited.push(kept));
            edited.push(text.into());
            next = range.end as usize;
        }
        self.slices(next..self.len).for_each(|kept| edited.push(kept));
        // A small body is cheaper to write in one piece.
        if edited.len <= GLIMPSE_WHOLE {
            edited.chunks = vec![edited.chunks.concat().into()];
        }
        *self = edited;
    }

    fn slices(&self, range: Range<usize>) -> impl Iterator<Item = Bytes> {
        let mut offset = 0;
        self.chunks.iter().filter_map(move |chunk| {
            let start = range.start.saturating_sub(offset);
            let end = range.end.saturating_sub(offset).min(chunk.len());
            offset += chunk.len();
            (start < end).then(|| chunk.slice(start..end))
        })
    }
}

fn names_a_file(head: &[u8]) -> bool {
    let mut parameters = head.split(|&byte| byte == b';').skip(1).map(<[u8]>::trim_ascii_start);
    parameters.any(|parameter| {
        parameter.get(..8).is_some_and(|name| name.eq_ignore_ascii_case(b"filename"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn held(content_type: &str, body: &[u8], chunk_size: usize) -> Held {
        let mut held = Held::new(content_type.as_bytes());
        body.chunks(chunk_size).for_each(|chunk| held.push(Bytes::copy_from_slice(chunk)));
        held
    }

    #[test]
    fn a_file_never_crosses() {
        let field = "--b\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\n1\r\n";
        let file = "--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"x\"\r\n\r\n";
        let body = format!("{field}{file}SECRET\r\n--b--\r\n");
        let parts = held("multipart/form-data; boundary=\"b\"", body.as_bytes(), 7).parts(1000);
        let texts: Vec<_> = parts.iter().map(|part| part.text.as_str()).collect();
        assert_eq!(texts, [field, file]);
        assert_eq!(
            (parts[1].offset as usize, parts[1].size as usize),
            (field.len(), file.len() + 8)
        );
    }

    #[test]
    fn splices_do_not_care_where_chunks_end() {
        for chunk_size in 1..12 {
            let mut body = held("", b"0123456789", chunk_size);
            body.splice([(0..0, "a".into()), (2..5, String::new()), (9..10, "zz".into())]);
            assert_eq!(body.chunks().concat(), b"a015678zz");
            assert_eq!(body.size(), 9);
        }
    }

    #[test]
    fn a_large_body_is_glimpsed_at_its_ends() {
        let body = [vec![b'a'; 3000], vec![b'-'; 20_000], vec![b'z'; 3000]].concat();
        assert_eq!(
            held("", &body, 999).glimpse(),
            format!("{}\0{}", "a".repeat(2048), "z".repeat(2048))
        );
    }
}
