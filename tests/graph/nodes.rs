//! Each type of node: added, read back, and changed in its graph and in an executable.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use cuhip_testkit::*;

use crate::support::*;

#[test]
fn kernel() {
    let bench = Bench::new();
    let (graph, nodes) = bench.chain(&[1, 2]);
    let found: CUDA_KERNEL_NODE_PARAMS = get!(cuGraphKernelNodeGetParams_v2(nodes[0], _));
    ok!(cuGraphKernelNodeSetParams_v2(nodes[1], &found));
    let executable = instantiate(graph);
    assert_eq!((kind(nodes[0]), found.func, bench.replay(executable)), (CU_GRAPH_NODE_TYPE_KERNEL, bench.append, 11));
    bench.digit(7, |kernel| ok!(cuGraphExecKernelNodeSetParams_v2(executable, nodes[0], kernel)));
    assert_eq!((bench.replay(executable), bench.run(graph)), (71, 11));
    let old: CUDA_KERNEL_NODE_PARAMS_v1 = get!(cuGraphKernelNodeGetParams(nodes[0], _));
    ok!(cuGraphExecKernelNodeSetParams(executable, nodes[0], &old));
    assert_eq!(bench.replay(executable), 11);
    fails!(
        cuGraphKernelNodeSetParams_v2(nodes[0], &CUDA_KERNEL_NODE_PARAMS { blockDimX: 2048, ..found }),
        CUDA_ERROR_INVALID_VALUE
    );
}

#[test]
fn kernel_attributes() {
    let bench = Bench::new();
    let nodes = bench.chain(&[1, 2]).1;
    ok!(cuGraphKernelNodeSetAttribute(
        nodes[0],
        CU_LAUNCH_ATTRIBUTE_PRIORITY,
        &CUlaunchAttributeValue { priority: -1 }
    ));
    ok!(cuGraphKernelNodeCopyAttributes(nodes[1], nodes[0]));
    let found: CUlaunchAttributeValue = get!(cuGraphKernelNodeGetAttribute(nodes[1], CU_LAUNCH_ATTRIBUTE_PRIORITY, _));
    assert_eq!(status!(found.priority), -1);
}

#[test]
fn copy() {
    let (bench, graph) = (Bench::new(), graph());
    let values = bench.gpu.upload(&[5_u32, 6, 7]);
    let to_word = CUDA_MEMCPY3D {
        dstMemoryType: CU_MEMORYTYPE_DEVICE,
        dstDevice: bench.word,
        WidthInBytes: 4,
        Height: 1,
        Depth: 1,
        ..Default::default()
    };
    let copy =
        |index: u64| CUDA_MEMCPY3D { srcMemoryType: CU_MEMORYTYPE_DEVICE, srcDevice: values + 4 * index, ..to_word };
    let node = get!(cuGraphAddMemcpyNode(_, graph, null(), 0, &copy(0), bench.gpu.context));
    let executable = instantiate(graph);
    assert_eq!(bench.replay(executable), 5);
    ok!(cuGraphMemcpyNodeSetParams(node, &copy(1)));
    ok!(cuGraphExecMemcpyNodeSetParams(executable, node, &copy(2), bench.gpu.context));
    let found: CUDA_MEMCPY3D = get!(cuGraphMemcpyNodeGetParams(node, _));
    assert_eq!(
        (kind(node), found.srcDevice, bench.run(graph), bench.replay(executable)),
        (CU_GRAPH_NODE_TYPE_MEMCPY, values + 4, 6, 7)
    );
}

#[test]
fn fills_of_every_element_size_stay_within_their_rows() {
    let bench = Bench::new();
    for (size, height) in [(1, 1), (2, 1), (4, 1), (1, 2), (2, 2), (4, 2)] {
        let (graph, data) = (graph(), bench.gpu.zeros(48));
        let fill = |value| CUDA_MEMSET_NODE_PARAMS { dst: data, pitch: 16, value, elementSize: size, width: 3, height };
        let expected = |value: u32| {
            Vec::from_iter((0..48).map(|at| {
                if at % 16 < 3 * size && at / 16 < height as u32 { (value >> (at % size * 8)) as u8 } else { 0 }
            }))
        };
        let [first, second, third] =
            [0x0403_0201_u32, 0x0807_0605, 0x0c0b_0a09].map(|value| value & (u32::MAX >> (32 - 8 * size)));
        let node = get!(cuGraphAddMemsetNode(_, graph, null(), 0, &fill(first), bench.gpu.context));
        ok!(cuGraphMemsetNodeSetParams(node, &fill(second)));
        let (found, executable): (CUDA_MEMSET_NODE_PARAMS, _) =
            (get!(cuGraphMemsetNodeGetParams(node, _)), instantiate(graph));
        bench.replay(executable);
        assert_eq!(
            (found.value, found.dst, bench.gpu.read::<u8>(data, 48)),
            (second, data, expected(second)),
            "{size} {height}"
        );
        ok!(cuGraphExecMemsetNodeSetParams(executable, node, &fill(third), bench.gpu.context));
        bench.replay(executable);
        assert_eq!(bench.gpu.read::<u8>(data, 48), expected(third), "{size} {height}");
    }
}

#[test]
fn host() {
    static SEEN: AtomicUsize = AtomicUsize::new(0);
    unsafe extern "C" fn note(data: *mut c_void) {
        SEEN.store(data as usize, SeqCst);
    }
    let (bench, graph) = (Bench::new(), graph());
    let host = |data: usize| CUDA_HOST_NODE_PARAMS { r#fn: Some(note), userData: data as _ };
    let node = get!(cuGraphAddHostNode(_, graph, null(), 0, &host(1)));
    ok!(cuGraphHostNodeSetParams(node, &host(2)));
    let (found, executable): (CUDA_HOST_NODE_PARAMS, _) = (get!(cuGraphHostNodeGetParams(node, _)), instantiate(graph));
    bench.replay(executable);
    assert_eq!((found.userData as usize, SEEN.load(SeqCst)), (2, 2));
    ok!(cuGraphExecHostNodeSetParams(executable, node, &host(3)));
    bench.replay(executable);
    assert_eq!(SEEN.load(SeqCst), 3);
}

#[test]
fn events() {
    let bench = Bench::new();
    let ([a, b, c], other) = ([(); 3].map(|()| bench.gpu.event()), bench.gpu.stream());
    let (waiting, chain) = bench.chain(&[2]);
    let wait = get!(cuGraphAddEventWaitNode(_, waiting, null(), 0, a));
    ok!(cuGraphAddDependencies(waiting, &wait, &chain[0], 1));
    let (recording, chain) = bench.chain(&[1]);
    let record = get!(cuGraphAddEventRecordNode(_, recording, &chain[0], 1, a));
    ok!(cuGraphEventWaitNodeSetEvent(wait, b));
    ok!(cuGraphEventRecordNodeSetEvent(record, b));
    let found: [CUevent; 2] =
        [get!(cuGraphEventWaitNodeGetEvent(wait, _)), get!(cuGraphEventRecordNodeGetEvent(record, _))];
    assert_eq!(found, [b; 2]);
    fails!(cuGraphEventWaitNodeGetEvent(record, &mut CUevent::default()), CUDA_ERROR_INVALID_VALUE);
    let (waiting, recording) = (instantiate(waiting), instantiate(recording));
    ok!(cuGraphExecEventWaitNodeSetEvent(waiting, wait, c));
    ok!(cuGraphExecEventRecordNodeSetEvent(recording, record, c));
    let gate = bench.gpu.block(other);
    ok!(cuGraphLaunch(recording, other));
    ok!(cuGraphLaunch(waiting, bench.stream));
    fails!(cuEventQuery(c), CUDA_ERROR_NOT_READY);
    drop(gate);
    assert_eq!(bench.take(), 12);
}

#[test]
fn memory_operations() {
    let (bench, graph) = (Bench::new(), graph());
    let with = |value, body: &dyn Fn(&CUDA_BATCH_MEM_OP_NODE_PARAMS)| {
        let mut write = CUstreamBatchMemOpParams::default();
        (write.operation, write.writeValue.address, write.writeValue.anonymous.value) =
            (CU_STREAM_MEM_OP_WRITE_VALUE_32, bench.word, value);
        body(&CUDA_BATCH_MEM_OP_NODE_PARAMS { ctx: bench.gpu.context, count: 1, paramArray: &mut write, flags: 0 });
    };
    with(1, &|batch| ok!(cuGraphAddBatchMemOpNode(&mut CUgraphNode::default(), graph, null(), 0, batch)));
    let (node, executable) = (nodes(graph)[0], instantiate(graph));
    assert_eq!((kind(node), bench.replay(executable)), (CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, 1));
    with(2, &|batch| ok!(cuGraphBatchMemOpNodeSetParams(node, batch)));
    with(3, &|batch| ok!(cuGraphExecBatchMemOpNodeSetParams(executable, node, batch)));
    let found: CUDA_BATCH_MEM_OP_NODE_PARAMS = get!(cuGraphBatchMemOpNodeGetParams(node, _));
    assert_eq!(
        (status!((*found.paramArray).writeValue.anonymous.value), bench.run(graph), bench.replay(executable)),
        (2, 2, 3)
    );
}

#[test]
fn the_general_form() {
    let (bench, graph) = (Bench::new(), graph());
    let fill = |value| {
        let mut node = CUgraphNodeParams { r#type: CU_GRAPH_NODE_TYPE_MEMSET, ..Default::default() };
        node.anonymous.memset = CUDA_MEMSET_NODE_PARAMS_v2 {
            dst: bench.word,
            pitch: 0,
            value,
            elementSize: 4,
            width: 1,
            height: 1,
            ctx: bench.gpu.context,
        };
        node
    };
    let node = get!(cuGraphAddNode_v2(_, graph, null(), null(), 0, &mut fill(1)));
    let executable = instantiate(graph);
    assert_eq!(bench.replay(executable), 1);
    ok!(cuGraphNodeSetParams(node, &mut fill(2)));
    ok!(cuGraphExecNodeSetParams(executable, node, &mut fill(3)));
    assert_eq!((bench.run(graph), bench.replay(executable)), (2, 3));
    fails!(cuGraphNodeSetParams(empty(graph, &[]), &mut fill(2)), CUDA_ERROR_INVALID_VALUE);
}
