//! Memory and events that two processes use. What the second needs reaches it in a variable.

use std::fmt::Write;

use cuhip_testkit::*;

use crate::pools::pool;
use crate::virtual_memory::{mapped, properties};

const SHARED: &str = "CUHIP_TEST_SHARED";
const DESCRIPTOR: CUmemAllocationHandleType = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

/// In the second process, what the first has passed.
fn received<T: Copy>() -> Option<T> {
    let text = std::env::var(SHARED).ok()?;
    let bytes = Vec::from_iter(text.split_whitespace().map(|byte| byte.parse::<u8>().unwrap()));
    assert_eq!(bytes.len(), size_of::<T>());
    Some(status!(bytes.as_ptr().cast::<T>().read_unaligned()))
}

/// Runs a test again in a second process, which inherits `descriptor` if that is not 0.
fn pass<T: Copy>(test: &str, value: T, descriptor: i32) {
    let bytes = status!(std::slice::from_raw_parts((&raw const value).cast::<u8>(), size_of::<T>()));
    let text = bytes.iter().fold(String::new(), |mut text, byte| write!(text, "{byte} ").map(|()| text).unwrap());
    assert_eq!(status!(libc::fcntl(descriptor, libc::F_SETFD, 0)), 0);
    let mut second = std::process::Command::new(std::env::current_exe().unwrap());
    Finished::run(
        second.args([&format!("sharing::{test}"), "--exact"]).env_remove("CUHIP_HIP_LIBRARY").env(SHARED, text),
    );
}

/// The second process turns the first one's 1 into 2.
fn answer(gpu: &Gpu, data: CUdeviceptr) {
    assert_eq!(gpu.read::<u32>(data, 1), [1]);
    ok!(cuMemsetD32_v2(data, 2, 1));
    gpu.synchronize();
}

fn ask(gpu: &Gpu, data: CUdeviceptr, share: impl FnOnce()) {
    ok!(cuMemsetD32_v2(data, 1, 1));
    gpu.synchronize();
    share();
    assert_eq!(gpu.read::<u32>(data, 1), [2]);
}

#[test]
fn an_allocation() {
    let gpu = gpu();
    if let Some(handle) = received() {
        let data = get!(cuIpcOpenMemHandle_v2(_, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
        answer(&gpu, data);
        return ok!(cuIpcCloseMemHandle(data));
    }
    let data = gpu.zeros(1 << 20);
    ask(&gpu, data, || pass::<CUipcMemHandle>("an_allocation", get!(cuIpcGetMemHandle(_, data)), 0));
}

#[test]
fn physical_memory() {
    let gpu = gpu();
    let (properties, size) = properties(DESCRIPTOR);
    if let Some(descriptor) = received::<i32>() {
        return answer(&gpu, mapped(&[get!(cuMemImportFromShareableHandle(_, descriptor as _, DESCRIPTOR))], size));
    }
    let (memory, mut descriptor) = (get!(cuMemCreate(_, size, &properties, 0)), -1_i32);
    ok!(cuMemExportToShareableHandle((&raw mut descriptor).cast(), memory, DESCRIPTOR, 0));
    ask(&gpu, mapped(&[memory], size), || pass("physical_memory", descriptor, descriptor));
}

#[test]
fn a_pool() {
    let gpu = gpu();
    if let Some((descriptor, mut pointer)) = received::<(i32, CUmemPoolPtrExportData)>() {
        let pool = get!(cuMemPoolImportFromShareableHandle(_, descriptor as _, DESCRIPTOR, 0));
        return answer(&gpu, get!(cuMemPoolImportPointer(_, pool, &mut pointer)));
    }
    let (pool, mut descriptor) = (pool(DESCRIPTOR), -1_i32);
    let data = get!(cuMemAllocFromPoolAsync(_, 1 << 20, pool, CUstream::NULL));
    ok!(cuMemPoolExportToShareableHandle((&raw mut descriptor).cast(), pool, DESCRIPTOR, 0));
    ask(&gpu, data, || {
        pass::<(i32, CUmemPoolPtrExportData)>("a_pool", (descriptor, get!(cuMemPoolExportPointer(_, data))), descriptor)
    });
}

#[test]
fn an_event() {
    let gpu = gpu();
    let stream = gpu.stream();
    if let Some((event, memory)) = received::<(CUipcEventHandle, CUipcMemHandle)>() {
        let (event, data) = (get!(cuIpcOpenEventHandle(_, event)), get!(cuIpcOpenMemHandle_v2(_, memory, 1)));
        fails!(cuEventQuery(event), CUDA_ERROR_NOT_READY);
        ok!(cuStreamWaitEvent(stream, event, 0));
        ok!(cuMemcpyDtoDAsync_v2(data + 4, data, 4, stream));
        std::thread::sleep(std::time::Duration::from_millis(50));
        // This lets the first process go on.
        ok!(cuStreamWriteValue32_v2(gpu.stream(), data + 8, 1, 0));
        ok!(cuEventSynchronize(event));
        ok!(cuEventRecord(event, stream));
        return ok!(cuStreamSynchronize(stream));
    }
    let (event, data) = (get!(cuEventCreate(_, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING)), gpu.zeros(1 << 20));
    // More records than the event has slots.
    (0..600).for_each(|_| ok!(cuEventRecord(event, stream)));
    ok!(cuStreamWaitValue32_v2(stream, data + 8, 1, CU_STREAM_WAIT_VALUE_EQ));
    ok!(cuMemsetD32Async(data, 7, 1, stream));
    ok!(cuEventRecord(event, stream));
    let handles: (CUipcEventHandle, CUipcMemHandle) =
        (get!(cuIpcGetEventHandle(_, event)), get!(cuIpcGetMemHandle(_, data)));
    pass("an_event", handles, 0);
    ok!(cuEventQuery(event));
    assert_eq!(gpu.read::<u32>(data, 2), [7, 7]);
}
