//! The declarations of both APIs, as `mapping/cuda/inventory/extract.py` recorded them.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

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
        "unsigned char" => ("u8", 1),
        "short" => ("i16", 2),
        "unsigned short" => ("u16", 2),
        "int" => ("i32", 4),
        "unsigned" | "unsigned int" | "uint32_t" => ("u32", 4),
        "long" | "long long" => ("i64", 8),
        "unsigned long" | "unsigned long long" | "uint64_t" => ("u64", 8),
        "size_t" => ("usize", 8),
        "float" => ("f32", 4),
        "double" => ("f64", 8),
        _ => return None,
    })
}

/// A name and its type.
pub type Parameter = (String, Type);

#[derive(Debug, Deserialize)]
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

#[derive(Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Kind {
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

/// An exported symbol, such as `cuMemcpyHtoD_v2_ptds`.
#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: String,
    pub version: u32,
    pub per_thread: bool,
    /// The CUDA version from which `cuGetProcAddress` hands it out.
    pub since: Option<u32>,
}

/// One API.
pub struct Inventory {
    /// In the header's order.
    pub items: Vec<Item>,
    /// The symbols of each function, by base name, oldest first.
    pub families: BTreeMap<String, Vec<Symbol>>,
    declared: HashMap<String, usize>,
    values: HashMap<String, i64>,
}

impl Inventory {
    fn read(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        let items: Vec<Item> = text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
        let (mut families, mut declared, mut values) = (BTreeMap::new(), HashMap::new(), HashMap::new());
        for (index, Item { name, kind }) in items.iter().enumerate() {
            match kind {
                Kind::Export { since } => {
                    let plain = name.trim_end_matches("_ptsz").trim_end_matches("_ptds");
                    let (base, version) = plain.split_once("_v").unwrap_or((plain, "1"));
                    let symbol = Symbol {
                        name: name.clone(),
                        version: version.parse()?,
                        per_thread: plain != name,
                        since: *since,
                    };
                    families.entry(base.to_owned()).or_insert_with(Vec::new).push(symbol);
                    continue;
                }
                Kind::Rename { .. } => continue,
                Kind::Constant { value, .. } => values.extend([(name.clone(), *value)]),
                Kind::Enum { values: members, .. } => values.extend(members.iter().cloned()),
                _ => {}
            }
            declared.insert(name.clone(), index);
        }
        families.values_mut().for_each(|symbols| symbols.sort_by_key(|symbol| (symbol.version, symbol.per_thread)));
        Ok(Self { items, families, declared, values })
    }

    pub fn get(&self, name: &str) -> Option<&Kind> {
        self.declared.get(name).map(|&index| &self.items[index].kind)
    }

    pub fn parameters(&self, function: &str) -> Option<&[Parameter]> {
        match self.get(function)? {
            Kind::Function { params } => Some(params),
            _ => None,
        }
    }

    pub fn value(&self, constant: &str) -> Option<i64> {
        self.values.get(constant).copied()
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

    /// The base name of a symbol.
    pub fn base_of(&self, symbol: &str) -> Option<&str> {
        let family = self.families.iter().find(|(_, symbols)| symbols.iter().any(|s| s.name == symbol));
        family.map(|(base, _)| base.as_str())
    }
}

/// Both APIs.
pub struct Apis {
    pub cuda: Inventory,
    pub hip: Inventory,
}

impl Apis {
    pub fn read(folder: &Path) -> Result<Self> {
        Ok(Self {
            cuda: Inventory::read(&folder.join("cuda.jsonl"))?,
            hip: Inventory::read(&folder.join("hip.jsonl"))?,
        })
    }
}
