//! Scalar arithmetic. A `bool` parameter reads SCC, and a `bool` result writes it.

use crate::bits::{extract, extract_signed, found};
use crate::instruction::{Step, register_step};
use crate::syntax::{Decoded, Statement, unsupported};
use crate::value::{Control, Meaning, Output, Type};
use crate::wave::{Scalar, Wave, sgpr};

pub fn decode(s: &Statement) -> Decoded<Step> {
    match s.name {
        "s_mov_b32" => step(s, |a: u32| a),
        "s_mov_b64" => step(s, |a: u64| a),
        "s_movk_i32" | "s_sext_i32_i16" => step(s, |a: i16| i32::from(a)),
        "s_sext_i32_i8" => step(s, |a: u32| i32::from(a as i8)),
        "s_cselect_b32" => step(s, |a: u32, b: u32, scc: bool| if scc { a } else { b }),
        "s_cselect_b64" => step(s, |a: u64, b: u64, scc: bool| if scc { a } else { b }),
        "s_cmov_b32" => step(s, |old: u32, a: u32, scc: bool| if scc { a } else { old }),
        "s_cmov_b64" => step(s, |old: u64, a: u64, scc: bool| if scc { a } else { old }),
        "s_cmovk_i32" => step(s, |old: i32, a: i16, scc: bool| if scc { a.into() } else { old }),

        "s_add_u32" => step(s, u32::overflowing_add),
        "s_sub_u32" => step(s, u32::overflowing_sub),
        "s_add_i32" => step(s, i32::overflowing_add),
        "s_sub_i32" => step(s, i32::overflowing_sub),
        "s_addc_u32" => step(s, u32::carrying_add),
        "s_subb_u32" => step(s, u32::borrowing_sub),
        "s_addk_i32" => step(s, |old: i32, a: i16| old.overflowing_add(a.into())),
        "s_mulk_i32" => step(s, |old: i32, a: i16| old.wrapping_mul(a.into())),
        "s_add_nc_u64" => step(s, u64::wrapping_add),
        "s_sub_nc_u64" => step(s, u64::wrapping_sub),
        "s_mul_u64" => step(s, u64::wrapping_mul),
        "s_mul_i32" => step(s, u32::wrapping_mul),
        "s_mul_hi_u32" => step(s, |a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "s_mul_hi_i32" => step(s, |a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "s_abs_i32" => step(s, |a: i32| tested(a.wrapping_abs())),
        "s_absdiff_i32" => step(s, |a: i32, b: i32| tested(a.wrapping_sub(b).wrapping_abs())),
        "s_min_i32" => step(s, |a: i32, b: i32| (a.min(b), a < b)),
        "s_min_u32" => step(s, |a: u32, b: u32| (a.min(b), a < b)),
        "s_max_i32" => step(s, |a: i32, b: i32| (a.max(b), a >= b)),
        "s_max_u32" => step(s, |a: u32, b: u32| (a.max(b), a >= b)),
        "s_lshl1_add_u32" | "s_lshl2_add_u32" | "s_lshl3_add_u32" | "s_lshl4_add_u32" => {
            let shift = s.name.as_bytes()["s_lshl".len()] - b'0';
            step(s, move |a: u32, b: u32| {
                let sum = (u64::from(a) << shift) + u64::from(b);
                (sum as u32, sum >> 32 != 0)
            })
        }

        "s_not_b32" => step(s, |a: u32| tested(!a)),
        "s_not_b64" => step(s, |a: u64| tested(!a)),
        "s_and_b32" => step(s, |a: u32, b: u32| tested(a & b)),
        "s_and_b64" => step(s, |a: u64, b: u64| tested(a & b)),
        "s_or_b32" => step(s, |a: u32, b: u32| tested(a | b)),
        "s_or_b64" => step(s, |a: u64, b: u64| tested(a | b)),
        "s_xor_b32" => step(s, |a: u32, b: u32| tested(a ^ b)),
        "s_xor_b64" => step(s, |a: u64, b: u64| tested(a ^ b)),
        "s_nand_b32" => step(s, |a: u32, b: u32| tested(!(a & b))),
        "s_nand_b64" => step(s, |a: u64, b: u64| tested(!(a & b))),
        "s_nor_b32" => step(s, |a: u32, b: u32| tested(!(a | b))),
        "s_nor_b64" => step(s, |a: u64, b: u64| tested(!(a | b))),
        "s_xnor_b32" => step(s, |a: u32, b: u32| tested(!(a ^ b))),
        "s_xnor_b64" => step(s, |a: u64, b: u64| tested(!(a ^ b))),
        "s_and_not1_b32" => step(s, |a: u32, b: u32| tested(a & !b)),
        "s_and_not1_b64" => step(s, |a: u64, b: u64| tested(a & !b)),
        "s_or_not1_b32" => step(s, |a: u32, b: u32| tested(a | !b)),
        "s_or_not1_b64" => step(s, |a: u64, b: u64| tested(a | !b)),
        "s_lshl_b32" => step(s, |a: u32, n: u32| tested(a.wrapping_shl(n))),
        "s_lshl_b64" => step(s, |a: u64, n: u32| tested(a.wrapping_shl(n))),
        "s_lshr_b32" => step(s, |a: u32, n: u32| tested(a.wrapping_shr(n))),
        "s_lshr_b64" => step(s, |a: u64, n: u32| tested(a.wrapping_shr(n))),
        "s_ashr_i32" => step(s, |a: i32, n: u32| tested(a.wrapping_shr(n))),
        "s_ashr_i64" => step(s, |a: i64, n: u32| tested(a.wrapping_shr(n))),

        "s_bfe_u32" => step(s, |a: u32, f: u32| tested(extract(a.into(), f & 31, f >> 16 & 127) as u32)),
        "s_bfe_i32" => step(s, |a: i32, f: u32| tested(extract_signed(a.into(), f & 31, f >> 16 & 127) as i32)),
        "s_bfe_u64" => step(s, |a: u64, f: u32| tested(extract(a, f & 63, f >> 16 & 127))),
        "s_bfe_i64" => step(s, |a: i64, f: u32| tested(extract_signed(a, f & 63, f >> 16 & 127))),
        "s_bfm_b32" => step(s, |width: u32, offset: u32| (1u32.wrapping_shl(width) - 1).wrapping_shl(offset)),
        "s_bfm_b64" => step(s, |width: u32, offset: u32| (1u64.wrapping_shl(width) - 1).wrapping_shl(offset)),
        "s_brev_b32" => step(s, u32::reverse_bits),
        "s_brev_b64" => step(s, u64::reverse_bits),
        "s_bcnt0_i32_b32" => step(s, |a: u32| tested(a.count_zeros())),
        "s_bcnt0_i32_b64" => step(s, |a: u64| tested(a.count_zeros())),
        "s_bcnt1_i32_b32" => step(s, |a: u32| tested(a.count_ones())),
        "s_bcnt1_i32_b64" => step(s, |a: u64| tested(a.count_ones())),
        "s_ff0_i32_b32" => step(s, |a: u32| found(a.trailing_ones(), 32)),
        "s_ff0_i32_b64" => step(s, |a: u64| found(a.trailing_ones(), 64)),
        "s_ctz_i32_b32" => step(s, |a: u32| found(a.trailing_zeros(), 32)),
        "s_ctz_i32_b64" => step(s, |a: u64| found(a.trailing_zeros(), 64)),
        "s_clz_i32_u32" => step(s, |a: u32| found(a.leading_zeros(), 32)),
        "s_clz_i32_u64" => step(s, |a: u64| found(a.leading_zeros(), 64)),
        "s_cls_i32" => step(s, |a: i32| found((a ^ a >> 31).leading_zeros(), 32)),
        "s_cls_i32_i64" => step(s, |a: i64| found((a ^ a >> 63).leading_zeros(), 64)),
        "s_bitset0_b32" => step(s, |old: u32, bit: u32| old & !1u32.wrapping_shl(bit)),
        "s_bitset0_b64" => step(s, |old: u64, bit: u32| old & !1u64.wrapping_shl(bit)),
        "s_bitset1_b32" => step(s, |old: u32, bit: u32| old | 1u32.wrapping_shl(bit)),
        "s_bitset1_b64" => step(s, |old: u64, bit: u32| old | 1u64.wrapping_shl(bit)),
        "s_bitreplicate_b64_b32" => step(s, |a: u32| regroup(a.into(), 1, 2)),
        "s_quadmask_b32" => step(s, |a: u32| tested(regroup(a.into(), 4, 1) as u32)),
        "s_quadmask_b64" => step(s, |a: u64| tested(regroup(a, 4, 1))),
        "s_wqm_b32" => step(s, |a: u32| tested(regroup(a.into(), 4, 4) as u32)),
        "s_wqm_b64" => step(s, |a: u64| tested(regroup(a, 4, 4))),
        "s_pack_ll_b32_b16" => step(s, |a: u32, b: u32| a & 0xffff | b << 16),
        "s_pack_lh_b32_b16" => step(s, |a: u32, b: u32| a & 0xffff | b & 0xffff_0000),
        "s_pack_hl_b32_b16" => step(s, |a: u32, b: u32| a >> 16 | b << 16),
        "s_pack_hh_b32_b16" => step(s, |a: u32, b: u32| a >> 16 | b & 0xffff_0000),

        "s_bitcmp0_b32" => step(s, |a: u32, bit: u32| a.wrapping_shr(bit) & 1 == 0),
        "s_bitcmp0_b64" => step(s, |a: u64, bit: u32| a.wrapping_shr(bit) & 1 == 0),
        "s_bitcmp1_b32" => step(s, |a: u32, bit: u32| a.wrapping_shr(bit) & 1 == 1),
        "s_bitcmp1_b64" => step(s, |a: u64, bit: u32| a.wrapping_shr(bit) & 1 == 1),
        _ => compare(s),
    }
}

fn compare(s: &Statement) -> Decoded<Step> {
    let ["s", form, relation, ty] = s.name.split('_').collect::<Vec<_>>()[..] else { return unsupported(s.name) };
    let Some(relation) = crate::relation::Relation::parse(relation) else { return unsupported(s.name) };
    match (form, ty) {
        ("cmp", "i32") => step(s, move |a: i32, b: i32| relation.holds(a, b)),
        ("cmp", "u32") => step(s, move |a: u32, b: u32| relation.holds(a, b)),
        ("cmp", "u64") => step(s, move |a: u64, b: u64| relation.holds(a, b)),
        ("cmpk", "i32") => step(s, move |a: i32, b: i16| relation.holds(a, b.into())),
        ("cmpk", "u32") => step(s, move |a: u32, b: u16| relation.holds(a, b.into())),
        _ => unsupported(s.name),
    }
}

/// The value, with SCC set if it is not zero.
#[inline(always)]
fn tested<T: Copy + Default + PartialEq>(value: T) -> (T, bool) {
    (value, value != T::default())
}

/// Turns each group of `from` bits into `to` bits, which are all set if any of the group was.
fn regroup(value: u64, from: u32, to: u32) -> u64 {
    let groups = (0..64 / from.max(to)).filter(|group| extract(value, group * from, from) != 0);
    groups.fold(0, |result, group| result | ((1 << to) - 1) << (group * to))
}

fn step<Inputs, M: Meaning<Inputs>>(statement: &Statement, meaning: M) -> Decoded<Step> {
    let (destination, sources) = operands(statement, M::INPUTS, M::Output::TYPE.is_some())?;
    Ok(register_step(move |Wave { scalars, .. }| {
        let (value, scc) =
            meaning.apply(|source, word| scalars.word(sources[source], word), Control::default()).split();
        match M::Output::TYPE {
            Some(ty) if ty.is_wide() => scalars.set_pair(destination, value),
            Some(_) => scalars.set(destination, value as u32),
            None => {}
        }
        if M::Output::HAS_FLAG {
            scalars.set(sgpr::SCC, scc.into());
        }
    }))
}

/// The sources are the last operands, so an instruction that needs them all reads its own destination.
fn operands(statement: &Statement, inputs: &[Type], has_result: bool) -> Decoded<(u8, [Scalar; 3])> {
    let destination = if has_result { statement.operand(0)?.scalar_destination()? } else { sgpr::DISCARD };
    let written = inputs.iter().filter(|ty| **ty != Type::Flag);
    let first = statement.operand_count().saturating_sub(written.clone().count());
    let mut sources = [Scalar::register(sgpr::SCC); 3];
    for (position, ty) in written.enumerate() {
        sources[position] = statement.operand(first + position)?.scalar(*ty)?;
    }
    Ok((destination, sources))
}
