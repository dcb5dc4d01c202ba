//! What two processes share. The second runs the same test, and finds the handles in a file.

use crate::memory::pool_properties;
use crate::support::*;

const HANDLES: &str = "CUHIP_TEST_HANDLES";

#[derive(Clone, Copy)]
struct Handles {
    memory: cudaIpcMemHandle_t,
    event: cudaIpcEventHandle_t,
    pool: i32,
    in_pool: cudaMemPoolPtrExportData,
}

#[test]
fn another_process_sees_an_event_an_allocation_and_a_pool() {
    let (_runtime, kind) = (runtime(), cudaMemHandleTypePosixFileDescriptor);
    if let Some(path) = std::env::var_os(HANDLES) {
        let bytes = std::fs::read(path).unwrap();
        let mut handles = status!(bytes.as_ptr().cast::<Handles>().read_unaligned());
        let pool = get!(cudaMemPoolImportFromShareableHandle(_, handles.pool as _, kind, 0));
        let memory = get!(cudaIpcOpenMemHandle(_, handles.memory, cudaIpcMemLazyEnablePeerAccess));
        let event = get!(cudaIpcOpenEventHandle(_, handles.event));
        fails!(cudaEventQuery(event), cudaErrorNotReady);
        append(memory, 1, DEFAULT);
        append(get!(cudaMemPoolImportPointer(_, pool, &mut handles.in_pool)), 2, DEFAULT);
        ok!(cudaDeviceSynchronize());
        return ok!(cudaIpcCloseMemHandle(memory));
    }
    let (memory, pool) = (upload(&vec![4_u32; 1 << 18]), get!(cudaMemPoolCreate(_, &pool_properties(kind))));
    let in_pool = get!(cudaMallocFromPoolAsync(_, 1 << 20, pool, DEFAULT));
    ok!(cudaMemcpy(in_pool, memory, 4, cudaMemcpyDeviceToDevice));
    ok!(cudaDeviceSynchronize());
    let mut descriptor = -1;
    ok!(cudaMemPoolExportToShareableHandle(target(&mut descriptor), pool, kind, 0));
    assert_eq!(status!(libc::fcntl(descriptor, libc::F_SETFD, 0)), 0);
    let (event, stream) = (get!(cudaEventCreateWithFlags(_, cudaEventInterprocess | cudaEventDisableTiming)), stream());
    let stall = Stall::new(stream);
    ok!(cudaEventRecord(event, stream));
    let handles = Handles {
        event: get!(cudaIpcGetEventHandle(_, event)),
        memory: get!(cudaIpcGetMemHandle(_, memory)),
        pool: descriptor,
        in_pool: get!(cudaMemPoolExportPointer(_, in_pool)),
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, status!(std::slice::from_raw_parts(source(&handles).cast::<u8>(), size_of::<Handles>())))
        .unwrap();
    Finished::run(program(std::env::current_exe().unwrap()).arg("sharing::").env(HANDLES, file.path()));
    drop(stall);
    assert_eq!([word(memory), word(in_pool)], [41, 42]);
}
