//! A cache file, from its bytes to the patched code object. Start it on a copy of a real cache's `v1` folder.
#![no_main]

use cuhip_image::amd::CodeObject;
use cuhip_jit::CompiledKernel;
use cuhip_jit::cache::{Entry, Origin};

const CHECKSUM: std::ops::Range<usize> = 8..24;
/// After the MessagePack headers of the outer array and of the key itself.
const KEY: std::ops::Range<usize> = 27..43;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Some(key) = file.get(KEY).map(|key| u128::from_be_bytes(key.try_into().unwrap())) else { return };
    // No mutation would get past the checksum.
    let mut file = file.to_vec();
    let checksum = xxhash_rust::xxh3::xxh3_128(&file[CHECKSUM.end..]);
    file[CHECKSUM].copy_from_slice(&checksum.to_le_bytes());

    let Some(entry) = Entry::decode(&file, key) else { return };
    assert_eq!(Entry::decode(&entry.encode(key).unwrap(), key).as_ref(), Some(&entry));
    let Some(kernel) = CodeObject::parse(&entry.output.bytes).ok().and_then(|mut object| object.kernels.pop()) else {
        return;
    };
    if let Ok(compiled) = CompiledKernel::check(entry.into(), Origin::Disk, &kernel.name) {
        compiled.code_object(|_| Ok::<_, ()>(u64::MAX)).unwrap();
    }
});
