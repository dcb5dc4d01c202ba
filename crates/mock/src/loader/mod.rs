//! Executables and their symbols. HIP loads one code object into each.

mod elf;

use std::collections::HashMap;
use std::sync::OnceLock;

use cuhip_emulator::CodeObject;

use crate::abi::{Array, AttributeOut, Out, Result, Status, Text, UserData, call, report, unknown_attribute};
use crate::agent::Agent;
use crate::config;
use crate::memory::{Backing, Region, heap, space};
use crate::pool::{self, Pool};

/// `hsa_code_object_reader_t` points to one.
struct Reader(Box<[u8]>);

/// `hsa_executable_t` points to one.
#[derive(Default)]
struct Executable(OnceLock<Loaded>);

struct Loaded {
    base: u64,
    symbols: HashMap<Box<[u8]>, Symbol>,
}

impl Drop for Loaded {
    fn drop(&mut self) {
        space::remove(self.base, |_| true);
    }
}

/// `hsa_executable_symbol_t` points to one.
struct Symbol {
    address: u64,
    size: u32,
    kernel: Option<Kernel>,
}

#[derive(Clone, Copy)]
struct Kernel {
    has_dynamic_stack: bool,
}

impl Kernel {
    fn from_descriptor(descriptor: &[u8]) -> elf::Result<Self> {
        const USES_DYNAMIC_STACK: u16 = 1 << 11;
        let descriptor: &[u8; 64] = descriptor.try_into().map_err(|_| "a kernel descriptor is not 64 bytes long")?;
        Ok(Self { has_dynamic_stack: u16::from_le_bytes([descriptor[56], descriptor[57]]) & USES_DYNAMIC_STACK != 0 })
    }
}

fn load(agent: Agent, file: &[u8]) -> Result<Loaded> {
    let invalid = |problem: Box<dyn std::error::Error>| {
        report(format_args!("cannot load a code object: {problem}"));
        Status::INVALID_CODE_OBJECT
    };
    let elf = elf::Elf::parse(file).map_err(invalid)?;
    if elf.size > pool::available(agent)?.max(1 << 30) {
        return Err(Status::OUT_OF_RESOURCES);
    }
    let mut block = heap::DEVICE.allocate(elf.size)?;
    let (base, host) = (block.address(), block.host());
    let image = &mut block.bytes_mut()[..elf.size as usize];
    elf.load(image, base).map_err(invalid)?;
    let symbols = read_symbols(&elf, image, base).map_err(invalid)?;

    let code = Box::new(CodeObject::new(file, base).map_err(|error| invalid(error.into()))?);
    if code.arch() != agent.gpu()?.arch {
        return Err(Status::INCOMPATIBLE_ARGUMENTS);
    }
    let unknown = if config::get().strict { code.unknown_instructions() } else { Vec::new() };
    if !unknown.is_empty() {
        return Err(invalid(format!("the emulator cannot execute:\n  {}", unknown.join("\n  ")).into()));
    }
    space::insert(Region::new(base, host, elf.size, Pool::main(agent), Backing::Code { _block: block, code }));
    Ok(Loaded { base, symbols })
}

fn read_symbols(elf: &elf::Elf, image: &[u8], base: u64) -> elf::Result<HashMap<Box<[u8]>, Symbol>> {
    let symbols = elf.definitions().map(|definition| {
        let elf::Definition { name, offset, size } = definition?;
        let bytes = &image[offset as usize..][..size as usize];
        let kernel = name.ends_with(b".kd").then(|| Kernel::from_descriptor(bytes)).transpose()?;
        Ok((name.into(), Symbol { address: base + offset, size: size.try_into()?, kernel }))
    });
    symbols.collect()
}

/// `hsa_ven_amd_loader_query_host_address`: where the host can read loaded code.
pub extern "C" fn query_host_address(address: u64, host: Out<*mut u8>) -> Status {
    call(|| {
        let region = space::find(address).filter(|region| matches!(region.backing, Backing::Code { .. }));
        host.put(region.ok_or(Status::INVALID_ARGUMENT)?.host_address(address))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_code_object_reader_create_from_memory(
    file: Array<u8>,
    len: usize,
    reader: Out<Box<Reader>>,
) -> Status {
    call(|| reader.put(Box::new(Reader(file.first(len).into()))))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_code_object_reader_destroy(reader: Option<Box<Reader>>) -> Status {
    call(|| reader.map(drop).ok_or(Status::INVALID_ARGUMENT))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_create_alt(
    _profile: u32,
    _rounding: u32,
    _: Text,
    created: Out<Box<Executable>>,
) -> Status {
    call(|| created.put(Box::default()))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_destroy(executable: Option<&mut Executable>) -> Status {
    // Not a `Box` parameter: in a forked child `call` runs nothing, and dropping this would free the parent's memory.
    call(|| {
        // SAFETY: the handle came from `hsa_executable_create_alt`, and the caller gives it up.
        drop(unsafe { Box::from_raw(executable.ok_or(Status::INVALID_ARGUMENT)?) });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_load_agent_code_object(
    executable: &Executable,
    agent: Agent,
    reader: &Reader,
    _options: Text,
    _loaded: usize,
) -> Status {
    call(|| executable.0.set(load(agent, &reader.0)?).map_err(|_| Status::INCOMPATIBLE_ARGUMENTS))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_get_symbol_by_name<'a>(
    executable: &'a Executable,
    name: Text,
    _agent: usize,
    symbol: Out<&'a Symbol>,
) -> Status {
    call(|| {
        let name = name.bytes()?;
        symbol.put(executable.0.get().and_then(|loaded| loaded.symbols.get(name)).ok_or(Status::INVALID_SYMBOL_NAME)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_iterate_symbols(
    executable: &Executable,
    visitor: extern "C" fn(&Executable, &Symbol, UserData) -> Status,
    data: UserData,
) -> Status {
    let mut symbols = executable.0.get().into_iter().flat_map(|loaded| loaded.symbols.values());
    call(|| symbols.try_for_each(|symbol| visitor(executable, symbol, data).into_result()))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_symbol_get_info(symbol: &Symbol, attribute: u32, value: AttributeOut) -> Status {
    const IS_KERNEL: u32 = 0;
    const VARIABLE_SIZE: u32 = 9;
    const VARIABLE_IS_CONST: u32 = 10;
    const KERNEL_DYNAMIC_CALLSTACK: u32 = 15;
    const VARIABLE_ADDRESS: u32 = 21;
    const KERNEL_OBJECT: u32 = 22;
    call(|| match attribute {
        IS_KERNEL => value.put(u32::from(symbol.kernel.is_some())),
        VARIABLE_SIZE => value.put(symbol.size),
        VARIABLE_IS_CONST => value.put(false),
        KERNEL_DYNAMIC_CALLSTACK => value.put(symbol.kernel.is_some_and(|kernel| kernel.has_dynamic_stack)),
        VARIABLE_ADDRESS | KERNEL_OBJECT => value.put(symbol.address),
        _ => unknown_attribute("symbol", attribute),
    })
}
