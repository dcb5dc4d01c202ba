//! Function attributes. HIP stores none and reports several wrongly, so they all come from our own records.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use super::code::{Description, OUR_SM};
use crate::device::Device;
use crate::device_attributes::{DEFAULT_SHARED_BYTES, MOST_SHARED_BYTES};
use crate::prelude::*;

const UNSET: i32 = i32::MIN;
const DEFAULT_CARVEOUT: i32 = -1;

/// What a program has set on a function, or on a kernel for one device.
pub struct Settings {
    max_dynamic_shared_bytes: AtomicI32,
    carveout: AtomicI32,
    /// A function's own settings come before its kernel's, whichever were made last.
    kernel: Option<Arc<Settings>>,
}

/// A kernel on one device.
pub struct Attributes<'a> {
    pub description: &'a Description,
    pub settings: &'a Settings,
    pub device: &'a Device,
}

impl Settings {
    pub fn new(kernel: Option<Arc<Self>>) -> Self {
        Self { max_dynamic_shared_bytes: UNSET.into(), carveout: UNSET.into(), kernel }
    }

    #[inline]
    fn value(&self, field: impl Fn(&Self) -> &AtomicI32) -> Option<i32> {
        let levels = [Some(self), self.kernel.as_deref()].into_iter().flatten();
        levels.map(|settings| field(settings).load(Relaxed)).find(|&value| value != UNSET)
    }
}

impl Attributes<'_> {
    /// The most that a launch may ask for.
    #[inline]
    pub fn max_dynamic_shared_bytes(&self) -> u32 {
        match self.settings.value(|settings| &settings.max_dynamic_shared_bytes) {
            Some(bytes) => bytes as u32,
            None => DEFAULT_SHARED_BYTES.saturating_sub(self.description.static_shared_bytes).min(self.room()),
        }
    }

    /// The shared memory that the kernel's code leaves free. Only a PTX kernel can have more than the hardware.
    #[inline]
    fn room(&self) -> u32 {
        let Description { metadata, variant, static_shared_bytes, .. } = self.description;
        let promised = variant.map_or(0, |_| MOST_SHARED_BYTES - static_shared_bytes);
        self.device.shared_bytes_per_block.saturating_sub(metadata.shared_bytes).max(promised)
    }

    pub fn get(&self, attribute: CUfunction_attribute) -> Result<i32> {
        let Description { metadata, max_threads, required_block, .. } = self.description;
        let value = match attribute {
            // NVIDIA does not count a required shape as a limit.
            CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => match required_block {
                Some(block) if block.iter().fold(1, |n, &side| side.saturating_mul(n)) <= *max_threads => 1024,
                _ => *max_threads,
            },
            CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => self.description.static_shared_bytes,
            CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES => self.description.constant_bytes.try_into().unwrap_or(u32::MAX),
            CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES => metadata.scratch_bytes,
            // Programs divide by this.
            CU_FUNC_ATTRIBUTE_NUM_REGS => metadata.vector_registers.max(1),
            CU_FUNC_ATTRIBUTE_PTX_VERSION => self.description.sm,
            CU_FUNC_ATTRIBUTE_BINARY_VERSION => OUR_SM,
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => self.max_dynamic_shared_bytes(),
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => {
                return Ok(self.settings.value(|settings| &settings.carveout).unwrap_or(DEFAULT_CARVEOUT));
            }
            // What remains is a cache mode, and the attributes of clusters.
            _ => require(attribute < CU_FUNC_ATTRIBUTE_MAX, "the attribute is unknown").map(|()| 0)?,
        };
        Ok(value.try_into().unwrap_or(i32::MAX))
    }

    pub fn set(&self, attribute: CUfunction_attribute, value: i32) -> Result {
        match attribute {
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                require(value >= 0, "the size is negative")?;
                if value as u32 > self.room() {
                    let (name, room) = (self.description.name.to_string_lossy(), self.room());
                    let reason =
                        format!("`{name}` asks for {value} bytes of dynamic shared memory; it can have {room}");
                    return Err(Error::invalid_value(reason).loud());
                }
                self.settings.max_dynamic_shared_bytes.store(value, Relaxed);
            }
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => {
                require((DEFAULT_CARVEOUT..=100).contains(&value), "the carveout is not a percentage")?;
                self.settings.carveout.store(value, Relaxed);
            }
            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH..CU_FUNC_ATTRIBUTE_MAX if value == 0 => {}
            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH..CU_FUNC_ATTRIBUTE_MAX => {
                return Err(Error::unsupported("clusters need compute capability 9.0; build for sm_86"));
            }
            _ => return Err(Error::invalid_value("the attribute cannot be set")),
        }
        Ok(())
    }
}

/// CUDA calls this a preference that the driver may ignore, and AMD GPUs have no cache to trade for shared memory.
pub fn check_cache_preference(preference: CUfunc_cache) -> Result {
    require(preference <= CU_FUNC_CACHE_PREFER_EQUAL, "the cache preference is unknown")
}
