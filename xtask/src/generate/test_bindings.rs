//! Writes what the conformance tests need: a binding for each symbol, and what HIP must receive from each row.

use super::NOTICE;
use super::argument::Passed;
use super::inventory::Inventory;
use super::plan::{Body, PlannedArea};
use super::rust_types::{parameter_list, rust_type};

/// `tests/support/src/generated.rs`.
pub fn bindings(cuda: &Inventory) -> String {
    let mut text =
        format!("//! Every symbol of the library under test.\n//! {NOTICE}\n\nuse crate::library::*;\n\nbind! {{\n");
    for symbol in cuda.families.values().flatten() {
        let parameters = parameter_list(cuda.parameters(&symbol.name).unwrap_or_default(), rust_type);
        text += &format!("    fn {}({parameters});\n", symbol.name);
    }
    text + "}\n"
}

/// `tests/support/src/generated_wiring.rs`.
pub fn wiring(areas: &[PlannedArea]) -> String {
    let mut rows = String::new();
    for export in areas.iter().flat_map(|area| &area.functions).flat_map(|function| &function.exports) {
        let Body::Forward(forward) = &export.body else { continue };
        let symbols: Vec<_> = export.symbols.iter().map(|symbol| &symbol.name).collect();
        let arguments = forward.arguments.iter().map(passed).collect::<Vec<_>>().join(", ");
        let (function, conditional) = (&forward.function, forward.conditional);
        rows += &format!("    Row::new(&{symbols:?}, {function:?}, {conditional}, &[{arguments}]),\n");
    }
    format!(
        "//! The HIP call of every forwarding row.\n//! {NOTICE}\n\n\
         use crate::wiring::Passed::*;\nuse crate::wiring::Row;\n\npub const ROWS: &[Row] = &[\n{rows}];\n"
    )
}

fn passed(argument: &Passed) -> String {
    match argument {
        Passed::Parameter(position) => format!("Parameter({position})"),
        Passed::Constant(value) => format!("Constant({value})"),
        Passed::Mapped { parameter, bits, pairs } => {
            format!("{}({parameter}, &{pairs:?})", if *bits { "Bits" } else { "Value" })
        }
        Passed::Converted => "Converted".to_owned(),
    }
}
