//! Writes a C header, for building programs on machines that have no CUDA toolkit.

use super::NOTICE;
use crate::inventory::{Field, Inventory, Item, Kind, Parameter, Type};

pub fn fill(template: &str, api: &Inventory) -> String {
    let (mut constants, mut types, mut functions, mut renames) = <(String, String, String, String)>::default();
    for Item { name, kind } in &api.items {
        match kind {
            Kind::Constant { value, ty: Some(ty) } => constants += &format!("#define {name} (({ty}){value})\n"),
            Kind::Constant { value, .. } if *value < 0 => constants += &format!("#define {name} ({value})\n"),
            Kind::Constant { value, .. } => constants += &format!("#define {name} {value}\n"),
            Kind::Alias { ty } => types += &format!("typedef {};\n", declare(name, ty)),
            Kind::Handle { tag } => types += &format!("typedef struct {tag} *{name};\n"),
            Kind::Callback { returns, params } => types += &format!("typedef {returns} (*{name})({});\n", list(params)),
            Kind::Enum { tag, values } => {
                let values: Vec<_> = values.iter().map(|(name, value)| format!("    {name} = {value}")).collect();
                types += &format!("typedef enum {}{{\n{}\n}} {name};\n", spaced(tag), values.join(",\n"));
            }
            Kind::Record { tag, union, align, aligned, fields, .. } => {
                let aligned = aligned.then(|| format!(" __attribute__((aligned({align})))"));
                types += &format!("typedef {}{} {name};\n", record(tag, *union, fields), aligned.unwrap_or_default());
            }
            Kind::Function { returns, params } => functions += &format!("{returns} {name}({});\n", list(params)),
            Kind::Rename { symbol } => renames += &rename(api, name, symbol),
            Kind::Absent | Kind::Export { .. } => {}
        }
    }
    template
        .replace("@NOTICE@", NOTICE)
        .replace("@DECLARATIONS@", &format!("{constants}\n{types}\n{functions}\n{renames}"))
}

fn rename(api: &Inventory, name: &str, symbol: &str) -> String {
    match ["_ptds", "_ptsz"].into_iter().find(|suffix| api.is_exported(&format!("{symbol}{suffix}"))) {
        Some(suffix) => format!("#define {name} CUHIP_PER_THREAD({symbol}, {suffix})\n"),
        None => format!("#define {name} {symbol}\n"),
    }
}

fn spaced(tag: &Option<String>) -> String {
    tag.as_ref().map(|tag| format!("{tag} ")).unwrap_or_default()
}

fn declare(name: &str, ty: &Type) -> String {
    format!("{ty}{}{name}", if ty.pointers > 0 { "" } else { " " })
}

fn list(parameters: &[Parameter]) -> String {
    let declared: Vec<_> = parameters.iter().map(|(name, ty)| declare(name, ty)).collect();
    if declared.is_empty() { "void".to_owned() } else { declared.join(", ") }
}

fn record(tag: &Option<String>, union: bool, fields: &[Field]) -> String {
    let member = |field: &Field| {
        let name = field.name.as_deref().unwrap_or_default();
        let declared = match &field.ty {
            Some(ty) => declare(name, ty),
            None => format!("{} {name}", record(&field.tag, field.union, &field.fields).replace('\n', "\n    ")),
        };
        format!("    {}{};\n", declared.trim_end(), field.length.map(|n| format!("[{n}]")).unwrap_or_default())
    };
    let keyword = if union { "union" } else { "struct" };
    format!("{keyword} {}{{\n{}}}", spaced(tag), fields.iter().map(member).collect::<String>())
}
