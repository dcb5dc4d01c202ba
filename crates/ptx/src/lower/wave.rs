//! Warps of 32 lanes on waves of 32 or 64. A wave of 64 holds two warps, one in each half.

use super::Emitter;
use crate::ir::{Ty, Value};

impl Emitter<'_> {
    pub fn is_wave64(&self) -> bool {
        self.unit.target.wave_size == 64
    }

    /// The thread's place in its wave, from 0 to 31 or 63.
    pub fn wave_lane(&self) -> Value {
        let all = Value::i32(u32::MAX);
        let low = self.call(Ty::I32, "llvm.amdgcn.mbcnt.lo", &[all, Value::i32(0)]);
        if self.is_wave64() { self.call(Ty::I32, "llvm.amdgcn.mbcnt.hi", &[all, low]) } else { low }
    }

    /// The thread's place in its warp: `%laneid`.
    pub fn lane(&self) -> Value {
        self.and(self.wave_lane(), 31)
    }

    /// A bit for each active lane of the wave in which `predicate` holds, as an integer of the wave's size.
    pub fn wave_ballot(&self, predicate: Value) -> Value {
        let ty = Ty::Int(self.unit.target.wave_size);
        self.call(ty, &format!("llvm.amdgcn.ballot.{ty}"), &[predicate])
    }

    /// A bit for each active lane of this thread's warp in which `predicate` holds.
    pub fn ballot(&self, predicate: Value) -> Value {
        let wave = self.wave_ballot(predicate);
        if !self.is_wave64() {
            return wave;
        }
        let (low, high) = (self.zext(wave, Ty::I32), self.zext(self.lshr(wave, 32), Ty::I32));
        self.select(self.icmp("ult", self.wave_lane(), 32), low, high)
    }

    /// The `value` of the warp's lane `lane`, which is below 32 and active. The value has any multiple of 32 bits.
    pub fn shuffle(&self, value: Value, lane: Value) -> Value {
        let lane = if self.is_wave64() { self.or(lane, self.and(self.wave_lane(), 32)) } else { lane };
        let address = self.shl(lane, 2);
        let mut words = self.elements(self.bitcast(value, Ty::I32.vector(value.ty.bits() / 32)));
        words.iter_mut().for_each(|word| *word = self.call(Ty::I32, "llvm.amdgcn.ds.bpermute", &[address, *word]));
        self.bitcast(self.vector(&words), value.ty)
    }
}
