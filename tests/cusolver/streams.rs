//! Calls in streams and in graphs, and the memory that they work in.

use crate::support::*;

/// A blocking one, which reads wait for.
fn own_stream(solver: &Solver) -> CUstream {
    let stream = get!(cuStreamCreate(_, 0));
    ok!(cusolverDnSetStream(solver.handle, stream));
    assert_eq!(get!(cusolverDnGetStream(solver.handle, _)), stream);
    stream
}

/// One call of each common kind on copies of a matrix, none of which is given a workspace.
struct Chain {
    matrix: Matrix,
    source: Stored,
    /// For Cholesky, LU, QR and two eigenproblems.
    copies: [Stored; 5],
    sides: [Stored; 2],
    values: [Array; 2],
    spare: Array,
    statuses: Array,
    options: syevjInfo_t,
}

impl Chain {
    fn new() -> Self {
        let matrix = positive(S, 3);
        Self {
            source: Stored::new(S, &matrix),
            copies: std::array::from_fn(|_| Stored::blank(S, 3, 3, 1)),
            sides: std::array::from_fn(|_| Stored::new(S, &matrix)),
            values: std::array::from_fn(|_| Array::some(S, 3)),
            spare: Array::some(I64, 3),
            statuses: Array::some(I32, 2),
            options: get!(cusolverDnCreateSyevjInfo(_)),
            matrix,
        }
    }

    fn start(&self, solver: &Solver, stream: CUstream) {
        let Self { copies: [a, b, c, d, e], sides: [x, y], values: [v, w], spare, statuses: info, .. } = self;
        for copy in &self.copies {
            ok!(cuMemcpyDtoDAsync_v2(copy.bits(), self.source.bits(), copy.stride * S.bytes(), stream));
        }
        solver.run("Spotrf", &[list![LOWER, 3, *a, 4, NULL, 0, *info]]);
        solver.run("Spotrs", &[list![LOWER, 3, 3, *a, 4, *x, 4, *info]]);
        solver.run("Xgetrf", &[list![NULL, 3, 3, S, *b, 4, *spare, S, NULL, 0, NULL, 0, *info]]);
        solver.run("Xgetrs", &[list![NULL, N, 3, 3, S, *b, 4, *spare, S, *y, 4, *info]]);
        solver.run("Sgeqrf", &[list![3, 3, *c, 4, *spare, NULL, 0, *info]]);
        solver.run("Sorgqr", &[list![3, 3, 3, *c, 4, *spare, NULL, 0, *info]]);
        solver.run("Ssyevd_bufferSize", &[list![VECTORS, LOWER, 3, *d, 4, *v, Array::scalar(I32)]]);
        solver.run("Ssyevd", &[list![VECTORS, LOWER, 3, *d, 4, *v, NULL, 0, *info]]);
        solver.run("SsyevjBatched", &[list![VECTORS, LOWER, 3, *e, 4, *w, NULL, 0, *info, self.options.0, 1]]);
        let refused = solver.attempt("Spotrf", &[list![LOWER, -1, *a, 4, NULL, 0, info.address + 4]]);
        assert_eq!(refused, CUSOLVER_STATUS_INVALID_VALUE);
    }

    fn expect(&self) {
        self.statuses.expect([0.0, -2.0]);
        self.sides.iter().for_each(|side| expect(S, &side.read(), &identity(3)));
        let r = adjoint(&self.copies[2].read()).times(&self.matrix);
        expect(S, &self.copies[2].read().times(&triangle(&r, UPPER)), &self.matrix);
        for (vectors, values) in self.copies[3..].iter().map(Stored::read).zip(&self.values) {
            expect(S, &vectors.times(&diagonal(3, 3, &values.read())).times(&adjoint(&vectors)), &self.matrix);
        }
    }
}

#[test]
fn calls_wait_in_their_stream_and_the_host_does_not() {
    only_if!(is_cuhip(), "cuhip");
    let (solver, chain) = (solver(), Chain::new());
    let stream = own_stream(&solver);
    let gate = solver.gpu.block(stream);
    chain.start(&solver, stream);
    drop(gate);
    chain.expect();
}

#[test]
fn calls_go_into_a_graph_that_outlives_the_handle() {
    only_if!(is_cuhip(), "cuhip");
    let (solver, chain) = (solver(), Chain::new());
    let stream = own_stream(&solver);
    ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    chain.start(&solver, stream);
    let graph = get!(cuStreamEndCapture(stream, _));
    ok!(cusolverDnDestroy(solver.handle));
    chain.statuses.expect_changes([]);
    ok!(cuGraphLaunch(get!(cuGraphInstantiateWithFlags(_, graph, 0)), stream));
    chain.expect();
}

#[test]
fn a_call_that_waits_spoils_a_capture_and_no_more() {
    only_if!(is_cuhip(), "cuhip");
    let (solver, s, none) = (solver(), Array::some(S, 2), u32::from(b'N'));
    let (stream, a) = (own_stream(&solver), Array::device(S, &[0.0, 2.0, 3.0, 0.0].map(Number::from)));
    let arguments = list![none, none, 2, 2, a, 2, s, NULL, 1, NULL, 1, NULL, 0, NULL, NULL];
    ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    assert_eq!(solver.attempt("Sgesvd", &[arguments]), CUSOLVER_STATUS_EXECUTION_FAILED);
    fails!(cuStreamEndCapture(stream, &mut CUgraph::default()), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    solver.run("Sgesvd", &[arguments]);
    s.expect([3.0, 2.0]);
}

#[test]
fn memory_is_borrowed_only_if_the_workspace_is_too_small() {
    only_if!(is_cuhip(), "cuhip");
    let (solver, matrix, tau) = (solver(), sample(S, 3, 3), Array::some(S, 3));
    let enough = solver.workspace(S, "geqrf", list![3, 3, NULL, 4], &[]);
    // The first call in a context loads kernels.
    solver.run("Sgeqrf", &[list![3, 3, Stored::new(S, &matrix), 4, tau, enough.address, enough.length, NULL]]);
    for (work, expected) in [(&enough, 0), (&Workspace::new(1, S.bytes()), 1)] {
        let a = Stored::new(S, &matrix);
        let calls = record_hip(|| solver.run("Sgeqrf", &[list![3, 3, a, 4, tau, work.address, work.length, NULL]]));
        assert_eq!(calls.iter().filter(|call| call.name == "hipMalloc").count(), expected);
        let r = triangle(&a.read(), UPPER);
        expect(S, &adjoint(&r).times(&r), &adjoint(&matrix).times(&matrix));
    }
}

#[test]
fn large_cholesky_factors_are_captured_too() {
    only_if!(is_cuhip(), "cuhip");
    const ORDER: usize = 300;
    let solver = solver();
    let (stream, a) = (own_stream(&solver), solver.gpu.zeros(ORDER * ORDER * S.bytes()));
    let list = solver.gpu.upload(&[a]);
    ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    solver.run("Spotrf", &[list![LOWER, ORDER, a, ORDER, NULL, 0, NULL]]);
    solver.run("SpotrfBatched", &[list![UPPER, ORDER, list, ORDER, NULL, 1]]);
    ok!(cuGraphDestroy(get!(cuStreamEndCapture(stream, _))));
}
