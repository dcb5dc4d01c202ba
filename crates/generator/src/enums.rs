//! Pairs the constants of one of NVIDIA's enums with those of a backend's.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::library::Library;
use crate::table::Section;

/// A section named after an enum of either side.
pub struct Map {
    pub name: String,
    /// NVIDIA's constant, then the backend's.
    pub pairs: Vec<(String, String)>,
    /// NVIDIA's constants that are refused as not supported.
    pub unsupported: Vec<String>,
    /// The own name of NVIDIA's enum, if the section has its name.
    pub front: Option<String>,
    /// The own name of the backend's enum, if each of NVIDIA's constants has its value there.
    pub identical_to: Option<String>,
}

#[derive(Deserialize)]
struct Keys {
    pairs_with: Option<String>,
    numbered_as: Option<String>,
    prefixes: Option<Vec<String>>,
    #[serde(default)]
    unpaired: Vec<String>,
    #[serde(flatten)]
    listed: BTreeMap<String, String>,
}

/// Checks that both constants exist.
pub fn pair(library: &Library, cuda: &str, backend: &str) -> Result<(String, String)> {
    ensure!(library.front().value(cuda).is_some(), "CUDA has no constant {cuda}");
    ensure!(library.backend.value(backend).is_some() || backend == "0", "the backend has no constant {backend}");
    Ok((cuda.to_owned(), backend.to_owned()))
}

/// What is left of a name without case, underscores and the longest of `prefixes`.
fn stem(name: &str, prefixes: &[String]) -> String {
    let plain = |text: &str| text.replace('_', "").to_lowercase();
    let name = plain(name);
    let rests = prefixes.iter().filter_map(|prefix| name.strip_prefix(&plain(prefix)));
    rests.min_by_key(|rest| rest.len()).unwrap_or(&name).to_owned()
}

pub fn map(library: &Library, section: &Section) -> Result<Map> {
    let Keys { pairs_with, numbered_as, prefixes, unpaired, listed } = section.keys.clone().try_into()?;
    let front = library.front().enumeration(&section.name).map(|(name, _)| name);
    let (own, other) =
        if front.is_some() { (library.front(), &library.backend) } else { (&library.backend, library.front()) };
    let (_, constants) = own.enumeration(&section.name).context("it is no enum")?;
    let by_number = numbered_as.is_some();
    let others = pairs_with
        .or(numbered_as)
        .map(|name| other.enumeration(&name).with_context(|| format!("the other side has no enum {name}")));
    let others = others.transpose()?;
    if let Some(stranger) = unpaired.iter().find(|name| constants.iter().all(|(constant, _)| constant != *name)) {
        bail!("it has no constant {stranger}");
    }

    let mut partners: Vec<_> = listed.iter().collect();
    if let Some((_, others)) = &others {
        let prefixes = prefixes.as_ref().unwrap_or(&library.manifest.prefixes);
        let (mut by_name, mut lonely) = (Vec::new(), Vec::new());
        for (name, number) in
            constants.iter().filter(|(name, _)| !listed.contains_key(name) && !unpaired.contains(name))
        {
            let fits = |(other, its_number): &&(String, i64)| {
                if by_number { its_number == number } else { stem(other, prefixes) == stem(name, prefixes) }
            };
            match others.iter().find(fits) {
                Some((other, _)) => by_name.push((name, other)),
                None => lonely.push(name.as_str()),
            }
        }
        ensure!(lonely.is_empty(), "pair these by hand, or list them under `unpaired`: {}", lonely.join(", "));
        // Translating back takes the first pair that fits, which must be the one with the same name.
        partners.splice(..0, by_name);
    }
    let ordered = |(own, other): (&String, &String)| {
        if front.is_some() { pair(library, own, other) } else { pair(library, other, own) }
    };
    let pairs = partners.into_iter().map(ordered).collect::<Result<Vec<_>>>()?;
    let values_agree =
        pairs.iter().all(|(cuda, backend)| library.front().value(cuda) == library.backend.value(backend));
    let identical_to = others.filter(|_| front.is_some() && unpaired.is_empty() && values_agree).map(|(name, _)| name);
    let unsupported = if front.is_some() { unpaired } else { Vec::new() };
    Ok(Map { name: section.name.clone(), pairs, unsupported, front, identical_to })
}
