//! The start of a response body, as text.

use std::io::Read;

/// More compressed input than this cannot be the 64 KiB that an inspection wants.
const MOST_INPUT: usize = 128 << 10;

/// Turns the chunks of a response body into the text for `inspect`.
pub struct Decoder {
    encoding: String,
    input: Vec<u8>,
    /// How much decompressed output has been handed out.
    shown: usize,
}

/// What one chunk added.
pub struct Decoded {
    /// The new text.
    pub text: String,
    /// Whether the limit was reached, or the encoding is not known.
    pub is_cut: bool,
}

impl Decoder {
    /// A decoder for this `Content-Encoding`.
    pub fn new(encoding: &[u8]) -> Self {
        Self {
            encoding: String::from_utf8_lossy(encoding.trim_ascii()).to_ascii_lowercase(),
            input: Vec::new(),
            shown: 0,
        }
    }

    /// Takes the next chunk, and gives at most `max_bytes` of text.
    pub fn push(&mut self, chunk: &[u8], max_bytes: u32) -> Decoded {
        let most = max_bytes as usize;
        let decoded = |bytes: &[u8], is_cut: bool| Decoded {
            text: String::from_utf8_lossy(&bytes[..bytes.len().min(most)]).into_owned(),
            is_cut: is_cut || bytes.len() > most,
        };
        if matches!(self.encoding.as_str(), "" | "identity") {
            return decoded(chunk, false);
        }
        // These readers cannot pause for more input, so each chunk starts them again.
        self.input.extend(chunk.iter().take(MOST_INPUT - self.input.len()));
        let input = self.input.as_slice();
        let reader: Box<dyn Read> = match self.encoding.as_str() {
            "gzip" | "x-gzip" => Box::new(flate2::bufread::GzDecoder::new(input)),
            "deflate" => Box::new(flate2::bufread::ZlibDecoder::new(input)),
            "br" => Box::new(brotli_decompressor::Decompressor::new(input, 4096)),
            "zstd" => match ruzstd::decoding::StreamingDecoder::new(input) {
                Ok(decoder) => Box::new(decoder),
                Err(_) => Box::new(std::io::empty()),
            },
            _ => return decoded(&[], true),
        };
        let mut output = Vec::new();
        // Input that stops short is an error, after the output that it did hold.
        let _ = reader.take((self.shown + most + 1) as u64).read_to_end(&mut output);
        let new = output.get(self.shown..).unwrap_or_default();
        self.shown += new.len();
        decoded(new, self.input.len() == MOST_INPUT)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn gzip(text: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        encoder.write_all(text).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn each_encoding_gives_its_text_byte_by_byte() {
        let text = br#"{"retry_after":2}"#;
        let brotli = [&[0x0b, 0x08, 0x80][..], text, &[0x03]].concat();
        let zstd = ruzstd::encoding::compress_to_vec(
            &text[..],
            ruzstd::encoding::CompressionLevel::Fastest,
        );
        for (encoding, bytes) in
            [("", text.to_vec()), ("GZIP", gzip(text)), ("br", brotli), ("zstd", zstd)]
        {
            let mut decoder = Decoder::new(encoding.as_bytes());
            let shown: String = bytes.chunks(1).map(|byte| decoder.push(byte, 100).text).collect();
            assert_eq!(shown.as_bytes(), text, "{encoding}");
        }
    }

    #[test]
    fn a_bomb_is_cut_at_the_limit() {
        let decoded = Decoder::new(b"gzip").push(&gzip(&vec![b' '; 5 << 20]), 1000);
        assert_eq!((decoded.text.len(), decoded.is_cut), (1000, true));
    }
}
