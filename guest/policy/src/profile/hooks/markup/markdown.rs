//! Telegram's two Markdowns as plain text.
//!
//! The text is known to be broken, so a marker goes only where it plainly is one:
//! paired, and against the words that it marks. `snake_case` and `2 * 3` stay.

use super::{Links, ahead};
use crate::wire::split_while;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Legacy,
    V2,
}

impl Dialect {
    /// Longest first. `**` is not Telegram's, but it is what models write for bold.
    fn markers(self) -> &'static [&'static str] {
        match self {
            Self::Legacy => &["***", "**", "*", "_"],
            Self::V2 => &["***", "**", "*", "___", "__", "_", "~~", "~", "||"],
        }
    }

    /// The character that a backslash at the start of `text` escapes. That in `C:\dir` escapes none.
    fn escaped(self, text: &str) -> Option<char> {
        text.strip_prefix('\\')?.chars().next().filter(|&c| match self {
            Self::Legacy => "_*`[".contains(c),
            Self::V2 => c.is_ascii_punctuation(),
        })
    }

    /// Inside code and link targets, only V2 has escapes, and only for these.
    fn unescape(self, text: &str, special: char) -> String {
        let mut plain = String::with_capacity(text.len());
        let mut characters = text.chars().peekable();
        while let Some(c) = characters.next() {
            let is_escape = self == Self::V2 && c == '\\';
            let escaped = characters.next_if(|&next| {
                is_escape
                    && (next == special
                        || next == '\\'
                        || (special == ')' && next.is_ascii_punctuation()))
            });
            plain.push(escaped.unwrap_or(c));
        }
        plain
    }
}

enum Piece {
    Text(String),
    /// A marker or a bracket. It stands for itself unless it finds its partner.
    Mark(&'static str),
    LinkStart,
    LinkEnd(String),
}

pub fn strip(markdown: &str, dialect: Dialect, links: Links) -> String {
    let mut reader = Reader {
        dialect,
        pieces: Vec::new(),
        open: Vec::new(),
        in_quote: false,
        in_url: false,
        unclosed: Vec::new(),
    };
    let (mut previous, mut rest) = ('\n', markdown);
    while !rest.is_empty() {
        let after = reader.step(previous, rest);
        previous = rest
            .get(..rest.len() - after.len())
            .and_then(|read| read.chars().next_back())
            .unwrap_or(previous);
        rest = after;
    }

    let mut plain = String::with_capacity(markdown.len());
    let mut link_start = 0;
    for piece in reader.pieces {
        match piece {
            Piece::Text(text) => plain.push_str(&text),
            Piece::Mark(mark) => plain.push_str(mark),
            Piece::LinkStart => link_start = plain.len(),
            Piece::LinkEnd(target) => links.close(&mut plain, link_start, &target),
        }
    }
    plain
}

struct Reader {
    dialect: Dialect,
    pieces: Vec<Piece>,
    /// The latest unpaired mark of each kind, and its place in `pieces`.
    open: Vec<(&'static str, usize)>,
    /// Whether an expandable quote is waiting for its closing `||`.
    in_quote: bool,
    /// Whether a bare URL is being read.
    in_url: bool,
    /// The lengths of fence that nothing further on closes. Looking again would take quadratic time.
    unclosed: Vec<usize>,
}

impl Reader {
    /// Reads something from the start of `text`, which is not empty, and returns what is left.
    fn step<'a>(&mut self, previous: char, text: &'a str) -> &'a str {
        let ends_url = previous.is_whitespace() || previous == ']' || text.starts_with(']');
        self.in_url = text.starts_with("://") || (self.in_url && !ends_url);
        if text.starts_with("\n\n") {
            self.open.retain(|&(mark, _)| mark == "[");
        }
        if let Some(c) = self.dialect.escaped(text) {
            self.push(c.encode_utf8(&mut [0; 4]));
            return text.get(2..).unwrap_or_default();
        }
        self.quote(previous, text)
            .or_else(|| self.code(text))
            .or_else(|| self.link(text))
            .or_else(|| self.marker(previous, text))
            .unwrap_or_else(|| {
                let (first, rest) =
                    text.split_at_checked(text.ceil_char_boundary(1)).unwrap_or((text, ""));
                self.push(first);
                rest
            })
    }

    fn push(&mut self, text: &str) {
        match self.pieces.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.pieces.push(Piece::Text(text.into())),
        }
    }

    fn quote<'a>(&mut self, previous: char, text: &'a str) -> Option<&'a str> {
        if let Some(rest) = text.strip_prefix("||")
            && self.in_quote
            && (rest.is_empty() || rest.starts_with('\n'))
            && self.open.iter().all(|&(mark, _)| mark != "||")
        {
            self.in_quote = false;
            return Some(rest);
        }
        if previous != '\n' || self.dialect != Dialect::V2 {
            return None;
        }
        self.in_quote |= text.starts_with("**>");
        let rest = text.strip_prefix("**>").or_else(|| text.strip_prefix('>'))?;
        // `>5` and `>= 5` are comparisons, and `>>>` is a prompt.
        (!rest.starts_with(|c: char| c.is_ascii_digit() || c == '=' || c == '>')).then_some(rest)
    }

    fn code<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        let (fence, inside) = split_while(text, |c| c == '`');
        if fence.is_empty() {
            return None;
        }
        let may_close = matches!(fence.len(), 1 | 3) && !self.unclosed.contains(&fence.len());
        let Some((code, rest)) = may_close.then(|| self.split_unescaped(inside, fence)).flatten()
        else {
            self.unclosed.extend(may_close.then_some(fence.len()));
            self.push(fence);
            return Some(inside);
        };
        let is_language = |word: &str| {
            word.len() <= 20
                && word
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"+#-_\r".contains(&byte))
        };
        let code = match code.split_once('\n') {
            Some((first, lines))
                if fence.len() == 3 && is_language(first) && !lines.trim().is_empty() =>
            {
                lines.strip_suffix('\n').unwrap_or(lines)
            }
            _ => code,
        };
        self.push(&self.dialect.unescape(code, '`'));
        Some(rest)
    }

    fn split_unescaped<'a>(&self, text: &'a str, mark: &str) -> Option<(&'a str, &'a str)> {
        text.match_indices(mark).find_map(|(at, _)| {
            let before = text.get(..at)?;
            let backslashes = before.len() - before.trim_end_matches('\\').len();
            (self.dialect == Dialect::Legacy || backslashes % 2 == 0)
                .then_some((before, text.get(at + mark.len()..)?))
        })
    }

    fn link<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        if let Some(rest) = text.strip_prefix('[') {
            self.remember("[");
            return Some(rest);
        }
        let closed = text.strip_prefix(']')?;
        let start = self.forget("[")?;
        let inside = closed.strip_prefix('(')?;
        let (written, _) = self.split_unescaped(ahead(inside), ")")?;
        let target = self.dialect.unescape(written, ')');
        // In `[i](x)` there is no link, nor in `handlers[name](req.body)`.
        let is_index = matches!(
            start.checked_sub(1).and_then(|at| self.pieces.get(at)),
            Some(Piece::Text(before)) if before.ends_with(|c: char| c.is_ascii_alphanumeric())
        );
        let is_url = if is_index { target.contains(":/") } else { target.contains([':', '.']) };
        if !is_url || target.contains(char::is_whitespace) {
            return None;
        }
        *self.pieces.get_mut(start)? = Piece::LinkStart;
        // `![👍](tg://emoji?id=1)` is a custom emoji or a time, and its text says it all.
        let is_inline = target.starts_with("tg://emoji") || target.starts_with("tg://time");
        if let Some(Piece::Text(before)) =
            start.checked_sub(1).and_then(|at| self.pieces.get_mut(at))
            && is_inline
            && before.ends_with('!')
        {
            before.pop();
        }
        self.pieces.push(Piece::LinkEnd(if is_inline { String::new() } else { target }));
        inside.get(written.len() + 1..)
    }

    fn marker<'a>(&mut self, previous: char, text: &'a str) -> Option<&'a str> {
        let first = text.chars().next().filter(|c| "*_~|".contains(*c))?;
        let (run, rest) = split_while(text, |c| c == first);
        let next = rest.chars().next().unwrap_or('\n');
        // Scripts that put no space between words still put `*` around them.
        let in_word =
            |c: char| if first == '_' { c.is_alphanumeric() } else { c.is_ascii_alphanumeric() };
        let in_path = |c: char| matches!(c, '/' | '\\');
        let Some(&marker) = self.dialect.markers().iter().find(|&&marker| marker == run) else {
            self.push(run);
            return Some(rest);
        };
        let is_sign = |c: char| c.is_ascii_punctuation() && !"*_~|`[".contains(c);
        // As in `__init__.py` and `__init__(self)`.
        let in_name = next == '('
            || rest.strip_prefix('.').is_some_and(|after| after.starts_with(char::is_alphanumeric));
        let cannot_close = previous.is_whitespace()
            || in_path(previous)
            || "([{".contains(previous)
            || in_word(next)
            || in_name
            || (self.in_url && !next.is_whitespace());
        // As in `*.o`, `COUNT(*)` and `(a)*(b)`.
        let cannot_open = next.is_whitespace()
            || in_path(next)
            || in_path(previous)
            || in_word(previous)
            || self.in_url
            || ".,;)".contains(next)
            || (is_sign(previous) && is_sign(next));
        let (closes, opens) = (!cannot_close, !cannot_open);
        match closes.then(|| self.forget(marker)).flatten() {
            Some(start) => *self.pieces.get_mut(start)? = Piece::Mark(""),
            None if opens => self.remember(marker),
            None => self.push(run),
        }
        Some(rest)
    }

    fn remember(&mut self, mark: &'static str) {
        self.forget(mark);
        self.open.push((mark, self.pieces.len()));
        self.pieces.push(Piece::Mark(mark));
    }

    fn forget(&mut self, mark: &str) -> Option<usize> {
        let at = self.open.iter().position(|&(open, _)| open == mark)?;
        Some(self.open.swap_remove(at).1)
    }
}
