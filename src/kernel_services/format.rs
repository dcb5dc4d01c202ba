//! Turns a kernel's record of a `printf` call into text.

use std::ffi::CString;

use crate::system::{self, Printed};

/// A wider field or a longer precision is printed as the format's own text.
const WIDEST_FIELD: u64 = 1 << 20;

/// A record's bytes. A damaged one seems to end in zeros.
struct Reader<'a>(std::slice::Iter<'a, u8>);

impl Reader<'_> {
    fn byte(&mut self) -> u8 {
        self.0.next().copied().unwrap_or(0)
    }

    fn number(&mut self) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|_| self.byte()))
    }

    fn text(&mut self) -> CString {
        CString::new(self.0.by_ref().copied().take_while(|&byte| byte != 0).collect::<Vec<_>>()).unwrap_or_default()
    }
}

pub fn render(record: &[u8]) -> Vec<u8> {
    let (mut reader, mut text) = (Reader(record.iter()), Vec::new());
    loop {
        match reader.byte() {
            0 => return text,
            b'%' => text.extend(conversion(&mut reader)),
            byte => text.push(byte),
        }
    }
}

/// Reads what follows a `%`. The lengths are rebuilt, so that they match the argument whatever the kernel wrote.
fn conversion(reader: &mut Reader) -> Vec<u8> {
    let (mut specification, mut is_long, mut shorts) = (String::from("%"), false, 0);
    let letter = loop {
        match reader.byte() {
            b'l' | b'L' | b'j' | b'z' | b't' => is_long = true,
            b'h' => shorts += 1,
            b'*' => match reader.number() as i32 {
                // A negative precision counts as none.
                ..0 if specification.ends_with('.') => _ = specification.pop(),
                value => specification += &value.to_string(),
            },
            byte @ (b'0'..=b'9' | b'-' | b'+' | b' ' | b'#' | b'.') => specification.push(byte.into()),
            letter => break letter,
        }
    };
    let (length, argument) = match letter {
        b'%' => return b"%".into(),
        b'n' => return (reader.number(), Vec::new()).1,
        b'd' | b'i' | b'o' | b'u' | b'x' | b'X' if is_long => ("ll", Printed::Long(reader.number())),
        b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => (&"hh"[..shorts.min(2)], Printed::Int(reader.number() as i32)),
        b'c' => ("", Printed::Int(reader.number() as i32)),
        b'p' => ("", Printed::Long(reader.number())),
        b's' => ("", Printed::Text(reader.text())),
        b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A' => ("", Printed::Double(f64::from_bits(reader.number()))),
        _ => return specification.bytes().chain((letter != 0).then_some(letter)).collect(),
    };
    let mut numbers = specification.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
    let is_modest = numbers.all(|digits| digits.parse().is_ok_and(|number: u64| number <= WIDEST_FIELD));
    let specification = format!("{specification}{length}{}", char::from(letter));
    is_modest.then(|| system::print(&specification, &argument)).flatten().unwrap_or_else(|| specification.into_bytes())
}

#[cfg(test)]
mod tests {
    #[test]
    fn damaged_records_give_bounded_text() {
        let (mut random, alphabet) = (fastrand::Rng::with_seed(1), b"%%%*.-019hlLdsnpfc$ \0\xff");
        for _ in 0..20_000 {
            let record: Vec<u8> = (0..random.usize(..24)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            assert!(super::render(&record).len() as u64 <= 24 * super::WIDEST_FIELD, "{record:?}");
        }
    }
}
