//! CUDA C through comgr.

use cuhip_testkit::*;

use crate::call;
use crate::program::{ALONE, Program, run};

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
            assert_eq!(
                call!(c"libnvrtc.so", c"nvrtcAddNameExpression"(program.0 => usize, expression.as_ptr() => *const c_char)),
                0
            );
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
            let mut name = null();
            call!(c"libnvrtc.so", c"nvrtcGetLoweredName"(program.0 => usize, expression.as_ptr() => *const c_char, &mut name => *mut *const c_char));
            status!(CStr::from_ptr(name)).to_str().unwrap()
        });
        assert_eq!((kernel, variable), ("_ZN1n1kIiEEvPT_", "variable"));
        assert_eq!(run(&text, kernel, 1), [84_321]);
    });
    assert!(finished.stderr.contains("CUDA C is compiled with AMD's comgr"), "{}", finished.stderr);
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
        assert_eq!(Program(program.0 + 1).compile(&[]), 4);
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
