//! What a program asks of a generator.

use crate::generator;
use crate::poisson::{self, Counts};
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Float {
    Single,
    Double,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Law {
    Bits,
    LongBits,
    Uniform(Float),
    Normal(Float),
    LogNormal(Float),
    Poisson,
    /// For a large mean.
    RoundedNormal,
}

impl Law {
    /// The size of one value.
    pub fn bytes(self) -> usize {
        match self {
            Self::LongBits | Self::Uniform(Float::Double) | Self::Normal(Float::Double) => 8,
            Self::LogNormal(Float::Double) => 8,
            _ => 4,
        }
    }
}

/// Its maker vouches that `out` has room for `count` values, on the side where the generator works.
pub struct Request {
    pub law: Law,
    pub out: u64,
    pub count: usize,
    /// The mean and the deviation. `Law::Poisson` has its mean, the likeliest count, the probability of that count,
    /// and that of it or any less.
    pub parameters: [f64; 4],
}

pub trait Real: Copy + Into<f64> {
    const FLOAT: Float;
}

impl Real for f32 {
    const FLOAT: Float = Float::Single;
}

impl Real for f64 {
    const FLOAT: Float = Float::Double;
}

unsafe fn serve<T: Copy>(handle: curandGenerator_t, law: Law, out: Out<T>, count: usize, given: &[f64]) -> Result {
    let parameters = std::array::from_fn(|index| given.get(index).copied().unwrap_or_default());
    let request = Request { law, out: out.as_ptr() as u64, count, parameters };
    generator::with(handle, |generator| generator.generate(&request))
}

macro_rules! requests {
    ($($name:ident$(<$real:ident>)?($ty:ty $(, $parameter:ident)*) = $law:expr;)*) => {$(
        pub unsafe fn $name$(<$real: Real>)?(
            _: &Call, handle: curandGenerator_t, out: Out<$ty>, count: usize $(, $parameter: $ty)*
        ) -> Result {
            // SAFETY: the program has room for that many.
            unsafe { serve(handle, $law, out, count, &[$($parameter.into()),*]) }
        }
    )*};
}

requests! {
    bits(u32) = Law::Bits;
    long_bits(u64) = Law::LongBits;
    uniform<T>(T) = Law::Uniform(T::FLOAT);
    normal<T>(T, mean, deviation) = Law::Normal(T::FLOAT);
    log_normal<T>(T, mean, deviation) = Law::LogNormal(T::FLOAT);
}

pub unsafe fn poisson(_: &Call, handle: curandGenerator_t, out: Out<u32>, count: usize, mean: f64) -> Result {
    generator::with(handle, |_| Ok(()))?;
    let (law, parameters) = match poisson::counts(mean)? {
        None => (Law::RoundedNormal, [mean, mean.sqrt(), 0.0, 0.0]),
        Some(Counts { least, probabilities }) => {
            let mode = mean as usize - least;
            (Law::Poisson, [mean, mean.floor(), probabilities[mode], probabilities[..=mode].iter().sum()])
        }
    };
    // SAFETY: the program has room for that many.
    unsafe { serve(handle, law, out, count, &parameters) }
}
