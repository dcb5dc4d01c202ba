//! Reads `mapping/*.toml`. `mapping/README.md` describes the format.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;

use super::expression::Expression;
use super::inventory::{Inventory, Type};

/// The state that must exist before a call does anything.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Needs {
    Nothing,
    Init,
    NoBadContext,
    Context,
}

#[derive(Clone, Deserialize)]
#[serde(untagged)]
pub enum EnumTarget {
    Hip(String),
    Manual { manual: Expression },
}

#[derive(Clone, Deserialize)]
#[serde(untagged)]
pub enum Hooks {
    One(Expression),
    Several(Vec<Expression>),
}

/// What the table says of one version of a function.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Row {
    pub hip: Option<String>,
    pub manual: Option<Expression>,
    pub unsupported: Option<String>,
    pub refusal: Option<String>,
    pub needs: Option<Needs>,
    pub spoils_capture: bool,
    pub args: Option<Vec<Expression>>,
    #[serde(rename = "enum")]
    pub enums: BTreeMap<String, BTreeMap<String, EnumTarget>>,
    pub bits: BTreeMap<String, BTreeMap<String, String>>,
    pub otherwise: Option<String>,
    pub shortcut: Option<Expression>,
    pub before: Option<Hooks>,
    pub check: Option<Hooks>,
    pub after: Option<Hooks>,
    pub optional: Vec<String>,
    pub ignore: Vec<String>,
    pub differs: Option<String>,
}

/// A named table of a file, and where it starts.
pub struct Section {
    pub name: String,
    pub place: String,
    pub keys: toml::Table,
}

impl Section {
    const VARIANTS: [&str; 5] = ["v1", "v2", "v3", "v4", "per_thread"];

    pub fn has_variant(&self, variant: &str) -> bool {
        self.keys.contains_key(variant)
    }

    /// The row with the keys of each of `variants` laid over it.
    pub fn row(&self, variants: &[&str]) -> Result<Row> {
        let mut keys = self.keys.clone();
        keys.retain(|key, _| !Self::VARIANTS.contains(&key));
        for variant in variants.iter().filter_map(|variant| self.keys.get(*variant)) {
            let variant = variant.as_table().context("a variant must be a table")?;
            if variant.contains_key("manual") || variant.contains_key("unsupported") {
                keys.retain(|key, _| key == "needs" || key == "differs");
            } else if variant.contains_key("hip") {
                keys.retain(|key, _| !["manual", "unsupported", "args"].contains(&key));
            }
            keys.extend(variant.clone());
        }
        keys.try_into().map_err(|error: toml::de::Error| anyhow!("{}", error.message()))
    }
}

/// One file.
pub struct Area {
    pub name: String,
    /// The first comment line.
    pub title: String,
    pub needs: Option<Needs>,
    pub rows: Vec<Section>,
    /// Sections named after an enum type.
    pub maps: Vec<Section>,
}

/// All files.
#[derive(Default)]
pub struct Table {
    pub areas: Vec<Area>,
    /// The function that converts parameters of each type.
    pub conversions: Vec<(Type, Expression)>,
    /// HIP functions that must not be called, and why.
    pub stubs: BTreeMap<String, String>,
}

impl Table {
    pub fn read(folder: &Path) -> Result<Self> {
        let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
        paths.sort();
        let mut table = Self::default();
        for path in paths {
            table.add(&path.file_stem().unwrap_or_default().to_string_lossy(), &fs::read_to_string(&path)?)?;
        }
        Ok(table)
    }

    pub fn add(&mut self, name: &str, text: &str) -> Result<()> {
        let at = |offset: usize| format!("mapping/cuda/{name}.toml:{}", text[..offset].matches('\n').count() + 1);
        let parsed: BTreeMap<toml::Spanned<String>, toml::Value> = toml::from_str(text)
            .map_err(|error| anyhow!("{}: {}", at(error.span().map_or(0, |span| span.start)), error.message()))?;
        let mut entries: Vec<_> = parsed.into_iter().collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        let title = text.lines().next().unwrap_or_default().trim_start_matches("# ").to_owned();
        let mut area = Area { name: name.to_owned(), title, needs: None, rows: Vec::new(), maps: Vec::new() };
        for (key, value) in entries {
            let place = format!("{}: {}", at(key.span().start), key.get_ref());
            self.add_entry(&mut area, key.into_inner(), value, &place).context(place)?;
        }
        self.areas.push(area);
        Ok(())
    }

    fn add_entry(&mut self, area: &mut Area, name: String, value: toml::Value, place: &str) -> Result<()> {
        match name.as_str() {
            "needs" => area.needs = Some(value.try_into()?),
            "stubs" => self.stubs.extend(value.try_into::<BTreeMap<_, _>>()?),
            "types" => {
                let listed: BTreeMap<String, Expression> = value.try_into()?;
                self.conversions.extend(listed.into_iter().map(|(ty, function)| (ty.into(), function)));
            }
            _ => {
                if let Some(other) = self.sections().find(|other| other.name == name) {
                    bail!("it is also at {}", other.place);
                }
                let list = if name.starts_with("cu") { &mut area.rows } else { &mut area.maps };
                list.push(Section { name, place: place.to_owned(), keys: value.try_into()? });
            }
        }
        Ok(())
    }

    fn sections(&self) -> impl Iterator<Item = &Section> {
        self.areas.iter().flat_map(|area| area.rows.iter().chain(&area.maps))
    }

    pub fn has_section(&self, name: &str) -> bool {
        self.sections().any(|section| section.name == name)
    }

    /// Every exported function must have a row, if only to say why it is refused.
    pub fn check_complete(&self, cuda: &Inventory) -> Result<()> {
        let missing: Vec<_> = cuda.families.keys().filter(|base| !self.has_section(base)).cloned().collect();
        ensure!(missing.is_empty(), "mapping/ has no row for {}", missing.join(", "));
        Ok(())
    }
}
