//! Which GPUs a program sees, and in what order: `CUDA_DEVICE_ORDER` and `CUDA_VISIBLE_DEVICES`.

use std::env;

use super::Device;
use crate::prelude::*;

const VISIBLE_DEVICES: &str = "CUDA_VISIBLE_DEVICES";

pub struct Visibility {
    order: Option<String>,
    /// The list that is ours to apply.
    listed: Option<String>,
    /// HIP has applied a list, and its order is the user's choice.
    arranged_by_hip: bool,
}

impl Visibility {
    /// HIP applies `CUDA_VISIBLE_DEVICES` itself, but to its own order and without CUDA's UUIDs, so we hide the variable
    /// and do it here. That is too late once the program has started HIP. `HIP_VISIBLE_DEVICES` wins, as it does in HIP:
    /// job schedulers set both to the same list.
    pub fn from_environment(hip_is_started: bool) -> Self {
        let read = |name| env::var_os(name).map(|value| value.to_string_lossy().into_owned());
        let listed = read(VISIBLE_DEVICES);
        let is_set = |list: &Option<String>| list.as_ref().is_some_and(|list| !list.is_empty());
        let arranged_by_hip = is_set(&read("HIP_VISIBLE_DEVICES")) || hip_is_started && is_set(&listed);
        Self { order: read("CUDA_DEVICE_ORDER"), listed: listed.filter(|_| !arranged_by_hip), arranged_by_hip }
    }

    pub fn hidden_from_hip(&self) -> Option<&'static str> {
        self.listed.is_some().then_some(VISIBLE_DEVICES)
    }

    pub fn arrange(&self, mut devices: Vec<Device>) -> Result<Vec<Device>> {
        match self.order.as_deref() {
            _ if self.arranged_by_hip => {}
            None | Some("" | "FASTEST_FIRST") => devices.sort_by_key(|device| device.is_integrated),
            Some("PCI_BUS_ID") => devices.sort_by_key(|device| device.pci),
            Some(other) => {
                let reason = format!("CUDA_DEVICE_ORDER is {other:?}. Set it to FASTEST_FIRST or PCI_BUS_ID.");
                return Err(Error::new(CUDA_ERROR_INVALID_DEVICE, reason).loud());
            }
        }
        let Some(listed) = &self.listed else { return Ok(devices) };
        let refuse = |code, problem| {
            let count = devices.len();
            Err(Error::new(code, format!("{VISIBLE_DEVICES} is {listed:?}, which {problem}. GPUs found: {count}."))
                .loud())
        };
        // The list ends at its first entry that names no device.
        let chosen: Vec<usize> = listed.split(',').map_while(|entry| position(entry.trim(), &devices)).collect();
        if chosen.is_empty() {
            return refuse(CUDA_ERROR_NO_DEVICE, "hides every GPU");
        }
        if (1..chosen.len()).any(|end| chosen[..end].contains(&chosen[end])) {
            return refuse(CUDA_ERROR_INVALID_DEVICE, "names a GPU twice");
        }
        let mut devices: Vec<_> = devices.into_iter().map(Some).collect();
        Ok(chosen.into_iter().filter_map(|index| devices[index].take()).collect())
    }
}

/// An entry is an index, or `GPU-` and enough of a UUID to tell one device, as CUDA or as ROCm prints it.
fn position(entry: &str, devices: &[Device]) -> Option<usize> {
    let Some(start) = entry.strip_prefix("GPU-") else {
        return entry.parse().ok().filter(|&index| index < devices.len());
    };
    let start = start.replace('-', "").to_lowercase();
    let matches = |device: &Device| {
        let hex: String = device.uuid.iter().map(|byte| format!("{byte:02x}")).collect();
        !start.is_empty() && (hex.starts_with(&start) || device.uuid.starts_with(start.as_bytes()))
    };
    let first = devices.iter().position(matches)?;
    (devices.iter().rposition(matches) == Some(first)).then_some(first)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An integrated GPU that HIP lists first, then two cards on falling bus numbers.
    fn arranged(order: Option<&str>, listed: Option<&str>) -> Result<Vec<i32>> {
        let device = |(hip, bus): (i32, i32)| Device {
            ordinal: hip,
            hip,
            architecture: String::new(),
            wave_size: 32,
            multiprocessors: 1,
            shared_bytes_per_block: 0,
            has_cooperative_launch: false,
            uuid: [0xa0 + hip as u8; 16],
            is_integrated: hip == 0,
            pci: [0, bus, 0],
            primary: Default::default(),
        };
        let visibility =
            Visibility { order: order.map(Into::into), listed: listed.map(Into::into), arranged_by_hip: false };
        Ok(visibility.arrange([(0, 5), (1, 9), (2, 3)].map(device).into())?.iter().map(|device| device.hip).collect())
    }

    #[test]
    fn discrete_gpus_come_first() {
        assert_eq!(arranged(None, None).unwrap(), [1, 2, 0]);
        assert_eq!(arranged(Some("PCI_BUS_ID"), None).unwrap(), [2, 0, 1]);
    }

    #[test]
    fn the_list_counts_in_our_order_and_ends_at_a_bad_entry() {
        assert_eq!(arranged(None, Some("2, 0,-1,1")).unwrap(), [0, 1]);
        assert_eq!(arranged(None, Some("GPU-a2a2a2a2-A2,GPU-a")).unwrap(), [2]);
        assert_eq!(arranged(None, Some("")).unwrap_err().code, CUDA_ERROR_NO_DEVICE);
        assert_eq!(arranged(None, Some("1,1")).unwrap_err().code, CUDA_ERROR_INVALID_DEVICE);
    }
}
