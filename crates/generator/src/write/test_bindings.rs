//! Writes a binding of each symbol for the conformance tests.

use super::NOTICE;
use super::rust_types::{parameter_list, return_type, rust_type};
use crate::library::Symbol;
use crate::plan::Plan;

/// The file at `path`, which takes the library's types from the file at `types`.
pub fn bindings(plan: &Plan, path: &str, types: &str) -> String {
    let (library, manifest) = (plan.library, &plan.library.manifest);
    let imports = match &manifest.paths.types {
        Some(elsewhere) => format!("use {}::*;", elsewhere.module),
        None => {
            format!("#[path = \"{}{types}\"]\nmod types;\npub use types::*;", "../".repeat(path.matches('/').count()))
        }
    };
    let mut text = format!(
        "//! Every symbol of {}, as the tests call it.\n//! {NOTICE}\n\n#![allow(unused)]\n\n\
         use std::ffi::{{c_char, c_void}};\n\n{imports}\n",
        manifest.title
    );
    for (major, entry) in manifest.majors.iter().enumerate() {
        let mut lines = String::new();
        for (base, symbols) in &library.functions {
            let in_newest: Vec<_> =
                symbols.iter().filter(|it| it.major == 0).map(|it| binding(plan, base, it)).collect();
            let own = symbols.iter().filter(|it| it.major == major).map(|it| binding(plan, base, it));
            lines.extend(own.filter(|line| major == 0 || !in_newest.contains(line)));
        }
        let block = format!("cuhip_testkit::bind! {{\n    {:?}, {};\n{lines}}}\n", library.name, entry.number);
        text += &match entry.number {
            _ if major == 0 => format!("\n{block}"),
            number => format!(
                "\n/// The symbols that differ in CUDA {number}.\npub mod in_{number} {{\nuse super::*;\n\n{block}}}\n"
            ),
        };
    }
    text
}

fn binding(plan: &Plan, base: &str, symbol: &Symbol) -> String {
    let signature = plan.library.signature(base, symbol);
    let parameters = signature.map_or(&[][..], |signature| signature.parameters);
    let parameters = parameter_list(parameters, |ty| rust_type(&plan.in_major(symbol.major, ty)));
    let returns = signature.map(|signature| signature.returns).filter(|ty| !plan.library.is_status(ty));
    let returns =
        returns.map(|ty| format!(" -> {}", return_type(&plan.in_major(symbol.major, ty)))).unwrap_or_default();
    format!("    fn {}({parameters}){returns};\n", symbol.name)
}
