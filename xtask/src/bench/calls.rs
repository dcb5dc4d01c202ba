//! What the driver and the runtime add to a call, and to the start of a process. `calls.c` does the timing.

use std::process::Command;

use anyhow::{Result, ensure};
use cuhip_rocm::Component;

use super::{Bench, Row, Target};
use crate::workspace;

const ARCHITECTURE: &str = "gfx1100";
const ROUNDS_IN_PROCESS: usize = 5;
const KERNEL: &str = ".version 7.0\n.target sm_75\n.address_size 64\n\
                      .visible .entry idle(.param .u64 a, .param .u64 b, .param .u32 n) { ret; }\n";

const BYPASSED: &str = "Loops of a million calls, on the recording HIP set to return at once.";
const TWO_THREADS: &str = "As above, by each thread's CPU time, with a stream and an event for each thread.";
const LAUNCHES: &str = "The median of 200 launches of one kernel into a stalled stream, on AMD's HIP and the mock.";
const COPIES: &str = "The median of 200 copies of 64 bytes into a stalled stream, on AMD's HIP and the mock.";
const LEGACY: &str = "While other streams, which do not block it, are busy. On AMD's HIP and the mock.";
const GRAPHS: &str = "The median of 50 launches of ten kernels into a stalled stream, on AMD's HIP and the mock.";
const COUNTED: &str = "Counts malloc and its relatives during the loops above.";
const ALLOCATIONS: &str = "4 KiB at a time while 100,000 allocations are live, on AMD's HIP and the mock.";
const QUERIES: &str = "Loops of a million calls, on AMD's HIP and the mock.";
const REGISTERING: &str = "CPU time in a new process, for 459 modules.";
const STARTS: &str = "The median of 40 runs, from posix_spawn to exit.";

/// The label that `calls.c` prints, then the row's name, baseline, unit, target and method.
const ROWS: &[(&str, &str, &str, &str, Target, &str)] = &[
    ("query", "cuStreamQuery", "hipStreamQuery", "ns", Target::More(10.0), BYPASSED),
    ("record", "cuEventRecord", "hipEventRecord", "ns", Target::More(10.0), BYPASSED),
    ("query2", "cuStreamQuery from two threads", "hipStreamQuery", "ns", Target::More(10.0), TWO_THREADS),
    ("record2", "cuEventRecord from two threads", "hipEventRecord", "ns", Target::More(10.0), TWO_THREADS),
    ("copying", "A small copy", "hipMemcpyAsync", "ns", Target::None, BYPASSED),
    ("copying2", "A small copy from two threads", "hipMemcpyAsync", "ns", Target::None, TWO_THREADS),
    ("mallocs", "Heap use of forwarded calls", "the HIP calls", "allocations", Target::More(0.0), COUNTED),
    ("params", "cuLaunchKernel with kernelParams", "hipModuleLaunchKernel", "ns", Target::Times(1.05), LAUNCHES),
    ("extra", "cuLaunchKernel with extra", "hipModuleLaunchKernel", "ns", Target::Times(1.05), LAUNCHES),
    ("copy", "cuMemcpyDtoDAsync", "hipMemcpyDtoDAsync", "ns", Target::Times(1.05), COPIES),
    ("copy2", "cuMemcpyDtoDAsync from two threads", "hipMemcpyDtoDAsync", "ns", Target::Times(1.05), COPIES),
    ("legacy", "A query of the legacy stream", "hipStreamQuery", "ns", Target::Times(1.05), LEGACY),
    ("legacy2", "A query of the legacy stream from two threads", "hipStreamQuery", "ns", Target::Times(1.05), LEGACY),
    ("graph", "cuGraphLaunch", "hipGraphLaunch", "ns", Target::Times(1.05), GRAPHS),
    ("graph2", "cuGraphLaunch from two threads", "hipGraphLaunch", "ns", Target::Times(1.05), GRAPHS),
    ("memory", "cuMemAlloc and cuMemFree", "hipMalloc and hipFree", "ns", Target::Times(1.1), ALLOCATIONS),
    ("chevrons", "A launch with <<<>>>", "hipModuleLaunchKernel", "ns", Target::Times(1.1), LAUNCHES),
    ("cudaGetDevice", "cudaGetDevice", "hipGetDevice", "ns", Target::Times(1.0), QUERIES),
    ("cudaGetLastError", "cudaGetLastError", "hipGetLastError", "ns", Target::Times(1.0), QUERIES),
    ("register", "Registering 20,000 kernels and 13,000 variables", "none", "ms", Target::More(20.0), REGISTERING),
    ("start", "Starting /bin/true with us preloaded", "an empty library", "ms", Target::More(0.5), STARTS),
    ("child", "Starting /bin/true from a program under cuhip run", "/bin/true", "ms", Target::More(2.0), STARTS),
    ("run", "cuhip run -- /bin/true", "/bin/true", "ms", Target::More(2.0), STARTS),
];

pub fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let program = bench.compile_c("calls", include_str!("calls.c"), &["-lcuda", "-ldl", "-lpthread"])?;
    let empty = bench.compile_c("empty.so", "", &["-shared"])?;
    let (ptx, object) = (bench.folder.join("idle.ptx"), bench.folder.join("idle.co"));
    std::fs::write(&ptx, KERNEL)?;
    workspace::output(bench.cuhip().args(["compile", "--arch", ARCHITECTURE, "--output"]).args([&object, &ptx]))?;
    let hip = cuhip_rocm::locate_in_prefix(Component::Hip, &bench.rocm).unwrap_or_default();

    let mode = |name: &str, repeats: usize| -> Command {
        let mut command = bench.on_mock(ARCHITECTURE, &program);
        command.args([name, &repeats.to_string()]);
        command
    };
    // Where a process has its code and data shifts a ratio by several hundredths, so each of these gets many.
    let in_many_processes = |name: &str| -> Result<String> {
        (0..bench.repeats)
            .map(|_| workspace::output(mode(name, ROUNDS_IN_PROCESS).args([&hip, &ptx, &object])))
            .collect()
    };
    let mut forward = mode("forward", bench.repeats);
    forward.arg(&bench.recorder).env("CUHIP_HIP_LIBRARY", &bench.recorder).env("CUHIP_TEST_REAL_HIP", &hip);
    let mut start = bench.cuhip();
    start.args(["run", "--"]).arg(&program).args(["start", &bench.repeats.to_string()]);
    start.args([bench.tree.root.join("lib/libcuda.so.1"), empty]).arg(bench.cuhip().get_program());
    let output = [
        workspace::output(&mut forward)?,
        in_many_processes("launch")?,
        in_many_processes("queued")?,
        in_many_processes("runtime")?,
        workspace::output(mode("memory", bench.repeats).arg(&hip))?,
        workspace::output(&mut start)?,
    ]
    .concat();

    let row = |&(label, what, beside, unit, target, method): &(&str, &str, &str, _, _, &str)| {
        let pair = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
            [name, ours, baseline] if name == label => ours.parse().ok().zip(baseline.parse().ok()),
            _ => None,
        };
        let pairs: Vec<_> = output.lines().filter_map(pair).collect();
        ensure!(!pairs.is_empty(), "calls.c printed nothing for {label}");
        Ok(Row { what: what.into(), beside: beside.into(), method: method.into(), unit, pairs, target })
    };
    ROWS.iter().map(row).collect()
}
