//! Generators on either side, and their values as doubles.

use bytemuck::Pod;
pub use cuhip_testkit::*;

pub use crate::generated::*;

pub const XORWOW: u32 = CURAND_RNG_PSEUDO_XORWOW;
pub const PHILOX: u32 = CURAND_RNG_PSEUDO_PHILOX4_32_10;
pub const MTGP32: u32 = CURAND_RNG_PSEUDO_MTGP32;
pub const MT19937: u32 = CURAND_RNG_PSEUDO_MT19937;
pub const MRG32K3A: u32 = CURAND_RNG_PSEUDO_MRG32K3A;
pub const SOBOL32: u32 = CURAND_RNG_QUASI_SOBOL32;
/// Those whose every lane is quick to seed.
pub const OURS: [u32; 3] = [XORWOW, PHILOX, MTGP32];

pub const MEAN: f64 = 1.0;
pub const DEVIATION: f64 = 0.5;

/// A fresh context, with the library loaded before the driver starts, as in a program that links it.
pub fn start() -> Gpu {
    library_symbol("curand", 13, "curandCreateGenerator");
    gpu()
}

pub struct Generator {
    pub handle: curandGenerator_t,
    is_on_host: bool,
}

impl Generator {
    pub fn device(kind: u32) -> Self {
        Self { handle: get!(curandCreateGenerator(_, kind)), is_on_host: false }
    }

    pub fn host(kind: u32) -> Self {
        Self { handle: get!(curandCreateGeneratorHost(_, kind)), is_on_host: true }
    }

    /// What `call` writes. It must leave the value after the last alone.
    #[track_caller]
    pub fn values<T: Pod + PartialEq>(&self, count: usize, call: impl FnOnce(*mut T) -> u32) -> Vec<T> {
        let guard = bytemuck::pod_read_unaligned::<T>(&vec![0x55; size_of::<T>()]);
        let (mut values, bytes) = (vec![guard; count + 1], (count + 1) * size_of::<T>());
        if self.is_on_host {
            assert_eq!(call(values.as_mut_ptr()), 0);
        } else {
            let address = get!(cuMemAlloc_v2(_, bytes));
            ok!(cuMemsetD8_v2(address, 0x55, bytes));
            assert_eq!(call(address as _), 0);
            ok!(cuMemcpyDtoH_v2(values.as_mut_ptr().cast(), address, bytes));
            ok!(cuMemFree_v2(address));
        }
        assert!(values.pop() == Some(guard));
        values
    }

    pub fn bits(&self, count: usize) -> Vec<u32> {
        self.values(count, |out| status!(curandGenerate(self.handle, out, count)))
    }

    pub fn poisson(&self, count: usize, mean: f64) -> Vec<u32> {
        self.values(count, |out| status!(curandGeneratePoisson(self.handle, out, count, mean)))
    }

    /// `law` is the function's name after `curandGenerate`.
    pub fn draw(&self, law: &str, count: usize) -> Vec<f64> {
        macro_rules! drawn {
            ($function:ident $(, $parameter:expr)*) => {
                widened(self.values(count, |out| status!($function(self.handle, out, count $(, $parameter as _)*))))
            };
        }
        match law {
            "Bits" => drawn!(curandGenerate),
            "Uniform" => drawn!(curandGenerateUniform),
            "UniformDouble" => drawn!(curandGenerateUniformDouble),
            "Normal" => drawn!(curandGenerateNormal, MEAN, DEVIATION),
            "NormalDouble" => drawn!(curandGenerateNormalDouble, MEAN, DEVIATION),
            "LogNormal" => drawn!(curandGenerateLogNormal, MEAN, DEVIATION),
            "LogNormalDouble" => drawn!(curandGenerateLogNormalDouble, MEAN, DEVIATION),
            "Poisson" => widened(self.poisson(count, 5000.0)),
            _ => panic!("there is no {law}"),
        }
    }
}

impl Drop for Generator {
    fn drop(&mut self) {
        status!(curandDestroyGenerator(self.handle));
    }
}

pub fn widened<T: Into<f64>>(values: Vec<T>) -> Vec<f64> {
    values.into_iter().map(Into::into).collect()
}

/// The tolerance is relative to a value's size, or else to 1.
#[track_caller]
pub fn assert_close(got: &[f64], expected: &[f64], tolerance: f64, what: &str) {
    assert_eq!(got.len(), expected.len(), "{what}");
    for (index, (got, expected)) in got.iter().zip(expected).enumerate() {
        assert!(
            (got - expected).abs() <= tolerance * expected.abs().max(1.0),
            "{what}: {index} is {got}, not {expected}"
        );
    }
}

/// Within five standard errors for the mean, and a tenth for the deviation.
#[track_caller]
pub fn assert_moments(values: &[f64], mean: f64, deviation: f64) {
    let count = values.len() as f64;
    let got = values.iter().sum::<f64>() / count;
    let spread = (values.iter().map(|value| (value - got).powi(2)).sum::<f64>() / count).sqrt();
    let is_right = (got - mean).abs() < 5.0 * deviation / count.sqrt() && (spread / deviation - 1.0).abs() < 0.1;
    assert!(is_right, "the mean is {got} and the deviation {spread}, not {mean} and {deviation}");
}
