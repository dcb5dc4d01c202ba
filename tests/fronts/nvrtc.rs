//! CUDA C through comgr.

use cuhip_testkit::*;

use crate::nvrtc_generated::*;
use crate::program::{ALONE, Program, fetch, run, terminated};

#[test]
fn options_headers_and_name_expressions_work() {
    let finished = isolated(ALONE, || {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("disk.h"), "#define FROM_DISK 300").unwrap();
        let source = "#include \"lib/named.h\"\n#include <disk.h>
            int unmarked() { return 4000; }
            __device__ int variable;
            namespace n { template <class T> __global__ void k(T *out) { *out = GIVEN + named() + FROM_DISK + unmarked() + __CUDA_ARCH__ * 100; } }";
        let program = Program::new(source, &[("lib/named.h", "__device__ int named() { return 20; }")]);
        let expressions = [c"n::k<int>", c"&variable"];
        for expression in expressions {
            ok!(nvrtcAddNameExpression(program.0, expression.as_ptr()));
        }
        let include = format!("--include-path={}", folder.path().display());
        let text = program.text(&[
            "-DGIVEN=1",
            &include,
            "--gpu-architecture",
            "sm_80",
            "-std=c++14",
            "-default-device",
            "--use_fast_math",
        ]);
        folder.close().unwrap();
        let [kernel, variable] = expressions.map(|expression| {
            let name = get!(nvrtcGetLoweredName(program.0, expression.as_ptr(), _));
            status!(CStr::from_ptr(name)).to_str().unwrap()
        });
        assert_eq!((kernel, variable), ("_ZN1n1kIiEEvPT_", "variable"));
        assert_eq!(run(&text, kernel, 1), [84_321]);
    });
    assert!(finished.stderr.contains("CUDA C is compiled with AMD's comgr"), "{}", finished.stderr);
}

#[test]
fn each_result_is_there_when_nvidia_has_it() {
    isolated(ALONE, || {
        let mut program = Program::new("extern \"C\" __global__ void k(int *out) { *out = 5; }", &[]);
        program.text(&["-arch=compute_86"]);
        assert!(fetch(program.0, nvrtcGetCUBINSize, nvrtcGetCUBIN).is_empty());
        program.text(&["-arch=sm_86"]);
        assert_eq!(run(&terminated(fetch(program.0, nvrtcGetCUBINSize, nvrtcGetCUBIN)), "k", 1), [5]);
        assert!(fetch(program.0, nvrtcGetLTOIRSize, nvrtcGetLTOIR).is_empty());
        assert!(fetch(program.0, nvrtcGetOptiXIRSize, nvrtcGetOptiXIR).is_empty());
        assert_eq!((get!(nvrtcGetPCHHeapSize(_)), get!(nvrtcGetPCHHeapSizeRequired(program.0, _))), (0, 0));
        fails!(nvrtcGetPCHCreateStatus(program.0), NVRTC_ERROR_NO_PCH_CREATE_ATTEMPTED);
        fails!(nvrtcSetPCHHeapSize(1), NVRTC_ERROR_NO_PCH_CREATE_ATTEMPTED);

        extern "C" fn cancel(_: *mut c_void, _: *mut c_void) -> i32 {
            1
        }
        ok!(nvrtcSetFlowCallback(program.0, cancel as _, null_mut()));
        assert_eq!(program.compile(&[]), NVRTC_ERROR_CANCELLED);
        let stale = Program(program.0);
        ok!(nvrtcDestroyProgram(&mut program.0));
        assert_eq!((program.0, stale.compile(&[])), (nvrtcProgram::NULL, NVRTC_ERROR_INVALID_PROGRAM));
    });
}

#[test]
fn the_compiler_describes_itself() {
    isolated(ALONE, || {
        assert_eq!(get!(nvrtcVersion(_, _)), (13, 0));
        let mut architectures = vec![0; get!(nvrtcGetNumSupportedArchs(_)) as usize];
        ok!(nvrtcGetSupportedArchs(architectures.as_mut_ptr()));
        assert!(architectures.is_sorted() && architectures.contains(&86));
        let name = |status| status!(CStr::from_ptr(nvrtcGetErrorString(status)));
        assert_eq!([name(6), name(999)], [c"NVRTC_ERROR_COMPILATION", c"NVRTC_ERROR unknown"]);
    });
}

#[test]
fn cuda_12_has_its_own_file_and_older_names() {
    isolated(ALONE, || {
        type Create = extern "C" fn(*mut nvrtcProgram, *const c_char, *const c_char, i32, usize, usize) -> nvrtcResult;
        let create =
            status!(std::mem::transmute::<*mut c_void, Create>(library_symbol("nvrtc", 12, "nvrtcCreateProgram")));
        let program = get!(create(_, c"".as_ptr(), null(), 0, 0, 0));
        assert!(fetch(program, in_12::nvrtcGetNVVMSize, in_12::nvrtcGetNVVM).is_empty());
        for (soname, function) in [(c"libnvrtc.so.12", c"nvrtcGetNVVM"), (c"libnvrtc.so.13", c"nvrtcGetPTX")] {
            let library = status!(libc::dlopen(soname.as_ptr(), libc::RTLD_NOW));
            assert!(!status!(libc::dlvsym(library, function.as_ptr(), soname.as_ptr())).is_null(), "{soname:?}");
            assert!(status!(libc::dlvsym(library, function.as_ptr(), c"libnvrtc.so.11".as_ptr())).is_null());
        }
    });
}

/// The driver's compiler is its own library, started anew.
#[test]
fn a_compile_takes_the_drivers_compiler() {
    isolated(&[ALONE, &[("CUDA_CACHE_DISABLE", "1")]].concat(), || {
        Program::new("__global__ void k() {}", &[]).text(&[]);
        let own = format!("{}", std::process::id());
        let read = |process: &std::path::Path, name| {
            String::from_utf8_lossy(&std::fs::read(process.join(name)).unwrap_or_default()).into_owned()
        };
        let processes = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        let parent_of = |process: &std::path::Path| {
            read(process, "stat").rsplit(") ").next().and_then(|rest| rest.split(' ').nth(1).map(str::to_owned))
        };
        let is_below = |process: &std::path::PathBuf| {
            std::iter::successors(parent_of(process), |parent| parent_of(&std::path::Path::new("/proc").join(parent)))
                .any(|it| it == own)
        };
        let workers = processes.filter(is_below).filter(|it| read(it, "cmdline").contains("--preload"));
        let workers: Vec<_> = workers.map(|it| read(&it, "maps")).collect();
        assert!(
            workers.len() == 1 && workers[0].contains("libcuda.so") && !workers[0].contains("libnvrtc"),
            "{workers:?}"
        );
    });
}

#[test]
fn mistakes_reach_the_log() {
    isolated(ALONE, || {
        let program = Program::new("\n__global__ void k() { nonsense(); }", &[]);
        assert_eq!(program.compile(&[]), 6);
        assert!(
            program.log().contains("my \"kernel\".cu:2:") && program.log().contains("nonsense"),
            "{}",
            program.log()
        );
        assert_eq!(program.compile(&["-dlto"]), 5);
        assert!(program.log().contains("-dlto"));
        assert_eq!(Program(nvrtcProgram(program.0.0 + 1)).compile(&[]), 4);
    });
}

#[test]
fn the_header_has_warps_of_32_atomics_maths_and_narrow_floats() {
    type Expected = fn(u32) -> u32;
    const CASES: [(&str, Expected); 14] = [
        ("__shfl_xor_sync(~0u, t, 1) + warpSize", |t| (t ^ 1) + 32),
        ("__shfl_sync(~0u, (double)t, 3, 8)", |t| t / 8 * 8 + 3),
        ("__shfl_down_sync(~0u, t, 5)", |t| if t % 32 < 27 { t + 5 } else { t }),
        ("__shfl_up_sync(~0u, t, 2, 16)", |t| if t % 16 >= 2 { t - 2 } else { t }),
        ("__ballot_sync(~0u, t % 40 == 0)", |t| [1, 1 << 8, 1 << 16][t as usize / 32]),
        ("__all_sync(~0u, t < 40) + 2 * __any_sync(~0u, t < 40)", |t| [3, 2, 0][t as usize / 32]),
        ("__reduce_add_sync(~0u, t) + __popc(__match_any_sync(~0u, t / 4))", |t| t / 32 * 1024 + 500),
        ("(__syncthreads(), atomicMax(&cell, (int)t), __syncthreads(), cell) + __syncthreads_count(t & 1)", |_| {
            95 + 48
        }),
        ("lrintf(expf(logf(t + 1.0f)) + 10 * sinf(0)) + (int)sqrt(t * t) + min(t, 3)", |t| 2 * t + 1 + t.min(3)),
        ("__float2int_rn(1e20f * t) + __byte_perm(0x11, 0x22, 0x7740)", |t| if t == 0 { 0x2211 } else { 0x8000_2210 }),
        ("__half_as_ushort(__hadd(__float2half(2048), half(t % 4)))", |t| 0x6800 + [0, 0, 1, 2][t as usize % 4]),
        ("(unsigned)__high2float(__hmul2(make_half2(1, t), __float2half2_rn(2)))", |t| 2 * t),
        ("__bfloat16_as_ushort(nv_bfloat16(256 + t % 4) * nv_bfloat16(1.0f))", |t| {
            0x4380 + [0, 0, 1, 2][t as usize % 4]
        }),
        ("make_uint3(1, 2, 3).z * blockDim.x + gridDim.y + sizeof(float4) + alignof(double2)", |_| 3 * 96 + 33),
    ];
    isolated(ALONE, || {
        let kernel = |(index, (expression, _)): (usize, &(&str, _))| {
            format!(
                "extern \"C\" __global__ void __launch_bounds__(96) k{index}(unsigned *out) {{ unsigned t = threadIdx.x; __shared__ int cell; cell = 0; out[t] = {expression}; }}\n"
            )
        };
        let source = "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n".to_owned()
            + &CASES.iter().enumerate().map(kernel).collect::<String>();
        let text = Program::new(&source, &[]).text(&[]);
        for (index, (expression, expected)) in CASES.iter().enumerate() {
            assert_eq!(run(&text, &format!("k{index}"), 96), Vec::from_iter((0..96).map(expected)), "{expression}");
        }
    });
}

/// Programs save this text, so it must load in every release.
#[test]
fn format_1_loads() {
    let saved = "// cuhip CUDA C, format 1: -std=c++14 -ffp-contract=off\n#line 1 \"saved.cu\"\n#include <cuda_fp16.h>
        extern \"C\" __attribute__((global)) void k(unsigned *out) { __cuhip_sync_block(); *out = __half2float(__float2half(7.0f)) + blockDim.x; }\n";
    assert_eq!(run(saved, "k", 1), [8]);
}

#[test]
fn nvidias_library_makes_ptx_and_precompiled_headers() {
    let library = format!("{}/nvidia/cu13/lib/libnvrtc.so.13", std::env::var("CUHIP_TEST_WHEELS").unwrap());
    isolated(&[("CUHIP_NVRTC", &library)], || {
        ok!(nvrtcSetPCHHeapSize(64 << 20));
        assert_eq!(get!(nvrtcGetPCHHeapSize(_)), 64 << 20);
        let folder = tempfile::tempdir().unwrap();
        let source = "#include \"three.h\"\nextern \"C\" __global__ void k(int *out) { *out = three(); }";
        let program = Program::new(source, &[("three.h", "__device__ int three() { return 3; }")]);
        program.text(&["-arch=sm_86", &format!("--create-pch={}/three.pch", folder.path().display())]);
        ok!(nvrtcGetPCHCreateStatus(program.0));
        let cubin = terminated(fetch(program.0, nvrtcGetCUBINSize, nvrtcGetCUBIN));
        assert!(cubin.contains(".target sm_86"), "{cubin}");
        assert_eq!(run(&cubin, "k", 1), [3]);
    });
}

#[test]
fn a_string_in_latin_1_keeps_its_bytes() {
    isolated(ALONE, || {
        let source = c"extern \"C\" __global__ void k(int *p) { *p = sizeof(\"caf\xe9\") << 8 | (unsigned char)R\"(\xa0)\"[0]; }";
        let program = Program(get!(nvrtcCreateProgram(_, source.as_ptr(), null(), 0, null_mut(), null_mut())));
        assert_eq!(program.compile(&[]), NVRTC_SUCCESS);
        let (image, gpu) = (fetch(program.0, nvrtcGetPTXSize, nvrtcGetPTX), gpu());
        let (module, out) = (get!(cuModuleLoadData(_, image.as_ptr().cast())), gpu.zeros(4));
        gpu.launch(gpu.function(module, "k"), 1, 1, params![out]);
        assert_eq!(gpu.read::<u32>(out, 1), [5 << 8 | 0xA0]);
    });
}
