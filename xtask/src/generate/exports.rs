//! Writes the driver's exported functions, and the index that `cuGetProcAddress` searches.

use super::NOTICE;
use super::inventory::{Inventory, Type};
use super::plan::{Body, Export, PlannedArea};
use super::rust_types::{parameter_list, rust_type};
use super::table::Table;

/// Pointers to the API's values become `In` and `Out`, which have the same representation and check for null.
fn exported_type(ty: &Type) -> String {
    match ty.pointee() {
        Some(pointee) if !ty.is_untyped_pointer() => {
            format!("{}<{}>", if ty.constant && ty.pointers == 1 { "In" } else { "Out" }, rust_type(&pointee))
        }
        _ => rust_type(ty),
    }
}

/// `src/generated/AREA.rs`.
pub fn area(area: &PlannedArea) -> String {
    let mut text = format!("//! {}\n//! {NOTICE}\n\nuse super::*;\n", area.source.title);
    for map in &area.maps {
        let pairs: String = map.pairs.iter().map(|(cuda, hip)| format!("    ({cuda}, {hip}),\n")).collect();
        text += &format!("\npub const {0}_MAP: Map = Map::values(\"{0}\", &[\n{pairs}]);\n", map.name);
    }
    text.extend(area.functions.iter().flat_map(|function| &function.exports).map(export));
    text
}

fn export(export: &Export) -> String {
    let symbols = export.symbols.iter().map(|symbol| symbol.name.as_str()).collect::<Vec<_>>().join(", ");
    let body = match &export.body {
        Body::Refused(reason, refusal) => {
            let refusal = refusal.as_ref().map(|function| format!(", crate::{function}")).unwrap_or_default();
            return format!("\nrefuse! {{\n    [{symbols}]\n    {reason:?}{refusal}\n}}\n");
        }
        Body::Manual(call) => call.clone(),
        Body::Forward(forward) => forward.statements.join("\n") + "\nOk(())",
    };
    let body =
        if export.spoils_capture { format!("crate::graph::capture::check_allowed(call)?;\n{body}") } else { body };
    format!(
        "\nexport! {{\n    [{symbols}]\n    ({})\n    Needs::{:?}, |call| {{\n        {}\n    }}\n}}\n",
        parameter_list(&export.parameters, exported_type),
        export.needs,
        body.replace('\n', "\n        "),
    )
}

/// `src/generated/mod.rs`.
pub fn index(cuda: &Inventory, table: &Table) -> String {
    let modules: String = table.areas.iter().map(|area| format!("mod {0};\npub use {0}::*;\n", area.name)).collect();
    let mut entries = String::new();
    for (base, symbols) in &cuda.families {
        for (symbol, since) in symbols.iter().filter_map(|symbol| Some((symbol, symbol.since?))) {
            entries += &format!("    (\"{base}\", {since}, {}, {} as _),\n", symbol.per_thread, symbol.name);
        }
    }
    format!(
        "//! Every exported function.\n//! {NOTICE}\n\n\
         // Every row gets the same casts, bindings and `unsafe` block, whether or not it needs them.\n\
         #![allow(non_snake_case, non_upper_case_globals, unused, clippy::all)]\n\n\
         use crate::call::{{Needs, export, refuse}};\nuse crate::prelude::*;\n\n{modules}\n\
         /// Base name, first CUDA version, whether the default stream is per thread, and code. Sorted by name.\n\
         pub const ENTRY_POINTS: &[(&str, i32, bool, *const c_void)] = &[\n{entries}];\n"
    )
}

/// `crates/abi/src/symbols.rs`.
pub fn symbols(areas: &[PlannedArea]) -> String {
    let mut entries = Vec::new();
    for export in areas.iter().flat_map(|area| &area.functions).flat_map(|function| &function.exports) {
        let refusal = if let Body::Refused(reason, _) = &export.body { Some(reason) } else { None };
        entries.extend(export.symbols.iter().map(|symbol| (&symbol.name, refusal)));
    }
    entries.sort();
    let entries: String = entries.iter().map(|entry| format!("    {entry:?},\n")).collect();
    format!(
        "//! What the driver exports.\n//! {NOTICE}\n\n\
         /// Every symbol in order, with the reason if it is refused.\n\
         pub static SYMBOLS: &[(&str, Option<&str>)] = &[\n{entries}];\n"
    )
}
