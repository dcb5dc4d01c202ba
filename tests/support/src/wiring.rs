//! Compares what HIP received with the row of the function that was called, and notes which symbols were tested.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::sync::LazyLock;

use cuhip_abi::{CUDA_SUCCESS, CUresult};
use parking_lot::Mutex;

use crate::generated_wiring::ROWS;
use crate::recording::{HipCall, is_installed, record_hip};
use crate::wire::Word;

/// What HIP must receive for one argument. Numbers are positions of CUDA's parameters.
#[derive(Debug)]
pub enum Passed {
    Parameter(usize),
    Constant(i64),
    Bits(usize, &'static [(i64, i64)]),
    Value(usize, &'static [(i64, i64)]),
    /// The result of a converter, which the function's own tests check by its effect.
    Converted,
}

#[derive(Debug)]
pub struct Row {
    symbols: &'static [&'static str],
    hip: &'static str,
    /// Whether some calls are answered without HIP's function.
    is_conditional: bool,
    arguments: &'static [Passed],
}

impl Passed {
    fn accepts(&self, given: &[Word], received: Word) -> bool {
        let same = |expected: u64, size: usize| (expected ^ received.bits) << (64 - 8 * size.min(received.size)) == 0;
        match *self {
            Self::Parameter(position) => same(given[position].bits, given[position].size),
            Self::Constant(value) => same(value as u64, 8),
            Self::Bits(position, pairs) => {
                let set = pairs.iter().filter(|&&(cuda, _)| given[position].bits as i64 & cuda == cuda);
                same(set.fold(0, |bits, &(_, hip)| bits | hip as u64), 8)
            }
            Self::Value(position, pairs) => {
                pairs.iter().any(|&(cuda, hip)| cuda as u64 == given[position].bits && same(hip as u64, 8))
            }
            Self::Converted => true,
        }
    }
}

impl Row {
    pub const fn new(
        symbols: &'static [&'static str],
        hip: &'static str,
        is_conditional: bool,
        arguments: &'static [Passed],
    ) -> Self {
        Self { symbols, hip, is_conditional, arguments }
    }

    fn describes(&self, given: &[Word], call: &HipCall) -> bool {
        call.name == self.hip
            && self.arguments.iter().zip(&call.words).all(|(passed, &word)| passed.accepts(given, word))
    }
}

static ROW_OF: LazyLock<HashMap<&str, &Row>> =
    LazyLock::new(|| ROWS.iter().flat_map(|row| row.symbols.iter().map(move |&symbol| (symbol, row))).collect());

/// Makes a call, and checks what HIP received for it.
pub fn checked(symbol: &'static str, given: &[Word], call: &dyn Fn() -> CUresult) -> CUresult {
    let mut result = CUDA_SUCCESS;
    let received = record_hip(|| result = call());
    if result != CUDA_SUCCESS {
        return result;
    }
    note("succeeded", symbol);
    if let Some(row) = ROW_OF.get(symbol).filter(|_| is_installed()) {
        if received.iter().any(|call| row.describes(given, call)) {
            note("recorded", symbol);
        } else {
            assert!(row.is_conditional, "{symbol}{given:x?} must follow {row:?}, but HIP received {received:x?}");
        }
    }
    result
}

/// Tells `cargo xtask test` what has happened to a symbol.
pub fn note(what: &'static str, symbol: &'static str) {
    static NOTED: LazyLock<Mutex<HashSet<(&str, &str)>>> = LazyLock::new(Mutex::default);
    if NOTED.lock().insert((what, symbol))
        && let Some(path) = std::env::var_os("CUHIP_TEST_CALLS")
    {
        let mut file = File::options().append(true).create(true).open(path).unwrap();
        file.write_all(format!("{what} {symbol}\n").as_bytes()).unwrap();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_wrong_argument_is_noticed() {
        use Passed::*;
        let row = Row::new(
            &[],
            "hipCall",
            false,
            &[Parameter(0), Constant(-1), Bits(1, &[(1, 4), (2, 8)]), Value(1, &[(3, 9)])],
        );
        let given = [Word::of(&5_u64), Word::of(&3_u32)];
        let call = |name, bits: [u64; 4]| HipCall { name, result: 0, words: bits.iter().map(Word::of).collect() };
        let right = [5, u64::MAX, 12, 9];
        assert!(row.describes(&given, &call("hipCall", right)));
        assert!(!row.describes(&given, &call("hipOther", right)));
        for position in 0..right.len() {
            let mut wrong = right;
            wrong[position] ^= 1 << 40;
            assert!(!row.describes(&given, &call("hipCall", wrong)), "{position}");
        }
    }
}
