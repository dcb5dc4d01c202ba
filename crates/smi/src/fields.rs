//! The fields that a query can name. Their names, units and forms are NVIDIA's.

use std::fmt::Display;

use crate::nvml::{Gpu, Process, Reading, text_of};
use crate::types::*;

pub struct Field<T> {
    /// With spaces between. The first heads the column.
    pub names: &'static str,
    pub unit: &'static str,
    pub read: fn(&T) -> Reading<String>,
}

const fn field<T>(names: &'static str, unit: &'static str, read: fn(&T) -> Reading<String>) -> Field<T> {
    Field { names, unit, read }
}

/// Scripts ask for these among the others, and expect `[N/A]` from a GPU that lacks one.
const fn lacking<T>(names: &'static str, unit: &'static str) -> Field<T> {
    field(names, unit, |_| Err(NVML_ERROR_NOT_SUPPORTED))
}

fn plain(reading: Reading<impl Display>) -> Reading<String> {
    reading.map(|value| value.to_string())
}

pub fn mebibytes(bytes: u64) -> String {
    (bytes >> 20).to_string()
}

fn watts(milliwatts: Reading<u32>) -> Reading<String> {
    milliwatts.map(|milliwatts| format!("{:.2}", f64::from(milliwatts) / 1000.0))
}

/// An id of 0 is not known.
fn pci_id(id: u32) -> Reading<String> {
    if id == 0 { Err(NVML_ERROR_NOT_SUPPORTED) } else { Ok(format!("0x{id:08X}")) }
}

pub fn bus_id(gpu: &Gpu) -> Reading<String> {
    Ok(text_of(&gpu.pci()?.busId))
}

fn compute_mode(gpu: &Gpu) -> Reading<String> {
    let mode = gpu.compute_mode()?;
    Ok(if mode == NVML_COMPUTEMODE_DEFAULT { "Default".into() } else { mode.to_string() })
}

/// The local time.
fn timestamp<T>(_: &T) -> Reading<String> {
    let now = std::time::UNIX_EPOCH.elapsed().map_err(|_| NVML_ERROR_UNKNOWN)?;
    // SAFETY: zeros are a valid `tm`, and both pointers are valid.
    let time = unsafe {
        let mut time = std::mem::zeroed();
        libc::localtime_r(&(now.as_secs() as libc::time_t), &mut time).as_ref().copied().ok_or(NVML_ERROR_UNKNOWN)?
    };
    let date = format!("{}/{:02}/{:02}", time.tm_year + 1900, time.tm_mon + 1, time.tm_mday);
    Ok(format!("{date} {:02}:{:02}:{:02}.{:03}", time.tm_hour, time.tm_min, time.tm_sec, now.subsec_millis()))
}

pub const GPU: &[Field<Gpu>] = &[
    field("timestamp", "", timestamp),
    field("driver_version", "", |gpu| gpu.nvml.driver_version()),
    field("count", "", |gpu| plain(gpu.nvml.count())),
    field("index", "", |gpu| plain(gpu.index())),
    field("name gpu_name", "", Gpu::name),
    field("uuid gpu_uuid", "", Gpu::uuid),
    field("serial gpu_serial", "", Gpu::serial),
    field("vbios_version", "", Gpu::firmware_version),
    field("compute_cap", "", Gpu::compute_capability),
    field("compute_mode", "", compute_mode),
    field("pci.bus_id gpu_bus_id", "", bus_id),
    field("pci.domain", "", |gpu| Ok(format!("0x{:04X}", gpu.pci()?.domain))),
    field("pci.bus", "", |gpu| Ok(format!("0x{:02X}", gpu.pci()?.bus))),
    field("pci.device", "", |gpu| Ok(format!("0x{:02X}", gpu.pci()?.device))),
    field("pci.device_id", "", |gpu| pci_id(gpu.pci()?.pciDeviceId)),
    field("pci.sub_device_id", "", |gpu| pci_id(gpu.pci()?.pciSubSystemId)),
    field("pcie.link.gen.current pcie.link.gen.gpucurrent", "", |gpu| plain(gpu.link_generation())),
    field("pcie.link.gen.max", "", |gpu| plain(gpu.highest_link_generation())),
    field("pcie.link.width.current", "", |gpu| plain(gpu.link_width())),
    field("pcie.link.width.max", "", |gpu| plain(gpu.highest_link_width())),
    field("memory.total", "MiB", |gpu| Ok(mebibytes(gpu.memory()?.total))),
    field("memory.used", "MiB", |gpu| Ok(mebibytes(gpu.memory()?.used))),
    field("memory.free", "MiB", |gpu| Ok(mebibytes(gpu.memory()?.free))),
    field("ecc.errors.corrected.volatile.total", "", |gpu| {
        plain(gpu.errors(NVML_MEMORY_ERROR_TYPE_CORRECTED, NVML_VOLATILE_ECC))
    }),
    field("ecc.errors.uncorrected.volatile.total", "", |gpu| {
        plain(gpu.errors(NVML_MEMORY_ERROR_TYPE_UNCORRECTED, NVML_VOLATILE_ECC))
    }),
    field("utilization.gpu", "%", |gpu| Ok(gpu.utilization()?.gpu.to_string())),
    field("utilization.memory", "%", |gpu| Ok(gpu.utilization()?.memory.to_string())),
    field("temperature.gpu", "", |gpu| plain(gpu.temperature(NVML_TEMPERATURE_GPU))),
    field("fan.speed", "%", |gpu| plain(gpu.fan_speed())),
    field("power.draw", "W", |gpu| watts(gpu.power())),
    field("power.limit", "W", |gpu| watts(gpu.power_limit())),
    field("enforced.power.limit", "W", |gpu| watts(gpu.power_limit())),
    field("power.default_limit", "W", |gpu| watts(gpu.default_power_limit())),
    field("power.min_limit", "W", |gpu| watts(Ok(gpu.power_limit_range()?[0]))),
    field("power.max_limit", "W", |gpu| watts(Ok(gpu.power_limit_range()?[1]))),
    field("clocks.current.graphics clocks.gr", "MHz", |gpu| plain(gpu.clock(NVML_CLOCK_GRAPHICS))),
    field("clocks.current.sm clocks.sm", "MHz", |gpu| plain(gpu.clock(NVML_CLOCK_SM))),
    field("clocks.current.memory clocks.mem", "MHz", |gpu| plain(gpu.clock(NVML_CLOCK_MEM))),
    field("clocks.max.graphics clocks.max.gr", "MHz", |gpu| plain(gpu.highest_clock(NVML_CLOCK_GRAPHICS))),
    field("clocks.max.sm", "MHz", |gpu| plain(gpu.highest_clock(NVML_CLOCK_SM))),
    field("clocks.max.memory clocks.max.mem", "MHz", |gpu| plain(gpu.highest_clock(NVML_CLOCK_MEM))),
    lacking("clocks.current.video clocks.video", "MHz"),
    lacking("clocks.applications.graphics clocks.applications.gr", "MHz"),
    lacking("clocks.applications.memory clocks.applications.mem", "MHz"),
    lacking("clocks_event_reasons.active clocks_throttle_reasons.active", ""),
    lacking("memory.reserved", "MiB"),
    lacking("temperature.memory", ""),
    lacking("utilization.encoder", "%"),
    lacking("utilization.decoder", "%"),
    lacking("power.draw.average", "W"),
    lacking("power.draw.instant", "W"),
    lacking("pstate", ""),
    lacking("display_active", ""),
    lacking("display_mode", ""),
    lacking("persistence_mode", ""),
    lacking("accounting.mode", ""),
    lacking("driver_model.current", ""),
    lacking("ecc.mode.current", ""),
    lacking("ecc.mode.pending", ""),
    lacking("mig.mode.current", ""),
    lacking("mig.mode.pending", ""),
];

pub const PROCESS: &[Field<Process>] = &[
    field("timestamp", "", timestamp),
    field("gpu_name", "", |process| process.gpu.name()),
    field("gpu_bus_id", "", |process| bus_id(&process.gpu)),
    field("gpu_serial", "", |process| process.gpu.serial()),
    field("gpu_uuid", "", |process| process.gpu.uuid()),
    field("pid", "", |process| Ok(process.pid.to_string())),
    field("process_name name", "", Process::name),
    field("used_gpu_memory used_memory", "MiB", |process| Ok(mebibytes(process.bytes))),
];
