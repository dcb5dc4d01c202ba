//! `malloc` and `free`: next fit over the blocks that [`Heap`] describes, merging free neighbours on the way.

use std::mem::offset_of;

use super::field;
use crate::family::ordering::{Order, Scope};
use crate::ir::{AddressSpace, Ty, Value};
use crate::layouts::{Heap, RuntimeBlock};
use crate::lower::Emitter;

const IN_USE: u64 = 1;

/// The lanes of a wave go one at a time, since one that waited for another's lock would wait for ever.
pub fn allocate(e: &Emitter<'_>, size: Value) -> Value {
    e.rare_helper("malloc", Ty::I64, &[size], |e, given| {
        let heap = field(e, Ty::Pointer(AddressSpace::Global), offset_of!(RuntimeBlock, heap));
        let (result, waiting) = (e.variable_from(Value::i64(0)), e.variable_from(e.wave_ballot(Value::TRUE)));
        e.repeat(|| {
            let lanes = e.read(waiting);
            e.when(e.icmp("eq", e.wave_lane(), e.zext(e.lowest_bit(lanes), Ty::I32)), || {
                let lock = format_args!("atomicrmw xchg {heap}, i32 1 {} {}", Scope::Device, Order::Acquire);
                e.repeat(|| e.icmp("ne", e.value(Ty::I32, lock), 0));
                e.write(result, search(e, heap, given[0]));
                e.store_atomic(Value::i32(0), heap, Scope::Device, Order::Release);
            });
            let rest = e.and(lanes, e.sub(lanes, 1));
            e.write(waiting, rest);
            e.icmp("ne", rest, 0)
        });
        e.read(result)
    })
}

/// Goes from the rover to the end, and then once more from the start. Returns the address, or 0.
fn search(e: &Emitter<'_>, heap: Value, size: Value) -> Value {
    let read = |offset| e.load_atomic(Ty::I64, e.offset(heap, offset), Scope::Device, Order::Acquire);
    let write = |value, offset| e.store_atomic(value, e.offset(heap, offset), Scope::Device, Order::Relaxed);
    let is_free = |header| e.icmp("eq", e.and(header, IN_USE), 0);
    let (end, rover) = (read(Value::i64(offset_of!(Heap, bytes) as u64)), Value::i64(offset_of!(Heap, rover) as u64));
    let payload = e.intrinsic("umin", &[e.intrinsic("umax", &[size, Value::i64(1)]), end]);
    let needed = e.and(e.add(payload, 2 * Heap::ALIGNMENT - 1), Heap::ALIGNMENT.wrapping_neg());
    let position = e.variable_from(e.intrinsic("umax", &[read(rover), Value::i64(Heap::START)]));
    let (result, laps) = (e.variable_from(Value::i64(0)), e.variable_from(Value::i32(0)));
    e.repeat(|| {
        let at = e.read(position);
        let header = read(at);
        let length = e.and(header, !IN_USE);
        let after = e.add(at, length);
        let next_header = e.if_else(e.icmp("ult", after, end), || read(after), || Value::i64(IN_USE));
        let fits = e.and(is_free(header), e.icmp("uge", length, needed));
        let merges = e.and(e.not(fits), e.and(is_free(header), is_free(next_header)));
        e.when(merges, || write(e.add(length, next_header), at));
        e.when(fits, || {
            e.when(e.icmp("ugt", length, needed), || write(e.sub(length, needed), e.add(at, needed)));
            write(e.or(needed, IN_USE), at);
            e.write(result, e.add(e.to_integer(heap), e.add(at, Heap::ALIGNMENT)));
        });
        let next = e.select(e.or(merges, fits), at, after);
        let wraps = e.icmp("uge", next, end);
        e.write(position, e.select(wraps, Value::i64(Heap::START), next));
        e.write(laps, e.add(e.read(laps), e.zext(wraps, Ty::I32)));
        e.and(e.not(fits), e.icmp("ult", e.read(laps), 2))
    });
    write(e.read(position), rover);
    e.read(result)
}

/// It needs no lock, because the search changes only free blocks.
pub fn free(e: &Emitter<'_>, address: Value) {
    e.when(e.icmp("ne", address, 0), || {
        let header = e.to_pointer(e.sub(address, Heap::ALIGNMENT), AddressSpace::Global);
        let length = e.and(e.load_atomic(Ty::I64, header, Scope::Device, Order::Relaxed), !IN_USE);
        e.store_atomic(length, header, Scope::Device, Order::Release);
    });
}
