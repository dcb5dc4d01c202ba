//! Nodes and edges.

use cuhip_testkit::*;

use crate::support::*;

fn edges(graph: CUgraph) -> Vec<(CUgraphNode, CUgraphNode)> {
    let (mut from, mut to, mut count) = ([CUgraphNode::NULL; 8], [CUgraphNode::NULL; 8], 8);
    ok!(cuGraphGetEdges_v2(graph, from.as_mut_ptr(), to.as_mut_ptr(), null_mut(), &mut count));
    from.into_iter().zip(to).take(count).collect()
}

#[test]
fn edges_order_the_nodes_and_can_be_changed() {
    let (bench, graph) = (Bench::new(), graph());
    let [a, b] = [1, 2].map(|digit| bench.add(graph, digit, &[]));
    assert_eq!(edges(graph), []);
    ok!(cuGraphAddDependencies_v2(graph, &b, &a, null(), 1));
    assert_eq!((bench.run(graph), edges(graph), nodes(graph)), (21, vec![(b, a)], vec![a, b]));
    assert_eq!(listed(|list, count| status!(cuGraphGetRootNodes(graph, list, count))), [b]);
    assert_eq!(listed(|list, count| status!(cuGraphNodeGetDependencies_v2(a, list, null_mut(), count))), [b]);
    assert_eq!(listed(|list, count| status!(cuGraphNodeGetDependentNodes_v2(b, list, null_mut(), count))), [a]);
    assert_eq!(listed(|list, count| status!(cuGraphNodeGetDependentNodes(a, list, count))), []);
    ok!(cuGraphRemoveDependencies_v2(graph, &b, &a, null(), 1));
    ok!(cuGraphAddDependencies(graph, &a, &b, 1));
    assert_eq!(bench.run(graph), 12);
    ok!(cuGraphDestroyNode(a));
    assert_eq!((bench.run(graph), edges(graph)), (2, vec![]));
}

#[test]
fn a_list_is_cut_or_padded_to_its_room() {
    let (_gpu, graph) = (gpu(), graph());
    let [a, b] = [empty(graph, &[]), empty(graph, &[])];
    let (mut list, mut count) = ([CUgraphNode(1); 3], 1);
    ok!(cuGraphGetNodes(graph, list.as_mut_ptr(), &mut count));
    assert_eq!((list, count), ([a, CUgraphNode(1), CUgraphNode(1)], 1));
    count = 3;
    ok!(cuGraphGetNodes(graph, list.as_mut_ptr(), &mut count));
    assert_eq!((list, count), ([a, b, CUgraphNode::NULL], 2));
}

#[test]
fn wrong_edges_are_refused_and_leave_the_graph_as_it_was() {
    let (bench, other) = (Bench::new(), graph());
    let (graph, chain) = bench.chain(&[1, 2]);
    let stranger = empty(other, &[]);
    fails!(cuGraphAddDependencies(graph, &chain[0], &chain[1], 1), CUDA_ERROR_INVALID_VALUE);
    fails!(cuGraphAddDependencies(graph, &chain[0], &chain[0], 1), CUDA_ERROR_INVALID_VALUE);
    fails!(cuGraphAddDependencies(graph, &stranger, &chain[1], 1), CUDA_ERROR_INVALID_VALUE);
    fails!(
        cuGraphAddEmptyNode(&mut CUgraphNode::default(), graph, [chain[0]; 2].as_ptr(), 2),
        CUDA_ERROR_INVALID_VALUE
    );
    assert_eq!((bench.run(graph), nodes(graph)), (12, chain));
    assert_eq!(bench.run(crate::support::graph()), 0, "an empty graph runs");
}

#[test]
fn clones_and_children_are_copies() {
    let bench = Bench::new();
    let ((graph, first), (inner, _)) = (bench.chain(&[1]), bench.chain(&[2, 3]));
    let child: CUgraphNode = get!(cuGraphAddChildGraphNode(_, graph, &first[0], 1, inner));
    bench.add(graph, 4, &[child]);
    ok!(cuGraphDestroy(inner));
    let clone: CUgraph = get!(cuGraphClone(_, graph));
    let nested = nodes(get!(cuGraphChildGraphNodeGetGraph(get!(cuGraphNodeFindInClone(_, child, clone)), _)));
    bench.digit(9, |kernel| ok!(cuGraphKernelNodeSetParams_v2(nested[1], kernel)));
    assert_eq!((kind(child), bench.run(graph), bench.run(clone)), (CU_GRAPH_NODE_TYPE_GRAPH, 1234, 1294));
}

#[test]
fn a_graph_can_be_drawn() {
    let (bench, folder) = (Bench::new(), tempfile::tempdir().unwrap());
    let path = folder.path().join("graph.dot");
    let name = CString::new(path.to_str().unwrap()).unwrap();
    ok!(cuGraphDebugDotPrint(bench.chain(&[1, 2]).0, name.as_ptr(), 0));
    let drawing = std::fs::read_to_string(path).unwrap();
    assert!(drawing.contains("digraph") && drawing.contains("->"), "{drawing}");
}
