//! Splits preprocessed C++ into tokens, as far as `dialect` needs. No encoding is assumed.

use memchr::{memchr, memmem};

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_$".contains(&byte) || !byte.is_ascii()
}

/// The length of a literal that starts with its quote.
fn quoted(text: &[u8]) -> usize {
    let mut at = 1;
    while at < text.len() && text[at] != text[0] && text[at] != b'\n' {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    (at + 1).min(text.len())
}

/// The same for a raw string.
fn raw(text: &[u8]) -> Option<usize> {
    let close = [b")", &text[1..memchr(b'(', &text[..text.len().min(18)])?], b"\""].concat();
    Some(memmem::find(text, &close)? + close.len())
}

fn length(text: &[u8], starts_line: bool) -> usize {
    let run = |belongs: &dyn Fn(u8) -> bool| text.iter().position(|&byte| !belongs(byte)).unwrap_or(text.len());
    match text[0] {
        b'#' if starts_line => memchr(b'\n', text).unwrap_or(text.len()),
        b'"' | b'\'' => quoted(text),
        b'0'..=b'9' => run(&|byte| is_word(byte) || b"'.".contains(&byte)),
        first if is_word(first) => {
            let (word, rest) = text.split_at(run(&is_word));
            let is_raw = matches!(word, b"R" | b"LR" | b"uR" | b"UR" | b"u8R") && rest.starts_with(b"\"");
            word.len() + is_raw.then(|| raw(rest)).flatten().unwrap_or(0)
        }
        _ => run(&|byte| byte.is_ascii_whitespace()).max(1),
    }
}

/// Words, literals, directives, runs of white space and single marks. Together they are the text.
pub fn tokens(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut starts_line = true;
    std::iter::from_fn(move || {
        let token;
        (token, text) = text.split_at((!text.is_empty()).then(|| length(text, starts_line))?);
        starts_line = token[0].is_ascii_whitespace() && (starts_line || token.contains(&b'\n'));
        Some(token)
    })
}

/// Whether a token is neither white space nor a directive.
pub fn is_code(token: &[u8]) -> bool {
    token.first().is_some_and(|&first| first != b'#' && !first.is_ascii_whitespace())
}

pub fn is_name(token: &[u8]) -> bool {
    token.first().is_some_and(|first| !first.is_ascii_digit()) && token.iter().all(|&byte| is_word(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_is_its_tokens() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: Vec<u8> = (0..random.usize(..24)).filter_map(|_| random.choice(*b"R\"'()\\# \n1a\xE9")).collect();
            assert_eq!(tokens(&text).collect::<Vec<_>>().concat(), text);
        }
    }

    #[test]
    fn literals_are_whole() {
        let text = b"1'000'\"'\"a\\\"b\"R\"x()\")x\"";
        let expected: [&[u8]; 3] = [b"'\"'", b"\"a\\\"b\"", b"R\"x()\")x\""];
        assert_eq!(tokens(&text[5..]).collect::<Vec<_>>(), expected);
        assert_eq!(tokens(&text[..5]).count(), 1);
    }
}
