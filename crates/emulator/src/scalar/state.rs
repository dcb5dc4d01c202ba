//! Scalar instructions that reach beyond their operands: EXEC, MODE, indexing, clocks and messages.

use crate::instruction::{LaneFault, Outcome, Step, register_step};
use crate::mode::Mode;
use crate::syntax::{Decoded, Statement, unsupported};
use crate::value::Type;
use crate::wave::{Scalar, Scalars, Wave, sgpr};
use crate::{Arch, Class, FaultKind};

/// The shader clock runs at 1 GHz.
const CYCLES_PER_TICK: u64 = 1_000_000_000 / crate::TIMESTAMP_HZ;

// The numbers of hardware registers. Their names differ between versions of the disassembler.
const MODE: u32 = 1;
const HW_ID: u32 = 4;
const FLAT_SCRATCH_LOW: u32 = 20;
const FLAT_SCRATCH_HIGH: u32 = 21;
const XCC_ID: u32 = 20;
const HW_ID1: u32 = 23;
const HW_ID2: u32 = 24;
const SHADER_CYCLES: u32 = 29;
const SHADER_CYCLES_HIGH: u32 = 30;

pub fn decode(statement: &Statement, next: u64) -> Decoded<Option<(Class, Step)>> {
    let name = statement.name;
    let destination = || statement.operand(0)?.scalar_destination();
    let source = |position| statement.operand(position)?.scalar(Type::B32);
    let immediate = Scalar::constant((statement.word & 0xffff).into());
    let step = match name {
        "s_round_mode" => return Ok(Some((Class::Mode, set_mode(BitField { offset: 0, width: 4 }, immediate)))),
        "s_denorm_mode" => return Ok(Some((Class::Mode, set_mode(BitField { offset: 4, width: 4 }, immediate)))),
        "s_setreg_b32" | "s_setreg_imm32_b32" => {
            return match hardware_register(statement) {
                (MODE, field) => Ok(Some((Class::Mode, set_mode(field, source(1)?)))),
                // Scratch needs no base here.
                (FLAT_SCRATCH_LOW | FLAT_SCRATCH_HIGH, _) if statement.arch == Arch::Gfx1030 => {
                    Ok(Some((Class::Scalar, register_step(|_| ()))))
                }
                _ => unsupported(statement.operand_text(0)?),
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
                scalars.context.indexed_operands = operands;
            })
        }
        "s_set_gpr_idx_off" => register_step(|wave| wave.scalars.context.indexed_operands = 0),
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

fn hardware_register(statement: &Statement) -> (u32, BitField) {
    (statement.word & 63, BitField { offset: statement.word >> 6 & 31, width: (statement.word >> 11 & 31) + 1 })
}

fn set_mode(field: BitField, value: Scalar) -> Step {
    Box::new(move |Wave { scalars, .. }, _| {
        let bits = scalars.context.mode.0 & !field.mask() | scalars.word(value, 0) << field.offset & field.mask();
        if bits & !Mode::EMULATED_BITS != 0 {
            return Err(LaneFault::new(FaultKind::UnknownInstruction(format!("MODE {bits:#x} is not emulated")), None));
        }
        scalars.context.mode = Mode(bits);
        Ok(())
    })
}

fn get_register(statement: &Statement) -> Decoded<Step> {
    let destination = statement.operand(0)?.scalar_destination()?;
    let (register, field) = hardware_register(statement);
    let read: fn(&Wave, u64) -> u32 = match (register, statement.arch) {
        (MODE, _) => |wave, _| wave.scalars.context.mode.0,
        (SHADER_CYCLES, Arch::Gfx1201) => |_, cycles| cycles as u32,
        (SHADER_CYCLES_HIGH, Arch::Gfx1201) => |_, cycles| (cycles >> 32) as u32,
        (SHADER_CYCLES, _) => |_, cycles| cycles as u32 & 0xf_ffff,
        (HW_ID, Arch::Gfx942 | Arch::Gfx90a) | (HW_ID1, Arch::Gfx1030 | Arch::Gfx1100 | Arch::Gfx1201) => {
            |wave, _| wave.hardware_id
        }
        (HW_ID2, _) | (XCC_ID, Arch::Gfx942) => |_, _| 0,
        _ => return unsupported(statement.operand_text(1)?),
    };
    Ok(Box::new(move |wave, bus| {
        wave.activity.polled |= register == SHADER_CYCLES;
        let value = read(wave, bus.device.timestamp().wrapping_mul(CYCLES_PER_TICK));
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
