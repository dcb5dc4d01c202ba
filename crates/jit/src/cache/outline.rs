//! Keeps the outline of a large PTX module, so that later runs need not parse all of it to find one kernel.

use cuhip_ptx::{Diagnostic, Module};
use xxhash_rust::xxh3::xxh3_128;

use super::{BUILD, keep, recall};

/// A smaller text is parsed within three milliseconds.
const LARGE_BYTES: usize = 256 << 10;

/// [`Module::load`], which checks each large text only once.
pub(crate) fn load_module(file: &str, text: &[u8]) -> Result<Module, Diagnostic> {
    if text.len() < LARGE_BYTES {
        return Module::load(file, text);
    }
    let name = format!("the outline of PTX {:032x} for cuhip {BUILD}", xxh3_128(text));
    let restore =
        |outline: Vec<u8>| Module::restore(file, text, &mut rmp_serde::Deserializer::from_read_ref(&outline)).ok();
    if let Some(module) = recall(&name).and_then(restore) {
        log::debug!("found the outline of {file} on disk");
        return Ok(module);
    }
    let module = Module::load(file, text)?;
    if let Ok(outline) = rmp_serde::to_vec(&module.outline()) {
        keep(&name, &outline);
    }
    Ok(module)
}
