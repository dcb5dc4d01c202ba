//! Readings are Linux's, in NVML's units, or are declined.

use crate::support::*;

/// The statuses of some gauges, which must leave their outputs alone.
fn declined(gpu: nvmlDevice_t) -> [u32; 5] {
    let (mut cell, mut rates) = (77, nvmlUtilization_t { gpu: 77, memory: 77 });
    let statuses = [
        status!(nvmlDeviceGetUtilizationRates(gpu, &mut rates)),
        status!(nvmlDeviceGetTemperature(gpu, NVML_TEMPERATURE_GPU, &mut cell)),
        status!(nvmlDeviceGetPowerUsage(gpu, &mut cell)),
        status!(nvmlDeviceGetFanSpeed(gpu, &mut cell)),
        status!(nvmlDeviceGetClockInfo(gpu, NVML_CLOCK_SM, &mut cell)),
    ];
    assert_eq!([cell, rates.gpu, rates.memory], [77; 3]);
    statuses
}

#[test]
fn sensors_are_read_afresh_in_nvmls_units() {
    isolated(&[], || {
        let machine = Machine::new();
        let (gpu, sensors) = (started(0), machine.card.join("hwmon/hwmon3"));
        let rates = get!(nvmlDeviceGetUtilizationRates(gpu, _));
        assert_eq!((rates.gpu, rates.memory), (73, 21));
        assert_eq!(get!(nvmlDeviceGetClockInfo(gpu, NVML_CLOCK_GRAPHICS, _)), 2104);
        assert_eq!(get!(nvmlDeviceGetClock(gpu, NVML_CLOCK_MEM, NVML_CLOCK_ID_CURRENT, _)), 456);
        fails!(
            nvmlDeviceGetClock(gpu, NVML_CLOCK_SM, NVML_CLOCK_ID_APP_CLOCK_TARGET, &mut 0),
            NVML_ERROR_NOT_SUPPORTED
        );
        assert_eq!([get!(nvmlDeviceGetFanSpeed(gpu, _)), get!(nvmlDeviceGetFanSpeed_v2(gpu, 0, _))], [40; 2]);
        fails!(nvmlDeviceGetFanSpeed_v2(gpu, get!(nvmlDeviceGetNumFans(gpu, _)), &mut 0), NVML_ERROR_INVALID_ARGUMENT);

        let caps =
            [("power1_cap_default", "291000000"), ("power1_cap_min", "261000000"), ("power1_cap_max", "350000000")];
        machine.write(&sensors, &caps);
        assert_eq!(get!(nvmlDeviceGetPowerUsage(gpu, _)), 187_250);
        assert_eq!(get!(nvmlDeviceGetPowerManagementLimit(gpu, _)), 303_000);
        assert_eq!(get!(nvmlDeviceGetEnforcedPowerLimit(gpu, _)), 303_000);
        assert_eq!(get!(nvmlDeviceGetPowerManagementDefaultLimit(gpu, _)), 291_000);
        assert_eq!(get!(nvmlDeviceGetPowerManagementLimitConstraints(gpu, _, _)), (261_000, 350_000));

        machine.write(&sensors, &[("temp1_crit", "100000"), ("temp1_emergency", "105000"), ("temp3_crit", "108000")]);
        let threshold = |which| get!(nvmlDeviceGetTemperatureThreshold(gpu, which, _));
        let limits = [NVML_TEMPERATURE_THRESHOLD_SHUTDOWN, NVML_TEMPERATURE_THRESHOLD_SLOWDOWN];
        assert_eq!((limits.map(threshold), threshold(NVML_TEMPERATURE_THRESHOLD_MEM_MAX)), ([105, 100], 108));
        assert_eq!(get!(nvmlDeviceGetTemperature(gpu, NVML_TEMPERATURE_GPU, _)), 54);

        // An MI300 has other files.
        machine.remove("hwmon/hwmon3/temp1_input");
        machine.remove("hwmon/hwmon3/power1_average");
        machine.write(&sensors, &[("power1_input", "612000000"), ("temp2_crit", "110000")]);
        let mut asked = nvmlTemperature_t { version: nvmlTemperature_v1, ..Default::default() };
        ok!(nvmlDeviceGetTemperatureV(gpu, &mut asked));
        assert_eq!((asked.temperature, threshold(NVML_TEMPERATURE_THRESHOLD_SLOWDOWN)), (67, 110));
        assert_eq!(get!(nvmlDeviceGetPowerUsage(gpu, _)), 612_000);
    });
}

#[test]
fn the_card_gives_its_labels_link_and_errors() {
    isolated(&[], || {
        let machine = Machine::new();
        let gpu = started(0);
        let pci = get!(nvmlDeviceGetPciInfo_v3(gpu, _));
        assert_eq!((pci.pciDeviceId, pci.pciSubSystemId), (0x744c_1002, 0x471e_1da2));
        let current = (get!(nvmlDeviceGetCurrPcieLinkGeneration(gpu, _)), get!(nvmlDeviceGetCurrPcieLinkWidth(gpu, _)));
        let highest = (get!(nvmlDeviceGetMaxPcieLinkGeneration(gpu, _)), get!(nvmlDeviceGetMaxPcieLinkWidth(gpu, _)));
        assert_eq!([current, highest], [(1, 4), (3, 8)]);
        machine.write(SLOT, &[("upstream/current_link_speed", "Unknown"), ("upstream/current_link_width", "255")]);
        fails!(nvmlDeviceGetCurrPcieLinkGeneration(gpu, &mut 0), NVML_ERROR_NOT_SUPPORTED);
        fails!(nvmlDeviceGetCurrPcieLinkWidth(gpu, &mut 0), NVML_ERROR_NOT_SUPPORTED);

        let [corrected, uncorrected] = [NVML_MEMORY_ERROR_TYPE_CORRECTED, NVML_MEMORY_ERROR_TYPE_UNCORRECTED];
        fails!(nvmlDeviceGetTotalEccErrors(gpu, corrected, NVML_VOLATILE_ECC, &mut 0), NVML_ERROR_NOT_SUPPORTED);
        machine.on_card(&[
            ("serial_number", "PCB0123"),
            ("vbios_version", "113-D7020100-102"),
            ("pcie_replay_count", "9"),
            ("ras/umc_err_count", "ue: 1\nce: 20"),
            ("ras/gfx_err_count", "ue: 2\nce: 300"),
            ("ras/features", "feature mask: 0x3"),
        ]);
        assert_eq!(text(|out, length| status!(nvmlDeviceGetSerial(gpu, out, length))), "PCB0123");
        assert_eq!(text(|out, length| status!(nvmlDeviceGetVbiosVersion(gpu, out, length))), "113-D7020100-102");
        assert_eq!(get!(nvmlDeviceGetPcieReplayCounter(gpu, _)), 9);
        let errors = |kind| get!(nvmlDeviceGetTotalEccErrors(gpu, kind, NVML_VOLATILE_ECC, _));
        assert_eq!([corrected, uncorrected].map(errors), [320, 3]);
        fails!(nvmlDeviceGetTotalEccErrors(gpu, corrected, NVML_AGGREGATE_ECC, &mut 0), NVML_ERROR_NOT_SUPPORTED);
    });
}

#[test]
fn memory_is_the_kernels_count_if_that_is_of_this_gpus_pool() {
    isolated(&[], || {
        let machine = Machine::new();
        let (gpu, total) = (started(0), machine.memory_bytes);
        let old = get!(nvmlDeviceGetMemoryInfo(gpu, _));
        assert_eq!([old.total, old.used, old.free], [total, 300 * MIB, total - 300 * MIB]);
        let mut new = nvmlMemory_v2_t { version: nvmlMemory_v2, reserved: 1, ..Default::default() };
        ok!(nvmlDeviceGetMemoryInfo_v2(gpu, &mut new));
        assert_eq!([new.total, new.used, new.free, new.reserved], [total, old.used, old.free, 0]);
        machine.on_card(&[("mem_info_vis_vram_total", "4096"), ("mem_info_vis_vram_used", "1000")]);
        let visible = get!(nvmlDeviceGetBAR1MemoryInfo(gpu, _));
        assert_eq!([visible.bar1Total, visible.bar1Used, visible.bar1Free], [4096, 1000, 3096]);

        // A partition has a part of the card's memory, and the others have filled theirs.
        let [whole, used] = [8 * total, 8 * total - MIB].map(|bytes| bytes.to_string());
        machine.on_card(&[("mem_info_vram_total", &whole), ("mem_info_vram_used", &used)]);
        assert!(get!(nvmlDeviceGetMemoryInfo(gpu, _)).free > MIB);
    });
}

#[test]
fn an_integrated_gpu_may_allocate_in_the_systems_memory() {
    only_if!(is_mock(), "the mock");
    isolated(&[("CUHIP_MOCK_DEVICES", "gfx1100:integrated")], || {
        let machine = Machine::new();
        machine.on_card(&[
            ("mem_info_vram_total", &(512 * MIB).to_string()),
            ("mem_info_gtt_total", &machine.memory_bytes.to_string()),
            ("mem_info_gtt_used", &(77 * MIB).to_string()),
        ]);
        assert_eq!(get!(nvmlDeviceGetMemoryInfo(started(0), _)).used, 77 * MIB);
    });
}

#[test]
fn without_the_kernels_count_memory_is_the_drivers() {
    only_if!(is_mock(), "a GPU that nobody else uses");
    isolated(&[("CUHIP_SYSTEM_ROOT", "/none")], || {
        let handle = started(0);
        let idle = get!(nvmlDeviceGetMemoryInfo(handle, _));
        let agrees_after_allocating = |ask: &dyn Fn() -> nvmlMemory_t| {
            get!(cuMemAlloc_v2(_, 64 << 20));
            let ((free, total), busy) = (get!(cuMemGetInfo_v2(_, _)), ask());
            assert_eq!([busy.total, busy.free, busy.used], [total, free, total - free].map(|bytes| bytes as u64));
            assert!(busy.used >= idle.used + 64 * MIB);
        };
        let ask = move || get!(nvmlDeviceGetMemoryInfo(handle, _));
        let _own_context = gpu();
        agrees_after_allocating(&ask);
        // A monitoring thread has no context.
        ok!(cuCtxSetCurrent(get!(cuDevicePrimaryCtxRetain(_, 0))));
        agrees_after_allocating(&|| std::thread::spawn(ask).join().unwrap());
    });
}

#[test]
fn a_missing_or_damaged_reading_is_declined() {
    isolated(&[], || {
        let machine = Machine::new();
        let gpu = started(0);
        machine.remove("mem_busy_percent");
        let damaged = [
            ("temp1_input", "-273"),
            ("temp2_input", ""),
            ("power1_average", "18446744073709551615"),
            ("pwm1_max", "0"),
        ];
        machine.write(machine.card.join("hwmon/hwmon3"), &damaged);
        machine.remove("hwmon/hwmon3/freq1_input");
        assert_eq!(declined(gpu), [NVML_ERROR_NOT_SUPPORTED; 5]);
        std::fs::remove_dir_all(&machine.card).unwrap();
        assert_eq!(declined(gpu), [NVML_ERROR_GPU_IS_LOST; 5]);
    });
}

#[test]
fn another_chip_at_the_same_address_lends_no_readings() {
    only_if!(is_mock(), "a GPU with a number of its own");
    isolated(&[], || {
        let machine = Machine::new();
        let properties = std::fs::read_to_string(machine.path(NODE).join("properties")).unwrap();
        machine.write(NODE, &[("properties", &properties.replace("unique_id ", "unique_id 1"))]);
        for index in 0..2 {
            assert_eq!(declined(started(index)), [NVML_ERROR_NOT_SUPPORTED; 5]);
        }
    });
}
