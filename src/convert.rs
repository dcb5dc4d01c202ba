//! The shapes that a CUDA parameter takes on its way to HIP.

use crate::prelude::*;

/// The result of a conversion function. It lives until the call ends, so it can pin a handle or own a buffer.
pub trait Argument: Sized {
    type Hip;

    fn pass(&mut self) -> Self::Hip;

    /// Runs after HIP has succeeded.
    #[inline]
    fn finish(self, _call: &Call) -> Result {
        Ok(())
    }
}

macro_rules! passed_as_it_is {
    ($($(@$generic:ident)? $ty:ty),*) => {$(
        impl$(<$generic>)? Argument for $ty {
            type Hip = Self;

            #[inline]
            fn pass(&mut self) -> Self {
                *self
            }
        }
    )*};
}

passed_as_it_is!(u8, u16, i32, u32, u64, usize, @T *const T, @T *mut T);
passed_as_it_is!(hipFunction_t, hipGraph_t, hipGraphExec_t, hipGraphNode_t, hipMemPool_t, hipStream_t);

/// A converted value that HIP takes by pointer.
pub struct ByPointer<T>(pub T);

impl<T> Argument for ByPointer<T> {
    type Hip = *mut T;

    fn pass(&mut self) -> *mut T {
        &raw mut self.0
    }
}

/// A value that HIP writes, and what to do with it then.
pub struct Output<T, F> {
    value: T,
    deliver: F,
}

impl<T, F: FnOnce(&Call, T) -> Result> Output<T, F> {
    pub fn new(initial: T, deliver: F) -> Self {
        Self { value: initial, deliver }
    }
}

impl<T, F: FnOnce(&Call, T) -> Result> Argument for Output<T, F> {
    type Hip = *mut T;

    fn pass(&mut self) -> *mut T {
        &raw mut self.value
    }

    fn finish(self, call: &Call) -> Result {
        (self.deliver)(call, self.value)
    }
}

/// CUDA's constants beside HIP's, as values of an enum or as flag bits.
#[derive(Clone, Copy)]
pub struct Map {
    what: &'static str,
    pairs: &'static [(u32, u32)],
    of_bits: bool,
    otherwise: CUresult,
}

impl Map {
    pub const fn values(what: &'static str, pairs: &'static [(u32, u32)]) -> Self {
        Self { what, pairs, of_bits: false, otherwise: CUDA_ERROR_INVALID_VALUE }
    }

    pub const fn bits(what: &'static str, pairs: &'static [(u32, u32)]) -> Self {
        Self { of_bits: true, ..Self::values(what, pairs) }
    }

    /// Sets the result for what is not listed.
    #[allow(dead_code, reason = "only rows with an `otherwise` key call it")]
    pub const fn otherwise(self, otherwise: CUresult) -> Self {
        Self { otherwise, ..self }
    }

    #[inline]
    pub fn to_hip(self, cuda: impl Into<i128>) -> Result<u32> {
        let cuda = cuda.into();
        let hip = u32::try_from(cuda).ok().and_then(|cuda| self.translate(cuda, self.pairs.iter().copied()));
        hip.ok_or_else(|| self.unlisted(cuda))
    }

    #[inline]
    pub fn to_cuda(self, hip: u32) -> Result<u32> {
        let cuda = self.translate(hip, self.pairs.iter().map(|&(cuda, hip)| (hip, cuda)));
        cuda.ok_or_else(|| Error::new(CUDA_ERROR_UNKNOWN, format!("HIP gave {hip:#x} for {}", self.what)).loud())
    }

    /// For a parameter that HIP writes.
    pub fn output(self, out: Out<u32>) -> Result<impl Argument<Hip = *mut u32>> {
        out.check().map(|()| Output::new(0, move |_, hip| out.write(self.to_cuda(hip)?)))
    }

    #[inline]
    fn translate(self, value: u32, mut pairs: impl Iterator<Item = (u32, u32)>) -> Option<u32> {
        if !self.of_bits {
            return pairs.find(|&(from, _)| from == value).map(|(_, to)| to);
        }
        let set = pairs.filter(|&(from, _)| value & from == from);
        let (known, translated) = set.fold((0, 0), |(known, translated), (from, to)| (known | from, translated | to));
        (known == value).then_some(translated)
    }

    #[cold]
    fn unlisted(self, value: i128) -> Error {
        let error = Error::new(self.otherwise, format!("{} cannot be {value:#x}", self.what));
        if self.otherwise == CUDA_ERROR_NOT_SUPPORTED { error.loud() } else { error }
    }
}
