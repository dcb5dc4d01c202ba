//! Matrices with their layouts, and a product of them.

pub use cuhip_testkit::maths::*;
pub use cuhip_testkit::*;

pub use crate::generated::*;

pub const COLUMNS: u32 = CUBLASLT_ORDER_COL;
pub const ROWS: u32 = CUBLASLT_ORDER_ROW;
pub const BATCH: usize = 2;
pub const LEADING: usize = 8;
pub const STRIDE: usize = 48;

/// Sets an attribute of a descriptor of the family whose functions have this in their names.
#[track_caller]
pub fn set<D, T>(family: &str, descriptor: *mut D, attribute: u32, value: T) {
    let (symbol, buffer) = (format!("cublasLt{family}SetAttribute"), (&raw const value) as u64);
    ok!(call("cublaslt", &symbol, &[&(descriptor as u64), &attribute, &buffer, &size_of::<T>()]));
}

/// Whether a call has run. NVIDIA's library lacks some of the combinations that the tests use.
#[track_caller]
pub fn has_run(status: u32) -> bool {
    assert!(status == 0 || status == CUBLAS_STATUS_NOT_SUPPORTED && !is_cuhip(), "{status}");
    status == 0
}

/// A batch.
pub struct Laid {
    pub array: Array,
    pub layout: cublasLtMatrixLayout_t,
    sizes: [usize; 2],
    order: u32,
}

impl Laid {
    /// One that has these rows and columns after `operation`.
    pub fn some(kind: Kind, [rows, columns]: [usize; 2], operation: u32, order: u32) -> Self {
        let sizes = if operation == CUBLAS_OP_N { [rows, columns] } else { [columns, rows] };
        let layout = get!(cublasLtMatrixLayoutCreate(_, kind as u32, sizes[0] as u64, sizes[1] as u64, LEADING as i64));
        set("MatrixLayout", layout, CUBLASLT_MATRIX_LAYOUT_ORDER, order);
        set("MatrixLayout", layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, BATCH as i32);
        set("MatrixLayout", layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, STRIDE);
        Self { array: Array::some(kind, BATCH * STRIDE), layout, sizes, order }
    }

    /// What one matrix held at first.
    pub fn dense(&self, index: usize) -> Matrix {
        let [row_step, column_step] = if self.order == ROWS { [LEADING, 1] } else { [1, LEADING] };
        Matrix::new(self.sizes[0], self.sizes[1], |row, column| {
            self.array.values[index * STRIDE + row * row_step + column * column_step]
        })
    }

    #[track_caller]
    pub fn expect(&self, expected: impl Fn(usize) -> Matrix) {
        let stored = |index| expected(index).operated(u32::from(self.order == ROWS)).positions(index * STRIDE, LEADING);
        self.array.expect_changes((0..BATCH).flat_map(stored));
    }
}

impl Drop for Laid {
    fn drop(&mut self) {
        ok!(cublasLtMatrixLayoutDestroy(self.layout));
    }
}

pub const SIZES: [usize; 2] = [3, 5];

pub struct Matmul {
    pub handle: cublasLtHandle_t,
    pub description: cublasLtMatmulDesc_t,
    pub alpha: Array,
    pub beta: Array,
    /// A, B, C and D.
    pub matrices: [Laid; 4],
    pub stream: CUstream,
    operations: [u32; 2],
}

impl Matmul {
    pub fn new([input, scale, output]: [Kind; 3], compute: u32, operations: [u32; 2], orders: [u32; 4]) -> Self {
        let description = get!(cublasLtMatmulDescCreate(_, compute, scale as u32));
        set("MatmulDesc", description, CUBLASLT_MATMUL_DESC_TRANSA, operations[0]);
        set("MatmulDesc", description, CUBLASLT_MATMUL_DESC_TRANSB, operations[1]);
        let matrices = [
            Laid::some(input, [SIZES[0], 4], operations[0], orders[0]),
            Laid::some(input, [4, SIZES[1]], operations[1], orders[1]),
            Laid::some(output, SIZES, CUBLAS_OP_N, orders[2]),
            Laid::some(output, SIZES, CUBLAS_OP_N, orders[3]),
        ];
        let (handle, alpha, beta) = (get!(cublasLtCreate(_)), Array::of(scale, &[2.0]), Array::of(scale, &[-1.0]));
        Self { handle, description, alpha, beta, matrices, stream: CUstream::NULL, operations }
    }

    pub fn of(kind: Kind) -> Self {
        Self::new([kind, S, kind], CUBLAS_COMPUTE_32F, [CUBLAS_OP_T, CUBLAS_OP_N], [COLUMNS; 4])
    }

    #[track_caller]
    pub fn set<T>(&self, attribute: u32, value: T) {
        set("MatmulDesc", self.description, attribute, value);
    }

    pub fn start_with(&self, addresses: [u64; 4], algorithm: *const cublasLtMatmulAlgo_t) -> u32 {
        let ([a, b, c, d], [la, lb, lc, ld]) =
            (addresses.map(|it| it as *mut c_void), self.matrices.each_ref().map(|it| it.layout));
        let (alpha, beta) = (self.alpha.address as _, self.beta.address as _);
        status!(cublasLtMatmul(
            self.handle,
            self.description,
            alpha,
            a,
            la,
            b,
            lb,
            beta,
            c,
            lc,
            d,
            ld,
            algorithm,
            null_mut(),
            0,
            self.stream
        ))
    }

    pub fn addresses(&self) -> [u64; 4] {
        self.matrices.each_ref().map(|it| it.array.address)
    }

    pub fn start(&self) -> u32 {
        self.start_with(self.addresses(), null())
    }

    /// Before any epilogue. The scalars may be vectors, with a value for each row.
    pub fn sum(&self, index: usize) -> Matrix {
        let [a, b, c, _] = self.matrices.each_ref().map(|it| it.dense(index));
        let product = a.operated(self.operations[0]).times(&b.operated(self.operations[1]));
        let factor = |array: &Array, row: usize| array.values[row % array.values.len()];
        Matrix::new(c.rows, c.columns, |row, column| {
            factor(&self.alpha, row) * product.at(row, column) + factor(&self.beta, row) * c.at(row, column)
        })
    }

    #[track_caller]
    pub fn expect_sum(&self) {
        self.matrices[3].expect(|index| self.sum(index));
    }
}

impl Drop for Matmul {
    fn drop(&mut self) {
        ok!(cublasLtMatmulDescDestroy(self.description));
        status!(cublasLtDestroy(self.handle));
    }
}
