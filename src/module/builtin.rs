//! The driver's own kernels, which are written in PTX and compiled like any other.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use parking_lot::Mutex;

use super::code::Code;
use super::function::Launchable;
use super::image::Image;
use super::loaded::Module;
use super::options::JitOptions;
use crate::prelude::*;

/// A context's modules, by the address of their text.
#[derive(Default)]
struct Builtins(Mutex<HashMap<usize, Arc<Module>>>);

/// The kernel `name` of `ptx`, which is loaded once for each context and goes with it.
///
/// This waits for no stream and disturbs no capture.
pub fn builtin(context: &Arc<Context>, ptx: &'static str, name: &str) -> Result<Launchable> {
    let module = match context.state::<Builtins>().0.lock().entry(ptx.as_ptr() as usize) {
        Entry::Occupied(known) => known.get().clone(),
        Entry::Vacant(place) => {
            let image = Image::new("<cuhip>".into(), ptx.as_bytes().into());
            let (code, objects) = Code::load_lazily(&image, &context.device.target()?, &mut JitOptions::default())?;
            place.insert(Module::load(context, Arc::new(code), &objects, None)?).clone()
        }
    };
    Launchable::load(module.function(module.code.find(name)?)?)
}
