//! What lies near a GPU.

use rustix::thread::sched_getaffinity;

use crate::support::*;

#[test]
fn peers_are_the_drivers_and_no_link_is_nvlink() {
    only_if!(drivers_uuids().len() > 1, "two GPUs");
    let status = |capability| get!(nvmlDeviceGetP2PStatus(started(0), started(1), capability, _));
    for capability in [NVML_P2P_CAPS_INDEX_READ, NVML_P2P_CAPS_INDEX_WRITE] {
        assert_eq!(status(capability) == NVML_P2P_STATUS_OK, get!(cuDeviceCanAccessPeer(_, 0, 1)) != 0);
    }
    assert_eq!(
        [NVML_P2P_CAPS_INDEX_NVLINK, NVML_P2P_CAPS_INDEX_ATOMICS].map(status),
        [NVML_P2P_STATUS_NOT_SUPPORTED; 2]
    );
}

/// PyTorch's expandable segments fail unless this call succeeds.
#[test]
fn there_is_no_fabric_in_any_version() {
    let (gpu, mut old) = (started(0), nvmlGpuFabricInfo_t { state: 3, ..Default::default() });
    ok!(nvmlDeviceGetGpuFabricInfo(gpu, &mut old));
    assert_eq!(u32::from(old.state), NVML_GPU_FABRIC_STATE_NOT_SUPPORTED);
    for (version, summary) in [(nvmlGpuFabricInfo_v2, 9), (nvmlGpuFabricInfo_v3, 0)] {
        let mut info = nvmlGpuFabricInfoV_t { version, state: 3, healthSummary: 9, ..Default::default() };
        ok!(nvmlDeviceGetGpuFabricInfoV(gpu, &mut info));
        assert_eq!((info.version, info.state, info.healthSummary), (version, old.state, summary));
    }
    fails!(nvmlDeviceGetGpuFabricInfoV(gpu, &mut Default::default()), NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
}

#[test]
fn near_processors_and_memory_are_linuxs() {
    isolated(&[], || {
        let machine = Machine::new();
        let (gpu, mut mask) = (started(0), [7; 3]);
        machine.on_card(&[("local_cpulist", "4-5,65,200")]);
        machine.write(
            "sys/devices/system",
            &[
                ("cpu/cpu4/topology/core_siblings_list", "2-5,64-65,200"),
                ("node/node0/cpulist", "0-1"),
                ("node/node1/cpulist", "2-3,64"),
                ("node/node2/cpulist", "4-5,65,200"),
            ],
        );
        ok!(nvmlDeviceGetCpuAffinity(gpu, 2, mask.as_mut_ptr()));
        assert_eq!(mask, [0b11_0000, 0b10, 7]);
        ok!(nvmlDeviceGetCpuAffinityWithinScope(gpu, 3, mask.as_mut_ptr(), NVML_AFFINITY_SCOPE_SOCKET));
        assert_eq!(mask, [0b11_1100, 0b11, 0]);
        let nodes = |scope| get!(nvmlDeviceGetMemoryAffinity(gpu, 1, _, scope));
        assert_eq!([NVML_AFFINITY_SCOPE_NODE, NVML_AFFINITY_SCOPE_SOCKET].map(nodes), [0b100, 0b110]);
        fails!(nvmlDeviceGetCpuAffinity(gpu, 0, mask.as_mut_ptr()), NVML_ERROR_INVALID_ARGUMENT);

        let allowed = || {
            let set = sched_getaffinity(None).unwrap();
            (0..1024).filter(|&processor| set.is_set(processor)).collect::<Vec<_>>()
        };
        let before = allowed();
        machine.on_card(&[("local_cpulist", &before[0].to_string())]);
        ok!(nvmlDeviceSetCpuAffinity(gpu));
        assert_eq!(allowed(), before[..1]);
        ok!(nvmlDeviceClearCpuAffinity(gpu));
        assert!(before.iter().all(|processor| allowed().contains(processor)));
    });
}
