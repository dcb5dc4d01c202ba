//! The GPUs, numbered as CUDA numbers them.

mod first_use;
mod visibility;

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use once_cell::sync::OnceCell;

use crate::context::Primary;
use crate::prelude::*;

pub use visibility::Visibility;

pub struct Device {
    pub ordinal: CUdevice,
    /// HIP's ordinal, which differs when devices are hidden or reordered.
    pub hip: i32,
    /// HIP's `gcnArchName`, such as `gfx942:sramecc+:xnack-`: what kernels are compiled for.
    pub architecture: String,
    pub wave_size: u32,
    pub multiprocessors: u32,
    pub shared_bytes_per_block: u32,
    pub has_cooperative_launch: bool,
    pub uuid: [u8; 16],
    pub is_integrated: bool,
    /// Domain, bus and device.
    pub pci: [i32; 3],
    pub primary: Primary,
}

static DEVICES: OnceCell<Vec<Device>> = OnceCell::new();
static HIP_HAS_SEVERAL: AtomicBool = AtomicBool::new(false);

impl Device {
    fn query(hip: i32) -> Result<Self> {
        let properties = safe::device_properties(hip)?;
        let name = properties.gcnArchName.map(|byte| byte as u8);
        Ok(Self {
            ordinal: hip,
            hip,
            architecture: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
            wave_size: properties.warpSize as u32,
            multiprocessors: properties.multiProcessorCount as u32,
            shared_bytes_per_block: properties.sharedMemPerBlock as u32,
            has_cooperative_launch: properties.cooperativeLaunch != 0,
            uuid: properties.uuid.bytes.map(|byte| byte as u8),
            is_integrated: properties.integrated != 0,
            pci: [properties.pciDomainID, properties.pciBusID, properties.pciDeviceID],
            primary: Primary::default(),
        })
    }
}

pub fn discover(visibility: &Visibility) -> Result {
    let count = safe::device_count()?;
    HIP_HAS_SEVERAL.store(count > 1, Relaxed);
    let mut devices = visibility.arrange((0..count).map(Device::query).collect::<Result<_>>()?)?;
    for (ordinal, device) in (0..).zip(&mut devices) {
        device.ordinal = ordinal;
        log::debug!("device {ordinal} is HIP's device {}, a {}", device.hip, device.architecture);
    }
    DEVICES.get_or_init(|| devices);
    Ok(())
}

/// Whether HIP has more than one, even if we hide some.
pub fn hip_has_several() -> bool {
    HIP_HAS_SEVERAL.load(Relaxed)
}

pub fn all() -> &'static [Device] {
    DEVICES.get().map_or(&[], Vec::as_slice)
}

pub fn get(ordinal: CUdevice) -> Result<&'static Device> {
    let device = usize::try_from(ordinal).ok().and_then(|index| all().get(index));
    device.ok_or_else(|| Error::new(CUDA_ERROR_INVALID_DEVICE, format!("there is no device {ordinal}")))
}

/// The visible device that HIP calls `hip`.
pub fn from_hip(hip: i32) -> Result<&'static Device> {
    all().iter().find(|device| device.hip == hip).ok_or(Error::new(CUDA_ERROR_INVALID_DEVICE, "the device is hidden"))
}

pub fn to_hip(_: &Call, ordinal: CUdevice) -> Result<i32> {
    Ok(get(ordinal)?.hip)
}

/// For an ordinal that HIP writes.
pub fn output(_: &Call, out: Out<CUdevice>) -> Result<impl Argument<Backend = *mut i32>> {
    out.check().map(|()| Output::new(0, move |_, hip| out.write(from_hip(hip)?.ordinal)))
}

pub fn count(_: &Call, out: Out<i32>) -> Result {
    out.write(all().len() as i32)
}

/// Takes `[domain:]bus:device[.function]`. HIP takes only the longest form.
pub fn by_pci_address(_: &Call, out: Out<CUdevice>, address: In<c_char>) -> Result {
    let text = out.check().and_then(|()| address.text())?.to_string_lossy();
    let numbers = text.split('.').next().unwrap_or_default().split(':').map(|part| i32::from_str_radix(part, 16).ok());
    let pci = match numbers.collect::<Option<Vec<_>>>().as_deref() {
        Some(&[domain, bus, device]) => [domain, bus, device],
        Some(&[bus, device]) => [0, bus, device],
        _ => return Err(Error::invalid_value(format!("{text:?} is not a PCI address"))),
    };
    let missing = || Error::new(CUDA_ERROR_INVALID_DEVICE, format!("no device is at {text}"));
    out.write(all().iter().find(|device| device.pci == pci).ok_or_else(missing)?.ordinal)
}

pub fn link_attribute(
    _: &Call,
    out: Out<i32>,
    attribute: CUdevice_P2PAttribute,
    source: CUdevice,
    target: CUdevice,
) -> Result {
    let (source, target) = (get(source)?.hip, get(target)?.hip);
    out.check()?;
    if source == target {
        return Err(Error::new(CUDA_ERROR_INVALID_DEVICE, "a device is not its own peer"));
    }
    let attribute = match attribute {
        CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK => hipDevP2PAttrPerformanceRank,
        // Our arrays are plain memory.
        CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED | CU_DEVICE_P2P_ATTRIBUTE_CUDA_ARRAY_ACCESS_SUPPORTED => {
            hipDevP2PAttrAccessSupported
        }
        // HIP's device memory is coarse-grained, so atomics on it are atomic for one GPU only, whatever the link carries.
        CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED => return out.write(0),
        _ => return Err(Error::invalid_value("CUDA has no such attribute of a link")),
    };
    out.write(safe::link_attribute(attribute, source, target)?)
}
