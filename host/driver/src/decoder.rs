//! Decompressing a response body as it comes.

use std::io::{self, BufRead, Read};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures_util::stream;
use http::Response;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use parking_lot::Mutex;

use crate::{Body, BoxError};

/// The most output that is made at a time, however well the input was compressed.
const PIECE: usize = 64 << 10;

/// Undoes a `Content-Encoding`: chunks are pushed in, and pieces are pulled out.
pub struct Decoder {
    input: Input,
    /// None for a body that is not compressed. The lock only makes the type `Sync`.
    reader: Option<Mutex<Box<dyn Read + Send>>>,
    buffer: Vec<u8>,
}

impl Decoder {
    /// None if the response's encoding is not known.
    pub fn new<B>(response: &Response<B>) -> Option<Self> {
        let encoding = response.headers().get(CONTENT_ENCODING);
        let encoding = encoding.map_or(&b""[..], |value| value.as_bytes());
        let input = Input::default();
        let reader: Box<dyn Read + Send> = match &*encoding.trim_ascii().to_ascii_lowercase() {
            b"" | b"identity" => return Some(Self { input, reader: None, buffer: Vec::new() }),
            b"gzip" | b"x-gzip" => Box::new(flate2::bufread::MultiGzDecoder::new(input.clone())),
            b"deflate" => Box::new(flate2::bufread::ZlibDecoder::new(input.clone())),
            b"br" => Box::new(brotli_decompressor::Decompressor::new(input.clone(), 4096)),
            b"zstd" => zstd::reader(response, input.clone())?,
            _ => return None,
        };
        Some(Self { input, reader: Some(Mutex::new(reader)), buffer: vec![0; PIECE] })
    }

    /// Takes the next chunk, once [`pull`](Self::pull) has nothing more.
    pub fn push(&mut self, chunk: Bytes) {
        self.input.shared.lock().chunk = chunk;
    }

    /// Says that no chunk follows.
    pub fn end(&mut self) {
        self.input.shared.lock().has_ended = true;
    }

    /// The next piece of output. It is empty when the input so far holds no more.
    pub fn pull(&mut self) -> io::Result<Bytes> {
        let Some(reader) = &mut self.reader else {
            let chunk = &mut self.input.shared.lock().chunk;
            return Ok(chunk.split_to(chunk.len().min(PIECE)));
        };
        match reader.get_mut().read(&mut self.buffer) {
            Ok(count) => Ok(Bytes::copy_from_slice(&self.buffer[..count])),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(Bytes::new()),
            Err(error) => Err(error),
        }
    }
}

/// The chunks, as a reader that would block when it has none.
#[derive(Clone, Default)]
struct Input {
    shared: Arc<Mutex<Pushed>>,
    current: Bytes,
}

#[derive(Default)]
struct Pushed {
    chunk: Bytes,
    has_ended: bool,
}

impl BufRead for Input {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.current.is_empty() {
            let mut pushed = self.shared.lock();
            self.current = std::mem::take(&mut pushed.chunk);
            if self.current.is_empty() && !pushed.has_ended {
                return Err(io::ErrorKind::WouldBlock.into());
            }
        }
        Ok(&self.current)
    }

    fn consume(&mut self, count: usize) {
        self.current.advance(count);
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

#[cfg(not(target_arch = "wasm32"))]
mod zstd {
    use super::*;

    pub fn reader<B>(_: &Response<B>, input: Input) -> Option<Box<dyn Read + Send>> {
        Some(Box::new(::zstd::Decoder::with_buffer(input).ok()?))
    }
}

#[cfg(target_arch = "wasm32")]
mod zstd {
    use ruzstd::decoding::{FrameDecoder, StreamingDecoder};

    use super::*;

    /// This library gives its output only at the end, which a stream must not wait for.
    pub fn reader<B>(response: &Response<B>, input: Input) -> Option<Box<dyn Read + Send>> {
        let is_whole =
            response.headers().contains_key(CONTENT_LENGTH) || !response.status().is_success();
        is_whole.then(|| Box::new(Whole { input, bytes: Vec::new(), decoder: None }) as _)
    }

    const MOST_INPUT: usize = 8 << 20;

    struct Whole {
        input: Input,
        bytes: Vec<u8>,
        decoder: Option<StreamingDecoder<io::Cursor<Vec<u8>>, FrameDecoder>>,
    }

    impl Read for Whole {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            if let Some(decoder) = &mut self.decoder {
                return decoder.read(buffer);
            }
            let room = MOST_INPUT - self.bytes.len();
            self.input.by_ref().take(room as u64).read_to_end(&mut self.bytes)?;
            let bytes = io::Cursor::new(std::mem::take(&mut self.bytes));
            self.decoder
                .insert(StreamingDecoder::new(bytes).map_err(io::Error::other)?)
                .read(buffer)
        }
    }
}

/// The same response with no `Content-Encoding`, if that can be undone.
pub fn decompress(mut response: Response<Body>) -> Option<Response<Body>> {
    let decoder = Decoder::new(&response)?;
    if response.headers_mut().remove(CONTENT_ENCODING).is_none() {
        return Some(response);
    }
    response.headers_mut().remove(CONTENT_LENGTH);
    let next = |(mut body, mut decoder): (Body, Decoder)| async move {
        let mut has_ended = false;
        let frame = loop {
            let piece = decoder.pull()?;
            if !piece.is_empty() {
                break Frame::data(piece);
            } else if has_ended {
                return Ok::<_, BoxError>(None);
            }
            match body.frame().await.transpose()?.map(Frame::into_data) {
                Some(Ok(chunk)) => decoder.push(chunk),
                Some(Err(trailers)) => break trailers,
                None => {
                    decoder.end();
                    has_ended = true;
                }
            }
        };
        Ok(Some((frame, (body, decoder))))
    };
    Some(response.map(|body| Body::new(StreamBody::new(stream::try_unfold((body, decoder), next)))))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::Compression;
    use flate2::write::{GzEncoder, ZlibEncoder};

    use super::*;

    fn decoder(encoding: &str) -> Decoder {
        Decoder::new(&Response::builder().header(CONTENT_ENCODING, encoding).body(()).unwrap())
            .unwrap()
    }

    fn decode(decoder: &mut Decoder, bytes: &[u8], chunk_size: usize) -> Vec<u8> {
        let mut output = Vec::new();
        for chunk in bytes.chunks(chunk_size) {
            decoder.push(chunk.to_vec().into());
            while let Some(piece) = Some(decoder.pull().unwrap()).filter(|it| !it.is_empty()) {
                assert!(piece.len() <= PIECE);
                output.extend(piece);
            }
        }
        output
    }

    #[test]
    fn what_a_server_has_flushed_is_shown_before_the_stream_ends() {
        let text = b"data: {\"text\":1}\n\n";
        macro_rules! flushed {
            ($encoder:expr) => {{
                let mut encoder = $encoder;
                encoder.write_all(text).and_then(|()| encoder.flush()).unwrap();
                encoder.get_ref().clone()
            }};
        }
        let streams = [
            ("identity", text.to_vec()),
            ("GZIP", flushed!(GzEncoder::new(Vec::new(), Compression::default()))),
            ("deflate", flushed!(ZlibEncoder::new(Vec::new(), Compression::default()))),
            ("zstd", flushed!(::zstd::Encoder::new(Vec::new(), 1).unwrap())),
            // One uncompressed block, and no last one.
            ("br", [&[0x8b, 0x08, 0x80][..], text].concat()),
        ];
        for (encoding, bytes) in streams {
            for chunk_size in [1, 5, 1000] {
                assert_eq!(decode(&mut decoder(encoding), &bytes, chunk_size), text, "{encoding}");
            }
        }
    }

    #[test]
    fn a_bomb_comes_out_a_piece_at_a_time() {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(&vec![b' '; 2 << 20]).unwrap();
        let output = decode(&mut decoder("gzip"), &encoder.finish().unwrap(), usize::MAX);
        assert_eq!(output.len(), 2 << 20);
    }
}
