//! Calls, variables and text.

use cuhip_testkit::*;

use crate::{PREAMBLE, module, run};

#[test]
fn recursion_and_indirect_calls_work() {
    let functions = "
.func (.reg .b32 result) sum(.reg .b32 n) {
    .reg .pred p; .reg .b32 less, rest;
    mov.u32 result, 0; setp.eq.u32 p, n, 0; @p ret;
    sub.u32 less, n, 1; call (rest), sum, (less); mul.lo.u32 rest, rest, 3; xor.b32 result, rest, n; ret;
}
.func (.reg .b32 result) twice(.reg .b32 n) { add.u32 result, n, n; ret; }
.global .u64 table[2] = {sum, twice};";
    let body = "and.b32 r0, t, 1; mov.u64 q0, table; mad.wide.u32 q0, r0, 8, q0; ld.global.u64 q0, [q0];
        shape: .callprototype (.reg .b32 _) _ (.reg .b32 _); call (r1), q0, (t), shape; st.global.u32 [slot], r1;";
    let expected = (0..12).map(|t| if t % 2 == 1 { 2 * t } else { (1..=t).fold(0, |rest, n| (rest * 3) ^ n) });
    assert_eq!(run(&gpu(), &module(functions, body), 12), Vec::from_iter(expected));
}

#[test]
fn text_as_people_save_it_gives_the_same_result() {
    let plain = module(
        "// Größe ✓\n.const .u32 seven = 7;",
        "ld.const.u32 r0, [seven]; /* 五 */ add.u32 r0, r0, t; st.global.u32 [slot], r0;",
    ) + "\n";
    let gpu = gpu();
    for text in [
        plain.replace('\n', "\r\n"),
        format!("\u{feff}{plain}"),
        plain.replace(' ', "\t"),
        plain.trim_end().into(),
        plain,
    ] {
        assert_eq!(run(&gpu, &text, 2), [7, 8]);
    }
}

#[test]
fn a_kernel_that_we_lack_fails_only_its_own_lookup() {
    let finished = isolated(&[], || {
        let other = ".visible .entry newer() {\n    wgmma.fence.sync.aligned;\n}";
        let text = module(other, "st.global.u32 [slot], 1;")
            .replace(PREAMBLE, ".version 8.0\n.target sm_90a\n.address_size 64\n");
        let gpu = gpu();
        fails!(
            cuModuleGetFunction(&mut CUfunction::default(), gpu.module(&text), c"newer".as_ptr()),
            CUDA_ERROR_NOT_SUPPORTED
        );
        assert_eq!(run(&gpu, &text, 1), [1]);
    });
    let cause = ":5:5: error: in `newer`: `wgmma.fence.sync.aligned` is not supported: it needs a GPU newer than sm_86; build for sm_86";
    assert!(finished.stderr.contains(cause), "{}", finished.stderr);
}

/// Left to itself, LLVM 19 drops the masks.
#[test]
fn two_reads_of_the_clock_are_in_order() {
    let body = "mov.u64 q0, %clock64; mov.u64 q1, %clock64; setp.le.s64 p0, q0, q1; @!p0 ret;
        mov.u32 r0, %clock; or.b32 r0, r0, 1; min.u32 r0, r0, 1; st.global.u32 [slot], r0;";
    assert_eq!(run(&gpu(), &module("", body), 1), [1]);
}

#[test]
fn a_variadic_function_reads_its_callers_arguments() {
    let sum = |wait: &str| {
        format!(
            ".func (.reg .b32 total) sum(.reg .b32 count, .param .align 8 .b8 rest[]) {{
            .reg .b64 next; .reg .b32 left, item; .reg .pred done;
            mov.u64 next, rest; mov.u32 left, count; mov.u32 total, 0;
            more: setp.eq.u32 done, left, 0; @done ret; {wait}
            ld.local.u32 item, [next]; add.u32 total, total, item; add.u64 next, next, 4; sub.u32 left, left, 1; bra more; }}"
        )
    };
    let body = ".param .align 8 .b8 three[12]; st.param.b32 [three], t; st.param.b32 [three+4], 100; st.param.b32 [three+8], 1000;
        and.b32 r0, t, 3; call (r1), sum, (r0, three); call (r2), sum, (0); add.u32 r1, r1, r2; st.global.u32 [slot], r1;";
    let expected = Vec::from_iter((0..40).map(|t| [0, t, t + 100, t + 1100][t as usize % 4]));
    for wait in ["", "activemask.b32 item; bar.warp.sync item;"] {
        assert_eq!(run(&gpu(), &module(&sum(wait), body), 40), expected);
    }
}

#[test]
fn an_unsigned_product_of_small_negative_words_is_unsigned() {
    let body = "sub.u32 r0, t, 40; cvt.s32.s16 r0, r0; cvt.s32.s8 r1, t; mul.wide.u32 q0, r0, r1; mov.b64 {r2, r3}, q0;
        mad24.hi.s32 r3, 0xd29757, r0, r3; add.u32 r2, r2, r3; st.global.u32 [slot], r2;";
    let expected = (0..64).map(|t: i32| {
        let product = u64::from((t - 40) as u32) * t as u64;
        let high = ((0xd2_9757 - (1_i64 << 24)) * i64::from(t - 40)) >> 16;
        (product as u32).wrapping_add((product >> 32) as u32).wrapping_add(high as u32)
    });
    assert_eq!(run(&gpu(), &module("", body), 64), Vec::from_iter(expected));
}

#[test]
fn a_wide_product_of_24_bit_factors_ignores_their_upper_bits() {
    let factors = |t: u32| [0x9e37_79b9_u32, 0x85eb_ca6b].map(|odd| t.wrapping_mul(odd));
    let high_word = |product: i64, t: u32| ((product + i64::from(t)) >> 32) as u32;
    let run_with = |narrow: &str, ty: &str| {
        let body = format!(
            "mul.lo.u32 r0, t, 0x9e3779b9; mul.lo.u32 r1, t, 0x85ebca6b; {narrow} cvt.u64.u32 q0, t;
            mad.wide.{ty} q0, r0, r1, q0; mov.b64 {{r2, r3}}, q0; st.global.u32 [slot], r3;"
        );
        run(&gpu(), &module("", &body), 64)
    };
    let expected =
        |narrow: fn(u32) -> i64| Vec::from_iter((0..64).map(|t| high_word(factors(t).map(narrow).iter().product(), t)));
    assert_eq!(
        run_with("and.b32 r0, r0, 0xffffff; and.b32 r1, r1, 0xffffff;", "u32"),
        expected(|x| (x & 0xff_ffff).into())
    );
    assert_eq!(
        run_with("bfe.s32 r0, r0, 0, 24; bfe.s32 r1, r1, 0, 24;", "s32"),
        expected(|x| ((x << 8) as i32 >> 8).into())
    );
}

/// Cooperative groups keep their barriers there.
#[test]
fn reserved_shared_memory_is_apart_from_the_kernels_own() {
    let body = "mov.u32 r0, %reserved_smem_offset_1; mad.lo.u32 r0, t, 4, r0; mov.u32 r1, own; mad.lo.u32 r1, t, 4, r1;
        st.shared.u32 [r0], t; st.shared.u32 [r1], 1000; bar.sync 0;
        ld.volatile.shared.u32 r2, [r0]; ld.volatile.shared.u32 r3, [r1]; add.u32 r2, r2, r3; st.global.u32 [slot], r2;";
    assert_eq!(run(&gpu(), &module(".shared .align 4 .b8 own[288];", body), 72), Vec::from_iter(1000..1072));
}

#[test]
fn indirect_branches_and_calls_take_ranges_and_arrays() {
    let functions = "
.func (.param .b32 r) f0(.param .b32 n)
.func (.param .b32 r) f1(.param .b32 n) { st.param.b32 [r], 10; }
.func (.param .b32 r) f0(.param .b32 n) { st.param.b32 [r], 20; }
.func (.reg .b32 a, .reg .b32 b) pair() { mov.u32 a, 1; mov.u32 b, 2; }
.const .u64 table[2] = {f0, f1};";
    let body = "and.b32 r0, t, 1; ld.const.u64 q0, table[r0]; .global .u64 own[2] = {f1, f0};
        call (r1), q0, (t), table; call (r2), q0, (t), own; list: .calltargets f<2>; call (_), q0, (t), list;
        call (_, r3), pair; add.u32 r1, r1, r2; add.u32 r1, r1, r3;
        ways: .branchtargets way<2>, last; brx.idx t, ways;
        way0: add.u32 r1, r1, 100; way1: add.u32 r1, r1, 100; last: st.global.u32 [slot], r1;";
    assert_eq!(run(&gpu(), &module(functions, body), 3), [242, 122, 42]);
}

#[test]
fn the_earliest_ptx_runs_by_its_own_rules() {
    let text = ".version 1.3\n.target sm_13\n.reg .u32 %rv<2>; .local .u32 spill[2];
        .entry k { .reg .u16 h; .reg .u64 q, w; .reg .f32 f; .reg .f64 d; .param .u64 out;
        mov.u16 h, %tid.x; mul.wide.u16 %rv1, h, 4; st.local.u32 [spill+4], %rv1; ld.local.u32 %rv0, [spill+4];
        cvt.u64.u32 w, %rv0; ld.param.u64 q, [out]; add.u64 q, q, w; cvt.rn.f64.u32 d, %rv0; mad.f64 d, d, d, 0.0;
        sqrt.f64 d, d; cvt.rn.f32.f64 f, d; div.f32 f, f, 2.0; add.f32 f, f, 0f00000001; st.global.f32 [q], f; exit; }";
    assert_eq!(run(&gpu(), text, 3), [0.0, 2.0, 4.0].map(f32::to_bits));
}

/// Each of these has aborted AMD's compiler, or been folded wrongly.
#[test]
fn values_that_all_threads_share_convert() {
    let body = "mov.u32 r0, %ntid.x; cvt.rn.f32.u32 r0, r0; mul.f32 r0, r0, 1.3; cvt.rni.s32.f32 r1, r0;
        .reg .b16 h; cvt.rn.f16.f32 h, r0; cvt.rzi.s32.f16 r2, h; mov.f32 r3, 0f7f800000; bra next;
        next: cvt.rzi.u16.f32 r3, r3; mad.lo.u32 r1, r1, 10, r2; mad.lo.u32 r1, r3, 100, r1; st.global.u32 [slot], r1;";
    assert_eq!(run(&gpu(), &module("", body), 2), [6_553_532; 2]);
}

/// The exact result is half a subnormal's step below the least normal number, which an H200 flushes.
#[test]
fn a_flushed_result_does_not_round_up_to_the_least_normal_number() {
    let (gpu, least) = (gpu(), f32::MIN_POSITIVE.to_bits());
    let operations = [
        "mul.ftz.f32 r1, r0, 0f1e800000",
        "mul.rp.ftz.f32 r1, r0, 0f1e800000",
        "fma.rn.ftz.f32 r1, r0, 0f1e800000, 0.0",
        "div.rn.ftz.f32 r1, r0, 0f60800000",
        "div.rp.ftz.f32 r1, r0, 0f60800000",
        "cvt.f64.f32 q0, r0; mul.f64 q0, q0, 0d3bd0000000000000; cvt.rn.ftz.f32.f64 r1, q0",
    ];
    for operation in operations {
        // The second takes the kernel out of flushing mode.
        for (operand, other) in [("t", ""), ("t", "add.f32 r2, r0, r0;"), ("0", "")] {
            let body = format!("add.u32 r0, {operand}, 0x217fffff; {other} {operation}; st.global.u32 [slot], r1;");
            let expected = [0, if operand == "t" { least } else { 0 }];
            assert_eq!(run(&gpu, &module("", &body), 2), expected, "{body}");
        }
    }
}

/// The library stands in for `libcudadevrt.a`, whose functions call into NVIDIA's driver.
#[test]
fn the_device_runtimes_grid_barrier_links_and_runs() {
    let (handle, barrier) = (
        ".func (.param .b64 r) cudaCGGetIntrinsicHandle(.param .b32 scope)",
        ".func (.param .b32 r) cudaCGSynchronize(.param .b64 handle, .param .b32 flags)",
    );
    let body = "{ call __cuda_syscall_inside; }";
    let library =
        format!("{PREAMBLE}.extern .func __cuda_syscall_inside(); .visible {handle} {body} .visible {barrier} {body}");
    let wait = "call (_), cudaCGSynchronize, (q0, 0);";
    let program = module(
        &format!(".extern {handle}; .extern {barrier};"),
        &format!(
            "call (q0), cudaCGGetIntrinsicHandle, (1); red.global.add.u32 [base], 1; {wait}
            ld.global.u32 r0, [base]; {wait} red.global.add.u32 [base], r0;"
        ),
    );
    let gpu = gpu();
    let (link, out) = (get!(cuLinkCreate_v2(0, null_mut(), null_mut(), _)), gpu.zeros(4));
    for mut text in [program, library] {
        let (start, size) = (text.as_mut_ptr().cast(), text.len());
        ok!(cuLinkAddData_v2(link, CU_JIT_INPUT_PTX, start, size, null(), 0, null_mut(), null_mut()));
    }
    let image: *mut c_void = get!(cuLinkComplete(link, _, &mut 0));
    let kernel = gpu.function(get!(cuModuleLoadData(_, image)), "k");
    ok!(cuLaunchCooperativeKernel(kernel, 3, 1, 1, 40, 1, 1, 0, CUstream::NULL, params![out].as_ptr().cast_mut()));
    assert_eq!(gpu.read::<u32>(out, 1), [120 + 120 * 120]);
    ok!(cuLinkDestroy(link));
}
