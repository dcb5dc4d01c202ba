//! Writes a module: what is public, and all that it reaches in the program and the library.

mod assembly;
mod bits;
mod call;
mod code;
mod data;
mod float;
mod flow;
mod function;
mod integer;
mod intrinsic;
mod matrix;
mod memory;
mod operation;
mod spaces;

use std::cell::{OnceCell, RefCell};
use std::collections::VecDeque;
use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::read::{Module, unescaped};
use crate::syntax::{Function, Linkage, Operand, Symbol, Value, Variable};
use crate::{Error, LIBRARY_PREFIX, NAME_PREFIX, Options, Ptx, Result};
use code::Space;
use data::{Image, space_of};
use function::Writer;

pub const LOCATION: &str = "\t.loc ";
/// The driver defines these.
const PROVIDED: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];
/// What our headers' `annotate` attributes say.
const MANAGED: &str = "cuhip managed";
const MAX_REGISTERS: &str = "cuhip maxnreg";

/// A symbol's index, and whether it is the library's.
type Id = (bool, usize);

/// What the functions of one translation share.
pub struct Unit<'u, 'a> {
    options: &'u Options,
    program: Module<'a>,
    library: OnceCell<Module<'a>>,
    library_text: &'u dyn Fn() -> Result<&'a str>,
    progress: RefCell<Progress>,
}

#[derive(Default)]
struct Progress {
    reached: FxHashSet<Id>,
    pending: VecDeque<Id>,
    files: FxHashMap<String, usize>,
    undefined: Vec<Error>,
}

/// The name in PTX, which has fewer characters for names than LLVM.
fn identifier(name: &str) -> String {
    let mut identifier = String::new();
    for (at, byte) in unescaped(name).into_iter().enumerate() {
        let is_plain = byte.is_ascii_alphabetic() || b"_$".contains(&byte) || byte.is_ascii_digit() && at > 0;
        let _ = if is_plain { identifier.write_char(byte.into()) } else { write!(identifier, "${byte:02x}") };
    }
    identifier
}

fn directive(linkage: Linkage, is_library: bool) -> &'static str {
    match linkage {
        Linkage::Undefined => ".extern ",
        Linkage::Public if !is_library => ".visible ",
        Linkage::Weak if !is_library => ".weak ",
        _ => "",
    }
}

impl<'a> Unit<'_, 'a> {
    fn module(&self, is_library: bool) -> &Module<'a> {
        self.library.get().filter(|_| is_library).unwrap_or(&self.program)
    }

    /// Whether the symbol is new.
    fn enqueue(&self, id: Id) -> bool {
        let mut progress = self.progress.borrow_mut();
        let is_new = progress.reached.insert(id);
        progress.pending.extend(is_new.then_some(id));
        is_new
    }

    /// Whether the library defines the function.
    fn reach_library(&self, name: &str) -> Result<bool> {
        if self.library.get().is_none() {
            let _ = self.library.set(Module::read((self.library_text)()?)?);
        }
        Ok(self.module(true).indices.get(name).map(|&index| self.enqueue((true, index))).is_some())
    }

    fn reach(&self, is_library: bool, name: &str, place: &Option<(String, u32)>) -> Result<()> {
        let module = self.module(is_library);
        let &index = module.indices.get(name).ok_or_else(|| format!("`{name}` is not declared"))?;
        let is_missing = match &module.symbols[index] {
            Symbol::Function(function) => function.linkage == Linkage::Undefined && !PROVIDED.contains(&name),
            Symbol::Variable(variable) => variable.initial.is_none() && space_of(module, name) != Space::Shared,
            Symbol::Alias(_) => false,
        };
        if is_missing && name.starts_with(LIBRARY_PREFIX) && self.reach_library(name)? {
            return Ok(());
        }
        if self.enqueue((is_library, index)) && is_missing {
            let error = Error { place: place.clone(), cause: format!("`{name}` is used, but is not defined") };
            self.progress.borrow_mut().undefined.push(error);
        }
        Ok(())
    }

    fn file_number(&self, name: &str) -> usize {
        let files = &mut self.progress.borrow_mut().files;
        let next = files.len() + 1;
        *files.entry(name.into()).or_insert(next)
    }

    /// The `annotate` attributes, by symbol and text, each with its first argument.
    fn annotations(&self) -> FxHashMap<(&'a str, String), Option<u128>> {
        let program = &self.program;
        let pointee = |operand| program.initial_value(program.address(operand).ok()?.0?);
        let annotation = |entry| {
            let [subject, text, _, _, arguments] = parts(Some(entry)) else { return None };
            let Value::Bytes(text) = &pointee(text)?.value else { return None };
            let text = String::from_utf8_lossy(text).trim_end_matches('\0').to_owned();
            let first = parts(pointee(arguments)).first();
            let number = first.and_then(|first| if let Value::Bits(bits) = first.value { Some(bits) } else { None });
            Some(((program.address(subject).ok()?.0?, text), number))
        };
        parts(program.initial_value("llvm.global.annotations")).iter().filter_map(annotation).collect()
    }
}

fn parts<'o, 'a>(operand: Option<&'o Operand<'a>>) -> &'o [Operand<'a>] {
    if let Some(Operand { value: Value::Parts(parts), .. }) = operand { parts } else { &[] }
}

struct Declared<'a> {
    name: &'a str,
    linkage: &'static str,
    head: String,
    initial: String,
    /// The symbols whose addresses it holds.
    held: Vec<&'a str>,
}

/// The parts of the text. PTX wants everything declared before it is used.
#[derive(Default)]
struct Sections<'a> {
    prototypes: String,
    variables: Vec<Declared<'a>>,
    bodies: String,
}

impl<'a> Sections<'a> {
    fn add_function(
        &mut self,
        unit: &Unit<'_, 'a>,
        is_library: bool,
        function: &Function<'a>,
        limit: Option<u128>,
    ) -> Result<(), Error> {
        let head = format!("{}{}", directive(function.linkage, is_library), call::signature(function));
        if !function.is_kernel || function.linkage == Linkage::Undefined {
            let _ = writeln!(self.prototypes, "{head};");
        }
        if function.linkage != Linkage::Undefined {
            let mut bounds: String = function.bounds.iter().map(|(name, value)| format!(".{name} {value}\n")).collect();
            bounds.extend(limit.map(|limit| format!(".maxnreg {limit}\n")));
            let body = function::body(unit, unit.module(is_library), function, is_library)?;
            let _ = write!(self.bodies, "\n{head}\n{}{{\n{body}}}\n", if function.is_kernel { &bounds } else { "" });
        }
        Ok(())
    }

    fn add_variable(
        &mut self,
        unit: &Unit<'_, 'a>,
        is_library: bool,
        variable: &Variable<'a>,
        is_managed: bool,
    ) -> Result<()> {
        let module = unit.module(is_library);
        let image = Image::of(module, variable).map_err(|cause| format!("in `{}`: {cause}", variable.name))?;
        let held: Vec<_> = image.addresses.values().map(|&(name, _)| name).collect();
        held.iter().try_for_each(|name| unit.reach(is_library, name, &None))?;
        let is_own = space_of(module, variable.name) == Space::Shared && variable.linkage != Linkage::Undefined;
        let (name, linkage) = (variable.name, directive(variable.linkage, is_library || is_own));
        let (head, initial) = (data::declaration(module, variable, is_managed), image.initialiser(module));
        self.variables.push(Declared { name, linkage, head, initial, held });
        Ok(())
    }

    /// A variable that an earlier one points at is declared twice.
    fn variables(&self) -> String {
        let mut later: FxHashMap<_, _> =
            self.variables.iter().map(|variable| (variable.name, &variable.head)).collect();
        let mut text = String::new();
        for Declared { name, linkage, head, initial, held } in &self.variables {
            text.extend(held.iter().filter_map(|name| later.remove(name)).map(|head| format!(".extern {head};\n")));
            later.remove(name);
            let _ = writeln!(text, "{linkage}{head}{initial};");
        }
        text
    }
}

pub fn module<'a>(
    program: &'a str,
    library_text: &dyn Fn() -> Result<&'a str>,
    options: &Options,
) -> Result<Ptx, Error> {
    let program = Module::read(program)?;
    let unit = Unit { options, program, library: OnceCell::new(), library_text, progress: RefCell::default() };
    let (program, annotations, mut named) = (&unit.program, unit.annotations(), Vec::new());
    if !parts(program.initial_value("llvm.global_ctors")).is_empty() {
        return Err("a variable on the device cannot be initialised by running code".to_owned().into());
    }
    for (index, symbol) in program.symbols.iter().enumerate() {
        match symbol {
            Symbol::Variable(Variable { name, initial: Some(initial), .. })
                if let Some(key) = name.strip_prefix(NAME_PREFIX) =>
            {
                if let Ok((Some(target), 0)) = program.address(initial) {
                    unit.reach(false, target, &None)?;
                    named.push((key.into(), identifier(target)));
                }
            }
            Symbol::Variable(variable) if variable.is_set_outside => _ = unit.enqueue((false, index)),
            Symbol::Function(Function { linkage: Linkage::Undefined, .. }) => {}
            Symbol::Function(function) if function.is_kernel || function.linkage == Linkage::Public => {
                unit.enqueue((false, index));
            }
            _ => {}
        }
    }
    let mut sections = Sections::default();
    let next = || unit.progress.borrow_mut().pending.pop_front();
    while let Some((is_library, index)) = next() {
        match &unit.module(is_library).symbols[index] {
            Symbol::Function(function) => {
                let limit = annotations.get(&(function.name, MAX_REGISTERS.into())).copied().flatten();
                sections.add_function(&unit, is_library, function, limit)?;
            }
            Symbol::Variable(variable) => {
                let is_managed = annotations.contains_key(&(variable.name, MANAGED.into()));
                sections.add_variable(&unit, is_library, variable, is_managed)?;
            }
            Symbol::Alias(_) => {}
        }
    }
    let Progress { files, undefined, .. } = unit.progress.take();
    let mut files: Vec<_> = files.into_iter().map(|(name, number)| (number, name)).collect();
    files.sort_unstable();
    let mut text =
        format!("// Made by cuhip from CUDA C.\n.version 9.0\n.target {}\n.address_size 64\n\n", options.target);
    for (number, name) in files {
        let name = name.replace('\\', "\\\\").replace('"', "\\\"").replace(char::is_control, " ");
        let _ = writeln!(text, ".file {number} \"{name}\"");
    }
    text.extend([&sections.prototypes, &sections.variables(), &program.assembly, &sections.bodies].map(String::as_str));
    Ok(Ptx { text, named, undefined })
}
