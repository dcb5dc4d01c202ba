//! Parses a kernel and every function that it can call, and notes what each instruction does.

use std::cell::OnceCell;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::definitions::Writers;
use super::footprint::Footprint;
use super::{lockstep, meetings, subnormals};
use crate::decode::{Context, Effect, Effects, Facts, Flow};
use crate::diagnostic::{Error, Result};
use crate::limits;
use crate::load::{Contents, parameter_layout};
use crate::parse::Parser;
use crate::syntax::{Body, Formal, Header, Instruction, Register, Signature, Statement, SymbolId, Table};

pub struct Function<'a> {
    pub id: SymbolId,
    pub header: Header<'a>,
    pub signature: Signature,
    pub body: Body<'a>,
    /// One for each statement of the body.
    pub facts: Vec<Facts>,
    /// The functions that it may call, as indices into [`Program::functions`].
    pub callees: Vec<usize>,
    /// The effects of its instructions and of everything that it may call.
    pub effects: Effects,
    /// Whether it may call itself, or call a function that may.
    pub reaches_recursion: bool,
    /// The statements before which a lane lets the others of its wave run, in order.
    pub yield_points: Vec<usize>,
    pub(super) writers: OnceCell<Writers>,
}

pub type Registers = SmallVec<[Register; 4]>;

impl<'a> Function<'a> {
    /// The instructions, with the statement index and the facts of each.
    pub fn instructions_in(&self, statements: Range<usize>) -> impl Iterator<Item = (usize, &Instruction<'a>, Facts)> {
        statements.filter_map(|index| match &self.body.statements[index] {
            Statement::Instruction(instruction) => Some((index, instruction, self.facts[index])),
            Statement::Label(_) => None,
        })
    }

    /// The registers that an instruction writes, and those that it reads, its guard among them.
    pub fn registers(&self, instruction: &Instruction<'_>, facts: Facts) -> (Registers, Registers) {
        let (mut written, mut read) = (Registers::new(), Registers::new());
        read.extend(instruction.guard.map(|guard| guard.register));
        for (index, operand) in instruction.operands.of(&self.body.operands).iter().enumerate() {
            let list = if index == 0 && facts.writes { &mut written } else { &mut read };
            self.body.registers_in(operand, &mut |register| list.push(register));
        }
        (written, read)
    }

    /// Every register that some instruction reads.
    pub fn read_registers(&self) -> FxHashSet<Register> {
        let all = self.instructions_in(0..self.facts.len());
        all.flat_map(|(_, instruction, facts)| self.registers(instruction, facts).1).collect()
    }

    /// The registers among some parameters or results.
    pub fn formal_registers(&self, formals: &[Formal]) -> impl Iterator<Item = u32> {
        formals.iter().flat_map(|formal| match *formal {
            Formal::Registers(first, count) => first.id..first.id + u32::from(count),
            Formal::Variable(_) => 0..0,
        })
    }

    /// nvcc makes a generic address for every stack frame. One that is never read must not make other accesses flat.
    fn drop_unused_windows(&mut self) {
        if !self.facts.iter().any(|facts| facts.effects.has(Effect::GenericWindow)) {
            return;
        }
        let all = || self.instructions_in(0..self.facts.len());
        let mut read = self.read_registers();
        read.extend(
            self.body
                .results
                .iter()
                .filter_map(|&result| if let Formal::Registers(first, _) = result { Some(first) } else { None }),
        );
        let is_unused = |&(_, instruction, facts): &(usize, &Instruction<'_>, Facts)| {
            self.registers(instruction, facts).0.iter().all(|written| !read.contains(written))
        };
        let unused: Vec<usize> = all()
            .filter(|(.., facts)| facts.effects.has(Effect::GenericWindow))
            .filter(is_unused)
            .map(|(index, ..)| index)
            .collect();
        unused.into_iter().for_each(|index| self.facts[index].effects = Effects::default());
    }

    /// Whether a caller whose lanes take turns must hold its code, so that they go on doing so inside.
    pub fn must_share_turns(&self) -> bool {
        let has = |effect| self.effects.has(effect);
        self.effects.has_meeting() || has(Effect::TakesTurns) || has(Effect::WarpAligned)
    }
}

pub struct Program<'a> {
    pub contents: &'a Contents,
    /// The kernel comes first.
    pub functions: Vec<Function<'a>>,
    pub footprint: Footprint,
    /// The size of the kernel's parameters.
    pub parameter_bytes: u32,
    indices: FxHashMap<SymbolId, usize>,
}

impl<'a> Program<'a> {
    /// Runs all the passes.
    pub fn analyse(text: &'a str, contents: &'a Contents, kernel: SymbolId) -> Result<Self> {
        let mut program = Self::parse(text, contents, kernel)?;
        program.spread_effects();
        program.find_recursion();
        program.find_turn_taking();
        program.spread_effects();
        program.measure().map_err(|error| error.within(program.kernel().header.name))?;
        Ok(program)
    }

    fn parse(text: &'a str, contents: &'a Contents, kernel: SymbolId) -> Result<Self> {
        let (functions, footprint, parameter_bytes) = Default::default();
        let mut program =
            Self { contents, functions, footprint, parameter_bytes, indices: FxHashMap::from_iter([(kernel, 0)]) };
        let mut queue = vec![kernel];
        while let Some(&id) = queue.get(program.functions.len()) {
            let mut function = program.parse_function(text, id)?;
            let called: Vec<_> =
                function.facts.iter().flat_map(|facts| program.targets(&function, facts.flow)).collect();
            for callee in called.into_iter().filter(|&callee| contents.symbols[callee].defined) {
                function.callees.push(*program.indices.entry(callee).or_insert_with(|| {
                    queue.push(callee);
                    queue.len() - 1
                }));
            }
            function.callees.sort_unstable();
            function.callees.dedup();
            program.functions.push(function);
        }
        Ok(program)
    }

    fn parse_function(&self, text: &'a str, id: SymbolId) -> Result<Function<'a>> {
        let symbols = &self.contents.symbols;
        let mut parser = Parser::new(text, symbols[id].span.start);
        let header = parser.header(symbols)?;
        parser.function_body(&header, symbols)?;
        let signature = Signature::of(&header.results, &header.parameters);
        let (facts, callees, effects, reaches_recursion, yield_points) = Default::default();
        let mut function = Function {
            id,
            header,
            signature,
            body: parser.body,
            facts,
            callees,
            effects,
            reaches_recursion,
            yield_points,
            writers: OnceCell::new(),
        };
        let context = self.context(&function);
        // An instruction that is not supported has no facts. Lowering reports it.
        let facts = function.body.statements.iter().map(|statement| match statement {
            Statement::Instruction(instruction) => context.decode(instruction, None).unwrap_or_default(),
            Statement::Label(_) => Facts::default(),
        });
        function.facts = facts.collect();
        function.drop_unused_windows();
        function.effects = function.facts.iter().fold(Effects::default(), |all, facts| all.union(facts.effects));
        if function.effects.has(Effect::PassesSubnormals) && subnormals::sums_may_be_subnormal(&function) {
            function.effects.add(Effect::KeepsSubnormals);
        }
        Ok(function)
    }

    fn callers(&self) -> Vec<Vec<usize>> {
        let mut callers = vec![Vec::new(); self.functions.len()];
        for (caller, function) in self.functions.iter().enumerate() {
            function.callees.iter().for_each(|&callee| callers[callee].push(caller));
        }
        callers
    }

    /// Gives each function the effects of its callees.
    fn spread_effects(&mut self) {
        let callers = self.callers();
        let mut pending: Vec<usize> = (0..self.functions.len()).collect();
        while let Some(callee) = pending.pop() {
            for &caller in &callers[callee] {
                let effects = self.functions[caller].effects.union(self.functions[callee].effects);
                if std::mem::replace(&mut self.functions[caller].effects, effects) != effects {
                    pending.push(caller);
                }
            }
        }
    }

    /// Strikes off the functions whose callees are all struck off. Those that remain reach a cycle.
    fn find_recursion(&mut self) {
        let callers = self.callers();
        let mut callees_left: Vec<usize> = self.functions.iter().map(|function| function.callees.len()).collect();
        let mut pending: Vec<usize> = (0..callers.len()).filter(|&index| callees_left[index] == 0).collect();
        while let Some(callee) = pending.pop() {
            for &caller in &callers[callee] {
                callees_left[caller] -= 1;
                pending.extend((callees_left[caller] == 0).then_some(caller));
            }
        }
        self.functions.iter_mut().zip(callees_left).for_each(|(function, left)| function.reaches_recursion = left > 0);
    }

    fn find_turn_taking(&mut self) {
        for index in 0..self.functions.len() {
            let function = &self.functions[index];
            let mut yield_points = lockstep::yield_points(self, function);
            yield_points.sort_unstable();
            if !yield_points.is_empty()
                || function.effects.has(Effect::Waits)
                || meetings::has_split_meeting(self, function)
            {
                self.functions[index].effects.add(Effect::TakesTurns);
            }
            self.functions[index].yield_points = yield_points;
        }
    }

    fn measure(&mut self) -> Result<()> {
        self.footprint = Footprint::of(&self.contents.symbols, &self.functions);
        let header = &self.functions[0].header;
        self.parameter_bytes = parameter_layout(header)?.last().map_or(0, |last| last.offset + last.size);
        let Footprint { static_shared_bytes, local_bytes, .. } = self.footprint;
        for (space, bytes, limit) in [
            (".shared", static_shared_bytes, limits::STATIC_SHARED_BYTES),
            (".local", local_bytes, limits::LOCAL_BYTES),
        ] {
            if bytes > limit {
                return Err(Error::invalid(
                    header.at,
                    format_args!("{space} variables take {bytes} bytes, more than the limit of {limit}"),
                ));
            }
        }
        Ok(())
    }

    /// Names the kernel in an error, and the function too if that is another.
    pub fn blame(&self, error: Error, function: &Function<'_>) -> Error {
        let error = if function.header.is_kernel {
            error
        } else {
            error.with_note(format_args!("in the function `{}`", function.header.name))
        };
        error.within(self.kernel().header.name)
    }

    /// Whether a device function may end its thread, other than with a fault.
    pub fn exits_in_a_call(&self) -> bool {
        let is_exit = |facts: &Facts| facts.effects.has(Effect::Exits) && !facts.effects.has(Effect::Faults);
        self.functions[1..].iter().any(|function| function.facts.iter().any(is_exit))
    }

    pub fn kernel(&self) -> &Function<'a> {
        &self.functions[0]
    }

    /// The function with this symbol, unless the module only declares it.
    pub fn function(&self, id: SymbolId) -> Option<&Function<'a>> {
        self.indices.get(&id).map(|&index| &self.functions[index])
    }

    pub fn context<'f>(&self, function: &'f Function<'a>) -> Context<'f> {
        let Contents { symbols, preamble, .. } = self.contents;
        Context {
            symbols,
            body: &function.body,
            in_kernel: function.header.is_kernel,
            sm: symbols[function.id].function().map_or(preamble.sm, |symbol| symbol.sm),
            version: preamble.version,
        }
    }

    /// The functions that an instruction of `caller` may call.
    pub fn targets(&self, caller: &Function<'_>, flow: Flow) -> Vec<SymbolId> {
        let named = match &flow {
            Flow::Call(id) => std::slice::from_ref(id),
            &Flow::CallIndirect(table) => match &caller.body.tables[table as usize] {
                Table::CallTargets(targets) => targets,
                Table::Prototype(signature) => self.contents.indirect_targets.get(signature).map_or(&[][..], |ids| ids),
                Table::BranchTargets(_) => &[],
            },
            _ => &[],
        };
        named.iter().map(|&id| self.contents.symbols.resolve_alias(id)).collect()
    }

    /// The effects of an instruction of `caller`, with those of the functions that it may call.
    pub fn effects(&self, caller: &Function<'_>, facts: Facts) -> Effects {
        let callees = self.targets(caller, facts.flow).into_iter().filter_map(|id| self.function(id));
        callees.fold(facts.effects, |all, callee| all.union(callee.effects))
    }
}
