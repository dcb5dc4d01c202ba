//! `cuLaunchKernelEx`.

use smallvec::SmallVec;

use crate::prelude::*;
use crate::{event, stream};

#[derive(Default)]
pub struct Requests {
    pub is_cooperative: bool,
    /// CUDA may signal these before the kernel ends, but need not.
    pub events: SmallVec<[CUevent; 2]>,
}

impl Requests {
    pub fn add(&mut self, attribute: &CUlaunchAttribute) -> Result {
        let is_one_block = |x: u32, y: u32, z: u32| x.max(y).max(z) <= 1;
        let value = &attribute.value;
        // SAFETY: every member of the union is plain numbers, and the id says which one was written.
        unsafe {
            match attribute.id {
                CU_LAUNCH_ATTRIBUTE_COOPERATIVE => self.is_cooperative = value.cooperative != 0,
                CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT => self.events.push(value.programmaticEvent.event),
                CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT => self.events.push(value.launchCompletionEvent.event),
                CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION | CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION => {
                    if !is_one_block(value.clusterDim.x, value.clusterDim.y, value.clusterDim.z) {
                        let reason = "clusters need compute capability 9.0; build the program for sm_86";
                        return Err(Error::new(CUDA_ERROR_INVALID_CLUSTER_SIZE, reason).loud());
                    }
                }
                CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE => {
                    if value.deviceUpdatableKernelNode.deviceUpdatable != 0 {
                        return Err(Error::unsupported("kernels cannot update graph nodes"));
                    }
                }
                // Hints and permissions, which cannot change a result.
                CU_LAUNCH_ATTRIBUTE_IGNORE
                | CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW
                | CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE
                | CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
                | CU_LAUNCH_ATTRIBUTE_PRIORITY
                | CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP
                | CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN
                | CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT
                | CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING => {}
                id => return Err(Error::invalid_value(format!("a launch has no attribute {id}"))),
            }
        }
        Ok(())
    }
}

/// # Safety
/// The arguments must be what `cuLaunchKernelEx` documents.
pub unsafe fn with_attributes(
    call: &Call,
    config: In<CUlaunchConfig>,
    function: CUfunction,
    pointers: Out<*mut c_void>,
    extra: Out<*mut c_void>,
) -> Result {
    let config = config.read()?;
    let mut requests = Requests::default();
    // SAFETY: the caller's promise.
    unsafe { In::new(config.attrs).slice(config.numAttrs as usize)? }.iter().try_for_each(|one| requests.add(one))?;

    let stream = stream::resolve(call, config.hStream)?;
    requests.events.iter().try_for_each(|&event| event::resolve(call, event)?.check_context(stream.context()))?;

    let CUlaunchConfig { gridDimX: x, gridDimY: y, gridDimZ: z, sharedMemBytes: shared, hStream: handle, .. } = config;
    let CUlaunchConfig { blockDimX: width, blockDimY: height, blockDimZ: depth, .. } = config;
    // SAFETY: the caller's promise.
    unsafe {
        super::kernel(
            call,
            function,
            x,
            y,
            z,
            width,
            height,
            depth,
            shared,
            handle,
            pointers,
            extra,
            requests.is_cooperative,
        )?;
    }
    requests.events.iter().try_for_each(|&event| event::record(call, event, handle))
}
