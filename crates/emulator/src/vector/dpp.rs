//! Data-parallel primitives: an instruction's first source comes from another lane.

use super::alu::{Alu, Origin};
use crate::instruction::{Step, register_step};
use crate::syntax::{Decoded, Statement, unsupported};
use crate::wave::{sgpr, vgpr};

/// For each lane, the lane that it reads, if there is one.
type Pattern = [Option<u8>; 64];

struct Dpp {
    pattern: Pattern,
    register: u16,
    words: u16,
    /// The lanes that `row_mask` and `bank_mask` let write.
    enabled: u64,
    /// Whether a lane with nothing to read gets 0. Otherwise it does not write.
    reads_zero: bool,
    fetches_inactive: bool,
}

/// If the instruction uses DPP, returns a step that moves the values and sets the enabled lanes, and points the first
/// source of `alu` at its result.
pub fn decode(statement: &mut Statement, alu: &mut Alu) -> Decoded<Option<Step>> {
    let is_dpp8 = statement.has("dpp8");
    let Some(pattern) = take_pattern(statement)? else { return Ok(None) };
    let Some((Origin::Vector(register), ty)) = alu.sources.first_mut().map(|source| (&mut source.origin, source.ty))
    else {
        return unsupported("DPP on a scalar");
    };
    let rows = statement.take_integer("row_mask")?.unwrap_or(0xf);
    let banks = statement.take_integer("bank_mask")?.unwrap_or(0xf);
    Ok(Some(
        Dpp {
            pattern,
            register: std::mem::replace(register, vgpr::PERMUTED),
            words: 1 + u16::from(ty.is_wide()),
            enabled: (0..64).map(|lane| ((rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1) as u64) << lane).sum(),
            reads_zero: statement.take_flag("bound_ctrl") || is_dpp8,
            fetches_inactive: statement.take_flag("fi"),
        }
        .step(),
    ))
}

fn take_pattern(statement: &mut Statement) -> Decoded<Option<Pattern>> {
    let pattern = |source: &dyn Fn(u8) -> Option<u8>| Ok(Some(std::array::from_fn(|lane| source(lane as u8))));
    for (name, group) in [("quad_perm", 4), ("dpp8", 8)] {
        if let Some(list) = statement.take_list(name)? {
            return pattern(&|lane| Some(lane / group * group + list.get(usize::from(lane % group))? % group));
        }
    }
    type Rule = fn(u8, u8) -> Option<u8>;
    let rules: [(&str, Rule); 13] = [
        ("row_shl", |lane, n| (lane % 16 + n < 16).then(|| lane + n)),
        ("row_shr", |lane, n| (lane % 16 >= n).then(|| lane - n)),
        ("row_ror", |lane, n| Some(lane & !15 | lane.wrapping_sub(n) & 15)),
        ("row_share", |lane, n| Some(lane & !15 | n)),
        ("row_newbcast", |lane, n| Some(lane & !15 | n)),
        ("row_xmask", |lane, n| Some(lane ^ n)),
        ("row_mirror", |lane, _| Some(lane ^ 15)),
        ("row_half_mirror", |lane, _| Some(lane ^ 7)),
        ("row_bcast", |lane, n| if n == 15 { (lane & !15).checked_sub(1) } else { (lane >= 32).then_some(31) }),
        ("wave_shl", |lane, _| (lane < 63).then(|| lane + 1)),
        ("wave_shr", |lane, _| lane.checked_sub(1)),
        ("wave_rol", |lane, _| Some((lane + 1) % 64)),
        ("wave_ror", |lane, _| Some((lane + 63) % 64)),
    ];
    for (name, rule) in rules {
        if let Some(amount) = statement.take(name) {
            let amount = amount.parse::<u8>().unwrap_or(0) % 32;
            return pattern(&|lane| rule(lane, amount));
        }
    }
    Ok(None)
}

impl Dpp {
    fn step(self) -> Step {
        register_step(move |wave| {
            let exec = wave.scalars.exec();
            let readable = if self.fetches_inactive { u64::MAX } else { exec };
            let source = |lane: usize| self.pattern[lane].filter(|source| readable >> (source % 64) & 1 != 0);
            for word in 0..self.words {
                let values = wave.lanes(self.register + word);
                let value = |lane| source(lane).map_or(0, |source| values[usize::from(source % 64)]);
                wave.set_lanes(vgpr::PERMUTED + word, u64::MAX, value);
            }
            let mut active = exec & self.enabled;
            if !self.reads_zero {
                active &=
                    (0..wave.scalars.wave_size).map(|lane| u64::from(source(lane).is_some()) << lane).sum::<u64>();
            }
            wave.scalars.set_pair(sgpr::ENABLED, active);
        })
    }
}
