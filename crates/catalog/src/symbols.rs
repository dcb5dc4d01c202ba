//! A library's exported functions.
//!
//! They are kept as text, since the loader would have to relocate a table of pointers each time a process starts.

use core::cmp::Ordering;

/// A line for each function, sorted by name, with a tab after each of the first three fields of [`Symbol`].
#[derive(Clone, Copy, Debug)]
pub struct Symbols(pub(crate) &'static str);

/// An exported function.
#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    /// As programs import it.
    pub name: &'static str,
    /// Those that export it so.
    pub majors: Majors,
    /// The name of its code in the archive, if that is another.
    pub code: Option<&'static str>,
    /// Why it does not work.
    pub refusal: Option<&'static str>,
}

/// Some major versions of CUDA.
#[derive(Clone, Copy, Debug)]
pub struct Majors(&'static str);

impl Majors {
    /// Whether this number is among them.
    pub fn contains(self, number: u32) -> bool {
        self.0.split(' ').any(|major| major.parse() == Ok(number))
    }
}

impl Symbol {
    fn read(line: &'static str) -> Self {
        let mut fields = line.splitn(4, '\t');
        let mut next = || fields.next().filter(|field| !field.is_empty());
        let (name, majors) = (next().unwrap_or_default(), Majors(next().unwrap_or_default()));
        Self { name, majors, code: next(), refusal: next() }
    }
}

impl Symbols {
    /// In the order of their names.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Symbol> + Clone {
        self.0.lines().map(Symbol::read)
    }

    /// By binary search.
    pub(crate) fn find(self, name: &str) -> Option<Symbol> {
        let mut lines = self.0;
        loop {
            let newline = lines.as_bytes()[..lines.len() / 2].iter().rposition(|&byte| byte == b'\n');
            let (before, rest) = lines.split_at(newline.map_or(0, |at| at + 1));
            let (line, after) = rest.split_once('\n')?;
            let symbol = Symbol::read(line);
            lines = match name.cmp(symbol.name) {
                Ordering::Less => before,
                Ordering::Equal => return Some(symbol),
                Ordering::Greater => after,
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::LIBRARIES;

    #[test]
    fn every_symbol_is_found_and_nothing_else() {
        for library in LIBRARIES {
            for symbol in library.symbols.iter() {
                assert_eq!(library.symbol(symbol.name).map(|found| found.name), Some(symbol.name));
                assert!(library.majors.iter().any(|major| symbol.majors.contains(major.number)), "{symbol:?}");
                assert!(!symbol.majors.contains(1) && library.symbol(&symbol.name[..3]).is_none(), "{symbol:?}");
            }
            assert!(library.symbol("").is_none() && library.symbol("~").is_none());
        }
    }
}
