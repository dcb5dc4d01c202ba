//! Sobol's quasirandom points. Each follows from its number alone, so there is no state.
//!
//! rocRAND's own kernels read its tables from whichever GPU needed them first.

use super::kernel::{self, Code, Pieces};
use super::recipe::Recipe;
use super::{Start, put};
use crate::directions::{self, DIMENSIONS};
use crate::generator::Maker;
use crate::gpu::{Gpu, Memory};
use crate::prelude::*;
use crate::request::{Law, Request};
use crate::settings::Settings;

/// Enough threads to fill a GPU.
const LANES: u64 = 1 << 18;

#[derive(Clone, Copy)]
struct Variant {
    is_wide: bool,
    is_scrambled: bool,
}

impl Variant {
    fn bits(self) -> usize {
        if self.is_wide { 64 } else { 32 }
    }
}

pub struct Sobol {
    variant: Variant,
    vectors: &'static [u32],
    /// Empty unless it is scrambled.
    scrambles: &'static [u32],
    /// With both tables, one after the other.
    device: Option<(Gpu, Memory)>,
    /// The number of the next point.
    next: u64,
    dimensions: u64,
}

impl Sobol {
    pub fn new(settings: Settings, is_on_host: bool) -> Result<Self> {
        let is_wide = settings.has_64_bits();
        let is_scrambled =
            matches!(settings.kind, CURAND_RNG_QUASI_SCRAMBLED_SOBOL32 | CURAND_RNG_QUASI_SCRAMBLED_SOBOL64);
        let vectors = directions::vectors(is_wide, is_scrambled)?;
        let scrambles = if is_scrambled { directions::scrambles(is_wide)? } else { &[] };
        let upload = || {
            let gpu = Gpu::current()?;
            let memory = Memory::new(gpu.context, size_of_val(vectors) + size_of_val(scrambles))?;
            memory.write(0, vectors)?;
            if is_scrambled {
                memory.write(size_of_val(vectors), scrambles)?;
            }
            Result::Ok((gpu, memory))
        };
        let device = (!is_on_host).then(upload).transpose()?;
        Ok(Self { variant: Variant { is_wide, is_scrambled }, vectors, scrambles, device, next: 0, dimensions: 1 })
    }

    /// The sum of the vectors that the Gray code of the point's number chooses. A narrow one is in the high word.
    fn coordinate(&self, dimension: usize, point: u64) -> u64 {
        let bits = self.variant.bits();
        let entry = |table: &[u32], at: usize| match bits {
            32 => u64::from(table[at]) << 32,
            _ => u64::from(table[2 * at + 1]) << 32 | u64::from(table[2 * at]),
        };
        let point = point & u64::MAX >> (64 - bits);
        let chosen = (0..bits).filter(|bit| (point ^ point >> 1) >> bit & 1 == 1);
        let first = if self.variant.is_scrambled { entry(self.scrambles, dimension) } else { 0 };
        chosen.fold(first, |sum, bit| sum ^ entry(self.vectors, dimension * bits + bit))
    }
}

impl Maker for Sobol {
    fn gpu(&self) -> Option<&Gpu> {
        self.device.as_ref().map(|(gpu, _)| gpu)
    }

    fn seed(&mut self, settings: &Settings, _: cudaStream_t) -> Result {
        (self.next, self.dimensions) = (settings.offset, settings.dimensions.into());
        Ok(())
    }

    fn generate(&mut self, request: &Request, stream: cudaStream_t) -> Result<u64> {
        let points = request.count as u64 / self.dimensions;
        if let Some((gpu, memory)) = &self.device {
            let start = Start { seed: self.next, lanes: LANES, points, ..Start::default() };
            // SAFETY: the memory holds the tables.
            gpu.run(stream, &mut |queue| unsafe {
                kernel::run(&self.variant, queue, memory.address, start, 0, request)
            })?;
        } else {
            let recipe = self.variant.recipe(request.law);
            for position in 0..request.count as u64 {
                let bits = self.coordinate((position / points) as usize, self.next.wrapping_add(position % points));
                put(request, position, recipe, &[(bits >> 32) as u32, bits as u32 >> 11, bits as u32], 0);
            }
        }
        self.next = self.next.wrapping_add(points);
        Ok(points)
    }
}

impl Code for Variant {
    fn name(&self) -> &'static str {
        [["Sobol32", "scrambled Sobol32"], ["Sobol64", "scrambled Sobol64"]][usize::from(self.is_wide)]
            [usize::from(self.is_scrambled)]
    }

    fn state_words(&self) -> usize {
        0
    }

    fn recipe(&self, law: Law) -> Recipe {
        if self.is_wide { Recipe::wide(law) } else { Recipe::frugal(law, 1) }
    }

    /// `%state` leads to the tables, and the seed is the number of the first point.
    fn pieces(&self, _: usize) -> Pieces {
        let (bits, bytes) = (self.bits(), self.bits() / 8);
        let scramble = format!(
            "mad.lo.u64 %u, %dimension, {bytes}, %state; ld.global.u{bits} %sum, [%u + {}];",
            DIMENSIONS * bits * bytes
        );
        let draw = format!(
            "div.u64 %dimension, %first, %points; mul.lo.u64 %u, %dimension, %points; sub.u64 %u, %first, %u;
            add.u64 %u, %u, %origin; cvt.u{bits}.u64 %gray, %u; shr.u{bits} %term, %gray, 1; xor.b{bits} %gray, %gray, %term;
            {}
            mad.lo.u64 %u, %dimension, {}, %state;
        next_bit:
            setp.eq.u{bits} %p, %gray, 0; @%p bra summed;
            bfind.u{bits} %t0, %gray; shl.b{bits} %term, 1, %t0; xor.b{bits} %gray, %gray, %term;
            mad.wide.u32 %to, %t0, {bytes}, %u; ld.global.u{bits} %term, [%to]; xor.b{bits} %sum, %sum, %term;
            bra next_bit;
        summed:
            {}",
            if self.is_scrambled { scramble } else { format!("mov.u{bits} %sum, 0;") },
            bits * bytes,
            if self.is_wide { "mov.b64 {%w2, %w0}, %sum; shr.u32 %w1, %w2, 11;" } else { "mov.u32 %w0, %sum;" },
        );
        let load = format!(
            ".reg .u64 %points, %origin, %dimension; .reg .u{bits} %gray, %term, %sum;
            ld.param.u64 %points, [points]; ld.param.u64 %origin, [seed];"
        );
        Pieces { load, draw, ..Pieces::default() }
    }
}
