//! Calls of NVML, and a machine's `/sys` and `/proc` for it to read.

use std::path::{Path, PathBuf};

pub use cuhip_testkit::*;
use tempfile::TempDir;

pub use crate::generated::*;

/// The GPU's number in the kernel's compute driver.
pub const COMPUTE_ID: u32 = 4242;
pub const MIB: u64 = 1 << 20;

pub fn started(index: u32) -> nvmlDevice_t {
    ok!(nvmlInit_v2());
    get!(nvmlDeviceGetHandleByIndex_v2(index, _))
}

pub fn string(characters: &[c_char]) -> String {
    characters.iter().take_while(|&&it| it != 0).map(|&it| char::from(it as u8)).collect()
}

/// What a call writes into a buffer of this length.
#[track_caller]
pub fn text(fill: impl FnOnce(*mut c_char, u32) -> u32) -> String {
    let mut buffer = [1; 256];
    assert_eq!(fill(buffer.as_mut_ptr(), 256), NVML_SUCCESS);
    string(&buffer)
}

pub fn uuid_of(gpu: nvmlDevice_t) -> String {
    text(|out, length| status!(nvmlDeviceGetUUID(gpu, out, length)))
}

/// In NVML's order.
pub fn uuids() -> Vec<String> {
    ok!(nvmlInit_v2());
    (0..get!(nvmlDeviceGetCount_v2(_))).map(|index| uuid_of(get!(nvmlDeviceGetHandleByIndex_v2(index, _)))).collect()
}

/// In the driver's order, as NVIDIA's tools write them.
pub fn drivers_uuids() -> Vec<String> {
    ok!(cuInit(0));
    let written = |device| {
        let bytes = get!(cuDeviceGetUuid_v2(_, device)).bytes.into_iter().enumerate();
        let dash = |at| if [4, 6, 8, 10].contains(&at) { "-" } else { "" };
        bytes.fold("GPU-".to_owned(), |text, (at, byte)| format!("{text}{}{:02x}", dash(at), byte as u8))
    };
    (0..get!(cuDeviceGetCount(_))).map(written).collect()
}

pub fn drivers_address(device: CUdevice) -> String {
    text(|out, length| status!(cuDeviceGetPCIBusId(out, length as i32, device)))
}

/// Linux's files for the driver's first GPU: a Radeon, with a switch inside, in a slot that is slower than it.
pub struct Machine {
    root: TempDir,
    pub address: String,
    pub card: PathBuf,
    pub memory_bytes: u64,
}

pub const SLOT: &str = "sys/devices/pci0000:00/slot";
pub const NODE: &str = "sys/class/kfd/kfd/topology/nodes/1";

impl Machine {
    /// Only for the start of an isolated process.
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        // SAFETY: no other thread runs yet.
        unsafe { std::env::set_var("CUHIP_SYSTEM_ROOT", root.path()) };
        ok!(cuInit(0));
        let (address, memory_bytes) = (drivers_address(0), get!(cuDeviceTotalMem_v2(_, 0)) as u64);
        let card = root.path().join(SLOT).join("upstream/downstream").join(&address);
        let machine = Self { root, address, card, memory_bytes };

        let part = |which| get!(cuDeviceGetAttribute(_, which, 0));
        let location = part(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID) << 8 | part(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID) << 3;
        let chip = u64::from_str_radix(&string(&get!(cuDeviceGetUuid_v2(_, 0)).bytes), 16).unwrap_or(0);
        let domain = part(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID);
        let properties = format!("simd_count 192\nlocation_id {location}\ndomain {domain}\nunique_id {chip}");
        machine.write(NODE, &[("gpu_id", &COMPUTE_ID.to_string()), ("properties", &properties)]);
        machine.write(NODE.replace('1', "0"), &[("gpu_id", "0"), ("properties", "location_id 0\ndomain 0")]);

        let link = |vendor, [speed, width]: [&'static str; 2], [best_speed, best_width]: [&'static str; 2]| {
            let now = [("vendor", vendor), ("current_link_speed", speed), ("current_link_width", width)];
            [&now[..], &[("max_link_speed", best_speed), ("max_link_width", best_width)]].concat()
        };
        let (idle, full) = (["2.5 GT/s PCIe", "4"], ["16.0 GT/s PCIe", "16"]);
        machine.write(SLOT, &link("0x1022", idle, ["8.0 GT/s PCIe", "8"]));
        machine.write(format!("{SLOT}/upstream"), &link("0x1002", idle, full));
        machine.write(format!("{SLOT}/upstream/downstream"), &link("0x1002", full, full));
        machine.on_card(&link("0x1002", full, full));
        machine.on_card(&[
            ("device", "0x744c"),
            ("subsystem_vendor", "0x1da2"),
            ("subsystem_device", "0x471e"),
            ("mem_info_vram_total", &memory_bytes.to_string()),
            ("mem_info_vram_used", &(300 * MIB).to_string()),
            ("gpu_busy_percent", "73"),
            ("mem_busy_percent", "21"),
            ("hwmon/hwmon3/temp1_input", "54000"),
            ("hwmon/hwmon3/temp2_input", "67000"),
            ("hwmon/hwmon3/power1_average", "187250000"),
            ("hwmon/hwmon3/power1_cap", "303000000"),
            ("hwmon/hwmon3/pwm1", "102"),
            ("hwmon/hwmon3/pwm1_max", "255"),
            ("hwmon/hwmon3/freq1_input", "2104000000"),
            ("hwmon/hwmon3/freq2_input", "456000000"),
        ]);
        machine.link(format!("sys/bus/pci/devices/{}", machine.address), &machine.card);
        machine
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn write(&self, folder: impl AsRef<Path>, files: &[(&str, &str)]) {
        for (name, content) in files {
            let path = self.path(&folder).join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, format!("{content}\n")).unwrap();
        }
    }

    pub fn link(&self, name: impl AsRef<Path>, target: impl AsRef<Path>) {
        std::fs::create_dir_all(self.path(&name).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
    }

    pub fn on_card(&self, files: &[(&str, &str)]) {
        self.write(&self.card, files);
    }

    pub fn remove(&self, name: &str) {
        std::fs::remove_file(self.card.join(name)).unwrap();
    }

    /// Adds a process that has started ROCm, and holds so much on the GPU.
    pub fn compute(&self, pid: u32, name: &str, bytes: u64) {
        let usage = [(&*format!("vram_{COMPUTE_ID}"), &*bytes.to_string()), ("vram_7", "4096")];
        self.write(format!("sys/class/kfd/kfd/proc/{pid}"), &usage);
        self.write(format!("proc/{pid}"), &[("cmdline", &format!("{name}\0--an-argument\0"))]);
    }
}
