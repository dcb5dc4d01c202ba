//! Each type of node: added, changed in the graph, read back, and changed in the executable.

use crate::support::*;

pub fn graph() -> cudaGraph_t {
    get!(cudaGraphCreate(_, 0))
}

fn replay(executable: cudaGraphExec_t) {
    ok!(cudaGraphLaunch(executable, DEFAULT));
    ok!(cudaStreamSynchronize(DEFAULT));
}

pub fn run(graph: cudaGraph_t) -> cudaGraphExec_t {
    let executable = get!(cudaGraphInstantiate(_, graph, 0));
    replay(executable);
    executable
}

/// The parameters of a node that appends a digit.
pub struct Appending(cudaKernelNodeParams);

impl Appending {
    pub fn new(word: *mut c_void, digit: u32) -> Self {
        let arguments = vec![target(Box::leak(Box::new(word))), target(Box::leak(Box::new(digit)))].leak().as_mut_ptr();
        let func = kernel(c"append").cast_mut();
        Self(cudaKernelNodeParams { func, gridDim: ONE, blockDim: ONE, kernelParams: arguments, ..Default::default() })
    }

    pub fn add_to(&self, graph: cudaGraph_t) -> cudaGraphNode_t {
        get!(cudaGraphAddKernelNode(_, graph, null(), 0, &self.0))
    }

    pub fn general(&self) -> cudaGraphNodeParams {
        let mut general = cudaGraphNodeParams { r#type: cudaGraphNodeTypeKernel, ..Default::default() };
        general.anonymous.kernel = status!(std::mem::transmute::<cudaKernelNodeParams, cudaKernelNodeParamsV2>(self.0));
        general
    }
}

#[test]
fn kernels() {
    let (_runtime, graph) = (runtime(), graph());
    let data = upload(&[0_u32]);
    let node = Appending::new(data, 9).add_to(graph);
    ok!(cudaGraphKernelNodeSetParams(node, &Appending::new(data, 1).0));
    let found: cudaKernelNodeParams = get!(cudaGraphKernelNodeGetParams(node, _));
    assert_eq!((found.func.cast_const(), status!(*(*found.kernelParams.add(1)).cast::<u32>())), (kernel(c"append"), 1));
    let executable = run(graph);
    ok!(cudaGraphExecKernelNodeSetParams(executable, node, &Appending::new(data, 2).0));
    replay(executable);
    ok!(cudaGraphExecNodeSetParams(executable, node, &mut Appending::new(data, 3).general()));
    replay(executable);
    ok!(cudaGraphNodeSetParams(node, &mut Appending::new(data, 4).general()));
    run(graph);
    assert_eq!(word(data), 1234);

    let other = Appending::new(data, 9).add_to(graph);
    ok!(cudaGraphKernelNodeSetAttribute(node, cudaLaunchAttributePriority, &cudaLaunchAttributeValue { priority: -1 }));
    ok!(cudaGraphKernelNodeCopyAttributes(other, node));
    let found: cudaLaunchAttributeValue = get!(cudaGraphKernelNodeGetAttribute(other, cudaLaunchAttributePriority, _));
    assert_eq!(status!(found.priority), -1);
}

fn row(to: *mut c_void, from: *const c_void, width: usize) -> cudaMemcpy3DParms {
    let (extent, kind) = (extent(width, 1, 1), cudaMemcpyHostToDevice);
    cudaMemcpy3DParms { dstPtr: pitched(to, 8, 1), srcPtr: pitched(from, 8, 1), extent, kind, ..Default::default() }
}

#[test]
fn copies() {
    let (_runtime, kind) = (runtime(), cudaMemcpyHostToDevice);
    let (data, from, [boxes, rows]) = (upload(b"........"), pinned(b"abcdefgh"), [graph(), graph()]);
    let at = |offset| data.wrapping_add(offset);
    let node = get!(cudaGraphAddMemcpyNode(_, boxes, null(), 0, &row(at(7), from, 1)));
    ok!(cudaGraphMemcpyNodeSetParams(node, &row(at(0), from, 2)));
    let found: cudaMemcpy3DParms = get!(cudaGraphMemcpyNodeGetParams(node, _));
    assert_eq!((found.dstPtr.ptr, found.srcPtr.ptr, found.extent.width, found.kind), (data, from, 2, kind));
    let executable = run(boxes);
    ok!(cudaGraphExecMemcpyNodeSetParams(executable, node, &row(at(2), from, 1)));
    replay(executable);

    let node = get!(cudaGraphAddMemcpyNode1D(_, rows, null(), 0, at(7), from, 1, kind));
    ok!(cudaGraphMemcpyNodeSetParams1D(node, at(3), from, 2, kind));
    let executable = run(rows);
    ok!(cudaGraphExecMemcpyNodeSetParams1D(executable, node, at(5), from, 1, kind));
    replay(executable);
    let mut general = cudaGraphNodeParams { r#type: cudaGraphNodeTypeMemcpy, ..Default::default() };
    general.anonymous.memcpy.copyParams = row(at(6), from.wrapping_add(7), 1);
    ok!(cudaGraphExecNodeSetParams(executable, node, &mut general));
    replay(executable);
    assert_eq!(&bytes_at(data), b"abaabah.");
}

#[test]
fn copies_of_variables() {
    let (_runtime, table, kind) = (runtime(), table(), cudaMemcpyDefault);
    let (from, back, graph) = (pinned(&[1_u32]), pinned(&[0_u32; 5]), graph());
    let to_table = get!(cudaGraphAddMemcpyNodeToSymbol(_, graph, null(), 0, table, from, 4, 0, kind));
    let from_table = get!(cudaGraphAddMemcpyNodeFromSymbol(_, graph, &to_table, 1, back, table, 4, 0, kind));
    ok!(cudaGraphMemcpyNodeSetParamsToSymbol(to_table, table, from, 4, 4, kind));
    ok!(cudaGraphMemcpyNodeSetParamsFromSymbol(from_table, back, table, 8, 0, kind));
    let executable = run(graph);
    ok!(cudaGraphExecMemcpyNodeSetParamsToSymbol(executable, to_table, table, from, 4, 12, kind));
    ok!(cudaGraphExecMemcpyNodeSetParamsFromSymbol(executable, from_table, back.wrapping_add(8), table, 8, 8, kind));
    replay(executable);
    assert_eq!(read::<u32, 5>(back), [10, 1, 30, 1, 0]);
}

#[test]
fn fills() {
    let (_runtime, graph) = (runtime(), graph());
    let data = upload(&[0_u32; 4]);
    let fill = |index: usize, value| cudaMemsetParams {
        dst: data.wrapping_add(4 * index),
        pitch: 0,
        value,
        elementSize: 4,
        width: 1,
        height: 1,
    };
    let node = get!(cudaGraphAddMemsetNode(_, graph, null(), 0, &fill(0, 9)));
    ok!(cudaGraphMemsetNodeSetParams(node, &fill(1, 1)));
    let found: cudaMemsetParams = get!(cudaGraphMemsetNodeGetParams(node, _));
    let executable = run(graph);
    ok!(cudaGraphExecMemsetNodeSetParams(executable, node, &fill(2, 2)));
    replay(executable);
    let mut general = cudaGraphNodeParams { r#type: cudaGraphNodeTypeMemset, ..Default::default() };
    general.anonymous.memset = status!(std::mem::transmute::<cudaMemsetParams, cudaMemsetParamsV2>(fill(3, 3)));
    ok!(cudaGraphExecNodeSetParams(executable, node, &mut general));
    replay(executable);
    assert_eq!((found.value, read::<u32, 4>(data)), (1, [0, 1, 2, 3]));
}

#[test]
fn host_functions() {
    let (_runtime, graph) = (runtime(), graph());
    let calls = pinned(&[0_u32; 3]);
    let counting = |index: usize| cudaHostNodeParams { r#fn: Some(increment), userData: calls.wrapping_add(4 * index) };
    let node = get!(cudaGraphAddHostNode(_, graph, null(), 0, &counting(0)));
    ok!(cudaGraphHostNodeSetParams(node, &counting(1)));
    let found: cudaHostNodeParams = get!(cudaGraphHostNodeGetParams(node, _));
    let executable = run(graph);
    ok!(cudaGraphExecHostNodeSetParams(executable, node, &counting(2)));
    replay(executable);
    assert_eq!((found.userData, read::<u32, 3>(calls)), (counting(1).userData, [0, 1, 1]));
}

#[test]
fn child_graphs() {
    let _runtime = runtime();
    let (data, [parent, first, second]) = (upload(&[0_u32]), [(); 3].map(|()| graph()));
    Appending::new(data, 1).add_to(first);
    Appending::new(data, 2).add_to(second);
    let node = get!(cudaGraphAddChildGraphNode(_, parent, null(), 0, first));
    assert_eq!(1_usize, get!(cudaGraphGetNodes(get!(cudaGraphChildGraphNodeGetGraph(node, _)), null_mut(), _)));
    let executable = run(parent);
    ok!(cudaGraphExecChildGraphNodeSetParams(executable, node, second));
    replay(executable);
    assert_eq!(word(data), 12);
}

#[test]
fn events() {
    let (_runtime, graph) = (runtime(), graph());
    let [unused, first, second, idle, late]: [cudaEvent_t; 5] = [(); 5].map(|()| get!(cudaEventCreate(_)));
    let wait = get!(cudaGraphAddEventWaitNode(_, graph, null(), 0, unused));
    let record = get!(cudaGraphAddEventRecordNode(_, graph, &wait, 1, unused));
    ok!(cudaGraphEventWaitNodeSetEvent(wait, idle));
    ok!(cudaGraphEventRecordNodeSetEvent(record, first));
    assert_eq!(
        (idle, first),
        (get!(cudaGraphEventWaitNodeGetEvent(wait, _)), get!(cudaGraphEventRecordNodeGetEvent(record, _)))
    );
    let (executable, [held, own]) = (run(graph), [stream(), stream()]);
    ok!(cudaGraphExecEventWaitNodeSetEvent(executable, wait, late));
    ok!(cudaGraphExecEventRecordNodeSetEvent(executable, record, second));
    let stall = Stall::new(held);
    ok!(cudaEventRecord(late, held));
    ok!(cudaGraphLaunch(executable, own));
    fails!(cudaStreamQuery(own), cudaErrorNotReady);
    drop(stall);
    ok!(cudaStreamSynchronize(own));
    ok!(cudaEventElapsedTime(&mut 0., first, second));
    fails!(cudaEventElapsedTime(&mut 0., first, unused), cudaErrorInvalidResourceHandle);
}
