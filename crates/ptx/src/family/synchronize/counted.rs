//! Barriers for some of a block's threads. AMD's hardware has only the one for all of them, so these are words in
//! shared memory, each with four fields.

use smallvec::smallvec;

use crate::family::barrier::{Barrier, Reduction, sync_waves};
use crate::family::ordering::{Order, Scope, write_fence};
use crate::ir::{Ty, Value};
use crate::lower::{Emitter, Party};

const BARRIERS: u32 = 16;
const FIELD: u64 = 0xffff;
/// Where the fields start: threads that have arrived, their true predicates, that sum for the last phase, and the phase.
const ARRIVED: u32 = 0;
const SUM: u32 = 16;
const RESULT: u32 = 32;
const PHASE: u32 = 48;

fn words(e: &Emitter<'_>) -> Value {
    e.unit.shared_memory("counted barriers", 8 * u64::from(BARRIERS), 16)
}

/// Runs at the start of a kernel that has such barriers, with all its threads.
pub fn reset_barriers(e: &Emitter<'_>) {
    e.store(Value::zero(Ty::I64.vector(BARRIERS)), words(e), 16);
    sync_waves(e);
}

/// Lowers a barrier that `threads` take part in, and returns the result of its reduction.
pub fn counted_barrier(e: &Emitter<'_>, barrier: Barrier, threads: Value) -> Option<Value> {
    let counted = match barrier.reduction {
        Some((Reduction::All, predicate)) => e.not(predicate),
        Some((_, predicate)) => predicate,
        None => Value::FALSE,
    };
    let number = e.variable_from(barrier.number);
    let word = |number| e.offset(words(e), e.shl(e.and(number, BARRIERS - 1), 3));
    let inputs = [barrier.number, threads, counted];
    let arrived = e.meet("counted barrier", Party::Lanes(Value::i32(u32::MAX)), &inputs, |inputs| {
        smallvec![arrive(e, word(inputs[0]), inputs[1], inputs[2])]
    });
    if !barrier.waits {
        return None;
    }
    let (phase, state) = (e.variable_from(arrived[0]), e.variable(Ty::I64));
    e.wait_until(|| {
        e.write(state, e.load_atomic(Ty::I64, word(e.read(number)), Scope::Block, Order::Acquire));
        e.icmp("ne", e.zext(e.lshr(e.read(state), PHASE), Ty::I32), e.read(phase))
    });
    let count = e.zext(e.and(e.lshr(e.read(state), RESULT), FIELD), Ty::I32);
    barrier.reduction.map(|(kind, _)| kind.of_count(e, count))
}

/// A warp counts as 32 threads, however many it has. Returns the phase in which it arrived.
fn arrive(e: &Emitter<'_>, word: Value, threads: Value, counted: Value) -> Value {
    let leader = e.lowest_bit(e.ballot(Value::TRUE));
    let sum = e.zext(e.intrinsic("ctpop", &[e.ballot(counted)]), Ty::I64);
    write_fence(e, Scope::Block, Order::Release);
    let change = |old| {
        let new = e.add(old, e.or(e.shl(sum, SUM), 32 << ARRIVED));
        let result = e.shl(e.and(e.lshr(new, SUM), FIELD), RESULT);
        let next_phase = e.or(e.shl(e.add(e.lshr(old, PHASE), 1), PHASE), result);
        e.select(e.icmp("uge", e.and(new, FIELD), e.zext(threads, Ty::I64)), next_phase, new)
    };
    let update = || e.update_atomic(word, Ty::I64, Scope::Block, Order::AcquireRelease, change);
    let old = e.if_else(e.icmp("eq", e.lane(), leader), update, || Value::i64(0));
    e.shuffle(e.zext(e.lshr(old, PHASE), Ty::I32), leader)
}
