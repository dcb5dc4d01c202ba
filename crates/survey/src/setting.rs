//! Which GPUs the child sees.

use std::ffi::OsString;

const CUDA_LIST: &str = "CUDA_VISIBLE_DEVICES";
const HIP_LIST: &str = "HIP_VISIBLE_DEVICES";
/// HIP's list ends at the first number that it has no GPU for.
const MORE_THAN_ALL: u32 = 256;

/// The variables that choose and order the GPUs, as the child gets them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting(pub(crate) [(&'static str, Option<OsString>); 4]);

impl Setting {
    /// From this process's variables.
    pub fn current() -> Self {
        Self::of(|name| std::env::var_os(name))
    }

    /// Programs apply `CUDA_VISIBLE_DEVICES` to NVML's list themselves, and must end with the GPUs that the driver has.
    /// So AMD's variables hide GPUs, except where a job scheduler has given HIP the same list as CUDA. The numbers in
    /// that one count all GPUs in HIP's order.
    fn of(variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let every_gpu = || (0..MORE_THAN_ALL).map(|index| index.to_string()).collect::<Vec<_>>().join(",").into();
        let listed = variable(HIP_LIST).filter(|list| !list.is_empty());
        let listed = if listed.is_some() && listed == variable(CUDA_LIST) { Some(every_gpu()) } else { listed };
        let kept = |name| (name, variable(name));
        Self([(CUDA_LIST, None), (HIP_LIST, listed), kept("ROCR_VISIBLE_DEVICES"), kept("CUDA_DEVICE_ORDER")])
    }
}
