//! The runtime's public functions, by a symbol table.

use alloc::string::String;
use alloc::vec::Vec;

use object::LittleEndian;
use object::elf::{SHT_SYMTAB, STT_FUNC, Sym64};
use object::read::elf::{FileHeader, Sym};

use crate::{Header, ROOM_BYTES};

/// The runtime is one object, whose public functions lie between these two in every release from 12.0 to 13.5. A
/// program's own function may have a name like theirs, but not a place among them.
const FIRST: &str = "cudaGetExportTable";
const LAST: &str = "cudaGraphicsVDPAURegisterOutputSurface";
/// A release that has one of these elsewhere is laid out in a way that we do not know.
const WITHIN: [&str; 4] = ["__cudaRegisterFatBinary", "cudaGetLastError", "cudaLaunchKernel", "cudaMalloc"];

fn is_public(name: &str) -> bool {
    let rest = name.trim_start_matches("__").strip_prefix("cuda").unwrap_or_default();
    rest.starts_with(|first: char| first.is_ascii_uppercase()) && !name.contains('.')
}

/// Each with its address, or in an object file with its offset in the section. Nothing unless all are there.
pub fn public_functions(file: &[u8]) -> Option<Vec<(String, u64)>> {
    let sections = Header::parse(file).ok()?.sections(LittleEndian, file).ok()?;
    let table = sections.symbols(LittleEndian, file, SHT_SYMTAB).ok()?;
    let name = |symbol: &Sym64<_>| {
        str::from_utf8(table.symbol_name(LittleEndian, symbol).unwrap_or_default()).unwrap_or_default()
    };
    let address = |symbol: &Sym64<_>| symbol.st_value(LittleEndian);
    let functions = || table.iter().filter(|symbol| symbol.st_type() == STT_FUNC && !symbol.is_undefined(LittleEndian));
    let [first, last] = [FIRST, LAST].map(|wanted| functions().find(|symbol| name(symbol) == wanted));
    let (first, last) = (first?, last?);
    let is_between = |symbol: &&Sym64<_>| {
        symbol.st_shndx == first.st_shndx && (address(first)..=address(last)).contains(&address(symbol))
    };
    let mut between: Vec<_> = functions().filter(is_between).collect();
    between.sort_unstable_by_key(|symbol| address(symbol));

    // Only padding lies between two functions, so a larger gap is one whose name `strip -x` has taken.
    let is_whole = between.array_windows().all(|[symbol, next]| {
        let room = address(next) - address(symbol);
        room.saturating_sub(symbol.st_size(LittleEndian)) < ROOM_BYTES
            && (room >= ROOM_BYTES || !is_public(name(symbol)))
    });
    between.retain(|symbol| is_public(name(symbol)));
    let is_known = WITHIN.iter().all(|wanted| between.iter().any(|symbol| name(symbol) == *wanted));
    let last_has_room = last.st_size(LittleEndian) >= ROOM_BYTES;
    (is_whole && is_known && last_has_room)
        .then(|| between.iter().map(|symbol| (name(symbol).into(), address(symbol))).collect())
}
