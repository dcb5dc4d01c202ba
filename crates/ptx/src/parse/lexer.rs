//! Splits PTX text into tokens, which are offsets into it.

use memchr::{memchr, memmem};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// An identifier or opcode.
    Word,
    /// A dot and a word: a directive, modifier or component.
    Dotted,
    Number,
    String,
    /// One character of punctuation.
    Symbol(u8),
    /// A character that PTX does not use, or an unterminated comment or string.
    Malformed,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: TokenKind,
    pub start: u32,
    pub end: u32,
}

/// Which bytes may follow the first character of a word.
static IN_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0_u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$';
        byte += 1;
    }
    table
};

#[derive(Clone)]
pub struct Lexer<'a> {
    text: &'a [u8],
    position: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, start: u32) -> Self {
        let byte_order_mark = if start == 0 && text.starts_with('\u{feff}') { 3 } else { 0 };
        Self { text: text.as_bytes(), position: start as usize + byte_order_mark }
    }

    #[inline(always)]
    pub fn next_token(&mut self) -> Token {
        // Nearly every token follows the last at once or after one blank, which this skips without a branch.
        let mut start = self.position + usize::from(matches!(self.text.get(self.position), Some(b' ' | b'\t')));
        let (kind, end) = loop {
            let Some(&byte) = self.text.get(start) else { break (TokenKind::End, start) };
            match byte {
                b' ' | b'\t'..=b'\r' => start += 1,
                b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' => break (TokenKind::Word, self.word_end(start + 1)),
                b'%' if self.in_word(start + 1) => break (TokenKind::Word, self.word_end(start + 2)),
                b'.' if self.in_word(start + 1) => break (TokenKind::Dotted, self.dotted_end(start + 2)),
                b'0'..=b'9' => break (TokenKind::Number, self.number_end(start)),
                b'/' | b'#' | b'@' | b'"' => match self.comment_end(start) {
                    Some(end) => start = end,
                    None => break self.rare_token(start),
                },
                b'!'..=b'~' => break (TokenKind::Symbol(byte), start + 1),
                _ => break self.rare_token(start),
            }
        };
        self.position = end;
        Token { kind, start: start as u32, end: end as u32 }
    }

    fn in_word(&self, position: usize) -> bool {
        self.text.get(position).is_some_and(|&byte| IN_WORD[usize::from(byte)])
    }

    fn word_end(&self, mut position: usize) -> usize {
        while self.in_word(position) {
            position += 1;
        }
        position
    }

    /// Modifiers such as `.L2::cache_hint` are one token.
    #[inline(always)]
    fn dotted_end(&self, position: usize) -> usize {
        let mut end = self.word_end(position);
        while self.text[end..].starts_with(b"::") {
            end = self.word_end(end + 2);
        }
        end
    }

    #[inline(never)]
    fn number_end(&self, start: usize) -> usize {
        let mut end = self.word_end(start);
        if self.text.get(end) == Some(&b'.') {
            end = self.word_end(end + 1);
        }
        if let (Some(b'+' | b'-'), [mantissa @ .., b'e' | b'E']) = (self.text.get(end), &self.text[start..end])
            && mantissa.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.'))
        {
            end = self.word_end(end + 1);
        }
        end
    }

    /// Where the comment at `start` ends. Line markers of the C preprocessor and `@@DWARF` lines count as comments.
    #[inline(never)]
    fn comment_end(&self, start: usize) -> Option<usize> {
        let rest = &self.text[start..];
        let is_line_marker = |marker: &[u8]| matches!(marker.trim_ascii_start(), [b'0'..=b'9', ..] | [b'l', b'i', ..]);
        match rest {
            [b'/', b'*', inside @ ..] => return memmem::find(inside, b"*/").map(|length| start + length + 4),
            [b'/', b'/', ..] => {}
            [b'#', marker @ ..] if is_line_marker(marker) => {}
            _ if rest.starts_with(b"@@DWARF") => {}
            _ => return None,
        }
        Some(start + memchr(b'\n', rest).unwrap_or(rest.len()))
    }

    #[cold]
    fn rare_token(&self, start: usize) -> (TokenKind, usize) {
        match self.text[start..] {
            [b'/', b'*', ..] => (TokenKind::Malformed, self.text.len()),
            [b'"', ..] => self.string(start),
            [byte @ (b'/' | b'#' | b'@'), ..] => (TokenKind::Symbol(byte), start + 1),
            _ => {
                let continuation = self.text[start + 1..].iter().take_while(|&&byte| byte & 0xc0 == 0x80).count();
                (TokenKind::Malformed, start + 1 + continuation)
            }
        }
    }

    fn string(&self, start: usize) -> (TokenKind, usize) {
        let mut position = start + 1;
        loop {
            match self.text.get(position) {
                Some(b'"') => return (TokenKind::String, position + 1),
                Some(b'\\') => position += 2,
                Some(b'\n') | None => return (TokenKind::Malformed, start + 1),
                Some(_) => position += 1,
            }
        }
    }
}
