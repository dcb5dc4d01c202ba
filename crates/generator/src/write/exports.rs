//! Writes a library's exported functions.

use super::NOTICE;
use super::rust_types::{parameter_list, return_type, rust_type};
use crate::argument::pair_list;
use crate::inventory::Type;
use crate::library::Symbol;
use crate::manifest::Elsewhere;
use crate::plan::{Body, Code, Export, Function, Plan};
use crate::table::Area;

/// Pointers to the API's values become `In` and `Out`, which have the same representation and check for null.
fn exported_type(ty: &Type) -> String {
    match ty.pointee() {
        Some(pointee) if !ty.is_untyped_pointer() => {
            format!("{}<{}>", if ty.constant && ty.pointers == 1 { "In" } else { "Out" }, rust_type(&pointee))
        }
        _ => rust_type(ty),
    }
}

/// The name of a symbol's code in the archive, if the majors have different code under its own name.
pub fn code_name(plan: &Plan, function: &Function, symbol: &Symbol) -> Option<String> {
    let number = plan.library.manifest.majors[symbol.major].number;
    function.is_split(&symbol.name).then(|| format!("cuhip{number}_{}", symbol.name))
}

/// `src/generated/AREA.rs`.
pub fn area(plan: &Plan, area: &Area, functions: &[Function]) -> String {
    let mut text = format!("//! {}\n//! {NOTICE}\n\nuse super::*;\n", area.title);
    for map in plan.maps.iter().filter(|map| area.maps.iter().any(|section| section.name == map.name)) {
        let refused: Vec<_> = map.unsupported.iter().map(|name| plan.library.front().as_u32(name)).collect();
        let refused = if refused.is_empty() { String::new() } else { format!(".refusing(&[{}])", refused.join(", ")) };
        let pairs = pair_list(plan.library, &map.pairs);
        text += &format!("\npub const {0}_MAP: Map = Map::values(\"{0}\", {pairs}){refused};\n", map.name);
    }
    for function in functions {
        text.extend(function.exports.iter().map(|it| export(plan, function, it)));
    }
    text
}

fn export(plan: &Plan, function: &Function, Export { symbols, code }: &Export) -> String {
    let mut names = Vec::new();
    for symbol in symbols {
        let alias = code_name(plan, function, symbol).map(|name| format!(" as {name:?}")).unwrap_or_default();
        names.extend(Some(format!("{}{alias}", symbol.name)).filter(|name| !names.contains(name)));
    }
    let text = declaration(&names.join(", "), code);
    // Each major's function has the same Rust name.
    if text.contains(" as \"") { format!("\nconst _: () = {{{text}}};\n") } else { text }
}

fn declaration(symbols: &str, Code { parameters, returns, needs, body }: &Code) -> String {
    let body = match body {
        Body::Refused(reason) if returns.is_none() => {
            return format!("\nrefuse! {{\n    [{symbols}]\n    {reason:?}\n}}\n");
        }
        Body::Refused(reason) => &format!("Err(Error::unsupported({reason:?}))"),
        Body::Forward(_, rust) | Body::Manual(rust) => rust,
    };
    let returns = returns.as_ref().map(|ty| format!(" -> {},", return_type(ty))).unwrap_or_default();
    let needs: String = needs.split('-').map(|word| word[..1].to_uppercase() + &word[1..]).collect();
    format!(
        "\nexport! {{\n    [{symbols}]\n    ({}){returns}\n    Needs::{needs}, |call| {{\n        {}\n    }}\n}}\n",
        parameter_list(parameters, exported_type),
        body.replace('\n', "\n        "),
    )
}

/// `src/generated/mod.rs`.
pub fn index(plan: &Plan) -> String {
    let manifest = &plan.library.manifest;
    let (mut modules, mut sides) = (String::new(), Vec::new());
    for (place, own, exists) in
        [(&manifest.paths.types, "types", true), (&manifest.paths.backend, "backend", !manifest.backends.is_empty())]
    {
        match place {
            Some(Elsewhere { module, .. }) => sides.push(module.as_str()),
            None if exists => {
                modules += &format!("pub mod {own};\n");
                sides.push(own);
            }
            None => {}
        }
    }
    modules.extend(plan.areas.iter().map(|(area, _)| format!("mod {0};\npub use {0}::*;\n", area.name)));
    format!(
        "//! Every exported function.\n//! {NOTICE}\n\n\
         // Every row gets the same casts, bindings and `unsafe` block, whether or not it needs them.\n\
         #![allow(non_snake_case, non_upper_case_globals, unsafe_code, unused, clippy::all)]\n\n\
         use cuhip_boundary::{{export, refuse}};\n\nuse crate::prelude::*;\n\n{modules}\n{}{}{}",
        status(plan, &sides),
        majors(plan),
        entry_points(plan),
    )
}

fn status(plan: &Plan, sides: &[&str]) -> String {
    let status = &plan.library.manifest.status;
    let codes = [
        ("INVALID_VALUE", &status.invalid_value),
        ("INVALID_HANDLE", &status.invalid_handle),
        ("NOT_SUPPORTED", &status.not_supported),
        ("OUT_OF_MEMORY", &status.out_of_memory),
        ("INTERNAL", &status.internal),
    ];
    let codes: String = codes.iter().map(|(role, code)| format!("    const {role}: u32 = {code};\n")).collect();
    let lookups: Vec<_> = sides.iter().map(|module| format!("{module}::enum_constants(name)")).collect();
    format!(
        "impl cuhip_boundary::Status for Api {{\n    const TYPE: &str = {:?};\n{codes}\n    \
         fn constants(name: &str) -> cuhip_boundary::trace::Constants {{\n        \
         [{}].into_iter().find(|constants| !constants.is_empty()).unwrap_or_default()\n    }}\n}}\n",
        status.ty,
        lookups.join(", "),
    )
}

fn majors(plan: &Plan) -> String {
    let majors = &plan.library.manifest.majors;
    let listed: Vec<_> = majors.iter().map(|major| format!("{0} as \"cuhip{0}_major\"", major.number)).collect();
    let is_linked_by_cargo = plan.library.manifest.installed_in.is_some();
    if is_linked_by_cargo { String::new() } else { format!("\ncuhip_boundary::majors!({});\n", listed.join(", ")) }
}

/// The index for a lookup by name, if the library has one.
fn entry_points(plan: &Plan) -> String {
    let mut entries = String::new();
    for (base, symbols) in &plan.library.functions {
        for (symbol, since) in symbols.iter().filter_map(|symbol| Some((symbol, symbol.since?))) {
            entries += &format!("    (\"{base}\", {since}, {}, {} as _),\n", symbol.per_thread.is_some(), symbol.name);
        }
    }
    if entries.is_empty() {
        return entries;
    }
    format!(
        "\n/// Base name, first CUDA version, whether the default stream is per thread, and code. Sorted by name.\n\
         pub const ENTRY_POINTS: &[(&str, i32, bool, *const c_void)] = &[\n{entries}];\n"
    )
}
