//! `printf`, `assert`, `trap`, the heap, and stray accesses.

use std::sync::atomic::Ordering::SeqCst;

use cuhip_testkit::*;

use crate::{module, run};

const PROVIDED: &str = "
.extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);
.extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e);
.extern .func (.param .b64 r) malloc(.param .b64 a);
.extern .func free(.param .b64 a);";

fn string(name: &str, text: &str) -> String {
    format!(".global .b8 {name}[] = {{{}0}};\n", text.bytes().map(|byte| format!("{byte}, ")).collect::<String>())
}

fn call(result: &str, function: &str, arguments: &[(&str, &str)]) -> String {
    let passed = arguments
        .iter()
        .enumerate()
        .map(|(index, (ty, value))| format!(".param .{ty} a{index}; st.param.{ty} [a{index}], {value};"));
    let names = Vec::from_iter((0..arguments.len()).map(|index| format!("a{index}"))).join(", ");
    let (declared, receives, read) = match result.split_once(' ') {
        Some((ty, register)) => {
            (format!(".param .{ty} result;"), "(result), ", format!("ld.param.{ty} {register}, [result];"))
        }
        None => Default::default(),
    };
    format!("{{ {} {declared} call {receives}{function}, ({names}); {read} }}", passed.collect::<String>())
}

fn printing(format: &str) -> String {
    let body = "
        .local .align 8 .b8 values[48]; cvta.global.u64 q0, format; cvta.global.u64 q1, word; cvta.local.u64 q2, values;
        st.local.u32 [values], t; st.local.f64 [values+8], 2.5; st.local.u64 [values+16], q1; st.local.u32 [values+24], 65;
        st.local.u64 [values+32], -5000000000; st.local.u32 [values+40], 255;";
    let declarations = [PROVIDED, &string("format", format), &string("word", "é\"")].concat();
    module(
        &declarations,
        &format!("{body}{} st.global.u32 [slot], r0;", call("b32 r0", "vprintf", &[("b64", "q0"), ("b64", "q2")])),
    )
}

#[test]
fn printf_formats_on_the_host_and_counts_its_arguments() {
    let finished =
        isolated(&[], || assert_eq!(run(&gpu(), &printing("%03d|%-6.2f|%s|%c|%lld|%#x|100%%\n"), 70), [6; 70]));
    let mut lines = Vec::from_iter(finished.stdout.lines());
    lines.sort_unstable();
    assert_eq!(lines, Vec::from_iter((0..70).map(|thread| format!("{thread:03}|2.50  |é\"|A|-5000000000|0xff|100%"))));
}

#[test]
fn each_query_that_finds_a_kernel_finished_has_printed_its_output() {
    only_if!(is_cuhip(), "cuhip");
    let finished = isolated(&[], || {
        let gpu = gpu();
        let (kernel, out, stream) = (gpu.kernel(&printing("%d\n"), "k"), gpu.zeros(64), gpu.stream());
        for _ in 0..3 {
            ok!(gpu.try_launch(kernel, 1, 1, 0, stream, params![out]));
            eventually(|| status!(cuStreamQuery(stream)) == CUDA_SUCCESS);
            ok!(cuStreamQuery(stream));
            std::io::Write::write_all(&mut std::io::stdout(), b"over\n").unwrap();
        }
    });
    assert!(finished.stdout.contains(&"0\nover\n".repeat(3)), "{}", finished.stdout);
}

#[test]
fn a_full_printf_buffer_warns_and_is_used_again() {
    let finished = isolated(&[], || {
        let gpu = gpu();
        let (kernel, out) = (gpu.kernel(&printing("%d\n"), "k"), gpu.zeros(4096));
        ok!(cuCtxSetLimit(CU_LIMIT_PRINTF_FIFO_SIZE, 4096));
        for threads in [1024, 100, 100] {
            gpu.launch(kernel, 1, threads, params![out]);
            gpu.synchronize();
        }
        fails!(cuCtxSetLimit(CU_LIMIT_PRINTF_FIFO_SIZE, 8192), CUDA_ERROR_INVALID_VALUE);
    });
    assert_eq!(finished.stdout.lines().count(), 4096 / 24 + 200);
    assert_eq!(finished.stderr.matches("Raise CU_LIMIT_PRINTF_FIFO_SIZE").count(), 1);
}

#[track_caller]
fn assert_sticky(text: &str, expected: CUresult) {
    let gpu = gpu();
    let out = gpu.zeros(1024);
    // The kernel may have failed before its launch returns.
    let launched = gpu.try_launch(gpu.kernel(text, "k"), 2, 70, 0, CUstream::NULL, params![out]);
    assert!([CUDA_SUCCESS, expected].contains(&launched));
    fails!(cuCtxSynchronize(), expected);
    fails!(cuMemAlloc_v2(&mut 0, 4), expected);
}

#[test]
fn a_trap_breaks_its_context_even_if_threads_wait_for_the_one_that_trapped() {
    isolated(&[], || {
        let body = "setp.eq.u32 p0, t, 40; @p0 trap; wait: ld.volatile.global.u32 r0, [base]; setp.eq.u32 p0, r0, 0; @p0 bra wait;";
        assert_sticky(&module("", body), CUDA_ERROR_LAUNCH_FAILED);
        assert_eq!(run(&gpu(), &module("", "st.global.u32 [slot], 7;"), 1), [7], "another context works");
    });
}

const TRAPS_ON_A_SIGNAL: &str =
    "wait: ld.acquire.sys.global.u32 r0, [base]; setp.eq.u32 p0, r0, 0; @p0 bra wait; trap;";

/// Queues work around a kernel that then traps, and gives the word that the work was to write.
fn after_trap(queue: impl FnOnce(&Gpu, [CUfunction; 2], CUstream, CUdeviceptr)) -> u32 {
    let gpu = gpu();
    let publishes = gpu.kernel(&module("", "st.global.u32 [base+4], 1;"), "k");
    let polls =
        gpu.kernel(&module("", "wait: ld.volatile.global.u32 r0, [base+8]; setp.eq.u32 p0, r0, 0; @p0 bra wait;"), "k");
    let (words, stream) = (get!(cuMemAllocHost_v2(_, 12)).cast::<u32>(), gpu.stream());
    let address = words as CUdeviceptr;
    // SAFETY: the memory has three words, and lives as long as the context.
    let word = |index| unsafe { std::sync::atomic::AtomicU32::from_ptr(words.add(index)) };
    (0..3).for_each(|index| word(index).store(0, SeqCst));
    ok!(gpu.try_launch(gpu.kernel(&module("", TRAPS_ON_A_SIGNAL), "k"), 1, 1, 0, stream, params![address]));
    queue(&gpu, [publishes, polls], stream, address);
    word(0).store(1, SeqCst);
    fails!(cuCtxSynchronize(), CUDA_ERROR_LAUNCH_FAILED);
    word(1).load(SeqCst)
}

#[test]
fn work_behind_a_trap_does_not_run() {
    unsafe extern "C" fn publish(word: *mut std::ffi::c_void) {
        // SAFETY: it is given one of the words of `after_trap`.
        unsafe { word.cast::<u32>().write(1) };
    }

    isolated(&[], || {
        let published = after_trap(|gpu, [publishes, _], stream, at| {
            ok!(gpu.try_launch(publishes, 2, 70, 0, stream, params![at]));
            ok!(cuStreamWriteValue32_v2(stream, at + 4, 1, 0));
            ok!(cuLaunchHostFunc(stream, Some(publish), (at + 4) as _));
            ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
            ok!(cuLaunchHostFunc(stream, Some(publish), (at + 4) as _));
            ok!(cuGraphLaunch(get!(cuGraphInstantiateWithFlags(_, get!(cuStreamEndCapture(stream, _)), 0)), stream));
        });
        assert_eq!(published, 0);
    });
}

#[test]
fn waits_in_other_streams_end_with_a_trap() {
    isolated(&[], || {
        after_trap(|gpu, [_, polls], _, at| {
            ok!(gpu.try_launch(polls, 1, 70, 0, gpu.stream(), params![at]));
            for condition in [CU_STREAM_WAIT_VALUE_GEQ, CU_STREAM_WAIT_VALUE_EQ] {
                ok!(cuStreamWaitValue32_v2(gpu.stream(), at + 8, 1, condition));
            }
        });
    });
}

#[test]
fn a_failed_assertion_prints_cudas_message() {
    let finished = isolated(&[], || {
        let declarations =
            [PROVIDED, &string("what", "x > 0"), &string("file", "a.cu"), &string("within", "void k()")].concat();
        let fail =
            call("", "__assertfail", &[("b64", "q0"), ("b64", "q1"), ("b32", "12"), ("b64", "q2"), ("b64", "1")]);
        let body = "mov.u32 r0, %ctaid.x; mad.lo.u32 r0, r0, 100, t; setp.ne.u32 p0, r0, 105; @p0 ret;
            cvta.global.u64 q0, what; cvta.global.u64 q1, file; cvta.global.u64 q2, within;";
        assert_sticky(&module(&declarations, &format!("{body}{fail}")), CUDA_ERROR_ASSERT);
    });
    assert!(
        finished.stderr.contains("a.cu:12: void k(): block: [1,0,0], thread: [5,0,0] Assertion `x > 0` failed.\n"),
        "{}",
        finished.stderr
    );
}

#[test]
fn a_stray_access_names_its_place() {
    let finished = isolated(&[], || {
        assert_sticky(
            &module("", "setp.eq.u32 p0, t, 69; @p0 st.global.u32 [base+4096], 1;"),
            CUDA_ERROR_ILLEGAL_ADDRESS,
        )
    });
    for part in ["kernel k", "block", "69", "0x", "allocation"].iter().filter(|_| is_mock()) {
        assert!(finished.stderr.contains(part), "{part}: {}", finished.stderr);
    }
}

#[test]
fn the_heap_gives_distinct_blocks_within_its_limit_and_takes_them_back() {
    let (allocate, free) = (call("b64 q0", "malloc", &[("b64", "q1")]), call("", "free", &[("b64", "q0")]));
    let body = format!(
        "ld.global.u32 r0, [base+1000]; cvt.u64.u32 q1, r0; {allocate} setp.eq.u64 p0, q0, 0; @!p0 st.u32 [q0], t; bar.sync 0;
        mov.u32 r1, 0; @!p0 ld.u32 r0, [q0]; @!p0 set.eq.u32.u32 r1, r0, t; st.global.u32 [slot], r1; {free}"
    );
    let gpu = gpu();
    let kernel = gpu.kernel(&module(PROVIDED, &body), "k");
    ok!(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 1 << 20));
    let served = |bytes: u32| {
        let out = gpu.upload(&[bytes; 256]);
        gpu.launch(kernel, 1, 100, params![out]);
        gpu.read::<u32>(out, 100).iter().filter(|&&kept| kept != 0).count()
    };
    assert_eq!([1000, 100_000, 1 << 20, 2 << 20, 24].map(served), [100, 10, 1, 0, 100]);
    fails!(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 2 << 20), CUDA_ERROR_INVALID_VALUE);
}
