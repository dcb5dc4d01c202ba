//! Lengths, limits, and images that are cut or scrambled.

use std::cell::Cell;

use cuhip_image::{Error, FREE_UNPACKED_BYTES, MAX_ENTRIES, Memory, Preference, extent, select, wrapped_address};

use crate::build::*;

fn outcome(image: &[u8]) -> Result<usize, Error> {
    select(image, &"gfx1100".parse().unwrap(), Preference::Native).map(|selection| selection.parts.len())
}

/// One of each kind that records its own length.
fn samples() -> Vec<Vec<u8>> {
    let plain = bundle(&[("gfx942", &code_object(GFX942)), ("gfx1100", &code_object(GFX1100))]);
    let mut samples = vec![code_object(GFX1100), cubin(86, Some(&ptx(86))), bitcode()];
    samples.extend([0, LZ4, ZSTD].map(|flags| fatbin(&[fatbin_entry(PTX, 86, flags, &ptx(86))])));
    samples
        .extend([(1, 0), (1, 1), (2, 1), (3, 0)].map(|(version, method)| compressed_bundle(version, method, &plain)));
    samples.push(host_library(".hip_fatbin", &[plain.clone(), compressed_bundle(1, 1, &plain)]));
    samples.push(plain);
    samples
}

/// Gives out exactly what is asked for, and remembers the most.
struct Watched {
    bytes: Vec<u8>,
    furthest: Cell<usize>,
}

impl Memory for Watched {
    fn at_least(&self, length: usize) -> Option<&[u8]> {
        self.furthest.set(self.furthest.get().max(length));
        self.bytes.get(..length)
    }
}

#[test]
fn the_length_is_found_without_a_read_past_the_image() {
    let texts = [ptx(86), b"__CLANG".into(), Vec::new()].map(|text| (text.len(), [text, vec![0]].concat()));
    for (length, image) in samples().into_iter().map(|image| (image.len(), image)).chain(texts) {
        let memory = Watched { bytes: [&image[..], &[0xAA; 64]].concat(), furthest: Cell::new(0) };
        assert_eq!((wrapped_address(&memory), extent(&memory)), (Ok(None), Ok(length)));
        assert_eq!(memory.furthest.get(), image.len());
    }
}

#[test]
fn a_wrapper_gives_the_address_in_it() {
    for magic in [0x4662_43B1, 0x4849_5046] {
        let wrapper = pack(&[(magic, 4), (1, 4), (0x1234_5678_9ABC, 8), (0, 8)]);
        assert_eq!(wrapped_address(&&wrapper[..]), Ok(Some(0x1234_5678_9ABC)));
    }
}

#[test]
fn an_image_cut_anywhere_is_refused() {
    for image in samples() {
        assert!(outcome(&image).is_ok());
        for length in 0..image.len() {
            let cut = &image[..length];
            assert!(extent(&cut).and_then(|_| outcome(cut)).is_err(), "{length} of {} bytes", image.len());
        }
    }
}

#[test]
fn scrambled_images_never_panic_and_never_claim_more_than_there_is() {
    let mut random = fastrand::Rng::with_seed(5);
    let (mut accepted, mut refused) = (0, 0);
    for sample in samples() {
        for _ in 0..1000 {
            let mut image = sample.clone();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..image.len());
                let fill = [0, 0xFF, 0x7F, random.u8(..)][random.usize(..4)];
                image[at..].iter_mut().take(1 << random.u8(..4)).for_each(|byte| *byte = fill);
            }
            assert!(extent(&&image[..]).unwrap_or(0) <= image.len());
            *(if outcome(&image).is_ok() { &mut accepted } else { &mut refused }) += 1;
        }
    }
    assert!(accepted > 1000 && refused > 1000, "{accepted} accepted, {refused} refused");
}

#[test]
fn a_compressed_bundle_must_match_its_hash() {
    let mut image = compressed_bundle(2, 1, &bundle(&[("gfx1100", &code_object(GFX1100))]));
    image[16] ^= 1;
    assert!(outcome(&image).unwrap_err().to_string().contains("hash"));
}

#[test]
fn a_bomb_is_refused_by_its_declared_size() {
    for (flags, size) in [(LZ4, FREE_UNPACKED_BYTES + 1), (ZSTD, 1 << 40), (ZSTD, usize::MAX)] {
        let error = outcome(&fatbin(&[raw_fatbin_entry(PTX, 86, flags, b"never read", size)])).unwrap_err();
        assert!(matches!(error, Error::TooLarge { limit: FREE_UNPACKED_BYTES, .. }), "{error}");
    }
}

#[test]
fn a_bomb_that_understates_its_size_is_stopped_there() {
    // 64 GiB of one byte, as blocks of 128 KiB, with a window that would let the decoder keep it all.
    let block = |last: usize| pack(&[(last | 1 << 1 | 128 << 13, 3), (b' '.into(), 1)]);
    let frame = [pack(&[(0xFD2F_B528, 4), (0, 1), (26 << 3, 1)]), block(0).repeat(1 << 19), block(1)].concat();
    let error = outcome(&fatbin(&[raw_fatbin_entry(PTX, 86, ZSTD, &frame, 1000)])).unwrap_err();
    assert!(error.to_string().contains("more than the 1000 bytes"), "{error}");
}

#[test]
fn counts_and_sizes_have_limits() {
    let many = [b"__CLANG_OFFLOAD_BUNDLE__".into(), pack(&[(MAX_ENTRIES + 1, 8)])].concat();
    let huge = pack(&[(0xBA55_ED50, 4), (1, 2), (16, 2), (usize::MAX, 8)]);
    for image in [many, huge] {
        assert!(matches!(outcome(&image), Err(Error::TooLarge { .. })));
    }
}

#[test]
fn no_codec_lets_a_small_image_claim_gigabytes() {
    let (junk, claim) = (vec![0; 14 << 20], 2 << 30);
    let in_bundle = |method| {
        [b"CCOB".into(), pack(&[(3, 2), (method, 2), (32 + junk.len(), 8), (claim, 8), (0, 8)]), junk.clone()].concat()
    };
    let in_fatbin = |flags| fatbin(&[raw_fatbin_entry(PTX, 86, flags, &junk, claim)]);
    for image in [in_fatbin(LZ4), in_fatbin(ZSTD), in_bundle(0), in_bundle(1)] {
        assert!(matches!(outcome(&image), Err(Error::TooLarge { claimed, .. }) if claimed == claim));
    }
}

#[test]
fn zstd_data_of_any_length_unpacks_but_a_vast_window_is_refused() {
    for padding in [0, (1 << 20) - ptx(86).len(), (2 << 20) + 1] {
        let text = [ptx(86), vec![b' '; padding]].concat();
        assert_eq!(outcome(&fatbin(&[fatbin_entry(PTX, 86, ZSTD, &text)])), Ok(1));
    }
    let frame = [pack(&[(0xFD2F_B528, 4), (0, 1), (26 << 3, 1)]), vec![0; 1 << 20]].concat();
    let error = outcome(&fatbin(&[raw_fatbin_entry(PTX, 86, ZSTD, &frame, 400 << 20)])).unwrap_err();
    assert!(error.to_string().contains("zstd window"), "{error}");
}
