//! The parts of an IR module that its functions share.

use std::cell::{Cell, RefCell};
use std::fmt::{Display, Write};

use rustc_hash::{FxHashMap, FxHashSet};

use super::lines::Lines;
use super::{AddressSpace, Ty, Value, comma_separated};

#[derive(Default)]
pub struct Module {
    /// Types, globals and declarations.
    head: RefCell<String>,
    functions: RefCell<String>,
    names: RefCell<FxHashSet<Box<str>>>,
    structures: RefCell<FxHashMap<Box<[Ty]>, Ty>>,
    /// Numbers globals and structures.
    count: Cell<u32>,
    pub(super) lines: Lines,
}

impl Module {
    /// Reserves a global name, and says whether it was free.
    pub fn claim(&self, name: &str) -> bool {
        let mut names = self.names.borrow_mut();
        !names.contains(name) && names.insert(name.into())
    }

    /// Adds a top-level line, such as a declaration.
    pub fn declare(&self, line: impl Display) {
        append(&mut self.head.borrow_mut(), format_args!("{line}\n"));
    }

    /// Adds a global. `definition` is what follows the `=`.
    pub fn global(&self, space: AddressSpace, definition: impl Display) -> Value {
        let global = Value::global(space, self.number());
        self.declare(format_args!("{} = {definition}", global.bare()));
        global
    }

    /// A type that holds these fields: void for none, and the field's own type for one.
    pub fn structure(&self, fields: &[Ty]) -> Ty {
        match fields {
            [] => Ty::Void,
            &[only] => only,
            _ => *self.structures.borrow_mut().entry(fields.into()).or_insert_with(|| {
                let ty = Ty::Structure(self.number());
                self.declare(format_args!("{ty} = type {{ {} }}", comma_separated(fields)));
                ty
            }),
        }
    }

    /// Adds a whole function. It should have the attribute group `#0`.
    pub fn define(&self, function: &str) {
        append(&mut self.functions.borrow_mut(), format_args!("\n{function}"));
    }

    fn number(&self) -> u32 {
        self.count.replace(self.count.get() + 1)
    }

    /// The whole text. `attributes` go on every function, as group `#0`; `!0` is the empty metadata node.
    pub fn finish(self, attributes: impl Display) -> String {
        // The flag has its old name. LLVM 17 ignores the new one, and later versions rename it as they read.
        format!(
            "target triple = \"amdgcn-amd-amdhsa\"\n\n{}{}\nattributes #0 = {{ {attributes} }}\n\n\
             !llvm.module.flags = !{{!1}}\n!0 = !{{}}\n!1 = !{{i32 1, !\"amdgpu_code_object_version\", i32 500}}\n{}",
            self.head.into_inner(),
            self.functions.into_inner(),
            self.lines.finish(),
        )
    }
}

pub(super) fn append(text: &mut String, more: std::fmt::Arguments<'_>) {
    text.write_fmt(more).expect("writing to a string cannot fail");
}
