//! Writes the types and constants of each API in Rust.

use super::NOTICE;
use super::inventory::{Field, Inventory, Item, Kind, Parameter, Type, primitive};
use super::table::Table;

/// A C name that Rust accepts.
pub fn identifier(name: &str) -> String {
    if ["type", "fn", "in", "ref", "mod", "loop"].contains(&name) { format!("r#{name}") } else { name.to_owned() }
}

pub fn rust_type(ty: &Type) -> String {
    match ty.pointee() {
        Some(pointee) if ty.constant && ty.pointers == 1 => format!("*const {}", rust_type(&pointee)),
        Some(pointee) => format!("*mut {}", rust_type(&pointee)),
        None => primitive(&ty.name).map_or(ty.name.as_str(), |(name, _)| name).to_owned(),
    }
}

/// `name: type, …`, with each type written by `spell`.
pub fn parameter_list(parameters: &[Parameter], spell: impl Fn(&Type) -> String) -> String {
    parameters.iter().map(|(name, ty)| format!("{}: {}", identifier(name), spell(ty))).collect::<Vec<_>>().join(", ")
}

/// `crates/abi/src/generated.rs`.
pub fn cuda(api: &Inventory) -> String {
    types(api, "The CUDA driver API's types and constants.", "crate")
}

/// `crates/rocm/src/hip/generated.rs`.
pub fn hip(api: &Inventory, table: &Table) -> String {
    let mut text = types(api, "HIP's types, constants and functions.", "cuhip_abi");
    text += "\n/// Calls the macro `$then` with the signature of every HIP function that may be used.\n";
    text += "#[macro_export]\nmacro_rules! with_hip_functions {\n    ($then:ident) => { $then! {\n";
    for Item { name, kind } in api.items.iter().filter(|item| !table.stubs.contains_key(&item.name)) {
        if let Kind::Function { params } = kind {
            text += &format!("        fn {name}({});\n", parameter_list(params, rust_type));
        }
    }
    text + "    } };\n}\n"
}

fn types(api: &Inventory, title: &str, macros: &str) -> String {
    let mut text = format!(
        "//! {title}\n//! {NOTICE}\n\n\
         #![allow(missing_docs, non_camel_case_types, non_snake_case, non_upper_case_globals)]\n\n\
         use std::ffi::{{c_char, c_void}};\n\nuse {macros}::{{enumeration, handle, layout, record}};\n\n"
    );
    let (mut enums, mut layouts) = (String::new(), String::new());
    for Item { name, kind } in &api.items {
        match kind {
            Kind::Alias { ty } => {
                let opaque = api.get(&ty.name).is_none() && primitive(&ty.name).is_none();
                text += &format!("pub type {name} = {};\n", if opaque { "c_void".to_owned() } else { rust_type(ty) });
            }
            Kind::Callback { returns, params } => {
                let returns =
                    if returns.name == "void" { String::new() } else { format!(" -> {}", rust_type(returns)) };
                let params = parameter_list(params, rust_type);
                text += &format!("pub type {name} = Option<unsafe extern \"C\" fn({params}){returns}>;\n");
            }
            Kind::Constant { value, ty } => text += &constant(api, name, *value, ty.as_ref()),
            Kind::Enum { values, .. } => {
                let repr = if values.iter().any(|(_, value)| *value < 0) { "i32" } else { "u32" };
                let values: String = values.iter().map(|(name, value)| format!("    {name} = {value},\n")).collect();
                text += &format!("enumeration! {{ {name}, {name}_NAMES: {repr} {{\n{values}}} }}\n");
                enums += &format!("        \"{name}\" => {name}_NAMES,\n");
            }
            Kind::Handle { .. } => text += &format!("handle!({name});\n"),
            Kind::Record { union, size, align, fields, .. } => {
                text += &record(name, *union, (*align > size_of::<usize>()).then_some(*align), fields);
                layouts += &format!("    layout!({name}: {size}, {align};{});\n", offsets(fields, ""));
            }
            Kind::Export { .. } | Kind::Function { .. } | Kind::Rename { .. } => {}
        }
    }
    format!(
        "{text}\n/// The constants of the enum called `name`.\n\
         pub fn enum_constants(name: &str) -> &'static [(&'static std::ffi::CStr, i64)] {{\n    match name {{\n{enums}        _ => &[],\n    }}\n}}\n\n\
         // The numbers come from the C compiler, on the vendor's header.\n\
         const _: () = {{\n{layouts}}};\n"
    )
}

fn constant(api: &Inventory, name: &str, value: i64, ty: Option<&Type>) -> String {
    let (ty, value) = match ty {
        Some(ty) if ty.pointers > 0 => (rust_type(ty), format!("std::ptr::without_provenance_mut({value})")),
        Some(ty) if matches!(api.get(&ty.name), Some(Kind::Handle { .. })) => (rust_type(ty), format!("{ty}({value})")),
        Some(ty) => (rust_type(ty), value.to_string()),
        None => (if value < 0 { "i32" } else { "u32" }.to_owned(), value.to_string()),
    };
    format!("pub const {name}: {ty} = {value};\n")
}

/// C leaves a member without a name where Rust cannot.
fn field_name(field: &Field) -> &str {
    field.name.as_deref().unwrap_or("anonymous")
}

/// A struct or union, after those that its members define.
fn record(name: &str, union: bool, align: Option<usize>, fields: &[Field]) -> String {
    let (mut nested, mut members) = (String::new(), String::new());
    for field in fields {
        let element = field.ty.as_ref().map_or_else(
            || {
                let inner = format!("{name}_{}", field_name(field));
                nested += &record(&inner, field.union, None, &field.fields);
                inner
            },
            rust_type,
        );
        let ty = field.length.map_or(element.clone(), |length| format!("[{element}; {length}]"));
        members += &format!("    {}: {ty},\n", identifier(field_name(field)));
    }
    let align = align.map(|align| format!("#[repr(align({align}))] ")).unwrap_or_default();
    format!("{nested}record! {{ {align}{} {name} {{\n{members}}} }}\n", if union { "union" } else { "struct" })
}

fn offsets(fields: &[Field], path: &str) -> String {
    let one = |field: &Field| {
        let path = format!("{path}{}", identifier(field_name(field)));
        let own = field.offset.map(|offset| format!(" {path} = {offset},")).unwrap_or_default();
        if field.length.is_some() { own } else { own + &offsets(&field.fields, &format!("{path}.")) }
    };
    fields.iter().map(one).collect()
}
