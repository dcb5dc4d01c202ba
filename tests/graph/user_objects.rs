//! User objects.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use cuhip_testkit::*;

use crate::support::*;

#[test]
fn an_object_lives_until_the_last_launch_that_holds_it_has_ended() {
    static DESTROYED: AtomicUsize = AtomicUsize::new(0);
    unsafe extern "C" fn destroy(data: *mut c_void) {
        DESTROYED.fetch_add(data as usize, SeqCst);
    }
    let bench = Bench::new();
    let (graph, object) =
        (bench.chain(&[1]).0, get!(cuUserObjectCreate(_, 5 as _, Some(destroy), 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)));
    ok!(cuUserObjectRetain(object, 2));
    ok!(cuGraphRetainUserObject(graph, object, 2, CU_GRAPH_USER_OBJECT_MOVE));
    ok!(cuGraphReleaseUserObject(graph, object, 1));
    ok!(cuUserObjectRelease(object, 1));
    let (executable, gate) = (instantiate(graph), bench.gpu.block(bench.stream));
    ok!(cuGraphLaunch(executable, bench.stream));
    ok!(cuGraphDestroy(graph));
    ok!(cuGraphExecDestroy(executable));
    assert_eq!(DESTROYED.load(SeqCst), 0);
    drop(gate);
    assert_eq!(bench.take(), 1);
    eventually(|| DESTROYED.load(SeqCst) == 5);
}
