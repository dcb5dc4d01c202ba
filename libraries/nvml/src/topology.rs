//! The other GPUs, processors and memory that lie near a GPU.

use std::collections::BTreeSet;

use cuhip_host::environment::entries_starting_with;
use rustix::thread::{CpuSet, sched_setaffinity};

use crate::card::{self, Card};
use crate::prelude::*;

/// Linux has fewer processors than this.
const MOST_IN_A_LIST: usize = 1 << 16;

type Set = BTreeSet<usize>;

pub fn peer_status(
    call: &Call,
    handle: nvmlDevice_t,
    other: nvmlDevice_t,
    capability: nvmlGpuP2PCapsIndex_t,
    out: Out<nvmlGpuP2PStatus_t>,
) -> Result {
    call.answer(handle, out, |device| {
        require(capability < NVML_P2P_CAPS_INDEX_UNKNOWN, "there is no such capability")?;
        let other = call.device(other)?.index;
        let is_access = !matches!(capability, NVML_P2P_CAPS_INDEX_NVLINK | NVML_P2P_CAPS_INDEX_ATOMICS);
        let has_it = is_access && (other == device.index || device.gpu.peers.contains(&other));
        Ok(if has_it { NVML_P2P_STATUS_OK } else { NVML_P2P_STATUS_NOT_SUPPORTED })
    })
}

// Each answer about the fabric is all zeros after its version.
const _: () = assert!(NVML_GPU_FABRIC_STATE_NOT_SUPPORTED == 0);

pub fn fabric(call: &Call, handle: nvmlDevice_t, out: Out<nvmlGpuFabricInfo_t>) -> Result {
    call.answer(handle, out, |_| Ok(nvmlGpuFabricInfo_t::default()))
}

pub fn versioned_fabric(call: &Call, handle: nvmlDevice_t, out: Out<nvmlGpuFabricInfoV_t>) -> Result {
    call.device(handle)?;
    let version = version_of(out, &[nvmlGpuFabricInfo_v2, nvmlGpuFabricInfo_v3])?;
    if version == nvmlGpuFabricInfo_v3 {
        return out.write(nvmlGpuFabricInfo_v3_t { version, ..Default::default() });
    }
    // SAFETY: the version says that the structure is this shorter one.
    unsafe { Out::new(out.as_ptr().cast()) }.write(nvmlGpuFabricInfo_v2_t { version, ..Default::default() })
}

/// Takes Linux's form, such as `0-3,8`.
fn parse_list(text: &str) -> Option<Set> {
    let mut members = Set::new();
    for range in text.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        members.extend(first.parse::<usize>().ok()?..=last.parse().ok().filter(|&last| last < MOST_IN_A_LIST)?);
    }
    Some(members).filter(|members| !members.is_empty())
}

fn list(text: Result<String>) -> Result<Set> {
    text.and_then(|text| parse_list(&text).ok_or_else(|| Error::unsupported(format!("{text:?} lists no processors"))))
}

fn processors(card: &Card, scope: nvmlAffinityScope_t) -> Result<Set> {
    let near = list(card.text("local_cpulist"))?;
    let Some(first) = near.first().filter(|_| scope == NVML_AFFINITY_SCOPE_SOCKET) else { return Ok(near) };
    let socket = card.root.join(format!("sys/devices/system/cpu/cpu{first}/topology/core_siblings_list"));
    Ok(&near | &list(card::text(&socket))?)
}

/// The nodes that those processors belong to.
fn nodes(card: &Card, scope: nvmlAffinityScope_t) -> Result<Set> {
    let near = processors(card, scope)?;
    let folders = entries_starting_with(&card.root.join("sys/devices/system/node"), "node").into_iter();
    let nodes: Set = folders
        .filter(|node| list(card::text(&node.join("cpulist"))).is_ok_and(|members| !members.is_disjoint(&near)))
        .filter_map(|node| node.file_name()?.to_str()?.strip_prefix("node")?.parse().ok())
        .collect();
    if nodes.is_empty() { Err(Error::unsupported("Linux shows no memory nodes")) } else { Ok(nodes) }
}

/// Declares the functions that fill a mask. Members beyond its end are left out.
macro_rules! masks {
    ($($name:ident: $members:ident,)*) => {$(
        /// # Safety
        /// `out` must be null or have room for so many words.
        pub unsafe fn $name(
            call: &Call,
            handle: nvmlDevice_t,
            words: u32,
            out: Out<u64>,
            scope: nvmlAffinityScope_t,
        ) -> Result {
            let device = call.device(handle)?;
            require(words != 0 && !out.is_null(), "there is no room for the mask")?;
            require(scope <= NVML_AFFINITY_SCOPE_SOCKET, "there is no such scope")?;
            let members = $members(device.card()?, scope)?;
            let word = |at: usize| members.range(at * 64..(at + 1) * 64).map(|member| 1_u64 << (member % 64)).sum();
            // SAFETY: the caller's promise.
            unsafe { out.write_all((0..words as usize).map(word)) }
        }
    )*};
}

masks! {
    processors_within: processors,
    memory_within: nodes,
}

/// # Safety
/// `out` must be null or have room for so many words.
pub unsafe fn near_processors(call: &Call, handle: nvmlDevice_t, words: u32, out: Out<u64>) -> Result {
    // SAFETY: the caller's promise.
    unsafe { processors_within(call, handle, words, out, NVML_AFFINITY_SCOPE_NODE) }
}

fn run_thread_on(processors: impl IntoIterator<Item = usize>) -> Result {
    let mut set = CpuSet::new();
    processors.into_iter().filter(|&processor| processor < CpuSet::MAX_CPU).for_each(|processor| set.set(processor));
    sched_setaffinity(None, &set).map_err(|error| Error::new(NVML_ERROR_UNKNOWN, format!("cannot move there: {error}")))
}

pub fn bind_thread(call: &Call, handle: nvmlDevice_t) -> Result {
    run_thread_on(processors(call.device(handle)?.card()?, NVML_AFFINITY_SCOPE_NODE)?)
}

pub fn free_thread(call: &Call, handle: nvmlDevice_t) -> Result {
    call.device(handle)?;
    run_thread_on(0..CpuSet::MAX_CPU)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_reads_back_and_a_bad_one_is_refused() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let ranges: Vec<_> = (0..random.usize(1..5)).map(|_| (random.usize(..500), random.usize(..4))).collect();
            let written = |&(first, more): &(usize, usize)| match more {
                0 => first.to_string(),
                _ => format!("{first}-{}", first + more),
            };
            let text = ranges.iter().map(written).collect::<Vec<_>>().join(",");
            assert_eq!(
                parse_list(&text),
                Some(ranges.iter().flat_map(|&(first, more)| first..=first + more).collect())
            );
            let damage = random.choice([",", "-", "x", ",0-99999999999"]).unwrap();
            assert_eq!(parse_list(&(text + damage)), None);
        }
    }
}
