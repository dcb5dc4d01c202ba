//! Threads that wait for each other.

use cuhip_testkit::*;

use crate::{module, run};

#[test]
fn a_lock_within_a_warp_admits_one_thread_at_a_time() {
    let acquire = "spin: atom.acquire.gpu.global.cas.b32 r0, [lock], 0, 1; setp.ne.u32 p0, r0, 0; @p0 bra spin;";
    let count = "ld.volatile.global.u32 r1, [counter]; st.global.u32 [slot], r1; add.u32 r1, r1, 1;
        st.volatile.global.u32 [counter], r1; st.release.gpu.global.u32 [lock], 0;";
    let variables = ".global .u32 lock; .global .u32 counter;";
    let in_function = format!("{variables} .func take() {{ .reg .b32 r0; .reg .pred p0; {acquire} ret; }}");
    let gpu = gpu();
    for text in [module(variables, &format!("{acquire}{count}")), module(&in_function, &format!("call take; {count}"))]
    {
        let mut turns = run(&gpu, &text, 100);
        turns.sort_unstable();
        assert_eq!(turns, Vec::from_iter(0..100));
    }
}

#[test]
fn each_thread_can_wait_for_the_next() {
    let body = "setp.eq.u32 p0, t, 69; mov.u32 r0, 0; @p0 bra go;
        wait: ld.volatile.global.u32 r0, [slot+4]; setp.eq.u32 p0, r0, 0; @p0 bra wait;
        go: add.u32 r0, r0, 1; st.volatile.global.u32 [slot], r0;";
    assert_eq!(run(&gpu(), &module("", body), 70), Vec::from_iter((1..=70).rev()));
}

#[test]
fn warp_operations_see_only_their_own_threads_in_any_block() {
    let gpu = gpu();
    let text = module(
        "",
        "activemask.b32 r0; bar.sync 0; redux.sync.add.u32 r1, t, r0; popc.b32 r0, r0; mad.lo.u32 r0, r1, 100, r0; st.global.u32 [slot], r0;",
    );
    for threads in [1, 31, 33, 63, 65, 100] {
        let warp = |thread: u32| thread / 32 * 32..(thread / 32 * 32 + 32).min(threads);
        let expected =
            Vec::from_iter((0..threads).map(|thread| warp(thread).sum::<u32>() * 100 + warp(thread).len() as u32));
        assert_eq!(run(&gpu, &text, threads), expected, "{threads} threads");
    }
}

#[test]
fn a_producer_hands_over_through_a_named_barrier_or_an_mbarrier() {
    let start = ".shared .u32 box[32]; .shared .b64 gate; and.b32 r0, t, 31; mov.u32 r1, box; mad.lo.u32 r1, r0, 4, r1;
        setp.eq.u32 p0, t, 0; @p0 mbarrier.init.shared.b64 [gate], 32; bar.sync 0; setp.lt.u32 p0, t, 32; @p0 bra consume;
        st.shared.u32 [r1], t;";
    let ways = [
        ("bar.arrive 1, 64;", "bar.sync 1, 64;"),
        // NVIDIA calls this mix an illegal instruction. It must at least not hang.
        ("bar.arrive 1, 64;", "bar.sync 1;"),
        (
            "mbarrier.arrive.shared.b64 _, [gate];",
            "again: mbarrier.test_wait.parity.shared.b64 p1, [gate], 0; @!p1 bra again;",
        ),
    ];
    let gpu = gpu();
    for (arrive, wait) in ways {
        let body = format!("{start} {arrive} ret; consume: {wait} ld.shared.u32 r0, [r1]; st.global.u32 [slot], r0;");
        assert_eq!(run(&gpu, &module("", &body), 64)[..32], Vec::from_iter(32..64), "{wait}");
    }
}

#[test]
fn the_largest_block_of_a_kernel_with_many_registers_fits_once() {
    let each = |line: fn(u32) -> String| String::from_iter((0..150).map(line));
    let hungry = format!(
        ".reg .b32 many<150>; mov.u32 r0, 1; {} {} red.global.add.u32 [base], r0;",
        each(|at| format!("ld.volatile.global.u32 many{at}, [base+4];")),
        each(|at| format!("st.volatile.global.u32 [base+4], many{at};")),
    );
    let gpu = gpu();
    let plain = gpu.kernel(&module("", &hungry), "k");
    assert!(get!(cuOccupancyMaxActiveBlocksPerMultiprocessor(_, plain, 1024, 0)) >= 1);
    let uses_grid = "mov.u32 r1, %envreg1; mov.u32 r2, %envreg2; or.b32 r1, r1, r2; setp.eq.u32 p0, r1, 0; @p0 trap;";
    let (kernel, out) = (gpu.kernel(&module("", &format!("{uses_grid} {hungry}")), "k"), gpu.zeros(8));
    ok!(cuLaunchCooperativeKernel(kernel, 1, 1, 1, 1024, 1, 1, 0, CUstream::NULL, params![out].as_ptr().cast_mut()));
    assert_eq!(gpu.read::<u32>(out, 1), [1024]);
}

/// Counts the threads, and has each add that count to a second word. The barrier between is the one in CUDA's cooperative
/// groups: a word after the first of the workspace.
const GRID_BARRIER: &str = "mov.u32 r0, %envreg1; mov.u32 r1, %envreg2; mov.b64 q0, {r1, r0}; setp.eq.u64 p0, q0, 0; @p0 trap;
    red.global.add.u32 [base], 1; bar.sync 0; setp.ne.u32 p0, t, 0; @p0 bra joined;
    mov.u32 r2, %ctaid.x; mov.u32 r3, %nctaid.x; sub.u32 r3, 0x80000001, r3; setp.eq.u32 p1, r2, 0; selp.u32 r3, r3, 1, p1;
    atom.add.release.gpu.u32 r4, [q0+4], r3;
    wait: ld.acquire.gpu.u32 r5, [q0+4]; xor.b32 r5, r5, r4; setp.ge.s32 p1, r5, 0; @p1 bra wait;
    joined: bar.sync 0; ld.volatile.global.u32 r0, [base]; red.global.add.u32 [base+4], r0;";

#[test]
fn a_cooperative_grid_can_synchronise() {
    let gpu = gpu();
    let kernel = gpu.kernel(&module("", GRID_BARRIER), "k");
    for _ in 0..2 {
        let out = gpu.zeros(8);
        ok!(cuLaunchCooperativeKernel(kernel, 3, 1, 1, 40, 1, 1, 0, CUstream::NULL, params![out].as_ptr().cast_mut()));
        assert_eq!(gpu.read::<u32>(out, 2), [120, 120 * 120]);
    }
}

#[test]
fn a_cooperative_grid_can_synchronise_in_a_graph() {
    let gpu = gpu();
    let (kernel, stream, out, kept) =
        (gpu.kernel(&module("", GRID_BARRIER), "k"), gpu.stream(), gpu.zeros(8), gpu.zeros(8));
    let arguments: &[_] = params![out];
    let (arguments, cooperative) = (arguments.as_ptr().cast_mut(), CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
    let capture = |blocks, first, is_cooperative| {
        ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        ok!(cuMemsetD32Async(out, first, 2, stream));
        match is_cooperative {
            true => ok!(cuLaunchCooperativeKernel(kernel, blocks, 1, 1, 40, 1, 1, 0, stream, arguments)),
            false => ok!(cuLaunchKernel(kernel, blocks, 1, 1, 40, 1, 1, 0, stream, arguments, std::ptr::null_mut())),
        }
        ok!(cuMemcpyDtoDAsync_v2(kept, out, 8, stream));
        let (graph, mut nodes) = (get!(cuStreamEndCapture(stream, _)), [CUgraphNode::NULL; 3]);
        ok!(cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut 3));
        (graph, nodes[1])
    };
    let results = |executable| {
        ok!(cuGraphLaunch(executable, stream));
        ok!(cuStreamSynchronize(stream));
        gpu.read::<u32>(kept, 2)
    };

    let (graph, node) = capture(3, 0, true);
    let (executable, flag) =
        (get!(cuGraphInstantiateWithFlags(_, graph, 0)), get!(cuGraphKernelNodeGetAttribute(node, cooperative, _)));
    assert_eq!([results(executable), results(executable)], [[120, 120 * 120]; 2]);
    let large = CUDA_KERNEL_NODE_PARAMS { gridDimX: 1 << 20, ..get!(cuGraphKernelNodeGetParams_v2(node, _)) };
    fails!(cuGraphExecKernelNodeSetParams_v2(executable, node, &large), CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    // NVIDIA's driver 580 faults when such a node is disabled.
    for (is_enabled, expected) in [(0, [0, 0]), (1, [120, 120 * 120])].into_iter().filter(|_| is_cuhip()) {
        ok!(cuGraphNodeSetEnabled(executable, node, is_enabled));
        assert_eq!(results(executable), expected);
    }
    for (blocks, first, expected) in [(3, 1, [121, 1 + 120 * 121]), (2, 0, [80, 80 * 80])] {
        ok!(cuGraphExecUpdate_v2(executable, capture(blocks, first, true).0, &mut Default::default()));
        assert_eq!(results(executable), expected);
    }

    let ((plain, node), mut verdict) = (capture(3, 0, false), Default::default());
    fails!(cuGraphExecUpdate_v2(executable, plain, &mut verdict), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    assert_eq!(verdict.result, CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED);
    ok!(cuGraphKernelNodeSetAttribute(node, cooperative, &flag));
    assert_eq!(results(get!(cuGraphInstantiateWithFlags(_, get!(cuGraphClone(_, plain)), 0))), [120, 120 * 120]);

    let (_, node) = capture(1 << 20, 0, false);
    fails!(cuGraphKernelNodeSetAttribute(node, cooperative, &flag), CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
}
