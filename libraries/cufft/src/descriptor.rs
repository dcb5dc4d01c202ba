//! Memory that is spread over a plan's GPUs, each of which has its share of the batch in natural order.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::execute::Data;
use crate::gpus;
use crate::plan::{self, Plan};
use crate::prelude::*;
use crate::shape::Side;
use crate::transform::Transform;

/// What the program points to, and may read.
#[repr(C)]
#[derive(Default)]
struct Descriptor {
    outer: cudaLibXtDesc,
    inner: cudaXtDesc,
}

// SAFETY: its pointers lead to itself and to device memory.
unsafe impl Send for Descriptor {}

/// Those that `allocate` has made, by their addresses.
static ALLOCATED: Mutex<BTreeMap<usize, Box<Descriptor>>> = Mutex::new(BTreeMap::new());

impl Descriptor {
    /// It goes on after a failure, and gives the last.
    fn release(&self) -> Result {
        let shares = self.inner.GPUs.iter().zip(self.inner.data).filter(|(_, start)| !start.is_null());
        // SAFETY: the driver checks the address.
        let outcomes = shares.map(|(&gpu, start)| gpus::on(gpu, || unsafe { cuMemFree_v2(start as u64) }));
        outcomes.filter(Result::is_err).last().unwrap_or(Ok(()))
    }
}

fn share_bytes(part: &Transform, format: cufftXtSubFormat) -> Result<usize> {
    let (side, is_in_place) = match format {
        CUFFT_XT_FORMAT_INPUT => (Side::Input, false),
        CUFFT_XT_FORMAT_OUTPUT => (Side::Output, false),
        // Only a transform that is split gets shuffled.
        CUFFT_XT_FORMAT_INPLACE | CUFFT_XT_FORMAT_INPLACE_SHUFFLED => (Side::Input, true),
        _ => return Err(Error::invalid_value("a batch has no such format")),
    };
    Ok(part.shape.bytes(side, is_in_place))
}

fn require_spread(plan: &Plan) -> Result {
    if plan.gpus.is_empty() || plan.parts.is_empty() {
        return Err(Error::new(CUFFT_INVALID_PLAN, "it needs a plan that is made for several GPUs"));
    }
    Ok(())
}

/// The program may have filled it in itself.
impl Data for Out<cudaLibXtDesc> {
    fn shares(self, plan: &Plan) -> Result<Vec<(u64, usize)>> {
        require_spread(plan)?;
        // SAFETY: a descriptor's pointer is null or valid.
        let inner = unsafe { In::new(self.read()?.descriptor) }.read()?;
        require(inner.GPUs.get(..inner.nGPUs as usize) == Some(&plan.gpus), "the descriptor is for other GPUs")?;
        Ok(inner.data.map(|start| start as u64).into_iter().zip(inner.size).take(plan.gpus.len()).collect())
    }
}

/// Its address on each GPU, and the size of the plan's data there in its format.
fn contents(descriptor: Out<cudaLibXtDesc>, plan: &Plan) -> Result<Vec<(u64, usize)>> {
    let used = |((start, room), part)| {
        let bytes = share_bytes(part, descriptor.read()?.subFormat.cast_unsigned())?;
        require(bytes <= room, "the descriptor is too small").map(|()| (start, bytes))
    };
    descriptor.shares(plan)?.into_iter().zip(&plan.parts).map(used).collect()
}

pub fn allocate(_: &Call, handle: cufftHandle, out: Out<*mut cudaLibXtDesc>, format: cufftXtSubFormat) -> Result {
    plan::with(handle, |plan| {
        require_spread(plan)?;
        out.check()?;
        let mut made = Box::<Descriptor>::default();
        let outcome = plan.gpus.iter().zip(&plan.parts).enumerate().try_for_each(|(index, (&gpu, part))| {
            let (bytes, mut start) = (share_bytes(part, format)?, 0);
            // SAFETY: the output is valid to write.
            gpus::on(gpu, || unsafe { cuMemAlloc_v2(&mut start, bytes) })?;
            (made.inner.GPUs[index], made.inner.data[index], made.inner.size[index]) = (gpu, start as _, bytes);
            Ok(())
        });
        outcome.inspect_err(|_: &Error| drop(made.release()))?;
        made.inner.nGPUs = plan.gpus.len() as i32;
        (made.outer.descriptor, made.outer.subFormat) = (&raw mut made.inner, format.cast_signed());
        let address = &raw mut made.outer;
        ALLOCATED.lock().insert(address.addr(), made);
        out.write(address)
    })
}

pub fn free(_: &Call, descriptor: Out<cudaLibXtDesc>) -> Result {
    if descriptor.is_null() {
        return Ok(());
    }
    let known = ALLOCATED.lock().remove(&descriptor.as_ptr().addr());
    known.ok_or(Error::invalid_value("it did not come from cufftXtMalloc"))?.release()
}

/// # Safety
/// Each pointer must be null, or lead to a descriptor or to the whole batch on the host, as `kind` says.
pub unsafe fn copy(_: &Call, handle: cufftHandle, to: *mut c_void, from: *mut c_void, kind: cufftXtCopyType) -> Result {
    plan::with(handle, |plan| {
        require(!to.is_null() && !from.is_null(), "a pointer is null")?;
        // SAFETY: the caller's promise.
        let spread = |pointer: *mut c_void| contents(unsafe { Out::new(pointer.cast()) }, plan);
        let on_host = |pointer: *mut c_void, like: &[(u64, usize)]| {
            let next = |at: &mut u64, &(_, bytes): &_| Some((std::mem::replace(at, *at + bytes as u64), bytes));
            like.iter().scan(pointer as u64, next).collect()
        };
        let (targets, sources) = match kind {
            CUFFT_COPY_HOST_TO_DEVICE => spread(to).map(|targets| (targets.clone(), on_host(from, &targets)))?,
            CUFFT_COPY_DEVICE_TO_HOST => spread(from).map(|sources| (on_host(to, &sources), sources))?,
            CUFFT_COPY_DEVICE_TO_DEVICE => (spread(to)?, spread(from)?),
            _ => return Err(Error::invalid_value("there is no such kind of copy")),
        };
        require(targets.iter().zip(&sources).all(|(to, from)| to.1 == from.1), "the formats have other sizes")?;
        plan.gpus.iter().zip(targets.iter().zip(sources)).try_for_each(|(&gpu, (&(to, bytes), (from, _)))| {
            // SAFETY: the caller's promise for the host, and the driver checks the rest.
            gpus::on(gpu, || unsafe { cuMemcpy(to, from, bytes) })
        })
    })
}
