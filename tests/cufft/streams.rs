//! Transforms in streams, graphs and threads.

use crate::support::*;

#[test]
fn a_transform_waits_in_its_stream_and_the_host_does_not() {
    only_if!(is_cuhip(), "cuhip");
    let (gpu, odd, stream) = (start(), Odd::new(), get!(cuStreamCreate(_, 0)));
    let (real, bytes) = (Array::device(D, &odd.x.values), odd.x.values.len() * D.bytes());
    ok!(cuMemsetD8_v2(odd.x.address, 0, bytes));
    ok!(cufftSetStream(odd.plan, stream));
    let gate = gpu.block(stream);
    ok!(cuMemcpyDtoDAsync_v2(odd.x.address, real.address, bytes, stream));
    ok!(odd.start());
    drop(gate);
    odd.expect();
}

#[test]
fn a_transform_goes_into_a_graph_even_if_it_is_planned_meanwhile() {
    only_if!(is_cuhip(), "cuhip");
    let (_gpu, odd, stream, x) = (start(), Odd::new(), get!(cuStreamCreate(_, 1)), Array::some(C, 8));
    ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    let late = eights(1);
    [odd.plan, late].into_iter().for_each(|plan| ok!(cufftSetStream(plan, stream)));
    ok!(odd.start());
    run!("ExecC2C", late, x, x, INVERSE);
    let executable = get!(cuGraphInstantiateWithFlags(_, get!(cuStreamEndCapture(stream, _)), 0));
    [&odd.y, &x].iter().for_each(|array| array.expect_changes([]));
    (0..2).for_each(|_| ok!(cuGraphLaunch(executable, stream)));
    ok!(cuStreamSynchronize(stream));
    odd.expect();
    x.expect(fourier(&fourier(&x.values, &[8], INVERSE), &[8], INVERSE));
}

#[test]
fn threads_plan_at_once_and_share_a_plan() {
    let (gpu, shared) = (start(), eights(1));
    let context = gpu.context;
    std::thread::scope(|scope| {
        for batch in 1..5 {
            scope.spawn(move || {
                ok!(cuCtxSetCurrent(context));
                let own = eights(batch);
                check_complex(shared, &[8], 1);
                check_complex(own, &[8], batch);
                ok!(cufftDestroy(own));
            });
        }
    });
}
