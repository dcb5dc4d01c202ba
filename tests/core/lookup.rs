//! `cuGetProcAddress`.

use cuhip_testkit::*;

fn find(name: &str, version: i32, flags: u32) -> (*mut c_void, CUdriverProcAddressQueryResult) {
    let name = CString::new(name).unwrap();
    get!(cuGetProcAddress_v2(name.as_ptr(), _, version, flags.into(), _))
}

/// Each line was recorded from NVIDIA's driver: a name, a stream flag, and each version at which the answer changes.
#[test]
fn every_version_and_flag_gives_nvidias_variant() {
    let mut wrong = Vec::new();
    for line in include_str!("variants.txt").lines().filter(|line| !line.starts_with('#')) {
        let words: Vec<_> = line.split(' ').collect();
        let changes: Vec<_> = words[2..].iter().map(|change| change.split_once('=').unwrap()).collect();
        for version in (11000..=11080).step_by(10).chain((12000..=12090).step_by(10)).chain([13000]) {
            let current = changes.iter().rfind(|(since, _)| since.parse::<i32>().unwrap() <= version);
            let expected = current.map_or(null_mut(), |(_, suffix)| symbol(&format!("{}{suffix}", words[0])));
            if find(words[0], version, words[1].parse().unwrap()).0 != expected {
                wrong.push(format!("{line} at {version}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn an_unknown_name_is_an_error_only_in_the_old_form() {
    assert_eq!(find("cuNothing", 13000, 0), (null_mut(), CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND));
    assert_eq!(find("cuLibraryLoadData", 11080, 0), (null_mut(), CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT));
    fails!(cuGetProcAddress(c"cuNothing".as_ptr(), &mut null_mut(), 13000, 0), CUDA_ERROR_NOT_FOUND);
    assert_eq!(get!(cuGetProcAddress(c"cuInit".as_ptr(), _, 11030, 0)), symbol("cuInit"));
}
