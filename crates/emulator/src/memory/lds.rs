//! `ds_` instructions that reach LDS.

use super::atomic::Atomic;
use super::format::Format;
use super::transfer::{Action, Addresses, transfer_inline};
use crate::instruction::{Step, step};
use crate::syntax::{Decoded, Statement, unsupported};
use crate::{Space, vector};

pub fn decode_lds(statement: &mut Statement) -> Decoded<Step> {
    let name = statement.name;
    if let "ds_bpermute_b32" | "ds_permute_b32" | "ds_swizzle_b32" = name {
        return vector::decode_lds_permute(statement);
    }
    let registers = statement.operands()?.into_iter().map(|operand| operand.vector()).collect::<Decoded<Vec<_>>>()?;
    let words: Vec<_> = name.split('_').skip(1).filter(|word| *word != "rtn").collect();
    let (loads, stride, rest) = match &words[..] {
        ["load", "2addr", "stride64", rest @ ..] | ["read2st64", rest @ ..] => (true, Some(64), rest),
        ["load", "2addr", rest @ ..] | ["read2", rest @ ..] => (true, Some(1), rest),
        ["load" | "read", rest @ ..] => (true, None, rest),
        ["store", "2addr", "stride64", rest @ ..] | ["write2st64", rest @ ..] => (false, Some(64), rest),
        ["store", "2addr", rest @ ..] | ["write2", rest @ ..] => (false, Some(1), rest),
        ["store" | "write", rest @ ..] => (false, None, rest),
        _ => return decode_atomic(statement, &words, &registers),
    };
    let Some(format) = Format::parse(statement.arch, rest) else { return unsupported(name) };
    let load = move |destination| Action::Load { format, destination, is_coherent: false };
    let store = move |source| Action::Store { format, source };
    let mut offset = |name, scale: u32| Ok::<_, String>(statement.take_integer(name)?.unwrap_or(0) as u32 * scale);
    let Some(stride) = stride else {
        return match (loads, &registers[..]) {
            (true, &[destination, address]) => Ok(access(address, load, [destination], [offset("offset", 1)?])),
            (false, &[address, source]) => Ok(access(address, store, [source], [offset("offset", 1)?])),
            _ => unsupported(name),
        };
    };
    let offsets = [offset("offset0", stride * format.size)?, offset("offset1", stride * format.size)?];
    match (loads, &registers[..]) {
        (true, &[first, address]) => Ok(access(address, load, [first, first + format.size as u16 / 4], offsets)),
        (false, &[address, first, second]) => Ok(access(address, store, [first, second], offsets)),
        _ => unsupported(name),
    }
}

fn decode_atomic(statement: &mut Statement, words: &[&str], registers: &[u16]) -> Decoded<Step> {
    let (returned, sources) = registers.split_at(usize::from(statement.name.contains("_rtn_")).min(registers.len()));
    let (Some(atomic), &[address, first, ref second @ ..]) = (Atomic::parse(words), sources) else {
        return unsupported(statement.name);
    };
    let (second, destination) = (second.first().copied().unwrap_or(first), returned.first().copied());
    let action = move |first| Action::Atomic { atomic, data: [first, second], destination };
    Ok(access(address, action, [first], [statement.take_integer("offset")?.unwrap_or(0) as u32]))
}

/// `action` makes each access from its data register.
fn access<const N: usize>(
    address: u16,
    action: impl Fn(u16) -> Action + Send + Sync + 'static,
    data: [u16; N],
    offsets: [u32; N],
) -> Step {
    step(
        #[inline(always)]
        move |wave, bus| {
            for (half, active) in wave.scalars.active_halves() {
                // It is copied, since a load may overwrite it.
                let low = wave.files[half][usize::from(address)];
                for (data, offset) in data.into_iter().zip(offsets) {
                    let (space, base) = (Some(Space::Lds), offset.into());
                    let action = action(data);
                    if bus.settings.counts_conflicts
                        && let Action::Load { format, .. } | Action::Store { format, .. } = &action
                    {
                        bus.bank_conflicts += bank_conflicts(&low, active, offset, format.size);
                    }
                    let addresses = Addresses { space, base, low: &low, high: None, half, active, hint: 0 };
                    transfer_inline(wave, bus, action, addresses)?;
                }
            }
            Ok(())
        },
    )
}

/// A simple model: a cycle serves neighbouring lanes that want 128 bytes in all, and one word of each of 32 banks.
#[inline(never)]
fn bank_conflicts(addresses: &[u32; 32], active: u32, offset: u32, bytes: u32) -> u64 {
    let (words, mut conflicts) = (bytes.next_power_of_two().div_ceil(4), 0);
    for first in (0..32).step_by(32 / words as usize) {
        let lanes = (first..first + 32 / words as usize).filter(|lane| active >> lane & 1 != 0);
        let starts = lanes.map(|lane| addresses[lane].wrapping_add(offset) / 4);
        let mut wanted = Vec::from_iter(starts.flat_map(|start| start..start + bytes.div_ceil(4)));
        wanted.sort_unstable_by_key(|word| (word % 32, *word));
        wanted.dedup();
        conflicts += wanted.chunk_by(|a, b| a % 32 == b % 32).map(|bank| bank.len() as u64 - 1).max().unwrap_or(0);
    }
    conflicts
}

#[cfg(test)]
mod tests {
    #[test]
    fn lanes_conflict_only_on_different_words_of_a_bank() {
        let with =
            |stride: u32, bytes| super::bank_conflicts(&std::array::from_fn(|lane| lane as u32 * stride), !0, 0, bytes);
        assert_eq!([with(0, 4), with(1, 1), with(4, 4), with(8, 4), with(128, 4)], [0, 0, 0, 1, 31]);
        assert_eq!([with(16, 16), with(80, 16), with(64, 16)], [0, 0, 12]);
    }
}
