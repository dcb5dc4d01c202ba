//! Finds straight code that holds far more values than there are registers.
//!
//! LLVM's allocator takes cubic time over values that live in one basic block, and little over those that span several.

use rustc_hash::FxHashMap;

use super::Function;
use crate::decode::Flow;
use crate::syntax::Statement;

/// One and a half times a thread's vector registers.
const MOST_WORDS: i64 = 384;
const STATEMENTS_BETWEEN_CUTS: usize = 200;

/// The statements before which a basic block should end, in order.
pub fn cuts(function: &Function<'_>) -> Vec<usize> {
    let (count, mut lives, mut run) = (function.facts.len(), FxHashMap::default(), 0);
    if count < 2 * STATEMENTS_BETWEEN_CUTS {
        return Vec::new();
    }
    for (index, (statement, &facts)) in function.body.statements.iter().zip(&function.facts).enumerate() {
        let Statement::Instruction(instruction) = statement else {
            run += 1;
            continue;
        };
        let (written, read) = function.registers(instruction, facts);
        for register in written.into_iter().chain(read) {
            lives.entry(register).or_insert([(run, index); 2])[1] = (run, index);
        }
        run += usize::from(facts.flow != Flow::Next);
    }
    let mut changes = vec![0; count];
    for (register, [(_, first), (_, last)]) in lives.into_iter().filter(|(_, [first, last])| first.0 == last.0) {
        changes[first] += i64::from(register.ty.bits() / 32);
        changes[last] -= i64::from(register.ty.bits() / 32);
    }
    let (mut cuts, mut words) = (Vec::new(), 0);
    for (index, change) in changes.into_iter().enumerate() {
        if words > MOST_WORDS && cuts.last().is_none_or(|last| index >= last + STATEMENTS_BETWEEN_CUTS) {
            cuts.push(index);
        }
        words += change;
    }
    cuts
}
