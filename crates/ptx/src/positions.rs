//! Turns offsets into lines and columns, in time that does not grow with the text.

use std::sync::OnceLock;

const STEP: usize = 4096;

/// A line and a column in characters, both from 1.
type Position = (u32, u32);

/// The position of every [`STEP`]th byte of one text. Most modules have no diagnostic, so it is made when first needed.
#[derive(Debug, Default)]
pub struct Positions(OnceLock<Vec<Position>>);

impl Positions {
    pub fn find(&self, text: &str, at: usize) -> Position {
        let bytes = text.trim_start_matches('\u{feff}').as_bytes();
        let at = at.saturating_sub(text.len() - bytes.len());
        let steps = self.0.get_or_init(|| {
            let ends = bytes.chunks(STEP).scan((1, 1), |position, chunk| {
                *position = after(*position, chunk);
                Some(*position)
            });
            [(1, 1)].into_iter().chain(ends).collect()
        });
        after(steps[at / STEP], &bytes[at - at % STEP..at])
    }
}

fn after((line, column): Position, bytes: &[u8]) -> Position {
    let characters = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte & 0xC0 != 0x80).count() as u32;
    match memchr::memrchr(b'\n', bytes) {
        Some(last) => (line + memchr::memchr_iter(b'\n', bytes).count() as u32, 1 + characters(&bytes[last + 1..])),
        None => (line, column + characters(bytes)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_character_is_where_counting_puts_it() {
        let mut random = fastrand::Rng::with_seed(1);
        let text: String = (0..3 * STEP)
            .map(|_| if random.u16(..2000) == 0 { '\n' } else { ['a', '\u{20ac}'][random.usize(..2)] })
            .collect();
        let (positions, mut expected) = (Positions::default(), (1, 1));
        for (at, character) in text.char_indices().chain([(text.len(), ' ')]) {
            assert_eq!(positions.find(&text, at), expected);
            expected = if character == '\n' { (expected.0 + 1, 1) } else { (expected.0, expected.1 + 1) };
        }
    }
}
