//! How much of a GPU's memory is in use, and its errors.

use cuhip_host::environment::entries_starting_with;
use cuhip_survey::Driver;

use crate::card;
use crate::prelude::*;
use crate::session::Device;

/// From the kernel's counters for the pool that the driver allocates in, which its size tells. A partition's memory is
/// only a part of one.
fn counted_free_bytes(device: &Device) -> Option<u64> {
    let (card, usable) = (device.card().ok()?, device.gpu.memory_bytes);
    let mut pools = ["vram"].into_iter().chain(device.gpu.is_integrated.then_some("gtt"));
    pools.find_map(|pool| {
        let read = |what| card.number(&format!("mem_info_{pool}_{what}")).ok();
        let total = read("total").filter(|total| total.abs_diff(usable) <= usable / 8)?;
        Some(total.saturating_sub(read("used")?))
    })
}

/// The bytes in all and the free ones. Without the kernel's counters it asks the driver, in this process if it can.
fn total_and_free(device: &Device) -> Result<(u64, u64)> {
    let here = || Driver::open("libcuda.so.1".as_ref()).ok()?.free_bytes_if_in_use(&device.gpu);
    let in_child = || device.setting.free_bytes(device.index).map_err(|why| Error::new(NVML_ERROR_UNKNOWN, why).loud());
    let free = counted_free_bytes(device).or_else(here).map_or_else(in_child, Ok)?;
    Ok((device.gpu.memory_bytes, free.min(device.gpu.memory_bytes)))
}

pub fn info(call: &Call, handle: nvmlDevice_t, out: Out<nvmlMemory_t>) -> Result {
    call.answer(handle, out, |device| {
        total_and_free(device).map(|(total, free)| nvmlMemory_t { total, free, used: total - free })
    })
}

pub fn info_v2(call: &Call, handle: nvmlDevice_t, out: Out<nvmlMemory_v2_t>) -> Result {
    call.answer(handle, out, |device| {
        let version = version_of(out, &[nvmlMemory_v2])?;
        let (total, free) = total_and_free(device)?;
        Ok(nvmlMemory_v2_t { version, total, reserved: 0, free, used: total - free })
    })
}

pub fn visible_to_host(call: &Call, handle: nvmlDevice_t, out: Out<nvmlBAR1Memory_t>) -> Result {
    call.answer(handle, out, |device| {
        let card = device.card()?;
        let (total, used) = (card.number("mem_info_vis_vram_total")?, card.number("mem_info_vis_vram_used")?);
        Ok(nvmlBAR1Memory_t { bar1Total: total, bar1Free: total.saturating_sub(used), bar1Used: used })
    })
}

/// The sum over all parts of the chip.
pub fn errors(
    call: &Call,
    handle: nvmlDevice_t,
    kind: nvmlMemoryErrorType_t,
    period: nvmlEccCounterType_t,
    out: Out<u64>,
) -> Result {
    call.answer(handle, out, |device| {
        require(kind < NVML_MEMORY_ERROR_TYPE_COUNT && period < NVML_ECC_COUNTER_TYPE_COUNT, "there is no such count")?;
        if period != NVML_VOLATILE_ECC {
            return Err(Error::unsupported("Linux counts errors only since the driver was loaded"));
        }
        let name = if kind == NVML_MEMORY_ERROR_TYPE_CORRECTED { "ce:" } else { "ue:" };
        let mut files = entries_starting_with(&device.card()?.folder.join("ras"), "");
        files.retain(|file| file.to_string_lossy().ends_with("_err_count"));
        let counts = files.iter().map(|file| card::field(&card::text(file).ok()?, name)?.parse::<u64>().ok());
        let sum = counts.reduce(|sum, count| sum?.checked_add(count?)).flatten();
        sum.ok_or(Error::unsupported("the GPU does not count errors"))
    })
}
