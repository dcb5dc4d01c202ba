//! One row for several functions: `cublas{S,D}axpy` with `rocblas_{s,d}axpy`.

use anyhow::{Result, ensure};

/// The start of the first list in braces, its choices, and the rest.
fn split(text: &str) -> Option<(&str, Vec<&str>, &str)> {
    let (start, rest) = text.split_once('{')?;
    let (list, rest) = rest.split_once('}')?;
    Some((start, list.split(',').map(str::trim).collect(), rest))
}

/// Each member's name and keys. A name with no list is its own only member.
pub fn members(name: &str, keys: &toml::Value) -> Result<Vec<(String, toml::Value)>> {
    let Some((_, choices, _)) = split(name) else { return Ok(vec![(name.to_owned(), keys.clone())]) };
    let count = choices.len();
    (0..count).map(|index| Ok((choose(name, index, count)?, choose_in(keys, index, count)?))).collect()
}

/// All lists of a row move in step.
fn choose(text: &str, index: usize, count: usize) -> Result<String> {
    let Some((start, choices, rest)) = split(text) else { return Ok(text.to_owned()) };
    ensure!(choices.len() == count, "`{text}` lists {} choices for a family of {count}", choices.len());
    Ok(format!("{start}{}{}", choices[index], choose(rest, index, count)?))
}

fn choose_in(value: &toml::Value, index: usize, count: usize) -> Result<toml::Value> {
    use toml::Value::{Array, String, Table};
    let inner = |value| choose_in(value, index, count);
    Ok(match value {
        String(text) => String(choose(text, index, count)?),
        Array(values) => Array(values.iter().map(inner).collect::<Result<_>>()?),
        Table(keys) => Table(keys.iter().map(|(key, value)| Ok((key.clone(), inner(value)?))).collect::<Result<_>>()?),
        other => other.clone(),
    })
}
