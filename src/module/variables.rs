//! The `.global` and `.const` variables of one PTX module: laid out, allocated and initialised.

use std::sync::Once;

use cuhip_jit::ptx::Variable;

use crate::allocation::{self, Origin, Registration};
use crate::device;
use crate::prelude::*;

/// Up to this many zeros are copied with the initial values, which saves the launch of a fill.
const COPIED_ZEROS: usize = 64 << 10;
/// HIP aligns every allocation at least this well.
const HIP_ALIGNMENT: u64 = 256;

/// One allocation that holds either the managed variables of a module or all its others.
pub struct Block {
    allocation: usize,
    base: u64,
    size: u64,
    /// Each variable's offset from `base`, if it is here.
    offsets: Vec<Option<u64>>,
}

impl Block {
    /// The block for those of `variables` whose `managed` is as given, with nothing written to it yet.
    pub fn allocate(variables: &[Variable], managed: bool) -> Result<Self> {
        let mut order: Vec<_> = variables.iter().enumerate().filter(|(_, v)| v.managed == managed).collect();
        // Constants stay close together, and the zeros come last so that they need not be copied.
        order.sort_by_key(|(_, v)| (!v.constant, v.initial.is_empty(), v.size));
        let mut block = Self { allocation: 0, base: 0, size: 0, offsets: vec![None; variables.len()] };
        if order.is_empty() {
            return Ok(block);
        }
        let too_large = || Error::new(CUDA_ERROR_OUT_OF_MEMORY, "the module's variables are too large");
        let mut alignment = HIP_ALIGNMENT;
        for (index, variable) in order {
            let offset = block.size.checked_next_multiple_of(variable.align.into()).ok_or_else(too_large)?;
            block.offsets[index] = Some(offset);
            block.size = offset.checked_add(variable.size.max(1)).ok_or_else(too_large)?;
            alignment = alignment.max(variable.align.into());
        }
        let size = block.size.checked_add(alignment - HIP_ALIGNMENT).ok_or_else(too_large)? as usize;
        let mut allocation = std::ptr::null_mut();
        // SAFETY: the output is valid to write.
        unsafe {
            if managed {
                hipMallocManaged(&mut allocation, size, hipMemAttachGlobal)
            } else {
                hipMalloc(&mut allocation, size)
            }
        }?;
        block.allocation = allocation as usize;
        block.base = (allocation as u64).next_multiple_of(alignment);
        Ok(block)
    }

    pub fn address(&self, index: usize) -> Option<u64> {
        Some(self.base + self.offsets[index]?)
    }

    /// The variables here, each with its offset.
    fn members<'a>(&self, variables: &'a [Variable]) -> impl Iterator<Item = (&'a Variable, usize)> {
        variables.iter().zip(&self.offsets).filter_map(|(variable, &offset)| Some((variable, offset? as usize)))
    }

    /// Writes the initial values into zeroed `memory`. Addresses that `address` does not know are left out.
    fn fill(&self, memory: &mut [u8], variables: &[Variable], address: impl Fn(usize) -> Option<u64>) {
        for (variable, offset) in self.members(variables).filter(|(variable, _)| !variable.initial.is_empty()) {
            memory[offset..][..variable.initial.len()].copy_from_slice(&variable.initial);
        }
        self.relocate(memory, variables, address);
    }

    fn relocate(&self, memory: &mut [u8], variables: &[Variable], address: impl Fn(usize) -> Option<u64>) {
        for (variable, offset) in self.members(variables) {
            for relocation in &variable.relocations {
                if let Some(address) = address(relocation.variable) {
                    relocation.apply(&mut memory[offset..], address);
                }
            }
        }
    }

    /// Initialises a block of device memory through `stream`, and waits for that.
    pub fn upload(&self, variables: &[Variable], managed: &Managed, stream: hipStream_t) -> Result {
        let size = self.size as usize;
        let initialised = self.members(variables).filter(|(variable, _)| !variable.initial.is_empty());
        let end = initialised.map(|(variable, offset)| offset + variable.initial.len()).max().unwrap_or(0);
        let mut start = vec![0; if size - end <= COPIED_ZEROS { size } else { end }];
        self.fill(&mut start, variables, |index| self.address(index).or(managed.address(index)));
        let base = self.base as *mut c_void;
        // SAFETY: both ranges lie in the block, and the source lives until the stream is idle.
        unsafe {
            if start.len() < size {
                hipMemsetAsync(base.byte_add(start.len()), 0, size - start.len(), stream)?;
            }
            if !start.is_empty() {
                hipMemcpyAsync(base, start.as_ptr().cast(), start.len(), hipMemcpyHostToDevice, stream)?;
            }
            hipStreamSynchronize(stream)
        }
    }

    pub fn is_empty(&self) -> bool {
        self.size == 0
    }
}

/// The managed variables of a module. A library's are shared by all its contexts.
pub struct Managed {
    _registrations: Vec<Registration>,
    block: Block,
    completed: Once,
}

impl Managed {
    pub fn new(variables: &[Variable]) -> Result<Self> {
        let (block, device) = (Block::allocate(variables, true)?, device::get(0)?);
        let register = |(variable, offset): (&Variable, usize)| {
            allocation::register(
                None,
                device,
                block.base + offset as u64,
                variable.size as usize,
                Origin::ManagedVariable,
            )
        };
        let managed =
            Self { _registrations: block.members(variables).map(register).collect(), block, completed: Once::new() };
        managed.with_memory(|memory| {
            memory.fill(0);
            managed.block.fill(memory, variables, |index| managed.address(index));
        });
        Ok(managed)
    }

    pub fn address(&self, index: usize) -> Option<u64> {
        self.block.address(index)
    }

    /// Completes the initial values that hold addresses of variables in device memory. The first context's count.
    pub fn point_into(&self, device: &Block, variables: &[Variable]) {
        let relocate = |memory: &mut [u8]| self.block.relocate(memory, variables, |index| device.address(index));
        self.completed.call_once(|| self.with_memory(relocate));
    }

    fn with_memory(&self, change: impl FnOnce(&mut [u8])) {
        if !self.block.is_empty() {
            // SAFETY: the host can use managed memory directly, and no kernel of the module has run yet.
            change(unsafe { std::slice::from_raw_parts_mut(self.block.base as *mut u8, self.block.size as usize) });
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.allocation != 0 {
            // SAFETY: the allocation is ours. It fails only on a broken device, where nothing can be done.
            let _ = unsafe { hipFree(self.allocation as *mut c_void) };
        }
    }
}
