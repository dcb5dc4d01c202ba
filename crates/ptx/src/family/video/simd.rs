//! Video instructions on two halves or four bytes at once.

use super::{Operation, positive};
use crate::decode::{Decoder, Done, Selected};
use crate::diagnostic::Result;
use crate::family::bits::{field, with_field};
use crate::family::integer::{clamp, range};

pub fn operation(d: &mut Decoder<'_>) -> Result<Done> {
    let (operation, lanes) = (Operation::decode(d)?, if d.opcode().ends_with('2') { 2 } else { 4 });
    let accumulates = !operation.saturates && d.flag("add");
    let result = d.selected_destination(operation.result).and_then(|result| positive(d, result))?;
    let written = written_lanes(d, &result, lanes)?;
    let mut selected = |index: usize| {
        let source = d.selected_source(operation.operands[index]).and_then(|source| positive(d, source))?;
        picked_elements(d, &source, lanes, lanes * index as u32).map(|picks| (source.operand, picks))
    };
    let (sources, c) = ([selected(0)?, selected(1)?], d.source(operation.result)?);
    d.emit(|e| {
        let (words, bits) = (sources.map(|(source, _)| e.get(source)), 32 / lanes);
        let value = (0..lanes).filter(|lane| written >> lane & 1 != 0).fold(e.get(c), |word, lane| {
            let [a, b] = sources.map(|(source, picks)| {
                let pick = picks >> (4 * lane) & 7;
                field(e, words[(pick / lanes) as usize], pick % lanes * bits, bits, source.ty.is_signed())
            });
            let mut value = operation.apply(e, a, b);
            if operation.saturates {
                value = clamp(e, value, true, range(bits, operation.result.is_signed()));
            }
            if accumulates { e.add(word, value) } else { with_field(e, word, lane * bits, bits, value) }
        });
        e.set(result.operand, value);
    })
}

/// The digits of a selector such as `b3210`, if its letter suits `lanes` and all are below `limit`.
fn digits(selector: &str, lanes: u32, limit: u32) -> Option<impl Iterator<Item = u32> + Clone> {
    let digits = selector.strip_prefix(if lanes == 2 { 'h' } else { 'b' })?;
    let is_valid = !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(limit));
    is_valid.then(|| digits.bytes().map(|digit| u32::from(digit - b'0')))
}

/// A bit for each lane that the destination's mask names.
fn written_lanes<T>(d: &Decoder<'_>, result: &Selected<'_, T>, lanes: u32) -> Result<u32> {
    if result.selector.is_empty() {
        return Ok((1 << lanes) - 1);
    }
    let digits = digits(result.selector, lanes, lanes).filter(|digits| digits.clone().is_sorted_by(|a, b| a > b));
    let mask = digits.map(|digits| digits.map(|lane| 1 << lane).sum());
    mask.ok_or_else(|| d.invalid_at(result.at, "expected a mask that lists lanes from high to low"))
}

/// A nibble for each lane, with the element of both sources that it reads. By default those run up from `first`.
fn picked_elements<T>(d: &Decoder<'_>, source: &Selected<'_, T>, lanes: u32, first: u32) -> Result<u32> {
    let nibbles = |picks, pick| picks << 4 | pick;
    if source.selector.is_empty() {
        return Ok((first..first + lanes).rev().fold(0, nibbles));
    }
    let digits = digits(source.selector, lanes, 2 * lanes).filter(|digits| digits.clone().count() == lanes as usize);
    let picks = digits.map(|digits| digits.fold(0, nibbles));
    picks.ok_or_else(|| d.invalid_at(source.at, format_args!("expected a selector of {lanes} elements")))
}
