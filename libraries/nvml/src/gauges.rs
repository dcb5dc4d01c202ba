//! Load, temperature, power, clocks and fans.

use crate::card::small;
use crate::prelude::*;
use crate::session::Device;

/// Linux gives thousandths of a degree and of a milliwatt, and hertz.
const THOUSAND: u64 = 1000;
const MILLION: u64 = 1_000_000;

pub fn utilization(call: &Call, handle: nvmlDevice_t, out: Out<nvmlUtilization_t>) -> Result {
    call.answer(handle, out, |device| {
        let percent = |name| small(device.card()?.number(name)?);
        Ok(nvmlUtilization_t { gpu: percent("gpu_busy_percent")?, memory: percent("mem_busy_percent")? })
    })
}

/// Sensor 1 is at the chip's edge, and 2 at its hottest spot. MI300 has only that.
fn die_sensor(device: &Device, reading: &str) -> Result<u32> {
    let card = device.card()?;
    let sensor = if card.sensor(&["temp1_input"], THOUSAND).is_ok() { 1 } else { 2 };
    card.sensor(&[&format!("temp{sensor}_{reading}")], THOUSAND)
}

fn degrees(device: &Device, sensor: nvmlTemperatureSensors_t) -> Result<u32> {
    require(sensor == NVML_TEMPERATURE_GPU, "there is no such sensor")?;
    die_sensor(device, "input")
}

pub fn temperature(call: &Call, handle: nvmlDevice_t, sensor: nvmlTemperatureSensors_t, out: Out<u32>) -> Result {
    call.answer(handle, out, |device| degrees(device, sensor))
}

pub fn versioned_temperature(call: &Call, handle: nvmlDevice_t, out: Out<nvmlTemperature_t>) -> Result {
    call.answer(handle, out, |device| {
        version_of(out, &[nvmlTemperature_v1])?;
        let asked = out.read()?;
        Ok(nvmlTemperature_t { temperature: degrees(device, asked.sensorType)?.cast_signed(), ..asked })
    })
}

pub fn temperature_threshold(
    call: &Call,
    handle: nvmlDevice_t,
    threshold: nvmlTemperatureThresholds_t,
    out: Out<u32>,
) -> Result {
    call.answer(handle, out, |device| match threshold {
        NVML_TEMPERATURE_THRESHOLD_SHUTDOWN => die_sensor(device, "emergency"),
        NVML_TEMPERATURE_THRESHOLD_SLOWDOWN => die_sensor(device, "crit"),
        NVML_TEMPERATURE_THRESHOLD_MEM_MAX => device.card()?.sensor(&["temp3_crit"], THOUSAND),
        NVML_TEMPERATURE_THRESHOLD_COUNT.. => Err(Error::invalid_value("there is no such threshold")),
        _ => Err(Error::unsupported("Linux does not show this threshold")),
    })
}

fn milliwatts(call: &Call, handle: nvmlDevice_t, out: Out<u32>, files: &[&str]) -> Result {
    call.answer(handle, out, |device| device.card()?.sensor(files, THOUSAND))
}

pub fn power(call: &Call, handle: nvmlDevice_t, out: Out<u32>) -> Result {
    milliwatts(call, handle, out, &["power1_average", "power1_input"])
}

pub fn power_limit(call: &Call, handle: nvmlDevice_t, out: Out<u32>) -> Result {
    milliwatts(call, handle, out, &["power1_cap"])
}

pub fn default_power_limit(call: &Call, handle: nvmlDevice_t, out: Out<u32>) -> Result {
    milliwatts(call, handle, out, &["power1_cap_default"])
}

pub fn power_limit_range(call: &Call, handle: nvmlDevice_t, lowest: Out<u32>, highest: Out<u32>) -> Result {
    highest.check()?;
    milliwatts(call, handle, lowest, &["power1_cap_min"])?;
    milliwatts(call, handle, highest, &["power1_cap_max"])
}

/// 0 for the cores and 1 for the memory.
fn domain(clock: nvmlClockType_t) -> Result<usize> {
    match clock {
        NVML_CLOCK_GRAPHICS | NVML_CLOCK_SM => Ok(0),
        NVML_CLOCK_MEM => Ok(1),
        NVML_CLOCK_VIDEO => Err(Error::unsupported("the video engine's clock is not read")),
        _ => Err(Error::invalid_value("there is no such clock")),
    }
}

pub fn clock(call: &Call, handle: nvmlDevice_t, clock: nvmlClockType_t, out: Out<u32>) -> Result {
    chosen_clock(call, handle, clock, NVML_CLOCK_ID_CURRENT, out)
}

pub fn chosen_clock(
    call: &Call,
    handle: nvmlDevice_t,
    clock: nvmlClockType_t,
    choice: nvmlClockId_t,
    out: Out<u32>,
) -> Result {
    call.answer(handle, out, |device| {
        require(choice < NVML_CLOCK_ID_COUNT, "there is no such kind of clock")?;
        let file = ["freq1_input", "freq2_input"][domain(clock)?];
        if choice != NVML_CLOCK_ID_CURRENT {
            return Err(Error::unsupported("AMD GPUs have no application clocks"));
        }
        device.card()?.sensor(&[file], MILLION)
    })
}

pub fn highest_clock(call: &Call, handle: nvmlDevice_t, clock: nvmlClockType_t, out: Out<u32>) -> Result {
    call.answer(handle, out, |device| match device.gpu.highest_megahertz[domain(clock)?] {
        0 => Err(Error::unsupported("HIP does not know this clock")),
        megahertz => Ok(megahertz),
    })
}

pub fn fan_speed(call: &Call, handle: nvmlDevice_t, out: Out<u32>) -> Result {
    speed_of_fan(call, handle, 0, out)
}

pub fn speed_of_fan(call: &Call, handle: nvmlDevice_t, fan: u32, out: Out<u32>) -> Result {
    call.answer(handle, out, |device| {
        require(fan == 0, "there is no such fan")?;
        let level = |name| device.card()?.sensor(&[name], 1).map(u64::from);
        let (level, full) = (level("pwm1")?, level("pwm1_max")?);
        small((level * 100 + full / 2).checked_div(full).ok_or(Error::unsupported("the fan has no range"))?)
    })
}

pub fn fan_count(call: &Call, handle: nvmlDevice_t, out: Out<u32>) -> Result {
    call.answer(handle, out, |device| device.card()?.sensor(&["pwm1_max"], 1).map(|_| 1))
}
