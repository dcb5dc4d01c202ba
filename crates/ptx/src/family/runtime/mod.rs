//! `trap`, and the functions that NVIDIA's driver provides to every module.

mod heap;
mod print;

use std::mem::offset_of;

use smallvec::smallvec;

use super::Rule;
use super::ordering::{Order, Scope};
use crate::decode::{Decoder, Done, Effect, Flow};
use crate::diagnostic::Result;
use crate::ir::{AddressSpace, Role, Ty, Value, Values};
use crate::layouts::{Fault, Mailbox, RuntimeBlock};
use crate::lower::Emitter;

/// A name, the sizes of the results and of the parameters in words, and the effects of a call.
type Provided = (&'static str, &'static [u32], &'static [u32], &'static [Effect]);

const PROVIDED: [Provided; 6] = [
    ("vprintf", &[1], &[2, 2], &[]),
    ("__assertfail", &[], &[2, 2, 1, 2, 2], &[Effect::Exits, Effect::Faults]),
    ("malloc", &[2], &[2], &[Effect::UsesHeap]),
    ("free", &[], &[2], &[]),
    // With these the driver tells a debugger of the memory that it hands out in the order of a stream.
    ("cuhip_note_allocation", &[], &[2, 2], &[]),
    ("cuhip_note_free", &[], &[2], &[]),
];

pub fn rule(opcode: &str) -> Option<Rule> {
    matches!(opcode, "trap" | "brkpt").then_some(trap_instruction)
}

/// Without a debugger, `brkpt` ends the kernel too.
fn trap_instruction(d: &mut Decoder<'_>) -> Result<Done> {
    d.flow(Flow::Exit);
    d.effect(Effect::Exits);
    d.effect(Effect::Faults);
    d.emit(trap)
}

pub fn trap(e: &Emitter<'_>) {
    fail(e, Fault::Trap);
}

/// Tells the driver, and ends the thread. The hardware's own trap would make HIP 6 abort the process.
pub fn fail(e: &Emitter<'_>, fault: Fault) {
    let (block, code) = (e.runtime_block(), Value::i32(fault as u32));
    let on_host = e.offset(mailbox(e), offset_of!(Mailbox, fault));
    e.store_atomic(code, on_host, Scope::System, Order::Release);
    ring_doorbell(e);
    e.store_atomic(code, e.offset(block, offset_of!(RuntimeBlock, fault)), Scope::Device, Order::Release);
    e.exit();
}

/// Whether a thread of the context has faulted. Others may be waiting for it.
pub fn has_failed(e: &Emitter<'_>) -> Value {
    let flag = e.offset(e.runtime_block(), offset_of!(RuntimeBlock, fault));
    e.icmp("ne", e.load_atomic(Ty::I32, flag, Scope::Device, Order::Relaxed), 0)
}

/// Whether an earlier kernel of the context has faulted. This costs less, since the answer may come from a cache.
pub fn had_failed(e: &Emitter<'_>) -> Value {
    e.icmp("ne", field(e, Ty::I32, offset_of!(RuntimeBlock, fault)), 0)
}

pub fn field(e: &Emitter<'_>, ty: Ty, offset: usize) -> Value {
    e.load_invariant(ty, e.offset(e.runtime_block(), offset), 8)
}

fn ring_doorbell(e: &Emitter<'_>) {
    let doorbell = field(e, Ty::Pointer(AddressSpace::Global), offset_of!(RuntimeBlock, doorbell));
    e.store_atomic(Value::i32(1), doorbell, Scope::System, Order::Release);
}

fn mailbox(e: &Emitter<'_>) -> Value {
    field(e, Ty::Pointer(AddressSpace::Global), offset_of!(RuntimeBlock, mailbox))
}

/// Whether a module may call this function without defining it.
pub fn provides(name: &str) -> bool {
    PROVIDED.iter().any(|function| function.0 == name)
}

/// What a call of `name` does, if the module does not define it.
pub fn effects(name: &str) -> &'static [Effect] {
    PROVIDED.iter().find(|function| function.0 == name).map_or(&[], |function| function.3)
}

/// Lowers a call of a provided function. Arguments and results are integers as wide as the module declares them.
pub fn call(e: &Emitter<'_>, name: &str, results: &[u32], arguments: &[Value]) -> Values {
    let words = arguments.iter().map(|argument| argument.ty.bits() / 32);
    let fits = |function: &Provided| {
        function.0 == name && function.1 == results && words.clone().eq(function.2.iter().copied())
    };
    match (PROVIDED.iter().any(fits).then_some(name), arguments) {
        (Some("vprintf"), &[format, values]) => return smallvec![print::printf(e, format, values)],
        (Some("malloc"), &[size]) => {
            let address = heap::allocate(e, size);
            e.note_range(Role::Allocation, || [address, size]);
            return smallvec![address];
        }
        (Some("free"), &[address]) => {
            e.note_range(Role::Free, || [address, Value::i64(0)]);
            heap::free(e, address);
        }
        (Some("cuhip_note_allocation"), &[address, size]) => e.note_range(Role::Allocation, || [address, size]),
        (Some("cuhip_note_free"), &[address]) => e.note_range(Role::Free, || [address, Value::i64(0)]),
        (Some(_), &[condition, file, line, function, _]) => {
            print::failed_assertion(e, condition, file, line, function);
            fail(e, Fault::Assertion);
        }
        _ => e.refuse(format_args!("`{name}` is declared with other parameters than CUDA's")),
    }
    Values::new()
}
