//! Allocation nodes.

use cuhip_testkit::*;

use crate::support::*;

fn attribute(attribute: CUgraphMem_attribute) -> u64 {
    let mut value = 0_u64;
    ok!(cuDeviceGetGraphMemAttribute(0, attribute, (&raw mut value).cast()));
    value
}

#[test]
fn memory_lives_from_a_launch_until_it_is_freed() {
    let (bench, graph) = (Bench::new(), graph());
    let mut request = CUDA_MEM_ALLOC_NODE_PARAMS { bytesize: 1 << 20, ..Default::default() };
    (request.poolProps.allocType, request.poolProps.location.r#type) =
        (CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_LOCATION_TYPE_DEVICE);
    let node = get!(cuGraphAddMemAllocNode(_, graph, null(), 0, &mut request));
    let fill = CUDA_MEMSET_NODE_PARAMS { dst: request.dptr, pitch: 0, value: 7, elementSize: 4, width: 1, height: 1 };
    ok!(cuGraphAddMemsetNode(&mut CUgraphNode::default(), graph, &node, 1, &fill, bench.gpu.context));
    let found: CUDA_MEM_ALLOC_NODE_PARAMS = get!(cuGraphMemAllocNodeGetParams(node, _));
    assert_eq!((kind(node), found.dptr), (CU_GRAPH_NODE_TYPE_MEM_ALLOC, request.dptr));
    fails!(cuGraphClone(&mut CUgraph::default(), graph), CUDA_ERROR_NOT_SUPPORTED);

    let (executable, freeing) = (instantiate(graph), crate::support::graph());
    bench.replay(executable);
    fails!(cuGraphLaunch(executable, bench.stream), CUDA_ERROR_INVALID_VALUE);
    let free = get!(cuGraphAddMemFreeNode(_, freeing, null(), 0, request.dptr));
    assert_eq!(request.dptr, get!(cuGraphMemFreeNodeGetParams(free, _)));
    bench.run(freeing);
    bench.replay(executable);
    ok!(cuGraphExecDestroy(executable));
    [graph, freeing].into_iter().for_each(|graph| ok!(cuGraphDestroy(graph)));
    assert_eq!(bench.gpu.read::<u32>(request.dptr, 1), [7]);
    assert!(attribute(CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT) >= 1 << 20);

    ok!(cuMemFree_v2(request.dptr));
    ok!(cuDeviceGraphMemTrim(0));
    assert!(attribute(CU_GRAPH_MEM_ATTR_USED_MEM_HIGH) >= 1 << 20);
    ok!(cuDeviceSetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_USED_MEM_HIGH, (&mut 0_u64 as *mut u64).cast()));
    assert_eq!([CU_GRAPH_MEM_ATTR_USED_MEM_HIGH, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT].map(attribute), [0, 0]);
}
