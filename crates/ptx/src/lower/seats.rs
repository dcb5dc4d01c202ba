//! Which lane of the hardware plays which of CUDA's threads, and how a lane computes another's values.
//!
//! Every arrangement here only reorders the bits of a lane's number.

use std::collections::BTreeMap;

use super::Emitter;
use crate::ir::{Ty, Value};

/// One bit of the place of an element in a fragment. CUDA's lane `4 * group + member` has five of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bit {
    Member0,
    Member1,
    Group0,
    Group1,
    Group2,
    /// The second warp of a wave of 64.
    Warp,
    /// The last 8 of 16 lines of a factor, or of 16 rows of sums.
    Lower,
    /// The last 8 of 16 columns of sums.
    Right,
    /// An odd column of sums.
    Odd,
    /// The second of two steps of a factor.
    Later,
    /// It makes no difference, so two lanes have the same element.
    Copy,
}

/// What each bit of a hardware lane's number stands for, from the lowest.
pub type Seats = [Bit; 6];

pub const IN_ORDER: Seats = [Bit::Member0, Bit::Member1, Bit::Group0, Bit::Group1, Bit::Group2, Bit::Warp];

/// Where one bit of a number comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pick {
    Fixed(bool),
    /// This bit of the hardware lane's number.
    Lane(usize),
    NotLane(usize),
}

impl Pick {
    /// Where lanes with these `seats` have `bit`.
    pub fn of(bit: Bit, seats: &Seats) -> Option<Self> {
        seats.iter().position(|&seat| seat == bit).map(Self::Lane)
    }
}

/// For each lane, a thread of its wave, as the bits of [`IN_ORDER`].
pub type Viewpoint = [Pick; 6];

impl Emitter<'_> {
    /// The number that has these bits, from the lowest.
    pub fn number(&self, picks: &[Pick]) -> Value {
        let (mut by_distance, mut flipped) = (BTreeMap::<i32, u32>::new(), 0);
        for (to, &pick) in (0..).zip(picks) {
            flipped |= u32::from(matches!(pick, Pick::Fixed(true) | Pick::NotLane(_))) << to;
            if let Pick::Lane(from) | Pick::NotLane(from) = pick
                && 1 << from < self.unit.target.wave_size
            {
                *by_distance.entry(to - from as i32).or_default() |= 1 << from;
            }
        }
        let lane = self.wave_lane();
        let fields = by_distance.into_iter().map(|(distance, bits)| match (self.and(lane, bits), distance) {
            (field, 0) => field,
            (field, ..0) => self.lshr(field, -distance),
            (field, _) => self.shl(field, distance),
        });
        let number = fields.reduce(|all, field| self.or(all, field)).unwrap_or(Value::i32(0));
        if flipped == 0 { number } else { self.xor(number, flipped) }
    }

    pub fn is_picked(&self, pick: Pick) -> Value {
        self.icmp("ne", self.number(&[pick]), 0)
    }

    /// The thread that the code being written is about, unless that is simply the hardware's.
    pub fn viewpoint(&self) -> Option<Viewpoint> {
        let seats = self.unit.seats.get();
        let own = || IN_ORDER.map(|bit| Pick::of(bit, &seats).expect("every thread has a seat"));
        self.frame.viewpoint.get().or_else(|| (seats != IN_ORDER).then(own))
    }

    /// Runs `body` as if each lane were another thread. The [plan](crate::family::matrix::Plan) must have foreseen it.
    pub fn seen_from<T>(&self, viewpoint: Viewpoint, body: impl FnOnce() -> T) -> T {
        let outer = self.frame.viewpoint.replace(Some(viewpoint));
        let result = body();
        self.frame.viewpoint.set(outer);
        result
    }

    /// The `value` of the hardware lane whose number has these bits.
    pub fn of_lane(&self, value: Value, picks: [Pick; 6]) -> Value {
        let mut used = picks.iter().enumerate().take(self.unit.target.wave_size.ilog2() as usize);
        if value.constant().is_some() || used.all(|(bit, &pick)| pick == Pick::Lane(bit)) {
            return value;
        }
        let words = self.zext(self.bits(value), Ty::Int(value.ty.bits().max(32)));
        self.low_bits(self.permute(words, self.shl(self.number(&picks), 2)), value.ty)
    }

    /// The `value` of another thread.
    pub fn of_thread(&self, value: Value, viewpoint: Viewpoint) -> Value {
        self.of_lane(value, self.unit.seats.get().map(|bit| viewpoint[bit as usize]))
    }

    /// `%tid.x` and `%tid.y` from a viewpoint, given the hardware's. The launch must fill whole waves.
    pub fn thread_id_from(&self, viewpoint: Viewpoint, [x, y]: [Value; 2], width: Value) -> [Value; 2] {
        let (lane, bound) = (self.number(&viewpoint[..5]), self.unit.bounds.max_threads().next_power_of_two() - 1);
        let (mut x, mut y) = (self.and(x, -32), y);
        if self.is_wave64() {
            // The wave's other warp may be in the row before or after.
            x = self.add(x, self.shl(self.sub(self.number(&viewpoint[5..]), self.number(&[Pick::Lane(5)])), 5));
            let (is_before, is_after) = (self.icmp("slt", x, 0), self.icmp("sge", x, width));
            let rows = self.sub(self.zext(is_after, Ty::I32), self.zext(is_before, Ty::I32));
            x = self.and(self.sub(x, self.mul(rows, width)), bound & !31);
            y = self.and(self.add(y, rows), bound >> 5);
        }
        [self.or(x, lane), y]
    }
}
