//! The declarations of an API, as `mapping/extract.py` recorded them.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::library::Signature;

/// A C type: a named type behind some number of pointers. `constant` applies to the named type.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
#[serde(from = "String")]
pub struct Type {
    pub constant: bool,
    pub name: String,
    pub pointers: usize,
}

impl From<String> for Type {
    fn from(text: String) -> Self {
        let name = text.trim_start_matches("const ").trim_end_matches([' ', '*']).to_owned();
        Self { constant: text.starts_with("const "), name, pointers: text.matches('*').count() }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (constant, space) = (if self.constant { "const " } else { "" }, if self.pointers > 0 { " " } else { "" });
        write!(f, "{constant}{}{space}{}", self.name, "*".repeat(self.pointers))
    }
}

impl Type {
    pub fn pointee(&self) -> Option<Self> {
        Some(Self { pointers: self.pointers.checked_sub(1)?, ..self.clone() })
    }

    /// Whether this is `void *`, which points to the caller's data rather than to a value of the API.
    pub fn is_untyped_pointer(&self) -> bool {
        self.name == "void" && self.pointers == 1
    }
}

/// The Rust name and the size of one of C's own types.
pub fn primitive(name: &str) -> Option<(&'static str, usize)> {
    Some(match name {
        "void" => ("c_void", 0),
        "char" => ("c_char", 1),
        "signed char" | "int8_t" => ("i8", 1),
        "unsigned char" | "uint8_t" | "bool" => ("u8", 1),
        "short" | "int16_t" => ("i16", 2),
        "unsigned short" | "uint16_t" => ("u16", 2),
        "int" | "int32_t" => ("i32", 4),
        "unsigned" | "unsigned int" | "uint32_t" => ("u32", 4),
        "long" | "long long" | "int64_t" => ("i64", 8),
        "unsigned long" | "unsigned long long" | "uint64_t" => ("u64", 8),
        "size_t" | "uintptr_t" => ("usize", 8),
        "float" => ("f32", 4),
        "double" => ("f64", 8),
        _ => return None,
    })
}

/// A name and its type.
pub type Parameter = (String, Type);

#[derive(Debug, Deserialize, PartialEq)]
pub struct Field {
    /// Anonymous members have neither a name nor an offset.
    pub name: Option<String>,
    pub offset: Option<usize>,
    pub length: Option<usize>,
    /// Absent where the member defines its own struct or union, in `fields`.
    #[serde(rename = "type")]
    pub ty: Option<Type>,
    pub tag: Option<String>,
    #[serde(default)]
    pub union: bool,
    #[serde(default)]
    pub fields: Vec<Field>,
}

impl Field {
    fn types(&self) -> Vec<&Type> {
        self.ty.iter().chain(self.fields.iter().flat_map(Self::types)).collect()
    }
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Kind {
    /// A symbol of the newest major that this one lacks.
    Absent,
    Alias {
        #[serde(rename = "type")]
        ty: Type,
    },
    Callback {
        returns: Type,
        params: Vec<Parameter>,
    },
    Constant {
        value: i64,
        #[serde(rename = "type")]
        ty: Option<Type>,
    },
    Enum {
        tag: Option<String>,
        values: Vec<(String, i64)>,
    },
    Export {
        since: Option<u32>,
    },
    Function {
        returns: Type,
        params: Vec<Parameter>,
    },
    Handle {
        tag: String,
    },
    Record {
        tag: Option<String>,
        union: bool,
        size: usize,
        align: usize,
        /// Whether it is aligned more strictly than its members need.
        #[serde(default)]
        aligned: bool,
        fields: Vec<Field>,
    },
    /// The header's name for the current version of a function.
    Rename {
        symbol: String,
    },
}

#[derive(Debug, Deserialize)]
pub struct Item {
    pub name: String,
    #[serde(flatten)]
    pub kind: Kind,
}

impl Item {
    /// A function's export, declaration and rename all have its name.
    fn key(&self) -> (u8, String) {
        let class = match self.kind {
            Kind::Export { .. } | Kind::Absent => 0,
            Kind::Rename { .. } => 1,
            _ => 2,
        };
        (class, self.name.clone())
    }
}

/// One API.
#[derive(Default)]
pub struct Inventory {
    /// In the header's order.
    pub items: Vec<Item>,
    positions: HashMap<(u8, String), usize>,
    /// Each constant, and whether its Rust type is other than `u32`.
    values: HashMap<String, (i64, bool)>,
}

impl Inventory {
    /// Each file's items replace those of the files before it.
    pub fn read(paths: impl Iterator<Item = PathBuf>) -> Result<Self> {
        let mut inventory = Self::default();
        for path in paths {
            let text = std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
            inventory.overlay(text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?);
        }
        Ok(inventory)
    }

    pub fn overlay(&mut self, items: Vec<Item>) {
        for item in items {
            match &item.kind {
                Kind::Constant { value, ty } => {
                    self.values.insert(item.name.clone(), (*value, ty.is_some() || u32::try_from(*value).is_err()));
                }
                Kind::Enum { values, .. } => {
                    let is_signed = values.iter().any(|(_, value)| *value < 0);
                    self.values.extend(values.iter().map(|(name, value)| (name.clone(), (*value, is_signed))));
                }
                _ => {}
            }
            match *self.positions.entry(item.key()).or_insert(self.items.len()) {
                position if position == self.items.len() => self.items.push(item),
                position => self.items[position] = item,
            }
        }
    }

    fn find(&self, class: u8, name: &str) -> Option<&Kind> {
        self.positions.get(&(class, name.to_owned())).map(|&index| &self.items[index].kind)
    }

    /// The declaration of a name.
    pub fn get(&self, name: &str) -> Option<&Kind> {
        self.find(2, name)
    }

    /// Each symbol, with the CUDA version from which a lookup by name hands it out.
    pub fn exports(&self) -> impl Iterator<Item = (&str, Option<u32>)> {
        self.items.iter().filter_map(|item| match item.kind {
            Kind::Export { since } => Some((item.name.as_str(), since)),
            _ => None,
        })
    }

    pub fn is_exported(&self, symbol: &str) -> bool {
        matches!(self.find(0, symbol), Some(Kind::Export { .. }))
    }

    /// The symbol that the header turns a function's name into.
    pub fn current_symbol<'a>(&'a self, function: &'a str) -> &'a str {
        if let Some(Kind::Rename { symbol }) = self.find(1, function) { symbol } else { function }
    }

    pub fn signature(&self, function: &str) -> Option<Signature<'_>> {
        match self.get(function)? {
            Kind::Function { params, returns } => Some(Signature { parameters: params, returns }),
            _ => None,
        }
    }

    /// The own name and the constants of the enum that `name` stands for.
    pub fn enumeration(&self, name: &str) -> Option<(String, &[(String, i64)])> {
        let ty = self.resolve(&name.to_owned().into());
        match self.get(&ty.name)? {
            Kind::Enum { values, .. } if ty.pointers == 0 => Some((ty.name, values)),
            _ => None,
        }
    }

    pub fn value(&self, constant: &str) -> Option<i64> {
        self.values.get(constant).map(|&(value, _)| value)
    }

    /// The Rust for a constant's 32 bits.
    pub fn as_u32(&self, constant: &str) -> String {
        let needs_cast = self.values.get(constant).is_some_and(|&(_, needs_cast)| needs_cast);
        format!("{constant}{}", if needs_cast { " as u32" } else { "" })
    }

    /// `ty` with every alias replaced.
    pub fn resolve(&self, ty: &Type) -> Type {
        match self.get(&ty.name) {
            Some(Kind::Alias { ty: target }) => {
                let pointers = ty.pointers + target.pointers;
                self.resolve(&Type { constant: ty.constant || target.constant, name: target.name.clone(), pointers })
            }
            _ => ty.clone(),
        }
    }

    /// The types that are not what they are in `newest`, or hold or lead to such a one. Enums only gain constants.
    pub fn types_unlike(&self, newest: &Self) -> BTreeSet<&str> {
        let mut changed = BTreeSet::new();
        loop {
            let before = changed.len();
            for Item { name, kind } in &self.items {
                let parts: Vec<&Type> = match kind {
                    Kind::Alias { ty } => vec![ty],
                    Kind::Callback { params, .. } => params.iter().map(|(_, ty)| ty).collect(),
                    Kind::Record { fields, .. } => fields.iter().flat_map(Field::types).collect(),
                    Kind::Enum { .. } | Kind::Handle { .. } if newest.get(name).is_none() => Vec::new(),
                    _ => continue,
                };
                if newest.get(name) != Some(kind) || parts.iter().any(|ty| changed.contains(ty.name.as_str())) {
                    changed.insert(name.as_str());
                }
            }
            if changed.len() == before {
                return changed;
            }
        }
    }
}
