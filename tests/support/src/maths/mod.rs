//! For testing the maths libraries against the CPU, with one body for every type.
//!
//! ```no_run
//! use cuhip_testkit::maths::*;
//! # let handle = 0_u64;
//!
//! for kind in [S, D, C, Z] {
//!     let (alpha, x) = (Array::host(kind, &[2.0.into()]), Array::some(kind, 4));
//!     assert_eq!(call("cublas", &format!("cublas{kind}scal_v2"), &[&handle, &4, &alpha, &x, &1]), 0);
//!     x.expect(x.values.iter().map(|value| value * 2.0));
//! }
//! ```

mod array;
mod kind;
mod matrix;
mod pages;

pub use array::Array;
pub use kind::Kind::{self, *};
pub use matrix::Matrix;
pub use pages::{map_pages, page_bytes};

use crate::{CUstream, cuMemAlloc_v2, get, is_cuhip, library_symbol, note};

/// Holds a value of any kind.
pub type Number = num_complex::Complex<f64>;

/// The address and size of a workspace that only NVIDIA's library needs. Ours gets none, and must borrow it.
pub fn optional_workspace() -> (u64, usize) {
    const BYTES: usize = 16 << 20;
    if is_cuhip() { (0, 0) } else { (get!(cuMemAlloc_v2(_, BYTES)), BYTES) }
}

/// An argument that goes into an integer register.
pub trait Passed {
    /// What the register holds.
    fn bits(&self) -> u64;
}

macro_rules! passed {
    ($($ty:ty: |$value:ident| $bits:expr,)*) => {$(
        impl Passed for $ty {
            fn bits(&self) -> u64 {
                let $value = self;
                $bits as u64
            }
        }
    )*};
}

passed! {
    i32: |number| *number,
    u32: |number| *number,
    i64: |number| *number,
    u64: |number| *number,
    usize: |number| *number,
    Kind: |kind| *kind,
    Array: |array| array.address,
    CUstream: |stream| stream.0,
}

/// Calls a function of one of our libraries by name, and gives its status. It takes only integers and pointers, which
/// the test vouches for.
pub fn call(library: &str, symbol: &str, arguments: &[&dyn Passed]) -> u32 {
    // What does not fit the registers goes on the stack in order, and a function ignores what it does not take.
    #[repr(C)]
    struct OnStack([u64; 26]);
    type Function = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, OnStack) -> u32;

    let known = cuhip_catalog::named(library).unwrap();
    let symbol = known.symbol(symbol).unwrap_or_else(|| panic!("there is no {symbol}")).name;
    let (address, word) = (library_symbol(library, known.majors[0].number, symbol), |at: usize| {
        arguments.get(at).map_or(0, |it| it.bits())
    });
    let rest = OnStack(std::array::from_fn(|at| word(6 + at)));
    // SAFETY: the test's promise.
    let status = unsafe {
        std::mem::transmute::<*mut std::ffi::c_void, Function>(address)(
            word(0),
            word(1),
            word(2),
            word(3),
            word(4),
            word(5),
            rest,
        )
    };
    if status == 0 {
        note("succeeded", symbol);
    }
    status
}
