//! A request body that is held for replay.

use std::borrow::Cow;
use std::ops::Range;

use bytes::Bytes;
use memchr::memmem;
use reprise_policy::{Search, Span, Splice};

use crate::into_text;

/// A body up to this size is shown to the policy unasked, and is written in one piece.
const SMALL: usize = 16 << 10;

/// The bytes of a request body, in the chunks that they came in.
///
/// Sending it and splicing it copy nothing. Searching it joins the chunks, once.
#[derive(Clone, Debug, Default)]
pub struct Held {
    chunks: Vec<Bytes>,
    len: usize,
}

impl Held {
    pub fn push(&mut self, chunk: Bytes) {
        self.len += chunk.len();
        self.chunks.extend(Some(chunk).filter(|chunk| !chunk.is_empty()));
    }

    /// How many bytes are held, as the policy counts them.
    pub fn size(&self) -> u32 {
        self.len.try_into().unwrap_or(u32::MAX)
    }

    pub fn into_chunks(self) -> Vec<Bytes> {
        self.chunks
    }

    /// The text for `arrive` and `begin`.
    pub fn text(&self) -> Cow<'_, str> {
        match self.chunks.as_slice() {
            _ if self.len > SMALL => Cow::Borrowed(""),
            [only] => {
                str::from_utf8(only).map_or_else(|_| String::from_utf8_lossy(only), Cow::from)
            }
            chunks => into_text(chunks.concat()).into(),
        }
    }

    pub fn search(&mut self, search: &Search) -> Vec<u32> {
        self.join();
        let bytes = self.chunks.first().map_or(&[][..], |bytes| bytes);
        let offsets = memmem::find_iter(bytes, &search.text).map_while(|at| at.try_into().ok());
        offsets.take(search.most as usize).collect()
    }

    pub fn read(&self, spans: &[Span]) -> Vec<String> {
        let slices = |span: &Span| self.slices(span.start as usize..span.end as usize);
        spans.iter().map(|span| into_text(slices(span).collect::<Vec<_>>().concat())).collect()
    }

    /// A copy in which each range is replaced with its text.
    pub fn spliced(&self, splices: Vec<Splice>) -> Self {
        if splices.is_empty() {
            return self.clone();
        }
        let (mut edited, mut next) = (Self::default(), 0);
        for Splice { start, end, text } in splices {
            self.slices(next..start as usize).for_each(|kept| edited.push(kept));
            edited.push(text.into());
            next = end as usize;
        }
        self.slices(next..self.len).for_each(|kept| edited.push(kept));
        if edited.len <= SMALL {
            edited.join();
        }
        edited
    }

    fn join(&mut self) {
        if self.chunks.len() > 1 {
            self.chunks = vec![self.chunks.concat().into()];
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_depends_on_where_chunks_end() {
        for chunk_size in 1..14 {
            let mut held = Held::default();
            "01é45--8--".as_bytes().chunks(chunk_size).for_each(|it| held.push(it.to_vec().into()));
            let splice = |start, end, text: &str| Splice { start, end, text: text.into() };
            let edited =
                held.spliced(vec![splice(0, 0, "a"), splice(2, 5, ""), splice(9, 11, "z")]);
            assert_eq!((edited.size(), &*edited.text()), (8, "a015--8z"));
            assert_eq!(held.text(), "01é45--8--");
            assert_eq!(
                held.read(&[Span { start: 1, end: 5 }, Span { start: 9, end: 99 }]),
                ["1é4", "--"]
            );
            assert_eq!(held.search(&Search { text: "--".into(), most: 9 }), [6, 9]);
            assert_eq!(held.search(&Search { text: "--".into(), most: 1 }), [6]);
        }
    }
}
