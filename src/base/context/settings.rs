//! A context's flags, limits and preferences, and the questions that it answers about itself.

use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use crate::context;
use crate::prelude::*;

/// The version of the context API since 64-bit pointers.
const API_VERSION: u32 = 3020;

const SCHEDULING: Map = Map::values(
    "the scheduling flag",
    &[
        (CU_CTX_SCHED_AUTO, hipDeviceScheduleAuto),
        (CU_CTX_SCHED_SPIN, hipDeviceScheduleSpin),
        (CU_CTX_SCHED_YIELD, hipDeviceScheduleYield),
        (CU_CTX_SCHED_BLOCKING_SYNC, hipDeviceScheduleBlockingSync),
    ],
);

#[derive(Clone, Copy)]
pub struct Settings {
    pub stack_bytes: usize,
    pub printf_bytes: usize,
    pub heap_bytes: usize,
    pending_launches: usize,
    sync_depth: usize,
    fetch_granularity: usize,
    cache: CUfunc_cache,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            stack_bytes: 1024,
            printf_bytes: 1 << 20,
            heap_bytes: 8 << 20,
            pending_launches: 2048,
            sync_depth: 2,
            fetch_granularity: 64,
            cache: CU_FUNC_CACHE_PREFER_NONE,
        }
    }
}

impl Settings {
    fn limit(&mut self, limit: CUlimit) -> Result<&mut usize> {
        Ok(match limit {
            CU_LIMIT_STACK_SIZE => &mut self.stack_bytes,
            CU_LIMIT_PRINTF_FIFO_SIZE => &mut self.printf_bytes,
            CU_LIMIT_MALLOC_HEAP_SIZE => &mut self.heap_bytes,
            CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH => &mut self.sync_depth,
            CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT => &mut self.pending_launches,
            CU_LIMIT_MAX_L2_FETCH_GRANULARITY => &mut self.fetch_granularity,
            _ if limit < CU_LIMIT_MAX => {
                return Err(Error::new(CUDA_ERROR_UNSUPPORTED_LIMIT, "AMD GPUs have no such resource"));
            }
            _ => return Err(Error::invalid_value("CUDA has no such limit")),
        })
    }
}

impl Context {
    pub fn settings(&self) -> Settings {
        *self.state::<Mutex<Settings>>().lock()
    }

    /// Stores a limit that has been checked and applied.
    pub fn keep_limit(&self, limit: CUlimit, value: usize) -> Result {
        self.state::<Mutex<Settings>>().lock().limit(limit).map(|stored| *stored = value)
    }
}

/// Checks context flags, and tells the selected device how to wait. The others ask for what always holds, or for core dumps.
pub(super) fn apply_flags(flags: u32) -> Result {
    require(flags & !CU_CTX_FLAGS_MASK == 0, "CUDA has no such context flag")?;
    safe::set_device_flags(SCHEDULING.to_backend(flags & CU_CTX_SCHED_MASK)?)
}

pub fn set_flags(call: &Call, flags: u32) -> Result {
    let context = call.context()?;
    let fixed = CU_CTX_MAP_HOST | CU_CTX_COREDUMP_ENABLE | CU_CTX_USER_COREDUMP_ENABLE;
    apply_flags(flags).map(|()| context.flags.store(context.flags.load(Relaxed) & fixed | flags & !fixed, Relaxed))
}

/// No line ever persists in an AMD GPU's cache, so all are normal already.
pub fn reset_persisting_lines(call: &Call) -> Result {
    call.context().map(drop)
}

pub fn flags(call: &Call, out: Out<u32>) -> Result {
    out.write(call.thread.current().ok_or_else(crate::call::no_context)?.flags.load(Relaxed))
}

pub fn limit(call: &Call, out: Out<usize>, limit: CUlimit) -> Result {
    if limit == CU_LIMIT_PERSISTING_L2_CACHE_SIZE {
        return out.write(0);
    }
    out.write(*call.context()?.settings().limit(limit)?)
}

pub fn cache_preference(call: &Call, out: Out<CUfunc_cache>) -> Result {
    out.write(call.context()?.settings().cache)
}

pub fn set_cache_preference(call: &Call, cache: CUfunc_cache) -> Result {
    require(cache <= CU_FUNC_CACHE_PREFER_EQUAL, "CUDA has no such cache preference")?;
    call.context()?.state::<Mutex<Settings>>().lock().cache = cache;
    Ok(())
}

pub fn bank_size(_: &Call, out: Out<CUsharedconfig>) -> Result {
    out.write(CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE)
}

/// Banks are four bytes wide on every GPU, as on NVIDIA's since Maxwell, where this call has no effect either.
pub fn set_bank_size(_: &Call, size: CUsharedconfig) -> Result {
    require(size <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE, "CUDA has no such bank size")
}

pub fn id(call: &Call, handle: CUcontext, out: Out<u64>) -> Result {
    // The runtime asks about the current one before each call, so that must not touch a count that threads share.
    out.write(if handle == CUcontext::NULL { call.context()?.id } else { context::named(call, handle)?.id })
}

pub fn api_version(call: &Call, handle: CUcontext, out: Out<u32>) -> Result {
    context::named(call, handle).and_then(|_| out.write(API_VERSION))
}

/// Answers after a fault too, since clean-up code asks.
pub fn device(call: &Call, out: Out<CUdevice>, handle: CUcontext) -> Result {
    let current = call.thread.current().filter(|_| handle == CUcontext::NULL).map(|context| context.clone());
    let context = current.map_or_else(|| context::get(handle).map(|context| context.clone()), Ok)?;
    out.write(context.device.ordinal)
}

pub fn affinity(call: &Call, out: Out<CUexecAffinityParam>, kind: CUexecAffinityType) -> Result {
    if kind != CU_EXEC_AFFINITY_TYPE_SM_COUNT {
        return Err(Error::new(CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY, "CUDA has no such kind of execution affinity"));
    }
    let mut affinity = CUexecAffinityParam { r#type: kind, ..Default::default() };
    affinity.param.smCount.val = call.context()?.device.multiprocessors;
    out.write(affinity)
}
