//! Writes the records that [`Mailbox`] describes. The host does the formatting.

use std::mem::offset_of;

use super::{field, mailbox};
use crate::family::ordering::{Order, Scope};
use crate::family::special::dimension;
use crate::ir::{AddressSpace, Ty, Value, Variable};
use crate::layouts::{Mailbox, RuntimeBlock};
use crate::lower::Emitter;
use crate::syntax::Geometry;

const STDOUT: u64 = 1;
const STDERR: u64 = 2;
const HEADER_BYTES: u64 = 8;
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

/// Goes through the format twice: to measure the record, and to write it where room was reserved.
fn print(e: &Emitter<'_>, file: u64, format: Value, values: Value) -> Value {
    e.rare_helper("print", Ty::I32, &[Value::i64(file), format, values], |e, given| {
        let (mailbox, ring_bytes) = (mailbox(e), field(e, Ty::I64, offset_of!(RuntimeBlock, ring_bytes)));
        let ring = e.offset(mailbox, size_of::<Mailbox>());
        let [start, size, position] = [0; 3].map(|zero| e.variable_from(Value::i64(zero)));
        let (writes, count) = (e.variable_from(Value::FALSE), e.variable(Ty::I32));
        e.repeat(|| {
            let is_writing = e.read(writes);
            e.write(position, Value::i64(HEADER_BYTES));
            let put = |byte| {
                let at = e.read(position);
                // A string may have grown since it was measured.
                e.when(e.icmp("ult", at, e.read(size)), || {
                    e.store(byte, e.offset(ring, e.and(e.add(e.read(start), at), e.sub(ring_bytes, 1))), 1);
                });
                e.write(position, e.add(at, 1));
            };
            e.write(count, Scan::run(e, given[1], given[2], &put));
            let goes_on = e.if_else(
                is_writing,
                || {
                    let header = e.offset(ring, e.and(e.read(start), e.sub(ring_bytes, 1)));
                    e.store_atomic(e.or(e.read(size), e.shl(given[0], 32)), header, Scope::System, Order::Release);
                    Value::FALSE
                },
                || {
                    e.write(size, e.and(e.add(e.read(position), 7), -8));
                    reserve(e, mailbox, ring_bytes, e.read(size), start)
                },
            );
            e.write(writes, goes_on);
            goes_on
        });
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
    e.write(start, old);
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

/// One pass over a format and its arguments.
struct Scan<'e, 'a> {
    e: &'e Emitter<'a>,
    put: &'e dyn Fn(Value),
    values: Value,
    /// The end of the last argument.
    taken: Variable,
    count: Variable,
}

impl<'e, 'a> Scan<'e, 'a> {
    /// Puts every byte of the record, and returns the number of arguments.
    fn run(e: &'e Emitter<'a>, format: Value, values: Value, put: &'e dyn Fn(Value)) -> Value {
        let scan =
            Self { e, put, values, taken: e.variable_from(Value::i64(0)), count: e.variable_from(Value::i32(0)) };
        let [in_conversion, is_long] = [Value::FALSE; 2].map(|no| e.variable_from(no));
        scan.put_string(format, |byte| {
            let is_in = |set: &str| {
                set.bytes().fold(Value::FALSE, |found, member| e.or(found, e.icmp("eq", byte, u32::from(member))))
            };
            let (was_in, was_long) = (e.read(in_conversion), e.read(is_long));
            let is_integer = is_in("diouxX");
            let is_wide = e.or(is_in("fFeEgGaApsn"), e.and(is_integer, was_long));
            e.when(e.and(was_in, e.or(e.or(is_wide, is_integer), is_in("c*"))), || {
                scan.put_argument(is_wide, is_in("s"))
            });
            let continues = e.or(e.icmp("ult", e.sub(byte, u32::from(b'0')), 10), is_in("-+ #.*hlLjzt"));
            e.write(in_conversion, e.select(was_in, continues, is_in("%")));
            e.write(is_long, e.and(was_in, e.or(was_long, is_in("lLjzt"))));
        });
        e.read(scan.count)
    }

    /// Puts a string with its terminator, and runs `after` on each byte.
    fn put_string(&self, string: Value, after: impl FnOnce(Value)) {
        let (e, index) = (self.e, self.e.variable_from(Value::i64(0)));
        e.repeat(|| {
            let at = e.read(index);
            let byte = e.load(Ty::I8, e.reach(e.offset(string, at)), 1);
            e.write(index, e.add(at, 1));
            (self.put)(byte);
            after(byte);
            e.icmp("ne", byte, 0)
        });
    }

    fn put_argument(&self, is_wide: Value, is_string: Value) {
        let e = self.e;
        let bytes = e.select(is_wide, Value::i64(8), 4);
        let at = e.and(e.add(e.read(self.taken), e.sub(bytes, 1)), e.sub(Value::i64(0), bytes));
        e.write(self.taken, e.add(at, bytes));
        e.write(self.count, e.add(e.read(self.count), 1));
        let place = e.offset(self.values, at);
        let value = e.if_else(is_wide, || e.load(Ty::I64, place, 4), || e.zext(e.load(Ty::I32, place, 4), Ty::I64));
        e.when(is_string, || {
            let null =
                e.module.global(AddressSpace::Constant, "private addrspace(4) constant [7 x i8] c\"(null)\\00\"");
            let given = e.to_pointer(value, AddressSpace::Flat);
            self.put_string(e.select(e.icmp("ne", value, 0), given, e.to_space(null, AddressSpace::Flat)), |_| {});
        });
        e.when(e.not(is_string), || (0..8).for_each(|byte| (self.put)(e.zext(e.lshr(value, 8 * byte), Ty::I8))));
    }
}
