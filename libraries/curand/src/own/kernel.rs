//! Puts together and launches the kernel for one engine and one law.

use std::collections::BTreeMap;
use std::f64::consts::PI;

use cuhip_bridge::Queue;
use parking_lot::Mutex;

use super::Start;
use super::recipe::{CENTRE, FAR_TAIL, Recipe, Source, TAIL};
use crate::prelude::*;
use crate::request::Float::{Double, Single};
use crate::request::{Law, Request};

/// In a block. Every count of lanes that have one thread is a multiple of it.
pub const THREADS: u32 = 256;

pub const HEADER: &str = ".version 7.0\n.target sm_50\n.address_size 64\n";

/// An engine's part of `turns.ptx`, whose registers it uses.
#[derive(Default)]
pub struct Pieces {
    /// Whether a whole block serves a lane, with a thread for each value. Otherwise one thread does.
    pub is_shared: bool,
    /// What the module needs outside the kernel.
    pub variables: String,
    /// Declares its registers, and reads the state at `%state`.
    pub load: String,
    /// Sets `%w0`, `%w1`, ….
    pub draw: String,
    /// Moves the state on, if `%is_whole`.
    pub advance: String,
    pub store: String,
}

/// What a kernel is made from.
pub trait Code: Sync {
    fn name(&self) -> &'static str;
    /// How many 32-bit words a lane's state has.
    fn state_words(&self) -> usize;
    fn recipe(&self, law: Law) -> Recipe;
    /// For a thread that needs so many words.
    fn pieces(&self, words: usize) -> Pieces;
}

/// `text` for each of so many words, with `#` as its index and `?` as its offset.
pub fn each(words: usize, text: &str) -> String {
    (0..words).map(|at| text.replace('#', &at.to_string()).replace('?', &(4 * at).to_string())).collect()
}

/// Declares a table of constant words.
pub fn table<'a>(name: &str, words: impl IntoIterator<Item = &'a u32>) -> String {
    let numbers: Vec<_> = words.into_iter().map(u32::to_string).collect();
    format!(".const .align 4 .u32 {name}[{}] = {{{}}};\n", numbers.len(), numbers.join(", "))
}

/// Leaves the polynomial's value at `%x` in `%sum`. The highest power comes first.
fn horner(sum: &str, terms: impl IntoIterator<Item = f64>) -> String {
    let step = |(index, term): (usize, f64)| match index {
        0 => format!("mov.f64 %{sum}, 0d{:016X};\n", term.to_bits()),
        _ => format!("fma.rn.f64 %{sum}, %{sum}, %x, 0d{:016X};\n", term.to_bits()),
    };
    terms.into_iter().enumerate().map(step).collect()
}

fn functions() -> String {
    let factorial = |last: i32| (1..=last).map(f64::from).product::<f64>();
    let ratio = |[above, below]: [[f64; 8]; 2]| horner("sum", above) + &horner("below", below);
    let sine = |k: i32| (-1_f64).powi(k) * PI.powi(2 * k + 1) / factorial(2 * k + 1);
    include_str!("functions.ptx")
        .replace("$LOGARITHM", &horner("sum", (0..12).rev().map(|k| 2.0 / f64::from(2 * k + 1))))
        .replace("$EXPONENTIAL", &horner("sum", (0..15).rev().map(|k| 1.0 / factorial(k))))
        .replace("$SINE", &horner("sum", (0..12).rev().map(sine)))
        .replace("$CENTRE", &ratio(CENTRE))
        .replace("$TAIL", &ratio(TAIL))
        .replace("$FAR_TAIL", &ratio(FAR_TAIL))
}

/// Computes one of a thread's values, and stores it if it is wanted.
fn value(recipe: Recipe, index: usize) -> String {
    let (first, is_second) = recipe.locate(index);
    let ([w0, w1, w2, w3], second) = ([0, 1, 2, 3].map(|word| format!("%w{}", first + word)), u8::from(is_second));
    let mirrored = format!("shr.s32 %t0, {w0}, 31; xor.b32 %t1, {w0}, %t0;");
    let quantile = format!("call (%double), quantile, (%double, {w0}); cvt.rn.f32.f64 %single, %double;");
    let skew = if recipe.is_skewed() { 1.0 / 6.0 } else { 0.0 };
    let rounded = format!("call (%integer), rounded, (%double, %mean, %deviation, {skew:?});");
    let plain = match recipe.source {
        Source::Word => format!("mov.u32 %integer, {w0};"),
        Source::Fraction => format!("call (%single), fraction, ({w0});"),
        Source::LongFraction => format!("call (%double), long_fraction, ({w0}, {w1});"),
        Source::CoarseFraction => format!("call (%double), coarse_fraction, ({w0});"),
        Source::Middle => format!("call (%double), middle, ({w0}); cvt.rn.f32.f64 %single, %double;"),
        Source::Wave => format!("call (%single), wave, ({w0}, {w1}, {second}); cvt.f64.f32 %double, %single;"),
        Source::LongWave => format!("call (%double), long_wave, ({w0}, {w1}, {w2}, {w3}, {second});"),
        Source::Quantile => format!("{mirrored} call (%double), middle, (%t1); {quantile}"),
        Source::WideWord => format!("mov.b64 %double, {{{w2}, {w0}}};"),
        Source::WideFraction => format!("call (%double), long_fraction, ({w1}, {w0});"),
        Source::WideQuantile => format!(
            "{mirrored} shr.u32 %t0, %t0, 11; xor.b32 %t0, %t0, {w1}; call (%double), long_fraction, (%t0, %t1); {quantile}"
        ),
        Source::Count => format!("call (%integer), poisson, ({w0}, %mean, %deviation, %probability, %at_most);"),
    };
    let (scale, long_scale) =
        ("fma.rn.f32 %single, %single, %deviation32, %mean32;", "fma.rn.f64 %double, %double, %deviation, %mean;");
    let (steps, result): (&[&str], _) = match recipe.law {
        Law::Bits | Law::Poisson => (&[], "u32 [%to], %integer"),
        Law::LongBits => (&[], "b64 [%to], %double"),
        Law::RoundedNormal => (&[&rounded], "u32 [%to], %integer"),
        Law::Uniform(Single) => (&[], "f32 [%to], %single"),
        Law::Normal(Single) => (&[scale], "f32 [%to], %single"),
        Law::LogNormal(Single) => (&[scale, "call (%single), exponential, (%single);"], "f32 [%to], %single"),
        Law::Uniform(Double) => (&[], "f64 [%to], %double"),
        Law::Normal(Double) => (&[long_scale], "f64 [%to], %double"),
        Law::LogNormal(Double) => (&[long_scale, "call (%double), long_exponential, (%double);"], "f64 [%to], %double"),
    };
    // A value that is skipped has a position below 0, which is above any count.
    format!(
        "{plain}\n{}\nmad.lo.u64 %to, %position, {}, %out;\nsetp.lt.u64 %p, %position, %count;\n@%p st.global.{result};\n\
         add.u64 %position, %position, 1;\n",
        steps.join("\n"),
        recipe.law.bytes(),
    )
}

/// Its text, and whether a block serves one lane.
type Module = (&'static str, bool);

fn module(engine: &dyn Code, recipe: Recipe) -> Module {
    let is_shared = engine.pieces(0).is_shared;
    let values = if is_shared { 1 } else { recipe.turn };
    let Pieces { variables, load, draw, advance, store, .. } = engine.pieces(recipe.words_for(values));
    let kernel = include_str!("turns.ptx")
        .replace("$IS_SHARED", if is_shared { "1" } else { "0" })
        .replace("$TURN", &recipe.turn.to_string())
        .replace("$LANE_BYTES", &(engine.state_words() * size_of::<u32>()).to_string())
        .replace("$LOAD", &load)
        .replace("$DRAW", &draw)
        .replace("$VALUES", &(0..values).map(|index| value(recipe, index)).collect::<String>())
        .replace("$ADVANCE", &advance)
        .replace("$STORE", &store);
    ([HEADER, &variables, &functions(), &kernel].concat().leak(), is_shared)
}

/// # Safety
/// `states` must be seeded for these lanes.
pub unsafe fn run(engine: &dyn Code, queue: &Queue, states: u64, start: Start, skip: u64, request: &Request) -> Result {
    /// The driver knows a module by its address.
    static MODULES: Mutex<BTreeMap<(&str, Law), Module>> = Mutex::new(BTreeMap::new());
    let (recipe, count) = (engine.recipe(request.law), request.count as u64);
    let (ptx, is_shared) = *MODULES.lock().entry((engine.name(), recipe.law)).or_insert_with(|| module(engine, recipe));
    let lanes = (skip + count).div_ceil(recipe.turn as u64).min(start.lanes) as u32;
    let blocks = if is_shared { lanes } else { lanes.div_ceil(THREADS) };
    let [a, b, c, d] = request.parameters.map(f64::to_bits);
    let parameters = [states, request.out, count, start.next, skip, start.lanes, start.seed, start.points, a, b, c, d];
    // SAFETY: the caller's promise, and that of the request's maker.
    Ok(unsafe { queue.launch((ptx, "cuhip_random"), [blocks, 1, 1], [THREADS, 1, 1], &parameters) }?)
}
