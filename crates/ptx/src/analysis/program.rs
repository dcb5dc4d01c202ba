//! Parses a kernel and every function that it can call, and notes what each instruction does.

use rustc_hash::FxHashMap;

use crate::decode::{Context, Effects, Facts, Flow};
use crate::diagnostic::Result;
use crate::load::Contents;
use crate::parse::Parser;
use crate::syntax::{Body, Header, Instruction, Statement, SymbolId, Table};

pub struct Function<'a> {
    pub id: SymbolId,
    pub header: Header<'a>,
    pub body: Body<'a>,
    /// One for each statement of the body.
    pub facts: Vec<Facts>,
    /// The functions that it may call, as indices into [`Program::functions`].
    pub callees: Vec<usize>,
    /// The effects of its instructions and of everything that it may call.
    pub effects: Effects,
}

impl<'a> Function<'a> {
    /// The instructions, with the statement index and the facts of each.
    pub fn instructions(&self) -> impl Iterator<Item = (usize, &Instruction<'a>, Facts)> {
        self.body.statements.iter().zip(&self.facts).enumerate().filter_map(|(index, pair)| match pair {
            (Statement::Instruction(instruction), &facts) => Some((index, instruction, facts)),
            (Statement::Label(_), _) => None,
        })
    }
}

pub struct Program<'a> {
    pub contents: &'a Contents,
    /// The kernel comes first.
    pub functions: Vec<Function<'a>>,
    indices: FxHashMap<SymbolId, usize>,
}

impl<'a> Program<'a> {
    pub fn parse(text: &'a str, contents: &'a Contents, kernel: SymbolId) -> Result<Self> {
        let mut program = Self { contents, functions: Vec::new(), indices: FxHashMap::from_iter([(kernel, 0)]) };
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
        program.spread_effects();
        Ok(program)
    }

    fn parse_function(&self, text: &'a str, id: SymbolId) -> Result<Function<'a>> {
        let symbols = &self.contents.symbols;
        let mut parser = Parser::new(text, symbols[id].span.start);
        let header = parser.header(symbols)?;
        parser.function_body(&header, symbols)?;
        let (facts, callees, effects) = Default::default();
        let mut function = Function { id, header, body: parser.body, facts, callees, effects };
        let context = self.context(&function);
        // An instruction that is not supported has no facts. Lowering reports it.
        let facts = function.body.statements.iter().map(|statement| match statement {
            Statement::Instruction(instruction) => context.decode(instruction, None).unwrap_or_default(),
            Statement::Label(_) => Facts::default(),
        });
        function.facts = facts.collect();
        function.effects = function.facts.iter().fold(Effects::default(), |all, facts| all.union(facts.effects));
        Ok(function)
    }

    /// Gives each function the effects of its callees.
    fn spread_effects(&mut self) {
        let mut callers = vec![Vec::new(); self.functions.len()];
        for (caller, function) in self.functions.iter().enumerate() {
            function.callees.iter().for_each(|&callee| callers[callee].push(caller));
        }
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

    pub fn kernel(&self) -> &Function<'a> {
        &self.functions[0]
    }

    /// The function with this symbol, unless the module only declares it.
    pub fn function(&self, id: SymbolId) -> Option<&Function<'a>> {
        self.indices.get(&id).map(|&index| &self.functions[index])
    }

    pub fn context<'f>(&self, function: &'f Function<'a>) -> Context<'f> {
        let Contents { symbols, preamble, .. } = self.contents;
        Context { symbols, body: &function.body, in_kernel: function.header.is_kernel, sm: preamble.sm }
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
