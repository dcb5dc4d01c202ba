//! Machine code, decoded into basic blocks as execution reaches them.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use cuhip_rocm::disassembler::Disassembler;
use parking_lot::Mutex;

use crate::instruction::{self, Instruction, LaneFault, Step};
use crate::lines::Lines;
use crate::scalar::Transfer;
use crate::syntax::Decoded;
use crate::waits::{Effects, InFlight, MissingWait, States};
use crate::wave::{Context, vgpr};
use crate::{Arch, Counts, FaultKind, check};

/// Instructions that run one after the other, up to a transfer of control.
pub struct Block {
    pub steps: Vec<Step>,
    /// The address of each step.
    pub addresses: Vec<u64>,
    pub counts: Counts,
    /// The VGPRs that it may write are below this one.
    pub vector_registers: u16,
    pub transfer: Transfer,
    pub transfer_address: u64,
    /// The address after the transfer.
    pub next: u64,
    effects: Effects,
    context: Context,
    /// The same instructions in another context.
    other: OnceLock<Box<Block>>,
}

/// One executable segment.
pub struct Code {
    arch: Arch,
    disassembler: &'static Mutex<Disassembler>,
    /// The device address of the first byte.
    start: u64,
    bytes: Vec<u8>,
    /// The block that starts at each word. It is made at the first launch, since much code is loaded and never run.
    blocks: OnceLock<Vec<OnceLock<Box<Block>>>>,
    loads: States,
    pub lines: Lines,
}

/// An instruction at some address.
struct Fetched {
    text: String,
    next: u64,
    decoded: Decoded<Instruction>,
}

impl Code {
    pub fn new(arch: Arch, start: u64, bytes: Vec<u8>, lines: Lines) -> Result<Self, cuhip_rocm::Error> {
        static DISASSEMBLERS: [OnceLock<Result<Mutex<Disassembler>, cuhip_rocm::Error>>; Arch::ALL.len()] =
            [const { OnceLock::new() }; Arch::ALL.len()];
        let disassembler = DISASSEMBLERS[arch as usize].get_or_init(|| Disassembler::new(arch.name()).map(Mutex::new));
        let disassembler = disassembler.as_ref().map_err(Clone::clone)?;
        Ok(Self { arch, disassembler, start, bytes, blocks: OnceLock::new(), loads: States::default(), lines })
    }

    /// The block that starts at `address`, if that is within the code.
    #[inline(always)]
    pub fn block(&self, address: u64, context: Context) -> Option<&Block> {
        let blocks = self.blocks.get_or_init(|| (0..self.bytes.len() / 4).map(|_| OnceLock::new()).collect());
        // The rotation puts a misaligned address out of range.
        let mut slot = blocks.get(address.wrapping_sub(self.start).rotate_right(2) as usize)?;
        loop {
            let block = slot.get_or_init(|| Box::new(self.decode_block(address, context)));
            if block.context == context {
                return Some(block);
            }
            slot = &block.other;
        }
    }

    /// The loads that are in flight after a block. A fault comes with the address of its instruction.
    #[inline(always)]
    pub fn follow_loads(&self, block: &Block, before: InFlight) -> Result<InFlight, (Box<LaneFault>, u64)> {
        let fault = |MissingWait { user, load }| (LaneFault::new(FaultKind::MissingWait(self.text(load)), None), user);
        self.loads.after(self.arch, &block.effects, before).map_err(fault)
    }

    /// The instruction at `address` as the disassembler writes it.
    pub fn text(&self, address: u64) -> String {
        self.fetch(address, Context::USUAL).map(|fetched| fetched.text).unwrap_or_default()
    }

    /// The first instruction of each mnemonic that cannot be executed, with the reason.
    pub fn unknown_instructions(&self) -> Vec<String> {
        let mut unknown = BTreeMap::new();
        let mut address = self.start;
        while let Some(Fetched { text, next, decoded }) = self.fetch(address, Context::USUAL) {
            // HIP 7 always loads its image kernels, but never runs them on a GPU that reports no images.
            if let (Err(reason), false) = (decoded, text.starts_with("image_")) {
                let mnemonic = text.split(' ').next().unwrap_or_default().to_owned();
                unknown.entry(mnemonic).or_insert_with(|| format!("{text}: {reason}"));
            }
            address = next;
        }
        unknown.into_values().collect()
    }

    fn fetch(&self, address: u64, context: Context) -> Option<Fetched> {
        let bytes = self.bytes.get(address.wrapping_sub(self.start) as usize..)?;
        let word = u32::from_le_bytes(*bytes.first_chunk()?);
        let Some((text, size)) = self.disassembler.lock().instruction(bytes) else {
            let decoded = Err("the disassembler does not know it".into());
            return Some(Fetched { text: format!(".long {word:#010x}"), next: address + 4, decoded });
        };
        let next = address + size as u64;
        Some(Fetched { decoded: instruction::decode(self.arch, context, &text, word, next), text, next })
    }

    #[cold]
    fn decode_block(&self, mut address: u64, context: Context) -> Block {
        let (mut steps, mut addresses, mut counts) = (Vec::new(), Vec::new(), Counts::default());
        let (mut effects, mut vector_registers) = (Effects::default(), 0);
        let (transfer, next) = loop {
            let Some(Fetched { text, next, decoded }) = self.fetch(address, context) else {
                break (Transfer::Fault(FaultKind::WildJump(address)), address);
            };
            let instruction = match decoded {
                Ok(instruction) => instruction,
                Err(reason) => break (Transfer::Fault(FaultKind::UnknownInstruction(reason)), next),
            };
            counts.0[instruction.class as usize] += 1;
            let is_indexed = context.indexed_operands != 0 || text.starts_with("v_movrel");
            let named = if is_indexed { vgpr::ACCUMULATORS } else { instruction.effect.vector_registers() };
            vector_registers = vector_registers.max(named);
            effects.by_address.push((address, instruction.effect));
            if context.is_checked {
                steps.extend(check::prelude(self.arch, &text, instruction.class, address, self.lines.role(address)));
            }
            steps.extend(instruction.steps);
            addresses.resize(steps.len(), address);
            match instruction.transfer {
                Some(transfer) => break (transfer, next),
                None => address = next,
            }
        };
        let other = OnceLock::new();
        Block {
            steps,
            addresses,
            counts,
            vector_registers,
            transfer,
            transfer_address: address,
            next,
            effects,
            context,
            other,
        }
    }
}
