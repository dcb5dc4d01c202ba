//! Calls in streams and in graphs.

use crate::gemm::Operands;
use crate::support::*;

/// A blocking one, which reads wait for.
fn own_stream(blas: &Blas) -> CUstream {
    let stream = get!(cuStreamCreate(_, 0));
    ok!(cublasSetStream_v2(blas.handle, stream));
    stream
}

fn captured(stream: CUstream, work: impl FnOnce()) -> CUgraph {
    ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    work();
    get!(cuStreamEndCapture(stream, _))
}

fn magnitude(x: &Array) -> f64 {
    x.values.iter().map(|value| value.re.abs()).sum()
}

#[test]
fn calls_wait_in_their_stream_and_the_host_does_not() {
    only_if!(is_cuhip(), "cuhip");
    let blas = blas();
    let stream = own_stream(&blas);
    assert_eq!(get!(cublasGetStream_v2(blas.handle, _)), stream);
    for mode in [CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE] {
        ok!(cublasSetPointerMode_v2(blas.handle, mode));
        let all = Operands::for_mode([S; 3], mode);
        let (real, bytes) = (Array::device(S, &all.a.values), all.a.values.len() * S.bytes());
        ok!(cuMemsetD8_v2(all.a.address, 0, bytes));
        let gate = blas.gpu.block(stream);
        ok!(cuMemcpyDtoDAsync_v2(all.a.address, real.address, bytes, stream));
        ok!(all.start(blas.handle));
        drop(gate);
        all.expect(1);
    }
}

#[test]
fn busy_streams_have_their_own_workspace_and_idle_ones_pass_it_on() {
    only_if!(is_cuhip(), "cuhip");
    let blas = blas();
    ok!(cublasSetPointerMode_v2(blas.handle, CUBLAS_POINTER_MODE_DEVICE));
    let (x, result) = (Array::some(S, 5000), Array::some(S, 1));
    let allocations = || {
        let calls = record_hip(|| run!(blas, "Sasum", x.values.len(), x, 1, result));
        calls.iter().filter(|call| call.name == "hipMalloc").count()
    };
    let gate = blas.gpu.block(own_stream(&blas));
    assert_eq!([allocations(), allocations()], [1, 0]);
    let second = own_stream(&blas);
    assert_eq!(allocations(), 1);
    drop(gate);
    blas.gpu.synchronize();
    ok!(cuStreamDestroy_v2(second));
    own_stream(&blas);
    assert_eq!(allocations(), 0);
    result.expect([magnitude(&x)]);
}

#[test]
#[ignore = "slow"]
fn a_result_larger_than_a_workspace_is_borrowed_in_stream_order() {
    const ORDER: usize = 1500;
    let blas = blas();
    ok!(cublasSetPointerMode_v2(blas.handle, CUBLAS_POINTER_MODE_DEVICE));
    let (x, one, c) = (Array::some(Z, ORDER), Array::device(Z, &[Number::ONE]), Array::some(Z, ORDER * ORDER));
    run!(blas, "Zgemm", N, N, ORDER, ORDER, 1, one, x, ORDER, x, 1, one, c, ORDER);
    c.expect((0..ORDER * ORDER).map(|at| c.values[at] + x.values[at % ORDER] * x.values[at / ORDER]));
}

#[test]
fn a_graph_outlives_the_handle_and_its_clone_runs() {
    only_if!(is_cuhip(), "cuhip");
    let blas = blas();
    let (stream, all, x, sum) = (own_stream(&blas), Operands::new([S; 3], 0), Array::some(S, 5000), Array::some(S, 1));
    let graph = captured(stream, || {
        ok!(all.start(blas.handle));
        ok!(cublasSetPointerMode_v2(blas.handle, CUBLAS_POINTER_MODE_DEVICE));
        run!(blas, "Sasum", x.values.len(), x, 1, sum);
        // This one is a fill, not a kernel.
        run!(blas, "Sasum", 0, x, 1, x);
        assert_eq!(attempt!(blas, "Sgemv", 7, 1, 1, x, x, 1, x, 1, x, x, 1), CUBLAS_STATUS_INVALID_VALUE);
    });
    let clone = get!(cuGraphClone(_, graph));
    ok!(cuGraphDestroy(graph));
    ok!(cublasDestroy_v2(blas.handle));
    let executable = get!(cuGraphInstantiateWithFlags(_, clone, 0));
    ok!(cuGraphDestroy(clone));
    [&all.c, &sum, &x].iter().for_each(|array| array.expect_changes([]));
    ok!(cuGraphLaunch(executable, stream));
    ok!(cuGraphExecDestroy(executable));
    all.expect(1);
    sum.expect([magnitude(&x)]);
    x.expect_changes([(0, Number::ZERO)]);
}

#[test]
fn an_executable_is_updated_from_a_new_capture() {
    only_if!(is_cuhip(), "cuhip");
    let blas = blas();
    let (stream, rounds) = (own_stream(&blas), [H, H, S].map(|kind| (Operands::new([kind; 3], 1), Array::some(S, 3))));
    let mut executable = None;
    for (all, x) in &rounds {
        let graph = captured(stream, || {
            // llama.cpp makes its handle when it first needs one.
            let handle = get!(cublasCreate_v2(_));
            ok!(cublasSetStream_v2(handle, stream));
            ok!(all.start(handle));
            run!(blas, "Sscal", 3, Array::of(S, &[2.0]), *x, 1);
        });
        match executable {
            Some(executable) => ok!(cuGraphExecUpdate_v2(executable, graph, &mut Default::default())),
            None => executable = Some(get!(cuGraphInstantiateWithFlags(_, graph, 0))),
        }
        ok!(cuGraphDestroy(graph));
        ok!(cuGraphLaunch(executable.unwrap(), stream));
    }
    for (all, x) in &rounds {
        all.expect(1);
        x.expect(x.values.iter().map(|value| value * 2.0));
    }
}

#[test]
fn solvers_go_into_a_graph() {
    let blas = blas();
    let (stream, one) = (own_stream(&blas), Array::of(S, &[1.0]));
    let [a, x, y, z] = [&[2.0, 4.0, 1.0, 3.0][..], &[4.0, 10.0], &[4.0, 10.0], &[4.0, 10.0]]
        .map(|values| Array::device(S, &values.iter().map(Number::from).collect::<Vec<_>>()));
    let ([matrices, ys, zs], pivots, verdict) =
        ([&a, &y, &z].map(|it| it.list([0])), Array::some(I32, 2), Array::scalar(I32));
    let info = optional_workspace().0;
    let graph = captured(stream, || {
        run!(blas, "Strsv", UPPER, N, CUBLAS_DIAG_UNIT, 2, a, 2, x, 1);
        run!(blas, "StrsmBatched", CUBLAS_SIDE_LEFT, LOWER, N, CUBLAS_DIAG_UNIT, 2, 1, one, matrices, 2, ys, 2, 1);
        run!(blas, "SgetrfBatched", 2, matrices, 2, pivots, info, 1);
        run!(blas, "SgetrsBatched", N, 2, 1, matrices, 2, pivots, zs, 2, verdict, 1);
    });
    a.expect_changes([]);
    ok!(cuGraphLaunch(get!(cuGraphInstantiateWithFlags(_, graph, 0)), stream));
    x.expect([-6.0, 10.0]);
    y.expect([4.0, -6.0]);
    z.expect([1.0, 2.0]);
}

#[test]
fn a_result_on_the_host_spoils_a_capture_and_no_more() {
    only_if!(is_cuhip(), "cuhip");
    let blas = blas();
    let (stream, x, result) = (own_stream(&blas), Array::some(S, 3), Array::scalar(S));
    ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    assert_eq!(attempt!(blas, "Sasum", 3, x, 1, result), CUBLAS_STATUS_EXECUTION_FAILED);
    fails!(cuStreamEndCapture(stream, &mut CUgraph::default()), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    let graph = captured(stream, || run!(blas, "Sscal", 3, Array::of(S, &[2.0]), x, 1));
    ok!(cuGraphLaunch(get!(cuGraphInstantiateWithFlags(_, graph, 0)), stream));
    run!(blas, "Sasum", 3, x, 1, result);
    result.expect([2.0 * magnitude(&x)]);
}

#[test]
fn a_capture_and_another_threads_waits_leave_each_other_alone() {
    const CALLS: usize = 200;
    let blas = blas();
    let (stream, x, y, context) =
        (blas.gpu.stream(), Array::some(S, 2), Array::some(S, 2), get!(cuCtxCreate_v2(_, 0, 0)));
    get!(cuCtxPopCurrent_v2(_));
    ok!(cublasSetStream_v2(blas.handle, stream));
    let is_done = std::sync::atomic::AtomicBool::new(false);
    let graph = std::thread::scope(|scope| {
        scope.spawn(|| {
            ok!(cuCtxSetCurrent(context));
            let (own, mut mode) = (Array::some(S, 2), CU_STREAM_CAPTURE_MODE_RELAXED);
            ok!(cuThreadExchangeStreamCaptureMode(&mut mode));
            while !is_done.load(std::sync::atomic::Ordering::Relaxed) {
                own.expect_changes([]);
                ok!(cuCtxSynchronize());
            }
        });
        ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
        let statuses: Vec<_> =
            (0..CALLS).map(|_| attempt!(blas, "Saxpy", 2, Array::of(S, &[1.0]), x, 1, y, 1)).collect();
        is_done.store(true, std::sync::atomic::Ordering::Relaxed);
        assert_eq!(statuses, [0; CALLS]);
        get!(cuStreamEndCapture(stream, _))
    });
    ok!(cuGraphLaunch(get!(cuGraphInstantiateWithFlags(_, graph, 0)), stream));
    blas.gpu.synchronize();
    y.expect(y.values.iter().zip(&x.values).map(|(y, x)| y + x * CALLS as f64));
    ok!(cuCtxDestroy_v2(context));
}

/// Far from singular, also with ones on its diagonal.
fn dominant(kind: Kind, order: usize) -> Matrix {
    let values = kind.samples(order * order);
    Matrix::new(order, order, |row, column| values[row + column * order] / if row == column { 1.0 } else { 256.0 })
}

#[test]
fn large_triangles_go_into_a_graph() {
    const ORDER: usize = 100;
    const OTHER: usize = 70;
    let blas = blas();
    let stream = own_stream(&blas);
    for turn in 0..12_u32 {
        let (side, fill, operation, diagonal) = (turn % 2, turn / 2 % 2, turn / 4, turn % 5 % 2);
        let (kind, wide) = ([C, Z, S, D, C][turn as usize % 5], ["", "_64"][turn as usize % 3 / 2]);
        let (rows, columns) = if side == CUBLAS_SIDE_LEFT { (ORDER, OTHER) } else { (OTHER, ORDER) };
        let (wholes, alpha) = ([(); 2].map(|()| dominant(kind, ORDER)), Array::scalar(kind));
        let a = Array::device(kind, &[&wholes[0].values[..], &wholes[1].values].concat());
        let (leading, each) = (rows + 1, (rows + 1) * columns);
        let b = Array::device(kind, &kind.samples(2 * each));
        let (triangles, targets) = (a.list([0, ORDER * ORDER]), b.list([0, each]));
        let graph = captured(stream, || {
            let name = format!("{kind}trsmBatched{wide}");
            run!(
                blas, "{name}", side, fill, operation, diagonal, rows, columns, alpha, triangles, ORDER, targets,
                leading, 2
            );
        });
        ok!(cuGraphLaunch(get!(cuGraphInstantiateWithFlags(_, graph, 0)), stream));
        let solved = b.read();
        for (whole, start) in wholes.iter().zip([0, each]) {
            let triangle = Matrix::new(ORDER, ORDER, |row, column| match row == column {
                true if diagonal == CUBLAS_DIAG_UNIT => Number::from(1.0),
                false if (row < column) != (fill == UPPER) => Number::from(0.0),
                _ => whole.values[row + column * ORDER],
            });
            let [given, x] =
                [&b.values, &solved].map(|values| Matrix::stored(&values[start..], rows, columns, leading));
            let triangle = triangle.operated(operation);
            let product = if side == CUBLAS_SIDE_LEFT { triangle.times(&x) } else { x.times(&triangle) };
            kind.assert_close(&product.values, &given.scaled(alpha.values[0]).values);
        }
    }
}

#[test]
fn large_factors_go_into_a_graph() {
    const ORDER: usize = 130;
    let blas = blas();
    let (stream, whole, info, verdict) =
        (own_stream(&blas), dominant(S, ORDER), optional_workspace().0, Array::scalar(I32));
    let identity = Matrix::new(ORDER, ORDER, |row, column| Number::from(f64::from(row == column)));
    let arrays = [&whole, &identity, &identity].map(|it| Array::device(S, &it.values));
    let ([factors, solved, inverse], pivots) = (arrays.each_ref().map(|it| it.list([0])), Array::some(I32, ORDER));
    let graph = captured(stream, || {
        run!(blas, "SgetrfBatched", ORDER, factors, ORDER, pivots, info, 1);
        run!(blas, "SgetrsBatched", N, ORDER, ORDER, factors, ORDER, pivots, solved, ORDER, verdict, 1);
        run!(blas, "SgetriBatched", ORDER, factors, ORDER, pivots, inverse, ORDER, info, 1);
    });
    ok!(cuGraphLaunch(get!(cuGraphInstantiateWithFlags(_, graph, 0)), stream));
    for result in &arrays[1..] {
        S.assert_close(&whole.times(&Matrix::stored(&result.read(), ORDER, ORDER, ORDER)).values, &identity.values);
    }
}
