//! Reads a whole module once: checks every function, and keeps the symbols, the kernels and the variables.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::decode::Context;
use crate::diagnostic::{Error, Kind, Result};
use crate::layouts::Image;
use crate::parse::{Item, Parser, Preamble};
use crate::symbols::{Entity, Function, Symbol, Symbols};
use crate::syntax::{
    Body, Declaration, Header, Linkage, Name, OperandKind, Reference, Signature, Space, Statement, SymbolId, Table,
};
use crate::{Kernel, Parameter, Relocation, Variable, key, limits};

/// Everything that is kept of a module, apart from its text.
#[derive(Debug, Serialize, Deserialize)]
pub struct Contents {
    pub preamble: Preamble,
    pub symbols: Symbols,
    pub kernels: Vec<Kernel>,
    pub variables: Vec<Variable>,
    pub variable_indices: FxHashMap<Box<str>, usize>,
    /// For each module-level variable, the text from its state space to its type.
    pub prefixes: FxHashMap<SymbolId, Range<u32>>,
    /// The functions whose address is taken, by signature.
    pub indirect_targets: FxHashMap<Signature, Vec<SymbolId>>,
    /// The functions that are used but not defined, with the first use of each.
    pub undefined: Vec<(SymbolId, u32)>,
}

/// The name by which the driver knows a `.global` or `.const` variable that is declared inside a function.
pub fn static_name(function: &str, index: u32) -> Box<str> {
    format!("{function}.{index}").into()
}

/// The offset and size of each parameter of a kernel.
pub fn parameter_layout(header: &Header<'_>) -> Result<Box<[Parameter]>> {
    let mut end = 0_u64;
    let place = |declaration: &Declaration<'_>| {
        let layout = declaration.layout;
        let offset = end.next_multiple_of(layout.align.into());
        end = offset + layout.size;
        if layout.space != Space::Param || layout.size == 0 || declaration.count.is_some() {
            return Err(Error::invalid(declaration.at, "a kernel's parameter must be a .param of known size"));
        }
        if end > limits::PARAMETER_BYTES {
            let cause = format_args!("the parameters are larger than the limit of {} bytes", limits::PARAMETER_BYTES);
            return Err(Error::invalid(declaration.at, cause));
        }
        Ok(Parameter { offset: offset as u32, size: layout.size as u32 })
    };
    header.parameters.iter().map(place).collect()
}

pub fn load(text: &str) -> Result<Contents> {
    let mut parser = Parser::new(text, 0);
    let preamble = parser.preamble()?;
    let symbols = Symbols::new(preamble.version);
    let (kernels, variables, variable_indices, prefixes, indirect_targets, undefined) = Default::default();
    let contents =
        Contents { preamble, symbols, kernels, variables, variable_indices, prefixes, indirect_targets, undefined };
    let (references, address_taken, first_uses) = Default::default();
    let mut loader = Loader { contents, sm: preamble.sm, references, address_taken, first_uses };
    while let Some(item) = parser.item(&loader.contents.symbols)? {
        match item {
            Item::Function { linkage, start, header, has_body } => {
                let function = loader.function(&mut parser, linkage, start, &header, has_body);
                function.map_err(|error| error.within(header.name))?;
            }
            Item::Variables { linkage, prefix, declarations } => {
                for (declaration, span) in declarations {
                    loader.module_variables(linkage, declaration, &prefix, &span)?;
                }
            }
            Item::Alias { at, alias, target } => loader.alias(at, alias, target)?,
            Item::Registers(span) => loader.registers(span)?,
            Item::Target(sm) => loader.sm = sm,
        }
    }
    loader.finish(text)
}

/// An address in an initial value, which is resolved once the whole module is known.
struct PendingReference {
    variable: usize,
    reference: Reference,
    /// The target's name, if it is a variable.
    target: Option<Box<str>>,
}

struct Loader {
    contents: Contents,
    /// The number in the last `.target` so far.
    sm: u32,
    references: Vec<PendingReference>,
    address_taken: Vec<SymbolId>,
    /// Where each function was first used, if it had no body by then.
    first_uses: FxHashMap<SymbolId, u32>,
}

impl Loader {
    fn function<'a>(
        &mut self,
        parser: &mut Parser<'a>,
        linkage: Linkage,
        start: u32,
        header: &Header<'a>,
        has_body: bool,
    ) -> Result<()> {
        let is_kernel = header.is_kernel;
        let signature =
            if is_kernel { Signature::default() } else { Signature::of(&header.results, &header.parameters) };
        let entity = Entity::Function(Function { is_kernel, sm: self.sm, signature, ..Function::default() });
        let (name, span) = (header.name.into(), start..parser.consumed());
        let symbol = Symbol { name, at: header.at, linkage, span, defined: has_body, entity, initial_uses: [].into() };
        let id = self.contents.symbols.declare(symbol)?;
        if !has_body {
            return Ok(());
        }
        if is_kernel {
            let parameters = parameter_layout(header)?;
            self.contents.kernels.push(Kernel {
                name: header.name.into(),
                parameters,
                bounds: header.bounds,
                symbol: id.0,
            });
        }
        parser.function_body(header, &self.contents.symbols)?;
        let body = &parser.body;
        self.check(body, is_kernel)?;
        self.note_functions_named(body);
        for (index, declaration) in (0..).zip(&body.variables) {
            if matches!(declaration.layout.space, Space::Global | Space::Const) {
                self.variable(static_name(header.name, index), declaration.clone(), header.name);
            }
        }

        let symbol = &mut self.contents.symbols[id];
        symbol.span.end = parser.consumed();
        if let Some(function) = symbol.function_mut() {
            let mut seen = FxHashSet::default();
            function.uses = body.uses.iter().copied().filter(|&used| seen.insert(used)).collect();
            let prototype =
                |table: &Table| if let Table::Prototype(signature) = table { Some(signature.clone()) } else { None };
            function.indirect_calls = body.tables.iter().filter_map(prototype).collect();
            function.shared_bytes = shared_bytes(body);
        }
        Ok(())
    }

    /// Decodes every instruction. What is only unsupported is reported when a kernel that reaches it is compiled.
    fn check(&self, body: &Body<'_>, in_kernel: bool) -> Result<()> {
        let (sm, version) = (self.sm, self.contents.preamble.version);
        let context = Context { symbols: &self.contents.symbols, body, in_kernel, sm, version };
        for statement in &body.statements {
            if let Statement::Instruction(instruction) = statement
                && let Err(error) = context.decode(instruction, None)
                && error.kind() == Kind::Invalid
            {
                return Err(error);
            }
        }
        Ok(())
    }

    fn note_functions_named(&mut self, body: &Body<'_>) {
        if body.uses.iter().all(|&id| self.contents.symbols[id].function().is_none()) {
            return;
        }
        for statement in &body.statements {
            let Statement::Instruction(instruction) = statement else { continue };
            for operand in instruction.operands.of(&body.operands) {
                if let OperandKind::Name(Name::Module(id), _) = operand.kind {
                    self.note_function(id, operand.at, instruction.opcode != "call");
                }
            }
        }
        for table in &body.tables {
            if let Table::CallTargets(targets) = table {
                targets.iter().for_each(|&id| self.note_function(id, self.contents.symbols[id].at, true));
            }
        }
    }

    fn note_function(&mut self, id: SymbolId, at: u32, takes_address: bool) {
        let symbol = &self.contents.symbols[id];
        if symbol.function().is_some() {
            self.address_taken.extend(takes_address.then_some(id));
            if !symbol.defined {
                self.first_uses.entry(id).or_insert(at);
            }
        }
    }

    /// Declares a variable, or each of those that `name<N>` stands for.
    fn module_variables(
        &mut self,
        linkage: Linkage,
        declaration: Declaration<'_>,
        prefix: &Range<u32>,
        span: &Range<u32>,
    ) -> Result<()> {
        let Some(count) = declaration.count else {
            return self.module_variable(linkage, declaration, prefix.clone(), span.clone());
        };
        if count > limits::NUMBERED_VARIABLES || declaration.initializer.is_some() {
            return Err(Error::invalid(declaration.at, "these variables are too many, or have an initial value"));
        }
        (0..count).try_for_each(|number| {
            let name = &format!("{}{number}", declaration.name);
            self.module_variable(linkage, Declaration { name, ..declaration.clone() }, prefix.clone(), span.clone())
        })
    }

    fn module_variable(
        &mut self,
        linkage: Linkage,
        declaration: Declaration<'_>,
        prefix: Range<u32>,
        span: Range<u32>,
    ) -> Result<()> {
        let Declaration { name, at, layout, .. } = declaration;
        let defined = linkage != Linkage::Extern;
        if defined && layout.size == 0 && declaration.initializer.is_none() && layout.space != Space::Shared {
            return Err(Error::invalid(at, format_args!("`{name}` has no size")));
        }
        if !defined && declaration.initializer.is_some() {
            return Err(Error::invalid(at, "an .extern variable cannot have an initial value"));
        }
        let targets = declaration.initializer.iter().flat_map(|value| &value.references).map(|found| found.target);
        let initial_uses =
            targets.filter_map(|name| if let Name::Module(id) = name { Some(id) } else { None }).collect();
        let entity = Entity::Variable(layout);
        let symbol = Symbol { name: name.into(), at, linkage, span, defined, entity, initial_uses };
        let id = self.contents.symbols.declare(symbol)?;
        // An `.extern` variable that nothing defines is allocated like any other, as NVIDIA's driver does.
        if self.contents.symbols[id].at == at {
            self.contents.prefixes.insert(id, prefix);
            if matches!(layout.space, Space::Global | Space::Const) {
                self.variable(name.into(), declaration, "");
            }
        }
        Ok(())
    }

    /// Adds a variable for the driver to allocate, in place of any declaration of it.
    fn variable(&mut self, name: Box<str>, declaration: Declaration<'_>, function: &str) {
        let Declaration { at, layout, managed, initializer, .. } = declaration;
        let initializer = initializer.unwrap_or_default();
        let Contents { variables, variable_indices, .. } = &mut self.contents;
        let index = *variable_indices.entry(name.clone()).or_insert(variables.len());
        let (reference, constant) = (layout.opaque, layout.space == Space::Const);
        let size = if reference.is_some() { size_of::<Image>() as u64 } else { layout.size };
        let (align, initial, relocations) = (layout.align, initializer.bytes, Vec::new());
        let variable = Variable { name, size, align, constant, managed, initial, relocations, reference };
        match variables.get_mut(index) {
            Some(declared) => *declared = variable,
            None => variables.push(variable),
        }
        for reference in initializer.references {
            let target = match reference.target {
                Name::Local(index) => Some(static_name(function, index)),
                Name::Module(id) => {
                    self.note_function(id, at, true);
                    let symbol = &self.contents.symbols[id];
                    symbol.layout().map(|_| symbol.name.clone())
                }
            };
            self.references.push(PendingReference { variable: index, reference, target });
        }
    }

    fn registers(&mut self, span: Range<u32>) -> Result<()> {
        let (registers, limit) = (&mut self.contents.symbols.registers, limits::MODULE_REGISTER_BYTES);
        registers.push(span.clone());
        if registers.iter().map(Range::len).sum::<usize>() > limit {
            let cause = format_args!("declarations of a module's registers are longer than the limit of {limit} bytes");
            return Err(Error::invalid(span.start, cause));
        }
        Ok(())
    }

    fn alias(&mut self, at: u32, alias: SymbolId, target: SymbolId) -> Result<()> {
        let symbols = &mut self.contents.symbols;
        let is_alias = symbols.resolve_alias(target) != target || alias == target;
        if symbols[alias].defined || is_alias || !symbols[alias].agrees_with(&symbols[target]) {
            return Err(Error::invalid(
                at,
                "an alias must be a declaration with the signature of the function it names",
            ));
        }
        symbols[alias].defined = true;
        if let Some(function) = symbols[alias].function_mut() {
            function.alias_of = Some(target);
        }
        self.note_function(target, at, false);
        Ok(())
    }

    fn finish(mut self, text: &str) -> Result<Contents> {
        self.assign_function_addresses(text);
        let Self { mut contents, references, first_uses, .. } = self;
        let symbols = &contents.symbols;
        for PendingReference { variable, reference, target } in references {
            let (variable, Reference { offset, addend, bytes, .. }) =
                (&mut contents.variables[variable], reference.clone());
            match (target, reference.target) {
                (Some(name), _) => {
                    variable.relocations.push(Relocation {
                        offset,
                        variable: contents.variable_indices[&name],
                        addend,
                        bytes,
                    });
                }
                (None, Name::Module(id)) => {
                    let address = symbols.address_of(id);
                    Relocation { offset, variable: 0, addend, bytes }.apply(&mut variable.initial, address);
                }
                (None, Name::Local(_)) => {}
            }
        }
        let has_no_body = |&(id, _): &(SymbolId, u32)| !symbols[id].defined;
        contents.undefined = first_uses.into_iter().filter(has_no_body).collect();
        contents.undefined.sort_by_key(|&(_, at)| at);
        check_constant_size(symbols)?;
        Ok(contents)
    }

    fn assign_function_addresses(&mut self, text: &str) {
        let Contents { symbols, indirect_targets, .. } = &mut self.contents;
        for &id in &self.address_taken {
            let id = symbols.resolve_alias(id);
            if symbols[id].function().is_some_and(|function| function.address.is_none()) {
                let address = key::function_address(text, &symbols[id]);
                let Some(function) = symbols[id].function_mut() else { continue };
                function.address = Some(address);
                if !function.is_kernel {
                    indirect_targets.entry(function.signature.clone()).or_default().push(id);
                }
            }
        }
    }
}

fn shared_bytes(body: &Body<'_>) -> u64 {
    if body.variables.iter().all(|variable| variable.layout.space != Space::Shared) {
        return 0;
    }
    let names: FxHashSet<Name> = body.operands.iter().filter_map(|operand| operand.kind.name()).collect();
    let named = (0..).zip(&body.variables).filter(|&(index, _)| names.contains(&Name::Local(index)));
    let shared = named.map(|(_, variable)| variable.layout).filter(|layout| layout.space == Space::Shared);
    shared.fold(0, |total, layout| total.saturating_add(layout.size))
}

fn check_constant_size(symbols: &Symbols) -> Result<()> {
    let mut total = 0_u64;
    for (_, symbol) in symbols.iter() {
        total += symbol.layout().filter(|layout| layout.space == Space::Const).map_or(0, |layout| layout.size);
        if total > limits::CONSTANT_BYTES {
            let cause = format_args!(".const variables are larger than the limit of {} bytes", limits::CONSTANT_BYTES);
            return Err(Error::invalid(symbol.at, cause));
        }
    }
    Ok(())
}
