//! Shared memory, stacks and multiprocessors, up to what the device promises.

use cuhip_testkit::*;

use crate::{module, run};

const MOST_SHARED: u32 = 99 << 10;

fn of_device(attribute: CUdevice_attribute) -> u32 {
    get!(cuDeviceGetAttribute(_, attribute, 0)) as u32
}

/// Fills all its dynamic shared memory, changes the last 512 bytes in several ways, and adds up every word.
fn filling() -> String {
    let declarations = ".extern .shared .align 16 .b8 room[]; .shared .u32 fixed[4];
        .func (.reg .b32 value) read(.reg .b64 at) { ld.u32 value, [at]; ret; }";
    let body = "mov.u32 r0, %ctaid.x; mad.wide.u32 slot, r0, 4, base; mov.u32 r7, %dynamic_smem_size; mov.u32 r6, room;
        st.volatile.shared.u32 [fixed], r0; shl.b32 r1, t, 4;
        fill: add.u32 r2, r6, r1; st.shared.v4.u32 [r2], {r0, r1, 1, 0}; add.u32 r1, r1, 640; setp.lt.u32 p0, r1, r7; @p0 bra fill;
        bar.sync 0; add.u32 r2, r6, r7; setp.ge.u32 p1, t, 32; @p1 bra changed;
        red.shared.max.u32 [r2+-4], t; mad.lo.u32 r3, t, 16, r2; sub.u32 r3, r3, 512;
        ldmatrix.sync.aligned.m8n8.x1.shared.b16 {r4}, [r3]; red.global.add.u32 [slot], r4; bar.warp.sync -1;
        cp.async.ca.shared.global [r3+8], [base+1000], 4; cp.async.wait_all;
        changed: bar.sync 0; setp.ne.u32 p1, t, 39; @p1 ret;
        ld.volatile.shared.u32 r3, [fixed]; cvta.shared.u64 q0, room; cvt.u64.u32 q1, r7; add.u64 q1, q0, q1;
        sum: call (r4), read, (q0); add.u32 r3, r3, r4; add.u64 q0, q0, 4; setp.lt.u64 p0, q0, q1; @p0 bra sum;
        red.global.add.u32 [slot], r3;";
    module(declarations, body)
}

fn filled(block: u32, bytes: u32) -> u32 {
    let row = |index: u32| block + 16 * index + 1;
    let rows = bytes / 16;
    (0..rows).chain(rows - 32..rows - 24).map(row).sum::<u32>() + 31 - 32 + block
}

#[test]
fn a_block_can_have_99_kib_of_shared_memory() {
    let gpu = gpu();
    assert!(of_device(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) >= MOST_SHARED);
    let (kernel, most, stream) = (gpu.kernel(&filling(), "k"), MOST_SHARED - 16, gpu.stream());
    let out = gpu.zeros(1024);
    fails!(gpu.try_launch(kernel, 1, 40, most, stream, params![out]), CUDA_ERROR_INVALID_VALUE);
    let beyond = of_device(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) - 15;
    fails!(
        cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, beyond as i32),
        CUDA_ERROR_INVALID_VALUE
    );
    ok!(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most as i32));
    assert!(get!(cuOccupancyMaxActiveBlocksPerMultiprocessor(_, kernel, 40, most as usize)) >= 1);

    for (bytes, is_captured) in [(4096, false), (65520, false), (65536, false), (80000, true), (most, false)] {
        let out = gpu.zeros(1024);
        gpu.synchronize();
        if is_captured {
            ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        }
        ok!(gpu.try_launch(kernel, 3, 40, bytes, stream, params![out]));
        if is_captured {
            let graph = get!(cuStreamEndCapture(stream, _));
            let mut node = CUgraphNode::NULL;
            ok!(cuGraphGetNodes(graph, &mut node, &mut 1));
            assert_eq!(get!(cuGraphKernelNodeGetParams_v2(node, _)).sharedMemBytes, bytes);
            ok!(cuGraphLaunch(get!(cuGraphInstantiateWithFlags(_, graph, 0)), stream));
        }
        gpu.synchronize();
        assert_eq!(gpu.read::<u32>(out, 3), [0, 1, 2].map(|block| filled(block, bytes)), "{bytes} bytes");
    }
}

#[test]
fn more_large_blocks_than_can_run_at_once_each_have_their_own_memory() {
    let body = "mov.u32 r0, %ctaid.x; setp.eq.u32 p0, t, 1; @p0 ret; setp.eq.u32 p0, t, 0; @p0 st.shared.u32 [room+90000], r0;
        bar.sync 0; nanosleep.u32 1000; bar.sync 0; ld.shared.u32 r1, [room+90000]; setp.eq.u32 p0, r0, r1; @p0 red.global.add.u32 [base], 1;";
    let gpu = gpu();
    let (kernel, out) = (gpu.kernel(&module(".extern .shared .align 4 .b8 room[];", body), "k"), gpu.zeros(4));
    ok!(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, MOST_SHARED as i32));
    let blocks = 5 * of_device(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    ok!(gpu.try_launch(kernel, blocks, 70, MOST_SHARED, CUstream::NULL, params![out]));
    assert_eq!(gpu.read::<u32>(out, 1), [69 * blocks]);
}

#[test]
fn occupancy_counts_shared_memory_in_the_hardwares_steps() {
    let gpu = gpu();
    let kernel = gpu.kernel(&module(".shared .u32 fixed[25];", "st.volatile.shared.u32 [fixed+96], t;"), "k");
    for bytes in [2000_u32, 4000, 12900, 21700].into_iter().filter(|_| is_mock()) {
        let blocks = get!(cuOccupancyMaxActiveBlocksPerMultiprocessor(_, kernel, 64, bytes as usize)) as u32;
        let whole = get!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
            _,
            kernel,
            64,
            (bytes as usize + 100).next_multiple_of(512) - 100
        ));
        assert!(blocks > 0 && blocks == whole as u32, "{blocks} blocks of {bytes} bytes");
    }
}

#[test]
fn threads_get_the_stack_that_the_context_was_given() {
    let function = ".func (.reg .b32 sum) descend(.reg .b32 depth, .reg .b32 index) {
        .local .align 4 .b8 frame[256]; .reg .pred p; .reg .b32 r<2>; .reg .b64 at;
        mov.u32 sum, 0; setp.eq.u32 p, depth, 0; @p ret; cvta.local.u64 at, frame; mad.wide.u32 at, index, 4, at;
        st.volatile.u32 [at], depth; sub.u32 r0, depth, 1; call (r1), descend, (r0, index);
        ld.volatile.u32 r0, [at]; add.u32 sum, r0, r1; ret; }";
    let gpu = gpu();
    for (limit, depth, own) in [(8 << 10, 20_u32, 4), (8 << 10, 20, 20_000), (64 << 10, 180, 4)] {
        ok!(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, limit + own));
        let body = format!(
            ".local .align 4 .b8 own[{}]; cvta.local.u64 q0, own; mad.wide.u32 q0, t, 4, q0; st.volatile.u32 [q0], 0;
            call (r0), descend, ({depth}, t); st.global.u32 [slot], r0;",
            own + 16
        );
        assert_eq!(run(&gpu, &module(function, &body), 3), [depth * (depth + 1) / 2; 3], "{limit} bytes");
    }
}

#[test]
fn local_memory_beyond_the_hardwares_is_refused_by_name() {
    let finished = isolated(&[], || {
        let text = |bytes: u32| {
            let body = "mov.u64 q0, own; mad.wide.u32 q0, t, 50000, q0; st.volatile.u32 [slot], 1; st.local.u32 [q0], 7;
                ld.global.u32 r0, [slot+4]; mad.wide.u32 q0, r0, 4, q0; ld.local.u32 r0, [q0]; st.global.u32 [slot], r0;";
            module("", &format!(".local .align 4 .b8 own[{bytes}]; {body}"))
        };
        let gpu = gpu();
        assert_eq!(run(&gpu, &text(120 << 10), 1), [7]);
        if is_mock() {
            let function = &mut CUfunction::default();
            fails!(
                cuModuleGetFunction(function, gpu.module(&text(300 << 10)), c"k".as_ptr()),
                CUDA_ERROR_NOT_SUPPORTED
            );
        }
    });
    assert!(!is_mock() || finished.stderr.contains("a .local variable takes 307200 bytes"), "{}", finished.stderr);
}

#[test]
fn multiprocessors_are_numbered_without_gaps() {
    let body =
        "mov.u32 r0, %ctaid.x; mad.wide.u32 slot, r0, 12, base; mov.u32 r1, %smid; mov.u32 r2, %nsmid; not.b32 r3, r1;
        red.global.max.u32 [slot], r1; red.global.max.u32 [slot+4], r3; st.global.u32 [slot+8], r2;";
    let gpu = gpu();
    let (count, out) = (of_device(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), gpu.zeros(12 * 100));
    gpu.launch(gpu.kernel(&module("", body), "k"), 100, 70, params![out]);
    for block in gpu.read::<u32>(out, 300).chunks(3) {
        assert!(block[0] < count && block[0] == !block[1] && block[2] == count, "{block:?}");
    }
}

#[test]
fn straight_code_with_a_thousand_values_is_cut_into_blocks() {
    let text = |count: u32| {
        let loads = (0..count)
            .map(|index| format!("ld.volatile.global.u32 v{index}, [slot]; add.u32 v{index}, v{index}, {index};"));
        let sums = (0..count).rev().map(|index| format!("mad.lo.u32 t, t, 3, v{index};"));
        let (loads, sums) = (loads.collect::<String>(), sums.collect::<String>());
        crate::module("", &format!(".reg .b32 v<{count}>; {loads} {sums} st.global.u32 [slot], t;"))
    };
    assert_eq!([300, 1000].map(|count| crate::lowered(&text(count), "gfx1100").contains("s_mov_b32")), [false, true]);
    let expected =
        (0..2).map(|thread| (0..600).rev().fold(thread, |sum: u32, index| sum.wrapping_mul(3).wrapping_add(index)));
    assert_eq!(crate::run(&gpu(), &text(600), 2), Vec::from_iter(expected));
}
