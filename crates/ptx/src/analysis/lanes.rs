//! How each register's value depends on the lane, in a launch that [fills its waves](crate::LaunchNeeds::suits).

use rustc_hash::{FxHashMap, FxHashSet};

use super::strides::Strides;
use super::{Function, Program, Together};
use crate::decode::{Effect, Facts};
use crate::syntax::{Base, Geometry, Instruction, Operand, OperandKind, Register, Space, Special, Type};

/// Each round follows values once more around the loops.
const MOST_ROUNDS: usize = 32;

/// A value that is `base + step * member` in the four lanes of a group, where `base` ends in `zeros` zero bits.
#[derive(Clone, Copy, PartialEq)]
struct Ramp {
    step: u64,
    zeros: u32,
}

impl Ramp {
    const FLAT: Self = Self { step: 0, zeros: 0 };

    fn flat(zeros: u32) -> Self {
        Self { step: 0, zeros: zeros.min(64) }
    }

    /// Whether the member's share lies wholly in the lowest `bits`.
    fn is_below(self, bits: u32) -> bool {
        u128::from(self.step) * 3 < 1 << bits.min(self.zeros).min(15)
    }

    fn plus(self, other: Self) -> Self {
        Self { step: self.step.wrapping_add(other.step), zeros: self.zeros.min(other.zeros) }
    }

    fn times(self, factor: u64) -> Self {
        Self { step: self.step.wrapping_mul(factor), zeros: (self.zeros + factor.trailing_zeros()).min(64) }
    }

    fn masked(self, mask: u64) -> Option<Self> {
        let zeros = (mask & u64::MAX.unbounded_shl(self.zeros)).trailing_zeros();
        let field = self.step.wrapping_mul(3);
        let is_field = self.step == 0 || self.step.is_power_of_two() && self.is_below(64);
        (is_field && [0, field].contains(&(mask & field))).then_some(Self { step: self.step & mask, zeros })
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Known {
    /// Whether all lanes of the wave have the same value.
    is_shared: bool,
    ramp: Option<Ramp>,
    strides: Strides,
}

impl Known {
    const NOTHING: Self = Self { is_shared: false, ramp: None, strides: Strides::UNKNOWN };

    fn shared(zeros: u32) -> Self {
        Self { is_shared: true, ramp: Some(Ramp::flat(zeros)), strides: Strides::same(u32::MAX.unbounded_shl(zeros)) }
    }

    fn or(self, other: Self) -> Self {
        let both = self.ramp.zip(other.ramp).filter(|(a, b)| a.step == b.step);
        let ramp = both.map(|(a, b)| Ramp { zeros: a.zeros.min(b.zeros), ..a });
        Self { is_shared: self.is_shared && other.is_shared, ramp, strides: self.strides.or(other.strides) }
    }
}

pub struct Lanes {
    known: FxHashMap<Register, Known>,
    /// The registers that some lanes may write without the others, or that a product may write late.
    unsteady: FxHashSet<Register>,
    /// Whether each row of the block has a multiple of 64 threads.
    has_wide_rows: bool,
}

impl Lanes {
    pub fn of(program: &Program<'_>, together: &Together, has_wide_rows: bool) -> Option<Self> {
        let kernel = program.kernel();
        let all = || kernel.instructions_in(0..kernel.facts.len()).filter(|&(at, ..)| together.block_of(at).is_some());
        let unsteady: FxHashSet<_> = all()
            .filter(|&(at, it, _)| it.guard.is_some() || !together.runs_whole(at) || it.opcode.ends_with("mma"))
            .flat_map(|(_, instruction, facts)| kernel.registers(instruction, facts).0)
            .collect();
        let mut lanes =
            Self { known: unsteady.iter().map(|&it| (it, Known::NOTHING)).collect(), unsteady, has_wide_rows };
        for _ in 0..MOST_ROUNDS {
            let mut has_changed = false;
            for (_, instruction, facts) in all() {
                let Some(found) = lanes.result(program, instruction, facts) else { continue };
                for register in kernel.registers(instruction, facts).0 {
                    let now = lanes.known.get(&register).map_or(found, |known| known.or(found));
                    has_changed |= lanes.known.insert(register, now) != Some(now);
                }
            }
            if !has_changed {
                return Some(lanes);
            }
        }
        None
    }

    pub fn is_shared(&self, register: Register) -> bool {
        self.known.get(&register).is_some_and(|known| known.is_shared)
    }

    /// Whether the whole wave runs each instruction that writes the register, and writes it then.
    pub fn is_steady(&self, register: Register) -> bool {
        !self.unsteady.contains(&register)
    }

    /// Whether the members of each group address the four words of 16 aligned bytes, in order.
    pub fn is_line_of_words(&self, base: Base, offset: i64) -> bool {
        let Base::Register(register) = base else { return false };
        let ramp = self.known.get(&register).and_then(|known| known.ramp);
        ramp.is_some_and(|ramp| ramp.step == 4 && ramp.zeros >= 4) && offset % 16 == 0
    }

    /// How much later an address is in a thread that has this bit in its number, if that is the same for all.
    pub fn distance(&self, base: Base, bit: usize) -> Option<i32> {
        let Base::Register(register) = base else { return None };
        self.known.get(&register)?.strides.distance(bit)
    }

    /// `None` while an operand has no value yet.
    fn result(&self, program: &Program<'_>, instruction: &Instruction<'_>, facts: Facts) -> Option<Known> {
        let kernel = program.kernel();
        let is_parameter = instruction.opcode == "ld" && kernel.has_modifier(instruction, &["param"]);
        let [target, sources @ ..] = kernel.operands(instruction) else { return Some(Known::NOTHING) };
        if !is_arithmetic(kernel, instruction) && (!is_parameter || facts.effects.has(Effect::Varying)) {
            return Some(Known::NOTHING);
        }
        let known = sources.iter().map(|source| self.operand(program, source)).collect::<Option<Vec<_>>>()?;
        let is_shared = known.iter().all(|known| known.is_shared);
        let is_plain =
            matches!(target.kind, OperandKind::Register(_)) && !is_parameter && is_plain(kernel, instruction);
        let ramp = known.iter().map(|known| known.ramp).collect::<Option<Vec<_>>>().and_then(|ramps| {
            let exact = is_plain.then(|| ramp(kernel, instruction, &ramps)).flatten();
            exact.or_else(|| ramps.iter().all(|ramp| ramp.step == 0).then_some(Ramp::FLAT))
        });
        let sources = Vec::from_iter(known.iter().map(|known| known.strides));
        let strides = if is_plain { strides(kernel, instruction, &sources) } else { Strides::mixed(&sources) };
        Some(Known { is_shared, ramp, strides })
    }

    fn operand(&self, program: &Program<'_>, operand: &Operand<'_>) -> Option<Known> {
        let kernel = program.kernel();
        let varying = |ramp, strides| Known { is_shared: false, ramp: Some(ramp), strides };
        let by_row = |strides: Strides| if self.has_wide_rows { strides } else { strides.within_warp() };
        let counting = Ramp { step: 1, zeros: 2 };
        Some(match operand.kind {
            OperandKind::Register(register) => *self.known.get(&register)?,
            OperandKind::Constant(constant) => {
                let bits = constant.integer().unwrap_or(-1);
                Known { strides: Strides::same(bits as u32), ..Known::shared(bits.trailing_zeros()) }
            }
            OperandKind::Special(Special::LaneId) => varying(counting, Strides::counting(5)),
            OperandKind::Special(Special::WarpId) => varying(Ramp::FLAT, Strides::same(!0).within_warp()),
            OperandKind::Special(Special::Geometry(Geometry::ThreadId, axis)) => match axis {
                0 => varying(counting, by_row(Strides::counting(6))),
                _ => varying(Ramp::FLAT, by_row(Strides::same(!0))),
            },
            OperandKind::Special(Special::LaneMask(_)) => Known::NOTHING,
            OperandKind::Name(name, offset) => {
                let layout = program.context(kernel).layout(name).filter(|layout| layout.space == Space::Shared);
                let align = layout.map_or(1, |layout| if layout.size == 0 { 16 } else { layout.align });
                Known::shared(align.trailing_zeros().min(offset.trailing_zeros()))
            }
            _ => {
                let (mut all, mut is_missing) = (Known::shared(0), false);
                kernel.body.registers_in(operand, &mut |register| match self.known.get(&register) {
                    Some(&known) => all = all.or(known),
                    None => is_missing = true,
                });
                let has_special = matches!(operand.kind, OperandKind::Vector(parts)
                    if parts.of(&kernel.body.parts).iter().any(|part| matches!(part.kind, OperandKind::Special(_))));
                (!is_missing).then_some(if has_special { Known::NOTHING } else { all })?
            }
        })
    }
}

/// Whether an instruction's results follow from its operands and the thread's place alone.
pub fn is_arithmetic(function: &Function<'_>, instruction: &Instruction<'_>) -> bool {
    const OPCODES: [&str; 24] = [
        "mov", "cvt", "cvta", "add", "sub", "mul", "mad", "div", "rem", "neg", "min", "max", "and", "or", "xor", "not",
        "lop3", "shl", "shr", "bfe", "bfi", "prmt", "setp", "selp",
    ];
    let is_changing = |operand: &Operand<'_>| {
        matches!(
            operand.kind,
            OperandKind::Special(Special::Clock { .. } | Special::Timer { .. } | Special::MultiprocessorId)
        )
    };
    OPCODES.contains(&instruction.opcode)
        && !function.has_modifier(instruction, &["cc"])
        && !function.operands(instruction).iter().any(is_changing)
}

/// Whether it works on integers of at least a word, and lets them wrap round.
fn is_plain(function: &Function<'_>, instruction: &Instruction<'_>) -> bool {
    let is_wide = |ty: Type| ty.is_integer() && ty.bits() >= 32;
    let mut modifiers = instruction.modifiers.of(&function.body.modifiers).iter();
    modifiers.all(|it| it.ty.map_or(["lo", "wide", "to", "shared"].contains(&it.name), is_wide))
}

fn strides(function: &Function<'_>, instruction: &Instruction<'_>, sources: &[Strides]) -> Strides {
    let ty = instruction.modifiers.of(&function.body.modifiers).iter().find_map(|it| it.ty);
    let is_word = ty.is_some_and(|ty| ty.bits() == 32) && !function.has_modifier(instruction, &["wide"]);
    let opcode = match (instruction.opcode, ty.is_some_and(Type::is_signed)) {
        ("shr", false) => "shr.u",
        ("bfe", false) => "bfe.u",
        (opcode, _) => opcode,
    };
    let number =
        |index: usize| Some(function.constant(function.operands(instruction).get(index + 1)?)?.integer()? as u32);
    Strides::of(opcode, sources, number, is_word)
}

fn ramp(function: &Function<'_>, instruction: &Instruction<'_>, sources: &[Ramp]) -> Option<Ramp> {
    let (operands, modifiers) = (function.operands(instruction), instruction.modifiers.of(&function.body.modifiers));
    // A sum that wraps round within a group would no longer be one once it is wider.
    let changes_width = function.has_modifier(instruction, &["wide"]) || instruction.opcode == "cvt";
    let is_narrowed = instruction.opcode == "cvt" && modifiers.iter().find_map(|it| it.ty)?.bits() == 32;
    if changes_width && !is_narrowed && !sources.iter().take(2).all(|source| source.step == 0 || source.is_below(64)) {
        return None;
    }
    let number = |index: usize| {
        let number = function.constant(operands.get(index + 1)?)?.integer()?;
        i32::try_from(number).ok().filter(|&it| it >= 0 || !changes_width).map(|it| i64::from(it) as u64)
    };
    let product = |a: Ramp, b: Ramp| match (number(0), number(1)) {
        (_, Some(factor)) => Some(a.times(factor)),
        (Some(factor), _) => Some(b.times(factor)),
        _ => (a.step == 0 && b.step == 0).then(|| Ramp::flat(a.zeros + b.zeros)),
    };
    let count = || number(1).filter(|&count| count < 32).map(|count| count as u32);
    match (instruction.opcode, sources) {
        ("mov" | "cvt" | "cvta", &[a]) => Some(a),
        ("add", &[a, b]) => Some(a.plus(b)),
        ("sub", &[a, b]) => Some(a.plus(b.times(u64::MAX))),
        ("mul", &[a, b]) => product(a, b),
        ("mad", &[a, b, c]) => Some(product(a, b)?.plus(c)),
        ("shl", &[a, _]) => Some(a.times(1 << count()?)),
        ("shr", &[a, _]) => a.is_below(count()?).then_some(Ramp::flat(a.zeros.saturating_sub(count()?))),
        ("and", &[a, _]) => a.masked(number(1)?),
        ("or" | "xor", &[a, b]) => Some(a.plus(b)).filter(|sum| (a.step == 0 || b.step == 0) && sum.is_below(64)),
        _ => None,
    }
}
