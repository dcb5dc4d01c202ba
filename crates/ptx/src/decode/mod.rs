//! Reads an instruction's modifiers and operands, for checking and for lowering alike.
//!
//! Each instruction is described once, by a function that takes what it expects from a [`Decoder`] and ends in
//! [`Decoder::emit`]. That fails if anything is left over, so no modifier can be dropped by accident. At load the
//! closure given to `emit` is discarded; when a kernel is compiled, it writes the IR.

mod effect;
mod modifiers;
mod operands;

use std::fmt::{self, Display};

pub use effect::{Effect, Effects, Facts, Flow};
pub use operands::{Address, Destination, Destinations, Selected, Source, SourceKind, Sources};

use crate::diagnostic::{Error, Kind, Result};
use crate::lower::Emitter;
use crate::symbols::Symbols;
use crate::syntax::{Body, Instruction, Layout, Modifier, Name, Operand};
use crate::{Version, family};

/// What an instruction's names refer to.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub symbols: &'a Symbols,
    pub body: &'a Body<'a>,
    pub in_kernel: bool,
    /// The number in the `.target` that holds for the function.
    pub sm: u32,
    pub version: Version,
}

impl<'a> Context<'a> {
    /// The layout of a variable, or `None` for a function.
    pub fn layout(self, name: Name) -> Option<&'a Layout> {
        match name {
            Name::Module(id) => self.symbols[id].layout(),
            Name::Local(index) => Some(&self.body.variables[index as usize].layout),
        }
    }

    /// The opcode with its modifiers, as in `add.rn.f32`.
    pub fn spelling(self, instruction: &'a Instruction<'a>) -> impl Display {
        fmt::from_fn(move |f| {
            f.write_str(instruction.opcode)?;
            instruction
                .modifiers
                .of(&self.body.modifiers)
                .iter()
                .try_for_each(|modifier| write!(f, ".{}", modifier.name))
        })
    }

    /// Checks an instruction, and with an emitter, also lowers it.
    pub fn decode(self, instruction: &'a Instruction<'a>, emitter: Option<&'a Emitter<'a>>) -> Result<Facts> {
        let modifiers = instruction.modifiers.of(&self.body.modifiers);
        let mut decoder = Decoder {
            context: self,
            instruction,
            modifiers,
            untaken: ((1_u64 << modifiers.len()) - 1) as u32,
            operands: instruction.operands.of(&self.body.operands),
            facts: Facts::default(),
            emitter,
        };
        match family::decode(&mut decoder) {
            Ok(Done(())) => Ok(decoder.facts),
            Err(error) if error.kind() == Kind::Invalid && family::newer::is_newer_form(&decoder) => {
                Err(decoder.newer())
            }
            Err(error) if error.kind() == Kind::Invalid && self.version > Version::KNOWN => {
                let note =
                    format_args!("it may be new in PTX ISA {}, and cuhip knows {}", self.version, Version::KNOWN);
                Err(error.with_note(note).with_kind(Kind::Unsupported))
            }
            Err(error) => Err(error),
        }
    }
}

/// Proof that an instruction was read to its end. Only [`Decoder::emit`] makes one.
pub struct Done(());

pub struct Decoder<'a> {
    pub context: Context<'a>,
    instruction: &'a Instruction<'a>,
    modifiers: &'a [Modifier<'a>],
    /// A bit for each modifier that has not been taken.
    untaken: u32,
    /// The operands that have not been taken.
    operands: &'a [Operand<'a>],
    facts: Facts,
    emitter: Option<&'a Emitter<'a>>,
}

impl<'a> Decoder<'a> {
    pub fn opcode(&self) -> &'a str {
        self.instruction.opcode
    }

    pub fn effect(&mut self, effect: Effect) {
        self.facts.effects.add(effect);
    }

    pub fn flow(&mut self, flow: Flow) {
        self.facts.flow = flow;
    }

    /// Says whether the registers of the first operand are written, for a rule that checks it by itself.
    pub fn writes(&mut self, writes: bool) {
        self.facts.writes = writes;
    }

    /// The number of operands, taken or not.
    pub fn operand_count(&self) -> usize {
        self.instruction.operands.of(&self.context.body.operands).len()
    }

    /// Ends the description. `lower` writes the IR; a guard such as `@p` is already dealt with.
    #[inline]
    pub fn emit(&mut self, lower: impl FnOnce(&Emitter<'a>)) -> Result<Done> {
        if let Some(modifier) = self.untaken().next() {
            return Err(self.unexpected(modifier.1));
        }
        if let Some(operand) = self.operands.first() {
            return Err(self.invalid_at(operand.at, "too many operands"));
        }
        if let Some(emitter) = self.emitter {
            lower(emitter);
            if let Some(reason) = emitter.take_refusal() {
                return Err(self.unsupported(reason));
            }
        }
        Ok(Done(()))
    }

    /// Fails as invalid PTX unless `holds`.
    pub fn ensure(&self, holds: bool, cause: impl Display) -> Result<()> {
        if holds { Ok(()) } else { Err(self.invalid(cause)) }
    }

    /// Fails as invalid PTX if the module's `.target` is below `sm`.
    pub fn since(&self, sm: u32) -> Result<()> {
        self.ensure(self.context.sm >= sm, format_args!("needs `.target sm_{sm}` or higher"))
    }

    /// The instruction is not valid PTX, which fails the load.
    pub fn invalid(&self, cause: impl Display) -> Error {
        self.invalid_at(self.instruction.at, cause)
    }

    #[cold]
    pub fn invalid_at(&self, at: u32, cause: impl Display) -> Error {
        Error::invalid(at, format_args!("`{}`: {cause}", self.context.spelling(self.instruction)))
    }

    /// The instruction is valid but we lack it, which fails only the kernels that reach it.
    #[cold]
    pub fn unsupported(&self, reason: impl Display) -> Error {
        let cause = format_args!("`{}` is not supported: {reason}", self.context.spelling(self.instruction));
        Error::new(Kind::Unsupported, self.instruction.at, cause)
    }

    /// The instruction belongs to a GPU after sm_86.
    pub fn newer(&self) -> Error {
        self.unsupported(family::newer::ADVICE)
    }
}
