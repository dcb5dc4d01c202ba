//! Writes the records that [`Mailbox`] describes. The host does the formatting.

use std::mem::offset_of;

use super::{field, mailbox, ring_doorbell};
use crate::family::ordering::{Order, Scope};
use crate::family::special::dimension;
use crate::ir::{AddressSpace, Ty, Value, Variable};
use crate::layouts::{Mailbox, RuntimeBlock};
use crate::lower::Emitter;
use crate::syntax::Geometry;

const STDOUT: u64 = 1;
const STDERR: u64 = 2;
const HEADER_BYTES: u32 = 8;
const ASSERTION: &str = "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.";

/// Returns the number of arguments, as CUDA's `printf` does.
pub fn printf(e: &Emitter<'_>, format: Value, values: Value) -> Value {
    let flat = |address| e.to_pointer(address, AddressSpace::Flat);
    e.if_else(e.icmp("ne", format, 0), || print(e, STDOUT, flat(format), flat(values)), || Value::i32(u32::MAX))
}

pub fn failed_assertion(e: &Emitter<'_>, condition: Value, file: Value, line: Value, function: Value) {
    e.rare_helper("assertion", Ty::Void, &[file, line, function, condition], |e, given| {
        let text =
            format_args!("private addrspace(4) constant [{} x i8] c\"{ASSERTION}\\0A\\00\"", ASSERTION.len() + 2);
        let format = e.module.global(AddressSpace::Constant, text);
        let position =
            [Geometry::BlockId, Geometry::ThreadId].map(|which| [0, 1, 2].map(|axis| dimension(e, which, axis)));
        let (values, mut end) = (e.allocate(Ty::Words(14), 8), 0_u32);
        for &value in given[..3].iter().chain(position.as_flattened()).chain(&given[3..]) {
            let bytes = value.ty.bits() / 8;
            end = end.next_multiple_of(bytes) + bytes;
            e.store(value, e.offset(values, end - bytes), bytes);
        }
        print(e, STDERR, e.to_space(format, AddressSpace::Flat), e.to_space(values, AddressSpace::Flat))
    });
}

/// Goes through the format twice: to measure the record, and to write it where room was reserved. Every kernel with an
/// assertion waits for this to be compiled, so it is written to be short.
fn print(e: &Emitter<'_>, file: u64, format: Value, values: Value) -> Value {
    e.rare_helper("print", Ty::I32, &[Value::i64(file), format, values], |e, given| {
        let (mailbox, ring_bytes) = (mailbox(e), field(e, Ty::I64, offset_of!(RuntimeBlock, ring_bytes)));
        let (ring, mask) = (e.offset(mailbox, size_of::<Mailbox>()), e.zext(e.sub(ring_bytes, 1), Ty::I32));
        let [start, size, position] = [0; 3].map(|zero| e.variable_from(Value::i32(zero)));
        let (writes, count) = (e.variable_from(Value::FALSE), e.variable(Ty::I32));
        let in_ring = |at| e.offset(ring, e.zext(e.and(e.add(e.read(start), at), mask), Ty::I64));
        e.repeat(|| {
            let is_writing = e.read(writes);
            e.write(position, Value::i32(HEADER_BYTES));
            let put = |byte| {
                let at = e.read(position);
                // A string may have grown since it was measured.
                e.when(e.icmp("ult", at, e.read(size)), || e.store(byte, in_ring(at), 1));
                e.write(position, e.add(at, 1));
            };
            e.write(count, scan(e, given[1], given[2], position, put));
            let goes_on = e.if_else(
                is_writing,
                || {
                    let header = e.or(e.zext(e.read(size), Ty::I64), e.shl(given[0], 32));
                    e.store_atomic(header, in_ring(Value::i32(0)), Scope::System, Order::Release);
                    Value::FALSE
                },
                || {
                    e.write(size, e.and(e.add(e.read(position), 7), -8));
                    reserve(e, mailbox, ring_bytes, e.zext(e.read(size), Ty::I64), start)
                },
            );
            e.write(writes, goes_on);
            goes_on
        });
        ring_doorbell(e);
        e.read(count)
    })
}

/// Takes `size` bytes of the ring, notes where they start, and says whether there was room.
fn reserve(e: &Emitter<'_>, mailbox: Value, ring_bytes: Value, size: Value, start: Variable) -> Value {
    let counter = e.offset(e.runtime_block(), offset_of!(RuntimeBlock, reserved));
    let consumed =
        e.load_atomic(Ty::I64, e.offset(mailbox, offset_of!(Mailbox, consumed)), Scope::System, Order::Acquire);
    let fits = |start| e.icmp("ule", e.add(start, size), e.add(consumed, ring_bytes));
    let old = e.update_atomic(counter, Ty::I64, Scope::Device, Order::Relaxed, |old| {
        e.select(fits(old), e.add(old, size), old)
    });
    e.write(start, e.zext(old, Ty::I32));
    e.when(e.not(fits(old)), || {
        e.store_atomic(
            Value::i32(1),
            e.offset(mailbox, offset_of!(Mailbox, overflowed)),
            Scope::System,
            Order::Relaxed,
        );
    });
    fits(old)
}

/// What a byte of a format may be.
#[derive(Clone, Copy)]
enum Class {
    Percent,
    /// Between `%` and the letter.
    Within,
    Long,
    Integer,
    Wide,
    Narrow,
    Text,
}

/// The members of each class, in their order.
const CLASSES: [&str; 7] = ["%", "0123456789-+ #.*hlLjzt", "lLjzt", "diouxX", "fFeEgGaApsn", "c*", "s"];

/// A table with a bit for each class of each byte.
fn classes(e: &Emitter<'_>) -> Value {
    let bits = |byte| CLASSES.iter().rev().fold(0, |bits, members| 2 * bits + u8::from(members.contains(byte)));
    let table: String = ('\0'..='\u{ff}').map(|byte| format!("\\{:02X}", bits(byte))).collect();
    e.module.global(AddressSpace::Constant, format_args!("private addrspace(4) constant [256 x i8] c\"{table}\""))
}

/// Puts every byte of the record, and returns the number of arguments. `put` moves `position` on.
fn scan(e: &Emitter<'_>, format: Value, values: Value, position: Variable, put: impl Fn(Value)) -> Value {
    let [count, taken] = [0; 2].map(|zero| e.variable_from(Value::i32(zero)));
    let [in_conversion, is_long] = [Value::FALSE; 2].map(|no| e.variable_from(no));
    let table = classes(e);
    for_bytes(e, format, |byte, _| {
        put(byte);
        let found = e.load(Ty::I8, e.offset(table, e.zext(byte, Ty::I64)), 1);
        let is =
            |classes: &[Class]| e.icmp("ne", e.and(found, classes.iter().map(|&it| 1 << it as u32).sum::<u32>()), 0);
        let (was_in, was_long) = (e.read(in_conversion), e.read(is_long));
        e.when(e.and(was_in, is(&[Class::Integer, Class::Wide, Class::Narrow])), || {
            let is_wide = e.or(is(&[Class::Wide]), e.and(is(&[Class::Integer]), was_long));
            let bytes = e.select(is_wide, Value::i32(8), 4);
            let at = e.and(e.add(e.read(taken), e.sub(bytes, 1)), e.sub(Value::i32(0), bytes));
            e.write(taken, e.add(at, bytes));
            e.write(count, e.add(e.read(count), 1));
            put_argument(e, e.offset(values, e.zext(at, Ty::I64)), bytes, is(&[Class::Text]), &put);
            // Every number has eight bytes in the record.
            e.write(position, e.add(e.read(position), e.sub(Value::i32(8), bytes)));
        });
        e.write(in_conversion, e.select(was_in, is(&[Class::Within]), is(&[Class::Percent])));
        e.write(is_long, e.and(was_in, e.or(was_long, is(&[Class::Long]))));
        e.icmp("ne", byte, 0)
    });
    e.read(count)
}

/// Puts the argument at `place`, or the text that it points to.
fn put_argument(e: &Emitter<'_>, place: Value, bytes: Value, is_text: Value, put: impl Fn(Value)) {
    let text = || {
        let null = e.module.global(AddressSpace::Constant, "private addrspace(4) constant [7 x i8] c\"(null)\\00\"");
        let given = e.load(Ty::I64, place, 4);
        e.select(e.icmp("ne", given, 0), e.to_pointer(given, AddressSpace::Flat), e.to_space(null, AddressSpace::Flat))
    };
    for_bytes(e, e.if_else(is_text, text, || place), |byte, count| {
        put(byte);
        e.select(is_text, e.icmp("ne", byte, 0), e.icmp("ult", count, bytes))
    });
}

/// Runs `body` on each byte from `start` on, with how many that makes, until it gives false.
fn for_bytes(e: &Emitter<'_>, start: Value, body: impl FnOnce(Value, Value) -> Value) {
    let index = e.variable_from(Value::i32(0));
    e.repeat(|| {
        let (at, count) = (e.read(index), e.add(e.read(index), 1));
        e.write(index, count);
        body(e.load(Ty::I8, e.reach(e.offset(start, e.zext(at, Ty::I64))), 1), count)
    });
}
