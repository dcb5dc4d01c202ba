//! NVIDIA's Python binding, and a monitor that is built on it.

use crate::support::*;

fn python(arguments: &[&str]) -> String {
    let mut command = program("python3");
    let finished =
        Finished::run(command.args(arguments).env("PYTHONPATH", std::env::var_os("CUHIP_TEST_WHEELS").unwrap()));
    assert_eq!(finished.stderr, "");
    finished.stdout
}

#[test]
fn pynvml_and_nvitop_show_the_readings() {
    isolated(&[], || {
        let machine = Machine::new();
        machine.compute(std::process::id(), "test", 123 * MIB);
        let script = "from pynvml import *\nnvmlInit()\ngpu = nvmlDeviceGetHandleByIndex(0)\n\
            print(nvmlDeviceGetUUID(gpu), nvmlDeviceGetMemoryInfo(gpu, nvmlMemory_v2).used >> 20,\
                  nvmlDeviceGetComputeRunningProcesses(gpu)[0].pid)";
        assert_eq!(python(&["-c", script]), format!("{} 300 {}\n", drivers_uuids()[0], std::process::id()));

        let screen = python(&["-m", "nvitop", "--once"]);
        for part in ["CUDA Driver Version: 13.0", "40%", "54C", "187W / 303W", "300.0MiB", "73%", "123.0MiB"] {
            assert!(screen.contains(part), "{part:?} is not in:\n{screen}");
        }
    });
}
