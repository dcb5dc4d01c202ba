//! A GPU's files in Linux's sysfs.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use cuhip_host::environment::{absolute_path, entries_starting_with};
use cuhip_survey::Gpu;

use crate::prelude::*;

pub struct Card {
    /// The folder that holds `sys` and `proc`.
    pub root: PathBuf,
    /// As Linux writes it.
    pub address: String,
    /// The PCI function's.
    pub folder: PathBuf,
    /// Its number in the kernel's compute driver.
    pub compute_id: u64,
}

/// The folder of the kernel's compute driver, from which ROCm takes its own list of GPUs.
pub const COMPUTE_DRIVER: &str = "sys/class/kfd/kfd";

pub fn system_root() -> PathBuf {
    absolute_path("CUHIP_SYSTEM_ROOT").unwrap_or_else(|| "/".into())
}

impl Card {
    /// Only the very same chip will do: an address alone could lead to another's readings.
    pub fn find(gpu: &Gpu) -> Option<Self> {
        let (root, [domain, bus, slot]) = (system_root(), gpu.pci);
        let chip = str::from_utf8(&gpu.uuid).ok().and_then(|digits| u64::from_str_radix(digits, 16).ok());
        let mut nodes = entries_starting_with(&root.join(COMPUTE_DRIVER).join("topology/nodes"), "").into_iter().rev();
        nodes.find_map(|node| {
            let properties = text(&node.join("properties")).ok()?;
            let property = |name| field(&properties, name).and_then(|value| value.parse::<u64>().ok());
            let compute_id = number(&node.join("gpu_id")).ok().filter(|&id| id != 0)?;
            let location = property("location_id")?;
            let is_same = property("domain").unwrap_or(0) == u64::from(domain)
                && location >> 3 == u64::from(bus << 5 | slot)
                && chip.is_none_or(|chip| property("unique_id") == Some(chip));
            // The function's bits are those of a virtual function, or else number the partitions of function 0.
            let mut addresses =
                [location & 7, 0].map(|it| format!("{domain:04x}:{bus:02x}:{slot:02x}.{it}")).into_iter();
            addresses.find_map(|address| {
                let folder = root.join("sys/bus/pci/devices").join(&address).canonicalize().ok()?;
                is_same.then(|| Self { root: root.clone(), address, folder, compute_id })
            })
        })
    }

    pub fn text(&self, name: &str) -> Result<String> {
        self.or_lost(text(&self.folder.join(name)))
    }

    pub fn number(&self, name: &str) -> Result<u64> {
        self.or_lost(number(&self.folder.join(name)))
    }

    /// The first of these files of the hardware monitor that has a reading, in units of `divisor`.
    pub fn sensor(&self, names: &[&str], divisor: u64) -> Result<u32> {
        let monitors = entries_starting_with(&self.folder.join("hwmon"), "hwmon");
        let readings = monitors.iter().flat_map(|monitor| names.iter().map(|name| number(&monitor.join(name))));
        let reading = readings.reduce(Result::or).unwrap_or(Err(Error::unsupported("the GPU has no hardware monitor")));
        small(self.or_lost(reading)?.saturating_add(divisor / 2) / divisor)
    }

    fn or_lost<T>(&self, reading: Result<T>) -> Result<T> {
        let lost = || Error::new(NVML_ERROR_GPU_IS_LOST, format!("{} has left the bus", self.address));
        reading.map_err(|error| if self.folder.exists() { error } else { lost() })
    }
}

/// A GPU that sleeps or is being reset fails its reads, and so has no reading for now.
pub fn text(path: &Path) -> Result<String> {
    let bytes = fs::read(path).map_err(|error| {
        let is_denied = error.kind() == ErrorKind::PermissionDenied && fs::File::open(path).is_err();
        let code = if is_denied { NVML_ERROR_NO_PERMISSION } else { NVML_ERROR_NOT_SUPPORTED };
        Error::new(code, format!("cannot read {}: {error}", path.display()))
    })?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}

/// In decimal, or in hexadecimal after `0x`.
pub fn number(path: &Path) -> Result<u64> {
    let text = text(path)?;
    let parsed = text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16));
    parsed.map_err(|_| Error::unsupported(format!("{} holds {text:?}, which is no reading", path.display())))
}

pub fn small(number: u64) -> Result<u32> {
    u32::try_from(number).map_err(|_| Error::unsupported(format!("{number} is too large for a reading")))
}

/// The rest of the line that starts with the word `name`.
pub fn field<'text>(lines: &'text str, name: &str) -> Option<&'text str> {
    lines.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix([' ', '\t'])).map(str::trim)
}
