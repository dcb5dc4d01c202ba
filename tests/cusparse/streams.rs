//! Streams, graphs, contexts, GPUs, threads, faults and `fork`.

use crate::support::*;

/// The driver then loads AMD's HIP itself, as it does for users.
const NO_RECORDER: (&str, &str) = ("CUHIP_HIP_LIBRARY", "");

/// One product with a vector, whose descriptors last only as long as the call, as PyTorch's do.
struct Product {
    a: Stored,
    x: Array,
    y: Array,
    expected: Matrix,
    buffer: u64,
}

impl Product {
    fn new(layout: Layout) -> Self {
        let (a, x) = (thin(S, 4, 6), full(S, 6, 1));
        Self {
            a: Stored::new(S, &a, layout),
            x: Array::device(S, &x.values),
            y: Array::some(S, 4),
            expected: a.times(&x),
            buffer: optional_workspace().0,
        }
    }

    fn start(&self, handle: cusparseHandle_t) -> u32 {
        let (a, x, y) =
            (self.a.descriptor(), create!("CreateDnVec", 6, self.x, S), create!("CreateDnVec", 4, self.y, S));
        let [one, zero] = [1.0, 0.0].map(|value| Array::of(S, &[value]));
        let status = plain!("SpMV", handle.0, N, one, a, x, zero, y, S, 0, self.buffer);
        set!("DestroySpMat", a);
        [x, y].into_iter().for_each(|vector| set!("DestroyDnVec", vector));
        status
    }

    fn expect(&self) {
        self.y.expect(self.expected.values.clone());
    }
}

fn multiply(handle: cusparseHandle_t) {
    let product = Product::new(Layout::csr(0));
    assert_eq!(product.start(handle), 0);
    product.expect();
}

/// Gives `around` the calls that must neither wait nor run at once, and a result that they change.
fn with_queued_work(around: impl FnOnce(&Sparse, CUstream, &dyn Fn(), &Array)) {
    let sparse = sparse();
    let (stream, one, zero) = (sparse.own_stream(), Array::of(S, &[1.0]), Array::of(S, &[0.0]));
    let layouts = [Layout::csr(0), Layout::new(CSC, I32, 0), Layout::new(COO, I64, 0), Layout::blocks([2, 2], 0, 0)];
    let (products, a, x) =
        (layouts.map(Product::new), triangle(&dominant(&thin(S, 4, 4)), false, false), full(S, 4, 4));
    let [stored, sampled] = [(); 2].map(|()| Stored::new(S, &a, Layout::csr(0)));
    let (of_a, plan, compressed) = (stored.descriptor(), create!("SpSM_createDescr"), stored.blank());
    let [given, b, solved, expanded] = [&x, &x, &a, &x].map(|it| Dense::new(S, it, BY_ROWS));
    let buffer = buffer!(sparse, "SpSM_bufferSize", N, N, one, of_a, b.descriptor, solved.descriptor, S, 0, plan);
    run!(sparse, "SpSM_analysis", N, N, one, of_a, b.descriptor, solved.descriptor, S, 0, plan, buffer);
    let (column, of_column) = vector(S, &a.times(&Matrix::stored(&x.values, 4, 1, 4)));
    let single = create!("SpSV_createDescr");
    let buffer = buffer!(sparse, "SpSV_bufferSize", N, one, of_a, 0, 0, S, 0, single);
    run!(sparse, "SpSV_analysis", N, one, of_a, 0, 0, S, 0, single, buffer);
    let work = || {
        run!(sparse, "SpSV_solve", N, one, of_a, of_column, of_column, S, 0, single);
        products.iter().for_each(|product| assert_eq!(product.start(sparse.handle), 0));
        run!(sparse, "SpMM", N, N, one, of_a, given.descriptor, zero, b.descriptor, S, 0, 0);
        run!(sparse, "SpSM_solve", N, N, one, of_a, b.descriptor, solved.descriptor, S, 0, plan);
        run!(sparse, "SDDMM", N, N, one, given.descriptor, given.descriptor, zero, sampled.descriptor(), S, 0, 0);
        run!(sparse, "SparseToDense", of_a, expanded.descriptor, 0, 0);
        run!(sparse, "DenseToSparse_convert", expanded.descriptor, compressed.descriptor(), 0, 0);
    };
    around(&sparse, stream, &work, &products[0].y);
    products.iter().for_each(Product::expect);
    solved.expect(&x);
    sampled.values.expect(sampled.values_of(&x.times(&x)));
    compressed.expect(&stored);
    column.expect(x.values[..4].to_vec());
    set!("SpSM_destroyDescr", plan);
    set!("SpSV_destroyDescr", single);
}

#[test]
fn calls_wait_in_their_stream_and_the_host_does_not() {
    only_if!(is_cuhip(), "cuhip");
    with_queued_work(|sparse, stream, work, result| {
        let gate = sparse.gpu.block(stream);
        ok!(cuMemsetD8Async(result.address, 0, 16, stream));
        work();
        drop(gate);
    });
}

#[test]
fn calls_go_into_a_graph() {
    only_if!(is_cuhip(), "cuhip");
    with_queued_work(|_, stream, work, result| {
        ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        work();
        let graph = get!(cuStreamEndCapture(stream, _));
        result.expect_changes([]);
        ok!(cuGraphLaunch(get!(cuGraphInstantiateWithFlags(_, graph, 0)), stream));
    });
}

#[test]
fn an_analysis_spoils_a_capture_and_no_more() {
    only_if!(is_cuhip(), "cuhip");
    let sparse = sparse();
    let (stream, one, plan) = (sparse.own_stream(), Array::of(S, &[1.0]), create!("SpSV_createDescr"));
    let a = Stored::new(S, &dominant(&thin(S, 4, 4)), Layout::csr(0)).descriptor();
    let buffer = buffer!(sparse, "SpSV_bufferSize", N, one, a, 0, 0, S, 0, plan);
    let analyse = || attempt!(sparse, "SpSV_analysis", N, one, a, 0, 0, S, 0, plan, buffer);
    ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    assert_eq!(analyse(), CUSPARSE_STATUS_EXECUTION_FAILED);
    fails!(cuStreamEndCapture(stream, &mut CUgraph::default()), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    assert_eq!(analyse(), 0);
    set!("SpSV_destroyDescr", plan);
    multiply(sparse.handle);
}

#[test]
fn an_earlier_failure_of_hips_is_not_taken_for_a_sorts() {
    only_if!(is_cuhip(), "cuhip");
    let sparse = sparse();
    let (rows, columns) = (whole(I32, [1, 0]), whole(I32, [0, 1]));
    let buffer = buffer!(sparse, "Xcoosort_bufferSizeExt", 2, 2, 2, rows, columns);
    fails!(cuMemAlloc_v2(&mut 0, 1 << 46), CUDA_ERROR_OUT_OF_MEMORY);
    run!(sparse, "XcoosortByRow", 2, 2, 2, rows, columns, 0, buffer);
    columns.expect([1.0, 0.0]);
}

#[test]
fn two_streams_never_use_the_handles_memory_at_once() {
    only_if!(is_cuhip(), "cuhip");
    let sparse = sparse();
    let ([result, _], (x, of_y)) = (sparse.scalars(S, true), vector(S, &full(S, 1, 1)));
    let of_x = create!("CreateSpVec", 1, 1, whole(I32, [0]), x, 2, 0, S);
    let waits = || {
        let calls = record_hip(|| run!(sparse, "SpVV", N, of_x, of_y, result, S, 0));
        calls.iter().filter(|call| call.name == "hipDeviceSynchronize").count()
    };
    assert_eq!([waits(), waits()], [0, 0]);
    sparse.own_stream();
    assert_eq!([waits(), waits()], [1, 0]);
    result.expect([x.values[0] * x.values[0]]);
}

#[test]
fn a_handle_is_refused_and_then_destroyed_after_its_context() {
    only_if!(is_cuhip(), "cuhip");
    let sparse = sparse();
    let context = get!(cuCtxCreate_v2(_, 0, 0));
    let (handle, product) = (get!(cusparseCreate(_)), Product::new(Layout::csr(0)));
    multiply(handle);
    ok!(cuCtxDestroy_v2(context));
    assert_eq!(product.start(handle), CUSPARSE_STATUS_EXECUTION_FAILED);
    ok!(cusparseDestroy(handle));
    assert_eq!(product.start(handle), INVALID);
    multiply(sparse.handle);
}

#[test]
fn threads_share_a_handle() {
    let sparse = sparse();
    let (handle, context) = (sparse.handle, sparse.gpu.context);
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(move || {
                ok!(cuCtxSetCurrent(context));
                (0..5).for_each(|_| multiply(handle));
            });
        }
    });
}

#[test]
fn each_handle_keeps_to_its_gpu() {
    let devices = [("CUHIP_MOCK_DEVICES", "gfx1100,gfx942"), NO_RECORDER];
    isolated(&devices[usize::from(!is_mock())..], || {
        let (sparse, first) = (sparse(), Product::new(Layout::csr(0)));
        if get!(cuDeviceGetCount(_)) < 2 {
            return;
        }
        get!(cuCtxCreate_v2(_, 0, 1));
        assert_eq!(first.start(sparse.handle), 0);
        multiply(get!(cusparseCreate(_)));
        get!(cuCtxPopCurrent_v2(_));
        first.expect();
    });
}

#[test]
fn a_child_of_fork_is_refused_and_a_fault_sticks() {
    only_if!(is_cuhip(), "cuhip");
    isolated(&[NO_RECORDER], || {
        let (sparse, product, mut faulty) = (sparse(), Product::new(Layout::csr(0)), Product::new(Layout::csr(0)));
        let (child, mut status) = (status!(libc::fork()), -1);
        if child == 0 {
            std::process::exit(i32::from(product.start(sparse.handle) != CUSPARSE_STATUS_NOT_INITIALIZED));
        }
        assert_eq!((status!(libc::waitpid(child, &mut status, 0)), status), (child, 0));
        multiply(sparse.handle);

        faulty.x.address = 4096;
        // The fault may come before the call returns.
        faulty.start(sparse.handle);
        fails!(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
        assert_eq!(product.start(sparse.handle), CUSPARSE_STATUS_EXECUTION_FAILED);
        ok!(cusparseDestroy(sparse.handle));
    });
}
