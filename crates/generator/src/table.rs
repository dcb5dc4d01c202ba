//! Reads a library's rows. `mapping/README.md` describes the format.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, anyhow, bail, ensure};
use regex_lite::Regex;
use serde::Deserialize;

use crate::expression::Expression;
use crate::family;
use crate::inventory::Type;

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
    pub call: Option<String>,
    pub manual: Option<Expression>,
    pub unsupported: Option<String>,
    pub needs: Option<String>,
    pub spoils_capture: bool,
    pub args: Option<Vec<Expression>>,
    #[serde(rename = "enum")]
    pub enums: BTreeMap<String, BTreeMap<String, String>>,
    pub bits: BTreeMap<String, BTreeMap<String, String>>,
    pub before: Option<Hooks>,
    pub check: Option<Hooks>,
    pub after: Option<Hooks>,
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
    /// The keys that hold other keys for some of the function's symbols.
    pub fn variants(&self) -> impl Iterator<Item = &str> {
        let is_version = |key: &str| key.strip_prefix('v').is_some_and(|rest| rest.starts_with(char::is_numeric));
        self.keys.keys().map(String::as_str).filter(move |key| is_version(key) || *key == "wide")
    }

    /// The row with the keys of each of `variants` laid over it.
    pub fn row(&self, variants: &[String]) -> Result<Row> {
        let mut keys = self.keys.clone();
        keys.retain(|key, _| self.variants().all(|variant| variant != key));
        for variant in variants.iter().filter_map(|variant| self.keys.get(variant)) {
            let variant = variant.as_table().context("a variant must be a table")?;
            if variant.contains_key("manual") || variant.contains_key("unsupported") {
                keys.retain(|key, _| key == "needs" || key == "differs");
            } else if variant.contains_key("call") {
                keys.retain(|key, _| !["manual", "unsupported", "args"].contains(&key));
            }
            keys.extend(variant.clone());
        }
        keys.try_into().map_err(|error: toml::de::Error| anyhow!("{}", error.message()))
    }
}

/// One reason for many functions.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Refusal {
    reason: String,
    functions: Vec<String>,
}

/// One file.
#[derive(Default)]
pub struct Area {
    pub name: String,
    /// The first comment line.
    pub title: String,
    pub needs: Option<String>,
    pub rows: Vec<Section>,
    /// Sections named after an enum type.
    pub maps: Vec<Section>,
    /// Each with its place.
    refusals: Vec<(String, Refusal)>,
}

/// All files of one library.
#[derive(Default)]
pub struct Table {
    pub areas: Vec<Area>,
    /// The function that converts parameters of each type.
    pub conversions: Vec<(Type, Expression)>,
    /// The function inside which a row runs if it has a parameter of that type.
    pub around: Vec<(Type, Expression)>,
    /// Functions of the backend that must not be called, and why.
    pub stubs: BTreeMap<String, String>,
    /// Where each section is.
    places: HashMap<String, String>,
}

fn by_type(value: toml::Value) -> Result<impl Iterator<Item = (Type, Expression)>> {
    Ok(value.try_into::<BTreeMap<String, _>>()?.into_iter().map(|(ty, function)| (ty.into(), function)))
}

fn claim(places: &mut HashMap<String, String>, name: &str, place: &str) -> Result<()> {
    places.insert(name.to_owned(), place.to_owned()).map_or(Ok(()), |other| bail!("{name} is also at {other}"))
}

impl Table {
    pub fn add(&mut self, path: &str, name: &str, text: &str, is_enum: impl Fn(&str) -> bool) -> Result<()> {
        let at = |offset: usize| format!("{path}:{}", text[..offset].matches('\n').count() + 1);
        let parsed: BTreeMap<toml::Spanned<String>, toml::Value> = toml::from_str(text)
            .map_err(|error| anyhow!("{}: {}", at(error.span().map_or(0, |span| span.start)), error.message()))?;
        let mut entries: Vec<_> = parsed.into_iter().collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        let title = text.lines().next().unwrap_or_default().trim_start_matches("# ").to_owned();
        let mut area = Area { name: name.to_owned(), title, ..Area::default() };
        for (key, value) in entries {
            let place = format!("{}: {}", at(key.span().start), key.get_ref());
            self.add_entry(&mut area, key.get_ref(), value, &place, &is_enum).context(place)?;
        }
        self.areas.push(area);
        Ok(())
    }

    fn add_entry(
        &mut self,
        area: &mut Area,
        name: &str,
        value: toml::Value,
        place: &str,
        is_enum: &dyn Fn(&str) -> bool,
    ) -> Result<()> {
        match name {
            "needs" => area.needs = Some(value.try_into()?),
            "stubs" => self.stubs.extend(value.try_into::<BTreeMap<_, _>>()?),
            "types" => self.conversions.extend(by_type(value)?),
            "around" => self.around.extend(by_type(value)?),
            "unsupported" => {
                area.refusals.extend(value.try_into::<Vec<_>>()?.into_iter().map(|it| (place.to_owned(), it)));
            }
            _ => {
                for (name, keys) in family::members(name, &value)? {
                    claim(&mut self.places, &name, place)?;
                    let list = if is_enum(&name) { &mut area.maps } else { &mut area.rows };
                    list.push(Section { name, place: place.to_owned(), keys: keys.try_into()? });
                }
            }
        }
        Ok(())
    }

    /// Turns the shared refusals into rows.
    pub fn add_refusals<'a>(&mut self, functions: impl Iterator<Item = &'a String> + Clone) -> Result<()> {
        // Exact names come first, since a `*` takes only what is left.
        for wildcards in [false, true] {
            for Area { refusals, rows, .. } in &mut self.areas {
                for (place, Refusal { reason, functions: listed }) in refusals.iter() {
                    let keys = toml::Table::from_iter([("unsupported".to_owned(), reason.as_str().into())]);
                    for pattern in listed.iter().filter(|pattern| pattern.contains('*') == wildcards) {
                        for name in chosen(pattern, functions.clone(), &self.places).context(place.clone())? {
                            claim(&mut self.places, &name, place).context(place.clone())?;
                            rows.push(Section { name, place: place.clone(), keys: keys.clone() });
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Every function must have a row, if only to say why it is refused.
    pub fn check_complete<'a>(&self, functions: impl Iterator<Item = &'a String>) -> Result<()> {
        let missing: Vec<_> = functions.filter(|base| !self.places.contains_key(*base)).cloned().collect();
        ensure!(missing.is_empty(), "there is no row for {}", missing.join(", "));
        Ok(())
    }
}

/// The functions that an entry of a shared refusal stands for.
fn chosen<'a>(
    pattern: &str,
    functions: impl Iterator<Item = &'a String>,
    taken: &HashMap<String, String>,
) -> Result<Vec<String>> {
    let members: Vec<_> = family::members(pattern, &false.into())?.into_iter().map(|(name, _)| name).collect();
    if !pattern.contains('*') {
        return Ok(members);
    }
    let any = Regex::new(&format!("^({})$", members.join("|").replace('*', ".*")))?;
    let left: Vec<_> = functions.filter(|name| any.is_match(name) && !taken.contains_key(*name)).cloned().collect();
    ensure!(!left.is_empty(), "`{pattern}` matches no function that lacks a row");
    Ok(left)
}
