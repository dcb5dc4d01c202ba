//! The few calls of the driver that describe a GPU.

use std::ffi::{CStr, c_char};
use std::path::Path;

use cuhip_abi::*;
use libloading::Library;

use crate::{Gpu, Result};

/// The loaded driver, which may not have started.
pub struct Driver(Library);

/// Calls a function of the driver. The arguments' types make its signature, and `_` is the output that it gives.
macro_rules! call {
    ($driver:expr, $name:ident(_ => $output:ty $(, $value:expr => $ty:ty)*)) => {{
        let mut output = <$output>::default();
        call!($driver, $name(&mut output => *mut $output $(, $value => $ty)*)).map(|()| output)
    }};
    ($driver:expr, $name:ident($($value:expr => $ty:ty),*)) => {{
        type Function = unsafe extern "C" fn($($ty),*) -> CUresult;
        // SAFETY: each use gives the signature that cuda.h has, and pointers that outlive the call.
        match unsafe { $driver.0.get::<Function>(stringify!($name).as_bytes()).map(|function| function($($value),*)) } {
            Ok(CUDA_SUCCESS) => Ok(()),
            Ok(status) => Err(format!("{} failed with error {status}", stringify!($name))),
            Err(error) => Err(error.to_string()),
        }
    }};
}

impl Driver {
    /// Loads it by path or by soname.
    pub fn open(name: &Path) -> Result<Self> {
        // SAFETY: loading the driver needs nothing of the caller.
        unsafe { Library::new(name) }.map(Self).map_err(|error| error.to_string())
    }

    /// Starts HIP, after which a forked child cannot use the GPU.
    pub fn start(&self) -> Result<()> {
        call!(self, cuInit(0 => u32))
    }

    /// In the driver's order.
    pub fn gpus(&self) -> Result<Vec<Gpu>> {
        let count = call!(self, cuDeviceGetCount(_ => i32))?;
        (0..count).map(|device| self.describe(device, count)).collect()
    }

    fn attribute(&self, attribute: CUdevice_attribute, device: CUdevice) -> Result<u32> {
        call!(self, cuDeviceGetAttribute(_ => u32, attribute => CUdevice_attribute, device => CUdevice))
    }

    fn identity(&self, device: CUdevice) -> Result<([u8; 16], [u32; 3])> {
        let [domain, bus, slot] =
            [CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID]
                .map(|part| self.attribute(part, device));
        Ok((call!(self, cuDeviceGetUuid_v2(_ => [u8; 16], device => CUdevice))?, [domain?, bus?, slot?]))
    }

    fn describe(&self, device: CUdevice, count: i32) -> Result<Gpu> {
        let (attribute, mut name) = (|which| self.attribute(which, device), [0_u8; 256]);
        let room = name.len() as i32 - 1;
        call!(self, cuDeviceGetName(name.as_mut_ptr().cast() => *mut c_char, room => i32, device => CUdevice))?;
        let mut peers = Vec::new();
        for other in (0..count).filter(|&other| other != device) {
            if call!(self, cuDeviceCanAccessPeer(_ => i32, device => CUdevice, other => CUdevice))? != 0 {
                peers.push(other as usize);
            }
        }
        let (uuid, pci) = self.identity(device)?;
        Ok(Gpu {
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
            uuid,
            pci,
            compute_capability: [
                attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?.cast_signed(),
                attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?.cast_signed(),
            ],
            memory_bytes: call!(self, cuDeviceTotalMem_v2(_ => u64, device => CUdevice))?,
            memory_bus_width: attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?,
            highest_megahertz: [
                attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? / 1000,
                attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)? / 1000,
            ],
            is_integrated: attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0,
            peers,
        })
    }

    fn free_bytes_in_context(&self) -> Result<u64> {
        call!(self, cuMemGetInfo_v2(_ => u64, &mut 0 => *mut u64))
    }

    /// What the device's primary context can still allocate.
    pub fn free_bytes(&self, device: CUdevice) -> Result<u64> {
        let context = call!(self, cuDevicePrimaryCtxRetain(_ => CUcontext, device => CUdevice))?;
        let free = call!(self, cuCtxPushCurrent_v2(context => CUcontext)).and_then(|()| {
            let free = self.free_bytes_in_context();
            call!(self, cuCtxPopCurrent_v2(_ => CUcontext)).and(free)
        });
        call!(self, cuDevicePrimaryCtxRelease_v2(device => CUdevice)).and(free)
    }

    /// The same, if this process has a context on that GPU already. It starts nothing.
    pub fn free_bytes_if_in_use(&self, gpu: &Gpu) -> Option<u64> {
        let mut devices = 0..call!(self, cuDeviceGetCount(_ => i32)).ok()?;
        let device = devices.find(|&device| self.identity(device) == Ok((gpu.uuid, gpu.pci)))?;
        if call!(self, cuCtxGetDevice(_ => CUdevice)) == Ok(device) {
            return self.free_bytes_in_context().ok();
        }
        let mut is_active = 0;
        call!(self, cuDevicePrimaryCtxGetState(device => CUdevice, &mut 0 => *mut u32, &mut is_active => *mut i32))
            .ok()?;
        (is_active != 0).then(|| self.free_bytes(device).ok())?
    }
}
