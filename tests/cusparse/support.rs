//! A handle in a fresh context, and calls by name.

use std::cell::Cell;

pub use cuhip_testkit::maths::*;
pub use cuhip_testkit::*;

pub use crate::generated::*;
pub use crate::stored::*;

pub const ALL: [Kind; 4] = [S, D, C, Z];
pub const N: u32 = CUSPARSE_OPERATION_NON_TRANSPOSE;
pub const TRANSPOSE: u32 = CUSPARSE_OPERATION_TRANSPOSE;
pub const ADJOINT: u32 = CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE;
pub const INVALID: u32 = CUSPARSE_STATUS_INVALID_VALUE;
pub const UNSUPPORTED: u32 = CUSPARSE_STATUS_NOT_SUPPORTED;

pub struct Sparse {
    pub handle: cusparseHandle_t,
    pub gpu: Gpu,
}

pub fn sparse() -> Sparse {
    // As in a program that links it, it is there before the driver starts.
    library_symbol("cusparse", 13, "cusparseCreate");
    let gpu = gpu();
    Sparse { handle: get!(cusparseCreate(_)), gpu }
}

impl Sparse {
    /// Sets the pointer mode, and gives two scalars that lie where it says.
    pub fn scalars(&self, kind: Kind, on_device: bool) -> [Array; 2] {
        ok!(cusparseSetPointerMode(self.handle, on_device.into()));
        [(); 2].map(|()| if on_device { Array::some(kind, 1) } else { Array::scalar(kind) })
    }

    /// A blocking one, which reads wait for.
    pub fn own_stream(&self) -> CUstream {
        let stream = get!(cuStreamCreate(_, 0));
        ok!(cusparseSetStream(self.handle, stream));
        stream
    }
}

impl Drop for Sparse {
    fn drop(&mut self) {
        status!(cusparseDestroy(self.handle));
    }
}

/// The status of a function that takes no handle. Its name is a format string.
macro_rules! plain {
    ($name:literal $(, $argument:expr)*) => {{
        let symbol = format!("cusparse{}", format!($name));
        println!("{symbol}");
        call("cusparse", &symbol, &[$(&$argument),*])
    }};
}

macro_rules! set {
    ($($call:tt)*) => { assert_eq!(plain!($($call)*), CUSPARSE_STATUS_SUCCESS) };
}

/// The descriptor that a function writes through its first parameter.
macro_rules! create {
    ($name:literal $(, $argument:expr)*) => {{
        let made = Slot::default();
        set!($name, made $(, $argument)*);
        made.get()
    }};
}

/// The status of a function on the handle and these arguments.
macro_rules! attempt {
    ($sparse:expr, $name:literal $(, $argument:expr)*) => { plain!($name, $sparse.handle.0 $(, $argument)*) };
}

macro_rules! run {
    ($($call:tt)*) => { assert_eq!(attempt!($($call)*), CUSPARSE_STATUS_SUCCESS) };
}

/// What a function writes through its last parameter.
macro_rules! ask {
    ($($call:tt)*) => {{
        let answer = Slot::default();
        run!($($call)*, answer);
        answer.get()
    }};
}

/// A buffer of the size that a function asks for.
macro_rules! buffer {
    ($($call:tt)*) => { allocate(ask!($($call)*)) };
}

/// It holds NaNs, so that reading it shows.
pub fn allocate(bytes: u64) -> u64 {
    let address = get!(cuMemAlloc_v2(_, bytes.max(1) as usize));
    ok!(cuMemsetD8_v2(address, 0xff, bytes as usize));
    address
}

/// Takes an output of up to 64 bits.
#[derive(Default)]
pub struct Slot(Cell<u64>);

impl Slot {
    pub fn get(&self) -> u64 {
        self.0.get()
    }
}

impl Passed for Slot {
    fn bits(&self) -> u64 {
        self.0.as_ptr() as u64
    }
}

/// Each kind, with a number from which a test takes its options.
pub fn each_kind() -> impl Iterator<Item = (Kind, u32)> {
    ALL.into_iter().zip(0..)
}

/// A legacy descriptor of a general matrix.
pub fn described(base: u32) -> u64 {
    let descriptor = create!("CreateMatDescr");
    set!("SetMatIndexBase", descriptor, base);
    descriptor
}
