//! Finding GPUs, and what never changes about them.

use crate::pci;
use crate::prelude::*;
use crate::session::Device;

pub fn count(call: &Call, out: Out<u32>) -> Result {
    out.write(call.devices().len() as u32)
}

pub fn by_index(call: &Call, index: u32, out: Out<nvmlDevice_t>) -> Result {
    out.write(call.devices().get(index as usize).ok_or(Error::invalid_value("there is no such GPU"))?.handle())
}

fn find(call: &Call, out: Out<nvmlDevice_t>, text: &str, is_it: impl Fn(&&Device) -> bool) -> Result {
    out.check()?;
    let missing = || Error::new(NVML_ERROR_NOT_FOUND, format!("no GPU is {text:?}"));
    out.write(call.devices().iter().find(is_it).ok_or_else(missing)?.handle())
}

pub fn by_uuid(call: &Call, uuid: In<c_char>, out: Out<nvmlDevice_t>) -> Result {
    let text = uuid.text()?.to_string_lossy();
    find(call, out, &text, |device| uuid_text(device).eq_ignore_ascii_case(&text))
}

pub fn by_pci_address(call: &Call, address: In<c_char>, out: Out<nvmlDevice_t>) -> Result {
    let text = address.text()?.to_string_lossy();
    let (pci, function) =
        pci::parse_address(&text).ok_or_else(|| Error::invalid_value(format!("{text:?} is not a PCI address")))?;
    // The partitions of one GPU differ only in the function, if that is given at all.
    let partition = call.devices().iter().filter(|device| device.gpu.pci == pci).nth(function as usize);
    find(call, out, &text, |device| partition.is_some_and(|partition| partition.index == device.index))
}

fn uuid_text(device: &Device) -> String {
    let digits = format!("{:032x}", u128::from_be_bytes(device.gpu.uuid));
    format!("GPU-{}", [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]).join("-"))
}

/// Declares the functions that give a text about a GPU.
macro_rules! texts {
    ($($name:ident: |$device:ident| $text:expr,)*) => {$(
        /// # Safety
        /// `out` must be null or have room for `capacity` bytes.
        pub unsafe fn $name(call: &Call, handle: nvmlDevice_t, out: Out<c_char>, capacity: u32) -> Result {
            let $device = call.device(handle)?;
            out.check()?;
            let text: &str = &$text;
            // SAFETY: the caller's promise.
            unsafe { write_whole(out, capacity, text) }
        }
    )*};
}

texts! {
    name: |device| device.gpu.name,
    uuid: |device| uuid_text(device),
    serial: |device| label(device, "serial_number")?,
    firmware_version: |device| label(device, "vbios_version")?,
}

fn label(device: &Device, file: &str) -> Result<String> {
    Some(device.card()?.text(file)?).filter(|text| !text.is_empty()).ok_or(Error::unsupported("the card has none"))
}

pub fn index(call: &Call, handle: nvmlDevice_t, out: Out<u32>) -> Result {
    call.answer(handle, out, |device| Ok(device.index as u32))
}

pub fn compute_capability(call: &Call, handle: nvmlDevice_t, major: Out<i32>, minor: Out<i32>) -> Result {
    let capability = call.device(handle)?.gpu.compute_capability;
    minor.check()?;
    major.write(capability[0])?;
    minor.write(capability[1])
}

pub fn architecture(call: &Call, handle: nvmlDevice_t, out: Out<nvmlDeviceArchitecture_t>) -> Result {
    call.answer(handle, out, |device| match device.gpu.compute_capability {
        [8, 0..=7] => Ok(NVML_DEVICE_ARCH_AMPERE),
        _ => Ok(nvmlDeviceArchitecture_t::MAX),
    })
}

pub fn brand(call: &Call, handle: nvmlDevice_t, out: Out<nvmlBrandType_t>) -> Result {
    call.answer(handle, out, |_| Ok(NVML_BRAND_UNKNOWN))
}

/// Any number of processes can share an AMD GPU.
pub fn compute_mode(call: &Call, handle: nvmlDevice_t, out: Out<nvmlComputeMode_t>) -> Result {
    call.answer(handle, out, |_| Ok(NVML_COMPUTEMODE_DEFAULT))
}

pub fn memory_bus_width(call: &Call, handle: nvmlDevice_t, out: Out<u32>) -> Result {
    call.answer(handle, out, |device| Ok(device.gpu.memory_bus_width))
}

/// No GPU is an instance of MIG, or can hold any.
pub fn no_instances(call: &Call, handle: nvmlDevice_t, out: Out<u32>) -> Result {
    call.answer(handle, out, |_| Ok(0))
}
