//! `call`, direct and indirect.

use smallvec::SmallVec;

use super::{Rule, runtime};
use crate::decode::{Decoder, Done, Flow};
use crate::diagnostic::Result;
use crate::lower::{Argument, Emitter};
use crate::syntax::{Formal, Name, Operand, OperandKind, Signature, Space, SymbolId, Table, Type};

pub fn rule(opcode: &str) -> Option<Rule> {
    (opcode == "call").then_some(call)
}

/// Whether NVIDIA's driver defines this function for every module. Those behind its device-side runtime are refused
/// when a kernel reaches them.
pub fn is_drivers(name: &str) -> bool {
    runtime::provides(name) || ["cnp", "__cuda_syscall"].iter().any(|family| name.starts_with(family))
}

fn call(d: &mut Decoder<'_>) -> Result<Done> {
    d.flag("uni");
    let (results, callee, arguments) = (list(d)?, d.operand()?, list(d)?);
    let (flow, signature) = target(d, callee)?;
    d.flow(flow);
    if let Flow::Call(id) = flow {
        // The body may come later in the text, but is known by the time that effects matter.
        let symbol = &d.context.symbols[id];
        runtime::effects(&symbol.name).iter().filter(|_| !symbol.defined).for_each(|&effect| d.effect(effect));
    }
    d.writes(!results.is_empty());
    // A last parameter of no size takes any further arguments, so it may be left out.
    let has_no_more =
        signature.parameters.split_last().filter(|&(&words, rest)| words == 0 && rest.len() == arguments.len());
    let parameters = has_no_more.map_or(&*signature.parameters, |(_, rest)| rest);
    let counts = [("results", results, &*signature.results), ("arguments", arguments, parameters)];
    for (what, given, wanted) in counts {
        d.ensure(
            given.len() == wanted.len(),
            format_args!("the number of {what} must be {}, not {}", wanted.len(), given.len()),
        )?;
    }
    let kept = |(result, &words): (&Operand<'_>, _)| match result.kind {
        OperandKind::Sink => Ok(None),
        _ => place(d, result, words).map(Some),
    };
    let results = results.iter().zip(&signature.results).map(kept);
    let results: SmallVec<[Option<Formal>; 2]> = results.collect::<Result<_>>()?;
    let arguments = arguments.iter().zip(&signature.parameters).map(|(operand, &words)| argument(d, operand, words));
    let arguments = arguments.chain(has_no_more.map(|_| Ok(Argument::Bits(0))));
    let arguments: SmallVec<[Argument; 8]> = arguments.collect::<Result<_>>()?;
    let address = if let Flow::CallIndirect(_) = flow { Some(d.as_source(callee, Type::U64)?) } else { None };
    d.emit(|e| {
        let targets = e.unit.program.targets(e.function, flow);
        let call = |id| e.call_function(id, &results, &arguments);
        match address {
            Some(address) => dispatch(e, e.get(address), targets, call),
            None => targets.into_iter().for_each(call),
        }
    })
}

/// Takes `(a, b, ...)`, if that comes next.
fn list<'a>(d: &mut Decoder<'a>) -> Result<&'a [Operand<'a>]> {
    match d.remaining().first().map(|operand| operand.kind) {
        Some(OperandKind::List(parts)) => d.operand().map(|_| parts.of(&d.context.body.parts)),
        _ => Ok(&[]),
    }
}

fn target<'a>(d: &mut Decoder<'a>, callee: &Operand<'_>) -> Result<(Flow, &'a Signature)> {
    let symbols = d.context.symbols;
    let signature = |id: SymbolId| {
        symbols[id].function().filter(|function| !function.is_kernel).map(|function| &function.signature)
    };
    match callee.kind {
        OperandKind::Name(Name::Module(id), 0) if let Some(signature) = signature(id) => {
            return Ok((Flow::Call(id), signature));
        }
        OperandKind::Register(_) => {}
        _ => return Err(d.expected(callee, "a device function, or a register with the address of one")),
    }
    let operand = d.operand()?;
    let found = match operand.kind {
        OperandKind::Table(table) => match &d.context.body.tables[table as usize] {
            Table::Prototype(signature) => Some((table, signature)),
            Table::CallTargets(ids) => {
                let first = ids.first().and_then(|&id| signature(id));
                first.filter(|_| ids.iter().all(|&id| signature(id) == first)).map(|signature| (table, signature))
            }
            Table::BranchTargets(_) => None,
        },
        _ => None,
    };
    let (table, signature) = found.ok_or_else(|| {
        d.expected(operand, "a prototype, an array of functions, or a list of functions of one signature")
    })?;
    Ok((Flow::CallIndirect(table), signature))
}

fn argument(d: &Decoder<'_>, operand: &Operand<'_>, words: u32) -> Result<Argument> {
    let OperandKind::Constant(constant) = operand.kind else { return place(d, operand, words).map(Argument::Place) };
    let bits = match (constant.integer(), words) {
        (Some(value), 1 | 2) => Some(value as u64),
        (None, 1) => constant.bits_as(Type::F32),
        (None, 2) => constant.bits_as(Type::F64),
        _ => None,
    };
    bits.map(Argument::Bits).ok_or_else(|| d.expected(operand, "a .param variable"))
}

fn place(d: &Decoder<'_>, operand: &Operand<'_>, words: u32) -> Result<Formal> {
    let found = match (operand.kind, d.parts(operand)) {
        (OperandKind::Name(Name::Local(index), 0), _) => {
            let layout = d.context.body.variables[index as usize].layout;
            (layout.space == Space::Param).then_some((Formal::Variable(index), layout.size))
        }
        (_, lanes @ [Operand { kind: OperandKind::Register(first), .. }, ..]) => {
            let follows = |(lane, part): (u32, &Operand<'_>)| match part.kind {
                OperandKind::Register(register) => register.id == first.id + lane,
                _ => false,
            };
            let is_one_register = lanes.len() <= 8 && (0..).zip(lanes).all(follows);
            is_one_register.then(|| {
                (Formal::Registers(*first, lanes.len() as u8), u64::from(first.ty.bytes()) * lanes.len() as u64)
            })
        }
        _ => None,
    };
    match found {
        Some((place, bytes)) if bytes.div_ceil(4) == u64::from(words) => Ok(place),
        Some((place @ Formal::Variable(_), _)) if words == 0 => Ok(place),
        Some(_) => Err(d.invalid_at(operand.at, "this does not have the size that the function declares")),
        None => Err(d.expected(operand, "a register or a .param variable")),
    }
}

/// Compares `address` with the number of each function that it could be. Any other value is a trap.
fn dispatch(e: &Emitter<'_>, address: crate::ir::Value, targets: Vec<SymbolId>, call: impl Fn(SymbolId)) {
    let mut targets: Vec<_> =
        targets.into_iter().map(|id| (e.unit.program.contents.symbols.address_of(id), id)).collect();
    targets.sort_unstable();
    targets.dedup_by_key(|&mut (address, _)| address);
    let cases: Vec<_> = targets.iter().map(|&(address, _)| (address, e.block())).collect();
    let (unknown, done) = (e.block(), e.block());
    e.switch(address, unknown, &cases);
    for (&(_, block), &(_, id)) in cases.iter().zip(&targets) {
        e.start(block);
        call(id);
        e.jump(done);
    }
    e.start(unknown);
    runtime::trap(e);
    e.start(done);
}
