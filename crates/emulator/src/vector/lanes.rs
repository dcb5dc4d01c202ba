//! Instructions that move data between lanes.

use super::alu::{Alu, Destination, Origin};
use super::operands::source;
use super::operation::op;
use crate::Arch;
use crate::instruction::{Step, register_step};
use crate::simd::{LANES, Row, set_bits};
use crate::syntax::{Decoded, Operand, Statement, unsupported};
use crate::value::Type;
use crate::wave::{RegisterFile, Wave, half_of, sgpr};

pub fn decode(statement: &mut Statement) -> Decoded<Option<Step>> {
    let vector = |position| statement.operand(position)?.vector();
    let scalar = |position| statement.operand(position)?.scalar(Type::B32);
    let scalar_destination = || statement.operand(0)?.scalar_destination();
    let step = match statement.name {
        "v_readfirstlane_b32" => {
            let (destination, source) = (scalar_destination()?, vector(1)?);
            register_step(move |wave| {
                let value = wave.lane(source, wave.scalars.exec().trailing_zeros() as usize % 64);
                wave.scalars.set(destination, value);
            })
        }
        "v_readlane_b32" => {
            let (destination, source, lane) = (scalar_destination()?, vector(1)?, scalar(2)?);
            register_step(move |wave| {
                let value = wave.lane(source, wave.scalars.word(lane, 0) as usize & (wave.scalars.wave_size - 1));
                wave.scalars.set(destination, value);
            })
        }
        "v_writelane_b32" => {
            let (destination, value, lane) = (vector(0)?, scalar(1)?, scalar(2)?);
            register_step(move |wave| {
                let lane = wave.scalars.word(lane, 0) as usize & (wave.scalars.wave_size - 1);
                wave.set_lane(destination, lane, wave.scalars.word(value, 0));
            })
        }
        "v_permlane64_b32" => {
            let (destination, source) = (vector(0)?, vector(1)?);
            register_step(move |wave| {
                if wave.scalars.wave_size == 64 {
                    let values = wave.lanes(source);
                    wave.set_lanes(destination, wave.scalars.exec(), |lane| values[lane ^ 32]);
                }
            })
        }
        "v_permlane16_b32" => permute_rows(statement, 0)?,
        "v_permlanex16_b32" => permute_rows(statement, 16)?,
        "v_mbcnt_lo_u32_b32" => count_lower_lanes(statement, 0)?,
        "v_mbcnt_hi_u32_b32" => count_lower_lanes(statement, 1)?,
        _ => return Ok(None),
    };
    Ok(Some(step))
}

/// Each lane reads a lane of its own row of 16, or of the neighbouring row if `other_row` is 16.
fn permute_rows(statement: &mut Statement, other_row: usize) -> Decoded<Step> {
    let [destination, source, low, high] = statement.operands()?[..] else { return unsupported(statement.name) };
    let (destination, source) = (destination.vector()?, source.vector()?);
    let selectors = [low.scalar(Type::B32)?, high.scalar(Type::B32)?];
    let [fetches_inactive, reads_zero, ..] = statement.take_bits("op_sel", false)?;
    Ok(register_step(move |wave| {
        let (exec, values, old) = (wave.scalars.exec(), wave.lanes(source), wave.lanes(destination));
        let selectors = selectors.map(|selector| wave.scalars.word(selector, 0) as usize);
        wave.set_lanes(destination, exec, |lane| {
            let from = (lane & !15 ^ other_row) | selectors[lane / 8 % 2] >> (lane % 8 * 4) & 15;
            match (fetches_inactive || exec >> from & 1 != 0, reads_zero) {
                (true, _) => values[from],
                (false, true) => 0,
                (false, false) => old[lane],
            }
        });
    }))
}

/// Adds to the second source the bits of the first that stand for lower lanes. `word` is the half of the mask.
fn count_lower_lanes(statement: &Statement, word: usize) -> Decoded<Step> {
    let [destination, mask, addend] = statement.operands()?[..] else { return unsupported(statement.name) };
    let (destination, origins) = (destination.vector()?, [source(mask, Type::B32)?, source(addend, Type::B32)?]);
    Ok(register_step(move |wave| {
        let [masks, addends] = origins.map(|source| match source.origin {
            Origin::Vector(register) => wave.lanes(register),
            Origin::Scalar(scalar) | Origin::Mask(scalar) => [wave.scalars.word(scalar, 0); 64],
        });
        wave.set_lanes(destination, wave.scalars.exec(), |lane| {
            let lower = (!(u64::MAX << lane) >> (LANES * word)) as u32;
            (masks[lane] & lower).count_ones().wrapping_add(addends[lane])
        });
    }))
}

pub fn swap(statement: &Statement) -> Decoded<[Alu; 2]> {
    let ty = if statement.name.ends_with("16") { Type::B16 } else { Type::B32 };
    let copy = |to: Operand, from: Operand| {
        let mut destination = Destination::whole(to.vector()?);
        if ty.is_16_bit() {
            destination = destination.half(to.high_half);
        }
        let sources = smallvec::smallvec![source(from, ty)?];
        Ok::<_, String>(Alu { operation: op(|a: u32| a), sources, destination, flags: [sgpr::DISCARD; 2] })
    };
    let (a, b) = (statement.operand(0)?, statement.operand(1)?);
    Ok([copy(a, b)?, copy(b, a)?])
}

/// Decodes the `ds_` instructions that use LDS's crossbar and not its memory. An inactive lane gives 0.
pub fn decode_lds_permute(statement: &mut Statement) -> Decoded<Step> {
    let registers = statement.operands()?.into_iter().map(Operand::vector).collect::<Decoded<Vec<_>>>()?;
    let offset = statement.word & 0xffff;
    statement.take("offset");
    // Before RDNA4, a Radeon permutes each half of a wave of 64 by itself.
    let halves_apart = matches!(statement.arch, Arch::Gfx1030 | Arch::Gfx1100);
    let addressed = move |wave_size: usize, lane: usize, address: u32| {
        let reach = if halves_apart { 31 } else { wave_size - 1 };
        lane & !reach | (address.wrapping_add(offset) / 4) as usize & reach
    };
    match (statement.name, &registers[..]) {
        ("ds_bpermute_b32", &[destination, address, data]) => Ok(register_step(
            #[inline(always)]
            move |wave| {
                let wave_size = wave.scalars.wave_size;
                gather(
                    wave,
                    destination,
                    data,
                    #[inline(always)]
                    |file, half| {
                        let addresses = &file[usize::from(address)];
                        Row::from_fn(|lane| addressed(wave_size, half * LANES, addresses[lane]) as u32)
                    },
                );
            },
        )),
        ("ds_permute_b32", &[destination, address, data]) => Ok(register_step(move |wave| {
            let mut received = [0; 64];
            for lane in set_bits(wave.scalars.exec()) {
                received[addressed(wave.scalars.wave_size, lane, wave.lane(address, lane))] = wave.lane(data, lane);
            }
            wave.set_lanes(destination, wave.scalars.exec(), |lane| received[lane]);
        })),
        ("ds_swizzle_b32", &[destination, data]) if offset < 0xe000 => {
            let pattern = Row::from_fn(|lane| swizzle(offset, lane as u32));
            let sources = move |_: &RegisterFile, half| Row::from_fn(|lane| (half * LANES) as u32 | pattern[lane]);
            Ok(register_step(
                #[inline(always)]
                move |wave| gather(wave, destination, data, sources),
            ))
        }
        _ => unsupported(statement.name),
    }
}

/// `sources` gives the lanes of the wave that those of one half read.
#[inline(always)]
fn gather(wave: &mut Wave, destination: u16, data: u16, sources: impl Fn(&RegisterFile, usize) -> Row) {
    let exec = wave.scalars.exec();
    let values = |file: &RegisterFile, half| {
        let mut values = Row::default();
        values.merge(&file[usize::from(data)], half_of(exec, half));
        values
    };
    match &mut wave.files[..] {
        [file] => {
            let read = sources(file, 0).look_up(&values(file, 0));
            file[usize::from(destination)].merge(&read, exec as u32);
        }
        files => {
            let values = [values(&files[0], 0), values(&files[1], 1)];
            for (half, file) in files.iter_mut().enumerate().take(2) {
                let sources = sources(file, half);
                let (mut read, crossing) =
                    (sources.look_up(&values[half]), sources.lanes_where(|lane| lane / 32 % 2 != half as u32));
                if crossing != 0 {
                    read.merge(&sources.look_up(&values[1 - half]), crossing);
                }
                file[usize::from(destination)].merge(&read, half_of(exec, half));
            }
        }
    }
}

/// The lane that `lane` reads, among 32.
fn swizzle(control: u32, lane: u32) -> u32 {
    let field = |index: u32| control >> (5 * index) & 31;
    match control {
        0xc000.. => {
            let rotation = if control & 0x400 == 0 { field(1) } else { 32 - field(1) };
            lane & field(0) | (lane + rotation) & 31 & !field(0)
        }
        0x8000.. => lane & !3 | control >> (2 * (lane % 4)) & 3,
        _ => (lane & field(0) | field(1)) ^ field(2),
    }
}
