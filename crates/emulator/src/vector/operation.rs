//! Turns what an instruction does to one lane into a loop over 32 of them.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::mode::Rounding;
use crate::simd::{LANES, Row, accelerated};
use crate::value::{Control, Meaning, Output, Type};
use crate::wave::RegisterFile;

/// The most sources that an instruction has, counting a lane mask.
pub const MAX_SOURCES: usize = 4;

/// Reads the rows at the sources, writes all lanes of the rows at the destination, and returns each lane's flag.
pub type Kernel = Arc<dyn Fn(&mut RegisterFile, [u16; MAX_SOURCES], u16, Control) -> u32 + Send + Sync>;

/// An instruction's meaning, apart from its operands and modifiers.
#[derive(Clone)]
pub struct Operation {
    pub kernel: Kernel,
    pub inputs: SmallVec<[Type; MAX_SOURCES]>,
    pub output: Option<Type>,
    pub has_flag: bool,
    /// Whether denormal inputs obey MODE.
    pub flushes_inputs: bool,
}

pub fn op<Inputs, M: Meaning<Inputs>>(meaning: M) -> Operation {
    let kernel = move |file: &mut RegisterFile, sources, destination, control: Control| {
        accelerated(
            #[inline(always)]
            || {
                // With the direction a constant, the common case has no branch and becomes vector code.
                if control.rounding == Rounding::Nearest || !matches!(M::INPUTS, [.., Type::Control]) {
                    each_lane(&meaning, file, sources, destination, Control { rounding: Rounding::Nearest, ..control })
                } else {
                    each_lane(&meaning, file, sources, destination, control)
                }
            },
        )
    };
    Operation::new(Arc::new(kernel), M::INPUTS, M::Output::TYPE, M::Output::HAS_FLAG)
}

#[inline(always)]
fn each_lane<Inputs, M: Meaning<Inputs>>(
    meaning: &M,
    file: &mut RegisterFile,
    sources: [u16; MAX_SOURCES],
    destination: u16,
    control: Control,
) -> u32 {
    let (mut low, mut high, mut flags) = (Row::default(), Row::default(), Row::default());
    // The bound never bites. It spares the loop a test of each index.
    let rows = sources.map(|source| usize::from(source).min(file.len() - 2));
    for lane in 0..LANES {
        let (value, flag) = meaning.apply(|source, word| file[rows[source] + word][lane], control).split();
        (low[lane], high[lane], flags[lane]) = (value as u32, (value >> 32) as u32, u32::from(flag).wrapping_neg());
    }
    if let Some(ty) = M::Output::TYPE {
        file[usize::from(destination)] = low;
        if ty.is_wide() {
            file[usize::from(destination) + 1] = high;
        }
    }
    if M::Output::HAS_FLAG { flags.signs() } else { 0 }
}

impl Operation {
    #[inline(never)]
    fn new(kernel: Kernel, inputs: &[Type], output: Option<Type>, has_flag: bool) -> Self {
        let inputs = inputs.iter().copied().filter(|ty| *ty != Type::Control).collect();
        Self { kernel, inputs, output, has_flag, flushes_inputs: true }
    }

    /// Gives the first inputs other types than the closure's parameters suggest.
    pub fn reading(mut self, types: &[Type]) -> Self {
        self.inputs[..types.len()].copy_from_slice(types);
        self
    }

    pub fn writing(self, ty: Type) -> Self {
        Self { output: Some(ty), ..self }
    }

    /// The f16 form of an operation on f32, which has enough bits that rounding twice does no harm.
    pub fn on_halves(mut self) -> Self {
        self.inputs.iter_mut().chain(&mut self.output).filter(|ty| **ty == Type::F32).for_each(|ty| *ty = Type::F16);
        self
    }

    /// The 16-bit form of an operation whose low result bits depend only on low input bits.
    pub fn on_shorts(mut self) -> Self {
        self.inputs.iter_mut().chain(&mut self.output).filter(|ty| **ty == Type::B32).for_each(|ty| *ty = Type::B16);
        self
    }

    pub fn keeping_denormal_inputs(self) -> Self {
        Self { flushes_inputs: false, ..self }
    }

    pub fn makes_float(&self) -> bool {
        self.output.and_then(Type::precision).is_some()
    }
}
