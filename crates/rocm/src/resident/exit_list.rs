//! glibc's list of exit handlers, from which no function takes an entry without running it.
//!
//! The list is private, so nothing about it is taken on trust. A handler of our own is registered, and the list is the
//! one that glibc's data points to and that holds this handler in the expected form.

use std::ffi::{c_int, c_void};
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicUsize, Ordering::Release};

use super::object;

const WORD: usize = size_of::<usize>();
/// A block is the address of the next, a count, and the entries.
const HEADER_WORDS: usize = 2;
const BLOCK_ENTRIES: usize = 32;
/// An entry is its kind, the function, its argument, and an address within the library that registered it.
const ENTRY_WORDS: usize = 4;
const VACANT: usize = 0;
const FROM_CXA_ATEXIT: usize = 4;
/// Ends the walk along something else that is linked in a ring.
const MOST_BLOCKS: usize = 1 << 14;

unsafe extern "C" {
    fn __cxa_atexit(function: extern "C" fn(*const c_void), argument: *const c_void, owner: *const c_void) -> c_int;
}

/// Reads memory that may not be there. The kernel checks what is written to a pipe, in any sandbox.
struct Prober(PipeReader, PipeWriter);

struct Block {
    next: usize,
    /// The address of each entry, and its words.
    entries: Vec<(usize, [usize; ENTRY_WORDS])>,
}

impl Prober {
    fn words(&self, address: usize, count: usize) -> Option<Vec<usize>> {
        // Not through `write`, which a sanitizer or a preloaded library may replace with code that reads the range.
        // SAFETY: the kernel checks the range, which is less than the pipe holds.
        let written = unsafe { libc::syscall(libc::SYS_write, self.1.as_raw_fd(), address, count * WORD) };
        let mut bytes = vec![0; usize::try_from(written).ok()?];
        (&self.0).read_exact(&mut bytes).ok()?;
        let words = bytes.as_chunks().0.iter().map(|&word| usize::from_ne_bytes(word));
        (words.len() == count).then(|| words.collect())
    }

    fn block(&self, address: usize) -> Option<Block> {
        let header = self.words(address, HEADER_WORDS).filter(|header| header[1] <= BLOCK_ENTRIES)?;
        let first = address + HEADER_WORDS * WORD;
        let words = self.words(first, header[1] * ENTRY_WORDS)?;
        let entries = (first..).step_by(ENTRY_WORDS * WORD).zip(words.as_chunks().0.iter().copied());
        Some(Block { next: header[0], entries: entries.collect() })
    }

    fn blocks(&self, head: usize) -> impl Iterator<Item = Block> {
        std::iter::successors(self.block(head), |block| self.block(block.next)).take(MOST_BLOCKS)
    }
}

/// Takes out the handlers of the libraries that `is_chosen` knows by an address. One thread at a time may call this.
pub fn strike(is_chosen: impl Fn(usize) -> bool) -> io::Result<()> {
    // The optimiser removes the registration of a handler that it knows to be empty.
    extern "C" fn nothing(argument: *const c_void) {
        std::hint::black_box(argument);
    }
    static MARK: u8 = 0;
    let (mark, (reader, writer)) = ((&raw const MARK).cast::<c_void>(), io::pipe()?);
    let prober = Prober(reader, writer);
    // SAFETY: the function does nothing, and it is struck out below with the others.
    unsafe { __cxa_atexit(nothing, mark, mark) };
    let is_ours = |&[kind, _, argument, owner]: &[usize; ENTRY_WORDS]| {
        [kind, argument, owner] == [FROM_CXA_ATEXIT, mark as usize, mark as usize]
    };
    let holds_ours = |block: Block| block.entries.iter().any(|(_, entry)| is_ours(entry));
    let glibc = object::loaded().into_iter().filter(|object| object.file_name().starts_with("libc.so"));
    let head = glibc
        .flat_map(|glibc| glibc.data)
        .flat_map(|segment| (segment.start.next_multiple_of(WORD)..segment.end - WORD).step_by(WORD))
        // SAFETY: the word is in a segment of the C library, which is never unloaded.
        .map(|address| unsafe { (address as *const usize).read_volatile() })
        .filter(|&word| word != 0 && word.is_multiple_of(WORD))
        .find(|&word| prober.blocks(word).any(holds_ours))
        .ok_or_else(|| io::Error::other("this C library keeps them in an unknown form"))?;
    for (address, entry @ [kind, .., owner]) in prober.blocks(head).flat_map(|block| block.entries) {
        if kind == FROM_CXA_ATEXIT && is_chosen(owner) || is_ours(&entry) {
            // SAFETY: this is how glibc marks an entry that has run, and it frees blocks only as it exits.
            unsafe { AtomicUsize::from_ptr(address as _) }.store(VACANT, Release);
        }
    }
    Ok(())
}
