//! Reading a JSON Lines file of any size, a line at a time.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, ensure};

/// The lines of a file that are not blank. LF, CRLF and CR each end one.
pub struct Lines<R = File> {
    reader: BufReader<R>,
    max_bytes: usize,
    /// The number of the last line that was read, blank ones counted.
    pub number: usize,
    /// Whether that line had an ending. A write that was cut short has none.
    pub is_ended: bool,
    is_after_cr: bool,
}

impl<R: Read> Lines<R> {
    pub fn new(reader: R, max_bytes: usize) -> Self {
        let reader = BufReader::with_capacity(64 << 10, reader);
        Self { reader, max_bytes, number: 0, is_ended: true, is_after_cr: false }
    }

    /// The next line, without its ending or the space around it.
    pub fn read(&mut self) -> Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        while line.is_empty() && self.is_ended {
            self.number += 1;
            self.is_ended = self.read_to_ending(&mut line)?;
            // Files that were joined with `cat` have a byte order mark at each seam.
            let mut text = line.trim_ascii_end();
            while let Some(rest) = text.strip_prefix("\u{feff}".as_bytes()) {
                text = rest;
            }
            let (length, end) = (text.trim_ascii_start().len(), line.trim_ascii_end().len());
            line.truncate(end);
            line.drain(..end - length);
        }
        Ok(Some(line).filter(|line| !line.is_empty()))
    }

    fn read_to_ending(&mut self, line: &mut Vec<u8>) -> Result<bool> {
        if self.is_after_cr && self.reader.fill_buf()?.starts_with(b"\n") {
            self.reader.consume(1);
        }
        loop {
            let buffer = self.reader.fill_buf()?;
            let ending = memchr::memchr2(b'\n', b'\r', buffer);
            let length = ending.unwrap_or(buffer.len());
            ensure!(
                line.len() + length <= self.max_bytes,
                "the line is longer than {} MiB",
                self.max_bytes >> 20
            );
            line.extend_from_slice(&buffer[..length]);
            self.is_after_cr = buffer.get(length) == Some(&b'\r');
            self.reader.consume(length + usize::from(ending.is_some()));
            if ending.is_some() || length == 0 {
                return Ok(ending.is_some());
            }
        }
    }
}

/// A line as text. UTF-16 with no mark is valid UTF-8, but no text holds a NUL.
pub fn into_text(line: Vec<u8>) -> Result<String> {
    let text = String::from_utf8(line).ok().filter(|text| !text.contains('\0'));
    text.context("this is not UTF-8 text; save the file as UTF-8")
}

#[cfg(test)]
mod tests {
    use super::Lines;

    #[test]
    fn any_line_ending_gives_the_same_lines_and_numbers() {
        for ending in ["\n", "\r\n", "\r"] {
            let text = ["\u{feff}a ", "", " \t", "\u{feff} b", "c"].join(ending);
            let mut lines = Lines::new(text.as_bytes(), 100);
            let read = std::iter::from_fn(|| {
                Some((String::from_utf8(lines.read().unwrap()?).unwrap(), lines.number))
            });
            let expected = [("a", 1), ("b", 4), ("c", 5)].map(|(text, at)| (text.to_owned(), at));
            assert_eq!(read.collect::<Vec<_>>(), expected, "{ending:?}");
        }
        assert!(Lines::new(&b"abcd\n"[..], 3).read().is_err());
    }
}
