//! The ways to describe a transform, and the functions that take each.

use crate::plan;
use crate::prelude::*;
use crate::shape::{Kind, Shape};

/// A module for each list of parameters, with those of `plan`, `make`, `size` and `estimate` that NVIDIA has for it.
macro_rules! forms {
    ($($form:ident $parameters:tt [$($function:ident),*] => $shape:expr;)*) => {$(
        pub mod $form {
            use super::*;

            $(forms!(@$function $parameters $shape);)*
        }
    )*};
    (@plan ($($name:ident: $ty:ty),*) $shape:expr) => {
        pub unsafe fn plan(_: &Call, out: Out<cufftHandle>, $($name: $ty),*) -> Result {
            plan::create_and_make(out, &$shape?)
        }
    };
    (@make ($($name:ident: $ty:ty),*) $shape:expr) => {
        pub unsafe fn make(_: &Call, handle: cufftHandle, $($name: $ty,)* sizes: Out<usize>) -> Result {
            // SAFETY: the program has room for the size of each GPU.
            unsafe { plan::make(handle, $shape, sizes) }
        }
    };
    (@size ($($name:ident: $ty:ty),*) $shape:expr) => {
        pub unsafe fn size(_: &Call, handle: cufftHandle, $($name: $ty,)* sizes: Out<usize>) -> Result {
            // SAFETY: the program has room for the size of each GPU.
            unsafe { plan::measure(Some(handle), $shape, sizes) }
        }
    };
    (@estimate ($($name:ident: $ty:ty),*) $shape:expr) => {
        pub unsafe fn estimate(_: &Call, $($name: $ty,)* size: Out<usize>) -> Result {
            // SAFETY: with no handle there is one GPU.
            unsafe { plan::measure(None, $shape, size) }
        }
    };
}

fn basic(kind: cufftType, lengths: &[i32], batch: i32) -> Result<Shape> {
    Shape::basic(Kind::named(kind)?, lengths, batch)
}

/// It is called only with the program's own lists, which have `rank` numbers.
fn strided<T: Copy + Into<i64>>(
    kind: Result<Kind>,
    rank: i32,
    lengths: Out<T>,
    sides: [(Out<T>, T, T); 2],
    batch: T,
) -> Result<Shape> {
    // SAFETY: NVIDIA's manual binds the program to that.
    unsafe { Shape::many(kind?, rank, lengths, sides, batch) }
}

forms! {
    line (length: i32, kind: cufftType, batch: i32) [plan, make, size, estimate] => basic(kind, &[length], batch);
    plane (x: i32, y: i32, kind: cufftType) [plan, make, size, estimate] => basic(kind, &[x, y], 1);
    volume (x: i32, y: i32, z: i32, kind: cufftType) [plan, make, size, estimate] => basic(kind, &[x, y, z], 1);
    many (
        rank: i32, lengths: Out<i32>, inembed: Out<i32>, istride: i32, idist: i32,
        onembed: Out<i32>, ostride: i32, odist: i32, kind: cufftType, batch: i32
    ) [plan, make, size, estimate] =>
        strided(Kind::named(kind), rank, lengths, [(inembed, istride, idist), (onembed, ostride, odist)], batch);
    many_64 (
        rank: i32, lengths: Out<i64>, inembed: Out<i64>, istride: i64, idist: i64,
        onembed: Out<i64>, ostride: i64, odist: i64, kind: cufftType, batch: i64
    ) [make, size] =>
        strided(Kind::named(kind), rank, lengths, [(inembed, istride, idist), (onembed, ostride, odist)], batch);
}

/// With a type for each side and for the arithmetic, which comes last.
pub mod typed {
    use super::*;

    macro_rules! taking_types {
        ($name:ident, $then:expr) => {
            pub unsafe fn $name(
                _: &Call,
                handle: cufftHandle,
                rank: i32,
                lengths: Out<i64>,
                inembed: Out<i64>,
                istride: i64,
                idist: i64,
                input: cudaDataType,
                onembed: Out<i64>,
                ostride: i64,
                odist: i64,
                output: cudaDataType,
                batch: i64,
                sizes: Out<usize>,
                arithmetic: cudaDataType,
            ) -> Result {
                let sides = [(inembed, istride, idist), (onembed, ostride, odist)];
                let shape = strided(Kind::between(input, output, arithmetic), rank, lengths, sides, batch);
                // SAFETY: the program has room for the size of each GPU.
                unsafe { $then(handle.into(), shape, sizes) }
            }
        };
    }

    taking_types!(make, plan::make);
    taking_types!(size, plan::measure);
}
