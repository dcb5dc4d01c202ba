//! Turns the words of a row into Rust, and each CUDA parameter into the backend's argument that it stands for.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};

use crate::enums::{self, Map};
use crate::expression::Expression;
use crate::inventory::{Inventory, Parameter};
use crate::layout::{self, Side};
use crate::library::{Library, Symbol};
use crate::table::{EnumTarget, Row};
use crate::write::rust_types::identifier;

/// What the backend receives for one argument. The recording tests assert this.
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

/// One argument of a backend's function, as Rust.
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

    /// Goes through a value that implements the library's `Argument` trait.
    fn converted(local: &str, conversion: &str) -> Self {
        Self {
            prepare: Some(format!("let mut {local} = {conversion}?;")),
            pass: format!("{local}.pass()"),
            finish: Some(format!("{local}.finish(call)?;")),
            passed: Passed::Converted,
        }
    }
}

/// The names that one row can use for one symbol.
pub struct Scope<'a> {
    pub library: &'a Library,
    pub symbol: &'a Symbol,
    pub row: &'a Row,
    pub parameters: &'a [Parameter],
    maps: &'a [Map],
    used: BTreeSet<String>,
    /// The local that holds each parameter that was converted by its type.
    converted: BTreeMap<String, String>,
    /// The parameter that the function around the row has replaced with its own value.
    pub entered: Option<&'a str>,
}

impl<'a> Scope<'a> {
    pub fn new(
        library: &'a Library,
        maps: &'a [Map],
        symbol: &'a Symbol,
        row: &'a Row,
        parameters: &'a [Parameter],
    ) -> Self {
        Self {
            library,
            symbol,
            row,
            parameters,
            maps,
            used: BTreeSet::new(),
            converted: BTreeMap::new(),
            entered: None,
        }
    }

    fn front(&self) -> &'a Inventory {
        &self.library.majors[self.symbol.major]
    }

    /// The backend's symbol for a function. It has the suffix of the exported symbol, if the backend has such a form.
    pub fn backend_function(&self, name: &str) -> Option<String> {
        let backend = &self.library.backend;
        let current = backend.current_symbol(name);
        let suffixed =
            self.symbol.wide.iter().chain(&self.symbol.per_thread).map(|suffix| format!("{current}{suffix}"));
        suffixed.chain([current.to_owned()]).find(|name| backend.signature(name).is_some())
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
            _ => word.parse().ok().or(self.front().value(word)).or(self.library.backend.value(word)),
        }
    }

    /// A parameter, a constant, or a function of the backend.
    pub fn word(&mut self, word: &str) -> Result<String> {
        if self.position(word).is_some() {
            self.used.insert(word.to_owned());
            return Ok(identifier(word));
        }
        if let Some(function) = self.backend_function(word) {
            return Ok(function);
        }
        let known = self.constant(word).is_some();
        ensure!(known, "`{word}` is neither a constant nor a parameter ({})", self.parameter_list());
        Ok(if word == "NULL" { "Default::default()" } else { word }.to_owned())
    }

    /// A call of one of the library's functions. `..`, or no brackets, stands for every parameter that is not ignored.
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
        let written = function.words.clone().unwrap_or_else(|| vec!["..".to_owned()]);
        let words: Vec<_> = written
            .into_iter()
            .flat_map(|word| if word == ".." { all.clone().collect() } else { vec![word] })
            .collect();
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

    pub fn argument(
        &mut self,
        given: &Expression,
        (wanted_name, wanted): &Parameter,
        same_flags: bool,
    ) -> Result<Argument> {
        let local = format!("to_{wanted_name}");
        if given.words.is_some() {
            return Ok(Argument::converted(&local, &self.call(given)?));
        }
        let (name, word) = (given.head.as_str(), self.word(&given.head)?);
        let Some(position) = self.position(name) else {
            return Ok(Argument::direct(word, Passed::Constant(self.constant(name).unwrap_or_default())));
        };
        let ty = &self.parameters[position].1;
        if self.entered == Some(name) {
            return Ok(Argument::direct(format!("{word}.pass()"), Passed::Converted));
        }
        if let Some((bits, pairs)) = self.row_map(name)? {
            return self.mapped(position, &local, bits, &pairs);
        }
        if let Some((_, function)) = self.library.table.conversions.iter().find(|(converted, _)| converted == ty) {
            self.converted.insert(name.to_owned(), local.clone());
            let argument = Argument::converted(&local, &self.call(&function.applied_to(name))?);
            // A lookup has nothing to finish, and moving it into that call would stall the quickest calls.
            return Ok(if ty.pointers == 0 { Argument { finish: None, ..argument } } else { argument });
        }
        let enumeration = self.front().enumeration(&ty.name).map(|(name, _)| name);
        match self.maps.iter().find(|map| map.front.is_some() && map.front == enumeration) {
            Some(map) if ty.pointers == 0 => {
                let prepare = Some(format!("let {local} = {}_MAP.to_backend({word})?;", map.name));
                return Ok(Argument { prepare, ..Argument::direct(format!("{local} as _"), Passed::Converted) });
            }
            Some(map) if ty.pointers == 1 && !ty.constant && map.identical_to.is_none() => {
                return Ok(Argument::converted(&local, &format!("translated_back({}_MAP, {word})", map.name)));
            }
            _ => {}
        }
        let holds_flags = name.to_lowercase().contains("flags") && !same_flags;
        ensure!(!holds_flags, "`{name}` holds flags: translate them with `bits` or `enum`");
        let (front, backend) = (self.front(), &self.library.backend);
        if self.symbol.wide.is_some() && layout::is_narrower(&front.resolve(ty), &backend.resolve(wanted)) {
            return Ok(Argument::direct(format!("narrowed({word})?"), Passed::Parameter(position)));
        }
        let sides = (Side { api: front, maps: Some(self.maps) }, Side { api: backend, maps: None });
        let pass = layout::unchanged(&word, (sides.0, ty), (sides.1, wanted))
            .with_context(|| format!("`{name}` is a {ty}, which has no conversion to {wanted}"))?;
        let is_checked = ty.pointers > 0 && !ty.is_untyped_pointer() && !self.library.manifest.device_pointers;
        let prepare = (is_checked && !self.row.optional.iter().any(|o| o == name)).then(|| format!("{word}.check()?;"));
        Ok(Argument { prepare, ..Argument::direct(pass, Passed::Parameter(position)) })
    }

    /// The row's own translation of a parameter, and whether it is one of bits.
    #[expect(clippy::type_complexity)]
    fn row_map(&self, name: &str) -> Result<Option<(bool, Vec<(String, String)>)>> {
        let pair = |cuda, backend| enums::pair(self.library, cuda, backend);
        let (bits, pairs): (_, Result<_>) = match (self.row.bits.get(name), self.row.enums.get(name)) {
            (Some(bits), None) => (true, bits.iter().map(|(cuda, backend)| pair(cuda, backend)).collect()),
            (None, Some(values)) => {
                let forwarded = values.iter().filter_map(|(cuda, target)| match target {
                    EnumTarget::Constant(backend) => Some(pair(cuda, backend)),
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
        let constructor = if bits { "bits" } else { "values" };
        let mut map = format!("Map::{constructor}(\"{name}\", {})", pair_list(self.library, pairs));
        if let Some(code) = &self.row.otherwise {
            ensure!(self.constant(code).is_some(), "CUDA has no error {code}");
            map += &format!(".otherwise({code})");
        }
        if ty.pointers > 0 {
            return Ok(Argument::converted(local, &format!("translated_back({map}, {})", identifier(name))));
        }
        let number = |word| self.constant(word).unwrap_or_default();
        let pairs = pairs.iter().map(|(cuda, backend)| (number(cuda), number(backend))).collect();
        let prepare = Some(format!("let {local} = {map}.to_backend({})?;", identifier(name)));
        Ok(Argument { prepare, ..Argument::direct(format!("{local} as _"), Passed::Mapped { parameter, bits, pairs }) })
    }
}

/// Pairs of constants, as a Rust slice.
pub fn pair_list(library: &Library, pairs: &[(String, String)]) -> String {
    let line = |(cuda, backend): &(String, String)| {
        format!("\n    ({}, {}),", library.front().as_u32(cuda), library.backend.as_u32(backend))
    };
    format!("&[{}{}]", pairs.iter().map(line).collect::<String>(), if pairs.is_empty() { "" } else { "\n" })
}
