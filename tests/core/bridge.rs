//! The bridge, as our other libraries use it.

use cuhip_bridge::table::{Home, NAME, Queue, Reply, Table, VERSION, Work};
use cuhip_testkit::*;

fn table() -> &'static Table {
    let address = get!(cuGetProcAddress_v2(NAME.as_ptr(), _, 13_000, 0, null_mut()));
    let table = status!(&*address.cast::<Table>());
    assert_eq!((table.version, table.size), (VERSION, size_of::<Table>()));
    table
}

/// The HIP stream that the work got, or the code and the reason.
fn hip_stream(context: CUcontext, stream: CUstream) -> Result<u64, (CUresult, String)> {
    let (mut given, mut why) = (None, Vec::new());
    let mut work = |queue: &Queue| given.replace(queue.hip_stream()).is_none();
    match (table().on_stream)(context, stream, Work::new(&mut work), Reply::to(&mut why)) {
        CUDA_SUCCESS => Ok(given.unwrap()),
        code => Err((code, String::from_utf8(why).unwrap())),
    }
}

#[test]
fn work_gets_the_stream_that_the_driver_gives_hip() {
    let _gpu = gpu();
    let (context, stream) = (get!(cuCtxGetCurrent(_)), get!(cuStreamCreate(_, 0)));
    let calls = record_hip(|| ok!(cuStreamQuery(stream)));
    let queried = calls.iter().find(|call| call.name == "hipStreamQuery").unwrap().arguments()[0];
    assert_eq!([hip_stream(context, stream), hip_stream(context, CUstream::NULL)], [Ok(queried), Ok(0)]);
    ok!(cuStreamDestroy_v2(stream));
    assert_eq!(hip_stream(context, stream).unwrap_err().0, CUDA_ERROR_INVALID_HANDLE);
}

#[test]
fn a_context_serves_until_it_ends_and_need_not_be_current() {
    let _gpu = gpu();
    let (first, other) = (get!(cuCtxGetCurrent(_)), get!(cuCtxCreate_v2(_, 0, 0)));
    assert_eq!((hip_stream(first, CUstream::NULL), get!(cuCtxGetCurrent(_))), (Ok(0), other));
    ok!(cuCtxDestroy_v2(other));
    let (code, why) = hip_stream(other, CUstream::NULL).unwrap_err();
    assert!(code == CUDA_ERROR_INVALID_CONTEXT && why.contains("not a live Context"), "{why}");
}

#[test]
fn the_first_handle_starts_the_driver_in_the_primary_context() {
    isolated(&[], || {
        let mut home = Home::default();
        ok!((table().current_context)(&mut home, Reply::to(&mut Vec::new())));
        assert_eq!([get!(cuCtxGetCurrent(_)), get!(cuDevicePrimaryCtxRetain(_, 0))], [home.context; 2]);
    });
}
