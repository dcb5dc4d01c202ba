//! `ldmatrix`, `stmatrix` and `movmatrix`, on 8×8 matrices of 16-bit elements.

use super::{group_and_member, whole_warp};
use crate::decode::{Address, Decoder, Done, Effect};
use crate::diagnostic::Result;
use crate::ir::{AddressSpace, Ty, Value, Values};
use crate::lower::Emitter;
use crate::syntax::Type::{B16, B32};
use crate::syntax::{Base, Space};

/// Takes the modifiers that all three have, and says whether `.trans` is among them.
fn form(d: &mut Decoder<'_>, sm: u32) -> Result<bool> {
    d.since(sm)?;
    whole_warp(d)?;
    d.require("m8n8")?;
    d.ty(&[B16])?;
    Ok(d.flag("trans"))
}

fn count_and_space(d: &mut Decoder<'_>) -> Result<(usize, Space)> {
    Ok((d.one_of(&[("x1", 1), ("x2", 2), ("x4", 4)])?, d.space(&[Space::Shared])))
}

/// An address in shared memory, as a number and a constant to add. Without that, many instructions have the same one.
pub fn split(e: &Emitter<'_>, address: Address) -> (Value, i64) {
    let added = if let Base::Register(register) = address.base { e.function.added_to(register) } else { 0 };
    let base = e.zext(e.to_integer(e.pointer(Address { offset: 0, ..address })), Ty::I32);
    (e.sub(base, added), address.offset.wrapping_add(added))
}

/// The addresses of the rows. Lane `8 * matrix + row` has each.
struct Rows {
    base: Value,
    offset: i64,
}

impl Rows {
    fn at(e: &Emitter<'_>, address: Address) -> Self {
        let (base, offset) = split(e, address);
        Self { base, offset }
    }

    /// The place that is `bytes` into the row whose address `lane` has.
    fn place(&self, e: &Emitter<'_>, lane: Value, bytes: Value) -> Value {
        let start = e.to_pointer(e.add(e.shuffle(self.base, lane), bytes), AddressSpace::Shared);
        e.reach(e.offset(start, self.offset))
    }
}

/// Where this lane's word of a matrix is: in one place, or if it is transposed, in two.
fn places(e: &Emitter<'_>, rows: &Rows, matrix: usize, is_transposed: bool) -> Values {
    let (group, member) = group_and_member(e);
    let place = |row, bytes| rows.place(e, e.or(row, 8 * matrix), bytes);
    if is_transposed {
        (0..2).map(|index| place(e.or(e.shl(member, 1), index), e.shl(group, 1))).collect()
    } else {
        Values::from_elem(place(group, e.shl(member, 2)), 1)
    }
}

pub fn load(d: &mut Decoder<'_>) -> Result<Done> {
    let (is_transposed, (count, space)) = (form(d, 75)?, count_and_space(d)?);
    let (results, address) = (d.destination_vector(B32, count)?, d.address(space)?);
    let bytes = if is_transposed { 2 } else { 4 };
    d.emit(|e| {
        let rows = Rows::at(e, address);
        let word = |matrix| {
            let parts = places(e, &rows, matrix, is_transposed)
                .into_iter()
                .map(|place| e.load(Ty::Int(8 * bytes), place, bytes));
            e.vector(&parts.collect::<Values>())
        };
        e.set_all(&results, &(0..count).map(word).collect::<Values>());
    })
}

pub fn store(d: &mut Decoder<'_>) -> Result<Done> {
    let (is_transposed, (count, space)) = (form(d, 90)?, count_and_space(d)?);
    let (address, words) = (d.address(space)?, d.source_vector(B32, count)?);
    d.effect(Effect::Writes);
    let bytes = if is_transposed { 2 } else { 4 };
    d.emit(|e| {
        let rows = Rows::at(e, address);
        for (matrix, word) in e.get_all(&words).into_iter().enumerate() {
            let parts = e.elements(e.bitcast(word, Ty::Int(8 * bytes).vector(4 / bytes)));
            parts
                .into_iter()
                .zip(places(e, &rows, matrix, is_transposed))
                .for_each(|(part, place)| e.store(part, place, bytes));
        }
    })
}

pub fn transpose(d: &mut Decoder<'_>) -> Result<Done> {
    let is_transposed = form(d, 75)?;
    d.ensure(is_transposed, "needs `.trans`")?;
    let (result, word) = (d.destination(B32)?, d.source(B32)?);
    d.emit(|e| {
        let (group, member) = group_and_member(e);
        let element = |index: u32| -> Value {
            let pair = e.shuffle(e.get(word), e.or(e.or(e.shl(member, 3), 4 * index), e.lshr(group, 1)));
            e.zext(e.lshr(pair, e.shl(e.and(group, 1), 4)), Ty::I16)
        };
        e.set(result, e.vector(&[0, 1].map(element)));
    })
}
