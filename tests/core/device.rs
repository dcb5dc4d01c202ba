//! Devices, their attributes, and which of them a program sees.

use cuhip_testkit::*;

pub fn count() -> i32 {
    ok!(cuInit(0));
    get!(cuDeviceGetCount(_))
}

fn attribute(attribute: CUdevice_attribute, device: CUdevice) -> i32 {
    get!(cuDeviceGetAttribute(_, attribute, device))
}

fn text(fill: impl FnOnce(*mut c_char, i32)) -> String {
    let mut buffer = [0_u8; 256];
    fill(buffer.as_mut_ptr().cast(), 256);
    CStr::from_bytes_until_nul(&buffer).unwrap().to_str().unwrap().to_owned()
}

fn pci_address(device: CUdevice) -> String {
    text(|buffer, size| ok!(cuDeviceGetPCIBusId(buffer, size, device)))
}

fn uuid(device: CUdevice) -> String {
    let uuid: CUuuid = get!(cuDeviceGetUuid_v2(_, device));
    uuid.bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[test]
fn each_device_has_an_identity() {
    let count = count();
    for device in 0..count {
        assert_eq!(get!(cuDeviceGet(_, device)), device);
        assert_ne!(text(|buffer, size| ok!(cuDeviceGetName(buffer, size, device))), "");
        assert!(get!(cuDeviceTotalMem_v2(_, device)) >= 1 << 28);
        assert!((0..device).all(|other| uuid(other) != uuid(device)));
        let long = CString::new(pci_address(device)).unwrap();
        assert_eq!(get!(cuDeviceGetByPCIBusId(_, long.as_ptr())), device);
        let bus = attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, device);
        let domain = attribute(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, device);
        let slot = attribute(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, device);
        let short = CString::new(format!("{domain:x}:{bus:x}:{slot:x}")).unwrap();
        assert_eq!(get!(cuDeviceGetByPCIBusId(_, short.as_ptr())), device);
    }
    for device in [-1, count] {
        fails!(cuDeviceGet(&mut 0, device), CUDA_ERROR_INVALID_DEVICE);
        fails!(cuDeviceTotalMem_v2(&mut 0, device), CUDA_ERROR_INVALID_DEVICE);
    }
    fails!(cuDeviceGetByPCIBusId(&mut 0, c"00ff:ff:1f.0".as_ptr()), CUDA_ERROR_INVALID_DEVICE);
}

#[test]
fn limits_are_those_of_compute_capability_8_6() {
    count();
    assert_eq!(get!(cuDeviceComputeCapability(_, _, 0)), (8, 6));
    let properties: CUdevprop = get!(cuDeviceGetProperties(_, 0));
    assert_eq!((properties.maxThreadsDim, properties.maxGridSize), ([1024, 1024, 64], [i32::MAX, 65535, 65535]));
    assert_eq!((properties.SIMDWidth, properties.regsPerBlock, properties.sharedMemPerBlock), (32, 65536, 49152));
    assert_eq!(properties.clockRate, attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 0));
}

#[test]
fn every_attribute_has_an_answer_and_none_promises_too_much() {
    count();
    assert!((1..CU_DEVICE_ATTRIBUTE_MAX).filter(|&number| attribute(number, 0) != 0).count() > 50);
    for missing in [
        CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH,
        CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_COOPERATIVE_MULTI_DEVICE_LAUNCH,
        CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE,
    ] {
        assert_eq!(attribute(missing, 0), 0, "{missing}");
    }
    assert_eq!(get!(cuDeviceGetExecAffinitySupport(_, CU_EXEC_AFFINITY_TYPE_SM_COUNT, 0)), 0);
    fails!(cuDeviceGetAttribute(&mut 0, CU_DEVICE_ATTRIBUTE_MAX, 0), CUDA_ERROR_INVALID_VALUE);
}

#[test]
fn attributes_are_mapped_by_name() {
    count();
    let calls = record_hip(|| assert!(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0) > 0));
    assert_eq!(calls[0].arguments()[1], hip::hipDeviceAttributeMultiprocessorCount as u64);
}

#[test]
fn peers_are_described_alike_by_both_calls() {
    let last = count() - 1;
    assert_eq!(get!(cuDeviceCanAccessPeer(_, 0, 0)), 0);
    fails!(cuDeviceGetP2PAttribute(&mut 0, CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED, 0, 0), CUDA_ERROR_INVALID_DEVICE);
    if last > 0 {
        let supported = get!(cuDeviceGetP2PAttribute(_, CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED, 0, last));
        assert_eq!(get!(cuDeviceCanAccessPeer(_, 0, last)), supported);
        assert!(supported == 1 || !is_mock());
    }
}

fn describe_devices() {
    for device in 0..count() {
        let integrated = attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED, device);
        println!("{} {} {integrated}", pci_address(device), uuid(device));
    }
}

#[test]
fn variables_choose_and_order_the_devices() {
    only_if!(is_mock(), "the mock device");
    let seen = |variables: &[(&str, &str)]| {
        let devices = [("CUHIP_MOCK_DEVICES", "gfx1100:integrated,gfx942,gfx1100")];
        let child = isolated(&[&devices, variables].concat(), || {
            describe_devices();
        });
        child.stdout.lines().map(str::to_owned).collect::<Vec<_>>()
    };
    let all = seen(&[]);
    assert_eq!(all.iter().map(|line| line.ends_with('1')).collect::<Vec<_>>(), [false, false, true]);
    let mut by_bus = all.clone();
    by_bus.sort();
    assert_eq!(seen(&[("CUDA_DEVICE_ORDER", "PCI_BUS_ID")]), by_bus);
    assert_eq!(seen(&[("CUDA_VISIBLE_DEVICES", "2,0,7,1")]), [&*all[2], &*all[0]]);
    let second = format!("GPU-{}", all[1].split(' ').nth(1).unwrap());
    assert_eq!(seen(&[("CUDA_VISIBLE_DEVICES", &second)]), [&*all[1]]);
    // A scheduler sets both, and the list must not be applied twice.
    assert_eq!(seen(&[("CUDA_VISIBLE_DEVICES", "1"), ("HIP_VISIBLE_DEVICES", "1")]), [&*by_bus[1]]);
}

#[test]
fn a_list_that_leaves_no_device_or_repeats_one_is_refused() {
    for (list, result) in [("", CUDA_ERROR_NO_DEVICE), ("-1", CUDA_ERROR_NO_DEVICE), ("0,0", CUDA_ERROR_INVALID_DEVICE)]
    {
        let child = isolated(&[("CUDA_VISIBLE_DEVICES", list)], || fails!(cuInit(0), result));
        assert!(child.stderr.contains("CUDA_VISIBLE_DEVICES"), "{}", child.stderr);
    }
}
