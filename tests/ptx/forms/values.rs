//! The values that forms are given, by the letter of the register that holds them.

/// The name and the PTX type. `w` to `z` hold small whole numbers, whose sums are exact.
const KINDS: [(char, &str); 12] = [
    ('r', "b32"),
    ('q', "b64"),
    ('s', "b16"),
    ('f', "f32"),
    ('d', "f64"),
    ('h', "b16"),
    ('g', "b32"),
    ('b', "b32"),
    ('w', "b32"),
    ('x', "b32"),
    ('y', "b32"),
    ('z', "f64"),
];

pub fn type_of(kind: char) -> &'static str {
    KINDS.iter().find(|known| known.0 == kind.to_ascii_lowercase()).unwrap().1
}

/// The bits of a float that is often at an edge: of the exponent's range, of an integer's, or between two neighbours.
fn edgy_float(random: &mut fastrand::Rng, exponent_bits: u32, fraction_bits: u32) -> u64 {
    let (top, bias, ones) =
        ((1 << exponent_bits) - 1, (1_i64 << (exponent_bits - 1)) - 1, (1_u64 << fraction_bits) - 1);
    let near = [0, 0, -1, 1, 3, 7, 8, 15, 16, 23, 31, 32, 63, 64, -14, -24, -25, -126, -149, 127, 128];
    let exponent = match random.u8(..10) {
        0 => [0, 0, 1, top - 1, top, top][random.usize(..6)],
        1 => random.i64(0..top),
        2..=5 => (bias + near[random.usize(..near.len())]).clamp(0, top),
        _ => bias + random.i64(-3..4),
    };
    let fraction = match random.u8(..6) {
        0 => 0,
        1 => ones,
        2 | 3 => random.u64(..) & ones & (ones << random.u32(..fraction_bits)),
        _ => random.u64(..) & ones,
    };
    (u64::from(random.bool()) << exponent_bits | exponent as u64) << fraction_bits | fraction
}

pub fn input(kind: char, random: &mut fastrand::Rng) -> u64 {
    let mut small = || random.i8(-4..=4) as f32 + 0.0;
    let half = |value: f32| {
        if value == 0.0 {
            0
        } else {
            u64::from(value.to_bits() >> 16 & 0x8000 | ((value.abs().to_bits() >> 13) - (112 << 10)))
        }
    };
    match kind {
        'w' => half(small()) << 16 | half(small()),
        'x' => u64::from(small().to_bits() | small().to_bits() >> 16),
        'y' => small().to_bits().into(),
        'z' => f64::from(small()).to_bits(),
        'f' => edgy_float(random, 8, 23),
        'd' => edgy_float(random, 11, 52),
        'h' | 'g' => edgy_float(random, 5, 10) << 16 | edgy_float(random, 5, 10),
        'b' => edgy_float(random, 8, 7) << 16 | edgy_float(random, 8, 7),
        _ => match random.u8(..6) {
            0 => random.i64(-3..70) as u64,
            1 => (1_u64 << [7, 8, 15, 16, 23, 24, 31, 32, 63][random.usize(..9)]).wrapping_sub(random.u64(..2)),
            _ => random.u64(..),
        },
    }
}

/// PTX does not say which NaN a result is.
pub fn canonical(kind: char, bits: u64) -> u64 {
    let halves =
        |infinity| [0, 16].map(|shift| if bits >> shift & 0x7fff > infinity { 0x7fff } else { bits >> shift & 0xffff });
    match kind {
        'f' | 'y' if f32::from_bits(bits as u32).is_nan() => 0x7fff_ffff,
        'd' | 'z' if f64::from_bits(bits).is_nan() => u64::MAX,
        'h' | 'g' => halves(0x7c00)[1] << 16 | halves(0x7c00)[0],
        'b' => halves(0x7f80)[1] << 16 | halves(0x7f80)[0],
        _ => bits,
    }
}

/// How many values [`special`] has of each kind.
pub const SPECIALS: usize = 16;

/// One of the values that a compiler folds or simplifies, if the kind allows any.
pub fn special(kind: char, index: usize) -> Option<u64> {
    let float = |exponent_bits: u32, fraction_bits: u32| {
        let (top, bias) = ((1_u64 << exponent_bits) - 1, (1_u64 << (exponent_bits - 1)) - 1);
        let [infinity, one, two, large] = [top, bias, bias + 1, (bias + 31).min(top - 1)].map(|e| e << fraction_bits);
        let sizes = [0, one, infinity, infinity | 1 << (fraction_bits - 1), 1, infinity - 1, two, large];
        (index as u64 & 1) << (exponent_bits + fraction_bits) | sizes[index / 2]
    };
    let integers = [0, 1, -1, 2, 16, 31, 32, 33, 64, 255, 0x7fff, -0x8000, (1 << 31) - 1, -1 << 31, i64::MAX, i64::MIN];
    Some(match kind {
        'f' => float(8, 23),
        'd' => float(11, 52),
        'h' | 'g' => float(5, 10) * 0x10001,
        'b' => float(8, 7) * 0x10001,
        'r' | 'q' | 's' => integers[index] as u64,
        _ => return None,
    })
}
