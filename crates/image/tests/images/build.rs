//! Writers for the formats, made from their descriptions and sharing no code with the readers.

use md5::{Digest, Md5};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::json;

pub const GFX1100: u32 = 0x41;
pub const GFX942: u32 = 0x4c;
pub const GFX11_GENERIC: u32 = 0x54;
pub const XNACK_OFF: u32 = 0x200;
pub const XNACK_ON: u32 = 0x300;

pub const PTX: u16 = 1;
pub const SASS: u16 = 2;
pub const LZ4: u64 = 0x2000;
pub const ZSTD: u64 = 0x8000;
pub const SPECIFIC: u64 = 0x10_0000;

/// Little-endian numbers, each with its width in bytes.
pub fn pack(fields: &[(usize, usize)]) -> Vec<u8> {
    fields.iter().flat_map(|&(value, width)| value.to_le_bytes().into_iter().take(width)).collect()
}

fn padded(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    bytes
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    compress_to_vec(bytes, CompressionLevel::Fastest)
}

pub fn ptx(sm: usize) -> Vec<u8> {
    format!("// made by a test\n.version 7.0\n.target sm_{sm}\n.address_size 64\n").into()
}

pub fn fatbin_entry(kind: u16, sm: usize, flags: u64, payload: &[u8]) -> Vec<u8> {
    let payload = [payload, b"\0"].concat();
    let packed = match flags & (LZ4 | ZSTD) {
        0 => return raw_fatbin_entry(kind, sm, flags, &payload, 0),
        LZ4 => lz4_flex::block::compress(&payload),
        _ => zstd(&payload),
    };
    raw_fatbin_entry(kind, sm, flags, &packed, payload.len())
}

pub fn raw_fatbin_entry(kind: u16, sm: usize, flags: u64, packed: &[u8], unpacked_size: usize) -> Vec<u8> {
    let packed_size = if unpacked_size == 0 { 0 } else { packed.len() };
    let payload = padded(packed.to_vec());
    let start = pack(&[(kind.into(), 2), (0x101, 2), (64, 4), (payload.len(), 8), (packed_size, 4), (0, 8), (sm, 4)]);
    [start, pack(&[(0, 8), (flags as usize | 0x11, 8), (0, 8), (unpacked_size, 8)]), payload].concat()
}

pub fn fatbin(entries: &[Vec<u8>]) -> Vec<u8> {
    let body = entries.concat();
    [pack(&[(0xBA55_ED50, 4), (1, 2), (16, 2), (body.len(), 8)]), body].concat()
}

/// A bundle with an empty host entry and unaligned payloads.
pub fn bundle(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let id = |target: &str| match target {
        "amdgcnspirv" => format!("hip-spirv64-amd-amdhsa--{target}"),
        _ => format!("hipv4-amdgcn-amd-amdhsa--{target}"),
    };
    let mut entries: Vec<_> = entries.iter().map(|&(target, payload)| (id(target), payload)).collect();
    entries.insert(0, ("host-x86_64-unknown-linux--".into(), &[]));
    let mut bundle = [b"__CLANG_OFFLOAD_BUNDLE__".into(), pack(&[(entries.len(), 8)])].concat();
    let mut offset = bundle.len() + entries.iter().map(|(id, _)| 24 + id.len()).sum::<usize>();
    for (id, payload) in &entries {
        bundle.extend([pack(&[(offset, 8), (payload.len(), 8), (id.len(), 8)]), id.clone().into()].concat());
        offset += payload.len();
    }
    bundle.extend(entries.iter().flat_map(|(_, payload)| *payload));
    bundle
}

/// `method` is 0 for zlib and 1 for zstd.
pub fn compressed_bundle(version: usize, method: usize, bundle: &[u8]) -> Vec<u8> {
    let data = if method == 0 { miniz_oxide::deflate::compress_to_vec_zlib(bundle, 6) } else { zstd(bundle) };
    let sizes = match version {
        1 => pack(&[(bundle.len(), 4)]),
        2 => pack(&[(24 + data.len(), 4), (bundle.len(), 4)]),
        _ => pack(&[(32 + data.len(), 8), (bundle.len(), 8)]),
    };
    [b"CCOB", &pack(&[(version, 2), (method, 2)])[..], &sizes, &Md5::digest(bundle)[..8], &data].concat()
}

pub fn bitcode() -> Vec<u8> {
    let block = |id: usize| pack(&[(1 | id << 2, 4), (2, 4), (0, 8)]);
    [b"BC\xC0\xDE".into(), block(13), block(8), block(23)].concat()
}

pub fn spirv() -> Vec<u8> {
    pack(&[(0x0723_0203, 4), (0x1_0000, 4), (0, 4), (1, 4), (0, 4)])
}

const PROGRAM_BITS: usize = 1;
const SYMBOLS: usize = 2;
const STRINGS: usize = 3;
const NOTE: usize = 7;
const DYNAMIC_SYMBOLS: usize = 11;
/// Where the first section starts: after the header and one segment that loads the whole file at address 0.
const FIRST_SECTION: usize = 64 + 56;

/// A symbol's name, `st_info`, `st_other`, offset in the first section, and size.
type Symbol<'a> = (&'a str, usize, usize, usize, usize);

/// `identity` is the OS ABI, its version, the machine and the flags.
fn elf(identity: [usize; 4], sections: &[(&str, usize, Vec<u8>)], table_type: usize, symbols: &[Symbol]) -> Vec<u8> {
    let [abi, abi_version, machine, flags] = identity;
    let mut strings = vec![0];
    let mut intern = |name: &str| {
        strings.extend(name.bytes().chain([0]));
        strings.len() - name.len() - 1
    };
    let mut table = vec![0; 24];
    for &(name, info, other, offset, size) in symbols {
        table.extend(pack(&[(intern(name), 4), (info, 1), (other, 1), (1, 2), (FIRST_SECTION + offset, 8), (size, 8)]));
    }
    let mut all: Vec<_> = sections.iter().map(|(name, kind, bytes)| (intern(name), *kind, bytes.clone())).collect();
    all.push((intern(".symbols"), table_type, table));
    all.push((intern(".strings"), STRINGS, strings));

    let (mut body, mut headers) = (Vec::new(), vec![0; 64]);
    for (name, kind, bytes) in &all {
        let at = FIRST_SECTION + body.len();
        let (link, entry_size) = if *kind == table_type { (all.len(), 24) } else { (0, 0) };
        headers.extend(pack(&[(*name, 4), (*kind, 4), (0, 8), (at, 8), (at, 8), (bytes.len(), 8), (link, 4)]));
        headers.extend(pack(&[(0, 4), (4, 8), (entry_size, 8)]));
        body.extend(padded(bytes.clone()));
    }
    let end = FIRST_SECTION + body.len();
    let ident = pack(&[(0x464C_457F, 4), (2, 1), (1, 1), (1, 1), (abi, 1), (abi_version, 8)]);
    let file = pack(&[(3, 2), (machine, 2), (1, 4), (0, 8), (64, 8), (end, 8), (flags, 4)]);
    let counts = pack(&[(64, 2), (56, 2), (1, 2), (64, 2), (all.len() + 1, 2), (all.len(), 2)]);
    let segment = pack(&[(1, 4), (4, 4), (0, 8), (0, 8), (0, 8), (end, 8), (end, 8), (8, 8)]);
    [ident, file, counts, segment, body, headers].concat()
}

/// A code object with the kernel `scale(int, float*)` and the constant `table`, whose bytes are 1 to 4.
pub fn code_object(flags: u32) -> Vec<u8> {
    let argument = |offset, size, kind| json!({".offset": offset, ".size": size, ".value_kind": kind});
    let kernel = json!({
        ".name": "scale", ".symbol": "scale.kd", ".kernarg_segment_size": 272, ".vgpr_count": 6,
        ".group_segment_fixed_size": 128, ".max_flat_workgroup_size": 256, ".language_version": [2, 0],
        ".args": [argument(0, 4, "by_value"), argument(8, 8, "global_buffer"), argument(16, 4, "hidden_block_count_x")],
    });
    let metadata = json!({"amdhsa.kernels": [kernel], "amdhsa.target": "amdgcn-amd-amdhsa--gfx1399"});
    let metadata = rmp_serde::to_vec(&metadata).unwrap();
    let mut note = [&pack(&[(7, 4), (metadata.len(), 4), (32, 4)]), &b"AMDGPU\0\0"[..], &metadata].concat();
    note.resize(note.len().next_multiple_of(4), 0);
    let data = [&[0; 64][..], &[1, 2, 3, 4]].concat();
    let symbols = [("scale.kd", 0x11, 0, 0, 64), ("table", 0x11, 0, 64, 4)];
    let sections = [(".rodata", PROGRAM_BITS, data), (".note", NOTE, note)];
    elf([64, 3, 224, flags as usize], &sections, DYNAMIC_SYMBOLS, &symbols)
}

/// A cubin with the kernel `scale`, and perhaps its PTX as debug text.
pub fn cubin(sm: usize, ptx: Option<&[u8]>) -> Vec<u8> {
    let mut sections = vec![(".text.scale", PROGRAM_BITS, vec![0; 16])];
    let lines = |ptx: &[u8]| ptx.iter().map(|&byte| if byte == b'\n' { 0 } else { byte }).collect();
    sections.extend(ptx.map(|ptx| (".nv_debug_ptx_txt", PROGRAM_BITS, lines(ptx))));
    elf([65, 8, 190, sm << 8], &sections, SYMBOLS, &[("scale", 0x12, 0x10, 0, 16), ("helper", 0x12, 0, 0, 16)])
}

/// An x86-64 library with `images` in `section`, and zeros between them.
pub fn host_library(section: &str, images: &[Vec<u8>]) -> Vec<u8> {
    elf([0, 0, 62, 0], &[(section, PROGRAM_BITS, images.join(&[0; 13][..]))], SYMBOLS, &[])
}

pub fn archive(members: &[Vec<u8>]) -> Vec<u8> {
    let mut archive = b"!<arch>\n".to_vec();
    for member in members {
        archive.extend(format!("{:16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", "a.o/", 0, 0, 0, 644, member.len()).bytes());
        archive.extend(member.iter().chain(&b"\n"[..member.len() % 2]));
    }
    archive
}
