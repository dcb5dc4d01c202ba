//! Calls of `llvm.` functions.

use smallvec::smallvec;

use super::Writer;
use super::call::parameter_name;
use super::code::{Class, Lane, Lanes, Space};
use super::memory::{Contents, Place};
use crate::Result;
use crate::syntax::Operation;
use crate::types::{Leaf, Type};

/// These only tell the optimiser something.
const HINTS: [&str; 10] = [
    "lifetime.",
    "dbg.",
    "assume",
    "experimental.noalias.",
    "invariant.end",
    "donothing",
    "sideeffect",
    "prefetch",
    "var.annotation",
    "va_end",
];

/// The name without the types that it is overloaded on.
fn stem(mut name: &str) -> &str {
    let is_type =
        |part: &str| part.trim_start_matches(['v', 'i', 'b', 'f', 'p']).starts_with(|it: char| it.is_ascii_digit());
    while let Some((before, _)) = name.rsplit_once('.').filter(|(_, last)| is_type(last)) {
        name = before;
    }
    name
}

impl<'a> Writer<'_, 'a> {
    /// `name` lacks `llvm.`.
    pub fn intrinsic(&mut self, name: &str, operation: &Operation<'a>) -> Result<Lanes> {
        if HINTS.iter().any(|hint| name.starts_with(hint)) {
            return Ok(Lanes::new());
        }
        if let Some(form) = name.strip_prefix("nvvm.wmma.") {
            return self.matrix(form, operation);
        }
        if let Some(register) = name.strip_prefix("nvvm.read.ptx.sreg.") {
            let leaf = operation.ty.element()?;
            let source =
                if register == "warpsize" { "32".into() } else { format!("%{}", register.replace("mask.", "mask_")) };
            return Ok(smallvec![Lane::new(leaf, self.code.moved(Class::of(leaf), source))]);
        }
        let arguments =
            (1..operation.operands.len()).map(|at| self.lanes(operation, at)).collect::<Result<Vec<_>>>()?;
        let scalars: Lanes = arguments.iter().filter_map(|lanes| lanes.first().copied()).collect();
        let align = |position: usize| operation.operands[position].passing.align;
        match (stem(name), &scalars[..]) {
            ("trap" | "debugtrap" | "ubsantrap", _) => self.code.line("trap"),
            ("nvvm.barrier0", []) => self.code.line("bar.sync 0"),
            ("nvvm.barrier.cta.sync.aligned.all", [barrier]) => {
                self.code.line(format_args!("bar.sync {}", barrier.low))
            }
            ("memset" | "memset.inline", &[to, byte, size, is_volatile]) => {
                self.set_memory(to, Contents::Byte(byte), size, align(1), is_volatile.known() != Some(0))?;
            }
            (kind @ ("memcpy" | "memcpy.inline" | "memmove"), &[to, from, size, is_volatile]) => {
                let contents = Contents::Copy { from, may_overlap: kind == "memmove" };
                self.set_memory(to, contents, size, align(1).min(align(2)), is_volatile.known() != Some(0))?;
            }
            (kind @ ("va_start" | "va_copy"), &[list, ..]) => {
                let from = match scalars.get(1) {
                    Some(&other) if kind == "va_copy" => self.code.place(other, 8),
                    _ => Place::named(Space::Parameter, parameter_name(self.function.parameters.len()), 8),
                };
                let to = self.code.place(list, 8);
                self.code.copy_bytes(&to, &from, 8)?;
            }
            ("invariant.start", _) => return Ok(smallvec![Lane::constant(Leaf::Pointer, 0)]),
            ("expect" | "ptr.annotation" | "launder.invariant.group" | "strip.invariant.group", &[value, ..]) => {
                return Ok(smallvec![self.code.generic(value)]);
            }
            ("ptrmask", &[pointer, mask]) => {
                let address = self.code.as_integer(pointer);
                return Ok(smallvec![Lane::pointer(Space::Generic, self.code.binary("and", address, mask).low)]);
            }
            ("stacksave", []) => {
                return Ok(smallvec![Lane::pointer(Space::Generic, self.code.op(Class::B64, "stacksave.u64", &[]))]);
            }
            ("stackrestore", [saved]) => self.code.line(format_args!("stackrestore.u64 {}", saved.low)),
            _ => return self.on_each_lane(name, &arguments, &operation.ty),
        }
        Ok(Lanes::new())
    }

    fn on_each_lane(&mut self, name: &str, arguments: &[Lanes], ty: &Type) -> Result<Lanes> {
        let Type::Vector(count, leaf) = *ty else {
            let is_scalar = arguments.iter().all(|lanes| lanes.len() == 1);
            let scalars: Lanes = arguments.iter().flatten().copied().collect();
            return if is_scalar { self.on_scalars(name, &scalars, ty) } else { Err(unknown(name)) };
        };
        let (name, mut results) = (name.replace(&format!(".v{count}"), "."), Lanes::new());
        for index in 0..count as usize {
            let scalars: Lanes =
                arguments.iter().filter_map(|lanes| lanes.get(index).or(lanes.first())).copied().collect();
            results.extend(self.on_scalars(&name, &scalars, &Type::Leaf(leaf))?);
        }
        Ok(results)
    }

    fn on_scalars(&mut self, name: &str, arguments: &[Lane], ty: &Type) -> Result<Lanes> {
        let result = ty.leaves()?.first().ok_or_else(|| unknown(name))?.0;
        let native = match arguments.first().map(|first| first.leaf) {
            Some(Leaf::Int(_)) => self.code.integer_intrinsic(stem(name), result, arguments),
            Some(Leaf::Pointer) | None => None,
            Some(_) if matches!(stem(name), "fptosi.sat" | "fptoui.sat") && result.bits() <= 64 => {
                Some(smallvec![self.saturated(arguments[0], result.bits(), name.as_bytes()[4].into())?])
            }
            Some(_) => self.float_intrinsic(stem(name), arguments).map(|lane| smallvec![lane]),
        };
        match native {
            Some(lanes) => Ok(lanes),
            None => self.call_library_for(&name.replace('.', "_"), arguments, ty)?.ok_or_else(|| unknown(name)),
        }
    }
}

pub fn unknown(name: &str) -> String {
    format!("cuhip cannot translate `llvm.{name}`, which AMD's compiler has made of this")
}
