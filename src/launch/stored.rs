//! The launches of CUDA 3, whose block and arguments are stored in the function beforehand.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Launch, Shape};
use crate::prelude::*;
use crate::{module, stream};

const MOST_PARAMETER_BYTES: usize = 4096;

#[derive(Clone, Default)]
struct Setup {
    block: [u32; 3],
    shared_bytes: u32,
    arguments: Vec<u8>,
    /// How much of the arguments a launch passes.
    size: usize,
}

/// For the functions of one context.
#[derive(Default)]
struct Setups(Mutex<FxHashMap<CUfunction, Setup>>);

fn with_setup<R>(call: &Call, function: CUfunction, body: impl FnOnce(&mut Setup) -> Result<R>) -> Result<R> {
    let owner = module::context_of(function);
    if owner == CUcontext::NULL {
        return Err(Error::new(CUDA_ERROR_INVALID_HANDLE, "the handle is not that of a function"));
    }
    let setups = crate::context::named(call, owner)?.state::<Setups>();
    let mut setups = setups.0.lock();
    if setups.len() == setups.capacity() && !setups.contains_key(&function) {
        setups.retain(|&function, _| module::context_of(function) == owner);
    }
    body(setups.entry(function).or_default())
}

pub fn set_block(call: &Call, function: CUfunction, x: i32, y: i32, z: i32) -> Result {
    with_setup(call, function, |setup| {
        require(x > 0 && y > 0 && z > 0, "the block is empty").map(|()| setup.block = [x, y, z].map(i32::unsigned_abs))
    })
}

pub fn set_shared_size(call: &Call, function: CUfunction, bytes: u32) -> Result {
    with_setup(call, function, |setup| {
        setup.shared_bytes = bytes;
        Ok(())
    })
}

pub fn set_size(call: &Call, function: CUfunction, size: u32) -> Result {
    with_setup(call, function, |setup| {
        require(size as usize <= MOST_PARAMETER_BYTES, "the parameters are too long")
            .map(|()| setup.size = size as usize)
    })
}

fn store(call: &Call, function: CUfunction, offset: i32, bytes: &[u8]) -> Result {
    with_setup(call, function, |setup| {
        let (start, end) = (offset as u32 as usize, offset as u32 as usize + bytes.len());
        require(end <= MOST_PARAMETER_BYTES, "the argument lies beyond the room for parameters")?;
        setup.arguments.resize(setup.arguments.len().max(end), 0);
        setup.arguments[start..end].copy_from_slice(bytes);
        Ok(())
    })
}

pub fn set_number(call: &Call, function: CUfunction, offset: i32, value: impl bytemuck::Pod) -> Result {
    store(call, function, offset, bytemuck::bytes_of(&value))
}

pub fn set_bytes(call: &Call, function: CUfunction, offset: i32, data: List<u8>) -> Result {
    store(call, function, offset, data.get()?)
}

/// A kernel reaches the texture references of its module without this, so NVIDIA's driver only checks the call too.
pub fn set_texture(call: &Call, function: CUfunction, unit: i32, texture: CUtexref) -> Result {
    with_setup(call, function, |_| {
        require(
            unit == CU_PARAM_TR_DEFAULT && texture != CUtexref::NULL,
            "the unit is not the default, or the reference is null",
        )
    })
}

pub fn launch(call: &Call, function: CUfunction, width: i32, height: i32, stream: CUstream) -> Result {
    let Setup { block, shared_bytes, mut arguments, size } = with_setup(call, function, |setup| Ok(setup.clone()))?;
    let stream = stream::resolve(call, stream)?;
    let function = module::resolve(function, stream.context())?;
    arguments.resize(size, 0);
    let shape = Shape { grid: [width as u32, height as u32, 1], block, shared_bytes };
    Launch::with_buffer(function, shape, &arguments, |launch| launch.submit(&stream))
}
