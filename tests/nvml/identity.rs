//! NVML and the driver describe the same GPUs.

use crate::support::*;

const MIXED: (&str, &str) = ("CUHIP_MOCK_DEVICES", "gfx1100:integrated,gfx942,gfx1201");

#[test]
fn each_gpu_is_the_drivers() {
    assert_eq!(uuids(), drivers_uuids());
    assert_eq!(get!(nvmlDeviceGetCount(_)), get!(cuDeviceGetCount(_)) as u32);
    for (device, uuid) in (0..).zip(drivers_uuids()) {
        let (gpu, attribute) = (started(device as u32), |which| get!(cuDeviceGetAttribute(_, which, device)) as u32);
        let (uuid, address) = (CString::new(uuid).unwrap(), CString::new(drivers_address(device)).unwrap());
        let pci = get!(nvmlDeviceGetPciInfo_v3(gpu, _));
        assert_eq!(string(&pci.busIdLegacy), drivers_address(device).to_uppercase());
        assert_eq!(string(&pci.busId), format!("0000{}", string(&pci.busIdLegacy)));
        assert_eq!(pci.bus, attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID));
        let found = [
            get!(nvmlDeviceGetHandleByIndex(device as u32, _)),
            get!(nvmlDeviceGetHandleByUUID(uuid.as_ptr(), _)),
            get!(nvmlDeviceGetHandleByPciBusId(address.as_ptr(), _)),
            get!(nvmlDeviceGetHandleByPciBusId_v2(pci.busId.as_ptr(), _)),
        ];
        assert_eq!((found, get!(nvmlDeviceGetIndex(gpu, _))), ([gpu; 4], device as u32));

        assert_eq!(
            text(|out, length| status!(nvmlDeviceGetName(gpu, out, length))),
            text(|out, length| status!(cuDeviceGetName(out, length as i32, device)))
        );
        assert_eq!(get!(nvmlDeviceGetCudaComputeCapability(gpu, _, _)), get!(cuDeviceComputeCapability(_, _, device)));
        assert_eq!(get!(nvmlDeviceGetComputeMode(gpu, _)), attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE));
        assert_eq!(get!(nvmlDeviceGetMemoryBusWidth(gpu, _)), attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH));
        for (clock, kilohertz) in
            [(NVML_CLOCK_SM, CU_DEVICE_ATTRIBUTE_CLOCK_RATE), (NVML_CLOCK_MEM, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)]
        {
            assert_eq!(get!(nvmlDeviceGetMaxClockInfo(gpu, clock, _)) * 1000, attribute(kilohertz));
        }
    }
}

#[test]
fn it_is_an_ampere_of_no_brand_without_instances() {
    let (gpu, mut answers) = (started(0), [7; 3]);
    ok!(nvmlDeviceGetBrand(gpu, &mut answers[0]));
    ok!(nvmlDeviceIsMigDeviceHandle(gpu, &mut answers[1]));
    ok!(nvmlDeviceGetMaxMigDeviceCount(gpu, &mut answers[2]));
    assert_eq!(answers, [NVML_BRAND_UNKNOWN, 0, 0]);
    assert_eq!(get!(nvmlDeviceGetArchitecture(gpu, _)), NVML_DEVICE_ARCH_AMPERE);
    fails!(nvmlDeviceGetMigMode(gpu, &mut 0, &mut 0), NVML_ERROR_NOT_SUPPORTED);
}

#[test]
fn the_versions_go_with_the_drivers() {
    started(0);
    let cuda = [get!(nvmlSystemGetCudaDriverVersion(_)), get!(nvmlSystemGetCudaDriverVersion_v2(_))];
    assert_eq!(cuda, [get!(cuDriverGetVersion(_)); 2]);
    let driver = text(|out, length| status!(nvmlSystemGetDriverVersion(out, length)));
    assert!(driver.split('.').map(|part| part.parse::<u32>().unwrap()).ge([580, 65, 6]), "{driver}");
    assert_eq!(text(|out, length| status!(nvmlSystemGetNVMLVersion(out, length))), format!("13.{driver}"));
}

#[test]
fn the_order_is_the_drivers_and_follows_its_variable() {
    only_if!(is_mock(), "the mock");
    isolated(&[MIXED], || {
        let discrete_first = uuids();
        ok!(nvmlShutdown());
        // SAFETY: no other thread runs yet.
        unsafe { std::env::set_var("CUDA_DEVICE_ORDER", "PCI_BUS_ID") };
        let by_address = uuids();
        assert_eq!(by_address, drivers_uuids());
        assert_eq!(discrete_first, [1, 2, 0].map(|index| by_address[index].clone()));
    });
}

/// Frameworks pick from NVML's list by `CUDA_VISIBLE_DEVICES`, and must end with the driver's GPUs.
#[test]
fn cudas_list_is_left_to_the_program_and_amds_are_not() {
    only_if!(is_mock(), "the mock");
    let [cuda, hip] = ["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"];
    let cases: [(&[_], usize, &[usize]); 4] = [
        (&[MIXED, (cuda, "2,0")], 3, &[2, 0]),
        (&[MIXED, (hip, "2,0")], 2, &[0, 1]),
        (&[MIXED, (cuda, "2,0"), (hip, "2,0")], 3, &[2, 0]),
        (&[MIXED, (cuda, "0"), (hip, "1")], 1, &[0]),
    ];
    for (variables, count, picked) in cases {
        isolated(variables, || {
            let all = uuids();
            assert_eq!(all.len(), count);
            assert_eq!(picked.iter().map(|&index| all[index].clone()).collect::<Vec<_>>(), drivers_uuids());
        });
    }
    isolated(&[MIXED, (cuda, "")], || assert_eq!(uuids().len(), 3));
}

#[test]
fn an_old_programs_pci_record_is_not_overrun() {
    let gpu = started(0);
    for function in [nvmlDeviceGetPciInfo, nvmlDeviceGetPciInfo_v2] {
        let mut pci = nvmlPciInfo_t { busId: [7; 32], ..Default::default() };
        ok!(function(gpu, &mut pci));
        assert_eq!((pci.busId, pci.busIdLegacy), ([7; 32], get!(nvmlDeviceGetPciInfo_v3(gpu, _)).busIdLegacy));
    }
}

#[test]
fn bad_arguments_get_nvidias_statuses() {
    let (gpu, mut found, mut buffer) = (started(0), nvmlDevice_t::NULL, [0; 41]);
    fails!(nvmlDeviceGetHandleByIndex_v2(get!(nvmlDeviceGetCount_v2(_)), &mut found), NVML_ERROR_INVALID_ARGUMENT);
    fails!(nvmlDeviceGetHandleByUUID(c"GPU-\xff".as_ptr(), &mut found), NVML_ERROR_NOT_FOUND);
    fails!(nvmlDeviceGetHandleByUUID(null(), &mut found), NVML_ERROR_INVALID_ARGUMENT);
    fails!(nvmlDeviceGetHandleByPciBusId_v2(c"ffff:ff:1f.0".as_ptr(), &mut found), NVML_ERROR_NOT_FOUND);
    fails!(nvmlDeviceGetHandleByPciBusId_v2(c"first".as_ptr(), &mut found), NVML_ERROR_INVALID_ARGUMENT);
    fails!(nvmlDeviceGetUUID(gpu, buffer.as_mut_ptr(), 40), NVML_ERROR_INSUFFICIENT_SIZE);
    ok!(nvmlDeviceGetUUID(gpu, buffer.as_mut_ptr(), 41));
    for handle in [nvmlDevice_t::NULL, nvmlDevice_t(gpu.0 + 1000), nvmlDevice_t(1)] {
        fails!(nvmlDeviceGetIndex(handle, &mut 0), NVML_ERROR_INVALID_ARGUMENT);
    }
    fails!(nvmlDeviceGetPowerUsage(gpu, null_mut()), NVML_ERROR_INVALID_ARGUMENT);
    fails!(nvmlDeviceGetTemperature(gpu, 9, &mut 0), NVML_ERROR_INVALID_ARGUMENT);
    fails!(nvmlDeviceGetClockInfo(gpu, 9, &mut 0), NVML_ERROR_INVALID_ARGUMENT);
    fails!(nvmlDeviceGetMemoryInfo_v2(gpu, &mut Default::default()), NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
    fails!(nvmlInitWithFlags(1 << 20), NVML_ERROR_INVALID_ARGUMENT);
    // SAFETY: the function takes any number, and gives a C string.
    let texts = [0, 2, 6, 12_345].map(|status| unsafe { CStr::from_ptr(nvmlErrorString(status)) });
    assert_eq!(texts, [c"Success", c"Invalid Argument", c"Not Found", c"Unknown Error"]);
}
