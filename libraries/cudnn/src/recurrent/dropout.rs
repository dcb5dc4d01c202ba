//! Dropout between layers. Its state is a seed and a count of the numbers drawn, in the program's device memory.

use crate::descriptor::{Descriptor, describes};
use crate::handle;
use crate::kernel::{Int, Kernel, Real};
use crate::prelude::*;

const STATE_BYTES: usize = 2 * size_of::<u64>();

#[derive(Clone, Copy, Default)]
pub struct Dropout {
    pub probability: f32,
    state: u64,
}

describes!(cudnnDropoutDescriptor_t, Dropout, Dropout);

pub fn state_bytes(_: &Call, handle: cudnnHandle_t, out: Out<usize>) -> Result {
    handle::get(handle).and_then(|_| out.write(STATE_BYTES))
}

/// With no state, it changes only the probability.
#[rustfmt::skip]
pub fn restore(
    _: &Call, described: cudnnDropoutDescriptor_t, handle: cudnnHandle_t, probability: f32, state: *mut c_void, bytes: usize,
) -> Result {
    handle::get(handle).and(require((0.0..=1.0).contains(&probability), "the probability is not between 0 and 1"))?;
    require(state.is_null() || bytes >= STATE_BYTES, "the state is too small")?;
    let state = if state.is_null() { described.find()?.unwrap_or_default().state } else { state as u64 };
    described.set(Dropout { probability, state })
}

#[rustfmt::skip]
pub fn set(
    call: &Call, described: cudnnDropoutDescriptor_t, handle: cudnnHandle_t, probability: f32, state: *mut c_void, bytes: usize, seed: u64,
) -> Result {
    restore(call, described, handle, probability, state, bytes)?;
    if state.is_null() {
        return Ok(());
    }
    handle::run(handle, &mut |work| {
        let mut kernel = Kernel::new(F32);
        let (state, seed) = (kernel.array(&described.get()?.state()?), kernel.int(seed.cast_signed()));
        kernel.run(work, 1, |_| {
            state.store_int(mixed(seed));
            state.at(1).store_int(0.into());
        })
    })
}

/// SplitMix64's output for a state.
fn mixed(state: Int) -> Int {
    let rounds = [(30, 0xbf58_476d_1ce4_e5b9_u64), (27, 0x94d0_49bb_1331_11eb), (31, 1)];
    rounds.into_iter().fold(state, |bits, (shift, factor)| (bits ^ bits.shifted_right(shift)) * factor.cast_signed())
}

impl Dropout {
    fn state(self) -> Result<View> {
        require(self.state != 0, "the dropout descriptor has no state")
            .map(|()| Tensor::packed(F64, &[2]).at(self.state))
    }

    /// Fills a packed tensor with the factors that drop values or scale them up.
    pub fn draw(self, work: &Work, out: &View) -> Result {
        const STEP: i64 = 0x9e37_79b9_7f4a_7c15_u64.cast_signed();
        const BITS: u32 = 24;
        let (probability, mut kernel) = (f64::from(self.probability), Kernel::new(out.element));
        let [threshold, scale] =
            [probability * f64::from(1 << BITS), 1.0 / (1.0 - probability)].map(|it| kernel.real(it));
        let [state, first] = [&self.state()?, out].map(|view| kernel.array(view));
        kernel.run(work, out.count(), |index| {
            let bits = mixed(state.load_int() + (state.at(1).load_int() + index + 1) * STEP);
            first
                .at(index)
                .store(Real::from(0.0).or_unless(bits.shifted_right(64 - BITS).to_real().is_below(threshold), scale));
        })?;
        let mut kernel = Kernel::new(F32);
        let (state, drawn) = (kernel.array(&self.state()?), kernel.int(out.count()));
        kernel.run(work, 1, |_| state.at(1).store_int(state.at(1).load_int() + drawn))
    }
}
