//! The memory of allocation nodes. It is allocated when the node is made, so its address is the same at every launch.

use std::sync::Weak;

use parking_lot::Mutex;

use super::Work;
use crate::allocation::{self, Origin, Registration, Scratch};
use crate::device::{self, Device};
use crate::memory;
use crate::prelude::*;

pub struct GraphMemory {
    _registration: Registration,
    block: Scratch,
    device: &'static Device,
    properties: CUmemPoolProps,
    access: Box<[CUmemAccessDesc]>,
    size: usize,
}

/// What a node frees.
pub struct Freed(Arc<GraphMemory>);

struct Ledger {
    all: Vec<Weak<GraphMemory>>,
    /// Allocated by a launch and not freed yet. These outlive their graphs.
    live: Vec<Arc<GraphMemory>>,
    /// For each device, the most bytes that have been reserved, and live.
    peaks: Vec<[u64; 2]>,
}

static LEDGER: Mutex<Ledger> = Mutex::new(Ledger { all: Vec::new(), live: Vec::new(), peaks: Vec::new() });

impl Ledger {
    /// The bytes that are reserved and live now, and their peaks.
    fn measure(&mut self, device: &Device) -> ([u64; 2], &mut [u64; 2]) {
        self.all.retain(|memory| memory.strong_count() != 0);
        let size = |memory: &GraphMemory| if memory.device.hip == device.hip { memory.size as u64 } else { 0 };
        let now = [
            self.all.iter().filter_map(Weak::upgrade).map(|memory| size(&memory)).sum(),
            self.live.iter().map(|memory| size(memory)).sum(),
        ];
        self.peaks.resize(device::all().len(), [0; 2]);
        let peaks = &mut self.peaks[device.ordinal as usize];
        *peaks = [peaks[0].max(now[0]), peaks[1].max(now[1])];
        (now, peaks)
    }

    fn take_live(&mut self, address: u64) -> Option<Arc<GraphMemory>> {
        self.live.iter().position(|memory| memory.address() == address).map(|index| self.live.swap_remove(index))
    }
}

impl GraphMemory {
    pub fn new(call: &Call, device: &'static Device, size: usize) -> Result<Arc<Self>> {
        let location = CUmemLocation { r#type: CU_MEM_LOCATION_TYPE_DEVICE, id: device.ordinal };
        let properties = CUmemPoolProps { allocType: CU_MEM_ALLOCATION_TYPE_PINNED, location, ..Default::default() };
        Self::described(call, properties, size, List::default())
    }

    pub fn described(
        call: &Call,
        properties: CUmemPoolProps,
        size: usize,
        access: List<CUmemAccessDesc>,
    ) -> Result<Arc<Self>> {
        require(size != 0, "the size must not be 0")?;
        let is_plain =
            properties.handleTypes == CU_MEM_HANDLE_TYPE_NONE && properties.win32SecurityAttributes.is_null();
        require(
            is_plain && properties.allocType == CU_MEM_ALLOCATION_TYPE_PINNED,
            "a graph's memory is pinned and cannot be shared",
        )?;
        let access: Box<[_]> = access.get()?.into();
        let device = memory::location::as_value(memory::location::device(properties.location))?;
        if access.iter().any(|access| access.location.id != device.ordinal) {
            return Err(Error::unsupported(
                "a graph's memory is reached from other GPUs through cuCtxEnablePeerAccess",
            ));
        }
        call.thread.select(device)?;
        let block = Scratch::new(size);
        call.thread.current().map_or(Ok(()), |context| call.thread.select(context.device))?;
        let block = block?;
        let _registration = allocation::register(None, device, block.address(), size, Origin::Graph);
        let (memory, mut ledger) =
            (Arc::new(Self { _registration, block, device, properties, access, size }), LEDGER.lock());
        ledger.all.push(Arc::downgrade(&memory));
        ledger.measure(device);
        Ok(memory)
    }

    pub fn address(&self) -> u64 {
        self.block.address()
    }

    pub fn describe(&self) -> CUDA_MEM_ALLOC_NODE_PARAMS {
        let first = self.access.first().map_or(std::ptr::null(), std::ptr::from_ref);
        CUDA_MEM_ALLOC_NODE_PARAMS {
            poolProps: self.properties,
            accessDescs: first,
            accessDescCount: self.access.len(),
            bytesize: self.size,
            dptr: self.address(),
        }
    }
}

impl Freed {
    pub fn address(&self) -> u64 {
        self.0.address()
    }
}

/// The work of a node that frees.
pub fn freeing(address: u64) -> Result<Work> {
    let memory = LEDGER.lock().all.iter().filter_map(Weak::upgrade).find(|memory| memory.address() == address);
    Ok(Work::Free(Freed(memory.ok_or(Error::invalid_value("a graph can free only what a graph allocates"))?)))
}

/// Notes what a launch of these steps allocates and frees.
pub fn launch(steps: &[Arc<Work>], frees_automatically: bool) -> Result {
    if steps.is_empty() {
        return Ok(());
    }
    let mut ledger = LEDGER.lock();
    for work in steps {
        if let Work::Allocate(memory) = &**work {
            let is_live = ledger.live.iter().any(|live| Arc::ptr_eq(live, memory));
            require(!is_live || frees_automatically, "the memory of the graph's last launch has not been freed")?;
            ledger.live.extend((!is_live).then(|| memory.clone()));
            ledger.measure(memory.device);
        }
    }
    steps.iter().for_each(|work| {
        if let Work::Free(freed) = &**work {
            ledger.take_live(freed.address());
        }
    });
    Ok(())
}

pub fn is_live(address: u64) -> bool {
    LEDGER.lock().live.iter().any(|memory| memory.address() == address)
}

/// Frees what a launch has allocated, and says whether `address` was that.
pub fn free(address: u64) -> bool {
    let memory = LEDGER.lock().take_live(address);
    memory.is_some()
}

pub fn attribute(_: &Call, ordinal: CUdevice, attribute: CUgraphMem_attribute, out: Out<u64>) -> Result {
    let mut ledger = LEDGER.lock();
    let ([reserved, live], &mut [most_reserved, most_live]) = ledger.measure(device::get(ordinal)?);
    let value = match attribute {
        CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT => live,
        CU_GRAPH_MEM_ATTR_USED_MEM_HIGH => most_live,
        CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT => reserved,
        CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH => most_reserved,
        _ => return Err(Error::invalid_value("CUDA has no such attribute")),
    };
    out.write(value)
}

pub fn reset_peak(_: &Call, ordinal: CUdevice, attribute: CUgraphMem_attribute, value: In<u64>) -> Result {
    let peaks = [CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH, CU_GRAPH_MEM_ATTR_USED_MEM_HIGH];
    let index =
        peaks.iter().position(|&peak| peak == attribute).ok_or(Error::invalid_value("only the peaks can be set"))?;
    require(value.read()? == 0, "a peak can only be set to 0")?;
    LEDGER.lock().measure(device::get(ordinal)?).1[index] = 0;
    Ok(())
}

/// Memory goes back as soon as no graph needs it, so there is never any to trim.
pub fn trim(_: &Call, ordinal: CUdevice) -> Result {
    device::get(ordinal).map(drop)
}
