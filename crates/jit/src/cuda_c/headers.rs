//! Our headers, and the first lines that every program gets.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::Path;

use super::Settings;

macro_rules! files {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("include/", $name)))),*] };
}

/// The header that is read before the program.
pub const PRELUDE: &str = "cuhip/prelude.h";
const BUILT_IN: [(&str, &str); 11] = files!(
    "cuhip/core.h" "cuhip/intrinsics.h" "cuhip/maths.h" "cuhip/memory.h" "cuhip/narrow.h" "cuhip/packed.h"
    "cuhip/standard.h" "cuhip/target.h" "cuhip/textures.h" "cuhip/types.h" "cuhip/warps.h"
);
const TOOLKIT: [(&str, &str); 8] = files!(
    "cooperative_groups.h" "cuComplex.h" "cuda_bf16.h" "cuda_fp16.h" "cuda_pipeline.h" "math_constants.h" "mma.h"
    "assert.h"
);
/// Those that `<nv/target>` has conditions for.
const ARCHITECTURES: [u32; 20] = [35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 103, 110, 120];
/// Lists of names, each with the whole text of those headers.
const SHORT: [(&str, &str); 5] = [
    (
        "cuda.h cuda_runtime.h cuda_runtime_api.h device_launch_parameters.h device_functions.h vector_types.h \
         vector_functions.h builtin_types.h driver_types.h new nv/target crt/host_defines.h",
        "",
    ),
    (
        "stdint.h cstdint stddef.h cstddef stdio.h cstdio stdlib.h cstdlib string.h cstring math.h cmath limits.h climits \
         float.h cfloat stdarg.h cstdarg stdbool.h",
        "#include <cuhip/standard.h>\n",
    ),
    ("cassert", "#include <assert.h>\n"),
    ("cuda_pipeline_primitives.h", "#include <cuda_pipeline.h>\n"),
    (
        "cooperative_groups/reduce.h cooperative_groups/scan.h cooperative_groups/memcpy_async.h",
        "#include <cooperative_groups.h>\n",
    ),
];

/// NVRTC has all of these built in. Without them we declare only the common types.
const RUNTIME_TYPES: &str = "device_types.h driver_types.h library_types.h surface_types.h texture_types.h";

fn is_on_path(settings: &Settings, name: &str) -> bool {
    settings.include_paths.iter().any(|folder| Path::new(folder).join(name).is_file())
}

/// The program's macros come after our declarations, so that names such as `T` do no harm.
fn prelude(settings: &Settings) -> String {
    let number = settings.architecture.trim_end_matches(['a', 'f']);
    let mut text = format!("#undef __CUDA_ARCH__\n#define __CUDA_ARCH__ {number}0\n");
    let _ = writeln!(text, "#define __CUHIP_FTZ {:?}", if settings.arithmetic.flushes { ".ftz" } else { "" });
    let own: u32 = number.parse().unwrap_or_default();
    for sm in ARCHITECTURES {
        let (has, is) = (u8::from(own >= sm), u8::from(own == sm));
        let _ = writeln!(text, "#define NV_PROVIDES_SM_{sm} {has}\n#define NV_IS_EXACTLY_SM_{sm} {is}");
    }
    let flags = [
        ("__CUHIP_HAS_TOOLKIT", RUNTIME_TYPES.split(' ').all(|name| is_on_path(settings, name))),
        ("__CUHIP_FAST_MATH", settings.has_fast_maths),
        ("__CUDACC_RDC__", settings.is_relocatable),
        ("__CUDACC_RTC_INT128__", settings.has_int128),
        ("__NV_BUILTIN_MOVE_FORWARD", settings.has_move_and_forward),
        ("__NV_BUILTIN_INITIALIZER_LIST", settings.has_initializer_list),
    ];
    text.extend(flags.iter().filter(|flag| flag.1).map(|(name, _)| format!("#define {name} 1\n")));
    text += "#include <cuhip/core.h>\n";
    if !settings.has_int128 {
        text += "#undef __SIZEOF_INT128__\n";
    }
    for (name, value) in &settings.macros {
        let _ = match value {
            Some(value) => writeln!(text, "#define {name} {}\n", value.lines().next().unwrap_or_default()),
            None => writeln!(text, "#undef {name}"),
        };
    }
    text += include_str!("include/assert.h");
    if settings.is_device_by_default {
        text += "#pragma clang force_cuda_host_device begin\n";
    }
    text
}

/// Ours yield to any of the same name that the program has, by name or on its include path.
pub fn all<'a>(settings: &Settings, given: &'a [(String, &'a [u8])]) -> Vec<(Cow<'a, str>, Cow<'a, [u8]>)> {
    let is_given = |name: &str| given.iter().any(|header| header.0 == name) || is_on_path(settings, name);
    let short = SHORT.into_iter().flat_map(|(names, text)| names.split(' ').map(move |name| (name, text)));
    let ours = TOOLKIT.into_iter().chain(short).filter(|(name, _)| !is_given(name)).chain(BUILT_IN);
    ours.map(|(name, text)| (name.into(), text.as_bytes().into()))
        .chain([(PRELUDE.into(), prelude(settings).into_bytes().into())])
        .chain(given.iter().map(|(name, text)| (Cow::from(&**name), Cow::from(*text))))
        .collect()
}
