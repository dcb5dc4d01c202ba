//! Writes the types and constants of each API in Rust.

use super::NOTICE;
use crate::inventory::{Field, Inventory, Item, Kind, Parameter, Type, primitive};
use crate::plan::Plan;

/// A C name that Rust accepts.
pub fn identifier(name: &str) -> String {
    if ["type", "fn", "in", "ref", "mod", "loop", "gen", "box", "final", "impl", "match", "move", "use", "where"]
        .contains(&name)
    {
        format!("r#{name}")
    } else {
        name.to_owned()
    }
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

pub fn return_type(ty: &Type) -> String {
    if ty.name == "void" && ty.pointers == 0 { "()".to_owned() } else { rust_type(ty) }
}

/// The start of a file of types.
pub fn opening(title: &str) -> String {
    format!(
        "//! {title}\n//! {NOTICE}\n\n\
         #![allow(missing_docs, non_camel_case_types, non_snake_case, non_upper_case_globals, unsafe_code, unused, clippy::all)]\n\n\
         use std::ffi::{{c_char, c_void}};\n\nuse cuhip_boundary::{{enumeration, handle, layout, record}};\n\n"
    )
}

/// The backends' types, but for those that `imported` has.
pub fn backend(api: &Inventory, imported: Option<&Inventory>) -> String {
    let own = api.items.iter().filter(|item| imported.is_none_or(|other| other.get(&item.name).is_none()));
    declarations(api, own, &|_| None) + &enum_index(api)
}

/// NVIDIA's types. An older major has a module for those that it lays out differently.
pub fn front(plan: &Plan) -> String {
    let (library, newest) = (plan.library, plan.library.front());
    let shared_handle = |tag: &str| {
        let has_tag = |item: &&Item| matches!(&item.kind, Kind::Handle { tag: other } if other == tag);
        let item = library.shared.as_ref()?.items.iter().find(has_tag)?;
        Some(format!("{}::{}", library.manifest.shared.as_ref()?.crate_name, item.name))
    };
    let mut text = opening(&format!("The types and constants of {}.", library.manifest.title));
    text += &(declarations(newest, newest.items.iter(), &shared_handle) + &enum_index(newest));
    for ((major, api), own) in library.manifest.majors.iter().zip(&library.majors).zip(&plan.own_types).skip(1) {
        let differs = |Item { name, kind }: &&Item| match kind {
            Kind::Constant { .. } | Kind::Enum { .. } => newest.get(name) != Some(kind),
            _ => own.contains(name.as_str()),
        };
        let inner = declarations(api, api.items.iter().filter(differs), &shared_handle);
        text +=
            &format!("\n/// What differs in CUDA {0}.\npub mod v{0} {{\nuse super::*;\n\n{inner}}}\n", major.number);
    }
    text
}

fn declarations<'a>(
    api: &Inventory,
    items: impl Iterator<Item = &'a Item>,
    shared_handle: &dyn Fn(&str) -> Option<String>,
) -> String {
    let (mut text, mut layouts) = (String::new(), String::new());
    for Item { name, kind } in items {
        match kind {
            Kind::Alias { ty } => text += &format!("pub type {name} = {};\n", rust_type(ty)),
            Kind::Callback { returns, params } => {
                let (params, returns) = (parameter_list(params, rust_type), return_type(returns));
                let returns = if returns == "()" { String::new() } else { format!(" -> {returns}") };
                text += &format!("pub type {name} = Option<unsafe extern \"C\" fn({params}){returns}>;\n");
            }
            Kind::Constant { value, ty } => text += &constant(api, name, *value, ty.as_ref()),
            Kind::Enum { values, .. } => {
                let repr = if values.iter().any(|(_, value)| *value < 0) { "i32" } else { "u32" };
                let values: String = values.iter().map(|(name, value)| format!("    {name} = {value},\n")).collect();
                text += &format!("enumeration! {{ {name}, {name}_NAMES: {repr} {{\n{values}}} }}\n");
            }
            Kind::Handle { tag } => {
                // Pointers to the same struct are the same type.
                let first = api.items.iter().find(|item| item.kind == *kind).filter(|item| item.name != *name);
                text += &match shared_handle(tag).or(first.map(|item| item.name.clone())) {
                    Some(other) => {
                        format!("pub use {}{other} as {name};\n", if other.contains("::") { "" } else { "self::" })
                    }
                    None => format!("handle!({name});\n"),
                };
            }
            Kind::Record { union, size, align, aligned, fields, .. } => {
                text += &record(name, *union, aligned.then_some(*align), fields);
                layouts += &format!("    layout!({name}: {size}, {align};{});\n", offsets(fields, ""));
            }
            Kind::Absent | Kind::Export { .. } | Kind::Function { .. } | Kind::Rename { .. } => {}
        }
    }
    format!("{text}\n// The numbers come from a C compiler, on the vendor's header.\nconst _: () = {{\n{layouts}}};\n")
}

fn enum_index(api: &Inventory) -> String {
    let line = |item: &Item| {
        api.enumeration(&item.name).map(|(own, _)| format!("        \"{}\" => {own}_NAMES,\n", item.name))
    };
    let lines: String = api
        .items
        .iter()
        .filter(|item| matches!(item.kind, Kind::Enum { .. } | Kind::Alias { .. }))
        .filter_map(line)
        .collect();
    format!(
        "\n/// The constants of the enum called `name`.\n\
         pub fn enum_constants(name: &str) -> cuhip_boundary::trace::Constants {{\n    match name {{\n{lines}        _ => &[],\n    }}\n}}\n"
    )
}

fn constant(api: &Inventory, name: &str, value: i64, ty: Option<&Type>) -> String {
    let (ty, value) = match ty {
        Some(ty) if ty.pointers > 0 => {
            (rust_type(ty), format!("std::ptr::without_provenance_mut({})", value.cast_unsigned()))
        }
        Some(ty) if matches!(api.get(&ty.name), Some(Kind::Handle { .. })) => {
            (rust_type(ty), format!("{ty}({})", value.cast_unsigned()))
        }
        Some(ty) if value < 0 => (rust_type(ty), format!("{value}_i64 as _")),
        Some(ty) => (rust_type(ty), value.to_string()),
        None if u32::try_from(value).is_ok() => ("u32".to_owned(), value.to_string()),
        None => (if i32::try_from(value).is_ok() { "i32" } else { "i64" }.to_owned(), value.to_string()),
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
