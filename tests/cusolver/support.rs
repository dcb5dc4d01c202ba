//! A handle in a fresh context, calls by name with their workspaces, and matrices with gaps between their columns.

pub use cuhip_testkit::maths::*;
pub use cuhip_testkit::*;

pub use crate::generated::*;

pub const ALL: [Kind; 4] = [S, D, C, Z];
pub const N: u32 = CUBLAS_OP_N;
pub const UPPER: u32 = CUBLAS_FILL_MODE_UPPER;
pub const LOWER: u32 = CUBLAS_FILL_MODE_LOWER;
pub const VECTORS: u32 = CUSOLVER_EIG_MODE_VECTOR;
pub const NO_VECTORS: u32 = CUSOLVER_EIG_MODE_NOVECTOR;
pub const NULL: u64 = 0;
/// Each kind with a triangle, so that real and complex numbers meet both.
pub const TRIANGLES: [(Kind, u32); 4] = [(S, LOWER), (D, UPPER), (C, UPPER), (Z, LOWER)];

pub type Arguments<'a> = &'a [&'a dyn Passed];

pub struct Solver {
    pub handle: cusolverDnHandle_t,
    pub gpu: Gpu,
}

pub fn solver() -> Solver {
    // As in a program that links it, it is there before the driver starts.
    library_symbol("cusolver", 13, "cusolverDnCreate");
    let gpu = gpu();
    Solver { handle: get!(cusolverDnCreate(_)), gpu }
}

impl Drop for Solver {
    fn drop(&mut self) {
        status!(cusolverDnDestroy(self.handle));
    }
}

/// A list of arguments.
macro_rules! list {
    ($($argument:expr),*) => { &[$(&$argument as &dyn Passed),*] as Arguments };
}

pub fn each(words: &[u64]) -> Vec<&dyn Passed> {
    words.iter().map(|word| word as _).collect()
}

/// The address of `optional_workspace`, and a length that it has for any kind.
pub fn optional() -> [u64; 2] {
    let (address, bytes) = optional_workspace();
    [address, (bytes / Z.bytes()) as u64]
}

/// The function for this kind, from the name that it has for real numbers.
pub fn named(kind: Kind, name: &str) -> String {
    let start = match (kind.is_complex(), &name[..2]) {
        (true, "or") => "un",
        (true, "sy") if !["sytrf", "sytri"].contains(&name) => "he",
        (_, start) => start,
    };
    format!("{kind}{start}{}", &name[2..])
}

/// Memory that starts out as NaN and, for cuhip, is aligned only for one element. Dropping it checks the bytes after it.
pub struct Workspace {
    pub address: u64,
    pub length: usize,
    end: u64,
    /// A generic function's workspace on the host.
    host: Array,
}

impl Workspace {
    const GUARD: usize = 512;

    pub fn new(length: usize, unit: usize) -> Self {
        assert!(length > 0 || !is_cuhip());
        let offset = if is_cuhip() { unit } else { 0 };
        let bytes = offset + length * unit + Self::GUARD;
        let start = get!(cuMemAlloc_v2(_, bytes));
        ok!(cuMemsetD8_v2(start, 0xff, bytes));
        let end = start + (bytes - Self::GUARD) as u64;
        Self { address: start + offset as u64, length, end, host: Array::of(I8, &[]) }
    }

    /// The four arguments of a generic function.
    pub fn both(&self) -> [u64; 4] {
        let host_bytes = self.host.values.len() as u64;
        [self.address, self.length as u64, if host_bytes == 0 { NULL } else { self.host.address }, host_bytes]
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        let mut guard = [0_u8; Self::GUARD];
        if !std::thread::panicking() {
            ok!(cuMemcpyDtoH_v2(guard.as_mut_ptr().cast(), self.end, guard.len()));
            assert_eq!(guard, [0xff; Self::GUARD]);
        }
    }
}

pub fn whole(array: &Array) -> usize {
    array.read()[0].re as usize
}

impl Solver {
    /// The status of `cusolverDn` and this name, on the handle and these lists of arguments.
    pub fn attempt(&self, name: &str, lists: &[Arguments]) -> u32 {
        println!("{name}");
        call("cusolver", &format!("cusolverDn{name}"), &[list![self.handle.0], &lists.concat()[..]].concat())
    }

    #[track_caller]
    pub fn run(&self, name: &str, lists: &[Arguments]) {
        assert_eq!(self.attempt(name, lists), CUSOLVER_STATUS_SUCCESS, "{name}");
    }

    /// Runs a function whose `info` comes between these, and gives that.
    #[track_caller]
    pub fn info(&self, name: &str, before: &[Arguments], after: Arguments) -> i32 {
        let info = Array::device(I32, &[77.0.into()]);
        self.run(name, &[&before.concat(), list![info], after]);
        info.read()[0].re as i32
    }

    /// What the function asks for, in elements.
    #[track_caller]
    pub fn workspace(&self, kind: Kind, name: &str, before: Arguments, after: Arguments) -> Workspace {
        let length = Array::scalar(I32);
        self.run(&format!("{}_bufferSize", named(kind, name)), &[before, list![length], after]);
        Workspace::new(whole(&length), kind.bytes())
    }

    /// The `info` of a typed function that has the same arguments as its `_bufferSize`.
    #[track_caller]
    pub fn typed_info(&self, kind: Kind, name: &str, before: Arguments, after: Arguments) -> i32 {
        let work = self.workspace(kind, name, before, after);
        self.info(&named(kind, name), &[before, list![work.address, work.length]], after)
    }

    #[track_caller]
    pub fn typed(&self, kind: Kind, name: &str, arguments: Arguments) {
        assert_eq!(self.typed_info(kind, name, arguments, &[]), 0);
    }

    /// What a generic function asks for.
    #[track_caller]
    pub fn generic_workspace(&self, name: &str, before: Arguments, after: Arguments) -> Workspace {
        // NVIDIA's `larft` does not write the host's size.
        let [device, host] = [(); 2].map(|()| Array::of(I64, &[1.0]));
        self.run(&format!("X{name}_bufferSize"), &[before, list![device, host], after]);
        assert!(whole(&host) == 0 || !is_cuhip());
        let mut work = Workspace::new(whole(&device), 1);
        work.host = Array::of(I8, &vec![0.0; whole(&host)]);
        work
    }

    /// The same as `typed_info`, for a generic function.
    #[track_caller]
    pub fn generic_info(&self, name: &str, before: Arguments, after: Arguments) -> i32 {
        let work = self.generic_workspace(name, before, after);
        self.info(&format!("X{name}"), &[before, &each(&work.both())], after)
    }

    #[track_caller]
    pub fn generic(&self, name: &str, arguments: Arguments) {
        assert_eq!(self.generic_info(name, arguments, &[]), 0);
    }
}

/// Matrices of one shape, one after the other, with a row that is not theirs below each column.
pub struct Stored {
    pub array: Array,
    pub leading: usize,
    pub stride: usize,
    rows: usize,
    columns: usize,
}

impl Passed for Stored {
    fn bits(&self) -> u64 {
        self.array.address
    }
}

impl Stored {
    const GAP: Number = Number::new(99.0, 0.0);

    pub fn batch(kind: Kind, matrices: &[Matrix]) -> Self {
        let Matrix { rows, columns, .. } = matrices[0];
        let padded = |of: &Matrix| {
            Matrix::new(rows + 1, columns, |row, column| if row < rows { of.at(row, column) } else { Self::GAP }).values
        };
        let array = Array::device(kind, &matrices.iter().flat_map(padded).collect::<Vec<_>>());
        Self { array, leading: rows + 1, stride: (rows + 1) * columns, rows, columns }
    }

    pub fn new(kind: Kind, matrix: &Matrix) -> Self {
        Self::batch(kind, std::slice::from_ref(matrix))
    }

    /// Room for results.
    pub fn blank(kind: Kind, rows: usize, columns: usize, count: usize) -> Self {
        Self::batch(kind, &vec![sample(kind, rows, columns); count])
    }

    #[track_caller]
    pub fn read_all(&self) -> Vec<Matrix> {
        let values = self.array.read();
        // NVIDIA's `orgtr` and `Xgesvdp` do write there.
        let has_gaps = values.chunks(self.leading).all(|column| column[self.rows] == Self::GAP);
        assert!(has_gaps || !is_cuhip(), "a gap was written to");
        values.chunks(self.stride).map(|one| Matrix::stored(one, self.rows, self.columns, self.leading)).collect()
    }

    #[track_caller]
    pub fn read(&self) -> Matrix {
        self.read_all().remove(0)
    }
}

pub fn sample(kind: Kind, rows: usize, columns: usize) -> Matrix {
    Matrix { rows, columns, values: kind.samples(rows * columns) }
}

pub fn adjoint(matrix: &Matrix) -> Matrix {
    matrix.operated(CUBLAS_OP_C)
}

pub fn diagonal(rows: usize, columns: usize, values: &[Number]) -> Matrix {
    Matrix::new(rows, columns, |row, column| if row == column { values[row] } else { Number::ZERO })
}

pub fn identity(order: usize) -> Matrix {
    diagonal(order, order, &vec![Number::ONE; order])
}

/// Hermitian and positive definite.
pub fn positive(kind: Kind, order: usize) -> Matrix {
    let root = sample(kind, order, order);
    root.times(&adjoint(&root)).plus(&identity(order).scaled(8.0.into())).scaled(0.125.into())
}

/// Far from singular, with its largest values off the diagonal.
pub fn regular(kind: Kind, order: usize) -> Matrix {
    let large = Matrix::new(order, order, |row, column| (f64::from(row == (column + 1) % order) * 20.0).into());
    sample(kind, order, order).plus(&large)
}

/// The top left.
pub fn corner(matrix: &Matrix, rows: usize, columns: usize) -> Matrix {
    Matrix::stored(&matrix.values, rows, columns, matrix.rows)
}

/// One triangle with the diagonal, and `other` elsewhere.
pub fn triangle_with(matrix: &Matrix, uplo: u32, other: f64) -> Matrix {
    let is_in = |row, column| if uplo == UPPER { row <= column } else { row >= column };
    Matrix::new(
        matrix.rows,
        matrix.columns,
        |row, column| {
            if is_in(row, column) { matrix.at(row, column) } else { other.into() }
        },
    )
}

pub fn triangle(matrix: &Matrix, uplo: u32) -> Matrix {
    triangle_with(matrix, uplo, 0.0)
}

/// As a function gets a Hermitian matrix, whose other triangle it must not read.
pub fn half(matrix: &Matrix, uplo: u32) -> Matrix {
    triangle_with(matrix, uplo, 55.0)
}

#[track_caller]
pub fn expect(kind: Kind, got: &Matrix, expected: &Matrix) {
    assert_eq!((got.rows, got.columns), (expected.rows, expected.columns));
    kind.assert_close(&got.values, &expected.values);
}

#[track_caller]
pub fn expect_orthonormal(kind: Kind, columns: &Matrix) {
    expect(kind, &adjoint(columns).times(columns), &identity(columns.columns));
}
