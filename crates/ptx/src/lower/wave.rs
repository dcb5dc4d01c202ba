//! Warps of 32 lanes on waves of 32 or 64. A wave of 64 holds two warps, one in each half.

use super::{Bit, Emitter, IN_ORDER};
use crate::ir::{Ty, Value};

impl Emitter<'_> {
    pub fn is_wave64(&self) -> bool {
        self.unit.target.wave_size == 64
    }

    /// The hardware lane's place in its wave, from 0 to 31 or 63.
    pub fn wave_lane(&self) -> Value {
        let all = Value::i32(u32::MAX);
        let low = self.call(Ty::I32, "llvm.amdgcn.mbcnt.lo", &[all, Value::i32(0)]);
        if self.is_wave64() { self.call(Ty::I32, "llvm.amdgcn.mbcnt.hi", &[all, low]) } else { low }
    }

    /// The thread's place in its warp: `%laneid`.
    pub fn lane(&self) -> Value {
        self.viewpoint().map_or_else(|| self.and(self.wave_lane(), 31), |viewpoint| self.number(&viewpoint[..5]))
    }

    /// A bit for each active lane of the wave in which `predicate` holds, as an integer of the wave's size.
    pub fn wave_ballot(&self, predicate: Value) -> Value {
        let ty = Ty::Int(self.unit.target.wave_size);
        self.call(ty, &format!("llvm.amdgcn.ballot.{ty}"), &[predicate])
    }

    /// A bit for each active lane of this thread's warp in which `predicate` holds.
    pub fn ballot(&self, predicate: Value) -> Value {
        self.own_half(self.wave_ballot(predicate))
    }

    /// The bits of this thread's warp, from a bit for each lane of the wave.
    fn own_half(&self, wave: Value) -> Value {
        if !self.is_wave64() {
            return wave;
        }
        let (low, high) = (self.zext(wave, Ty::I32), self.zext(self.lshr(wave, 32), Ty::I32));
        self.select(self.icmp("ult", self.wave_lane(), 32), low, high)
    }

    /// A bit for each active lane of this thread's warp that has the same `value`, an integer of 32 or 64 bits.
    pub fn matching_lanes(&self, value: Value) -> Value {
        let words = self.elements(self.bitcast(value, Ty::I32.vector(value.ty.bits() / 32)));
        let unmatched = self.variable_from(self.wave_ballot(Value::TRUE));
        let matching = self.variable_from(Value::i32(0));
        // All lanes stay in the loop to its end, because LLVM would move a ballot out of a lane's last round.
        self.repeat(|| {
            let lanes = self.read(unmatched);
            let leader = self.zext(self.lowest_bit(lanes), Ty::I32);
            let is_same = words.iter().fold(Value::TRUE, |is_same, &word| {
                self.and(is_same, self.icmp("eq", word, self.call(Ty::I32, "llvm.amdgcn.readlane", &[word, leader])))
            });
            let same = self.wave_ballot(is_same);
            self.write(matching, self.select(is_same, self.own_half(same), self.read(matching)));
            let rest = self.and(lanes, self.not(same));
            self.write(unmatched, rest);
            self.icmp("ne", rest, 0)
        });
        self.read(matching)
    }

    /// The index of the lowest bit that is set, or the width if none is.
    pub fn lowest_bit(&self, bits: Value) -> Value {
        self.intrinsic("cttz", &[bits, Value::FALSE])
    }

    /// The `value` of the warp's lane `lane`, which is below 32 and active. The value has any multiple of 32 bits.
    pub fn shuffle(&self, value: Value, lane: Value) -> Value {
        let seats = self.unit.seats.get();
        let seat = |(at, &bit): (u32, &Bit)| match bit {
            Bit::Warp => self.and(self.wave_lane(), 1 << at),
            _ => self.shl(self.and(self.lshr(lane, bit as u32), 1), at),
        };
        let lane = match (seats == IN_ORDER, self.is_wave64()) {
            (true, false) => lane,
            (true, true) => self.or(lane, self.and(self.wave_lane(), 32)),
            (false, _) => (0..).zip(&seats).map(seat).fold(Value::i32(0), |all, bit| self.or(all, bit)),
        };
        self.permute(value, self.shl(lane, 2))
    }

    /// Whether [`Self::swap_lanes`] can stand for a shuffle here.
    pub fn can_swap_lanes(&self) -> bool {
        self.scheduler().is_none() && self.unit.seats.get() == IN_ORDER && !self.unit.variant.is_debug
    }

    /// The word of the lane whose number differs in the bits of `distance`. This needs no address, and mostly no LDS.
    pub fn swap_lanes(&self, word: Value, distance: u32) -> Value {
        let swizzle = || self.call(Ty::I32, "llvm.amdgcn.ds.swizzle", &[word, Value::i32(distance << 10 | 31)]);
        self.swap_control(distance).map_or_else(swizzle, |control| self.dpp(None, word, control))
    }

    /// DPP's control for that lane, if the processor has one.
    pub fn swap_control(&self, distance: u32) -> Option<u32> {
        match distance {
            0..4 => Some(0b11_10_01_00 ^ (distance * 0b01_01_01_01)),
            4..16 if self.unit.generation() >= 10 => Some(0x160 | distance),
            // A rotation of the row by half its length
            8 => Some(0x128),
            _ => None,
        }
    }

    /// The `value` of a nearby lane. With `kept`, only the fours of lanes in its mask take it, and the others have that.
    pub fn dpp(&self, kept: Option<(Value, u32)>, value: Value, control: u32) -> Value {
        let (old, takers) = kept.map_or((Value::i32(0), 0b1111), |(old, takers)| (self.bits(old), takers));
        let [control, rows, takers] = [control, 0b1111, takers].map(Value::i32);
        let arguments = [old, self.bits(value), control, rows, takers, Value::from_bits(Ty::I1, kept.is_none().into())];
        self.bitcast(self.call(Ty::I32, "llvm.amdgcn.update.dpp.i32", &arguments), value.ty)
    }

    /// The `value` of any lane of the wave, whose `address` is four times its number.
    pub fn permute(&self, value: Value, address: Value) -> Value {
        let mut words = self.elements(self.bitcast(value, Ty::I32.vector(value.ty.bits() / 32)));
        words.iter_mut().for_each(|word| *word = self.call(Ty::I32, "llvm.amdgcn.ds.bpermute", &[address, *word]));
        self.bitcast(self.vector(&words), value.ty)
    }
}
