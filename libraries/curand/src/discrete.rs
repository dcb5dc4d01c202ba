//! A Poisson distribution in device memory, laid out as `curand_discrete` in a program's kernels reads it.

use std::collections::BTreeMap;
use std::mem::offset_of;

use parking_lot::Mutex;

use crate::gpu::{Gpu, Memory};
use crate::poisson::{self, Counts};
use crate::prelude::*;

/// Three of NVIDIA's structures, one after another. What kernels do not read is zero.
#[repr(C)]
#[derive(Default)]
struct Header {
    distribution: Distribution,
    range: Range,
    histogram: Histogram,
}

#[repr(C)]
#[derive(Default)]
struct Distribution {
    on_host: u64,
    range: [u64; 2],
    deviation: f64,
    mean: f64,
    method: [curandMethod_t; 2],
}

#[repr(C)]
#[derive(Default)]
struct Range {
    histogram: [u64; 2],
    least: u32,
    length: u32,
    on_host: u64,
}

#[repr(C)]
#[derive(Default)]
struct Histogram {
    bounds: [u64; 2],
    others: [u64; 2],
    on_host: u64,
}

static LIVE: Mutex<BTreeMap<u64, Memory>> = Mutex::new(BTreeMap::new());

/// Marsaglia's square histogram. A uniform number falls into one of equal columns, and gives that column's count if it
/// is below its bound, and otherwise its other count.
fn squared(probabilities: &[f64]) -> (Vec<f64>, Vec<u32>) {
    let columns = probabilities.len();
    let mut heights: Vec<_> = probabilities.iter().map(|probability| probability * columns as f64).collect();
    let (mut low, mut high): (Vec<_>, Vec<_>) = (0..columns).partition(|&column| heights[column] < 1.0);
    let mut others: Vec<_> = (0..columns as u32).collect();
    while let (Some(poor), Some(&rich)) = (low.pop(), high.last()) {
        others[poor] = rich as u32;
        heights[rich] -= 1.0 - heights[poor];
        low.extend(high.pop_if(|_| heights[rich] < 1.0));
    }
    let bounds = heights.iter().enumerate().map(|(column, height)| (column as f64 + height) / columns as f64);
    // The uniform number can be 1, which falls into a column beyond the last.
    let spare = others[columns - 1];
    (bounds.chain([0.0]).collect(), others.into_iter().chain([spare]).collect())
}

pub fn create(_: &Call, mean: f64, out: Out<curandDiscreteDistribution_t>) -> Result {
    out.check()?;
    let counts = poisson::counts(mean)?;
    let (bounds, others) = counts.as_ref().map(|counts| squared(&counts.probabilities)).unwrap_or_default();
    let (bounds_at, others_at) = (size_of::<Header>(), size_of::<Header>() + size_of_val(&*bounds));
    let memory = Memory::new(Gpu::current()?.context, others_at + size_of_val(&*others))?;
    let pointer = |offset: usize| [memory.address + offset as u64, 0];
    let mut header = Header::default();
    (header.distribution.mean, header.distribution.deviation) = (mean, mean.sqrt());
    header.distribution.method[0] = if counts.is_some() { CURAND_M2 } else { CURAND_DISCRETE_GAUSS };
    if let Some(Counts { least, probabilities }) = counts {
        header.distribution.range = pointer(offset_of!(Header, range));
        let (histogram, length) = (pointer(offset_of!(Header, histogram)), probabilities.len() as u32);
        header.range = Range { histogram, least: least as u32, length, on_host: 0 };
        header.histogram = Histogram { bounds: pointer(bounds_at), others: pointer(others_at), on_host: 0 };
        memory.write(bounds_at, &*bounds)?;
        memory.write(others_at, &*others)?;
    }
    memory.write(0, &header)?;
    let address = memory.address;
    // An entry that is replaced belongs to a context that has ended.
    LIVE.lock().insert(address, memory);
    out.write(curandDiscreteDistribution_t(address))
}

pub fn destroy(_: &Call, distribution: curandDiscreteDistribution_t) -> Result {
    let memory = LIVE.lock().remove(&distribution.0);
    memory.map(drop).ok_or(Error::new(CURAND_STATUS_NOT_INITIALIZED, "there is no such distribution"))
}
