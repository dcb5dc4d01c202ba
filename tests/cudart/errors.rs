//! The last error, the texts of errors, and the log.

use crate::support::*;

#[test]
fn the_last_error_is_kept_for_each_thread_until_it_is_read() {
    only_if!(is_cuhip(), "cuhip");
    let _runtime = runtime();
    fails!(cudaSetDevice(-1), cudaErrorInvalidDevice);
    let stream = stream();
    let stall = Stall::new(stream);
    fails!(cudaStreamQuery(stream), cudaErrorNotReady);
    drop(stall);
    fails!(cuMemAlloc_v2(&mut 0, 0), CUDA_ERROR_INVALID_VALUE);
    std::thread::spawn(|| ok!(cudaPeekAtLastError())).join().unwrap();
    fails!(cudaPeekAtLastError(), cudaErrorInvalidDevice);
    fails!(cudaGetLastError(), cudaErrorInvalidDevice);
    ok!(cudaGetLastError());
    fails!(cudaDeviceFlushGPUDirectRDMAWrites(0, 0), cudaErrorNotSupported);
    fails!(cudaGetLastError(), cudaErrorNotSupported);
}

#[test]
fn a_fault_is_read_once_but_stays_until_a_reset() {
    isolated(&[], || {
        ok!(launch(kernel(c"fault"), DEFAULT, &[]));
        fails!(cudaDeviceSynchronize(), cudaErrorLaunchFailure);
        fails!(cudaGetLastError(), cudaErrorLaunchFailure);
        ok!(cudaGetLastError());
        fails!(cudaMalloc(&mut null_mut(), 4), cudaErrorLaunchFailure);
        assert_eq!(0, get!(cudaGetDevice(_)));
        ok!(cudaDeviceReset());
        assert_eq!(word(upload(&[3_u32])), 3);
    });
}

#[test]
fn every_code_has_a_name_and_a_description() {
    only_if!(is_cuhip(), "cuhip");
    let texts = |code| status!([cudaGetErrorName(code), cudaGetErrorString(code)].map(|text| CStr::from_ptr(text)));
    assert_eq!(texts(cudaErrorMemoryAllocation), [c"cudaErrorMemoryAllocation", c"out of memory"]);
    assert_eq!(texts(cudaErrorECCUncorrectable)[0], c"cudaErrorECCUncorrectable");
    assert_eq!(texts(cudaErrorPeerAccessNotEnabled)[1], c"peer access not enabled");
    assert_eq!(texts(12345), [c"unrecognized error code"; 2]);
}

#[test]
fn a_failure_reaches_callbacks_memory_and_files() {
    only_if!(is_cuhip(), "cuhip");
    extern "C" fn count(calls: *mut c_void, _: cudaLogLevel, _: *mut c_char, _: usize) {
        increment(calls);
    }
    isolated(&[], || {
        ok!(cudaSetDevice(0));
        let (mut calls, start): (u32, cudaLogIterator) = (0, get!(cudaLogsCurrent(_, 0)));
        let listener = get!(cudaLogsRegisterCallback(Some(count), target(&mut calls), _));
        fails!(cudaSetDevice(99), cudaErrorInvalidDevice);
        fails!(cudaGetLastError(), cudaErrorInvalidDevice);
        ok!(cudaLogsUnregisterCallback(listener));
        let (mut buffer, mut size, file) = ([0_u8; 1000], 1000, tempfile::NamedTempFile::new().unwrap());
        let path = CString::new(file.path().to_str().unwrap()).unwrap();
        ok!(cudaLogsDumpToMemory(&mut { start }, buffer.as_mut_ptr().cast(), &mut size, 0));
        ok!(cudaLogsDumpToFile(&mut { start }, path.as_ptr(), 0));
        fails!(cudaSetDevice(98), cudaErrorInvalidDevice);
        assert_eq!(
            (calls, &buffer[..size]),
            (1, &b"cudaSetDevice: cudaErrorInvalidDevice: no device has the number 99\n"[..])
        );
        assert_eq!(std::fs::read(file).unwrap(), buffer[..size]);
    });
}
