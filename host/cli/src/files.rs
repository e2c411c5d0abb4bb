//! Reading users' files.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;

const CHUNK: usize = 1 << 20;

/// A UTF-8 file's text, without its byte order mark.
pub fn read_text(path: &Path, max_bytes: u64) -> Result<String> {
    let file = File::open(path)?;
    ensure_within(file.metadata()?.len(), max_bytes)?;
    text_from(file, max_bytes)
}

/// The same from any reader.
pub fn text_from(reader: impl Read, max_bytes: u64) -> Result<String> {
    let bytes = read_all(reader.take(max_bytes + 1))?;
    ensure_within(bytes.len() as u64, max_bytes)?;
    // UTF-16 with no mark is valid UTF-8, but no text holds a NUL.
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let mut text = text.context("is not UTF-8 text; save it as UTF-8")?;
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    Ok(text)
}

fn ensure_within(size: u64, max_bytes: u64) -> Result<()> {
    ensure!(size <= max_bytes, "is larger than {} MiB", max_bytes >> 20);
    Ok(())
}

/// A stretch of a request body. A file is read as it is sent, so its size is no matter.
pub enum Piece {
    Memory(Bytes),
    File(File, u64),
}

impl Piece {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        match file.metadata()? {
            metadata if metadata.is_file() && metadata.len() > 0 => {
                Ok(Self::File(file, metadata.len()))
            }
            // A pipe has no size until it ends.
            _ => read_all(file).map(Self::from),
        }
    }

    pub fn len(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::File(_, len) => *len,
        }
    }

    pub fn into_stream(self) -> BoxStream<'static, io::Result<Bytes>> {
        match self {
            Self::Memory(bytes) => stream::iter([Ok(bytes)]).boxed(),
            Self::File(file, len) => ReaderStream::with_capacity(
                tokio::fs::File::from(file).take(len),
                CHUNK.min(len as usize),
            )
            .boxed(),
        }
    }
}

impl<T: Into<Bytes>> From<T> for Piece {
    fn from(bytes: T) -> Self {
        Self::Memory(bytes.into())
    }
}

pub fn read_all(mut reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).map(|_| bytes)
}
