//! The other forms of a PTX kernel's code. Each is loaded when a launch first needs it, so no other launch pays for it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cuhip_jit::ptx::Variant;
use cuhip_jit::ptx::layouts::{FarShared, NEAR_SHARED_BYTES};
use parking_lot::Mutex;

use super::code::{Description, KernelId};
use super::loaded::Module;
use crate::prelude::*;

/// The most that HIP 6 gives to a dynamic stack. It counts the kernel's own frame as part of that.
const HIP_STACK_BYTES: u32 = 16 << 10;
/// A frame that takes little of any stack.
const SMALL_FRAME_BYTES: u32 = 512;
const DEFAULT_STACK_BYTES: u32 = 1024;

/// Whether a context has loaded a module that can end a thread with a fault.
#[derive(Default)]
struct MayFault(AtomicBool);

/// The same for any context.
static SOME_MAY_FAULT: AtomicBool = AtomicBool::new(false);

/// The form to describe a kernel by when there is no context. If its launch needs another, it is compiled twice.
pub fn likely() -> Variant {
    Variant { heeds_faults: SOME_MAY_FAULT.load(Relaxed), ..Variant::default() }
}

pub fn expect_faults(context: &Context) {
    SOME_MAY_FAULT.store(true, Relaxed);
    context.state::<MayFault>().0.store(true, Relaxed);
}

/// Whether work must be skipped if it is behind a kernel that faulted.
pub fn may_fault(context: &Context) -> bool {
    context.state::<MayFault>().0.load(Relaxed)
}

/// What to compile, and what to write into the code as it is loaded.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Form {
    pub variant: Variant,
    /// The stack beyond the kernel's own frame, unless HIP can be left to provide it.
    pub stack_bytes: Option<u32>,
    /// For a kernel that has far shared memory and reads its size.
    pub shared_bytes: u32,
}

/// What to give HIP for one launch.
#[derive(Clone, Copy)]
pub struct Runnable {
    pub hip: hipFunction_t,
    pub shared_bytes: u32,
}

pub struct Variants {
    may_fault: Arc<MayFault>,
    /// Each with its code's own shared memory.
    loaded: Mutex<Vec<(Form, hipFunction_t, u32)>>,
}

impl Variants {
    pub fn new(context: &Context) -> Self {
        Self { may_fault: context.state(), loaded: Mutex::default() }
    }

    /// The form that serves an ordinary launch.
    #[inline]
    pub fn ordinary(&self) -> Form {
        Form {
            variant: Variant { heeds_faults: self.may_fault.0.load(Relaxed), ..Variant::default() },
            ..Form::default()
        }
    }

    /// `first` is the launch with the code that `description` is of.
    #[inline(always)]
    pub fn choose(
        &self,
        module: &Module,
        id: KernelId,
        description: &Description,
        block: &[u32; 3],
        first: Runnable,
    ) -> Result<Runnable> {
        let Some(variant) = description.variant else { return Ok(first) };
        let is_far =
            description.metadata.shared_bytes + first.shared_bytes > module.context.device.shared_bytes_per_block;
        let has_any_shape = !description.needs.suits(*block);
        if is_far
            || has_any_shape
            || description.needs.dynamic_stack
            || variant.heeds_faults != self.ordinary().variant.heeds_faults
        {
            return self.find(module, id, description, first, is_far, has_any_shape);
        }
        Ok(first)
    }

    #[cold]
    fn find(
        &self,
        module: &Module,
        id: KernelId,
        description: &Description,
        first: Runnable,
        is_far: bool,
        has_any_shape: bool,
    ) -> Result<Runnable> {
        let (Description { needs, metadata, .. }, mut form) = (description, self.ordinary());
        let stack_bytes = module.context.settings().stack_bytes as u32;
        if needs.own_stack && stack_bytes > DEFAULT_STACK_BYTES {
            form.variant.stack_bytes = stack_bytes;
        }
        if metadata.uses_dynamic_stack && (stack_bytes > HIP_STACK_BYTES || metadata.scratch_bytes > SMALL_FRAME_BYTES)
        {
            form.stack_bytes = Some(stack_bytes);
        }
        form.variant.has_far_shared = is_far;
        form.variant.has_any_shape = has_any_shape;
        if is_far && needs.reads_shared_size {
            form.shared_bytes = first.shared_bytes;
        }
        if description.variant == Some(form.variant) && form.stack_bytes.is_none() {
            return Ok(first);
        }

        let mut loaded = self.loaded.lock();
        let (_, hip, own_bytes) = match loaded.iter().find(|known| known.0 == form) {
            Some(&known) => known,
            None => {
                let (hip, description) = module.load_kernel(id, form)?;
                let known = (form, hip, description.metadata.shared_bytes);
                loaded.push(known);
                known
            }
        };
        if !is_far {
            return Ok(Runnable { hip, ..first });
        }
        let fits = own_bytes <= NEAR_SHARED_BYTES
            && own_bytes + first.shared_bytes <= NEAR_SHARED_BYTES + FarShared::PAGE_BYTES;
        require(fits, "the kernel's shared variables are aligned so far apart that its shared memory does not fit")?;
        Ok(Runnable { hip, shared_bytes: NEAR_SHARED_BYTES - own_bytes })
    }
}
