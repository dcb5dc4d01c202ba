//! Our own kernels, for what AMD's libraries lack. Each is a closure that writes PTX when it is first launched.
//!
//! A closure's text is kept for good, so it may use only what the [`Kernel`] has given it, and constants.

mod functions;
mod value;
mod walk;

use std::collections::HashMap;
use std::panic::Location;
use std::sync::LazyLock;

use parking_lot::Mutex;
pub use value::{Cell, Int, Real, repeat, repeat_from, when};
use value::{WRITER, Writer, emit};

use crate::prelude::*;

const NAME: &str = "cuhip_dnn";
const THREADS: i64 = 256;
/// Each thread loops over what a larger grid would have done.
const MOST_BLOCKS: i64 = 1 << 16;

/// All that a kernel's text depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Variant {
    origin: &'static Location<'static>,
    is_double: bool,
    /// For each parameter.
    is_real: Vec<bool>,
    choices: Vec<u32>,
}

/// One launch, whose parameters are being gathered.
pub struct Kernel {
    variant: Variant,
    parameters: Vec<u64>,
}

/// Turns the index of a thread into one for each dimension, of which the last is the quickest.
pub struct Shape {
    pub sizes: Vec<Int>,
    is_small: bool,
}

impl Shape {
    pub fn split(&self, mut index: Int) -> Vec<Int> {
        let mut indices = vec![index; self.sizes.len()];
        for (axis, &size) in self.sizes.iter().enumerate().skip(1).rev() {
            // GPUs divide in software, and far quicker with 32 bits.
            let quotient = if self.is_small {
                emit(format!("cvt.u32.u64 %a, {index}; cvt.u32.u64 %b, {size}; div.u32 %a, %a, %b"));
                Int::of("cvt.u64.u32", "%a")
            } else {
                index / size
            };
            (indices[axis], index) = (index - quotient * size, quotient);
        }
        indices[0] = index;
        indices
    }
}

impl Kernel {
    /// It computes in the widened type. The caller's line identifies it, so that line must always lead to one closure.
    #[track_caller]
    pub fn new(arithmetic: Element) -> Self {
        let (origin, is_double) = (Location::caller(), arithmetic == F64);
        Self {
            variant: Variant { origin, is_double, is_real: Vec::new(), choices: Vec::new() },
            parameters: Vec::new(),
        }
    }

    fn arithmetic(&self) -> Element {
        if self.variant.is_double { F64 } else { F32 }
    }

    fn parameter(&mut self, bits: u64, is_real: bool) -> usize {
        self.parameters.push(bits);
        self.variant.is_real.push(is_real);
        self.parameters.len() - 1
    }

    pub fn int(&mut self, value: i64) -> Int {
        Int(self.parameter(value.cast_unsigned(), false))
    }

    pub fn ints(&mut self, values: &[i64]) -> Vec<Int> {
        values.iter().map(|&value| self.int(value)).collect()
    }

    pub fn real(&mut self, value: f64) -> Real {
        let bits = if self.variant.is_double { value.to_bits() } else { (value as f32).to_bits().into() };
        Real(self.parameter(bits, true))
    }

    /// Lets the closure depend on a value.
    pub fn choice<T: Copy + Into<u32>>(&mut self, value: T) -> T {
        self.variant.choices.push(value.into());
        value
    }

    /// The first element of a view.
    pub fn array(&mut self, view: &View) -> Cell {
        let element = view.is_given().then_some(view.element);
        self.choice(element.map_or(u32::MAX, |element| element as u32));
        Cell { address: self.int(view.address.cast_signed()), element }
    }

    pub fn shape(&mut self, sizes: &[i64]) -> Shape {
        self.choice(sizes.len() as u32);
        Shape { sizes: self.ints(sizes), is_small: self.choice(sizes.iter().product::<i64>() <= u32::MAX.into()) }
    }

    /// Queues `body` for each index below `count`. This ends the launch.
    pub fn run(&mut self, work: &Work, count: i64, body: impl FnOnce(Int)) -> Result {
        let mut body = Some(body);
        self.launch(work, count, &mut |index| body.take().map_or((), |body| body(index)))
    }

    fn launch(&mut self, work: &Work, count: i64, body: &mut dyn FnMut(Int)) -> Result {
        static TEXTS: LazyLock<Mutex<HashMap<Variant, &'static str>>> = LazyLock::new(Mutex::default);
        let end = self.int(count);
        let known = TEXTS.lock().get(&self.variant).copied();
        let ptx = known.unwrap_or_else(|| {
            *TEXTS.lock().entry(self.variant.clone()).or_insert_with(|| self.variant.write(end, body).leak())
        });
        let grid = [((count + THREADS - 1) / THREADS).min(MOST_BLOCKS) as u32, 1, 1];
        // SAFETY: the text was written for these parameters. Each address is scratch memory, or the program vouches for it.
        Ok(unsafe { work.queue.launch((ptx, NAME), grid, [count.min(THREADS) as u32, 1, 1], &self.parameters) }?)
    }
}

impl Variant {
    fn write(&self, end: Int, body: &mut dyn FnMut(Int)) -> String {
        WRITER.set(Writer { text: String::new(), names: self.is_real.len(), is_double: self.is_double });
        emit(".reg .b16 %short; .reg .u32 %a, %b; .reg .f32 %single; .reg .f64 %double");
        for (index, &is_real) in self.is_real.iter().enumerate() {
            let ty = if is_real { "REAL" } else { "s64" };
            emit(format!(".reg .{ty} %v{index}; ld.param.{ty} %v{index}, [p{index}]"));
        }
        let [block, blocks, thread, threads] = ["ctaid", "nctaid", "tid", "ntid"].map(|name| {
            emit(format!("mov.u32 %a, %{name}.x"));
            Int::of("cvt.u64.u32", "%a")
        });
        repeat_from(block * threads + thread, blocks * threads, end, body);
        let parameters: Vec<_> = (0..self.is_real.len()).map(|index| format!(".param .b64 p{index}")).collect();
        let (parameters, text) = (parameters.join(", "), WRITER.take().text);
        format!(
            ".version 7.8\n.target sm_80\n.address_size 64\n.visible .entry {NAME}({parameters})\n{{\n{text}ret;\n}}\n"
        )
    }
}
