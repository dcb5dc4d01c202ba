//! The tables of Sobol sequences, which lie in rocRAND for good.

use crate::prelude::*;

pub const DIMENSIONS: usize = 20_000;

/// For each dimension, a vector for each bit. A number of 64 bits is two words.
pub fn vectors(is_wide: bool, is_scrambled: bool) -> Result<&'static [u32]> {
    let (mut narrow, mut wide) = (std::ptr::null(), std::ptr::null());
    // SAFETY: the outputs are valid to write, and the tables have these sizes.
    unsafe {
        match (is_wide, is_scrambled) {
            (false, false) => rocrand_get_direction_vectors32(&mut narrow, ROCRAND_DIRECTION_VECTORS_32_JOEKUO6),
            (false, true) => {
                rocrand_get_direction_vectors32(&mut narrow, ROCRAND_SCRAMBLED_DIRECTION_VECTORS_32_JOEKUO6)
            }
            (true, false) => rocrand_get_direction_vectors64(&mut wide, ROCRAND_DIRECTION_VECTORS_64_JOEKUO6),
            (true, true) => rocrand_get_direction_vectors64(&mut wide, ROCRAND_SCRAMBLED_DIRECTION_VECTORS_64_JOEKUO6),
        }?;
        if is_wide { In::new(wide.cast()).slice(128 * DIMENSIONS) } else { In::new(narrow).slice(32 * DIMENSIONS) }
    }
}

/// The first point of the scrambled sequence.
pub fn scrambles(is_wide: bool) -> Result<&'static [u32]> {
    let (mut narrow, mut wide) = (std::ptr::null(), std::ptr::null());
    // SAFETY: the outputs are valid to write, and the tables have these sizes.
    unsafe {
        if is_wide {
            rocrand_get_scramble_constants64(&mut wide).and_then(|()| In::new(wide.cast()).slice(2 * DIMENSIONS))
        } else {
            rocrand_get_scramble_constants32(&mut narrow).and_then(|()| In::new(narrow).slice(DIMENSIONS))
        }
    }
}

fn hand_out<P>(out: Out<*mut P>, table: &[u32]) -> Result {
    out.write(table.as_ptr().cast_mut().cast())
}

pub fn vectors_32<P>(_: &Call, out: Out<*mut P>, set: curandDirectionVectorSet_t) -> Result {
    let is_scrambled = set == CURAND_SCRAMBLED_DIRECTION_VECTORS_32_JOEKUO6;
    require(is_scrambled || set == CURAND_DIRECTION_VECTORS_32_JOEKUO6, "there is no such set of 32 bits")?;
    hand_out(out, vectors(false, is_scrambled)?)
}

pub fn vectors_64<P>(_: &Call, out: Out<*mut P>, set: curandDirectionVectorSet_t) -> Result {
    let is_scrambled = set == CURAND_SCRAMBLED_DIRECTION_VECTORS_64_JOEKUO6;
    require(is_scrambled || set == CURAND_DIRECTION_VECTORS_64_JOEKUO6, "there is no such set of 64 bits")?;
    hand_out(out, vectors(true, is_scrambled)?)
}

pub fn scrambles_32(_: &Call, out: Out<*mut u32>) -> Result {
    hand_out(out, scrambles(false)?)
}

pub fn scrambles_64(_: &Call, out: Out<*mut u64>) -> Result {
    hand_out(out, scrambles(true)?)
}
