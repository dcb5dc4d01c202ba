//! Where AMD's matrix instructions want each element, and the moves to and from NVIDIA's layout.
//!
//! They multiply 16 rows by 16 columns, which is two of `mma`'s tiles side by side. NVIDIA's layout is called narrow here,
//! and AMD's wide. We are free to number AMD's lines in any order, and choose the one that leaves the least to move.

use smallvec::SmallVec;

use crate::ir::{Value, Values};
use crate::lower::Bit::{self, *};
use crate::lower::{Emitter, IN_ORDER, Pick, Seats, Unit};

/// A kind of matrix hardware.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    Rdna3,
    Rdna4,
    Cdna2,
    Cdna3,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    A,
    B,
}

type Bits = SmallVec<[Bit; 3]>;

/// What each bit of a lane's number and of a register's index stands for.
pub struct Layout {
    lanes: Seats,
    wide: Bits,
    narrow: Bits,
}

impl Engine {
    pub fn of(unit: &Unit<'_>) -> Option<Self> {
        match unit.target.gfx {
            "gfx90a" => Some(Self::Cdna2),
            _ if unit.is_cdna3() => Some(Self::Cdna3),
            gfx if gfx.starts_with("gfx11") => Some(Self::Rdna3),
            gfx => gfx.starts_with("gfx120").then_some(Self::Rdna4),
        }
    }

    pub fn is_cdna(self) -> bool {
        matches!(self, Self::Cdna2 | Self::Cdna3)
    }

    /// The seats in which a sum needs only one move to reach its lane.
    pub fn best_seats(self) -> Seats {
        match self.is_cdna() {
            true => [Group0, Group1, Group2, Warp, Member0, Member1],
            false => [Group0, Group1, Group2, Member0, Member1, Warp],
        }
    }

    /// Whether the hardware is given B first, and so computes the transpose.
    pub fn is_transposed(self, seats: Seats) -> bool {
        self.is_cdna() || seats != IN_ORDER
    }

    /// The layout of 16 by 16 sums for each warp.
    pub fn sums(self, seats: Seats) -> Layout {
        let (lanes, wide) = match (self.is_cdna(), self.is_transposed(seats)) {
            (true, _) => ([Group0, Group1, Group2, Lower, Member0, Member1], [Odd, Right, Warp]),
            (false, true) => ([Group0, Group1, Group2, Lower, Member1, Warp], [Odd, Member0, Right]),
            (false, false) => ([Member0, Member1, Odd, Right, Group2, Warp], [Group0, Group1, Lower]),
        };
        Layout { lanes, wide: wide.into(), narrow: [Odd, Lower, Right].into() }
    }

    /// The layout of one step of a factor: 16 lines of 16 bytes, which are two narrow registers.
    pub fn factor(self, seats: Seats, side: Side) -> Layout {
        let Layout { lanes, wide, .. } = self.sums(seats);
        // The lines of the second factor lie across the lanes of the result, and those of the first mostly in its registers.
        let line = match self {
            _ if (side == Side::A) == self.is_transposed(seats) => [lanes[0], lanes[1], lanes[2], lanes[3]],
            Self::Rdna3 => [lanes[4], wide[0], wide[1], wide[2]],
            Self::Rdna4 => [wide[0], wide[1], wide[2], lanes[4]],
            Self::Cdna2 | Self::Cdna3 => [wide[0], wide[1], lanes[4], lanes[5]],
        };
        // Column `2 * member + odd` of the sums comes from the group of that number in B.
        let [a, b, c, d] = line.map(|bit| match bit {
            Odd => Group0,
            Member0 => Group1,
            Member1 => Group2,
            Right => Lower,
            other => other,
        });
        let ([e, f], wide): (_, &[_]) = match self {
            Self::Rdna3 => ([Copy, Warp], &[Member0, Member1]),
            Self::Rdna4 => ([Member1, Warp], &[Member0]),
            Self::Cdna2 | Self::Cdna3 => ([Member0, Member1], &[Warp]),
        };
        Layout { lanes: [a, b, c, d, e, f], wide: wide.into(), narrow: [Lower][..].into() }
    }

    /// CDNA's layout of two steps at once, which can only be loaded. The order of a sum's terms is free if both factors
    /// agree, so a lane takes two adjoining words of one step in place of one word of each.
    pub fn double_factor(self, seats: Seats, side: Side) -> Layout {
        let Layout { lanes: [a, b, c, d, ..], .. } = self.factor(seats, side);
        Layout { lanes: [a, b, c, d, Member1, Later], wide: [Member0, Warp][..].into(), narrow: Bits::new() }
    }
}

impl Layout {
    pub fn registers(&self) -> usize {
        1 << self.wide.len()
    }

    /// How many wide registers in a row have adjoining words of one line.
    pub fn run(&self) -> usize {
        1 << self.wide.iter().take_while(|bit| matches!(bit, Member0 | Member1)).count()
    }

    /// The value of `bit` for the element in a wide register.
    pub fn pick(&self, bit: Bit, register: usize) -> Pick {
        let in_index = self.wide.iter().position(|&it| it == bit).is_some_and(|at| register >> at & 1 != 0);
        Pick::of(bit, &self.lanes).unwrap_or(Pick::Fixed(in_index))
    }

    /// Each bit that trades places: where it is in a narrow index and in a wide lane's number, and what takes its place.
    fn trades(&self) -> SmallVec<[(usize, usize, Bit); 2]> {
        let leaving = self.narrow.iter().enumerate();
        let leaving = leaving.filter_map(|(at, bit)| Some((at, self.lanes.iter().position(|it| it == bit)?)));
        let coming = self.wide.iter().filter(|bit| !self.narrow.contains(bit));
        leaving.zip(coming).map(|((at, lane_bit), &bit)| (at, lane_bit, bit)).collect()
    }

    /// The lanes before the trades, and the bits of an index after them.
    fn halfway(&self) -> (Seats, Bits) {
        let (mut lanes, mut index) = (self.lanes, self.narrow.clone());
        self.trades().into_iter().for_each(|(at, lane_bit, bit)| (lanes[lane_bit], index[at]) = (bit, bit));
        (lanes, index)
    }

    pub fn widen(&self, e: &Emitter<'_>, narrow: &[Value]) -> Values {
        let (lanes, mut index) = self.halfway();
        // RDNA3 has twice the registers, and fetches each half of them from other lanes.
        index.extend(self.wide.last().copied().filter(|_| self.registers() > narrow.len()));
        let fetch = |at: usize| {
            let source = |bit| Pick::of(bit, &lanes).unwrap_or(Pick::Fixed(at >= narrow.len()));
            e.of_thread(narrow[at % narrow.len()], IN_ORDER.map(source))
        };
        let mut values: Values = (0..self.registers()).map(fetch).collect();
        self.trades().into_iter().for_each(|(at, lane_bit, _)| trade(e, &mut values, at, lane_bit));
        reordered(&values, &index, &self.wide)
    }

    pub fn narrow(&self, e: &Emitter<'_>, wide: &[Value]) -> Values {
        let ((lanes, index), seats) = (self.halfway(), e.unit.seats.get());
        let mut values = reordered(wide, &self.wide, &index);
        self.trades().into_iter().rev().for_each(|(at, lane_bit, _)| trade(e, &mut values, at, lane_bit));
        let source = lanes.map(|bit| Pick::of(bit, &seats).expect("the trades leave only a thread's bits"));
        values.into_iter().map(|value| e.of_lane(value, source)).collect()
    }
}

/// Values whose indices have the bits `from`, in the order that the bits `to` give.
fn reordered(values: &[Value], from: &[Bit], to: &[Bit]) -> Values {
    let is_set = |index: usize, bit: &Bit| to.iter().position(|it| it == bit).map_or(0, |at| index >> at & 1);
    (0..values.len()).map(|index| values[from.iter().rev().fold(0, |all, bit| 2 * all + is_set(index, bit))]).collect()
}

/// Exchanges the meanings of one bit of the index and one of the lowest four of the lane's number.
fn trade(e: &Emitter<'_>, values: &mut [Value], index_bit: usize, lane_bit: usize) {
    let control = e.swap_control(1 << lane_bit).expect("the layouts trade only bits that DPP can reach");
    let is_set = e.is_picked(Pick::Lane(lane_bit));
    for low in (0..values.len()).filter(|index| index >> index_bit & 1 == 0) {
        let high = low | 1 << index_bit;
        let (first, second) = (values[low], values[high]);
        (values[low], values[high]) = match lane_bit {
            _ if first == second && first.constant().is_some() => continue,
            // A mask of fours picks the lanes to write, with no select.
            2 | 3 => {
                let set = if lane_bit == 2 { 0b1010 } else { 0b1100 };
                (e.dpp(Some((first, set)), second, control), e.dpp(Some((second, set ^ 0b1111)), first, control))
            }
            _ => (
                e.select(is_set, e.dpp(None, second, control), first),
                e.select(is_set, second, e.dpp(None, first, control)),
            ),
        };
    }
}
