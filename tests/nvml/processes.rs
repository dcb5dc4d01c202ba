//! The processes on a GPU.

use crate::support::*;

type List<T> = unsafe fn(nvmlDevice_t, *mut u32, *mut T) -> u32;

/// Asks for the size first, as programs do.
fn listed<T: Clone + Default>(function: List<T>, gpu: nvmlDevice_t) -> Vec<T> {
    let mut count = 0;
    let status = status!(function(gpu, &mut count, null_mut()));
    assert_eq!(status, if count == 0 { NVML_SUCCESS } else { NVML_ERROR_INSUFFICIENT_SIZE });
    count += 2;
    let mut found = vec![T::default(); count as usize];
    ok!(function(gpu, &mut count, found.as_mut_ptr()));
    found[..count as usize].to_vec()
}

/// The processes and their bytes, on which all three versions must agree.
fn usage(old: List<nvmlProcessInfo_v1_t>, new: [List<nvmlProcessInfo_t>; 2], gpu: nvmlDevice_t) -> Vec<(u32, u64)> {
    let usage: Vec<_> = listed(old, gpu).iter().map(|it| (it.pid, it.usedGpuMemory)).collect();
    for found in new.map(|function| listed(function, gpu)) {
        assert_eq!(found.iter().map(|it| (it.pid, it.usedGpuMemory)).collect::<Vec<_>>(), usage);
        assert!(found.iter().all(|it| [it.gpuInstanceId, it.computeInstanceId] == [u32::MAX; 2]));
    }
    usage
}

fn computing(gpu: nvmlDevice_t) -> Vec<(u32, u64)> {
    let new = [nvmlDeviceGetComputeRunningProcesses_v2, nvmlDeviceGetComputeRunningProcesses_v3];
    usage(nvmlDeviceGetComputeRunningProcesses, new, gpu)
}

#[test]
fn those_with_memory_on_the_gpu_compute() {
    isolated(&[], || {
        let machine = Machine::new();
        let gpu = started(0);
        assert_eq!(computing(gpu), []);
        machine.compute(1200, "python3", 5 << 32);
        machine.compute(99, "/opt/my solver", MIB);
        machine.compute(500, "idle", 0);
        assert_eq!(computing(gpu), [(99, MIB), (1200, 5 << 32)]);
        let new = [nvmlDeviceGetMPSComputeRunningProcesses_v2, nvmlDeviceGetMPSComputeRunningProcesses_v3];
        assert_eq!(usage(nvmlDeviceGetMPSComputeRunningProcesses, new, gpu), []);

        assert_eq!(text(|out, length| status!(nvmlSystemGetProcessName(99, out, length))), "/opt/my solver");
        assert_eq!(text(|out, _| status!(nvmlSystemGetProcessName(1200, out, 3))), "py");
        fails!(nvmlSystemGetProcessName(7, &mut 0, 1), NVML_ERROR_NOT_FOUND);
    });
}

#[test]
fn those_that_have_drawn_are_counted_once_for_each_client() {
    isolated(&[], || {
        let machine = Machine::new();
        let open = |pid: u32, descriptor: u32, client: u32, address: &str, nanoseconds: u32| {
            let description = format!(
                "pos:\t0\ndrm-driver:\tamdgpu\ndrm-client-id:\t{client}\ndrm-pdev:\t{address}\n\
                 drm-memory-vram:\t2048 KiB\ndrm-engine-gfx:\t{nanoseconds} ns"
            );
            machine.link(format!("proc/{pid}/fd/{descriptor}"), "/dev/dri/renderD128");
            machine.write(format!("proc/{pid}/fdinfo"), &[(&descriptor.to_string(), &description)]);
        };
        for (descriptor, client) in [(3, 1), (4, 1), (5, 2)] {
            open(10, descriptor, client, &machine.address, 900);
        }
        open(11, 3, 3, &machine.address, 0);
        open(12, 3, 4, "0000:ff:00.0", 900);
        let new = [nvmlDeviceGetGraphicsRunningProcesses_v2, nvmlDeviceGetGraphicsRunningProcesses_v3];
        assert_eq!(usage(nvmlDeviceGetGraphicsRunningProcesses, new, started(0)), [(10, 4 * MIB)]);
    });
}

/// PyTorch asks while it reports a lack of memory, and aborts the report on a failure.
#[test]
fn a_gpu_that_linux_does_not_show_has_an_empty_list() {
    isolated(&[("CUHIP_SYSTEM_ROOT", "/none")], || assert_eq!(computing(started(0)), []));
}
