//! `--query-gpu` and `--query-compute-apps`.

use crate::fields::Field;
use crate::types::*;
use crate::{BAD_ARGUMENT, Failure};

#[derive(Clone, Copy, Default)]
pub struct Format {
    has_header: bool,
    has_units: bool,
}

impl Format {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let words: Vec<_> = text.split(',').map(str::trim).collect();
        let is_valid = words.contains(&"csv") && words.iter().all(|word| ["csv", "noheader", "nounits"].contains(word));
        let format = Self { has_header: !words.contains(&"noheader"), has_units: !words.contains(&"nounits") };
        is_valid.then_some(format).ok_or("it must be csv[,noheader][,nounits]")
    }
}

pub struct Query<T: 'static> {
    fields: Vec<&'static Field<T>>,
    format: Format,
}

fn line(cells: impl Iterator<Item = String>) -> String {
    cells.collect::<Vec<_>>().join(", ") + "\n"
}

fn with_unit(name: &str, unit: &str) -> String {
    if unit.is_empty() { name.into() } else { format!("{name} [{unit}]") }
}

pub fn help<T>(fields: &[Field<T>]) -> String {
    fields.iter().map(|field| with_unit(&field.names.replace(' ', " or "), field.unit) + "\n").collect()
}

impl<T> Query<T> {
    pub fn new(known: &'static [Field<T>], names: &str, format: Format) -> Result<Self, Failure> {
        let find = |name: &str| {
            let unknown =
                || Failure(BAD_ARGUMENT, format!("there is no field {name:?}. --help says how to list them."));
            known.iter().find(|field| field.names.split(' ').any(|known| known == name)).ok_or_else(unknown)
        };
        Ok(Self { fields: names.split(',').map(str::trim).map(find).collect::<Result<_, _>>()?, format })
    }

    /// It names the units even under `nounits`.
    pub fn header(&self) -> String {
        let title = |field: &&Field<T>| with_unit(field.names.split(' ').next().unwrap_or_default(), field.unit);
        if self.format.has_header { line(self.fields.iter().map(title)) } else { String::new() }
    }

    pub fn rows(&self, subjects: &[T]) -> String {
        subjects.iter().map(|subject| line(self.fields.iter().map(|field| self.cell(field, subject)))).collect()
    }

    /// Scripts split at commas and know no quotes, so a value holds none.
    fn cell(&self, field: &Field<T>, subject: &T) -> String {
        match (field.read)(subject) {
            Ok(value) if self.format.has_units && !field.unit.is_empty() => format!("{value} {}", field.unit),
            Ok(value) => value.replace(',', " "),
            Err(NVML_ERROR_NOT_SUPPORTED) => "[N/A]".into(),
            Err(NVML_ERROR_NOT_FOUND) => "[Not Found]".into(),
            Err(NVML_ERROR_NO_PERMISSION) => "[Insufficient Permissions]".into(),
            Err(NVML_ERROR_GPU_IS_LOST) => "[GPU is lost]".into(),
            Err(_) => "[Unknown Error]".into(),
        }
    }
}
