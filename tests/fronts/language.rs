//! What CUDA C means without NVIDIA's NVRTC. `tests/cuda_c` has the device functions.

use cuhip_testkit::*;

use crate::nvrtc_generated::*;
use crate::program::{ALONE, Program, run};

fn kernel(before: &str, body: &str) -> String {
    format!("{before}\nextern \"C\" __global__ void k(unsigned *out) {{ unsigned t = threadIdx.x;\n{body} }}")
}

#[track_caller]
fn results(before: &str, body: &str, options: &[&str], threads: u32) -> Vec<u32> {
    run(&Program::new(&kernel(before, body), &[]).text(options), "k", threads)
}

#[test]
fn threads_advance_independently() {
    let lock = "while (atomicCAS(out + 1, 0, 1)) {} __threadfence(); ++*(volatile unsigned *)out; __threadfence(); \
        atomicExch(out + 1, 0);";
    let sides = "if (t % 2) out[t] = __shfl_xor_sync(~0u, t, 1); else out[t] = 100 + __shfl_xor_sync(~0u, 2 * t, 1);";
    // As images, these take the driver's own way to PTX.
    assert_eq!(run(&kernel("", lock), "k", 64)[..2], [64, 0]);
    let expected = (0..64).map(|t| if t % 2 == 1 { 2 * (t - 1) } else { 101 + t });
    assert_eq!(run(&kernel("", sides), "k", 64), Vec::from_iter(expected));
}

#[test]
fn inline_ptx_has_constraints_registers_and_labels() {
    let before = r#"template <int N> __device__ unsigned sum_to(unsigned n) {
        unsigned sum = N;
        asm volatile("{ .reg .pred %p; .reg .b32 n; mov.b32 n, %1;\n again: mad.lo.u32 %0, n, %2, %0; sub.u32 n, n, 1;"
            "setp.gt.s32 %p, n, 0; @%p bra again; }" : "+r"(sum) : "r"(n), "n"(N));
        return sum;
    }"#;
    let body = r#"unsigned short lane; double wide; __shared__ unsigned near[4]; near[t] = 1000;
        asm("{ .reg .b32 r; mov.u32 r, %laneid; cvt.u16.u32 %0, r; }" : "=h"(lane));
        asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(t + .5f));
        asm volatile("red.add.u32 [%0], %1;" :: "l"(near + t), "r"(sum_to<1>(t) + sum_to<10>(t)) : "memory");
        out[t] = near[t] + 100 * lane + 2 * wide;"#;
    isolated(ALONE, || assert_eq!(results(before, body, &[], 4), [1012, 1125, 1249, 1384]));
}

#[test]
fn what_only_nvrtc_accepts_compiles() {
    let before = "struct Cell { unsigned value; __device__ Cell() : value(9) {} };
        struct __device_builtin__ __builtin_align__(16) Pair { int a, b; };
        __managed__ int base = 30; __device__ int *to_base = &base;
        struct Ring { Ring *next; int value; }; __device__ Ring ring = {&ring, 400};
        __device__ const char table[70000] = {5};";
    let body = "static __shared__ Cell cells[2], other; register int narrowed[] = {t + .5f, 1ll};
        static_assert(!&((Pair *)0)->a, \"\");
        #pragma unroll N
        for (int at = 0; at < N; at++) cells[at].value = other.value = at;
        #pragma unroll
        __syncthreads();
        out[t] = cells[1].value + narrowed[0] + *to_base + alignof(Pair) + ring.next->value + T(table[t]);";
    isolated(ALONE, || assert_eq!(results(before, body, &["-DN=2", "-D", "T=int"], 2), [452, 448]));
}

#[test]
fn an_unset_value_may_be_shuffled_and_a_clamp_saturates() {
    let body = "unsigned first; if (t == 0) first = atomicAdd(out + 3, 1) + 1000;
        first = __shfl_sync(7, first, 0); out[t] = first + max(min(int(t * 200.f - 190), 127), -128);";
    isolated(ALONE, || assert_eq!(results("", &format!("if (t < 3) {{ {body} }}"), &[], 4), [872, 1010, 1127, 1]));
}

#[test]
fn options_decide_how_floats_are_computed() {
    let body = "float x = __uint_as_float(0x3F800001 + t), tiny = __uint_as_float(4 + t);
        out[0] = __float_as_uint(x * x - __uint_as_float(0x3F800002)); out[1] = __float_as_uint(tiny * x);
        out[2] = 0x1p127f / (x * 0x1p127f) > .9f;";
    isolated(ALONE, || {
        let first_thread = |options: &[&str]| results("", &format!("if (t == 0) {{ t = out[3]; {body} }}"), options, 4);
        assert_eq!(first_thread(&[])[..3], [0x2880_0000, 4, 1]);
        assert_eq!(first_thread(&["--fmad=false", "-ftz=true", "-prec-div=false"])[..3], [0, 0, 1]);
        assert_eq!(first_thread(&["--use_fast_math"])[..3], [0x2880_0000, 0, 0]);
    });
}

#[test]
fn headers_are_found_beside_the_program_and_ours_yield() {
    isolated(ALONE, || {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("beside.h"), "#define BESIDE 3").unwrap();
        std::fs::create_dir(folder.path().join("toolkit")).unwrap();
        std::fs::write(folder.path().join("toolkit/cuda_fp16.h"), "#define THEIRS 40").unwrap();
        std::env::set_current_dir(folder.path()).unwrap();
        let before = "#include \"beside.h\"\n#include <cuda_fp16.h>\n#include <cstdint>";
        assert_eq!(results(before, "*out = BESIDE + THEIRS + sizeof(std::uint16_t);", &["-Itoolkit"], 1), [45]);
    });
}

#[test]
fn printf_and_assert_are_the_drivers() {
    let finished = isolated(ALONE, || {
        let source = kernel("", "printf(\"%s %.1f\\n\", \"about\", t + 1.5f); assert(t > 0);");
        let (text, gpu) = (Program::new(&source, &[]).text(&[]), gpu());
        let (function, out) = (gpu.kernel(&text, "k"), gpu.zeros(4));
        gpu.launch(function, 1, 1, params![out]);
        fails!(cuCtxSynchronize(), CUDA_ERROR_ASSERT);
    });
    assert!(finished.stdout.contains("about 1.5\n"), "{}", finished.stdout);
    assert!(finished.stderr.contains("kernel\".cu:3") && finished.stderr.contains("t > 0"), "{}", finished.stderr);
}

#[test]
fn what_cannot_run_is_an_error_with_the_users_line() {
    isolated(ALONE, || {
        for (body, architecture, cause) in [
            ("asm volatile(\"frobnicate.b32;\");", "sm_86", "frobnicate"),
            ("asm volatile(\"wgmma.fence.sync.aligned;\");", "sm_90a", "wgmma"),
            ("asm volatile(\"pmevent %0;\" :: \"n\"(t));", "sm_86", "not a constant"),
            ("*out = __reduce_add_sync(~0u, t);", "sm_75", "redux"),
            ("extern __device__ int missing(); *out = missing();", "sm_86", "not defined"),
        ] {
            let program = Program::new(&kernel("", body), &[]);
            assert_eq!(program.compile(&[&format!("-arch={architecture}")]), NVRTC_ERROR_COMPILATION, "{body}");
            let log = program.log();
            assert!(log.contains("my \"kernel\".cu:3: error: ") && log.contains(cause), "{log}");
        }
    });
}

#[test]
fn launch_bounds_reach_the_driver() {
    isolated(ALONE, || {
        let source = "extern \"C\" __global__ void __launch_bounds__(96, 2) k() {}
            extern \"C\" __global__ void __maxnreg__(72) other() {}";
        let text = Program::new(source, &[]).text(&[]);
        assert!(text.contains(".maxnreg 72"), "{text}");
        assert_eq!(get!(cuFuncGetAttribute(_, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, gpu().kernel(&text, "k"))), 96);
    });
}
