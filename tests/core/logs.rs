//! CUDA's error log.

use cuhip_testkit::*;

#[test]
fn a_failure_reaches_callbacks_memory_and_files() {
    extern "C" fn keep(kept: *mut c_void, _: CUlogLevel, message: *mut c_char, length: usize) {
        let bytes = status!(std::slice::from_raw_parts(message.cast::<u8>(), length));
        status!(&mut *kept.cast::<Vec<String>>()).push(String::from_utf8_lossy(bytes).into_owned());
    }
    isolated(&[], || {
        ok!(cuInit(0));
        fails!(cuDeviceGet(&mut 0, 98), CUDA_ERROR_INVALID_DEVICE);
        let mut kept = Vec::<String>::new();
        let start = get!(cuLogsCurrent(_, 0));
        let listener = get!(cuLogsRegisterCallback(Some(keep), (&raw mut kept).cast(), _));
        fails!(cuDeviceGet(&mut 0, 99), CUDA_ERROR_INVALID_DEVICE);
        ok!(cuLogsUnregisterCallback(listener));

        let (mut buffer, mut size) = ([1_u8; 1000], 1000);
        ok!(cuLogsDumpToMemory(&mut start.clone(), buffer.as_mut_ptr().cast(), &mut size, 0));
        let file = tempfile::NamedTempFile::new().unwrap();
        let path = CString::new(file.path().to_str().unwrap()).unwrap();
        ok!(cuLogsDumpToFile(&mut start.clone(), path.as_ptr(), 0));
        fails!(cuDeviceGet(&mut 0, 97), CUDA_ERROR_INVALID_DEVICE);

        assert_eq!(kept, ["cuDeviceGet: CUDA_ERROR_INVALID_DEVICE: there is no device 99"]);
        assert_eq!(buffer[..=size], *format!("{}\n\0", kept[0]).as_bytes());
        assert_eq!(std::fs::read(file).unwrap(), buffer[..size]);
    });
}
