//! How random words become values of a distribution, and the host's way to compute them. `kernel` has the GPU's.

use std::f64::consts::PI;

use crate::request::Float::{Double, Single};
use crate::request::Law;

/// Wichura's algorithm AS 241 for the normal quantile: a numerator and a denominator, from the highest power down.
#[rustfmt::skip]
pub const CENTRE: [[f64; 8]; 2] = [
    [2509.0809287301227, 33430.57558358813, 67265.7709270087, 45921.95393154987, 13731.69376550946, 1971.5909503065514, 133.14166789178438, 3.3871328727963665],
    [5226.495278852854, 28729.085735721943, 39307.89580009271, 21213.794301586597, 5394.196021424751, 687.1870074920579, 42.31333070160091, 1.0],
];

#[rustfmt::skip]
pub const TAIL: [[f64; 8]; 2] = [
    [7.745450142783414e-4, 2.2723844989269184e-2, 0.2417807251774506, 1.2704582524523684, 3.6478483247632045, 5.769497221460691, 4.630337846156546, 1.4234371107496835],
    [1.0507500716444169e-9, 5.475938084995345e-4, 1.5198666563616457e-2, 0.14810397642748008, 0.6897673349851, 1.6763848301838038, 2.053191626637759, 1.0],
];

#[rustfmt::skip]
pub const FAR_TAIL: [[f64; 8]; 2] = [
    [2.0103343992922881e-07, 2.7115555687434876e-05, 0.0012426609473880784, 0.026532189526576124, 0.29656057182850487, 1.7848265399172913, 5.463784911164114, 6.657904643501103],
    [2.0442631033899397e-15, 1.421511758316446e-07, 1.8463183175100548e-05, 0.0007868691311456133, 0.014875361290850615, 0.1369298809227358, 0.599832206555888, 1.0],
];

/// A value before a mean and a deviation are applied.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Word,
    /// Above 0 and at most 1, like the next three.
    Fraction,
    LongFraction,
    /// A double from one word.
    CoarseFraction,
    /// The middle of the word's part of the unit interval.
    Middle,
    /// Two normal numbers by the method of Box and Muller.
    Wave,
    LongWave,
    /// A normal number by inversion.
    Quantile,
    /// A Poisson number by inversion.
    Count,
    /// These three take a number of 64 bits as its high word, its next 21 bits, and its low word.
    WideWord,
    WideFraction,
    WideQuantile,
}

use Source::*;

#[derive(Clone, Copy)]
pub struct Recipe {
    pub law: Law,
    pub source: Source,
    /// How many values a lane gives in one turn.
    pub turn: usize,
}

fn fraction(word: u32) -> f32 {
    (word as f32).mul_add(2_f32.powi(-32), 2_f32.powi(-33))
}

fn long_fraction(words: &[u32]) -> f64 {
    ((u64::from(words[0]) ^ u64::from(words[1]) << 21) as f64).mul_add(2_f64.powi(-53), 2_f64.powi(-54))
}

fn middle(word: u32) -> f64 {
    (f64::from(word) + 0.5) * 2_f64.powi(-32)
}

/// `share` is how much of the distribution lies beyond the result. The word's top bit says on which side.
fn quantile(share: f64, word: u32) -> f64 {
    let ratio = |polynomials: [[f64; 8]; 2], x: f64| {
        let [above, below] = polynomials.map(|terms| terms.into_iter().fold(0.0, |sum, term| sum * x + term));
        above / below
    };
    let size = match (0.5 - share, (-share.ln()).sqrt()) {
        (centred @ ..=0.425, _) => centred * ratio(CENTRE, 0.180625 - centred * centred),
        (_, depth @ ..=5.0) => ratio(TAIL, depth - 1.6),
        (_, depth) => ratio(FAR_TAIL, depth - 5.0),
    };
    if word >> 31 == 1 { size } else { -size }
}

/// Walks from the likeliest count to the one whose share of the unit interval holds the word.
fn count(word: u32, [mean, mut count, mut probability, mut at_most]: [f64; 4]) -> f64 {
    while count > 0.0 && middle(word) <= at_most - probability {
        (at_most, probability, count) = (at_most - probability, probability * (count / mean), count - 1.0);
    }
    while middle(word) > at_most {
        count += 1.0;
        probability *= mean / count;
        at_most += probability;
    }
    count
}

impl Recipe {
    /// With as many words for a value as NVIDIA's XORWOW and Philox take.
    pub fn new(law: Law, turn: usize) -> Self {
        let source = match law {
            Law::Bits | Law::LongBits => Word,
            Law::Uniform(Single) => Fraction,
            Law::Uniform(Double) => LongFraction,
            Law::Normal(Single) | Law::LogNormal(Single) | Law::RoundedNormal => Wave,
            Law::Normal(Double) | Law::LogNormal(Double) => LongWave,
            Law::Poisson => Count,
        };
        Self { law, source, turn }
    }

    /// With one word for each value.
    pub fn frugal(law: Law, turn: usize) -> Self {
        let source = match Self::new(law, turn).source {
            LongFraction => CoarseFraction,
            Wave | LongWave => Quantile,
            other => other,
        };
        Self { law, source, turn }
    }

    /// With 64 bits for each value, of which single precision takes the high word.
    pub fn wide(law: Law) -> Self {
        let source = match law {
            Law::LongBits => WideWord,
            Law::Uniform(Double) => WideFraction,
            Law::Normal(Double) | Law::LogNormal(Double) | Law::RoundedNormal => WideQuantile,
            _ => Self::frugal(law, 1).source,
        };
        Self { law, source, turn: 1 }
    }

    /// Whether a rounded normal number is corrected for the Poisson distribution's skew, as NVIDIA's is there.
    pub fn is_skewed(self) -> bool {
        self.law == Law::RoundedNormal && self.source == Quantile
    }

    /// So many words give so many values.
    fn unit(self) -> (usize, usize) {
        match self.source {
            LongFraction => (2, 1),
            Wave => (2, 2),
            LongWave => (4, 2),
            _ => (1, 1),
        }
    }

    pub fn words_for(self, values: usize) -> usize {
        values.div_ceil(self.unit().1) * self.unit().0
    }

    /// The first word of a turn's value, and whether that is the second of a pair.
    pub fn locate(self, index: usize) -> (usize, bool) {
        (index / self.unit().1 * self.unit().0, !index.is_multiple_of(self.unit().1))
    }

    /// The bits of one of the values that a turn's words give.
    pub fn value(self, words: &[u32], index: usize, parameters: [f64; 4]) -> u64 {
        let ((first, is_second), [mean, deviation, ..]) = (self.locate(index), parameters);
        let (words, mirror) = (&words[first..], (words[first].cast_signed() >> 31).cast_unsigned());
        let wave =
            |size: f64, angle: f64| (-2.0 * size.ln()).sqrt() * if is_second { angle.cos() } else { angle.sin() };
        let plain = match self.source {
            Word => words[0].into(),
            Fraction => fraction(words[0]).into(),
            LongFraction => long_fraction(words),
            CoarseFraction => (f64::from(words[0]) + 1.0) * 2_f64.powi(-32),
            Middle => middle(words[0]),
            Wave => wave(fraction(words[0]).into(), 2.0 * PI * f64::from(fraction(words[1]))),
            LongWave => wave(long_fraction(words), 2.0 * PI * long_fraction(&words[2..])),
            Quantile => quantile(middle(words[0] ^ mirror), words[0]),
            WideWord => return u64::from(words[0]) << 32 | u64::from(words[2]),
            WideFraction => long_fraction(&[words[1], words[0]]),
            WideQuantile => quantile(long_fraction(&[words[1] ^ mirror >> 11, words[0] ^ mirror]), words[0]),
            Count => count(words[0], parameters),
        };
        let (value, float) = match self.law {
            Law::Bits | Law::LongBits | Law::Poisson => return plain as u64,
            Law::RoundedNormal => {
                let skew = if self.is_skewed() { (plain * plain - 1.0) / 6.0 } else { 0.0 };
                return (plain.mul_add(deviation, mean) + skew + 0.5) as u64;
            }
            Law::Uniform(float) => (plain, float),
            Law::Normal(float) => (plain.mul_add(deviation, mean), float),
            Law::LogNormal(float) => (plain.mul_add(deviation, mean).exp(), float),
        };
        if float == Single { (value as f32).to_bits().into() } else { value.to_bits() }
    }
}
