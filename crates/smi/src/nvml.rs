//! Calls of our NVML, which lies in a folder beside this program's.

use std::ffi::{CStr, CString, c_char};

use libloading::Library;

use crate::types::*;
use crate::{Failure, NO_LIBRARY, NOT_FOUND, OTHER_FAILURE};

const LIBRARY: &str = "../nvml/libnvidia-ml.so.1";
const LONGEST_TEXT: usize = 4096;

/// A value, or why there is none.
pub type Reading<T> = Result<T, nvmlReturn_t>;

pub struct Nvml(Library);

#[derive(Clone, Copy)]
pub struct Gpu {
    pub nvml: &'static Nvml,
    pub handle: nvmlDevice_t,
}

pub struct Process {
    pub gpu: Gpu,
    pub pid: u32,
    pub bytes: u64,
}

/// Calls a function of NVML. The arguments' types make its signature.
macro_rules! call {
    ($nvml:expr, $name:expr $(, $value:expr => $ty:ty)*) => {{
        type Function = unsafe extern "C" fn($($ty),*) -> nvmlReturn_t;
        // SAFETY: each use gives the signature that nvml.h has, and pointers that outlive the call.
        match unsafe { $nvml.0.get::<Function>($name.as_bytes()).map(|function| function($($value),*)) } {
            Ok(NVML_SUCCESS) => Ok(()),
            status => Err(status.unwrap_or(NVML_ERROR_FUNCTION_NOT_FOUND)),
        }
    }};
}

/// The same for a function whose last argument is its output.
macro_rules! get {
    ($nvml:expr, $name:expr $(, $value:expr => $ty:ty)*; text) => {{
        let mut text = [0; LONGEST_TEXT];
        call!($nvml, $name $(, $value => $ty)*, text.as_mut_ptr() => *mut c_char, LONGEST_TEXT as u32 => u32)
            .map(|()| text_of(&text))
    }};
    ($nvml:expr, $name:expr $(, $value:expr => $ty:ty)*; $output:ty) => {{
        let mut output = <$output>::default();
        call!($nvml, $name $(, $value => $ty)*, &mut output => *mut $output).map(|()| output)
    }};
}

/// Others choose the names of processes, so control characters are kept from the terminal.
pub fn text_of(characters: &[c_char]) -> String {
    let bytes: Vec<_> = characters.iter().map(|&character| character as u8).collect();
    CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().replace(char::is_control, "?")
}

impl Nvml {
    pub fn start() -> Result<&'static Self, Failure> {
        let missing = |error: &dyn std::fmt::Display| Failure(NO_LIBRARY, format!("{error}. Install cuhip again."));
        let path = std::env::current_exe().map_err(|error| missing(&error))?.with_file_name(LIBRARY);
        // SAFETY: the file is ours, and does nothing when it is loaded.
        let nvml = Box::leak(Box::new(Self(unsafe { Library::new(path) }.map_err(|error| missing(&error))?)));
        // The library has said why.
        let failure = |status| Failure(u8::try_from(status).unwrap_or(OTHER_FAILURE), "no GPU can be used".into());
        call!(nvml, "nvmlInit_v2").map_err(failure)?;
        Ok(nvml)
    }

    /// The GPUs with these ids, or all if there are none.
    pub fn choose(&'static self, ids: &[String]) -> Result<Vec<Gpu>, Failure> {
        let count = self.count().unwrap_or(0);
        let all: Vec<_> = (0..count).map(|index| index.to_string()).collect();
        let find = |id: &String| self.find(id.trim()).ok_or_else(|| Failure(NOT_FOUND, format!("no GPU is {id:?}")));
        if ids.is_empty() { &all } else { ids }.iter().map(find).collect()
    }

    fn find(&'static self, id: &str) -> Option<Gpu> {
        let text = CString::new(id).ok()?;
        let by_text = if id.contains(':') { "nvmlDeviceGetHandleByPciBusId_v2" } else { "nvmlDeviceGetHandleByUUID" };
        let handle = match id.parse() {
            Ok(index) => get!(self, "nvmlDeviceGetHandleByIndex_v2", index => u32; nvmlDevice_t),
            Err(_) => get!(self, by_text, text.as_ptr() => *const c_char; nvmlDevice_t),
        };
        Some(Gpu { nvml: self, handle: handle.ok()? })
    }

    pub fn count(&self) -> Reading<u32> {
        get!(self, "nvmlDeviceGetCount_v2"; u32)
    }

    pub fn driver_version(&self) -> Reading<String> {
        get!(self, "nvmlSystemGetDriverVersion"; text)
    }

    pub fn cuda_version(&self) -> Reading<String> {
        let number = get!(self, "nvmlSystemGetCudaDriverVersion_v2"; i32)?;
        Ok(format!("{}.{}", number / 1000, number % 1000 / 10))
    }
}

/// Declares methods that call `nvmlDeviceGet…` with the GPU, some numbers and an output.
macro_rules! readings {
    ($($method:ident($($parameter:ident),*) -> $result:ty = $name:literal $output:tt;)*) => {$(
        pub fn $method(&self $(, $parameter: u32)*) -> Reading<$result> {
            get!(self.nvml, concat!("nvmlDeviceGet", $name), self.handle => nvmlDevice_t $(, $parameter => u32)*; $output)
        }
    )*};
}

impl Gpu {
    readings! {
        index() -> u32 = "Index" u32;
        name() -> String = "Name" text;
        uuid() -> String = "UUID" text;
        serial() -> String = "Serial" text;
        firmware_version() -> String = "VbiosVersion" text;
        pci() -> nvmlPciInfo_t = "PciInfo_v3" nvmlPciInfo_t;
        link_generation() -> u32 = "CurrPcieLinkGeneration" u32;
        highest_link_generation() -> u32 = "MaxPcieLinkGeneration" u32;
        link_width() -> u32 = "CurrPcieLinkWidth" u32;
        highest_link_width() -> u32 = "MaxPcieLinkWidth" u32;
        compute_mode() -> u32 = "ComputeMode" u32;
        memory() -> nvmlMemory_t = "MemoryInfo" nvmlMemory_t;
        errors(kind, period) -> u64 = "TotalEccErrors" u64;
        utilization() -> nvmlUtilization_t = "UtilizationRates" nvmlUtilization_t;
        temperature(sensor) -> u32 = "Temperature" u32;
        fan_speed() -> u32 = "FanSpeed" u32;
        power() -> u32 = "PowerUsage" u32;
        power_limit() -> u32 = "EnforcedPowerLimit" u32;
        default_power_limit() -> u32 = "PowerManagementDefaultLimit" u32;
        clock(clock) -> u32 = "ClockInfo" u32;
        highest_clock(clock) -> u32 = "MaxClockInfo" u32;
    }

    pub fn power_limit_range(&self) -> Reading<[u32; 2]> {
        let (name, mut lowest) = ("nvmlDeviceGetPowerManagementLimitConstraints", 0);
        let highest = get!(self.nvml, name, self.handle => nvmlDevice_t, &mut lowest => *mut u32; u32)?;
        Ok([lowest, highest])
    }

    pub fn compute_capability(&self) -> Reading<String> {
        let (name, mut major) = ("nvmlDeviceGetCudaComputeCapability", 0);
        let minor = get!(self.nvml, name, self.handle => nvmlDevice_t, &mut major => *mut i32; i32)?;
        Ok(format!("{major}.{minor}"))
    }

    pub fn computing(&self) -> Vec<Process> {
        self.processes("nvmlDeviceGetComputeRunningProcesses_v3")
    }

    pub fn drawing(&self) -> Vec<Process> {
        self.processes("nvmlDeviceGetGraphicsRunningProcesses_v3")
    }

    fn processes(&self, name: &str) -> Vec<Process> {
        let mut found = Vec::<nvmlProcessInfo_t>::new();
        loop {
            let (mut count, room) = (found.len() as u32, found.as_mut_ptr());
            let status = call!(self.nvml, name, self.handle => nvmlDevice_t, &mut count => *mut u32, room => *mut nvmlProcessInfo_t);
            found.resize(count as usize, nvmlProcessInfo_t::default());
            if status != Err(NVML_ERROR_INSUFFICIENT_SIZE) {
                let listed = found.iter().filter(|_| status.is_ok());
                return listed.map(|it| Process { gpu: *self, pid: it.pid, bytes: it.usedGpuMemory }).collect();
            }
        }
    }
}

impl Process {
    pub fn name(&self) -> Reading<String> {
        get!(self.gpu.nvml, "nvmlSystemGetProcessName", self.pid => u32; text)
    }
}
