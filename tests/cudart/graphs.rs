//! The structure of graphs, their executables, and user objects.

use crate::graph_nodes::{Appending, graph, run};
use crate::support::*;

#[test]
fn edges_decide_the_order() {
    let (_runtime, graph) = (runtime(), graph());
    let data = upload(&[0_u32]);
    let [one, two] = [1, 2].map(|digit| Appending::new(data, digit).add_to(graph));
    let empty = get!(cudaGraphAddEmptyNode(_, graph, &two, 1));
    assert_eq!(cudaGraphNodeTypeEmpty, get!(cudaGraphNodeGetType(empty, _)));
    ok!(cudaGraphAddDependencies(graph, &empty, &one, null(), 1));
    run(graph);
    assert_eq!(word(data), 21);
    assert_eq!(two, get!(cudaGraphGetRootNodes(graph, _, &mut 1)));
    assert_eq!(two, get!(cudaGraphNodeGetDependencies(empty, _, null_mut(), &mut 1)));
    assert_eq!(one, get!(cudaGraphNodeGetDependentNodes(empty, _, null_mut(), &mut 1)));
    ok!(cudaGraphRemoveDependencies(graph, &two, &empty, null(), 1));
    assert_eq!((empty, one), get!(cudaGraphGetEdges(graph, _, _, null_mut(), &mut 1)));

    let clone = get!(cudaGraphClone(_, graph));
    ok!(cudaGraphDestroyNode(get!(cudaGraphNodeFindInClone(_, two, clone))));
    assert_eq!([3_usize, 2], [graph, clone].map(|graph| -> usize { get!(cudaGraphGetNodes(graph, null_mut(), _)) }));
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = CString::new(file.path().to_str().unwrap()).unwrap();
    ok!(cudaGraphDebugDotPrint(graph, path.as_ptr(), 0));
    assert!(std::fs::read_to_string(file).unwrap().contains("digraph"));
}

#[test]
fn an_executable_can_be_updated_and_its_nodes_turned_off() {
    let _runtime = runtime();
    let (data, [first, second]) = (upload(&[0_u32]), [graph(), graph()]);
    let node = Appending::new(data, 1).add_to(first);
    Appending::new(data, 2).add_to(second);
    let flags = u64::from(cudaGraphInstantiateFlagAutoFreeOnLaunch);
    let executable = get!(cudaGraphInstantiateWithFlags(_, first, flags));
    assert_eq!(flags, get!(cudaGraphExecGetFlags(executable, _)));
    ok!(cudaGraphUpload(executable, DEFAULT));
    ok!(cudaGraphLaunch(executable, DEFAULT));
    let outcome: cudaGraphExecUpdateResultInfo = get!(cudaGraphExecUpdate(executable, second, _));
    ok!(cudaGraphLaunch(executable, DEFAULT));
    ok!(cudaGraphNodeSetEnabled(executable, node, 0));
    ok!(cudaGraphLaunch(executable, DEFAULT));
    assert_eq!(
        (outcome.result, get!(cudaGraphNodeGetEnabled(executable, node, _)), word(data)),
        (cudaGraphExecUpdateSuccess, 0_u32, 12)
    );
    ok!(cudaGraphExecDestroy(executable));
    if is_cuhip() {
        assert_ne!(status!(cudaGraphLaunch(executable, DEFAULT)), cudaSuccess);
    }

    let mut parameters = cudaGraphInstantiateParams { result_out: cudaGraphInstantiateError, ..Default::default() };
    ok!(cudaGraphLaunch(get!(cudaGraphInstantiateWithParams(_, first, &mut parameters)), DEFAULT));
    assert_eq!((parameters.result_out, word(data)), (cudaGraphInstantiateSuccess, 121));
}

#[test]
fn a_user_object_lives_until_its_last_reference_goes() {
    let (_runtime, graph) = (runtime(), graph());
    let ends = pinned(&[0_u32]);
    let object = get!(cudaUserObjectCreate(_, ends, Some(increment), 1, cudaUserObjectNoDestructorSync));
    ok!(cudaUserObjectRetain(object, 1));
    ok!(cudaGraphRetainUserObject(graph, object, 2, 0));
    ok!(cudaUserObjectRelease(object, 2));
    ok!(cudaGraphReleaseUserObject(graph, object, 1));
    assert_eq!(word(ends), 0);
    ok!(cudaGraphDestroy(graph));
    eventually(|| word(ends) == 1);
}

#[test]
fn graphs_allocate_and_free() {
    let bytes = |which| {
        let mut value = 0_u64;
        ok!(cudaDeviceGetGraphMemAttribute(0, which, target(&mut value)));
        value
    };
    let (_runtime, graph) = (runtime(), graph());
    let properties = crate::memory::pool_properties(cudaMemHandleTypeNone);
    let mut request = cudaMemAllocNodeParams { poolProps: properties, bytesize: 1 << 20, ..Default::default() };
    let first = get!(cudaGraphAddMemAllocNode(_, graph, null(), 0, &mut request));
    let mut general = cudaGraphNodeParams { r#type: cudaGraphNodeTypeMemAlloc, ..Default::default() };
    general.anonymous.alloc = cudaMemAllocNodeParamsV2 { poolProps: properties, bytesize: 64, ..Default::default() };
    let second = get!(cudaGraphAddNode(_, graph, &first, null(), 1, &mut general));
    let found: [cudaMemAllocNodeParams; 2] = [first, second].map(|node| get!(cudaGraphMemAllocNodeGetParams(node, _)));
    assert_eq!(found.map(|it| it.dptr), [request.dptr, status!(general.anonymous.alloc.dptr)]);
    let (free, mut freed) = (get!(cudaGraphAddMemFreeNode(_, graph, &second, 1, request.dptr)), null_mut::<c_void>());
    ok!(cudaGraphMemFreeNodeGetParams(free, target(&mut freed)));
    assert_eq!(freed, request.dptr);

    ok!(cudaGraphExecDestroy(run(graph)));
    ok!(cudaGraphDestroy(graph));
    ok!(cudaFree(found[1].dptr));
    assert!(bytes(cudaGraphMemAttrUsedMemHigh) >= 1 << 20);
    ok!(cudaDeviceGraphMemTrim(0));
    ok!(cudaDeviceSetGraphMemAttribute(0, cudaGraphMemAttrUsedMemHigh, target(&mut 0_u64)));
    assert_eq!([cudaGraphMemAttrUsedMemHigh, cudaGraphMemAttrReservedMemCurrent].map(bytes), [0, 0]);
}
