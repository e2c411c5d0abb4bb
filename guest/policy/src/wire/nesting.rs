//! Telling whether JSON that comes in pieces has come to its end.

/// How deep in brackets the text so far has got. Text that opens with none is not followed.
#[derive(Default)]
pub struct Nesting {
    /// The first byte that is not white space.
    first: Option<u8>,
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Nesting {
    pub fn push(&mut self, text: &str) {
        let mut rest = text.as_bytes();
        if self.first.is_none() {
            rest = text.trim_start_matches('\u{feff}').as_bytes().trim_ascii_start();
            self.first = rest.first().copied();
        }
        while let Some((&byte, tail)) = rest.split_first().filter(|_| self.is_json()) {
            rest = tail;
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'"' => self.is_in_string = !self.is_in_string,
                b'\\' => self.is_escaped = true,
                _ if self.is_in_string => {
                    let plain = memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len());
                    rest = rest.get(plain..).unwrap_or_default();
                }
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
    }

    pub fn is_blank(&self) -> bool {
        self.first.is_none()
    }

    pub fn is_json(&self) -> bool {
        matches!(self.first, Some(b'{' | b'['))
    }

    /// Whether an object or a list has yet to be closed.
    pub fn is_open(&self) -> bool {
        self.depth > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_open_until_its_last_bracket_wherever_it_is_split() {
        let json = r#"{"a":[1,{"b":"}]\"\\"}],"c":"{x"}"#;
        for end in 1..=json.len() {
            for split in 0..end {
                let mut nesting = Nesting::default();
                ["\n ", &json[..split], &json[split..end]].iter().for_each(|it| nesting.push(it));
                assert_eq!(nesting.is_open(), end < json.len(), "{split} {end}");
            }
        }
    }
}
