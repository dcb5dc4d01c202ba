//! What decides a generator's numbers, and which type of generator takes which setting.

use crate::directions::DIMENSIONS;
use crate::generator::with;
use crate::prelude::*;

#[derive(Clone, Copy)]
pub struct Settings {
    /// Never one of the two that stand for a default.
    pub kind: curandRngType_t,
    pub seed: u64,
    /// Where the next seeding starts. Generating moves it on, so as in NVIDIA's library a new seed does not go back.
    pub offset: u64,
    pub ordering: curandOrdering_t,
    pub dimensions: u32,
}

impl Settings {
    pub fn new(kind: curandRngType_t) -> Self {
        let kind = match kind {
            CURAND_RNG_PSEUDO_DEFAULT => CURAND_RNG_PSEUDO_XORWOW,
            CURAND_RNG_QUASI_DEFAULT => CURAND_RNG_QUASI_SOBOL32,
            other => other,
        };
        Self { kind, seed: 0, offset: 0, ordering: CURAND_ORDERING_PSEUDO_DEFAULT, dimensions: 1 }
    }

    pub fn is_quasi(&self) -> bool {
        (CURAND_RNG_QUASI_SOBOL32..=CURAND_RNG_QUASI_SCRAMBLED_SOBOL64).contains(&self.kind)
    }

    pub fn has_64_bits(&self) -> bool {
        matches!(self.kind, CURAND_RNG_QUASI_SOBOL64 | CURAND_RNG_QUASI_SCRAMBLED_SOBOL64)
    }

    /// The Mersenne twisters cannot.
    pub fn can_skip(&self) -> bool {
        !matches!(self.kind, CURAND_RNG_PSEUDO_MTGP32 | CURAND_RNG_PSEUDO_MT19937)
    }

    pub fn makes_normal_pairs(&self) -> bool {
        matches!(self.kind, CURAND_RNG_PSEUDO_XORWOW | CURAND_RNG_PSEUDO_MRG32K3A)
    }
}

/// Setting the value that it has already leaves the sequence alone.
fn change<T: PartialEq>(setting: &mut T, value: T, is_seeded: &mut bool) -> Result {
    *is_seeded &= *setting == value;
    *setting = value;
    Ok(())
}

pub fn set_seed(_: &Call, handle: curandGenerator_t, seed: u64) -> Result {
    with(handle, |generator| {
        require_type(!generator.settings.is_quasi(), "a quasirandom generator has no seed")?;
        change(&mut generator.settings.seed, seed, &mut generator.is_seeded)
    })
}

pub fn set_offset(_: &Call, handle: curandGenerator_t, offset: u64) -> Result {
    with(handle, |generator| {
        require_type(generator.settings.can_skip(), "a Mersenne twister has no offset")?;
        generator.restart_at(offset);
        Ok(())
    })
}

pub fn set_dimensions(_: &Call, handle: curandGenerator_t, dimensions: u32) -> Result {
    with(handle, |generator| {
        require_type(generator.settings.is_quasi(), "a pseudorandom generator has no dimensions")?;
        require((1..=DIMENSIONS).contains(&(dimensions as usize)), "there are from 1 to 20,000 dimensions")?;
        change(&mut generator.settings.dimensions, dimensions, &mut generator.is_seeded)
    })
}

pub fn set_ordering(_: &Call, handle: curandGenerator_t, ordering: curandOrdering_t) -> Result {
    with(handle, |generator| {
        let Settings { kind, .. } = generator.settings;
        let is_known = match ordering {
            _ if generator.settings.is_quasi() => return require(ordering == CURAND_ORDERING_QUASI_DEFAULT, UNKNOWN),
            CURAND_ORDERING_PSEUDO_DEFAULT | CURAND_ORDERING_PSEUDO_LEGACY => true,
            // On the host, NVIDIA's MT19937 refuses it.
            CURAND_ORDERING_PSEUDO_BEST => kind != CURAND_RNG_PSEUDO_MT19937 || !generator.is_on_host,
            CURAND_ORDERING_PSEUDO_SEEDED => kind == CURAND_RNG_PSEUDO_XORWOW,
            CURAND_ORDERING_PSEUDO_DYNAMIC => kind != CURAND_RNG_PSEUDO_MT19937 && !generator.is_on_host,
            _ => false,
        };
        require(is_known, UNKNOWN)?;
        change(&mut generator.settings.ordering, ordering, &mut generator.is_seeded)
    })
}

const UNKNOWN: &str = "this generator has no such ordering";
