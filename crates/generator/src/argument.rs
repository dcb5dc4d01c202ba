//! Turns the words of a row into Rust, and each CUDA parameter into the backend's argument that it stands for.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};

use crate::enums::{self, Map};
use crate::expression::Expression;
use crate::inventory::{Inventory, Parameter, Type};
use crate::layout::{self, Side};
use crate::library::{Library, Symbol};
use crate::table::Row;
use crate::write::rust_types::identifier;

/// One argument of a backend's function, as Rust.
pub struct Argument {
    pub prepare: Option<String>,
    pub pass: String,
    pub finish: Option<String>,
}

impl Argument {
    fn direct(pass: String) -> Self {
        Self { prepare: None, pass, finish: None }
    }

    /// Goes through a `Map`: backwards if the backend writes it.
    fn translated(local: &str, map: &str, word: &str, ty: &Type) -> Self {
        if ty.pointers > 0 {
            return Self::converted(local, &format!("translated_back({map}, {word})"));
        }
        Self {
            prepare: Some(format!("let {local} = {map}.to_backend({word})?;")),
            ..Self::direct(format!("{local} as _"))
        }
    }

    /// Goes through a value that implements the library's `Argument` trait.
    fn converted(local: &str, conversion: &str) -> Self {
        Self {
            prepare: Some(format!("let mut {local} = {conversion}?;")),
            pass: format!("{local}.pass()"),
            finish: Some(format!("{local}.finish(call)?;")),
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

    fn is_constant(&self, word: &str) -> bool {
        ["NULL", "false", "true", "u32::MAX", "u64::MAX"].contains(&word)
            || word.parse().ok().or(self.front().value(word)).or(self.library.backend.value(word)).is_some()
    }

    /// A parameter, a constant, a function of the backend, or a call.
    pub fn word(&mut self, word: &str) -> Result<String> {
        if word.ends_with(')') {
            return self.call(&Expression::try_from(word.to_owned()).map_err(anyhow::Error::msg)?);
        }
        if self.position(word).is_some() {
            self.used.insert(word.to_owned());
            return Ok(identifier(word));
        }
        if let Some(function) = self.backend_function(word) {
            return Ok(function);
        }
        let known = self.is_constant(word);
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
        for name in row.enums.keys().chain(row.bits.keys()).chain(&row.ignore) {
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
            return Ok(Argument::direct(word));
        };
        let ty = &self.parameters[position].1;
        if self.entered == Some(name) {
            return Ok(Argument::direct(format!("{word}.pass()")));
        }
        if let Some(map) = self.row_map(name)? {
            return Ok(Argument::translated(&local, &map, &word, ty));
        }
        if let Some((_, function)) = self.library.table.conversions.iter().find(|(converted, _)| converted == ty) {
            self.converted.insert(name.to_owned(), local.clone());
            let argument = Argument::converted(&local, &self.call(&function.applied_to(name))?);
            // A lookup has nothing to finish, and moving it into that call would stall the quickest calls.
            return Ok(if ty.pointers == 0 { Argument { finish: None, ..argument } } else { argument });
        }
        let enumeration = self.front().enumeration(&ty.name).map(|(name, _)| name);
        let is_translated =
            |map: &&Map| ty.pointers == 0 || ty.pointers == 1 && !ty.constant && map.identical_to.is_none();
        if let Some(map) =
            self.maps.iter().find(|map| map.front.is_some() && map.front == enumeration).filter(is_translated)
        {
            return Ok(Argument::translated(&local, &format!("{}_MAP", map.name), &word, ty));
        }
        let holds_flags = name.to_lowercase().contains("flags") && !same_flags;
        ensure!(!holds_flags, "`{name}` holds flags: translate them with `bits` or `enum`");
        let (front, backend) = (self.front(), &self.library.backend);
        if self.symbol.wide.is_some() && layout::is_narrower(&front.resolve(ty), &backend.resolve(wanted)) {
            return Ok(Argument::direct(format!("narrowed({word})?")));
        }
        let sides = (Side { api: front, maps: Some(self.maps) }, Side { api: backend, maps: None });
        let pass = layout::unchanged(&word, (sides.0, ty), (sides.1, wanted))
            .with_context(|| format!("`{name}` is a {ty}, which has no conversion to {wanted}"))?;
        let is_checked = ty.pointers > 0 && !ty.is_untyped_pointer() && !self.library.manifest.device_pointers;
        let prepare = is_checked.then(|| format!("{word}.check()?;"));
        Ok(Argument { prepare, ..Argument::direct(pass) })
    }

    /// The row's own translation of a parameter, as a `Map` in Rust.
    fn row_map(&self, name: &str) -> Result<Option<String>> {
        let (constructor, listed) = match (self.row.bits.get(name), self.row.enums.get(name)) {
            (Some(bits), None) => ("bits", bits),
            (None, Some(values)) => ("values", values),
            (None, None) => return Ok(None),
            (Some(_), Some(_)) => bail!("`{name}` has both `bits` and `enum`"),
        };
        let pairs = listed.iter().map(|(cuda, backend)| enums::pair(self.library, cuda, backend));
        Ok(Some(format!(
            "Map::{constructor}(\"{name}\", {})",
            pair_list(self.library, &pairs.collect::<Result<Vec<_>>>()?)
        )))
    }
}

/// Pairs of constants, as a Rust slice.
pub fn pair_list(library: &Library, pairs: &[(String, String)]) -> String {
    let line = |(cuda, backend): &(String, String)| {
        format!("\n    ({}, {}),", library.front().as_u32(cuda), library.backend.as_u32(backend))
    };
    format!("&[{}{}]", pairs.iter().map(line).collect::<String>(), if pairs.is_empty() { "" } else { "\n" })
}
