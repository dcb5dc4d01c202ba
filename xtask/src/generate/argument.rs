//! Turns the words of a row into Rust, and each CUDA parameter into the HIP argument that it stands for.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};

use super::expression::Expression;
use super::inventory::{Apis, Field, Inventory, Kind, Parameter, Type, primitive};
use super::rust_types::identifier;
use super::table::{EnumTarget, Row, Table};

/// What HIP receives for one argument. The recording tests assert this.
#[derive(PartialEq)]
pub enum Passed {
    /// The CUDA parameter at this position, unchanged.
    Parameter(usize),
    Constant(i64),
    /// The CUDA parameter at this position, with each enum value or bit replaced.
    Mapped {
        parameter: usize,
        bits: bool,
        pairs: Vec<(i64, i64)>,
    },
    /// Whatever a conversion function gives.
    Converted,
}

/// One argument of a HIP call, as Rust.
pub struct Argument {
    pub prepare: Option<String>,
    pub pass: String,
    pub finish: Option<String>,
    pub passed: Passed,
}

impl Argument {
    fn direct(pass: String, passed: Passed) -> Self {
        Self { prepare: None, pass, finish: None, passed }
    }

    /// Goes through a value that implements the driver's `Argument` trait.
    fn converted(local: &str, conversion: &str) -> Self {
        Self {
            prepare: Some(format!("let mut {local} = {conversion}?;")),
            pass: format!("{local}.pass()"),
            finish: Some(format!("{local}.finish(call)?;")),
            passed: Passed::Converted,
        }
    }
}

/// Checks that both constants exist.
pub fn pair(apis: &Apis, cuda: &str, hip: &str) -> Result<(String, String)> {
    ensure!(apis.cuda.value(cuda).is_some(), "CUDA has no constant {cuda}");
    ensure!(apis.hip.value(hip).is_some() || hip == "0", "HIP has no constant {hip}");
    Ok((cuda.to_owned(), hip.to_owned()))
}

/// The names that one row can use.
pub struct Scope<'a> {
    pub apis: &'a Apis,
    pub table: &'a Table,
    pub row: &'a Row,
    pub parameters: &'a [Parameter],
    used: BTreeSet<String>,
    /// The local that holds each parameter that was converted by its type.
    converted: BTreeMap<String, String>,
}

impl<'a> Scope<'a> {
    pub fn new(apis: &'a Apis, table: &'a Table, row: &'a Row, parameters: &'a [Parameter]) -> Self {
        Self { apis, table, row, parameters, used: BTreeSet::new(), converted: BTreeMap::new() }
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.parameters.iter().position(|(parameter, _)| parameter == name)
    }

    fn parameter_list(&self) -> String {
        self.parameters.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ")
    }

    fn constant(&self, word: &str) -> Option<i64> {
        match word {
            "NULL" | "false" => Some(0),
            "true" => Some(1),
            "u32::MAX" => Some(u32::MAX.into()),
            "u64::MAX" => Some(-1),
            _ => word.parse().ok().or(self.apis.cuda.value(word)).or(self.apis.hip.value(word)),
        }
    }

    /// A parameter or a constant.
    pub fn word(&mut self, word: &str) -> Result<String> {
        if self.position(word).is_some() {
            self.used.insert(word.to_owned());
            return Ok(identifier(word));
        }
        let known = self.constant(word).is_some();
        ensure!(known, "`{word}` is neither a constant nor a parameter ({})", self.parameter_list());
        Ok(if word == "NULL" { "Default::default()" } else { word }.to_owned())
    }

    /// A call of one of the driver's functions. Without brackets it gets every parameter that is not ignored.
    pub fn call(&mut self, function: &Expression) -> Result<String> {
        self.call_with(function, Self::word)
    }

    /// The same, but a parameter that was converted by its type is passed as a reference to the result.
    pub fn call_on_converted(&mut self, function: &Expression) -> Result<String> {
        self.call_with(function, |scope, word| match scope.converted.get(word) {
            Some(local) => Ok(format!("&{local}")),
            None => scope.word(word),
        })
    }

    fn call_with(&mut self, function: &Expression, spell: fn(&mut Self, &str) -> Result<String>) -> Result<String> {
        ensure!(function.head.contains("::"), "`{}` is not a path such as `memory::free`", function.head);
        let all = self.parameters.iter().map(|(name, _)| name.clone()).filter(|name| !self.row.ignore.contains(name));
        let words = function.words.clone().unwrap_or_else(|| all.collect());
        let words = words.iter().map(|word| Ok(format!(", {}", spell(self, word)?))).collect::<Result<String>>()?;
        Ok(format!("crate::{}(call{words})", function.head))
    }

    pub fn check_parameters(&self) -> Result<()> {
        let row = self.row;
        for name in row.enums.keys().chain(row.bits.keys()).chain(&row.optional).chain(&row.ignore) {
            ensure!(self.position(name).is_some(), "`{name}` is not a parameter ({})", self.parameter_list());
        }
        match self.parameters.iter().find(|(name, _)| !self.used.contains(name) && !row.ignore.contains(name)) {
            Some((name, _)) => bail!("parameter `{name}` is unused; list it under `ignore` if that is right"),
            None => Ok(()),
        }
    }

    pub fn argument(&mut self, given: &Expression, (hip_name, hip_type): &Parameter) -> Result<Argument> {
        let local = format!("hip_{hip_name}");
        if given.words.is_some() {
            return Ok(Argument::converted(&local, &self.call(given)?));
        }
        let (name, word) = (given.head.as_str(), self.word(&given.head)?);
        let Some(position) = self.position(name) else {
            return Ok(Argument::direct(word, Passed::Constant(self.constant(name).unwrap_or_default())));
        };
        let ty = &self.parameters[position].1;
        if let Some((bits, pairs)) = self.row_map(name)? {
            return self.mapped(position, &local, bits, &pairs);
        }
        if let Some((_, function)) = self.table.conversions.iter().find(|(converted, _)| converted == ty) {
            self.converted.insert(name.to_owned(), local.clone());
            let argument = Argument::converted(&local, &self.call(&function.applied_to(name))?);
            // A lookup has nothing to finish, and moving it into that call would stall the quickest calls.
            return Ok(if ty.pointers == 0 { Argument { finish: None, ..argument } } else { argument });
        }
        if ty.pointers <= 1 && self.table.has_section(&ty.name) {
            let method = if ty.pointers == 0 { "to_hip" } else { "output" };
            return Ok(Argument::converted(&local, &format!("{}_MAP.{method}({word})", ty.name)));
        }
        ensure!(!name.to_lowercase().contains("flags"), "`{name}` holds flags: translate them with `bits` or `enum`");
        let pass = unchanged(self.apis, &word, ty, hip_type)
            .with_context(|| format!("`{name}` is a {ty}, which has no conversion to {hip_type}"))?;
        let must_be_given = ty.pointers > 0 && !ty.is_untyped_pointer() && !self.row.optional.iter().any(|o| o == name);
        let prepare = must_be_given.then(|| format!("{word}.check()?;"));
        Ok(Argument { prepare, ..Argument::direct(pass, Passed::Parameter(position)) })
    }

    /// The row's own translation of a parameter, and whether it is one of bits.
    #[expect(clippy::type_complexity)]
    fn row_map(&self, name: &str) -> Result<Option<(bool, Vec<(String, String)>)>> {
        let (bits, pairs): (_, Result<_>) = match (self.row.bits.get(name), self.row.enums.get(name)) {
            (Some(bits), None) => (true, bits.iter().map(|(cuda, hip)| pair(self.apis, cuda, hip)).collect()),
            (None, Some(values)) => {
                let forwarded = values.iter().filter_map(|(cuda, target)| match target {
                    EnumTarget::Hip(hip) => Some(pair(self.apis, cuda, hip)),
                    EnumTarget::Manual { .. } => None,
                });
                (false, forwarded.collect())
            }
            (None, None) => return Ok(None),
            (Some(_), Some(_)) => bail!("`{name}` has both `bits` and `enum`"),
        };
        Ok(Some((bits, pairs?)))
    }

    fn mapped(&self, parameter: usize, local: &str, bits: bool, pairs: &[(String, String)]) -> Result<Argument> {
        let (name, ty) = &self.parameters[parameter];
        let list: String = pairs.iter().map(|(cuda, hip)| format!("\n    ({cuda}, {hip}),")).collect();
        let (constructor, end) = (if bits { "bits" } else { "values" }, if pairs.is_empty() { "" } else { "\n" });
        let mut map = format!("Map::{constructor}(\"{name}\", &[{list}{end}])");
        if let Some(code) = &self.row.otherwise {
            ensure!(code.starts_with("CUDA_ERROR") && self.constant(code).is_some(), "CUDA has no error {code}");
            map += &format!(".otherwise({code})");
        }
        if ty.pointers > 0 {
            return Ok(Argument::converted(local, &format!("{map}.output({})", identifier(name))));
        }
        let number = |word| self.constant(word).unwrap_or_default();
        let pairs = pairs.iter().map(|(cuda, hip)| (number(cuda), number(hip))).collect();
        let prepare = Some(format!("let {local} = {map}.to_hip({})?;", identifier(name)));
        Ok(Argument { prepare, ..Argument::direct(format!("{local} as _"), Passed::Mapped { parameter, bits, pairs }) })
    }
}

/// The Rust that hands a parameter over as it is, if both APIs read its bytes in the same way.
fn unchanged(apis: &Apis, word: &str, cuda: &Type, hip: &Type) -> Option<String> {
    let (from, to) = (apis.cuda.resolve(cuda), apis.hip.resolve(hip));
    if cuda.pointers > 0 && !cuda.is_untyped_pointer() {
        let same = to.is_untyped_pointer() && primitive(&from.name).is_some()
            || layout(&apis.cuda, &from.pointee()?)? == layout(&apis.hip, &to.pointee()?)?;
        return same.then(|| format!("{word}.as_ptr() as _"));
    }
    match (apis.cuda.get(&from.name), apis.hip.get(&to.name)) {
        (Some(Kind::Callback { params, .. }), Some(Kind::Callback { params: hip_params, .. })) => {
            params.iter().map(|p| &p.1).eq(hip_params.iter().map(|p| &p.1)).then(|| word.to_owned())
        }
        (Some(Kind::Record { .. }), _) => {
            (layout(&apis.cuda, &from)? == layout(&apis.hip, &to)?).then(|| format!("std::mem::transmute({word})"))
        }
        _ => {
            let (narrow, wide) = (scalar_size(&from)?, scalar_size(&to)?);
            let cast = if from == to { "" } else { " as _" };
            (narrow <= wide && (from.name == "float") == (to.name == "float")).then(|| format!("{word}{cast}"))
        }
    }
}

fn scalar_size(ty: &Type) -> Option<usize> {
    let (_, size) = primitive(&ty.name)?;
    Some(if ty.pointers > 0 { size_of::<usize>() } else { size })
}

/// The offset and size of every plain value in a type. Enums and handles need converting, so they have no layout.
fn layout(api: &Inventory, ty: &Type) -> Option<Vec<(usize, usize)>> {
    let ty = api.resolve(ty);
    match api.get(&ty.name) {
        Some(Kind::Record { size, fields, .. }) if ty.pointers == 0 => {
            Some([(0, *size)].into_iter().chain(field_layout(api, fields)?).collect())
        }
        Some(Kind::Callback { .. }) => Some(vec![(0, size_of::<usize>())]),
        _ => Some(vec![(0, scalar_size(&ty)?)]),
    }
}

fn field_layout(api: &Inventory, fields: &[Field]) -> Option<Vec<(usize, usize)>> {
    let mut parts = Vec::new();
    for field in fields {
        match &field.ty {
            None => parts.extend(field_layout(api, &field.fields)?),
            Some(ty) => {
                let (start, length) = (field.offset?, field.length.unwrap_or(1));
                parts.extend(layout(api, ty)?.into_iter().map(|(offset, size)| (start + offset, size * length)));
            }
        }
    }
    Some(parts)
}
