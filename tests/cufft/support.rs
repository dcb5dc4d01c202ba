//! Calls by name, and transforms on the CPU.

pub use cuhip_testkit::maths::*;
pub use cuhip_testkit::*;

pub use crate::generated::*;

pub const FORWARD: i32 = -1;
pub const INVERSE: i32 = 1;

/// A fresh context, with the library loaded before the driver starts, as in a program that links it.
pub fn start() -> Gpu {
    library_symbol("cufft", 13, "cufftCreate");
    gpu()
}

/// The status of a function, whose name after `cufft` is a format string.
macro_rules! attempt {
    ($name:literal $(, $argument:expr)*) => {
        call("cufft", &format!("cufft{}", format!($name)), &[$(&$argument),*])
    };
}

/// The same, for a call that must succeed.
macro_rules! run {
    ($name:literal $($rest:tt)*) => { assert_eq!(attempt!($name $($rest)*), CUFFT_SUCCESS, $name) };
}

/// Gives the number that a function writes through the argument between these.
macro_rules! written {
    ($name:literal $(, $before:expr)*; $kind:expr $(, $after:expr)*) => {{
        let out = Array::of($kind, &[-1.0]);
        run!($name $(, $before)*, out $(, $after)*);
        out.read()[0].re as i64
    }};
}

/// A complex plan of the length that most tests use.
pub fn eights(batch: usize) -> i32 {
    written!("Plan1d"; I32, 8, CUFFT_C2C, batch) as i32
}

/// The transform of each of a batch, whose slowest dimension comes first.
pub fn fourier(values: &[Number], lengths: &[usize], direction: i32) -> Vec<Number> {
    let turns = |mut from: usize, mut to: usize| {
        let each = lengths.iter().rev().map(|&length| {
            let part = (from % length * (to % length)) as f64 / length as f64;
            (from, to) = (from / length, to / length);
            part
        });
        f64::from(direction) * std::f64::consts::TAU * each.sum::<f64>()
    };
    let one = |one: &[Number]| {
        let at = |to| one.iter().enumerate().map(|(from, value)| value * Number::cis(turns(from, to))).sum();
        (0..one.len()).map(at).collect::<Vec<Number>>()
    };
    values.chunks(lengths.iter().product()).flat_map(one).collect()
}

/// What a real transform keeps of each row.
pub fn halves(spectrum: &[Number], length: usize) -> Vec<Number> {
    spectrum.chunks(length).flat_map(|row| &row[..=length / 2]).copied().collect()
}

/// Runs a complex plan on new values, and checks the result.
#[track_caller]
pub fn check_complex(plan: i32, lengths: &[usize], batch: usize) {
    let [x, y] = [(); 2].map(|()| Array::some(C, batch * lengths.iter().product::<usize>()));
    run!("ExecC2C", plan, x, y, FORWARD);
    y.expect(fourier(&x.values, lengths, FORWARD));
}

/// A real transform of an odd length, which needs a work area.
pub struct Odd {
    pub plan: i32,
    pub x: Array,
    pub y: Array,
}

impl Odd {
    pub const LENGTH: usize = 5;

    pub fn new() -> Self {
        let plan = written!("Plan1d"; I32, Self::LENGTH, CUFFT_D2Z, 2) as i32;
        Self { plan, x: Array::some(D, 2 * Self::LENGTH), y: Array::some(Z, 6) }
    }

    pub fn start(&self) -> u32 {
        attempt!("ExecD2Z", self.plan, self.x, self.y)
    }

    #[track_caller]
    pub fn expect(&self) {
        self.y.expect(halves(&fourier(&self.x.values, &[Self::LENGTH], FORWARD), Self::LENGTH));
    }
}
