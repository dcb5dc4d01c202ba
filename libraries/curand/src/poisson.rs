//! The Poisson distribution's probabilities.

use crate::prelude::*;

const LARGEST_MEAN: f64 = 400_000.0;
/// From this mean on, NVIDIA's library rounds normal numbers.
const NEARLY_NORMAL: f64 = 2000.0;
/// Relative to the likeliest count's. No 32 bits select a count that is less likely.
const NEGLIGIBLE: f64 = 1e-20;

/// The probabilities of the counts from `least` on.
pub struct Counts {
    pub least: usize,
    pub probabilities: Vec<f64>,
}

/// `None` if normal numbers stand in.
pub fn counts(mean: f64) -> Result<Option<Counts>> {
    require(mean > 0.0 && mean <= LARGEST_MEAN, "the mean is not above 0 and at most 400,000")?;
    if mean >= NEARLY_NORMAL {
        return Ok(None);
    }
    // Going outwards from the likeliest count, nothing underflows.
    let scaled = |weight: &mut f64, ratio: f64| {
        *weight *= ratio;
        (*weight > NEGLIGIBLE).then_some(*weight)
    };
    let mode = mean as usize;
    let mut weights: Vec<_> = (1..=mode).rev().map(|count| count as f64 / mean).scan(1.0, scaled).collect();
    let least = mode - weights.len();
    weights.reverse();
    weights.push(1.0);
    weights.extend((mode + 1..).map(|count| mean / count as f64).scan(1.0, scaled));
    let total: f64 = weights.iter().sum();
    Ok(Some(Counts { least, probabilities: weights.iter().map(|weight| weight / total).collect() }))
}
