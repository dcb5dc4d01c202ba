//! How the values of two threads of a wave differ, if their numbers differ in one bit. This sees through swizzles.

/// For one bit of the thread's number. All but `Same` speak of a value's low word alone.
#[derive(Clone, Copy, PartialEq)]
enum Stride {
    Same,
    /// These bits are copies of the thread's, and the others do not depend on it.
    Bits(u32),
    /// The thread that has the bit has this much more.
    Sum(u32),
    Unknown,
}

use Stride::*;

impl Stride {
    fn bits(self) -> Option<u32> {
        match self {
            Same => Some(0),
            Bits(bits) => Some(bits),
            _ => None,
        }
    }

    fn distance(self) -> Option<u32> {
        if let Sum(distance) = self { Some(distance) } else { self.bits() }
    }

    fn plus(self, other: Self) -> Self {
        self.distance().zip(other.distance()).map_or(Unknown, |(a, b)| Sum(a.wrapping_add(b)))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Strides {
    by_bit: [Stride; 6],
    /// The bits of the low word that may be set.
    ones: u32,
}

/// Every bit from the lowest of these up.
fn upwards(bits: u32) -> u32 {
    bits | bits.wrapping_neg()
}

impl Strides {
    pub const UNKNOWN: Self = Self { by_bit: [Unknown; 6], ones: !0 };

    pub fn same(ones: u32) -> Self {
        Self { by_bit: [Same; 6], ones }
    }

    /// A value whose lowest `count` bits are those of the thread's number.
    pub fn counting(count: usize) -> Self {
        Self { by_bit: std::array::from_fn(|bit| if bit < count { Bits(1 << bit) } else { Same }), ones: !0 }
    }

    /// The same, but with nothing known of the wave's other warp.
    pub fn within_warp(mut self) -> Self {
        self.by_bit[5] = Unknown;
        self
    }

    /// What the thread that has this bit in its number has more than the one that lacks it.
    pub fn distance(self, bit: usize) -> Option<i32> {
        self.by_bit[bit].distance().map(u32::cast_signed)
    }

    fn map(self, ones: u32, each: impl Fn(Stride) -> Stride) -> Self {
        Self { by_bit: self.by_bit.map(each), ones }
    }

    fn zip(self, other: Self, ones: u32, each: impl Fn(Stride, Stride) -> Stride) -> Self {
        Self { by_bit: std::array::from_fn(|bit| each(self.by_bit[bit], other.by_bit[bit])), ones }
    }

    /// What holds of a value that may be either.
    pub fn or(self, other: Self) -> Self {
        let ones = if self.ones == other.ones { self.ones } else { upwards(self.ones | other.ones) };
        self.zip(other, ones, |a, b| match a.distance() {
            _ if a == b => a,
            Some(distance) if b.distance() == Some(distance) => Sum(distance),
            _ => Unknown,
        })
    }

    /// Any function of these.
    pub fn mixed(sources: &[Self]) -> Self {
        let stride = |bit| if sources.iter().all(|source| source.by_bit[bit] == Same) { Same } else { Unknown };
        Self { by_bit: std::array::from_fn(stride), ones: !0 }
    }

    /// The result of integer arithmetic. `number` gives a source that is a constant. A word has 32 bits.
    pub fn of(opcode: &str, sources: &[Self], number: impl Fn(usize) -> Option<u32>, is_word: bool) -> Self {
        let mixed = Self::mixed(sources);
        let exact = Self::exact(opcode, sources, number, is_word).unwrap_or(mixed);
        exact.zip(mixed, exact.ones, |exact, mixed| match mixed == Same || is_word && exact.distance() == Some(0) {
            true => Same,
            false => exact,
        })
    }

    fn exact(opcode: &str, sources: &[Self], number: impl Fn(usize) -> Option<u32>, is_word: bool) -> Option<Self> {
        let count = |index| number(index).filter(|&count| count < 32);
        let with_number = |a: Self, b: Self| number(1).map(|it| (a, it)).or_else(|| Some((b, number(0)?)));
        let product = |a, b| with_number(a, b).map(|(value, factor)| value.times(factor));
        // Only a word that cannot be negative is shifted alike with a sign and without.
        let is_small = |a: Self| is_word && a.ones >> 31 == 0;
        match (opcode, sources) {
            ("mov" | "cvt", &[a]) => Some(a),
            ("cvta", &[a]) => Some(a.plus(Self::same(!0))),
            ("add", &[a, b]) => Some(a.plus(b)),
            ("sub", &[a, b]) => Some(a.plus(b.times(u32::MAX))),
            ("mul", &[a, b]) => product(a, b),
            ("mad", &[a, b, c]) => Some(product(a, b).unwrap_or_else(|| Self::mixed(&[a, b])).plus(c)),
            ("shl", &[a, _]) => Some(a.times(1 << count(1)?)),
            ("shr", &[a, _]) if is_small(a) => Some(a.field(count(1)?, !0)),
            ("shr.u", &[a, _]) if is_word => Some(a.field(count(1)?, !0)),
            ("bfe.u", &[a, _, _]) if is_word => Some(a.field(count(1)?, (1 << count(2)?) - 1)),
            ("and", &[a, b]) => with_number(a, b).map(|(value, mask)| value.field(0, mask)),
            ("or" | "xor", &[a, b]) => Some(a.merged(b)),
            _ => None,
        }
    }

    fn plus(self, other: Self) -> Self {
        match self.ones & other.ones {
            0 => self.merged(other),
            _ => self.zip(other, upwards(self.ones | other.ones), Stride::plus),
        }
    }

    /// By `or`, or by `xor`.
    fn merged(self, other: Self) -> Self {
        self.zip(other, self.ones | other.ones, |a, b| match (a.bits(), b.bits()) {
            (Some(a), Some(b)) if a & other.ones == 0 && b & self.ones == 0 => Bits(a | b),
            _ if self.ones & other.ones == 0 => a.plus(b),
            _ => Unknown,
        })
    }

    fn times(self, factor: u32) -> Self {
        let is_shift = factor.is_power_of_two();
        let ones = if is_shift { self.ones.wrapping_mul(factor) } else { upwards(self.ones.wrapping_mul(factor)) };
        self.map(ones, |stride| match stride.bits().filter(|_| is_shift) {
            Some(bits) => Bits(bits.wrapping_mul(factor)),
            None => stride.distance().map_or(Unknown, |distance| Sum(distance.wrapping_mul(factor))),
        })
    }

    fn field(self, shift: u32, mask: u32) -> Self {
        self.map(self.ones >> shift & mask, |stride| stride.bits().map_or(Unknown, |bits| Bits(bits >> shift & mask)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is claimed of a value, and what each thread has.
    type Followed = (Strides, [u32; 64]);

    #[test]
    fn every_distance_that_is_claimed_holds() {
        let (mut random, mut claims) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..3000 {
            let (first, uniform) = (random.u32(..16) * 64, random.u32(..));
            let thread = (Strides::counting(6), std::array::from_fn(|lane| first + lane as u32));
            let mut values: Vec<Followed> = vec![thread, thread, (Strides::same(!0), [uniform; 64])];
            for _ in 0..12 {
                let [a, mut b, c] = [0; 3].map(|_| values[random.usize(..values.len())]);
                let opcodes = ["add", "sub", "mul", "mad", "shl", "shr", "shr.u", "bfe.u", "and", "and", "or", "xor"];
                let (opcode, length) = (opcodes[random.usize(..opcodes.len())], random.u32(..8));
                let number = match opcode {
                    "shl" | "shr" | "shr.u" | "bfe.u" => Some(random.u32(..10)),
                    _ => random.bool().then(|| random.u32(..16) << random.u32(..8)),
                };
                b = number.map_or(b, |number| (Strides::same(number), [number; 64]));
                let each = |lane: usize| match (opcode, a.1[lane], b.1[lane]) {
                    ("add", a, b) => a.wrapping_add(b),
                    ("sub", a, b) => a.wrapping_sub(b),
                    ("mul", a, b) => a.wrapping_mul(b),
                    ("mad", a, b) => a.wrapping_mul(b).wrapping_add(c.1[lane]),
                    ("shl", a, b) => a << b,
                    ("shr", a, b) => (a.cast_signed() >> b).cast_unsigned(),
                    ("shr.u", a, b) => a >> b,
                    ("bfe.u", a, b) => a >> b & ((1 << length) - 1),
                    ("and", a, b) => a & b,
                    ("or", a, b) => a | b,
                    (_, a, b) => a ^ b,
                };
                let third = if opcode == "mad" { c.0 } else { Strides::same(length) };
                let sources = &[a.0, b.0, third][..if matches!(opcode, "mad" | "bfe.u") { 3 } else { 2 }];
                let numbers = [None, number, (opcode == "bfe.u").then_some(length)];
                let mut strides = Strides::of(opcode, sources, |index| numbers[index], true);
                if random.u32(..8) == 0 {
                    strides = strides.or(c.0);
                }
                let found: [u32; 64] = std::array::from_fn(each);
                for (bit, lane) in (0..6).flat_map(|bit| (0..64).map(move |lane| (bit, lane))) {
                    assert_eq!(found[lane] & !strides.ones, 0, "{opcode}");
                    if let Some(distance) = strides.distance(bit) {
                        assert_eq!(found[lane | 1 << bit], found[lane & !(1 << bit)].wrapping_add_signed(distance));
                        claims += usize::from(distance != 0);
                    }
                }
                values.push((strides, found));
            }
        }
        assert!(claims > 1_000_000, "{claims}");
    }
}
