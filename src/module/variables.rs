//! The `.global` and `.const` variables of one PTX module: laid out, allocated and initialised.

use cuhip_jit::ptx::Variable;

use crate::allocation::{self, ManagedMemory, Origin, Registration, Scratch};
use crate::device;
use crate::prelude::*;

/// Up to this many zeros are copied with the initial values, which saves the launch of a fill.
const COPIED_ZEROS: usize = 64 << 10;
/// HIP aligns every allocation at least this well.
const HIP_ALIGNMENT: u64 = 256;

/// One allocation that holds either the managed variables of a module or all its others.
pub struct Block {
    /// For the others, unless there are none.
    memory: Option<Scratch>,
    base: u64,
    size: u64,
    /// Each variable's offset from `base`, if it is here.
    offsets: Vec<Option<u64>>,
}

impl Block {
    /// The block for the variables that are not managed, with nothing written to it yet.
    pub fn allocate(variables: &[Variable]) -> Result<Self> {
        let mut memory = None;
        let block = Self::lay_out(variables, false, |size| Ok(memory.insert(Scratch::new(size)?).address()))?;
        Ok(Self { memory, ..block })
    }

    /// Places those of `variables` whose `managed` is as given, at the address that `allocate` gives for a size.
    fn lay_out(variables: &[Variable], managed: bool, allocate: impl FnOnce(usize) -> Result<u64>) -> Result<Self> {
        let mut order: Vec<_> = variables.iter().enumerate().filter(|(_, v)| v.managed == managed).collect();
        // Constants stay close together, and the zeros come last so that they need not be copied.
        order.sort_by_key(|(_, v)| (!v.constant, v.initial.is_empty(), v.size));
        let mut block = Self { memory: None, base: 0, size: 0, offsets: vec![None; variables.len()] };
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
        block.base = allocate(size)?.next_multiple_of(alignment);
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
    pub fn upload(&self, variables: &[Variable], managed: &Managed, stream: LiveStream) -> Result {
        let Some(memory) = &self.memory else { return Ok(()) };
        let size = self.size as usize;
        let initialised = self.members(variables).filter(|(variable, _)| !variable.initial.is_empty());
        let end = initialised.map(|(variable, offset)| offset + variable.initial.len()).max().unwrap_or(0);
        let mut start = vec![0; if size - end <= COPIED_ZEROS { size } else { end }];
        self.fill(&mut start, variables, |index| self.address(index).or(managed.address(index)));
        memory.initialise(stream, (self.base - memory.address()) as usize, &start, size)
    }

    pub fn is_empty(&self) -> bool {
        self.size == 0
    }
}

/// The managed variables of a module. A library's are shared by all its contexts.
pub struct Managed {
    _registrations: Vec<Registration>,
    block: Block,
    memory: Option<ManagedMemory>,
}

impl Managed {
    pub fn new(variables: &[Variable]) -> Result<Self> {
        let (mut memory, device) = (None, device::get(0)?);
        let block = Block::lay_out(variables, true, |size| Ok(memory.insert(ManagedMemory::new(size)?).address()))?;
        if let Some(memory) = &mut memory {
            let padding = (block.base - memory.address()) as usize;
            block.fill(&mut memory.bytes()[padding..], variables, |index| block.address(index));
        }
        let register = |(variable, offset): (&Variable, usize)| {
            allocation::register(
                None,
                device,
                block.base + offset as u64,
                variable.size as usize,
                Origin::ManagedVariable,
            )
        };
        Ok(Self { _registrations: block.members(variables).map(register).collect(), block, memory })
    }

    pub fn address(&self, index: usize) -> Option<u64> {
        self.block.address(index)
    }

    /// Completes the initial values that hold addresses of variables in device memory. The first context's count.
    pub fn point_into(&self, device: &Block, variables: &[Variable]) {
        let Some(memory) = &self.memory else { return };
        let padding = (self.block.base - memory.address()) as usize;
        memory.complete(|bytes| self.block.relocate(&mut bytes[padding..], variables, |index| device.address(index)));
    }
}
