//! What the attributes of a launch or a kernel node ask for.

use smallvec::SmallVec;

use crate::prelude::*;
use crate::unions::LaunchAttribute;

#[derive(Default)]
pub struct Requests {
    pub is_cooperative: bool,
    /// CUDA may signal these before the kernel ends, but need not.
    pub events: SmallVec<[CUevent; 2]>,
}

impl Requests {
    pub fn add(&mut self, attribute: LaunchAttribute) -> Result {
        match attribute {
            LaunchAttribute::Cooperative(is_cooperative) => self.is_cooperative = is_cooperative,
            LaunchAttribute::Event(event) => self.events.push(event),
            LaunchAttribute::Cluster([..=1, ..=1, ..=1]) | LaunchAttribute::Updatable(false) => {}
            LaunchAttribute::Cluster(_) => {
                let reason = "clusters need compute capability 9.0; build the program for sm_86";
                return Err(Error::new(CUDA_ERROR_INVALID_CLUSTER_SIZE, reason).loud());
            }
            LaunchAttribute::Updatable(true) => return Err(Error::unsupported("kernels cannot update graph nodes")),
            // Hints and permissions, which cannot change a result.
            LaunchAttribute::Other(
                CU_LAUNCH_ATTRIBUTE_IGNORE
                | CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW
                | CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE
                | CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
                | CU_LAUNCH_ATTRIBUTE_PRIORITY
                | CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP
                | CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN
                | CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT
                | CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING,
            ) => {}
            LaunchAttribute::Other(id) => return Err(Error::invalid_value(format!("a launch has no attribute {id}"))),
        }
        Ok(())
    }
}
