//! Every reader of kernel images. Start it on a folder of real images.
#![no_main]

use cuhip_image::{Code, Preference, Target, amd};

libfuzzer_sys::fuzz_target!(|image: &[u8]| {
    if let Ok(length) = cuhip_image::extent(&image) {
        assert!(length <= image.len(), "the image ends outside its memory");
    }
    let _ = cuhip_image::wrapped_address(&image);
    for part in cuhip_image::split(image).unwrap_or_default() {
        let _ = (cuhip_image::amd_targets(part), cuhip_image::nvidia_kernel_names(part));
    }
    for (gpu, preference) in [("gfx1100", Preference::Native), ("gfx942:sramecc+:xnack-", Preference::Spirv)] {
        let target: Target = gpu.parse().unwrap();
        for code in cuhip_image::select(image, &target, preference).unwrap_or_default().parts {
            let Code::Executable(bytes) = code else { continue };
            for variable in amd::CodeObject::parse(&bytes).expect("a selected object is sound").variables {
                assert!(variable.in_file.is_none_or(|range| range.end <= bytes.len()), "a variable lies outside");
            }
        }
    }
});
