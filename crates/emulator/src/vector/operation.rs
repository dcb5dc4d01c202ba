//! Turns what an instruction does to one lane into a step that does it to a wave.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::instruction::{Step, register_step};
use crate::mode::{Rounding, flush};
use crate::simd::{LANES, Row};
use crate::value::{Control, Meaning, Output, Type};
use crate::wave::{Scalar, Wave, sgpr, vgpr};

/// The most sources that an instruction has, counting a lane mask.
pub const MAX_SOURCES: usize = 4;

/// A source as a step reads it, with no branch: the exclusive or of a vector register, a scalar one and a constant.
/// Those that it does not need are zero, and the constant can flip a sign. A lane mask is in the scalar.
#[derive(Clone, Copy)]
pub struct Feed {
    row: u16,
    scalar: Scalar,
}

impl Feed {
    pub const fn vector(row: u16) -> Self {
        Self { row, scalar: Scalar::constant(0) }
    }

    pub const fn scalar(scalar: Scalar) -> Self {
        Self { row: vgpr::ZERO, scalar }
    }

    pub fn flipping(mut self, bits: u64) -> Self {
        self.scalar.constant ^= bits;
        self
    }
}

/// Everything that a step needs beside its meaning.
#[derive(Clone, Copy)]
pub struct Binding {
    pub feeds: [Feed; MAX_SOURCES],
    pub destination: u16,
    /// The scalar registers that receive each lane's flag.
    pub flags: [u8; 2],
    /// The scalar register that says which lanes take part.
    pub enabled: u8,
    pub control: Control,
    /// Whether denormal f32 inputs and results become zero. It goes only with rounding to nearest.
    pub flushes_singles: bool,
}

impl Binding {
    pub fn new(feeds: &[Feed], destination: u16, enabled: u8) -> Self {
        Self {
            feeds: std::array::from_fn(|source| feeds.get(source).copied().unwrap_or(Feed::vector(vgpr::ZERO))),
            destination,
            flags: [sgpr::DISCARD; 2],
            enabled,
            control: Control::default(),
            flushes_singles: false,
        }
    }
}

/// An instruction's meaning, apart from its operands and modifiers.
#[derive(Clone)]
pub struct Operation {
    make_step: Arc<dyn Fn(Binding) -> Step + Send + Sync>,
    pub inputs: SmallVec<[Type; MAX_SOURCES]>,
    pub output: Option<Type>,
    pub has_flag: bool,
    /// Whether denormal inputs obey MODE.
    pub flushes_inputs: bool,
}

/// A meaning is a closure, or a function that must be inlined to become vector code.
pub fn op<Inputs, M: Meaning<Inputs> + Copy>(meaning: M) -> Operation {
    let make_step = move |binding: Binding| {
        let is_unusual =
            binding.control.rounding != Rounding::Nearest || binding.control.flushes && !binding.flushes_singles;
        // Each variant is compiled only for the meanings that can need it.
        if const { matches!(M::INPUTS, [.., Type::Control]) } && is_unusual {
            variant::<Inputs, M, true, false>(meaning, binding)
        } else if const { uses_singles(M::INPUTS, M::Output::TYPE) } && binding.flushes_singles {
            variant::<Inputs, M, false, true>(meaning, binding)
        } else {
            variant::<Inputs, M, false, false>(meaning, binding)
        }
    };
    Operation::new(Arc::new(make_step), M::INPUTS, M::Output::TYPE, M::Output::HAS_FLAG)
}

const fn uses_singles(inputs: &[Type], output: Option<Type>) -> bool {
    matches!(inputs, [Type::F32, ..]) || matches!(output, Some(Type::F32))
}

fn variant<Inputs, M: Meaning<Inputs>, const UNUSUAL: bool, const FLUSHES: bool>(meaning: M, binding: Binding) -> Step {
    register_step(
        #[inline(always)]
        move |Wave { scalars, files, .. }| {
            // With the mode a constant, the common case has no branch and becomes vector code.
            let control = if UNUSUAL {
                binding.control
            } else {
                Control { rounding: Rounding::Nearest, flushes: FLUSHES, ..binding.control }
            };
            let flushed = |bits: u32| if FLUSHES { flush(f32::from_bits(bits)).to_bits() } else { bits };
            let mut all_flags = 0;
            for (half, file) in files.iter_mut().enumerate() {
                let (half, rows) = (half % 2, file.as_mut_ptr());
                let enabled = scalars.registers[usize::from(binding.enabled) + half];
                // SAFETY: `Operation::step` checked each row, and the one after it.
                let row = |first: u16, word: usize| unsafe { rows.add(usize::from(first) + word) };
                let (mut low, mut high, mut flags) = (Row::default(), Row::default(), Row::default());
                for lane in 0..LANES {
                    let read = |source: usize, word: usize| {
                        let Feed { row: first, scalar } = binding.feeds[source];
                        if M::INPUTS[source] == Type::Flag {
                            return scalars.word(scalar, half) & Row::LANE_BITS[lane];
                        }
                        // SAFETY: the row is in the file, and nothing else refers to it.
                        let bits = unsafe { (*row(first, word)).0[lane] } ^ scalars.word(scalar, word);
                        if M::INPUTS[source] == Type::F32 { flushed(bits) } else { bits }
                    };
                    let (value, flag) = meaning.apply(read, control).split();
                    low[lane] = if M::Output::TYPE == Some(Type::F32) { flushed(value as u32) } else { value as u32 };
                    (high[lane], flags[lane]) = ((value >> 32) as u32, u32::from(flag).wrapping_neg());
                }
                if let Some(ty) = M::Output::TYPE {
                    // SAFETY: as above.
                    unsafe {
                        (*row(binding.destination, 0)).merge(&low, enabled);
                        if ty.is_wide() {
                            (*row(binding.destination, 1)).merge(&high, enabled);
                        }
                    }
                }
                if M::Output::HAS_FLAG {
                    all_flags |= u64::from(flags.signs() & enabled) << (LANES * half);
                }
            }
            if M::Output::HAS_FLAG {
                binding.flags.into_iter().for_each(|register| scalars.set_mask(register, all_flags));
            }
        },
    )
}

impl Operation {
    #[inline(never)]
    fn new(
        make_step: Arc<dyn Fn(Binding) -> Step + Send + Sync>,
        inputs: &[Type],
        output: Option<Type>,
        has_flag: bool,
    ) -> Self {
        let inputs = inputs.iter().copied().filter(|ty| *ty != Type::Control).collect();
        Self { make_step, inputs, output, has_flag, flushes_inputs: true }
    }

    pub fn step(&self, binding: Binding) -> Step {
        let mut rows = binding.feeds.iter().map(|feed| feed.row).chain([binding.destination]);
        assert!(rows.all(|row| usize::from(row) + 1 < vgpr::COUNT));
        (self.make_step)(binding)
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
