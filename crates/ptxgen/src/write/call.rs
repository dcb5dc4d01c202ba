//! Parameters, results and calls, as PTX's calling convention has them.

use smallvec::smallvec;

use super::code::{Lane, Lanes, Space};
use super::memory::{Contents, Place};
use super::{Writer, identifier};
use crate::syntax::{Function, Operand, Operation, Passing};
use crate::types::{Layout, Leaf, Type, aligned};
use crate::{LIBRARY_PREFIX, Result};

pub const RESULT: &str = "$_result";
const POINTER: Type = Type::Leaf(Leaf::Pointer);

/// A value on its way to a function.
pub struct Argument {
    pub ty: Type,
    pub passing: Passing,
    pub lanes: Lanes,
}

impl From<Lane> for Argument {
    fn from(lane: Lane) -> Self {
        Self { ty: Type::Leaf(lane.leaf), passing: Passing::default(), lanes: smallvec![lane] }
    }
}

/// A device function's narrow integers take a whole word.
fn promoted(ty: &Type) -> Type {
    match *ty {
        Type::Leaf(Leaf::Int(bits @ ..=64)) => Type::Leaf(Leaf::Int(super::integer::full_width(bits))),
        _ => ty.clone(),
    }
}

fn declaration(name: &str, ty: &Type, passing: Passing) -> String {
    let Layout { size, align } = passing.by_value.unwrap_or(ty.layout());
    match ty {
        Type::Leaf(leaf) if passing.by_value.is_none() && size <= 8 && leaf.bits() > 0 => {
            format!(".param .b{} {name}", 8 * size)
        }
        _ => format!(".param .align {align} .b8 {name}[{}]", size.max(1)),
    }
}

fn prototype(name: &str, result: &Type, parameters: impl Iterator<Item = String>) -> String {
    let result = match result {
        Type::Void => String::new(),
        _ => format!(
            "({}) ",
            declaration(if name == "_" { name } else { RESULT }, &promoted(result), Passing::default())
        ),
    };
    format!("{result}{name}({})", parameters.collect::<Vec<_>>().join(", "))
}

pub fn parameter_name(index: usize) -> String {
    format!("$_parameter{index}")
}

/// What follows the linkage in a declaration or definition. A variadic function gets a pointer to the other arguments.
pub fn signature(function: &Function<'_>) -> String {
    let named = function.parameters.iter().map(|Operand { ty, passing, .. }| (ty, *passing));
    let pointer = POINTER;
    let all = named.chain(function.is_variadic.then_some((&pointer, Passing::default())));
    let parameters = all.enumerate().map(|(index, (ty, passing))| {
        declaration(&parameter_name(index), &if function.is_kernel { ty.clone() } else { promoted(ty) }, passing)
    });
    let kind = if function.is_kernel { "entry" } else { "func" };
    format!(".{kind} {}", prototype(&identifier(function.name), &function.result, parameters))
}

impl<'a> Writer<'_, 'a> {
    /// The value of a parameter. `in_place` lets a kernel read its struct without a copy.
    pub fn receive(&mut self, index: usize, parameter: &Operand<'a>, in_place: bool) -> Result<Lanes> {
        let (name, is_kernel) = (parameter_name(index), self.function.is_kernel);
        let Some(layout) = parameter.passing.by_value else {
            let lanes =
                self.code.load(&Place::named(Space::Parameter, name, parameter.ty.layout().align), &parameter.ty)?;
            let space = if is_kernel && matches!(parameter.ty, Type::Leaf(_)) { Space::Global } else { Space::Generic };
            return Ok(lanes.into_iter().map(|lane| self.code.in_space(lane, space)).collect());
        };
        if in_place {
            return Ok(smallvec![Lane::pointer(Space::Parameter, self.code.moved(super::code::Class::B64, name))]);
        }
        let copy = self.reserve(layout);
        let to = self.code.place(copy, layout.align);
        self.code.copy_bytes(&to, &Place::named(Space::Parameter, name, layout.align), layout.size)?;
        Ok(smallvec![copy])
    }

    /// Writes a parameter or the result.
    pub fn send(&mut self, name: &str, Argument { ty, passing, lanes }: &Argument) -> Result<()> {
        let wide = promoted(ty);
        let to = Place::named(Space::Parameter, name, passing.by_value.unwrap_or(wide.layout()).align);
        match (passing.by_value, &wide, &lanes[..]) {
            (Some(Layout { size, align }), _, &[pointer]) => {
                let from = self.code.place(pointer, align);
                self.code.copy_bytes(&to, &from, size)
            }
            (_, &Type::Leaf(Leaf::Int(bits)), &[lane]) => {
                let lane = self.code.resize(lane, bits, passing.is_signed);
                self.code.store(&to, &wide, &[lane])
            }
            _ => self.code.store(&to, ty, lanes),
        }
    }

    pub fn arguments(&mut self, operands: &[Operand<'a>]) -> Result<Vec<Argument>> {
        let argument = |operand: &Operand<'a>| {
            Ok(Argument { ty: operand.ty.clone(), passing: operand.passing, lanes: self.value(operand)? })
        };
        operands.iter().map(argument).collect()
    }

    pub fn call(&mut self, operation: &Operation<'a>) -> Result<Lanes> {
        if let Some([template, constraints]) = &operation.assembly {
            return self.inline_ptx(operation, template, constraints);
        }
        if let Some(name) = operation.callee().and_then(|name| name.strip_prefix("llvm.")) {
            return self.intrinsic(name, operation);
        }
        let mut arguments = self.arguments(&operation.operands[1..])?;
        if let Some(named) = operation.named_arguments.filter(|&named| named <= arguments.len()) {
            let list = self.argument_list(&arguments.split_off(named))?;
            arguments.push(list.into());
        }
        match self.module.address(&operation.operands[0]).ok() {
            Some((Some(name), 0)) => {
                let (name, is_kernel) = self.reach(name)?;
                if is_kernel {
                    return Err("a kernel cannot be launched from the device".into());
                }
                self.call_with(&name, false, &arguments, &operation.ty)
            }
            _ => {
                let address = self.scalar(operation, 0)?;
                let address = self.code.in_register(address.low);
                self.call_with(&address.to_string(), true, &arguments, &operation.ty)
            }
        }
    }

    /// Packs the arguments that a variadic function does not name.
    fn argument_list(&mut self, arguments: &[Argument]) -> Result<Lane> {
        let mut whole = Layout { size: 0, align: 8 };
        let place = |argument: &Argument| {
            let Layout { size, align } = argument.passing.by_value.unwrap_or(argument.ty.layout());
            let offset = aligned(whole.size, align);
            whole = Layout { size: offset + size, align: whole.align.max(align) };
            offset
        };
        let offsets: Vec<_> = arguments.iter().map(place).collect();
        let list = self.reserve(whole);
        for (Argument { ty, passing, lanes }, offset) in arguments.iter().zip(offsets) {
            let to = self.code.advanced(list, Lane::int(64, offset));
            if let (Some(Layout { size, align }), &[from]) = (passing.by_value, &lanes[..]) {
                self.set_memory(to, Contents::Copy { from, may_overlap: false }, Lane::int(64, size), align, false)?;
            } else {
                let to = self.code.place(to, ty.layout().align);
                self.code.store(&to, ty, lanes)?;
            }
        }
        Ok(list)
    }

    /// Calls the library's function with this name after its prefix.
    pub fn call_library_for(&mut self, name: &str, arguments: &[Lane], result: &Type) -> Result<Option<Lanes>> {
        let name = format!("{LIBRARY_PREFIX}{name}");
        if !self.unit.reach_library(&name)? {
            return Ok(None);
        }
        let arguments: Vec<_> = arguments.iter().map(|&lane| lane.into()).collect();
        self.call_with(&name, false, &arguments, result).map(Some)
    }

    pub fn call_library(&mut self, name: &str, arguments: &[Lane], result: Leaf) -> Result<Lane> {
        let lanes = self.call_library_for(name, arguments, &Type::Leaf(result))?;
        Ok(lanes.ok_or_else(|| format!("cuhip's device library has no `{name}`"))?[0])
    }

    fn call_with(&mut self, callee: &str, is_indirect: bool, arguments: &[Argument], result: &Type) -> Result<Lanes> {
        let names: Vec<_> = (0..arguments.len()).map(|index| format!("$_argument{index}")).collect();
        self.code.text += "\t{\n";
        for (name, argument) in names.iter().zip(arguments) {
            self.code.line(declaration(name, &promoted(&argument.ty), argument.passing));
            self.send(name, argument)?;
        }
        let mut call = format!("{callee}, ({})", names.join(", "));
        if !matches!(result, Type::Void) {
            self.code.line(declaration("$_returned", &promoted(result), Passing::default()));
            call.insert_str(0, "($_returned), ");
        }
        if is_indirect {
            let parameters = arguments.iter().map(|it| declaration("_", &promoted(&it.ty), it.passing));
            let label = self.fresh_name("prototype");
            self.code.line(format_args!("{label}: .callprototype {}", prototype("_", result, parameters)));
            call += &format!(", {label}");
        }
        self.code.line(format_args!("call {call}"));
        let lanes = self.code.load(&Place::named(Space::Parameter, "$_returned", result.layout().align), result)?;
        self.code.text += "\t}\n";
        Ok(lanes)
    }
}
