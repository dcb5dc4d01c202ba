//! What real machines do and the mock does too: stopped queues, queue errors and shared virtual memory.

use cuhip_testkit::*;

use crate::objects::PTX;

const UNMAPPED: u64 = 0xdead_0000;
const BEYOND_THE_APERTURES: u64 = 0x4141_4141_4141_4140;
/// More launches than HIP's queue holds.
const FLOOD: usize = 20_000;

fn adder(gpu: &Gpu, stream: CUstream, address: u64) -> impl Fn() -> CUresult {
    let add = gpu.kernel(PTX.to_str().unwrap(), "add");
    move || gpu.try_launch(add, 1, 1, 0, stream, params![address])
}

fn first_error(results: impl IntoIterator<Item = CUresult>) -> CUresult {
    results.into_iter().find(|&result| result != CUDA_SUCCESS).unwrap_or(CUDA_SUCCESS)
}

/// Each is in progress when the kernel before it faults.
#[test]
fn every_kind_of_wait_ends_after_a_fault() {
    type Wait = fn(CUstream, CUdeviceptr, &dyn Fn() -> CUresult) -> CUresult;
    let waits: [Wait; 7] = [
        |_, _, _| status!(cuCtxSynchronize()),
        |stream, _, _| status!(cuStreamSynchronize(stream)),
        |stream, _, _| {
            let mut event = CUevent::NULL;
            first_error([
                status!(cuEventCreate(&mut event, CU_EVENT_BLOCKING_SYNC)),
                status!(cuEventRecord(event, stream)),
                status!(cuEventSynchronize(event)),
            ])
        },
        |_, word, _| status!(cuMemcpyDtoH_v2([0_u8; 4].as_mut_ptr().cast(), word, 4)),
        |stream, word, _| {
            status!(cuMemFree_v2(word));
            status!(cuStreamQuery(stream))
        },
        |stream, _, _| {
            std::iter::repeat_with(|| status!(cuStreamQuery(stream)))
                .find(|&code| code != CUDA_ERROR_NOT_READY)
                .unwrap()
        },
        |_, _, launch| {
            first_error((0..FLOOD).map(|_| launch()).chain(std::iter::once_with(|| status!(cuCtxSynchronize()))))
        },
    ];
    for (wait, address) in waits.into_iter().zip([UNMAPPED, BEYOND_THE_APERTURES].into_iter().cycle()) {
        isolated(&[], || {
            let gpu = gpu();
            let (stream, word) = (get!(cuStreamCreate(_, 0)), get!(cuMemAlloc_v2(_, 4)));
            let (launch, gate) = (adder(&gpu, stream, address), get!(cuMemAllocHost_v2(_, 4)) as usize);
            // SAFETY: the word is page-locked memory that is never freed before the kernel has started.
            let set_gate = move |value| unsafe { (gate as *mut u32).write_volatile(value) };
            set_gate(0);
            ok!(cuStreamWaitValue32_v2(stream, gate as u64, 1, CU_STREAM_WAIT_VALUE_EQ));
            assert_eq!(launch(), CUDA_SUCCESS);
            std::thread::spawn(move || {
                std::thread::sleep(std::time::Duration::from_millis(300));
                set_gate(1);
            });
            assert_eq!(wait(stream, word, &launch), CUDA_ERROR_ILLEGAL_ADDRESS);
            ok!(cuCtxDestroy_v2(gpu.context));
        });
    }
}

#[test]
fn after_a_fault_no_new_context_pretends_to_work() {
    for (address, cause) in [(UNMAPPED, "not mapped"), (BEYOND_THE_APERTURES, "no memory can have")] {
        let child = isolated(&[], || {
            let gpu = gpu();
            adder(&gpu, CUstream::NULL, address)();
            fails!(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
            ok!(cuCtxDestroy_v2(gpu.context));
            fails!(cuCtxCreate_v2(&mut CUcontext::default(), 0, 0), CUDA_ERROR_ILLEGAL_ADDRESS);
            fails!(cuDevicePrimaryCtxRetain(&mut CUcontext::default(), 0), CUDA_ERROR_ILLEGAL_ADDRESS);
        });
        assert!(child.stderr.contains(cause), "{}", child.stderr);
    }
}

#[test]
fn a_prefetch_does_not_wait_behind_a_wait_for_a_value() {
    isolated(&[("CUHIP_MOCK_MACHINE", "svm")], || {
        let gpu = gpu();
        let managed = get!(cuMemAllocManaged(_, 4096, CU_MEM_ATTACH_GLOBAL));
        ok!(cuMemsetD32_v2(managed, 2, 1));
        for stream in [gpu.stream(), CUstream::NULL] {
            ok!(cuMemPrefetchAsync(managed, 4096, 0, stream));
            let gate = gpu.block(stream);
            ok!(cuMemPrefetchAsync(managed, 4096, CU_DEVICE_CPU, stream));
            assert_eq!(adder(&gpu, stream, managed)(), CUDA_SUCCESS);
            drop(gate);
            ok!(cuStreamSynchronize(stream));
        }
        assert_eq!(gpu.read::<u32>(managed, 1), [12]);
    });
}

#[test]
fn only_streams_that_exist_take_hardware_queues() {
    let child = isolated(&[], || {
        let gpu = gpu();
        let word = gpu.zeros(4);
        for _ in 0..10 {
            let streams = [0; 5].map(|flags| get!(cuStreamCreate(_, flags)));
            streams.iter().for_each(|&stream| assert_eq!(adder(&gpu, stream, word)(), CUDA_SUCCESS));
            gpu.synchronize();
            streams.iter().for_each(|&stream| ok!(cuStreamDestroy_v2(stream)));
        }
    });
    assert_eq!(child.stderr, "");
}

#[test]
fn peers_claim_no_native_atomics() {
    isolated(&[("CUHIP_MOCK_DEVICES", "gfx942,gfx942")], || {
        ok!(cuInit(0));
        for peer in 1..get!(cuDeviceGetCount(_)) {
            assert_eq!(get!(cuDeviceGetP2PAttribute(_, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED, 0, peer)), 0);
        }
    });
}
