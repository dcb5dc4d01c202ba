//! Sound images: which code is picked, and what is said when none fits.

use std::borrow::Cow;

use cuhip_image::amd::{CodeObject, Parameter};
use cuhip_image::{Code, Error, Format, Preference, amd_targets, identify, nvidia_kernel_names, select, split};

use crate::build::*;

fn parts<'a>(image: &'a [u8], target: &str) -> Result<Vec<Code<'a>>, Error> {
    select(image, &target.parse().unwrap(), Preference::Native).map(|selection| selection.parts)
}

fn ptx_part(sm: usize) -> Code<'static> {
    Code::Ptx(ptx(sm).into())
}

fn executable(bytes: &[u8]) -> Code<'_> {
    Code::Executable(bytes.into())
}

fn assert_says(error: Error, words: &[&str]) {
    assert!(error.is_missing_code() && words.iter().all(|word| error.to_string().contains(word)), "{error}");
}

#[test]
fn text_is_ptx_or_source_only_when_it_plainly_is() {
    for (text, format) in [
        ("\u{feff}/* a */ // b\r\n\t.version 8.0", Ok(Format::Ptx)),
        ("// __global__ void k() {}\n.version 8.0", Ok(Format::Ptx)),
        ("#include <a.h>\nextern \"C\" __global__ void k(int *p) { *p = 1; }", Ok(Format::Source)),
        ("A __global__ function is a kernel (see the guide).", Err(Error::Unrecognised)),
        ("int main() { return 0; }", Err(Error::Unrecognised)),
        ("/* .version 8.0", Err(Error::Unrecognised)),
        ("", Err(Error::Unrecognised)),
    ] {
        assert_eq!(identify(text.as_bytes()), format, "{text}");
    }
}

#[test]
fn a_fatbin_gives_its_ptx_however_it_is_packed() {
    for flags in [0, LZ4, ZSTD] {
        let image = fatbin(&[fatbin_entry(SASS, 86, 0, &cubin(86, None)), fatbin_entry(PTX, 75, flags, &ptx(75))]);
        assert_eq!(parts(&image, "gfx1100").unwrap(), [ptx_part(75)]);
    }
}

#[test]
fn the_best_ptx_is_the_newest_that_sm_86_includes_or_else_the_oldest() {
    let cases: [(&[(usize, u64)], usize); 3] = [
        (&[(52, 0), (90, 0), (80, 0), (75, 0)], 80),
        (&[(120, 0), (89, 0), (90, 0)], 89),
        (&[(90, SPECIFIC), (100, 0)], 100),
    ];
    for (targets, best) in cases {
        let entries: Vec<_> = targets.iter().map(|&(sm, flags)| fatbin_entry(PTX, sm, flags, &ptx(sm))).collect();
        assert_eq!(parts(&fatbin(&entries), "gfx942").unwrap(), [ptx_part(best)]);
    }
}

#[test]
fn a_cubin_gives_the_ptx_that_it_carries() {
    let bare = cubin(86, Some(&ptx(86)));
    let packed = fatbin(&[fatbin_entry(SASS, 86, ZSTD, &bare)]);
    for image in [bare, packed] {
        assert_eq!(parts(&image, "gfx1100").unwrap(), [ptx_part(86)]);
    }
}

#[test]
fn machine_code_alone_names_its_architectures_and_the_cure() {
    let image = fatbin(&[80, 90].map(|sm| fatbin_entry(SASS, sm, 0, &cubin(sm, None))));
    assert_says(parts(&image, "gfx1100").unwrap_err(), &["sm_80, sm_90", "PTX", "code=compute_86"]);
    assert_says(parts(&cubin(120, None), "gfx1100").unwrap_err(), &["sm_120"]);
    assert_eq!(nvidia_kernel_names(&image).unwrap(), ["scale"]);
}

#[test]
fn a_plain_bundle_lends_its_entry_without_a_copy() {
    let (rdna, cdna) = (code_object(GFX1100), code_object(GFX942));
    let image = bundle(&[("gfx1100", &rdna), ("gfx942", &cdna)]);
    let picked = parts(&image, "gfx942:sramecc+:xnack-").unwrap();
    let [Code::Executable(Cow::Borrowed(bytes))] = picked[..] else { panic!("{picked:?}") };
    assert!(bytes == cdna && image.as_ptr_range().contains(&bytes.as_ptr()));
    assert_says(parts(&image, "gfx90a").unwrap_err(), &["gfx1100, gfx942", "--offload-arch=gfx90a"]);
}

#[test]
fn every_version_and_method_of_compressed_bundle_unpacks() {
    let object = code_object(GFX1100);
    for (version, method) in (1..=3).flat_map(|version| [(version, 0), (version, 1)]) {
        let image = compressed_bundle(version, method, &bundle(&[("gfx1100", &object)]));
        assert_eq!(parts(&image, "gfx1100").unwrap(), [executable(&object)], "version {version}, method {method}");
        assert_eq!(amd_targets(&image).unwrap(), ["gfx1100".parse().unwrap()]);
    }
}

#[test]
fn features_must_agree_and_an_exact_match_wins() {
    let [any, off, on] = [0, XNACK_OFF, XNACK_ON].map(|xnack| code_object(GFX942 | xnack));
    let image = bundle(&[("gfx942", &any), ("gfx942:xnack+", &on), ("gfx942:sramecc-:xnack-", &off)]);
    for (device, best) in [("sramecc+:xnack+", &on), ("sramecc+:xnack-", &any), ("sramecc-:xnack-", &off)] {
        assert_eq!(parts(&image, &format!("gfx942:{device}")).unwrap(), [executable(best)], "{device}");
    }
    assert_says(parts(&on, "gfx942:xnack-").unwrap_err(), &["gfx942:xnack+", "gfx942:xnack-"]);
}

#[test]
fn generic_code_serves_its_family_when_nothing_exact_does() {
    let (generic, exact) = (code_object(GFX11_GENERIC), code_object(GFX1100));
    let image = bundle(&[("gfx11-generic", &generic), ("gfx1100", &exact)]);
    assert_eq!(parts(&image, "gfx1100").unwrap(), [executable(&exact)]);
    assert_eq!(parts(&image, "gfx1151").unwrap(), [executable(&generic)]);
    assert_says(parts(&image, "gfx1201").unwrap_err(), &["gfx11-generic"]);
}

#[test]
fn an_entry_is_judged_by_its_code_and_not_only_its_id() {
    assert_says(parts(&bundle(&[("gfx1100", &code_object(GFX942))]), "gfx1100").unwrap_err(), &["gfx942"]);
}

#[test]
fn a_processor_number_that_we_lack_is_read_from_the_metadata() {
    assert_eq!(amd_targets(&code_object(0xEE)).unwrap(), ["gfx1399".parse().unwrap()]);
}

#[test]
fn spirv_is_taken_when_nothing_fits_or_on_request() {
    let object = code_object(GFX1100);
    let image = bundle(&[("amdgcnspirv", &spirv()), ("gfx1100", &object)]);
    let portable = [Code::Spirv(spirv().into())];
    assert_eq!(parts(&image, "gfx1100").unwrap(), [executable(&object)]);
    assert_eq!(parts(&image, "gfx942").unwrap(), portable);
    assert_eq!(select(&image, &"gfx1100".parse().unwrap(), Preference::Spirv).unwrap().parts, portable);
}

#[test]
fn a_host_file_gives_a_part_for_each_source_that_has_code() {
    let with_ptx = |sm| fatbin(&[fatbin_entry(PTX, sm, LZ4, &ptx(sm))]);
    let images = [with_ptx(75), fatbin(&[fatbin_entry(SASS, 90, 0, &cubin(90, None))]), with_ptx(80)];
    let library = host_library(".nv_fatbin", &images);
    for file in [archive(&[b"odd".into(), library.clone()]), library] {
        assert_eq!(split(&file).unwrap(), images);
        let selection = select(&file, &"gfx1100".parse().unwrap(), Preference::Native).unwrap();
        assert_eq!(selection.parts, [ptx_part(75), ptx_part(80)]);
        assert_eq!(selection.skipped, [Error::NoPtx { found: vec!["sm_90".into()] }]);
    }
    assert_eq!(parts(&host_library(".text", &[]), "gfx1100"), Err(Error::NoKernels));
}

#[test]
fn a_bundle_of_parts_gives_them_all() {
    let object = code_object(GFX1100);
    let image = cuhip_image::bundle::of_parts(&[&ptx(86), &object]);
    assert_eq!(parts(&image, "gfx1100").unwrap(), [ptx_part(86), executable(&object)]);
}

#[test]
fn a_code_object_lists_its_kernels_and_variables() {
    let bytes = code_object(GFX1100);
    let CodeObject { kernels, variables } = CodeObject::parse(&bytes).unwrap();
    let ([kernel], [table]) = (&kernels[..], &variables[..]) else { panic!("{kernels:?} {variables:?}") };
    assert_eq!(
        (&*kernel.name, kernel.vector_registers, kernel.shared_bytes, kernel.max_threads),
        ("scale", 6, 128, 256)
    );
    assert!(kernel.parameters().eq([Parameter { offset: 0, size: 4 }, Parameter { offset: 8, size: 8 }]));
    assert_eq!((&*table.name, table.is_constant), ("table", true));
    assert_eq!(bytes[table.in_file.clone().unwrap()], [1, 2, 3, 4]);
}
