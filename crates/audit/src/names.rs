//! Which soname a library's file has, by the ways that vendors and packagers name them.

/// What tools such as auditwheel add to the copy that they put in a package: `-` or `.`, and 8 digits of a hash.
const HASH_BYTES: usize = 9;

/// The parts of `libcudart.so.12`, for that name and for `libcudart.so.12.9.79` or `libcudart-1a2b3c4d.so.12.9.79`.
pub fn soname(file: &[u8]) -> Option<[&[u8]; 3]> {
    let suffix = (0..file.len()).find(|&at| matches!(&file[at..], b".so" | [b'.', b's', b'o', b'.', ..]))?;
    let (mut stem, version) = (&file[..suffix], file.get(suffix + ".so.".len()..).unwrap_or_default());
    while let Some((rest, [b'-' | b'.', hash @ ..])) = stem.split_last_chunk::<HASH_BYTES>()
        && hash.iter().all(u8::is_ascii_hexdigit)
    {
        stem = rest;
    }
    Some(match version.split(|&byte| byte == b'.').next()? {
        [] => [stem, b".so", b""],
        // The files of NVIDIA's driver end in its release, such as 580.65.06.
        [b'1'..=b'9', b'0'..=b'9', b'0'..=b'9'] => [stem, b".so.", b"1"],
        major => [stem, b".so.", major],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_lead_to_their_sonames() {
        let cases = [
            ("libcuda.so", Some("libcuda.so")),
            ("libcuda.so.580.65.06", Some("libcuda.so.1")),
            ("libcublasLt.so.12.9.1.4", Some("libcublasLt.so.12")),
            ("libcudart-1a2b3c4d.so.12.8.90", Some("libcudart.so.12")),
            ("libcudart.faf08d9a.so.13", Some("libcudart.so.13")),
            ("libnvrtc-builtins.so.13.0", Some("libnvrtc-builtins.so.13")),
            ("libnvrtc.alt.so.13", Some("libnvrtc.alt.so.13")),
            ("libcuda.solver", None),
        ];
        for (file, expected) in cases {
            assert_eq!(soname(file.as_bytes()).map(|parts| parts.concat()), expected.map(Vec::from), "{file}");
        }
    }

    #[test]
    fn a_soname_is_its_own_soname() {
        let pieces = ["lib", ".so", ".", "-", "1a2b3c4d", "12", "580", "\u{e9}"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let file: String = (0..random.usize(..8)).filter_map(|_| random.choice(pieces)).collect();
            if let Some(name) = soname(file.as_bytes()).map(|parts| parts.concat()) {
                assert_eq!(soname(&name).map(|parts| parts.concat()), Some(name), "{file}");
            }
        }
    }
}
