//! The driver on each kind of machine that the mock can be, and what the mock refuses where hardware would go wrong.

use cuhip_testkit::*;

use crate::objects::PTX;

#[test]
fn device_and_managed_memory_work_on_each_kind_of_machine() {
    for machine in ["svm", "no-svm", "large-bar"] {
        isolated(&[("CUHIP_MOCK_MACHINE", machine)], || {
            let gpu = gpu();
            let add = gpu.kernel(PTX.to_str().unwrap(), "add");
            // The second round gets the addresses that the first has freed.
            for bytes in [10_000, 4] {
                for word in [get!(cuMemAlloc_v2(_, bytes)), get!(cuMemAllocManaged(_, bytes, CU_MEM_ATTACH_GLOBAL))] {
                    ok!(cuMemcpyHtoD_v2(word, [2_u32].as_ptr().cast(), 4));
                    assert_eq!(gpu.try_launch(add, 1, 1, 0, CUstream::NULL, params![word]), CUDA_SUCCESS);
                    assert_eq!(gpu.read::<u32>(word, 1), [7]);
                    ok!(cuMemFree_v2(word));
                }
            }
        });
    }
}

/// Has a kernel add to a word, and expects a fault.
fn fault_of_adding(word: impl FnOnce(&Gpu) -> CUdeviceptr) {
    let gpu = gpu();
    let add = gpu.kernel(PTX.to_str().unwrap(), "add");
    gpu.try_launch(add, 1, 1, 0, CUstream::NULL, params![word(&gpu)]);
    fails!(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

#[test]
fn an_atomic_that_the_bus_would_drop_is_a_fault() {
    if !is_mock() {
        return;
    }
    let child = isolated(&[("CUHIP_MOCK_MACHINE", "no-atomics")], || {
        fault_of_adding(|_| get!(cuMemAllocHost_v2(_, 4)) as CUdeviceptr);
    });
    assert!(child.stderr.contains("that PCIe would drop in kernel add"), "{}", child.stderr);
}

#[test]
fn a_write_after_free_is_called_that() {
    if !is_mock() {
        return;
    }
    let child = isolated(&[], || {
        fault_of_adding(|gpu| {
            // Far from its start, where the kernel may be loaded afterwards.
            let word = gpu.zeros(1 << 27);
            ok!(cuMemFree_v2(word));
            word + (1 << 26)
        });
    });
    assert!(child.stderr.contains("offset 67108864 of 134217728 bytes"), "{}", child.stderr);
    assert!(child.stderr.contains("which were freed"), "{}", child.stderr);
}

#[test]
fn waiting_in_device_memory_for_a_peer_is_a_fault() {
    if !is_mock() {
        return;
    }
    let child = isolated(&[], || {
        let owner = gpu();
        let word = owner.zeros(4);
        let stream = get!(cuStreamCreate(_, CU_STREAM_NON_BLOCKING));
        ok!(cuStreamWaitValue32_v2(stream, word, 1 << 30, CU_STREAM_WAIT_VALUE_EQ));
        get!(cuCtxCreate_v2(_, 0, 1));
        ok!(cuCtxEnablePeerAccess(owner.context, 0));
        // Only a write that comes once the wait has begun is missed.
        eventually(|| {
            status!(cuStreamWriteValue32_v2(CUstream::NULL, word, 1, 0));
            status!(cuCtxSynchronize()) == CUDA_ERROR_ILLEGAL_ADDRESS
        });
    });
    assert!(child.stderr.contains("which a running kernel may never see"), "{}", child.stderr);
}
