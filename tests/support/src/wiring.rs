//! Compares what HIP received with what is expected of the function that was called, and notes which were tested.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::sync::LazyLock;

use cuhip_abi::{CUDA_SUCCESS, CUmemLocation, CUresult};
use parking_lot::Mutex;

use crate::expected;
use crate::recording::{HipCall, is_installed, record_hip};
use crate::wire::Word;

/// What HIP must receive for one argument. Numbers are positions of CUDA's parameters.
#[derive(Debug)]
pub enum Passed {
    Same(usize),
    Is(u32),
    Bits(usize, &'static [(u32, u32)]),
    Value(usize, &'static [(u32, u32)]),
    /// HIP's number for that device.
    Device(usize),
    /// The same for the device of a `CUmemLocation`.
    DeviceAt(usize),
    /// HIP's object for that handle: never the handle itself, and the same one each time.
    Handle(usize),
    /// The start of the allocation that the address lies in.
    StartOf(usize),
    /// A file descriptor, or a pointer to it for the versions of HIP that want one.
    Descriptor(usize),
    /// The driver's own variable or structure, where CUDA's differs from HIP's.
    Own,
}

/// The default streams, which stand for another one in each context and thread.
const LAST_DEFAULT_HANDLE: u64 = 2;
/// Tests allocate no more.
const LARGEST_ALLOCATION: u64 = 1 << 32;

impl Passed {
    fn accepts(&self, given: &[Word], received: Word) -> bool {
        static OBJECTS: LazyLock<Mutex<HashMap<u64, u64>>> = LazyLock::new(Mutex::default);
        let bits = |position: usize| given[position].bits;
        // A test that chooses or orders the devices checks by itself which is which.
        let is_device = |ordinal: u64| received.bits == ordinal || is_reordered();
        match *self {
            Self::Same(position) => received.bits == bits(position),
            Self::Is(value) => received.bits == u64::from(value),
            Self::Bits(position, pairs) => {
                let set = pairs.iter().filter(|&&(cuda, _)| bits(position) as u32 & cuda != 0);
                received.bits == set.fold(0, |all, &(_, hip)| all | u64::from(hip))
            }
            Self::Value(position, pairs) => {
                pairs.iter().any(|&(cuda, hip)| (bits(position), received.bits) == (cuda.into(), hip.into()))
            }
            Self::Device(position) => is_device(bits(position)),
            // SAFETY: the call has succeeded, so the pointer leads to a location.
            Self::DeviceAt(position) => is_device(unsafe { (*(bits(position) as *const CUmemLocation)).id } as u64),
            Self::Handle(position) if bits(position) <= LAST_DEFAULT_HANDLE => {
                received.bits == 0 || received.bits > LAST_DEFAULT_HANDLE
            }
            Self::Handle(position) => {
                ![0, bits(position)].contains(&received.bits)
                    && *OBJECTS.lock().entry(bits(position)).or_insert(received.bits) == received.bits
            }
            Self::StartOf(position) => bits(position).wrapping_sub(received.bits) < LARGEST_ALLOCATION,
            Self::Descriptor(position) => received.bits == bits(position) || Self::Own.accepts(given, received),
            Self::Own => received.bits != 0 && given.iter().all(|word| word.bits != received.bits),
        }
    }
}

fn is_reordered() -> bool {
    let variable = |name| std::env::var(name).ok();
    variable("CUDA_VISIBLE_DEVICES").is_some()
        || variable("CUHIP_MOCK_DEVICES").is_none_or(|list| list.contains("integrated"))
}

fn describes((function, arguments): (&str, &[Passed]), given: &[Word], call: &HipCall) -> bool {
    call.name == function
        && arguments.len() == call.words.len()
        && arguments.iter().zip(&call.words).all(|(passed, &word)| passed.accepts(given, word))
}

/// Makes a call, and checks what HIP received for it.
pub fn checked(symbol: &'static str, given: &[Word], call: &dyn Fn() -> CUresult) -> CUresult {
    let mut result = CUDA_SUCCESS;
    let received = record_hip(|| result = call());
    if result != CUDA_SUCCESS {
        return result;
    }
    note("succeeded", symbol);
    if let Some(expected) = expected::of(symbol).filter(|_| is_installed()) {
        let is_right = received.iter().rev().any(|call| describes(expected, given, call));
        assert!(is_right, "{symbol}{given:x?} must give {expected:?}, but HIP received {received:x?}");
        note("recorded", symbol);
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
        let row =
            ("hipCall", &[Same(0), Is(7), Bits(1, &[(1, 4), (2, 8)]), Value(1, &[(3, 9)]), Handle(0), StartOf(0)][..]);
        let given = [Word::of(&5_u64), Word::of(&3_u32)];
        let call = |name, bits: [u64; 6]| HipCall { name, result: 0, words: bits.iter().map(Word::of).collect() };
        let right = [5, 7, 12, 9, 0x100, 4];
        assert!(describes(row, &given, &call("hipCall", right)));
        assert!(!describes(row, &given, &call("hipOther", right)));
        for position in 0..right.len() {
            let mut wrong = right;
            wrong[position] ^= 1 << 40;
            assert!(!describes(row, &given, &call("hipCall", wrong)), "{position}");
        }
        assert_eq!([0, 5, 0x100].map(|bits: u64| Own.accepts(&given, Word::of(&bits))), [false, false, true]);
    }
}
