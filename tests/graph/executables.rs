//! Instantiating, launching and updating.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cuhip_testkit::*;

use crate::support::*;

#[test]
fn each_way_to_instantiate_gives_an_executable_that_outlives_its_graph() {
    let bench = Bench::new();
    let graph = bench.chain(&[4, 2]).0;
    let flags = CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH.into();
    let mut parameters = CUDA_GRAPH_INSTANTIATE_PARAMS { flags, result_out: 9, ..Default::default() };
    let all = [
        instantiate(graph),
        get!(cuGraphInstantiate_v2(_, graph, null_mut(), null_mut(), 0)),
        get!(cuGraphInstantiateWithParams(_, graph, &mut parameters)),
    ];
    ok!(cuGraphDestroy(graph));
    ok!(cuGraphUpload(all[0], bench.stream));
    assert_eq!(all.map(|executable| bench.replay(executable)), [42; 3]);
    assert_eq!((parameters.result_out, get!(cuGraphExecGetFlags(all[2], _))), (CUDA_GRAPH_INSTANTIATE_SUCCESS, flags));
}

#[test]
fn an_update_takes_parameters_but_no_other_shape() {
    let bench = Bench::new();
    let first = bench.chain(&[1, 2]).0;
    let executable = instantiate(first);
    ok!(cuGraphDestroy(first));
    let update = |graph| {
        let mut information = CUgraphExecUpdateResultInfo::default();
        (status!(cuGraphExecUpdate_v2(executable, graph, &mut information)), information.result)
    };
    assert_eq!(update(bench.chain(&[3, 4]).0), (CUDA_SUCCESS, CU_GRAPH_EXEC_UPDATE_SUCCESS));
    let (other_type, chain) = bench.chain(&[5]);
    assert_eq!(update(other_type), (CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED));
    empty(other_type, &chain);
    assert_eq!(
        update(other_type),
        (CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED)
    );
    assert_eq!(bench.replay(executable), 34);
}

#[test]
fn a_child_can_be_replaced() {
    let bench = Bench::new();
    let (graph, first) = bench.chain(&[1]);
    let child = get!(cuGraphAddChildGraphNode(_, graph, &first[0], 1, bench.chain(&[2, 3]).0));
    let executable = instantiate(graph);
    ok!(cuGraphExecChildGraphNodeSetParams(executable, child, bench.chain(&[8, 9]).0));
    assert_eq!(bench.replay(executable), 189);
}

#[test]
fn a_node_can_be_switched_off_and_on() {
    let bench = Bench::new();
    let (graph, nodes) = bench.chain(&[1, 2, 3]);
    let executable = instantiate(graph);
    for (enabled, expected) in [(0, 13), (1, 123), (0, 13)] {
        ok!(cuGraphNodeSetEnabled(executable, nodes[1], enabled));
        assert_eq!(
            (get!(cuGraphNodeGetEnabled(executable, nodes[1], _)), bench.replay(executable)),
            (enabled, expected)
        );
    }
}

#[test]
fn queued_launches_keep_their_order_and_their_parameters_and_need_no_handle() {
    let bench = Bench::new();
    let (graph, nodes) = bench.chain(&[1, 2]);
    let (executable, other) = (instantiate(graph), bench.gpu.stream());
    let gate = bench.gpu.block(other);
    ok!(cuGraphLaunch(executable, other));
    bench.digit(3, |kernel| ok!(cuGraphExecKernelNodeSetParams_v2(executable, nodes[0], kernel)));
    ok!(cuGraphLaunch(executable, bench.stream));
    ok!(cuGraphExecDestroy(executable));
    drop(gate);
    assert_eq!(bench.take(), 1232);
}

#[test]
fn a_long_graph_keeps_its_order_on_a_small_stack() {
    let bench = Bench::new();
    let digits: Vec<u32> = (0..5000).map(|index| index % 7).collect();
    let (graph, nodes) = bench.chain(&digits);
    let clone: CUgraph = get!(cuGraphClone(_, graph));
    let (context, stream) = (bench.gpu.context, bench.stream);
    let run = move || {
        ok!(cuCtxSetCurrent(context));
        let executable = instantiate(clone);
        ok!(cuGraphLaunch(executable, stream));
        executable
    };
    let executable = std::thread::Builder::new().stack_size(128 << 10).spawn(run).unwrap().join().unwrap();
    let number = |digits: &[u32]| digits.iter().fold(0_u32, |word, digit| word.wrapping_mul(10).wrapping_add(*digit));
    assert_eq!(bench.take(), number(&digits));

    // The word keeps 32 digits, which here lie on both sides of the place where the graph is cut.
    let changed = get!(cuGraphNodeFindInClone(_, nodes[4990], clone));
    bench.digit(9, |kernel| ok!(cuGraphExecKernelNodeSetParams_v2(executable, changed, kernel)));
    assert_eq!(bench.replay(executable), number(&[&digits[..4990], &[9], &digits[4991..]].concat()));
}

#[test]
fn hip_keeps_a_bounded_number_of_changes() {
    let bench = Bench::new();
    let (graph, nodes) = bench.chain(&[1, 2]);
    let executable = instantiate(graph);
    let calls = record_hip(|| {
        for digit in (0..1200).map(|step| step % 10) {
            bench.digit(digit, |kernel| ok!(cuGraphExecKernelNodeSetParams_v2(executable, nodes[0], kernel)));
            assert_eq!(bench.replay(executable), digit * 10 + 2);
        }
    });
    let count = |name| calls.iter().filter(|call| call.name == name).count();
    assert_eq!([count("hipGraphInstantiateWithFlags"), count("hipGraphExecDestroy")], [2, 2]);
}

#[test]
fn a_queued_launch_keeps_its_host_function() {
    unsafe extern "C" fn count(counter: *mut c_void) {
        // SAFETY: the test passes a counter that outlives the launches.
        unsafe { &*counter.cast::<AtomicU32>() }.fetch_add(1, Relaxed);
    }
    let (bench, graph, counters) = (Bench::new(), graph(), [0, 0].map(AtomicU32::new));
    let host = |index: usize| CUDA_HOST_NODE_PARAMS { r#fn: Some(count), userData: counters[index].as_ptr().cast() };
    let node = get!(cuGraphAddHostNode(_, graph, null(), 0, &host(0)));
    let (executable, gate) = (instantiate(graph), bench.gpu.block(bench.stream));
    ok!(cuGraphLaunch(executable, bench.stream));
    ok!(cuGraphExecHostNodeSetParams(executable, node, &host(1)));
    ok!(cuGraphLaunch(executable, bench.stream));
    drop(gate);
    bench.gpu.synchronize();
    assert_eq!(counters.map(AtomicU32::into_inner), [1, 1]);
}

#[test]
fn parallel_first_nodes_wait_for_earlier_work_in_the_stream() {
    const PART: usize = 4096;
    let gpu = gpu();
    let (memory, stream, graph) = (gpu.zeros(4 * PART), gpu.stream(), graph());
    let source = gpu.zeros(PART);
    ok!(cuMemsetD8_v2(source, 7, PART));
    gpu.synchronize();
    for part in 0..4 {
        let copy = CUDA_MEMCPY3D {
            srcMemoryType: CU_MEMORYTYPE_DEVICE,
            srcDevice: source,
            dstMemoryType: CU_MEMORYTYPE_DEVICE,
            dstDevice: memory + part * PART as u64,
            WidthInBytes: PART,
            Height: 1,
            Depth: 1,
            ..Default::default()
        };
        let _: CUgraphNode = get!(cuGraphAddMemcpyNode(_, graph, null(), 0, &copy, get!(cuCtxGetCurrent(_))));
    }
    let executable = instantiate(graph);
    for _ in 0..30 {
        ok!(cuMemsetD8Async(memory, 0, 4 * PART, stream));
        ok!(cuGraphLaunch(executable, stream));
        gpu.synchronize();
        assert!(gpu.read::<u8>(memory, 4 * PART) == [7; 4 * PART]);
    }
}
