//! A handle in a fresh context, and calls by name.

pub use cuhip_testkit::maths::*;
pub use cuhip_testkit::*;

pub use crate::generated::*;

pub const ALL: [Kind; 4] = [S, D, C, Z];
pub const N: u32 = CUBLAS_OP_N;
pub const UPPER: u32 = CUBLAS_FILL_MODE_UPPER;
pub const LOWER: u32 = CUBLAS_FILL_MODE_LOWER;

pub struct Blas {
    pub handle: cublasHandle_t,
    pub gpu: Gpu,
}

pub fn blas() -> Blas {
    // As in a program that links it, it is there before the driver starts.
    library_symbol("cublas", 13, "cublasCreate_v2");
    let gpu = gpu();
    Blas { handle: get!(cublasCreate_v2(_)), gpu }
}

impl Drop for Blas {
    fn drop(&mut self) {
        status!(cublasDestroy_v2(self.handle));
    }
}

/// The symbol for a name such as `Saxpy` or `Saxpy_64`.
pub fn symbol_for(name: &str) -> String {
    let (base, wide) = name.split_at(name.find("_64").unwrap_or(name.len()));
    let newer = format!("cublas{base}_v2{wide}");
    if cuhip_catalog::named("cublas").unwrap().symbol(&newer).is_some() { newer } else { format!("cublas{name}") }
}

/// The status of a function, whose name is a format string, on the handle and these arguments.
macro_rules! attempt {
    ($blas:expr, $name:literal $(, $argument:expr)*) => {{
        let symbol = symbol_for(&format!($name));
        println!("{symbol}");
        call("cublas", &symbol, &[&$blas.handle.0 $(, &$argument)*])
    }};
}

/// The same, for a call that must succeed.
macro_rules! run {
    ($($call:tt)*) => { assert_eq!(attempt!($($call)*), CUBLAS_STATUS_SUCCESS) };
}

/// Each kind, with the suffix of each size of integer. A function's two forms get different options from the number.
pub fn forms(kinds: &[Kind]) -> Vec<(Kind, &'static str, u32)> {
    let each = |(index, &kind): (usize, &Kind)| [(kind, "", index as u32), (kind, "_64", index as u32 + 1)];
    kinds.iter().enumerate().flat_map(each).collect()
}

/// A vector on the device, whose elements lie `step` apart. With a negative step the last comes first.
pub struct Vector {
    pub array: Array,
    pub step: i32,
    length: usize,
}

impl Vector {
    pub fn some(kind: Kind, length: usize, step: i32) -> Self {
        Self { array: Array::some(kind, length * step.unsigned_abs() as usize), step, length }
    }

    fn position(&self, index: usize) -> usize {
        self.step.unsigned_abs() as usize * if self.step < 0 { self.length - 1 - index } else { index }
    }

    /// What it held at first.
    pub fn column(&self) -> Matrix {
        Matrix::new(self.length, 1, |index, _| self.array.values[self.position(index)])
    }

    pub fn read(&self) -> Matrix {
        let values = self.array.read();
        Matrix::new(self.length, 1, |index, _| values[self.position(index)])
    }

    #[track_caller]
    pub fn expect(&self, column: &Matrix) {
        self.array
            .expect_changes(column.values.iter().enumerate().map(|(index, &value)| (self.position(index), value)));
    }
}
