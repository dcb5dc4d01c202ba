//! Branches, returns and sleeping.

use super::{Rule, special};
use crate::decode::{Decoder, Done, Effect, Flow};
use crate::diagnostic::Result;
use crate::ir::{Ty, Value};
use crate::syntax::Type::U32;
use crate::syntax::{OperandKind, Table};

/// The longest sleep that PTX allows, in nanoseconds.
const LONGEST_SLEEP: u32 = 1_000_000;

pub fn rule(opcode: &str) -> Option<Rule> {
    Some(match opcode {
        "bra" => branch,
        "brx" => indexed_branch,
        "ret" => ret,
        "exit" => exit,
        "nanosleep" => nanosleep,
        _ => return None,
    })
}

fn branch(d: &mut Decoder<'_>) -> Result<Done> {
    d.flag("uni");
    let operand = d.operand()?;
    let OperandKind::Jump(jump) = operand.kind else { return Err(d.expected(operand, "a label")) };
    let label = d.context.body.jumps[jump.0 as usize];
    d.flow(Flow::Jump(label));
    d.emit(|e| e.jump(e.label(label)))
}

fn indexed_branch(d: &mut Decoder<'_>) -> Result<Done> {
    d.require("idx")?;
    d.flag("uni");
    let (index, operand, body) = (d.source(U32)?, d.operand()?, d.context.body);
    let (table, jumps) = match operand.kind {
        OperandKind::Table(table)
            if let Table::BranchTargets(jumps) = &body.tables[table as usize]
                && !jumps.is_empty() =>
        {
            (table, jumps)
        }
        _ => return Err(d.expected(operand, "the label of a `.branchtargets` list")),
    };
    d.flow(Flow::JumpIndirect(table));
    d.emit(|e| {
        let cases: Vec<_> = (0..).zip(jumps.iter().map(|jump| e.label(body.jumps[jump.0 as usize]))).collect();
        // An index past the end is undefined, so it may as well take the last target.
        let (last, others) = (cases[cases.len() - 1].1, &cases[..cases.len() - 1]);
        e.switch(e.get(index), last, others);
    })
}

fn ret(d: &mut Decoder<'_>) -> Result<Done> {
    d.flag("uni");
    d.flow(Flow::Return);
    d.emit(|e| e.leave())
}

fn exit(d: &mut Decoder<'_>) -> Result<Done> {
    d.flow(Flow::Exit);
    d.effect(Effect::Exits);
    d.emit(|e| e.exit())
}

fn nanosleep(d: &mut Decoder<'_>) -> Result<Done> {
    d.since(70)?;
    let ty = d.ty(&[U32])?;
    let duration = d.source(ty)?;
    d.emit(|e| {
        let duration = e.intrinsic("umin", &[e.get(duration), Value::i32(LONGEST_SLEEP)]);
        let end = e.add(special::nanoseconds(e), e.zext(duration, Ty::I64));
        e.repeat(|| {
            e.call(Ty::Void, "llvm.amdgcn.s.sleep", &[Value::i32(1)]);
            e.icmp("ult", special::nanoseconds(e), end)
        });
    })
}
