//! Scalar instructions that reach beyond their operands: EXEC, MODE, indexing, clocks and messages.

use crate::instruction::{LaneFault, Outcome, Step, register_step};
use crate::mode::Mode;
use crate::syntax::{Decoded, Statement, unsupported};
use crate::value::Type;
use crate::wave::{Scalar, Scalars, Wave, sgpr};
use crate::{Class, FaultKind};

/// The shader clock runs at 1 GHz.
const CYCLES_PER_TICK: u64 = 1_000_000_000 / crate::TIMESTAMP_HZ;

pub fn decode(statement: &Statement, next: u64) -> Decoded<Option<(Class, Step)>> {
    let name = statement.name;
    let destination = || statement.operand(0)?.scalar_destination();
    let source = |position| statement.operand(position)?.scalar(Type::B32);
    let immediate = Scalar::constant((statement.word & 0xffff).into());
    let step = match name {
        "s_round_mode" => return Ok(Some((Class::Mode, set_mode(BitField { offset: 0, width: 4 }, immediate)))),
        "s_denorm_mode" => return Ok(Some((Class::Mode, set_mode(BitField { offset: 4, width: 4 }, immediate)))),
        "s_setreg_b32" | "s_setreg_imm32_b32" => {
            return match hardware_register(statement)? {
                ("HW_REG_MODE", field) => Ok(Some((Class::Mode, set_mode(field, source(1)?)))),
                (register, _) => unsupported(register),
            };
        }
        "s_getreg_b32" => get_register(statement)?,
        "s_getpc_b64" => {
            let destination = destination()?;
            register_step(move |wave| wave.scalars.set_pair(destination, next))
        }
        "s_memtime" => read_clock(destination()?, CYCLES_PER_TICK),
        "s_memrealtime" => read_clock(destination()?, 1),
        "s_sendmsg_rtn_b32" | "s_sendmsg_rtn_b64" => match (statement.operand_text(1)?, destination()?) {
            ("sendmsg(MSG_RTN_GET_REALTIME)", destination) if name.ends_with("64") => read_clock(destination, 1),
            ("sendmsg(MSG_RTN_GET_DOORBELL)", destination) => {
                register_step(move |wave| wave.scalars.set(destination, 0))
            }
            (message, _) => return unsupported(message),
        },
        "s_sendmsg" => match statement.operand_text(0)? {
            "sendmsg(MSG_INTERRUPT)" => Box::new(|_: &mut Wave, bus: &mut crate::memory::Bus| {
                bus.device.interrupt();
                Ok(())
            }),
            "sendmsg(MSG_DEALLOC_VGPRS)" => return Ok(Some((Class::Wait, register_step(|_| ())))),
            message => return unsupported(message),
        },
        "s_set_gpr_idx_on" => {
            let (index, operands) = (source(0)?, (statement.word >> 8 & 0xf) as u8);
            register_step(move |Wave { scalars, .. }| {
                let kept = scalars.get(sgpr::M0) & !0xf0ff;
                scalars.set(sgpr::M0, kept | u32::from(operands) << 12 | scalars.word(index, 0) & 0xff);
                scalars.indexed_operands = operands;
            })
        }
        "s_set_gpr_idx_off" => register_step(|wave| wave.scalars.indexed_operands = 0),
        "s_movrels_b32" | "s_movrels_b64" | "s_movreld_b32" | "s_movreld_b64" => relative_move(statement)?,
        _ if name.contains("exec_b") => update_exec(statement)?,
        _ => return Ok(None),
    };
    Ok(Some((Class::Scalar, step)))
}

#[derive(Clone, Copy)]
struct BitField {
    offset: u32,
    width: u32,
}

impl BitField {
    fn mask(self) -> u32 {
        u32::MAX >> (32 - self.width) << self.offset
    }
}

fn hardware_register<'a>(statement: &Statement<'a>) -> Decoded<(&'a str, BitField)> {
    let text = statement.operand_text(usize::from(statement.name == "s_getreg_b32"))?;
    let name = text.trim_start_matches("hwreg(").split([',', ')']).next().unwrap_or(text);
    Ok((name, BitField { offset: statement.word >> 6 & 31, width: (statement.word >> 11 & 31) + 1 }))
}

fn set_mode(field: BitField, value: Scalar) -> Step {
    Box::new(move |Wave { scalars, .. }, _| {
        scalars.mode = Mode(scalars.mode.0 & !field.mask() | scalars.word(value, 0) << field.offset & field.mask());
        if scalars.mode.0 & !Mode::EMULATED_BITS != 0 {
            let reason = format!("MODE {:#x} is not emulated", scalars.mode.0);
            return Err(LaneFault::new(FaultKind::UnknownInstruction(reason), None));
        }
        Ok(())
    })
}

fn get_register(statement: &Statement) -> Decoded<Step> {
    let destination = statement.operand(0)?.scalar_destination()?;
    let (name, field) = hardware_register(statement)?;
    let read: fn(&mut Wave, u64) -> u32 = match name {
        "HW_REG_MODE" => |wave, _| wave.scalars.mode.0,
        "HW_REG_SHADER_CYCLES" => |wave, ticks| {
            wave.activity.polled = true;
            ticks.wrapping_mul(CYCLES_PER_TICK) as u32 & 0xf_ffff
        },
        // Every workgroup runs on the first compute unit, so only the wave's slot varies.
        "HW_REG_HW_ID" => |wave, _| wave.index & 0xf,
        "HW_REG_HW_ID1" => |wave, _| wave.index & 0x1f,
        "HW_REG_HW_ID2" | "HW_REG_XCC_ID" => |_, _| 0,
        _ => return unsupported(name),
    };
    Ok(Box::new(move |wave, bus| {
        let value = read(wave, bus.device.timestamp());
        wave.scalars.set(destination, (value & field.mask()) >> field.offset);
        Ok(())
    }))
}

fn read_clock(destination: u8, scale: u64) -> Step {
    Box::new(move |wave, bus| {
        wave.activity.polled = true;
        wave.scalars.set_pair(destination, bus.device.timestamp().wrapping_mul(scale));
        Ok(())
    })
}

fn relative_move(statement: &Statement) -> Decoded<Step> {
    let destination = statement.operand(0)?.scalar_destination()?;
    let source = statement.operand(1)?.scalar(Type::U64)?;
    let (indexes_source, wide) = (statement.name.starts_with("s_movrels"), statement.name.ends_with("64"));
    Ok(Box::new(move |Wave { scalars, .. }, _| {
        let indexed = |register: u8| -> Outcome<u8> {
            let register = u8::try_from(scalars.get(sgpr::M0).saturating_add(register.into())).ok();
            let beyond = || LaneFault::new(FaultKind::Undefined("M0 indexes past the scalar registers"), None);
            register.filter(|register| *register < sgpr::VCC).ok_or_else(beyond)
        };
        let (destination, source) = match indexes_source {
            true => (destination, Scalar::register(indexed(source.register)?)),
            false => (indexed(destination)?, source),
        };
        write(scalars, destination, scalars.pair(source), wide);
        Ok(())
    }))
}

#[inline(always)]
fn write(scalars: &mut Scalars, register: u8, value: u64, wide: bool) {
    if wide { scalars.set_pair(register, value) } else { scalars.set(register, value as u32) }
}

/// `s_OP_saveexec` returns the old EXEC, and `s_OP_wrexec` the new one.
fn update_exec(statement: &Statement) -> Decoded<Step> {
    let (rest, width) = statement.name.rsplit_once('_').unwrap_or_default();
    let (operation, returned) = rest.rsplit_once('_').unwrap_or_default();
    let combine: fn(u64, u64) -> u64 = match operation {
        "s_and" => |source, exec| source & exec,
        "s_or" => |source, exec| source | exec,
        "s_xor" => |source, exec| source ^ exec,
        "s_nand" => |source, exec| !(source & exec),
        "s_nor" => |source, exec| !(source | exec),
        "s_xnor" => |source, exec| !(source ^ exec),
        "s_and_not0" => |source, exec| !source & exec,
        "s_and_not1" => |source, exec| source & !exec,
        "s_or_not0" => |source, exec| !source | exec,
        "s_or_not1" => |source, exec| source | !exec,
        _ => return unsupported(statement.name),
    };
    let (wide, returns_old) = (width == "b64", returned == "saveexec");
    let (ty, all_lanes) = if wide { (Type::U64, u64::MAX) } else { (Type::B32, u32::MAX.into()) };
    let destination = statement.operand(0)?.scalar_destination()?;
    let source = statement.operand(1)?.scalar(ty)?;
    Ok(register_step(move |Wave { scalars, .. }| {
        let old = scalars.pair(Scalar::register(sgpr::EXEC));
        let new = combine(scalars.pair(source), old) & all_lanes;
        write(scalars, destination, if returns_old { old } else { new }, wide);
        write(scalars, sgpr::EXEC, new, wide);
        scalars.set(sgpr::SCC, (new != 0).into());
    }))
}
