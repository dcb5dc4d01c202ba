//! The processes on a GPU.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cuhip_host::environment::entries_starting_with;

use crate::card::{self, COMPUTE_DRIVER, Card};
use crate::prelude::*;

/// What stands for an instance of MIG where there is none.
const NO_INSTANCE: u32 = u32::MAX;

/// A process and its bytes on the GPU.
pub struct Usage(u32, u64);

impl From<Usage> for nvmlProcessInfo_v1_t {
    fn from(Usage(pid, bytes): Usage) -> Self {
        Self { pid, usedGpuMemory: bytes }
    }
}

impl From<Usage> for nvmlProcessInfo_v2_t {
    fn from(Usage(pid, bytes): Usage) -> Self {
        Self { pid, usedGpuMemory: bytes, gpuInstanceId: NO_INSTANCE, computeInstanceId: NO_INSTANCE }
    }
}

/// The entries that are named after a process, lowest first.
fn by_process(folder: &Path) -> impl Iterator<Item = (u32, PathBuf)> {
    let entries = entries_starting_with(folder, "").into_iter().rev();
    entries.filter_map(|entry| Some((entry.file_name()?.to_str()?.parse().ok()?, entry)))
}

/// Each process that has started ROCm has a file for every GPU, even for one that it never uses.
fn computing(card: &Card) -> Vec<Usage> {
    let usage = |(pid, folder): (u32, PathBuf)| {
        let bytes = card::number(&folder.join(format!("vram_{}", card.compute_id))).ok()?;
        (bytes != 0).then_some(Usage(pid, bytes))
    };
    by_process(&card.root.join(COMPUTE_DRIVER).join("proc")).filter_map(usage).collect()
}

/// The number and bytes of the client that Linux describes so, if it has drawn on the GPU at `address`.
fn drawing_client(description: &str, address: &str) -> Option<(u64, u64)> {
    let amount = |name| {
        let mut words = card::field(description, name)?.split(' ');
        let number = words.next()?.parse::<u64>().ok()?;
        match words.next() {
            Some("KiB") => number.checked_mul(1 << 10),
            Some("MiB") => number.checked_mul(1 << 20),
            _ => Some(number),
        }
    };
    let has_drawn = card::field(description, "drm-pdev:")? == address && amount("drm-engine-gfx:")? != 0;
    let bytes = amount("drm-resident-vram:").or_else(|| amount("drm-memory-vram:"))?;
    has_drawn.then_some((amount("drm-client-id:")?, bytes))
}

fn drawing(card: &Card) -> Vec<Usage> {
    let usage = |(pid, folder): (u32, PathBuf)| {
        let files = folder.join("fd").read_dir().ok()?.flatten();
        let of_gpus = files.filter(|file| file.path().read_link().is_ok_and(|target| target.starts_with("/dev/dri")));
        let descriptions = of_gpus.filter_map(|file| card::text(&folder.join("fdinfo").join(file.file_name())).ok());
        // Copies of a descriptor describe the same client.
        let clients: BTreeMap<_, _> = descriptions.filter_map(|text| drawing_client(&text, &card.address)).collect();
        Some(Usage(pid, clients.into_values().reduce(u64::saturating_add)?))
    };
    by_process(&card.root.join("proc")).filter_map(usage).collect()
}

/// Declares the functions that fill a list of processes.
///
/// They succeed even where Linux does not show the GPU. Allocators call them to explain a lack of memory, and take a
/// failure there for a bug.
macro_rules! lists {
    ($($name:ident: $find:expr,)*) => {$(
        /// # Safety
        /// `out` must be null or have room for as many as `count` says.
        pub unsafe fn $name<T: Copy + From<Usage>>(
            call: &Call,
            handle: nvmlDevice_t,
            count: Out<u32>,
            out: Out<T>,
        ) -> Result {
            let (device, room) = (call.device(handle)?, count.read()?);
            let found: Vec<Usage> = device.card().map($find).unwrap_or_default();
            count.write(found.len() as u32)?;
            if found.len() > room as usize {
                return Err(Error::new(NVML_ERROR_INSUFFICIENT_SIZE, format!("there are {} processes", found.len())));
            }
            // SAFETY: the caller's promise.
            unsafe { out.write_all(found.into_iter().map(T::from)) }
        }
    )*};
}

lists! {
    compute: computing,
    graphics: drawing,
    clients_of_mps: |_| Vec::new(),
}

/// # Safety
/// `out` must be null or have room for `capacity` bytes.
pub unsafe fn name(_: &Call, pid: u32, out: Out<c_char>, capacity: u32) -> Result {
    require(!out.is_null() && capacity != 0, "there is no room for the name")?;
    let words = std::fs::read(card::system_root().join(format!("proc/{pid}/cmdline")))
        .map_err(|error| Error::new(NVML_ERROR_NOT_FOUND, format!("cannot see process {pid}: {error}")))?;
    // SAFETY: the caller's promise.
    unsafe { out.write_text(words.split(|&byte| byte == 0).next().unwrap_or_default(), capacity as usize) }.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_is_read_in_any_order_and_needs_each_line() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let (client, size) = (random.u64(..), random.u64(..1 << 40));
            let (unit, shift) = random.choice([("", 0), (" KiB", 10), (" MiB", 20)]).unwrap();
            let mut lines = [
                "drm-pdev:\t0000:03:00.0".to_owned(),
                format!("drm-client-id:\t{client}"),
                format!("drm-memory-vram:\t{size}{unit}"),
                format!("drm-engine-gfx: \t{} ns", random.u64(1..)),
            ];
            random.shuffle(&mut lines);
            assert_eq!(drawing_client(&lines.join("\n"), "0000:03:00.0"), Some((client, size << shift)));
            assert_eq!(drawing_client(&lines.join("\n"), "0000:04:00.0"), None);
            assert_eq!(drawing_client(&lines[1..].join("\n"), "0000:03:00.0"), None);
        }
    }
}
