//! The `.global` and `.const` variables of one PTX module: laid out, allocated and initialised.

use cuhip_jit::ptx::Variable;

use crate::allocation::{self, ManagedMemory, Origin, Registration, Scratch};
use crate::device;
use crate::prelude::*;

/// Up to this many zeros are copied with the initial values, which saves the launch of a fill.
const COPIED_ZEROS: usize = 64 << 10;
/// HIP aligns every allocation at least this well.
const HIP_ALIGNMENT: u64 = 256;
/// A kernel finds a constant from 32 bits of its address, and that of another constant.
const CONSTANT_REACH: u64 = 1 << 30;

type Members<'a> = &'a [(usize, usize)];

/// One allocation, and the variables in it.
struct Block<M> {
    memory: M,
    /// The bytes before the first variable, and those from there on.
    padding: usize,
    size: usize,
    /// Each variable's index, and its offset after the padding.
    members: Vec<(usize, usize)>,
}

impl<M> Block<M> {
    fn members<'a>(&self, variables: &'a [Variable]) -> impl Iterator<Item = (&'a Variable, usize)> {
        self.members.iter().map(|&(index, offset)| (&variables[index], offset))
    }
}

/// Writes the initial values into zeroed `memory`. Addresses that `address` does not know are left out.
fn fill(memory: &mut [u8], members: Members, variables: &[Variable], address: impl Fn(usize) -> Option<u64>) {
    for &(index, offset) in members.iter().filter(|(index, _)| !variables[*index].initial.is_empty()) {
        memory[offset..][..variables[index].initial.len()].copy_from_slice(&variables[index].initial);
    }
    relocate(memory, members, variables, address);
}

fn relocate(memory: &mut [u8], members: Members, variables: &[Variable], address: impl Fn(usize) -> Option<u64>) {
    for &(index, offset) in members {
        for relocation in &variables[index].relocations {
            if let Some(address) = address(relocation.variable) {
                relocation.apply(&mut memory[offset..], address);
            }
        }
    }
}

/// Either the managed variables of a module or all its others.
struct Placed<M> {
    blocks: Vec<Block<M>>,
    /// Each variable's address, if it is here.
    addresses: Vec<Option<u64>>,
}

impl<M> Placed<M> {
    /// Places those of `variables` whose `managed` is as given, in memory that `allocate` gives with its address.
    ///
    /// They share one block, unless they are to be `apart` so that a debugger can tell where each one ends.
    fn new(
        variables: &[Variable],
        managed: bool,
        apart: bool,
        allocate: impl Fn(usize) -> Result<(u64, M)>,
    ) -> Result<Self> {
        let mut order: Vec<_> = variables.iter().enumerate().filter(|(_, v)| v.managed == managed).collect();
        // Constants stay close together, and the zeros come last so that they need not be copied.
        order.sort_by_key(|(_, v)| (!v.constant, v.initial.is_empty(), v.size));
        let mut placed = Self { blocks: Vec::new(), addresses: vec![None; variables.len()] };
        let too_large = || Error::new(CUDA_ERROR_OUT_OF_MEMORY, "the module's variables are too large");
        for together in order.chunks(if apart { 1 } else { usize::MAX }) {
            let (mut members, mut size, mut alignment) = (Vec::new(), 0_u64, HIP_ALIGNMENT);
            for &(index, variable) in together {
                let offset = size.checked_next_multiple_of(variable.align.into()).ok_or_else(too_large)?;
                members.push((index, offset as usize));
                size = offset.checked_add(variable.size.max(1)).ok_or_else(too_large)?;
                alignment = alignment.max(variable.align.into());
            }
            let (start, memory) =
                allocate(size.checked_add(alignment - HIP_ALIGNMENT).ok_or_else(too_large)? as usize)?;
            let base = start.next_multiple_of(alignment);
            members.iter().for_each(|&(index, offset)| placed.addresses[index] = Some(base + offset as u64));
            placed.blocks.push(Block { memory, padding: (base - start) as usize, size: size as usize, members });
        }
        Ok(placed)
    }
}

/// The variables of a module that are not managed.
pub struct OnDevice(Placed<Scratch>);

impl OnDevice {
    /// Nothing is written to them yet.
    pub fn allocate(variables: &[Variable]) -> Result<Self> {
        let place =
            |apart| Placed::new(variables, false, apart, |size| Scratch::new(size).map(|it| (it.address(), it)));
        let placed = place(cuhip_jit::debugs_kernels())?;
        let constants =
            || variables.iter().zip(&placed.addresses).filter_map(|(v, address)| address.filter(|_| v.constant));
        let is_near =
            constants().max().zip(constants().min()).is_none_or(|(last, first)| last - first < CONSTANT_REACH);
        Ok(Self(if is_near { placed } else { place(false)? }))
    }

    pub fn address(&self, index: usize) -> Option<u64> {
        self.0.addresses[index]
    }

    /// Initialises them through `stream`, and waits for that.
    pub fn upload(&self, variables: &[Variable], managed: &Managed, stream: LiveStream) -> Result {
        self.0.blocks.iter().try_for_each(|block| {
            let initialised = block.members(variables).filter(|(variable, _)| !variable.initial.is_empty());
            let end = initialised.map(|(variable, offset)| offset + variable.initial.len()).max().unwrap_or(0);
            let mut start = vec![0; if block.size - end <= COPIED_ZEROS { block.size } else { end }];
            fill(&mut start, &block.members, variables, |index| self.address(index).or(managed.address(index)));
            block.memory.initialise(stream, block.padding, &start, block.size)
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.blocks.is_empty()
    }
}

/// The managed variables of a module. A library's are shared by all its contexts.
pub struct Managed {
    _registrations: Vec<Registration>,
    placed: Placed<ManagedMemory>,
}

impl Managed {
    pub fn new(variables: &[Variable]) -> Result<Self> {
        let (device, allocate) = (device::get(0)?, |size| ManagedMemory::new(size).map(|it| (it.address(), it)));
        let mut placed = Placed::new(variables, true, cuhip_jit::debugs_kernels(), allocate)?;
        for Block { memory, padding, members, .. } in &mut placed.blocks {
            fill(&mut memory.bytes()[*padding..], members, variables, |index| placed.addresses[index]);
        }
        let register = |(variable, &address): (&Variable, &Option<u64>)| {
            Some(allocation::register(None, device, address?, variable.size as usize, Origin::ManagedVariable))
        };
        Ok(Self { _registrations: variables.iter().zip(&placed.addresses).filter_map(register).collect(), placed })
    }

    pub fn address(&self, index: usize) -> Option<u64> {
        self.placed.addresses[index]
    }

    /// Completes the initial values that hold addresses of variables in device memory. The first context's count.
    pub fn point_into(&self, device: &OnDevice, variables: &[Variable]) {
        for Block { memory, padding, members, .. } in &self.placed.blocks {
            memory
                .complete(|bytes| relocate(&mut bytes[*padding..], members, variables, |index| device.address(index)));
        }
    }
}
