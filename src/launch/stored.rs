//! The launches of CUDA 3, whose block and arguments are stored in the function beforehand.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::shape::is_within;
use super::{Launch, Shape};
use crate::device_attributes::MAX_BLOCK;
use crate::prelude::*;
use crate::{module, stream};

const MOST_PARAMETER_BYTES: usize = cuhip_jit::ptx::limits::PARAMETER_BYTES as usize;

#[derive(Clone)]
struct Setup {
    block: [u32; 3],
    shared_bytes: u32,
    arguments: Vec<u8>,
    /// As the program states it. A launch passes what the kernel takes all the same.
    size: usize,
}

impl Default for Setup {
    fn default() -> Self {
        Self { block: [1; 3], shared_bytes: 0, arguments: Vec::new(), size: 0 }
    }
}

/// For the functions of one context.
#[derive(Default)]
struct Setups(Mutex<FxHashMap<CUfunction, Setup>>);

fn with_setup<R>(call: &Call, function: CUfunction, body: impl FnOnce(&mut Setup) -> Result<R>) -> Result<R> {
    let context = call.context()?;
    let (owner, setups) = (context.handle, context.state::<Setups>());
    if module::context_of(function) != owner {
        return Err(Error::new(CUDA_ERROR_INVALID_HANDLE, "the handle is not that of a function of this context"));
    }
    let mut setups = setups.0.lock();
    if setups.len() == setups.capacity() && !setups.contains_key(&function) {
        setups.retain(|&function, _| module::context_of(function) == owner);
    }
    body(setups.entry(function).or_default())
}

pub fn set_block(call: &Call, function: CUfunction, x: i32, y: i32, z: i32) -> Result {
    let block = [x, y, z].map(i32::cast_unsigned);
    with_setup(call, function, |setup| {
        require(is_within(block, MAX_BLOCK), "a size of the block is 0 or too large").map(|()| setup.block = block)
    })
}

pub fn set_shared_size(call: &Call, function: CUfunction, bytes: u32) -> Result {
    let most = module::resolve(function, &*call.context()?)?.max_dynamic_shared_bytes();
    with_setup(call, function, |setup| {
        require(bytes <= most, "the function cannot have that much shared memory").map(|()| setup.shared_bytes = bytes)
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
    if size > function.parameter_bytes as usize {
        return Err(Error::new(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "the kernel takes fewer bytes of parameters"));
    }
    arguments.resize(function.parameter_bytes as usize, 0);
    let shape = Shape { grid: [width as u32, height as u32, 1], block, shared_bytes };
    Launch::with_buffer(function, shape, &arguments, |launch| launch.submit(&stream))
}
