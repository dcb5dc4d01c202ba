//! Kernels that would hang or go wrong if a wave's lanes ran in lockstep, and those that need not pay for turns.

use cuhip_testkit::*;

use crate::{lowered, module, run};

#[test]
fn a_barrier_waits_for_threads_that_store_and_leave() {
    let start = ".shared .u32 box[32]; and.b32 r0, t, 15; mov.u32 r1, box; mad.lo.u32 r1, r0, 4, r1;";
    let take = "barrier.sync 0; ld.shared.u32 r0, [r1]; st.global.u32 [slot], r0;";
    let give = ".func give(.reg .b32 at, .reg .b32 value) { st.shared.u32 [at], value; exit; }";
    let gpu = gpu();
    for first in [16, 32] {
        let threads = first + 16;
        for (declarations, body) in [
            ("", format!("@p0 bra give; {take} ret; give: st.shared.u32 [r1], t;")),
            ("", format!("@!p0 bra take; atom.shared.exch.b32 r0, [r1], t; exit; take: {take}")),
            (give, format!("@p0 call give, (r1, t); {take}")),
        ] {
            let text = module(declarations, &format!("{start} setp.ge.u32 p0, t, {first}; {body}"));
            assert_eq!(run(&gpu, &text, threads)[..16], Vec::from_iter(first..threads), "{body}");
        }
    }
}

#[test]
fn a_barrier_in_a_function_pairs_with_one_in_its_caller() {
    let function = ".shared .u32 box[64]; .func early(.reg .b32 t, .reg .b64 slot) { .reg .pred p; .reg .b32 r;
        setp.ne.u32 p, t, 0; @p ret; barrier.sync 0; ld.shared.u32 r, [box+4]; st.global.u32 [slot], r; exit; }";
    let body =
        "call early, (t, slot); mov.u32 r1, box; mad.lo.u32 r1, t, 4, r1; st.shared.u32 [r1], 9; barrier.sync 0;";
    assert_eq!(run(&gpu(), &module(function, body), 40)[0], 9);
}

#[test]
fn a_barrier_for_all_does_not_wait_for_warps_that_have_exited() {
    let body = "setp.ge.u32 p0, t, 64; @p0 ret; setp.ge.u32 p1, t, 32; @p1 bar.arrive 1, 64; @!p1 bar.sync 1, 64;
        bar.sync 0; bar.sync 1; bar.red.popc.u32 r0, 2, p1; st.global.u32 [slot], r0;";
    assert_eq!(run(&gpu(), &module("", body), 128)[..64], [32; 64]);
}

#[test]
fn warp_operations_meet_across_consecutive_branches() {
    let swap = "shfl.sync.bfly.b32 r2, r1, 1, 31, -1;";
    let function = format!(
        ".func (.reg .b32 r2) swap(.reg .b32 acts, .reg .b32 r1, .reg .b32 old) {{
        .reg .pred p; mov.u32 r2, old; setp.eq.u32 p, acts, 1; @p {swap} ret; }}"
    );
    let (start, next) = ("and.b32 r0, t, 1; setp.eq.u32 p0, r0, 1; add.u32 r1, t, 100;", "add.u32 r1, t, 200;");
    let gpu = gpu();
    for body in [
        format!("@p0 {swap} {next} @!p0 {swap}"),
        format!("@!p0 bra a; {swap} a: {next} setp.ne.u32 p1, r0, 0; @p1 bra b; {swap} b:"),
        format!("@p0 {swap} @p0 st.global.u32 [slot], r2; @p0 ret; {next} {swap}"),
        format!(
            "mov.u32 r3, 1; again: setp.eq.u32 p1, r0, r3; @p1 {swap} {next} sub.u32 r3, r3, 1; setp.eq.u32 p1, r3, 0; @p1 bra again;"
        ),
        format!("call (r2), swap, (r0, r1, r1); {next} xor.b32 r0, r0, 1; call (r2), swap, (r0, r1, r2);"),
    ] {
        let expected = Vec::from_iter((0..64).map(|thread| (thread ^ 1) + if thread & 1 == 1 { 200 } else { 100 }));
        let text = module(&function, &format!("{start} {body} st.global.u32 [slot], r2;"));
        assert_eq!(run(&gpu, &text, 64), expected, "{body}");
    }
}

#[test]
fn a_lock_in_one_bit_of_a_word_admits_one_thread_at_a_time() {
    let swap = "or.b32 r2, r1, 1; atom.acquire.gpu.global.cas.b32 r0, [lock], r1, r2; setp.ne.b32 p0, r0, r1;";
    let gpu = gpu();
    for take in [
        format!("take: and.b32 r1, r0, -2; {swap} @p0 bra take;"),
        format!("take: mov.b32 r1, r0; {swap} and.b32 r3, r0, 1; setp.ne.or.b32 p0, r3, 0, p0; @p0 bra take;"),
        format!(
            "take: mov.u32 r3, 0; retry: mov.b32 r1, r0; {swap} @p0 bra retry; and.b32 r3, r0, 1; setp.ne.b32 p1, r3, 0; @p1 bra take;"
        ),
    ] {
        let body = format!(
            "mov.b32 r0, 0; {take} ld.global.u32 r1, [counter]; st.global.u32 [slot], r1; add.u32 r1, r1, 1;
            st.global.u32 [counter], r1; red.release.gpu.global.and.b32 [lock], -2;"
        );
        let mut turns = run(&gpu, &module(".global .u32 lock = 256; .global .u32 counter;", &body), 40);
        turns.sort_unstable();
        assert_eq!(turns, Vec::from_iter(0..40), "{take}");
    }
}

#[test]
fn a_loop_that_polls_with_a_plain_load_ends() {
    let gpu = gpu();
    for pause in ["membar.gl;", ""].into_iter().filter(|pause| is_mock() || !pause.is_empty()) {
        let body = format!(
            "setp.eq.u32 p0, t, 69; mov.u32 r0, 0; @p0 bra go;
            wait: {pause} ld.global.u32 r0, [slot+4]; setp.eq.u32 p0, r0, 0; @p0 bra wait;
            go: add.u32 r0, r0, 1; st.volatile.global.u32 [slot], r0;"
        );
        assert_eq!(run(&gpu, &module("", &body), 70), Vec::from_iter((1..=70).rev()));
    }
}

/// Each level keeps a register and a local word, takes a lock, and goes deeper through a pointer.
const DESCEND: &str = ".global .u32 lock; .global .u32 counter;
.func (.param .b32 sum) descend(.param .b32 depth, .param .b64 self) {
    .local .u32 kept[2]; .reg .b32 d, r<3>; .reg .b64 f, at; .reg .pred p;
    ld.param.b32 d, [depth]; ld.param.b64 f, [self]; cvta.local.u64 at, kept; st.u32 [at+4], d; mov.u32 r2, 0;
    spin: atom.acquire.gpu.global.exch.b32 r0, [lock], 1; setp.ne.u32 p, r0, 0; @p bra spin;
    ld.global.u32 r0, [counter]; add.u32 r0, r0, 1; st.global.u32 [counter], r0; st.release.gpu.global.u32 [lock], 0;
    setp.eq.u32 p, d, 0; @p bra done; sub.u32 r1, d, 1;
    { .param .b32 a; .param .b64 b; .param .b32 c; st.param.b32 [a], r1; st.param.b64 [b], f;
      shape: .callprototype (.param .b32 _) _ (.param .b32 _, .param .b64 _);
      call (c), f, (a, b), shape; ld.param.b32 r2, [c]; }
    done: ld.u32 r1, [at+4]; mad.lo.u32 r2, r1, d, r2; st.param.b32 [sum], r2; ret;
}";

fn descending(depth: &str) -> String {
    let body = format!(
        "{depth} mov.u64 q0, descend; {{ .param .b32 a; .param .b64 b; .param .b32 c; st.param.b32 [a], r0; st.param.b64 [b], q0;
        call (c), descend, (a, b); ld.param.b32 r1, [c]; }}
        barrier.sync 0; ld.volatile.global.u32 r2, [counter]; mad.lo.u32 r1, r2, 1000000, r1; st.global.u32 [slot], r1;"
    );
    module(DESCEND, &body)
}

#[test]
fn threads_can_wait_for_each_other_while_they_recurse() {
    let squares = |depth: u32| (0..=depth).map(|level| level * level).sum::<u32>();
    let gpu = gpu();
    assert_eq!(
        run(&gpu, &descending("and.b32 r0, t, 3;"), 40),
        Vec::from_iter((0..40).map(|t| 100_000_000 + squares(t & 3)))
    );
    ok!(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 40 << 10));
    assert_eq!(run(&gpu, &descending("mov.u32 r0, 400;"), 1), [401_000_000 + squares(400)]);
}

#[test]
fn a_stack_on_which_threads_wait_does_not_overflow_unnoticed() {
    isolated(&[], || {
        let gpu = gpu();
        gpu.try_launch(
            gpu.kernel(&descending("mov.u32 r0, 100000;"), "k"),
            1,
            1,
            0,
            CUstream::NULL,
            params![gpu.zeros(4)],
        );
        assert_ne!(status!(cuCtxSynchronize()), CUDA_SUCCESS);
    });
}

const SHARED: &str = ".shared .u32 box[128]; .global .u32 lock; .global .u32 counter;";
const TICKET: &str = "spin: atom.acquire.gpu.global.exch.b32 r5, [lock], 1; setp.ne.u32 p2, r5, 0; @p2 bra spin;
    ld.global.u32 r5, [counter]; add.u32 r6, r5, 1; st.global.u32 [counter], r6; st.release.gpu.global.u32 [lock], 0;";

/// Three rounds of `middle` between barriers, with a shuffle that needs no turn. `r1` is the result, and `r2` the
/// address of the thread's box.
fn in_rounds(middle: &str) -> String {
    let body = format!(
        "mov.u32 r0, 0; mov.u32 r1, t; mov.u32 r2, box; mad.lo.u32 r2, t, 4, r2;
        round: {middle} barrier.sync 0; shfl.sync.bfly.b32 r1, r1, 2, 31, -1;
        add.u32 r0, r0, 1; setp.lt.u32 p0, r0, 3; @p0 bra round; st.global.u32 [slot], r1;"
    );
    let text = module(SHARED, &body);
    let ir = lowered(&text, "gfx942");
    let more = lowered(&text.replace("@p0 bra round;", "shfl.sync.up.b32 r1, r1, 1, 0, -1; @p0 bra round;"), "gfx942");
    let places = |ir: &str| ir.lines().find(|line| line.contains("switch")).unwrap().matches("label").count();
    assert_eq!(places(&more), places(&ir), "{middle}");
    text
}

#[test]
fn barriers_on_two_sides_pair_in_each_round_of_plain_code() {
    let take = "st.shared.u32 [r2], r1; barrier.sync 0;";
    let text = in_rounds(&format!(
        "add.u32 r3, t, r0; and.b32 r3, r3, 1; setp.eq.u32 p1, r3, 0; xor.b32 r4, t, 33; mov.u32 r5, box; mad.lo.u32 r4, r4, 4, r5;
        @p1 bra even; {take} ld.shared.u32 r1, [r4]; mul.lo.u32 r1, r1, 3; bra joined;
        even: {take} ld.shared.u32 r1, [r4]; setp.eq.u32 p3, r0, 0; @p3 bra first; add.u32 r1, r1, r7;
        first: joined: add.u32 r7, r0, 100;"
    ));
    let expected = (0..3).fold(Vec::from_iter(0..128), |old: Vec<u32>, round| {
        let added = if round == 0 { 0 } else { round + 99 };
        let new = |t: u32| if (t + round) % 2 == 1 { 3 * old[t as usize ^ 33] } else { old[t as usize ^ 33] + added };
        (0..128).map(|t| new(t ^ 2)).collect()
    });
    assert_eq!(run(&gpu(), &text, 128), expected);
}

#[test]
fn threads_can_wait_and_end_in_each_round_of_plain_code() {
    let leave = "mad.lo.u32 r3, r0, -4, 68; setp.ge.u32 p1, t, r3; @p1 st.global.u32 [slot], r1;";
    let expected = Vec::from_iter((0..72).map(|t: u32| match t {
        68.. => t + 1000,
        64.. => (t ^ 2) + 2000,
        60.. => t + 3000,
        _ => (t ^ 2) + 3000,
    }));
    let gpu = gpu();
    for end in ["@p1 ret;", "@!p1 bra stay; exit; stay:"] {
        let text = in_rounds(&format!("{TICKET} add.u32 r1, r1, 1000; {leave} {end}"));
        assert_eq!(run(&gpu, &text, 72), expected, "{end}");
    }
}

#[test]
fn what_lanes_read_in_turn_from_one_address_can_part_them_later() {
    let swap = "shfl.sync.bfly.b32 r1, r1, 1, 31, -1;";
    let body = format!(
        "{TICKET} barrier.sync 0; mov.u32 r1, t; and.b32 r5, r5, 1; setp.eq.u32 p0, r5, 0;
        @p0 bra even; {swap} add.u32 r1, r1, 1; bra done; even: add.u32 r1, t, 0; {swap} sub.u32 r1, r1, -1; done: st.global.u32 [slot], r1;"
    );
    assert_eq!(run(&gpu(), &module(SHARED, &body), 64), Vec::from_iter((0..64).map(|t| (t ^ 1) + 1)));
}

#[test]
fn a_barrier_that_some_threads_skip_pairs_with_their_next() {
    let body = "mov.u32 r2, box; and.b32 r0, t, 62; mad.lo.u32 r2, r0, 4, r2; and.b32 r0, t, 1; setp.eq.u32 p0, r0, 0;
        @p0 bra skip; barrier.sync 0; ld.shared.u32 r1, [r2]; skip: @p0 st.shared.u32 [r2], t; barrier.sync 0;
        @!p0 st.shared.u32 [r2+4], r1; barrier.sync 0; @p0 barrier.sync 0; ld.shared.u32 r1, [r2+4]; st.global.u32 [slot], r1;";
    assert_eq!(run(&gpu(), &module(SHARED, body), 64), Vec::from_iter((0..64).map(|t| t & 62)));
}

#[test]
fn common_kernels_take_no_turns() {
    let swap = "shfl.sync.bfly.b32 r2, t, 1, 31, -1; st.global.u32 [slot], r2;";
    let takes_turns = |body: &str| lowered(&module("", body), "gfx942").contains("switch");
    assert!(takes_turns(&format!("setp.lt.u32 p0, t, 5; @p0 {swap} @!p0 {swap}")));
    for body in [
        format!("setp.gt.u32 p0, t, 31; @p0 bra a; {swap} a: bar.sync 0; shr.u32 r0, t, 5; setp.ne.u32 p1, r0, 0; @p1 bra b; {swap} b:"),
        format!("mov.u32 r0, %tid.y; again: setp.gt.u32 p0, r0, 3; @p0 bra a; {swap} a: add.u32 r0, r0, 2; setp.lt.u32 p1, r0, 9; @p1 bra again;"),
        "mov.u32 r0, 0; mov.u32 r1, r0; again: add.u32 r0, r0, t; bar.sync 0; st.global.u32 [slot], r0;
        add.u32 r1, r1, 1; setp.lt.u32 p0, r1, 9; @p0 bra again;".into(),
        "mov.u32 r0, %ctaid.x; shfl.sync.idx.b32 r1|p1, r0, 0, 31, -1; setp.eq.u32 p0, r1, 0; @p0 bra a; bar.sync 0; a: st.global.u32 [slot], t;".into(),
        "setp.gt.u32 p0, t, 70; @p0 ret; bar.sync 0; st.global.u32 [slot], t;".into(),
        "mov.u32 r0, 0; again: add.u32 r0, r0, 1; ld.global.u32 r1, [base]; setp.lt.u32 p0, r0, r1; @p0 bra again;".into(),
        "outer: ld.global.u32 r0, [slot]; again: mov.b32 r1, r0; mul.lo.u32 r2, r1, 3; atom.global.cas.b32 r0, [slot], r1, r2;
        setp.ne.u32 p0, r0, r1; @p0 bra again; add.u32 t, t, 9; setp.lt.u32 p1, t, 99; @p1 bra outer;".into(),
    ] {
        assert!(!takes_turns(&body), "{body}");
    }
}
