//! Triangular systems: `a × x = alpha × b`. A vector is a matrix of one column.
//!
//! hipSPARSE needs the indices of each row in order, and cuSPARSE does not. So the analysis leaves a sorted copy of the
//! matrix in the program's buffer.

use std::sync::Arc;

use cuhip_bridge::Place;

use super::pivots::Pivots;
use super::{lay_out, room_for};
use crate::check;
use crate::csr::{Csr, small};
use crate::descriptor::dense::Batch;
use crate::descriptor::sparse::Sparse;
use crate::descriptor::{Store, dense_vector};
use crate::element::Element;
use crate::indices::{Indices, Move, Positions};
use crate::prelude::*;
use crate::view::{View, working};

static ANALYSES: Store<Option<Analysis>> = Store::new(Kind::Solve);

/// What must be the same in an analysis and its solves, except that a solve may have fewer columns.
#[derive(Clone, Copy, PartialEq)]
struct Shape {
    operation: cusparseOperation_t,
    element: Element,
    order: i64,
    count: i64,
    columns: i64,
}

struct System {
    a: Sparse,
    shape: Shape,
    /// `b` and `x`.
    sides: [View; 2],
}

impl System {
    /// Without `sides` it has one column.
    fn new(
        operation: u32,
        a: impl Opaque,
        sides: [Option<View>; 2],
        compute: cudaDataType,
        algorithm: u32,
    ) -> Result<Self> {
        let (a, element) = (Sparse::plain(a)?, Element::of(compute)?);
        let [order, width] = a.shape_after(operation)?;
        let [b, x] = sides.map(|side| side.unwrap_or(View::vector(element, 0, order)));
        require(algorithm == 0, "there is no such algorithm")?;
        check::shapes([width, b.rows, x.rows] == [order; 3] && b.columns == x.columns)?;
        check::types([a.values()?.element, b.element, x.element, working(element)] == [element; 4])?;
        small(order.max(a.count).max(x.columns))?;
        Ok(Self { a, shape: Shape { operation, element, order, count: a.count, columns: x.columns }, sides: [b, x] })
    }

    /// The vectors may be null until they are used.
    fn of_vector(
        [operation]: [u32; 1],
        a: impl Opaque,
        b: impl Opaque,
        x: impl Opaque,
        compute: u32,
        algorithm: u32,
    ) -> Result<Self> {
        let [b, x] = [b.bits(), x.bits()].map(|handle| (handle != 0).then(|| dense_vector::view(handle)).transpose());
        Self::new(operation, a, [b?, x?], compute, algorithm)
    }

    fn of_matrix(
        operations: [u32; 2],
        a: impl Opaque,
        b: impl Opaque,
        x: impl Opaque,
        compute: u32,
        algorithm: u32,
    ) -> Result<Self> {
        let sides = [Batch::new(b, operations[1])?.single()?, Batch::plain(x)?.single()?];
        Self::new(operations[0], a, sides.map(Some), compute, algorithm)
    }

    /// Of the offsets, the indices, each value's place in the program's order, the values, and the pivots.
    fn part_bytes(&self) -> [usize; 5] {
        let (order, count) = (self.shape.order as usize, self.shape.count as usize);
        [4 * (order + 1), 4 * count, 4 * count, self.shape.element.bytes() * count, Pivots::BYTES * order]
    }

    fn size(&self, descriptor: impl Opaque, out: Out<usize>) -> Result {
        ANALYSES.with(descriptor, |_| out.write(room_for(&self.part_bytes())))
    }

    fn analyse(&self, session: &Session, descriptor: impl Opaque, buffer: *mut c_void) -> Result {
        require(!buffer.is_null(), check::NULL_ARRAY)?;
        let Shape { operation, element, order, count, .. } = self.shape;
        let [offsets, indices, places, values, pivots] = lay_out(buffer, self.part_bytes());
        ANALYSES.with(descriptor, |slot| {
            slot.take().map_or(Ok(()), |old| old.destroy())?;
            let given = Csr::pattern(session, &self.a)?;
            let a = Csr {
                offsets: Indices::narrow(offsets),
                indices: Indices::narrow(indices),
                values: View::vector(element, values, count),
                is_transposed: given.is_transposed != (operation != CUSPARSE_OPERATION_NON_TRANSPOSE),
                ..given
            };
            a.offsets.copy_from(session, order + 1, given.offsets)?;
            a.indices.copy_from(session, count, given.indices)?;
            let (places, place) = (Indices::narrow(places), session.place.clone());
            let pivots = (a.properties.diagonal == CUSPARSE_DIAG_TYPE_NON_UNIT).then_some(Pivots(pivots));
            let mut analysis = Analysis { shape: self.shape, a, places, pivots, info: csrsm2Info_t::NULL, place };
            // SAFETY: the output is valid to write.
            unsafe { hipsparseCreateCsrsm2Info(&mut analysis.info) }?;
            let outcome = analysis.prepare(session, given.values);
            // What failed must not serve a solve.
            if outcome.is_ok() {
                *slot = Some(analysis)
            } else {
                analysis.destroy()?
            }
            outcome
        })
    }

    /// # Safety
    /// `alpha` must be as cuSPARSE requires.
    unsafe fn solve(&self, session: &Session, descriptor: impl Opaque, alpha: *const c_void) -> Result {
        let ([b, x], element) = (self.sides, self.shape.element);
        // SAFETY: the caller's promise.
        let alpha = unsafe { session.scalar(element, alpha) }?;
        with_analysis(session, descriptor, |analysis| {
            let columns = analysis.shape.columns.max(x.columns);
            require(analysis.shape == Shape { columns, ..self.shape }, "the analysis was of another system")?;
            if x.given().and(b.given())?.is_empty() {
                return Ok(());
            }
            // `b` and `x` may share their memory.
            let work = View::scratch(session, element, x.rows, x.columns)?;
            work.assign(session, element, &[(alpha, b)])?;
            analysis.pivots.map_or(Ok(()), |pivots| pivots.apply(session, work))?;
            analysis.run(session, Some(work))?;
            x.copy_from(session, work)
        })
    }
}

struct Analysis {
    shape: Shape,
    /// Its arrays, and the next two, lie in the program's buffer.
    a: Csr,
    places: Indices,
    pivots: Option<Pivots>,
    info: csrsm2Info_t,
    place: Arc<Place>,
}

fn with_analysis(session: &Session, descriptor: impl Opaque, work: impl FnOnce(&Analysis) -> Result) -> Result {
    ANALYSES.with(descriptor, |slot| {
        let analysis = slot.as_ref().filter(|analysis| analysis.place.device() == session.place.device());
        work(analysis.ok_or(Error::invalid_value("the system has not been analysed on this GPU"))?)
    })
}

impl Analysis {
    fn prepare(&self, session: &Session, values: View) -> Result {
        let (Csr { rows, count, .. }, raw, mut bytes) = (self.a, session.raw(), 0);
        let [offsets, indices, places] = [self.a.offsets, self.a.indices, self.places].map(|it| it.address as *mut i32);
        if count != 0 {
            // SAFETY: the arrays have these sizes, and the output is valid to write.
            unsafe {
                hipsparseCreateIdentityPermutation(raw, count, places)?;
                hipsparseXcsrsort_bufferSizeExt(raw, rows, rows, count, offsets, indices, &mut bytes)?;
                let (described, buffer) = (self.a.described()?, session.scratch(bytes)?);
                hipsparseXcsrsort(raw, rows, rows, count, described.0, offsets, indices, places, buffer as _)?;
            }
        }
        self.update(session, values.address, CUSPARSE_SPSV_UPDATE_GENERAL)?;
        if rows == 0 || self.shape.columns == 0 { Ok(()) } else { self.run(session, None) }
    }

    /// Takes all values in the program's order, or else the diagonal. The constants for matrices have the same numbers.
    fn update(&self, session: &Session, address: u64, part: cusparseSpSVUpdate_t) -> Result {
        let Shape { element, operation, order, count, .. } = self.shape;
        let (positions, direction, length) = match check::constant("cusparseSpSVUpdate_t", part)? {
            CUSPARSE_SPSV_UPDATE_GENERAL => {
                (Positions::in_vector(self.places, CUSPARSE_INDEX_BASE_ZERO), Move::Gather, count)
            }
            _ => (self.a.positions(session)?, Move::GatherDiagonal, order),
        };
        let values =
            View::vector(element, address, length).conjugated_if(operation == CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE);
        positions.transfer(session, direction, self.a.values, values.as_type(session, element)?)?;
        self.pivots.map_or(Ok(()), |pivots| pivots.mark(session, &self.a))
    }

    /// Has hipSPARSE solve for `work` in place, or else analyse.
    fn run(&self, session: &Session, work: Option<View>) -> Result {
        let (a, element, columns) =
            (self.a, self.shape.element, small(work.map_or(self.shape.columns, |it| it.columns))?);
        let (raw, described, one, mut bytes) = (session.with_scalars(false)?, a.described()?, element.one(), 0);
        // The analysis does not read it.
        let b = work.map_or(a.offsets.address, |work| work.address);
        macro_rules! step {
            ($functions:tt, $last:expr) => {
                by_type!(
                    element,
                    $functions(
                        raw,
                        0,
                        a.operation(),
                        HIPSPARSE_OPERATION_NON_TRANSPOSE,
                        a.rows,
                        columns,
                        a.count,
                        one.as_ptr().cast(),
                        described.0,
                        a.values.address as _,
                        a.offsets.address as _,
                        a.indices.address as _,
                        b as _,
                        a.rows,
                        self.info,
                        HIPSPARSE_SOLVE_POLICY_USE_LEVEL,
                        $last
                    )
                )
            };
        }
        // SAFETY: the arrays have these sizes, the scalar is on the host, and the output is valid to write.
        unsafe {
            step!(
                [
                    hipsparseScsrsm2_bufferSizeExt,
                    hipsparseDcsrsm2_bufferSizeExt,
                    hipsparseCcsrsm2_bufferSizeExt,
                    hipsparseZcsrsm2_bufferSizeExt
                ],
                &mut bytes
            )?;
            let buffer = session.scratch(bytes)? as _;
            match work {
                None => step!(
                    [
                        hipsparseScsrsm2_analysis,
                        hipsparseDcsrsm2_analysis,
                        hipsparseCcsrsm2_analysis,
                        hipsparseZcsrsm2_analysis
                    ],
                    buffer
                ),
                Some(_) => step!(
                    [hipsparseScsrsm2_solve, hipsparseDcsrsm2_solve, hipsparseCcsrsm2_solve, hipsparseZcsrsm2_solve],
                    buffer
                ),
            }
        }
    }

    /// hipSPARSE waits for the GPU before it frees anything.
    fn destroy(&self) -> Result {
        // SAFETY: the info is live, and its owner is about to go.
        unsafe { hipsparseDestroyCsrsm2Info(self.info) }
    }
}

pub fn create(_: &Call, out: Out<impl Opaque>) -> Result {
    ANALYSES.create(out, None)
}

pub fn destroy(_: &Call, descriptor: impl Opaque) -> Result {
    ANALYSES.discard(descriptor, |slot| {
        slot.take().map_or(Ok(()), |analysis| analysis.place.dispose(&mut || analysis.destroy()))
    })
}

pub fn update(
    _: &Call,
    session: &Session,
    descriptor: impl Opaque,
    values: *mut c_void,
    part: cusparseSpSVUpdate_t,
) -> Result {
    with_analysis(session, descriptor, |analysis| analysis.update(session, values as u64, part))
}

/// The three steps for a vector or a matrix, which differ in the operations that they take.
macro_rules! steps {
    ($system:ident($($operation:ident),+): $size:ident, $analyse:ident, $solve:ident) => {
        pub fn $size(
            _: &Call, _: &Session, $($operation: cusparseOperation_t,)+ a: impl Opaque, b: impl Opaque, x: impl Opaque,
            compute: cudaDataType, algorithm: u32, descriptor: impl Opaque, out: Out<usize>,
        ) -> Result {
            System::$system([$($operation),+], a, b, x, compute, algorithm)?.size(descriptor, out)
        }

        pub fn $analyse(
            _: &Call, session: &Session, $($operation: cusparseOperation_t,)+ a: impl Opaque, b: impl Opaque,
            x: impl Opaque, compute: cudaDataType, algorithm: u32, descriptor: impl Opaque, buffer: *mut c_void,
        ) -> Result {
            System::$system([$($operation),+], a, b, x, compute, algorithm)?.analyse(session, descriptor, buffer)
        }

        /// # Safety
        /// `alpha` must be as cuSPARSE requires.
        pub unsafe fn $solve(
            _: &Call, session: &Session, $($operation: cusparseOperation_t,)+ alpha: *const c_void, a: impl Opaque,
            b: impl Opaque, x: impl Opaque, compute: cudaDataType, algorithm: u32, descriptor: impl Opaque,
        ) -> Result {
            let system = System::$system([$($operation),+], a, b, x, compute, algorithm)?;
            // SAFETY: the caller's promise.
            unsafe { system.solve(session, descriptor, alpha) }
        }
    };
}

steps!(of_vector(on_a): vector_size, analyse_vector, vector);
steps!(of_matrix(on_a, on_b): matrix_size, analyse_matrix, matrix);
