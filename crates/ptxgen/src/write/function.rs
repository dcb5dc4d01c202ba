//! The body of one function.

use rustc_hash::FxHashMap;

use super::call::RESULT;
use super::code::{Code, Lanes, Space};
use super::data::space_of;
use super::flow::{Graph, ordered};
use super::{LOCATION, Unit, identifier, spaces};
use crate::read::Module;
use crate::syntax::{Function, Linkage, Operation, Symbol, Value};
use crate::{Error, Result};

pub struct Writer<'u, 'a> {
    pub unit: &'u Unit<'u, 'a>,
    pub module: &'u Module<'a>,
    pub function: &'u Function<'a>,
    pub is_library: bool,
    pub code: Code,
    /// The declarations of `.local` variables.
    pub locals: String,
    pub values: FxHashMap<&'a str, Lanes>,
    pub spaces: FxHashMap<&'a str, Space>,
    pub is_in_entry: bool,
    names: u32,
    /// The last location that was met, and the last place that one had.
    location: Option<u32>,
    place: Option<(String, u32)>,
}

/// The text between a function's braces.
pub fn body<'u, 'a>(
    unit: &'u Unit<'u, 'a>,
    module: &'u Module<'a>,
    function: &'u Function<'a>,
    is_library: bool,
) -> Result<String, Error> {
    let mut writer = Writer {
        unit,
        module,
        function,
        is_library,
        code: Code::default(),
        locals: String::new(),
        values: FxHashMap::default(),
        spaces: FxHashMap::default(),
        is_in_entry: true,
        names: 0,
        location: None,
        place: None,
    };
    writer.locate(function.location);
    match writer.blocks() {
        Ok(()) => Ok(writer.code.declarations() + &writer.locals + &writer.code.text),
        Err(cause) => Err(Error { place: writer.place, cause }),
    }
}

impl<'a> Writer<'_, 'a> {
    pub fn fresh_name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("$_{stem}{}", self.names)
    }

    /// Has a symbol of this module written. Gives its name in PTX, and whether it is a kernel.
    pub fn reach(&mut self, name: &'a str) -> Result<(String, bool)> {
        self.unit.reach(self.is_library, name, &self.place)?;
        let is_kernel = matches!(self.module.symbol(name), Some(Symbol::Function(function)) if function.is_kernel);
        Ok((identifier(name), is_kernel))
    }

    fn locate(&mut self, location: Option<u32>) {
        let Some(node) = location.filter(|_| location != self.location) else { return };
        self.location = location;
        if let Some((file, line)) = self.module.places(node).next().filter(|new| Some(new) != self.place.as_ref()) {
            self.code.text += &format!("{LOCATION}{} {line} 0\n", self.unit.file_number(&file));
            self.place = Some((file, line));
        }
    }

    fn blocks(&mut self) -> Result<()> {
        let (function, module) = (self.function, self.module);
        debug_assert_ne!(function.linkage, Linkage::Undefined);
        let (blocks, mut numbered) = (module.blocks(function.body)?, 0);
        let blocks = ordered(&blocks);
        for (index, parameter) in function.parameters.iter().enumerate() {
            let Value::Local(name) = parameter.value else { return Err("a parameter has no name".into()) };
            numbered += usize::from(name.parse::<usize>().is_ok());
            let is_struct = function.is_kernel && parameter.passing.by_value.is_some();
            let lanes = self.receive(index, parameter, is_struct && spaces::is_only_read(&blocks, name))?;
            self.spaces.insert(name, lanes.first().map_or(Space::Generic, |lane| lane.space));
            self.values.insert(name, lanes);
        }
        spaces::infer(&blocks, &mut self.spaces, &|name| space_of(module, name));
        let graph = Graph::new(blocks, &numbered.to_string());
        for (index, block) in graph.blocks.iter().enumerate() {
            self.is_in_entry = index == 0;
            self.code.text += &format!("$_block{index}:\n");
            block.operations.iter().try_for_each(|operation| self.statement(&graph, index, operation))?;
        }
        Ok(())
    }

    fn statement(&mut self, graph: &Graph<'_, 'a>, block: usize, operation: &Operation<'a>) -> Result<()> {
        self.locate(operation.location);
        match operation.opcode {
            "br" | "switch" => self.branch(graph, block, operation)?,
            "ret" | "unreachable" => {
                for mut result in self.arguments(&operation.operands)? {
                    result.passing = self.function.result_passing;
                    self.send(RESULT, &result)?;
                }
                self.code.line("ret");
            }
            _ => {
                let lanes = self.operation(operation)?;
                self.values.extend(operation.result.map(|name| (name, lanes)));
            }
        }
        Ok(())
    }
}
